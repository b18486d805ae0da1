"""The warp in XLA: about five times as fast as TensorFlow's own, to which it keeps within two levels.

Each stage is its own program, since XLA would otherwise recompute coordinates for every channel and tap.
A uint8 pixel travels as one uint32, and is blended in fixed point, two channels per multiplication.
Beyond its edges the source is mirrored.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfrec_cli.augment import xla
from tfrec_cli.augment.matrices import shrink
from tfrec_cli.augment.xla import Tensor

Size = Sequence[Any]  # height and width, each an int or a tensor

MOST_CHANNELS = 4
SOFTEN_FROM = 1.3  # the shrink from which two taps alias visibly
_TILE = 128
_STEPS = 2.0**20  # to a pixel
_EVEN_BYTES, _HALVES = np.uint32(0x00FF00FF), np.uint32(0x00800080)


def nearest(pixels: Tensor, matrices: Tensor, size: Size) -> Tensor:
    """Warps [B, H, W, C] of any dtype to [B, *size, C]. Also runs without XLA."""
    flat, source = xla.flattened(pixels), xla.size_of(pixels)

    def tile(origin: Tensor, shape: tuple[int, int]) -> Tensor:
        return _pick(flat, _nearest_places(matrices, source, origin, shape=shape))

    return _tiled(tile, size, pixels.dtype, pixels.shape[3])


def bilinear(pixels: Tensor, matrices: Tensor, size: Size, softens: Tensor | None = None) -> Tensor:
    """Warps uint8 [B, H, W, C] to [B, *size, C].

    Along the source's (y, x) axes that `softens` marks, samples that shrink, by up to 2.5, are antialiased.
    """
    packed, source, channels = _pack(xla.flattened(pixels)), xla.size_of(pixels), pixels.shape[3]

    def tile(origin: Tensor, shape: tuple[int, int]) -> Tensor:
        def blended(*taps: int) -> Tensor:
            places, weights = _taps(matrices, source, origin, shape=shape, taps=taps)
            return _blend(packed, places, weights, source, taps=taps)

        if softens is None:
            return _unpack(blended(2, 2), channels=channels)
        # Three taps equal two for a sample that does not shrink, so the rest of its batch cannot change it.
        choices = [functools.partial(blended, rows, columns) for rows in (2, 3) for columns in (2, 3)]
        return _unpack(tf.switch_case(tf.reduce_sum(tf.cast(softens, tf.int32) * [2, 1]), choices), channels=channels)

    return _tiled(tile, size, tf.uint8, channels)


def separable(pixels: Tensor, matrices: Tensor, size: tuple[int, int]) -> Tensor:
    """Does what `bilinear` does for matrices that neither rotate nor shear, in half the time: rows, then columns."""
    source, channels = xla.size_of(pixels), pixels.shape[3]
    rows = _resample(xla.as_rows(pixels), matrices, source, axis=0, length=size[0], channels=channels)
    return _resample(rows, matrices, source, axis=1, length=size[1], channels=channels)


@xla.compiled
def _resample(pixels: Tensor, matrices: Tensor, source: Tensor, *, axis: int, length: int, channels: int) -> Tensor:
    """Resamples one axis of [B, H, W, C], whose last two axes may be joined and which may be padded."""
    pixels = tf.reshape(pixels, [*xla.dimensions(pixels)[:2], -1, channels])
    points = matrices[:, axis, axis, None] * (tf.range(length, dtype=tf.float32) + 0.5) + matrices[:, axis, 2, None]
    anchors, weights = _axis_taps(points, source[axis], _spread(matrices)[:, axis, None], 3)
    along = [-1, length, 1, 1] if axis == 0 else [-1, 1, length, 1]
    terms = (
        tf.cast(tf.gather(pixels, anchors + step, axis=1 + axis, batch_dims=1), tf.uint16)
        * tf.reshape(tf.cast(weight, tf.uint16), along)
        for step, weight in zip((0, 1, -1), (256 - sum(weights), *weights), strict=True)
    )
    return tf.cast(_down(sum(terms) + 128, 8), tf.uint8)


def inside(matrices: Tensor, source: Tensor, size: Size) -> Tensor:
    """Returns which output pixels show the source itself: bool [B, *size, 1]."""
    return _tiled(lambda origin, shape: _inside(matrices, source, origin, shape=shape), size, tf.bool, 1)


def _tiled(tile: Callable[[Tensor, tuple[int, int]], Tensor], size: Size, dtype: Any, channels: int) -> Tensor:
    """Returns the whole output. A variable size is built from equal tiles, so that XLA compiles only once."""
    height, width = size
    if isinstance(height, int) and isinstance(width, int):
        return tile(tf.zeros([2]), (height, width))
    rows, columns = (tf.range(0, side, _TILE) for side in size)
    origins = tf.reshape(tf.stack(tf.meshgrid(rows, columns, indexing="ij"), -1), [-1, 2])
    tiles = tf.map_fn(
        lambda origin: tile(origin, (_TILE, _TILE)), tf.cast(origins, tf.float32), fn_output_signature=dtype
    )
    down, across = tf.size(rows), tf.size(columns)
    tiles = tf.transpose(tf.reshape(tiles, [down, across, -1, _TILE, _TILE * channels]), [2, 0, 3, 1, 4])
    whole = tf.reshape(tiles, [-1, down * _TILE, across * _TILE * channels])[:, :height, : width * channels]
    return tf.reshape(whole, [-1, height, width, channels])


def _points(matrices: Tensor, origin: Tensor, shape: tuple[int, int]) -> list[Tensor]:
    """Returns the source's y and x for the centre of each output pixel: two of [B, *shape]."""
    y = (tf.range(shape[0], dtype=tf.float32) + 0.5 + origin[0])[:, None]
    x = tf.range(shape[1], dtype=tf.float32) + 0.5 + origin[1]
    rows = tf.unstack(matrices[..., None, None], axis=1)
    return [_rounded(row[:, 1] * x) + (_rounded(row[:, 0] * y) + row[:, 2]) for row in rows]


