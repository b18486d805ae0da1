"""Decides what annotations are for, and stops where their shapes or numbers may mean something else."""

import math
from collections.abc import Sequence

import numpy as np

from tfrec_cli import fs
from tfrec_cli.errors import DataError, Doubt, Way
from tfrec_cli.sources.annotations import formats
from tfrec_cli.sources.annotations.document import Entry, Shape
from tfrec_cli.sources.annotations.find import Found
from tfrec_cli.sources.related import header_of, mostly

_BOXES, _MASKS = Way("", {"task": "detection"}), Way("", {"task": "segmentation"})
_LARGEST_FRACTION = 1.1  # of a side: a fraction with a little overshoot
_SAMPLED_IMAGES, _LEAST_BOXES = 40, 8
_OVERHANG = 0.02  # of a side, by which a box must stick out to count as clipped


def paints_masks(found: Found, task: str | None) -> bool:
    """Returns whether the task is segmentation, and not detection. Raises Doubt where the shapes allow both."""
    outlined = next((fs.display_path(each.path) for each in found.documents if each.has_outlines), None)
    shapes = [shape for entry in found.entries for shape in entry.shapes]
    if task == "segmentation" and shapes and not outlined:
        raise Doubt(f"The annotations ({found.kind}) hold only boxes, and masks need outlines.", _BOXES)
    if task:
        return task == "segmentation"
    if pointed := next((fs.display_path(each.path) for each in found.documents if each.has_points), None):
        raise Doubt(
            f"{pointed} also has keypoints or other values, which tfrec does not store.",
            _BOXES,
            *[_MASKS] * bool(outlined),
        )
    if outlined and (found.kind == formats.COCO or any(shape.outline is None for shape in shapes)):
        raise Doubt(f"The annotations, such as {outlined}, hold both boxes and outlines.", _BOXES, _MASKS)
    if outlined and found.kind == formats.YOLO and all(map(_is_rectangle, shapes)):  # other formats have a rectangle
        raise Doubt(
            f"The outlines, such as those in {outlined}, are all rectangles, as oriented boxes are.", _BOXES, _MASKS
        )
    return bool(outlined)


def _is_rectangle(shape: Shape) -> bool:
    """Returns whether the diagonals halve each other. Shares of unequal sides do not keep a right angle."""
    points = np.frombuffer(shape.outline[0], np.float64).reshape(-1, 2)  # type: ignore[index]
    points = points[:-1] if (points[0] == points[-1]).all() else points
    return len(points) == 4 and (
        np.allclose(points[::2].sum(0), points[1::2].sum(0), atol=0.01) or not 0 < points.min() < points.max() < 1
    )


def settle_units(entries: Sequence[Entry]) -> None:
    """Takes coordinates as fractions if none is much above 1. Raises DataError if the boxes then do not fit."""
    boxed = [entry for entry in entries if entry.shapes and not math.isnan(entry.shapes[0].box[0])]
    if all(max(shape.box) <= _LARGEST_FRACTION for entry in boxed for shape in entry.shapes):
        for entry in boxed:
            entry.relative = True
    tiny, clipped = [], []
    for entry in boxed[:: 1 + len(boxed) // _SAMPLED_IMAGES]:
        if header := header_of(entry.image):
            sides = np.array((entry.size if all(entry.size) else header.size)[::-1] * 2)
            for box in (
                np.array(shape.box) * (sides if entry.relative else 1) for shape in entry.shapes[:_SAMPLED_IMAGES]
            ):
                tiny.append(bool((box[2:] - box[:2]).max() < 1 and (box[2:] > box[:2]).all()))
                clipped.append(bool((box / sides).min() < -_OVERHANG or (box / sides).max() > 1 + _OVERHANG))
    if mostly(tiny) or (len(clipped) >= _LEAST_BOXES and mostly(clipped)):
        fault = "are under a pixel in size" if mostly(tiny) else "reach outside their images"
        raise DataError(
            f"Nearly all boxes {fault}, such as those in {fs.display_path(boxed[0].file)}. The numbers may be corners "
            "in place of a width and a height, start at the centre, or be for images of another size. Write them as "
            "a table with the columns path,xmin,ymin,xmax,ymax,class."
        )
