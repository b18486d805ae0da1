"""Reads a table with a row for each box."""

import re

from tfrec_cli.csv_text import is_blank
from tfrec_cli.sources.annotations.document import Document, box_shape, number, object_class
from tfrec_cli.sources.annotations.outlines import Invalid, Xyxy
from tfrec_cli.sources.annotations.sheet import ONLY_CLASS, Sheet
from tfrec_cli.sources.tables.shapes import box_form


def read_box_table(sheet: Sheet) -> Document:
    form, patterns = box_form(sheet.headings) or ("", [])
    columns = [sheet.take("box", pattern) or 0 for pattern in patterns]
    crowd, document = sheet.take("crowd", "iscrowd|crowd|isgroupof"), sheet.document
    blank = []
    for entry, row, name in sheet.objects("detection"):
        cells = [row.cells[column] for column in columns]
        if len(cells) == 1:
            cells = re.findall(r"[^\s,;\[\]()]+", cells[0])
        try:
            if all(map(is_blank, cells)):
                blank.append((entry, row.line, name))
            else:
                is_crowd = crowd is not None and _is_set(row.cells[crowd])
                entry.shapes.append(box_shape(object_class(name), row.line, _box(form, cells), is_crowd))
        except Invalid as error:
            document.refuse(entry, row.line, error)
    # A row without a box marks an empty image, unless its class is one that has boxes.
    boxed = {shape.name for entry in document.entries for shape in entry.shapes} - {ONLY_CLASS}
    for entry, line, name in (row for row in blank if row[2] in boxed):
        document.refuse(entry, line, Invalid(f"it has the class {name} and no box"))
    return document


def _is_set(cell: str) -> bool:
    word = cell.casefold()
    return word in ("true", "yes") or not (is_blank(cell) or word in ("false", "no") or number(cell) <= 0)


def _box(form: str, cells: list[str]) -> Xyxy:
    if len(cells) != 4:
        raise Invalid("its box is not four numbers")
    x, y, third, fourth = map(number, cells)
    if form == "centre":
        x, y = x - third / 2, y - fourth / 2
    return (x, y, third, fourth) if form == "corners" else (x, y, x + third, y + fourth)
