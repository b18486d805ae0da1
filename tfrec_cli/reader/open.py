"""From whatever a user names as a source, shards or images, to a feed of serialized records."""

import functools
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

from tfrec_cli import checks, fs
from tfrec_cli.builder.options import MaskOptions, PixelOptions, RunOptions, Sharding
from tfrec_cli.dataset.files import RecordFile, RecordSet, find_records
from tfrec_cli.dataset.infer.roles import shapes_text
from tfrec_cli.dataset.open import open_records
from tfrec_cli.dataset.splits import canonical_split, split_of_folder
from tfrec_cli.dataset.verify import verify_layout
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.inspector.findings import missing_shards
from tfrec_cli.reader.feed import Feed, FileRun
from tfrec_cli.reader.from_folder import SourceDataset, is_image_source, open_source
from tfrec_cli.reader.options import FLOAT_DTYPES, Order, Output
from tfrec_cli.reader.plan import ReadPlan, plan_reading, readable_image
from tfrec_cli.schema.schema import Layout, manifest_layout
from tfrec_cli.sources.options import Inputs, Source
from tfrec_cli.sources.path_lists import is_list
from tfrec_cli.sources.tree import above_wildcards, as_paths
from tfrec_cli.text import format_list, plural, printable
from tfrec_cli.tfrecord.scan import count_records, read_payloads

LAYOUT_OPTIONS = ("image_key", "mask_key", "label_key", "shape")
IMAGE_OPTIONS = (
    *(option.name for group in (Inputs, MaskOptions, PixelOptions) for option in fields(group)),
    *("split_ratio", "split_seed", "group_by", "skip_bad", "workers", "scheduler"),
)
_WRITING_OPTIONS = {option.name for group in (Sharding, RunOptions) for option in fields(group)} - {*IMAGE_OPTIONS}


def open_feed(
    source: Source, split: str | None, output: Output, order: Order, inputs: dict[str, Any]
) -> tuple[Feed, ReadPlan, Order]:
    """One split, the plan for reading it, and `order` with its default for `shuffle` settled."""
    source = listed(source)
    shuffle = (order.balance or _names_train(source, split)) if order.shuffle is None else order.shuffle
    if names_images(source, inputs, [option.name for group in (Output, Order) for option in fields(group)]):
        # The reader does the rest, but cannot bring back alpha that was dropped, or pad a tile.
        early: dict[str, Any] = {"channels": output.channels} if output.channels in (2, 4) else {}
        early |= {"mask_fill": output.mask_fill} if inputs.get("tile") or inputs.get("resize") else {}
        feeds = image_feeds(open_images(source, inputs | early), split)
        _check_one_split(list(feeds))
        (feed,) = feeds.values()
        by_class = feed.layout.label_key and not is_list(inputs.get("labels"))
        if by_class and order.shuffle is None and split is None:
            feed = feed.mixed()
    else:
        records, layout = open_records(source, split=split, **layout_options(inputs))
        _check_one_split(records.splits)
        _check_series(source, records)
        image, counts = readable_image(layout), None
        if layout.name != "tfrec" or layout.sampled:
            layout, counts = verify_layout(layout, records, find_records(source))
        if image.likely_shapes:
            guess = shapes_text(image.likely_shapes[:1])
            warnings.warn(
                f"The records store no shape for {printable(image.key)}, so {guess} was guessed from the pixels. "
                f"Check it with tfrec preview, and pass shape={guess!r}.",
                stacklevel=3,
            )
        stored_scale = output.dtype not in FLOAT_DTYPES or output.normalize == "none" or output.value_range
        for field in filter(None, (layout.image, layout.target)):
            if field.mixed_depths and stored_scale:
                raise DataError(
                    f"{printable(field.key)} mixes 8-bit and 16-bit files (see {printable(field.mixed_depths)}), so "
                    "they have no one stored scale. Leave dtype, normalize and value_range at their defaults."
                )
        feed = record_feed(records, layout, counts)
    _check_enough(feed, order)
    return feed, plan_reading(feed.layout, output, order.batch_size), replace(order, shuffle=shuffle)


