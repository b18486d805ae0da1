"""The first records of a set, with each value short enough to show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import isfinite
from typing import Any

from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.schema.storage import read_header
from tfrec_cli.text import plural
from tfrec_cli.tfrecord.example import parse_example
from tfrec_cli.tfrecord.scan import intact_records

_MOST_VALUES = 12
_LONGEST_TEXT = 200


@dataclass(frozen=True)
class ListedRecord:
    path: str
    record: int
    bytes: int
    features: dict[str, list[Any]]  # a SequenceExample's lists have one item for each step


def list_records(records: RecordSet, count: int) -> list[ListedRecord]:
    return list(islice(_listed(records), count))


def _listed(records: RecordSet) -> Iterator[ListedRecord]:
    for file in records.files:
        for record, payload in intact_records(file.path):
            example = parse_example(payload)
            features = {key: _cut(feature.values) for key, feature in example.features.items()}
            for key, steps in example.lists.items():
                features[list_name(key, key in features)] = _cut([_cut(step.values) for step in steps])
            yield ListedRecord(file.path, record, len(payload), dict(sorted(features.items())))


def list_name(key: str, also_in_context: bool) -> str:
    return f"{key} (feature list)" if also_in_context else key


def _cut(values: Sequence[Any]) -> list[Any]:
    more = [f"<{len(values) - _MOST_VALUES:,} more>"] if len(values) > _MOST_VALUES else []
    return [*map(shown_value, values[:_MOST_VALUES]), *more]


def shown_value(value: Any) -> Any:
    """Returns short text as it is, other bytes as a description, and floats to float32's precision."""
    if isinstance(value, float):
        return float(f"{value:.7g}") if isfinite(value) else f"<{value}>"  # JSON has no NaN
    if not isinstance(value, bytes):
        return value
    if picture := read_header(value):
        shape = f"{picture.height}×{picture.width}×{picture.channels}"
        return f"<{picture.format} {shape}, {plural(len(value), 'byte')}>"
    text = value[: _LONGEST_TEXT + 1].decode(errors="replace")
    if len(value) > _LONGEST_TEXT or "\ufffd" in text or "\0" in text:
        return f"<{plural(len(value), 'byte')}>"
    return text
