"""Copies that Pillow makes are found by inspect and kept together by build; look-alikes are not."""

import json
import re
from unittest.mock import Mock

import numpy as np
import pytest
import simplejpeg
import tensorflow as tf
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import tfrec_cli as tfrec
from tests.folders import SAMPLE_DATA, by_name, encoded, put
from tfrec_cli.duplicates.components import components
from tfrec_cli.duplicates.fingerprint import fingerprint_pixels

HALVES = "train=0.5,val=0.5"


def photo(seed, size=(150, 200)):
    rng = np.random.default_rng(seed)
    layers = (Image.fromarray(rng.integers(0, 128, (side, side, 3), np.uint8)) for side in (6, 30))
    return Image.fromarray(sum(np.asarray(layer.resize(size[::-1])) // 2 for layer in layers) + 60)


COPIES = {
    "half.jpg": lambda image: encoded(image.resize((100, 75)), "JPEG"),
    "stretched.jpg": lambda image: encoded(image.resize((224, 224)), "JPEG"),
    "recompressed.jpg": lambda image: encoded(image, "JPEG", quality=30),
    "tiny.png": lambda image: encoded(image.resize((20, 15))),
    "other.webp": lambda image: encoded(image, "WEBP"),
    "tagged.jpg": lambda image: encoded(image.transpose(Image.ROTATE_90), "JPEG", orientation=6),
}


def groups_in(shards):
    return sorted(
        sorted(each.filename for each in group) for group in tfrec.inspect(shards, duplicates=True).near_duplicates
    )


@pytest.mark.parametrize("kind", COPIES)
def test_copies_are_found_and_stay_in_one_split(tmp_path, kind):
    for number in range(40):
        put(tmp_path / f"in/{number:02d}.jpg", photo(number), quality=92)
        put(tmp_path / f"in/{number:02d}_{kind}", COPIES[kind](photo(number)))
    report = tfrec.build(tmp_path / "in", tmp_path / "out", split_ratio=HALVES, task="unlabelled")
    pairs = [[f"{number:02d}.jpg", f"{number:02d}_{kind}"] for number in range(40)]
    assert groups_in(tmp_path / "out") == [same.files for same in report.near_duplicates] == pairs
    train, val = ({name[:2] for name in by_name(tmp_path / "out", split)} for split in ("train", "val"))
    assert (len(train), len(val), train & val, report.warnings) == (20, 20, set(), [])


def test_different_pictures_of_one_style_are_no_copies(tmp_path):
    tfrec.build(SAMPLE_DATA / "shapes", tmp_path / "out")
    assert groups_in(tmp_path / "out") == []
    assert tfrec.inspect(tmp_path / "out").near_duplicates is None


@pytest.mark.parametrize(("frames", "groups"), [(20, 1), (21, 0), (200, 0)])
def test_a_long_chain_is_reported_once_and_not_grouped(tmp_path, frames, groups):
    panorama = photo(0, (120, 1200))
    for number in range(frames):
        put(tmp_path / f"in/frame{number}.png", panorama.crop((number, 0, number + 600, 120)))
    for number in range(20):
        put(tmp_path / f"in/other{number}.png", photo(number + 1))
    report = tfrec.build(tmp_path / "in", tmp_path / "out", split_ratio=HALVES)
    assert [len(group) for group in groups_in(tmp_path / "out")] == [20] * groups
    assert [f"{frames} pictures" in message for message in report.warnings] == [True] * (1 - groups)
    kinds = [each.kind for each in tfrec.inspect(tmp_path / "out", duplicates=True).warnings]
    assert kinds == ["look_alikes"] * (1 - groups)
    assert report.splits["val"].records == (frames + 20) // 2


def test_flat_pictures_match_only_by_their_bytes(tmp_path):
    for name, level in {"a": 100, "b": 101, "c": 102, "d": 102}.items():
        put(tmp_path / f"in/{name}.png", np.full((40, 40, 3), level, np.uint8))
    tfrec.build(tmp_path / "in", tmp_path / "out")
    assert groups_in(tmp_path / "out") == [["c.png", "d.png"]]


@pytest.mark.parametrize(("dtype", "channels"), [("uint16", 1), ("float32", 5), ("uint8", 4), ("uint8", 2)])
def test_deep_and_many_band_pictures_are_compared(tmp_path, dtype, channels):
    (tmp_path / "in").mkdir()
    for name, image in {"a": photo(0), "a_half": photo(0).resize((100, 75)), "b": photo(1)}.items():
        grey = np.asarray(image.convert("L"))
        pixels = np.dstack([grey, *[np.full_like(grey, 255)] * (channels - 1)]).astype(dtype).squeeze()
        tifffile.imwrite(tmp_path / f"in/{name}.tif", pixels, photometric="minisblack", planarconfig="contig")
    report = tfrec.build(tmp_path / "in", tmp_path / "out", split_ratio=HALVES)
    assert groups_in(tmp_path / "out") == [report.near_duplicates[0].files] == [["a.tif", "a_half.tif"]]


@pytest.mark.parametrize("size", [(1, 1), (9, 16), (28, 28), (33, 64)])
def test_a_small_pictures_thumbnail_is_pillows(size):
    grey = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    expected = np.asarray(Image.fromarray(grey).resize((16, 16), Image.BILINEAR), int)
    assert np.abs(np.frombuffer(fingerprint_pixels(grey[..., None]), np.uint8)[:256] - expected.ravel()).max() <= 1


def write_foreign(path, rows):
    with tf.io.TFRecordWriter(str(path), "GZIP") as writer:
        for data, label in rows:
            example = tf.train.Example()
            example.features.feature["img"].bytes_list.value.append(data)
            example.features.feature["label"].int64_list.value.append(label)
            writer.write(example.SerializeToString())


def test_other_peoples_leaks_are_listed_and_shown(tmp_path, cli):
    train, test = tmp_path / "train.tfrecord", tmp_path / "test.tfrecord"
    write_foreign(train, [(encoded(photo(number), "JPEG"), number % 2) for number in range(6)])
    broken = encoded(photo(9), "JPEG")[:900]
    write_foreign(test, [(broken, 0), (encoded(photo(7), "JPEG"), 0), (COPIES["half.jpg"](photo(3)), 0)])
    page = tmp_path / "page.html"
    found = json.loads(cli("inspect", train, test, "--duplicates", "--json", "--html", page).stdout)
    (group,) = found["near_duplicates"]
    assert sorted(group, key=lambda each: each["record"]) == [
        {"split": "test", "filename": None, "path": str(test), "record": 2},
        {"split": "train", "filename": None, "path": str(train), "record": 3},
    ]
    kinds = {"near_duplicates_across_splits", "near_duplicates_labels_differ", "not_compared"}
    assert kinds <= {each["kind"] for each in found["warnings"]}
    section = page.read_text().split('id="duplicates"')[1].split("<h2>")[0]
    shown = re.findall(r'<img src="data:[^"]+" alt="([^"]+)"', section)
    assert shown == ["record 2 of test.tfrecord", "record 3 of train.tfrecord"]
    assert "Near-duplicates: 1 group" in cli("inspect", train, test, "--duplicates", "--strict", code=1).stdout
    assert "--duplicates" in cli("inspect", train, "--duplicates", "--quick", code=2).stderr


def test_records_without_images_are_refused(tmp_path):
    write_foreign(tmp_path / "train.tfrecord", [(b"word", 0)])
    with pytest.raises(tfrec.DataError, match="No image was found"):
        tfrec.inspect(tmp_path, duplicates=True)


def test_a_copy_in_the_sources_own_split_is_a_warning(tmp_path):
    for number in range(4):
        put(tmp_path / f"in/train/{'ab'[number % 2]}/{number}.png", photo(number))
    put(tmp_path / "in/test/b/copy.jpg", COPIES["half.jpg"](photo(0)))
    with pytest.warns(
        UserWarning, match=r"near-identical(.|\n)*test/b/copy.jpg.* \(across test and .*different labels"
    ):
        tfrec.build(tmp_path / "in", tmp_path / "out", split_ratio=HALVES)
    assert "(across test and train" in tfrec.build(tmp_path / "in", tmp_path / "plain").warnings[0]


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_components_agree_with_matrix_powers(pairs):
    linked = np.eye(30)
    for one, other in pairs:
        linked[one, other] = linked[other, one] = 1
    expected = (np.linalg.matrix_power(linked, 30) > 0).argmax(axis=1)
    assert components(30, np.array(pairs, np.int32).reshape(-1, 2)).tolist() == expected.tolist()


@pytest.mark.parametrize("options", [{}, {"split_ratio": HALVES}, {"split_ratio": HALVES, "skip_bad": True}])
def test_a_kept_photo_is_decoded_once(tmp_path, monkeypatch, options):
    for number in range(6):
        put(tmp_path / f"in/{number}.jpg", photo(number))
    monkeypatch.setattr(simplejpeg, "decode_jpeg", decode := Mock(wraps=simplejpeg.decode_jpeg))
    tfrec.build(tmp_path / "in", tmp_path / "out", workers=1, **options)
    assert decode.call_count == 6
