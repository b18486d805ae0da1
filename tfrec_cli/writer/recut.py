"""Repack's two passes: measuring records that exist, and cutting their stream into even chunks."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from fastcrc.crc64 import xz as crc64

from tfrec_cli.dataset.files import RecordFile
from tfrec_cli.errors import DataError
from tfrec_cli.progress import Advance
from tfrec_cli.text import printable
from tfrec_cli.tfrecord.framing import FRAME_BYTES, frame
from tfrec_cli.tfrecord.scan import Damage, RecordBatch, scan
from tfrec_cli.writer.chunks import ESTIMATE_MARGIN
from tfrec_cli.writer.options import Sharding
from tfrec_cli.writer.shards import Chunk, compressed
from tfrec_cli.writer.shuffle import Payloads

_TRIAL_EVERY = 16  # batches
_MOST_DAMAGE = 1000  # places that are listed for each split


@dataclass
class SplitStats:
    """The intact records of one split."""

    files: Sequence[RecordFile]
    counts: list[int] = field(default_factory=list)  # of each file
    bytes: int = 0  # with their frames
    largest: int = 0
    shrinks_to: float = 1  # the share of their size that is left after compression
    digest: int = 0
    damage: list[Damage] = field(default_factory=list)
    damaged_places: int = 0

    @property
    def records(self) -> int:
        return sum(self.counts)

    def batches(self) -> Iterator[Payloads]:
        digest = 0
        for file in self.files:
            for item in scan(file.path, for_tensorflow=False):
                if isinstance(item, RecordBatch):
                    digest = _digest(item.payloads, digest)
                    yield item.payloads
        if digest != self.digest:
            raise DataError(
                f"{printable(self.files[0].path)} or a file beside it changed while it was read. Run the command again."
            )


def _digest(payloads: Payloads, before: int) -> int:
    return crc64(b"\xff".join([*payloads, b""]), before)


def measure_split(files: Sequence[RecordFile], sharding: Sharding, salvage: bool, advance: Advance) -> SplitStats:
    """Verifies everything before anything is written. Without `salvage`, damage is an error."""
    stats, batches, tried, packed = SplitStats(files), 0, 0, 0
    for file in files:
        stats.counts.append(0)
        for item in scan(file.path, advance, file.expected, for_tensorflow=False):
            if isinstance(item, Damage):
                if not salvage or item.kind == "too_large":
                    raise item.as_error()
                stats.damaged_places += 1
                if stats.damaged_places <= _MOST_DAMAGE:
                    stats.damage.append(item)
                continue
            lengths = list(map(len, item.payloads))
            stats.counts[-1] += len(lengths)
            stats.bytes += sum(lengths) + FRAME_BYTES * len(lengths)
            stats.largest = max(stats.largest, max(lengths) + FRAME_BYTES)
            stats.digest = _digest(item.payloads, stats.digest)
            if sharding.compression != "none" and batches % _TRIAL_EVERY == 0:
                frames = frame(item.payloads)
                tried, packed = tried + len(frames), packed + len(compressed(frames, sharding.compression))
                stats.shrinks_to = packed / tried / ESTIMATE_MARGIN
            batches += 1
    return stats


def count_chunks(stats: SplitStats, sharding: Sharding) -> int:
    room = max(1, sharding.shard_size - 1) / stats.shrinks_to
    # A chunk may pass its even share by one record.
    needed = 1 if stats.bytes <= room else math.ceil(stats.bytes / max(room - stats.largest, room / 2))
    return min(stats.records, max(needed, sharding.min_shards))


def cut_stream(split: str, batches: Iterable[Payloads], stats: SplitStats, count: int) -> Iterator[Chunk[Payloads]]:
    """Cuts the stream into `count` chunks of similar size, none empty. A chunk that is not read is skipped."""
    for number, group in groupby(_numbered(batches, stats, count), key=lambda pair: pair[0]):
        yield Chunk(split, number, (payloads for _, payloads in group))


def _numbered(batches: Iterable[Payloads], stats: SplitStats, count: int) -> Iterator[tuple[int, Payloads]]:
    number, position, left, empty = 0, 0, stats.records, True
    for payloads in batches:
        starts = list(accumulate((len(payload) + FRAME_BYTES for payload in payloads), initial=position))
        position, at = starts.pop(), 0
        while at < len(payloads):
            later = count - 1 - number  # chunks, for each of which a record must be left
            stop = bisect_left(starts, stats.bytes * (number + 1) // count, at) if later else len(payloads)
            stop = max(at + empty, min(stop, at + left - later) if later else stop)
            if stop > at:
                yield number, payloads[at:stop]
            left, at, empty = left - (stop - at), stop, stop < len(payloads)
            number += empty
