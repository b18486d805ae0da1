"""A reading goes ahead only if it is proved and leaves nothing over. Otherwise a stop offers commands that work."""

import json
import shlex
from itertools import product
from pathlib import Path

import pytest
from click.testing import CliRunner

import tfrec_cli as tfrec
from tests.folders import picture, put, read_back, stripes
from tests.sources import messy
from tests.sources.messy import SIZE, photo, photos, text, yolo
from tfrec_cli.cli.main import main
from tfrec_cli.sources import related
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Inputs


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(messy, "_seeds", iter(range(10**6)))


def run(command):
    result = CliRunner().invoke(main, shlex.split(command)[1:], catch_exceptions=False)
    report = json.loads(result.stdout)
    assert result.exit_code == ("error" in report)
    return report


def is_meant(report, meant):
    classes = len(report["classes"]) if isinstance(meant.classes, int) else meant.classes and report["classes"]
    splits = {name: split["records"] for name, split in report["splits"].items()}
    return (report["task"], splits, classes) == meant[:3]


@pytest.mark.parametrize("write", messy.CASES)
def test_a_source_gives_what_was_meant_or_asks_well(write):
    write()
    meant, report = messy.CASES[write], run("tfrec build data --dry-run --json --workers 1")
    if meant.asks is None:
        assert "error" not in report, report["error"]
        assert is_meant(report, meant)
        return
    assert meant.asks in report["error"]
    results = [run(f"{offer['command']} --json") for offer in report["offers"]]
    promised = [(offer["task"], offer["records"]) for offer in report["offers"]]
    assert [(result.get("task"), result.get("records")) for result in results] == promised
    assert all(len(result["classes"]) > 1 for result in results if result["task"] == "classification")
    if meant.task:
        assert any(is_meant(result, meant) for result in results[:3]), report["error"]
    else:
        assert not {"classification", "multilabel", "segmentation"} & {result["task"] for result in results}


@pytest.mark.parametrize(
    "write", [messy.coco_boxes_in_fractions, messy.yolo_with_decimal_commas, messy.yolo_with_a_confidence_and_a_track]
)
def test_boxes_keep_their_place_however_they_are_written(write):
    write()
    tfrec.build("data", "out", task="detection")
    (boxes,) = {tuple(y["boxes"].ravel().round(1)) for _, y in tfrec.load("out").as_numpy_iterator()}
    half = 0.25 if write is messy.coco_boxes_in_fractions else 0.2
    assert boxes == pytest.approx([side * (0.5 + sign * half) for sign, side in product((-1, 1), SIZE)], abs=0.06)


def test_python_gets_the_offers_and_a_call_for_each():
    messy.words_in_names()
    with pytest.raises(tfrec.DataError, match=r"tfrec\.build\('data/\{label\}\.\*") as stop:
        tfrec.build("data", "out")
    offer = stop.value.offers[0]
    assert (offer.task, offer.records, offer.meaning) == ("classification", 12, "2 classes (cat, dog), 12 images")
    assert run(f"{offer.command} --json")["classes"] == ["cat", "dog"]
    assert sorted(record["label"] for record in read_back(Path("out"))) == [0] * 6 + [1] * 6


def test_images_load_for_prediction_where_only_their_labels_are_in_doubt():
    messy.words_in_names()
    assert len(list(tfrec.load("data", y=None))) == 12
    messy.colour_and_depth_in_one_folder()
    with pytest.raises(tfrec.DataError, match="depth"):
        tfrec.load("data", y=None)


def test_a_dry_run_says_what_each_family_became(cli):
    messy.classes_beside_pictures_for_a_readme()
    lines = [" ".join(line.split()) for line in cli("build", "data", "--dry-run").stdout.splitlines()]
    assert "Dataset/{a,b,c}/*.jpg 36 colour 48×64 36 images" in lines
    assert "Examples/example_*.jpg 3 colour 48×64 3 not used" in lines


def summary(source, **options):
    """Returns each sample's file name, split, answers and groups."""
    listing = find_samples(source, Inputs(**options))
    names = listing.classes.names if listing.classes else ()
    return listing.task, [
        (
            Path(each.path).name,
            each.split,
            [names[id_] for id_ in each.class_ids],
            Path(each.values.get("mask", "")).name,
            each.groups,
        )
        for each in sorted(listing.samples, key=lambda each: each.path)
    ]


