"""Datasets that tfrec 0.2.0 wrote, which every later tfrec must open. The folders beside this file never change."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tfrec_cli as tfrec
from tests.folders import manifest_of, put, read_back
from tests.format_v2.sources import BOXES, CLASSES, OPTIONS, ROWS, mask, pixels

HERE = Path(__file__).parent
DIVIDED = {"train": [0, 1, 4, 5, 8, 9], "val": [2, 3, 6, 7, 10, 11]}
BOX_LAYOUTS = ["boxes", "tf_models_boxes"]


@pytest.fixture(params=["as written", "repacked"])
def dataset(request, tmp_path):
    """Gives a dataset's folder by its name, so that each test also holds for what `repack` makes of it."""

    def folder(name):
        if request.param == "as written":
            return HERE / name
        tfrec.repack(HERE / name, tmp_path / "repacked", compression="gzip")
        return tmp_path / "repacked"

    return folder


def loaded(folder, split="train", **options):
    """Returns {the number in a file's name: its sample}."""
    samples = tfrec.load(folder, split=split, normalize="none", with_filenames=True, **options).as_numpy_iterator()
    return {int(Path(name.decode()).stem): sample for *sample, name in samples}


def extracted(folder, out, table="labels.csv"):
    """Returns (the picture's number, the row) for each row of a table, having checked the picture's pixels."""
    tfrec.extract(folder, out)
    rows = [(int(Path(row["path"]).stem), row) for row in csv.DictReader((out / table).read_text("utf-8").splitlines())]
    for number, row in rows:
        assert_holds(out / row["path"], pixels(number))
    return sorted(rows, key=lambda pair: pair[0])


def assert_holds(path, expected):
    np.testing.assert_array_equal(np.atleast_3d(Image.open(path)), expected)


def test_they_have_the_versions_that_were_written():
    versions = {name: manifest_of(HERE / name)["format_version"] for name in OPTIONS}
    assert versions == dict.fromkeys(OPTIONS, 2) | {"divided": 1}  # a digests file does not raise the version


@pytest.mark.parametrize(
    ("name", "task", "layout", "splits", "classes"),
    [
        ("boxes", "detection", "default", {"train": 3, "val": 1}, CLASSES),
        ("tf_models_boxes", "detection", "tf-models", {"train": 3, "val": 1}, CLASSES),
        ("regression", "regression", "default", {"train": 3}, None),
        ("further", "segmentation", "default", {"train": 2}, ["0", "1", "2"]),
        ("unlabelled_split", "classification", "default", {"train": 4, "test": 2}, CLASSES),
        ("divided", "classification", "default", {"train": 6, "val": 6}, CLASSES),
    ],
)
def test_they_are_whole(dataset, name, task, layout, splits, classes):
    report, info = tfrec.inspect(folder := dataset(name)), tfrec.info(folder)
    stored_classes = ["background", *classes] if layout == "tf-models" else classes  # its boxes count from 1
    assert (report.ok, report.verified, report.classes) == (True, True, stored_classes)
    assert (info.task, info.layout, info.classes) == (task, layout, classes)
    for described in (report, info):
        assert {name: split.records for name, split in described.splits.items()} == splits


@pytest.mark.parametrize("name", BOX_LAYOUTS)
def test_boxes_load_without_crowds_and_are_counted_with_them(dataset, name):
    folder = dataset(name)
    for split, pictures in BOXES.items():
        samples = loaded(folder, split, box_format="xyxy")
        assert samples.keys() == pictures.keys()
        for number, (image, objects) in samples.items():
            np.testing.assert_array_equal(image, pixels(number))
            rows = np.column_stack([objects["labels"], objects["boxes"]]).tolist()
            expected = [box for *box, is_crowd in pictures[number] if not is_crowd]
            assert rows == expected + [[-1] * 5] * (2 - len(expected))
    report = tfrec.inspect(folder)
    for split, counts in {"train": {"cat": 2, "dog": 2}, "val": {"dog": 1}}.items():
        assert {report.classes[label]: count for label, count in report.class_counts[split].items()} == counts
    assert report.images_without_boxes["train"] == 1


@pytest.mark.parametrize("name", BOX_LAYOUTS)
def test_boxes_extract_with_crowds(dataset, name, tmp_path):
    boxes = {}
    for number, row in extracted(dataset(name), tmp_path / "out", "boxes.csv"):
        found = boxes.setdefault(row["split"], {}).setdefault(number, [])
        if row["class"]:
            values = (float(row[key]) for key in ("xmin", "ymin", "xmax", "ymax", "is_crowd"))
            found.append((CLASSES.index(row["class"]), *values))
    assert boxes == BOXES


