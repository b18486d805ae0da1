"""Reads CVAT XML, of images or of a video's frames."""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from tfrec_cli.dataset.splits import SPLITS, split_name
from tfrec_cli.sources.annotations.document import (
    Document,
    Entry,
    Shape,
    box_shape,
    check_polygon_length,
    number,
    object_class,
    polygon_shape,
    read_xml,
    runs_shape,
    stated_size,
)
from tfrec_cli.sources.annotations.outlines import Invalid, Runs, corners, ellipse, rotated

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_WITHOUT_AREA = {"polyline": "line", "points": "point", "skeleton": "skeleton", "cuboid": "cuboid"}
_FRAME = re.compile(r"frame_\d{6,}")
_SHAPES = ("box", "polygon", "ellipse", "mask", *_WITHOUT_AREA)


def read_cvat(path: str, stems: Collection[str]) -> Document:
    """`stems` are those of the images. A video's frames that no track crosses are background."""
    root, document = read_xml(path), Document(path)
    document.classes = [
        object_class(label.findtext("name"))
        for label in root.iterfind("meta/*/labels/label")
        if label.findtext("type") != "tag" and not label.findtext("parent")
    ]
    shapes: list[tuple[Entry, Element, str | None]] = []
    subsets = {image.get("subset", "").lower() for image in root.iterfind("image")}
    splits = {name: split_name(name) for name in subsets if name in SPLITS or (name and len(subsets) > 1)}
    for at, image in enumerate(root.iterfind("image"), 1):
        size, subset = stated_size(image.get("height"), image.get("width")), image.get("subset", "").lower()
        entry = document.entry(image.get("name", ""), where=f"image {at}: ", size=size, split=splits.get(subset, ""))
        shapes += ((entry, each, each.get("label")) for each in image if each.tag in _SHAPES)
    size = stated_size(*(root.findtext(f"meta//original_size/{side}") for side in ("height", "width")))
    frames: dict[int, Entry] = {}
    if not document.entries and (last := root.findtext("meta//stop_frame")):
        start, stop = number(root.findtext("meta//start_frame") or 0), number(last)
        step = max(number((root.findtext("meta//frame_filter") or "1").removeprefix("step=")), 1)
        for name in sorted(filter(_FRAME.fullmatch, stems)):
            if start <= (frame := int(name.removeprefix("frame_"))) <= stop and (frame - start) % step == 0:
                frames[frame] = document.entry(name, size=size)
    for track in root.iterfind("track"):
        for each in (each for each in track if each.tag in _SHAPES):
            if (frame := round(number(each.get("frame")))) not in frames:
                frames[frame] = document.entry(f"frame_{frame:06}", size=size)
            if each.get("outside") != "1":
                shapes.append((frames[frame], each, track.get("label")))
    for at, (entry, element, label) in enumerate(shapes, 1):
        try:
            if element.tag in _WITHOUT_AREA or not (shape := _shape(element.tag, element.attrib, label, at)):
                document.skip(_WITHOUT_AREA.get(element.tag, "line"))
                continue
            document.has_outlines |= element.tag != "box"
            entry.shapes.append(shape._replace(z_order=round(number(element.get("z_order", 0)))))
        except Invalid as error:
            document.refuse(entry, at, error)
    return document


def _shape(tag: str, attributes: Mapping[str, str], label: str | None, at: int) -> Shape | None:
    def numbers(keys: str) -> list[float]:
        return [number(attributes.get(key)) for key in keys.split()]

    name, degrees = object_class(label), number(attributes.get("rotation", 0))
    if tag == "polygon":
        points = attributes.get("points", "").replace(";", ",")
        check_polygon_length(points.count(",") + 1)
        return polygon_shape(name, at, [points.split(",")])
    if tag == "ellipse":
        return polygon_shape(name, at, [rotated(ellipse(*numbers("cx cy rx ry")), degrees)])
    if tag == "mask":
        top, left, height, width = map(round, numbers("top left height width"))
        counts = np.array(list(map(number, attributes.get("rle", "").split(","))), np.int64)
        return runs_shape(name, at, Runs.of(counts, True, (max(height, 0), max(width, 0)), top, left))
    xmin, ymin, xmax, ymax = numbers("xtl ytl xbr ybr")
    shape = box_shape(name, at, (xmin, ymin, xmax, ymax))
    return polygon_shape(name, at, [rotated(corners(shape.box), degrees)]) if degrees else shape
