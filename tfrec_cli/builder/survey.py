"""Looks at every file before anything is decided or written."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.files import Files, read_file, read_headers
from tfrec_cli.errors import DataError
from tfrec_cli.images.decode import check
from tfrec_cli.images.header import BadImage, Header
from tfrec_cli.images.probe import probe
from tfrec_cli.masks.stats import MaskSummary, MaskSurvey, summarize_mask
from tfrec_cli.masks.values import read_mask_file
from tfrec_cli.progress import Progress
from tfrec_cli.sources.samples import BadFile, Sample, SourceListing
from tfrec_cli.text import plural, printable
from tfrec_cli.workers import Workers
from tfrec_cli.writer.chunks import cut_batches


@dataclass(frozen=True, kw_only=True)
class Survey:
    """The usable samples, with what is known of their files in the same order."""

    samples: list[Sample]
    images: Files
    partners: Files | None
    masks: MaskSurvey | None
    mask_counts: list[bytes] | None  # each mask's keys, then their pixel counts, as int64
    target_scale: int
    bad: list[BadFile]


class BadFiles(DataError):
    def __init__(self, bad: Sequence[BadFile], can_skip: bool = True) -> None:
        lines = [f"  {fs.display_path(path)}: {printable(reason)}" for path, reason in sorted(bad, key=lambda b: b[0])]
        advice = "Mend or remove them" + ", or pass --skip-bad to leave them out" * can_skip
        super().__init__(
            "\n".join([f"{plural(len(bad), 'file')} cannot be used", *lines, f"{advice}. Nothing was written."])
        )


def mask_rotates_with_image(image: Header, mask: Header) -> bool:
    """A mask with no tag of its own that fits only the image as stored was drawn on that."""
    return mask.size != image.size and mask.orientation == 1 and mask.size == (image.height, image.width)


def survey_samples(
    found: SourceListing, workers: Workers, progress: Progress, *, skip_bad: bool, thorough: bool
) -> Survey:
    """Headers are read, and masks whole.

    Images' pixels are checked when they are written, which spares a second decoding. They are checked here too
    if `thorough`, with `skip_bad` so that plans count only good files, and to list all if any file is bad.
    """
    samples = found.samples
    paired = found.task in ("segmentation", "image_to_image")
    bad: dict[int, BadFile] = {}
    with progress("Reading headers", len(samples) * (1 + paired), "file") as advance:
        images, failures = read_headers([sample.path for sample in samples], workers, advance)
        partners, theirs = (
            read_headers([cast(str, s.partner) for s in samples], workers, advance) if paired else (None, {})
        )
    extra = [BadFile(cast(str, samples[i].partner), reason) for i, reason in theirs.items() if i in failures]
    bad |= {index: BadFile(cast(str, samples[index].partner), reason) for index, reason in theirs.items()}
    bad |= {index: BadFile(samples[index].path, reason) for index, reason in failures.items()}
    scale = _check_sizes(found, images, partners, bad) if partners else 1
    reader = _PixelReader(found, images, partners, bad, workers, progress)
    checked = thorough or skip_bad or bool(bad or found.bad)
    totals, counts = reader.read(check_images=checked, masks=found.task == "segmentation")
    if bad and not checked:
        reader.read(check_images=True, masks=False)
    all_bad = [*found.bad, *(bad[index] for index in sorted(bad)), *extra]
    if all_bad and (not skip_bad or len(bad) == len(samples)):
        raise BadFiles(all_bad, can_skip=len(bad) < len(samples))
    if bad:
        keep = np.ones(len(samples), bool)
        keep[list(bad)] = False
        samples = [sample for index, sample in enumerate(samples) if index not in bad]
        images, partners = images.only(keep), partners.only(keep) if partners else None
    return Survey(
        samples=samples,
        images=images,
        partners=partners,
        masks=totals,
        mask_counts=counts,
        target_scale=scale,
        bad=all_bad,
    )


def _check_sizes(found: SourceListing, images: Files, partners: Files, bad: dict[int, BadFile]) -> int:
    """Adds the pairs whose sizes do not fit to `bad`. Gives how many times larger the targets are."""
    pairs = {i: (images.header(i), partners.header(i)) for i in range(len(found.samples)) if i not in bad}
    masks = found.task == "segmentation"
    scales = Counter(max(1, theirs.size[0] // ours.size[0]) for ours, theirs in pairs.values())
    scale = 1 if masks or not scales else scales.most_common(1)[0][0]
    for index, (ours, theirs) in pairs.items():
        height, width = ours.size
        if theirs.size != (height * scale, width * scale) and not (masks and mask_rotates_with_image(ours, theirs)):
            name = fs.relative(cast(str, found.samples[index].partner), found.root)
            rule = "" if masks else f"; targets must be a whole multiple, here {scale}×"
            reason = f"it is {height}×{width}, but {name} is {theirs.size[0]}×{theirs.size[1]}{rule}"
            bad[index] = BadFile(found.samples[index].path, reason)
    return scale


class _CheckBatch(NamedTuple):
    checks: Sequence[tuple[str, ...]]  # for each sample, the files to check
    masks: list[str | None]
    memory: int


@dataclass
class _PixelReader:
    found: SourceListing
    images: Files
    partners: Files | None
    bad: dict[int, BadFile]  # is added to
    workers: Workers
    progress: Progress

    def read(self, check_images: bool, masks: bool) -> tuple[MaskSurvey | None, list[bytes] | None]:
        if not (check_images or masks):
            return None, None
        totals, counts = MaskSurvey(), []
        indices = [index for index in range(len(self.found.samples)) if index not in self.bad]
        results = self.workers.map(_read_batch, self._batches(indices, check_images, masks), lambda b: b.memory)
        with self.progress("Checking" if check_images else "Reading masks", len(indices), "image") as advance:
            for index, result in zip(indices, (result for batch in results for result in batch), strict=True):
                if isinstance(result, BadFile):
                    self.bad[index] = result
                elif result:
                    totals.add(result, cast(str, self.found.samples[index].partner))
                    counts.append(array("q", result.keys + result.counted.pixels).tobytes())
                advance(1)
        return (totals, counts) if masks else (None, None)

    def _batches(self, indices: list[int], check_images: bool, masks: bool) -> Iterator[_CheckBatch]:
        if not indices:
            return
        work = self.images.each(lambda header: 2 * header.decoded_bytes)[indices] * check_images
        if self.partners:
            work += self.partners.each(lambda header: 2 * header.decoded_bytes + header.height * header.width * masks)[
                indices
            ]
        targets = self.found.task == "image_to_image"
        for cut in cut_batches(work // 4):
            samples = [self.found.samples[index] for index in indices[cut]]
            checks = [
                ((s.path, cast(str, s.partner)) if targets else (s.path,)) if check_images else () for s in samples
            ]
            yield _CheckBatch(checks, [s.partner if masks else None for s in samples], 2 * int(work[cut].max()))


def _read_batch(batch: _CheckBatch) -> list[BadFile | MaskSummary | None]:
    return list(map(_read_sample, batch.checks, batch.masks))


def _read_sample(checks: tuple[str, ...], mask: str | None) -> BadFile | MaskSummary | None:
    path = ""
    try:
        for path in checks:
            data = read_file(path)
            check(data, probe(data))
        if mask is None:
            return None
        data = read_file(path := mask)
        header = probe(data)
        return summarize_mask(read_mask_file(data, header), header)
    except BadImage as error:
        return BadFile(path, str(error))
