"""Resizing, padding and tiling, the same for an image, its mask and its target."""

from typing import NamedTuple

import numpy as np

from tfrec_cli.images.header import Array, Size


class Transform(NamedTuple):
    """Resizes a picture to `scaled`, then cuts a window from it. Where the window sticks out, it is padded."""

    scaled: Size
    corner: Size  # the window's top and left; negative in padding
    size: Size

    def times(self, factor: int) -> "Transform":
        return Transform._make((rows * factor, columns * factor) for rows, columns in self)

    @property
    def pads(self) -> bool:
        return self.scaled[0] < self.size[0] or self.scaled[1] < self.size[1]


def resizing(size: Size, resize: Size | None, fit: str, max_side: int | None) -> Transform | None:
    """Returns the transform that these options give a picture, or None if they leave it as it is."""
    if resize and fit == "stretch":
        scaled = resize
    else:
        factor = min(1, max_side / max(size)) if max_side else 1
        if resize:
            factor = (max if fit == "crop" else min)(resize[0] / size[0], resize[1] / size[1])
        scaled = max(1, round(size[0] * factor)), max(1, round(size[1] * factor))
    window = resize or scaled
    top, left = (int((have - want) / 2) for have, want in zip(scaled, window, strict=True))
    return None if size == scaled == window else Transform(scaled, (top, left), window)


def tiling(size: Size, tile: Size, overlap: int) -> list[Transform]:
    """Returns the tiles row by row. The last of a row or column moves back to end at the edge."""
    rows, columns = (
        [*range(0, length - side, side - overlap), max(0, length - side)]
        for length, side in zip(size, tile, strict=True)
    )
    return [Transform(size, (y, x), tile) for y in rows for x in columns]


def transform_image(pixels: Array, transform: Transform) -> Array:
    return _window(_resize(pixels, transform.scaled), transform, 0)


def transform_mask(ids: Array, transform: Transform, fill: int) -> Array:
    return _window(resize_nearest(ids, transform.scaled), transform, fill)


def resize_nearest(ids: Array, size: Size) -> Array:
    """Each new pixel takes the id under its centre, so a mask stays on its resized image."""
    for axis, new in enumerate(size):
        if (old := ids.shape[axis]) != new:
            ids = ids.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
    return ids


def _resize(pixels: Array, size: Size) -> Array:
    if pixels.shape[:2] == size:
        return pixels
    import cv2

    if pixels.shape[2] > 4:  # more than OpenCV's area filter takes
        return np.dstack([_resize(pixels[..., band : band + 4], size) for band in range(0, pixels.shape[2], 4)])
    # The area filter antialiases only if neither side grows, so shrinking and growing are two steps.
    shrunk = min(size[0], pixels.shape[0]), min(size[1], pixels.shape[1])
    for (height, width), method in ((shrunk, cv2.INTER_AREA), (size, cv2.INTER_LINEAR)):
        if pixels.shape[:2] != (height, width):
            pixels = cv2.resize(np.ascontiguousarray(pixels), (width, height), interpolation=method)
    return np.atleast_3d(pixels)


def _window(pixels: Array, transform: Transform, fill: int) -> Array:
    (top, left), (height, width) = transform.corner, transform.size
    part = pixels[max(top, 0) : top + height, max(left, 0) : left + width]
    if part.shape[:2] == transform.size:
        return part
    padded = np.full((height, width, part.shape[2]), fill, part.dtype)
    padded[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return padded
