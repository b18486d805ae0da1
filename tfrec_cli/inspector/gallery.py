"""Chooses records to show: a seeded sample from across each split, and at least one of each class."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from tfrec_cli.dataset.faults import ScannedBatch
from tfrec_cli.dataset.files import place_text
from tfrec_cli.images.header import BadImage, Size
from tfrec_cli.schema.feature import Record
from tfrec_cli.schema.schema import Schema
from tfrec_cli.tfrecord.example import parse_example
from tfrec_cli.tfrecord.scan import payloads_at

VIEW_SIDE = 256
_SAMPLED = 120  # over all splits
_CLASSES = 120


class _Place(NamedTuple):
    path: str
    offset: int
    record: int
    split: str


class View(NamedTuple):
    split: str
    place: str
    size: Size | None
    record: Record  # a JPEG may come reduced


class Gallery:
    """Holds only the records' locations. The records are read again at the end."""

    def __init__(self, splits: int) -> None:
        self._each = max(2, _SAMPLED // max(1, splits))
        self._random = random.Random(0)
        self._drawn: dict[str, list[tuple[float, _Place]]] = defaultdict(list)
        self._by_class: dict[tuple[str, int], _Place] = {}

    def add(self, rows: ScannedBatch, labels: Sequence[int | None]) -> None:
        def pick(row: int) -> _Place:
            return _Place(rows.file.path, rows.batch.offset_of(row), rows.batch.record + row, split)

        split, draw = rows.file.split, self._random.random
        drawn = self._drawn[split]
        bar = drawn[-1][0] if len(drawn) == self._each else 1
        tickets = sorted((ticket, row) for row in range(len(labels)) if (ticket := draw()) < bar)
        drawn[:] = sorted(drawn + [(ticket, pick(row)) for ticket, row in tickets[: self._each]])[: self._each]
        if len(self._by_class) < _CLASSES:
            for label in dict.fromkeys(labels):
                if label is not None and (split, label) not in self._by_class and len(self._by_class) < _CLASSES:
                    self._by_class[split, label] = pick(labels.index(label))

    def views(self, schema: Schema) -> Iterator[View]:
        """Yields the chosen records, decoded. Undecodable ones are skipped; the findings count them."""
        assert schema.image
        least = (VIEW_SIDE // 2, VIEW_SIDE // 2)
        reduced = schema.with_features(
            **{name: replace(each, at_least=least) for name, each in schema.pictures.items()}
        )
        chosen = {pick for drawn in self._drawn.values() for _, pick in drawn} | {*self._by_class.values()}
        for path, group in groupby(sorted(chosen), lambda pick: pick.path):
            picks = list(group)
            for pick, payload in zip(picks, payloads_at(path, [pick.offset for pick in picks]), strict=True):
                example = parse_example(payload)
                with suppress(BadImage):
                    place = place_text(path, pick.record)
                    yield View(pick.split, place, schema.image.size_in(example), reduced.decode(example))
