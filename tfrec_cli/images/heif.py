"""Reads HEIC files through the `heif` extra. libheif rotates them upright and widens 10 and 12 bits to 16."""

import io
from typing import Any

import numpy as np

from tfrec_cli.errors import missing_extra
from tfrec_cli.images.header import Array, BadImage, Header


def _open(data: bytes) -> Any:
    try:
        import pillow_heif
    except ImportError as error:
        raise BadImage(str(missing_extra("HEIC", "heif"))) from error
    return pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)


def probe(data: bytes) -> Header:
    image = _open(data)
    width, height = image.size
    bands = image.mode.partition(";")[0]
    dtype = "uint16" if image.info["bit_depth"] > 8 else "uint8"
    return Header("heif", height, width, len(bands), dtype, alpha=image.has_alpha, animated=len(image) > 1, lossy=True)


def decode(data: bytes, header: Header) -> Array:
    return np.atleast_3d(np.array(_open(data)))
