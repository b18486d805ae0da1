"""Folders as people have them. Finding reads names only, so the files here are empty."""

import os
import re
from collections import Counter
from functools import partial

import pytest

from tests.folders import encoded, picture, put
from tfrec_cli import DataError
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Inputs


@pytest.fixture
def find(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(names, source="data", **options):
        for name in names.split() if isinstance(names, str) else names:
            put(tmp_path / "data" / name, b"")
        return find_samples(source, Inputs(**options))

    return run


def short(path):
    return os.path.relpath(path, "data")


def labels(found):
    names = (found.classes.names[each.values["label"]] if each.values else "" for each in found.samples)
    return Counter(zip((sample.split for sample in found.samples), names, strict=True))


def pairs(found):
    return {
        short(sample.path): (sample.split, short(*sample.values.values())) for sample in found.samples if sample.values
    }


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("b/1.jpg a/1.JPG", "train:a train:b"),
        ("Training/a/1.jpg Training/b/1.jpg valid/b/1.jpg testing/a/1.jpg", "train:a train:b val:b test:a"),
        ("a/train/1.jpg a/val/1.jpg b/train/1.jpg b/val/1.jpg", "train:a val:a train:b val:b"),
        ("bus/1.jpg car/1.jpg train/1.jpg", "train:bus train:car train:train"),
        ("train/bus/1.jpg train/train/1.jpg val/train/1.jpg val/bus/1.jpg", "train:bus train:train val:train val:bus"),
        ("train_station/1.jpg airport/1.jpg", "train:train_station train:airport"),
        ("seg_train/seg_train/a/1.jpg seg_train/seg_train/b/1.jpg seg_test/seg_test/a/1.jpg", "train:a train:b test:a"),
        ("with_mask/1.jpg without_mask/1.jpg", "train:with_mask train:without_mask"),
        ("cat/1.jpg dog/1.jpg mask/1.jpg", "train:cat train:dog train:mask"),
        ("wrapper/images/a/1.jpg wrapper/images/b/1.jpg", "train:a train:b"),
        ("a/images/1.jpg b/images/1.jpg", "train:a train:b"),
        ("part1/a/1.jpg part1/b/1.jpg part2/a/1.jpg", "train:a train:a train:b"),
        ("a/day1/1.jpg a/day2/1.jpg b/day1/1.jpg b/day2/1.jpg", "train:a train:a train:b train:b"),
        (
            "train/a/day1/1.jpg train/a/day2/1.jpg train/b/day1/1.jpg val/a/day3/1.jpg val/a/day4/1.jpg",
            "train:a train:a train:b val:a val:a",
        ),
        ("train/a/1.jpg train/b/1.jpg test1/1.jpg", "train:a train:b test:"),
        ("train/a/1.jpg train/b/1.jpg test/1.jpg", "train:a train:b test:"),
        ("train/a/1.jpg train/b/1.jpg test/unknown/1.jpg", "train:a train:b test:"),
        ("a/1.jpg a/._1.jpg a/Thumbs.db b/1.jpg .ipynb_checkpoints/1.jpg __MACOSX/a/1.jpg", "train:a train:b"),
    ],
)
def test_class_folders(find, names, expected):
    found = find(names)
    assert labels(found) == Counter(tuple(item.split(":")) for item in expected.split())
    assert found.bad == []


def test_class_ids_follow_code_points_after_nfc(find):
    found = find(["train/e\u0301te\u0301/1.jpg", "train/10/1.jpg", "train/2/1.jpg", "train/Z z/1.jpg", "val/été/1.jpg"])
    assert found.classes.names == ("10", "2", "Z z", "été")


def test_images_outside_the_layout_are_counted(find):
    found = find("train/a/1.jpg train/b/1.jpg extra/1.jpg extra/2.jpg cover.jpg")
    assert {short(folder): count for folder, count in found.unused.items()} == {"extra": 2, ".": 1}


@pytest.mark.parametrize("names", ["1.jpg 2.png", "VOC/JPEGImages/1.jpg VOC/JPEGImages/2.jpg"])
def test_a_flat_folder_is_unlabelled(find, names):
    found = find(names)
    assert (found.task, len(found.samples)) == ("unlabelled", 2)


def test_an_unknown_ending_is_told_by_content(find, tmp_path):
    put(tmp_path / "data" / "scan", encoded(picture()))
    assert [short(sample.path) for sample in find("notes.md").samples] == ["scan"]