def write_side_files(kind, heading, names):
    splits = ["val" if number % 4 == 3 else "train" for number in range(len(names))]
    if kind == "lists":
        for split in ("train", "val"):
            text(f"{split}.txt", *(name for name, its in zip(names, splits, strict=True) if its == split))
    rows = (f"{name},P{at // 2}" + f",{splits[at]}" * (kind == "column") for at, name in enumerate(names))
    text("meta.csv", f"file,{heading}" + ",split" * (kind == "column"), *rows)


@pytest.mark.parametrize("heading", ["patient_id", "Participant ID", "slide_id"])
@pytest.mark.parametrize("splits", ["none", "column", "lists"])
@pytest.mark.parametrize("answers", ["label", "mask"])
def test_a_pattern_and_its_folder_give_the_same_samples_splits_and_groups(answers, splits, heading):
    names = [f"s{number}.png" for number in range(12)]
    for number, name in enumerate(names):
        photo(f"{'ab'[number % 2] if answers == 'label' else 'images'}/{name}")
        if answers == "mask":
            photo(f"masks/{name}", stripes(0, 1, size=SIZE))
    write_side_files(splits, heading, names)
    pattern = (
        ("data/{label}/*.png", {}) if answers == "label" else ("data/images/{id}.*", {"masks": "data/masks/{id}.*"})
    )
    _, samples = found = summary("data")
    assert summary(pattern[0], **pattern[1]) == found
    assert len({groups for *_, groups in samples}) == 6
    assert sum(split == "val" for _, split, *_ in samples) == (0 if splits == "none" else 3)


def a_table_and_lists(table):
    names = [f"p{number}.png" for number in range(8)]
    photos("photos/{}", names)
    text(table, "file,label", *(f"{name},{'ab'[at % 2]}" for at, name in enumerate(names)))
    text("train.txt", *names[:6])
    text("val.txt", *names[6:])


def yolo_beside_the_images(_):
    yolo(images="done", labels="done")
    photo("todo/x.jpg")
    text("data.yaml", "names: [sign]")


@pytest.mark.parametrize(
    "write", [a_table_and_lists, yolo_beside_the_images, lambda _: messy.classes_beside_checksums()]
)
def test_renaming_a_parent_folder_or_a_table_changes_nothing(write):
    write("labels.csv")
    place, table, first = Path("data"), "labels.csv", summary("data")
    parents = ["ImageSets", "images", "labels", "val", "masks", "annotations", "license", "x [1]"]
    tables = ["license_plates.csv", "readme_counts.csv", "classes_2.csv", "Data (1).CSV"] * 2
    for parent, renamed in zip(parents, tables, strict=True):
        Path(parent).mkdir()
        place = place.rename(Path(parent, "data"))
        if (place / table).exists():
            table = (place / table).rename(place / renamed).name
        assert summary(str(place)) == first, parent


@pytest.mark.parametrize(
    ("other", "is_related"),
    [
        (lambda number: 255 - picture(number, SIZE), True),
        (lambda number: picture(number, SIZE)[::2, ::2] // 8, True),
        (lambda number: picture(100 + number, SIZE), False),
        (lambda number: picture(number // 8, SIZE) // 2 + picture(100 + number, SIZE) // 2, False),
    ],
    ids=["a negative", "a small dark copy", "other photos", "the same room"],
)
def test_pictures_are_related_if_they_match_better_than_their_neighbours(other, is_related):
    def first(number):
        return (
            picture(number, SIZE) if is_related else picture(number // 8, SIZE) // 2 + picture(50 + number, SIZE) // 2
        )

    pairs = [(put(Path(f"a/{n}.png"), first(n)), put(Path(f"b/{n}.png"), other(n))) for n in range(48)]
    assert related.Comparison(2).are_related([(str(a), str(b)) for a, b in pairs]) == is_related


def test_the_proof_decodes_no_more_of_a_larger_source(monkeypatch):
    decoded, decode = [], related.decode
    monkeypatch.setattr(related, "decode", lambda *arguments: decoded.append(1) or decode(*arguments))
    for label, number in product(range(2), range(600)):
        put(Path(f"data/{'ab'[label]}/{number}.png"), picture(1000 * label + number, (16, 16)))
    assert len(find_samples("data", Inputs()).samples) == 1200
    assert 0 < len(decoded) <= 400
