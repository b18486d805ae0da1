"""Estimates each sample's bytes: exactly for kept and raw pixels, and by encoding a few for the rest."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tfrec_cli.builder.encoder import BadSource, ExampleEncoder, WorkBatch
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.images.header import Array
from tfrec_cli.schema.feature import Counts, Text
from tfrec_cli.tfrecord.framing import frame
from tfrec_cli.workers import Workers
from tfrec_cli.writer.shards import compressed

_TRIALS = 32
_TRIAL_TILES = 16
_ONE_SHARD_SHARE = 0.8  # of the shard size: below it, one shard is certain to be enough


class Sizes(NamedTuple):
    each: Array
    exact: bool  # or a little over


def estimate_sizes(plan: BuildPlan, workers: Workers, always: bool = False) -> Sizes:
    """Unless `always`, the trial encoding is skipped if even incompressible pixels would fit one shard."""
    known, pixels = _known_and_compressible(plan)
    sharding = plan.options.sharding
    if sharding.compression == "gzip":
        known, pixels = np.zeros_like(known), known + pixels
    if not pixels.any():
        return Sizes(known, True)
    if not always and (known + pixels).sum() < _ONE_SHARD_SHARE * sharding.shard_size:
        return Sizes(known + pixels, False)
    # Spread over the sizes, so that small and large pictures both count.
    candidates = np.flatnonzero(pixels)
    candidates = candidates[np.argsort(pixels[candidates], kind="stable")]
    trials = min(_TRIALS, len(candidates) // 20 + 4)
    tried = np.unique(candidates[((np.arange(trials) + 0.5) * len(candidates) / trials).astype(int)])
    jobs = [(plan.encoder, sharding.compression, batch) for batch in map(plan.batch, tried[:, None])]
    actual = sum(workers.map(_stored_bytes, jobs, lambda job: job[2].memory))
    ratio = max(actual - known[tried].sum(), 0) / pixels[tried].sum()
    return Sizes(known + (pixels * ratio).astype(np.int64), False)


def _stored_bytes(job: tuple[ExampleEncoder, str, WorkBatch]) -> int:
    """For tiled pictures, the size is extrapolated from a few tiles."""
    encoder, compression, batch = job
    total = 0
    for item in batch.items():
        with suppress(BadSource):  # the write step reports it
            record, tiles = encoder.load(item), encoder.tiles(item)
            payloads = [encoder.encode(record, tile, Counts()) for tile in tiles[:: len(tiles) // _TRIAL_TILES + 1]]
            total += len(compressed(frame(payloads), compression)) * len(tiles) // len(payloads)
    return total


def _known_and_compressible(plan: BuildPlan) -> tuple[Array, Array]:
    survey, root, label = plan.survey, len(plan.listing.root), plan.schema.label
    known, pixels = (np.zeros(len(survey.samples), np.int64) for _ in range(2))
    for name, encoding in plan.encoder.encodings.items():
        for total, part in zip((known, pixels), encoding.stored_bytes(*survey.with_images(name)), strict=True):
            total[: len(part)] += part
    known += sum(len(name.encode()) + 24 for name in plan.schema.columns)
    for name in plan.schema.columns.keys() & plan.schema.of_type(Text):
        known += [len(sample.values[name].encode()) for sample in survey.samples]
    # A character of a name takes up to four bytes, and a label of a list up to three.
    known += [(len(sample.path) - root) * (1 if sample.path.isascii() else 4) for sample in survey.samples]
    if label and label.multi:
        known += [20 + 3 * len(sample.class_ids) for sample in survey.samples]
    if boxes := plan.schema.boxes:  # each box has four floats, an id, a flag and perhaps a name
        each = 20 + (4 + max(len(name.encode()) for name in boxes.classes or [""]) if boxes.first_id else 0)
        known += [
            400 + each * len(own.labels) if (own := sample.values.get("boxes")) else 0 for sample in survey.samples
        ]
    if label and plan.options.pixels.layout == "tf-models":
        known += 100 + max(map(len, label.classes or ()), default=0) * 4
    return known * plan.records_each, pixels * plan.records_each
