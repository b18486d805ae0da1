"""A reading must explain what is in the source. Well-known layouts pass with no options."""

import json
import warnings
from pathlib import Path

import pytest

import tfrec_cli as tfrec
from tests.folders import lay_out, manifest_of, picture, put, read_back, stripes


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("data")


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


def imagenet(data):
    ids = ["n01440764", "n01443537", "n01484850"]
    train = [f"train/{c}/{c}_{n}.JPEG" for c in ids for n in range(4)]
    val = [f"val/{c}/ILSVRC2012_val_{4 * at + n:08}.JPEG" for at, c in enumerate(ids) for n in range(2)]
    lay_out(data, train + val)
    put(data / "LOC_synset_mapping.txt", lines(f"{c} a fish, {c}" for c in ids))
    return {"train": 12, "val": 6}, 3


def food_101(data):
    names = [f"{c}/{1000 * at + n}" for at, c in enumerate(["apple_pie", "baklava", "churros"], 1) for n in range(5)]
    lay_out(data, [f"images/{name}.jpg" for name in names])
    for split, own in (("train", [n for n in names if n[-1] != "0"]), ("test", names[::5])):
        put(data / f"meta/{split}.txt", lines(own))
        by_class = {c: [n for n in own if n.startswith(c)] for c in ("apple_pie", "baklava", "churros")}
        put(data / f"meta/{split}.json", json.dumps(by_class))
    put(data / "meta/classes.txt", "apple_pie\nbaklava\nchurros\n")
    put(data / "meta/labels.txt", "Apple pie\nBaklava\nChurros\n")
    return {"train": 12, "test": 3}, 3


def cub(data):
    classes = ["001.Black_footed_Albatross", "002.Laysan_Albatross", "003.Sooty_Albatross"]
    names = [f"{c}/{c[4:]}_{n:04}_{n * 7 + 100}.jpg" for c in classes for n in range(5)]
    lay_out(data, [f"images/{name}" for name in names])
    put(data / "images.txt", lines(f"{n} {name}" for n, name in enumerate(names, 1)))
    put(data / "classes.txt", lines(f"{n} {name}" for n, name in enumerate(classes, 1)))
    put(data / "image_class_labels.txt", lines(f"{n + 1} {n // 5 + 1}" for n in range(15)))
    put(data / "train_test_split.txt", lines(f"{n + 1} {n % 2}" for n in range(15)))
    put(data / "bounding_boxes.txt", lines(f"{n + 1} 1.0 2.0 9.0 9.0" for n in range(15)))
    return {"train": 15}, 3


def stanford_dogs(data):
    names = [f"{c}/{c[:9]}_{n}" for c in ("n02085620-Chihuahua", "n02085782-Japanese_spaniel") for n in range(5)]
    lay_out(data, [f"Images/{name}.jpg" for name in names])
    for name in names:
        put(data / "Annotation" / name, "<annotation></annotation>")
    put(data / "lists/train_list.mat", b"MATLAB 5.0")
    return {"train": 10}, 2


def oxford_pets(data):
    names = [f"{breed}_{n}" for breed in ("Abyssinian", "beagle") for n in range(1, 6)]
    lay_out(data, [f"images/{name}.jpg" for name in names])
    for name in names:
        put(data / f"annotations/trimaps/{name}.png", stripes(2, 3, 1))
        put(data / f"annotations/xmls/{name}.xml", "<annotation></annotation>")
    rows = [f"{name} {n // 5 + 1} {n // 5 + 1} 1" for n, name in enumerate(names)]
    put(data / "annotations/list.txt", "#Image CLASS-ID SPECIES BREED ID\n#ID: 1:37 Class ids\n" + lines(rows))
    put(data / "annotations/trainval.txt", lines(rows[::2]))
    put(data / "annotations/test.txt", lines(rows[1::2]))
    return {"train": 5, "test": 5}, None


def voc(data):
    names = [f"2007_{n:06}" for n in range(10)]
    lay_out(data, [f"VOC2012/JPEGImages/{name}.jpg" for name in names])
    for name in names:
        put(data / f"VOC2012/Annotations/{name}.xml", "<annotation></annotation>")
    for name in names[:6]:
        for kind in ("Class", "Object"):
            put(data / f"VOC2012/Segmentation{kind}/{name}.png", stripes(0, 1, 2))
    for split, own in (("train", names[:4]), ("val", names[4:6]), ("trainval", names[:6])):
        put(data / f"VOC2012/ImageSets/Segmentation/{split}.txt", lines(own))
        put(data / f"VOC2012/ImageSets/Main/cat_{split}.txt", lines(f"{name} -1" for name in own))
    return {"train": 4, "val": 2}, None


