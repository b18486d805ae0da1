"""Recognizes the headings of tables that hold boxes, run lengths or points, and not labels."""

import re
from collections.abc import Iterable, Sequence

RUNS, LIKELY_RUNS = "encodedpixels|rle|rlemask|maskrle", "segmentation|annotation|encoding|mask"
_SOME_RUNS = re.compile(r"\d+( \d+){5}")
_OTHER_SHAPES = {"xmin", "xmax", "bbox", "bboxes", "x1", "polygon", "regionshapeattributes"}
_NUMBERS = re.compile(r"[\[(]*(-?[\d.]+[\s,;\])(\[]+){3}[-\d.\s,;\])(\[]+")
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


def box_form(headings: Sequence[str]) -> tuple[str, list[str]] | None:
    """Returns how the boxes are written, and a pattern for each of their columns."""
    if "x3" in headings:  # x1 to x4 are the corners of a polygon
        return None
    for form, names in _FORMS:
        patterns = [f"(b?box)?({name})" for name in names]
        if all(any(re.fullmatch(pattern, name) for name in headings) for pattern in patterns):
            return form, patterns
    return None


def has_runs(headings: Sequence[str], cells: Iterable[str]) -> bool:
    """Returns whether a column holds run lengths. An unclear heading needs runs among the `cells`."""
    if any(re.fullmatch(RUNS, name) for name in headings):
        return True
    return any(re.fullmatch(LIKELY_RUNS, name) for name in headings) and any(map(_SOME_RUNS.search, cells))


def has_shapes(headings: Sequence[str], cells: Sequence[str]) -> bool:
    """Returns whether a table holds boxes or outlines in any form. `cells` are some from beside its file names."""
    if not any(headings):
        return bool(cells) and all(map(_NUMBERS.fullmatch, cells))
    return bool(box_form(headings)) or has_runs(headings, cells) or not _OTHER_SHAPES.isdisjoint(headings)


def point_columns(headings: Sequence[str]) -> list[int]:
    """Returns the columns of several points, headed as in `nose_x, nose_y`."""
    pairs = [
        (at, at + 1)
        for at, name in enumerate(headings[:-1])
        if "x" in name and headings[at + 1] == "y".join(name.rsplit("x", 1))
    ]
    return [column for pair in pairs for column in pair] if len(pairs) > 1 else []
