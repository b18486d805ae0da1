"""A rebuild moves no file, groups stay whole, and the source's own splits are never enlarged."""

import re
import shlex
import shutil
from collections import Counter
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrec_cli as tfrec
from tests.folders import by_name, encoded, manifest_of, noise, put, snapshot
from tests.writer.test_crashes import stopped_at
from tfrec_cli.builder import run
from tfrec_cli.builder.deal import Unit, deal, rank_of
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.sources.samples import Sample, SourceListing

RATIO = "train=0.75,val=0.25"
DIGESTS = "tfrec.digests.json"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def add(root, numbers, name=lambda number: f"{'ab'[number % 2]}/{number}.png"):
    for number in numbers:
        put(root / name(number), noise(number))
    return root


def splits_in(out):
    """Each picture's split, by the number that it was made from."""
    numbers = {noise(number).tobytes(): number for number in range(200)}
    records = ((split, record) for split in manifest_of(out)["splits"] for record in by_name(out, f"{split}-").values())
    return {numbers.get(record["image"].tobytes(), record["filename"].decode()): split for split, record in records}


def rebuild(root, **options):
    report = tfrec.build(root / "in", root / "out", **{"split_ratio": RATIO, "overwrite": True, **options})
    return splits_in(root / "out"), report


def commands_in(message):
    return [shlex.split(command) for command in re.findall(r":  tfrec (build .*)", message)]


def test_names_play_no_part_and_one_more_file_barely_matters(tmp_path):
    def fresh(name, numbers, *naming):
        tfrec.build(add(tmp_path / name, numbers, *naming), tmp_path / f"{name}.out", split_ratio=RATIO)
        return splits_in(tmp_path / f"{name}.out")

    first = fresh("first", range(120))
    assert fresh("renamed", range(120), lambda number: f"{'zy'[number % 2]}/{999 - number}.png") == first
    grown = fresh("grown", range(121))
    assert sum(grown[number] != split for number, split in first.items()) <= 1


@pytest.mark.parametrize("digests", ["intact", "damaged", "removed"])
def test_a_rebuild_keeps_every_split_and_deals_toward_the_ratio(tmp_path, digests):
    source = add(tmp_path / "in", range(40))
    before, _ = rebuild(tmp_path)
    if digests == "damaged":
        put(tmp_path / "out" / DIGESTS, "{")
    elif digests == "removed":
        (tmp_path / "out" / DIGESTS).unlink()
    shutil.rmtree(source)
    # Every file takes another's name, and a third of them change class.
    add(source, range(80), lambda number: f"{'ab'[(number + (number % 3 == 0)) % 2]}/{(number + 2) % 80}.png")
    listed = tfrec.build(source, tmp_path / "out", split_ratio="val=25,train=75", dry_run=True, list="dry.csv")
    after, report = rebuild(tmp_path, list="real.csv")
    assert before.items() <= after.items()
    assert Counter(after.values()) == {"train": 60, "val": 20}
    assert (tmp_path / "dry.csv").read_text() == (tmp_path / "real.csv").read_text()
    assert listed.warnings == report.warnings == []
    assert manifest_of(tmp_path / "out")["format_version"] == 1


def test_a_dataset_that_grows_file_by_file_follows_the_ratio(tmp_path):
    add(tmp_path / "in", range(8))
    before, _ = rebuild(tmp_path)
    for number in range(8, 24):
        add(tmp_path / "in", [number])
        after, _ = rebuild(tmp_path)
        assert before.items() < after.items()
        assert abs(Counter(after.values())["val"] - len(after) / 4) <= 1
        before = after


def test_files_that_are_saved_again_keep_their_split(tmp_path):
    add(tmp_path / "in", range(40))
    before, _ = rebuild(tmp_path)
    for path in (tmp_path / "in").glob("*/*"):
        put(path, noise(int(path.stem)), compress_level=0)
    assert rebuild(tmp_path)[0] == before


@pytest.mark.parametrize("options", [{"encoding": "raw"}, {"layout": "tf-models"}])
def test_a_dataset_without_digests_is_matched_by_name(tmp_path, options):
    add(tmp_path / "in", range(40))
    tfrec.build(tmp_path / "in", "first", split_ratio=RATIO, list="first.csv", **options)
    shutil.copytree("first", "out")
    (tmp_path / "first" / DIGESTS).unlink()
    tfrec.repack("first", "out", overwrite=True)
    assert DIGESTS not in [*snapshot(tmp_path / "out"), *manifest_of(tmp_path / "out")["side_files"]]
    rows = [line.split(",") for line in (tmp_path / "first.csv").read_text().split()[1:]]
    before = {int(row[0].split("/")[-1][:-4]): row[-1] for row in rows}
    for number in range(0, 20, 2):
        (tmp_path / f"in/a/{number}.png").rename(tmp_path / f"in/b/{number}.png")
    add(tmp_path / "in", range(40, 80))
    assert len(before) == 40
    assert before.items() <= rebuild(tmp_path)[0].items()


