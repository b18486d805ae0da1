"""Reads JPEG 2000 files and bare codestreams. Pillow would cut 16-bit colour to 8 bits."""

import struct

import imagecodecs
import numpy as np

from tfrec_cli.images.header import Array, BadImage, Header

_START = b"\xff\x4f\xff\x51"  # the codestream's first marker, and that of its size segment
_SIZE = struct.Struct(">8x4I16xHB")  # the far corner, the near corner, the components, and the first one's depth
_CODING_STYLE = b"\xff\x52"
_WAVELET_OFFSET = 13  # in the coding style segment. The wavelet 0 is the irreversible one
_SIGNED = 0x80


def probe(data: bytes) -> Header:
    start = 0 if data.startswith(_START) else data.find(b"jp2c")
    if start < 0 or (start := data.find(_START, start)) < 0:
        raise BadImage("the JPEG 2000 file is cut short")
    right, bottom, left, top, channels, depth = _SIZE.unpack_from(data, start)
    bits = depth % _SIGNED + 1
    width = 8 if bits <= 8 else 16 if bits <= 16 else 32
    segment = start + 2
    while segment < len(data) and not data.startswith(_CODING_STYLE, segment):
        segment += 2 + int.from_bytes(data[segment + 2 : segment + 4])
    return Header(
        "jpeg2000",
        max(bottom - top, 0),
        max(right - left, 0),
        channels,
        f"int{width}" if depth & _SIGNED else f"uint{width}",
        alpha=channels in (2, 4) and b"cdef" in data[:start],
        lossy=data[segment + _WAVELET_OFFSET] == 0,
        bits=max(bits, 8) if depth & _SIGNED else bits,
    )


def decode(data: bytes, header: Header) -> Array:
    pixels: Array = np.atleast_3d(imagecodecs.jpeg2k_decode(data, planar=False))
    return pixels * np.uint8(header.stretch) if header.bits < 8 else pixels
