"""Opens whatever a user names as a source, shards or images, as a feed of serialized records."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import Any

from tfrec_cli import fs
from tfrec_cli.dataset.files import find_records, refuse_missing_shards
from tfrec_cli.dataset.infer.named import with_named
from tfrec_cli.dataset.infer.sample import take_sample
from tfrec_cli.dataset.open import open_records, shape_warnings
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.dataset.splits import Splits, canonical_split, split_of_folder
from tfrec_cli.dataset.verify import verify_schema
from tfrec_cli.errors import DataError, OptionError, warn
from tfrec_cli.progress import Progress
from tfrec_cli.reader.feed import Feed
from tfrec_cli.reader.from_folder import SourceRecords, is_image_source
from tfrec_cli.reader.options import Order, Output
from tfrec_cli.reader.plan import ReadPlan, check_readable, plan_reading
from tfrec_cli.reader.value_range import check_value_range
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.sources.options import Source, is_list
from tfrec_cli.sources.rows.objects import are_paths, peeked
from tfrec_cli.sources.tree import as_paths, fixed_folder
from tfrec_cli.spelling import option_name
from tfrec_cli.text import format_list, plural, printable
from tfrec_cli.tfrecord.scan import read_payloads

_MEASURED_RECORDS = 16  # of a compressed file, for their mean size


def _open_images(source: Source, options: dict[str, Any], needs_answers: bool, progress: Progress) -> SourceRecords:
    """Where no answers are asked for, a doubt is no reason to stop if every reading has the same images."""
    try:
        return SourceRecords(source, options, progress=progress)
    except DataError as stop:
        tasks, records = ({getattr(offer, name) for offer in stop.offers} for name in ("task", "records"))
        if needs_answers or "unlabelled" not in tasks or len(records) > 1 or tasks & {"segmentation", "image_to_image"}:
            raise
    return SourceRecords(source, options | {"task": "unlabelled"}, progress=progress)


def open_feed(source: Source, options: dict[str, Any], progress: Progress) -> tuple[Feed, ReadPlan, Order]:
    """Returns one split, the plan for reading it, and the order with its default for `shuffle` settled."""
    if options.get("normalize", "unit") is None:
        options["normalize"] = "none"
    if options.get("y", ...) is None:
        options["y"] = ()
    source, output, order = listed(source), Output.take(options), Order.take(options)
    trains = output.y != () and _names_train(source, order.split)
    shuffle = (order.balance or trains) if order.shuffle is None else order.shuffle
    if names_images(source, options):
        # The reader does the rest, but cannot bring back alpha that was dropped, or pad a tile.
        options |= {"channels": output.channels} if output.channels in (2, 4) else {}
        options |= {"mask_fill": output.mask_fill} if options.get("tile") or options.get("resize") else {}
        images = _open_images(source, options, output.y != (), progress)
        splits = images.splits(order.split)
        _check_splits(splits, images.unlabelled, order, output)
        feed = images.feed(splits)
        feed = replace(feed, schema=with_named(feed.schema, output.named, feed.sample))
        by_class = feed.schema.predicted == ("label",) and not is_list(options.get("labels"))
        if by_class and order.shuffle is None and order.split is None and output.y != ():
            feed = feed.mixed()
    else:
        feed = _record_feed(source, order, output, Overrides.take(options))
        _check_inferred(feed.schema, output)
    _check_enough(feed, order)
    plan = plan_reading(feed.schema, output, order.batch_size)
    check_value_range(plan, feed.spread)
    if (boxes := plan.schema.boxes) and boxes.most > (output.max_boxes or boxes.most):
        warn(f"max_boxes={output.max_boxes} cuts the boxes of some samples, which have up to {boxes.most:,}.")
    return replace(feed, classes=plan.schema.class_names or feed.classes), plan, replace(order, shuffle=shuffle)


def _names_train(source: Source, split: Splits) -> bool:
    """Returns whether the caller asks for training data: by the split, in any spelling, or by its folder."""
    if split is not None:
        return "train" in map(canonical_split, [split] if isinstance(split, str) else split)
    if not are_paths(source):
        return False
    folders = (fs.absolute(fixed_folder(path)) for path in as_paths(source))
    return all(split_of_folder(fs.base_name(path)) == "train" and fs.is_dir(path) for path in folders)


def listed(source: Any) -> Any:
    """Returns a source that can be iterated twice. An iterator must be one of paths, as `Path.glob` is."""
    parts = source.values() if isinstance(source, Mapping) else [source]
    is_iterator, items = any(isinstance(part, Iterator) for part in parts), peeked(source)
    if is_iterator and not are_paths(items):
        raise OptionError("an iterator can be read only once. Pass a list, or write shards with tfrec.build first")
    return items if are_paths(items) else source


def names_images(source: Any, options: dict[str, Any]) -> bool:
    """Returns whether `source` is samples rather than shards. Options that suit only samples are refused for shards."""
    if not are_paths(source) or is_image_source(source):
        return True
    keys = [each.name for each in Overrides.declared()]
    if wrong := [name for name, value in options.items() if value is not None and name not in keys]:
        raise OptionError(f"{format_list(map(option_name, wrong))} cannot be used when the source is shards")
    return False


def _record_feed(source: Source, order: Order, output: Output, given: Overrides) -> Feed:
    everything = find_records(source)
    records, schema = open_records(everything, order.split, given, labelled=True)
    _check_splits(records.splits, records.unlabelled, order, output)
    if not records.unlabelled.isdisjoint(records.splits):
        schema = schema.unlabelled()
    schema = with_named(schema, output.named, lambda: take_sample(records))
    # What is not read need not be sound, as in a test set with no labels.
    read = {*map(schema.name_of, output.named), *(schema.predicted if output.y is ... or order.balance else ())}
    names = [name for name in schema.features if name in read or name not in (*schema.predicted, "boxes")]
    refuse_missing_shards(records, as_paths(source))
    check_readable(schema.select(names))
    if schema.origin != "tfrec" or not schema.exact:
        schema, records = verify_schema(schema, names, records, everything)
    classes = schema.class_names or next((each.classes for each in records.manifests.values()), None)
    mean = records.bytes / (records.records or 1)
    if packed := next((file for file in records.files if file.compression != "none" and file.records), None):
        mean = max(mean, fmean(map(len, islice(read_payloads(packed.path), _MEASURED_RECORDS))))
    manifests = list(records.manifests.values())
    shuffled = len(manifests) == 1 and manifests[0].task != "unlabelled" and manifests[0].options.get("shuffle") is True
    one_split = len(records.splits) == 1
    counts = records.stored_counts(records.splits[0]) if given == Overrides() and one_split and records.files else None
    return Feed(
        schema=schema.select(names),
        records=records.records or 0,
        record_bytes=mean,
        files=records.files,
        class_counts=counts.get("label") if counts else None,
        classes=classes,
        shuffled=shuffled and one_split and all(file.expected for file in records.files),
    )


def _check_inferred(schema: Schema, output: Output) -> None:
    for picture in schema.pictures.values():
        if picture.mixed_depths and not isinstance(picture, Mask) and (output.keeps_scale or output.value_range):
            raise DataError(
                f"{printable(picture.key)} mixes 8-bit and 16-bit files (see {printable(picture.mixed_depths)}), so "
                "they have no one stored scale. Leave dtype, normalize and value_range at their defaults."
            )
    for message in shape_warnings(schema):
        warn(message)


def _check_splits(splits: list[str], unlabelled: set[str], order: Order, output: Output) -> None:
    if len(splits) > 1 and order.split is None:
        raise OptionError(
            f"the source has several splits: {format_list(splits)}. Choose one, as in split={splits[0]!r}, or a list."
        )
    if (bare := unlabelled.intersection(splits)) and len(bare) < len(splits) and output.y != ():
        raise OptionError(f"the split {min(bare)} has no labels, unlike the others. Leave it out, or pass y=None.")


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
