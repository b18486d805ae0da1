"""Draws one sample: its thumbnails, with masks and boxes on them or beside them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tfrec_cli.classes.table import name_of
from tfrec_cli.draw.boxes import with_boxes
from tfrec_cli.draw.colours import BLACK, ClassColours
from tfrec_cli.draw.display import overlay, painted, to_rgb
from tfrec_cli.images.geometry import resize_nearest
from tfrec_cli.images.header import Colour
from tfrec_cli.schema.boxes import Box
from tfrec_cli.schema.feature import Record

PANEL_GAP = 2


class Picture(NamedTuple):
    pixels: NDArray[Any]
    limits: tuple[float, float] | None = None  # the values to show as black and white


class Scene(NamedTuple):
    """What one cell shows. Masks and boxes belong to the first picture, which is repeated for each of them."""

    pictures: Sequence[Picture]
    masks: Sequence[NDArray[Any]] = ()  # class ids, [H, W]
    boxes: Sequence[Sequence[Box]] = ()

    def panels(self, masks_as: str) -> int:
        """Returns how many pictures stand side by side."""
        annotated = len(self.masks) + len(self.boxes)
        return len(self.pictures) + annotated - bool(annotated and not (self.masks and masks_as == "beside"))


class LegendEntry(NamedTuple):
    value: int
    title: str
    colour: Colour | None  # None: the class is there, and is not drawn


def draw_scene(scene: Scene, side: int, masks_as: str, classes: ClassColours) -> tuple[Image.Image, set[LegendEntry]]:
    """Returns the cell's picture, and the classes that it shows at this size."""
    image, *others = (thumbnail(each.pixels, side, each.limits) for each in scene.pictures)
    panels, legend = [image] if masks_as == "beside" and scene.masks else [], set[LegendEntry]()
    for mask in scene.masks:
        ids = resize_nearest(mask, image.size[::-1])
        paint = painted(ids, classes)
        drawn = paint if masks_as == "beside" else overlay(np.asarray(image), paint, fills=masks_as == "overlay")
        panels.append(Image.fromarray(drawn))
        legend.update(_mask_entry(int(value), classes, masks_as) for value in np.unique(ids))
    for boxes in scene.boxes:
        panels.append(with_boxes(image, boxes, classes))
        legend.update(
            LegendEntry(box.label, box.name, classes.of_box(box.label)) for box in boxes if box.label is not None
        )
    return side_by_side([*(panels or [image]), *others]), legend


def _mask_entry(value: int, classes: ClassColours, masks_as: str) -> LegendEntry:
    name = "ignored" if value == classes.ignore_value else name_of(value, classes.names)
    title = name if name == str(value) else f"{value} {name}"
    colour = classes.of_mask(value)
    if colour == BLACK and masks_as != "beside":
        return LegendEntry(value, f"{title} (not drawn)", None)
    return LegendEntry(value, title, colour)


def thumbnail(pixels: NDArray[Any], side: int, limits: tuple[float, float] | None = None) -> Image.Image:
    """Returns a thumbnail with `side` as its longer side. Tiny pictures keep their square pixels."""
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    step = max(1, int(1 / scale / 4))  # enough to average over, without converting a whole huge picture
    size = max(1, round(width * scale)), max(1, round(height * scale))
    method = Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.BICUBIC
    return Image.fromarray(to_rgb(pixels[::step, ::step], limits)).resize(size, method)


def side_by_side(panels: Sequence[Image.Image]) -> Image.Image:
    width = sum(panel.width + PANEL_GAP for panel in panels) - PANEL_GAP
    row, left = Image.new("RGB", (width, max(panel.height for panel in panels)), "white"), 0
    for panel in panels:
        row.paste(panel, (left, 0))
        left += panel.width + PANEL_GAP
    return row


def columns_text(record: Record, names: Iterable[str]) -> str:
    """Returns a caption of the record's values in these columns."""
    values = {name: record[name] for name in names if name in record}
    return ", ".join(
        f"{name} {value:.6g}" if isinstance(value, float) else f"{name} {value}" for name, value in values.items()
    )
