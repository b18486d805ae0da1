"""Decodes only as much of a JPEG as a sample shows: a window of it, reduced by up to eight times."""

import functools

import tensorflow as tf

from tfrec_cli.augment import matrices as geometries
from tfrec_cli.augment import xla
from tfrec_cli.augment.options import Geometry
from tfrec_cli.augment.xla import Tensor

_METHOD = "INTEGER_ACCURATE"  # as fast as the default, and gives the pixels that Pillow does
_MARGIN = 4  # pixels, for the warp's taps and libjpeg's colour upsampling


def decode(data: Tensor, channels: int) -> Tensor:
    return tf.io.decode_jpeg(data, channels, dct_method=_METHOD)


def decode_part(data: Tensor, channels: int, part: Tensor) -> Tensor:
    """`part` is the ratio, and at that ratio the window's top, left, height and width."""
    ratio, window = part[0], part[1:]
    branches = [
        functools.partial(tf.io.decode_and_crop_jpeg, data, window, channels, each, dct_method=_METHOD)
        for each in geometries.JPEG_RATIOS
    ]
    return tf.switch_case(tf.cast(tf.raw_ops.PopulationCount(x=ratio - 1), tf.int32), branches)


@xla.compiled
def shown_part(
    seeds: Tensor, size: Tensor, image_size: Tensor, *, geometry: Geometry, multiple: tuple[int, int]
) -> Tensor:
    """Returns the part of a picture of `size` that the one sample drawn from `seeds` shows."""
    matrix = geometries.rescaled(geometries.draw_matrices(seeds, image_size, geometry), image_size, size)
    ratio = _ratio(tf.reduce_min(geometries.shrink(geometries.upscaled(matrix, multiple))), geometry)
    output = tf.cast(geometry.output_size or image_size, tf.float32)
    edges = matrix[0, :, :2] * output
    first = matrix[0, :, 2] + tf.reduce_sum(tf.minimum(edges, 0.0), 1)
    last = matrix[0, :, 2] + tf.reduce_sum(tf.maximum(edges, 0.0), 1)
    # What lies beyond an edge is mirrored from inside it.
    whole = tf.cast(size, tf.float32)
    first, last = tf.minimum(first, 2 * whole - last), tf.maximum(last, -first)
    step = tf.cast(ratio, tf.float32)
    start = tf.maximum(tf.cast(first / step, tf.int32) - _MARGIN, 0)
    stop = tf.minimum(tf.cast(last / step, tf.int32) + _MARGIN, (size + ratio - 1) // ratio)
    return tf.concat([[ratio], start, stop - start], 0)


def any_shown_part(size: Tensor, image_size: Tensor, geometry: Geometry, multiple: tuple[int, int]) -> Tensor:
    """Returns the whole picture, with enough detail for every draw."""
    denser = tf.reduce_min(tf.cast(size, tf.float32) / tf.cast(image_size * multiple, tf.float32))
    ratio = _ratio(geometries.least_shrink(image_size, geometry) * denser, geometry)
    return tf.concat([[ratio, 0, 0], (size + ratio - 1) // ratio], 0)


def _ratio(shrink: Tensor, geometry: Geometry) -> Tensor:
    return geometries.jpeg_ratio(shrink) if geometry.interpolates else tf.constant(1)
