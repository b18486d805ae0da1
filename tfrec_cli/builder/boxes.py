"""Puts each sample's boxes or outlines on its upright picture."""

from collections import Counter
from dataclasses import replace

from tfrec_cli.builder.alignment import Alignment, decide_alignment
from tfrec_cli.builder.files import Files
from tfrec_cli.images.header import BadImage
from tfrec_cli.schema.boxes import Objects
from tfrec_cli.sources.annotations.annotation import Annotation, PaintedMask
from tfrec_cli.sources.samples import BadFile, Sample, SourceListing


def align_annotations(
    listing: SourceListing, images: Files, bad: dict[int, list[BadFile]]
) -> tuple[list[Sample], Alignment]:
    """Returns the samples, with annotations that follow their set where their size fits a turned picture either way."""
    samples = list(listing.samples)
    turned: dict[bool | None, list[int]] = {True: [], False: [], None: []}
    for index, sample in enumerate(samples):
        if index not in bad and (header := images.header(index)).orientation != 1 and (drawn := _annotation(sample)):
            shown = drawn.drawn_on_stored(header)
            if drawn.objects or shown is not None:
                turned[shown].append(index)
    alignment = decide_alignment(listing, turned, bad, "annotation")
    for index in turned[None] if alignment.on_stored else ():
        samples[index] = _on_stored(samples[index])
    return samples, Alignment(warnings=alignment.warnings)  # painted masks come upright, so none is turned again


def _annotation(sample: Sample) -> Annotation | None:
    return sample.values["mask"].annotation if "mask" in sample.values else sample.values.get("boxes")


def _on_stored(sample: Sample) -> Sample:
    values = dict(sample.values)
    if mask := values.get("mask"):
        values["mask"] = PaintedMask(mask.path, mask.parts, replace(mask.annotation, on_stored=True), mask.dtype)
    else:
        values["boxes"] = replace(values["boxes"], on_stored=True)
    return sample.replace(values=values)


def place_boxes(
    samples: list[Sample], images: Files, bad: dict[int, list[BadFile]]
) -> tuple[list[Sample], Counter[str]]:
    """Returns the samples with their Objects, and what was clipped or dropped. Adds those that do not fit to `bad`."""
    placed, changes = list(samples), Counter[str]()
    for index, sample in enumerate(samples):
        if "boxes" not in sample.values or index in bad:
            continue
        try:
            corners, labels, crowds, dropped = sample.values["boxes"].place(images.header(index))
        except BadImage as error:
            bad[index].append(BadFile(sample.path, str(error)))
            continue
        objects = Objects(corners.astype("<f4").tobytes(), tuple(labels.tolist()), tuple(crowds.tolist()))
        placed[index] = sample.replace(values={**sample.values, "boxes": objects})
        changes.update(dropped)
    return placed, changes
