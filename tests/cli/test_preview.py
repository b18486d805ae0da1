import subprocess
import sys
from dataclasses import fields, replace

import numpy as np
import pytest
from PIL import Image

import tfrec_cli as tfrec
from tests import foreign
from tests.folders import SAMPLE_DATA
from tests.reading import built, numbered
from tfrec_cli import Augment


def printed_augment(result):
    return eval(result.stdout.split("augment = ")[1], {"tfrec": tfrec})


def test_field_options_override_the_standard_or_start_from_nothing(cli, tmp_path):
    common = "preview", numbered(tmp_path, 2), "-o", tmp_path / "out.png"
    result = cli(*common, "--aug", "--contrast", "0.5,1.5", "--no-flip-left-right")
    assert printed_augment(result) == replace(Augment.standard(), contrast=(0.5, 1.5), flip_left_right=False)
    assert printed_augment(cli(*common, "--crop", "2x3", "--size", "4x4")) == Augment(crop=(2, 3))
    assert "Augment" not in cli(*common).stdout


def test_twelve_bit_images_are_augmented_on_their_own_scale(cli, tmp_path):
    shards = built(tmp_path, [foreign.photo(0, channels=1).astype(np.uint16) * 16], "tif")
    result = cli("preview", shards, "--brightness", "0.1", "-o", tmp_path / "out.png")
    assert "value_range = (0, 4095)" in result.stdout
    cells = np.asarray(Image.open(tmp_path / "out.png"))[25:73, 8 : 8 + 5 * 68].reshape(48, 5, 68, 3)[:, :, :64]
    assert cells.std((0, 2, 3)).min() > 30


def test_every_field_has_an_option(cli):
    text = cli("preview", "--help").stdout
    assert all(f"--{field.name.replace('_', '-')} " in text for field in fields(Augment))


@pytest.mark.parametrize("words", [("--zoom", "0.8,1.2"), ("--zoom", "much"), ("--size", "1x2x3"), ("--masks", "m")])
def test_bad_options_are_usage_errors(cli, tmp_path, words):
    assert words[0][2:] in cli("preview", numbered(tmp_path, 2), *words, code=2).stderr


def test_records_without_pictures_or_with_a_broken_one_are_an_error(cli, tmp_path):
    assert "no image" in cli("preview", foreign.write(tmp_path / "a", [{"age": 3}]), code=1).stderr
    records = [{"image": data} for data in (foreign.encode(foreign.photo(0)), b"junk")]
    assert "inspect --deep" in cli("preview", foreign.write(tmp_path / "b", records), code=1).stderr


def test_no_line_from_tensorflow_reaches_the_user(tmp_path):
    words = "preview", "--aug", SAMPLE_DATA / "pairs/images", "--masks", SAMPLE_DATA / "pairs/masks", "--count", "2"
    run = subprocess.run([sys.executable, "-m", "tfrec_cli", *words], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.startswith("Wrote preview.png: 2 samples, each with 4 variants.")
    assert Image.open(tmp_path / "preview.png").width > 5 * 168
