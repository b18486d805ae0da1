"""Plans a dataset's chunks and writes them into the staging folder."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from tfrec_cli.builder.estimate import Sizes, estimate_sizes
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.builder.survey import BadFiles
from tfrec_cli.builder.tiles import fetch_tiles, spill_tiles
from tfrec_cli.dataset.manifest import Manifest
from tfrec_cli.images.header import Array
from tfrec_cli.progress import Progress
from tfrec_cli.schema.feature import Counts
from tfrec_cli.sources.samples import BadFile
from tfrec_cli.tfrecord.framing import FRAME_BYTES
from tfrec_cli.workers import Workers
from tfrec_cli.writer.chunks import cut_chunks, random_state
from tfrec_cli.writer.commit import fingerprint
from tfrec_cli.writer.markers import Failure
from tfrec_cli.writer.shards import Chunk, EncodedBatch, StagedChunk, write_chunks


def job_fingerprint(plan: BuildPlan, draft: Manifest) -> str:
    """Returns a digest that changes with any option, name, label or byte of a source."""
    survey = plan.survey
    return fingerprint(
        draft.to_json(),
        plan.encoder,
        "\0".join([sample.path for sample in survey.samples]).encode(errors="surrogateescape"),
        [sample.values for sample in survey.samples],
        *(indices.tobytes() for indices in plan.splits.values()),
        *(own.digests.tobytes() for own in survey.files.values()),
    )


def write_dataset(
    plan: BuildPlan, folder: str, workers: Workers, progress: Progress
) -> tuple[list[StagedChunk], dict[str, Counts]]:
    """Returns the staged chunks, and the counts of each split's pictures."""
    total, counts = int(plan.records_each.sum()), {split: Counts() for split in plan.splits}
    chunks: list[Iterator[Chunk[Any]]] = []
    if plan.options.pixels.tile:
        with progress("Tiling", total, "tile") as advance:
            tiles = {split: spill_tiles(plan, split, folder, workers, advance) for split in plan.splits}
        _refuse(failure for own in tiles.values() for failure in own.failures)
        for split, own in tiles.items():
            sizes, counts[split] = Sizes(own.lengths + FRAME_BYTES, True), own.counts
            chunks.append(_chunks(plan, split, np.arange(len(own.lengths)), sizes, own.batches))
    else:
        sizes = estimate_sizes(plan, workers)
        chunks += (_chunks(plan, split, indices, sizes, plan.batches) for split, indices in plan.splits.items())
    make: Callable[[Any], EncodedBatch] = fetch_tiles if plan.options.pixels.tile else plan.encoder.encode_batch
    with progress("Writing", total, "record") as advance:
        written = write_chunks(chain(*chunks), make, folder, plan.options.sharding, workers, advance)
    _refuse(failure for chunk in written for failure in chunk.failures)
    for chunk in written:
        counts[chunk.split].add(chunk.counts)
    return written, counts


def _chunks(
    plan: BuildPlan, split: str, indices: Array, sizes: Sizes, batches: Callable[[Array], Iterable[Any]]
) -> Iterator[Chunk[Any]]:
    ordering = plan.options.ordering
    if ordering.shuffle and plan.schema.predicted and split not in plan.listing.unlabelled:
        indices = random_state(ordering.seed, split).permutation(indices)
    for number, cut in enumerate(cut_chunks(sizes.each[indices], plan.options.sharding, sizes.exact)):
        yield Chunk(split, number, batches(indices[cut]))


def _refuse(failures: Iterable[Failure]) -> None:
    if bad := [BadFile(*failure) for failure in failures]:
        raise BadFiles(bad)
