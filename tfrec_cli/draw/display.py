"""Converts any pixel array to 8-bit RGB for display, and draws masks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfrec_cli.draw.colours import ClassColours

Rgb = NDArray[np.uint8]  # [height, width, 3]

TINT = 0.3  # the share of a class's colour inside its regions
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


def painted(ids: NDArray[Any], colours: ClassColours) -> Rgb:
    """Returns a mask of class ids, [H, W], in its classes' colours."""
    values, positions = np.unique(ids, return_inverse=True)
    table = np.array([colours.of_mask(int(value)) for value in values], np.uint8)
    return table[positions.reshape(ids.shape)]


def overlay(rgb: Rgb, paint: Rgb, fills: bool = True) -> Rgb:
    """Outlines the regions of a `painted` mask on `rgb`, and tints them if `fills`. Black is not drawn."""
    edge = np.zeros(paint.shape[:2], bool)
    for rows, edges in ((paint, edge), (paint.swapaxes(0, 1), edge.T)):
        differs = (rows[1:] != rows[:-1]).any(2)
        edges[1:] |= differs
        edges[:-1] |= differs
    strength = (np.where(edge, 1, TINT if fills else 0) * paint.any(2))[..., None]
    tinted: Rgb = np.rint(rgb * (1 - strength) + paint * strength).astype(np.uint8)
    return tinted
