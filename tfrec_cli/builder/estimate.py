"""How many bytes each sample will take: exactly for kept and raw pixels, from a trial of a few for the rest."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tfrec_cli.builder.encoder import ExampleEncoder, WorkBatch
from tfrec_cli.builder.encoding import ImageEncoding
from tfrec_cli.builder.files import Files
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.images.header import Array, BadImage, Header
from tfrec_cli.tfrecord.framing import frame
from tfrec_cli.workers import Workers
from tfrec_cli.writer.shards import compressed

_TRIALS = 32
_KEYS_BYTES = 200  # no fewer than one picture's keys and short values, and the frame


class Sizes(NamedTuple):
    each: Array
    exact: bool  # or a little over


def estimate_sizes(dataset: BuildPlan, workers: Workers, always: bool = False) -> Sizes:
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
    jobs = [(dataset.encoder, sharding.compression, batch) for batch in dataset.batches(tried)]
    actual = sum(workers.map(_stored_bytes, jobs, lambda job: job[2].memory))
    ratio = max(actual - known[tried].sum(), 0) / pixels[tried].sum()
    return Sizes(known + (pixels * ratio).astype(np.int64), False)


def _stored_bytes(job: tuple[ExampleEncoder, str, WorkBatch]) -> int:
    """Of tiled pictures, a few tiles stand for all."""
    encoder, compression, batch = job
    total = 0
    for item in batch.items():
        with suppress(BadImage):  # writing names it
            pictures, corners = encoder.load(item), encoder.corners(encoder.image.size(item.header))
            records = [encoder.record(item, pictures, at, Counter()) for at in corners[:: len(corners) // 16 + 1]]
            total += len(compressed(frame(records), compression)) * len(corners) // len(records)
    return total


def _known_and_compressible(dataset: BuildPlan) -> tuple[Array, Array]:
    survey, encoder, root = dataset.survey, dataset.encoder, len(dataset.found.root)
    known, pixels = _picture_bytes(survey.images, encoder.image)
    # A character of a name takes up to four bytes, and a label of a list up to three.
    known += [
        (len(s.path) - root) * (1 if s.path.isascii() else 4)
        + (0 if isinstance(s.label, int) else 20 + 3 * len(s.label))
        for s in survey.samples
    ]
    known += 100 * bool(encoder.label_names) + max(map(len, encoder.label_names), default=0) * 4
    if survey.partners and encoder.target:
        theirs = _picture_bytes(survey.partners, encoder.target)
        known, pixels = known + theirs[0], pixels + theirs[1]
    elif survey.partners and encoder.mask:
        area = survey.images.each(lambda header: np.prod(encoder.image.record_size(header)))
        raw = area * np.dtype(encoder.mask.dtype).itemsize
        known += _KEYS_BYTES // 2 + raw * (encoder.mask_format == "raw")
        pixels = pixels + raw // 20 * (encoder.mask_format != "raw")  # masks compress far better than pictures
    return known * dataset.records_each, pixels * dataset.records_each


def _picture_bytes(files: Files, storing: ImageEncoding) -> tuple[Array, Array]:
    def raw_bytes(header: Header) -> int:
        height, width = storing.record_size(header)
        return height * width * storing.channels * np.dtype(storing.dtype).itemsize

    kept, raw = files.each(storing.keeps), files.each(raw_bytes)
    if storing.encoding == "raw":
        return raw + _KEYS_BYTES, np.zeros_like(raw)
    weight = files.each(lambda header: 0.3 if storing.format(header) == "jpeg" else 1)
    return files.sizes * kept + _KEYS_BYTES, (raw * weight).astype(np.int64) * ~kept
