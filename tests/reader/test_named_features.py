"""Columns, further images, `x` and `y`. What is stored is read back with TensorFlow alone."""

import json
import math
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
import tifffile

import tfrec_cli as tfrec
from tests.folders import by_name, encoded, lay_out, manifest_of, noise, picture, put, read_back, stripes
from tests.foreign import write
from tests.reading import arrays

OUT = Path("shards")
TRAIN = "id,label,age,zip,height,note\n1,cat,3,007,1.5,=a\n2,dog,4,10,,\n3,cat,5,11,2,c\n"
COLUMNS = "age,zip,height,note"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path()


@pytest.fixture
def competition(here):
    lay_out(here, "d/train/1.png d/train/2.png d/train/3.png d/test/4.png d/test/5.png")
    put(here / "d/train.csv", TRAIN)
    put(here / "d/test.csv", "id,age,zip,height,note\n4,6,12,3,d\n5,7,13,4,e\n")
    put(here / "d/sample_submission.csv", "id,label\n4,cat\n5,cat\n")
    return "d"


def stored(out, split, *keys):
    rows = [[record[key] for key in keys] for _, record in sorted(by_name(Path(out), split).items())]
    return [["blank" if value != value else value for value in row] for row in rows]


def test_columns_keep_their_names_and_types(cli, competition):
    assert "stored as int64: age; stored as text: zip, note" in cli("build", "d", "--columns", COLUMNS).output
    keys = "age", "zip", "column/height", "note", "height"
    assert stored(OUT, "train", *keys) == [
        [3, b"007", 1.5, b"=a", 24],
        [4, b"10", "blank", b"", 24],
        [5, b"11", 2, b"c", 24],
    ]
    assert stored(OUT, "test", "age", "note") == [[6, b"d"], [7, b"e"]]


def test_an_answer_may_have_the_name_of_a_feature(here):
    lay_out(here, "d/1.png d/2.png")
    put(here / "d/t.csv", "id,target\n1,0.5\n2,-3\n")
    tfrec.build("d", task="regression", shuffle=False)
    assert stored(OUT, "train", "target") == [[0.5], [-3]]
    for _ in ("with the manifest", "and without"):
        for options in ({}, {"y": "target"}):
            assert [answer for _, answer in arrays(tfrec.load(OUT, **options))] == [0.5, -3]
        (OUT / "tfrec.json").unlink(missing_ok=True)


def test_no_column_is_stored_unless_it_is_asked_for(competition):
    tfrec.build("d")
    assert "age" not in read_back(OUT)[0]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1 -2 3", [1, -2, 3]),
        ("1 NA 3", [1.0, math.nan, 3.0]),
        ("1.0 2,5 1e3", [1.0, 2.5, 1000.0]),
        ("123456789 NA 3", [b"123456789", b"NA", b"3"]),
        ("a b 3", [b"a", b"b", b"3"]),
    ],
)
def test_a_columns_type_follows_its_cells(here, cells, values):
    lay_out(here, "d/a/1.png d/a/2.png d/b/3.png")
    put(here / "d/t.csv", "file;v\n" + "".join(f"{n}.png;{cell}\n" for n, cell in enumerate(cells.split(), 1)))
    tfrec.build("d", columns="v")
    assert repr([record["v"] for _, record in sorted(by_name(OUT).items())]) == repr(values)


def test_bad_columns_are_named(cli, here, competition):
    assert "has no column weight. For --columns, it has id, " in cli("build", "d", "--columns=weight", code=1).output
    put(here / "d/train.csv", TRAIN.replace("dog,4", "dog,four"))
    assert "d/train.csv, line 3: 'four' stands among numbers" in cli("build", "d", "--columns=age", code=1).output
    cli("build", "d", "--columns=age:text")
    assert stored(OUT, "train", "age") == [[b"3"], [b"four"], [b"5"]]


