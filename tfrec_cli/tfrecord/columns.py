"""Parses a batch of payloads into one column of values per feature, so that statistics run at C speed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from tfrec_cli.tfrecord.example import FeatureType, Kind, parse_example, typed_values
from tfrec_cli.tfrecord.messages import message

_SMALL = 4096  # bytes; joining longer items costs more in copies than it saves in calls
_EMPTY_LIST = 4  # the most bytes that a feature with no values takes
_BOUNDARY = b"\n\x06\n\x04\n\x00\x12\x00"  # an Example with one feature, whose key and value are empty


class Column(NamedTuple):
    key: str
    type: FeatureType
    in_lists: bool  # a SequenceExample's feature list, all steps together
    rows: Sequence[int]  # the records that have the key
    lengths: Sequence[int] | None  # values in each of them; None if it is always one
    values: Sequence[Any]


class ColumnBatch(NamedTuple):
    size: int
    kinds: Counter[Kind]
    columns: list[Column]

    def column(self, key: str | None, kind: FeatureType) -> Column | None:
        return next((each for each in self.columns if each[:3] == (key, kind, False)), None)

    def lists(self, key: str | None, kind: FeatureType) -> list[Sequence[Any]]:
        """Returns each record's values."""
        found: list[Sequence[Any]] = [()] * self.size
        if column := self.column(key, kind):
            lengths = column.lengths or [1] * len(column.rows)
            for row, length, end in zip(column.rows, lengths, accumulate(lengths), strict=True):
                found[row] = column.values[end - length : end]
        return found

    def firsts(self, key: str | None, kind: FeatureType) -> Sequence[Any]:
        """Returns each record's first value, or None."""
        column = self.column(key, kind)
        if column is None:
            return [None] * self.size
        if column.lengths is None and len(column.rows) == self.size:
            return column.values
        return [values[0] if values else None for values in self.lists(key, kind)]


def to_columns(payloads: Sequence[bytes]) -> ColumnBatch:
    try:
        return _merged(payloads)
    except (DecodeError, ValueError):
        return one_by_one(payloads)


def one_by_one(payloads: Sequence[bytes]) -> ColumnBatch:
    """Parses each payload separately. This is the general path, and the reference for the fast one."""
    kinds: Counter[Kind] = Counter()
    found: dict[tuple[str, FeatureType, bool], list[tuple[int, Sequence[Any]]]] = defaultdict(list)
    for row, payload in enumerate(payloads):
        example = parse_example(payload)
        kinds[example.kind] += 1
        for key, (kind, values) in example.features.items():
            found[key, kind, False].append((row, values))
        for key, steps in example.lists.items():
            for kind in {step.type for step in steps}:
                flat = [value for step in steps if step.type == kind for value in step.values]
                found[key, kind, True].append((row, flat))
    return ColumnBatch(len(payloads), kinds, [_column(*name, parts) for name, parts in found.items()])


def _column(key: str, kind: FeatureType, in_lists: bool, parts: list[tuple[int, Sequence[Any]]]) -> Column:
    rows, lengths = [row for row, _ in parts], [len(values) for _, values in parts]
    if lengths.count(1) == len(lengths):
        return Column(key, kind, in_lists, rows, None, [values[0] for _, values in parts])
    # Long lists of numbers stay inside protobuf: a Python object for each would cost more than all else.
    joined = getattr(message("Feature")(), kind).value
    for _, values in parts:
        joined.extend(values)
    return Column(key, kind, in_lists, rows, lengths, joined)


def _merged(payloads: Sequence[bytes]) -> ColumnBatch:
    """Parses many features in each call. Raises ValueError unless all are Examples of the ordinary form."""
    if not all(map(bytes.startswith, payloads, map(_opening, map(len, payloads)))):
        raise ValueError
    size = len(payloads)
    keys: list[bytes] = []
    features: list[bytes] = []
    for joined in [_BOUNDARY.join(payloads)] if _are_small(payloads) else payloads:
        entry = message("Merged").FromString(joined).features.entry
        for found, more in ((keys, entry.keys), (features, entry.values)):
            found += more[:]
            found.append(b"")
    period = keys.index(b"") + 1
    if len(keys) != len(features) or keys.count(b"") != size or period == 1:
        raise ValueError
    groups: dict[bytes, tuple[Sequence[int], list[bytes]]]
    if keys == keys[:period] * size and len(set(keys[:period])) == period:
        groups = {keys[at]: (range(size), features[at::period]) for at in range(period)}
    else:
        groups = _group(keys, features)
    if any(groups.pop(b"")[1]):
        raise ValueError
    columns = [_merged_column(key.decode(), *group) for key, group in groups.items()]
    return ColumnBatch(size, Counter(example=size), [column for column in columns if column])  # type: ignore[arg-type]


def _are_small(items: Sequence[bytes]) -> bool:
    return sum(map(len, items)) < _SMALL * len(items)


@lru_cache(maxsize=1 << 14)
def _opening(length: int) -> bytes:
    """Returns the tag and varint that start a message of this length if it holds only its first field."""
    inner, width = length - 2, 1
    while inner >> 7 * width > 0:
        inner, width = inner - 1, width + 1
    if inner <= 0:
        raise ValueError
    opening = [10]
    for _ in range(1, width):
        opening.append(inner & 127 | 128)
        inner >>= 7
    return bytes([*opening, inner])


def _only_string(feature: bytes) -> bytes | None:
    """Returns the value of a feature that is one byte string. This makes one copy, where parsing makes two."""
    if len(feature) <= _EMPTY_LIST:
        return None
    outer = _opening(len(feature))
    opening = outer + _opening(len(feature) - len(outer))
    return feature[len(opening) :] if feature.startswith(opening) else None


def _group(keys: list[bytes], features: list[bytes]) -> dict[bytes, tuple[Sequence[int], list[bytes]]]:
    """Groups the features of records whose keys differ, or come in any order, as writers in C++ leave them."""
    by_key: dict[bytes, dict[int, bytes]] = defaultdict(dict)
    row = 0
    for key, feature in zip(keys, features, strict=True):
        by_key[key][row] = feature
        if not key:
            row += 1
    return {key: (list(by_row), list(by_row.values())) for key, by_row in by_key.items()}


def _merged_column(key: str, rows: Sequence[int], features: list[bytes]) -> Column | None:
    if features.count(features[0]) == len(features):
        first = typed_values(message("Feature").FromString(features[0]))
        if first and len(first.values) == 1:
            return Column(key, first.type, False, rows, None, [first.values[0]] * len(rows))
    if not _are_small(features) and None not in (strings := list(map(_only_string, features))):
        return Column(key, "bytes", False, rows, None, strings)
    fields = message("Feature").FromString(b"".join(features)).ListFields()
    if len(fields) > 1 or (not fields and any(features)):
        raise ValueError
    if not fields:
        return None
    kind, values = fields[0][0].name, fields[0][1].value
    if len(values) == len(rows) and min(map(len, features)) > _EMPTY_LIST:
        return Column(key, kind, False, rows, None, values[:])
    rows = [row for row, feature in zip(rows, features, strict=True) if feature]
    lengths = [len(getattr(message("Feature").FromString(feature), kind).value) for feature in features if feature]
    return Column(key, kind, False, rows, None if set(lengths) == {1} else lengths, values)


def count_repeats(values: Sequence[Any]) -> Counter[Any]:
    """Returns Counter(values), but much faster when all are the same, as sizes and formats often are."""
    if isinstance(values, list) and values and values[0] == values[-1] and values.count(values[0]) == len(values):
        return Counter({values[0]: len(values)})
    return Counter(values)