def ade20k(data):
    names = [
        f"{folder}/ADE_{word}_{n:08}"
        for folder, word in (("training", "train"), ("validation", "val"))
        for n in range(4)
    ]
    lay_out(data, [f"images/{name}.jpg" for name in names])
    for name in names:
        put(data / f"annotations/{name}.png", stripes(0, 1, 2, 3))
    put(
        data / "sceneCategories.txt",
        lines(f"{Path(name).name} {['airport', 'bedroom'][n % 2]}" for n, name in enumerate(names)),
    )
    put(data / "objectInfo150.txt", "Idx\tRatio\tName\n1\t0.1\twall\n2\t0.1\tsky\n3\t0.1\tfloor\n")
    return {"train": 4, "val": 4}, None


def gtsrb(data):
    header = "Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId\n"
    names = [f"{track:05}_{n:05}.ppm" for track in range(2) for n in range(3)]
    lay_out(data, [f"Final_Training/Images/{c:05}/{name}" for c in range(3) for name in names])
    for c in range(3):
        put(
            data / f"Final_Training/Images/{c:05}/GT-{c:05}.csv",
            header + lines(f"{n};32;24;5;5;20;20;{c}" for n in names),
        )
    return {"train": 18}, 3


def gtsrb_on_kaggle(data):
    header = "Width,Height,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2,ClassId,Path\n"
    train = [(c, f"Train/{c}/{c:05}_00000_{n:05}.png") for c in range(3) for n in range(4)]
    test = [(n % 3, f"Test/{n:05}.png") for n in range(5)]
    lay_out(data, [path for _, path in train + test] + [f"Meta/{c}.png" for c in range(3)])
    for name, rows in (("Train", train), ("Test", test)):
        put(data / f"{name}.csv", header + lines(f"32,24,5,5,20,20,{c},{path}" for c, path in rows))
    put(data / "Meta.csv", "Path,ClassId,ShapeId,ColorId\n" + lines(f"Meta/{c}.png,{c},1,0" for c in range(3)))
    return {"train": 12, "test": 5}, 3


def mnist(data):
    for split, first in (("training", 0), ("testing", 4)):
        for digit in range(10):
            for n in range(first, first + 4):
                put(
                    data / f"{split}/{digit}/{n}.png", (picture(digit * 9 + n, (28, 28), 1) > 150).astype("uint8") * 255
                )
    return {"train": 40, "test": 40}, 10


WELL_KNOWN = [imagenet, food_101, cub, stanford_dogs, oxford_pets, voc, ade20k, gtsrb, gtsrb_on_kaggle, mnist]


@pytest.mark.parametrize("layout", WELL_KNOWN)
def test_well_known_layouts_need_no_options(cli, data, layout):
    splits, classes = layout(data)
    cli("build", data, "--workers", 1)
    manifest = manifest_of(Path("shards"))
    assert {name: split["records"] for name, split in manifest["splits"].items()} == splits
    assert manifest["task"] == ("classification" if classes else "segmentation")
    assert not classes or len(manifest["classes"]) == classes


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({f"labels/{n}.txt": "a caption\n" for n in range(6)}, "6 txt files named like the images"),
        ({f"truth/{n}.mat": "MATLAB" for n in range(6)}, "6 mat files named like the images"),
        ({"a.json": json.dumps([{"file_name": f"{n}.jpg"} for n in range(6)])}, "a.json names the images"),
        ({"labels.xls": "PK"}, "labels.xls is a workbook"),
        ({"labels.xlsx": "PK"}, "labels.xlsx is damaged"),
        ({"labels.csv": "file,label\nother,cat\n"}, "labels.csv has no column that names the images"),
    ],
)
def test_images_are_not_stored_unlabelled_beside_their_annotations(cli, data, files, cause):
    lay_out(data, [f"images/{n}.jpg" for n in range(6)])
    for name, text in files.items():
        put(data / name, text)
    output = cli("build", data, code=1).output
    assert cause in output
    assert "tfrec build data --task unlabelled" in output
    assert tfrec.build(data, task="unlabelled").records == 6


def test_copies_of_some_photos_are_no_pairs(data):
    for number in range(12):
        put(data / f"{'ab'[number % 2]}/p{number}.png", picture(number))
        if number < 6:
            put(data / f"{'ab'[number % 2]}/p{number}_small.png", picture(number)[::2, ::2])
    assert tfrec.build(data).records == 18


