"""Stored boxes lie on the stored pixels. Each is a drawn rectangle, and TensorFlow alone reads them back."""

import json
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

import tfrec_cli as tfrec
from tests.folders import manifest_of, noise, put
from tests.reader.test_boxes import BOXES, SIZE, assert_on_the_drawing, drawing
from tests.reading import arrays

OUT = Path("shards")
CLASSES = ["red", "grün", 'a "blue" one']


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def coco(images, folder="d"):
    """`images` gives each file's pixels and its objects, each as a class id and whether it is a crowd."""
    objects = []
    for number, (name, (pixels, own)) in enumerate(images.items()):
        if pixels is not None:
            put(Path(folder, name), pixels)
        for label, crowd in own:
            top, left, bottom, right = BOXES[label].tolist()
            box = [left, top, right - left, bottom - top]
            objects.append({"image_id": number, "category_id": 10 * label + 5, "bbox": box, "iscrowd": crowd})
    listed = [{"id": number, "file_name": name} for number, name in enumerate(images)]
    categories = [{"id": 10 * label + 5, "name": name} for label, name in enumerate(CLASSES)]
    put(Path(folder, "a.json"), json.dumps({"images": listed, "categories": categories, "annotations": objects}))
    return folder


def three_images():
    return coco(
        {
            "all.png": (drawing(), [(0, 0), (1, 0), (2, 0)]),
            "crowd.png": (drawing(BOXES[:2]), [(0, 1), (1, 0)]),
            "none.png": (drawing(BOXES[:0]), []),
        }
    )


def stored(out=OUT, split="train"):
    """Returns each record's image, boxes in pixels, labels and crowds, in the order of their names."""
    wanted = {key: tf.io.FixedLenFeature([], tf.string) for key in ("filename", "image_raw")}
    wanted |= {f"objects/{key}": tf.io.RaggedFeature(tf.int64) for key in ("label", "is_crowd")}
    wanted["objects/bbox"] = tf.io.RaggedFeature(tf.float32)
    records = tf.data.TFRecordDataset(sorted(map(str, Path(out).glob(f"{split}-*"))))
    found = []
    for each in records.map(lambda record: tf.io.parse_single_example(record, wanted)).as_numpy_iterator():
        image = tf.io.decode_image(each["image_raw"]).numpy()
        boxes = each["objects/bbox"].reshape(-1, 4) * (image.shape[:2] * 2)
        objects = {"boxes": boxes, "labels": each["objects/label"], "crowds": each["objects/is_crowd"]}
        found.append((Path(each["filename"].decode()).name, image, objects))
    return [each[1:] for each in sorted(found, key=lambda each: each[0])]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"resize": (90, 50)},
        {"resize": (64, 64), "fit": "pad"},
        {"resize": (64, 64), "fit": "crop"},
        {"max_side": 50},
        {"tile": (32, 48), "overlap": 8},
        {"tile": (64, 64)},
        {"max_side": 80, "tile": (40, 40)},
    ],
)
def test_boxes_follow_resizing_and_tiling(options):
    tfrec.build(source := coco({"a.png": (drawing(), [(0, 0), (1, 0), (2, 0)])}), **options)
    records = stored()
    for image, objects in records:
        assert_on_the_drawing(image, objects, 1)
    labels, split = [objects["labels"].tolist() for _, objects in records], manifest_of(OUT)["splits"]["train"]
    assert split["class_counts"] == [sum(own.count(label) for own in labels) for label in range(3)]
    assert split["box_counts"] == Counter(str(len(own)) for own in labels)
    from_source = {"size" if name == "resize" else name: value for name, value in options.items()}
    for dataset in (tfrec.load(OUT), tfrec.load(source, **from_source)):
        assert dataset.element_spec[1]["labels"].shape == [max(map(len, labels))]
        for image, found in arrays(dataset):
            assert_on_the_drawing(image, found, 1)


