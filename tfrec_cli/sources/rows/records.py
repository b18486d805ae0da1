"""Reads anyone's TFRecords as rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from tfrec_cli import fs
from tfrec_cli.classes.table import NO_LABEL, ClassTable
from tfrec_cli.dataset.files import NoRecords, RecordFile, RecordSet, find_records, holds_records, refuse_missing_shards
from tfrec_cli.dataset.infer.named import with_named
from tfrec_cli.dataset.infer.sample import RecordSample, take_sample
from tfrec_cli.dataset.layouts import column_title
from tfrec_cli.dataset.open import open_records, readable_image, shape_warnings
from tfrec_cli.dataset.verify import with_fitted_annotations, with_value_ranges
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.images.header import BadImage
from tfrec_cli.schema.boxes import Boxes
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.label import ClassLabel
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.sources.mask_classes import as_stored
from tfrec_cli.sources.rows.record_pictures import StoredRecord
from tfrec_cli.sources.rows.request import Request, check_named, may_be_answer
from tfrec_cli.sources.rows.rows import COLUMN, FURTHER, TILE_KEYS, Row, Rows
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, printable
from tfrec_cli.tfrecord.example import Example, parse_example
from tfrec_cli.tfrecord.framing import FRAME_BYTES, HEADER
from tfrec_cli.tfrecord.scan import read_batches

_LAYOUT = "records"


def record_rows(sources: Sequence[str], request: Request) -> Rows | None:
    """Returns None unless the sources hold record files."""
    try:
        records = find_records(sources)
    except NoRecords:
        return None
    if not (records.manifests or any(holds_records(file.path) for file in records.files)):
        return None
    request = request.checked(_LAYOUT)
    refuse_missing_shards(records, sources)
    records, schema = open_records(records, None, request.keys)
    where, sample = format_list(map(printable, sources), 3), take_sample(records)
    readable_image(schema, where)
    schema = _for_task(schema, request, sample, records)
    reader, label = _RecordReader(schema, request, sample, records), schema.label
    names = schema.boxes.classes if schema.boxes else label and label.classes
    is_own = schema.origin == "tfrec"
    return Rows(
        rows=reader.rows(),
        layout=f"records of {where}",
        classes=ClassTable(names=names, origin=where) if names else None,
        mask_classes=_mask_classes(schema.mask, is_own, records, where) if schema.mask else None,
        multilabel=bool(label and label.multi),
        relative_boxes=True,
        tiled=reader.tiled,
        prefix=COLUMN,
        blank_splits=not is_own,
        further=reader.further,
        columns=tuple(column_title(name) for name in schema.columns if is_own and name not in schema.answers),
        answers=tuple(map(column_title, schema.answers)),
        inputs=[fs.absolute(file.path) for file in records.files],
        lost_groups=list(dict.fromkeys(name for each in records.manifests.values() for name in each.grouped_by or ())),
        warnings=shape_warnings(schema),
    )


def _for_task(schema: Schema, request: Request, sample: RecordSample, records: RecordSet) -> Schema:
    """Returns the schema with the answers that the build takes, fitted to all records."""
    task, count = request.inputs.task, records.records or 0
    if task == "unlabelled" or request.inputs.side_by_side:
        return with_value_ranges(schema.unlabelled(), records.examples)
    if request.keys.label_key or task not in (None, "regression"):
        schema = replace(schema, answers=())
    if task == "image_to_image" and schema.mask and "target" not in schema.features and schema.origin != "tfrec":
        schema = schema.with_features(mask=None, target=_as_image(schema.mask))
    if schema.boxes and schema.task != "detection" and not (request.keys.label_key or request.keys.mask_key):
        request.refuse_boxes_beside(schema.task, _LAYOUT, count)
    if task == "detection":
        schema = schema.with_features(label=None, mask=None, target=None)
    elif schema.task != "detection" or task:
        schema = schema.with_features(boxes=None)
    if schema.origin != "tfrec" or not schema.exact or request.keys.label_key:
        schema = with_value_ranges(with_fitted_annotations(schema, records), records.examples)
    if not (schema.predicted or schema.origin == "tfrec" or (task == "regression" and request.inputs.label_column)):
        _refuse_unused(schema, request, sample, count)
    if schema.label and task != "regression":
        _check_classes(schema.label, sample)
    return schema


def _refuse_unused(schema: Schema, request: Request, sample: RecordSample, count: int) -> None:
    """Raises if records without a known answer have keys that may hold one."""
    used = {key for each in schema.features.values() for key in (each.key, *getattr(each, "bands", ()))}
    used |= {*request.cells, *map(str, request.inputs.with_.values())}
    if keys := {key: kind == "float" for key, kind in sample.types.items() if key not in used and may_be_answer(key)}:
        cause = f"No label, mask or boxes were found in the records, which also have {printable(format_list(keys))}."
        raise request.ask_label(cause, keys, count)


def _check_classes(label: ClassLabel, sample: RecordSample) -> None:
    """Raises for a label that is several values in an order, which a set of classes would lose."""
    if label.longest or (label.width and any(label.ids(each.all(label.key)) is None for each in sample.examples)):
        raise DataError(
            f"The records' {printable(label.key)} holds values in an order, and not classes. Pass "
            f"{spell('task', 'regression')}, {spell('task', 'unlabelled')} or another {spell('label_key')}."
        )


def _mask_classes(mask: Mask, is_own: bool, records: RecordSet, where: str) -> ClassTable | None:
    """Returns the masks' classes. The values of tfrec's own masks are settled; others are judged as files are."""
    if not is_own:
        return ClassTable(names=mask.classes, origin=where) if mask.classes else None
    names = mask.classes or tuple(map(str, range(1 + max(_largest_ids(mask, records), default=0))))
    table = ClassTable(names=names, colours=mask.colours, origin=where)
    return as_stored(table, mask.ignore_value)


def _largest_ids(mask: Mask, records: RecordSet) -> Iterator[int]:
    for _, example in records.examples():
        with suppress(BadImage):
            ids = mask.decode(example)
            yield int(ids.max(initial=0, where=ids != mask.ignore_value))


def _as_image(mask: Mask) -> Image:
    return Image(**{each.name: getattr(mask, each.name) for each in fields(Image)})


class _RecordReader:
    def __init__(self, schema: Schema, request: Request, sample: RecordSample, records: RecordSet) -> None:
        self._schema, self._records, self._is_own = schema, records, schema.origin == "tfrec"
        self._has_numbers = request.inputs.task == "regression"
        self._keeps_alpha = self._is_own and not request.command.options.get("channels")
        self.tiled = self._is_own and all(key in sample.types for key in TILE_KEYS)
        self.further = schema.inputs[1:] if self._is_own else ()
        self._pictures = {
            FURTHER + name if name in self.further else name: picture
            for name, picture in schema.pictures.items()
            if name in ("image", "mask", "target", *self.further)
        }
        if (mask := schema.mask) and not self._is_own and (mask.storage == "encoded" or mask.by_colour):
            self._pictures["mask"] = _as_image(mask)  # with its palette or its colours
        for key in map(str, request.inputs.with_.values()):
            named = with_named(schema, [key], lambda: sample)
            if (picture := named.pictures.get(named.name_of(key) or "")) is None:
                raise OptionError(f"{spell('with_')} must name a picture of the records, not {printable(key)}")
            self._pictures[COLUMN + key] = picture
        own = {column_title(name): each.key for name, each in schema.columns.items() if self._is_own}
        check_named(request.cells, list({**sample.types, **own}), _LAYOUT)
        self._cells = {COLUMN + title: key for title, key in ({key: key for key in request.cells} | own).items()}

    def rows(self) -> Iterator[Row]:
        unlabelled = self._records.unlabelled
        for file in self._records.files:
            for record in _stored_records(file):
                yield self._row(record, file.split, file.split not in unlabelled)

    def _row(self, record: StoredRecord, split: str, is_labelled: bool) -> Row:
        schema, example = self._schema, record.example
        name = example.first(schema.features["filename"].key) if "filename" in schema.features else None
        row: dict[str, Any] = {"split": split, "filename": name}
        row |= {key: self._picture(record, key, picture) for key, picture in self._pictures.items()}
        for title, key in self._cells.items():
            row[title] = list(values) if len(values := example.all(key)) > 1 else example.first(key)
        if self.tiled:
            row |= {key: example.first(key) or 0 for key in TILE_KEYS} | {"group": name}
        if label := schema.label:
            row["label"] = self._label(label, example) if is_labelled else None
        if boxes := schema.boxes:
            row |= _boxes(boxes, example) if is_labelled else {"boxes": None}
        return row

    def _picture(self, record: StoredRecord, key: str, picture: Image) -> Any:
        if key in ("mask", "target") and picture.key not in record.example.features:
            return None
        is_file = self._is_own and picture.storage == "encoded"
        # A build drops alpha unless it is asked for, and this dataset's build was asked.
        as_bands = is_file and picture.channels in (2, 4) and (self._keeps_alpha or key.startswith(FURTHER))
        return (record.file(picture) if is_file and not as_bands else None) or record.packed(picture, as_bands)

    def _label(self, label: ClassLabel, example: Example) -> list[Any] | None:
        values = list(example.all(label.key))
        if self._has_numbers or not (values or label.multi):
            return values or None
        ids = label.ids(values)
        return None if ids == [NO_LABEL] else values if ids is None else ids


def _stored_records(file: RecordFile) -> Iterator[StoredRecord]:
    path = fs.absolute(file.path)
    in_place = file.compression == "none" and not fs.extent_of(path)
    for batch in read_batches(file.path, expected=file.expected):
        start = batch.offset + HEADER.size
        for number, payload in enumerate(batch.payloads, batch.record):
            yield StoredRecord(path, number, start if in_place else None, payload, parse_example(payload))
            start += len(payload) + FRAME_BYTES


def _boxes(boxes: Boxes, example: Example) -> Row:
    found = boxes.decode(example)
    return {
        "boxes": [box[:4] for box in found],
        "labels": [box.name or "object" if box.label is None else box.label - boxes.first_id for box in found],
        "is_crowd": [box.is_crowd for box in found],
    }
