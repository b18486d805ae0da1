import csv
import json
import shlex
from pathlib import Path

import fsspec
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfrec_cli as tfrec
from tests import foreign
from tests.folders import lay_out, noise, put, read_back
from tests.foreign import LAYOUTS, class_folders, encode, flip, ids, photo, write, write_layout


def rows(folder, name="labels.csv"):
    with open(folder / name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def samples(folder, split="train"):
    """The image and the answers of each record of a built dataset, decoded by TensorFlow, in name order."""
    found = []
    for payload in foreign.read(folder, split):
        features = tf.train.Example.FromString(payload).features.feature
        text = {key: each.bytes_list.value[0] for key, each in features.items() if each.bytes_list.value}
        numbers = {key: list(each.int64_list.value) for key, each in features.items()}
        if text["format"] == b"raw":
            shape = [numbers[key][0] for key in ("height", "width", "depth")]
            image = np.frombuffer(text["image_raw"], text["dtype"].decode()).reshape(shape)
        else:
            image = tf.io.decode_jpeg(text["image_raw"], dct_method="INTEGER_ACCURATE").numpy()
        second = text.get("mask_raw") or text.get("target_raw")
        answer = tf.io.decode_png(second).numpy() if second else numbers.get("labels", numbers["label"])
        found.append((text["filename"], image, answer))
    return [sample[1:] for sample in sorted(found, key=lambda sample: sample[0])]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("as_printed", [False, True])
def test_building_from_an_extraction_gives_the_same_pixels_and_labels(tmp_path, cli, layout, as_printed):
    written = write_layout(tmp_path / "in", layout)
    command = shlex.split(tfrec.extract(tmp_path / "in", tmp_path / "files").build_command)[1:]
    cli(*(command if as_printed else command[:2]), "-o", tmp_path / "again")
    for (image, answer), original in zip(samples(tmp_path / "again"), written, strict=True):
        assert image.dtype == original.image.dtype
        assert np.array_equal(image, original.image)
        assert np.array_equal(np.squeeze(answer), np.squeeze(-1 if original.answer is None else original.answer))


@pytest.mark.parametrize("options", [{}, {"encoding": "raw", "compression": "gzip"}])
def test_a_built_dataset_keeps_its_splits_and_class_order(tmp_path, options):
    source = class_folders(tmp_path / "source", splits=("train", "val"))
    tfrec.build(source, tmp_path / "shards", classes=["unused", "bee", "ant"], **options)
    tfrec.extract(tmp_path / "shards", tmp_path / "files")
    tfrec.build(tmp_path / "files", tmp_path / "again")
    assert tfrec.info(tmp_path / "again").classes == ["unused", "bee", "ant"]
    for split in ("train", "val"):
        before, after = (
            sorted((image.tobytes(), label) for image, label in samples(tmp_path / name, split))
            for name in ("shards", "again")
        )
        assert before == after


@pytest.mark.parametrize(
    "names",
    [["0 cats", "1 cat"], ["#1", "=1+1"], ["a;b", "a"], ["crane", "crane"], ["Dog", "dog"], ["7", "3"], ["x\ny", " z"]],
)
def test_awkward_class_names_keep_their_ids(tmp_path, names):
    records = [{"image": encode(photo(n)), "label": n % 2, "label_text": names[n % 2]} for n in range(4)]
    tfrec.extract(write(tmp_path / "x", records), tmp_path / "files")
    tfrec.build(tmp_path / "files", tmp_path / "again")
    assert [label for _, label in samples(tmp_path / "again")] == [[0], [1], [0], [1]]
    assert tfrec.info(tmp_path / "again").classes == [" ".join(name.split()) for name in names]
    assert not any(row["label"].startswith("=") for row in rows(tmp_path / "files"))


@pytest.mark.parametrize("names", [["[a]", "b", "c"], ["1", "0", "a;b"]])
def test_names_that_a_cell_of_several_would_change_keep_their_ids(tmp_path, cli, names):
    paths = sorted(lay_out(tmp_path / "in", "a.png b.png").iterdir())
    tfrec.build(paths, tmp_path / "shards", labels=[names[:1], names[:2]], classes=names)
    command = tfrec.extract(tmp_path / "shards", tmp_path / "files").build_command
    cli(*shlex.split(command)[1:], "-o", tmp_path / "again")
    assert [label for _, label in samples(tmp_path / "again")] == [[0], [0, 1]]
    assert tfrec.info(tmp_path / "again").classes == names


@pytest.mark.parametrize("names", [["1.0"], ["1", "1.0", "0"]])
def test_a_class_of_boxes_may_be_named_like_a_float(tmp_path, cli, names):
    lay_out(tmp_path / "in", "a.png")
    categories = [{"id": id_, "name": name} for id_, name in enumerate(names)]
    box = {"image_id": 0, "category_id": names.index("1.0"), "bbox": [2, 2, 8, 8]}
    coco = {"images": [{"id": 0, "file_name": "a.png"}], "categories": categories, "annotations": [box]}
    tfrec.build(put(tmp_path / "in/coco.json", json.dumps(coco)).parent, tmp_path / "shards")
    command = tfrec.extract(tmp_path / "shards", tmp_path / "files").build_command
    cli(*shlex.split(command)[1:], "-o", tmp_path / "again")
    assert tfrec.info(tmp_path / "again").classes[read_back(tmp_path / "again")[0]["objects/label"]] == "1.0"


def test_several_labels_a_record(tmp_path):
    labels = [[0, 2], [1], [1, 2]]
    tfrec.extract(
        write(tmp_path / "x", [{"image": encode(photo(n)), "label": labels[n]} for n in range(3)]), tmp_path / "files"
    )
    tfrec.build(tmp_path / "files", tmp_path / "again")
    assert [label for _, label in samples(tmp_path / "again")] == labels


def test_the_printed_command_keeps_what_build_would_change(tmp_path, cli):
    image, mask = photo(0, channels=4), (ids(0) > 0) * np.uint8(255)
    write(tmp_path / "eval.rec", [{"image": encode(image), "mask": encode(mask)}])
    output = cli("extract", tmp_path / "eval.rec", "-o", tmp_path / "my files").stdout
    cli(*shlex.split(output.partition("tfrec ")[2]), "-o", tmp_path / "again")
    ((found_image, found_mask),) = samples(tmp_path / "again", "eval")
    assert np.array_equal(found_image, image)
    assert np.array_equal(found_mask, mask)


@pytest.mark.parametrize("task", ["classification", "detection", "unlabelled"])
def test_extracted_tiles_of_one_picture_stay_in_one_split(tmp_path, cli, task):
    for number in range(8):
        put(tmp_path / f"in/{'ab'[number % 2]}/p{number}.png", noise(number, (16, 16)))
    boxes = "file,xmin,ymin,xmax,ymax\n" + "".join(f"p{number}.png,2,2,14,14\n" for number in range(8))
    annotations = [put(tmp_path / "boxes.csv", boxes)] if task == "detection" else []
    tfrec.build(tmp_path / "in", tmp_path / "shards", task=task, annotations=annotations, tile=8)
    command = shlex.split(tfrec.extract(tmp_path / "shards", tmp_path / "files").build_command)[1:]
    for name, words in (("printed", command), ("bare", command[:2])):
        cli(*words, "-o", tmp_path / name, "--split-ratio", "train=0.5,val=0.5")
        train, val = ({Path(file).name[:2] for file in names_in(tmp_path / name, split)} for split in ("train", "val"))
        assert (len(train), len(val), train & val, tfrec.info(tmp_path / name).task) == (4, 4, set(), task)


def names_in(folder, split):
    examples = map(tf.train.Example.FromString, foreign.read(folder, split))
    return [example.features.feature["filename"].bytes_list.value[0].decode() for example in examples]


def test_a_column_named_like_a_box_corner_costs_no_label(tmp_path):
    lay_out(tmp_path / "in", "a.png b.png")
    put(tmp_path / "in/table.csv", "file,label,xmin\na.png,dog,3\nb.png,cat,4\n")
    tfrec.build(tmp_path / "in", tmp_path / "shards", label_column="label", columns="xmin")
    tfrec.extract(tmp_path / "shards", tmp_path / "files")
    tfrec.build(tmp_path / "files", tmp_path / "again")
    assert [label for _, label in samples(tmp_path / "again")] == [[1], [0]]


def test_an_exif_turn_that_readers_ignore_is_not_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encode(photo(0), "jpeg", exif=exif)
    tfrec.extract(write(tmp_path / "x", [{"image": data}]), tmp_path / "files")
    tfrec.build(tmp_path / "files", tmp_path / "again")
    assert np.array_equal(samples(tmp_path / "again")[0][0], foreign.decode(data))


def test_stored_names_cannot_escape_or_collide(tmp_path):
    names = [
        "../../../out.png",
        str(tmp_path / "abs.png"),
        "..\\..\\w.png",
        "..",
        ".hidden",
        "a\0b\n",
        "CON",
        "é" * 400,
    ]
    names += ["same.png", "same.jpg", "SAME.png", "x/same", "same-2", "", "000013", "e\u0301", "é", b"\xff", "=1+1"]
    write(tmp_path / "x", [{"image": encode(photo(n)), "filename": name} for n, name in enumerate(names)])
    out = tmp_path / "a" / "files"
    tfrec.extract(tmp_path / "x", out)
    assert {path.parent for path in tmp_path.rglob("*.png")} == {out / "images" / "train"}
    paths = [row["path"] for row in rows(out)]
    assert [(out / path).read_bytes() for path in paths] == [encode(photo(n)) for n in range(len(names))]
    assert len({path.casefold() for path in paths}) == len(names)
    tfrec.build(out, tmp_path / "again")
    assert tfrec.info(tmp_path / "again").records == len(names)


def test_a_guessed_shape_is_said(tmp_path, cli):
    write_layout(tmp_path / "in", foreign.shapeless_oblong)
    assert "48x108x3" in cli("extract", tmp_path / "in", "-o", tmp_path / "files").stdout


def test_boxes_go_to_a_table(tmp_path):
    write_layout(tmp_path / "in", foreign.detection, count=2)
    tfrec.extract(tmp_path / "in", tmp_path / "files")
    last = (tmp_path / "files/boxes.csv").read_text().splitlines()[3:]
    assert last == ["images/train/000001.jpg,32,25,dog,4,6.25,24,12.5,0,train"]
    assert (tmp_path / "files/classes.txt").read_text() == "cat\ndog\n"


def test_a_failure_leaves_nothing_and_says_what_to_do(tmp_path, cli):
    path = write(tmp_path / "x", [{"image": encode(photo(0))}, {"image": b""}, {"image": encode(photo(1))}])
    out = tmp_path / "files"
    assert "record 1 of x" in cli("extract", path, "-o", out, code=1).stderr
    assert not out.exists()
    assert "Left out 1 record" in cli("extract", path, "-o", out, "--skip-bad").stdout
    assert "not an empty folder" in cli("extract", path, "-o", out, "--skip-bad", code=1).stderr
    assert len(rows(out)) == 2
    flip(path, 50)
    assert "--salvage" in cli("extract", path, "-o", tmp_path / "other", code=1).stderr
    assert "--image-key" in cli("extract", write(tmp_path / "y", [{"a": 1}]), "-o", tmp_path / "other", code=1).stderr


def test_the_output_may_be_a_url(tmp_path):
    (written,) = write_layout(tmp_path, foreign.deeplab, count=1)
    tfrec.extract(tmp_path, "memory://extracted")
    store = fsspec.filesystem("memory")
    assert np.array_equal(foreign.decode(store.cat("/extracted/masks/train/000000.png")), written.answer)
    store.rm("/extracted", recursive=True)
