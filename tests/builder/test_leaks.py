"""Copies and groups that train shares with another split stop a build, or are dropped, kept or divided anew."""

import csv
import json
import shlex
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageDraw

import tfrec_cli as tfrec
from tests.folders import by_name, encoded, put, read_back, snapshot
from tfrec_cli.builder import run
from tfrec_cli.sources.find import find_samples

RATIO = "train=0.75,val=0.25"
pytestmark = pytest.mark.filterwarnings("ignore::tfrec_cli.errors.TfrecWarning")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photo(seed, size=(128, 96)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)).resize(size)


def source(root, copies=0, change=lambda image: image, split="val", size=10, shift=0):
    """Writes 20 photos to train. The first of another split are changed copies, with their label shifted."""
    for number in range(20):
        put(root / f"in/train/{'ab'[number % 2]}/{number}.jpg", photo(number), quality=92)
    for number in range(size):
        image = change(photo(number)) if number < copies else photo(100 + number)
        put(root / f"in/{split}/{'ab'[(number + shift) % 2]}/{number}.jpg", image, quality=92)


def homes(out):
    return {name: split for split in tfrec.info(out).splits for name in by_name(out, split)}


def stop_of(*arguments, **options):
    with pytest.raises(tfrec.DataError) as caught:
        tfrec.build(*arguments, **options)
    return caught.value


CHANGES = {
    "identical": lambda image: image,
    "resized": lambda image: image.resize((100, 75)),
    **{turn.name: lambda image, turn=turn: image.transpose(turn) for turn in Image.Transpose},
}


@pytest.mark.parametrize("kind", CHANGES)
def test_drop_leaves_out_of_train_exactly_the_copies(tmp_path, kind):
    source(tmp_path, 3, CHANGES[kind])
    assert "3 of 10 val images (30%) are also in train" in str(stop_of("in", "out"))
    assert not (tmp_path / "out").exists()
    report = tfrec.build("in", "out", leaks="drop", list="list.csv")
    assert set(by_name(tmp_path / "out")) == {f"train/{'ab'[n % 2]}/{n}.jpg" for n in range(3, 20)}
    assert (len(by_name(tmp_path / "out", "val")), report.manifest.left_out, report.warnings) == (10, {"leaks": 3}, [])
    rows = csv.DictReader((tmp_path / "list.csv").read_text().splitlines())
    assert {row["path"].removeprefix("in/"): row["split"] for row in rows} == homes(tmp_path / "out")


@pytest.mark.parametrize(("options", "records"), [({}, [27, 30]), ({"tile": (96, 64)}, [54, 60])])
def test_both_offers_run_and_give_their_records(tmp_path, cli, options, records):
    source(tmp_path, 3)
    offers = stop_of("in", "out", **options).offers
    assert [offer.records for offer in offers] == records
    for offer in offers:
        cli(*shlex.split(offer.command)[1:], "--overwrite")
        assert sum(len(read_back(tmp_path / "out", split)) for split in ("train", "val")) == offer.records


@pytest.mark.parametrize(("copies", "size", "stops"), [(1, 4, False), (2, 40, False), (2, 39, True)])
def test_a_small_leak_only_warns(tmp_path, copies, size, stops):
    source(tmp_path, copies, size=size)
    message = str(stop_of("in")) if stops else tfrec.build("in").warnings[-1]
    assert f"{copies} of {size} val images" in message


def test_a_leak_between_other_splits_only_warns(tmp_path):
    source(tmp_path)
    source(tmp_path, split="test")
    report = tfrec.build("in", leaks="drop")
    assert (report.records, "across test and val" in report.warnings[0]) == (40, True)


def test_load_only_warns(tmp_path):
    source(tmp_path, 3, CHANGES["resized"])
    with pytest.warns(UserWarning, match="3 of 10 val images"):
        assert len(list(tfrec.load("in", split="train"))) == 20


