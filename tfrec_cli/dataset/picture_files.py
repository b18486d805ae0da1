"""Converts a record's pictures to image files that hold exactly the pixels that a reader gets."""

import numpy as np

from tfrec_cli.images import png
from tfrec_cli.images.encode import encode_tiff
from tfrec_cli.images.formats import EXTENSIONS
from tfrec_cli.images.header import Array
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.mask import Mask
from tfrec_cli.tfrecord.example import Example


def picture_file(example: Example, picture: Image) -> tuple[str, bytes]:
    """Returns a file ending and the file. Masks become grey PNGs of class ids."""
    if stored := stored_file(example, picture):
        return stored
    pixels = narrowed_pixels(example, picture)
    if pixels.dtype in (np.uint8, np.uint16) and pixels.shape[2] in (1, 3):  # PNG would call a further band alpha
        return "png", png.encode(pixels)
    return "tif", encode_tiff(pixels)


def stored_file(example: Example, picture: Image) -> tuple[str, bytes] | None:
    """Returns the ending and the bytes of a stored file, unless EXIF would rotate it or a mask's ids differ from it.

    Readers of records ignore EXIF.
    """
    if picture.storage != "encoded" or picture.bands:
        return None
    data, header = picture.file(example)
    is_grey_png = (header.format, header.channels) == ("png", 1) and header.bits >= 8
    if isinstance(picture, Mask) and picture.has_ids and (picture.by_colour or not is_grey_png):
        return None
    return (EXTENSIONS[header.format][0], data) if header.orientation == 1 else None


def narrowed_pixels(example: Example, picture: Image) -> Array:
    """Returns [height, width, channels], with ids and 8-bit values in the smallest type that holds them."""
    pixels = np.atleast_3d(picture.decode(example))
    if isinstance(picture, Mask) and picture.has_ids and pixels.min() >= 0 and pixels.dtype != np.uint16:
        return pixels.astype(np.min_scalar_type(pixels.max()))
    return pixels.astype(np.uint8) if pixels.dtype == bool or picture.holds_bytes else pixels
