"""Pixels that are not an image file: unwrapping them, and the shape that their record gives them."""

import base64
import binascii
from collections.abc import Sequence
from typing import Any

from google.protobuf.message import DecodeError

from tfrec_cli.schema.schema import PixelField, Storage
from tfrec_cli.tfrecord.example import Example
from tfrec_cli.tfrecord.messages import Tensor

ITEM_BYTES = {
    "uint8": 1,
    "int8": 1,
    "bool": 1,
    "uint16": 2,
    "int16": 2,
    "float16": 2,
    "int32": 4,
    "float32": 4,
    "int64": 8,
    "float64": 8,
}
NUMBER_LISTS: dict[Storage, str] = {"floats": "float32", "ints": "int64"}
# TensorFlow's DataType numbers.
_TENSOR_TYPES = {1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 9: "int64"}
_TENSOR_TYPES |= {10: "bool", 17: "uint16", 19: "float16"}

Shape = tuple[int, int, int]


def from_base64(data: bytes) -> bytes:
    """Empty if `data` is not base64."""
    try:
        return base64.b64decode(data, altchars=b"-_", validate=True)
    except binascii.Error:
        return b""


def parse_tensor(data: bytes) -> tuple[Shape, str, bytes] | None:
    """The shape, dtype and pixels of a serialized tensor with two or three dimensions."""
    try:
        tensor = Tensor.FromString(data)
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
    """A feature's pixels as bytes, or as the list of numbers that they are."""
    if storage in NUMBER_LISTS:
        return values
    data = values[0] if values and isinstance(values[0], bytes) else b""
    return from_base64(data) if storage == "base64-raw" else data


def stored_size(example: Example, field: PixelField) -> tuple[int, int] | None:
    """The height and width that the record, or else the layout, gives a picture."""
    size = (*example.all(field.height_key)[:1], *example.all(field.width_key)[:1]) or example.all(field.shape_key)[:2]
    if len(size) == 2 and isinstance(size[0], int) and isinstance(size[1], int):
        return size[0], size[1]
    return field.size.fixed if field.size else None


def fitting_depth(length: int, size: tuple[int, int], field: PixelField) -> int | None:
    """The channel count with which `length` bytes, or numbers, fill `size`, if the layout has it."""
    plane = size[0] * size[1] * (1 if field.storage in NUMBER_LISTS else ITEM_BYTES[field.dtype])
    return next((depth for depth in field.depths if min(size) > 0 and depth * plane == length), None)