def test_links_are_followed_but_not_in_circles(find, tmp_path):
    put(tmp_path / "elsewhere" / "1.jpg", b"")
    put(tmp_path / "data" / "a" / "1.jpg", b"")
    (tmp_path / "data" / "b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data" / "a" / "back").symlink_to(tmp_path / "data")
    assert labels(find("")) == {("train", "a"): 1, ("train", "b"): 1}


@pytest.mark.parametrize("source", ["data/*/*.jpg", ["data/a", "data/b/1.jpg"]])
def test_globs_and_files_keep_their_classes(find, source):
    assert labels(find("a/1.jpg b/1.jpg b/2.png", source)) == {("train", "a"): 1, ("train", "b"): 1}


@pytest.mark.parametrize(
    "expected",
    [
        {"images/1.jpg": ("train", "masks/1.png")},
        {"frames/1.jpg": ("train", "masks/1.png")},
        {"train/1.png": ("train", "trainannot/1.png"), "val/1.png": ("val", "valannot/1.png")},
        {"train/1.png": ("train", "train_labels/1_L.png"), "val/1.png": ("val", "val_labels/1_L.png")},
        {"train/img/1.png": ("train", "train/gt/1.png"), "test/img/1.png": ("test", "test/gt/1.png")},
        {
            "images/training/1.jpg": ("train", "annotations/training/1.png"),
            "images/validation/1.jpg": ("val", "annotations/validation/1.png"),
        },
        {"images/train/1.jpg": ("train", "masks/1.png"), "images/val/2.jpg": ("val", "masks/2.png")},
        {"images/cat_1.jpg": ("train", "annotations/trimaps/cat_1.png")},
        {
            "Tile 1/images/1.jpg": ("train", "Tile 1/masks/1.png"),
            "Tile 2/images/1.jpg": ("train", "Tile 2/masks/1.png"),
        },
        {"images/a/1.jpg": ("train", "masks/a/1.png"), "images/b/1.jpg": ("train", "masks/b/1.png")},
        {"images/img_1.jpg": ("train", "masks/mask_1.png"), "images/img_2.jpg": ("train", "masks/mask_2.png")},
        {
            "training/images/21_training.tif": ("train", "training/1st_manual/21_manual1.gif"),
            "test/images/01_test.tif": ("test", "test/1st_manual/01_manual1.gif"),
        },
        {
            "leftImg8bit_all/leftImg8bit/val/ulm/ulm_1_leftImg8bit.png": (
                "val",
                "gtFine_all/gtFine/val/ulm/ulm_1_gtFine_labelIds.png",
            )
        },
        {"p1/1.tif": ("train", "p1/1_mask.tif"), "p2/1.tif": ("train", "p2/1_mask.tif")},
        {"1_sat.jpg": ("train", "1_mask.png"), "2_sat.jpg": ("train", "2_mask.png")},
        {"images/1.jpg": ("train", "masks/1.jpg.png")},
    ],
    ids=lambda expected: next(iter(expected.values()))[1],
)
def test_masks_are_found_and_paired(find, expected):
    found = find([name for image, (_, mask) in expected.items() for name in (image, mask)])
    assert (found.task, pairs(found), found.bad) == ("segmentation", expected, [])


def test_a_missing_mask_shifts_no_pair_and_the_orphan_is_named(find):
    found = find("images/1.png images/2.png images/10.png masks/1_m.png masks/10_m.png masks/11_m.png")
    assert pairs(found) == {f"images/{n}.png": ("train", f"masks/{n}_m.png") for n in (1, 10)}
    assert [(short(path), why) for path, why in sorted(found.bad)] == [
        ("images/2.png", "it has no mask"),
        ("masks/11_m.png", "no image fits this mask"),
    ]


@pytest.mark.parametrize("names", ["images/a.png masks/b.png", "images/f_1.png masks/f_2.png"])
def test_names_that_do_not_pair_are_never_paired_by_order(find, names):
    with pytest.raises(DataError, match="pairs with a mask by name"):
        find(names)


def test_voc_lists_outrank_folders(find, tmp_path):
    for split, text in {"train": "1\n", "val": "2\r\n", "trainval": "1\n2\n", "test": "3\n"}.items():
        put(tmp_path / f"data/VOC2012/ImageSets/Segmentation/{split}.txt", text)
    names = [f"JPEGImages/{n}.jpg" for n in "1234"] + [
        f"Segmentation{k}/{n}.png" for k in ("Class", "Object") for n in "12"
    ]
    found = find([f"VOC2012/{name}" for name in names])
    assert {split: os.path.basename(mask) for split, mask in pairs(found).values()} == {
        "train": "1.png",
        "val": "2.png",
    }
    assert found.bad == []
    assert "test split (1 image) has no masks" in found.notes[-1]


