"""Verifies a schema that was inferred from a few records against all of them, before they are trained on."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from tfrec_cli.dataset.box_stats import BoxStats
from tfrec_cli.dataset.faults import ScannedBatch
from tfrec_cli.dataset.files import RecordFile, RecordSet
from tfrec_cli.dataset.image_stats import ImageStats, add_pictures
from tfrec_cli.dataset.infer.sample import take_sample
from tfrec_cli.dataset.label_scan import LabelScan
from tfrec_cli.errors import DataError
from tfrec_cli.images.header import BadImage
from tfrec_cli.schema.feature import Scalar
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.schema.storage import ITEM_BYTES, SELF_DESCRIBED
from tfrec_cli.spelling import spell, spell_call
from tfrec_cli.text import printable
from tfrec_cli.tfrecord.example import Example, parse_example
from tfrec_cli.tfrecord.scan import Damage, RecordBatch, scan

_IN_PIXELS = "corners far past 1, which are no fractions of the picture"
_WIDE_INTEGERS = ("uint16", "int16", "int32", "int64")

Examples = Callable[[], Iterable[tuple[str, Example]]]  # starts a pass over some records


def verify_schema(
    schema: Schema, read: Collection[str], records: RecordSet, everything: RecordSet
) -> tuple[Schema, RecordSet]:
    """Returns the schema that fits every record, and the files with their counts. Reads headers, not pixels.

    Raises DataError, which names the record, where no one schema reads the features `read` of them all.
    Labels and boxes are fitted to `everything`, so that all splits have the same ids and padding.
    """
    checked, annotations = schema.select(read), _Annotations(schema)
    stats = {name: ImageStats(picture) for name, picture in checked.pictures.items()}
    bands = {band.key: ImageStats(band) for picture in checked.pictures.values() for band in picture.band_features}
    counts = dict.fromkeys((file.path for file in records.files), 0)
    for file in records.files:
        for batch in scan(file.path, for_tensorflow=file.compression == "zlib"):  # the reader handles gzip itself
            if isinstance(batch, Damage):
                raise batch.as_error()
            rows = ScannedBatch.of(file, batch)
            counts[file.path] += rows.table.size
            _refuse_several(rows, checked)
            if fault := _picture_fault(rows, stats) or _picture_fault(rows, bands) or _value_fault(rows, checked):
                raise DataError(f"{printable(fault)}. Leave such records out; tfrec inspect counts them.")
            annotations.add(rows)
    annotations.read(file for file in everything.files if file.path not in counts)
    if checked.boxes:
        annotations.check_boxes("y=None")
    checked = widened(checked, stats, records.examples, everything)
    return annotations.fitted(
        replace(checked, features=schema.features | checked.features, answers=schema.answers)
    ), records.counted(counts)


def with_fitted_label(schema: Schema, everything: RecordSet) -> Schema:
    """Returns the schema with the label as `verify_schema` fits it."""
    return with_fitted_annotations(schema.with_features(boxes=None), everything).with_features(boxes=schema.boxes)


def with_fitted_annotations(schema: Schema, everything: RecordSet) -> Schema:
    """Returns the schema with the label and the boxes as `verify_schema` fits them. Raises for unreadable boxes."""
    annotations = _Annotations(schema)
    annotations.read(everything.files)
    annotations.check_boxes(spell("task", "unlabelled"))
    return annotations.fitted(schema)


class _Annotations:
    """Gathers, in one pass, what a schema must know of all labels and boxes."""

    def __init__(self, schema: Schema) -> None:
        label, boxes = schema.label, schema.boxes
        self.boxes = BoxStats(boxes) if boxes else None
        self._label = LabelScan(label) if label else None
        self._box_label = LabelScan(boxes.label, of_boxes=True) if boxes and boxes.label else None
        self._scans: list[BoxStats | LabelScan] = [self.boxes] if self.boxes else []
        self._scans += [labels for labels in (self._label, self._box_label) if labels and labels.is_needed]

    def add(self, rows: ScannedBatch) -> None:
        for gathered in self._scans:
            gathered.add(rows)

    def read(self, files: Iterable[RecordFile]) -> None:
        """Adds the records of these files. Damage is left for whoever reads them to report."""
        for file in files if self._scans else ():
            for batch in scan(file.path):
                if isinstance(batch, RecordBatch):
                    self.add(ScannedBatch.of(file, batch))

    def check_boxes(self, without: str) -> None:
        """Raises for boxes that would be misread. `without` is the option that leaves them out."""
        if not (boxes := self.boxes):
            return
        for faults, cause in ((boxes.uneven, "different numbers of corners and labels"), (boxes.in_pixels, _IN_PIXELS)):
            if faults:
                raise DataError(
                    f"In {printable(faults.first)}, the boxes have {cause}. Pass {without} for images alone."
                )

    def fitted(self, schema: Schema) -> Schema:
        if self.boxes:
            label = self._box_label.fitted() if self._box_label else None
            schema = schema.with_features(boxes=replace(self.boxes.fitted(), label=label))
        return schema.with_features(label=self._label.fitted()) if self._label else schema


def fit_schema(schema: Schema, payloads: list[bytes], records: RecordSet) -> Schema:
    """Returns the schema widened to these few records."""
    stats = {name: ImageStats(picture) for name, picture in schema.pictures.items()}
    add_pictures(rows := ScannedBatch.of(records.files[0], RecordBatch(0, 0, payloads)), stats)
    if schema.boxes:
        (boxes := BoxStats(schema.boxes)).add(rows)
        schema = schema.with_features(boxes=boxes.fitted())
    fitted = widened(schema, stats, lambda: (("", parse_example(each)) for each in payloads), records)
    return replace(fitted, exact=schema.exact)


def widened(schema: Schema, stats: Mapping[str, ImageStats], examples: Examples, everything: RecordSet) -> Schema:
    """Returns the schema with the sizes, formats, channels and types that `stats` found in `examples`."""
    if schema.origin == "tfrec" and schema.exact:
        return schema
    wider = schema.with_features(**{name: _widened(own) for name, own in stats.items()})
    if schema.mask and wider.mask and schema.mask.depths == (1,) != wider.mask.depths:
        from tfrec_cli.dataset.infer.masks import with_mask_meaning

        wider = with_mask_meaning(wider, take_sample(everything), everything)
    return with_value_ranges(replace(wider, exact=True), examples)


def with_value_ranges(schema: Schema, examples: Examples) -> Schema:
    """Marks other people's images and targets that store 8-bit values in a wider type."""
    wide = {
        name: picture
        for name, picture in schema.pictures.items()
        if picture.dtype in _WIDE_INTEGERS and not (isinstance(picture, Mask) or picture.mixed_depths)
        if schema.origin != "tfrec" and _holds_bytes(picture, examples)
    }
    return schema.with_features(**{name: replace(picture, holds_bytes=True) for name, picture in wide.items()})


