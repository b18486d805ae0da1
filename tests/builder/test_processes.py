"""Large builds on many cores hand whole chunks, and tiling, to processes."""

import pytest

import tfrec_cli as tfrec
from tests.folders import encoded, noise, put, snapshot, stripes
from tfrec_cli import workers
from tfrec_cli.builder import write

SIZE = (64, 64)


@pytest.fixture
def started(monkeypatch):
    counts, processes = [], workers.processes
    monkeypatch.setattr(write, "PROCESS_BYTES", 0)
    monkeypatch.setattr(workers, "processes", lambda count: counts.append(count) or processes(count))
    return counts


@pytest.fixture
def pairs(tmp_path):
    for seed in range(12):
        put(tmp_path / f"in/images/{seed}.png", noise(seed, SIZE))
        put(tmp_path / f"in/masks/{seed}.png", stripes(0, 1, 2, 3, size=SIZE))
    return tmp_path / "in"


@pytest.mark.parametrize(
    ("options", "processes"), [({"encoding": "raw", "min_shards": 3}, 3), ({"tile": 32, "min_shards": 2}, 4)], ids=str
)
def test_processes_write_the_bytes_of_one_thread(tmp_path, pairs, started, options, processes):
    tfrec.build(pairs, tmp_path / "one", workers=1, **options)
    tfrec.build(pairs, tmp_path / "many", workers=4, **options)
    assert started == [processes]
    assert snapshot(tmp_path / "many") == snapshot(tmp_path / "one")


def test_a_bad_file_that_a_process_finds_stops_the_build(tmp_path, pairs, started):
    data = encoded(noise(3, SIZE))
    put(pairs / "images/3.png", data[:500] + b"flaw" + data[504:])
    with pytest.raises(tfrec.DataError, match=r"3\.png: the PNG is damaged"):
        tfrec.build(pairs, tmp_path / "out", workers=4, encoding="raw", min_shards=2)
    assert started == [2] and not (tmp_path / "out").exists()
