"""Reads and writes NumPy's .npy files that hold one picture. Pickles are never loaded."""

import io
import math
from functools import lru_cache
from typing import Any

import numpy as np

from tfrec_cli.images.header import Array, BadImage, Header
from tfrec_cli.images.unread import GENERATOR_ADVICE

_MOST_COLOUR_CHANNELS = 4
_LONGEST_HEADER = 10_000
_MOST_BANDS = 16  # a longer third axis is taken for the slices of a volume


def _channel_axis(shape: tuple[int, ...]) -> int:
    """Returns 2 for [height, width, channels], and 0 for [channels, height, width]."""
    if len(shape) != 3 or min(shape[0], shape[2]) > _MOST_BANDS:
        raise BadImage(
            f"it holds an array of shape {shape}, not one picture of up to {_MOST_BANDS} bands. {GENERATOR_ADVICE}"
        )
    return 2 if shape[2] <= max(shape[0], _MOST_COLOUR_CHANNELS) else 0


def encode(pixels: Array) -> bytes:
    return _header_bytes(pixels.shape, pixels.dtype.str) + pixels.tobytes()


@lru_cache(maxsize=64)
def _header_bytes(shape: tuple[int, ...], dtype: str) -> bytes:
    np.lib.format.write_array_header_1_0(out := io.BytesIO(), {"shape": shape, "fortran_order": False, "descr": dtype})
    return out.getvalue()


def _layout(data: bytes) -> tuple[int, tuple[int, ...], bool, np.dtype[Any]]:
    """Returns where the values start, their shape, whether they are in Fortran's order, and their type."""
    width = 2 if data[6:7] == b"\x01" else 4
    start = 8 + width + int.from_bytes(data[8 : 8 + width], "little")
    return start, *_parsed_header(data[: min(start, _LONGEST_HEADER)])


@lru_cache(maxsize=64)  # parsing one takes longer than encoding a small picture
def _parsed_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    file, npy = io.BytesIO(header), np.lib.format
    return (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)


def probe(data: bytes) -> Header:
    _, shape, _, dtype = _layout(data)
    if dtype.kind not in "buif":
        raise BadImage(f"it holds values of the type {dtype.name}, not pixels; save a plain array of numbers")
    sides = list(shape)
    channels = 1 if len(shape) == 2 else sides.pop(_channel_axis(shape))
    if min(shape) < 0:
        raise BadImage("its header gives it a negative size")
    if dtype.kind == "b":
        return Header("npy", sides[0], sides[1], channels, bits=1)
    return Header("npy", sides[0], sides[1], channels, dtype.name, bits=8 * dtype.itemsize)


def decode(data: bytes, header: Header) -> Array:
    start, shape, is_fortran, dtype = _layout(data)
    array = np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape, order="F" if is_fortran else "C")
    pixels = array[..., None] if array.ndim == 2 else np.moveaxis(array, _channel_axis(array.shape), 2)
    return np.ascontiguousarray(pixels * np.uint8(255) if header.bits == 1 else pixels, header.dtype)