@pytest.mark.parametrize("folder", ["{}", "moved/{}"])
def test_saving_in_another_format_moves_no_file(tmp_path, folder):
    add(tmp_path / "in", range(40))
    before = rebuild(tmp_path)[0]
    shutil.rmtree(tmp_path / "in")
    add(tmp_path / "in", range(40), lambda number: folder.format(f"{'ab'[number % 2]}/{number}.bmp"))
    assert rebuild(tmp_path)[0] == before


def test_a_repack_with_another_seed_moves_no_file(tmp_path):
    add(tmp_path / "in", range(40))
    before = rebuild(tmp_path, encoding="raw")[0]
    shutil.move("out", "first")
    tfrec.repack("first", "out", shuffle=True, seed=7)
    shutil.rmtree(tmp_path / "in")
    add(tmp_path / "in", range(80), lambda number: f"{'ab'[number % 2]}/renamed{number}.png")
    after, report = rebuild(tmp_path, encoding="raw")
    assert (len(before), report.warnings) == (40, [])
    assert before.items() <= after.items()


def test_unreadable_earlier_records_are_a_warning(tmp_path):
    add(tmp_path / "in", range(8))
    rebuild(tmp_path)
    for name in (DIGESTS, "val-00000-of-00001.tfrecord"):
        (tmp_path / "out" / name).unlink()
    assert "2 records of the dataset in out cannot be read" in rebuild(tmp_path)[1].warnings[0]


@pytest.mark.parametrize("earlier", [{"seed": 1}, {"split_ratio": "train=0.5,val=0.5"}, {"split_ratio": None}])
def test_another_seed_or_ratio_deals_afresh_with_a_warning(tmp_path, earlier):
    add(tmp_path / "in", range(20))
    rebuild(tmp_path, **earlier)
    with pytest.warns(UserWarning, match="dealt afresh"):
        rebuild(tmp_path)
    tfrec.build("in", "fresh", split_ratio=RATIO)
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "fresh")
    rebuild(tmp_path, split_ratio=None)
    assert DIGESTS not in snapshot(tmp_path / "out")


def test_old_assignments_win_over_groups(tmp_path):
    def name(number):
        return f"p{number % 10}_{number}.png"

    add(tmp_path / "in", range(30), name)
    before, _ = rebuild(tmp_path, split_ratio="train=0.4,val=0.6")
    add(tmp_path / "in", range(30, 40), name)
    after, report = rebuild(tmp_path, split_ratio="train=0.4,val=0.6", group_by=r"p(\d)_", leaks="keep")
    homes = [{before[number] for number in range(patient, 30, 10)} for patient in range(10)]
    assert {"val"} in homes
    assert before.items() <= after.items()
    assert [after[30 + patient] for patient in range(10)] == ["val" if own == {"val"} else "train" for own in homes]
    assert f"Files of {sum(len(own) > 1 for own in homes)} groups" in report.warnings[0]


def test_a_split_whose_files_are_all_gone_stops_the_build(tmp_path):
    add(tmp_path / "in", range(8), "{}.png".format)
    for number, split in rebuild(tmp_path)[0].items():
        if split == "val":
            (tmp_path / f"in/{number}.png").unlink()
    with pytest.raises(tfrec.DataError, match="leaves val empty: its earlier files are gone"):
        rebuild(tmp_path)


def test_a_killed_rebuild_plans_and_resumes_the_same(tmp_path, cli):
    add(tmp_path / "in", range(12))
    tfrec.build("in", "old", split_ratio=RATIO)
    add(tmp_path / "in", range(12, 40))
    words = ["build", "in", "--split-ratio", RATIO, "--overwrite", "-o"]
    cli(*words, shutil.copytree("old", "new"), "--list", "new.csv")
    cli(*words, "fresh")
    assert splits_in(tmp_path / "fresh") != splits_in(tmp_path / "new")
    without_manifest = 0
    for step in count(1, 4):
        out = shutil.copytree("old", tmp_path / str(step))
        if stopped_at("SIGKILL", step, *words, out) == 0:
            break
        without_manifest += not (out / "tfrec.json").exists()
        cli(*words, out, "--dry-run", "--list", f"{step}.csv")
        assert (tmp_path / f"{step}.csv").read_text() == (tmp_path / "new.csv").read_text()
        cli(*words, out)
        assert snapshot(out) == snapshot(tmp_path / "new")
    assert without_manifest


@pytest.mark.parametrize(
    ("ratio", "offered"),
    [
        (RATIO, {"train": 12, "val": 4, "test": 4}),
        ("train=0.75,validation=0.25", {"train": 12, "val": 4, "test": 4}),
        ("train=0.5,val=0.375,test=0.125", {"train": 14, "val": 4, "test": 2}),
    ],
)
def test_an_official_split_is_never_enlarged(tmp_path, cli, ratio, offered):
    add(tmp_path / "my data", range(20), lambda number: f"{'val' if number < 4 else 'train'}/{number % 2}/{number}.png")
    words = ["build", "my data", "-o", "my out", "--split-ratio", ratio, "--no-shuffle", "--resize", "8x8"]
    message = cli(*words, code=1).stderr
    assert not (tmp_path / "my out").exists()
    *keeping, resplit = commands_in(message)
    for command, sizes in zip(keeping, [{"train": 16, "val": 4}, offered], strict=True):
        cli(*command)
        assert {name: split.records for name, split in tfrec.info("my out").splits.items()} == sizes
        assert [(name[:4], record["height"]) for name, record in by_name(tmp_path / "my out", "val").items()] == [
            ("val/", 8)
        ] * 4
        shutil.rmtree("my out")
    cli(*resplit)
    shares = dict(part.split("=") for part in ratio.split(","))
    assert Counter(splits_in(tmp_path / "my out").values()) == pytest.approx(
        {name: 20 * float(share) for name, share in shares.items()}, abs=0.5
    )
    with pytest.raises(tfrec.DataError, match="has its own val"):
        tfrec.load("my data", split="train", split_ratio=ratio)


