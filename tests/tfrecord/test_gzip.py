"""TensorFlow reads all of every gzip shard that tfrec writes, and tfrec finds the files in which it would stop."""

import gzip
import random
import zlib

import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests.folders import noise, put, snapshot
from tests.foreign import encode, example, write
from tfrec_cli.tfrecord.framing import frame
from tfrec_cli.tfrecord.scan import missed_by_tensorflow

BUFFER = 256 << 10


def read_by_tensorflow(*paths, compression="GZIP"):
    return list(tf.data.TFRecordDataset(sorted(map(str, paths)), compression).as_numpy_iterator())


def members(*sizes):
    """Returns a gzip file whose members have exactly these sizes, and its records. Size 0 gives an empty member."""
    data, payloads = b"", []
    for seed, size in enumerate(sizes):
        own = [random.Random(seed).randbytes(size - 500)] if size else []
        member = gzip.compress(frame(own), mtime=0)
        if size:  # a file name in the header takes up the slack
            member = member[:3] + b"\x08" + member[4:10] + b"n" * (size - len(member) - 1) + b"\0" + member[10:]
        data, payloads = data + member, payloads + own
    return data, payloads


LAYOUTS = {
    **{f"{past} past the buffer": (BUFFER + past, 1000, 1000) for past in range(-12, 14)},
    **{f"{rest} bytes follow": (BUFFER + 4, rest) for rest in range(BUFFER - 6, BUFFER - 1)},
    "third buffer": (1000, 3 * BUFFER - 996, 1000),
    "a refill moves the boundary away": (BUFFER + 6, 2 * BUFFER - 2, 1000),
    "a refill moves the boundary here": (BUFFER + 6, 2 * BUFFER + 6, 1000),
    "empty first": (0, 1000),
    "empty between": (1000, 0, 1000),
    "empty early": (1000, 0, 2 * BUFFER),
    "empty last": (1000, 0, 0),
    "only an empty member is missed": (BUFFER + 4, 0),
}


def test_inspect_reports_exactly_the_files_in_which_tensorflow_stops(tmp_path):
    path, stopped = tmp_path / "train.tfrecord.gz", set()
    for name, sizes in LAYOUTS.items():
        data, payloads = members(*sizes)
        path.write_bytes(data)
        read, report = read_by_tensorflow(path), tfrec.inspect(path)
        assert report.records == len(payloads), name
        assert [problem.kind for problem in report.problems] == ([] if read == payloads else ["stops_early"]), name
        expected = -1 if read == payloads else len(read), payloads[len(read) :]
        assert missed_by_tensorflow(str(path), "gzip") == expected, name
        if read != payloads:
            stopped.add(name)
    assert {"4 past the buffer", "a refill moves the boundary here", "empty between"} <= stopped
    assert not {"0 past the buffer", "13 past the buffer", "a refill moves the boundary away"} & stopped


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_repack_mends_such_a_file_without_salvage(cli, tmp_path, compression):
    data, payloads = members(BUFFER + 4, 1000, 1000)
    if compression == "ZLIB":
        data = b"".join(zlib.compress(frame([payload])) for payload in payloads)
    path = put(tmp_path / "in/train.tfrecord.gz", data)
    assert read_by_tensorflow(path, compression=compression) == payloads[:1]
    said = cli("inspect", path, code=1).output
    assert "tfrec repack" in said
    assert "--salvage" not in said
    report = tfrec.repack(path, tmp_path / "out", compression="gzip")
    assert not report.damage
    assert read_by_tensorflow(*(tmp_path / "out").glob("train-*")) == payloads
    assert tfrec.inspect(tmp_path / "out").ok


