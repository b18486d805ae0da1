"""A picture's fingerprint is a tiny grey thumbnail, which resizing and recompression barely change."""

import numpy as np

from tfrec_cli.images.channels import to_channels
from tfrec_cli.images.decode import decode
from tfrec_cli.images.header import Array, Header

SIDE = 16
FINGERPRINT = np.dtype([("thumbnail", np.uint8, (SIDE, SIDE)), ("short_side", np.uint8)])  # the side stops at 255
_DECODED_SIDE = 40  # a JPEG that is decoded smaller than this aliases in the thumbnail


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
    from PIL import Image

    box = 0, 0, min(width, grey.shape[1]), min(height, grey.shape[0])
    return np.asarray(Image.fromarray(grey).resize((SIDE, SIDE), Image.Resampling.BILINEAR, box))


def _packed(thumbnail: Array, size: tuple[int, ...]) -> bytes:
    return thumbnail.tobytes() + bytes([min(*size, 255)])
