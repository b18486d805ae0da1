"""Writes chunks of records as shard files under a size cap. Build and repack both write through this.

A chunk is meant to fill one shard. It is a run of batches, which workers turn into records side by side,
so all cores work even on a single shard. The batches alone decide the bytes, not who made them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import IO, Generic, NamedTuple, TypeVar

import msgspec
from isal import isal_zlib

from tfrec_cli import fs
from tfrec_cli.errors import DataError
from tfrec_cli.progress import Advance
from tfrec_cli.schema.feature import Counts
from tfrec_cli.spelling import spell
from tfrec_cli.text import human_bytes
from tfrec_cli.tfrecord.compression import GZIP_HEADER, deflate_block, gzip_trailer, inflate_block
from tfrec_cli.tfrecord.framing import FRAME_BYTES, MAX_RECORD_BYTES, Buffer, crc32c, frame
from tfrec_cli.workers import Workers, local_workers
from tfrec_cli.writer.markers import Failure, StagedFile, once, scratch_name
from tfrec_cli.writer.options import Sharding

Job = TypeVar("Job")


@dataclass
class EncodedBatch:
    """The serialized records that a worker made from one batch."""

    payloads: list[Buffer] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # of each payload's source, for messages; may be left empty
    counts: Counts = field(default_factory=Counts)
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True)
class Chunk(Generic[Job]):
    split: str
    number: int
    batches: Iterable[Job]  # a batch's `memory` attribute, if it has one, counts against the workers' budget
    threads: int = 1  # of the worker that takes it whole


class StagedShard(StagedFile, frozen=True):
    index: StagedFile  # its name is the shard's with `.idx`


class StagedChunk(msgspec.Struct):
    split: str
    pieces: list[StagedShard]
    counts: dict[str, dict[int, int]]  # by feature
    failures: list[Failure]

    def files(self) -> list[StagedFile]:
        return [file for piece in self.pieces for file in (piece, piece.index)]


def _too_large(source: str | None, size: int, cap: int) -> DataError:
    """`source` is the image that the record is made from. Repacked records and tiles come without one."""
    name = fs.display_path(source) if source else "One record"
    smaller = f", or build with {spell('max_side')} or {spell('tile')}" if source else ""
    advice = f"Raise {spell('shard_size')}" if size < MAX_RECORD_BYTES else "No record can pass 2 GiB. Cut it up"
    return DataError(
        f"{name} needs {human_bytes(size)} as a record, and shards must stay under {human_bytes(cap)}. "
        f"{advice}{smaller}."
    )


class _Block(NamedTuple):
    data: bytes  # framed records; with gzip, deflated on their own, so that workers compress side by side
    lengths: list[int]  # of each frame
    names: list[str]
    crc32: int  # of the frames, for the gzip trailer

    @classmethod
    def of(cls, frames: bytes, lengths: list[int], names: list[str], compression: str) -> "_Block":
        crc32 = isal_zlib.crc32(frames) if compression == "gzip" else 0
        return cls(compressed(frames, compression), lengths, names, crc32)


def write_chunks(
    chunks: Iterable[Chunk[Job]],
    make: Callable[[Job], EncodedBatch],
    folder: str,
    sharding: Sharding,
    workers: Workers,
    advance: Advance,
    whole: bool = False,
) -> Iterator[StagedChunk]:
    """Writes chunks into a staging folder, except those that an earlier run finished. `advance` gets record counts.

    With `whole`, and on a cluster, each worker takes whole chunks and writes them itself.
    """
    write = partial(write_chunk, make=make, folder=folder, sharding=sharding)
    if not (whole or workers.remote):
        yield from (write(chunk, workers=workers, advance=advance) for chunk in chunks)
        return
    listed = (replace(chunk, batches=list(chunk.batches)) for chunk in chunks)
    for done in workers.map(partial(_with_own_threads, write), listed, _chunk_memory):
        advance(sum(piece.records for piece in done.pieces))
        yield done


def share_cores(chunks: Sequence[Chunk[Job]], cores: int) -> list[Chunk[Job]]:
    """Gives each chunk its threads: one while there is a chunk for every core, and more for those that are left."""
    left = len(chunks) % cores
    full = len(chunks) - left
    return [*chunks[:full], *(replace(chunk, threads=-(-cores // left)) for chunk in chunks[full:])]


def _with_own_threads(write: Callable[..., StagedChunk], chunk: Chunk[Job]) -> StagedChunk:
    with local_workers(chunk.threads) as workers:
        return write(chunk, workers=workers)


def _batch_memory(batch: object) -> int:
    return getattr(batch, "memory", 0)


def _chunk_memory(chunk: Chunk[Job]) -> int:
    return max(map(_batch_memory, chunk.batches)) * (2 * chunk.threads - 1)


def write_chunk(
    chunk: Chunk[Job],
    make: Callable[[Job], EncodedBatch],
    folder: str,
    sharding: Sharding,
    workers: Workers = Workers(),  # noqa: B008
    advance: Advance = lambda done: None,
) -> StagedChunk:
    def write() -> StagedChunk:
        counts, failures, pack = Counts(), list[Failure](), partial(_make_block, make, sharding.compression)
        with _ShardWriter(folder, sharding) as writer:
            for block, own_counts, own_failures in workers.map(pack, chunk.batches, _batch_memory):
                writer.add(block)
                counts.add(own_counts)
                failures += own_failures
                advance(len(block.lengths) + len(own_failures))
            return StagedChunk(chunk.split, writer.finish(), {name: dict(counts[name]) for name in counts}, failures)

    written, resumed = once(fs.join(folder, f"chunk.{chunk.split}.{chunk.number}.json"), StagedChunk, write)
    advance(sum(piece.records for piece in written.pieces) if resumed else 0)
    return written


def _make_block(
    make: Callable[[Job], EncodedBatch], compression: str, batch: Job
) -> tuple[_Block, Counts, list[Failure]]:
    made = make(batch)
    lengths = [len(payload) + FRAME_BYTES for payload in made.payloads]
    return _Block.of(frame(made.payloads), lengths, made.names, compression), made.counts, made.failures


def compressed(frames: bytes, compression: str) -> bytes:
    return deflate_block(frames) if compression == "gzip" else frames


class _ShardWriter(ExitStack):
    """Appends blocks to a file, and rolls over into a further one before the cap is reached.

    A gzip shard is one member, because TensorFlow can stop early in a file of several.
    """

    def __init__(self, folder: str, sharding: Sharding) -> None:
        super().__init__()
        self._folder, self._cap, self._compression = folder, sharding.shard_size, sharding.compression
        self._header = GZIP_HEADER if self._compression == "gzip" else b""
        self._trailer_bytes = len(gzip_trailer(0, 0)) if self._compression == "gzip" else 0
        self._pieces: list[StagedShard] = []
        self._file: IO[bytes] | None = None
        self._name, self._bytes, self._checksum, self._crc32 = "", 0, 0, 0
        self._lengths: list[int] = []

    def add(self, block: _Block) -> None:
        if not block.lengths:
            return
        too_long = max(block.lengths) > MAX_RECORD_BYTES
        size = (self._bytes or len(self._header)) + len(block.data) + self._trailer_bytes
        if size < self._cap and not too_long:
            self._append(block)
        elif len(block.lengths) > 1:
            for half in self._halves(block):
                self.add(half)
        elif self._file and not too_long:
            self._close_piece()
            self.add(block)
        else:
            raise _too_large(next(iter(block.names), None), block.lengths[0] if too_long else size, self._cap)

    def finish(self) -> list[StagedShard]:
        self._close_piece()
        return self._pieces

    def _halves(self, block: _Block) -> Iterator[_Block]:
        frames = inflate_block(block.data) if self._compression == "gzip" else block.data
        middle = len(block.lengths) // 2
        cut = sum(block.lengths[:middle])
        yield _Block.of(frames[:cut], block.lengths[:middle], block.names[:middle], self._compression)
        yield _Block.of(frames[cut:], block.lengths[middle:], block.names[middle:], self._compression)

    def _append(self, block: _Block) -> None:
        if self._file is None:
            self._name = scratch_name()
            self._file = self.enter_context(fs.open_file(fs.join(self._folder, self._name), "wb"))
            self._write(self._header)
        self._write(block.data)
        self._crc32 = isal_zlib.crc32_combine(self._crc32, block.crc32, sum(block.lengths))
        self._lengths += block.lengths

    def _write(self, data: bytes) -> None:
        assert self._file
        self._file.write(data)
        self._bytes += len(data)
        self._checksum = crc32c(data, self._checksum)

    def _close_piece(self) -> None:
        if self._file is None:
            return
        if self._compression == "gzip":
            self._write(gzip_trailer(self._crc32, sum(self._lengths)))
        self.close()
        records, lines = len(self._lengths), _index(self._lengths)
        index = StagedFile(self._name + ".idx", records, len(lines), crc32c(lines))
        fs.write_bytes(fs.join(self._folder, index.name), lines)
        self._pieces.append(StagedShard(self._name, records, self._bytes, self._checksum, index))
        self._file, self._bytes, self._checksum, self._crc32, self._lengths = None, 0, 0, 0, []


def _index(lengths: Sequence[int]) -> bytes:
    """Returns one "offset length" line for each record, counted in the uncompressed stream."""
    offsets = accumulate(lengths, initial=0)
    return "".join(f"{offset} {length}\n" for offset, length in zip(offsets, lengths, strict=False)).encode()
