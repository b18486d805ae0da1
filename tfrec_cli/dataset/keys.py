"""The feature keys of the layouts that tfrec writes."""

from collections.abc import Collection
from typing import NamedTuple


class PixelKeys(NamedTuple):
    """Where one picture of a record stands. None: the layout does not store that."""

    data: str
    format: str
    dtype: str | None = None
    height: str | None = None
    width: str | None = None
    depth: str | None = None


class Keys(NamedTuple):
    image: PixelKeys
    mask: PixelKeys  # it has the image's height and width, and one channel
    target: PixelKeys | None
    label: str
    labels: str | None  # the ids of a multi-label record
    label_text: str | None
    filename: str


TILE_Y, TILE_X = "tile_y", "tile_x"

KEYS = {
    "default": Keys(
        image=PixelKeys("image_raw", "format", "dtype", "height", "width", "depth"),
        mask=PixelKeys("mask_raw", "mask_format", "mask_dtype"),
        target=PixelKeys(
            "target_raw", "target_format", "target_dtype", "target_height", "target_width", "target_depth"
        ),
        label="label",
        labels="labels",
        label_text=None,
        filename="filename",
    ),
    "tf-models": Keys(
        image=PixelKeys("image/encoded", "image/format", None, "image/height", "image/width", "image/channels"),
        mask=PixelKeys("image/segmentation/class/encoded", "image/segmentation/class/format"),
        target=None,
        label="image/class/label",
        labels="image/class/label",
        label_text="image/class/text",
        filename="image/filename",
    ),
}


def are_default_keys(keys: Collection[str]) -> bool:
    """Returns whether a record with these keys is of tfrec's default layout."""
    default = KEYS["default"]
    return all(key in keys for key in (*default.image, default.label, default.filename))
