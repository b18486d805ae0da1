"""Converts any pixel array to 8-bit RGB for display, colours classes, and draws masks as overlays."""

import colorsys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfrec_cli.images.header import Colour

Rgb = NDArray[np.uint8]  # [height, width, 3]

IGNORED_COLOUR: Colour = (255, 255, 255)
_GOLDEN_TURN = 0.6180339887
_OVERLAY_STRENGTH, _OUTLINE_STRENGTH = 0.45, 0.9
_MOST_SAMPLED = 250_000  # pixels that a display range is taken from


def _shown_bands(pixels: NDArray[Any]) -> NDArray[Any]:
    """Returns one band or three. A fourth may be alpha or infrared, so it is never applied."""
    pixels = np.atleast_3d(pixels)
    return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]


def display_range(pixels: NDArray[Any]) -> tuple[float, float]:
    """Returns the values to show as black and white. All but 8-bit pixels are stretched, ignoring outliers."""
    if pixels.dtype == np.uint8:
        return 0.0, 255.0
    step = 1 + int((pixels.shape[0] * pixels.shape[1] / _MOST_SAMPLED) ** 0.5)
    values = _shown_bands(pixels)[::step, ::step].astype(np.float64)
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 1.0
    for spared in (0.5, 0):
        low, high = np.percentile(values, [spared, 100 - spared])
        if low < high:
            return float(low), float(high)
    return float(low) - abs(float(low)) - 1, float(low) + abs(float(low)) + 1  # flat: mid-grey


def to_rgb(pixels: NDArray[Any], limits: tuple[float, float] | None = None) -> Rgb:
    """Converts [H, W] or [H, W, C] of any numeric type to RGB. `limits` defaults to `display_range`."""
    low, high = limits or display_range(pixels)
    bands = _shown_bands(pixels)
    if bands.dtype != np.uint8 or (low, high) != (0, 255):
        levels = (np.nan_to_num(bands.astype(np.float64), nan=low).clip(low, high) - low) / (high - low)
        bands = np.rint(levels * 255).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(bands, (*bands.shape[:2], 3)))


def class_colour(value: int, colours: Sequence[Colour] | None = None, ignore_value: int | None = None) -> Colour:
    """Returns the dataset's own colour for a class id, or else one that stands apart from its neighbours'."""
    if value == ignore_value:
        return IGNORED_COLOUR
    if colours and 0 <= value < len(colours):
        return colours[value]
    if value == 0:
        return (0, 0, 0)
    hue = (value - 1) * _GOLDEN_TURN % 1
    saturation, brightness = ((0.95, 1.0), (0.9, 0.75), (0.5, 1.0))[(value - 1) // 5 % 3]
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, saturation, brightness))
    return red, green, blue


def overlay(
    rgb: Rgb, mask: NDArray[Any], colours: Sequence[Colour] | None = None, ignore_value: int | None = None
) -> Rgb:
    """Tints `rgb` by a mask of class ids of the same size, [H, W] or [H, W, 1], and outlines its regions.

    A black class, usually the background, is left as it is.
    """
    ids = np.atleast_3d(mask)[..., 0]
    values, positions = np.unique(ids, return_inverse=True)
    table = np.array([class_colour(int(value), colours, ignore_value) for value in values], np.float32)
    edge = np.zeros(ids.shape, bool)
    for rows, edges in ((ids, edge), (ids.T, edge.T)):
        differs = rows[1:] != rows[:-1]
        edges[1:] |= differs
        edges[:-1] |= differs
    tints = table[positions.reshape(ids.shape)]
    strength = (np.where(edge, _OUTLINE_STRENGTH, _OVERLAY_STRENGTH) * tints.any(2))[..., None]
    tinted: Rgb = np.rint(rgb * (1 - strength) + tints * strength).astype(np.uint8)
    return tinted
