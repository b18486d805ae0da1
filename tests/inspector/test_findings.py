import random

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests import foreign
from tests.foreign import encode, ids, photo, write
from tfrec_cli.inspector import findings, leaks


def warnings(path):
    report = tfrec.inspect(path)
    assert report.ok
    return {warning.kind: warning.message for warning in report.warnings}


def only(path, kind):
    found = warnings(path)
    assert list(found) == [kind]
    return found[kind]


def test_shards_missing_from_a_series(tmp_path):
    paths = [write(tmp_path / f"train-{n:05d}-of-00003", [{"a": n}]) for n in range(3)]
    assert warnings(paths[0]) == {}
    paths[1].unlink()
    assert "train-00001-of-00003" in only(tmp_path, "missing_shards")


def test_a_series_may_count_from_one(tmp_path):
    for n in (1, 2):
        write(tmp_path / f"train-{n}-of-2.tfrecord", [{"a": n}])
    assert warnings(tmp_path) == {}


def test_empty_and_oversized_shards(tmp_path, monkeypatch):
    write(tmp_path / "full.tfrecord", [{"a": 1}] * 10)
    write(tmp_path / "hollow.tfrecord.gz", [], "GZIP")
    assert "hollow" in only(tmp_path, "empty_shards")
    monkeypatch.setattr(findings, "OVERSIZED", 100)
    assert "full" in warnings(tmp_path)["oversized_shards"]


def test_only_sorted_training_records_are_reported(tmp_path):
    records = [{"label": n // 20} for n in range(60)]
    assert "changes 2 times" in only(write(tmp_path / "train.rec", records), "sorted_by_class")
    assert warnings(write(tmp_path / "val.rec", records)) == {}
    random.Random(0).shuffle(records)
    assert warnings(write(tmp_path / "train.rec", records)) == {}
    assert warnings(write(tmp_path / "train.rec", [{"label": int(n == 50)} for n in range(100)])) == {}


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        ({"height": 99}, "wrong_size"),
        ({"depth": 1}, "wrong_size"),
        ({"image_raw": b""}, "empty_images"),
        ({"image_raw": foreign.tutorial(2).features["image_raw"][:-40]}, "bad_images"),
        ({"image_raw": b"<html>Not found"}, "bad_images"),
    ],
)
def test_one_odd_record_among_many_is_located(tmp_path, change, kind):
    records = [foreign.tutorial(2).features] * 400
    records[345] = records[345] | change
    assert "record 345 of x" in only(write(tmp_path / "x", records), kind)


@pytest.mark.parametrize(
    ("change", "kind", "text"),
    [
        ({"label": "cat"}, "mixed_types", "label (int64 and bytes)"),
        ({"extra": 1}, "missing_keys", "extra in 3"),
        ({"image_raw": encode(photo(0, 26, 32, 1), "jpeg")}, "mixed_channels", "1 and 3"),
        ({"image_raw": encode(photo(0, 26), "tiff")}, "bad_format", "tiff"),
    ],
)
def test_records_that_differ_from_the_rest(tmp_path, change, kind, text):
    record = foreign.tutorial(2).features
    assert text in only(write(tmp_path / "x", [record] * 3 + [record | change]), kind)


def test_raw_pixels_that_do_not_fill_their_stored_size(tmp_path):
    records = [foreign.tutorial_raw(n).features for n in range(4)]
    records[3]["width"] = 31
    assert "record 3 of x" in only(write(tmp_path / "x", records), "wrong_size")


def test_raw_pixels_that_were_all_resized_after_they_were_measured(tmp_path):
    records = [{"image": photo(n, 32, 32).tobytes(), "height": 50 + n, "width": 70} for n in range(4)]
    assert "height and width disagree" in only(write(tmp_path / "x", records), "wrong_size")


def test_one_stray_pixel_in_one_mask(tmp_path):
    masks = [ids(n) for n in range(300)]
    masks[0][0, 0], masks[290][5, 5] = 255, 7
    write(tmp_path / "x", [{"image": encode(photo(0)), "mask": encode(mask)} for mask in masks])
    assert warnings(tmp_path) == {}
    (tmp_path / "classes.txt").write_text("ground\ncat\ndog\n")
    assert "value 7 (first record 290 of x)" in only(tmp_path, "mask_beyond_classes")
    values, counts = np.unique(masks, return_counts=True)
    assert tfrec.inspect(tmp_path).mask_pixels == {"train": dict(zip(values, counts, strict=True))}


def test_masks_of_another_size_or_with_no_ids(tmp_path):
    assert "12×32" in only(
        write(tmp_path / "a", [{"image": encode(photo(0)), "mask": encode(ids(0, 12))}]), "mask_size"
    )
    assert only(write(tmp_path / "b", [{"image": encode(photo(0)), "msk": encode(photo(1))}]), "mask_colours")


def test_labels_beyond_the_classes_or_never_trained(tmp_path):
    write(tmp_path / "train.rec", [{"label": 0}, {"label": -1}])
    write(tmp_path / "val.rec", [{"label": 1}, {"label": 2}])
    (tmp_path / "classes.txt").write_text("cat\ndog\n")
    found = warnings(tmp_path)
    assert "label has 2," in found["label_beyond_classes"]
    assert "dog, 2." in found["untrained_classes"]


def test_numbers_that_break_a_loss(tmp_path):
    for length in (1, 30_000):
        path = write(tmp_path / "a", [{"v": [1.5] * length}, {"v": [float("nan")] * length}])
        assert f"v ({length:,})" in only(path, "not_finite")
        assert tfrec.inspect(path).features["v"].range == (1.5, 1.5)
    in_pixels = foreign.detection(0).features | {"image/object/bbox/xmax": 31.0}
    assert "to 31" in only(write(tmp_path / "b", [in_pixels]), "boxes_outside")


def test_payloads_of_mixed_kinds(tmp_path):
    assert "1 of 3" in only(write(tmp_path / "x", [{"a": 1}, b"text", {"a": 2}]), "mixed_kinds")


def test_the_same_image_in_two_splits(tmp_path):
    write(tmp_path / "train.rec", [{"image": encode(photo(n))} for n in (0, 1, 2, 2)])
    write(tmp_path / "val.rec", [{"image": encode(photo(n))} for n in (3, 4)])
    assert warnings(tmp_path) == {}
    write(tmp_path / "val.rec", [{"image": encode(photo(n))} for n in (3, 4, 1)])
    message = only(tmp_path, "duplicates_across_splits")
    assert "1 duplicate image in" in message
    assert "record 1 of train.rec and record 2 of val.rec" in message


def test_past_its_memory_the_duplicate_check_compares_a_share(tmp_path, monkeypatch):
    monkeypatch.setattr(leaks, "MAX_HASHES", 100)
    for split in ("train", "val"):
        write(tmp_path / f"{split}.rec", [{"image": encode(photo(n))} for n in range(200)])
    message = only(tmp_path, "duplicates_across_splits")
    assert "among the 1 in" in message
    assert 10 < int(message.split()[0]) < 100