def test_a_submission_is_no_evidence(data):
    lay_out(data, "1.jpg 2.jpg")
    put(data / "sample_submission.csv", "id,label\n1,0\n2,0\n")
    assert tfrec.build(data).warnings == []


def test_warnings_come_last_and_reach_json_and_python(cli, data):
    lay_out(data, [f"{c}/{c}{n}.jpg" for c in "ab" for n in range(3)])
    for path in list(data.glob("*/*.jpg")):
        put(path.with_suffix(".xml"), "<annotation/>")
    assert cli("build", data).output.splitlines()[-1].startswith("Warning: 6 xml files")
    assert "6 xml files" in cli("build", data, "-o", "quiet", "-q").stderr
    (warning,) = json.loads(cli("build", data, "-o", "json", "--json").stdout)["warnings"]
    for call in (lambda: tfrec.build(data, "python"), lambda: tfrec.load(data)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            call()
        assert [(str(each.message), each.filename) for each in caught if each.category is tfrec.TfrecWarning] == [
            (warning, __file__)
        ]


def test_classes_of_one_image_each_are_no_classes(cli, data):
    lay_out(data, [f"case{n}/scan.png" for n in range(10)])
    assert "10 of the 10 classes would have one image each" in cli("build", data, code=1).output
    assert tfrec.build(data, task="classification").records == 10


def test_a_source_that_is_named_as_a_split_is_that_split(data):
    lay_out(data, "val/a/1.jpg val/b/1.jpg")
    assert list(tfrec.build(data / "val").manifest.splits) == ["val"]


def test_nothing_falls_into_train(data):
    lay_out(data, [f"{s}/{c}/{s}{c}.jpg" for s in ("train", "val", "holdout") for c in "ab"] + ["figures/plot.png"])
    with pytest.warns(tfrec.TfrecWarning, match="figures"):
        splits = tfrec.build(data).manifest.splits
    assert {name: split.records for name, split in splits.items()} == {"train": 2, "val": 2, "holdout": 2}


def test_a_split_with_no_labels_is_stored_unlabelled(cli, data):
    lay_out(data, "train/a/1.jpg train/b/2.jpg test/3.jpg test/4.jpg")
    cli("build", data)
    shards = Path("shards")
    assert manifest_of(shards)["format_version"] == 2
    assert sorted(each["label"] for split in ("train", "test") for each in read_back(shards, split)) == [-1, -1, 0, 1]
    for source in (shards, data):
        assert [image.shape for image in tfrec.load(source, split="test")] == [(24, 32, 3)] * 2
        assert [batch.shape for batch in tfrec.batches(source, split="test", batch_size=2)] == [(2, 24, 32, 3)]
    cli("inspect", shards, "--deep", "--html", "report.html")
    cli("preview", shards, "--split", "test")
    cli("repack", shards, "-o", "again")
    assert manifest_of(Path("again"))["splits"]["test"]["labelled"] is False
    cli("extract", shards, "-o", "files")
    cli("build", "files", "-o", "rebuilt")
    assert {name: split["records"] for name, split in manifest_of(Path("rebuilt"))["splits"].items()} == {
        "train": 2,
        "test": 2,
    }


def test_regression_answers_are_floats_under_their_columns_names(cli, data):
    lay_out(data, "1.png 2.png 3.png")
    put(data / "t.csv", "file;angle;speed;note\n1.png;-0.5;3;a\n2.png;1.25;4;b\n3.png;;5;c\n")
    command = ["build", data, "--task", "regression", "--label-column", "angle", "--label-column", "speed"]
    assert "3.png: it has no answer: a cell is blank in data/t.csv, line 4" in cli(*command, code=1).output
    assert "answer: angle, speed; unused: note" in cli(*command, "--skip-bad", "--no-shuffle").output
    expected = [[-0.5, 3], [1.25, 4]]
    assert [[record["angle"], record["speed"]] for record in read_back(Path("shards"))] == expected
    cli("inspect", "shards", "--deep", "--html", "report.html")
    cli("preview", "shards")
    cli("repack", "shards", "-o", "again")
    cli("extract", "shards", "-o", "files")
    cli("build", "files", "-o", "rebuilt", *command[2:], "--no-shuffle")
    Path("again/tfrec.json").unlink()
    for source in ("shards", "again", "rebuilt"):
        assert sorted(answer.tolist() for _, answer in tfrec.load(source).as_numpy_iterator()) == expected
    assert tfrec.batches("shards", batch_size=2, shuffle=False)[0][1].tolist() == expected
