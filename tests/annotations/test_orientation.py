"""Where its size fits a turned picture either way, an annotation follows the rest of its set."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import tfrec_cli as tfrec
from tests.folders import by_name, put

OBLONG, SQUARE = (24, 32), (32, 32)
# The orientation, the stored size, and whether the file states a size.
DOUBTFUL = [(2, OBLONG, True), (3, OBLONG, True), (4, OBLONG, True), (6, SQUARE, True), (8, OBLONG, False)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def annotate(name, on_stored, orientation=6, size=OBLONG, states_size=True):
    """Writes a picture and a polygon around its object. Returns the upright picture, as Pillow turns it."""
    pixels = np.zeros(size, np.uint8)
    pixels[3:9, 2:12] = 255
    stored = Image.open(put(Path(f"data/{name}.png"), pixels, orientation=orientation))
    upright = ImageOps.exif_transpose(stored)
    shown = stored if on_stored else upright
    x0, y0, x1, y1 = shown.getbbox()
    stated = {"imageHeight": shown.height, "imageWidth": shown.width} if states_size else {}
    shape = {"label": "cat", "points": [[x0, y0], [x1, y0], [x1, y1], [x0, y1]]}
    put(Path(f"data/{name}.json"), json.dumps({"shapes": [shape]} | stated))
    stored.close()
    return upright


@pytest.mark.parametrize("on_stored", [True, False])
def test_boxes_and_outlines_follow_their_set(on_stored):
    import tensorflow as tf

    upright = {f"{n}.png": annotate(n, on_stored, *case) for n, case in enumerate([(), *DOUBTFUL])}
    tfrec.build("data", "masks")
    tfrec.build("data", "boxes", task="detection")
    masks, boxes = by_name(Path("masks")), {}
    for payload in tf.data.TFRecordDataset(list(map(str, Path("boxes").glob("train*")))).as_numpy_iterator():
        record = tf.train.Example.FromString(payload).features.feature
        boxes[record["filename"].bytes_list.value[0].decode()] = np.array(record["objects/bbox"].float_list.value)
    for name, picture in upright.items():
        np.testing.assert_array_equal(masks[name]["mask"], np.array(picture) // 255)
        np.testing.assert_allclose(boxes[name][[1, 0, 3, 2]] * (picture.size * 2), picture.getbbox(), atol=1e-4)


@pytest.mark.parametrize("task", ["detection", "segmentation"])
def test_a_set_that_disagrees_cannot_decide(task):
    annotate("a", True)
    annotate("b", False)
    annotate("c", True, 3)
    with pytest.raises(tfrec.DataError, match=r"1 file .*\n.*c.png: EXIF turns it, and its annotation fits either way"):
        tfrec.build("data", task=task)


@pytest.mark.parametrize("task", ["detection", "segmentation"])
def test_a_set_that_shows_nothing_gets_a_warning(cli, task):
    annotate("a", False, 3)
    assert "annotations are taken to be upright" in " ".join(cli("build", "data", "--task", task).output.split())
