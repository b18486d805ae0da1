"""Reads a file's header through the codec of its format."""

from functools import cache
from importlib import import_module
from typing import Any

from tfrec_cli.images.formats import NPY_MAGIC, sniff
from tfrec_cli.images.header import BadImage, Header
from tfrec_cli.images.unread import describe_unread_file


@cache
def codec(format_name: str) -> Any:
    """Returns the module with this format's `probe` and `decode`. Each library is imported on first use."""
    own = format_name in ("jpeg", "png", "tiff", "heif", "jpeg2000", "dicom", "npy")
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
    format_name = "npy" if data.startswith(NPY_MAGIC) else sniff(data)
    if format_name is None:
        raise BadImage(_not_an_image(data))
    header: Header = through_codec("probe", format_name, data)
    header.check_size()
    return header


def _not_an_image(data: bytes) -> str:
    if not data:
        return "the file is empty"
    if data.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run git lfs pull"
    if unread := describe_unread_file(data):
        return unread
    if data[:200].lstrip()[:1] == b"<":
        return "it is a web page or XML, not an image"
    return "it is not an image in a known format, or its first bytes are damaged"
