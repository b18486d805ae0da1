"""What the pictures that describe themselves say, fast enough to ask of every record."""

from typing import NamedTuple

from tfrec_cli.images.header import BadImage
from tfrec_cli.images.probe import probe
from tfrec_cli.schema.schema import PixelField, Storage
from tfrec_cli.schema.storage import parse_tensor, stored_size
from tfrec_cli.tfrecord.example import Example

SELF_DESCRIBED: tuple[Storage, ...] = ("encoded", "tensor")

_PNG_END = b"IEND\xaeB`\x82"
_JPEG_END = b"\xff\xd9"
_JPEG_FRAMES = (b"\xff\xc0", b"\xff\xc2")


class ImageInfo(NamedTuple):
    format: str
    height: int  # as stored, since TensorFlow ignores EXIF
    width: int
    channels: int
    dtype: str


# Whole files with the same PNG header chunk, or JPEG frame header, need probing only once.
_seen: dict[bytes, ImageInfo | None] = {}


def read_header(data: bytes, storage: Storage = "encoded") -> ImageInfo | None:
    """None if `data` is no picture, or is cut short."""
    if storage == "tensor":
        tensor = parse_tensor(data)
        return ImageInfo("tensor", *tensor[0], tensor[1]) if tensor else None
    start = data[:33] if _PNG_END in data[-64:] else _jpeg_frame(data)
    if not start:
        return _probe(data) if start is None else None
    picture = _seen.get(start)
    if picture is None:
        if len(_seen) > 4096:
            _seen.clear()
        picture = _seen[start] = _probe(data)
    return picture


def _jpeg_frame(data: bytes) -> bytes | None:
    """The frame header, where it is easy to find. Empty if the file's end marker is missing."""
    at = 2
    if data.startswith(b"\xff\xd8"):
        while at + 10 < len(data) and data[at] == 0xFF:
            if data.startswith(_JPEG_FRAMES, at):
                return data[at : at + 10] if data.rfind(_JPEG_END) > at else b""
            at += 2 + (data[at + 2] << 8 | data[at + 3])
    return None


def _probe(data: bytes) -> ImageInfo | None:
    try:
        header = probe(data)
    except BadImage:
        return None
    return ImageInfo(header.format, header.height, header.width, header.channels, header.dtype)


def picture_size(example: Example, field: PixelField) -> tuple[int, int] | None:
    """The true height and width of one record's picture."""
    if field.storage not in SELF_DESCRIBED:
        return stored_size(example, field)
    data = example.first(field.key)
    picture = read_header(data, field.storage) if isinstance(data, bytes) else None
    return (picture.height, picture.width) if picture else None
