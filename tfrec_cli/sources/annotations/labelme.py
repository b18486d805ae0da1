"""Reads LabelMe JSON."""

import base64
import math
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from tfrec_cli import fs
from tfrec_cli.images.decode import decode
from tfrec_cli.images.formats import extension, stem
from tfrec_cli.images.header import BadImage
from tfrec_cli.images.probe import probe
from tfrec_cli.sources.annotations.document import (
    Document,
    Shape,
    check_polygon_length,
    number,
    object_class,
    polygon_shape,
    quoted,
    read_json,
    runs_shape,
    stated_size,
)
from tfrec_cli.sources.annotations.outlines import Invalid, Runs, ellipse

_WITHOUT_AREA = {"line": "line", "linestrip": "line", "point": "point", "points": "point"}
_POLYGONS = ("polygon", "rotation", "oriented_rectangle")


class _Shape(msgspec.Struct):
    label: str | int
    points: msgspec.Raw
    shape_type: str | None = None
    group_id: int | str | None = None
    mask: str | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[msgspec.Raw]
    image_path: str | None = None
    image_data: msgspec.Raw = msgspec.Raw()
    image_height: Any = 0
    image_width: Any = 0


def read_labelme(path: str) -> Document:
    file, document = read_json(path, _File), Document(path)
    size = stated_size(file.image_height, file.image_width)
    entry = document.entry(stem(fs.base_name(path)), file.image_path or "", size=size)
    groups: dict[object, list[Shape]] = {}  # the polygons of one class with one group_id are one object
    for at, given in enumerate(file.shapes, 1):
        try:
            each = msgspec.json.decode(given, type=_Shape)
            kind = each.shape_type or "polygon"
            if kind in _WITHOUT_AREA or not (shape := _shape(each, kind, at)):
                document.skip(_WITHOUT_AREA.get(kind, "line"))
                continue
            document.has_outlines |= kind not in ("rectangle", *_POLYGONS[1:])
            joins = kind == "polygon" and each.group_id is not None
            groups.setdefault((shape.name, each.group_id) if joins else at, []).append(shape)
        except (ValueError, msgspec.DecodeError, RecursionError, BadImage) as error:
            document.refuse(entry, at, error)
    entry.shapes = [_joined(parts) if len(parts) > 1 else parts[0] for parts in groups.values()]
    return document


def describe_embedded_picture(path: str) -> str | None:
    """Says how to get the picture out of a LabelMe file that holds it. Returns None for any other file."""
    with suppress(Invalid):
        if extension(path) == "json" and len(read_json(path, _File).image_data) > len("null"):
            return (
                "LabelMe keeps the picture in its imageData, which tfrec does not read. Put the original pictures "
                "beside these files, or decode each imageData from base64 and save it under the name in imagePath"
            )
    return None


def _joined(parts: list[Shape]) -> Shape:
    xmin, ymin, xmax, ymax = zip(*(part.box for part in parts), strict=True)
    polygons = tuple(polygon for part in parts for polygon in part.outline or () if isinstance(polygon, bytes))
    return parts[0]._replace(box=(min(xmin), min(ymin), max(xmax), max(ymax)), outline=polygons)


def _shape(each: _Shape, kind: str, at: int) -> Shape | None:
    check_polygon_length(bytes(each.points).count(b",") + 1)
    pairs = msgspec.json.decode(each.points, type=list[tuple[Any, Any]])
    name, points = object_class(each.label), [number(side) for pair in pairs for side in pair]
    if kind in _POLYGONS:
        return polygon_shape(name, at, [points])
    if kind not in ("rectangle", "circle", "mask"):
        raise Invalid(f"the shape_type {quoted(kind)} is not known")
    if len(pairs) not in ((2,) if kind == "circle" else (2, 4)):
        raise Invalid(f"a {kind} has two points, not {len(pairs)}")
    xs, ys = points[::2], points[1::2]
    if kind == "circle":
        radius = math.dist(points[:2], points[2:])
        return polygon_shape(name, at, [ellipse(xs[0], ys[0], radius, radius)])
    if kind == "rectangle":
        return Shape(name, (min(xs), min(ys), max(xs), max(ys)), at)
    data = base64.b64decode(each.mask or "")
    header = probe(data)
    if header.height > max(ys) - min(ys) + 2 or header.width > max(xs) - min(xs) + 2:
        raise Invalid(f"its mask is {header.height}×{header.width}, which is larger than its corners allow")
    covered = decode(data, header)[..., 0] > 0
    changes = np.flatnonzero(np.diff(covered.ravel(), prepend=False))
    counts = np.diff(changes, prepend=0, append=covered.size)
    return runs_shape(name, at, Runs.of(counts, True, header.size, int(min(ys)), int(min(xs))))
