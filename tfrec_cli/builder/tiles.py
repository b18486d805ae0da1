"""Tiles are made once for each picture and spilled in the staging folder, so that they can be shuffled freely."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.encoder import ExampleEncoder, Item, WorkBatch, failure
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.images.header import Array, BadImage, Size
from tfrec_cli.progress import Advance
from tfrec_cli.tfrecord.framing import crc32c
from tfrec_cli.workers import MEMORY_BUDGET, Workers
from tfrec_cli.writer.chunks import cut_batches
from tfrec_cli.writer.shards import EncodedBatch, Failure, StagedFile, is_intact, read_marker, scratch_name


class _Spilled(msgspec.Struct):
    piece: StagedFile
    lengths: list[int]
    tally: dict[int, int]
    failures: list[Failure]


class Tiles(NamedTuple):
    """Where the records of one split are spilled, in source order."""

    files: list[str]
    file_of: Array
    offsets: Array
    lengths: Array
    mask_pixels: Counter[int]
    failures: list[Failure]

    def batches(self, indices: Array) -> Iterator[list[tuple[str, int, int]]]:
        for cut in cut_batches(self.lengths[indices]):
            columns = (column[indices[cut]].tolist() for column in (self.file_of, self.offsets, self.lengths))
            yield [(self.files[file], offset, length) for file, offset, length in zip(*columns, strict=True)]


def spill_tiles(dataset: BuildPlan, split: str, folder: str, workers: Workers, advance: Advance) -> Tiles:
    jobs = (
        (f"tiles.{split}.{number}.json", batch) for number, batch in enumerate(dataset.batches(dataset.splits[split]))
    )
    spilled, mask_pixels = [], Counter[int]()
    # Pictures that are too few or too large to be worked on side by side have their tiles shared out instead.
    work = dataset.work[dataset.splits[split]]
    alone = workers.share_memory and (len(work) < workers.count or work.mean() > MEMORY_BUDGET / 4)
    outer, inner = (Workers(), workers) if alone else (workers, Workers())
    for done in outer.map(partial(_spill, dataset.encoder, folder, inner), jobs, lambda job: job[1].memory // 2):
        spilled.append(done)
        mask_pixels.update(done.tally)
        advance(len(done.lengths))
    lengths = [np.array(done.lengths, np.int64) for done in spilled]
    return Tiles(
        [fs.join(folder, done.piece.name) for done in spilled],
        np.repeat(np.arange(len(spilled)), list(map(len, lengths))),
        np.concatenate([np.cumsum(own) - own for own in lengths]),
        np.concatenate(lengths),
        mask_pixels,
        [failed for done in spilled for failed in done.failures],
    )


def _spill(encoder: ExampleEncoder, folder: str, workers: Workers, job: tuple[str, WorkBatch]) -> _Spilled:
    marker, batch = fs.join(folder, job[0]), job[1]
    if (spilled := read_marker(marker, _Spilled)) and not spilled.failures and is_intact(spilled.piece, folder):
        return spilled
    name, checksum, lengths, failures, tally = scratch_name(), 0, [], [], Counter[int]()
    with fs.open_file(fs.join(folder, name), "wb") as file:
        for item in batch.items():
            try:
                for record, mask_pixels in _tile_records(encoder, item, workers):
                    file.write(record)
                    checksum = crc32c(record, checksum)
                    lengths.append(len(record))
                    tally.update(mask_pixels)
            except BadImage as error:
                failures.append(failure(item, error))
    spilled = _Spilled(StagedFile(name, len(lengths), sum(lengths), checksum), lengths, dict(tally), failures)
    fs.write_bytes(marker, msgspec.json.encode(spilled))
    return spilled


def _tile_records(encoder: ExampleEncoder, item: Item, workers: Workers) -> Iterator[tuple[bytes, Counter[int]]]:
    pictures = encoder.load(item)

    def cut(corner: Size | None) -> tuple[bytes, Counter[int]]:
        mask_pixels: Counter[int] = Counter()
        return encoder.record(item, pictures, corner, mask_pixels), mask_pixels

    return workers.map(cut, encoder.corners(encoder.image.size(item.header)))


def fetch_tiles(places: list[tuple[str, int, int]]) -> EncodedBatch:
    return EncodedBatch([fs.read_range(*place) for place in places])
