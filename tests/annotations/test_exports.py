"""The folders that annotation tools and competitions hand out build as they are."""

import base64
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests.annotations.test_annotations import BOXES, CORNERS, DRAWN, RING, coco, cvat, runs
from tests.folders import by_name, encoded, manifest_of, picture, put, put_pairs, stripes
from tfrec_cli.errors import DataError

OUT = Path("shards")
CAT, DOG, NAMES = "0 .5 .375 .5 .25", "1 .5 .375 .5 .25", "cat\ndog\n"
HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
COLUMNS = " ".join(f"{start + 1} 6" for start in range(8 * 24 + 6, 24 * 24, 24))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def voc(name):
    return f"<annotation><size></size><object><name>{name}</name><bndbox>{CORNERS}</bndbox></object></annotation>"


def coco_of(*files, labels=None):
    """The first image has a cat and the second a dog, unless `labels` says otherwise."""
    boxes = [{"image_id": n, "category_id": id_, "bbox": [8, 6, 16, 6]} for n, id_ in enumerate(labels or (0, 1))]
    return json.dumps(
        {
            "images": [{"id": n, "file_name": name} for n, name in enumerate(files)],
            "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
            "annotations": [box | {"segmentation": []} for box in boxes[: len(files)]],
        }
    )


def write(images, files):
    for seed, name in enumerate(images.split()):
        put(Path("data", f"{name}.jpg"), picture(seed))
    for name, text in files.items():
        put(Path("data", name), text)


def stored():
    """Each record as `split/stem:classes`, read by TensorFlow. Every box must be the drawn one."""
    import tensorflow as tf

    names, found = manifest_of(OUT)["classes"], []
    for path in OUT.glob("*.tfrec*"):
        for payload in tf.data.TFRecordDataset(str(path)).as_numpy_iterator():
            record = tf.train.Example.FromString(payload).features.feature
            boxes = np.reshape(record["objects/bbox"].float_list.value, (-1, 4))
            np.testing.assert_allclose(boxes, np.tile([0.25, 0.25, 0.5, 0.75], (len(boxes), 1)), atol=1e-6)
            classes = ",".join(names[id_] for id_ in record["objects/label"].int64_list.value)
            name = Path(record["filename"].bytes_list.value[0].decode()).stem
            found.append(f"{path.name.partition('-')[0]}/{name}:{classes}")
    return " ".join(sorted(found))


def mask(name="a.jpg"):
    return by_name(OUT)[name]["mask"]


