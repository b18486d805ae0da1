"""Parses one payload as a tf.train.Example or SequenceExample."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from tfrec_cli.tfrecord.messages import message

Kind = Literal["example", "sequence_example", "other"]
FeatureType = Literal["bytes", "int64", "float"]


class Values(NamedTuple):
    type: FeatureType
    values: Sequence[Any]


class Example(NamedTuple):
    """A feature that has no type has no values either, and is left out."""

    kind: Kind
    features: dict[str, Values]  # a SequenceExample's context
    lists: dict[str, list[Values]]  # a SequenceExample's feature lists

    def all(self, key: str | None) -> Sequence[Any]:
        """Returns the values under `key`; none if the record lacks it."""
        return self.features[key].values if key in self.features else ()

    def first(self, key: str | None) -> Any:
        values = self.all(key)
        return values[0] if values else None


def parse_example(payload: bytes) -> Example:
    """Never raises: a payload that is neither message has the kind "other" and no features."""
    try:
        record = message("Record").FromString(payload)
        # Protobuf accepts most other messages too, by setting aside the fields that it does not know.
        if len(UnknownFieldSet(record)) or len(UnknownFieldSet(record.features)):
            raise DecodeError
        features = {}
        for entry in record.features.entries:
            key = entry.key.decode()
            if values := typed_values(entry.value):
                features[key] = values
            elif len(UnknownFieldSet(entry.value)) or not (entry.HasField("value") or key.isprintable()):
                raise DecodeError
        if not record.HasField("lists"):
            if payload and not record.features.entries and payload != b"\n\x00":
                raise DecodeError
            return Example("example", features, {})
        if len(UnknownFieldSet(record.lists)):
            raise DecodeError
        lists = {}
        for entry in record.lists.entries:
            if not entry.HasField("value"):
                raise DecodeError
            lists[entry.key.decode()] = [values for step in entry.value.steps if (values := typed_values(step))]
        return Example("sequence_example", features, lists)
    except (DecodeError, UnicodeDecodeError):
        return Example("other", {}, {})


def typed_values(feature: Any) -> Values | None:
    fields = feature.ListFields()
    return Values(fields[0][0].name, fields[0][1].value) if fields else None


def as_text(value: object) -> str:
    """Returns a stored name or label as text."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
