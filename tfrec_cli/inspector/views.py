"""The records that a gallery shows, decoded."""

from collections.abc import Iterator
from typing import NamedTuple

from tfrec_cli.dataset.faults import place_text
from tfrec_cli.dataset.pick import Picks
from tfrec_cli.images.header import Array, BadImage
from tfrec_cli.schema.annotations import Box, LabelReader, read_boxes, stored_name
from tfrec_cli.schema.headers import picture_size
from tfrec_cli.schema.pixels import read_mask, read_pixels
from tfrec_cli.schema.schema import Layout

VIEW_SIDE = 256


class View(NamedTuple):
    split: str
    place: str
    name: str
    size: tuple[int, int] | None
    image: Array  # a JPEG may come reduced, to no less than VIEW_SIDE
    mask: Array | None  # class ids
    target: Array | None
    labels: list[int]
    boxes: list[Box]


def read_views(picks: Picks, layout: Layout) -> Iterator[View]:
    """Records that cannot be decoded are left out; the findings count them."""
    assert layout.image
    labels, least = LabelReader(layout), (VIEW_SIDE // 2, VIEW_SIDE // 2)
    has_ids = layout.mask is not None and layout.mask.channels == 1
    second = layout.target or (None if has_ids else layout.mask)
    for pick, example in picks.examples():
        try:
            image = read_pixels(example, layout.image, at_least=least)
            mask = read_mask(example, layout) if layout.mask and has_ids and example.all(layout.mask.key) else None
            target = read_pixels(example, second, layout.image, least) if second and example.all(second.key) else None
        except BadImage:
            continue
        yield View(
            pick.split,
            place_text(pick.path, pick.record),
            stored_name(example, layout),
            picture_size(example, layout.image),
            image,
            mask,
            target,
            labels.ids(example.all(layout.label_key)) or [],
            read_boxes(example, layout),
        )
