import json
import random
import subprocess
import sys
import tracemalloc

import fsspec
import pytest

import tfrec_cli as tfrec
from tests import foreign
from tests.foreign import class_folders, flip, write, write_layout
from tfrec_cli import fs
from tfrec_cli.tfrecord.framing import frame
from tfrec_cli.tfrecord.scan import read_payloads

SHARD = "train-00001-of-00002.tfrecord"


@pytest.fixture
def shards(tmp_path):
    tfrec.build(class_folders(tmp_path / "source", splits=("train", "val")), tmp_path / "shards", min_shards=2)
    return tmp_path / "shards"


def report(cli, *arguments, code=0):
    return json.loads(cli("inspect", *arguments, "--json", code=code).stdout)


def test_json_describes_a_built_dataset(cli, shards):
    found = report(cli, shards, "--strict")
    assert (found["records"], found["ok"], found["kind"]) == (24, True, "example")
    assert (found["image_key"], found["mask_key"], found["classes"]) == ("image_raw", None, ["ant", "bee"])
    assert found["class_counts"] == {"train": {"0": 6, "1": 6}, "val": {"0": 6, "1": 6}}
    assert {file["path"]: file["bytes"] for file in found["files"]} == {
        str(path): path.stat().st_size for path in shards.glob("*.tfrecord")
    }
    assert found["problems"] == found["warnings"] == []
    assert report(cli, shards, "--split", "val")["records"] == 12


def test_the_schema_covers_every_record(cli, tmp_path):
    records = [{"n": n, "word": "ab"[n % 4 == 0], "list": [0.5] * (1 + n % 3)} for n in range(10_000)]
    records[9_999]["late"] = b"\xff" * 300
    features = report(cli, write(tmp_path / "x", records))["features"]
    assert (features["n"]["type"], features["n"]["range"]) == ("int64", [0, 9999])
    assert features["word"]["commonest"] == [["a", 7500], ["b", 2500]]
    assert (features["list"]["type"], features["list"]["length"]) == ("float", [1, 3])
    assert (features["late"]["share"], features["late"]["sizes"]) == (0.0001, [300, 300])


def test_the_text_report_shows_balance_and_records(cli, shards):
    lines = [" ".join(line.split()) for line in cli("inspect", shards, "--records", 2).stdout.splitlines()]
    assert lines[0].startswith("24 records in 4 files")
    assert "image image_raw: png, 24×32, 3 channels, uint8" in lines
    assert "1 bee 6 6 " + "█" * 24 in lines
    assert sum(line.startswith("image_raw <png 24×32×3") for line in lines) == 2
    assert lines[-1] == "Every checksum is right."


def test_damage_gives_file_record_offset_and_exit_code_1(cli, shards):
    offset = 16 + len(next(read_payloads(str(shards / SHARD))))
    flip(shards / SHARD, offset + 40)
    found = report(cli, shards, code=1)
    (problem,) = found["problems"]
    assert (problem["path"], problem["record"], problem["offset"]) == (str(shards / SHARD), 1, offset)
    assert (found["ok"], found["records"]) == (False, 23)
    assert f"{SHARD}, record 1 at offset {offset}: corrupt" in cli("inspect", shards, code=1).stdout


@pytest.mark.parametrize(
    ("change", "kind", "seen_by_quick"),
    [
        (lambda payloads: payloads[:-1], "truncated", True),
        (lambda payloads: payloads * 2, "mismatch", True),
        (lambda payloads: payloads[::-1], "mismatch", False),
        (None, "missing", True),
    ],
)
def test_the_manifest_exposes_what_frames_cannot(cli, shards, change, kind, seen_by_quick):
    path = shards / SHARD
    path.write_bytes(frame(change(list(read_payloads(str(path)))))) if change else path.unlink()
    assert [problem["kind"] for problem in report(cli, shards, code=1)["problems"]] == [kind]
    assert report(cli, shards, "--quick", code=int(seen_by_quick))["ok"] != seen_by_quick