ROBOFLOW = {"README.roboflow.txt": "Pets - v1\n3 images", "README.dataset.txt": "# Pets"}
ONE, TWO, THREE = "train/a:cat train/b:dog", "train/a:cat val/b:dog", "test/c:cat train/a:cat val/b:dog"
EXPORTS = {
    "ultralytics": (
        "images/train/a images/train/e images/val/b images/test/c",
        {"labels/train/a.txt": CAT, "labels/val/b.txt": DOG, "labels/train.cache": b"\x93NUMPY"}
        | {"data.yaml": "path: /content/pets\ntrain: images/train\nval: images/val\ntest:\nnames:\n 0: cat\n 1: dog"},
        "test/c: train/a:cat train/e: val/b:dog",
    ),
    "ultralytics, one folder for both": (
        "images/train2017/a images/train2017/b",
        {"labels/train2017/a.txt": CAT, "labels/train2017/b.txt": DOG}
        | {"data.yaml": "train: images/train2017\nval: images/train2017\nnames: [cat, dog]"},
        ONE,
    ),
    "ultralytics, names that recur": (
        "images/train/0 images/val/0 images/val/1",
        {"labels/train/0.txt": CAT, "labels/val/0.txt": DOG, "labels/val/1.txt": "", "classes.txt": NAMES},
        "train/0:cat val/0:dog val/1:",
    ),
    "darknet": (
        "obj_train_data/a obj_train_data/b obj_train_data/e",
        {"obj_train_data/a.txt": CAT, "obj_train_data/b.txt": DOG, "obj_train_data/e.txt": "", "obj.names": NAMES}
        | {"train.txt": "".join(f"data/obj_train_data/{n}.jpg\n" for n in "abe"), "obj.data": "classes = 2"},
        ONE + " train/e:",
    ),
    "darknet, subsets": (
        "obj_Train_data/a obj_Validation_data/b",
        {"obj_Train_data/a.txt": CAT, "obj_Validation_data/b.txt": DOG, "obj.names": NAMES}
        | {"Train.txt": "data/obj_Train_data/a.jpg", "Validation.txt": "data/obj_Validation_data/b.jpg"},
        TWO,
    ),
    "darknet, lists": (
        "obj/a obj/b",
        {"obj/a.txt": CAT, "obj/b.txt": DOG, "obj.names": NAMES}
        | {"train.txt": "data/obj/a.jpg", "valid.txt": "data/obj/b.jpg"},
        TWO,
    ),
    "labelImg xml": ("a b", {"a.xml": voc("cat"), "b.xml": voc("dog"), "classes.txt": NAMES}, ONE),
    "labelImg txt": ("a b", {"a.txt": CAT, "b.txt": DOG, "classes.txt": NAMES}, ONE),
    "labelImg xml, splits": (
        "train/a test/a",
        {"train/a.xml": voc("cat"), "test/a.xml": voc("dog")},
        "test/a:dog train/a:cat",
    ),
    "labelImg txt, a class file in each split": (
        "train/a test/b",
        {"train/a.txt": CAT, "test/b.txt": CAT, "train/classes.txt": NAMES, "test/classes.txt": "dog\n"},
        "test/b:dog train/a:cat",
    ),
    "labelImg txt, a class file in train alone": (
        "train/a test/b",
        {"train/a.txt": CAT, "test/b.txt": DOG, "train/classes.txt": NAMES},
        "test/b:dog train/a:cat",
    ),
    "VOC2007": (
        "JPEGImages/000001 JPEGImages/000002",
        {"Annotations/000001.xml": voc("cat"), "Annotations/000002.xml": voc("dog")}
        | {"ImageSets/Main/trainval.txt": "000001", "ImageSets/Main/test.txt": "000002"}
        | {f"ImageSets/Main/{c}_trainval.txt": f"000001 {n}" for c, n in (("cat", 1), ("train", -1))}
        | {f"ImageSets/Main/{c}_test.txt": "000002 -1" for c in ("cat", "train")},
        "test/000002:dog train/000001:cat",
    ),
    "VOC's two downloads": (
        "VOCtrainval_06-Nov/JPEGImages/a VOCtest_06-Nov/JPEGImages/b",
        {"VOCtrainval_06-Nov/Annotations/a.xml": voc("cat"), "VOCtrainval_06-Nov/ImageSets/Main/trainval.txt": "a"}
        | {"VOCtest_06-Nov/Annotations/b.xml": voc("dog"), "VOCtest_06-Nov/ImageSets/Main/test.txt": "b"},
        "test/b:dog train/a:cat",
    ),
    "Roboflow VOC": (
        "train/a valid/b test/c",
        {"train/a.xml": voc("cat"), "valid/b.xml": voc("dog"), "test/c.xml": voc("cat")} | ROBOFLOW,
        THREE,
    ),
    "Roboflow YOLOv8": (
        "train/images/a valid/images/b test/images/c",
        {"train/labels/a.txt": CAT, "valid/labels/b.txt": DOG, "test/labels/c.txt": CAT}
        | {"data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['cat', 'dog']"}
        | ROBOFLOW,
        THREE,
    ),
    "Roboflow CSV": (
        "train/a valid/b test/c",
        {
            f"{split}/_annotations.csv": f"{HEADER}\n{name}.jpg,32,24,{label},8,6,24,12\n"
            for split, name, label in (("train", "a", "cat"), ("valid", "b", "dog"), ("test", "c", "cat"))
        }
        | ROBOFLOW,
        THREE,
    ),
    "COCO": ("images/a images/b", {"annotations.json": coco_of("a.jpg", "b.jpg")}, ONE),
    "Label Studio": ("images/a images/b", {"result.json": coco_of("images\\a.jpg", "/x/upload/1/b.jpg")}, ONE),
    "CVAT's COCO": (
        "images/default/a images/default/b",
        {"annotations/instances_default.json": coco_of("a.jpg", "b.jpg")},
        ONE,
    ),
    "CVAT's COCO, subsets": (
        "images/Train/a images/Validation/a images/default/a",
        {f"annotations/instances_{each}.json": coco_of("a.jpg") for each in ("Train", "Validation", "default")},
        "default/a:cat train/a:cat val/a:cat",
    ),
    "batches": (
        "batch_1/a batch_2/a",
        {"annotations.json": coco_of("batch_1/a.jpg", "batch_2/a.jpg")},
        "train/a:cat train/a:dog",
    ),
    "YOLO in subfolders": (
        "images/day/a images/night/b",
        {"data.yaml": "names: [cat, dog]", "labels/day/a.txt": CAT, "labels/night/b.txt": DOG},
        "train/a:cat train/b:dog",
    ),
    "COCO 2017": (
        "train2017/a val2017/b test2017/c",
        {"annotations/instances_train2017.json": coco_of("a.jpg")}
        | {"annotations/instances_val2017.json": coco_of("b.jpg", labels=[1])}
        | {"annotations/person_keypoints_val2017.json": coco_of("b.jpg")}
        | {"annotations/image_info_test2017.json": '{"images": [{"id": 1, "file_name": "c.jpg"}], "categories": []}'},
        "test/c: " + TWO,
    ),
    "Global Wheat": (
        "train/a train/e test/c",
        {"train.csv": 'image_id,width,height,bbox,source\na,32,24,"[8.0, 6.0, 16.0, 6.0]",usask_1\n'}
        | {"sample_submission.csv": "image_id,PredictionString\nc,1.0 0 0 50 50\n"},
        "test/c: train/a:object",
    ),
    "no header": ("a b", {"boxes.csv": "a.jpg,8,6,24,12,cat\nb.jpg,8,6,24,12,dog\n"}, ONE),
    "no header, background first": (
        "a b e",
        {"boxes.csv": "e.jpg,,,,,\na.jpg,8.0,6.0,24.0,12.0,cat\nb.jpg,8,6,24,12,dog\n"},
        ONE + " train/e:",
    ),
    "several formats": ("a b", {"a.xml": voc("ant"), "c.json": coco_of("a.jpg", "b.jpg")}, ONE),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_builds_with_no_options(cli, export):
    images, files, expected = EXPORTS[export]
    write(images, files)
    output = cli("build", "data").output
    assert stored() == expected
    assert "To read it" not in output


def test_the_masks_of_voc_are_no_images_for_detection(cli):
    files = {"Annotations/a.xml": voc("cat"), "ImageSets/Main/trainval.txt": "a"}
    write("JPEGImages/a", files | {f"Segmentation{kind}/a.png": stripes(0, 1) for kind in ("Class", "Object")})
    assert "No annotation names" not in cli("build", "data", "--task", "detection").output
    assert stored() == "train/a:cat"


GAPS = "198 6" + " 18 6" * 15


@pytest.mark.parametrize(
    ("table", "name"),
    [
        (f"ImageId,EncodedPixels\na.jpg,{COLUMNS}\ne.jpg,\n", "object"),
        (f"ImageId, EncodedPixels\na, {GAPS}\ne, -1\n", "object"),
        (f"ImageId_ClassId,EncodedPixels\na.jpg_1,\na.jpg_2,{COLUMNS}\ne.jpg_1,\ne.jpg_2,\n", "2"),
    ],
    ids=["Airbus", "SIIM", "Severstal"],
)
def test_kaggle_run_lengths(table, name):
    files = {"train_ship_segmentations_v2.csv": table, "sample_submission_v2.csv": "ImageId,EncodedPixels\nc.jpg,1 2"}
    write("train_v2/a train_v2/e test_v2/c", files)
    tfrec.build("data")
    np.testing.assert_array_equal([mask("train_v2/a.jpg"), mask("train_v2/e.jpg")], [DRAWN, DRAWN * 0])
    assert manifest_of(OUT)["classes"] == ["background", name]
    assert list(by_name(OUT, "test")) == ["test_v2/c.jpg"]


@pytest.mark.parametrize("order", ["row", "column"])
def test_square_images_take_the_given_order(cli, order):
    put(Path("data/a.jpg"), picture(size=(32, 32)))
    put(Path("data/r.csv"), runs(range(6 * 32 + 8, 12 * 32, 32), 16))
    assert f"--rle-order {order}" in cli("build", "data", code=1).output
    cli("build", "data", "--rle-order", order)
    drawn = np.pad(DRAWN, ((0, 8), (0, 0)))
    np.testing.assert_array_equal(mask(), drawn if order == "row" else drawn.T)


def test_labelme_masks_and_groups():
    halves = [[[x, 6], [x + 8, 6], [x + 8, 12], [x, 12]] for x in (8, 16)]
    shapes = [{"label": "cat", "points": half, "group_id": 0} for half in halves]
    patch = base64.b64encode(encoded(DRAWN[5:12, 6:24] * 255)).decode()
    shape = {"label": "dog", "shape_type": "mask", "points": [[6, 5], [23, 11]], "mask": patch}
    write("a b", {"a.json": json.dumps({"shapes": shapes}), "b.json": json.dumps({"shapes": [shape]})})
    tfrec.build("data", "masks")
    np.testing.assert_array_equal(
        [each["mask"] for _, each in sorted(by_name(Path("masks")).items())], [DRAWN, DRAWN * 2]
    )
    tfrec.build("data", task="detection")
    assert stored() == ONE


def test_cvat_tracks():
    box = '<box frame="{}" outside="{}" xtl="8" ytl="6" xbr="24" ybr="12"/>'
    meta = "<meta><task><start_frame>0</start_frame><stop_frame>2</stop_frame></task></meta>"
    track = f'<annotations>{meta}<track label="cat">{box.format(0, 0)}{box.format(1, 1)}</track></annotations>'
    write("images/frame_000000 images/frame_000001 images/frame_000002", {"annotations.xml": track})
    tfrec.build("data")
    assert stored() == "train/frame_000000:cat train/frame_000001: train/frame_000002:"


@pytest.mark.parametrize("z_order", [0, 1])
def test_cvat_z_order_comes_before_size(z_order):
    small = '<polygon label="cat" points="8,6;24,6;24,12;8,12"/>'
    write("a", {"c.xml": cvat(f'{small}<polygon label="dog" z_order="{z_order}" points="0,0;32,0;32,24;0,24"/>')})
    tfrec.build("data")
    np.testing.assert_array_equal(mask(), 2 - DRAWN * (1 - z_order))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("coco/train.json coco/val.json", TWO),
        ("coco", TWO),
        ("coco/val.json", "val/b:dog"),
        ("voc", ONE),
        ("voc/a.xml", "train/a:cat"),
        ("yolo/labels", ONE),
        ("yolo/data.yaml", ONE),
        ("coco/train.json voc/b.xml", None),
    ],
)
def test_annotations_outside_the_source(cli, given, expected):
    write("a b", {"a.xml": voc("ant")})
    files = {"coco/train.json": coco_of("a.jpg"), "coco/val.json": coco_of("b.jpg", labels=[1])}
    files |= {"voc/a.xml": voc("cat"), "voc/b.xml": voc("dog"), "yolo/data.yaml": "names: [cat, dog]"}
    for name, text in (files | {"yolo/labels/a.txt": CAT, "yolo/labels/b.txt": DOG}).items():
        put(Path(name), text)
    output = cli("build", "data", *(f"--annotations={each}" for each in given.split()), code=int(not expected)).output
    assert stored() == expected if expected else "one format" in output


