"""A surveyed source with every dataset-wide decision made: all that writing or reading it needs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tfrec_cli.builder.earlier import EarlierSplits
from tfrec_cli.builder.encoder import SKIPPED, ExampleEncoder, WorkBatch
from tfrec_cli.builder.encoding import ImageEncoding, choose_encoding
from tfrec_cli.builder.findings import Copies, Duplicates, file_warnings
from tfrec_cli.builder.leaks import LEFT_OUT, Leaks
from tfrec_cli.builder.mask_encoding import MaskEncoding
from tfrec_cli.builder.options import BuildOptions
from tfrec_cli.builder.splits import assign_splits
from tfrec_cli.builder.survey import Survey, padded
from tfrec_cli.classes.table import NO_LABEL
from tfrec_cli.dataset.layouts import (
    INTERNAL,
    LAYOUTS,
    SOURCE_ID,
    TILE_X,
    TILE_Y,
    column_key,
    stored_boxes,
    stored_label,
)
from tfrec_cli.dataset.manifest import BOXES_EACH
from tfrec_cli.errors import DataError, Doubt
from tfrec_cli.images.header import Array
from tfrec_cli.masks.options import MaskOptions
from tfrec_cli.masks.rules import MaskMeaning, decide_masks, working_ways
from tfrec_cli.masks.stats import MaskSurvey
from tfrec_cli.schema.feature import Counts, Feature, Record, Scalar, column_feature
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.sources.samples import SourceListing, paths_of, pictures_of
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, plural
from tfrec_cli.writer.chunks import cut_batches

_SPLIT_ORDER = {"train": 0, "val": 1, "test": 2}
_NO_LABEL_NAME = INTERNAL + "no label"


@dataclass(frozen=True, kw_only=True)
class BuildPlan:
    listing: SourceListing
    survey: Survey
    options: BuildOptions
    schema: Schema
    encoder: ExampleEncoder
    masks: MaskMeaning | None
    splits: dict[str, Array]  # the samples of each, by their index in the survey, in source order
    leaks: Leaks
    identical: list[Duplicates]
    near_identical: list[Duplicates]
    side_files: dict[str, bytes]
    notes: list[str]
    warnings: list[str]

    @cached_property
    def written(self) -> Array:
        """The samples of all splits, in source order. The survey also has those that were left out."""
        return np.sort(np.concatenate(list(self.splits.values())))

    @property
    def records(self) -> int:
        return int(self.records_each[self.written].sum())

    @cached_property
    def records_each(self) -> Array:
        """How many records each sample gives."""
        counts = self.survey.images.each(lambda header: len(self.encoder.tiling(header)))
        for index, sample in enumerate(self.survey.samples) if self.options.inputs.skip_empty else ():
            counts[index] -= len(sample.values.get(SKIPPED, ()))
        return counts

    @cached_property
    def work(self) -> Array:
        """About how many bytes a worker goes through for each sample."""
        files, encodings = self.survey.files, self.encoder.encodings
        each = (own.sizes + own.each(encodings[name].working_bytes) for name, own in files.items())
        return np.asarray(sum(padded(own, len(self.survey.samples)) for own in each))

    @cached_property
    def box_counts(self) -> dict[str, Counts]:
        """The classes and the numbers of the boxes that each labelled split will store."""
        boxes, found = self.schema.boxes, {}
        for split, indices in self.splits.items() if boxes else ():
            if boxes and split not in self.listing.unlabelled:
                counts = found[split] = Counts()
                for item in (item for batch in self.batches(indices) for item in batch.items()):
                    for objects in self.encoder.each_record(item, "boxes"):
                        counts["label"].update(objects.labels)
                        counts[BOXES_EACH][objects.crowds.count(False)] += 1
        return found

    def split_schema(self, split: str) -> Schema:
        """Returns the schema with the picture sizes of one split."""
        schema = self.schema.unlabelled() if split in self.listing.unlabelled else self.schema
        if schema.boxes:
            most = max(count for counts in self.box_counts.values() for count in (1, *counts[BOXES_EACH]))
            schema = schema.with_features(boxes=replace(schema.boxes, most=most))
        files = {name: self.survey.files[name].only(self.splits[split]) for name in schema.pictures}
        sizes = {
            name: self.encoder.encodings[name].feature(name, own, files["image"]).size for name, own in files.items()
        }
        return schema.with_features(**{name: replace(schema.pictures[name], size=sizes[name]) for name in sizes})

    def batch(self, indices: Array) -> WorkBatch:
        samples = [self.survey.samples[index] for index in indices.tolist()]
        files = [
            [pictures_of(samples, name), *own.columns(indices)]
            for name, own in self.survey.files.items()
            if indices[0] < len(own.kinds)
        ]
        # A picture is in memory about four times: decoded, converted, encoded and framed.
        return WorkBatch([sample.values for sample in samples], files, 4 * int(self.work[indices].sum()))

    def batches(self, indices: Array, times_longer: int = 1) -> Iterator[WorkBatch]:
        for cut in cut_batches(self.work[indices] // times_longer):
            yield self.batch(indices[cut])


def plan_build(listing: SourceListing, survey: Survey, options: BuildOptions, earlier: EarlierSplits) -> BuildPlan:
    layout, samples = options.pixels.layout, survey.samples
    if lacking := [name for name in survey.files if name not in LAYOUTS[layout].features and layout != "default"]:
        raise DataError(
            f"The {layout} layout has no key for a {lacking[0]} image. Use the default layout for this data."
        )
    classes = listing.classes.names if listing.classes else ()
    label = stored_label(layout, listing.multilabel, classes) if listing.classes and not listing.has_boxes else None
    boxes = stored_boxes(layout, classes) if listing.has_boxes else None

    def choose(name: str) -> ImageEncoding:
        paths, pixels = paths_of(samples, name), options.pixels
        if name in listing.further:  # it may be a measurement, so it keeps its channels and is never made lossy
            pixels = replace(pixels, channels=None, encoding="auto" if pixels.encoding == "jpeg" else pixels.encoding)
        jpeg_only = layout == "tf-models" and label is not None
        return choose_encoding(survey.files[name], paths, pixels, scale=survey.scales[name], jpeg_only=jpeg_only)

    image = choose("image")
    masks = _mask_meaning(listing, survey.masks, options.masks, _pads(survey, image)) if survey.masks else None
    if not masks and options.masks != MaskOptions():
        raise DataError(
            f"Mask options were given, but the source was read as {listing.layout}. Add {spell('masks')}, or leave "
            "them out."
        )
    encodings: dict[str, ImageEncoding | MaskEncoding] = {"image": image}
    for name in listing.all_pictures[1:]:
        encodings[name] = MaskEncoding(masks, image, survey.alignment) if masks and name == "mask" else choose(name)
    pictures = {name: own.feature(name, *survey.with_images(name)) for name, own in encodings.items()}
    answers = {name: Scalar(key=column_key(name, listing.further), type="float") for name in listing.answers}
    columns = {name: column_feature(column_key(name, listing.further), kind) for name, kind in listing.columns.items()}
    schema = Schema({**pictures, **answers}, "tfrec", answers=listing.answers).with_features(
        label=label, boxes=boxes, **columns, filename=LAYOUTS[layout].features["filename"]
    )
    if layout == "tf-models":
        _check_tf_models(schema)
    copies = Copies(listing, survey)
    assigned = assign_splits(listing, survey, copies, options.ordering, earlier)
    identical, near_identical = copies.describe(assigned.splits)
    names = np.array(assigned.splits, object)
    order = sorted(set(names) - {LEFT_OUT}, key=lambda name: (_SPLIT_ORDER.get(name, len(_SPLIT_ORDER)), name))
    warnings = [*listing.warnings, *(masks.warnings if masks else ()), *survey.alignment.warnings]
    warnings += (message for table in (listing.classes, listing.mask_classes) if table for message in table.warnings)
    trained = {id_ for index in np.flatnonzero(names == "train").data for id_ in samples[index].class_ids}
    if trained and (absent := [name for id_, name in enumerate(classes) if id_ not in trained]):
        warnings.append(f"{plural(len(absent), 'class')} without any record in train: {format_list(absent)}.")
    warnings += (*file_warnings(listing, survey, identical, near_identical), *assigned.warnings)
    warnings += copies.warnings() if options.ordering.split_ratio else ()
    dropped = Counter(leaks=assigned.splits.count(LEFT_OUT))
    return BuildPlan(
        listing=replace(listing, left_out=listing.left_out + dropped),
        survey=survey,
        options=options,
        schema=schema,
        encoder=_encoder(listing, schema, image, encodings),
        masks=masks,
        splits={name: np.flatnonzero(names == name) for name in order},
        leaks=assigned.leaks,
        identical=identical,
        near_identical=near_identical,
        side_files=assigned.side_files,
        notes=[*listing.notes, *assigned.notes],
        warnings=warnings,
    )


def _mask_meaning(listing: SourceListing, masks: MaskSurvey, options: MaskOptions, pads: bool) -> MaskMeaning:
    try:
        return decide_masks(masks, options, listing.mask_classes, pads, listing.kept_mask_classes)
    except Doubt as doubt:
        raise listing.stop(
            doubt.cause, working_ways(doubt, masks, options, listing.mask_classes), ending=doubt.ending
        ) from None


def _encoder(
    listing: SourceListing, schema: Schema, image: ImageEncoding, encodings: dict[str, ImageEncoding | MaskEncoding]
) -> ExampleEncoder:
    """Records have the layout's `label` key, so one without a single label gets -1 there."""
    features: dict[str, Feature] = {"tile_y": TILE_Y, "tile_x": TILE_X} if image.options.tile or listing.tiled else {}
    features |= schema.pictures | {name: schema.features[name] for name in schema.answers}
    key = LAYOUTS[image.options.layout].features["label"].key
    single = schema.label is not None and schema.label.key == key
    constants: Record = {"label": () if schema.label.multi else NO_LABEL} if schema.label else {}
    if schema.boxes and image.options.layout == "tf-models":
        features[SOURCE_ID.key] = SOURCE_ID
    elif not single:
        features[_NO_LABEL_NAME], constants[_NO_LABEL_NAME] = Scalar(key=key), NO_LABEL
    features |= schema.features
    return ExampleEncoder(root=listing.root, image=image, encodings=encodings, features=features, constants=constants)


def _pads(survey: Survey, image: ImageEncoding) -> bool:
    tile = image.options.tile or (0, 0)
    return any(
        ((resize := image.resizing(header)) and resize.pads) or any(np.less(image.size(header), tile))
        for header in survey.images.headers
    )


def _check_tf_models(schema: Schema) -> None:
    """TF Models' decoders read 8-bit image files and 8-bit masks, and would silently truncate anything wider."""
    for picture in schema.pictures.values():
        if picture.storage == "raw" or picture.dtype != "uint8":
            holds = "at most 255 mask classes" if isinstance(picture, Mask) else "only 8-bit JPEG and PNG images"
            raise DataError(f"The tf-models layout holds {holds}. Use the default layout for this data.")
