"""Other people's records: their splits, their scale, and those that change after the first few hundred."""

import json

import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests import foreign
from tests.foreign import encode, photo
from tests.reading import arrays, difference
from tfrec_cli import DataError, OptionError

SIZES = {"height": 24, "width": 32}
ROW = {"image": encode(photo(0)), "label": 0}


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        ("train_tfrecords val_tfrecords", "train val"),
        ("train/cats train/dogs test/cats", "train train test"),
        ("cats/Training cats/validation", "train val"),
        ("flowers_train flowers_test", "train test"),
        ("train/train val/train", "train val"),
        ("test/train/a test/val/a", "train val"),
        ("train_shards holdout", "train other"),
        ("train_station airport", "train train"),
    ],
)
def test_folders_give_splits_that_load_and_repack_keep_apart(tmp_path, folders, splits):
    for label, folder in enumerate(folders.split()):
        foreign.write(tmp_path / "in" / folder / "part-0.tfrecord", [ROW | {"label": label}])
    tfrec.repack(tmp_path / "in", tmp_path / "out")
    for source in (tmp_path / "in", tmp_path / "out", str(tmp_path / "in/**/*.tfrecord")):
        for split in set(splits.split()):
            expected = [label for label, own in enumerate(splits.split()) if own == split]
            assert sorted(int(label) for _, label in tfrec.load(source, split=split)) == expected


def test_a_named_folder_gives_its_split_and_those_above_it_do_not(tmp_path):
    foreign.write(tmp_path / "test/flowers/roses/part-0.tfrecord", [ROW])
    assert list(tfrec.inspect(tmp_path / "test").splits) == ["test"]
    assert list(tfrec.inspect(tmp_path / "test/flowers").splits) == ["train"]


@pytest.mark.parametrize(
    "stored",
    [
        {"image": tf.io.serialize_tensor(photo(0).astype(np.int32)).numpy()},
        {"image": tf.io.serialize_tensor(photo(0).astype(np.int64)).numpy()},
        {"image": photo(0).astype(np.int16).tobytes(), **SIZES},
        {"image": photo(0).ravel().tolist(), **SIZES},
    ],
    ids=["int32", "int64", "16 bits", "list"],
)
def test_bytes_in_a_wider_type_run_from_0_to_1(tmp_path, stored):
    foreign.write(tmp_path / "data", [stored])
    assert difference(arrays(tfrec.load(tmp_path))[0], photo(0) / 255).max() < 1e-6
    assert np.array_equal(arrays(tfrec.load(tmp_path, dtype="uint8"))[0], photo(0))


def test_wide_integers_past_255_need_a_value_range(tmp_path):
    foreign.write(tmp_path / "data", [{"image": [value] * 768, **SIZES} for value in [7] * 300 + [1000]])
    with pytest.raises(OptionError, match="value_range"):
        tfrec.load(tmp_path)
    assert arrays(tfrec.load(tmp_path, value_range=(0, 2000)))[-1].max() == 0.5


def test_a_late_16_bit_file_keeps_its_brightness(tmp_path):
    deep = np.full((24, 32, 1), 200, np.uint16)
    foreign.write(tmp_path / "data", [{"image": encode(photo(0, channels=1))}] * 300 + [{"image": encode(deep)}])
    first, *_, last = arrays(tfrec.load(tmp_path))
    assert difference(first, photo(0, channels=1) / 255).max() < 1e-6 and difference(last, deep / 65535).max() < 1e-7
    with pytest.raises(DataError, match=r"8-bit and 16-bit .*record 300"):
        tfrec.load(tmp_path, dtype="uint16")


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        ({"image": ROW["image"]}, "label has 0"),
        (ROW | {"label": [1, 2]}, "label has 2"),
        (ROW | {"label": 0.5}, "label has 0 int64"),
        (ROW | {"image": encode(photo(0), "tiff")}, "tiff"),
    ],
)
def test_a_late_record_that_would_fail_mid_epoch_is_refused_at_once(tmp_path, odd, cause):
    foreign.write(tmp_path / "data", [ROW] * 300 + [odd])
    with pytest.raises(DataError, match=cause):
        tfrec.load(tmp_path)


