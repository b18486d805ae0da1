import json
import os
import random
import subprocess
import sys
import tracemalloc
from collections import Counter

import fsspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tfrec_cli as tfrec
from tests import foreign
from tests.foreign import class_folders, encode, flip, ids, photo, read, write, write_layout
from tfrec_cli.tfrecord.scan import read_payloads
from tfrec_cli.writer import shuffle as reshuffle

PAYLOADS = [n.to_bytes(2) + random.Random(n).randbytes(200 + n % 100) for n in range(2000)]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_merging_keeps_payloads_and_order_in_even_shards_under_the_cap(tmp_path, compression):
    write(tmp_path / "in" / "a", PAYLOADS[:700], "ZLIB")
    write(tmp_path / "in" / "b", PAYLOADS[700:])
    tfrec.repack(tmp_path / "in", tmp_path / "out", shard_size="100kB", compression=compression)
    assert read(tmp_path / "out") == PAYLOADS
    sizes = [path.stat().st_size for path in (tmp_path / "out").glob("train-*")]
    assert len(sizes) == 6
    assert 0.95 * max(sizes) < min(sizes) <= max(sizes) < 100_000
    assert tfrec.inspect(tmp_path / "out", strict=True).ok


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([0, 10, 400, 900]), min_size=1, max_size=12), st.integers(1, 14))
def test_any_sizes_give_the_shards_asked_for(tmp_path, lengths, least):
    payloads = [bytes([n]) * length for n, length in enumerate(lengths)]
    tfrec.repack(write(tmp_path / "x", payloads), tmp_path / "out", shard_size=1000, min_shards=least, overwrite=True)
    shards = sorted((tmp_path / "out").glob("train-*"))
    assert [payload for path in shards for payload in read_payloads(str(path))] == payloads
    assert len(shards) >= min(least, len(payloads))
    assert all(0 < path.stat().st_size < 1000 for path in shards)


@pytest.mark.parametrize("memory", [10**8, 5000])
def test_a_shuffle_is_seeded_and_mixes_the_whole_split(tmp_path, monkeypatch, memory):
    monkeypatch.setattr(reshuffle, "MEMORY_BYTES", memory)
    path = write(tmp_path / "x", PAYLOADS)
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        tfrec.repack(path, tmp_path / name, shuffle=True, seed=seed, min_shards=4)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert read(tmp_path / "a") != read(tmp_path / "c")
    assert sorted(read(tmp_path / "a")) == PAYLOADS
    order = np.array([int.from_bytes(payload[:2]) for payload in read(tmp_path / "a")])
    assert abs(np.corrcoef(order, np.arange(2000))[0, 1]) < 0.07
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.07


def test_a_shuffle_holds_only_a_part_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(reshuffle, "MEMORY_BYTES", 2_000_000)
    path, sizes = write(tmp_path / "x", (bytes(50_000) for _ in range(1200))), []
    tracemalloc.start()
    tfrec.repack(path, tmp_path / "out", shuffle=True, progress=lambda *_: foreign.watching_memory(sizes))
    tracemalloc.stop()
    assert max(sizes) < 20_000_000 < path.stat().st_size / 3


def test_built_datasets_merge_with_their_classes_counts_and_splits(tmp_path):
    tfrec.build(class_folders(tmp_path / "one", splits=("train", "val")), tmp_path / "a")
    tfrec.build(class_folders(tmp_path / "two", count=2, seed=100), tmp_path / "b", compression="gzip")
    manifest = tfrec.repack([tmp_path / "a", tmp_path / "b"], tmp_path / "out").manifest
    assert (manifest.task, manifest.classes) == ("classification", ["ant", "bee"])
    assert {name: split.class_counts for name, split in manifest.splits.items()} == {"train": [8, 8], "val": [6, 6]}
    assert read(tmp_path / "out") == read(tmp_path / "a") + read(tmp_path / "b")
    assert tfrec.inspect(tmp_path / "out", strict=True).ok


def test_foreign_records_keep_their_layout_and_class_names(tmp_path):
    write_layout(tmp_path / "in", foreign.tutorial)
    (tmp_path / "in" / "labels.txt").write_text("0:ant\n1:bee\n2:cat\n")
    tfrec.repack(tmp_path / "in", tmp_path / "out")
    report = tfrec.inspect(tmp_path / "out")
    assert (report.image_key, report.classes) == ("image_raw", ["ant", "bee", "cat"])


