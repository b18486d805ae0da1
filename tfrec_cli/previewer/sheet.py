"""From chosen records to a preview's picture."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from tfrec_cli.draw.cell import Box, draw_boxes, side_by_side, thumbnail, with_mask
from tfrec_cli.draw.display import Colour, class_colour, display_range
from tfrec_cli.draw.grid import Cell, draw_grid
from tfrec_cli.errors import DataError
from tfrec_cli.previewer.pick import Pick, class_name, stored_classes
from tfrec_cli.reader.options import Output
from tfrec_cli.reader.plan import ReadPlan, plan_reading
from tfrec_cli.schema.schema import Layout, PixelField
from tfrec_cli.text import printable
from tfrec_cli.tfrecord.example import Example, as_text, parse_example

Arrays = dict[str, Any]

_SIDE = 224
_WIDEST_ROW = 12  # cells, where there are no variants
_MOST_IN_LEGEND = 150


def draw_sheet(
    picks: Sequence[Pick], layout: Layout, output: Output, variants: int, draw: random.Random
) -> Image.Image:
    pictures = _pictures_only(layout)
    fields = [field for field in (layout.image, layout.target) if field]
    output = replace(output, dtype="uint8" if all(field.value_dtype == "uint8" for field in fields) else "float32")
    plain, augmented = plan_reading(pictures, replace(output, augment=None)), plan_reading(pictures, output)
    originals, changed = _read(picks, 1, plain, draw), _read(picks, variants, augmented, draw)
    name_splits = len({pick.split for pick in picks}) > 1
    cells, mask_values = [], set()
    for pick, original in zip(picks, originals, strict=True):
        example = parse_example(pick.payload)
        row = [original, *(next(changed) for _ in range(variants))]
        first, *others = (_picture(arrays, original, layout) for arrays in row)
        draw_boxes(first, _boxes(example, layout))
        cells += [Cell(first, _caption(example, original, layout, pick.split if name_splits else ""))]
        cells += map(Cell, others)
        mask_values |= {int(value) for arrays in row if _has_ids(arrays) for value in np.unique(arrays["mask"])}
    across = math.ceil(math.sqrt(len(picks) / len(fields)))
    return draw_grid(cells, 1 + variants if variants else min(across, _WIDEST_ROW), _legend(mask_values, layout))


def used_range(picks: Sequence[Pick], layout: Layout) -> tuple[int, int] | None:
    """The range of 16-bit images that use fewer bits. A tenth of all 16 would turn them black or white."""
    if layout.image is None or layout.image.value_dtype != "uint16":
        return None
    plan = plan_reading(_pictures_only(layout), Output(normalize="none"))
    brightest = max(int(arrays["image"].max()) for arrays in _read(picks, 1, plan, random.Random(0)))
    bits = max(8, brightest.bit_length() + brightest.bit_length() % 2)
    return (0, 2**bits - 1) if bits < 16 else None


def _pictures_only(layout: Layout) -> Layout:
    """Captions come from the records themselves, so one without a label is still shown."""
    return replace(layout, label_key=None, multilabel=False)


def _read(picks: Sequence[Pick], times: int, plan: ReadPlan, draw: random.Random) -> Iterator[Arrays]:
    from tfrec_cli.reader.in_memory import read_each

    records = [pick.payload for pick in picks for _ in range(times)]
    try:
        yield from read_each(records, [draw.getrandbits(63) for _ in records], plan)
    except DataError as error:
        raise DataError(
            f"a record cannot be read: {printable(str(error))} Run tfrec inspect --deep to list such records."
        ) from error


def _has_ids(arrays: Arrays) -> bool:
    mask = arrays.get("mask")
    return mask is not None and mask.shape[2] == 1 and (mask.dtype.kind == "i" or bool((mask % 1 == 0).all()))


def _limits(pixels: Any, field: PixelField | None) -> tuple[float, float]:
    return (0, 255) if field and field.value_dtype == "uint8" else display_range(pixels)


def _picture(arrays: Arrays, original: Arrays, layout: Layout) -> Image.Image:
    """Scaled for display as the original is, so that a change of brightness shows."""
    picture = thumbnail(arrays["image"], _SIDE, _limits(original["image"], layout.image))
    if _has_ids(arrays):
        picture = with_mask(picture, arrays["mask"], layout.mask_colours, layout.ignore_value)
    elif "mask" in arrays:
        picture = side_by_side(picture, thumbnail(arrays["mask"], _SIDE))
    if "target" in arrays:
        picture = side_by_side(picture, thumbnail(arrays["target"], _SIDE, _limits(original["target"], layout.target)))
    return picture


def _caption(example: Example, original: Arrays, layout: Layout, split: str) -> list[str]:
    classes = stored_classes(example, layout, layout.label_key, layout.label_text_key)
    lines = [", ".join(each.name for each in classes), as_text(example.first(layout.filename_key) or "")]
    height, width, channels = original["image"].shape
    dtype = layout.image.dtype if layout.image and layout.image.dtype != "uint8" else ""
    facts = [split, f"{height}x{width}x{channels}", dtype]
    return [line for line in (*lines, "  ".join(filter(None, facts))) if line]


def _boxes(example: Example, layout: Layout) -> list[Box]:
    keys = layout.boxes
    if keys is None:
        return []
    sides = [example.all(key) for key in (keys.ymin, keys.xmin, keys.ymax, keys.xmax)]
    if keys.packed:
        sides = [sides[0][side::4] for side in range(4)]
    classes = stored_classes(example, replace(layout, classes=keys.classes), keys.label_key, keys.text_key)
    boxes = []
    for number, (top, left, bottom, right) in enumerate(zip(*sides, strict=False)):
        class_id, name = classes[number] if number < len(classes) else (None, "")
        boxes.append(Box(top, left, bottom, right, name, class_colour(1 + abs(class_id or 0))))
    return boxes


def _legend(values: set[int], layout: Layout) -> list[tuple[str, Colour]]:
    def title(value: int) -> str:
        name = "ignored" if value == layout.ignore_value else class_name(layout, value)
        return name if name == str(value) else f"{value} {name}"

    shown = sorted(values)[:_MOST_IN_LEGEND]
    entries = [(title(value), class_colour(value, layout.mask_colours, layout.ignore_value)) for value in shown]
    return entries + ([(f"and {len(values) - len(shown):,} more", (255, 255, 255))] if len(values) > len(shown) else [])
