"""Our shards in other people's readers."""

import ast
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import tfrec_cli as tfrec
from tests.folders import SAMPLE_DATA, by_name, lay_out, picture, put, put_pairs, read_back, stripes

pytestmark = pytest.mark.heavy


@pytest.fixture
def open_in_tfds(monkeypatch):
    import tensorflow_datasets as tfds

    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    return tfds.builder_from_directory


def test_tfds_has_splits_counts_and_class_names(open_in_tfds, tmp_path):
    tfrec.build(SAMPLE_DATA / "shapes", tmp_path, split_ratio={"train": 0.75, "val": 0.25}, min_shards=2)
    builder = open_in_tfds(tmp_path)
    assert {name: split.num_examples for name, split in builder.info.splits.items()} == {"train": 120, "val": 40}
    records = list(builder.as_dataset("val[:50%]").as_numpy_iterator())
    assert len(records) == 20
    for record in records:
        name = record["filename"].decode()
        assert builder.info.features["label"].names[record["label"]] == name.split("/")[0]
        assert np.abs(record["image_raw"].astype(int) - Image.open(SAMPLE_DATA / "shapes" / name)).mean() < 2


@pytest.mark.parametrize("ids", [(0, 3, 255), (0, 3, 300)])
def test_tfds_gives_masks_as_ids(open_in_tfds, tmp_path, ids):
    put_pairs(tmp_path / "in", stripes(*ids))
    put(tmp_path / "in/images/0.png", imagecodecs.png_encode(picture(dtype=np.uint16)))
    tfrec.build(tmp_path / "in", tmp_path / "out")
    ((image, mask),) = open_in_tfds(tmp_path / "out").as_dataset("train", as_supervised=True)
    np.testing.assert_array_equal(image, picture(dtype=np.uint16))
    np.testing.assert_array_equal(mask[..., 0], stripes(*ids))


def test_tfds_gives_several_labels_and_widens_grey(open_in_tfds, tmp_path):
    paths = [put(tmp_path / f"{channels}.png", picture(channels=channels)) for channels in (1, 3)]
    tfrec.build(paths, tmp_path / "out", labels=[["b", "a"], ["b"]], shuffle=False)
    records = open_in_tfds(tmp_path / "out").as_dataset("train", as_supervised=True).as_numpy_iterator()
    assert [(image.shape[2], labels.tolist()) for image, labels in records] == [(3, [0, 1]), (3, [1])]


def test_tfds_gives_columns_numbers_to_predict_and_further_images(open_in_tfds, tmp_path):
    rows = {"a": (31, 0.5, "007", -1.25), "b": (2**40, np.nan, "Zürich", 3.0), "c": (-4, 2.0, "", 0.0)}
    lines = ["image,age,weight,site,price"]
    for seed, (name, cells) in enumerate(rows.items()):
        put(tmp_path / f"in/{name}.png", picture(seed))
        put(tmp_path / f"depth/{name}.png", imagecodecs.png_encode(picture(seed, channels=1, dtype=np.uint16)))
        lines.append(",".join(map(str, (f"{name}.png", *cells))).replace("nan", ""))
    (tmp_path / "in/table.csv").write_text("\n".join(lines), "utf-8")
    options = {"task": "regression", "label_column": "price", "columns": ["age", "weight", "site"], "shuffle": False}
    tfrec.build(tmp_path / "in", tmp_path / "out", with_={"range": tmp_path / "depth"}, **options)
    builder = open_in_tfds(tmp_path / "out")
    records = builder.as_dataset("train").as_numpy_iterator()
    for seed, (record, cells) in enumerate(zip(records, rows.values(), strict=True)):
        np.testing.assert_equal((record["age"], record["weight"], record["site"].decode(), record["price"]), cells)
        np.testing.assert_array_equal(record["image_raw"], picture(seed))
        np.testing.assert_array_equal(
            record["range_raw"].squeeze(), picture(seed, channels=1, dtype=np.uint16).squeeze()
        )
    assert [price for _, price in builder.as_dataset("train", as_supervised=True)] == [-1.25, 3.0, 0.0]


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_the_tfrecord_package_reads_its_part_through_the_index(tmp_path, compression):
    tfrec.build(SAMPLE_DATA / "shapes", tmp_path, compression=compression)
    (shard,) = tmp_path.glob("train-*")
    index, kind = tmp_path / "index" / f"{shard.name}.idx", "gzip" if compression == "gzip" else None
    # In a process of its own: its protos and TensorFlow's cannot both be loaded.
    script = f"""
from tfrecord.reader import tfrecord_loader
part = tfrecord_loader({str(shard)!r}, {str(index)!r}, None, shard=(1, 4), compression_type={kind!r})
print([(bytes(record["image_raw"]), int(record["label"][0])) for record in part])
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert ast.literal_eval(printed) == [
        (record["image_raw"], record["label"]) for record in read_back(tmp_path)[40:80]
    ]


def test_dali_reads_every_record_through_the_index(tmp_path):
    from nvidia.dali import fn, pipeline_def, tfrecord

    lay_out(tmp_path / "in", [f"{name}/{number}.png" for name in "abc" for number in range(4)])
    tfrec.build(tmp_path / "in", tmp_path / "out", min_shards=3)
    shards = sorted((tmp_path / "out").glob("train-*"))

    @pipeline_def(batch_size=12, num_threads=1, device_id=None)
    def pipeline():
        record = fn.readers.tfrecord(
            path=list(map(str, shards)),
            index_path=[str(tmp_path / "out/index" / f"{shard.name}.idx") for shard in shards],
            features={
                "image_raw": tfrecord.FixedLenFeature((), tfrecord.string, ""),
                "label": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
            },
        )
        return fn.decoders.image(record["image_raw"], device="cpu"), record["label"]

    images, labels = pipeline().run()
    expected = by_name(tmp_path / "out").values()
    np.testing.assert_array_equal(images.as_array(), [record["image"] for record in expected])
    assert labels.as_array()[:, 0].tolist() == [record["label"] for record in expected]