def _rounded(product: Tensor) -> Tensor:
    """Keeps a product apart from the sum after it. XLA would fuse the two in some programs only, which then differ."""
    return tf.round(product * _STEPS) * (1 / _STEPS)


def _mirrored(points: Tensor, length: Tensor) -> Tensor:
    """Returns coordinates folded into the source, between the centres of its first and last pixels."""
    length = tf.cast(length, tf.float32)
    points -= 2 * length * tf.floor(points * (0.5 / length))
    return tf.clip_by_value(tf.minimum(points, 2 * length - points), 0.5, length - 0.5)


@xla.compiled
def _inside(matrices: Tensor, source: Tensor, origin: Tensor, *, shape: tuple[int, int]) -> Tensor:
    y, x = _points(matrices, origin, shape)
    height, width = tf.unstack(tf.cast(source, tf.float32))
    return ((y >= 0) & (y < height) & (x >= 0) & (x < width))[..., None]


@xla.compiled
def _nearest_places(matrices: Tensor, source: Tensor, origin: Tensor, *, shape: tuple[int, int]) -> Tensor:
    y, x = (
        tf.cast(_mirrored(points, source[axis]), tf.int32)
        for axis, points in enumerate(_points(matrices, origin, shape))
    )
    return y * source[1] + x


def _first_places(flat: Tensor) -> Tensor:
    """Returns where each sample of [B, N, ...] starts once they are joined: [B, 1, 1]."""
    return (tf.range(tf.shape(flat)[0]) * tf.shape(flat)[1])[:, None, None]


@xla.compiled
def _pick(flat: Tensor, places: Tensor) -> Tensor:
    return tf.gather(tf.reshape(flat, [-1, flat.shape[2]]), places + _first_places(flat))


def _up(bits: Tensor, count: int) -> Tensor:
    return tf.bitwise.left_shift(bits, tf.constant(count, bits.dtype))


def _down(bits: Tensor, count: int) -> Tensor:
    return tf.bitwise.right_shift(bits, tf.constant(count, bits.dtype))


