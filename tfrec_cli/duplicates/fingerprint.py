"""A picture's fingerprint is a tiny grey thumbnail, which resizing and recompression barely change."""

from functools import cache

import numpy as np

from tfrec_cli.images.channels import to_channels
from tfrec_cli.images.decode import decode
from tfrec_cli.images.header import Array, Header

SIDE = 16
FINGERPRINT = np.dtype([("thumbnail", np.uint8, (SIDE, SIDE)), ("short_side", "<u2")])  # the side stops at 65,535
_DECODED_SIDE = 40  # a JPEG that is decoded smaller than this aliases in the thumbnail
_SMALL_SIDE = 64  # up to this, handing a picture to Pillow takes several times as long as resizing it
_WEIGHT_STEPS = 2**16  # weights are multiples of its inverse, so their sums are exact on every machine


def fingerprint_file(data: bytes, header: Header) -> bytes:
    """Returns the fingerprint of the upright picture. It raises BadImage wherever `images.decode.check` would."""
    if header.format != "jpeg":
        return fingerprint_pixels(decode(data, header), header.alpha)
    grey = decode(data, header._replace(channels=1), (_DECODED_SIDE, _DECODED_SIDE))[..., 0]
    # A reduced JPEG's size is rounded up, so the picture ends inside its last row and column.
    ratio = round(max(header.size) / max(grey.shape))
    return _packed(_thumbnail(grey, header.size[0] / ratio, header.size[1] / ratio), header.size)


def fingerprint_pixels(pixels: Array, alpha: bool = False) -> bytes:
    """Takes [height, width, channels] of any type."""
    size, colours = pixels.shape[:2], pixels.shape[2] - alpha
    if pixels.dtype == np.uint8 and colours in (1, 3):
        return _packed(_thumbnail(to_channels(pixels, alpha, 1)[..., 0], *size), size)
    # Such values have no known range. The thumbnail's own is used, which a few extreme pixels barely move.
    with np.errstate(all="ignore"):
        mean = pixels[..., :colours].mean(axis=2, dtype=np.float32)
        levels = _thumbnail(np.nan_to_num(mean, copy=False, posinf=0, neginf=0), *size)
        return _packed(np.rint((levels - levels.min()) / (np.ptp(levels) or 1) * 255).astype(np.uint8), size)


def _thumbnail(grey: Array, height: float, width: float) -> Array:
    if grey.dtype == np.uint8 and grey.shape == (height, width) and max(height, width) <= _SMALL_SIDE:
        levels = _weights(grey.shape[0]).dot(grey.astype(float)).dot(_weights(grey.shape[1]).T)
        return np.asarray(levels.round().astype(np.uint8))
    from PIL import Image

    box = 0, 0, min(width, grey.shape[1]), min(height, grey.shape[0])
    return np.asarray(Image.fromarray(grey).resize((SIDE, SIDE), Image.Resampling.BILINEAR, box))


@cache
def _weights(length: int) -> Array:
    """Returns the [SIDE, length] matrix of Pillow's bilinear filter."""
    scale = length / SIDE
    offsets = (np.arange(SIDE)[:, None] + 0.5) * scale - (np.arange(length) + 0.5)
    weights = np.maximum(1 - np.abs(offsets) / max(scale, 1), 0)
    return np.asarray(np.rint(weights / weights.sum(axis=1, keepdims=True) * _WEIGHT_STEPS) / _WEIGHT_STEPS)


def _packed(thumbnail: Array, size: tuple[int, ...]) -> bytes:
    return thumbnail.tobytes() + min(*size, 65535).to_bytes(2, "little")