def test_sets_whose_ids_may_differ_are_not_merged(tmp_path):
    for name, classes in (("a", "ant\nbee\ncat"), ("b", "cat\nbee\nant"), ("c", None)):
        write_layout(tmp_path / name, foreign.tutorial)
        if classes:
            (tmp_path / name / "classes.txt").write_text(classes)
    write(tmp_path / "d" / "x", [foreign.slim(0).features])
    write(tmp_path / "e" / "x", [foreign.slim(0).features | {"image/class/text": "fox"}])
    for pair, message in (("ab", "tables differ"), ("ac", "has none"), ("de", "ant in .* fox in")):
        with pytest.raises(tfrec.DataError, match=message):
            tfrec.repack([tmp_path / name for name in pair], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_damage_stops_a_repack_unless_it_salvages(tmp_path, cli):
    path = write(tmp_path / "x", [payload[:100] for payload in PAYLOADS[:10]])
    flip(path, 116 * 2 + 50)
    flip(path, 116 * 5 + 1)
    path.write_bytes(path.read_bytes()[:-30])
    assert "--salvage" in cli("repack", path, "-o", tmp_path / "out", code=1).stderr
    assert not (tmp_path / "out").exists()
    output = cli("repack", path, "-o", tmp_path / "out", "--salvage").stdout
    assert read(tmp_path / "out") == [PAYLOADS[n][:100] for n in (0, 1, 3, 4, 6, 7, 8)]
    assert "Lost 3 records or more" in output
    assert "record 9 at offset 1044: truncated" in output


@pytest.mark.parametrize("task", ["labels", "masks"])
def test_a_salvaged_dataset_is_counted_again(tmp_path, cli, task):
    if task == "labels":
        class_folders(tmp_path / "source")
    for n in range(12 * (task == "masks")):
        for folder, pixels in (("images", photo(n)), ("masks", ids(n))):
            (tmp_path / "source" / folder).mkdir(parents=True, exist_ok=True)
            (tmp_path / "source" / folder / f"{n}.png").write_bytes(encode(pixels))
    tfrec.build(tmp_path / "source", tmp_path / "shards", min_shards=3)
    first, second, _ = sorted((tmp_path / "shards").glob("train-*"))
    lost = len(list(read_payloads(str(first)))) + 1
    first.unlink()
    flip(second, 99)
    found = json.loads(cli("repack", tmp_path / "shards", "-o", tmp_path / "out", "--salvage", "--json").stdout)
    assert (found["records"], found["lost_records"], found["lost_is_exact"]) == (12 - lost, lost, True)
    kept = [foreign.tf.train.Example.FromString(payload).features.feature for payload in read(tmp_path / "out")]
    split = tfrec.info(tmp_path / "out").splits["train"]
    if task == "labels":
        assert split.class_counts == np.bincount([each["label"].int64_list.value[0] for each in kept]).tolist()
    else:
        masks = [foreign.decode(each["mask_raw"].bytes_list.value[0]) for each in kept]
        assert split.mask_pixels == Counter(np.ravel(masks).tolist())


def test_inputs_and_earlier_outputs_are_safe(tmp_path, cli):
    path = write(tmp_path / "in" / "x", PAYLOADS[:5])
    assert "contains the input" in cli("repack", path, "-o", path.parent, "--overwrite", code=1).stderr
    cli("repack", path, "-o", tmp_path / "out")
    before = contents(tmp_path / "out")
    assert "--overwrite" in cli("repack", path, "-o", tmp_path / "out", code=1).stderr
    cli("repack", path, "-o", tmp_path / "out", "--overwrite", "--shard-size", "100", code=1)
    assert contents(tmp_path / "out") == before


KILLED_AT_STEP = """
import os, signal, sys
from contextlib import nullcontext
import tfrec_cli as tfrec
from tfrec_cli.writer import shuffle as reshuffle

def advance(done, steps=iter(range(int(sys.argv[1]) - 1, -1, -1))):
    if next(steps, 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)

reshuffle.MEMORY_BYTES = 200_000
progress = lambda title, *_: nullcontext(advance if title == "Writing" else lambda done: None)
tfrec.repack("x", sys.argv[2], shuffle=True, min_shards=6, compression="gzip", overwrite=True, progress=progress)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("step", [1, 8])
def test_a_killed_repack_harms_nothing_and_resumes_to_the_same_bytes(tmp_path, step):
    def run(step, out):
        return subprocess.run([sys.executable, "-c", KILLED_AT_STEP, str(step), out], cwd=tmp_path).returncode

    write(tmp_path / "x", PAYLOADS)
    tfrec.repack(write(tmp_path / "old", [b"old"]), tmp_path / "out")
    assert run(step, "out") == -9
    assert read(tmp_path / "out") == [b"old"]
    staged = {path.stat().st_ino for path in (tmp_path / "out").rglob("piece.*.idx")}
    assert run(0, "out") == run(0, "unbroken") == 0
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")
    assert bool(staged) == (step > 1)
    assert staged <= {path.stat().st_ino for path in (tmp_path / "out").rglob("*.idx")}


def test_source_and_output_may_be_urls(tmp_path, monkeypatch):
    monkeypatch.setattr(reshuffle, "MEMORY_BYTES", 200_000)
    store = fsspec.filesystem("memory")
    store.put(str(write(tmp_path / "x", PAYLOADS, "GZIP")), "/repack/in/x")
    tfrec.repack("memory://repack/in", "memory://repack/out", shuffle=True)
    tfrec.repack(tmp_path / "x", tmp_path / "out", shuffle=True)
    assert {name: store.cat(f"/repack/out/{name}") for name in contents(tmp_path / "out")} == contents(tmp_path / "out")
    store.rm("/repack", recursive=True)
