import numpy as np
import pytest

from tfrec_cli.draw.display import overlay, to_rgb

RAMP = np.linspace(0, 1, 1000).reshape(20, 50, 1)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 9])
def test_bytes_are_shown_as_they_are(channels):
    pixels = np.random.default_rng(0).integers(50, 99, (4, 5, channels), np.uint8)
    assert np.array_equal(to_rgb(pixels), pixels[..., [0, 1, 2] if channels > 2 else [0, 0, 0]])


@pytest.mark.parametrize("pixels", [(RAMP * 4095).astype(np.uint16), RAMP * 1e-6, RAMP * 900 - 400])
def test_other_types_are_stretched(pixels):
    assert np.abs(to_rgb(pixels) - RAMP * 255).max() < 3


def test_outliers_and_missing_values_do_not_flatten_the_rest():
    pixels = RAMP.copy()
    pixels[0, :3, 0] = np.nan, np.inf, -1e30
    assert np.abs(to_rgb(pixels) - RAMP * 255)[1:].max() < 3
    assert to_rgb(np.full((2, 2), np.nan)).max() == 0 and np.ptp(to_rgb(np.ones((2, 2)))) == 0


def test_an_overlay_tints_regions_and_outlines_them():
    grey, paint = np.full((1, 4, 3), 100, np.uint8), np.uint8([[(0, 0, 0), *[(200, 100, 0)] * 3]])
    assert overlay(grey, paint)[0].tolist() == [[100, 100, 100], [200, 100, 0], [130, 100, 70], [130, 100, 70]]
    assert overlay(grey, paint, fills=False)[0].tolist() == [[100, 100, 100], [200, 100, 0], *[[100, 100, 100]] * 2]
