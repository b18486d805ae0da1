"""Parquet files and Hugging Face datasets as sources. Tests with the real `datasets` package are heavy."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests import foreign
from tests.folders import by_name, encoded, manifest_of, noise, picture, put, read_back, stripes
from tfrec_cli.errors import DataError, OptionError

PHOTOS = [encoded(picture(seed), "JPEG") for seed in range(8)]
NAMES = ["zebra", "ant", "bee"]
CLASS_LABEL = {"names": NAMES, "_type": "ClassLabel"}


def cells(files, name="{}.jpg"):
    return [{"bytes": data, "path": name.format(number)} for number, data in enumerate(files)]


def write(path, features=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    pq.write_table(pa.table(columns, metadata=metadata), path, row_group_size=3)
    return path


def write_hub(root):
    for split, files, labels in (
        ("train", PHOTOS[:4], [0, 1, 2, 1]),
        ("validation", PHOTOS[4:6], [2, 0]),
        ("test", PHOTOS[6:7], [-1]),
        ("extra", PHOTOS[7:], [1]),
    ):
        path = root / f"data/{split}-00000-of-00001.parquet"
        write(path, {"fine_label": CLASS_LABEL}, img=cells(files, split + "{}.jpg"), fine_label=labels)
    return root


def stored(out, split="train"):
    return sorted((PHOTOS.index(each["image_raw"]), each["label"]) for each in read_back(out, split))


def assert_is_hub(out):
    assert manifest_of(out)["classes"] == NAMES
    assert stored(out) == [(0, 0), (1, 1), (2, 2), (3, 1)]
    assert (stored(out, "val"), stored(out, "test"), stored(out, "extra")) == ([(4, 2), (5, 0)], [(6, -1)], [(7, 1)])
    assert manifest_of(out)["splits"]["test"]["labelled"] is False


@pytest.mark.parametrize("form", ["folder", "glob", "zip", "url"])
def test_classes_splits_and_bytes_are_kept(tmp_path, form):
    hub = write_hub(tmp_path / "hub")
    put(hub / "preview.png", noise())
    sources = {"folder": hub, "glob": f"{hub}/data/*.parquet", "url": f"file://{hub}"}
    tfrec.build(sources.get(form) or shutil.make_archive(hub, "zip", hub), tmp_path / "out")
    assert_is_hub(tmp_path / "out")
    assert by_name(tmp_path / "out", "val")["validation1.jpg"]["image_raw"] == PHOTOS[5]


def test_load_batches_and_preview_take_parquet(tmp_path):
    hub = write_hub(tmp_path)
    assert [int(label) for _, label in tfrec.load(hub, split="val", shuffle=False)] == [2, 0]
    assert next(iter(tfrec.batches(hub, split="val", batch_size=2, shuffle=False)))[1].tolist() == [2, 0]
    assert tfrec.preview(hub / "data/train-00000-of-00001.parquet", None).image.size


def test_plain_bytes_with_labels_in_folder_names(tmp_path):
    write(tmp_path / "in/label=dog/part-0.parquet", content=PHOTOS[:2], length=[1, 2])
    write(tmp_path / "in/label=cat/part-0.parquet", content=PHOTOS[2:3], length=[3])
    tfrec.build(tmp_path / "in", tmp_path / "out", columns="length")
    assert stored(tmp_path / "out") == [(0, 1), (1, 1), (2, 0)]
    assert sorted(each["length"] for each in read_back(tmp_path / "out")) == [1, 2, 3]


@pytest.mark.parametrize("feature", [[CLASS_LABEL], {"feature": CLASS_LABEL, "_type": "Sequence"}])
def test_lists_of_classes_are_multi_labels(tmp_path, feature):
    source = write(tmp_path / "a.parquet", {"tags": feature}, image=cells(PHOTOS[:3], "a.jpg"), tags=[[1, 0], [], [2]])
    tfrec.build(source, tmp_path / "out")
    labels = {name: each["labels"] for name, each in by_name(tmp_path / "out").items()}
    assert labels == {"a.jpg": [0, 1], "train/1": [], "train/2": [2]}


def test_a_second_picture_is_a_mask_by_its_name_or_by_an_option(tmp_path):
    image, masks = cells(PHOTOS[:1]), cells([encoded(stripes(0, 1, 2))])
    tfrec.build(write(tmp_path / "a.parquet", pixel_values=image, annotation=masks), tmp_path / "a")
    np.testing.assert_array_equal(read_back(tmp_path / "a")[0]["mask"], stripes(0, 1, 2))
    source = write(tmp_path / "b.parquet", image=image, edited=cells(PHOTOS[1:2]))
    with pytest.raises(DataError, match=r"(?s)mask_key='edited'.*targets='edited'"):
        tfrec.build(source, tmp_path / "b")
    tfrec.build(source, tmp_path / "b", targets="edited")
    assert read_back(tmp_path / "b")[0]["target_raw"] == PHOTOS[1]


@pytest.mark.parametrize(
    ("columns", "offer"),
    [
        ({"img": PHOTOS[:2], "fine_label": [0, 1], "coarse_label": [1, 0]}, "--label-key coarse_label"),
        ({"img": PHOTOS[:2], "breed": ["pug", "akita"]}, "--label-key breed"),
        ({"left": PHOTOS[:2], "right": PHOTOS[2:4], "label": [0, 1]}, "--image-key right"),
    ],
)
def test_a_doubt_stops_with_commands(tmp_path, cli, columns, offer):
    source = write(tmp_path / "a.parquet", **columns)
    assert offer in cli("build", source, "-o", tmp_path / "out", code=1).output
    assert not (tmp_path / "out").exists()


def test_configurations_are_not_pooled_unasked(tmp_path):
    with pytest.raises(DataError, match="several datasets"):
        tfrec.build(write_hub(write_hub(tmp_path / "in/full").parent / "cropped").parent, tmp_path / "out")


def test_files_with_other_classes_are_refused(tmp_path):
    write(tmp_path / "in/train.parquet", {"label": CLASS_LABEL}, image=PHOTOS[:1], label=[0])
    write(tmp_path / "in/val.parquet", {"label": CLASS_LABEL | {"names": NAMES[::-1]}}, image=PHOTOS[1:2], label=[0])
    with pytest.raises(DataError, match="other classes"):
        tfrec.build(tmp_path / "in", tmp_path / "out")


@pytest.mark.parametrize("box", [[4, 6, 12, 12], [4, 6, 16, 18]])
def test_the_area_proves_the_box_format(tmp_path, box):
    objects = [{"bbox": [box], "area": [144], "category": [2]}]
    features = {"objects": {"feature": {"category": CLASS_LABEL}, "_type": "Sequence"}}
    tfrec.build(write(tmp_path / "a.parquet", features, image=PHOTOS[:1], objects=objects), tmp_path / "out")
    found = tf.train.Example.FromString(foreign.read(tmp_path / "out")[0]).features.feature
    assert found["objects/bbox"].float_list.value == [6 / 24, 4 / 32, 18 / 24, 16 / 32]
    assert (found["objects/label"].int64_list.value, manifest_of(tmp_path / "out")["classes"]) == ([2], NAMES)
    with pytest.raises(DataError, match="corners or sizes"):
        tfrec.build(write(tmp_path / "b.parquet", image=PHOTOS[:1], objects=[{"bbox": [box]}]), tmp_path / "b")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"text": ["a"]}, "no column of pictures"),
        ({"image": [PHOTOS[0], None], "label": [0, 1]}, "train/1"),
        ({"image": PHOTOS[:2], "label": [0, -1]}, "it has no label"),
    ],
)
def test_bad_tables_leave_nothing_behind(tmp_path, columns, message):
    with pytest.raises(DataError, match=message):
        tfrec.build(write(tmp_path / "a.parquet", **columns), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_truncated_file_is_named(tmp_path):
    source = write(tmp_path / "a.parquet", image=PHOTOS)
    source.write_bytes(source.read_bytes()[:-100])
    with pytest.raises(DataError, match=r"a\.parquet cannot be read as Parquet"):
        tfrec.build(source, tmp_path / "out")


def test_only_parquet_needs_pyarrow(tmp_path):
    put(tmp_path / "in/a.png", noise())
    script = "import sys; sys.modules['pyarrow'] = None; import tfrec_cli as t; t.build('in', 'a'); t.build('hub', 'b')"
    write_hub(tmp_path / "hub")
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (tmp_path / "a").exists() and 'pip install ".[parquet]"' in result.stderr


@pytest.fixture
def datasets(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    return pytest.importorskip("datasets")


@pytest.mark.heavy
@pytest.mark.parametrize("form", ["dict", "streams", "loaded streams", "parquet"])
def test_hugging_face_datasets(tmp_path, datasets, form):
    files = {path.name.split("-")[0]: str(path) for path in write_hub(tmp_path / "hub").glob("data/*")}
    features = datasets.Features(img=datasets.Image(), fine_label=datasets.ClassLabel(names=NAMES))
    tables = {split: pq.read_table(path).to_pydict() for split, path in files.items()}
    source = datasets.DatasetDict({split: datasets.Dataset.from_dict(t, features) for split, t in tables.items()})
    if form == "streams":
        source = datasets.IterableDatasetDict({split: each.to_iterable_dataset() for split, each in source.items()})
    elif form == "loaded streams":
        options = {"features": features, "streaming": True, "cache_dir": str(tmp_path / "cache")}
        source = {split: datasets.Dataset.from_parquet(path, **options) for split, path in files.items()}
    elif form == "parquet":
        for split, each in source.items():
            each.to_parquet(files[split])
        source = tmp_path / "hub"
    tfrec.build(source, tmp_path / "out")
    assert_is_hub(tmp_path / "out")
    assert [int(label) for _, label in tfrec.load(source, split="val", shuffle=False)] == [2, 0]


@pytest.mark.heavy
def test_one_dataset_with_its_selection_split_and_objects(tmp_path, datasets):
    fields = {"bbox": datasets.Sequence(datasets.Value("float32")), "area": datasets.Value("int64")}
    objects = datasets.Sequence(fields | {"category": datasets.ClassLabel(names=NAMES)})
    paths = [str(put(tmp_path / f"{n}.jpg", PHOTOS[n])) for n in range(3)]
    columns = {
        "image": paths,
        "objects": [{"bbox": [[4, 6, 12, 12]], "area": [144], "category": [n]} for n in range(3)],
    }
    dataset = datasets.Dataset.from_dict(
        columns, datasets.Features(image=datasets.Image(), objects=objects), split="test"
    )
    tfrec.build(dataset.select([2, 0]).with_format("numpy"), tmp_path / "out")
    found = sorted(
        (PHOTOS.index(each["image_raw"]), each["objects/label"]) for each in read_back(tmp_path / "out", "test")
    )
    assert (found, manifest_of(tmp_path / "out")["classes"]) == ([(0, 0), (2, 2)], NAMES)
    assert tfrec.preview(dataset, None).image.size
    with pytest.raises(OptionError, match="has a transform"):
        tfrec.build(dataset.with_transform(dict), tmp_path / "other")
