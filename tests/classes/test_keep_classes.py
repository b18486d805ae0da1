"""--only-class and a class file's train_id drop, merge and renumber the classes of every task."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests.folders import by_name, lay_out, manifest_of, noise, put, put_pairs, stripes
from tfrec_cli.errors import DataError

# Both keep fox as 0 and cat as 1, and drop dog.
WAYS = pytest.mark.parametrize("options", [{"only_class": ["fox", "cat"]}, {"classes": "kinds.csv"}])
CLASSES = ("cat", "dog", "fox")


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path / "kinds.csv", "id,train_id,name\n0,1,cat\n1,-1,dog\n2,0,fox\n")
    return tmp_path / "shards"


def stored(out, key, split="train"):
    return {name: np.asarray(record[key]).tolist() for name, record in by_name(out, split).items()}


@WAYS
def test_folders_lose_samples_and_an_unlabelled_split_stays(tmp_path, out, options):
    lay_out(tmp_path / "data", "train/cat/a.png train/dog/b.png train/dog/c.png train/fox/d.png test/e.png")
    tfrec.build("data", **options)
    assert stored(out, "label") == {"train/cat/a.png": 1, "train/fox/d.png": 0}
    assert stored(out, "label", "test") == {"test/e.png": -1}
    assert (manifest_of(out)["classes"], manifest_of(out)["left_out"]) == (["fox", "cat"], dict.fromkeys(options, 2))


@pytest.mark.parametrize("options", [{"only_class": [2, 0]}, {"classes": "kinds.csv"}])
@pytest.mark.parametrize("labels", [CLASSES, (0, 1, 2)])
def test_labels_in_a_list_are_names_or_ids(out, options, labels):
    tfrec.build([noise(seed) for seed in range(3)], labels=list(labels), **options)
    assert stored(out, "label") == {"train/0": 1, "train/2": 0}


@WAYS
def test_a_multilabel_sample_keeps_its_other_labels(tmp_path, out, options):
    lay_out(tmp_path / "data", "a.png b.png c.png")
    put(tmp_path / "data/labels.csv", "file,labels\na.png,cat;dog\nb.png,dog\nc.png,cat;fox\n")
    tfrec.build("data", **options)
    assert stored(out, "labels") == {"a.png": [1], "b.png": [], "c.png": [0, 1]}


def test_a_class_file_renames_and_merges_before_classes_are_chosen(tmp_path, out):
    lay_out(tmp_path / "data", "cat/a.png dog/b.png fox/c.png")
    put(tmp_path / "kinds.csv", "name,train_id\nfox,0\npet,1\ncat,1\ndog,1\n")
    tfrec.build("data", classes="kinds.csv", only_class="pet")
    assert (stored(out, "label"), manifest_of(out)["classes"]) == ({"cat/a.png": 0, "dog/b.png": 0}, ["pet"])


def test_a_name_comes_before_an_id_and_an_unknown_one_lists_the_classes(tmp_path, out):
    lay_out(tmp_path / "data", "1/a.png 2/b.png 3/c.png")
    with pytest.raises(DataError, match=r"no class '7'. Choose from: 1, 2, 3"):
        tfrec.build("data", only_class=7)
    with pytest.raises(DataError, match="needs labels, boxes or masks"):
        tfrec.build("data", only_class=1, task="unlabelled")
    tfrec.build("data", only_class=[2, 0])
    assert stored(out, "label") == {"2/b.png": 0, "1/a.png": 1}


def put_coco(root):
    """a.png has a band of each class, from the left and 8 pixels wide. b.png has only the dog's."""
    lay_out(root, "a.png b.png")
    coco = {
        "categories": [{"id": id_, "name": name} for id_, name in enumerate(CLASSES)],
        "images": [{"id": 0, "file_name": "a.png"}, {"id": 1, "file_name": "b.png"}],
        "annotations": [
            {
                "image_id": image,
                "category_id": id_,
                "bbox": [x, 0, 8, 24],
                "segmentation": [[x, 0, x + 8, 0, x + 8, 24, x, 24]],
            }
            for image, id_, x in ((0, 0, 0), (0, 1, 8), (0, 2, 16), (1, 1, 8))
        ],
    }
    put(root / "coco.json", json.dumps(coco))


