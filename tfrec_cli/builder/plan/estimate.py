"""How many bytes each sample will take: exactly for kept and raw pixels, from a trial of a few for the rest."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tfrec_cli.builder.plan.dataset import Dataset
from tfrec_cli.builder.plan.storing import Storing
from tfrec_cli.builder.survey.files import Files
from tfrec_cli.builder.workers import Workers
from tfrec_cli.builder.write.record import Batch, Recipe
from tfrec_cli.builder.write.shards import compressed
from tfrec_cli.images.header import Array, BadImage, Header
from tfrec_cli.records.framing import frame

_TRIALS = 32
_KEYS_BYTES = 200  # no fewer than one picture's keys and short values, and the frame


class Sizes(NamedTuple):
    each: Array
    exact: bool  # or a little over


def estimate_sizes(dataset: Dataset, workers: Workers, always: bool = False) -> Sizes:
    """Unless `always`, the trial is left out where even incompressible pixels would fit one shard."""
    known, pixels = _known_and_compressible(dataset)
    sharding = dataset.options.sharding
    if sharding.compression == "gzip":
        known, pixels = np.zeros_like(known), known + pixels
    if not pixels.any():
        return Sizes(known, True)
    if not always and (known + pixels).sum() < 0.8 * sharding.shard_size:
        return Sizes(known + pixels, False)
    # Spread over the sizes, so that small and large pictures both count.
    candidates = np.flatnonzero(pixels)
    candidates = candidates[np.argsort(pixels[candidates], kind="stable")]
    trials = min(_TRIALS, len(candidates) // 20 + 4)
    tried = np.unique(candidates[((np.arange(trials) + 0.5) * len(candidates) / trials).astype(int)])
    jobs = [(dataset.recipe, sharding.compression, batch) for batch in dataset.batches(tried)]
    actual = sum(workers.map(_stored_bytes, jobs, lambda job: job[2].memory))
    ratio = max(actual - known[tried].sum(), 0) / pixels[tried].sum()
    return Sizes(known + (pixels * ratio).astype(np.int64), False)


def _stored_bytes(job: tuple[Recipe, str, Batch]) -> int:
    """Of tiled pictures, a few tiles stand for all."""
    recipe, compression, batch = job
    total = 0
    for item in batch.items():
        with suppress(BadImage):  # writing names it
            pictures, corners = recipe.load(item), recipe.corners(recipe.image.size(item.header))
            records = [recipe.record(item, pictures, at, Counter()) for at in corners[:: len(corners) // 16 + 1]]
            total += len(compressed(frame(records), compression)) * len(corners) // len(records)
    return total


def _known_and_compressible(dataset: Dataset) -> tuple[Array, Array]:
    survey, recipe, root = dataset.survey, dataset.recipe, len(dataset.found.root)
    known, pixels = _picture_bytes(survey.images, recipe.image)
    # A character of a name takes up to four bytes, and a label of a list up to three.
    known += [
        (len(s.path) - root) * (1 if s.path.isascii() else 4)
        + (0 if isinstance(s.label, int) else 20 + 3 * len(s.label))
        for s in survey.samples
    ]
    known += 100 * bool(recipe.label_names) + max(map(len, recipe.label_names), default=0) * 4
    if survey.partners and recipe.target:
        theirs = _picture_bytes(survey.partners, recipe.target)
        known, pixels = known + theirs[0], pixels + theirs[1]
    elif survey.partners and recipe.mask:
        area = survey.images.each(lambda header: np.prod(recipe.image.record_size(header)))
        raw = area * np.dtype(recipe.mask.dtype).itemsize
        known += _KEYS_BYTES // 2 + raw * (recipe.mask_format == "raw")
        pixels = pixels + raw // 20 * (recipe.mask_format != "raw")  # masks compress far better than pictures
    return known * dataset.records_each, pixels * dataset.records_each


def _picture_bytes(files: Files, storing: Storing) -> tuple[Array, Array]:
    def raw_bytes(header: Header) -> int:
        height, width = storing.record_size(header)
        return height * width * storing.channels * np.dtype(storing.dtype).itemsize

    kept, raw = files.each(storing.keeps), files.each(raw_bytes)
    if storing.encoding == "raw":
        return raw + _KEYS_BYTES, np.zeros_like(raw)
    weight = files.each(lambda header: 0.3 if storing.format(header) == "jpeg" else 1)
    return files.sizes * kept + _KEYS_BYTES, (raw * weight).astype(np.int64) * ~kept
