"""Datasets of format version 1, which every later tfrec must open. The folders beside this file never change."""

from pathlib import Path

import numpy as np
import pytest

import tfrec_cli as tfrec

HERE = Path(__file__).parent
MASK = np.array([[0] * 4 + [2] * 4 + [255] * 4] * 8)
STREET = ["sky", "road", "car"]


def ramp(start, shape=(8, 12, 3)):
    """The pixels of the source files."""
    return start + np.arange(np.prod(shape)).reshape(shape) % 200


def loaded(name):
    return list(tfrec.load(HERE / name, dtype="uint8", shuffle=False).as_numpy_iterator())


@pytest.mark.parametrize(
    ("name", "task", "layout", "records", "classes"),
    [
        ("classes", "classification", "default", 3, ["cat", "dog"]),
        ("pairs", "segmentation", "default", 1, ["0", "1", "2"]),
        ("multilabel", "multilabel", "default", 3, ["bird", "cat", "dog"]),
        ("targets", "image_to_image", "default", 2, None),
        ("tiles", "segmentation", "default", 4, STREET),
        ("tf_models_classes", "classification", "tf-models", 2, ["cat", "dog"]),
        ("tf_models_pairs", "segmentation", "tf-models", 1, STREET),
    ],
)
def test_they_are_whole(name, task, layout, records, classes):
    report, info = tfrec.inspect(HERE / name), tfrec.info(HERE / name)
    assert (report.ok, report.verified, report.records, report.classes) == (True, True, records, classes)
    assert (info.task, info.layout, info.records, info.classes) == (task, layout, records, classes)


@pytest.mark.parametrize(("name", "counts"), [("multilabel", [2, 1, 2]), ("tf_models_classes", [1, 1])])
def test_labels_are_counted(name, counts):
    assert tfrec.inspect(HERE / name).class_counts == {"train": dict(enumerate(counts))}
    assert tfrec.info(HERE / name).splits["train"].class_counts == counts


@pytest.mark.parametrize(
    ("name", "pixels"), [("tiles", {0: 48, 2: 96, 255: 48}), ("tf_models_pairs", {0: 32, 2: 32, 255: 32})]
)
def test_mask_pixels_are_counted(name, pixels):
    info = tfrec.info(HERE / name)
    assert tfrec.inspect(HERE / name).mask_pixels == {"train": pixels}
    assert (info.splits["train"].mask_pixels, info.ignore_value) == (pixels, 255)


@pytest.mark.parametrize(("split", "expected"), [("train", [(10, "cat"), (200, "dog")]), ("val", [(30, "dog")])])
def test_labelled_images_load(split, expected):
    samples = tfrec.load(HERE / "classes", split=split, dtype="uint8", shuffle=False)
    for (image, label), (level, name) in zip(samples, expected, strict=True):
        np.testing.assert_array_equal(image, np.full((8, 12, 3), level))
        assert tfrec.info(HERE / "classes").classes[int(label)] == name


def test_raw_gzip_pairs_load():
    ((image, mask),) = tfrec.load(HERE / "pairs", dtype="uint8")
    np.testing.assert_array_equal(image, np.full((8, 12, 3), 70))
    np.testing.assert_array_equal(mask[..., 0], MASK)
    assert tfrec.info(HERE / "pairs").ignore_value == 255


def test_several_labels_load_as_multi_hot_vectors():
    images, labels = zip(*loaded("multilabel"), strict=True)
    np.testing.assert_array_equal(images, [ramp(0), ramp(20), ramp(40)])
    np.testing.assert_array_equal(labels, [[0, 1, 1], [1, 0, 0], [1, 0, 1]])


def test_grey_targets_load_at_twice_their_images_size():
    images, targets = zip(*loaded("targets"), strict=True)
    np.testing.assert_array_equal(images, [ramp(0, (4, 6, 3)), ramp(20, (4, 6, 3))])
    np.testing.assert_array_equal(targets, [ramp(30, (8, 12, 1)), ramp(50, (8, 12, 1))])
    for target in (tfrec.info(HERE / "targets").target, tfrec.inspect(HERE / "targets").pictures["target"]):
        assert (target.size.max_height, target.size.max_width) == (8, 12)


def test_tiles_load_and_keep_their_corners():
    for (image, mask), (y, x) in zip(loaded("tiles"), [(0, 0), (0, 4), (2, 0), (2, 4)], strict=True):
        np.testing.assert_array_equal(image, ramp(0)[y : y + 6, x : x + 8])
        np.testing.assert_array_equal(mask[..., 0], MASK[y : y + 6, x : x + 8])
    features = tfrec.inspect(HERE / "tiles").features
    assert (features["tile_y"].range, features["tile_x"].range) == ((0, 2), (0, 4))


def test_tf_models_labels_load():
    images, labels = zip(*loaded("tf_models_classes"), strict=True)
    np.testing.assert_array_equal(images, [np.full((8, 12, 3), 10), np.full((8, 12, 3), 200)])
    assert labels == (0, 1)


def test_tf_models_masks_load():
    ((image, mask),) = loaded("tf_models_pairs")
    np.testing.assert_array_equal(image, ramp(0))
    np.testing.assert_array_equal(mask[..., 0], MASK)
