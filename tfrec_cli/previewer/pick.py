"""Chooses the records that a preview shows: a seeded sample from across the whole dataset."""

import heapq
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, filterfalse, islice, pairwise
from typing import NamedTuple

from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.dataset.random_access import RandomAccess, locate
from tfrec_cli.errors import OptionError
from tfrec_cli.images.header import BadImage
from tfrec_cli.reader.feed import Feed
from tfrec_cli.schema.schema import Schema
from tfrec_cli.spelling import option_name
from tfrec_cli.text import format_list, printable
from tfrec_cli.tfrecord.example import parse_example
from tfrec_cli.tfrecord.scan import read_payloads


class Pick(NamedTuple):
    split: str
    payload: bytes


class _Pool(NamedTuple):
    split: str
    record: Callable[[int], bytes]
    numbers: Sequence[int]


class ClassFilter:
    """Selects the records that have the class `name`, which may also be an id. Without a name, all pass."""

    def __init__(self, schema: Schema, name: str | None) -> None:
        self.name, self._mask, self._label, classes = name, schema.mask, schema.class_ids, schema.classes or ()
        self.id = classes.index(name) if name in classes else int(name) if name and name.isdecimal() else None
        if name is not None and not (self._mask or self._label):
            raise OptionError(f"{option_name('only_class')} needs labels, masks or boxes, and these samples have none")
        if name is not None and self.id is None and classes:
            raise OptionError(f"there is no class {printable(repr(name))}. Choose from: {format_list(classes, 40)}")

    def __call__(self, pick: Pick) -> bool:
        if self.name is None:
            return True
        example = parse_example(pick.payload)
        if self._mask:
            with suppress(BadImage):
                return self.id in self._mask.count(self._mask.decode(example))
        found = self._label.decode(example) if self._label else []
        return any(each.name == self.name if None in (self.id, each.id) else each.id == self.id for each in found)


def pick_images(feeds: dict[str, Feed], count: int, wanted: ClassFilter, draw: random.Random) -> list[Pick]:
    pools = []
    for split, feed in feeds.items():
        assert feed.record
        numbers: Sequence[int] = range(feed.records)
        if wanted.name is not None and feed.labels:  # this spares reading the other classes' files
            numbers = [number for number, ids in enumerate(feed.labels()) if wanted.id in ids]
        pools.append(_Pool(split, feed.record, numbers))
    return _pick(pools, count, wanted, draw)


def pick_records(records: RecordSet, count: int, wanted: ClassFilter, draw: random.Random) -> list[Pick]:
    files = [file for file in records.files if file.bytes]
    if wanted.name is None and len(files) > 2 * count:
        files = [files[number] for number in islice(_spread(len(files), 2 * count, draw), 2 * count)]
    if any(file.compression != "none" for file in files):  # these can only be read from their start
        picks = (Pick(file.split, payload) for file in files for payload in read_payloads(file.path))
        return heapq.nsmallest(count, filter(wanted, picks), key=lambda _: draw.random())
    counted = replace(records, files=tuple(files)).counted().files
    return _pick(
        [_Pool(file.split, RandomAccess([file]), range(file.records or 0)) for file in counted], count, wanted, draw
    )


def _pick(pools: list[_Pool], count: int, wanted: ClassFilter, draw: random.Random) -> list[Pick]:
    starts = list(accumulate((len(pool.numbers) for pool in pools), initial=0))
    places = (locate(starts, number) for number in _spread(starts[-1], count, draw))
    picks = (Pick(pools[pool].split, pools[pool].record(pools[pool].numbers[place])) for pool, place in places)
    return list(islice(filter(wanted, picks), count))


def _spread(total: int, count: int, draw: random.Random) -> Iterator[int]:
    """Yields each number below `total` once: first one from each of `count` equal stretches, then the rest."""
    bounds = [total * step // count for step in range(count + 1)]
    first = [draw.randrange(start, stop) for start, stop in pairwise(bounds) if start < stop]
    yield from draw.sample(first, len(first))
    yield from filterfalse(set(first).__contains__, draw.sample(range(total), total))
