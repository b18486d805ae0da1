"""Brightness, contrast, saturation and hue as one affine map of each pixel; blur and noise."""

import math

import numpy as np
import tensorflow as tf

from tfrec_cli.augment import draws, xla
from tfrec_cli.augment.options import AugmentOptions
from tfrec_cli.augment.xla import Tensor

_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
# Between them these keep a pixel's luma, keep its chroma, and turn its chroma by a quarter from red to green.
_LUMA, _CHROMA, _TURNED = (
    (np.linalg.inv(_TO_YIQ) @ np.array(part) @ _TO_YIQ).astype(np.float32)
    for part in (np.diag([1, 0, 0]), np.diag([0, 1, 1]), [[0, 0, 0], [0, 0, 1], [0, -1, 0]])
)


def _changed_channels(channels: int) -> Tensor:
    """Returns 1 for each channel that may change. The fourth of four is assumed to be alpha."""
    return tf.constant([1.0, 1.0, 1.0, 0.0] if channels == 4 else [1.0] * channels)


def draw_colours(seeds: Tensor, means: Tensor, augment: AugmentOptions) -> tuple[Tensor, Tensor]:
    """Returns each sample's gain and offset, [B, C], given its channel `means`, [B, C], on a 0–1 scale.

    The gain is a matrix, [B, C, C], where channels mix, and else [B, C].
    """
    channels = means.shape[1]
    changed = _changed_channels(channels)
    seeds = seeds[:, None]
    gain = 1 + changed * (draws.uniform(seeds, "contrast", *augment.contrasts) - 1)
    offset = means * (1 - gain)
    if channels in (3, 4) and (augment.hue or augment.saturations != (1, 1)):
        angle = draws.around_zero(seeds, "hue", 2 * math.pi * augment.hue)[..., None]
        saturation = draws.uniform(seeds, "saturation", *augment.saturations)[..., None]
        mixer = _LUMA + saturation * (tf.cos(angle) * _CHROMA + tf.sin(angle) * _TURNED)
        mixer = tf.pad(mixer, [[0, 0], [0, channels - 3], [0, channels - 3]]) + tf.linalg.diag(1 - changed)
        gain, offset = mixer * gain[:, None], tf.reduce_sum(mixer * offset[:, None], 2)
    return gain, offset + changed * draws.around_zero(seeds, "brightness", augment.brightness)


def recoloured(levels: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
    """Applies the result of `draw_colours` to [B, N, C]."""
    if gain.shape.rank == 2:
        return levels * gain[:, None] + offset[:, None]
    if not xla.available():
        return tf.matmul(levels, gain, transpose_b=True) + offset[:, None]
    planes = tf.unstack(levels, axis=2)  # spelled out, so that XLA fuses it with what follows
    return sum(plane[..., None] * gain[:, None, :, at] for at, plane in enumerate(planes)) + offset[:, None]


def blur_and_noise(pixels: Tensor, seeds: Tensor, augment: AugmentOptions, span: float) -> Tensor:
    """Returns [B, H, W, C] with blur and noise, as float32. `span` is the distance from black to white."""

    def one(sample: tuple[Tensor, Tensor]) -> Tensor:
        image, seed = tf.cast(sample[0], tf.float32), sample[1]
        if augment.blur:
            image = _blurred(image, draws.uniform(seed, "blur", 0, augment.blur), math.ceil(3 * augment.blur))
        if augment.noise:
            sigma = draws.uniform(seed, "noise", 0, augment.noise) * span * _changed_channels(image.shape[2])
            image += sigma * tf.random.stateless_normal(tf.shape(image), tf.stack([seed, 0]))
        return image

    return tf.ensure_shape(tf.map_fn(one, (pixels, seeds), fn_output_signature=tf.float32), pixels.shape)


def _blurred(image: Tensor, sigma: Tensor, radius: int) -> Tensor:
    distances = tf.range(-radius, radius + 1, dtype=tf.float32)
    weights = tf.unstack(tf.nn.softmax(-0.5 * tf.square(distances / tf.maximum(sigma, 1e-3))))
    for axis in (0, 1):
        # tf.pad cannot mirror by more than the image's own length.
        length = tf.shape(image)[axis]
        places = tf.range(-radius, length + radius) % (2 * length)
        padded = tf.gather(image, tf.minimum(places, 2 * length - 1 - places), axis=axis)
        views = (padded[(slice(None),) * axis + (slice(at, at + length),)] for at in range(len(weights)))
        image = tf.add_n([view * weight for view, weight in zip(views, weights, strict=True)])
    return image
