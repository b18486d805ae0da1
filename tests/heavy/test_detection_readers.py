"""Our boxes in TensorFlow Datasets and in Model Garden's own decoder."""

import sys

import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from benchmarks import model_garden
from tests.builder.test_detection import CLASSES, three_images
from tests.reader.test_boxes import BOXES, SIZE, drawing

pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_tfds_gives_the_boxes(monkeypatch):
    import tensorflow_datasets as tfds

    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    tfrec.build(three_images(), shuffle=False)
    builder = tfds.builder_from_directory("shards")
    assert builder.info.features["objects"]["label"].names == CLASSES
    first, crowd, empty = (each["objects"] for each in builder.as_dataset("train").as_numpy_iterator())
    np.testing.assert_allclose(first["bbox"] * (SIZE * 2), BOXES, atol=1e-4)
    assert (first["label"].tolist(), crowd["is_crowd"].tolist(), empty["bbox"].shape) == ([0, 1, 2], [1, 0], (0, 4))


def test_model_gardens_decoder_gives_the_boxes(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tf_keras", sys)  # the stand-in must not outlive this test
    garden = model_garden.install(tmp_path / "garden")
    decoder = model_garden.import_module(garden, "official.vision.dataloaders.tf_example_decoder").TfExampleDecoder()
    tfrec.build(three_images(), layout="tf-models", shuffle=False)
    records = tf.data.TFRecordDataset(tf.io.gfile.glob("shards/train-*")).map(decoder.decode)
    first, crowd, empty = records.as_numpy_iterator()
    np.testing.assert_array_equal(first["image"], drawing())
    np.testing.assert_allclose(first["groundtruth_boxes"] * (SIZE * 2), BOXES, atol=1e-4)
    np.testing.assert_allclose(first["groundtruth_area"], np.prod(BOXES[:, 2:] - BOXES[:, :2], 1), rtol=1e-4)
    assert (first["groundtruth_classes"].tolist(), crowd["groundtruth_is_crowd"].tolist()) == ([1, 2, 3], [1, 0])
    assert empty["groundtruth_boxes"].shape == (0, 4)
    assert tf.strings.to_number(first["source_id"], tf.int64) == int(first["source_id"])
