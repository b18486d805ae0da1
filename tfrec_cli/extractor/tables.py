"""The label table, class file and box table that go with extracted images."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfrec_cli import fs
from tfrec_cli.classes.table import NO_LABEL, name_of, names_in_order
from tfrec_cli.classes.write import class_file_text, label_cells
from tfrec_cli.csv_text import table_text, value_cell
from tfrec_cli.dataset.layouts import BOX_HEADER, GROUP_HEADING, column_heading
from tfrec_cli.images.header import Size
from tfrec_cli.schema.boxes import Box, Boxes
from tfrec_cli.schema.label import Class
from tfrec_cli.schema.schema import Schema
from tfrec_cli.sources.tables.write import ID_COLUMN, names_cell
from tfrec_cli.text import hex_colour

LABELS_NAME, CLASSES_NAME, BOXES_NAME = "labels.csv", "classes.txt", "boxes.csv"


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
    texts, classes, label = {}, _complete_classes(schema, rows), schema.label
    if classes:
        texts[CLASSES_NAME] = class_file_text(classes, schema.mask.colours if schema.mask else None)
    if schema.boxes:
        names = _box_class_cells(classes) if classes and schema.task == "detection" else None
        box_rows = (cells for row in rows for cells in _box_rows(row, schema.boxes, names))
        texts[BOXES_NAME] = table_text(BOX_HEADER, box_rows)
    columns = {
        "path" if name == "image" else name: [row.paths.get(name, "") for row in rows] for name in schema.pictures
    }
    id_columns = {}
    if label and label.classes and schema.mask and schema.origin == "tfrec":  # the class file is the masks'
        classes_of = [[named for named in row.label if named.id != NO_LABEL] for row in rows]
        columns["label"] = [names_cell((name for _, name in named), label.multi) for named in classes_of]
        id_columns[ID_COLUMN] = [_ids_cell([id_ for id_, _ in named], label.multi) for named in classes_of]
    elif label:
        spell = label_cells(label.classes or classes, several=bool(label.multi or label.width))
        columns["label"] = [_label_cell(row.label, spell) for row in rows]
    for name in schema.columns:
        values = (row.values[name] for row in rows)
        columns[column_heading(name)] = [
            value_cell(np.float32(own) if isinstance(own, float) else own) for own in values
        ]
    columns["split"] = [row.split for row in rows]
    columns |= id_columns
    if any(row.group for row in rows):
        columns[GROUP_HEADING] = [row.group for row in rows]
    texts[LABELS_NAME] = table_text(list(columns), zip(*columns.values(), strict=True))
    for name, text in texts.items():
        fs.write_bytes(fs.join(folder, name), text.encode(errors="backslashreplace"))
    return list(texts)


def _ids_cell(ids: list[int | None], multilabel: bool) -> str:
    return json.dumps(ids if multilabel else ids[0]) if ids else ""


def _box_class_cells(classes: Sequence[str]) -> Sequence[str]:
    """Returns the cell for each class: its name if a box table gives all names back, and else its id."""
    is_changed = re.compile(r"\d+\.0$|.*\s\s").match  # 1.0 is read as 1, and a run of spaces as one
    if len(set(classes)) == len(classes) and not any(map(is_changed, classes)):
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


def _label_cell(label: list[Class], spell: Callable[[Iterable[int]], str]) -> str:
    ids = [id_ for id_, _ in label if id_ is not None]
    return spell(ids) if ids else ";".join(name for _, name in label)