def _holds_bytes(picture: Image, examples: Examples) -> bool:
    """Decodes pictures until one has a value outside 0 to 255. In true 16-bit data, the first one does."""
    for _, example in examples():
        with suppress(BadImage):
            pixels = picture.pixels(example)
            if pixels.min() < 0 or pixels.max() > 255:
                return False
    return True


def _refuse_several(rows: ScannedBatch, schema: Schema) -> None:
    """Refuses a picture or a column with several byte strings in a record, as masks for each object are stored."""
    pictures = [band for picture in schema.pictures.values() for band in picture.band_features or [picture]]
    for feature in (*pictures, *schema.columns.values()):
        column = rows.table.column(feature.key, "bytes")
        for row, length in zip(column.rows, column.lengths or (), strict=False) if column else ():
            if length > 1:
                raise DataError(
                    f"In {printable(rows.place(row))}, {printable(feature.key)} holds {length} values, and tfrec "
                    f"reads one picture or text from a key. Leave it out, or run {spell_call('inspect', 'code')} "
                    "for a script that parses it."
                )


def _picture_fault(rows: ScannedBatch, stats: Mapping[str, ImageStats]) -> str | None:
    """Counts the pictures, and returns what is wrong with the first that cannot be read."""
    for own, pictures in zip(stats.values(), add_pictures(rows, stats).values(), strict=True):
        feature = own.feature
        if None in pictures:
            cause = "is missing, cut short or no picture" if feature.storage in SELF_DESCRIBED else "has another length"
            return f"In {rows.place(pictures.index(None))}, {feature.key} {cause}"
        if feature.storage == "tensor" and (odd := [dtype for dtype in own.dtypes if dtype != feature.dtype]):
            return f"In {own.first_with[odd[0]]}, {feature.key} is {odd[0]} and not {feature.dtype}"
    return None


def _value_fault(rows: ScannedBatch, schema: Schema) -> str | None:
    """Returns where a label or a number that is read has too few or too many values."""
    label = schema.label if schema.label and not schema.label.multi and schema.predicted == ("label",) else None
    for feature in filter(None, (label, *schema.of_type(Scalar).values())):
        column, width = rows.table.column(feature.key, feature.type), feature.width or 1
        if not (column and len(column.rows) == rows.table.size and set(column.lengths or (1,)) == {width}):
            lengths = list(map(len, rows.table.lists(feature.key, feature.type)))
            row = next(row for row, length in enumerate(lengths) if length != width)
            return f"In {rows.place(row)}, {feature.key} has {lengths[row]} {feature.type} values and not {width}"
    return None


def _widened(stats: ImageStats) -> Image:
    feature = stats.feature
    if stats.size is None or not feature.has_shape:
        return feature
    if feature.storage not in SELF_DESCRIBED:
        return replace(feature, size=stats.size)
    depths = tuple(sorted({*feature.depths, *stats.channels}))
    mixed = len(depths) > 1 and not isinstance(feature, Mask)
    feature = replace(feature, size=stats.size, depths=depths, channels=3 if mixed else feature.channels)
    if feature.storage == "tensor":
        return feature
    return replace(
        feature,
        formats=tuple(sorted(stats.formats)),
        dtype=max(stats.dtypes, key=lambda dtype: ITEM_BYTES.get(dtype, 0)),
        mixed_depths=stats.first_with[stats.dtypes.most_common()[-1][0]] if len(stats.dtypes) > 1 else None,
    )
