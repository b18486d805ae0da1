"""Choosing records to show: a seeded sample from across each split, and at least one of each class."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from tfrec_cli.dataset.faults import ScannedBatch
from tfrec_cli.tfrecord.example import Example, parse_example
from tfrec_cli.tfrecord.scan import payloads_at

_SAMPLED = 120  # over all splits
_CLASSES = 120


class Pick(NamedTuple):
    path: str
    offset: int
    record: int
    split: str


class Picks:
    """Holds places only; the records are read again at the end."""

    def __init__(self, splits: int) -> None:
        self._each = max(2, _SAMPLED // max(1, splits))
        self._random = random.Random(0)
        self._drawn: dict[str, list[tuple[float, Pick]]] = defaultdict(list)
        self._by_class: dict[tuple[str, int], Pick] = {}

    def add(self, rows: ScannedBatch, labels: Sequence[int | None]) -> None:
        def pick(row: int) -> Pick:
            return Pick(rows.file.path, rows.batch.offset_of(row), rows.batch.record + row, split)

        split, draw = rows.file.split, self._random.random
        drawn = self._drawn[split]
        bar = drawn[-1][0] if len(drawn) == self._each else 1
        tickets = sorted((ticket, row) for row in range(len(labels)) if (ticket := draw()) < bar)
        drawn[:] = sorted(drawn + [(ticket, pick(row)) for ticket, row in tickets[: self._each]])[: self._each]
        if len(self._by_class) < _CLASSES:
            for label in dict.fromkeys(labels):
                if label is not None and (split, label) not in self._by_class and len(self._by_class) < _CLASSES:
                    self._by_class[split, label] = pick(labels.index(label))

    def examples(self) -> Iterator[tuple[Pick, Example]]:
        chosen = {pick for drawn in self._drawn.values() for _, pick in drawn} | {*self._by_class.values()}
        for path, group in groupby(sorted(chosen), lambda pick: pick.path):
            picks = list(group)
            payloads = payloads_at(path, [pick.offset for pick in picks])
            yield from zip(picks, map(parse_example, payloads), strict=True)
