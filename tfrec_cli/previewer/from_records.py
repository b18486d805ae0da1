"""Turns chosen records into what a preview shows of them. The pictures come through the reader."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tfrec_cli.dataset.layouts import TILE_X, TILE_Y
from tfrec_cli.draw.cell import Picture, Scene, columns_text
from tfrec_cli.draw.display import display_range
from tfrec_cli.draw.grid import Caption
from tfrec_cli.errors import DataError
from tfrec_cli.images.header import Size
from tfrec_cli.previewer.pick import Pick
from tfrec_cli.previewer.sheet import Shown
from tfrec_cli.reader.options import Output
from tfrec_cli.reader.plan import ReadPlan, plan_reading
from tfrec_cli.reader.value_range import check_value_range
from tfrec_cli.schema.boxes import Box, Boxes
from tfrec_cli.schema.feature import Record
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.spelling import spell_call
from tfrec_cli.text import printable
from tfrec_cli.tfrecord.example import parse_example

_TILE = {"tile_y": TILE_Y, "tile_x": TILE_X}
_UNKNOWN_SIZE = (256, 256)


def cell_contents(schema: Schema, output: Output, masks_as: str) -> tuple[Size, int]:
    """Returns the size that the images will have at most, and how many pictures a cell will hold."""
    sizes = schema.image.size if schema.image else None
    size = output.size or ((sizes.max_height, sizes.max_width) if sizes else _UNKNOWN_SIZE)
    has_overlay = bool(schema.mask and schema.mask.has_ids and masks_as != "beside" and not schema.boxes)
    return size, len(schema.pictures) - has_overlay


def shown_records(
    picks: Sequence[Pick], schema: Schema, output: Output, variants: int, draw: random.Random
) -> Iterator[Shown]:
    """Captions come from the records, so one without a label is still shown."""
    images = [picture for picture in schema.pictures.values() if not isinstance(picture, Mask)]
    drawn = [*schema.pictures, *schema.of_type(Boxes)]
    dtype = "uint8" if all(each.value_dtype == "uint8" for each in images) else "float32"
    output = replace(output, box_format="rel_yxyx", dtype=dtype)
    plain, augmented = (plan_reading(schema, each, names=drawn) for each in (replace(output, augment=None), output))
    check_value_range(augmented, lambda: (pick.payload for pick in picks))
    originals, changed = _read(picks, 1, plain, draw), _read(picks, variants, augmented, draw)
    name_splits = len({pick.split for pick in picks}) > 1
    described = schema.select(schema.features.keys() - schema.pictures.keys()).with_features(**_TILE)
    for pick, original in zip(picks, originals, strict=True):
        values = described.decode(parse_example(pick.payload))
        row = [original, *(next(changed) for _ in range(variants))]
        caption = _caption(values, schema, original, pick.split if name_splits else "")
        yield Shown([_scene(arrays, original, values, schema) for arrays in row], caption)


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
            f"a record cannot be read: {printable(str(error))} Run {spell_call('inspect', 'deep')} to list such "
            "records."
        ) from error


def _scene(arrays: Record, original: Record, values: Record, schema: Schema) -> Scene:
    """Scales for display as the original is scaled, so that a change of brightness shows."""
    pictures, masks = [], []
    for name, picture in schema.pictures.items():
        pixels = arrays[name]
        if isinstance(picture, Mask) and pixels.shape[2] == 1 and (pixels % 1 == 0).all():
            masks.append(pixels[..., 0])
        else:
            pictures.append(
                Picture(pixels, (0, 255) if picture.value_dtype == "uint8" else display_range(original[name]))
            )
    return Scene(
        pictures, masks, [_boxes(arrays["boxes"], values.get("boxes", ()), schema.boxes)] if schema.boxes else ()
    )


def _boxes(given: Record, stored: Sequence[Box], boxes: Boxes) -> list[Box]:
    """Returns the boxes that a model gets, with the ids and the names that the record has for them."""
    names, first = {box.label: box.name for box in stored}, boxes.first_id
    rows = zip(given["boxes"].tolist(), (given["labels"] + first).tolist(), strict=True)
    return [Box._make((*corners, id_, names.get(id_, ""), False)) for corners, id_ in rows if id_ >= first]


def _caption(values: Record, schema: Schema, original: Record, split: str) -> Caption:
    labels = ", ".join(each.name for each in values.get("label", ()))
    tile = f"tile y {values['tile_y']}, x {values['tile_x']}" if values.keys() >= _TILE.keys() else ""
    columns = columns_text(values, (name for name in schema.columns if name not in _TILE))
    dtype = schema.pictures["image"].dtype
    facts = (split, "x".join(map(str, original["image"].shape)), "" if dtype == "uint8" else dtype)
    title = ", ".join(filter(None, (labels, tile, columns)))
    return Caption(title, values.get("filename", ""), "  ".join(filter(None, facts)))