def test_a_shard_that_the_manifest_does_not_list_is_left_out_and_reported(cli, shards):
    write(shards / "train-extra.tfrecord", [{"a": 1}])
    found = report(cli, shards, "--strict", code=1)
    assert (found["records"], [each["kind"] for each in found["warnings"]]) == (24, ["unlisted_files"])
    assert report(cli, shards)["ok"]


def test_quick_opens_no_shard_of_a_dataset(cli, shards, monkeypatch):
    monkeypatch.delattr(fs, "open_file")
    assert report(cli, shards, "--quick")["records"] == 24


def test_quick_counts_foreign_files(cli, tmp_path):
    write(tmp_path / "a", [b"x"] * 3)
    write(tmp_path / "b", [b"x"] * 4, "GZIP")
    assert [file["records"] for file in report(cli, tmp_path, "--quick")["files"]] == [3, 4]
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-1])
    assert report(cli, tmp_path, "--quick", code=1)["records"] == 6


@pytest.mark.parametrize("arguments", [["--aug"], ["--quick", "--deep"], ["--shape", "big"], ["--split", "x"]])
def test_options_that_make_no_sense_give_exit_code_2(cli, shards, arguments):
    assert cli("inspect", shards, *arguments, code=2).stderr.startswith("Error: ")


@pytest.mark.parametrize("option", ["--records=1", "--json", "--code"])
def test_text_from_records_cannot_steer_the_terminal(cli, tmp_path, option):
    trap = "\x1b]0;title\x07\x9b2J\u202e"
    write(tmp_path / f"{trap}.tfrecord", [{trap: trap, "label": trap, "nan": float("nan")}, {"label": "b"}])
    output = cli("inspect", tmp_path, option).output
    assert "title" in output
    assert not set("\x1b\x07\x9b\u202e") & set(output)


def test_deep_reports_tensors_and_the_record_that_fails(cli, tmp_path):
    records = [foreign.named_labels(n).features for n in range(5)]
    png = records[3]["photo"]
    records[3]["photo"] = png[:60] + bytes(40) + png[100:]
    path = write(tmp_path / "x", records)
    assert report(cli, path)["ok"]
    found = report(cli, path, "--deep", code=1)
    assert [(problem["kind"], problem["record"]) for problem in found["problems"]] == [("unreadable", 3)]
    assert found["deep"]["tensors"][0]["shape"] == [24, 32, 3]
    assert "Through the reader: 4 samples" in cli("inspect", path, "--deep", code=1).stdout


def test_urls_work_for_records_and_for_the_page(cli, shards):
    store = fsspec.filesystem("memory")
    store.put(str(shards), "/inspected", recursive=True)
    assert report(cli, "memory://inspected", "--html", "memory://pages/page.html", "--strict")["records"] == 24
    assert store.cat("/pages/page.html").count(b"<figure") == 24
    assert report(cli, "memory://inspected/val-*")["records"] == 12
    store.rm(["/inspected", "/pages/page.html"], recursive=True)


def test_memory_does_not_grow_with_the_data(tmp_path):
    peaks = []
    for count in (20_000, 100_000):
        chance = random.Random(0)
        path = write(tmp_path / str(count), [{"id": chance.randbytes(8), "n": n} for n in range(count)])
        tracemalloc.start()
        kept = []
        tfrec.inspect(path, progress=lambda *_, kept=kept: foreign.watching_memory(kept))
        tracemalloc.stop()
        peaks.append(max(kept))
    assert peaks[1] - peaks[0] < 400_000  # less than a pointer for each further record


def test_inspect_extract_and_repack_import_no_tensorflow(tmp_path):
    write_layout(tmp_path / "in", foreign.colour_mask)
    script = """
import sys
from tfrec_cli.cli.main import main
for command in ("inspect in --code --html page.html", "extract in", "repack in --shuffle", "inspect -h"):
    main(command.split(), standalone_mode=False)
print("imported", [name for name in ("tensorflow", "keras") if name in sys.modules])
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "imported []"