def test_voc_lists_that_name_a_missing_image_or_one_twice(find, tmp_path):
    put(tmp_path / "data/ImageSets/Segmentation/trainval.txt", "1\n2.jpg\n9\n")
    put(tmp_path / "data/ImageSets/Segmentation/val.txt", "2\n")
    found = find("JPEGImages/1.jpg JPEGImages/2.jpg SegmentationClass/1.png SegmentationClass/2.png")
    assert [sample.split for sample in found.samples] == ["train", "val"]
    assert [bad.reason for bad in found.bad] == ["line 3: 9 is not among the images"]
    put(tmp_path / "data/ImageSets/Segmentation/train.txt", "1\n2\n")
    with pytest.raises(DataError, match="into both train and val"):
        find("")


@pytest.mark.parametrize(
    ("names", "counts"),
    [
        ("train/images/1.png train/1st_manual/1.png train/mask/1.png", [1, 1]),
        ("img/a_x.png img/b_x.png gt/a_ids.png gt/b_ids.png gt/a_color.png gt/b_color.png", [2, 2]),
        ("img/a.png gt/a.png gt/a_color.png", [1, 1]),
        ("cats/images/1.png cats/masks/1.png lungs/images/1.png lungs/masks/1.png", [2, 1, 1]),
        ("lungs/images/1.png lungs/masks/1.png pets/a/1.png pets/a/2.png pets/b/3.png pets/b/4.png", [1, 4, 5]),
        ("images/1.png raw/1.png masks/1.png", [1, 1, 1]),
        ("1.jpg 2.jpg 3.jpg thumbs/1.jpg", [4, 3]),
    ],
)
def test_two_readings_stop_with_a_command_that_works_for_each(find, names, counts):
    with pytest.raises(DataError) as stop:
        find(names)
    results = []
    for offer, call in zip(stop.value.offers, re.findall(r":  tfrec\.(.*)", str(stop.value)), strict=True):
        found = eval(call, {"build": partial(find, "")})
        assert (found.bad, found.task, len(found.samples)) == ([], offer.task, offer.records)
        results.append(tuple(found.samples))
    assert list(map(len, results)) == counts
    assert len(set(map(repr, results))) == len(results)


def test_two_levels_of_classes_stop_until_a_class_file_chooses(find):
    with pytest.raises(DataError, match="two levels"):
        find("pets/cat/1.jpg pets/dog/1.jpg plants/oak/1.jpg plants/elm/1.jpg")
    assert labels(find("", classes=["plants", "pets"])) == {("train", "pets"): 2, ("train", "plants"): 2}


@pytest.mark.parametrize(("source", "masks"), [("data", "drawn"), ("data/*/in", "data/*/drawn/*.png")])
def test_masks_by_name_or_glob_resolve_inside_each_split(find, source, masks):
    found = find("train/in/1.png train/drawn/1.png val/in/1.png val/drawn/1.png", source, masks=masks)
    assert pairs(found) == {f"{split}/in/1.png": (split, f"{split}/drawn/1.png") for split in ("train", "val")}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("train/cat/1.jpg train/dog/1.jpg val/Cat/1.jpg val/dog/1.jpg", "Spell them alike"),
        ("a/1.jpg b/1.jpg copy/a/1.jpg copy/b/1.jpg", "second copy"),
        ("train/1.jpg test/1.jpg bus/1.jpg", "may be splits"),
    ],
)
def test_folders_that_would_give_false_classes_stop(find, names, cause):
    with pytest.raises(DataError, match=cause):
        find(names)


def test_a_class_file_makes_role_words_classes(find):
    assert labels(find("face/1.jpg mask/1.jpg", classes=["mask", "face"])) == {
        ("train", "face"): 1,
        ("train", "mask"): 1,
    }


def test_a_table_with_no_label_column_does_not_outrank_class_folders(find, tmp_path):
    put(tmp_path / "data/credits.csv", "file,author\na/1.jpg,X\nb/2.jpg,Y\n")
    assert find("a/1.jpg b/2.jpg").classes.names == ("a", "b")


@pytest.mark.parametrize("masks", [None, "data"])
def test_a_suffix_tells_masks_from_images_in_one_folder(find, masks):
    assert pairs(find("1.png 1_seg.png", masks=masks, mask_suffix="_seg")) == {"1.png": ("train", "1_seg.png")}
