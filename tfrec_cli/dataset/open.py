"""Opens anyone's records. The schema is from the manifests if tfrec built them, and otherwise from their content."""

from dataclasses import replace
from functools import reduce

from tfrec_cli import fs
from tfrec_cli.dataset.files import RecordSet, combining
from tfrec_cli.dataset.infer.bands import bands_advice, find_bands
from tfrec_cli.dataset.infer.classes import with_classes
from tfrec_cli.dataset.infer.labels import describe_label
from tfrec_cli.dataset.infer.own import own_schema
from tfrec_cli.dataset.infer.roles import check_keys, image_keys, infer_schema, shape_advice, shapes_text
from tfrec_cli.dataset.infer.sample import RecordSample, take_sample
from tfrec_cli.dataset.infer.side_files import is_tfds, mixer_patch
from tfrec_cli.dataset.layouts import manifest_schema
from tfrec_cli.dataset.manifest import MANIFEST_NAME, Manifest, find_manifest
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.dataset.splits import Splits
from tfrec_cli.errors import DataError
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, printable


def open_records(
    everything: RecordSet, split: Splits, given: Overrides, labelled: bool = False
) -> tuple[RecordSet, Schema]:
    """Returns the files of `split`, or else of all splits or all `labelled` ones, and their schema.

    A set with a file that is missing, has the wrong size or holds no records is refused.
    """
    if labelled and split is None:
        everything = everything.labelled()
    records = everything.select(split)
    records.check_whole()
    return records, find_schema(everything, split, given)


def find_schema(everything: RecordSet, split: Splits, given: Overrides) -> Schema:
    """Returns the schema of one split, or of all. Class ids are those of `everything`, so that splits agree."""
    records = everything.select(split)
    known = built_schema(records)
    if known and given == Overrides():
        return known
    sample = take_sample(records)
    if known is None and (known := own_schema(sample, everything)):
        known = with_classes(known, records, everything, sample)
    if known:
        schema = _overridden(known, sample, given)
    else:
        schema = with_classes(_inferred(sample, given, records), records, everything, sample)
        if not records.manifests and records.files and is_tfds(fs.parent(records.files[0].path)):
            schema = replace(schema, origin="TFDS")
    if known and schema.label and schema.label.type == "bytes":
        schema = with_classes(schema, records, everything, sample)
    if schema.mask and not schema.mask.plain:
        from tfrec_cli.dataset.infer.masks import with_mask_meaning

        schema = with_mask_meaning(schema, sample, everything)
    return schema


def _inferred(sample: RecordSample, given: Overrides, records: RecordSet) -> Schema:
    """Infers the schema. Bands take their shape from a mixer file, and are offered if no image is found."""
    patch = mixer_patch(records.files[0].path) if records.files and "float" in sample.types.values() else None
    bands, named = find_bands(sample, patch), image_keys(given, sample)
    if patch and named and not given.shape and all(sample.lengths(key) == {patch[0] * patch[1]} for key in named):
        given = replace(given, shape=patch)
    schema = infer_schema(sample, given)
    return schema if schema.image else replace(schema, likely_bands=bands)


def readable_image(schema: Schema, where: str = "the records") -> Image:
    """Returns the image, and refuses records that have none or do not say its shape."""
    if schema.image is None and schema.likely_bands:
        raise DataError(f"No image was found in {where}. {bands_advice(schema.likely_bands)}")
    if schema.image is None:
        raise DataError(
            f"No image was found in {where}. If tfrec inspect shows no image key, name one with {spell('image_key')}."
        )
    if not schema.image.has_shape:
        raise DataError(f"In {where}, {shape_advice(schema.image)}")
    return schema.image


def shape_warnings(schema: Schema) -> list[str]:
    """Returns a warning if the image's shape is a guess."""
    if not (schema.image and (guess := shapes_text(schema.image.likely_shapes[:1]))):
        return []
    return [
        f"The records store no shape for {printable(schema.image.key)}, so {guess} was guessed from the pixels. "
        f"Check it with tfrec preview, and pass {spell('shape', guess)}."
    ]


def built_schema(records: RecordSet) -> Schema | None:
    """Returns None unless the manifests of builds describe every file."""
    manifests = records.manifests.values()
    if not all(file.expected for file in records.files) or any(each.layout == "foreign" for each in manifests):
        return None
    schemas = [manifest_schema(each, split) for each in manifests for split in records.splits if split in each.splits]
    with combining(records.manifests):
        schema = reduce(Schema.merge, schemas) if schemas else None
    for name in records.unlabelled & set(records.splits):
        if any(each.splits[name].is_labelled for each in manifests if name in each.splits):
            raise DataError(
                f"The split {name} has labels in only some of {format_list(records.manifests)}. Use them apart."
            )
    return schema.unlabelled() if schema and records.unlabelled >= set(records.splits) else schema


def _overridden(schema: Schema, sample: RecordSample, given: Overrides) -> Schema:
    """Changes only the parts of one of our own schemas that the user names."""
    check_keys(given, sample)
    by_key = {picture.key: picture for picture in schema.pictures.values()}
    if given.image_key or given.shape:
        own = None if given.shape else by_key.get(given.image_key or "")
        image = infer_schema(sample, given).image if own is None or isinstance(own, Mask) else own
        same = {name: None for name, each in schema.pictures.items() if image and each.key == image.key}
        schema = schema.with_features(**same | {"image": image})
    if given.mask_key and not isinstance(by_key.get(given.mask_key), Mask):
        schema = schema.with_features(mask=infer_schema(sample, given).mask, target=None)
    if given.label_key in (None, "label", schema.label and schema.label.key):
        return schema
    return schema.with_features(label=describe_label(sample, given.label_key), mask=None, target=None)


def info(dataset: fs.PathLike) -> Manifest:
    """Returns classes, splits, counts and sizes of a folder that tfrec wrote. Needs no TensorFlow."""
    folder = fs.as_path(dataset)
    manifest = find_manifest(folder)
    if manifest is None:
        raise DataError(
            f"{printable(folder)} has no {MANIFEST_NAME}, so it is not a finished tfrec dataset. "
            "Build it, or use tfrec.inspect on shards that something else wrote."
        )
    return manifest
