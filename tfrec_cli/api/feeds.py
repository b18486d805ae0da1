"""From whatever a user names as a source, shards or images, to a feed of serialized records."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tfrec_cli import storage
from tfrec_cli.api.folders import is_image_source, open_source
from tfrec_cli.api.layouts import open_records
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.inspector.detect.sample import every_example
from tfrec_cli.inspector.findings import missing_shards
from tfrec_cli.inspector.headers import picture_size
from tfrec_cli.reader.feed import Feed, FileRun
from tfrec_cli.reader.options import Order, Output
from tfrec_cli.reader.plan import Plan, make_plan
from tfrec_cli.records.files import RecordFile, RecordSet
from tfrec_cli.records.layout import Layout, manifest_layout
from tfrec_cli.records.manifest import SizeRange
from tfrec_cli.records.scan import count_records, read_payloads
from tfrec_cli.records.splits import canonical_split
from tfrec_cli.sources.options import Source
from tfrec_cli.sources.tree import as_paths
from tfrec_cli.text import plural, printable, some

LAYOUT_OPTIONS = ("image_key", "mask_key", "label_key", "shape")
_QUICKLY_READ = 30_000_000  # bytes


def open_feed(
    source: Source, split: str | None, output: Output, order: Order, inputs: dict[str, Any]
) -> tuple[Feed, Plan]:
    """One split, and the plan for reading it."""
    source = listed(source)
    if names_images(source, inputs):
        # The reader does the rest, but cannot bring back alpha that was dropped, or pad a tile.
        early: dict[str, Any] = {"channels": output.channels} if output.channels in (2, 4) else {}
        early |= {"mask_fill": output.mask_fill} if inputs.get("tile") or inputs.get("resize") else {}
        feeds = image_feeds(source, split, inputs | early)
        _check_one_split(list(feeds))
        (feed,) = feeds.values()
    else:
        records, layout = open_records(source, split=split, **layout_options(inputs))
        _check_one_split(records.splits)
        _check_series(source, records)
        make_plan(layout, output, order.batch_size)  # what can be refused before reading is
        needs_sizes = output.size is None and (order.batch_size or output.augment.crop)
        if needs_sizes or records.bytes < _QUICKLY_READ:
            layout = _with_all_sizes(layout, records)
        feed = record_feed(records, layout)
    _check_enough(feed, order)
    return feed, make_plan(feed.layout, output, order.batch_size)


def listed(source: Source) -> Source:
    """A source that can be gone through twice, which `Path.glob`'s cannot."""
    return list(source) if isinstance(source, Iterable) and not isinstance(source, str) else source


def names_images(source: Source, inputs: dict[str, Any]) -> bool:
    """Whether `source` is images rather than shards. Options that suit only the other kind are refused."""
    images = is_image_source(source)
    wrong = [name for name, value in inputs.items() if value is not None and (name in LAYOUT_OPTIONS) == images]
    if wrong:
        raise OptionError(f"{some(wrong)} cannot be used when the source is {'images' if images else 'shards'}")
    return images


def layout_options(inputs: dict[str, Any]) -> dict[str, Any]:
    return {name: inputs.get(name) for name in LAYOUT_OPTIONS}


def image_feeds(source: Source, split: str | None, inputs: dict[str, Any]) -> dict[str, Feed]:
    """By split: the one that is named, or else all."""
    images = open_source(source, **{name: value for name, value in inputs.items() if name not in LAYOUT_OPTIONS})
    splits = images.manifest.splits
    chosen = [name for name in splits if split in (None, name)] or [canonical_split(str(split))]
    if chosen[0] not in splits:
        raise OptionError(f"there is no split {printable(repr(split))}. Choose from: {some(splits)}")
    return {
        name: Feed(
            layout=manifest_layout(images.manifest, name),
            records=splits[name].records,
            record_bytes=0,
            record=functools.partial(images.record, name),
            labels=functools.partial(images.labels, name) if images.manifest.task == "classification" else None,
            class_counts=splits[name].class_counts,
        )
        for name in chosen
    }


def file_run(file: RecordFile) -> FileRun:
    count = count_records(file.path) if file.records is None else file.records
    return FileRun(storage.absolute(file.path), file.compression, count)


def record_feed(records: RecordSet, layout: Layout) -> Feed:
    runs = tuple(map(file_run, records.files))
    count = sum(run.records for run in runs)
    mean = records.bytes / max(count, 1)
    if packed := next((run for run in runs if run.compression != "none" and run.records), None):
        lengths = [len(payload) for payload, _ in zip(read_payloads(packed.path), range(16), strict=False)]
        mean = max(mean, sum(lengths) / len(lengths))
    return Feed(
        layout=layout,
        records=count,
        record_bytes=mean,
        files=runs,
        class_counts=_class_counts(records, layout),
    )


def _class_counts(records: RecordSet, layout: Layout) -> list[int] | None:
    """From the manifests, if the files are whole splits of them."""
    splits = [manifest.splits.get(name) for manifest in records.manifests.values() for name in records.splits]
    counts = [split.class_counts for split in splits if split and split.class_counts]
    if layout.name != "tfrec" or sum(map(sum, counts)) != records.records:
        return None
    return [sum(column) for column in zip(*counts, strict=True)]


def _with_all_sizes(layout: Layout, records: RecordSet) -> Layout:
    """A sample of other people's records cannot show that all images have one size, so all are looked at."""
    image = layout.image
    if not (layout.sampled and image and image.size):
        return layout
    sizes = {size for example in every_example(records) if (size := picture_size(example, image))}
    heights, widths = zip(*sizes or [(image.size.min_height, image.size.min_width)], strict=True)
    found = SizeRange(min(heights), max(heights), min(widths), max(widths))
    if found == image.size and found.fixed:
        return replace(layout, sampled=False)
    return replace(layout, image=replace(image, size=found))


def _check_one_split(splits: list[str]) -> None:
    if len(splits) > 1:
        raise OptionError(f"the source has several splits: {some(splits)}. Choose one, as in split={splits[0]!r}.")


def _check_series(source: Source, records: RecordSet) -> None:
    """Refuses an -of-N series with gaps, unless its files were named one by one."""
    if {file.path for file in records.files} <= set(as_paths(source)):
        return
    for finding in missing_shards(records):
        raise DataError(f"{finding.message} To read only those that are there, pass a list of their paths.")


def _check_enough(feed: Feed, order: Order) -> None:
    if not feed.records:
        raise DataError("the source holds no records. Check the path and the split.")
    workers = order.shard[1] if order.shard else 1
    if feed.records < workers:
        raise OptionError(f"{plural(feed.records, 'record')} cannot be shared among {workers} workers")
    share = len(feed.share(order.shard))
    if not order.repeat and not order.steps(share):
        raise OptionError(
            f"drop_remainder=True would drop all {plural(share, 'record')}. Use a batch_size below {share + 1}."
        )
