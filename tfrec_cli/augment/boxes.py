"""Moves boxes by the matrix that moves the pixels, and converts between Keras's box formats."""

import tensorflow as tf

from tfrec_cli.augment import xla
from tfrec_cli.augment.matrices import draw_matrices
from tfrec_cli.augment.options import Geometry
from tfrec_cli.augment.xla import Tensor
from tfrec_cli.schema.boxes import LEAST_VISIBLE

_FAR = 1e9
_SLACK = 1e-3  # of a pixel: an edge that lies on a border counts as inside it


@xla.compiled
def moved_boxes(
    corners: Tensor, labels: Tensor, seeds: Tensor, image_size: Tensor, *, geometry: Geometry, count: int, form: str
) -> tuple[Tensor, Tensor]:
    """Returns `count` boxes and labels for each sample, in their order and padded with -1.

    `corners` is [B, N, 4]: ymin, xmin, ymax and xmax as fractions of the source. Rows with a negative label are absent.
    """
    source = tf.cast(image_size, tf.float32)
    output = source if geometry.output_size is None else tf.constant(geometry.output_size, tf.float32)
    low, high = (tf.clip_by_value(part, 0.0, 1.0) * source for part in tf.split(corners, 2, -1))
    low, high, is_visible = _visible_part(low, high, draw_matrices(seeds, image_size, geometry), output)
    sources = _kept_rows(is_visible & (labels >= 0), count)
    sources, is_filled = tf.maximum(sources, 0), sources >= 0
    boxes, labels = (tf.gather(each, sources, batch_dims=1) for each in (in_format(low, high, output, form), labels))
    return tf.where(is_filled[..., None], boxes, -1.0), tf.where(is_filled, labels, tf.cast(-1, labels.dtype))


def _kept_rows(kept: Tensor, count: int) -> Tensor:
    """Returns the indices of each sample's first `count` true values in [B, N], padded with -1."""
    batch, length = xla.dimensions(kept)
    rows = tf.cumsum(tf.cast(kept, tf.int32), 1, exclusive=True)
    places = tf.where(kept & (rows < count), rows + count * tf.range(batch)[:, None], -1)  # -1 is left out of the sum
    numbers = tf.broadcast_to(tf.range(1, length + 1), [batch, length])
    return tf.reshape(tf.math.unsorted_segment_sum(numbers, places, batch * count), [batch, count]) - 1


def _visible_part(low: Tensor, high: Tensor, matrices: Tensor, output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the bounds of what the output shows of each box, and whether that is enough.

    That part is bounded by the box's edges within the output, and by the output's edges within the box.
    """
    (a, b), (c, d) = (tf.unstack(row[:, None, None, :2], axis=-1) for row in tf.unstack(matrices, axis=1))
    offset = matrices[:, None, None, :, 2]

    def to_source(points: Tensor) -> Tensor:
        y, x = tf.unstack(points, axis=-1)
        return tf.stack([a * y + b * x, c * y + d * x], -1) + offset

    def to_output(points: Tensor) -> Tensor:
        y, x = tf.unstack(points - offset, axis=-1)
        return tf.stack([d * y - b * x, a * x - c * y], -1) / (a * d - b * c)[..., None]

    around = tf.constant([[0.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, 0.0]])
    low, high = low[:, :, None], high[:, :, None]
    outline = to_output(low + around * (high - low))
    own, is_own = _edges_within(outline, 0.0, output)
    frame, is_frame = _edges_within(to_source((around * output)[None, None]), low, high)
    points, is_point = tf.concat([own, to_output(frame)], 2), tf.concat([is_own, is_frame], 2)
    first = tf.clip_by_value(tf.reduce_min(tf.where(is_point, points, _FAR), 2), 0.0, output)
    last = tf.clip_by_value(tf.reduce_max(tf.where(is_point, points, -_FAR), 2), 0.0, output)
    whole = tf.reduce_prod(tf.reduce_max(outline, 2) - tf.reduce_min(outline, 2), -1)
    shown = tf.reduce_prod(tf.maximum(last - first, 0.0), -1)
    is_box = tf.reduce_all(high > low, (2, 3))
    return first, last, is_box & (shown > 0) & (shown >= LEAST_VISIBLE * tf.minimum(whole, tf.reduce_prod(output)))


def _edges_within(outline: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """Clips the edges of quadrilaterals, [B, N, 4, 2], to upright rectangles. Returns their ends, and which exist."""
    step = tf.concat([outline[:, :, 1:], outline[:, :, :1]], 2) - outline
    step = tf.where(tf.abs(step) < 1 / _FAR, 1 / _FAR, step)
    at_low, at_high = (low - _SLACK - outline) / step, (high + _SLACK - outline) / step
    enters = tf.maximum(tf.reduce_max(tf.minimum(at_low, at_high), -1, keepdims=True), 0.0)
    leaves = tf.minimum(tf.reduce_min(tf.maximum(at_low, at_high), -1, keepdims=True), 1.0)
    ends = [tf.clip_by_value(outline + share * step, low, high) for share in (enters, leaves)]
    return tf.concat(ends, 2), tf.concat([enters <= leaves] * 2, 2)


def in_format(low: Tensor, high: Tensor, size: Tensor, form: str) -> Tensor:
    """Takes corners as (y, x) in pixels of a picture of `size`."""
    if form.startswith("rel_"):
        low, high = low / size, high / size
    halves = (
        [low, high] if form.endswith(("xyxy", "yxyx")) else [(low + high) / 2 if "center" in form else low, high - low]
    )
    return tf.concat(halves if _y_first(form) else [half[..., ::-1] for half in halves], -1)


def as_fractions(boxes: Tensor, size: Tensor, form: str) -> Tensor:
    """Returns boxes of any format as ymin, xmin, ymax and xmax, from 0 to 1."""
    low, high = (half if _y_first(form) else half[..., ::-1] for half in tf.split(tf.cast(boxes, tf.float32), 2, -1))
    if not form.endswith(("xyxy", "yxyx")):
        low -= high / 2 if "center" in form else 0.0
        high += low
    scale = 1.0 if form.startswith("rel_") else tf.cast(size, tf.float32)
    return tf.concat([low / scale, high / scale], -1)


def _y_first(form: str) -> bool:
    return form[-4] == "y"
