"""Holds a layout that was detected from a few records against all of them, before they are trained on."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tfrec_cli.dataset.faults import ScannedBatch
from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.dataset.image_stats import ImageStats
from tfrec_cli.dataset.infer.sample import RecordSample, every_example, take_sample
from tfrec_cli.errors import DataError
from tfrec_cli.images.header import BadImage
from tfrec_cli.schema.headers import SELF_DESCRIBED
from tfrec_cli.schema.schema import Layout, PixelField
from tfrec_cli.schema.storage import ITEM_BYTES
from tfrec_cli.text import printable
from tfrec_cli.tfrecord.columns import to_columns
from tfrec_cli.tfrecord.example import Example, parse_example
from tfrec_cli.tfrecord.scan import Damage, RecordBatch, scan

_ROLES = ("image", "mask", "target")
_WIDE_INTEGERS = ("uint16", "int16", "int32", "int64")


def verify_layout(layout: Layout, records: RecordSet, everything: RecordSet) -> tuple[Layout, Counter[str]]:
    """Returns the layout that fits every record, and each file's record count. Reads headers, not pixels.

    Raises DataError, which names the record, where no one layout reads them all.
    """
    image_stats, counts = _image_stats(layout), Counter(dict.fromkeys((file.path for file in records.files), 0))
    for file in records.files:
        for batch in scan(file.path, for_tensorflow=file.compression == "zlib"):  # the reader mends gzip itself
            if isinstance(batch, Damage):
                raise batch.as_error()
            rows = ScannedBatch(file, batch, to_columns(batch.payloads))
            counts[file.path] += rows.table.size
            if fault := _add(rows, image_stats) or _label_fault(rows, layout):
                raise DataError(f"{printable(fault)}. Leave such records out; tfrec inspect counts them.")
    layout = widened(layout, image_stats, records, everything)
    if layout.multilabel and not layout.classes and layout.label_type == "int64":
        layout = replace(layout, num_classes=1 + _largest_id(layout, everything))
    return layout, counts


def fit_layout(layout: Layout, payloads: list[bytes], records: RecordSet) -> Layout:
    """Returns the layout widened to these few records."""
    if not (layout.sampled and payloads):
        return layout
    image_stats = _image_stats(layout)
    _add(ScannedBatch(records.files[0], RecordBatch(0, 0, payloads), to_columns(payloads)), image_stats)
    return replace(widened(layout, image_stats, list(map(parse_example, payloads)), records), sampled=True)


def widened(
    layout: Layout, image_stats: Mapping[str, ImageStats], records: RecordSet | list[Example], everything: RecordSet
) -> Layout:
    """Returns the layout with the sizes, formats, channels and types that `image_stats` found in `records`."""
    if layout.name == "tfrec" and not layout.sampled:
        return layout
    before = layout
    for role, stats in image_stats.items():
        field = _widened(stats.field, stats, keep_channels=role == "mask")
        layout = replace(layout, **{role: field})  # type: ignore[arg-type]
    if layout.mask and before.mask and before.mask.depths == (1,) != layout.mask.depths:
        from tfrec_cli.dataset.infer.masks import with_mask_meaning

        sample = take_sample(records) if isinstance(records, RecordSet) else RecordSample(records, complete=False)
        layout = with_mask_meaning(replace(layout, mask=replace(layout.mask, channels=3)), sample, everything)
    return with_value_ranges(replace(layout, sampled=False), records)


def with_value_ranges(layout: Layout, records: RecordSet | list[Example]) -> Layout:
    """Marks other people's images and targets that store 8-bit values in a wider type."""
    if layout.name == "tfrec":
        return layout
    examples = partial(every_example, records) if isinstance(records, RecordSet) else records.copy
    image, target = (
        each and _with_value_range(each, layout.image, examples()) for each in (layout.image, layout.target)
    )
    return replace(layout, image=image, target=target)


def _image_stats(layout: Layout) -> dict[str, ImageStats]:
    return {role: ImageStats(field) for role in _ROLES if (field := getattr(layout, role))}


def _add(rows: ScannedBatch, image_stats: Mapping[str, ImageStats]) -> str | None:
    """Counts the pictures, and returns what is wrong with the first that cannot be read."""
    images, fault = None, None
    for role, stats in image_stats.items():
        field = stats.field
        pictures = stats.add(rows, None if field.has_shape else images)
        images = pictures if role == "image" else images
        if None in pictures:
            cause = "is missing, cut short or no picture" if field.storage in SELF_DESCRIBED else "has another length"
            fault = fault or f"In {rows.place(pictures.index(None))}, {field.key} {cause}"
        elif field.storage == "tensor" and (odd := [dtype for dtype in stats.dtypes if dtype != field.dtype]):
            fault = fault or f"In {stats.first_with[odd[0]]}, {field.key} is {odd[0]} and not {field.dtype}"
    return fault


def _label_fault(rows: ScannedBatch, layout: Layout) -> str | None:
    if layout.label_key is None or layout.multilabel or layout.mask or layout.target:
        return None
    column, width = rows.table.column(layout.label_key, layout.label_type), layout.label_width or 1
    if column and len(column.rows) == rows.table.size and set(column.lengths or (1,)) == {width}:
        return None
    lengths = list(map(len, rows.table.lists(layout.label_key, layout.label_type)))
    row = next(row for row, length in enumerate(lengths) if length != width)
    return f"In {rows.place(row)}, {layout.label_key} has {lengths[row]} {layout.label_type} values and not {width}"


def _widened(field: PixelField, stats: ImageStats, keep_channels: bool) -> PixelField:
    if stats.size is None or not field.has_shape:
        return field
    if field.storage not in SELF_DESCRIBED:
        return replace(field, size=stats.size)
    depths = tuple(sorted({*field.depths, *stats.channels}))
    field = replace(field, size=stats.size, depths=depths)
    if len(depths) > 1 and not keep_channels:
        field = replace(field, channels=3)
    if field.storage == "tensor":
        return field
    rarest = stats.dtypes.most_common()[-1][0]
    return replace(
        field,
        formats=tuple(sorted(stats.formats)),
        dtype=max(stats.dtypes, key=lambda dtype: ITEM_BYTES.get(dtype, 0)),
        mixed_depths=stats.first_with[rarest] if len(stats.dtypes) > 1 else None,
    )


def _with_value_range(field: PixelField, image: PixelField | None, examples: Iterable[Example]) -> PixelField:
    """Decodes wide integers until one is no byte, which in true 16-bit data is the first."""
    if field.dtype not in _WIDE_INTEGERS or field.mixed_depths:
        return field
    from tfrec_cli.schema.pixels import read_pixels

    for example in examples:
        try:
            pixels = read_pixels(example, field, image)
        except BadImage:
            continue
        if pixels.min() < 0 or pixels.max() > 255:
            return field
    return replace(field, holds_bytes=True)


def _largest_id(layout: Layout, records: RecordSet) -> int:
    largest = 0
    for file in records.files:
        for batch in scan(file.path):
            column = (
                to_columns(batch.payloads).column(layout.label_key, "int64") if isinstance(batch, RecordBatch) else None
            )
            ids: Sequence[int] = column.values if column else ()
            largest = max(largest, max(ids, default=0))
    return largest
