"""Plans a dataset's chunks and writes them into the staging folder."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.estimate import Sizes, estimate_sizes
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.builder.survey import refuse_bad_files
from tfrec_cli.builder.tiles import fetch_tiles, spill_tiles
from tfrec_cli.dataset.manifest import Manifest
from tfrec_cli.images.header import Array
from tfrec_cli.progress import Progress
from tfrec_cli.schema.feature import Counts
from tfrec_cli.sources.samples import BadFile
from tfrec_cli.tfrecord.framing import FRAME_BYTES
from tfrec_cli.workers import Workers
from tfrec_cli.writer.chunks import cut_chunks, random_state
from tfrec_cli.writer.commit import Stage, fingerprint
from tfrec_cli.writer.markers import Failure
from tfrec_cli.writer.shards import Chunk, EncodedBatch, StagedChunk, share_cores, write_chunks

PROCESS_BYTES = 200_000_000  # from here on, work that writes its own files repays processes, which share no GIL
_CORES_PER_WRITER = 3  # where nothing is compressed, one writing thread would hold more cores than these back
_TINY_RECORD_BYTES = 10_000  # threads would not speed up a chunk of these, so each core must have its own
_FINGERPRINT_ROWS = 10_000


def job_fingerprint(plan: BuildPlan, draft: Manifest) -> str:
    """Returns a digest that changes with any option, name, label or byte of a source."""
    samples = plan.survey.samples
    runs = (samples[start : start + _FINGERPRINT_ROWS] for start in range(0, len(samples), _FINGERPRINT_ROWS))
    return fingerprint(
        draft.to_json(),
        plan.encoder,
        *(fingerprint([each.path for each in run], [each.values for each in run]) for run in runs),
        *(indices.data for indices in plan.splits.values()),
        *(own.digests.data for own in plan.survey.files.values()),
    )


def write_dataset(
    plan: BuildPlan, stage: Stage, workers: Workers, progress: Progress
) -> tuple[list[StagedChunk], dict[str, Counts]]:
    """Returns the staged chunks, and the counts of each split's pictures."""
    total, counts = plan.records, {split: Counts() for split in plan.splits}
    folder = stage.folder
    is_local = not (workers.remote or fs.is_url(folder) or fs.is_url(plan.listing.root))
    is_large = is_local and plan.work.sum() >= PROCESS_BYTES
    chunks: list[Chunk[Any]] = []
    if plan.options.pixels.tile:
        with progress("Tiling", total, "tile") as advance:
            tiles = spill_tiles(plan, folder, workers, advance, in_processes=is_large)
        _refuse(plan, (failure for own in tiles.values() for failure in own.failures))
        for split, own in tiles.items():
            sizes, counts[split] = Sizes(own.lengths + FRAME_BYTES, True), own.counts
            chunks += _chunks(plan, split, np.arange(len(own.lengths)), sizes, own.batches)
    else:
        sizes = estimate_sizes(plan, workers)
        for split, indices in plan.splits.items():
            chunks += _chunks(plan, split, indices, sizes, plan.batches)
    make: Callable[[Any], EncodedBatch] = fetch_tiles if plan.options.pixels.tile else plan.encoder.encode_batch
    needs_writers = is_large and sizes.exact and len(chunks) > 1 and workers.count > _CORES_PER_WRITER
    whole = len(chunks) if needs_writers else 0  # so many chunks go to processes that write them themselves
    if sizes.each.mean() < _TINY_RECORD_BYTES:
        whole -= whole % workers.count
    written = []
    with (
        progress("Writing", total, "record") as advance,
        workers.as_processes(whole) as writers,
        stage.flushing() as flush,
    ):
        write = partial(write_chunks, make=make, folder=folder, sharding=plan.options.sharding, advance=advance)
        in_processes = write(share_cores(chunks[:whole], workers.count), workers=writers, whole=True)
        for done in chain(in_processes, write(chunks[whole:], workers=workers)):
            flush(done)
            written.append(done)
    _refuse(plan, (failure for chunk in written for failure in chunk.failures))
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


def _refuse(plan: BuildPlan, failures: Iterable[Failure]) -> None:
    if bad := [BadFile(*failure) for failure in failures]:
        raise refuse_bad_files(plan.listing, bad, len(plan.survey.samples) - len(bad))
