"""Datasets of format version 1, which every later tfrec must open. The folders beside this file never change."""

from pathlib import Path

import numpy as np
import pytest

import tfrec_cli as tfrec

HERE = Path(__file__).parent


@pytest.mark.parametrize(("name", "records"), [("classes", 3), ("pairs", 1)])
def test_they_are_whole(name, records):
    report = tfrec.inspect(HERE / name)
    assert (report.ok, report.records, tfrec.info(HERE / name).records) == (True, records, records)


@pytest.mark.parametrize(("split", "expected"), [("train", [(10, "cat"), (200, "dog")]), ("val", [(30, "dog")])])
def test_labelled_images_load(split, expected):
    samples = tfrec.load(HERE / "classes", split=split, dtype="uint8", shuffle=False)
    for (image, label), (level, name) in zip(samples, expected, strict=True):
        np.testing.assert_array_equal(image, np.full((8, 12, 3), level))
        assert tfrec.info(HERE / "classes").classes[int(label)] == name


def test_raw_gzip_pairs_load():
    ((image, mask),) = tfrec.load(HERE / "pairs", dtype="uint8")
    np.testing.assert_array_equal(image, np.full((8, 12, 3), 70))
    np.testing.assert_array_equal(mask[..., 0], [[0] * 4 + [2] * 4 + [255] * 4] * 8)
    assert tfrec.info(HERE / "pairs").ignore_value == 255
