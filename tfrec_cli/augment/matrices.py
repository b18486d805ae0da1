"""Every geometric change of a sample as one matrix, so that pixels are resampled once.

A matrix is float32 [B, 2, 3], and takes an output point (y, x, 1) to a source point (y, x).
Pixel i covers [i, i + 1), so a change of scale is a plain multiplication.
"""

import math

import tensorflow as tf

from tfrec_cli.augment import draws
from tfrec_cli.augment.options import AugmentOptions, Geometry
from tfrec_cli.augment.xla import Tensor

JPEG_RATIOS = (1, 2, 4, 8)
_MOST_ENLARGED = 1.25  # how much the warp may enlarge what libjpeg has reduced
_WIDEST_ASPECT = 4 / 3  # of a resized crop, relative to the output's


def draw_matrices(seeds: Tensor, source_size: Tensor, geometry: Geometry) -> Tensor:
    """Returns a matrix for each of the seeds, [B], for sources of `source_size`, [2]."""
    augment = geometry.augment
    source = tf.cast(source_size, tf.float32)
    canvas = source if geometry.size is None else tf.constant(geometry.size, tf.float32)
    output = canvas if augment.crop is None else tf.constant(augment.crop, tf.float32)
    seeds = seeds[:, None]
    # y and x are each the three coefficients of a coordinate, and the steps undo the changes, last first.
    one = tf.constant([0.0, 0.0, 1.0]) + tf.zeros_like(seeds, tf.float32)
    point = [tf.one_hot(axis, 3) - output[axis] / 2 * one for axis in (0, 1)]
    for axis, fraction in enumerate(augment.shifts):
        if fraction:
            most = tf.floor(output[axis] * fraction + 1e-3)
            point[axis] -= (draws.whole(seeds, f"shift {axis}", 2 * most) - most) * one
    point = _undo_affine(point[0], point[1], seeds, augment)
    corner, extent = _source_window(seeds, source, canvas, geometry)
    rows = []
    for axis, flips in enumerate((augment.flip_up_down, augment.flip_left_right)):
        row = point[axis]
        if flips:
            row *= tf.where(draws.uniform(seeds, f"flip {axis}") < 0.5, -1.0, 1.0)
        row += output[axis] / 2 * one
        if augment.crop:
            row += draws.whole(seeds, f"crop {axis}", canvas[axis] - output[axis]) * one
        rows.append(row * (extent[axis] / canvas[axis]) + corner[axis] * one)
    return tf.stack(rows, 1)


def _undo_affine(y: Tensor, x: Tensor, seeds: Tensor, augment: AugmentOptions) -> list[Tensor]:
    """Undoes rotation, shear and zoom about the origin."""
    if augment.rotation:
        angle = draws.around_zero(seeds, "rotation", math.radians(augment.rotation))
        y, x = y * tf.cos(angle) + x * tf.sin(angle), x * tf.cos(angle) - y * tf.sin(angle)
    if augment.shear:
        x += y * tf.tan(draws.around_zero(seeds, "shear", math.radians(augment.shear)))
    if any(augment.zooms):
        y /= 1 + draws.around_zero(seeds, "zoom", augment.zooms[0])
        x /= 1 + draws.around_zero(seeds, "zoom x" if isinstance(augment.zoom, tuple) else "zoom", augment.zooms[1])
    return [y, x]


def _source_window(seeds: Tensor, source: Tensor, canvas: Tensor, geometry: Geometry) -> tuple[Tensor, Tensor]:
    """Returns the corner and the extent, each (y, x), of the part of the source that fills the canvas."""
    if not geometry.augment.resized_crop:
        extent = _fitted(source, canvas, geometry.fit)
        return (source - extent) / 2, extent
    area = draws.uniform(seeds, "area", *geometry.augment.areas) * source[0] * source[1]
    aspect = canvas[1] / canvas[0] * tf.exp(draws.around_zero(seeds, "aspect", math.log(_WIDEST_ASPECT)))
    # A window that would stick out changes its shape and keeps its area.
    width = tf.clip_by_value(tf.sqrt(area * aspect), area / source[0], source[1])
    sides = tf.stack([area / width, width])
    # A window on whole pixels, also of a JPEG that is decoded smaller, can be resized without a warp.
    source, step = (
        source[:, None, None],
        tf.cast(jpeg_ratio(tf.reduce_min(sides / canvas[:, None, None], 0)), tf.float32),
    )
    room = tf.maximum(tf.floor(source / step), 1.0)
    sides = tf.clip_by_value(tf.round(sides / step), 1.0, room)
    corner = tf.stack([draws.whole(seeds, f"corner {axis}", room[axis] - sides[axis]) for axis in (0, 1)])
    return corner * step, sides * step


def jpeg_ratio(shrinks: Tensor) -> Tensor:
    """Returns the largest of libjpeg's reductions that loses no more detail than antialiasing would."""
    usable = shrinks[..., None] * _MOST_ENLARGED >= tf.cast(JPEG_RATIOS, tf.float32)
    return tf.reduce_max(tf.where(usable, JPEG_RATIOS, 1), -1)


def _fitted(source: Tensor, canvas: Tensor, fit: str) -> Tensor:
    if fit == "stretch":
        return source
    return canvas * (tf.reduce_min if fit == "crop" else tf.reduce_max)(source / canvas)


def least_shrink(source_size: Tensor, geometry: Geometry) -> Tensor:
    """Returns source pixels per output pixel, along the axis and in the draw that keep the most detail."""
    source = tf.cast(source_size, tf.float32)
    canvas = source if geometry.size is None else tf.constant(geometry.size, tf.float32)
    augment = geometry.augment
    if augment.resized_crop:
        fitted = _fitted(source, canvas, "crop") * math.sqrt(augment.areas[0] / _WIDEST_ASPECT)
    else:
        fitted = _fitted(source, canvas, geometry.fit)
    return tf.reduce_min(fitted / canvas) / (1 + max(augment.zooms))


def shrink(matrices: Tensor) -> Tensor:
    """Returns source pixels per output pixel along the source's (y, x): [B, 2]."""
    return tf.sqrt(tf.reduce_sum(tf.square(matrices[:, :, :2]), 2))


def rescaled(matrices: Tensor, size: Tensor, new_size: Tensor) -> Tensor:
    """Returns the matrices for the same source at another resolution."""
    return matrices * (tf.cast(new_size, tf.float32) / tf.cast(size, tf.float32))[:, None]


def upscaled(matrices: Tensor, multiple: tuple[int, int]) -> Tensor:
    """Returns the matrices for an output with `multiple` times the rows and columns."""
    if isinstance(multiple[0], int) and multiple == (1, 1):
        return matrices
    return matrices / tf.cast(tf.stack([*multiple, 1]), tf.float32)
