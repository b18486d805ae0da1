"""Reads JPEG files. Most decoders silently hide damage, so these are decoded strictly."""

import io
import re
import struct
from collections.abc import Iterator

from tfrec_cli.images.formats import tensorflow_decodes
from tfrec_cli.images.header import Array, BadImage, Header, Size, exif_orientation

_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL, _PROGRESSIVE = (0xC0, 0xC1), 0xC2
_HUFFMAN_TABLES, _SCAN, _APP1 = 0xC4, 0xDA, 0xE1
_END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])(..)", re.DOTALL)
_MAX_SPARE = 4  # up to this many bytes after a scan are padding, whatever they hold
_ZERO_RUN = bytes(128)

_DAMAGE = re.compile(r"premature end|bad \w+ code|instead of RST|inconsistent progression", re.IGNORECASE)
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0xd([0-79])")
_CUT_SHORT = "the JPEG is cut short"


def _segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Yields the marker, start and end of each segment up to the first scan's header. Padding is skipped."""
    position = 2
    while found := _MARKER.search(data, position):
        marker, start = found[1][0], found.end()
        position = start + max(int.from_bytes(found[2]) - 2, 0)
        yield marker, start, position
        if marker == _SCAN:
            return
    raise BadImage(_CUT_SHORT)


def probe(data: bytes) -> Header:
    orientation, frame = 0, None
    for marker, start, end in _segments(data):
        if marker in _FRAME_MARKERS:
            frame = marker, *struct.unpack_from(">BHHB", data, start)
        elif marker == _APP1 and not orientation and data.startswith(b"Exif\0\0", start):
            orientation = exif_orientation(data[start:end])
    if frame is None:
        raise BadImage("the JPEG is damaged: it has no frame header")
    kind, bits, height, width, components = frame
    if bits != 8 or components not in (1, 3, 4):
        raise BadImage(f"a JPEG of {bits} bits and {components} components cannot be read; save it as PNG")
    huffman = kind in _SEQUENTIAL or kind == _PROGRESSIVE
    if huffman and len(data) * 8 < height * width // 64:  # under one bit for each block
        raise BadImage(_CUT_SHORT)
    cmyk = components == 4
    portable = huffman and not cmyk and tensorflow_decodes("jpeg", height, width)
    channels = min(components, 3)
    return Header("jpeg", height, width, channels, "uint8", orientation or 1, cmyk=cmyk, lossy=True, portable=portable)


def check(data: bytes, header: Header) -> None:
    """Reads every coded bit, at the least cost: grey, at an eighth of the size."""
    _decode_strictly(data, header, "GRAY", 8)


def decode(data: bytes, header: Header, at_least: Size | None = None) -> Array:
    """With `at_least`, the picture may come at a half, a quarter or an eighth of its size, but no smaller."""
    if header.cmyk:
        check(data, header)
        return _decode_leniently(data, header)
    room = min(header.height // at_least[0], header.width // at_least[1]) if at_least else 1
    ratio = next(ratio for ratio in (8, 4, 2, 1) if ratio <= max(room, 1))
    return _decode_strictly(data, header, "GRAY" if header.channels == 1 else "RGB", ratio)


def _decode_strictly(data: bytes, header: Header, colourspace: str, ratio: int) -> Array:
    import simplejpeg

    padding = 0
    try:
        pixels: Array = simplejpeg.decode_jpeg(
            data, colourspace, min_height=-(-header.height // ratio), min_width=-(-header.width // ratio)
        )
    except ValueError as complaint:
        padding = _harmless_padding(data, str(complaint))
        pixels = _decode_leniently(data, header)
    if _has_zeroed_block(data, padding):
        raise BadImage("the JPEG is damaged: a block of it is zeroed")
    return pixels


def _harmless_padding(data: bytes, complaint: str) -> int:
    """Raises if the strict decoder's error means damage, and otherwise returns the spare bytes after the scan.

    Padding, rare subsampling and odd header fields are refused by it too, and harm no pixel.
    """
    scan = list(_segments(data))[-1][2]
    end = data.find(_END, scan)
    if end < 0:
        raise BadImage(_CUT_SHORT)
    left_over = _LEFT_OVER.search(complaint)
    spare = int(left_over[1]) if left_over else 0
    # Damage also ends a scan early, but then what is left over is picture data, not a filler.
    filler = not left_over or spare <= _MAX_SPARE or (left_over[2] == "9" and len(set(data[end - spare : end])) == 1)
    if _DAMAGE.search(complaint) or not filler:
        raise BadImage(f"the JPEG is damaged ({complaint})")
    return spare


def _decode_leniently(data: bytes, header: Header) -> Array:
    import numpy as np
    from PIL.JpegImagePlugin import JpegImageFile

    return np.atleast_3d(np.asarray(JpegImageFile(io.BytesIO(data)).convert("L" if header.channels == 1 else "RGB")))


def _has_zeroed_block(data: bytes, padding: int) -> bool:
    """Finds the lost disk sectors that happen to decode without a complaint.

    In a sequential scan, zero bits repeat each Huffman table's first symbol. Flat areas are coded so where
    that symbol ends a block; under any other table no encoder writes a long run of them.
    """
    if _ZERO_RUN not in data:
        return False
    segments = list(_segments(data))
    scan = segments[-1][2]
    if not any(marker in _SEQUENTIAL for marker, _, _ in segments):
        return False
    if data.find(_ZERO_RUN, scan, data.find(_END, scan) - padding) < 0:
        return False
    in_use = {0x10 | selector & 15 for selector in data[segments[-1][1] + 2 : scan - 3 : 2]}
    for marker, start, end in segments:
        while marker == _HUFFMAN_TABLES and start + 17 < end:
            if data[start] in in_use and data[start + 17] != 0:
                return True
            start += 17 + sum(data[start + 1 : start + 17])
    return False
