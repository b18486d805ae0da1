"""Converts a record's pictures to image files that hold exactly the pixels that a reader gets."""

import numpy as np

from tfrec_cli.images import png
from tfrec_cli.images.encode import encode_tiff
from tfrec_cli.images.formats import EXTENSIONS
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.mask import Mask
from tfrec_cli.tfrecord.example import Example


def picture_file(example: Example, picture: Image) -> tuple[str, bytes]:
    """Returns a file ending and the file. Masks become grey PNGs of class ids.

    A stored file is returned as it is, unless EXIF would rotate it: readers of records ignore that tag.
    """
    holds_ids = isinstance(picture, Mask) and picture.has_ids
    if picture.storage == "encoded" and not picture.bands:
        data, header = picture.file(example)
        by_colour = isinstance(picture, Mask) and picture.by_colour
        are_ids = (header.format, header.channels) == ("png", 1) and header.bits >= 8 and not by_colour
        if header.orientation == 1 and (are_ids or not holds_ids):
            return EXTENSIONS[header.format][0], data
    pixels = np.atleast_3d(picture.decode(example))
    if holds_ids and pixels.min() >= 0 and pixels.dtype != np.uint16:
        pixels = pixels.astype(np.min_scalar_type(pixels.max()))
    elif pixels.dtype == bool or picture.holds_bytes:
        pixels = pixels.astype(np.uint8)
    if pixels.dtype in (np.uint8, np.uint16) and pixels.shape[2] in (1, 3):  # PNG would call a further band alpha
        return "png", png.encode(pixels)
    return "tif", encode_tiff(pixels)
