"""Tiles are made once for each picture and spilled to the staging folder, so that they can be shuffled freely."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, cast

import msgspec
import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.encoder import BadSource, ExampleEncoder, WorkBatch
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.images.geometry import Transform
from tfrec_cli.images.header import Array
from tfrec_cli.progress import Advance
from tfrec_cli.schema.feature import Counts, Record
from tfrec_cli.tfrecord.framing import crc32c
from tfrec_cli.workers import MEMORY_BUDGET, Workers
from tfrec_cli.writer.chunks import cut_batches
from tfrec_cli.writer.markers import Failure, StagedFile, once, scratch_name
from tfrec_cli.writer.shards import EncodedBatch

_SPILL_BATCHES = 8  # each job has a file and a marker of its own, so it takes this many batches at once


class _Spilled(msgspec.Struct):
    piece: StagedFile
    lengths: list[int]
    counts: dict[str, dict[int, int]]
    failures: list[Failure]

    def files(self) -> list[StagedFile]:
        return [self.piece]


class Tiles(NamedTuple):
    """Where the records of one split are spilled, in source order."""

    files: list[str]
    file_of: Array
    offsets: Array
    lengths: Array
    counts: Counts
    failures: list[Failure]

    def batches(self, indices: Array) -> Iterator[list[tuple[str, int, int]]]:
        for cut in cut_batches(self.lengths[indices]):
            columns = (column[indices[cut]].tolist() for column in (self.file_of, self.offsets, self.lengths))
            yield [(self.files[file], offset, length) for file, offset, length in zip(*columns, strict=True)]


def spill_tiles(
    plan: BuildPlan, folder: str, workers: Workers, advance: Advance, in_processes: bool
) -> dict[str, Tiles]:
    """Returns the tiles of each split."""
    # If pictures are too few or too large to process in parallel, their tiles are divided among workers.
    alone = workers.share_memory and (len(plan.work) < workers.count or plan.work.mean() > MEMORY_BUDGET / 4)
    with workers.as_processes(len(plan.work) if in_processes and not alone else 0) as pool:
        outer, inner = (Workers(), pool) if alone else (pool, Workers())
        return {split: _spill_split(plan, split, folder, outer, inner, advance) for split in plan.splits}


def _spill_split(plan: BuildPlan, split: str, folder: str, outer: Workers, inner: Workers, advance: Advance) -> Tiles:
    batches = plan.batches(plan.splits[split], _SPILL_BATCHES)
    jobs = ((f"tiles.{split}.{number}.json", batch) for number, batch in enumerate(batches))
    spilled, counts = [], Counts()
    for done in outer.map(partial(_spill, plan.encoder, folder, inner), jobs, lambda job: job[1].memory // 2):
        spilled.append(done)
        counts.add(done.counts)
        advance(len(done.lengths))
    lengths = [np.array(done.lengths, np.int64) for done in spilled]
    return Tiles(
        [fs.join(folder, done.piece.name) for done in spilled],
        np.repeat(np.arange(len(spilled)), list(map(len, lengths))),
        np.concatenate([np.cumsum(own) - own for own in lengths]),
        np.concatenate(lengths),
        counts,
        [failed for done in spilled for failed in done.failures],
    )


def _spill(encoder: ExampleEncoder, folder: str, workers: Workers, job: tuple[str, WorkBatch]) -> _Spilled:
    def write() -> _Spilled:
        name, checksum, lengths, failures, counts = scratch_name(), 0, [], [], Counts()
        with fs.open_file(fs.join(folder, name), "wb") as file:
            for item in job[1].items():
                try:
                    encode = partial(_encode_tile, encoder, encoder.load(item))
                except BadSource as error:
                    failures.append(cast(Failure, error.args))
                    continue
                for payload, own_counts in workers.map(encode, encoder.tiles(item)):
                    checksum = crc32c(payload, checksum)
                    lengths.append(file.write(payload))
                    counts.add(own_counts)
        piece = StagedFile(name, len(lengths), sum(lengths), checksum)
        return _Spilled(piece, lengths, {name: dict(own) for name, own in counts.items()}, failures)

    return once(fs.join(folder, job[0]), _Spilled, write)[0]


def _encode_tile(encoder: ExampleEncoder, record: Record, tile: Transform | None) -> tuple[bytes, Counts]:
    counts = Counts()
    return encoder.encode(record, tile, counts), counts


def fetch_tiles(places: list[tuple[str, int, int]]) -> EncodedBatch:
    return EncodedBatch([fs.read_range(*place) for place in places])
