"""Draws one sample as a thumbnail: its mask as an overlay, its boxes, and its target beside it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from tfrec_cli.draw.display import class_colour, overlay, to_rgb
from tfrec_cli.draw.fonts import fit_text
from tfrec_cli.images.geometry import resize_nearest
from tfrec_cli.images.header import Colour
from tfrec_cli.schema.boxes import Box
from tfrec_cli.schema.feature import Record

_TAG_SIZE = 11


def box_colour(box: Box) -> Colour:
    return class_colour(1 + abs(box.label or 0))


def thumbnail(pixels: NDArray[Any], side: int, limits: tuple[float, float] | None = None) -> Image.Image:
    """Returns a thumbnail with `side` as its longer side. Tiny pictures keep their square pixels."""
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    step = max(1, int(1 / scale / 4))  # enough to average over, without converting a whole huge picture
    size = max(1, round(width * scale)), max(1, round(height * scale))
    method = Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.BICUBIC
    return Image.fromarray(to_rgb(pixels[::step, ::step], limits)).resize(size, method)


def with_mask(
    picture: Image.Image, mask: NDArray[Any], colours: Sequence[Colour] | None, ignore_value: int | None
) -> Image.Image:
    return Image.fromarray(
        overlay(np.asarray(picture), resize_nearest(mask, picture.size[::-1]), colours, ignore_value)
    )


def draw_boxes(picture: Image.Image, boxes: Sequence[Box]) -> None:
    draw = ImageDraw.Draw(picture)
    for box in boxes:
        (top, bottom), (left, right) = (
            np.sort(np.nan_to_num(ends).clip(0, 1)) * (side - 1)
            for ends, side in (((box.ymin, box.ymax), picture.height), ((box.xmin, box.xmax), picture.width))
        )
        draw.rectangle((left, top, right, bottom), outline=box_colour(box), width=2)
        if box.name:
            text, font = fit_text(box.name, _TAG_SIZE, picture.width - 4)
            width, height = font.getlength(text) + 4, _TAG_SIZE + 3
            left, top = min(left, picture.width - width), max(0, top - height)
            draw.rectangle((left, top, left + width, top + height), fill=box_colour(box))
            is_light = np.dot(box_colour(box), (0.299, 0.587, 0.114)) > 130
            draw.text((left + 2, top), text, "black" if is_light else "white", font)


def side_by_side(first: Image.Image, second: Image.Image) -> Image.Image:
    both = Image.new("RGB", (first.width + 2 + second.width, max(first.height, second.height)), "white")
    both.paste(first)
    both.paste(second, (first.width + 2, 0))
    return both


def columns_text(record: Record, names: Iterable[str]) -> str:
    """Returns a caption of the record's values in these columns."""
    values = {name: record[name] for name in names if name in record}
    return ", ".join(
        f"{name} {value:.6g}" if isinstance(value, float) else f"{name} {value}" for name, value in values.items()
    )