def test_answers_and_columns_load_and_are_described(dataset):
    samples = loaded(folder := dataset("regression"), x=["image", "age", "column/height", "town"])
    for number, row in enumerate(ROWS):
        inputs, answers = samples[number]
        np.testing.assert_array_equal(inputs["image"], pixels(number))
        assert answers.tolist() == [row["price"], row["weight"]]
        assert (inputs["age"], inputs["column/height"]) == (row["age"], row["height"])
        assert inputs["town"].decode() == row["town"]
    features = tfrec.inspect(folder).features
    assert [features[key].range for key in ("price", "age", "column/height")] == [(0.125, 900), (4, 58), (0.25, 1.75)]


def test_answers_and_columns_extract(dataset, tmp_path):
    for (_, row), expected in zip(extracted(dataset("regression"), tmp_path / "out"), ROWS, strict=True):
        cells = {heading.removeprefix("column/"): cell for heading, cell in row.items()}
        assert {name: type(value)(cells[name]) for name, value in expected.items()} == expected


def test_further_images_load_and_masks_are_counted(dataset):
    samples = loaded(folder := dataset("further"))
    for number in range(2):
        inputs, answer = samples[number]
        assert list(inputs) == ["image", "after", "depth"]
        np.testing.assert_array_equal(inputs["image"], pixels(number))
        np.testing.assert_array_equal(inputs["after"], pixels(number + 10))
        np.testing.assert_array_equal(inputs["depth"], pixels(number + 20, 1, np.uint16))
        np.testing.assert_array_equal(answer, mask(number))
    assert tfrec.inspect(folder).mask_pixels == {"train": dict(enumerate(np.bincount(np.ravel([mask(0), mask(1)]))))}


def test_further_images_extract(dataset, tmp_path):
    rows = dict(extracted(dataset("further"), out := tmp_path / "out"))
    for number in range(2):
        assert_holds(out / rows[number]["mask"], mask(number))
        assert_holds(out / f"with/after/train/{number}.png", pixels(number + 10))
        assert_holds(out / f"with/depth/train/{number}.png", pixels(number + 20, 1, np.uint16))


def test_an_unlabelled_split_loads_as_images_alone(dataset):
    folder = dataset("unlabelled_split")
    np.testing.assert_equal(loaded(folder, "test"), {number: [pixels(number)] for number in (4, 5)})
    np.testing.assert_equal(loaded(folder), {number: [pixels(number), number % 2] for number in range(4)})
    assert tfrec.inspect(folder).class_counts["train"] == {0: 2, 1: 2}


def test_an_unlabelled_split_extracts_with_blank_labels(dataset, tmp_path):
    rows = [(row["split"], row["label"]) for _, row in extracted(dataset("unlabelled_split"), tmp_path / "out")]
    assert rows == [("train", "cat"), ("train", "dog")] * 2 + [("test", "")] * 2


def test_divided_files_load_and_extract_in_their_splits(dataset, tmp_path):
    rows = extracted(folder := dataset("divided"), tmp_path / "out")
    for split, numbers in DIVIDED.items():
        np.testing.assert_equal(loaded(folder, split), {number: [pixels(number), number % 2] for number in numbers})
        labels = [(number, row["label"]) for number, row in rows if row["split"] == split]
        assert labels == [(number, CLASSES[number % 2]) for number in numbers]


@pytest.mark.parametrize("renamed", [False, True])
def test_a_rebuild_over_the_digests_moves_no_file(tmp_path, renamed):
    def first_files(out):
        tfrec.build(source, out, overwrite=True, **OPTIONS["divided"])
        numbers = {split: {int(record["image"][0, 0, 0]) for record in read_back(out, split)} for split in DIVIDED}
        assert sum(map(len, numbers.values())) == 40
        return {split: sorted(numbers[split] & set(range(12))) for split in DIVIDED}

    # The records hold the source files byte for byte. Another Pillow would write other bytes, with other digests.
    source = tmp_path / "source"
    for split in DIVIDED:
        for record in read_back(HERE / "divided", split):
            put(source / record["filename"].decode(), record["image_raw"])
    for path in list(source.rglob("*.png")) * renamed:
        path.rename(path.with_stem(f"photo_{99 - int(path.stem)}"))
    for number in range(12, 40):
        put(source / f"{CLASSES[number % 2]}/{number}.png", pixels(number))
    assert first_files(tmp_path / "fresh") != DIVIDED  # or the digests would not be what keeps the files in place
    assert first_files(shutil.copytree(HERE / "divided", tmp_path / "out")) == DIVIDED
