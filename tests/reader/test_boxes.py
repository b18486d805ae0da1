"""Boxes follow the pixels. Each is a drawn rectangle in a channel of its own, so the picture is the oracle."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests.folders import encoded
from tests.foreign import write
from tests.reading import arrays
from tfrec_cli.augment import xla

SIZE = (60, 100)
BOXES = np.array([[6, 10, 30, 44], [34, 60, 58, 98], [20, 48, 40, 56]])  # ymin, xmin, ymax, xmax
SIDES = ("ymin", "xmin", "ymax", "xmax")


def drawing(boxes=BOXES, size=SIZE):
    pixels = np.zeros((*size, 3), np.uint8)
    for channel, (top, left, bottom, right) in enumerate(boxes):
        pixels[top:bottom, left:right, channel] = 255
    return pixels


def record(count=3, **more):
    """As the Object Detection API writes it, with labels from 1."""
    fractions = (BOXES / (SIZE * 2))[:count]
    keys = {f"image/object/bbox/{side}": fractions[:, at].tolist() for at, side in enumerate(SIDES)}
    keys["image/object/class/label"] = [1, 2, 3][:count]
    return {"image/encoded": encoded(drawing(BOXES[:count]))} | (keys if count else {}) | more


def assert_on_the_drawing(image, found, slack=1.6):
    boxes = {int(label): box for label, box in zip(found["labels"], found["boxes"], strict=True) if label >= 0}
    assert (np.asarray(found["boxes"])[len(boxes) :] == -1).all()
    for channel in range(3):
        rows, columns = np.nonzero(np.asarray(image)[..., channel] > 0.5 * max(np.max(image), 1))
        if channel in boxes:
            drawn = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
            np.testing.assert_allclose(boxes[channel], drawn, atol=slack)
        else:
            assert len(rows) < 0.25 * np.prod(BOXES[channel, 2:] - BOXES[channel, :2])


GEOMETRIES = [
    ({"rotation": 40}, {}),
    ({"flip_left_right": True, "flip_up_down": True}, {}),
    ({"shift": 0.4}, {}),
    ({"zoom": (0.5, 0.3)}, {}),
    ({"shear": 25}, {}),
    ({"crop": (30, 40)}, {}),
    ({"resized_crop": (0.5, 1)}, {"size": (48, 64)}),
    ({}, {"size": (70, 50), "fit": "crop"}),
    ({"rotation": 20, "shift": 0.1, "zoom": 0.2, "flip_left_right": True}, {"size": (90, 90), "fit": "pad"}),
]


@pytest.mark.parametrize(("fields", "options"), GEOMETRIES)
def test_boxes_move_with_the_pixels(tmp_path, fields, options):
    path = write(tmp_path / "a.tfrecord", [record()] * 12)
    ((images, found),) = arrays(tfrec.load(path, augment=tfrec.Augment(**fields), seed=1, batch_size=12, **options))
    assert found["boxes"].shape == (12, 3, 4)
    for image, boxes, labels in zip(images, found["boxes"], found["labels"], strict=True):
        # The sharp corner of a turned box that the frame cuts covers no whole pixel.
        assert_on_the_drawing(image, {"boxes": boxes, "labels": labels}, 3 if {"rotation", "shear"} & {*fields} else 1)


def test_an_augment_moves_the_callers_boxes():
    augment, given = tfrec.Augment(shift=0.3, zoom=0.2), {"boxes": BOXES.astype(np.float32), "labels": [0, 1, 2]}
    assert_on_the_drawing(*augment(drawing(), boxes=given, seed=3))
    for image, found in arrays(
        tf.data.Dataset.from_tensors((drawing(), {**given, "labels": np.arange(3)})).repeat(4).map(augment)
    ):
        assert_on_the_drawing(image, found)
    corner_and_size = {**given, "boxes": np.hstack([BOXES[:, 1::-1], (BOXES[:, 2:] - BOXES[:, :2])[:, ::-1]])}
    found = tfrec.Augment()(drawing(), boxes=corner_and_size, box_format="xywh")[1]
    np.testing.assert_allclose(found["boxes"], corner_and_size["boxes"], atol=1e-2)
    with pytest.raises(tfrec.OptionError, match="boxes must be"):
        augment(drawing(), boxes=BOXES)


@pytest.mark.skipif(not hasattr(keras.utils, "bounding_boxes"), reason="this Keras has no box formats")
@pytest.mark.parametrize(
    "form", ["xyxy", "xywh", "center_xywh", "center_yxhw", "rel_xyxy", "rel_yxyx", "rel_xywh", "rel_center_xywh"]
)
def test_each_format_is_that_of_keras(tmp_path, form):
    ((_, found),) = arrays(tfrec.load(write(tmp_path / "a.tfrecord", [record()]), box_format=form))
    expected = keras.utils.bounding_boxes.convert_format(BOXES.astype(np.float32), "yxyx", form, *SIZE)
    np.testing.assert_allclose(found["boxes"], expected, atol=1e-2)


def test_batches_are_padded_and_have_no_crowds(tmp_path):
    rows = [record(1), record(0), record(3, **{"image/object/is_crowd": [1, 0, 0]})]
    path = write(tmp_path / "a.tfrecord", rows)
    (tmp_path / "label_map.pbtxt").write_text("".join(f'item {{ id: {n} name: "c{n}" }}\n' for n in (1, 2, 3)))
    dataset = tfrec.load(path, batch_size=3, drop_remainder=True, cache=True)
    assert (dataset.class_names, dataset.element_spec[1]["boxes"].shape) == (["c1", "c2", "c3"], (3, 2, 4))
    for _, found in (arrays(dataset)[0], tfrec.batches(path)[0]):
        assert found["labels"].tolist() == [[0, -1], [-1, -1], [1, 2]]
        np.testing.assert_allclose(found["boxes"][2], BOXES[1:], atol=1e-2)
    with pytest.warns(tfrec.TfrecWarning, match="max_boxes=1 cuts"):
        assert [found["labels"].tolist() for _, found in arrays(tfrec.load(path, max_boxes=1))] == [[0], [-1], [1]]
    assert arrays(tfrec.load(path, max_boxes=5))[0][1]["labels"].tolist() == [0, -1, -1, -1, -1]


def test_ids_that_start_at_0_in_any_split_are_kept(tmp_path):
    write(tmp_path / "train.record", [record(2, **{"image/object/class/label": [0, 1]})])
    write(tmp_path / "val.record", [record(2)])
    assert arrays(tfrec.load(tmp_path, split="val"))[0][1]["labels"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"image/object/class/label": [1]}, "different numbers"),
        ({"image/object/bbox/xmax": [44.0, 98.0]}, "no fractions"),
    ],
)
def test_boxes_that_would_be_misread_are_refused(tmp_path, change, cause):
    path = write(tmp_path / "a.tfrecord", [record(), record(2, **change)])
    with pytest.raises(tfrec.DataError, match=f"record 1 of .*{cause}"):
        tfrec.load(path)
    assert len(arrays(tfrec.load(path, y=None))) == 2


def test_inspect_counts_sizes_and_images_with_none(cli, tmp_path):
    large = record(1, **{"image/encoded": encoded(drawing(size=(300, 500)))})
    path = write(tmp_path / "a.tfrecord", [record(), record(0), large])
    report = tfrec.inspect(path, deep=True, html=tmp_path / "a.html")
    assert (report.box_sizes, report.images_without_boxes) == (
        {"train": {"small": 3, "medium": 0, "large": 1}},
        {"train": 1},
    )
    assert [tensor["shape"] for tensor in report.deep["tensors"][1:]] == [(3, 4), (3,)]
    assert "images with none" in cli("inspect", path).output
    assert "Box sides in pixels" in Path(tmp_path / "a.html").read_text()


def test_many_boxes_keep_their_order_and_no_tensor_grows_with_their_square():
    count = 3001
    corners = np.random.default_rng(0).uniform(0, 50, (2, count, 2)).astype(np.float32)
    labels = np.where(np.arange(2 * count).reshape(2, count) % 3, np.arange(count), -1)
    objects = {"boxes": np.concatenate([corners, corners + 9], -1), "labels": labels}
    augment = tf.function(lambda: tfrec.Augment()(tf.zeros((2, *SIZE, 3)), boxes=objects)[1])
    with xla.suspended():
        graph = augment.get_concrete_function().graph
    assert max(output.shape.num_elements() or 0 for op in graph.get_operations() for output in op.outputs) < 100 * count
    for found in (augment(), tfrec.Augment()(tf.zeros((2, *SIZE, 3)), boxes=objects)[1]):
        for sample, kept in enumerate(labels >= 0):
            assert found["labels"][sample].numpy().tolist() == [*labels[sample, kept], *[-1] * (~kept).sum()]
            np.testing.assert_allclose(found["boxes"][sample, : kept.sum()], objects["boxes"][sample, kept], atol=0.01)
