"""Finds the features that a caller names: by their name, or by any key of the records."""

from collections.abc import Callable, Iterable

from tfrec_cli.dataset.infer.roles import holds_masks, picture_beside
from tfrec_cli.dataset.infer.sample import RecordSample
from tfrec_cli.errors import OptionError
from tfrec_cli.schema.feature import Feature, Scalar, Text
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.spelling import spell_call
from tfrec_cli.text import format_list, printable


def with_named(schema: Schema, names: Iterable[str], take_sample: Callable[[], RecordSample]) -> Schema:
    """Returns the schema with a feature for each name that it does not know yet."""
    if not (unknown := [name for name in names if schema.name_of(name) is None]):
        return schema
    sample = take_sample()
    # tfrec's own records say "no label" as -1, which must not be taken for one.
    keys = [key for key in sample.types if (schema.origin, key) != ("tfrec", "label") and not schema.name_of(key)]
    if absent := [name for name in unknown if name not in keys]:
        raise OptionError(
            f"these records have no feature {printable(repr(absent[0]))}. "
            f"They have: {format_list([*schema.features, *keys], 40)}."
            + ("" if schema.predicted else " They are unlabelled, so pass y=None.")
        )
    return schema.with_features(**{key: _feature(sample, key, schema) for key in unknown})


def _feature(sample: RecordSample, key: str, schema: Schema) -> Feature:
    kind, lengths = sample.types[key], sample.lengths(key)
    if picture := picture_beside(sample, key, schema.image):
        return Mask.of(picture) if holds_masks(sample, picture, floats=True) else picture
    if len(lengths) > 1 or 0 in lengths or (kind == "bytes" and lengths != {1}):
        raise OptionError(
            f"{printable(key)} has from {min(lengths)} to {max(lengths)} values in a record, so it makes no tensor of "
            f"one shape. {spell_call('inspect', 'code')} gives a script that parses it."
        )
    return Text(key=key) if kind == "bytes" else Scalar(key=key, type=kind, width=max(lengths - {1}, default=None))