def test_a_built_shard_is_one_member_and_the_same_on_any_workers(tmp_path):
    for number in range(40):
        put(tmp_path / f"in/{number}.bmp", noise(number, (300, 300)) // 4)
    for workers in (1, 3):
        tfrec.build(tmp_path / "in", tmp_path / str(workers), encoding="raw", compression="gzip", workers=workers)
    assert snapshot(tmp_path / "1") == snapshot(tmp_path / "3")
    (shard,) = (tmp_path / "1").glob("train-*")
    first_member, payloads = zlib.decompressobj(31), read_by_tensorflow(shard)
    assert len(payloads) == 40
    assert first_member.decompress(shard.read_bytes()) == frame(payloads)
    assert (first_member.eof, first_member.unused_data) == (True, b"")


def test_the_cap_counts_the_gzip_header_and_trailer(tmp_path):
    path = write(tmp_path / "in/train.tfrecord", [random.Random(0).randbytes(1500)])
    tfrec.repack(path, tmp_path / "free", compression="gzip")
    size = next((tmp_path / "free").glob("train-*")).stat().st_size
    tfrec.repack(path, tmp_path / "fits", compression="gzip", shard_size=size + 1)
    with pytest.raises(tfrec.DataError, match="Raise shard_size"):
        tfrec.repack(path, tmp_path / "tight", compression="gzip", shard_size=size)


@pytest.fixture(scope="module", params=["compressible", "noise"])
def shard(request, tmp_path_factory):
    """A gzip shard of 16 MB in 320 records, and those records."""
    folder = tmp_path_factory.mktemp("shard")
    payloads = [
        (noise(seed, (100, 500), 1) // (1 if request.param == "noise" else 16)).tobytes() for seed in range(320)
    ]
    tfrec.repack(write(folder / "in/train.tfrecord", payloads), folder / "out", compression="gzip")
    return next((folder / "out").glob("train-*")).read_bytes(), payloads


@pytest.mark.parametrize("places", [[0.05], [0.5], [0.2, 0.7], [0.99]], ids=str)
@pytest.mark.parametrize("filler", [b"", bytes(70_000), b"\xff" * 70_000], ids=["lost", "zeros", "ones"])
def test_damage_costs_salvage_a_few_megabytes_and_repeats_no_record(tmp_path, shard, places, filler):
    data, payloads = shard
    for place in places:
        start = int(place * len(data))
        data = data[:start] + filler + data[start + 70_000 :]
    report = tfrec.repack(put(tmp_path / "in/train.tfrecord.gz", data), tmp_path / "out", salvage=True)
    kept = [payloads.index(each) for each in read_by_tensorflow(*(tmp_path / "out").glob("train-*"), compression="")]
    assert report.damage
    assert kept == sorted(set(kept))
    assert 0 < len(payloads) - len(kept) <= 50 * len(places)


def test_a_false_member_inside_a_damaged_shard_repeats_no_record(tmp_path):
    payloads = [b"\x1f\x8b\x08\0" + random.Random(seed).randbytes(500_000) for seed in range(20)]
    tfrec.repack(write(tmp_path / "in/train.tfrecord", payloads), tmp_path / "packed", compression="gzip")
    data = next((tmp_path / "packed").glob("train-*")).read_bytes()
    assert data.count(b"\x1f\x8b\x08\0") > 10
    tfrec.repack(put(tmp_path / "train.gz", data[:-8] + bytes(8)), tmp_path / "out", salvage=True)
    assert read_by_tensorflow(*(tmp_path / "out").glob("train-*"), compression="") == payloads


def test_a_bomb_of_empty_records_is_refused_after_few_of_them(tmp_path):
    path = put(tmp_path / "train.tfrecord.gz", gzip.compress(frame([b""]) * 1_000_000) * 100)
    report = tfrec.inspect(path)
    assert [problem.kind for problem in report.problems] == ["too_large"]
    assert report.records < 2_500_000


def test_millions_of_the_smallest_examples_are_no_bomb(tmp_path):
    path = put(tmp_path / "train.tfrecord.gz", gzip.compress(frame([example({"y": 1})]) * 2_500_000))
    report = tfrec.inspect(path, quick=True)
    assert (report.ok, report.records) == (True, 2_500_000)


def test_load_reads_all_of_a_file_in_which_tensorflow_stops(tmp_path):
    rows = [example({"image": encode(noise(0)), "label": label}) for label in range(6)]
    first, rest = (gzip.compress(frame(part), mtime=0) for part in (rows[:4], rows[4:]))
    path = put(tmp_path / "train.tfrecord.gz", first + gzip.compress(b"") + rest)
    assert read_by_tensorflow(path) == rows[:4]
    assert [int(label) for _, label in tfrec.load(path)] == list(range(6))
    assert sorted(int(label) for at in (0, 1) for _, label in tfrec.load(path, shard=(at, 2))) == list(range(6))
