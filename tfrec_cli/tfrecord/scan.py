"""Reads the frames of a record file. Every checksum is verified, and reading resumes after damage.

Records are numbered from 0. Offsets in compressed files count decompressed bytes.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Literal, NamedTuple

from tfrec_cli import fs
from tfrec_cli.errors import DataError
from tfrec_cli.heap import keep_freed_blocks
from tfrec_cli.progress import Advance
from tfrec_cli.spelling import spell_call
from tfrec_cli.text import plural, printable
from tfrec_cli.tfrecord.compression import Compression, Inflater, open_plain, read_head, record_length, tensorflow_stop
from tfrec_cli.tfrecord.file_types import describe_other_file
from tfrec_cli.tfrecord.framing import FOOTER, FRAME_BYTES, HEADER, MAX_RECORD_BYTES, masked_crc
from tfrec_cli.tfrecord.streams import PIECE, Rewindable, Tap

# A compressed file may expand to this many times its size, or to the floor if that is more.
MAX_EXPANSION = 500
EXPANSION_FLOOR = 256_000_000
# Tiny records cost time long before they reach that size. Deflate packs at most 14 Examples with a value into a byte.
MAX_RECORDS_PER_BYTE = 16
RECORDS_FLOOR = 1_000_000

_BOMB = f"it expands to over {MAX_EXPANSION} times its size, which is the limit. If you trust it, decompress it first."
_RECORD_BOMB = (
    f"it holds over {MAX_RECORDS_PER_BYTE} records for each of its bytes, which is the limit. "
    "If you trust it, decompress it first."
)
_STOPS_EARLY = (
    "TensorFlow stops reading here, because the file is compressed in several parts and it misses the last ones. "
    "No record is damaged: rewrite the file with tfrec repack."
)
_BATCH_BYTES = 1 << 21
_BATCH_RECORDS = 4096
_BUFFER = 1 << 18
_KEPT_BLOCK_BYTES = 30_000_000  # faulting in each batch's memory anew would double a scan's time

DamageKind = Literal[
    "truncated", "corrupt", "not_records", "too_large", "missing", "mismatch", "unreadable", "stops_early"
]


class Expected(NamedTuple):
    """What a manifest says of one file."""

    records: int
    bytes: int
    checksum: str


def checksum_text(crc32c: int) -> str:
    return f"crc32c:{crc32c:08x}"


class RecordBatch(NamedTuple):
    """Intact records that follow each other in a file."""

    record: int  # the number and the offset of the first
    offset: int
    payloads: list[bytes]

    def offset_of(self, row: int) -> int:
        return self.offset + row * FRAME_BYTES + sum(map(len, self.payloads[:row]))


@dataclass(frozen=True)
class Damage:
    path: str
    record: int | None  # None where the file as a whole is at fault
    offset: int | None
    kind: DamageKind
    message: str

    def __str__(self) -> str:
        record = "" if self.record is None else f", record {self.record}"
        offset = "" if self.offset is None else f" at offset {self.offset}"
        return f"{printable(self.path)}{record}{offset}: {self.message}"

    def as_error(self) -> DataError:
        if self.kind in ("not_records", "too_large"):
            return DataError(str(self))
        return DataError(f"{self} Restore the file, or keep the intact records with {spell_call('repack', 'salvage')}.")


def scan(
    path: str, advance: Advance | None = None, expected: Expected | None = None, *, for_tensorflow: bool = True
) -> Iterator[RecordBatch | Damage]:
    """Yields a file's intact records and its damage, in order, and then how it differs from what is `expected`.

    `advance` is told of the stored bytes read. With `for_tensorflow`, an intact file of which TensorFlow would read
    only a part counts as damaged.
    """
    compression, head = read_head(path)
    if record_length(head) is None and (other_file := describe_other_file(head)):
        yield Damage(path, 0, 0, "not_records", other_file)
        return
    keep_freed_blocks(_KEPT_BLOCK_BYTES)
    size, intact = fs.file_size(path), True
    with open_plain(path) as file:
        tap = Tap(file, advance, checksum=expected is not None)
        frames = _Frames(path, io.BufferedReader(tap, _BUFFER), compression, size)
        for item in frames:
            intact = intact and isinstance(item, RecordBatch)
            yield item
    if intact and for_tensorflow and frames.inflater and frames.inflater.members > 1:
        stop = tensorflow_stop(path, compression)
        if stop is not None and stop < frames.offset:
            yield Damage(path, None, stop, "stops_early", _STOPS_EARLY)
    if expected is None or not intact:
        return
    counts = f"{plural(frames.record, 'record')}, and its manifest says {expected.records:,}."
    if frames.record < expected.records and size < expected.bytes:
        yield frames.damage("truncated", f"truncated: the file ends after {counts}")
    elif frames.record != expected.records:
        yield frames.damage("mismatch", f"it has {counts}")
    elif (size, checksum_text(tap.crc)) != (expected.bytes, expected.checksum):
        message = "its size or checksum is not that in its manifest, so it was changed or replaced."
        yield Damage(path, None, None, "mismatch", message)


def read_batches(path: str, advance: Advance | None = None, expected: Expected | None = None) -> Iterator[RecordBatch]:
    """Yields a file's records. Damage is an error."""
    for item in scan(path, advance, expected, for_tensorflow=False):
        if isinstance(item, Damage):
            raise item.as_error()
        yield item


