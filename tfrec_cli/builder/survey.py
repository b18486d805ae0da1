"""Looks at every file before anything is decided or written."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.alignment import Alignment, align_masks, check_sizes
from tfrec_cli.builder.boxes import align_annotations, place_boxes
from tfrec_cli.builder.checked import CheckedFiles
from tfrec_cli.builder.files import Files, read_file, read_fingerprints, read_headers
from tfrec_cli.errors import DataError, Way
from tfrec_cli.images.decode import check
from tfrec_cli.images.header import Array, BadImage
from tfrec_cli.images.probe import probe
from tfrec_cli.masks.stats import MaskSummary, MaskSurvey, summarize_mask
from tfrec_cli.masks.values import read_mask_file
from tfrec_cli.progress import Progress
from tfrec_cli.sources.pictures import Content, path_of
from tfrec_cli.sources.samples import BadFile, Sample, SourceListing, pictures_of
from tfrec_cli.spelling import spell
from tfrec_cli.text import plural, printable
from tfrec_cli.workers import Workers
from tfrec_cli.writer.chunks import cut_batches

_USUAL_DEPTH_SHARE = 0.9


@dataclass(frozen=True, kw_only=True)
class Survey:
    """The usable samples, with what is known of their files in the same order."""

    samples: list[Sample]
    files: dict[str, Files]  # by feature name. Annotations end where the unlabelled samples begin
    scales: dict[str, int]  # how many times larger than the image each picture is
    masks: MaskSurvey | None
    alignment: Alignment
    box_changes: Counter[str]
    bad: list[BadFile]
    fingerprints: Array | None  # of the images, if they were asked for

    @property
    def images(self) -> Files:
        return self.files["image"]

    def with_images(self, name: str) -> tuple[Files, Files]:
        """Returns the files of a picture, and the images that they go with."""
        count = len(self.files[name].kinds)
        return self.files[name], self.images if count == len(self.samples) else self.images.only(slice(count))


def padded(values: Array, length: int) -> Array:
    """Adds a zero for each unlabelled sample to the values of the annotations."""
    return np.pad(values, (0, length - len(values)))


def refuse_bad_files(listing: SourceListing, bad: Sequence[BadFile], good: int) -> DataError:
    """Returns the error that lists every bad file, and offers to skip them if they are few."""
    lines = [f"  {fs.display_path(path)}: {printable(reason)}" for path, reason in sorted(bad, key=lambda b: b[0])]
    cause = "\n".join([f"{plural(len({path for path, _ in bad}), 'file')} cannot be used", *lines, ""])
    if listing.are_few(bad, good):
        advice = f"Mend or remove them, or pass {spell('skip_bad', True)} to leave them out. Nothing was written."
        return listing.stop(cause + advice, [Way("without them", {"skip_bad": True})], good)
    return DataError(
        f"{cause}Mend or remove them. So many may also mean that the source was misread as {listing.layout}. Nothing "
        "was written."
    )


def survey_samples(
    listing: SourceListing,
    workers: Workers,
    progress: Progress,
    *,
    skip_bad: bool,
    thorough: bool,
    fingerprint: bool,
    earlier: CheckedFiles,
) -> Survey:
    """Reads all headers, and masks whole.

    Other pixels are checked when they are written, which spares a second decoding. They are checked here too
    if `thorough`, with `skip_bad` so that plans count only good files, and to list all if any file is bad.
    Taking an image's `fingerprint` checks it as well. Files that an `earlier` build checked are not checked again.
    """
    samples, files, alignment = listing.samples, {}, Alignment()
    bad: dict[int, list[BadFile]] = defaultdict(list)  # by sample
    pictures = {name: pictures_of(samples, name) for name in listing.all_pictures}
    with progress("Reading headers", sum(map(len, pictures.values())), "file") as advance:
        for name in listing.all_pictures:
            files[name], failures = read_headers(pictures[name], earlier, workers, advance)
            for index, reason in failures.items():
                bad[index].append(BadFile(samples[index].path_of(name), reason))
            if name == "image" and listing.from_annotations:  # reading a mask's header paints it
                samples, alignment = align_annotations(listing, files[name], bad)
                pictures = {other: pictures_of(samples, other) for other in pictures}
    _mark_rare_depths(pictures["image"], files["image"], bad)
    scales = {name: check_sizes(listing, name, files, bad) for name in listing.all_pictures}
    if "mask" in files and not listing.from_annotations:
        alignment = align_masks(listing, files, bad)
    samples, box_changes = place_boxes(samples, files["image"], bad) if listing.has_boxes else (samples, Counter[str]())
    read = partial(_read_pixels, samples, files, bad, workers, progress)
    fingerprints = None
    if fingerprint:
        fingerprints = _fingerprints(pictures["image"], files["image"], earlier, bad, workers, progress)
    checks_all = thorough or skip_bad or bool(bad or listing.bad)
    masks, counts = read([name for name in files if checks_all or name == "mask"])
    if bad and not checks_all:
        read([name for name in files if name != "mask"])
    all_bad = [*listing.bad, *(file for index in sorted(bad) for file in bad[index])]
    usable = any(index not in bad and sample.split not in listing.unlabelled for index, sample in enumerate(samples))
    if all_bad and (not skip_bad or not usable):
        raise refuse_bad_files(listing, all_bad, len(samples) - len(bad) if usable else 0)
    if bad:
        keep = np.ones(len(samples), bool)
        keep[list(bad)] = False
        samples = list(compress(samples, keep))
        files = {name: own.only(keep[: len(own.kinds)]) for name, own in files.items()}
        fingerprints = None if fingerprints is None else fingerprints[keep]
    if counts:
        files["mask"] = replace(files["mask"], mask_counts=counts)
    return Survey(
        samples=samples,
        files=files,
        scales=scales,
        masks=masks if counts else None,
        alignment=alignment,
        box_changes=box_changes,
        bad=all_bad,
        fingerprints=fingerprints,
    )


def _mark_rare_depths(images: list[Content], files: Files, bad: dict[int, list[BadFile]]) -> None:
    """Adds to `bad` the few images whose bit depth is not that of all the others. Many stop the build later."""
    counts = Counter[str]()
    for header, count in files.counts():
        counts[header.stored_dtype] += count
    if not counts or (usual := counts.most_common(1)[0])[1] < _USUAL_DEPTH_SHARE * len(images):
        return
    for index in np.flatnonzero(files.each(lambda header: header.stored_dtype != usual[0])).tolist():
        if index not in bad:
            reason = f"it is {files.header(index).dtype}, and nearly all other images are {usual[0]}"
            bad[index].append(BadFile(path_of(images[index]), reason))


def _fingerprints(
    images: list[Content],
    files: Files,
    earlier: CheckedFiles,
    bad: dict[int, list[BadFile]],
    workers: Workers,
    progress: Progress,
) -> Array:
    """Fingerprints the image of each good sample, and adds failures to `bad`."""
    fingerprints, done = earlier.fingerprints_of(files.digests)
    done[list(bad)] = True
    indices = np.flatnonzero(~done)
    with progress("Comparing", len(indices), "image") as advance:
        failures = read_fingerprints(images, files, indices, fingerprints, workers, advance)
    files.checked[:] = True
    for index, reason in failures.items():
        bad[index].append(BadFile(path_of(images[index]), reason))
    return fingerprints


def _read_pixels(
    samples: list[Sample],
    files: dict[str, Files],
    bad: dict[int, list[BadFile]],
    workers: Workers,
    progress: Progress,
    names: list[str],
) -> tuple[MaskSurvey, list[bytes]]:
    """Checks these pictures of each good sample, and adds failures to `bad`. Returns the masks' values."""
    masks, counts = MaskSurvey(), list[bytes]()
    unread = {name: padded(~files[name].checked | (name == "mask"), len(samples)) for name in names}
    indices = [index for index in np.flatnonzero(np.any(list(unread.values()), 0)).tolist() if index not in bad]
    if not indices:
        return masks, counts
    work = np.sum(
        [padded(files[name].each(lambda header: 2 * header.decoded_bytes), len(samples))[indices] for name in names],
        axis=0,
    )
    jobs = (
        (
            [{name: samples[index].picture(name) for name in names if unread[name][index]} for index in indices[cut]],
            2 * int(work[cut].max()),
        )
        for cut in cut_batches(work // 4)
    )
    results = chain.from_iterable(workers.map(_read_batch, jobs, lambda job: job[1]))
    with progress("Reading masks" if names == ["mask"] else "Checking", len(indices), "image") as advance:
        for index, result in zip(indices, results, strict=True):
            if isinstance(result, BadFile):
                bad[index].append(result)
            elif result:
                masks.add(result, samples[index].path_of("mask"))
                counts.append(array("q", result.keys + result.counted.pixels).tobytes())
            advance(1)
    for name in names:
        files[name].checked[:] = True
    return masks, counts


def _read_batch(job: tuple[list[dict[str, Content]], int]) -> list[BadFile | MaskSummary | None]:
    return list(map(_read_sample, job[0]))


def _read_sample(pictures: dict[str, Content]) -> BadFile | MaskSummary | None:
    summary = None
    for name, picture in pictures.items():
        try:
            data = read_file(picture)
            header = probe(data)
            if name == "mask":
                summary = summarize_mask(read_mask_file(data, header), header.lossy)
            else:
                check(data, header)
        except BadImage as error:
            return BadFile(path_of(picture), str(error))
    return summary
