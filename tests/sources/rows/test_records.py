"""Record files, tfrec's own and other people's, as the source of a build."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests import foreign
from tests.folders import by_name, encoded, manifest_of, noise, picture, read_back, stripes
from tfrec_cli.errors import DataError, OptionError

OLD = sorted(path.parent for path in Path(__file__).parents[2].glob("format_v*/*/tfrec.json"))
KEPT = ("task", "classes", "label_classes", "mask_colours", "ignore_value", "columns", "answers", "image", "further")


def features_in(folder):
    """Returns every record of each split as TensorFlow parses it, in a fixed order."""
    found = {}
    for split, entry in manifest_of(folder)["splits"].items():
        files = [str(folder / shard["name"]) for shard in entry["shards"]]
        payloads = tf.data.TFRecordDataset(files, "GZIP" * files[0].endswith(".gz")).as_numpy_iterator()
        found[split] = sorted(tf.train.Example.FromString(p).SerializeToString(deterministic=True) for p in payloads)
    return found


@pytest.mark.parametrize("old", OLD, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_every_format_version_gives_the_same_records(tmp_path, old):
    before = manifest_of(old)
    tfrec.build(old, tmp_path / "new", layout=before["layout"], encoding=before["encoding"])
    assert features_in(tmp_path / "new") == features_in(old)
    assert [manifest_of(tmp_path / "new").get(key) for key in KEPT] == [before.get(key) for key in KEPT]


@pytest.mark.parametrize("layout", foreign.LAYOUTS, ids=lambda layout: layout.__name__)
def test_other_peoples_records_keep_their_values(tmp_path, layout):
    written = foreign.write_layout(tmp_path / "old", layout)
    tfrec.build(tmp_path / "old", tmp_path / "new", shuffle=False)
    _, mask_key, label_key = foreign.LAYOUTS[layout]
    for record, wanted in zip(read_back(tmp_path / "new"), written, strict=True):
        if record["format"] == b"jpeg":
            assert record["image_raw"] in wanted.features.values()
        else:
            np.testing.assert_array_equal(record["image"], wanted.image, strict=True)
        if wanted.answer is not None:
            answer = record["mask" if mask_key else "label" if label_key else "target"]
            np.testing.assert_equal(np.squeeze(answer), np.squeeze(wanted.answer))


def test_boxes_of_the_detection_api_count_from_zero(tmp_path):
    sides = {"ymin": 0.25, "xmin": 0.125, "ymax": 0.5, "xmax": 0.75}
    box = {f"image/object/bbox/{side}": value for side, value in sides.items()}
    box |= {"image/object/class/label": 1, "image/object/class/text": "ant"}
    foreign.write(tmp_path / "old/train.record", [{"image/encoded": encoded(noise(0)), **box}])
    foreign.write(tmp_path / "old/test.record", [{"image/encoded": encoded(noise(1))}], "GZIP")
    tfrec.build(tmp_path / "old", tmp_path / "new")
    features = tf.train.Example.FromString(foreign.read(tmp_path / "new")[0]).features.feature
    assert features["objects/bbox"].float_list.value == list(sides.values())
    assert (features["objects/label"].int64_list.value, manifest_of(tmp_path / "new")["classes"]) == ([0], ["ant"])
    assert manifest_of(tmp_path / "new")["splits"]["test"]["labelled"] is False


def test_further_keys_are_stored_only_by_columns_and_are_offered_as_labels(tmp_path):
    old = tmp_path / "a.tfrecord"
    foreign.write(old, [{"image": encoded(noise(n)), "age": n + 0.5, "site": n % 2, "split": "x"} for n in range(4)])
    with pytest.raises(DataError, match="label_key='site'"):
        tfrec.build(old, tmp_path / "new")
    with pytest.raises(OptionError, match="have no aeg"):
        tfrec.build(old, tmp_path / "new", label_key="site", columns="aeg")
    with pytest.raises(OptionError, match="labels cannot be used"):
        tfrec.build(old, tmp_path / "new", labels="labels.csv")
    tfrec.build(old, tmp_path / "new", label_key="site", columns="split", shuffle=False)
    records = read_back(tmp_path / "new")
    assert [(each["label"], each["split"], "age" in each) for each in records] == [(n, b"x", False) for n in (0, 1) * 2]
    tfrec.build(old, tmp_path / "ages", task="regression", label_column="age", shuffle=False)
    assert [each["age"] for each in read_back(tmp_path / "ages")] == [0.5, 1.5, 2.5, 3.5]


def test_the_users_classes_renumber_labels_by_name(tmp_path):
    tfrec.build([noise(0), noise(1)], tmp_path / "old", labels=["ant", "bee"])
    tfrec.build(f"{tmp_path}/old/train-*", tmp_path / "new", classes=["cat", "bee", "ant"])
    assert {name: each["label"] for name, each in by_name(tmp_path / "new").items()} == {"train/0": 2, "train/1": 1}


@pytest.mark.parametrize(
    ("values", "classes", "wanted"),
    [
        ((0, 255), None, (0, 255)),
        ((0, 1, 255), ["road", "sky"], (1, 0, 255)),
        ((0, 1, 255), ["heaven", "street"], (0, 1, 255)),
    ],
)
def test_mask_values_are_not_decided_again(tmp_path, values, classes, wanted):
    tfrec.build([noise()], tmp_path / "old", masks=[stripes(*values)], classes=["sky", "road"], mask_values="keep")
    tfrec.build(tmp_path / "old", tmp_path / "new", classes=classes)
    np.testing.assert_array_equal(read_back(tmp_path / "new")[0]["mask"], stripes(*wanted))
    assert manifest_of(tmp_path / "new")["ignore_value"] == 255


def test_masks_keep_their_values_without_a_manifest(tmp_path):
    tfrec.build([noise()], tmp_path / "old", masks=[stripes(0, 255)], mask_values="keep")
    (tmp_path / "old/tfrec.json").unlink()
    tfrec.build(tmp_path / "old", tmp_path / "new")
    np.testing.assert_array_equal(read_back(tmp_path / "new")[0]["mask"], stripes(0, 255))


def test_a_fourth_channel_stays(tmp_path):
    tfrec.build([encoded(noise(channels=4))], tmp_path / "old", channels=4)
    tfrec.build(tmp_path / "old", tmp_path / "new")
    np.testing.assert_array_equal(read_back(tmp_path / "new")[0]["image"], noise(channels=4))


def test_tiles_of_one_picture_stay_in_one_split(tmp_path):
    tfrec.build([noise(n, (32, 32)) for n in range(6)], tmp_path / "old", tile=16)
    tfrec.build(tmp_path / "old", tmp_path / "new", split_ratio={"train": 0.5, "val": 0.5})
    train, val = (by_name(tmp_path / "new", split) for split in ("train", "val"))
    assert (len(train), len(val), train.keys() & val.keys()) == (3, 3, set())


def test_groups_that_records_do_not_hold_stop_a_resplit(tmp_path):
    tfrec.build(({"image": noise(n), "label": n % 2, "group": n // 2} for n in range(8)), tmp_path / "old")
    tfrec.build(tmp_path / "old", tmp_path / "copy")
    with pytest.raises(DataError, match="built with groups"):
        tfrec.build(tmp_path / "copy", tmp_path / "new", resplit=True, split_ratio={"train": 0.5, "val": 0.5})


def test_tiles_keep_their_source_ids(tmp_path):
    sample = {"image": noise(size=(32, 32)), "boxes": [[2, 2, 30, 30]], "labels": ["ant"]}
    tfrec.build([sample], tmp_path / "old", tile=16, layout="tf-models")
    tfrec.build(tmp_path / "old", tmp_path / "new", layout="tf-models")
    assert features_in(tmp_path / "new") == features_in(tmp_path / "old")


def test_plain_files_are_read_in_place_and_archives_are_read_too(tmp_path, monkeypatch):
    tfrec.build([picture(0), picture(1)], tmp_path / "old", labels=[0, 1], encoding="raw")
    tfrec.build(shutil.make_archive(tmp_path / "old", "zip", tmp_path / "old"), tmp_path / "zipped", encoding="raw")
    monkeypatch.delattr("tfrec_cli.fs.Spool.add")
    tfrec.build(tmp_path / "old", tmp_path / "new", encoding="raw")
    assert features_in(tmp_path / "new") == features_in(tmp_path / "zipped") == features_in(tmp_path / "old")


def test_damage_names_the_file_and_the_record(tmp_path, cli):
    foreign.write_layout(tmp_path / "old", foreign.tutorial)
    foreign.flip(tmp_path / "old/train.tfrecord", -20)
    output = " ".join(cli("build", tmp_path / "old", "-o", tmp_path / "new", code=1).output.split())
    assert "train.tfrecord, record 3" in output and "--salvage" in output
    assert not (tmp_path / "new").exists()


def test_a_record_without_a_picture_is_a_bad_file(tmp_path):
    records = [{"image": encoded(noise(n)) if n != 20 else b"", "label": n % 2} for n in range(30)]
    foreign.write(tmp_path / "a.tfrecord.gz", records, "GZIP")
    with pytest.raises(DataError, match=r"record 20 of a\.tfrecord"):
        tfrec.build(tmp_path / "a.tfrecord.gz", tmp_path / "new")
    assert not (tmp_path / "new").exists()
    tfrec.build(tmp_path / "a.tfrecord.gz", tmp_path / "new", skip_bad=True)
    assert len(read_back(tmp_path / "new")) == 29


def test_the_source_is_never_the_output(tmp_path):
    tfrec.build([noise()], tmp_path / "old")
    with pytest.raises(DataError, match="inputs are never changed"):
        tfrec.build(list((tmp_path / "old").glob("train-*")), tmp_path / "old", overwrite=True)
