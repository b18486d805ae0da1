"""Path patterns say a layout outright. Records are read back with TensorFlow alone."""

from pathlib import Path

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests.folders import by_name, lay_out, manifest_of, picture, put, stripes

OUT = Path("shards")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path()


def labels(split="train"):
    return {name: manifest_of(OUT)["classes"][record["label"]] for name, record in by_name(OUT, split).items()}


def test_a_field_matches_greedily_within_one_name_and_unmatched_images_are_counted(cli, here):
    lay_out(here, "d/cat.1.jpg d/st.bernard.2.jpg d/cover.png d/sub/cat.3.jpg")
    assert "2 images not used" in cli("build", "d/{label}.*.jpg").output
    assert labels() == {"cat.1.jpg": "cat", "st.bernard.2.jpg": "st.bernard"}


def test_splits_and_groups_come_from_fields(here):
    lay_out(
        here, [f"d/p{p}/{s}/{c}/{n}.png" for p in range(4) for s in ("Training", "dev") for c in "ab" for n in "12"]
    )
    tfrec.build("d/{group}/{split}/{label}/*.png", split_ratio="train=0.5,val=0.5", leaks="keep")
    people = {split: {name[:2] for name in labels(split)} for split in ("train", "val", "dev")}
    assert [len(own) for own in people.values()] == [2, 2, 4]
    assert people["train"].isdisjoint(people["val"])


def test_a_path_that_exists_is_never_a_pattern(here):
    lay_out(here, "{label}/a/1.png {label}/b/1.png other/c/1.png")
    tfrec.build("{label}")
    assert labels() == {"a/1.png": "a", "b/1.png": "b"}


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["d/{class}/*"], 2, "the fields are {split}, {label}, {group}, {id}"),
        (["d/{label}/*.jpg"], 1, "No image matches d/{label}/*.jpg. d has a/1.png"),
        (["d/a/{id}.png", "--masks", "d/b/{id}.png"], 1, "No image pairs with a mask"),
    ],
)
def test_a_pattern_that_cannot_work_says_why(cli, here, arguments, code, cause):
    lay_out(here, "d/a/1.png d/b/2.png")
    assert cause in cli("build", *arguments, code=code).output


def test_targets_pair_by_id_in_build_load_batches_and_preview(cli, here):
    for n in range(3):
        put(here / f"x/{n}_HR.png", picture(n))
        put(here / f"x/{n}_LR.png", picture(n)[::2, ::2])
    source, targets = "x/{id}_LR.png", "x/{id}_HR.png"
    tfrec.build(source, targets=targets)
    expected = [picture(n) for n in range(3)]
    np.testing.assert_array_equal([by_name(OUT)[f"{n}_LR.png"]["target"] for n in range(3)], expected)
    options = {"targets": targets, "normalize": None, "shuffle": False}
    np.testing.assert_array_equal([target for _, target in tfrec.load(source, **options)], expected)
    np.testing.assert_array_equal(tfrec.batches(source, batch_size=3, **options)[0][1], expected)
    cli("preview", source, "--targets", targets)
    assert Path("preview.png").exists()


def test_a_label_is_stored_beside_a_mask(cli, here):
    for n, label in enumerate(["chip", "scratch"]):
        put(here / f"{label}/Imgs/x.jpg", picture(n))
        put(here / f"{label}/Imgs/x.png", stripes(0, n + 1))
    cli("build", "{label}/Imgs/{id}.jpg", "--masks", "{label}/Imgs/{id}.png")
    found = {name: (record["label"], record["mask"].max()) for name, record in by_name(OUT).items()}
    assert found == {"chip/Imgs/x.jpg": (0, 1), "scratch/Imgs/x.jpg": (1, 2)}
    assert manifest_of(OUT)["label_classes"] == ["chip", "scratch"]
    assert [mask.shape[:2] for _, mask in tfrec.load(OUT)] == [(24, 32)] * 2
    cli("inspect", OUT, "--deep")
    cli("repack", OUT, "-o", "again")
    assert manifest_of(Path("again"))["label_classes"] == ["chip", "scratch"]


def test_a_label_column_is_stored_beside_a_mask_column(here):
    for n in range(2):
        put(here / f"d/a/{n}.png", picture(n))
        put(here / f"d/b/{n}.png", stripes(0, 1))
    put(here / "d/t.csv", "path,mask,kind\na/0.png,b/0.png,y\na/1.png,b/1.png,x\n")
    tfrec.build("d", label_column="kind")
    assert {name: (each["label"], each["mask"].max()) for name, each in by_name(OUT).items()} == {
        "a/0.png": (1, 1),
        "a/1.png": (0, 1),
    }


def scan_with(here, **masks):
    put(here / "d/a.jpg", picture())
    for name, values in masks.items():
        put(here / f"d/a-{name}.png", stripes(*values))


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [((255, 255, 0, 0), (0, 255, 255, 0), (1, 1, 1, 0)), ((1, 0, 0, 0), (1, 2, 0, 3), (1, 2, 0, 3))],
)
def test_several_masks_are_merged(here, first, second, merged):
    scan_with(here, one=first, two=second)
    tfrec.build("d/{id}.jpg", masks="d/{id}-*.png")
    np.testing.assert_array_equal(by_name(OUT)["a.jpg"]["mask"], stripes(*merged))
    ((_, mask),) = tfrec.load("d/{id}.jpg", masks="d/{id}-*.png")
    np.testing.assert_array_equal(np.squeeze(mask), stripes(*merged))


def test_a_binary_mask_for_each_class(here):
    scan_with(here, tree=(255, 0, 0, 0), road=(0, 0, 1, 1))
    tfrec.build("d/{id}.jpg", masks="d/{id}-{label}.png")
    assert manifest_of(OUT)["classes"] == ["background", "road", "tree"]
    np.testing.assert_array_equal(by_name(OUT)["a.jpg"]["mask"], stripes(2, 0, 1, 1))


def test_classes_that_overlap_are_a_bad_file_until_their_order_is_given(here):
    scan_with(here, skin=(255, 255, 255, 0), eye=(0, 255, 0, 0))
    with pytest.raises(tfrec.DataError, match=r"a-eye.png and a-skin.png give 192 pixels different ids"):
        tfrec.build("d/{id}.jpg", masks="d/{id}-{label}.png")
    tfrec.build("d/{id}.jpg", masks="d/{id}-{label}.png", classes=["skin", "eye"])
    np.testing.assert_array_equal(by_name(OUT)["a.jpg"]["mask"], stripes(1, 2, 1, 0))


def test_a_second_mask_is_never_skipped(cli, here):
    for n in range(4):
        put(here / f"d/{n}.png", picture(n))
        put(here / f"d/{n}_mask.png", stripes(0, 255))
    put(here / "d/2_mask_1.png", stripes(255, 0))
    assert "--masks 'd/{id}_mask*.*'" in cli("build", "d", "--skip-bad", code=1).output


@pytest.mark.parametrize(("order", "halves"), [("AB", (0, 1)), ("BA", (1, 0))])
def test_the_halves_of_a_file_are_the_image_and_its_target(here, order, halves):
    put(here / "d/1.png", np.hstack([picture(0), picture(1)]))
    tfrec.build("d", side_by_side=order)
    record, expected = by_name(OUT)["1.png"], [picture(n) for n in halves]
    np.testing.assert_array_equal([record["image"], record["target"]], expected)
    np.testing.assert_array_equal(next(iter(tfrec.load("d", side_by_side=order, normalize=None))), expected)