def test_groups_that_cannot_approach_the_ratio_offer_none(tmp_path, cli):
    add(tmp_path / "in", range(40), "{}.png".format)
    put(tmp_path / "in/labels.csv", "id,label,group\n" + "".join(f"{n}.png,cat,g{min(n, 2)}\n" for n in range(40)))
    message = cli("build", "in", "--split-ratio", RATIO, code=1).stderr
    assert "train 38, val 2" in message
    (command,) = commands_in(message)
    cli(*command)
    assert Counter(splits_in(tmp_path / "shards").values()) == {"train": 30, "val": 10}


def use_listing(monkeypatch, root, samples, **fields):
    add(root, range(len(samples)), "{}.png".format)
    rows = [Sample(str(root / f"{number}.png"), *sample) for number, sample in enumerate(samples)]
    listing = SourceListing(root=str(root), layout="a list", samples=rows, classes=ClassTable(names=("a",)), **fields)
    monkeypatch.setattr(run, "find_samples", lambda *_: listing)


def test_an_unlabelled_split_of_the_ratios_name_is_renamed(tmp_path, monkeypatch):
    samples = [("train", {"label": 0})] * 8 + [("test", {})] * 3
    use_listing(monkeypatch, tmp_path / "in", samples, unlabelled={"test"})
    splits, report = rebuild(tmp_path, split_ratio="train=0.75,test=0.25")
    assert Counter(splits.values()) == {"train": 6, "test": 2, "test_unlabelled": 3}
    assert {splits[number] for number in (8, 9, 10)} == {"test_unlabelled"}
    assert [name for name, split in report.splits.items() if not split.is_labelled] == ["test_unlabelled"]


def test_samples_that_share_any_id_stay_together(tmp_path, monkeypatch, cli):
    samples = [("train", {"label": 0}, (("patient", n // 2), ("study", (n + 1) // 2, n // 6))) for n in range(48)]
    use_listing(monkeypatch, tmp_path / "in", samples, grouped_by=["patient (id", "study"])
    summary = cli("build", "in", "--split-ratio", RATIO, "--group-by", "patient (id").stdout
    assert "Grouped by patient (id and study: 8 groups" in summary
    homes = Counter((number // 6, split) for number, split in splits_in(tmp_path / "shards").items())
    assert sorted(split for _, split in homes) == ["train"] * 6 + ["val"] * 2


def test_a_bad_file_is_found_while_comparing_and_skipping_it_warns(tmp_path):
    add(tmp_path / "in", range(8))
    put(tmp_path / "in/a/00.jpg", encoded(noise(50), "JPEG")[:-200])
    put(tmp_path / "in/b/copy.bmp", noise(7))
    with pytest.raises(tfrec.DataError, match=r"00\.jpg: the JPEG is"):
        rebuild(tmp_path)
    with pytest.warns(UserWarning, match=r"Skipped 1 bad file:\n  a/00\.jpg"):
        _, report = rebuild(tmp_path, skip_bad=True)
    assert [same.files for same in report.near_duplicates] == [["b/7.png", "b/copy.bmp"]]


def test_a_leak_is_a_warning(tmp_path):
    add(
        tmp_path / "in",
        range(5),
        lambda number: ("train/a/0", "train/b/1", "val/a/2", "val/b/3", "cover")[number] + ".png",
    )
    put(tmp_path / "in/val/a/leak.png", noise(0))
    leak, share = tfrec.build("in", "out").warnings
    assert "1 of 3 val images (33.3%) is also in train" in share
    assert "train/a/0.png, val/a/leak.png (across train and val)" in leak


@given(st.lists(st.integers(4, 40), min_size=1, max_size=30), st.sampled_from([(8, 2), (7, 2, 1), (1,) * 5, (1, 1)]))
def test_every_class_and_the_whole_follow_the_ratio(sizes, weights):
    ratios = {f"s{number}": weight / sum(weights) for number, weight in enumerate(weights)}
    classes = [label for label, size in enumerate(sizes) for _ in range(size)]
    splits = deal([Unit(rank_of(index, 0), label, [index]) for index, label in enumerate(classes)], {}, ratios)
    totals, each = Counter(splits.values()), Counter((classes[index], split) for index, split in splits.items())
    for name, share in ratios.items():
        assert abs(totals[name] - share * len(classes)) < 1
        assert all(abs(each[label, name] - share * size) < 2 for label, size in enumerate(sizes))
