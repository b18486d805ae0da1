"""Reads a table with a row for each box."""

import re
from collections.abc import Sequence

from tfrec_cli.csv_text import is_blank
from tfrec_cli.sources.annotations.document import Document, box_shape, number, object_class
from tfrec_cli.sources.annotations.outlines import Invalid, Xyxy
from tfrec_cli.sources.annotations.sheet import Sheet
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.tables.index import FileIndex

_EXTENT = ("w|b?box(w|width)", "h|b?box(h|height)")
_STARTS, _CENTRES = (
    ("x|xmin|x1|left", "y|ymin|y1|top"),
    ("cx|xc|xcent(er|re)|cent(er|re)x", "cy|yc|ycent(er|re)|cent(er|re)y"),
)
# The headings of each way to write a box. `width` and `height` are the image's, unless nothing else is the box's.
_FORMS = (
    ("corners", ("xmin|minx", "ymin|miny", "xmax|maxx", "ymax|maxy")),
    ("corners", ("x1", "y1", "x2", "y2")),
    ("corners", ("x0", "y0", "x1", "y1")),
    ("corners", ("left", "top", "right", "bottom")),
    ("extent", (*_STARTS, *_EXTENT)),
    ("centre", (*_CENTRES, *_EXTENT)),
    ("extent", ("bbox",)),  # "[x, y, width, height]"
    ("extent", (*_STARTS, "width", "height")),
    ("centre", (*_CENTRES, "width", "height")),
)
_LARGEST_SHARE = 1.01  # a table with no coordinate past this is normalized


def box_form(headings: Sequence[str]) -> tuple[str, list[str]] | None:
    """Returns how the boxes are written, and a pattern for each of their columns."""
    for form, names in () if "x3" in headings else _FORMS:  # x1 to x4 are the corners of a polygon
        patterns = [f"(b?box)?({name})" for name in names]
        if all(any(re.fullmatch(pattern, each) for each in headings) for pattern in patterns):
            return form, patterns
    return None


def read_box_table(path: str, index: FileIndex, inputs: Inputs) -> Document:
    sheet = Sheet(path, box_form)
    form, patterns = box_form(sheet.headings) or ("", [])
    columns = [sheet.take("box", pattern) or 0 for pattern in patterns]
    crowd, document = sheet.take("crowd", "iscrowd|crowd|isgroupof"), sheet.document
    for entry, row, name in sheet.objects(index, inputs):
        cells = [row.cells[column] for column in columns]
        if len(cells) == 1:
            cells = re.findall(r"[^\s,;\[\]()]+", cells[0])
        try:
            if not all(map(is_blank, cells)):
                is_crowd = crowd is not None and _is_set(row.cells[crowd])
                entry.shapes.append(box_shape(object_class(name), row.line, _box(form, cells), is_crowd))
        except Invalid as error:
            document.refuse(entry, row.line, error)
    relative = all(max(shape.box) <= _LARGEST_SHARE for entry in document.entries for shape in entry.shapes)
    for entry in document.entries:
        entry.relative = relative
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
