"""tfrec build, as a user runs it."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import tfrec_cli as tfrec
from tests.folders import (
    SAMPLE_DATA,
    by_name,
    encoded,
    lay_out,
    manifest_of,
    noise,
    picture,
    put,
    put_pairs,
    snapshot,
    stripes,
)


@pytest.fixture(autouse=True)
def _work_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("encoding", ["auto", "png", "raw", "jpeg"])
def test_tensorflow_reads_back_the_sources_pixels_and_masks(cli, tmp_path, encoding):
    cli("build", SAMPLE_DATA / "pairs/images", "--masks", SAMPLE_DATA / "pairs/masks", "--encoding", encoding)
    records = by_name(tmp_path / "shards")
    assert len(records) == 64
    for name, record in records.items():
        np.testing.assert_array_equal(record["image"], Image.open(SAMPLE_DATA / "pairs/images" / name))
        np.testing.assert_array_equal(
            record["mask"], Image.open(SAMPLE_DATA / "pairs/masks" / name.replace("jpg", "png"))
        )
        assert (record["label"], record["format"].decode()) == (-1, encoding.replace("auto", "jpeg"))


def test_the_printed_class_table_is_what_the_records_hold(cli, tmp_path):
    lay_out(tmp_path / "in", [f"{name}/x.png" for name in ("1", "2", "10", "crème brûlée", "Zebra")])
    table = dict(re.findall(r"(?m)^ *(\d+) +1  (.+)$", cli("build", "in").stdout))
    assert {name.split("/")[0]: str(record["label"]) for name, record in by_name(tmp_path / "shards").items()} == {
        name: id_ for id_, name in table.items()
    }


def test_odd_names_stay_text(cli, tmp_path):
    names = [os.fsdecode(b"caf\xe9/\xff.png"), "\x1b[31mred/a.png"]
    lay_out(tmp_path / "in", names)
    summary = cli("build", "in").stdout
    assert "\\x1b[31mred" in summary
    assert "\x1b" not in summary
    assert by_name(tmp_path / "shards").keys() == set(names)
    assert manifest_of(tmp_path / "shards")["classes"] == ["\x1b[31mred", "caf\\xe9"]


@pytest.mark.parametrize("encoding", ["auto", "raw"])
@pytest.mark.parametrize("names", [("cut", "zeroed"), ("cut", "empty", "page", "zeroed")])
def test_bad_files_are_all_listed_or_skipped_with_reasons(cli, tmp_path, encoding, names):
    jpeg = encoded(noise(size=(64, 64)), "JPEG")
    bad = {"cut": jpeg[:1500], "zeroed": jpeg[:1000] + bytes(512) + jpeg[1512:], "empty": b"", "page": b"<html>"}
    for name in names:
        put(tmp_path / f"in/{name}.jpg", bad[name])
    put(tmp_path / "in/good.jpg", jpeg)
    error = cli("build", "in", "-o", "deep/shards", "--encoding", encoding, code=1).stderr
    assert re.findall(r"in/(\w+).jpg:", error) == list(names)
    assert os.listdir(tmp_path) == ["in"]
    cli("build", "in", "--skip-bad", "--encoding", encoding)
    assert list(by_name(tmp_path / "shards")) == ["good.jpg"]
    skipped = {item["path"]: item["reason"] for item in manifest_of(tmp_path / "shards")["skipped"]}
    assert (len(skipped), skipped["cut.jpg"]) == (len(names), "the JPEG is cut short")


def test_a_dead_link_or_a_pipe_is_a_bad_file(cli, tmp_path):
    lay_out(tmp_path / "in", "a.png")
    (tmp_path / "in/link.png").symlink_to("gone")
    os.mkfifo(tmp_path / "in/pipe.png")
    assert re.findall(r"in/(\w+).png: it cannot be read", cli("build", "in", code=1).stderr) == ["link", "pipe"]


def test_overwrite_is_needed_and_removes_only_what_the_manifest_lists(cli, tmp_path):
    lay_out(tmp_path / "in", "a.png b.png c.png")
    cli("build", "in", "--min-shards", 3)
    put(tmp_path / "shards/notes.txt", "mine")
    before = snapshot(tmp_path / "shards")
    assert "--overwrite" in cli("build", "in", code=1).stderr
    put(tmp_path / "in/bad.png", b"")
    cli("build", "in", "--overwrite", code=1)
    assert snapshot(tmp_path / "shards") == before
    cli("build", "in", "--overwrite", "--skip-bad")
    cli("build", "in", "--skip-bad", "-o", "fresh")
    assert snapshot(tmp_path / "shards") == snapshot(tmp_path / "fresh") | {"notes.txt": b"mine"}


@pytest.mark.parametrize("name", ["features.json", "train-00003-of-00009.tfrecord"])
def test_overwrite_never_replaces_or_mixes_with_anothers_files(cli, tmp_path, name):
    lay_out(tmp_path / "in", "a.png")
    theirs = put(tmp_path / "shards" / name, "theirs")
    assert name in cli("build", "in", "--overwrite", code=1).stderr
    assert theirs.read_text() == "theirs"


@pytest.mark.parametrize("out", ["in", ".", "in/masks", "link"])
def test_an_output_that_is_or_holds_an_input_is_always_refused(cli, tmp_path, out):
    before = snapshot(put_pairs(tmp_path / "in", stripes(0, 1)))
    (tmp_path / "link").symlink_to("in")
    assert "is or contains the input" in cli("build", "in", "-o", out, "--overwrite", code=1).stderr
    assert snapshot(tmp_path / "in") == before


def test_an_output_inside_the_source_is_no_class(cli, tmp_path):
    lay_out(tmp_path, "a/1.png b/1.png")
    cli("build", ".")
    cli("build", ".", "--overwrite")
    assert manifest_of(tmp_path / "shards")["classes"] == ["a", "b"]


def test_a_dry_run_estimates_the_size_and_writes_nothing(cli, tmp_path):
    plan = json.loads(cli("build", SAMPLE_DATA / "shapes", "--encoding", "png", "--dry-run", "--json").stdout)
    assert os.listdir(tmp_path) == []
    summary = cli("build", SAMPLE_DATA / "shapes", "--encoding", "png").stdout
    assert plan["splits"]["train"]["bytes"] == pytest.approx(
        manifest_of(tmp_path / "shards")["splits"]["train"]["bytes"], rel=0.1
    )
    assert "--encoding auto keeps their own bytes" in summary


@pytest.mark.parametrize("source", ["classes", "pairs"])
def test_a_path_list_reads_back_to_the_same_shards(cli, tmp_path, source):
    lay_out(tmp_path / "classes", [f"{name}/{n}.png" for name in ("=cmd", "b, c") for n in range(4)])
    put_pairs(tmp_path / "pairs", *(stripes(0, n) for n in (1, 2, 3, 4)))
    cli("build", source, "--split-ratio", "train=0.5,val=0.5", "--list", "lists/all.csv")
    cli("build", source, "--labels", "lists/all.csv", "-o", "again")
    for name in ("train-00000-of-00001.tfrecord", "val-00000-of-00001.tfrecord"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "shards" / name).read_bytes()
    assert (
        "will not replace"
        in cli("build", source, "--labels", "lists/all.csv", "--list", "lists/all.csv", code=1).stderr
    )


@pytest.mark.parametrize(
    ("labels", "key", "expected"),
    [
        (["dog", "cat"], "label", [1, 0]),
        (np.array([7, 2]), "label", [7, 2]),
        (np.eye(3)[[2, 0]], "label", [2, 0]),
        ([["b", "a"], []], "labels", [[0, 1], []]),
    ],
)
def test_python_path_lists_keep_their_order_and_labels(tmp_path, labels, key, expected):
    paths = [put(tmp_path / name, picture(seed)) for seed, name in enumerate(("z.png", "a.png"))]
    tfrec.build(paths, "out", labels=labels, shuffle=False)
    assert [record[key] for record in by_name(tmp_path / "out").values()] == expected


@pytest.mark.parametrize(
    "words",
    [
        "--shard-size lots",
        "--split-ratio train=0.5,val=0.2",
        "--split-ratio ../x=1",
        "--resize 0x5",
        "--tile 8 --overlap 8",
        "--ignore 1,2",
        "--group-by (",
        "--scheduler nonsense://",
    ],
)
def test_a_bad_option_is_a_usage_error(cli, words):
    assert cli("build", SAMPLE_DATA / "shapes", *words.split(), code=2).stderr.startswith("Error: ")


def test_progress_is_drawn_on_a_terminal_only():
    command = [sys.executable, "-m", "tfrec_cli", "build", SAMPLE_DATA / "shapes", "--overwrite"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    screen, terminal = os.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"0/160" in shown.read(4096)


def test_build_inspect_and_help_import_no_tensorflow():
    script = f"""
import sys
from tfrec_cli.cli.main import main
for words in (["--help"], ["preview", "-h"], ["build", {str(SAMPLE_DATA / "pairs")!r}], ["inspect", "shards"]):
    main(words, standalone_mode=False)
print("loaded:", sorted({{"tensorflow", "keras"}} & sys.modules.keys()))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.endswith("loaded: []\n")


def test_worker_processes_need_no_main_guard_and_follow_tensorflow(tmp_path):
    data = encoded(picture(size=(4, 4)))
    for number in range(4100):
        put(tmp_path / f"in/{number}.png", data)
    script = "import tensorflow as tf, tfrec_cli\nprint(tf.add(1, 1).numpy(), tfrec_cli.build('in', workers=2).records)"
    result = subprocess.run(
        [sys.executable, put(tmp_path / "script.py", script)], capture_output=True, text=True, timeout=200
    )
    assert result.stdout == "2 4100\n", result.stderr