def _names_train(source: Source, split: str | None) -> bool:
    """Returns whether the caller asks for training data: by the split, in any spelling, or by its folder."""
    if split is not None:
        return canonical_split(str(split)) == "train"
    folders = (fs.absolute(above_wildcards(path)) for path in as_paths(source))
    return all(split_of_folder(fs.base_name(path)) == "train" and fs.is_dir(path) for path in folders)


def listed(source: Source) -> Source:
    """A source that can be gone through twice, which `Path.glob`'s cannot."""
    return list(source) if isinstance(source, Iterable) and not isinstance(source, str) else source


def names_images(source: Source, inputs: dict[str, Any], others: Iterable[str]) -> bool:
    """Whether `source` is images rather than shards. Options that suit only the other kind are refused.

    `others` are the caller's own keywords, for the reply to a misspelled one.
    """
    for name in inputs:
        if name in _WRITING_OPTIONS:
            raise OptionError(f"{name} is an option of tfrec.build alone: reading writes no shards. Leave it out.")
        checks.known(name, [*others, "split", *LAYOUT_OPTIONS, *IMAGE_OPTIONS])
    images = is_image_source(source)
    wrong = [name for name, value in inputs.items() if value is not None and (name in LAYOUT_OPTIONS) == images]
    if wrong:
        raise OptionError(f"{format_list(wrong)} cannot be used when the source is {'images' if images else 'shards'}")
    return images


def layout_options(inputs: dict[str, Any]) -> dict[str, Any]:
    return {name: inputs.get(name) for name in LAYOUT_OPTIONS}


def open_images(source: Source, inputs: dict[str, Any], check: bool = True) -> SourceDataset:
    """The split has a seed of its own, so that calls which shuffle differently still divide the files alike."""
    options = {name: value for name, value in inputs.items() if name not in LAYOUT_OPTIONS}
    return open_source(source, check=check, seed=options.pop("split_seed", None), **options)


def image_feeds(images: SourceDataset, split: str | None) -> dict[str, Feed]:
    """By split: the one that is named, or else all."""
    splits = images.manifest.splits
    chosen = [name for name in splits if split in (None, name)] or [canonical_split(str(split))]
    if chosen[0] not in splits:
        raise OptionError(f"there is no split {printable(repr(split))}. Choose from: {format_list(splits)}")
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


def file_run(file: RecordFile, counts: Mapping[str, int] | None = None) -> FileRun:
    count = counts[file.path] if counts else count_records(file.path) if file.records is None else file.records
    return FileRun(fs.absolute(file.path), file.compression, count)


def record_feed(records: RecordSet, layout: Layout, counts: Mapping[str, int] | None) -> Feed:
    runs = tuple(file_run(file, counts) for file in records.files)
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
        shuffled=_is_shuffled(records),
    )


def _is_shuffled(records: RecordSet) -> bool:
    manifests = list(records.manifests.values())
    if len(manifests) != 1 or records.records is None:
        return False
    return manifests[0].task != "unlabelled" and manifests[0].options.get("shuffle") is True


def _class_counts(records: RecordSet, layout: Layout) -> list[int] | None:
    """From the manifests, if the files are whole splits of them."""
    splits = [manifest.splits.get(name) for manifest in records.manifests.values() for name in records.splits]
    counts = [split.class_counts for split in splits if split and split.class_counts]
    if layout.name != "tfrec" or sum(map(sum, counts)) != records.records:
        return None
    return [sum(column) for column in zip(*counts, strict=True)]


def _check_one_split(splits: list[str]) -> None:
    if len(splits) > 1:
        raise OptionError(
            f"the source has several splits: {format_list(splits)}. Choose one, as in split={splits[0]!r}."
        )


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
