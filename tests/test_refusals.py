"""Datasets that are not merged, options that are not taken, and outputs that would replace something."""

import subprocess
import sys
import time

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests import foreign
from tests.folders import put, snapshot, stripes
from tests.foreign import photo
from tests.reading import built, noise
from tfrec_cli import DataError, OptionError

NAMES = ["x", "y", "z"]
RED, GREEN = (255, 0, 0), (0, 255, 0)


def masks(*values, **options):
    return {"masks": [np.atleast_3d(stripes(*values))], "classes": NAMES} | options


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"labels": ["a"]}, {"labels": ["b"]}, "class tables differ"),
        ({"labels": ["a"]}, {}, "different tasks"),
        ({"labels": ["a"]}, {"labels": [["a"]], "task": "multilabel"}, "different tasks"),
        ({}, {"encoding": "raw"}, "not stored like"),
        ({}, {"layout": "tf-models"}, "not stored like"),
        ({}, {"images": [photo(0, channels=1).astype(np.uint16)]}, "not stored like"),
        (masks(RED, GREEN, mask_values="rank"), masks(RED, (0, 0, 255), mask_values="rank"), "different mask colours"),
    ],
)
def test_datasets_that_mean_different_things_are_not_read_as_one(tmp_path, first, second, cause):
    both = [built(tmp_path / name, **{"images": [photo(0)]} | own) for name, own in (("a", first), ("b", second))]
    for call in (tfrec.load, lambda sources: tfrec.repack(sources, tmp_path / "out")):
        with pytest.raises(DataError, match=cause):
            call(both)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("first", "second", "value"),
    [
        (masks(0, 1, 2), masks(0, 1, 2, ignore=[2]), 2),
        (masks(0, 1), masks(0, 1, 2, ignore=[2]), 2),
        (masks(0, 1, 255), masks(0, 255, mask_values="rank"), 255),
        (masks(0, 10, 20, mask_values="rank"), masks(0, 20, 30, mask_values="rank"), 20),
        (masks(0, 1, 2), masks(0, 200, mask_values="binary"), 1),
    ],
)
def test_masks_that_were_mapped_differently_are_not_repacked_together(tmp_path, first, second, value):
    both = [built(tmp_path / name, [photo(0)], **own) for name, own in (("a", first), ("b", second))]
    for sources in (both, both[::-1]):
        with pytest.raises(DataError, match=f"mask value {value} is stored as"):
            tfrec.repack(sources, tmp_path / "out")


def test_masks_of_which_only_some_have_ignored_pixels_are_merged(tmp_path):
    both = [built(tmp_path / str(last), [photo(0)], **masks(0, 1, last)) for last in (2, 255)]
    merged = tfrec.repack(both, tmp_path / "out").manifest
    assert (merged.ignore_value, list(merged.splits["train"].mask_pixels)) == (255, [0, 1, 2, 255])


@pytest.mark.parametrize(
    ("tables", "names", "cause"),
    [
        (("a\nb", "b\na"), (None, None), "class tables differ"),
        (("a\nb", None), (None, None), "has none"),
        ((None, None), ("a", "b"), "the id 0 is a in"),
    ],
)
def test_other_peoples_sets_whose_ids_may_differ_are_not_repacked_together(tmp_path, tables, names, cause):
    for folder, table, name in zip("ab", tables, names, strict=True):
        row = {"image": foreign.encode(photo(0)), "label": 0} | ({"label_text": name} if name else {})
        foreign.write(tmp_path / folder / "data", [row])
        if table:
            put(tmp_path / folder / "classes.txt", table)
    with pytest.raises(DataError, match=cause):
        tfrec.repack([tmp_path / "a", tmp_path / "b"], tmp_path / "out")


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return foreign.class_folders(tmp_path / "photos", count=10)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        ("build", {"overwrite": "no"}, "overwrite must be True or False"),
        ("build", {"shuffle": "no"}, "shuffle must be True or False"),
        ("build", {"image_size": 8}, "did you mean resize"),
        ("repack", {"overwrite": "no"}, "overwrite must be True or False"),
        ("extract", {"skip_bad": "no"}, "skip_bad must be True or False"),
        ("inspect", {"strict": "no"}, "strict must be True or False"),
        ("load", {"dry_run": True}, "load has no option dry_run"),
        ("load", {"shard_size": "1MB"}, "load has no option shard_size"),
        ("load", {"batchsize": 3}, "did you mean batch_size"),
        ("load", {"image_size": 8}, "did you mean size"),
        ("batches", {"batchsize": 3}, "did you mean batch_size"),
        ("preview", {"cuont": 3}, "did you mean count"),
    ],
)
def test_a_wrong_option_is_refused_with_the_right_name(photos, call, options, message):
    tfrec.build(photos)
    before = snapshot(photos.parent)
    for source in (photos, "shards"):
        with pytest.raises(OptionError, match=message):
            getattr(tfrec, call)(source, **options)
    assert snapshot(photos.parent) == before


def test_a_folder_is_split_as_build_splits_it_whatever_shuffles_it(photos):
    def names(source, split, **options):
        return {name.numpy() for *_, name in tfrec.load(source, split=split, with_filenames=True, **options)}

    ratio = {"split_ratio": "train=0.5,val=0.5"}
    tfrec.build(photos, seed=7, **ratio)
    assert (
        names(photos, "val", split_seed=7, seed=1, **ratio) == names("shards", "val") != names(photos, "val", **ratio)
    )
    assert not names(photos, "train", seed=1, **ratio) & names(photos, "val", seed=2, **ratio)


def test_a_preview_replaces_no_source_but_an_earlier_preview(photos, tmp_path):
    (tmp_path / "link.png").symlink_to(photos / "train/ant/0.png")
    put(photos / "cover.png", noise(0))
    before = snapshot(photos)
    for out in ("photos/train/ant/0.png", "link.png", "photos/cover.png"):
        with pytest.raises(DataError, match="never changed"):
            tfrec.preview(photos, out, count=1)
    assert snapshot(photos) == before
    sizes = [tfrec.preview(photos, photos / "look.jpg", count=count).image.size for count in (1, 4)]
    assert foreign.decode((photos / "look.jpg").read_bytes()).shape[1::-1] == sizes[1] != sizes[0]


@pytest.mark.parametrize("name", ["tfrec.json", "train-00000-of-00001.tfrecord", "index/a.idx", "features.json", "."])
def test_the_list_never_replaces_a_part_of_the_dataset(photos, name):
    with pytest.raises(DataError, match="part of the dataset"):
        tfrec.build(photos, "out", list=f"out/{name}")
    tfrec.build(photos, "out", list="out/list.csv")
    assert tfrec.inspect("out").ok


def test_a_killed_repack_inside_its_source_resumes(tmp_path):
    rows = [{"image": foreign.encode(noise(seed))} for seed in range(600)]
    foreign.write(tmp_path / "data.tfrecord", rows)
    command = [sys.executable, "-m", "tfrec_cli", "repack", ".", "--shard-size", "4kB"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None and not any(tmp_path.glob("repacked/.tfrec-staging/chunk*")):
            time.sleep(0.001)
        process.kill()
    assert not (tmp_path / "repacked/tfrec.json").exists()
    subprocess.run(command, cwd=tmp_path, check=True)
    assert foreign.read(tmp_path / "repacked") == list(map(foreign.example, rows))
