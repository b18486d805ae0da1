"""Recovers the schema of tfrec's own records when their manifest is lost. The records store all that is needed."""

from contextlib import suppress
from dataclasses import replace

import msgspec

from tfrec_cli.classes.table import NO_LABEL
from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.dataset.infer.sample import RecordSample, take_sample
from tfrec_cli.dataset.layouts import (
    LAYOUTS,
    are_default_keys,
    column_key,
    column_name,
    picture_keys,
    stored_boxes,
    stored_label,
    stored_picture,
)
from tfrec_cli.dataset.manifest import ImageSummary
from tfrec_cli.images.header import BadImage
from tfrec_cli.schema.feature import Feature, column_feature
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.schema.sizes import SizeRange
from tfrec_cli.schema.storage import ITEM_BYTES
from tfrec_cli.tfrecord.example import Example, as_text


def own_schema(sample: RecordSample, everything: RecordSet) -> Schema | None:
    """Returns None for other people's records. All splits count, since one may hold only grey files."""
    if not sample.examples or not all(are_default_keys(example.features) for example in sample.examples):
        return None
    layout, examples = LAYOUTS["default"], sample.examples + take_sample(everything).examples
    names = [key.removesuffix("_raw") for key in sample.examples[0].features if key.endswith("_raw")]
    schema = Schema({}, "tfrec", exact=False).with_features(**{name: _picture(name, examples) for name in names})
    multi = layout.features["labels"].key in sample.types
    labelled = multi or any(each.first("label") != NO_LABEL for each in sample.examples)
    label = stored_label("default", multi, None) if labelled else None
    boxes = stored_boxes("default", None) if layout.features["boxes"].key in sample.types else None
    mask = schema.mask and replace(schema.mask, ignore_value=_ignore_value(schema.mask, everything))
    # A regression's answers stand just before `label`, and other columns just after it.
    columns, answers = dict[str, Feature](), tuple[str, ...]()
    for key in sample.examples[0].features:
        name, kind = column_name(key, schema.inputs), sample.types[key]
        if key == "label":
            answers = tuple(columns)
        elif column_key(name, schema.inputs) == key:
            columns[name] = column_feature(key, "text" if kind == "bytes" else kind)
    schema = replace(schema, answers=answers)
    schema = schema.with_features(mask=mask, label=label, boxes=boxes, **columns, filename=layout.features["filename"])
    return schema if schema.image else None


def _picture(name: str, examples: list[Example]) -> Image | None:
    keys = picture_keys("default", name)
    examples = [example for example in examples if example.all(keys.key)]
    formats, dtypes = ({as_text(each.first(key)) for each in examples} for key in (keys.format_key, keys.dtype_key))
    sizes = {(each.first(keys.height_key), each.first(keys.width_key)) for each in examples}
    depths = {each.first(keys.depth_key) or 1 for each in examples}
    try:
        summary = {"channels": max(depths), "dtype": min(dtypes), "formats": sorted(formats), "depths": sorted(depths)}
        return stored_picture("default", name, msgspec.convert(summary | {"size": SizeRange.of(sizes)}, ImageSummary))
    except (
        TypeError,
        ValueError,
        msgspec.ValidationError,
    ):  # there is no such picture, or someone else has used our keys
        return None


def _ignore_value(mask: Mask, records: RecordSet) -> int | None:
    """Returns the largest value of the masks' type if any mask has it: a build stores no class there."""
    top: int = 256 ** ITEM_BYTES[mask.dtype] - 1
    for _, example in records.examples():
        with suppress(BadImage):
            if mask.decode(example).max() == top:
                return top
    return None
