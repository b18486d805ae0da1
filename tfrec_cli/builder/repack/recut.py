"""Repack's two passes: measuring records that exist, and cutting their stream into even chunks."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from fastcrc.crc64 import xz as crc64

from tfrec_cli.builder.options import Sharding
from tfrec_cli.builder.repack.reshuffle import Payloads
from tfrec_cli.builder.write.shards import Chunk, compressed
from tfrec_cli.errors import DataError
from tfrec_cli.progress import Advance
from tfrec_cli.records.files import RecordFile
from tfrec_cli.records.framing import FRAME_BYTES, frame
from tfrec_cli.records.scan import Batch, Damage, scan
from tfrec_cli.text import printable

_ESTIMATE_MARGIN = 0.9  # compressed chunks aim this far below the cap, so that few roll over
_TRIAL_EVERY = 16  # batches
_MOST_DAMAGE = 1000  # places that are listed for each split


@dataclass
class Stock:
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
                if isinstance(item, Batch):
                    digest = _digest(item.payloads, digest)
                    yield item.payloads
        if digest != self.digest:
            raise DataError(
                f"{printable(self.files[0].path)} or a file beside it changed while it was read. Run the command again."
            )


def _digest(payloads: Payloads, before: int) -> int:
    return crc64(b"\xff".join([*payloads, b""]), before)


def take_stock(files: Sequence[RecordFile], sharding: Sharding, salvage: bool, advance: Advance) -> Stock:
    """Verifies everything before anything is written. Without `salvage`, damage is an error."""
    stock, batches, tried, packed = Stock(files), 0, 0, 0
    for file in files:
        stock.counts.append(0)
        for item in scan(file.path, advance, file.expected, for_tensorflow=False):
            if isinstance(item, Damage):
                if not salvage or item.kind == "too_large":
                    raise item.as_error()
                stock.damaged_places += 1
                stock.damage += [item] * (stock.damaged_places <= _MOST_DAMAGE)
                continue
            lengths = list(map(len, item.payloads))
            stock.counts[-1] += len(lengths)
            stock.bytes += sum(lengths) + FRAME_BYTES * len(lengths)
            stock.largest = max(stock.largest, max(lengths) + FRAME_BYTES)
            stock.digest = _digest(item.payloads, stock.digest)
            if sharding.compression != "none" and batches % _TRIAL_EVERY == 0:
                frames = frame(item.payloads)
                tried, packed = tried + len(frames), packed + len(compressed(frames, sharding.compression))
                stock.shrinks_to = packed / tried / _ESTIMATE_MARGIN
            batches += 1
    return stock


def count_chunks(stock: Stock, sharding: Sharding) -> int:
    room = max(1, sharding.shard_size - 1) / stock.shrinks_to
    # A chunk may pass its even share by one record.
    needed = 1 if stock.bytes <= room else math.ceil(stock.bytes / max(room - stock.largest, room / 2))
    return min(stock.records, max(needed, sharding.min_shards))


def cut_stream(split: str, batches: Iterable[Payloads], stock: Stock, count: int) -> Iterator[Chunk[Payloads]]:
    """`count` chunks of similar size, none empty. A chunk that is not read is passed over."""
    for number, group in groupby(_numbered(batches, stock, count), key=lambda pair: pair[0]):
        yield Chunk(split, number, (payloads for _, payloads in group))


def _numbered(batches: Iterable[Payloads], stock: Stock, count: int) -> Iterator[tuple[int, Payloads]]:
    number, position, left, empty = 0, 0, stock.records, True
    for payloads in batches:
        starts = list(accumulate((len(payload) + FRAME_BYTES for payload in payloads), initial=position))
        position, at = starts.pop(), 0
        while at < len(payloads):
            later = count - 1 - number  # chunks, for each of which a record must be left
            stop = bisect_left(starts, stock.bytes * (number + 1) // count, at) if later else len(payloads)
            stop = max(at + empty, min(stop, at + left - later) if later else stop)
            if stop > at:
                yield number, payloads[at:stop]
            left, at, empty = left - (stop - at), stop, stop < len(payloads)
            number += empty
