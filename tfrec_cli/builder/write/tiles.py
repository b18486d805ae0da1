"""Tiles are made once for each picture and parked in the staging folder, so that they can be shuffled freely."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from tfrec_cli import storage
from tfrec_cli.builder.plan.chunks import cut_batches
from tfrec_cli.builder.plan.dataset import Dataset
from tfrec_cli.builder.workers import MEMORY_BUDGET, Workers
from tfrec_cli.builder.write.record import Batch, Item, Recipe, failure
from tfrec_cli.builder.write.shards import Failure, Made, Piece, is_intact, read_marker, scratch_name
from tfrec_cli.images.header import Array, BadImage, Size
from tfrec_cli.progress import Advance
from tfrec_cli.records.framing import crc32c


class _Parked(msgspec.Struct):
    piece: Piece
    lengths: list[int]
    tally: dict[int, int]
    failures: list[Failure]


class Tiles(NamedTuple):
    """Where the records of one split are parked, in source order."""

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


def park_tiles(dataset: Dataset, split: str, folder: str, workers: Workers, advance: Advance) -> Tiles:
    jobs = (
        (f"tiles.{split}.{number}.json", batch) for number, batch in enumerate(dataset.batches(dataset.splits[split]))
    )
    parked, mask_pixels = [], Counter[int]()
    # Pictures that are too few or too large to be worked on side by side have their tiles shared out instead.
    work = dataset.work[dataset.splits[split]]
    alone = workers.share_memory and (len(work) < workers.count or work.mean() > MEMORY_BUDGET / 4)
    outer, inner = (Workers(), workers) if alone else (workers, Workers())
    for done in outer.map(partial(_park, dataset.recipe, folder, inner), jobs, lambda job: job[1].memory // 2):
        parked.append(done)
        mask_pixels.update(done.tally)
        advance(len(done.lengths))
    lengths = [np.array(done.lengths, np.int64) for done in parked]
    return Tiles(
        [storage.join(folder, done.piece.name) for done in parked],
        np.repeat(np.arange(len(parked)), list(map(len, lengths))),
        np.concatenate([np.cumsum(own) - own for own in lengths]),
        np.concatenate(lengths),
        mask_pixels,
        [failed for done in parked for failed in done.failures],
    )


def _park(recipe: Recipe, folder: str, workers: Workers, job: tuple[str, Batch]) -> _Parked:
    marker, batch = storage.join(folder, job[0]), job[1]
    if (parked := read_marker(marker, _Parked)) and not parked.failures and is_intact(parked.piece, folder):
        return parked
    name, checksum, lengths, failures, tally = scratch_name(), 0, [], [], Counter[int]()
    with storage.open_file(storage.join(folder, name), "wb") as file:
        for item in batch.items():
            try:
                for record, mask_pixels in _tile_records(recipe, item, workers):
                    file.write(record)
                    checksum = crc32c(record, checksum)
                    lengths.append(len(record))
                    tally.update(mask_pixels)
            except BadImage as error:
                failures.append(failure(item, error))
    parked = _Parked(Piece(name, len(lengths), sum(lengths), checksum), lengths, dict(tally), failures)
    storage.write_bytes(marker, msgspec.json.encode(parked))
    return parked


def _tile_records(recipe: Recipe, item: Item, workers: Workers) -> Iterator[tuple[bytes, Counter[int]]]:
    pictures = recipe.load(item)

    def cut(corner: Size | None) -> tuple[bytes, Counter[int]]:
        mask_pixels: Counter[int] = Counter()
        return recipe.record(item, pictures, corner, mask_pixels), mask_pixels

    return workers.map(cut, recipe.corners(recipe.image.size(item.header)))


def fetch_tiles(places: list[tuple[str, int, int]]) -> Made:
    return Made([storage.read_range(*place) for place in places])
