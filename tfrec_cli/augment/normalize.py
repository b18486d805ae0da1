"""Converts stored values to model inputs: scaling, colour changes and normalization in one pass."""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfrec_cli.augment import colour, xla
from tfrec_cli.augment.options import AugmentOptions, Normalize
from tfrec_cli.augment.xla import Tensor

# Each is the mean and the standard deviation that normalize values from 0 to 1.
_STANDARDS = {"signed": (0.5, 0.5), "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))}
_SUMMED_AT_ONCE = 32


@dataclass(frozen=True, kw_only=True)
class Normalization:
    low: float  # the stored values of black and white
    high: float
    clips: bool
    normalize: Normalize  # "none" gives values on the stored scale
    dtype: str

    @property
    def span(self) -> float:
        return self.high - self.low


def normalization_for(
    stored: str, dtype: str, normalize: Normalize, value_range: tuple[float, float] | None = None
) -> Normalization:
    """Integers range from 0 to their type's maximum. Floats are assumed to be 0 to 1, but are never clipped."""
    kind = tf.as_dtype(stored)
    low, high = value_range or (0, kind.max if kind.is_integer else 1)
    return Normalization(
        low=float(low),
        high=float(high),
        clips=kind.is_unsigned or value_range is not None,
        normalize="none" if tf.as_dtype(dtype).is_integer else normalize,
        dtype=dtype,
    )


def normalize_pixels(
    pixels: Tensor, inside: Tensor | None, seeds: Tensor, augment: AugmentOptions, scaling: Normalization
) -> Tensor:
    """Normalizes [B, H, W, C] from the stored scale as `scaling` asks. Pixels that are not `inside` become black."""
    if augment.blur or augment.noise:
        pixels = colour.blur_and_noise(pixels, seeds, augment, scaling.span)
    # Whether no value can lie outside the range, or it does not matter.
    in_range = not scaling.clips or (pixels.dtype.is_unsigned and (scaling.low, scaling.high) == (0, pixels.dtype.max))
    if in_range and not augment.recolours and scaling.normalize in ("unit", "none"):
        return _only_scaled(pixels, inside, scaling)
    batch, height, width, channels = xla.dimensions(pixels)
    flat = xla.flattened(pixels)
    shown = tf.ones([1, 1, 1], tf.bool) if inside is None else xla.flattened(inside)
    change: tuple[Tensor, ...] = ()
    if augment.recolours:
        count = tf.cast(height * width, tf.float32)
        change = _colour_change(flat, shown, count, seeds, augment=augment, scaling=scaling, masked=inside is not None)
    values = _apply(flat, shown, *change, scaling=scaling, masked=inside is not None)
    if flat.shape[1] is None:
        values = values[:, : height * width]
    image = tf.reshape(values, [batch, height, width, channels])
    if scaling.normalize == "per_image":
        return tf.cast(tf.image.per_image_standardization(image), scaling.dtype)
    return image


def _only_scaled(pixels: Tensor, inside: Tensor | None, scaling: Normalization) -> Tensor:
    if inside is not None:
        pixels = tf.where(inside, pixels, tf.zeros([], pixels.dtype))
    if scaling.normalize == "unit":
        # A plain division would be rewritten as a multiplication, and leave pixels off in their last bit.
        pixels = tf.math.divide_no_nan(tf.cast(pixels, tf.float32), scaling.span)
    dtype = tf.as_dtype(scaling.dtype)
    return _as_dtype(pixels, dtype) if pixels.dtype.is_floating else tf.cast(pixels, dtype)


@xla.compiled
def _colour_change(
    flat: Tensor,
    shown: Tensor,
    count: Tensor,
    seeds: Tensor,
    *,
    augment: AugmentOptions,
    scaling: Normalization,
    masked: bool,
) -> tuple[Tensor, Tensor]:
    """Returns the gain and the offset, on the stored scale minus its black level."""
    if augment.contrasts == (1, 1):
        means = tf.zeros_like(flat[:, 0], tf.float32)
    else:
        means = (_means(flat, shown if masked else None, count) - scaling.low) / scaling.span
    gain, offset = colour.draw_colours(seeds, means, augment)
    return gain, offset * scaling.span


def _means(flat: Tensor, shown: Tensor | None, count: Tensor) -> Tensor:
    """Returns each channel's mean, [B, C], over the `count` pixels that precede any padding."""
    # XLA sums integers several times as fast as floats.
    values = tf.cast(flat, tf.int32 if flat.dtype == tf.uint8 else tf.float32)
    if flat.dtype.is_floating:  # one missing measurement must not spread over the whole image
        values = tf.where(tf.math.is_finite(values), values, 0.0)
    if shown is not None:
        values = tf.where(shown, values, 0)
        count = tf.maximum(tf.reduce_sum(tf.cast(shown, tf.float32), 1), 1.0)
    batch, length, channels = xla.dimensions(values)
    # Summing long rows first lets XLA use vector instructions.
    values = tf.pad(values, [[0, 0], [0, -length % _SUMMED_AT_ONCE], [0, 0]])
    sums = tf.cast(tf.reduce_sum(tf.reshape(values, [batch, -1, _SUMMED_AT_ONCE * channels]), 1), tf.float32)
    return tf.reduce_sum(tf.reshape(sums, [batch, _SUMMED_AT_ONCE, channels]), 1) / count


@xla.compiled
def _apply(flat: Tensor, shown: Tensor, *change: Tensor, scaling: Normalization, masked: bool) -> Tensor:
    values = tf.cast(flat, tf.float32) - scaling.low
    if change:
        values = colour.recoloured(values, *change)
    if scaling.normalize != "none":
        values /= scaling.span
    if scaling.clips:
        values = tf.clip_by_value(values, 0.0, scaling.span if scaling.normalize == "none" else 1.0)
    if masked:
        values = tf.where(shown, values, 0.0)
    if scaling.normalize == "none":
        values += scaling.low
    if standard := _STANDARDS.get(scaling.normalize) if isinstance(scaling.normalize, str) else scaling.normalize:
        mean, deviation = (tf.constant(part, tf.float32) for part in standard)
        values = (values - mean) / deviation
    return values if scaling.normalize == "per_image" else _as_dtype(values, tf.as_dtype(scaling.dtype))


def _as_dtype(values: Tensor, dtype: Any) -> Tensor:
    return tf.saturate_cast(tf.round(values), dtype) if dtype.is_integer else tf.cast(values, dtype)