def test_colours_after_masks_of_ids_are_refused(tmp_path):
    ids, colours = encode(foreign.ids(0)), encode(foreign.COLOURS[foreign.ids(0)[..., 0]])
    foreign.write(tmp_path / "data", [{"image": ROW["image"], "mask": mask} for mask in [ids] * 300 + [colours]])
    with pytest.raises(DataError, match="record 0 of data holds class ids"):
        tfrec.load(tmp_path)


def test_webp_loads_or_is_refused_where_tensorflow_cannot_decode_it(tmp_path, monkeypatch):
    foreign.write(tmp_path / "data", [ROW] * 300 + [ROW | {"image": encode(photo(1), "webp", lossless=True)}])
    if hasattr(tf.io, "decode_webp"):
        assert np.array_equal(arrays(tfrec.load(tmp_path, dtype="uint8"))[-1][0], photo(1))
        monkeypatch.delattr(tf.io, "decode_webp")
    with pytest.raises(DataError, match=r"WebP .* Upgrade TensorFlow"):
        tfrec.load(tmp_path)


def test_a_guessed_shape_is_warned_of_until_it_is_given(tmp_path, recwarn):
    foreign.write_layout(tmp_path, foreign.shapeless_oblong)
    tfrec.load(tmp_path, shape="48x108x3")
    assert not [each for each in recwarn if "shape" in str(each.message)]
    with pytest.warns(UserWarning, match="shape='48x108x3'") as caught:
        tfrec.load(tmp_path)
    assert caught[0].filename == __file__


