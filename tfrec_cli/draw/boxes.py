"""Draws boxes in their classes' colours, and names each class once."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from tfrec_cli.draw.colours import ClassColours
from tfrec_cli.draw.fonts import fit_text
from tfrec_cli.schema.boxes import Box

_TAG_SIZE = 11
_TAG_HEIGHT = _TAG_SIZE + 3
_MOST_COVERED = 0.15  # of the picture, by all its tags
_LIGHT = 130  # the luma above which a tag's text is black

Rectangle = tuple[float, float, float, float]  # left, top, right, bottom


def with_boxes(picture: Image.Image, boxes: Sequence[Box], colours: ClassColours) -> Image.Image:
    """A class's name goes on the largest of its boxes where it covers no other name."""
    picture = picture.copy()
    draw, tags = ImageDraw.Draw(picture), dict[str, Rectangle]()
    placed = sorted(((_in_pixels(box, picture), box) for box in boxes), key=lambda each: -_area(each[0]))
    for outline, box in placed:
        draw.rectangle(outline, outline=colours.of_box(box.label), width=2)
    for (left, top, _, bottom), box in placed:
        if (
            not box.name
            or box.name in tags
            or sum(map(_area, tags.values())) > _MOST_COVERED * picture.width * picture.height
        ):
            continue
        text, font = fit_text(box.name, _TAG_SIZE, picture.width - 4)
        width, colour = font.getlength(text) + 4, colours.of_box(box.label)
        left = min(left, picture.width - width)
        tops = (max(0, top - _TAG_HEIGHT), min(bottom, picture.height - _TAG_HEIGHT))
        places = ((left, y, left + width, y + _TAG_HEIGHT) for y in tops)
        if tag := next((place for place in places if not any(_overlap(place, other) for other in tags.values())), None):
            tags[box.name] = tag
            draw.rectangle(tag, fill=colour)
            is_light = np.dot(colour, (0.299, 0.587, 0.114)) > _LIGHT
            draw.text((left + 2, tag[1]), text, "black" if is_light else "white", font)
    return picture


def _in_pixels(box: Box, picture: Image.Image) -> Rectangle:
    (top, bottom), (left, right) = (
        np.sort(np.nan_to_num(ends).clip(0, 1)) * (side - 1)
        for ends, side in (((box.ymin, box.ymax), picture.height), ((box.xmin, box.xmax), picture.width))
    )
    return left, top, right, bottom


def _area(rectangle: Rectangle) -> float:
    return (rectangle[2] - rectangle[0]) * (rectangle[3] - rectangle[1])


def _overlap(one: Rectangle, other: Rectangle) -> bool:
    return all(one[axis] <= other[axis + 2] and other[axis] <= one[axis + 2] for axis in (0, 1))
