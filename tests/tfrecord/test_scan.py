import gzip
import random
import struct
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.foreign import encode, flip, photo, write
from tfrec_cli.errors import DataError
from tfrec_cli.tfrecord import scan as scanning
from tfrec_cli.tfrecord.compression import read_head
from tfrec_cli.tfrecord.framing import frame, masked_crc
from tfrec_cli.tfrecord.scan import Damage, RecordBatch, count_records, payloads_at, read_payloads, record_offsets, scan

PAYLOADS = [random.Random(n).randbytes(100) for n in range(10)]  # each frame has 116 bytes
reusing_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)


def scanned(path):
    items = list(scan(str(path)))
    payloads = [payload for item in items if isinstance(item, RecordBatch) for payload in item.payloads]
    return payloads, [(item.kind, item.record, item.offset) for item in items if isinstance(item, Damage)]


def header(length):
    return struct.pack("<QI", length, masked_crc(struct.pack("<Q", length)))


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_reads_what_tensorflow_wrote(tmp_path, compression):
    payloads = [b"", *PAYLOADS * 500, random.Random(0).randbytes(5_000_000), b"last"]
    path = str(write(tmp_path / "any name", payloads, compression))
    assert read_head(path)[0] == (compression.lower() or "none")
    assert list(read_payloads(path)) == payloads
    assert count_records(path) == len(payloads)
    assert list(payloads_at(path, [16, 16 + 116 * 5000])) == [PAYLOADS[0], payloads[-2]]


@pytest.mark.parametrize("length", [0x088B1F, 0x9C78])
def test_a_plain_file_may_start_with_a_compression_magic(tmp_path, length):
    path = write(tmp_path / "x", [bytes(length)])
    assert scanned(path) == ([bytes(length)], [])


def test_offsets_come_from_headers(tmp_path):
    path = write(tmp_path / "x", [b"abc", b"", b"de"])
    assert list(record_offsets(str(path))) == [(0, 3), (19, 0), (35, 2)]
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(DataError, match="record 2 at offset 35: truncated"):
        count_records(str(path))


@pytest.mark.parametrize("record", [0, 4, 9])
@pytest.mark.parametrize("inside", [0, 5, 9, 50, 114])
def test_a_flipped_bit_costs_one_record(tmp_path, record, inside):
    path = write(tmp_path / "x", PAYLOADS)
    flip(path, 116 * record + inside)
    assert scanned(path) == (PAYLOADS[:record] + PAYLOADS[record + 1 :], [("corrupt", record, 116 * record)])


@pytest.mark.parametrize("kept", [1, 11, 12, 60, 115])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_is_told_from_damage(tmp_path, kept, pack):
    (tmp_path / "x").write_bytes(pack(frame(PAYLOADS)[: 116 * 7 + kept]))
    assert scanned(tmp_path / "x") == (PAYLOADS[:7], [("truncated", 7, 116 * 7)])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_records_after_a_cut_that_was_appended_to_are_found(tmp_path, pack):
    (tmp_path / "x").write_bytes(pack(frame([PAYLOADS[0], bytes(5000)])[:300] + frame(PAYLOADS[1:])))
    assert scanned(tmp_path / "x") == (PAYLOADS, [("corrupt", 1, 116)])


@pytest.mark.parametrize("junk", [bytes(300_000), np.arange(50_000).tobytes()], ids=["zeros", "numbers"])
@pytest.mark.parametrize("length", [0, 255, 256, 70_000, 17_000_000])
def test_a_record_of_any_length_is_found_after_long_damage(tmp_path, junk, length):
    (tmp_path / "x").write_bytes(frame([b"a"]) + junk + frame([bytes(length)]))
    assert scanned(tmp_path / "x") == ([b"a", bytes(length)], [("corrupt", 1, 17)])


def test_frames_inside_a_damaged_payload_are_not_records(tmp_path):
    path = write(tmp_path / "x", [b"a", b"padding" + frame([b"inner"]), b"b"])
    flip(path, 17 + 12)
    assert scanned(path)[0] == [b"a", b"b"]


@pytest.mark.parametrize("pack", [gzip.compress, zlib.compress])
def test_a_damaged_compressed_stream_gives_all_that_is_intact(tmp_path, pack):
    path, data = tmp_path / "x", pack(frame(PAYLOADS))
    path.write_bytes(data[:-2])
    assert scanned(path) == (PAYLOADS, [("truncated", 10, 1160)])
    path.write_bytes(data)
    flip(path, len(data) - (6 if pack is gzip.compress else 2))  # the stream's own checksum
    assert scanned(path) == (PAYLOADS, [("corrupt", 10, 1160)])


