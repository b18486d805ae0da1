"""Which records a preview shows: a seeded choice from across the whole dataset."""

import heapq
import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from tfrec_cli.dataset.files import RecordFile
from tfrec_cli.dataset.infer.classes import id_and_name_keys
from tfrec_cli.dataset.random_access import RandomAccess, locate
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.reader.feed import Feed
from tfrec_cli.reader.open import file_run
from tfrec_cli.schema.pixels import read_mask
from tfrec_cli.schema.schema import Layout
from tfrec_cli.text import format_list, printable
from tfrec_cli.tfrecord.example import Example, as_text, parse_example
from tfrec_cli.tfrecord.scan import read_payloads

Wanted = Callable[[bytes], bool]

_GOLDEN_STEP = 0.6180339887


class Pick(NamedTuple):
    split: str
    payload: bytes


class Class(NamedTuple):
    id: int | None
    name: str  # the id as text, where it has no name


def class_name(layout: Layout, class_id: int) -> str:
    known = layout.classes and 0 <= class_id < len(layout.classes)
    return (layout.classes[class_id] if layout.classes and known else "") or str(class_id)


def stored_classes(example: Example, layout: Layout, id_key: str | None, name_key: str | None) -> list[Class]:
    """The classes under a key of ids (or of names), with the names that the record or else the layout gives."""
    values, names = example.all(id_key), [as_text(name) for name in example.all(name_key)]
    if id_key and id_key == layout.label_key and layout.label_width:
        if not set(values) <= {0, 1}:
            return [Class(None, " ".join(f"{value:.3g}" for value in values[:16]))]
        values = [place for place, value in enumerate(values) if value]
    if not values:
        return [Class(None, name) for name in names]
    if not isinstance(values[0], int):
        return [Class(None, f"{value:.6g}" if isinstance(value, float) else as_text(value)) for value in values]
    names = names if len(names) == len(values) else [""] * len(values)
    return [Class(value, name or class_name(layout, value)) for value, name in zip(values, names, strict=True)]


def class_number(layout: Layout, name: str) -> int | None:
    """The id that `name` stands for: a class's name, or else a number. None if only records hold names."""
    if name in (layout.classes or ()):
        return (layout.classes or ()).index(name)
    if name.isdecimal():
        return int(name)
    if layout.classes:
        raise OptionError(f"there is no class {printable(repr(name))}. Choose from: {format_list(layout.classes, 40)}")
    return None


def has_class(layout: Layout, name: str) -> Wanted:
    if not (layout.label_key or layout.mask or layout.boxes):
        raise OptionError("only_class needs labels, masks or boxes, and these samples have none")
    number = class_number(layout, name)

    def wanted(payload: bytes) -> bool:
        example = parse_example(payload)
        if layout.mask:
            try:
                return bool((read_mask(example, layout) == number).any())
            except DataError:
                return False
        found = stored_classes(example, layout, *id_and_name_keys(layout))
        return any(each.name == name if None in (number, each.id) else each.id == number for each in found)

    return wanted


def _spread(total: int, draw: random.Random) -> Iterator[int]:
    """Each number below `total` once, in an order of which any start covers the range evenly."""
    step = round(total * (_GOLDEN_STEP + draw.uniform(-0.005, 0.005))) or 1
    while math.gcd(step, total) > 1:
        step += 1
    start = draw.randrange(total or 1)
    return ((start + turn * step) % total for turn in range(total))


def pick_images(feeds: dict[str, Feed], count: int, only_class: str | None, draw: random.Random) -> list[Pick]:
    layout = next(iter(feeds.values())).layout
    wanted = None if only_class is None else has_class(layout, only_class)
    pools: list[tuple[str, Callable[[int], bytes], Sequence[int]]] = []
    for split, feed in feeds.items():
        assert feed.record
        indices: Sequence[int] = range(feed.records)
        if only_class is not None and feed.labels:  # spares reading the other classes' files
            number = class_number(layout, only_class)
            indices = [index for index, label in enumerate(feed.labels()) if label == number]
        pools.append((split, feed.record, indices))
    starts = list(accumulate((len(indices) for _, _, indices in pools), initial=0))

    def pick(index: int) -> Pick:
        pool, place = locate(starts, index)
        split, record, indices = pools[pool]
        return Pick(split, record(indices[place]))

    return _first_wanted(map(pick, _spread(starts[-1], draw)), count, wanted)


def pick_records(files: Sequence[RecordFile], count: int, wanted: Wanted | None, draw: random.Random) -> list[Pick]:
    files = [file for file in files if file.bytes]
    if wanted is None and len(files) > 2 * count:
        files = [files[index] for index in islice(_spread(len(files), draw), 2 * count)]
    if any(file.compression != "none" for file in files):
        return _reservoir(files, count, wanted, draw)
    runs = [file_run(file) for file in files]
    record, starts = RandomAccess(runs), list(accumulate((run.records for run in runs), initial=0))
    picks = (Pick(files[locate(starts, index)[0]].split, record(index)) for index in _spread(starts[-1], draw))
    return _first_wanted(picks, count, wanted)


def _first_wanted(picks: Iterator[Pick], count: int, wanted: Wanted | None) -> list[Pick]:
    return list(islice((pick for pick in picks if wanted is None or wanted(pick.payload)), count))


def _reservoir(files: Sequence[RecordFile], count: int, wanted: Wanted | None, draw: random.Random) -> list[Pick]:
    """One pass over files that can only be read from their start."""
    kept: list[tuple[float, Pick]] = []
    for file in files:
        for payload in read_payloads(file.path):
            ticket = draw.random()
            if (len(kept) < count or ticket > kept[0][0]) and (wanted is None or wanted(payload)):
                (heapq.heappush if len(kept) < count else heapq.heappushpop)(kept, (ticket, Pick(file.split, payload)))
    return [pick for _, pick in sorted(kept)]
