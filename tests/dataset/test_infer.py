import json

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests import foreign
from tests.foreign import LAYOUTS, encode, ids, photo, write, write_layout


@pytest.mark.parametrize("layout", LAYOUTS)
def test_keys_are_detected_with_no_options_and_no_false_alarm(tmp_path, layout):
    write_layout(tmp_path, layout)
    report = tfrec.inspect(tmp_path)
    assert (report.image_key, report.mask_key, report.label_key) == LAYOUTS[layout]
    assert sum(report.pictures["image"].formats.values()) == 4
    assert report.warnings == []


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "float32", "float64"])
@pytest.mark.parametrize("shape", [(64, 64, 3), (64, 64, 1), (60, 80, 3), (80, 60, 1), (48, 48, 4)])
def test_the_shape_and_dtype_of_bare_pixels_come_from_their_content(tmp_path, shape, dtype):
    noise = np.random.default_rng(0).integers(0, 256, shape)
    scaled = {"uint16": lambda p: p * 256 + noise, "float32": lambda p: p / 255, "float64": lambda p: p / 255}
    pictures = [scaled.get(dtype, lambda p: p)(photo(n, *shape).astype(int)).astype(dtype) for n in range(4)]
    image = tfrec.inspect(write(tmp_path / "x", [{"image": each.tobytes()} for each in pictures])).schema.image
    assert (*image.size.fixed, image.channels, image.dtype, image.planar) == (*shape, dtype, False)


@pytest.mark.parametrize("fill", ["noise", "flat", "grey"])
def test_pixels_that_say_little_get_the_usual_square(tmp_path, fill):
    pixels = {
        "noise": np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8),
        "flat": np.full((64, 64, 3), 65, np.uint8),
        "grey": photo(0, 64, 64, 1).repeat(3, axis=2),
    }[fill]
    layout = tfrec.inspect(write(tmp_path / "x", [{"image": pixels.tobytes(), "mask": bytes(64 * 64)}])).schema
    assert (layout.image.size.fixed, layout.image.channels, layout.image.dtype) == ((64, 64), 3, "uint8")
    assert (layout.mask.size.fixed, layout.mask.channels) == ((64, 64), 1)


def test_colour_planes_are_not_taken_for_a_tall_grey_picture(tmp_path):
    planes = [photo(n, 40, 56, 1)[..., 0] // np.uint8([[[1]], [[2]], [[3]]]) for n in range(3)]
    image = tfrec.inspect(write(tmp_path / "x", [{"image": each.tobytes()} for each in planes])).schema.image
    assert (image.size.fixed, image.channels, image.planar) == ((40, 56), 3, True)


def test_a_shape_that_does_not_stand_out_is_asked_for(tmp_path):
    noise = np.random.default_rng(0).bytes(30 * 50 * 3)
    path = write(tmp_path / "x", [{"image": noise, "mask": bytes(1500)}] * 3)
    report = tfrec.inspect(path)
    assert [warning.kind for warning in report.warnings] == ["unknown_shape"]
    assert "30x50x3" in report.warnings[0].message
    assert report.mask_key == "mask"
    for shape in ("30x50x3", "30x50", (30, 50, 3)):
        assert tfrec.inspect(path, shape=shape).pictures["mask"].commonest_sizes == [(30, 50, 3)]
    with pytest.raises(tfrec.DataError, match=r"does not fit image.*4,500 bytes"):
        tfrec.inspect(path, shape="32x32x3")
    with pytest.raises(tfrec.OptionError, match="HxW"):
        tfrec.inspect(path, shape="0x5")


def test_options_override_detection(tmp_path):
    features = {"image": encode(photo(0)), "other": encode(photo(1)), "third": encode(ids(0)), "label": 1, "n": 2}
    path = write(tmp_path / "x", [features])
    report = tfrec.inspect(path, image_key="other", mask_key="third", label_key="n")
    assert (report.image_key, report.mask_key, report.class_counts) == ("other", "third", {"train": {2: 1}})
    with pytest.raises(tfrec.OptionError, match="They have: image, label, n, other, third"):
        tfrec.inspect(path, image_key="nope")


def test_text_and_number_lists_are_no_images_unless_named(tmp_path):
    features = {"image": "photos/cat.jpg", "data": "A sentence. " * 64, "image_floats": [0.5] * 784}
    path = write(tmp_path / "x", [features])
    assert tfrec.inspect(path).image_key is None
    assert tfrec.inspect(path, shape="28x28").image_key == "image_floats"


def test_ids_of_names_and_colours_are_the_same_in_every_split(tmp_path):
    write(tmp_path / "train.rec", [foreign.colour_mask(n).features | {"label": "abc"[n]} for n in range(3)])
    red = np.full((24, 32, 3), foreign.COLOURS[2])
    write(tmp_path / "val.rec", [{"image": encode(photo(9)), "msk": encode(red), "label": "c"}])
    layout = tfrec.inspect(tmp_path, split="val").layout
    assert layout.classes == ("a", "b", "c")
    assert np.array_equal(layout.mask_colours, foreign.COLOURS)


def test_one_hot_labels_are_told_from_lists_of_ids(tmp_path):
    one_hot = tfrec.inspect(write(tmp_path / "a", [{"label": [0, 0, 1]}, {"label": [1, 0, 0]}]))
    several = tfrec.inspect(write(tmp_path / "b", [{"label": [0, 5]}, {"label": [5]}]))
    measured = tfrec.inspect(write(tmp_path / "c", [{"label": 0.25}]))
    assert one_hot.class_counts == {"train": {0: 1, 2: 1}}
    assert several.class_counts == {"train": {0: 1, 5: 2}}
    assert measured.class_counts == {}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("map.pbtxt", '# pets {\nitem { id: 1 name: \'cat\' }\nitem {\n name: "/m/0"\n id: 2\n display_name: "dog"\n}'),
        ("../data/label_map.pbtxt", "item{id:1,name:'cat' keypoints{id:7 label:'ear'}}item{id:2,name:'d\\157g'}"),
        ("labels.txt", "\ufeff1:cat\r\n2:dog\r\n"),
    ],
)
def test_class_names_come_from_a_file_nearby(tmp_path, name, text):
    (tmp_path / "data").mkdir()
    write_layout(tmp_path / "records", foreign.detection)
    (tmp_path / "records" / name).write_bytes(text.encode())
    assert tfrec.inspect(tmp_path / "records").schema.classes == ("0", "cat", "dog")


def test_a_label_map_that_contradicts_the_records_is_not_used(tmp_path):
    write_layout(tmp_path, foreign.detection)
    (tmp_path / "map.pbtxt").write_text("item { id: 1 name: 'car' } item { id: 2 name: 'bus' }")
    report = tfrec.inspect(tmp_path)
    assert report.classes == ["0", "cat", "dog"]
    assert [warning.kind for warning in report.warnings] == ["unused_class_file"]


def test_a_tfds_folder_gives_names_splits_and_counts(tmp_path):
    write(tmp_path / "toy-extra.tfrecord-00000-of-00001", [{"image": encode(photo(0)), "label": 1}])
    splits = [{"name": "extra", "shardLengths": ["2"]}]
    (tmp_path / "dataset_info.json").write_text(json.dumps({"splits": splits}))
    (tmp_path / "label.labels.txt").write_text("rock\npaper\n")
    report = tfrec.inspect(tmp_path)
    assert (report.layout.name, report.classes, list(report.splits)) == ("TFDS", ["rock", "paper"], ["extra"])
    assert [warning.kind for warning in report.warnings] == ["wrong_count"]
