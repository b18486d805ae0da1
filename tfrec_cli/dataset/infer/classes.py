"""Finds the class table of other people's records, and refuses to combine sets whose tables differ."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tfrec_cli import fs
from tfrec_cli.classes.table import MAX_CLASSES
from tfrec_cli.dataset.files import RecordFile, RecordSet, one_class_table
from tfrec_cli.dataset.infer.roles import infer_schema
from tfrec_cli.dataset.infer.sample import RecordSample, take_sample
from tfrec_cli.dataset.infer.side_files import Names, find_class_names, tfds_names
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.errors import DataError
from tfrec_cli.schema.schema import Schema
from tfrec_cli.text import printable
from tfrec_cli.tfrecord.example import as_text


def with_classes(schema: Schema, records: RecordSet, everything: RecordSet, sample: RecordSample) -> Schema:
    """Gives the class table to the label or, without one, to the boxes and the mask.

    Labels that are names are numbered over `everything`, so that every split gets the same ids.
    """
    label, boxes, mask, ids = schema.label, schema.boxes, schema.mask, schema.class_ids
    if ids and ids.type == "bytes":
        classes = _distinct_names(everything, ids.key)
    else:
        stored = _stored_names(sample, schema)
        classes = one_class_table(
            {folder: _table_of(folder, records, schema, stored) for folder in _by_folder(records)}
        )
    if boxes and boxes.label:
        own = tfds_names(fs.parent(records.files[0].path), boxes.label.key) if label else classes
        boxes = replace(boxes, label=replace(boxes.label, classes=own))
    if label:
        return schema.with_features(label=replace(label, classes=classes), boxes=boxes)
    return schema.with_features(boxes=boxes, mask=mask and replace(mask, classes=classes))


def shared_class_table(records: RecordSet) -> list[str] | None:
    """Returns the table of sets that are to be merged permanently. Any doubt about their ids is an error."""
    tables: dict[str, Sequence[str] | None] = {}
    named: dict[int, tuple[str, str]] = {}
    for folder, files in _by_folder(records).items():
        sample = take_sample(replace(records, files=tuple(files)))
        schema = infer_schema(sample, Overrides())
        if schema.class_ids.type == "bytes" if schema.class_ids else not schema.mask:
            continue
        stored = _stored_names(sample, schema)
        tables[folder] = _table_of(folder, records, schema, stored)
        for number, name in stored.items():
            if named.setdefault(number, (name, folder))[0].casefold() != name.casefold():
                raise DataError(
                    f"the class tables differ: the id {number} is {printable(named[number][0])} in "
                    f"{printable(named[number][1])} and {printable(name)} in {printable(folder)}. "
                    "Repack them one at a time."
                )
    classes = one_class_table(tables)
    if classes and None in tables.values():
        having, lacking = (next(key for key in tables if bool(tables[key]) == has) for has in (True, False))
        raise DataError(
            f"{printable(having)} has a class table and {printable(lacking)} has none, so their ids may differ. "
            "If they are the same, put a classes.txt with the same names, one a line, beside the latter's files."
        )
    return list(classes) if classes else None


def _by_folder(records: RecordSet) -> dict[str, list[RecordFile]]:
    folders = defaultdict(list)
    for file in records.files:
        folders[fs.parent(file.path)].append(file)
    return folders


def _stored_names(sample: RecordSample, schema: Schema) -> Names:
    ids = schema.class_ids
    return {id_: name for each in sample.examples for id_, name in ids.stored_names(each).items()} if ids else {}


def _table_of(folder: str, records: RecordSet, schema: Schema, stored: Names) -> Sequence[str] | None:
    ids, manifest = schema.class_ids, records.manifests.get(folder)
    if ids is None and schema.mask is None:
        return None
    return (manifest and manifest.classes) or find_class_names(folder, ids.key if ids else None, stored)


def _distinct_names(records: RecordSet, key: str) -> tuple[str, ...] | None:
    names: set[bytes] = set()
    for _, example in records.examples():
        names.update(example.all(key))
        if len(names) > MAX_CLASSES:
            return None
    return tuple(sorted(set(map(as_text, names))))