def _joined(parts: Sequence[Tensor]) -> Tensor:
    """Packs up to four bytes into one uint32, the first lowest."""
    return sum(_up(tf.cast(part, tf.uint32), 8 * place) for place, part in enumerate(parts))


@xla.compiled
def _pack(flat: Tensor) -> Tensor:
    return _joined(tf.unstack(flat, axis=2))


@xla.compiled
def _unpack(packed: Tensor, *, channels: int) -> Tensor:
    shifts = tf.constant([8 * channel for channel in range(channels)], tf.uint32)
    return tf.cast(tf.bitwise.right_shift(packed[..., None], shifts), tf.uint8)


@xla.compiled
def _taps(
    matrices: Tensor, source: Tensor, origin: Tensor, *, shape: tuple[int, int], taps: tuple[int, int]
) -> tuple[Tensor, Tensor]:
    """Returns the index of each output pixel's anchor pixel, and its neighbours' weights in 256ths.

    The weights are bytes: those of the rows after and (with three taps) before, then those of the columns.
    """
    spread = _spread(matrices)[..., None, None]
    (rows, row_weights), (columns, column_weights) = (
        _axis_taps(points, source[axis], spread[:, axis], taps[axis])
        for axis, points in enumerate(_points(matrices, origin, shape))
    )
    return rows * source[1] + columns, _joined(row_weights + column_weights)


def _spread(matrices: Tensor) -> Tensor:
    """Returns the weight of both neighbours, [B, 2], in a triangle filter as wide as the shrink, centred on a pixel."""
    shrinks = shrink(matrices)
    spread = tf.where(shrinks > SOFTEN_FROM, tf.minimum((shrinks - 1) / (3 * shrinks - 2), 0.25), 0.0)
    return tf.cast(spread * 512, tf.int32)


def _axis_taps(points: Tensor, length: Tensor, spread: Tensor, taps: int) -> tuple[Tensor, list[Tensor]]:
    """Returns the anchor of each coordinate along one axis, and the weights of its one or two neighbours."""
    fixed = tf.cast(_mirrored(points, length) * 256 - 127.5, tf.int32)
    anchor = _down(fixed if taps == 2 else fixed + 128, 8)
    offset = fixed - _up(anchor, 8)
    return anchor, [offset] if taps == 2 else _three_taps(offset, spread, anchor, length)


def _three_taps(offset: Tensor, spread: Tensor, anchor: Tensor, length: Tensor) -> list[Tensor]:
    """Returns the weights of the pixels after and before the anchor; those of two taps if `spread` is 0.

    A pixel beyond the edge leaves its weight to the anchor.
    """
    both = tf.maximum(tf.abs(offset), spread)
    return [
        tf.where(exists, _down(doubled, 1), 0)
        for exists, doubled in ((anchor < length - 1, both + offset), (anchor > 0, both - offset))
    ]


@xla.compiled
def _blend(packed: Tensor, places: Tensor, weights: Tensor, source: Tensor, *, taps: tuple[int, int]) -> Tensor:
    # A neighbour beyond the edge has weight 0, and XLA clamps a gather that is out of range.
    joined, places = tf.reshape(packed, [-1]), places + _first_places(packed)
    parts = [_down(weights, 8 * place) & 255 for place in range(sum(taps) - 2)]
    rows, columns = ((0, 1, -1)[:count] for count in taps)
    lines = [
        _mix([tf.gather(joined, places + (row * source[1] + column)) for column in columns], parts[taps[0] - 1 :])
        for row in rows
    ]
    return _mix(lines, parts[: taps[0] - 1])


def _mix(pixels: Sequence[Tensor], weights: Sequence[Tensor]) -> Tensor:
    """Returns the weighted mean of packed pixels. The first one's weight is 256 minus the others."""
    terms = list(zip(pixels, [256 - sum(weights), *weights], strict=True))
    even = sum((pixel & _EVEN_BYTES) * weight for pixel, weight in terms) + _HALVES
    odd = sum((_down(pixel, 8) & _EVEN_BYTES) * weight for pixel, weight in terms) + _HALVES
    return (_down(even, 8) & _EVEN_BYTES) | (odd & ~_EVEN_BYTES)
