"""Draws a preview's picture from the chosen records."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from PIL import Image

from tfrec_cli.classes.table import name_of
from tfrec_cli.draw.cell import columns_text, draw_boxes, side_by_side, thumbnail, with_mask
from tfrec_cli.draw.display import class_colour, display_range
from tfrec_cli.draw.grid import Cell, draw_grid
from tfrec_cli.errors import DataError
from tfrec_cli.images.header import Colour
from tfrec_cli.previewer.pick import Pick
from tfrec_cli.reader.options import Output
from tfrec_cli.reader.plan import ReadPlan, plan_reading
from tfrec_cli.schema.boxes import Box, Boxes
from tfrec_cli.schema.feature import Record
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.text import printable
from tfrec_cli.tfrecord.example import parse_example

_SIDE = 224
_WIDEST_ROW = 12  # cells, where there are no variants
_MOST_IN_LEGEND = 150


def draw_sheet(
    picks: Sequence[Pick], schema: Schema, output: Output, variants: int, draw: random.Random
) -> Image.Image:
    """Pictures come through the reader, and captions from the records, so one without a label is still shown."""
    images = [picture for picture in schema.pictures.values() if not isinstance(picture, Mask)]
    drawn = [*schema.pictures, *schema.of_type(Boxes)]
    output = replace(
        output,
        box_format="rel_yxyx",
        dtype="uint8" if all(each.value_dtype == "uint8" for each in images) else "float32",
    )
    plain, augmented = (plan_reading(schema, each, names=drawn) for each in (replace(output, augment=None), output))
    originals, changed = _read(picks, 1, plain, draw), _read(picks, variants, augmented, draw)
    name_splits = len({pick.split for pick in picks}) > 1
    cells, mask_values = [], set()
    for pick, original in zip(picks, originals, strict=True):
        values = schema.select(schema.features.keys() - schema.pictures.keys()).decode(parse_example(pick.payload))
        row = [original, *(next(changed) for _ in range(variants))]
        first, *others = pictures = [_picture(arrays, original, schema) for arrays in row]
        for picture, arrays in zip(pictures, row, strict=True) if schema.boxes else ():
            draw_boxes(picture, _boxes(arrays["boxes"], values.get("boxes", ()), schema))
        cells += [
            Cell(
                first, _caption(values, schema.columns, original, plain.image.dtype, pick.split if name_splits else "")
            )
        ]
        cells += map(Cell, others)
        mask_values |= {int(value) for arrays in row if _has_ids(arrays) for value in np.unique(arrays["mask"])}
    across = math.ceil(math.sqrt(len(picks) / len(images)))
    legend = _legend(mask_values, schema.mask) if schema.mask else []
    return draw_grid(cells, 1 + variants if variants else min(across, _WIDEST_ROW), legend)


def used_range(picks: Sequence[Pick], schema: Schema) -> tuple[int, int] | None:
    """Returns the range of 16-bit images that use fewer bits. A tenth of 65,535 would make them black or white."""
    if schema.image is None or schema.image.value_dtype != "uint16":
        return None
    plan = plan_reading(schema, Output(normalize="none"), names=["image"])
    brightest = max(int(arrays["image"].max()) for arrays in _read(picks, 1, plan, random.Random(0)))
    bits = max(8, brightest.bit_length() + brightest.bit_length() % 2)
    return (0, 2**bits - 1) if bits < 16 else None


def _read(picks: Sequence[Pick], times: int, plan: ReadPlan, draw: random.Random) -> Iterator[Record]:
    from tfrec_cli.reader.in_memory import read_each

    records = [pick.payload for pick in picks for _ in range(times)]
    try:
        yield from read_each(records, [draw.getrandbits(63) for _ in records], plan)
    except DataError as error:
        raise DataError(
            f"a record cannot be read: {printable(str(error))} Run tfrec inspect --deep to list such records."
        ) from error


def _has_ids(arrays: Record) -> bool:
    mask = arrays.get("mask")
    return mask is not None and mask.shape[2] == 1 and (mask.dtype.kind == "i" or bool((mask % 1 == 0).all()))


def _picture(arrays: Record, original: Record, schema: Schema) -> Image.Image:
    """Scales for display as the original is scaled, so that a change of brightness shows."""
    parts: list[Image.Image] = []
    for name, picture in schema.pictures.items():
        if isinstance(picture, Mask) and _has_ids(arrays):
            parts[0] = with_mask(parts[0], arrays[name], picture.colours, picture.ignore_value)
        else:
            limits = (0, 255) if picture.value_dtype == "uint8" else display_range(original[name])
            parts.append(thumbnail(arrays[name], _SIDE, limits))
    return reduce(side_by_side, parts)


def _boxes(given: Record, stored: Sequence[Box], schema: Schema) -> list[Box]:
    """Returns the boxes that a model gets, with the ids and the names that the record has for them."""
    names, first = {box.label: box.name for box in stored}, schema.boxes.first_id if schema.boxes else 0
    rows = zip(given["boxes"].tolist(), (given["labels"] + first).tolist(), strict=True)
    return [Box._make((*corners, id_, names.get(id_, ""), False)) for corners, id_ in rows if id_ >= first]


def _caption(values: Record, columns: Iterable[str], original: Record, dtype: str, split: str) -> list[str]:
    facts = [split, "x".join(map(str, original["image"].shape)), "" if dtype == "uint8" else dtype]
    lines = [
        ", ".join(each.name for each in values.get("label", ())),
        columns_text(values, columns),
        values.get("filename"),
        "  ".join(filter(None, facts)),
    ]
    return [line for line in lines if line]


def _legend(values: set[int], mask: Mask) -> list[tuple[str, Colour]]:
    def title(value: int) -> str:
        name = "ignored" if value == mask.ignore_value else name_of(value, mask.classes)
        return name if name == str(value) else f"{value} {name}"

    shown = sorted(values)[:_MOST_IN_LEGEND]
    entries = [(title(value), class_colour(value, mask.colours, mask.ignore_value)) for value in shown]
    return entries + ([(f"and {len(values) - len(shown):,} more", (255, 255, 255))] if len(values) > len(shown) else [])
