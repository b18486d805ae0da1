"""The class table of other people's records, and the refusal to combine sets whose tables differ."""

from collections import defaultdict
from dataclasses import replace

from tfrec_cli import fs
from tfrec_cli.classes.table import MAX_CLASSES
from tfrec_cli.dataset.files import RecordFile, RecordSet, check_same_classes
from tfrec_cli.dataset.infer.roles import Overrides, detect_layout
from tfrec_cli.dataset.infer.sample import RecordSample, every_example, take_sample
from tfrec_cli.dataset.infer.side_files import Names, find_class_names
from tfrec_cli.errors import DataError
from tfrec_cli.schema.annotations import stored_class_names
from tfrec_cli.schema.schema import Layout
from tfrec_cli.text import printable
from tfrec_cli.tfrecord.example import as_text


def id_and_name_keys(layout: Layout) -> tuple[str | None, str | None]:
    """The keys of the class ids, a label's or else the boxes', and of the names stored with them."""
    if layout.label_key is None and layout.boxes:
        return layout.boxes.label_key, layout.boxes.text_key
    return layout.label_key, layout.label_text_key


def class_table(
    records: RecordSet, everything: RecordSet, layout: Layout, sample: RecordSample
) -> tuple[str, ...] | None:
    """Labels that are names are numbered over `everything`, so that every split gets the same ids."""
    if layout.label_type == "bytes":
        return _distinct_names(everything, layout)
    stored = _stored_names(sample, layout)
    tables = {folder: _table_of(folder, records, layout, stored) for folder in _by_folder(records)}
    check_same_classes(tables)
    return next((tuple(names) for names in tables.values() if names is not None), None)


def shared_class_table(records: RecordSet) -> list[str] | None:
    """The table of sets that are to be merged for good, so any doubt about their ids is a refusal."""
    tables: dict[str, list[str] | None] = {}
    named: dict[int, tuple[str, str]] = {}
    for folder, files in _by_folder(records).items():
        sample = take_sample(replace(records, files=tuple(files)))
        layout = detect_layout(sample, Overrides())
        if layout.label_type == "bytes" or not (id_and_name_keys(layout)[0] or layout.mask):
            continue
        stored = _stored_names(sample, layout)
        tables[folder] = _table_of(folder, records, layout, stored)
        for number, name in stored.items():
            if named.setdefault(number, (name, folder))[0].casefold() != name.casefold():
                raise DataError(
                    f"the class tables differ: the id {number} is {printable(named[number][0])} in "
                    f"{printable(named[number][1])} and {printable(name)} in {printable(folder)}. "
                    "Repack them one at a time."
                )
    check_same_classes(tables)
    known, unknown = (
        [folder for folder, names in tables.items() if (names is None) == lacks] for lacks in (False, True)
    )
    if known and unknown:
        raise DataError(
            f"{printable(known[0])} has a class table and {printable(unknown[0])} has none, so their ids "
            "may differ. If they are the same, put a classes.txt with the same names, one a line, beside "
            "the latter's files."
        )
    return tables[known[0]] if known else None


def _by_folder(records: RecordSet) -> dict[str, list[RecordFile]]:
    folders = defaultdict(list)
    for file in records.files:
        folders[fs.parent(file.path)].append(file)
    return folders


def _stored_names(sample: RecordSample, layout: Layout) -> Names:
    names: Names = {}
    for example in sample.examples:
        names |= stored_class_names(example, *id_and_name_keys(layout))
    return names


def _table_of(folder: str, records: RecordSet, layout: Layout, stored: Names) -> list[str] | None:
    id_key, manifest = id_and_name_keys(layout)[0], records.manifests.get(folder)
    if id_key is None and layout.mask is None:
        return None
    names = (manifest and manifest.classes) or find_class_names(folder, id_key, stored)
    return list(names) if names else None


def _distinct_names(records: RecordSet, layout: Layout) -> tuple[str, ...] | None:
    names: set[bytes] = set()
    for example in every_example(records):
        names.update(example.all(layout.label_key))
        if len(names) > MAX_CLASSES:
            return None
    return tuple(sorted(set(map(as_text, names))))