def test_boxes_are_those_of_the_upright_picture():
    put(Path("d/a.png"), np.rot90(drawing()), orientation=6)
    assert ImageOps.exif_transpose(Image.open("d/a.png")).size[::-1] == SIZE
    tfrec.build(coco({"a.png": (None, [(0, 0), (1, 0), (2, 0)])}))
    assert_on_the_drawing(*stored()[0], 0.01)


def test_crowds_are_stored_and_not_loaded():
    tfrec.build(three_images(), shuffle=False)
    assert [objects["crowds"].tolist() for _, objects in stored()] == [[0, 0, 0], [1, 0], []]
    assert (manifest_of(OUT)["format_version"], manifest_of(OUT)["classes"]) == (2, CLASSES)
    for _ in ("with the manifest", "and without"):
        dataset = tfrec.load(OUT, batch_size=3)
        assert arrays(dataset)[0][1]["labels"].tolist() == [[0, 1, 2], [1, -1, -1], [-1, -1, -1]]
        assert dataset.class_names == CLASSES
        (OUT / "tfrec.json").unlink(missing_ok=True)


def test_the_tf_models_layout_counts_from_1_and_loads_from_0():
    tfrec.build(three_images(), layout="tf-models", shuffle=False)
    examples = [
        tf.train.Example.FromString(each) for each in arrays(tf.data.TFRecordDataset(list(OUT.glob("train-*"))))
    ]
    first = examples[0].features.feature
    assert first["image/object/class/label"].int64_list.value == [1, 2, 3]
    assert [name.decode() for name in first["image/object/class/text"].bytes_list.value] == CLASSES
    np.testing.assert_allclose(first["image/object/bbox/xmax"].float_list.value, BOXES[:, 3] / SIZE[1], atol=1e-6)
    assert len({int(each.features.feature["image/source_id"].bytes_list.value[0]) for each in examples}) == 3
    assert 'name: "grün"\n  id: 2' in (OUT / "label_map.pbtxt").read_text("utf-8")
    for _ in ("with the manifest", "and without"):
        dataset = tfrec.load(OUT)
        assert (dataset.class_names, arrays(dataset)[0][1]["labels"].tolist()) == (CLASSES, [0, 1, 2])
        (OUT / "tfrec.json").unlink(missing_ok=True)


@pytest.mark.parametrize("layout", ["default", "tf-models"])
def test_extract_and_repack_keep_the_dataset(cli, layout):
    tfrec.build(three_images(), "plain")
    tfrec.build("d", layout=layout)
    cli("inspect", OUT, "--deep", "--aug", "--strict", "--html", "report.html")
    cli("preview", OUT, "--aug", "--only-class", "grün")
    command = shlex.split(tfrec.extract(OUT).build_command)[1:]
    for words in (command, ["build", "extracted"]):
        cli(*words, "-o", "again", "--overwrite")
        np.testing.assert_equal(stored("again"), stored("plain"))
        assert manifest_of(Path("again"))["classes"] == CLASSES
    tfrec.repack(list(OUT.glob("train-*")), "repacked", salvage=True)
    ours, theirs = (manifest_of(Path(name)) for name in ("repacked", OUT))
    assert ours["splits"] == theirs["splits"]
    assert {*ours["side_files"]} ^ {*theirs["side_files"]} == {"tfrec.checked"}


def test_skip_empty_leaves_out_tiles_without_a_box():
    tfrec.build(three_images(), tile=(30, 50), skip_empty=True)
    tfrec.build("d", "all", tile=(30, 50))
    assert len(stored()) == sum(len(objects["labels"]) > 0 for _, objects in stored("all")) < len(stored("all"))


def test_a_ratio_spreads_a_rare_class():
    images = {f"{n}.png": (noise(n, SIZE), [(0, 0), *[(2, 0)] * (n % 10 == 3)]) for n in range(40)}
    with pytest.warns(tfrec.TfrecWarning, match="grün"):
        splits = tfrec.build(coco(images), split_ratio="train=0.75,val=0.25").splits
    assert {name: split.class_counts for name, split in splits.items()} == {"train": [30, 0, 3], "val": [10, 0, 1]}