@pytest.mark.parametrize("source", ["shards", "d", "bare"])
def test_x_and_y_choose_the_features(competition, source):
    tfrec.build("d", columns=COLUMNS, shuffle=False)
    tfrec.repack("shards", "bare")
    Path("bare/tfrec.json").unlink()
    options = {"batch_size": 3, **({"columns": COLUMNS} if source == "d" else {})}
    named = {"split": "train", "shuffle": False, "x": ["image", "age"], "y": "height", **options}
    for x, y in (arrays(tfrec.load(source, **named))[0], tfrec.batches(source, **named)[0]):
        assert (list(x), x["age"].tolist(), x["image"].shape) == (["image", "age"], [3, 4, 5], (3, 24, 32, 3))
        np.testing.assert_array_equal(y, [1.5, np.nan, 2])
    (x,) = arrays(tfrec.load(source, split="train", x=["filename", "zip", "width"], y=None, **options))
    assert {name: values.tolist() for name, values in x.items()} == {
        "filename": [b"train/1.png", b"train/2.png", b"train/3.png"],
        "zip": [b"007", b"10", b"11"],
        "width": [32] * 3,
    }
    with pytest.raises(tfrec.OptionError, match=r"no feature 'weight'. They have: image, label, age"):
        tfrec.load(source, split="train", x="weight", **options)
    with pytest.raises(tfrec.OptionError, match="no feature 'label'"):
        tfrec.load(source, split="test", y="label", **options)


@pytest.mark.parametrize("source", ["shards", "d"])
def test_the_only_labelled_split_is_the_default_and_every_split_knows_the_classes(competition, source):
    tfrec.build("d")
    assert len(tfrec.load(source)) == 3
    for made in (tfrec.load(source), tfrec.load(source, split="test"), tfrec.batches(source, split="test")):
        assert made.class_names == ["cat", "dog"]
    with pytest.raises(tfrec.OptionError, match="test has no labels"):
        tfrec.load(source, split=["train", "test"])
    assert len(arrays(tfrec.load(source, split=["train", "test"], y=None))) == 5


@pytest.mark.parametrize("source", ["shards", "d"])
def test_a_list_of_splits_is_read_as_one(here, source):
    lay_out(here, [f"d/{c}/{c}{n}.png" for c in "ab" for n in range(8)])
    ratio = dict.fromkeys(["f0", "f1", "f2", "f3"], 0.25)
    tfrec.build("d", split_ratio=ratio)
    options = {"x": "filename", "y": None, **({"split_ratio": ratio} if source == "d" else {})}
    expected = {name.encode() for split in ("f0", "f2") for name in by_name(OUT, split)}
    shares = [arrays(tfrec.load(source, split=["f2", "f0"], shard=(n, 2), shuffle=True, **options)) for n in (0, 1)]
    assert sorted(shares[0] + shares[1]) == sorted(expected)
    assert set(tfrec.batches(source, split=["f0", "f2"], **options)[0]) == expected


