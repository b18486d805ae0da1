"""Cuts a seeded order of records into chunks and batches. Pure functions: the worker count plays no part."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from tfrec_cli.images.header import Array
from tfrec_cli.tfrecord.framing import crc32c
from tfrec_cli.writer.options import Sharding

ESTIMATE_MARGIN = 0.9  # estimated chunks aim this far below the cap, so that few roll over
_BATCH_BYTES = 2_000_000
_BATCH_RECORDS = 1000


def random_state(seed: int, purpose: str) -> np.random.RandomState:
    """numpy keeps this generator's streams the same in every version, unlike `default_rng`'s."""
    return np.random.RandomState([seed, crc32c(purpose.encode())])


def cut_chunks(sizes: Array, sharding: Sharding, exact: bool) -> list[slice]:
    """Returns the fewest runs of similar size that stay under the cap. `sizes` are the records' bytes, in order."""
    room = (sharding.shard_size - 1) * (1 if exact else ESTIMATE_MARGIN)
    ends = np.cumsum(sizes, dtype=np.float64)
    count = max(sharding.min_shards, math.ceil(ends[-1] / max(room, 1)))
    while count < len(sizes):
        bounds = _even_bounds(ends, sizes, count)
        filled = np.diff(ends[bounds[1:] - 1], prepend=0)
        if ((filled <= room) | (np.diff(bounds) == 1)).all():
            return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]
        count += max(1, count // 50)
    return [slice(start, start + 1) for start in range(len(sizes))]


def _even_bounds(ends: Array, sizes: Array, count: int) -> Array:
    steps = np.arange(count + 1)
    bounds = np.searchsorted(ends - sizes / 2, ends[-1] * steps / count)
    # No run may be empty, however uneven the records are.
    spare = np.maximum.accumulate(bounds - steps).clip(0, len(sizes) - count)
    spare[-1] = len(sizes) - count
    return np.asarray(spare + steps)


def cut_batches(work: Array) -> Iterator[slice]:
    """Returns runs that keep a worker busy for some milliseconds. `work` is the bytes each item reads and writes."""
    weights = np.maximum(work, _BATCH_BYTES // _BATCH_RECORDS)
    batch_of = (np.cumsum(weights) - weights) // _BATCH_BYTES
    starts = np.flatnonzero(np.diff(batch_of, prepend=-1)).tolist()
    return (slice(start, stop) for start, stop in pairwise([*starts, len(work)]))
