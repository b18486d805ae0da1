"""Reads NumPy's .npy files that hold one picture. Pickles are never loaded."""

import io

import numpy as np

from tfrec_cli.images.header import Array, BadImage, Header

_MOST_COLOUR_CHANNELS = 4
_MOST_BANDS = 16  # a longer third axis is taken for the slices of a volume


def _channel_axis(shape: tuple[int, ...]) -> int:
    """Returns 2 for [height, width, channels], and 0 for [channels, height, width]."""
    if len(shape) != 3 or min(shape[0], shape[2]) > _MOST_BANDS:
        raise BadImage(
            f"it holds an array of shape {shape}, not one picture of up to {_MOST_BANDS} bands; "
            "save each picture or slice as a file"
        )
    return 2 if shape[2] <= max(shape[0], _MOST_COLOUR_CHANNELS) else 0


def probe(data: bytes) -> Header:
    file, npy = io.BytesIO(data), np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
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
    array = np.load(io.BytesIO(data), allow_pickle=False)
    pixels = array[..., None] if array.ndim == 2 else np.moveaxis(array, _channel_axis(array.shape), 2)
    return np.ascontiguousarray(pixels * np.uint8(255) if header.bits == 1 else pixels, header.dtype)
