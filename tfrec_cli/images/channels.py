"""Converts one file's channels to the dataset's."""

import numpy as np

from tfrec_cli.images.header import Array, Header


def can_convert(header: Header, channels: int) -> bool:
    """Grey and RGB, with or without alpha, convert into each other. Other bands have no known meaning."""
    return header.channels == channels or (header.channels - header.alpha in (1, 3) and channels <= 4)


def to_channels(pixels: Array, alpha: bool, channels: int) -> Array:
    """Converts to 1 (grey), 2 (grey with alpha), 3 (RGB) or 4 (RGBA). Dropped alpha is composited onto white."""
    if pixels.shape[2] == channels:
        return pixels
    top = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    colour, opacity = (pixels[..., :-1], pixels[..., -1:]) if alpha else (pixels, None)
    if opacity is not None and channels in (1, 3) and opacity.min() < top:
        colour = _onto_white(colour, opacity, top)
    if colour.shape[2] == 3 and channels <= 2:
        colour = _grey(colour)
    elif colour.shape[2] == 1 and channels >= 3:
        colour = np.dstack([colour] * 3)
    if channels in (1, 3):
        return colour
    return np.dstack([colour, np.full_like(colour[..., :1], top) if opacity is None else opacity])


def _onto_white(colour: Array, opacity: Array, top: int) -> Array:
    if colour.dtype.kind == "f":
        return np.asarray(1 - (1 - colour) * opacity)
    ink = (top - colour).astype(f"u{2 * colour.itemsize}")
    ink *= opacity
    ink += top // 2
    ink //= top
    return np.asarray(top - ink.astype(colour.dtype))


def _grey(rgb: Array) -> Array:
    """Returns ITU-R 601 luma."""
    import cv2

    return cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY)[..., None]
