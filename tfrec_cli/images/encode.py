"""Encodes pixels, [height, width, channels], to bytes."""

import numpy as np

from tfrec_cli.images import png
from tfrec_cli.images.header import Array
from tfrec_cli.images.probe import codec


def encode(pixels: Array, format_name: str, quality: int = 95) -> bytes | memoryview:
    """Encodes pixels as a record holds them: `png`, `jpeg`, or `raw` (row-major, little-endian)."""
    if format_name == "png":
        return png.encode(pixels)
    pixels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<"))
    if format_name == "raw":
        return pixels.reshape(-1).view(np.uint8).data
    import simplejpeg

    grey = pixels.shape[2] == 1
    jpeg: bytes = simplejpeg.encode_jpeg(pixels, quality, "GRAY" if grey else "RGB", "Gray" if grey else "420")
    return jpeg


def encode_tiff(pixels: Array) -> bytes:
    tiff: bytes = codec("tiff").encode(pixels)
    return tiff