def test_classes_come_from_a_file_or_an_earlier_dataset(cli):
    write("a b", {"c.json": coco_of("a.jpg", "b.jpg")})
    cli("build", "data", "--classes", put(Path("names.txt"), "dog\nant\ncat\n"))
    OUT.rename("earlier")
    cli("build", "data", "--classes", "earlier")
    assert (stored(), manifest_of(OUT)["classes"]) == (ONE, ["dog", "ant", "cat"])
    with pytest.raises(DataError, match="cat"):
        tfrec.build("data", "other", classes=["dog", "ant"])


def test_all_bad_objects_are_listed_at_once(cli):
    write("a b c d", {"a.txt": f"{CAT}\n0 x 1 1 1\n7 .5 .5 .1 .1", "b.txt": "0 1.5 .5 .1 .1\n0 .5 1.5 .1 .1"})
    write("", {"c.txt": CAT, "d.txt": DOG, "classes.txt": NAMES})
    output = cli("build", "data", code=1).output
    assert all(
        each in output for each in ("line 2: 'x'", "line 3: the class id", "b.txt, line 1", "line 2: its box")
    ), output
    cli("build", "data", "--skip-bad")
    assert stored() == "train/c:cat train/d:dog"


@pytest.mark.parametrize("first", ["masks", "table", "folders"])
def test_annotations_come_last_and_the_warning_reads_them(cli, first):
    if first == "masks":
        put_pairs(Path("data"), stripes(0, 1), stripes(1, 0))
    else:
        write("x/0 y/1" if first == "folders" else "0 1", {})
    write("", {"labels.csv": "file,label\n0.jpg,x\n1.jpg,y"} if first == "table" else {})
    write("", {"boxes/0.xml": voc("cat"), "boxes/1.xml": voc("dog")})
    output = cli("build", "data").output
    assert manifest_of(OUT)["task"] == ("segmentation" if first == "masks" else "classification")
    OUT.rename("first")
    cli(*shlex.split(output.partition("To read it:  tfrec")[2].splitlines()[0]))
    assert stored() == "train/0:cat train/1:dog"


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
HOSTILE = {
    "aliases": ("data.yaml", lambda: ALIASES + "train: *a60\nnames: *a60", "cannot be read"),
    "deep YAML": ("data.yaml", lambda: "names: " + "[" * 100_000, "cannot be read"),
    "large YAML": ("data.yaml", lambda: "names: [cat]" + " " * 1_100_000, "data.yaml"),
    "deep JSON": ("c.json", lambda: coco()[:-1] + ', "x": ' + "[" * 1_000_000, "nested too deeply"),
    "deep XML": ("a.xml", lambda: "<annotation><size>" + "<a>" * 20_000_000, "nested too deeply"),
    "DOCTYPE": ("a.xml", lambda: '<!DOCTYPE a [<!ENTITY b "c">]>' + BOXES[1][1], "DOCTYPE"),
    "points": ("c.json", lambda: coco(segmentation=[RING * 250_001]), "1,000,000 points"),
    "YOLO points": ("a.txt", lambda: "0" + " .25" * 24_000_000, "1,000,000 points"),
    "outline": ("c.json", lambda: coco(segmentation=[[0, 0, 9e8, 0, 9, 9]]), "5,000,000 pixels"),
}
CAP = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))"
CAPPED = f"{CAP}; from tfrec_cli.cli.main import main; main()"


@pytest.mark.skipif(sys.platform != "linux", reason="the cap needs Linux")
@pytest.mark.parametrize("case", HOSTILE)
def test_limits_refuse_under_a_memory_cap(case):
    name, text, cause = HOSTILE[case]
    put(Path("data/a.png"), picture())
    write("", ({"a.txt": CAT} if name == "data.yaml" else {}) | {name: text()})
    command = [sys.executable, "-c", CAPPED, "build", "data", "--task", "segmentation"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False), done.stderr
