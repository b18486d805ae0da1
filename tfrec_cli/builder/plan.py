"""A surveyed source with every dataset-wide decision made: all that writing or reading it needs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from tfrec_cli.builder.encoder import ExampleEncoder, WorkBatch
from tfrec_cli.builder.encoding import ImageEncoding, choose_encoding
from tfrec_cli.builder.options import BuildOptions
from tfrec_cli.builder.splits import assign_splits, identical_files
from tfrec_cli.builder.survey import Survey
from tfrec_cli.errors import DataError
from tfrec_cli.images.header import Array, Header
from tfrec_cli.masks.rules import MaskMeaning, decide_masks
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.writer.chunks import cut_batches

_SPLIT_ORDER = {"train": 0, "val": 1, "test": 2}


@dataclass(frozen=True, kw_only=True)
class BuildPlan:
    found: SourceListing
    survey: Survey
    options: BuildOptions
    encoder: ExampleEncoder
    masks: MaskMeaning | None
    splits: dict[str, Array]  # the samples of each, by their place in the survey, in source order
    identical: list[list[int]]

    @property
    def classes(self) -> list[str] | None:
        if self.masks:
            return self.masks.classes
        return list(self.found.classes.names) if self.found.classes else None

    @cached_property
    def records_each(self) -> Array:
        """How many records each sample gives."""
        return self.survey.images.each(lambda header: len(self.encoder.corners(self.encoder.image.size(header))))

    @cached_property
    def work(self) -> Array:
        """About how many bytes a worker goes through for each sample."""
        survey, encoder = self.survey, self.encoder
        work = survey.images.sizes + survey.images.each(lambda header: _decoded_bytes(header, encoder.image))
        if survey.partners:
            each = survey.partners.each(
                lambda h: _decoded_bytes(h, encoder.target) if encoder.target else h.decoded_bytes
            )
            work += survey.partners.sizes + each
        return np.asarray(work)

    def batch(self, indices: Array) -> WorkBatch:
        survey, places = self.survey, indices.tolist()
        samples = [survey.samples[index] for index in places]
        columns: list[list[Any]] = [[sample.path for sample in samples], [sample.label for sample in samples]]
        columns += survey.images.digests_and_headers(indices)
        if survey.partners:
            columns += [[sample.partner for sample in samples], *survey.partners.digests_and_headers(indices)]
        if survey.mask_counts:
            columns.append([survey.mask_counts[index] for index in places])
        # A picture stands in memory about four times: decoded, converted, encoded and framed.
        return WorkBatch(columns, 4 * int(self.work[indices].sum()))

    def batches(self, indices: Array) -> Iterator[WorkBatch]:
        return (self.batch(indices[cut]) for cut in cut_batches(self.work[indices]))


def _decoded_bytes(header: Header, storing: ImageEncoding) -> int:
    if storing.keeps(header):
        return header.decoded_bytes if header.decoded_bytes > 10**7 else 0  # a check of a huge file holds its rows
    height, width = storing.size(header)
    return max(header.decoded_bytes, height * width * storing.channels * np.dtype(storing.dtype).itemsize)


def decide(found: SourceListing, survey: Survey, options: BuildOptions) -> BuildPlan:
    pixels, samples = options.pixels, survey.samples
    tf_models = pixels.layout == "tf-models"
    labelled = found.task in ("classification", "multilabel")
    image = choose_encoding(
        survey.images, [sample.path for sample in samples], pixels, jpeg_only=tf_models and labelled
    )
    target = masks = None
    if survey.masks:
        masks = decide_masks(survey.masks, options.masks, found.classes, _pads(survey, image))
    elif survey.partners:
        paths = [cast(str, sample.partner) for sample in samples]
        target = choose_encoding(survey.partners, paths, pixels, scale=survey.target_scale)
    if not masks and options.masks != type(options.masks)():
        raise DataError(
            f"Mask options were given, but the source was read as {found.layout}. Add --masks, or leave them out."
        )
    encoder = ExampleEncoder(
        root=found.root,
        image=image,
        target=target,
        mask=masks.rule if masks else None,
        mask_fill=(masks and masks.fill) or 0,
        label_names=found.classes.names if tf_models and labelled and found.classes else (),
    )
    if tf_models:
        _check_tf_models(encoder)
    identical = identical_files(survey.images)
    names = assign_splits(samples, identical, options.ordering, found.root)
    order = sorted(Counter(names), key=lambda name: (_SPLIT_ORDER.get(name, 3), name))
    column = np.array(names, object)
    splits = {name: np.flatnonzero(column == name) for name in order}
    return BuildPlan(
        found=found,
        survey=survey,
        options=options,
        encoder=encoder,
        masks=masks,
        splits=splits,
        identical=identical,
    )


def _pads(survey: Survey, image: ImageEncoding) -> bool:
    tile = image.options.tile or (0, 0)
    return any(
        ((where := image.placement(header)) and where.pads) or any(np.less(image.size(header), tile))
        for header in survey.images.headers
    )


def _check_tf_models(encoder: ExampleEncoder) -> None:
    """Their decoders read 8-bit image files and 8-bit masks, and would cut anything wider without a word."""
    problem = None
    if encoder.target:
        problem = "has no key for a target image"
    elif encoder.image.encoding == "raw" or encoder.image.dtype != "uint8":
        problem = "holds only 8-bit JPEG and PNG images"
    elif encoder.mask and encoder.mask.dtype != "uint8":
        problem = "holds at most 255 mask classes"
    if problem:
        raise DataError(f"The tf-models layout {problem}. Use the default layout for this data.")