def test_a_mirror_image_with_another_label_is_no_copy(tmp_path):
    source(tmp_path, 10, CHANGES["FLIP_LEFT_RIGHT"], shift=1)
    assert tfrec.build("in").warnings == []


def test_blank_pictures_are_no_leak(tmp_path):
    source(tmp_path)
    for name in ("train/a/x", "val/a/x", "val/a/y"):
        put(tmp_path / f"in/{name}.png", np.zeros((40, 40, 3), np.uint8))
    assert tfrec.build("in").records == tfrec.build("in", "dropped", leaks="drop").records == 33


def test_a_chain_links_no_pictures_that_differ(tmp_path):
    panorama = photo(0, (800, 96))
    for number in range(16):
        frame = panorama.crop((3 * number, 0, 3 * number + 700, 96))
        put(tmp_path / f"in/{'train' if number < 8 else 'val'}/a/{number}.png", frame)
    source(tmp_path)
    tfrec.build("in", "out", leaks="drop")
    assert {f"train/a/{number}.png" for number in range(4)} <= homes(tmp_path / "out").keys()


def test_a_few_printed_digits_are_no_leak(tmp_path):
    for number in range(16):
        digit = Image.new("L", (28, 28))
        ImageDraw.Draw(digit).rectangle((7, 4, 20, 24), outline=255, width=4)
        ImageDraw.Draw(digit).line((x := (6, 21)[number % 2], 4 + number, x, 9 + number), 255)
        put(tmp_path / f"in/{'val' if number % 2 else 'train'}/a/{number}.png", digit)
    source(tmp_path)
    assert tfrec.build("in").records == 46


def test_all_of_train_cannot_be_dropped(tmp_path):
    source(tmp_path, 20, size=20)
    assert [offer.records for offer in stop_of("in").offers] == [40]
    assert "would leave train empty" in str(stop_of("in", leaks="drop"))


@pytest.mark.parametrize(("name", "options"), [("p{}_{}.jpg", {"group_by": r"p(\d+)_"}), ("p{}_jpg.rf.{}.jpg", {})])
def test_groups_leak_without_a_ratio(tmp_path, name, options):
    names = [f"train/{'ab'[n // 2 % 2]}/{name.format(n // 2, n)}" for n in range(12)]
    names += [f"val/{'ab'[n % 2]}/{name.format(n - 8, n)}" for n in range(12, 16)]
    for number, own in enumerate(names):
        put(tmp_path / "in" / own, photo(number))
    assert "2 of 4 val images (50%) are also in train, as a member of their group" in str(stop_of("in", **options))
    tfrec.build("in", "out", leaks="drop", **options)
    assert homes(tmp_path / "out").keys() == {*names[:8], *names[12:]}
    assert len(json.loads((tmp_path / "out/tfrec.json").read_text())["grouped_by"]) == 1
    tfrec.build("in", "plain", group_by="none")
    assert "grouped_by" not in json.loads((tmp_path / "plain/tfrec.json").read_text())


def test_roboflow_names_that_agree_across_classes_are_no_group(tmp_path):
    for number, folder in enumerate(["train/a", "val/b"] * 4):
        put(tmp_path / f"in/{folder}/{number // 2}_jpg.rf.{number}.jpg", photo(200 + number))
    source(tmp_path)
    assert tfrec.build("in").warnings == []


def test_a_ratio_keeps_mirrored_and_many_resized_copies_together(tmp_path):
    for number in range(40):
        put(tmp_path / f"in/{'ab'[number % 2]}/{number}_own.jpg", photo(number))
        put(tmp_path / f"in/{'ab'[number % 2]}/{number}_flip.jpg", CHANGES["FLIP_LEFT_RIGHT"](photo(number)))
    for number in range(24):
        put(tmp_path / f"in/a/same_{number}.jpg", photo(99).resize((100 + 3 * number, 75 + 2 * number)))
    tfrec.build("in", "out", split_ratio=RATIO)
    assert len({(name.split("_")[0], split) for name, split in homes(tmp_path / "out").items()}) == 41


