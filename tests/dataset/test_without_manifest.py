"""Our own shards read the same when they are copied without their manifest, and overrides apply on top of one."""

import shutil

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests.folders import stripes
from tests.foreign import ids, photo
from tests.reading import arrays, built, noise

IMAGES = [photo(seed) for seed in range(3)]
MULTI = [["ant", "bee"], ["bee"], ["cat"]]
TASKS = {
    "classification": {"labels": ["bee", "ant", "cat"]},
    "multi-label": {"labels": MULTI},
    "multi-label, one each": {"labels": [["ant"], ["bee"], []]},
    "unlabelled": {},
    "masks": {"masks": [ids(seed) for seed in range(3)]},
    "masks with ignore": {"masks": [stripes(*values)[..., None] for values in ((0, 1), (0, 1), (0, 1, 255))]},
    "16-bit masks": {"masks": [stripes(0, 255, 300, 65535)[..., None]] * 3, "mask_values": "keep"},
    "targets": {"targets": [photo(seed, 48, 64) for seed in range(3)]},
    "targets that look like masks": {"targets": [ids(seed) for seed in range(3)]},
    "tiles": {"masks": [ids(seed) for seed in range(3)], "tile": 16},
    "dark 16-bit": {"images": [photo(0, channels=1).astype(np.uint16)]},
    "bands": {"images": [photo(0, channels=5).astype(np.float32)], "kind": "tif"},
    "grey among colour": {"images": [photo(0, channels=1), noise(1, 30)]},
}


def shards_alone(shards):
    alone = shards.with_name("alone")
    alone.mkdir()
    for shard in shards.glob("*.tfrecord"):
        shutil.copy(shard, alone)
    return alone


def assert_same(ours, theirs):
    assert ours.element_spec == theirs.element_spec
    np.testing.assert_equal(arrays(ours), arrays(theirs))


@pytest.mark.parametrize("encoding", ["auto", "raw"])
@pytest.mark.parametrize("task", TASKS)
def test_each_task_reads_the_same(tmp_path, task, encoding):
    shards = built(tmp_path, **{"images": IMAGES} | TASKS[task], encoding=encoding)
    alone = shards_alone(shards)
    assert_same(tfrec.load(alone, with_filenames=True), tfrec.load(shards, with_filenames=True))
    ours, theirs = tfrec.inspect(alone), tfrec.inspect(shards)
    assert (ours.class_counts, ours.mask_pixels) == (theirs.class_counts, theirs.mask_pixels)
    assert (ours.layout.ignore_value, ours.warnings) == (theirs.layout.ignore_value, [])


@pytest.mark.parametrize("task", ["classification", "multi-label", "masks with ignore"])
def test_the_tf_models_layout_reads_the_same(tmp_path, task):
    shards = built(tmp_path, IMAGES, **TASKS[task], layout="tf-models")
    assert_same(tfrec.load(shards_alone(shards)), tfrec.load(shards))


def test_splits_keep_their_own_names(tmp_path):
    shards = built(tmp_path, IMAGES, split_ratio={"f0": 1 / 3, "f1": 1 / 3, "val2": 1 / 3})
    assert list(tfrec.inspect(shards_alone(shards)).splits) == ["f0", "f1", "val2"]


@pytest.mark.parametrize(
    "given", [{"image_key": "image_raw"}, {"label_key": "labels"}, {"label_key": "label"}], ids=str
)
def test_naming_a_key_keeps_the_rest_of_the_manifest(tmp_path, given):
    shards = built(tmp_path, IMAGES, labels=MULTI, classes=["ant", "bee", "cat", "dog"])
    assert [vector.tolist() for _, vector in arrays(tfrec.load(shards, **given))] == [
        [1, 1, 0, 0],
        [0, 1, 0, 0],
        [0, 0, 1, 0],
    ]


def test_an_override_changes_only_its_own_part(tmp_path):
    targets = [ids(seed) for seed in range(3)]
    shards = built(tmp_path, IMAGES, targets=targets)
    np.testing.assert_equal(arrays(tfrec.load(shards, image_key="target_raw", dtype="uint8")), targets)
    np.testing.assert_equal([mask for _, mask in arrays(tfrec.load(shards, mask_key="target_raw"))], targets)
    assert [label for _, label in arrays(tfrec.load(shards, label_key="height"))] == [24] * 3