def test_any_key_of_other_peoples_records(here):
    rows = [
        {
            "image": encoded(picture(n), "JPEG"),
            "image_name": f"ISIC_{n}".encode(),
            "target": [n % 2],
            "site": [0.5, n + 0.0],
        }
        | {"nir": encoded(picture(n, channels=1)), "age": [n] * (1 + n // 300)}
        for n in range(301)
    ]
    write(here / "train.tfrec", rows)
    x, y = arrays(tfrec.load("train.tfrec", x=["image", "image_name", "site", "nir"], y="target", batch_size=2))[0]
    assert (x["image_name"].tolist(), x["site"].tolist(), y.tolist()) == (
        [b"ISIC_0", b"ISIC_1"],
        [[0.5, 0], [0.5, 1]],
        [0, 1],
    )
    np.testing.assert_allclose(x["nir"][1], picture(1, channels=1) / 255, atol=1e-6)
    with pytest.raises(tfrec.DataError, match=r"record 300 of train.tfrec, age has 2 int64 values"):
        tfrec.load("train.tfrec", x="age")


def test_a_key_for_each_band(cli, here):
    pixels = [picture(n, (16, 16), dtype=np.float32) for n in range(3)]
    rows = [{band: each[..., n].ravel().tolist() for n, band in enumerate(["B4", "B3", "B2"])} for each in pixels]
    write(
        here / "p.tfrecord",
        [row | {"cover": stripes(0, 1, size=(16, 16)).ravel().astype(float).tolist()} for row in rows],
    )
    with pytest.warns(tfrec.TfrecWarning, match="16x16x3"):
        images, masks = arrays(tfrec.load("p.tfrecord", image_key="B4,B3,B2", mask_key="cover", batch_size=3))[0]
    np.testing.assert_array_equal(images, pixels)
    np.testing.assert_array_equal(masks[0, ..., 0], stripes(0, 1, size=(16, 16)))
    augment = tfrec.Augment(rotation=30)
    ((x, y),) = arrays(tfrec.load("p.tfrecord", image_key="B4,B3", shape="16x16", y="cover", augment=augment).take(1))
    assert (x.shape, set(y.ravel())) == ((16, 16, 2), {0, 1})
    assert "may be the bands" in cli("inspect", "p.tfrecord").output
    named = "p.tfrecord", "--image-key", "B4,B3,B2"
    assert "B4, B3, B2: a float list, 16×16, 3 channels" in cli("inspect", *named, "--deep", "--html", "a.html").output
    put(here / "read.py", cli("inspect", *named, "--code").stdout)
    first = next(iter(runpy.run_path("read.py")["dataset"]))
    np.testing.assert_array_equal(first[0] if isinstance(first, tuple) else first, pixels[0])
    cli("preview", *named)
    cli("extract", *named)
    np.testing.assert_array_equal(tifffile.imread(min(Path("extracted").rglob("*.tif"))), pixels[0])
    write(here / "p.tfrecord", [*rows * 100, rows[0] | {"B2": [0.0]}])
    with pytest.raises(tfrec.DataError, match=r"record 300 of p.tfrecord, B2 has another length"):
        tfrec.load("p.tfrecord", image_key=["B4", "B3", "B2"], shape="16x16")


def test_mean_and_std_from_inspect_standardize_the_images(cli, here):
    lay_out(here, [f"d/{n}.png" for n in range(4)])
    put(here / "d/4.png", noise(size=(8, 8)))
    tfrec.build("d")
    (tensor,) = json.loads(cli("inspect", OUT, "--deep", "--json").stdout)["deep"]["tensors"]
    pixels = np.concatenate([record["image"].reshape(-1, 3) / 255 for record in read_back(OUT)])
    np.testing.assert_allclose([tensor["mean"], tensor["std"]], [pixels.mean(0), pixels.std(0)], rtol=1e-4)
    found = np.concatenate(
        [each.reshape(-1, 3) for each in arrays(tfrec.load(OUT, normalize=(tensor["mean"], tensor["std"])))]
    )
    np.testing.assert_allclose([found.mean(0), found.std(0)], [[0] * 3, [1] * 3], atol=1e-3)
    for wrong, cause in ((([0.5] * 2, 1), "3 channels"), ((127.5, 64), "Divide them"), ((0, 0), "above 0")):
        with pytest.raises(tfrec.OptionError, match=cause):
            tfrec.load(OUT, normalize=wrong)


@pytest.fixture
def dates(here):
    """Both dates and the depth show the mask's pattern, so that a different geometry would show."""
    for split, count in (("train", 3), ("val", 2)):
        for n in range(count):
            pattern = np.kron(noise(n + count, (6, 8), 1)[..., 0] > 127, np.ones((4, 4), np.uint8))
            for folder in "AB":
                put(here / f"d/{split}/{folder}/{n}.png", np.dstack([pattern * 100 + 50] * 3) + np.uint8([0, 9, 20]))
            put(here / f"d/{split}/label/{n}.png", pattern * 255)
            put(here / f"depth/{split}/{n}_d.png", pattern.astype(np.uint16) * 40_000)


@pytest.mark.parametrize(
    "words",
    [
        "d --with after=B --with depth=depth",
        "d/{split}/A/{id}.png --masks d/{split}/label/{id}.png "
        "--with after=d/{split}/B/{id}.png --with depth=depth/{split}/{id}_d.png",
    ],
)
@pytest.mark.parametrize("shaping", ["", "--tile 16x16", "--resize 48x64 --encoding raw"])
def test_further_images_get_one_geometry_and_only_photos_get_the_colours(cli, dates, words, shaping):
    cli("build", *words.split(), *shaping.split())
    record = read_back(OUT)[0]
    assert (record["after_depth"], record["depth_depth"], record["depth_dtype"]) == (3, 1, b"uint16")
    assert manifest_of(OUT)["format_version"] == 2
    augment = tfrec.Augment(
        rotation=40, flip_left_right=True, zoom=0.2, brightness=0.1, hue=0.2, interpolation="nearest"
    )
    for x, mask in arrays(tfrec.load(OUT, split="train", augment=augment, seed=0)):
        assert list(x) == ["image", "after", "depth"]
        np.testing.assert_array_equal(x["image"], x["after"])
        np.testing.assert_array_equal(x["depth"] > 20_000 / 65_535, mask)
        assert x["depth"].max() == pytest.approx(40_000 / 65_535 * mask.max())


def test_bad_further_images_are_named(cli, here, dates):
    (here / "depth/val/1_d.png").unlink()
    put(here / "d/train/B/0.png", picture(size=(9, 9)))
    output = cli("build", "d", "--with", "after=B", "--with", "depth=depth", code=1).output
    assert "d/val/A/1.png: it has no depth image" in output
    assert "d/train/A/0.png: it is 24×32, but train/B/0.png is 9×9" in output
    assert "all as one sample:  tfrec build d --with image_2=B" in cli("build", "d", code=1).output
    assert "no folder of images" in cli("build", "d", "--with", "after=C", code=1).output
    assert "the name mask is taken" in cli("build", "d", "--with", "mask=B", code=2).output


def records(out):
    found = (record for split in manifest_of(Path(out))["splits"] for record in read_back(Path(out), split))
    return sorted(
        repr([item for item in sorted(each.items()) if item[0] not in ("filename", "image")]) for each in found
    )


@pytest.mark.parametrize("task", ["", "--task regression --label-column age"])
def test_every_command_knows_columns_and_further_images(cli, here, competition, task):
    for n in range(1, 6):
        put(here / f"depth/{n}.png", picture(n, channels=1, dtype=np.uint16))
    options = ["--columns", COLUMNS.replace("age,", "") if task else COLUMNS, *task.split()]
    cli("build", "d", "--with", "depth=depth", *options, "--list", "list.csv")
    assert "depth   depth_raw: png" in cli("inspect", OUT, "--deep", "--html", "report.html").output
    assert "A histogram of age" in Path("report.html").read_text()
    put(here / "read.py", cli("inspect", OUT, "--code").stdout)
    assert list(next(iter(runpy.run_path("read.py")["dataset"]))[0]) == ["image", "depth"]
    cli("preview", OUT, "--aug")
    cli("repack", OUT, "-o", "repacked")
    assert {key: manifest_of(here / "repacked")[key] for key in ("further", "columns")} == {
        key: manifest_of(OUT)[key] for key in ("further", "columns")
    }
    cli(*shlex.split(tfrec.extract(OUT).build_command)[1:], "-o", "again")
    cli("build", "d", "depth", "--labels", "list.csv", "--with", "depth=depth", *options, "-o", "listed")
    assert records("again") == records("listed") == records("repacked") == records(OUT)
    Path("repacked/tfrec.json").unlink()
    assert list(arrays(tfrec.load("repacked", split="train"))[0][0]) == ["image", "depth"]


def test_further_images_from_a_column_and_from_a_list(here):
    lay_out(here, "d/a.png d/b.png d/x.png d/y.png")
    put(here / "d/t.csv", "first,second,label\na.png,y.png,same\nb.png,x.png,other\n")
    tfrec.build("d", **{"with": "other=second"})
    tfrec.build(["d/a.png", "d/b.png"], "listed", labels=["same", "other"], with_={"other": ["d/y.png", "d/x.png"]})
    for out in (OUT, Path("listed")):
        assert stored(out, "train", "other_raw") == [[Path(f"d/{name}.png").read_bytes()] for name in "yx"]


@pytest.mark.parametrize(("tile", "kept"), [(None, {"train": 1, "val": 2}), ("24x16", {"train": 1, "val": 4})])
def test_empty_samples_are_left_out_of_train_alone(here, tile, kept):
    for split in ("train", "val"):
        for name, mask in (("some", stripes(0, 255, 0, 1)), ("none", stripes(0, 0, 255, 0))):
            put(here / f"d/{split}/images/{name}.png", picture(len(split) + ord(name[0])))
            put(here / f"d/{split}/masks/{name}.png", mask)
    tfrec.build("d", tile=tile, skip_empty=True, mask_values="keep")
    assert {name: split["records"] for name, split in manifest_of(OUT)["splits"].items()} == kept
    (record,) = read_back(OUT)
    assert (record["filename"], record.get("tile_x")) == (b"train/images/some.png", tile and 16)
    ((_, mask),) = arrays(tfrec.load("d", split="train", tile=tile, skip_empty=True, mask_values="keep"))
    np.testing.assert_array_equal(mask[..., 0], record["mask"])
