"""What each feature holds, over all records, in memory that does not grow with them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tfrec_cli.tfrecord.columns import Column, count_repeats
from tfrec_cli.tfrecord.example import FeatureType

MAX_KEYS = 10_000
_MOST_DISTINCT = 1000
_LONGEST_TEXT = 200
_LONG_LIST = 20_000  # from this many values, numpy is worth its import time

Range = tuple[Any, Any]


def widen(known: Range | None, low: Any, high: Any) -> Range:
    return (low, high) if known is None else (min(known[0], low), max(known[1], high))


@dataclass
class FeatureStats:
    key: str
    type: FeatureType
    in_lists: bool
    by_split: Counter[str] = field(default_factory=Counter)  # records that have the key
    length: Range | None = None  # values per record
    range: Range | None = None  # of finite numbers, or of the sizes of byte strings
    not_finite: int = 0
    counts: Counter[Any] | None = field(default_factory=Counter)  # None if values are many or long
    first: Any = None

    @property
    def records(self) -> int:
        return self.by_split.total()

    def add(self, column: Column, split: str) -> None:
        self.by_split[split] += len(column.rows)
        lengths = column.lengths or (1,)
        self.length = widen(self.length, min(lengths), max(lengths))
        values = column.values
        if not values:
            return
        if self.first is None and (self.type != "bytes" or len(values[0]) <= _LONGEST_TEXT):
            self.first = values[0]
        if self.type == "float" or (self.type == "int64" and len(values) > _LONG_LIST):
            self._add_measurements(values)
        elif self.type == "int64":
            distinct = self._count(values)
            self.range = widen(self.range, min(distinct), max(distinct))
        else:
            short = self.counts is not None and max(map(len, values)) <= _LONGEST_TEXT
            self.counts = self.counts if short else None
            sizes = set(map(len, self._count(values)))
            self.range = widen(self.range, min(sizes), max(sizes))

    def _count(self, values: Sequence[Any]) -> Any:
        """Returns the values, without repeats where removing them was cheap."""
        if self.counts is None:
            return values
        counts = count_repeats(values)
        self.counts.update(counts)
        if len(self.counts) > _MOST_DISTINCT:
            self.counts = None
        return counts

    def _add_measurements(self, values: Sequence[Any]) -> None:
        import numpy as np

        self.counts = None
        numbers = np.asarray(values)
        finite = numbers[np.isfinite(numbers)]
        self.not_finite += len(numbers) - len(finite)
        if finite.size:
            self.range = widen(self.range, finite.min().item(), finite.max().item())


class KeyStats:
    def __init__(self) -> None:
        self._features: dict[tuple[str, FeatureType, bool], FeatureStats] = {}
        self.overflowed = False

    def add(self, columns: Sequence[Column], split: str) -> None:
        for column in columns:
            name = column[:3]
            if name not in self._features:
                if len(self._features) >= MAX_KEYS:
                    self.overflowed = True
                    continue
                self._features[name] = FeatureStats(*name)
            self._features[name].add(column, split)

    def features(self) -> list[FeatureStats]:
        """Returns the features by key. A key with several types appears once for each, the commonest first."""
        return sorted(self._features.values(), key=lambda each: (each.key, each.in_lists, -each.records, each.type))