def intact_records(path: str, advance: Advance | None = None) -> Iterator[tuple[int, bytes]]:
    """Yields each intact record's number and payload, and skips damage."""
    for item in scan(path, advance, for_tensorflow=False):
        if isinstance(item, RecordBatch):
            yield from enumerate(item.payloads, item.record)


def read_payloads(path: str) -> Iterator[bytes]:
    for batch in read_batches(path):
        yield from batch.payloads


def missed_by_tensorflow(path: str, compression: Compression) -> tuple[int, list[bytes]]:
    """Returns how many records TensorFlow reads of a gzip file in which it stops early, and the rest of them.

    For any other file it returns (-1, []), as `Dataset.take(-1)` takes everything.
    """
    if compression != "gzip" or (stop := tensorflow_stop(path, compression)) is None:
        return -1, []
    read, end, missed = 0, 0, []
    for payload in read_payloads(path):
        end += len(payload) + FRAME_BYTES
        if end > stop:
            missed.append(payload)
        else:
            read += 1
    return (read if missed else -1), missed


def count_records(path: str) -> int:
    """Returns how many records a file holds; damage is an error."""
    if read_head(path)[0] == "none" and not fs.is_url(path):
        return sum(1 for _ in record_offsets(path))
    return sum(len(batch.payloads) for batch in read_batches(path))


def record_offsets(path: str) -> Iterator[tuple[int, int]]:
    """Yields (offset, payload length) of each record of an uncompressed file, from its headers alone."""
    size, offset = fs.file_size(path), 0
    lengths = _Lengths()
    with open_plain(path) as file:
        while offset < size:
            file.seek(offset)
            length = lengths[file.read(HEADER.size)]
            if length is None or offset + length + FRAME_BYTES > size:
                damage = next((item for item in scan(path) if isinstance(item, Damage)), None)
                raise (damage.as_error() if damage else DataError(f"{printable(path)} changed while it was read."))
            yield offset, length
            offset += length + FRAME_BYTES


def payloads_at(path: str, offsets: Sequence[int]) -> Iterator[bytes]:
    """Yields the payloads at ascending offsets, at which a scan has found intact records."""
    compression = read_head(path)[0]
    with open_plain(path, 1 << 18) as file:
        stream = file if compression == "none" else io.BufferedReader(Inflater(file, compression))
        position = 0
        for offset in offsets:
            if stream is file:
                position = file.seek(offset)
            while passed := stream.read(min(PIECE, offset - position)):
                position += len(passed)
            payload = stream.read(record_length(stream.read(HEADER.size)) or 0)
            position += HEADER.size + len(payload)
            yield payload


class _Lengths(dict[bytes, int | None]):
    """Maps headers to lengths. Small records repeat their lengths, and a look-up is cheaper than a checksum."""

    def __missing__(self, header: bytes) -> int | None:
        if len(self) > 1 << 14:
            self.clear()
        length = self[header] = record_length(header)
        return length


