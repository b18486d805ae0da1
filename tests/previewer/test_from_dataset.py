import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests.reading import noise, numbered
from tfrec_cli.draw.colours import ClassColours

IMAGES = np.stack([noise(seed, 20, 24) for seed in range(3)])
IDS = np.broadcast_to(np.arange(24) // 8, (3, 20, 24))
CLASSES = ["ant", "bee", "cat"]
slices = tf.data.Dataset.from_tensor_slices


@pytest.mark.parametrize("batch", [None, 2])
@pytest.mark.parametrize(
    "scaled", [IMAGES, IMAGES / 255, IMAGES / 127.5 - 1, np.float16(IMAGES), IMAGES[..., 0]], ids=range(5)
)
def test_images_show_as_they_were_before_any_usual_scaling(drawn, scaled, batch):
    dataset = slices(scaled).batch(batch) if batch else slices(scaled)
    expected = IMAGES if scaled.ndim == 4 else IMAGES[..., [0, 0, 0]]
    assert np.array_equal(drawn(dataset.repeat(), count=3, cell=24).pictures, expected)


@pytest.mark.parametrize(
    ("answers", "titles"),
    [
        ([2, 0, 1], ["cat", "ant", "bee"]),
        ([[0.3, 0.7, 0], [1, 0, 0], [1, 0, 1]], ["bee 0.70, ant 0.30", "ant", "ant, cat"]),
        ([1.5, -2, 300], ["1.5", "-2", "300"]),
        (([0, 1, 2], np.eye(3)[[0, 2, 2]] * 0.9), ["ant | ant 0.90", "bee | cat 0.90", "cat | cat 0.90"]),
    ],
)
def test_labels_mixes_numbers_and_predictions_are_captions(drawn, answers, titles):
    assert [each.title for each in drawn(slices((IMAGES, answers)).batch(2), classes=CLASSES).captions] == titles


@pytest.mark.parametrize("mask", [IDS, IDS[..., None], np.eye(3)[IDS], np.eye(5)[IDS] * 7 - 2], ids=range(4))
def test_ids_one_hot_masks_and_scores_are_masks(drawn, mask):
    sheet = drawn(slices((IMAGES, mask)).batch(2), masks_as="beside", cell=24)
    colours = np.uint8([ClassColours().of_mask(id_) for id_ in range(3)])
    assert np.array_equal(np.array(sheet.pictures)[:, :, -24:], colours[IDS])


def test_a_target_stands_beside_its_image_and_names_come_from_dicts(drawn):
    sheet = drawn(slices({"a name": ["x", "y", "z"], "big": IMAGES[::-1] / 255, "image": IMAGES}), cell=24)
    assert np.array_equal(np.array(sheet.pictures)[:, :, :24], IMAGES)
    assert np.array_equal(np.array(sheet.pictures)[:, :, -24:], IMAGES[::-1])
    assert [each.filename for each in sheet.captions] == ["x", "y", "z"]


def test_boxes_are_drawn_in_their_format_without_their_padding(drawn):
    objects = {"boxes": [[[6.0, 5, 12, 10], [-1, -1, -1, -1]]], "labels": [[1, -1]]}
    sheet = drawn(slices((IMAGES[:1] * 0, objects)), box_format="xywh", classes=CLASSES, cell=240)
    assert sheet.legend == [("bee", ClassColours().of_box(1))]
    assert np.flatnonzero(np.array(sheet.pictures[0])[100].any(1))[[0, -1]].tolist() == [59, 179]


def test_a_loaded_dataset_brings_its_class_names(tmp_path, drawn):
    dataset = tfrec.load(numbered(tmp_path, 2, ["ant", "bee"]), batch_size=2, shuffle=False, one_hot=True)
    assert [each.title for each in drawn(dataset).captions] == ["ant", "bee"]


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (lambda: slices([1, 2]), {}, "needs a dataset of images"),
        (lambda: slices(IMAGES).take(0), {}, "empty"),
        (lambda: slices(IMAGES), {"augment": tfrec.Augment()}, "leave out augment"),
    ],
)
def test_refusals(dataset, options, message):
    with pytest.raises(tfrec.TfrecError, match=message):
        tfrec.preview(dataset(), None, **options)
