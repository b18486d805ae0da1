"""Stored pixels whose type does not say what black and white are."""

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests import foreign
from tests.reading import arrays, assert_spans, built, noise
from tfrec_cli import Augment, OptionError

WIDE = np.float32(100 + noise(0, 8, 8) % 51)
BRIGHTER = Augment(brightness=0.2)


@pytest.fixture
def shards(tmp_path):
    """Blank tiles come first, as at the edge of a scene."""
    return built(tmp_path, [WIDE * 0] * 20 + [WIDE * np.nan, WIDE], "tif")


@pytest.mark.parametrize("reader", [tfrec.load, tfrec.batches])
@pytest.mark.parametrize("options", [{"augment": BRIGHTER}, {"augment": Augment(noise=0.1)}, {"normalize": "signed"}])
def test_wide_floats_are_refused_before_anything_is_read(shards, reader, options):
    for source in (shards, shards.parent / "images"):
        with pytest.raises(OptionError, match=r"float32 values from about 100 to 150.*value_range=\(0, 150\)"):
            reader(source, **options)


def test_preview_refuses_them_with_an_option_that_works(shards, cli):
    arguments = ["preview", "--aug", shards, "-o", shards.parent / "sheet.png", "--count", "22"]
    assert "--value-range 0,150" in cli(*arguments, code=2).output
    assert "value_range = (0, 150)" in cli(*arguments, "--value-range", "0,150").output


def test_brightness_is_a_fraction_of_the_given_range(tmp_path):
    options = {"augment": BRIGHTER, "value_range": (0, 255), "normalize": "none", "repeat": True, "seed": 0}
    images = np.stack(arrays(tfrec.load(built(tmp_path, [WIDE], "tif"), **options).take(500)))
    assert_spans((images - WIDE)[:, 0, 0, 0], -51, 51)


def test_standardized_floats_need_no_range(tmp_path):
    stored = (WIDE - WIDE.mean()) / WIDE.std()
    (image,) = arrays(tfrec.load(built(tmp_path, [stored], "tif"), augment=BRIGHTER, seed=0))
    assert 0 < np.abs(image - stored).max() <= 0.2


def test_wide_integers_that_keep_their_scale_need_a_range_for_brightness(tmp_path):
    foreign.write(tmp_path / "data", [{"image": [1000] * 64, "height": 8, "width": 8}])
    with pytest.raises(OptionError, match="value_range"):
        tfrec.load(tmp_path, normalize="none", augment=BRIGHTER)
