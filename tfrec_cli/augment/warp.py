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
    `upright` says that they are likely to do no more than resize and flip a window.
    """
    if pixels.dtype == tf.uint8 and pixels.shape[3] <= kernel.MOST_CHANNELS and xla.available():
        if upright and pixels.shape[0] == 1:
            fits, window, flips = _plain_window(matrices, xla.size_of(pixels), tf.stack(size))
            return tf.cond(
                fits, lambda: _resized(pixels, window, flips, size), lambda: warp(pixels, matrices, size, most_shrink)
            )
        softens = tf.reduce_max(shrink(matrices), 0) > SOFTEN_FROM if most_shrink > SOFTEN_FROM else None
        if most_shrink >= BOX_FROM:
            pixels, matrices = _boxed(pixels, matrices)
        return kernel.bilinear(pixels, matrices, size, softens)
    return tf.map_fn(
        lambda one: _warp_floats(one[0][None], one[1][None], size)[0],
        (pixels, matrices),
        fn_output_signature=tf.float32,
    )


@xla.compiled
def _plain_window(matrices: Tensor, source: Tensor, size: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns whether an upright matrix shows whole pixels without antialiasing, their slice, and its flips."""
    scales, starts = tf.linalg.diag_part(matrices[0, :, :2]), matrices[0, :, 2]
    stops = starts + scales * tf.cast(size, tf.float32)
    edges = tf.stack([tf.minimum(starts, stops), tf.maximum(starts, stops)])
    first, last = tf.unstack(tf.cast(tf.round(edges), tf.int32))
    fits = (tf.abs(edges - tf.round(edges)) < 0.01) & (tf.abs(scales) <= SOFTEN_FROM) & (first >= 0) & (last <= source)
    return tf.reduce_all(fits), tf.concat([[0], first, [0, -1], last - first, [-1]], 0), scales < 0


def _resized(pixels: Tensor, window: Tensor, flips: Tensor, size: Size) -> Tensor:
    """Uses TensorFlow's resize where it applies, since it costs half as much as the kernel."""
    part = tf.reverse(tf.slice(pixels, window[:4], window[4:])[0], tf.reshape(tf.where(flips), [-1]))
    return tf.cast(tf.image.resize(part[None], size) + 0.5, tf.uint8)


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