def test_a_rebuild_that_drops_moves_no_file(tmp_path):
    source(tmp_path, 6, split="test")
    out, options = tmp_path / "out", {"split_ratio": RATIO, "overwrite": True}
    tfrec.build("in", out, leaks="keep", **options)
    before = homes(out)
    tfrec.build("in", out, leaks="drop", **options)
    after, written = homes(out), snapshot(out)
    assert before.keys() - after.keys() == {f"train/{'ab'[n % 2]}/{n}.jpg" for n in range(6)}
    assert after.items() <= before.items()
    listed = json.loads(written["tfrec.digests.json"])
    assert {name: split for split in listed for name in listed[split]} == {
        name: split for name, split in after.items() if split != "test"
    }
    tfrec.build("in", out, leaks="drop", **options)
    assert snapshot(out) == written


def test_resplit_pools_only_the_labelled_splits_and_is_stable(tmp_path):
    source(tmp_path, 4, size=12)
    put(tmp_path / "in/test/0.jpg", photo(500))
    out, options = tmp_path / "out", {"split_ratio": RATIO, "resplit": True, "overwrite": True}
    tfrec.build("in", out, **options)
    before = homes(out)
    assert Counter(before.values()) == {"train": 24, "val": 8, "test": 1}
    assert all(before[f"train/{'ab'[n % 2]}/{n}.jpg"] == before[f"val/{'ab'[n % 2]}/{n}.jpg"] for n in range(4))
    source(tmp_path, 4, size=20)
    tfrec.build("in", out, **options)
    assert before.items() < homes(out).items()


def test_resplit_needs_a_ratio(tmp_path, cli):
    assert "--resplit needs" in cli("build", "in", "--resplit", code=2).stderr


def change_listing(monkeypatch, change):
    def find(*arguments):
        change(listing := find_samples(*arguments))
        return listing

    monkeypatch.setattr(run, "find_samples", find)


def test_lost_groups_stop_resplit_until_a_column_gives_them(tmp_path, monkeypatch):
    rows = [{"image": encoded(photo(n)), "label": "a", "ward": n // 4} for n in range(32)]
    splits = {"train": rows[:24], "val": rows[24:]}
    change_listing(monkeypatch, lambda listing: listing.lost_groups.append("ward"))
    assert tfrec.build(splits, "copy").manifest.grouped_by == ["ward"]
    options = {"split_ratio": RATIO, "resplit": True, "columns": "ward"}
    assert "group_by='ward'" in str(stop_of(splits, "out", **options))
    tfrec.build(splits, "out", group_by="ward", **options)
    val = [name.split("/") for name in by_name(tmp_path / "out", "val")]
    assert sorted(Counter((split, int(number) // 4) for split, number in val).values()) == [4, 4]


def test_tiles_leak_only_as_whole_pictures(tmp_path, monkeypatch):
    for split, seeds in {"train": range(6), "val": (0, 1, 10, 11)}.items():
        for seed in seeds:
            put(tmp_path / f"in/{split}/{'ab'[seed % 2]}/{seed}_0.png", photo(seed))
            put(tmp_path / f"in/{split}/{'ab'[seed % 2]}/{seed}_1.png", photo(99))  # as a border that all have

    def as_tiles(listing):
        listing.tiled = True
        for sample in listing.samples:
            sample.values = {**sample.values, "tile_y": 0, "tile_x": int(sample.path[-5])}
            sample.image, sample.path = sample.path, sample.path[:-6]

    change_listing(monkeypatch, as_tiles)
    assert "4 of 8 val images" in str(stop_of("in"))
    tfrec.build("in", "out", leaks="drop")
    assert set(by_name(tmp_path / "out")) == {f"train/{'ab'[n % 2]}/{n}_{x}.png" for n in range(2, 6) for x in (0, 1)}
