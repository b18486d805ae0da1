"""A surveyed source with every dataset-wide decision made: all that writing or reading it needs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tfrec_cli.builder.encoder import ExampleEncoder, WorkBatch
from tfrec_cli.builder.encoding import ImageEncoding, choose_encoding
from tfrec_cli.builder.mask_encoding import MaskEncoding
from tfrec_cli.builder.options import BuildOptions
from tfrec_cli.builder.splits import assign_splits, identical_files
from tfrec_cli.builder.survey import Survey
from tfrec_cli.classes.table import NO_LABEL
from tfrec_cli.dataset.layouts import LAYOUTS, TILE_X, TILE_Y, stored_label
from tfrec_cli.errors import DataError
from tfrec_cli.images.header import Array
from tfrec_cli.masks.options import MaskOptions
from tfrec_cli.masks.rules import MaskMeaning, decide_masks
from tfrec_cli.schema.feature import Feature, Scalar
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.writer.chunks import cut_batches

_SPLIT_ORDER = {"train": 0, "val": 1, "test": 2}


@dataclass(frozen=True, kw_only=True)
class BuildPlan:
    listing: SourceListing
    survey: Survey
    options: BuildOptions
    schema: Schema
    encoder: ExampleEncoder
    masks: MaskMeaning | None
    splits: dict[str, Array]  # the samples of each, by their index in the survey, in source order
    identical: list[list[int]]

    @cached_property
    def records_each(self) -> Array:
        """How many records each sample gives."""
        return self.survey.images.each(lambda header: len(self.encoder.tiles(header)))

    @cached_property
    def work(self) -> Array:
        """About how many bytes a worker goes through for each sample."""
        files, encodings = self.survey.files, self.encoder.encodings
        return np.asarray(sum(own.sizes + own.each(encodings[name].working_bytes) for name, own in files.items()))

    def split_schema(self, split: str) -> Schema:
        """Returns the schema with the picture sizes of one split."""
        files = {name: own.only(self.splits[split]) for name, own in self.survey.files.items()}
        sizes = {
            name: own.feature(name, files[name], files["image"]).size for name, own in self.encoder.encodings.items()
        }
        return self.schema.with_features(
            **{name: replace(self.schema.pictures[name], size=sizes[name]) for name in sizes}
        )

    def batch(self, indices: Array) -> WorkBatch:
        samples = [self.survey.samples[index] for index in indices.tolist()]
        files = [
            [[sample.path_of(name) for sample in samples], *own.columns(indices)]
            for name, own in self.survey.files.items()
        ]
        # A picture is in memory about four times: decoded, converted, encoded and framed.
        return WorkBatch([sample.values for sample in samples], files, 4 * int(self.work[indices].sum()))

    def batches(self, indices: Array) -> Iterator[WorkBatch]:
        return (self.batch(indices[cut]) for cut in cut_batches(self.work[indices]))


def plan_build(listing: SourceListing, survey: Survey, options: BuildOptions) -> BuildPlan:
    layout, samples = options.pixels.layout, survey.samples
    if lacking := [name for name in survey.files if name not in LAYOUTS[layout].features]:
        raise DataError(
            f"The {layout} layout has no key for a {lacking[0]} image. Use the default layout for this data."
        )
    label = None
    if listing.classes and listing.task in ("classification", "multilabel"):
        label = stored_label(layout, listing.task == "multilabel", listing.classes.names)

    def choose(name: str) -> ImageEncoding:
        paths, jpeg_only = [sample.path_of(name) for sample in samples], layout == "tf-models" and label is not None
        return choose_encoding(
            survey.files[name], paths, options.pixels, scale=survey.scales[name], jpeg_only=jpeg_only
        )

    image = choose("image")
    masks = decide_masks(survey.masks, options.masks, listing.classes, _pads(survey, image)) if survey.masks else None
    if not masks and options.masks != MaskOptions():
        raise DataError(
            f"Mask options were given, but the source was read as {listing.layout}. Add --masks, or leave them out."
        )
    encodings: dict[str, ImageEncoding | MaskEncoding] = {"image": image}
    for name in listing.pictures[1:]:
        encodings[name] = MaskEncoding(masks, image) if masks and name == "mask" else choose(name)
    pictures = {name: own.feature(name, survey.files[name], survey.images) for name, own in encodings.items()}
    schema = Schema(dict(pictures), "tfrec").with_features(label=label, filename=LAYOUTS[layout].features["filename"])
    if layout == "tf-models":
        _check_tf_models(schema)
    identical = identical_files(survey.images)
    names = np.array(assign_splits(samples, identical, options.ordering, listing.root), object)
    order = sorted(set(names), key=lambda name: (_SPLIT_ORDER.get(name, len(_SPLIT_ORDER)), name))
    return BuildPlan(
        listing=listing,
        survey=survey,
        options=options,
        schema=schema,
        encoder=_encoder(listing.root, schema, image, encodings),
        masks=masks,
        splits={name: np.flatnonzero(names == name) for name in order},
        identical=identical,
    )


def _encoder(
    root: str, schema: Schema, image: ImageEncoding, encodings: dict[str, ImageEncoding | MaskEncoding]
) -> ExampleEncoder:
    """Every record has the layout's `label` key, so one without a single label gets -1 there."""
    features: dict[str, Feature] = {"tile_y": TILE_Y, "tile_x": TILE_X} if image.options.tile else {}
    features |= schema.pictures
    key, constants = LAYOUTS[image.options.layout].features["label"].key, {}
    if schema.label is None or schema.label.key != key:
        features["no label"], constants["no label"] = Scalar(key=key), NO_LABEL
    features |= schema.features
    return ExampleEncoder(root=root, image=image, encodings=encodings, features=features, constants=constants)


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
