"""The path list that `--list` writes and `--labels` reads back."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise, zip_longest
from urllib.parse import quote, unquote

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable, names_in_order
from tfrec_cli.csv_text import table_text, value_cell, whole_number
from tfrec_cli.dataset.layouts import column_heading
from tfrec_cli.dataset.names import is_dataset_file
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.schema.schema import Task
from tfrec_cli.sources.pictures import Picture
from tfrec_cli.sources.samples import Sample, SourceListing
from tfrec_cli.sources.tables.labels import SINGLE, split_cell
from tfrec_cli.sources.tables.read import Table
from tfrec_cli.spelling import option_name, spell
from tfrec_cli.text import nfc

ID_COLUMN = "label_id"
_NOT_IN_LISTS = re.compile(r"[;\[]|%(?=[0-9a-fA-F]{2})")  # of a name, in a cell that holds several


def list_header(task: Task) -> tuple[str, ...]:
    return "path", "target" if task == "image_to_image" else "mask", "label", "split"


def check_list_path(path: str, listing: SourceListing, out: str) -> None:
    """A list replaces only an earlier list, and none that this build reads or writes."""
    values = (value for sample in listing.samples for value in (sample.image, *sample.values.values()))
    if listing.has_boxes or any(isinstance(value, Picture) for value in values):
        raise OptionError(
            "a path list has one file for each picture, so it cannot hold annotations, merged masks, "
            f"{option_name('side_by_side')}, or pictures that are no files"
        )
    real, real_out = fs.resolved(path), fs.resolved(out)
    if (real_out + "/").startswith(real + "/") or is_dataset_file(fs.relative(real, real_out)):
        raise DataError(f"{fs.display_path(path)} would be a part of the dataset. Give {spell('list')} another name.")
    if not fs.exists(path):
        return
    start = ",".join(list_header(listing.task)).encode()
    is_input = fs.resolved(path) in map(fs.resolved, listing.inputs)
    if is_input or fs.is_dir(path) or fs.read_start(path, len(start)) != start:
        raise DataError(
            f"{fs.display_path(path)} is an input or is not a path list, so {spell('list')} will not replace it. "
            "Choose another name."
        )


def write_list(path: str, samples: Sequence[Sample], listing: SourceListing) -> None:
    """Adds a column of ids where the names alone would not read back as the same classes."""
    folder, header, classes = (
        fs.parent(path),
        list_header(listing.task),
        listing.classes.names if listing.classes else (),
    )
    with_ids = bool(classes) and not _names_suffice(samples, listing, classes)
    stored = (*listing.answers, *listing.columns)

    def row(sample: Sample) -> tuple[str, ...]:
        picture = fs.relative(sample.values[header[1]], folder) if header[1] in sample.values else ""
        ids = json.dumps(sample.values["label"]) if "label" in sample.values else ""
        further = (fs.relative(sample.values[name], folder) for name in listing.further)
        cells = [*([ids] if with_ids else ()), *further, *(value_cell(sample.values.get(name)) for name in stored)]
        label = names_cell((classes[id_] for id_ in sample.class_ids), listing.multilabel)
        return fs.relative(sample.path, folder), picture, label, sample.split, *cells

    more = [*([ID_COLUMN] if with_ids else ()), *listing.further, *map(column_heading, stored)]
    fs.make_dirs(folder)
    fs.write_bytes(path, table_text([*header, *more], map(row, samples)).encode(errors="surrogateescape"))


def names_cell(names: Iterable[str], multilabel: bool) -> str:
    """Returns the label cell that goes with a cell of ids. What would split a name is escaped as in a URL."""
    return ";".join(_NOT_IN_LISTS.sub(lambda found: quote(found[0]), name) if multilabel else name for name in names)


def _names_suffice(samples: Sequence[Sample], listing: SourceListing, classes: Sequence[str]) -> bool:
    labels = {sample.class_ids for sample in samples if "label" in sample.values}
    if len({id_ for ids in labels for id_ in ids}) < len(classes) or listing.multilabel != any(
        len(ids) > 1 for ids in labels
    ):
        return False
    are_words = all(re.fullmatch(r"[^\W\d][\w-]*", name) for name in classes) and list(classes) == sorted(classes)
    return (are_words and len({name.casefold() for name in classes}) == len(classes)) or list(classes) == list(
        map(str, range(len(classes)))
    )


def listed_classes(table: Table) -> tuple[ClassTable, bool] | None:
    """Returns the classes of a table that tfrec wrote with a column of ids, and whether it is multi-label."""
    header = table.header or []
    starts_as_ours = header[:2] in (["path", "mask"], ["path", "target"])
    if not starts_as_ours or "label" not in header or ("split", ID_COLUMN) not in pairwise(header):
        return None
    label_column, id_column = header.index("label"), header.index(ID_COLUMN)
    rows = {(row.cells[label_column], row.cells[id_column]): row for row in table.rows if row.cells[id_column]}
    multilabel = any(ids.startswith("[") for _, ids in rows)
    spellings: dict[int, str] = {}
    for (label, ids), row in rows.items():
        names = split_cell(label, ";" if multilabel else SINGLE)
        for id_, name in zip_longest(map(whole_number, split_cell(ids, ",")), names):
            if id_ is None or name is None or spellings.setdefault(id_, nfc(name)) != nfc(name):
                raise DataError(
                    f"{table.where(row)}: the label does not fit its {ID_COLUMN}. Correct it, or remove that column."
                )
    ordered = names_in_order({id_: unquote(name) if multilabel else name for id_, name in spellings.items()})
    if not ordered:
        return None
    escaped = {name: id_ for id_, name in spellings.items() if name != ordered[id_]}
    return ClassTable(names=ordered, other_names=escaped, origin=fs.display_path(table.path)), multilabel
