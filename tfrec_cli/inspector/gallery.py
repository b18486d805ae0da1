"""Chooses records to show: a seeded sample from across each split, and at least one of each class."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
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


class Place(NamedTuple):
    path: str
    offset: int
    record: int
    split: str

    def __str__(self) -> str:
        return place_text(self.path, self.record)


class View(NamedTuple):
    split: str
    place: Place
    size: Size | None
    record: Record  # a JPEG may come reduced


class Gallery:
    """Holds only the records' locations. The records are read again at the end."""

    def __init__(self, splits: int) -> None:
        self._each = max(2, _SAMPLED // max(1, splits))
        self._random = random.Random(0)
        self._drawn: dict[str, list[tuple[float, Place]]] = defaultdict(list)
        self._by_class: dict[tuple[str, int], Place] = {}

    def add(self, rows: ScannedBatch, labels: Sequence[int | None]) -> None:
        def pick(row: int) -> Place:
            return Place(rows.file.path, rows.batch.offset_of(row), rows.batch.record + row, split)

        split, draw = rows.file.split, self._random.random
        drawn = self._drawn[split]
        bar = drawn[-1][0] if len(drawn) == self._each else 1
        tickets = sorted((ticket, row) for row in range(len(labels)) if (ticket := draw()) < bar)
        drawn[:] = sorted(drawn + [(ticket, pick(row)) for ticket, row in tickets[: self._each]])[: self._each]
        if len(self._by_class) < _CLASSES:
            for label in dict.fromkeys(labels):
                if label is not None and (split, label) not in self._by_class and len(self._by_class) < _CLASSES:
                    self._by_class[split, label] = pick(labels.index(label))

    @property
    def places(self) -> set[Place]:
        return {pick for drawn in self._drawn.values() for _, pick in drawn} | {*self._by_class.values()}


def read_views(places: Iterable[Place], schema: Schema) -> Iterator[View]:
    """Yields these records, decoded, in file order. Undecodable ones are skipped; the findings count them."""
    least = (VIEW_SIDE // 2, VIEW_SIDE // 2)
    reduced = schema.with_features(**{name: replace(each, at_least=least) for name, each in schema.pictures.items()})
    for path, group in groupby(sorted(places), lambda pick: pick.path):
        assert schema.image
        picks = list(group)
        for pick, payload in zip(picks, payloads_at(path, [pick.offset for pick in picks]), strict=True):
            example = parse_example(payload)
            with suppress(BadImage):
                yield View(pick.split, pick, schema.image.size_in(example), reduced.decode(example))
