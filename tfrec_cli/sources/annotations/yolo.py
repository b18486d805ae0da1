"""Reads YOLO's label files."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from tfrec_cli import fs
from tfrec_cli.classes.table import MAX_CLASSES
from tfrec_cli.csv_text import whole_number
from tfrec_cli.images.formats import stem
from tfrec_cli.sources.annotations.document import (
    MAX_POINTS,
    MAX_TEXT_BYTES,
    Document,
    Shape,
    box_shape,
    check_polygon_length,
    number,
    object_class,
    polygon_shape,
    quoted,
    read_limited,
)
from tfrec_cli.sources.annotations.outlines import Invalid
from tfrec_cli.sources.related import mostly, spread
from tfrec_cli.text import plural

_LARGEST_SHARE = 2  # a coordinate past this is in pixels
_SAMPLED_FILES, _SAMPLED_ROWS = 50, 10
_MOST_VALUES = 1000  # after the box of a pose
_SLACK = 0.02  # of a side


def is_yolo(text: str) -> bool:
    """Returns whether one of the first lines is a class id and four or more shares."""
    rows = (line.split()[:5] for line in text.splitlines()[:5])
    return any(
        len(row) == 5
        and whole_number(row[0]) is not None
        and all(re.match(r"-?([01]?[.,]|[01]$|\d\.?\d*[eE]-)", word) for word in row[1:])
        for row in rows
    )


def _rows(path: str) -> Iterator[tuple[int, list[str]]]:
    data = read_limited(path, MAX_TEXT_BYTES)
    for at, line in enumerate(data.decode(json.detect_encoding(data), "replace").splitlines(), 1):
        if words := line.split(maxsplit=2 * (MAX_POINTS + 1)):  # enough to pass the limit
            yield at, words


def rows_extend_boxes(paths: Sequence[str]) -> bool:
    """Returns whether the rows are boxes with further values, such as a confidence, a track or keypoints.

    Such rows are all of one length, which no polygon has, or they end in a whole number or in points within the box.
    """
    rows = []
    for path in spread(paths, _SAMPLED_FILES):
        with suppress(Invalid):
            rows += [list(map(number, words[1:_MOST_VALUES])) for _, words in islice(_rows(path), _SAMPLED_ROWS)]
    if len(lengths := set(map(len, rows))) != 1 or min(lengths) <= 4:
        return False

    def is_box(x: float, y: float, width: float, height: float, *rest: float) -> bool:
        fits = all(0 < side <= 2 * min(centre, 1 - centre) + _SLACK for centre, side in ((x, width), (y, height)))
        inside = all(
            abs(a - x) <= width / 2 + _SLACK and abs(b - y) <= height / 2 + _SLACK
            for a, b in zip(rest[::2], rest[1::2], strict=False)
            if a or b
        )
        return fits and (inside or not rest[-1] % 1)

    return min(lengths) % 2 == 1 or mostly([is_box(*row) for row in rows])


def read_yolo(path: str, boxes_only: bool) -> Document:
    """Names each shape by its class id. With `boxes_only`, the values after a box are passed over."""
    document = Document(path)
    entry = document.entry(stem(fs.base_name(path)), unit="line", relative=True)
    for at, words in _rows(path):
        try:
            entry.shapes.append(shape := _shape(words[:5] if boxes_only else words, at))
            document.has_outlines |= shape.outline is not None
            document.has_points |= boxes_only and len(words) > 5
        except Invalid as error:
            document.refuse(entry, at, error)
    return document


def _shape(words: list[str], at: int) -> Shape:
    id_, sides = whole_number(words[0]), words[1:]
    if id_ is None or id_ >= MAX_CLASSES:
        raise Invalid(f"{quoted(words[0])} is not a class id")
    check_polygon_length(len(sides))
    if len(sides) == 4:
        x, y, width, height = map(number, sides)
        shape: Shape | None = box_shape(
            object_class(id_), at, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        )
    else:
        shape = None if len(sides) % 2 else polygon_shape(object_class(id_), at, [sides])
    if not shape:
        raise Invalid(f"it has {plural(len(sides), 'number')} after the class; a box has 4, and a polygon 6, 8 or more")
    if max(shape.box) > _LARGEST_SHARE:
        raise Invalid("its coordinates are not shares of the image's sides, from 0 to 1")
    return shape