@WAYS
@pytest.mark.parametrize("skip_empty", [False, True])
def test_boxes_of_other_classes_are_dropped(tmp_path, out, options, skip_empty):
    put_coco(tmp_path / "data")
    report = tfrec.build("data", task="detection", layout="tf-models", skip_empty=skip_empty, **options)
    assert f"Objects of other classes are dropped: 2 by {next(iter(options))}." in report.notes
    found = {}
    for payload in tf.data.TFRecordDataset(list(map(str, out.glob("train*")))).as_numpy_iterator():
        record = tf.train.Example.FromString(payload).features.feature
        objects = zip(
            record["image/object/class/text"].bytes_list.value,
            record["image/object/bbox/xmin"].float_list.value,
            strict=True,
        )
        found[record["image/filename"].bytes_list.value[0]] = list(objects)
    assert found == {b"a.png": [(b"cat", 0), (b"fox", 0.5)]} | ({} if skip_empty else {b"b.png": []})


@WAYS
def test_outlines_of_other_classes_are_painted_as_ignored(tmp_path, out, options):
    put_coco(tmp_path / "data")
    tfrec.build("data", task="segmentation", **options)
    assert stored(out, "mask") == {"a.png": stripes(2, 255, 1, 0).tolist(), "b.png": stripes(0, 255, 0, 0).tolist()}
    assert (manifest_of(out)["classes"], manifest_of(out)["ignore_value"]) == (["background", "fox", "cat"], 255)


@WAYS
def test_mask_files_ignore_other_classes(tmp_path, out, options):
    put_pairs(tmp_path / "data", stripes(0, 1, 2), stripes(1, 2), stripes(0, 1))
    put(tmp_path / "data/classes.txt", "\n".join(CLASSES))
    tfrec.build("data", **options)
    masks = [stripes(1, 255, 0), stripes(255, 0), stripes(1, 255)]
    assert stored(out, "mask") == {f"images/{number}.png": mask.tolist() for number, mask in enumerate(masks)}
    assert (manifest_of(out)["classes"], manifest_of(out)["ignore_value"]) == (["fox", "cat"], 255)


@pytest.mark.parametrize("ending", ["png", "jpg"])
def test_a_chosen_class_that_becomes_0_is_not_empty(tmp_path, out, ending):
    put_pairs(tmp_path / "data", stripes(0, 255), stripes(0), ending=ending)
    tfrec.build("data", only_class="foreground", skip_empty=True)
    assert stored(out, "mask") == {"images/0.png": stripes(255, 0).tolist()}


@pytest.mark.parametrize("options", [{"only_class": ["background", "fox", "cat"]}, {"classes": "kinds.csv"}])
def test_one_mask_for_each_class(tmp_path, out, options):
    lay_out(tmp_path / "data", "images/a.png")
    for name, bands in zip(CLASSES, 255 * np.eye(3, 4, dtype=int), strict=True):
        put(tmp_path / f"data/masks/{name}/a.png", stripes(*bands))
    tfrec.build("data/images/{id}.png", masks="data/masks/{label}/{id}.png", **options)
    assert stored(out, "mask") == {"a.png": stripes(2, 255, 1, 0).tolist()}


def test_load_chooses_classes_and_preview_only_filters(tmp_path, cli):
    lay_out(tmp_path / "data", "cat/a.png dog/b.png dog/c.png fox/d.png")
    dataset = tfrec.load("data", only_class=["fox", "dog"], exclude="dog/b.png", batch_size=4, shuffle=False)
    assert [labels.tolist() for _, labels in dataset.as_numpy_iterator()] == [[1, 0]]
    assert "1 sample" in cli("preview", "data", "--only-class", "dog", "--exclude", "dog/b.png").stdout
