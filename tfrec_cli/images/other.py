"""Reads GIF, BMP, WebP, AVIF and PNM files through Pillow."""

import io
import math
import re
from importlib import import_module

import numpy as np
from PIL import ExifTags, Image

from tfrec_cli.images.formats import sniff
from tfrec_cli.images.header import Array, BadImage, Header, valid_orientation

_PLUGINS = {"avif": "Avif", "bmp": "Bmp", "gif": "Gif", "png": "Png", "ppm": "Ppm", "webp": "WebP"}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_AV1_FLAGS = re.compile(rb"av1C\x81.(.)", re.DOTALL)
_MONOCHROME = 0x10
_MAXVAL = re.compile(rb"P[2356](?:(?:\s|#.*\n)+\d+){2}(?:\s|#.*\n)+(\d+)")


def _open(data: bytes) -> Image.Image:
    """Opens a file through its format's class, since `Image.open` refuses sizes that are within our limits."""
    name = str(sniff(data))
    import_module(f"PIL.{_PLUGINS[name]}ImagePlugin")
    return Image.OPEN[name.upper()][0](io.BytesIO(_mend_avif(data)), "")


def _mend_avif(data: bytes) -> bytes:
    """Early encoders wrote a second `ipma` box for alpha, which libavif refuses. This joins the two in place."""
    first = data.find(b"ipma", 0, 4096) - 4
    if data[4:8] != b"ftyp" or first < 0:
        return data
    second = first + int.from_bytes(data[first : first + 4])
    if data[first + 4 : first + 12] != data[second + 4 : second + 12]:
        return data
    end = second + int.from_bytes(data[second : second + 4])
    count = sum(int.from_bytes(data[box + 12 : box + 16]) for box in (first, second))
    body = data[first + 4 : first + 12] + count.to_bytes(4) + data[first + 16 : second] + data[second + 16 : end]
    # The 16 bytes saved stay as the box's tail, so that no offset in the file moves.
    return data[:first] + (end - first).to_bytes(4) + body + bytes(16) + data[end:]


def _avif_bits(data: bytes) -> int:
    flags = data[data.find(b"av1C") + 6]
    return 12 if flags & 0x20 else 10 if flags & 0x40 else 8


def _is_grey_avif(data: bytes) -> bool:
    """Returns whether every AV1 stream in the file is monochrome, as alpha always is. Pillow 11.3 calls all RGB."""
    return {flags[0] & _MONOCHROME for flags in _AV1_FLAGS.findall(data)} == {_MONOCHROME}


def probe(data: bytes) -> Header:
    image = _open(data)
    kind, most = str(image.format).lower(), 2 * (Image.MAX_IMAGE_PIXELS or math.inf)
    if kind == "webp" and image.width * image.height > most:  # Pillow 13 checks this itself, and 11.3 does not
        raise BadImage(f"it is past Pillow's limit of {most} pixels for WebP; save it as PNG or TIFF")
    maxval = int(found[1]) if (found := _MAXVAL.match(data)) else None
    if maxval and maxval > 255 and image.mode == "RGB":
        raise BadImage("a 16-bit colour PPM cannot be read whole; save it as PNG or TIFF")
    deep = image.mode.startswith("I") or (kind == "avif" and _avif_bits(data) > 8)
    grey = image.mode[0] in "1LI" or (kind == "avif" and _is_grey_avif(data))
    alpha = image.has_transparency_data
    return Header(
        kind,
        image.height,
        image.width,
        (1 if grey else 3) + alpha,
        "uint16" if deep else "uint8",
        valid_orientation(image.getexif().get(ExifTags.Base.Orientation)),
        alpha=alpha,
        palette=image.mode == "P",
        animated=getattr(image, "is_animated", False),
        lossy=kind == "avif" or (kind == "webp" and b"VP8L" not in data),
        bits=1 if image.mode == "1" else 8,
        maxval=maxval,
    )


def decode(data: bytes, header: Header) -> Array:
    if header.dtype == "uint8":
        return np.atleast_3d(np.asarray(_open(data).convert(_MODES[header.channels])))
    if header.format != "avif":
        return np.atleast_3d(np.asarray(_open(data)).astype(np.uint16))
    import imagecodecs  # Pillow cuts AVIF to 8 bits

    bits = _avif_bits(data)
    pixels: Array = np.atleast_3d(imagecodecs.avif_decode(_mend_avif(data), index=0))
    return pixels << (16 - bits) | pixels >> (2 * bits - 16)


def decode_indexed(data: bytes, header: Header) -> tuple[Array, Array]:
    """Returns indices [height, width] and colours [256, 3] of a palette image."""
    image = _open(data)
    colours = bytes(image.getpalette() or ()).ljust(768, b"\0")
    return np.asarray(image), np.frombuffer(colours, np.uint8).reshape(256, 3)
