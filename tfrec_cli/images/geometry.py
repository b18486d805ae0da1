"""Resizing, padding and tiling, the same for an image, its mask and its target."""

from typing import NamedTuple

import numpy as np

from tfrec_cli.images.header import Array, Size


class Placement(NamedTuple):
    """A picture is resized to `scaled`, then centred on `canvas`, which crops or pads it."""

    scaled: Size
    canvas: Size

    def times(self, factor: int) -> "Placement":
        (height, width), (rows, columns) = self
        return Placement((height * factor, width * factor), (rows * factor, columns * factor))

    @property
    def pads(self) -> bool:
        return self.scaled[0] < self.canvas[0] or self.scaled[1] < self.canvas[1]


def placement(size: Size, resize: Size | None, fit: str, max_side: int | None) -> Placement:
    if resize and fit == "stretch":
        return Placement(resize, resize)
    if resize:
        factor = (max if fit == "crop" else min)(resize[0] / size[0], resize[1] / size[1])
    else:
        factor = min(1, max_side / max(size)) if max_side else 1
    scaled = max(1, round(size[0] * factor)), max(1, round(size[1] * factor))
    return Placement(scaled, resize or scaled)


def place_image(pixels: Array, where: Placement) -> Array:
    return _centre(_resize(pixels, where.scaled), where.canvas, 0)


def place_mask(ids: Array, where: Placement, fill: int) -> Array:
    """Each new pixel takes the id under its centre, so the mask stays on the resized image."""
    for axis, new in enumerate(where.scaled):
        if (old := ids.shape[axis]) != new:
            ids = ids.take((2 * np.arange(new) + 1) * old // (2 * new), axis)
    return _centre(ids, where.canvas, fill)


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


def _centre(pixels: Array, canvas: Size, fill: int) -> Array:
    top, left = (max(0, (have - want) // 2) for have, want in zip(pixels.shape, canvas, strict=False))
    pixels = pixels[top : top + canvas[0], left : left + canvas[1]]
    return _pad(pixels, canvas, ((canvas[0] - pixels.shape[0]) // 2, (canvas[1] - pixels.shape[1]) // 2), fill)


def _pad(pixels: Array, canvas: Size, corner: Size, fill: int) -> Array:
    if pixels.shape[:2] == canvas:
        return pixels
    padded = np.full((*canvas, pixels.shape[2]), fill, pixels.dtype)
    padded[corner[0] : corner[0] + pixels.shape[0], corner[1] : corner[1] + pixels.shape[1]] = pixels
    return padded


def tile_corners(size: Size, tile: Size, overlap: int) -> list[Size]:
    """Row by row. The last tile of a row or column moves back to end at the edge, so none needs padding."""
    rows, columns = (
        [*range(0, length - side, side - overlap), max(0, length - side)]
        for length, side in zip(size, tile, strict=True)
    )
    return [(y, x) for y in rows for x in columns]


def cut_tile(pixels: Array, corner: Size, tile: Size, fill: int = 0) -> Array:
    """A picture smaller than the tile is padded below and to the right."""
    return _pad(pixels[corner[0] : corner[0] + tile[0], corner[1] : corner[1] + tile[1]], tile, (0, 0), fill)