def test_boxes_do_not_take_the_names_of_the_images_classes(tmp_path):
    boxes = {f"image/object/bbox/{side}": 0.5 for side in ("ymin", "xmin", "ymax", "xmax")}
    row = {"image/encoded": ROW["image"], "image/class/label": 0, **boxes, "image/object/bbox/label": 1}
    foreign.write(tmp_path / "in/data", [row])
    (tmp_path / "in/classes.txt").write_text("indoor\noutdoor\n")
    tfrec.extract(tmp_path / "in", tmp_path / "out")
    assert (tmp_path / "out/boxes.csv").read_text().splitlines()[1].split(",")[3] == "1"
    assert "indoor" in (tmp_path / "out/labels.csv").read_text()
    tfrec.inspect(tmp_path / "in", html=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert 'alt="its boxes: 1"' in page and "outdoor" not in page


def letters(word):
    return [ord(letter) - ord("a") for letter in word]


@pytest.mark.parametrize("size", [None, 200], ids=["in blocks", "singly"])
def test_ids_that_repeat_in_any_record_load_in_order(tmp_path, size):
    foreign.write(
        tmp_path / "train.tfrecord", [ROW | {"label": letters(word)} for word in ["ab"] + ["abc"] * 300 + ["banana"]]
    )
    foreign.write(tmp_path / "val.tfrecord", [ROW | {"label": letters(word)} for word in ("stop", "pots", "a")])
    expected = [[18, 19, 14, 15, -1, -1], [15, 14, 19, 18, -1, -1], [0, -1, -1, -1, -1, -1]]
    options = {"split": "val", "batch_size": 3, "size": size}
    assert tfrec.load(tmp_path, **options).element_spec[1].shape[1] == 6
    assert arrays(tfrec.load(tmp_path, **options))[0][1].tolist() == expected
    assert tfrec.batches(tmp_path, **options)[0][1].tolist() == expected
    assert np.array_equal(arrays(tfrec.load(tmp_path, one_hot=True, **options))[0][1], tf.one_hot(expected, 20))
    exec(tfrec.inspect(tmp_path, code=True).code, script := {})
    assert arrays(script["batches"]("val"))[0][1].tolist() == expected


def test_ids_that_never_repeat_stay_multi_hot(tmp_path):
    foreign.write(tmp_path / "data", [ROW | {"label": ids} for ids in ([2, 0], [1, -1, -1])])
    assert [label.tolist() for _, label in arrays(tfrec.load(tmp_path))] == [[1, 0, 1], [0, 1, 0]]


def detected(ids, names):
    sides = {"ymin": 0.1, "xmin": 0.1, "ymax": 0.9, "xmax": 0.9}
    boxes = {f"image/object/bbox/{side}": [value] * len(ids) for side, value in sides.items()}
    return {"image/encoded": ROW["image"], **boxes, "image/object/class/label": ids, "image/object/class/text": names}


@pytest.mark.parametrize("options", [{}, {"y": None}], ids=str)
def test_boxes_are_named_by_the_records_of_all_splits(tmp_path, options):
    foreign.write(tmp_path / "train.record", [detected([1, 1], ["red", "red"])] * 300 + [detected([3], ["blue"])])
    foreign.write(tmp_path / "val.record", [detected([2], ["green"])])
    for split in ("train", "val"):
        assert tfrec.load(tmp_path, split=split, **options).class_names == ["red", "green", "blue"]


@pytest.mark.parametrize(("last", "names"), [("cat", ["cat", "1", "dog"]), ("a caption", None)])
def test_labels_are_named_by_their_texts_unless_an_id_has_two(tmp_path, last, names):
    pairs = [(0, "cat"), (2, "dog"), (0, last)]
    foreign.write(tmp_path / "data", [ROW | {"label": id_, "label_text": text} for id_, text in pairs])
    assert tfrec.load(tmp_path).class_names == names


@pytest.mark.parametrize("options", [{"mask_key": "image/object/mask"}, {"y": ["boxes", "image/object/mask"]}], ids=str)
def test_several_masks_under_one_key_are_refused_at_once(tmp_path, options):
    mask = encode(foreign.ids(0) % 2)
    rows = [detected([1] * count, ["red"] * count) | {"image/object/mask": [mask] * count} for count in (1, 2)]
    foreign.write(tmp_path / "data", [rows[0]] * 300 + [rows[1]])
    with pytest.raises(DataError, match="record 300 of data, image/object/mask holds 2 values"):
        tfrec.load(tmp_path, **options)


def write_bands(path, pixels):
    foreign.write(path, [{key: pixels[..., index].ravel().tolist() for index, key in enumerate("BGR")}], "GZIP")


def test_small_bands_are_offered(tmp_path):
    write_bands(tmp_path / "patches-00000.tfrecord.gz", photo(0, 4, 4) / 256)
    assert any("image_key='B,G,R'" in finding.message for finding in tfrec.inspect(tmp_path).warnings)
    with pytest.raises(DataError, match="image_key='B,G,R'"):
        tfrec.load(tmp_path)


@pytest.mark.filterwarnings("error::tfrec_cli.errors.TfrecWarning")
@pytest.mark.parametrize("mixer", ["patches-mixer.json", "patches.json"])
@pytest.mark.parametrize(("height", "width"), [(2, 8), (3, 5)])
def test_the_mixer_file_gives_the_shape_of_bands(tmp_path, mixer, height, width):
    pixels = photo(0, height, width) / 256
    write_bands(tmp_path / "patches-00000.tfrecord.gz", pixels)
    (tmp_path / mixer).write_text(json.dumps({"patchDimensions": [width, height]}))
    with pytest.raises(DataError, match="image_key='B,G,R'"):
        tfrec.load(tmp_path)
    assert np.array_equal(arrays(tfrec.load(tmp_path, image_key="R,G,B"))[0], pixels[..., ::-1])
    assert np.array_equal(arrays(tfrec.load(tmp_path, image_key="G"))[0], pixels[..., 1:2])


def test_a_mixer_file_that_leaves_out_the_overlap_is_not_used(tmp_path):
    write_bands(tmp_path / "patches-00000.tfrecord.gz", pixels := photo(0, 6, 6) / 256)
    (tmp_path / "patches-mixer.json").write_text('{"patchDimensions": [4, 4]}')
    assert np.array_equal(arrays(tfrec.load(tmp_path, image_key="B,G,R"))[0], pixels)
