"""The tf-models layout, read with the feature specs and decoding ops of Model Garden and DeepLab."""

import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests.folders import lay_out, picture, put, put_pairs, stripes

TEXT, NUMBER = tf.io.FixedLenFeature((), tf.string), tf.io.FixedLenFeature((), tf.int64)


def parsed(out, spec):
    return [
        tf.io.parse_single_example(payload, spec)
        for payload in tf.data.TFRecordDataset(list(map(str, out.glob("train-*"))))
    ]


def test_classification_is_all_jpeg_as_its_default_parser_needs(tmp_path):
    lay_out(tmp_path / "in", "a/1.jpg b/1.png")
    tfrec.build(tmp_path / "in", tmp_path / "out", layout="tf-models", shuffle=False)
    records = parsed(tmp_path / "out", {"image/encoded": TEXT, "image/class/label": NUMBER, "image/class/text": TEXT})
    assert [(record["image/class/label"], record["image/class/text"]) for record in records] == [(0, b"a"), (1, b"b")]
    assert [tf.image.extract_jpeg_shape(record["image/encoded"]).numpy().tolist() for record in records] == [
        [24, 32, 3]
    ] * 2
    assert records[0]["image/encoded"] == (tmp_path / "in/a/1.jpg").read_bytes()


def test_several_labels_are_a_list_under_the_label_key(tmp_path):
    tfrec.build([put(tmp_path / "1.jpg", picture())], tmp_path / "out", labels=[[4, 2]], layout="tf-models")
    (record,) = parsed(tmp_path / "out", {"image/class/label": tf.io.VarLenFeature(tf.int64)})
    assert record["image/class/label"].values.numpy().tolist() == [2, 4]


def test_a_palette_mask_decodes_to_ids_with_255_ignored(tmp_path):
    put_pairs(tmp_path / "in", stripes(0, 15, 255), palette=np.arange(768) % 251)
    tfrec.build(tmp_path / "in", tmp_path / "out", layout="tf-models")
    texts = ["encoded", "filename", "format", "segmentation/class/encoded", "segmentation/class/format"]
    spec = {f"image/{key}": TEXT for key in texts} | {f"image/{key}": NUMBER for key in ("height", "width", "channels")}
    (record,) = parsed(tmp_path / "out", spec)
    mask = tf.io.decode_image(record["image/segmentation/class/encoded"], channels=1)
    np.testing.assert_array_equal(
        tf.reshape(mask, (record["image/height"], record["image/width"])), stripes(0, 15, 255)
    )
    np.testing.assert_array_equal(tf.io.decode_image(record["image/encoded"], channels=3), picture())
    assert record["image/segmentation/class/format"] == b"png"


@pytest.mark.parametrize(("ids", "options"), [((0, 1), {"encoding": "raw"}), ((0, 300), {})])
def test_what_their_decoders_would_misread_is_refused(tmp_path, ids, options):
    with pytest.raises(tfrec.DataError, match="tf-models layout holds"):
        tfrec.build(put_pairs(tmp_path / "in", stripes(*ids)), tmp_path / "out", layout="tf-models", **options)
