"""Shard sizes, order and splits."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfrec_cli as tfrec
from tests.folders import SAMPLE_DATA, by_name, lay_out, noise, picture, put, read_back, snapshot
from tfrec_cli.writer.chunks import cut_chunks
from tfrec_cli.writer.options import Sharding

SHAPES = SAMPLE_DATA / "shapes"


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize(("encoding", "cap"), [("auto", 150_000), ("png", 900_000), ("raw", 1_500_000)])
def test_shards_are_even_under_the_cap_and_the_same_on_any_workers(tmp_path, encoding, cap, compression):
    for workers in (1, 3):
        tfrec.build(
            SHAPES, tmp_path / str(workers), encoding=encoding, shard_size=cap, compression=compression, workers=workers
        )
    assert snapshot(tmp_path / "1") == snapshot(tmp_path / "3")
    sizes = [path.stat().st_size for path in (tmp_path / "1").glob("train-*")]
    assert len(sizes) > 2
    assert 0.75 * max(sizes) < min(sizes) <= max(sizes) < cap
    assert len(by_name(tmp_path / "1")) == 160


def test_processes_write_the_same_bytes_as_one_thread(tmp_path):
    data = put(tmp_path / "one.png", picture(size=(4, 4))).read_bytes()
    for number in range(4100):
        put(tmp_path / f"in/{number % 3}/{number}.png", data)
    for workers in (1, 2):
        tfrec.build(tmp_path / "in", tmp_path / str(workers), workers=workers)
    assert snapshot(tmp_path / "1") == snapshot(tmp_path / "2")


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_a_chunk_that_outgrows_its_estimate_rolls_over(tmp_path, compression):
    for number in range(40):  # the trial meets only the flat ones
        put(tmp_path / f"in/{number:02d}.bmp", noise(number) * (number % 2 == 0 and number % 10 not in (0, 4, 6)))
    tfrec.build(tmp_path / "in", tmp_path / "out", shard_size=6000, compression=compression)
    assert max(path.stat().st_size for path in (tmp_path / "out").glob("train-*")) < 6000
    assert list(by_name(tmp_path / "out")) == [f"{number:02d}.bmp" for number in range(40)]


def test_a_record_that_cannot_fit_is_named(tmp_path):
    put(tmp_path / "in/small.png", noise(size=(2, 2)))
    put(tmp_path / "in/wide.png", noise())
    with pytest.raises(tfrec.DataError, match=r"wide.png needs 2.\d kB .* Raise shard_size"):
        tfrec.build(tmp_path / "in", tmp_path / "out", shard_size="1kB")
    assert not (tmp_path / "out").exists()


@given(st.lists(st.integers(1, 99), min_size=1, max_size=60), st.integers(1, 9))
def test_a_plan_covers_each_record_once_under_the_cap(sizes, least):
    cuts = cut_chunks(np.array(sizes), Sharding(shard_size=100, min_shards=least), exact=True)
    assert [size for cut in cuts for size in sizes[cut]] == sizes
    assert all(0 < sum(sizes[cut]) < 100 for cut in cuts)
    assert len(cuts) >= min(least, len(sizes))


def test_the_shuffle_is_seeded_and_spans_the_split(tmp_path):
    orders = {}
    for name, options in {"a": {}, "b": {"seed": 1}, "plain": {"shuffle": False}}.items():
        tfrec.build(SHAPES, tmp_path / name, min_shards=4, **options)
        orders[name] = list(by_name(tmp_path / name))
    assert orders["a"] != orders["b"]
    assert orders["plain"] == sorted(orders["a"])
    assert len({name.split("/")[0] for name in orders["a"][:40]}) == 4


def test_split_ratio_is_stratified(tmp_path):
    tfrec.build(SHAPES, tmp_path / "out", split_ratio="train=0.7,val=0.2,test=0.1")
    for split, each in {"train": 28, "val": 8, "test": 4}.items():
        assert Counter(record["label"] for record in read_back(tmp_path / "out", split)) == dict.fromkeys(
            range(4), each
        )


@pytest.mark.parametrize("seed", range(3))
def test_copies_groups_and_tiles_never_cross_splits(tmp_path, seed):
    for patient in range(12):
        for scan in range(2):  # a scan of each even patient is also the next patient's
            put(tmp_path / f"in/p{patient}_{scan}.png", picture(100 + patient // 2 if scan else patient))
    tfrec.build(
        tmp_path / "in",
        tmp_path / "out",
        split_ratio={"train": 0.5, "val": 0.5},
        group_by=r"p(\d+)_",
        tile=16,
        seed=seed,
    )
    train, val = ({int(name[1:-6]) // 2 for name in by_name(tmp_path / "out", split)} for split in ("train", "val"))
    assert (len(train), len(val), train & val) == (3, 3, set())


def test_split_ratio_divides_only_train(tmp_path):
    lay_out(
        tmp_path / "in", [f"{split}/{name}/{n}.png" for split in ("train", "test") for name in "ab" for n in range(4)]
    )
    report = tfrec.build(tmp_path / "in", tmp_path / "out", split_ratio={"train": 0.75, "val": 0.25})
    assert {name: split.records for name, split in report.splits.items()} == {"train": 6, "val": 2, "test": 8}


def test_leaks_and_conflicting_labels_are_reported(tmp_path, cli):
    for name, seed in {"train/a/1": 0, "val/a/1": 0, "train/a/2": 1, "train/b/2": 1, "val/b/3": 2}.items():
        put(tmp_path / f"in/{name}.png", picture(seed))
    summary = cli("build", tmp_path / "in", "-o", tmp_path / "out").stdout
    assert "train/a/1.png, val/a/1.png (across train and val)" in summary
    assert "train/a/2.png, train/b/2.png (with different labels)" in summary