def test_gzip_members_after_a_damaged_one_are_read(tmp_path):
    first, second, third = (gzip.compress(frame([payload * 50])) for payload in PAYLOADS[:3])
    (tmp_path / "x").write_bytes(first + second[:10] + b"\xff" * 20 + second[30:] + third)
    payloads, damage = scanned(tmp_path / "x")
    assert payloads == [PAYLOADS[0] * 50, PAYLOADS[2] * 50]
    assert [kind for kind, _, _ in damage] == ["corrupt"]


def test_strangers_are_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "zip archive", "w") as archive:
        archive.writestr("a.tfrecord", frame(PAYLOADS))
    (tmp_path / "Git LFS pointer").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    (tmp_path / "JPEG image").write_bytes(encode(photo(0), "jpeg"))
    (tmp_path / "PNG image").write_bytes(encode(photo(0)))
    (tmp_path / "web page").write_text("<!DOCTYPE html><p>Sign in")
    (tmp_path / "text file").write_bytes(gzip.compress(b"a,b\n1,2\n" * 10))
    (tmp_path / "no record was found").write_bytes(PAYLOADS[0])
    for path in tmp_path.iterdir():
        (damage,) = scan(str(path))
        assert damage.kind == "not_records"
        assert path.name in damage.message


@pytest.mark.parametrize(
    ("length", "pack", "kind"),
    [
        (2**31 - 1, bytes, "truncated"),
        (2**60, bytes, "too_large"),
        (200_000_000, gzip.compress, "truncated"),
        (2**30, gzip.compress, "too_large"),
    ],
)
def test_a_false_length_allocates_no_such_memory(tmp_path, length, pack, kind):
    (tmp_path / "x").write_bytes(pack(frame([b"a"]) + header(length) + b"rest"))
    tracemalloc.start()
    found = scanned(tmp_path / "x")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == ([b"a"], [(kind, 1, 17)])
    assert peak < 40_000_000


@pytest.mark.parametrize(
    "content", [frame([bytes(1000)]) * 20_000, frame([b"a"]) + bytes(20_000_000)], ids=["records", "zeros"]
)
def test_a_compression_bomb_is_refused_at_the_limit(tmp_path, monkeypatch, content):
    monkeypatch.setattr(scanning, "EXPANSION_FLOOR", 1_000_000)
    monkeypatch.setattr(scanning, "MAX_EXPANSION", 10)
    (tmp_path / "x").write_bytes(gzip.compress(content))
    payloads, damage = scanned(tmp_path / "x")
    assert len(payloads) < 1000
    assert damage[-1][0] == "too_large"


def test_a_large_bomb_is_refused_long_before_its_end(tmp_path):
    (tmp_path / "x").write_bytes(gzip.compress(frame([bytes(10_000_000)])) * 1000)
    *_, last = (item for item in scan(str(tmp_path / "x")) if isinstance(item, Damage))
    assert last.kind == "too_large"
    assert last.offset < 300_000_000


edits = st.lists(st.tuples(st.integers(0, 1200), st.integers(0, 150), st.binary(max_size=30)), max_size=3)


def edited(data, changes):
    for start, removed, added in changes:
        data = data[:start] + added + data[start + removed :]
    return data


@reusing_folder
@given(changes=edits)
def test_every_frame_that_survives_any_edits_is_found(tmp_path, changes):
    data = edited(frame(PAYLOADS), changes)
    (tmp_path / "x").write_bytes(data)
    payloads, damage = scanned(tmp_path / "x")
    assert payloads == [payload for payload in PAYLOADS if frame([payload]) in data]
    assert bool(damage) == (frame(payloads) != data)


@reusing_folder
@given(changes=edits, pack=st.sampled_from([gzip.compress, zlib.compress]))
def test_edited_compressed_files_give_only_true_records(tmp_path, changes, pack):
    originals = [payload[:40] * 3 for payload in PAYLOADS] * 3
    data = edited(pack(frame(originals)), changes)
    (tmp_path / "x").write_bytes(data)
    payloads, damage = scanned(tmp_path / "x")
    assert set(payloads) <= set(originals)
    assert damage or payloads == originals or not data
