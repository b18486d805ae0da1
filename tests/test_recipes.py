"""Runs docs/competitions.md and docs/training.md, and holds their results against the source files."""

import csv
from collections import Counter
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfrec_cli as tfrec
from tests.folders import SAMPLE_DATA, read_back
from tests.pages import ROOT, run_page, shapes_by_pillow
from tests.reading import arrays

COMPETITION = SAMPLE_DATA / "competition"
CLASSES = ["arrow", "boot", "flag"]  # red, green and blue


def rows(path):
    return {row["image_id"]: row for row in csv.DictReader(path.read_text().splitlines())}


def pixels(split, image_id):
    return np.float32(Image.open(COMPETITION / split / f"{image_id}.jpg")) / 127.5 - 1


def class_by_colour(image):
    return (image - image.mean(2, keepdims=True)).max((0, 1)).argmax()


def training_ids(dataset):
    """Names each picture of one epoch by the training file that it equals."""
    files = {image_id: pixels("train", image_id) for image_id in rows(COMPETITION / "train.csv")}
    return [min(files, key=lambda name: np.abs(files[name] - image).sum()) for image, _ in arrays(dataset.unbatch())]


def run_seeded(*arguments):
    keras.utils.set_random_seed(0)
    try:
        return run_page(*arguments)
    finally:
        tf.random.set_seed(None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("competition")


@pytest.fixture(scope="module")
def page(folder):
    return run_seeded("docs/competitions.md", folder)


@pytest.mark.training
def test_the_submission_names_each_test_image_with_its_class(page, folder):
    expected = {name: CLASSES[class_by_colour(pixels("test", name))] for name in rows(COMPETITION / "test.csv")}
    assert {name: row["label"] for name, row in rows(folder / "submission.csv").items()} == expected


@pytest.mark.training
def test_the_regression_uses_both_the_image_and_the_age(page):
    test = rows(COMPETITION / "test.csv").items()
    scores = np.array([page["predicted"][name] for name, _ in test])
    shapes = np.array([class_by_colour(pixels("test", name)) for name, _ in test])
    ages = np.array([int(row["age"]) / 20 for _, row in test])
    # A model that lacked either input would be off by at least the spread of that input's part of the score.
    assert np.sqrt(np.mean((scores - shapes - ages) ** 2)) < 0.7 * min(shapes.std(), ages.std())


@pytest.mark.training
def test_folds_divide_the_patients(page, folder):
    table = rows(COMPETITION / "train.csv")
    folds = [
        [Path(record["filename"].decode()).stem for record in read_back(folder / "shards/folds", fold)]
        for fold in page["folds"]
    ]
    assert sorted(name for fold in folds for name in fold) == sorted(table)
    assert sum(len({table[name]["patient_id"] for name in fold}) for fold in folds) == 20
    assert sorted(training_ids(page["fitting"])) == sorted(folds[0] + folds[1])
    assert training_ids(page["held_out"]) == folds[2]
    assert np.mean(page["accuracies"]) > 0.85  # the commonest class alone gives 0.64


@pytest.mark.training
def test_the_tenth_is_the_same_in_every_epoch_and_run(page, folder):
    first, second = training_ids(page["tenth"]), training_ids(page["tenth"])
    assert len(set(first)) == 8 and set(first) == set(second) and first != second
    other_run = tfrec.load(folder / "shards/labels", split="train", shard=(0, 10), seed=1, x="filename", y=None)
    assert {Path(name.decode()).stem for name in other_run.as_numpy_iterator()} == set(first)


@pytest.mark.training
def test_weighted_classes_count_equally(page):
    counts = Counter(row["label"] for row in rows(COMPETITION / "train.csv").values())
    assert [page["class_weight"][index] * counts[name] for index, name in enumerate(CLASSES)] == pytest.approx(
        [80 / 3] * 3
    )
    images = np.stack([pixels("test", name) for name in rows(COMPETITION / "test.csv")])
    assert np.argmax(page["weighted"](images), 1).tolist() == [class_by_colour(image) for image in images]


@pytest.mark.training
def test_stitched_tiles_give_the_whole_masks(page):
    assert len(page["stitched"]) == 6
    for filename, stitched in page["stitched"].items():
        mask = np.asarray(Image.open(SAMPLE_DATA / "pairs/masks" / f"{Path(filename).stem}.png"))
        assert np.mean(stitched == mask) > 0.97  # background alone gives about 0.85


@pytest.mark.training
def test_fine_tuning_feeds_the_models_range_and_trains_all_but_batch_normalization(tmp_path):
    names = run_seeded("docs/training.md", tmp_path, "Fine-tune")
    images, _ = shapes_by_pillow(tmp_path / "shards", 96)
    expected = keras.applications.mobilenet.preprocess_input((images + 1) * 127.5)
    assert np.abs(np.concatenate([batch for batch, _ in arrays(names["val"])]) - expected).mean() < 0.02
    trained = {weight.name for weight in names["model"].trainable_weights}
    assert trained == {"kernel", "bias"} and len(names["model"].trainable_weights) == 27 + 2
    assert names["model"].optimizer.iterations == 2 * 8


@pytest.mark.parametrize(
    ("normalize", "modules"),
    [
        ("none", "efficientnet efficientnet_v2 convnext mobilenet_v3"),
        ("signed", "mobilenet mobilenet_v2 resnet_v2 inception_v3 inception_resnet_v2 xception nasnet"),
        ("imagenet", "densenet"),
    ],
)
def test_the_table_of_ranges_agrees_with_keras(normalize, modules):
    table = (ROOT / "docs/training.md").read_text("utf-8").lower().splitlines()
    (row,) = (line for line in table if line.endswith(f'`normalize="{normalize}"` |'))
    assert row.split("|")[1].strip().split(", ") == modules.replace("_", "").split()
    path = SAMPLE_DATA / "pairs/masks/scene_00.png"
    (image,) = tfrec.load([path], channels=3, normalize=normalize)
    for module in modules.split():
        expected = getattr(keras.applications, module).preprocess_input(np.float32(Image.open(path).convert("RGB")))
        np.testing.assert_allclose(image, expected, atol=1e-4)


@pytest.mark.skipif(not hasattr(keras.layers, "CutMix"), reason="Keras has all three layers from 3.9")
def test_keras_layers_mix_pixels_and_labels_alike(tmp_path):
    names = run_seeded("docs/training.md", tmp_path, "MixUp")
    images, labels = (np.concatenate(part) for part in zip(*arrays(names["train"]), strict=True))
    flat = images.reshape(len(images), -1)

    mixed, soft = next(names["mix_up"].as_numpy_iterator())
    shares = np.linalg.lstsq(flat.T, mixed.reshape(16, -1).T)[0].T
    assert soft.max(1).min() < 0.9
    np.testing.assert_allclose(shares @ labels, soft, atol=1e-3)

    mixed, soft = next(names["cut_mix"].as_numpy_iterator())
    shares = (mixed[:, None] == images).all(4).mean((2, 3))
    shares[shares < np.sort(shares)[:, -2:-1]] = 0  # other pictures share a pixel only by chance
    assert soft.max(1).min() < 0.9
    np.testing.assert_allclose(shares @ labels, soft, atol=0.1)  # Keras counts the box before it is rounded to pixels

    varied, same = (np.concatenate(part) for part in zip(*arrays(names["varied"]), strict=True))
    assert varied.shape == images.shape and varied.min() >= 0 and 0.5 < varied.max() < 1.001
    assert np.array_equal(same.sum(0), [32] * 4)
    assert np.mean([np.abs(images - image).mean((1, 2, 3)).min() > 0.005 for image in varied]) > 0.5


def test_each_box_of_a_detectors_batch_holds_its_shape(tmp_path):
    names = run_seeded("docs/training.md", tmp_path, "Feed a detector")
    images, boxes, labels = (
        each.numpy() for each in (names["images"], *map(names["objects"].get, ("boxes", "labels")))
    )
    assert (names["detections"].class_names, boxes.shape, labels.max()) == (CLASSES, (8, 3, 4), 2)
    for sample, row in zip(*np.nonzero(labels >= 0), strict=True):
        top, left, bottom, right = np.rint(boxes[sample, row]).astype(int)
        assert class_by_colour(images[sample, top:bottom, left:right]) == labels[sample, row]
