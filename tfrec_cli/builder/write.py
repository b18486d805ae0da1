"""Plans a dataset's chunks and writes them into the staging folder."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import TypeVar

import numpy as np

from tfrec_cli.builder.estimate import Sizes, estimate_sizes
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.builder.survey import BadFiles
from tfrec_cli.builder.tiles import fetch_tiles, spill_tiles
from tfrec_cli.images.header import Array
from tfrec_cli.progress import Progress
from tfrec_cli.sources.samples import BadFile
from tfrec_cli.tfrecord.framing import FRAME_BYTES
from tfrec_cli.workers import Workers
from tfrec_cli.writer.chunks import cut_chunks, random_state
from tfrec_cli.writer.commit import fingerprint
from tfrec_cli.writer.shards import Chunk, Failure, StagedChunk, write_chunks

WorkBatch = TypeVar("WorkBatch")


def job_fingerprint(dataset: BuildPlan, described: bytes) -> str:
    """Changes with any option, name, label or byte of a source. `described` is the draft manifest."""
    survey, options = dataset.survey, dataset.options
    files = [survey.images, *([survey.partners] if survey.partners else [])]
    return fingerprint(
        described,
        (dataset.encoder, asdict(options.ordering), options.sharding),
        "\0".join([sample.path for sample in survey.samples]).encode(errors="surrogateescape"),
        [sample.label for sample in survey.samples],
        *(indices.tobytes() for indices in dataset.splits.values()),
        *(own.digests.tobytes() for own in files),
    )


def write_dataset(
    dataset: BuildPlan, folder: str, workers: Workers, progress: Progress
) -> tuple[list[StagedChunk], dict[str, Counter[int]]]:
    """The staged chunks, and each split's mask pixels."""
    sharding, total = dataset.options.sharding, int(dataset.records_each.sum())
    if dataset.options.pixels.tile:
        with progress("Tiling", total, "tile") as advance:
            tiles = {split: spill_tiles(dataset, split, folder, workers, advance) for split in dataset.splits}
        _refuse(failure for own in tiles.values() for failure in own.failures)
        parts = (
            chunk
            for split, own in tiles.items()
            for chunk in _chunks(
                dataset,
                split,
                np.arange(len(own.lengths)),
                Sizes(own.lengths + FRAME_BYTES, True),
                own.batches,
            )
        )
        with progress("Writing", total, "record") as advance:
            written = write_chunks(parts, fetch_tiles, folder, sharding, workers, advance)
        return written, {split: own.mask_pixels for split, own in tiles.items()}
    sizes = estimate_sizes(dataset, workers)
    chunks = (
        chunk for split, own in dataset.splits.items() for chunk in _chunks(dataset, split, own, sizes, dataset.batches)
    )
    with progress("Writing", total, "record") as advance:
        written = write_chunks(chunks, dataset.encoder.make, folder, sharding, workers, advance)
    _refuse(failure for chunk in written for failure in chunk.failures)
    mask_pixels = {split: Counter[int]() for split in dataset.splits}
    for chunk in written:
        mask_pixels[chunk.split].update(chunk.tally)
    return written, mask_pixels


def _chunks(
    dataset: BuildPlan, split: str, indices: Array, sizes: Sizes, batches: Callable[[Array], Iterable[WorkBatch]]
) -> Iterator[Chunk[WorkBatch]]:
    ordering = dataset.options.ordering
    if ordering.shuffle and dataset.found.task != "unlabelled":
        indices = random_state(ordering.seed, split).permutation(indices)
    for number, cut in enumerate(cut_chunks(sizes.each[indices], dataset.options.sharding, sizes.exact)):
        yield Chunk(split, number, batches(indices[cut]))


def _refuse(failures: Iterable[Failure]) -> None:
    if bad := [BadFile(*failure) for failure in failures]:
        raise BadFiles(bad)
