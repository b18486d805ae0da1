"""Reads a column of objects. Nothing declares what its four numbers mean, so their `area` has to prove it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isclose
from typing import Any, NamedTuple

from tfrec_cli.sources.rows.arrow_columns import Column
from tfrec_cli.sources.rows.rows import Row

_LABEL_FIELDS = ("category", "label", "category_id", "class", "categories", "labels", "classes", "class_id", "name")
_CROWD_FIELDS = ("iscrowd", "is_crowd")
_LEAST_AGREEING = 0.9
_AREA_TOLERANCE = 0.02

Corners = Callable[..., tuple[float, float, float, float]]  # from a stored box to ymin, xmin, ymax and xmax
_FORMATS: dict[str, Corners] = {
    "x, y, width and height": lambda x, y, width, height: (y, x, y + height, x + width),
    "xmin, ymin, xmax and ymax": lambda xmin, ymin, xmax, ymax: (ymin, xmin, ymax, xmax),
}


class BoxColumn(NamedTuple):
    format: str
    label: str | None  # the fields
    crowd: str | None
    classes: tuple[str, ...] | None

    def row(self, cell: Any) -> Row:
        corners = _FORMATS[self.format]
        # A malformed box goes on as it is, to be refused with its sample's name.
        boxes = [corners(*box) if _is_box(box) else box for box in _field(cell, "bbox")]
        labels, crowds = (_field(cell, name) if name else None for name in (self.label, self.crowd))
        return {"boxes": None if cell is None else boxes, "labels": labels, "is_crowd": crowds}


def prove_boxes(column: Column, cells: Iterable[Any]) -> BoxColumn | None:
    """Returns how to read the column, if the areas in these cells fit exactly one format."""
    fields = column.fields
    if not all(name in fields and fields[name].kind in ("integer", "float") for name in ("bbox", "area")):
        return None
    pairs = [pair for cell in cells for pair in zip(_field(cell, "bbox"), _field(cell, "area"), strict=False)]
    fitting = [
        name
        for name, corners in _FORMATS.items()
        if sum(_has_area(corners(*box), area) for box, area in pairs if area and _is_box(box))
        > _LEAST_AGREEING * len(pairs)
    ]
    if len(fitting) != 1:
        return None
    declared = [name for name, field in fields.items() if field.classes]
    usual = [name for name in _LABEL_FIELDS if name in (declared or fields)]
    label, crowd = next(iter(usual or declared), None), next((name for name in _CROWD_FIELDS if name in fields), None)
    return BoxColumn(fitting[0], label, crowd, fields[label].classes if label else None)


def _field(cell: Any, name: str) -> list[Any]:
    """Returns one field of each object, from a dict of lists or a list of dicts."""
    return list(cell[name] or ()) if isinstance(cell, Mapping) else [each[name] for each in cell or ()]


def _is_box(box: Any) -> bool:
    return isinstance(box, list) and len(box) == 4 and None not in box


def _has_area(box: Sequence[float], area: float) -> bool:
    return box[2] > box[0] and isclose((box[2] - box[0]) * (box[3] - box[1]), area, rel_tol=_AREA_TOLERANCE)
