"""A record's pictures as image files that hold exactly the pixels that a reader gets."""

from typing import NamedTuple

import numpy as np

from tfrec_cli.images.encode import encode_tiff
from tfrec_cli.images.header import Array
from tfrec_cli.images.png import encode as encode_png
from tfrec_cli.schema.pixels import encoded_file, read_mask, read_pixels
from tfrec_cli.schema.schema import Layout, PixelField
from tfrec_cli.tfrecord.example import Example

_EXTENSIONS = {"jpeg": "jpg", "tiff": "tif", "heif": "heic"}


class PictureFile(NamedTuple):
    extension: str
    data: bytes


def picture_file(example: Example, field: PixelField, image: PixelField | None = None) -> PictureFile:
    """A stored file is given as it is, unless EXIF would turn it: readers of records ignore that tag."""
    if field.storage == "encoded":
        data, header = encoded_file(example, field)
        if header.orientation == 1:
            return PictureFile(_EXTENSIONS.get(header.format, header.format), data)
    return _lossless(read_pixels(example, field, image), field.holds_bytes)


def mask_file(example: Example, layout: Layout) -> PictureFile:
    """Class ids as a grey PNG."""
    assert layout.mask
    if layout.mask.channels != 1:
        return picture_file(example, layout.mask, layout.image)
    if layout.mask.storage == "encoded" and not layout.mask_is_coloured:
        data, header = encoded_file(example, layout.mask)
        if (header.format, header.channels, header.orientation) == ("png", 1, 1) and header.bits >= 8:
            return PictureFile("png", data)
    ids = read_mask(example, layout)
    if ids.min() >= 0 and ids.dtype != np.uint16:
        ids = ids.astype(np.min_scalar_type(ids.max()))
    return _lossless(ids[..., None])


def _lossless(pixels: Array, narrow: bool = False) -> PictureFile:
    """PNG would call a second or a fourth band alpha."""
    if pixels.dtype == bool or narrow:
        pixels = pixels.astype(np.uint8)
    if pixels.dtype in (np.uint8, np.uint16) and pixels.shape[2] in (1, 3):
        return PictureFile("png", encode_png(pixels))
    return PictureFile("tif", encode_tiff(pixels))
