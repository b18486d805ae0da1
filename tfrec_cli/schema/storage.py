"""The ways in which records store pixels: how to unwrap each, and what its header says."""

import base64
import binascii
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from google.protobuf.message import DecodeError

from tfrec_cli.images.header import BadImage
from tfrec_cli.images.probe import probe
from tfrec_cli.tfrecord.messages import message

# encoded: an image file; raw: little-endian pixels; base64-raw: those in base64, of either alphabet;
# tensor: tf.io.serialize_tensor's output, which holds its own shape; floats, ints: a number list
Storage = Literal["encoded", "raw", "base64-raw", "tensor", "floats", "ints"]

SELF_DESCRIBED: tuple[Storage, ...] = ("encoded", "tensor")
ITEM_BYTES = {"uint8": 1, "int8": 1, "bool": 1, "uint16": 2, "int16": 2, "float16": 2}
ITEM_BYTES |= {"int32": 4, "float32": 4, "int64": 8, "float64": 8}
NUMBER_LISTS: dict[Storage, str] = {"floats": "float32", "ints": "int64"}
# TensorFlow's DataType numbers.
_TENSOR_TYPES = {1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 9: "int64"}
_TENSOR_TYPES |= {10: "bool", 17: "uint16", 19: "float16"}

Shape = tuple[int, int, int]


def from_base64(data: bytes) -> bytes:
    """Decodes base64. The result is empty if `data` is not base64."""
    try:
        return base64.b64decode(data, altchars=b"-_", validate=True)
    except binascii.Error:
        return b""


def parse_tensor(data: bytes) -> tuple[Shape, str, bytes] | None:
    """Returns the shape, dtype and pixels of a serialized tensor with two or three dimensions."""
    try:
        tensor = message("Tensor").FromString(data)
    except DecodeError:
        return None
    sizes, dtype = [dimension.size for dimension in tensor.shape.dimensions], _TENSOR_TYPES.get(tensor.dtype)
    if dtype is None or len(sizes) not in (2, 3) or min(sizes) < 1:
        return None
    height, width, depth, *_ = *sizes, 1
    content = tensor.content
    return (
        ((height, width, depth), dtype, content) if len(content) == height * width * depth * ITEM_BYTES[dtype] else None
    )


def unwrap(values: Sequence[Any], storage: Storage) -> Sequence[Any]:
    """Returns a feature's pixels as bytes, or as the list of numbers that they are."""
    if storage in NUMBER_LISTS:
        return values
    data = values[0] if values and isinstance(values[0], bytes) else b""
    return from_base64(data) if storage == "base64-raw" else data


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
    """Returns the header, or None if `data` is not a picture or is truncated."""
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
    """Returns the frame header, where it is easy to find. Empty if the file's end marker is missing."""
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
