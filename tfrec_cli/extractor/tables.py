"""The label table, class file and box table that go with extracted images."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfrec_cli import fs
from tfrec_cli.classes.table import NO_LABEL, name_of, names_in_order
from tfrec_cli.classes.write import class_file_text
from tfrec_cli.csv_text import table_text, value_cell
from tfrec_cli.dataset.layouts import BOX_HEADER, GROUP_HEADING, column_heading
from tfrec_cli.images.header import Size
from tfrec_cli.schema.boxes import Box, Boxes
from tfrec_cli.schema.label import Class
from tfrec_cli.schema.schema import Schema
from tfrec_cli.sources.tables.write import ID_COLUMN, names_cell
from tfrec_cli.text import hex_colour

LABELS_NAME, CLASSES_NAME, BOXES_NAME = "labels.csv", "classes.txt", "boxes.csv"
_CHANGED_IN_BOXES = re.compile(r"^\d+\.0$|  ")  # a box table reads 1.0 as 1, and a run of spaces as one
_CHANGED_IN_LISTS = re.compile(r"^\[|;")  # in a cell of several labels, these make a list


class Extracted(NamedTuple):
    split: str
    paths: dict[str, str]  # by picture, relative to the output folder
    label: list[Class]
    boxes: list[Box]
    size: Size | None  # of a picture that is annotated with boxes, also with none
    values: dict[str, float | str | None]  # by column
    group: str  # shared by the tiles of one picture


def write_tables(folder: str, rows: Sequence[Extracted], schema: Schema) -> list[str]:
    """Returns the names of the files. The label table is written last."""
    texts, classes = {}, _complete_classes(schema, rows)
    if classes:
        texts[CLASSES_NAME] = class_file_text(classes, schema.mask.colours if schema.mask else None)
    if schema.boxes:
        names = _class_cells(classes, _CHANGED_IN_BOXES) if classes and schema.task == "detection" else None
        box_rows = (cells for row in rows for cells in _box_rows(row, schema.boxes, names))
        texts[BOXES_NAME] = table_text(BOX_HEADER, box_rows)
    columns = _label_table(rows, schema, classes)
    texts[LABELS_NAME] = table_text(list(columns), zip(*columns.values(), strict=True))
    for name, text in texts.items():
        fs.write_bytes(fs.join(folder, name), text.encode(errors="backslashreplace"))
    return list(texts)


def _label_table(rows: Sequence[Extracted], schema: Schema, classes: Sequence[str] | None) -> dict[str, list[str]]:
    """Returns the cells of each column, by its heading."""
    label, id_column = schema.label, {}
    columns = {
        "path" if name == "image" else name: [row.paths.get(name, "") for row in rows] for name in schema.pictures
    }
    labels = [[named for named in row.label if named.id != NO_LABEL] for row in rows]
    if label and label.classes and schema.mask and schema.origin == "tfrec":  # the class file is the masks'
        columns["label"] = [names_cell((name for _, name in named), label.multi) for named in labels]
        id_column[ID_COLUMN] = [_ids_cell([id_ for id_, _ in named], label.multi) for named in labels]
    elif label:
        cells = _class_cells(label.classes or classes or (), _CHANGED_IN_LISTS if label.multi or label.width else None)
        columns["label"] = [
            ";".join(name if id_ is None else name_of(id_, cells) for id_, name in named) for named in labels
        ]
    for name in schema.columns:
        values = (row.values[name] for row in rows)
        columns[column_heading(name)] = [
            value_cell(np.float32(value) if isinstance(value, float) else value) for value in values
        ]
    groups = [row.group for row in rows]
    return (
        columns | {"split": [row.split for row in rows]} | id_column | ({GROUP_HEADING: groups} if any(groups) else {})
    )


def _ids_cell(ids: list[int | None], multilabel: bool) -> str:
    return json.dumps(ids if multilabel else ids[0]) if ids else ""


def _class_cells(classes: Sequence[str], changed: re.Pattern[str] | None) -> Sequence[str]:
    """Returns the cell for each class: its name if the table gives all names back, and else its id."""
    are_plain = all(name and name == name.strip() and name.isprintable() for name in classes)
    if are_plain and len(set(classes)) == len(classes) and not (changed and any(map(changed.search, classes))):
        return classes
    # An id that is also a class's name would be read as that class.
    width = 1 + max((len(name) for name in classes if name.isdecimal()), default=0)
    return [f"{id_:0{width}}" for id_ in range(len(classes))]


def _box_rows(row: Extracted, boxes: Boxes, classes: Sequence[str] | None) -> Iterator[tuple[object, ...]]:
    """Corners are pixel edges. A picture without objects has one row with no box."""
    if row.size is None:
        return
    (height, width), path = row.size, row.paths["image"]
    for box in row.boxes:
        corners = (box.xmin * width, box.ymin * height, box.xmax * width, box.ymax * height)
        name = name_of((box.label or 0) - boxes.first_id, classes) if classes else box.name
        yield path, width, height, name, *(f"{round(side, 4):.10g}" for side in corners), int(box.is_crowd), row.split
    if not row.boxes:
        yield path, width, height, *[""] * 6, row.split


def _complete_classes(schema: Schema, rows: Iterable[Extracted]) -> tuple[str, ...] | None:
    """Returns the schema's names, else the records' or the mask colours, with a number for each id that has none."""
    if schema.boxes and schema.task == "detection":
        first, boxes = schema.boxes.first_id, (box for row in rows for box in row.boxes)
        seen = {(box.label or 0) - first: box.name or "object" for box in boxes if (box.label or 0) >= first}
        return names_in_order(seen | dict(enumerate(schema.class_names or ()))) or ("object",)
    rows = () if schema.mask and schema.mask.classes else rows  # the class file is then the masks'
    used = {id_: name for row in rows for id_, name in row.label if id_ is not None and id_ >= 0}
    names = dict(enumerate(schema.classes or ())) or {id_: name for id_, name in used.items() if name != str(id_)}
    if not names and (mask := schema.mask) and mask.by_colour and mask.colours and len(mask.colours) < 256:
        names = {id_: "colour_" + hex_colour(colour)[1:] for id_, colour in enumerate(mask.colours)}
    return names_in_order(used | names) if names else None
