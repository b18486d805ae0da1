"""Guesses the dtype and shape of raw pixels from their content.

Neighbouring pixels are alike only when rows are cut at the right length, so the smoothest reading wins.
"""

from collections.abc import Sequence
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrec_cli.schema.storage import Shape

_MOST_STRETCHED = 4  # the longer side over the shorter
_CLEARLY = 0.8  # a reading stands out if it is this much smoother
_LOOKED_AT = 1 << 15  # values of each picture
_MIN_SIDE = 4
_INT_LIMIT = 1 << 16  # pixels stored as int32 or int64 are smaller than this
_MIN_FLOAT, _MAX_FLOAT = 1e-9, 1e6  # the usual magnitudes of float pixels
_FLOAT_SHARE = 0.98  # of the nonzero values, which must have such a magnitude
_FLAT_DIFFERENCE = 8  # neighbouring 8-bit pixels differ by less, on average
_LOW_BYTE_ROUGHNESS = 4  # the low bytes of 16-bit pixels vary this many times more than the high bytes
_PLANE_CORRELATION = 0.7  # between the edges in two planes of one picture


class Guess(NamedTuple):
    shapes: tuple[Shape, ...]  # the likeliest first
    sure: bool
    planar: bool = False


def _middle(values: NDArray[Any]) -> NDArray[Any]:
    start = max(0, len(values) - _LOOKED_AT) // 2
    return values[start : start + _LOOKED_AT]


def guess_dtype(pictures: Sequence[bytes], widths: Sequence[int] = (8, 4, 2, 1)) -> str:
    """Returns the dtype, of one of these widths in bytes, whose values look most like pixels."""
    for width in widths:
        if width == 1 or any(len(data) % width for data in pictures):
            continue
        bits = np.concatenate([np.frombuffer(data, f"<u{width}")[:: 1 + len(data) // 99_991] for data in pictures])
        filled = bits[bits != 0]
        if not filled.size:
            continue
        if width == 2:
            if len(widths) == 1 or _has_smooth_high_bytes(pictures):
                return "uint16"
            continue
        if np.abs(filled.view(f"<i{width}").astype(float)).max() < _INT_LIMIT and not (filled.view("<i4") == -1).all():
            return f"int{8 * width}"
        with np.errstate(invalid="ignore"):
            sizes = np.abs(filled.view(f"<f{width}"))
        ordinary = (sizes > _MIN_FLOAT) & (sizes < _MAX_FLOAT)
        # Two float32 values read as one float64 are tiny or huge, or else from 0 to 255 and all alike.
        halves = filled.view("<f4")[::2] if width == 8 else None
        if ordinary.mean() > _FLOAT_SHARE and not _is_flat(filled) and not _are_floats(halves):
            return f"float{8 * width}"
    return "uint8" if 1 in widths else {2: "uint16", 4: "float32", 8: "float64"}[min(widths)]


def _is_flat(bits: NDArray[Any]) -> bool:
    """Returns whether the bytes of each value are as alike as those of neighbouring 8-bit pixels."""
    columns = bits.view(np.uint8).reshape(len(bits), -1).astype(int)
    return bool(np.abs(columns[:, -4] - columns[:, -1]).mean() < _FLAT_DIFFERENCE)


def _are_floats(halves: NDArray[Any] | None) -> bool:
    if halves is None or not halves.any():
        return False
    with np.errstate(invalid="ignore"):
        sizes = np.abs(halves[halves != 0])
    return bool(((sizes > _MIN_FLOAT) & (sizes < _MAX_FLOAT)).mean() > _FLOAT_SHARE)


def _has_smooth_high_bytes(pictures: Sequence[bytes]) -> bool:
    pairs = np.concatenate([_middle(np.frombuffer(data, np.uint8).reshape(-1, 2)) for data in pictures]).astype(int)
    steps = (np.abs(pairs[depth:] - pairs[:-depth]).sum(axis=0) for depth in (1, 3, 4))
    return any(low > _LOW_BYTE_ROUGHNESS * high for low, high in steps)


def candidate_shapes(count: int) -> list[Shape]:
    """Returns the shapes with `count` values: squares first, and colour before grey."""
    shapes: list[Shape] = []
    for depth in (3, 1, 4):
        area, rest = divmod(count, depth)
        for height in range(max(_MIN_SIDE, isqrt(area // _MOST_STRETCHED)), isqrt(area) + 1):
            if not rest and area % height == 0 and area <= _MOST_STRETCHED * height**2:
                shapes += dict.fromkeys([(height, area // height, depth), (area // height, height, depth)])
    return sorted(shapes, key=lambda shape: max(shape[:2]) / min(shape[:2]))


def _roughness(pictures: Sequence[NDArray[Any]], across: int, down: int) -> float:
    """Returns the mean difference between values that are `across` apart, and `down` apart."""
    total = 0.0
    for values in pictures:
        for step in (across, down):
            total += float(np.abs(_middle(values[step:]).astype(np.float32) - _middle(values[:-step])).mean())
    return total


def is_planar(pictures: Sequence[NDArray[Any]], shape: Shape) -> bool:
    _, width, depth = shape
    if depth == 1 or min(shape[:2]) < 2:
        return False
    with np.errstate(all="ignore"):
        return _roughness(pictures, 1, width) < _CLEARLY * _roughness(pictures, depth, width * depth)


def _thirds_are_alike(pictures: Sequence[NDArray[Any]]) -> bool:
    """Returns whether edges stand at the same places in the first two thirds, as in the planes of a colour picture."""
    planes = [values.reshape(3, -1)[:2].astype(np.float32) for values in pictures]
    first, second = np.hstack([np.diff(each)[:, :: 1 + each.size // _LOOKED_AT] for each in planes])
    with np.errstate(all="ignore"):
        return bool(first @ second > _PLANE_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second))


def guess_shape(pictures: Sequence[NDArray[Any]]) -> Guess:
    """Guesses the shape of `pictures`, which are flat and equally long."""
    shapes = candidate_shapes(len(pictures[0]))
    if not shapes:
        return Guess((), sure=False)
    with np.errstate(all="ignore"):
        rough = {shape: _roughness(pictures, shape[2], shape[1] * shape[2]) for shape in shapes}
        usual = shapes[0] if shapes[0][0] == shapes[0][1] else None
        # Planes of a square read just like a grey picture that is three times as tall.
        if usual and is_planar(pictures, usual):
            planar = _roughness(pictures, 1, usual[1])
            if _CLEARLY * planar < min(rough.values()):
                return Guess(tuple(shapes[:4]), sure=True, planar=True)
    ranked = sorted(shapes, key=rough.__getitem__)
    # Grey pictures stored as RGB are smoothest when read as grey and three times as wide.
    best = ranked[0]
    as_colour = (best[0], best[1] // 3, 3)
    if best[2] == 1 and as_colour in rough and all((each[::3] == each[1::3]).all() for each in pictures):
        best = as_colour
    if usual and not rough[best] < _CLEARLY * rough[usual]:
        best = usual
    if best[2] == 1 and best[0] % 3 == 0 and _thirds_are_alike(pictures):
        return Guess(((best[0] // 3, best[1], 3), best), sure=True, planar=True)
    # Reading two rows as one is nearly as smooth, so it does not count as an alternative.
    others = [shape for shape in ranked if shape[1] * shape[2] % (best[1] * best[2])]
    sure = best == usual or not others or rough[best] < _CLEARLY * rough[others[0]]
    return Guess(tuple(dict.fromkeys([best, *shapes]))[:4] if sure else tuple(shapes[:4]), sure)
