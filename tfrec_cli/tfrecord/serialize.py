"""Writes tf.train.Example.

The wire format is spelled out here because protobuf promises no stable bytes between its versions, and
would copy every picture twice more.
"""

import struct
from collections.abc import Iterable
from functools import lru_cache

from tfrec_cli.tfrecord.framing import Buffer

_BYTES_LIST, _FLOAT_LIST, _INT64_LIST = b"\x0a", b"\x12", b"\x1a"
_FIRST_FIELD, _SECOND_FIELD = b"\x0a", b"\x12"


@lru_cache(maxsize=4096)
def _varint(number: int) -> bytes:
    number &= 2**64 - 1
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)
    return bytes(out)


@lru_cache(maxsize=4096)
def _opening(key: str, kind: bytes, length: int, is_one_value: bool = True) -> bytes:
    """Returns the part of one feature's map entry that precedes `length` bytes of content."""
    name = key.encode()
    head = b""
    value = [_FIRST_FIELD] if is_one_value and (length or kind == _BYTES_LIST) else []
    for tag in (*value, kind, _SECOND_FIELD):  # the list's value, the list, the Feature
        head = tag + _varint(len(head) + length) + head
    head = _FIRST_FIELD + _varint(len(name)) + name + head
    return _FIRST_FIELD + _varint(len(head) + length) + head


def bytes_feature(key: str, value: Buffer) -> tuple[bytes, Buffer]:
    """Returns the feature in two parts, so that a picture is copied only once."""
    return _opening(key, _BYTES_LIST, len(value)), value


@lru_cache(maxsize=4096)
def text_feature(key: str, value: str) -> bytes:
    return b"".join(bytes_feature(key, value.encode()))


@lru_cache(maxsize=4096)
def int_feature(key: str, *values: int) -> bytes:
    packed = b"".join(map(_varint, values))
    return _opening(key, _INT64_LIST, len(packed)) + packed


def float_feature(key: str, *values: float) -> bytes:
    return packed_floats(key, struct.pack(f"<{len(values)}f", *values))


def packed_floats(key: str, packed: bytes) -> bytes:
    return _opening(key, _FLOAT_LIST, len(packed)) + packed


def texts_feature(key: str, values: Iterable[str]) -> bytes:
    listed = b"".join(_FIRST_FIELD + _varint(len(data)) + data for data in map(str.encode, values))
    return _opening(key, _BYTES_LIST, len(listed), is_one_value=False) + listed


def example(features: Iterable[Buffer]) -> bytes:
    parts = list(features)
    return b"".join((_FIRST_FIELD, _varint(sum(map(len, parts))), *parts))
