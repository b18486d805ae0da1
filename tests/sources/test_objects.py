"""Arrays, Pillow images, bytes and dicts build as files do."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfrec_cli as tfrec
from tests.folders import encoded, manifest_of, noise, picture, put, read_back, stripes

OUT = Path("out")
IMAGES = np.stack([picture(seed) for seed in range(6)])


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(key, split="train"):
    return [record[key] for record in read_back(OUT, split)]


@pytest.mark.parametrize(
    "form",
    [np.asarray, list, tf.constant, lambda x: map(Image.fromarray, x), lambda x: [encoded(each) for each in x]],
    ids=["array", "list", "tensor", "Pillow", "bytes"],
)
def test_pictures_in_any_form_keep_their_pixels_and_labels(form):
    tfrec.build(form(IMAGES), OUT, labels=np.array([[2], [0], [1], [1], [0], [2]], np.uint8), shuffle=False)
    np.testing.assert_array_equal(stored("image"), IMAGES)
    assert stored("label") == [2, 0, 1, 1, 0, 2]
    assert stored("filename") == [b"train/%d" % number for number in range(6)]
    assert [path.name for path in Path().iterdir()] == ["out"]
    assert not list(OUT.glob(".*"))


def test_encoded_pictures_keep_their_bytes():
    files = [encoded(image, "JPEG") for image in IMAGES]
    tfrec.build(files, OUT)
    assert stored("image_raw") == files


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_masks_targets_and_further_images_may_be_arrays(dtype):
    images = np.stack([picture(seed, channels=1, dtype=np.dtype(dtype).type)[..., 0] for seed in range(6)])
    masks = np.stack([stripes(0, 1 + number % 2) for number in range(6)]).astype(np.int64)
    tfrec.build(images, OUT, masks=masks, with_={"colour": IMAGES}, shuffle=False)
    np.testing.assert_array_equal(np.squeeze(stored("image")), images)
    np.testing.assert_array_equal(stored("mask"), masks)
    np.testing.assert_array_equal([tf.io.decode_png(data) for data in stored("colour_raw")], IMAGES)
    tfrec.build(IMAGES, OUT, targets=images, shuffle=False, overwrite=True)
    np.testing.assert_array_equal(np.squeeze(stored("target")), images)


def test_a_palette_mask_from_pillow_keeps_its_indices():
    mask = Image.fromarray(stripes(0, 2, 1))
    mask.putpalette([0, 0, 0, 200, 0, 0, 0, 200, 0])
    tfrec.build([{"image": IMAGES[0], "mask": mask}], OUT)
    np.testing.assert_array_equal(stored("mask")[0], stripes(0, 2, 1))


def test_dicts_give_splits_groups_names_and_columns():
    def rows(first, count, **more):
        for n in range(first, first + count):
            yield {"x": noise(n), "group": n // 4, "filename": f"../s{n}", "age": n / 2, "id": f"0{n}", "n": n} | {
                key: value(n) for key, value in more.items()
            }

    source = {"training": rows(0, 16, kind=lambda n: "ab"[n % 2]), "test": rows(16, 2)}
    tfrec.build(source, OUT, image_key="x", label_key="kind", columns="age,id,n", split_ratio="train=0.5,val=0.5")
    assert manifest_of(OUT)["classes"] == ["a", "b"]
    train, val = ({n // 4 for n in stored("n", split)} for split in ("train", "val"))
    assert (len(train), len(val), train & val) == (2, 2, set())
    for record in (*read_back(OUT), *read_back(OUT, "test")):
        n = record["n"]
        assert (record["age"], record["id"], record["filename"]) == (n / 2, b"0%d" % n, b"../s%d" % n)
        assert record["label"] == (n % 2 if n < 16 else -1)
        np.testing.assert_array_equal(record["image"], noise(n))


def test_boxes_are_pixels_and_follow_tiles():
    rows = [{"image": noise(0, (32, 32)), "boxes": np.array([[2, 18, 10, 30]]), "labels": ["cat"]}]
    tfrec.build([*rows, {"image": noise(1, (16, 16)), "boxes": [], "labels": []}], OUT, tile=16, shuffle=False)
    found = [y["boxes"][y["labels"] >= 0].tolist() for _, y in tfrec.load(OUT, shuffle=False).as_numpy_iterator()]
    assert found == [[], [[2, 2, 10, 14]], [], [], []]


def test_numbers_are_answers_for_regression():
    rows = [{"image": image, "age": n + 0.5, "weight": 2 * n} for n, image in enumerate(IMAGES)]
    tfrec.build(rows, OUT, task="regression", label_column=["age", "weight"], shuffle=False)
    assert (stored("age"), stored("weight")) == ([n + 0.5 for n in range(6)], [2 * n for n in range(6)])


def test_the_reader_and_the_preview_take_arrays_and_refuse_an_iterator():
    labels = np.arange(6) % 3
    ((x, y),) = tfrec.load(IMAGES, labels=labels, batch_size=6, normalize="none").as_numpy_iterator()
    np.testing.assert_array_equal(x, IMAGES)
    assert y.tolist() == tfrec.batches(IMAGES, labels=labels)[0][1].tolist() == labels.tolist()
    assert tfrec.preview([{"image": image, "label": "a"} for image in IMAGES], None).samples == 6
    for function in (tfrec.load, tfrec.batches):
        with pytest.raises(tfrec.OptionError, match="only once"):
            function({"image": image} for image in IMAGES)


def test_an_iterable_is_read_once_and_not_held():
    class Once:
        rows = ({"image": noise(n, (256, 256)), "label": n % 2} for n in range(300))

        def __iter__(self):
            return self.rows

    tracemalloc.start()
    report = tfrec.build(Once(), OUT, workers=1, encoding="raw")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report.records == 300
    assert peak < 300 * 256 * 256 * 3 / 2


def failing():
    yield from ({"image": image, "label": 1} for image in IMAGES[:3])
    raise KeyError("gone")


GOOD = {"image": IMAGES[0], "label": 0}


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (failing, {}, "KeyError for sample 3"),
        (lambda: [GOOD, {"label": 1}], {}, "train/1 has no key image"),
        (lambda: [GOOD, {"image": IMAGES[1]}], {}, "train/1 lacks the key label"),
        (lambda: [GOOD, GOOD | {"label": None}], {}, "train/1: it has no label"),
        (lambda: [{"image": IMAGES[0], "class": 1}], {}, "label_key='class'"),
        (lambda: [GOOD, GOOD | {"image": b"junk"}], {}, "train/1: it is not an image"),
        (lambda: [GOOD | {"image": np.zeros(5)}], {}, r"image of train/0 is ndarray of shape \(5,\)"),
        (lambda: [GOOD], {"columns": "age"}, "has no key age"),
        (lambda: [{"image": IMAGES[0], "boxes": [[0.1, 0.1, 0.5, 0.5]]}], {}, "boxes of train/0 lie within one pixel"),
        (lambda: [{"image": IMAGES[0], "boxes": [[1, 1, 9, 9]], "labels": []}], {}, "one of the labels for each"),
        (lambda: [GOOD | {"keypoints": [[1, 2, 2]]}], {}, "has keypoints"),
        (lambda: [(IMAGES[0], 1)], {}, "tuple"),
        (lambda: IMAGES, {"labels": [0, 1]}, "2 for 6"),
        (lambda: iter(IMAGES), {"labels": [0, 1]}, "differ in number"),
        (lambda: iter(()), {}, "There are no samples"),
    ],
)
def test_a_bad_sample_is_named_and_nothing_is_left(source, options, cause):
    with pytest.raises(tfrec.TfrecError, match=cause):
        tfrec.build(source(), OUT, **options)
    assert not list(Path().iterdir())


def test_a_taken_output_is_refused_before_the_source_is_used_up():
    put(OUT / "notes.txt", "mine")
    with pytest.raises(tfrec.DataError, match="already holds"):
        tfrec.build(rows := iter([GOOD] * 3), OUT)
    assert len(list(rows)) == 2
