"""Resamples pixels by a matrix: antialiasing, and the choice between our kernel and TensorFlow's own warp."""

import tensorflow as tf

from tfrec_cli.augment import kernel, xla
from tfrec_cli.augment.kernel import SOFTEN_FROM, Size
from tfrec_cli.augment.matrices import rescaled, shrink
from tfrec_cli.augment.options import BOX_FROM
from tfrec_cli.augment.xla import Tensor


def warp(pixels: Tensor, matrices: Tensor, size: Size, most_shrink: float, upright: bool = False) -> Tensor:
    """Interpolates [B, H, W, C] to [B, *size, C], as uint8 or as float32 on the same scale.

    `most_shrink` is a bound on what the matrices do: antialiasing that cannot be needed is left out.
    `upright` says that they neither rotate nor shear.
    """
    if pixels.dtype == tf.uint8 and pixels.shape[3] <= kernel.MOST_CHANNELS and xla.available():
        softens = tf.reduce_max(shrink(matrices), 0) > SOFTEN_FROM if most_shrink > SOFTEN_FROM else None
        if most_shrink >= BOX_FROM:
            pixels, matrices = _boxed(pixels, matrices)
        if upright and all(isinstance(side, int) for side in size):
            return kernel.separable(pixels, matrices, (size[0], size[1]))
        return kernel.bilinear(pixels, matrices, size, softens)
    return tf.map_fn(
        lambda one: _warp_floats(one[0][None], one[1][None], size)[0],
        (pixels, matrices),
        fn_output_signature=tf.float32,
    )


def _boxed(pixels: Tensor, matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Averages blocks of pixels, where need be, until the kernel's three taps are enough."""
    shrinks = tf.reduce_min(shrink(matrices), 0)

    def boxed() -> tuple[Tensor, Tensor]:
        source = xla.size_of(pixels)
        box = tf.maximum(tf.cast(shrinks / (BOX_FROM / 2), tf.int32), 1)
        reduced = (source + box - 1) // box
        means = tf.cast(tf.image.resize(pixels, reduced, "area") + 0.5, tf.uint8)
        return means, rescaled(matrices, source, reduced)

    return tuple(tf.cond(tf.reduce_max(shrinks) < BOX_FROM, lambda: (pixels, matrices), boxed))


def _warp_floats(pixels: Tensor, matrix: Tensor, size: Size) -> Tensor:
    """Warps one sample, [1, H, W, C]."""
    source, shrinks = xla.size_of(pixels), shrink(matrix)[0]
    wanted = tf.round(tf.cast(source, tf.float32) / tf.where(shrinks > SOFTEN_FROM, shrinks, 1.0))
    reduced = tf.maximum(tf.cast(wanted, tf.int32), 1)
    floats = tf.cond(
        tf.reduce_all(reduced == source),
        lambda: tf.cast(pixels, tf.float32),
        lambda: tf.image.resize(tf.cast(pixels, tf.float32), reduced, antialias=True),
    )
    y, x = (tf.unstack(row) for row in tf.unstack(rescaled(matrix, source, reduced)[0]))
    # The op counts from pixel centres, and has x first.
    y_start, x_start = (row[2] + (row[0] + row[1] - 1) / 2 for row in (y, x))
    warped = tf.raw_ops.ImageProjectiveTransformV3(
        images=floats,
        transforms=[[x[1], x[0], x_start, y[1], y[0], y_start, 0.0, 0.0]],
        output_shape=size,
        fill_value=0.0,
        interpolation="BILINEAR",
        fill_mode="REFLECT",
    )
    return tf.ensure_shape(warped, [1, *(side if isinstance(side, int) else None for side in size), pixels.shape[3]])
