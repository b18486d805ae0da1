"""Which format a file is, told by its content, and what its header says."""

import re
from functools import cache
from importlib import import_module
from typing import Any

from tfrec_cli.images.header import MAX_DECODED_BYTES, MAX_PIXELS, BadImage, Header

SNIFF_BYTES = 32

_MAGIC = re.compile(
    rb"(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG\r\n\x1a\n)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)"
    rb"|(?P<tiff>II[*+]\0|MM\0[*+])|(?P<bmp>BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0)"
    rb"|(?P<avif>....ftyp(?:....){0,5}avi[fs])|(?P<heif>....ftyp(?:hei[cxms]|hev[cx]|m[is]f1))"
    rb"|(?P<ppm>P[1-6]\s+[#0-9])",
    re.DOTALL,
)


def sniff(data: bytes) -> str | None:
    """The format's name, from a file's first `SNIFF_BYTES` bytes."""
    found = _MAGIC.match(data)
    return found.lastgroup if found else None


@cache
def codec(format_name: str) -> Any:
    """The module with this format's `probe` and `decode`. Each library is imported only when a file needs it."""
    own = format_name in ("jpeg", "png", "tiff", "heif")
    return import_module(f"tfrec_cli.images.{format_name if own else 'other'}")


def through_codec(step: str, format_name: str, *arguments: object) -> Any:
    """Calls a codec's function. Decoders raise errors of every kind on damaged input; all become BadImage."""
    function = getattr(codec(format_name), step)
    try:
        return function(*arguments)
    except (BadImage, MemoryError):
        raise
    except Exception as error:
        raise BadImage(f"the {format_name.upper()} cannot be decoded ({error})") from error


def probe(data: bytes) -> Header:
    format_name = sniff(data)
    if format_name is None:
        raise BadImage(_not_an_image(data))
    header: Header = through_codec("probe", format_name, data)
    pixels = header.height * header.width
    if not pixels:
        raise BadImage("its header gives it no pixels")
    if pixels > MAX_PIXELS or header.decoded_bytes > MAX_DECODED_BYTES:
        raise BadImage(
            f"at {header.height:,}×{header.width:,}×{header.channels} it is past the limit of {MAX_PIXELS:,} "
            f"pixels or {MAX_DECODED_BYTES >> 30} GiB; cut it into parts first"
        )
    return header


def _not_an_image(data: bytes) -> str:
    if not data:
        return "the file is empty"
    if data.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run git lfs pull"
    if data[:200].lstrip()[:1] == b"<":
        return "it is a web page or XML, not an image"
    return "it is not an image in a known format, or its first bytes are damaged"