class _Frames:
    def __init__(self, path: str, file: IO[bytes], compression: Compression, size: int) -> None:
        self.path, self.file = path, file
        self.inflater = None if compression == "none" else Inflater(file, compression)
        self.stream = Rewindable(io.BufferedReader(self.inflater, 1 << 16) if self.inflater else file)
        self.limit = max(EXPANSION_FLOOR, MAX_EXPANSION * size) if self.inflater else size
        self.record = self.offset = 0
        self.lengths = _Lengths()
        self.reread = 0
        self.ended = False

    def __iter__(self) -> Iterator[RecordBatch | Damage]:
        damage = None
        while not self.ended:
            record, offset = self.record, self.offset
            payloads, bad_frame = self._read_intact()
            if payloads:
                yield RecordBatch(record, offset, payloads)
            damage = self._pass_damage(*bad_frame) if bad_frame else None
            if not self.ended and (excess := self._excess()):
                damage, self.ended = self.damage("too_large", excess), True
            if damage:
                yield damage
        if self.inflater and self.inflater.fault and not damage:
            how = "ends early, so later records are lost" if self.inflater.fault == "truncated" else "is damaged"
            yield self.damage(self.inflater.fault, f"{self.inflater.fault}: the compressed stream {how}.")

    def _excess(self) -> str | None:
        """Returns the limit, if any, that the records so far have exceeded for the stored bytes read."""
        stored = self.file.tell()
        if self.offset > max(EXPANSION_FLOOR, MAX_EXPANSION * stored):
            return _BOMB
        return _RECORD_BOMB if self.record > max(RECORDS_FLOOR, MAX_RECORDS_PER_BYTE * stored) else None

    def _read_intact(self) -> tuple[list[bytes], tuple[bytes, bytes] | None]:
        """Returns the next records, and the header and body read of the frame that stopped them, if one did."""
        stream, lengths, offset, limit = self.stream, self.lengths, self.offset, self.limit
        payloads: list[bytes] = []
        bad_frame = None
        stop = offset + _BATCH_BYTES
        for _ in range(_BATCH_RECORDS):
            header = stream.read(12)
            length = lengths[header]
            if length is None or length > MAX_RECORD_BYTES or (end := offset + length + 16) > limit:
                bad_frame = header, b""
                break
            payload = stream.read_in_pieces(length) if length > PIECE else stream.read(length)
            footer = stream.read(4)
            if FOOTER.pack(masked_crc(payload)) != footer:
                bad_frame = header, payload + footer
                break
            payloads.append(payload)
            offset = end
            if offset > stop:
                break
        self.record, self.offset = self.record + len(payloads), offset
        return payloads, bad_frame

    def _pass_damage(self, header: bytes, body: bytes) -> Damage | None:
        """Skips an unreadable frame, up to the next header, and reports what was wrong."""
        length = record_length(header)
        if len(header) < HEADER.size:
            self.ended = True
            return self._cut("inside a record's header") if header else None
        if length is not None and (refusal := self._refusal(length)):
            self.ended = True
            return self.damage("too_large", refusal)
        whole = length is not None and len(body) == length + FOOTER.size
        skipped = self._find_header(header + body, whole)
        if self.offset + skipped > self.limit:
            damage = self.damage("too_large", _BOMB)
        elif whole:
            beyond = f" The damage runs on for {plural(skipped, 'byte')}." if skipped > len(header) + len(body) else ""
            damage = self.damage("corrupt", f"corrupt: the record's data does not match its checksum.{beyond}")
        elif not self.ended:
            cause = "header does not match its checksum" if length is None else "data is cut short"
            damage = self.damage(
                "corrupt",
                f"corrupt: the record's {cause}. Skipped {plural(skipped, 'byte')} to the next one.",
            )
        elif length is not None:
            damage = self._cut(f"{plural(skipped, 'byte')} into a record of {length + FRAME_BYTES:,}")
        elif self.offset == 0:
            damage = self.damage("not_records", "this is not a TFRecord file: no record was found in it.")
        else:
            damage = self.damage("corrupt", f"corrupt: the last {plural(skipped, 'byte')} hold no record.")
        self.record, self.offset = self.record + 1, self.offset + skipped
        return damage

    def _refusal(self, length: int) -> str | None:
        if length > MAX_RECORD_BYTES:
            return f"the record claims {length:,} bytes, and the limit is 2 GiB. Write smaller records."
        if self.inflater and self.offset + length + FRAME_BYTES > self.limit:
            return _BOMB
        return None

    def _find_header(self, frame: bytes, whole: bool) -> int:
        """Leaves the stream at the first header after the start of `frame`, and returns its distance."""
        after = self.stream.read(HEADER.size)
        if whole and (not after or record_length(after) is not None):
            self.stream.unread(after)
            self.ended = not after
            return len(frame)
        from tfrec_cli.tfrecord.resync import find_frame

        # If bytes were lost, the next record starts inside this one. Looking there means reading it
        # again, which a file of nested frames could make quadratic.
        passed = 1 if self.reread <= 4 * self.offset + EXPANSION_FLOOR or len(frame) == HEADER.size else len(frame)
        self.reread += len(frame)
        data = frame[passed:] + after
        while self.offset + passed <= self.limit:
            if (start := find_frame(data)) is not None:
                self.stream.unread(data[start:])
                return passed + start
            more = self.stream.read(min(max(passed, 1024), _BUFFER))
            if not more:
                break
            kept = data[1 - HEADER.size :]
            passed, data = passed + len(data) - len(kept), kept + more
        self.ended = True
        return passed + len(data)

    def _cut(self, where: str) -> Damage:
        if self.inflater and self.inflater.fault == "corrupt":
            return self.damage("corrupt", "corrupt: the compressed stream is damaged; the rest of it is lost.")
        return self.damage("truncated", f"truncated: the file ends {where}.")

    def damage(self, kind: DamageKind, message: str) -> Damage:
        return Damage(self.path, self.record, self.offset, kind, message)
