"""Deals samples to splits, class by class. Each class is ranked by content, so that other files barely matter."""

import hashlib
import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tfrec_cli.sources.samples import DEFAULT_SPLIT

_ROUNDING = 1e-6  # of a sample: what multiplying by a share may be off by


class Unit(NamedTuple):
    """Samples that must not be parted."""

    rank: bytes
    stratum: int  # the rarest of its classes
    members: list[int]


def rank_of(digest: int, seed: int) -> bytes:
    return hashlib.blake2b(digest.to_bytes(8), digest_size=8, salt=seed.to_bytes(4)).digest()


def by_share(ratios: Mapping[str, float]) -> list[str]:
    """Returns the splits, the largest first. The order in which the user wrote them plays no part."""
    return sorted(ratios, key=lambda name: (-ratios[name], name != DEFAULT_SPLIT, name))


class _Stratum:
    """One class. Its units lie in the largest split until another takes them."""

    def __init__(self, units: list[Unit], placed: Counter[str], ratios: Mapping[str, float], largest: str) -> None:
        self.left, self.largest = sorted(units), largest
        self.rank = self.left[0].rank
        self.reserved = 0 if placed[largest] else 1  # the largest split sees every class
        counts = placed + Counter({largest: sum(len(unit.members) for unit in units)})
        self.owed = {name: share * counts.total() - counts[name] for name, share in ratios.items()}

    def take(self, split: str, room: float, most: int) -> list[Unit]:
        """Removes up to `most` units in rank order, of at most `room` samples together."""
        taken: dict[int, Unit] = {}
        for position, unit in enumerate(self.left):
            if room < 1 or len(taken) >= min(most, len(self.left) - self.reserved):
                break
            if len(unit.members) <= room:
                taken[position] = unit
                room -= len(unit.members)
                self.owed[split] -= len(unit.members)
                self.owed[self.largest] += len(unit.members)
        end = max(taken, default=-1) + 1
        self.left[:end] = [unit for position, unit in enumerate(self.left[:end]) if position not in taken]
        return list(taken.values())

    def priority(self, split: str) -> tuple[float, bytes]:
        """Is lowest for the class that `split` should take from next."""
        return round((self.owed[self.largest] - self.owed[split]) / _ROUNDING), self.rank


def deal(units: Iterable[Unit], placed: Mapping[int, Counter[str]], ratios: Mapping[str, float]) -> dict[int, str]:
    """Returns the split of each member. `placed` counts, by stratum, the samples that have their split already."""
    largest, *others = by_share(ratios)
    members = defaultdict(list)
    for unit in units:
        members[unit.stratum].append(unit)
    strata = [_Stratum(own, placed.get(id_, Counter()), ratios, largest) for id_, own in members.items()]
    splits = {index: largest for own in members.values() for unit in own for index in unit.members}
    counts = sum(placed.values(), Counter({largest: len(splits)}))
    owed = {name: share * counts.total() - counts[name] for name, share in ratios.items()}

    def move(taken: list[Unit], split: str) -> None:
        indices = [index for unit in taken for index in unit.members]
        splits.update(dict.fromkeys(indices, split))
        owed[split] -= len(indices)
        owed[largest] += len(indices)

    for stratum in strata:
        for name in others:
            move(stratum.take(name, stratum.owed[name] + _ROUNDING, len(stratum.left)), name)
    # Each class was rounded down. The split that is owed most now takes single units, while that evens things out.
    queues = {name: sorted((own.priority(name), number) for number, own in enumerate(strata)) for name in others}
    while waiting := [name for name in others if queues[name]]:
        name = max(waiting, key=lambda name: round(owed[name] / _ROUNDING))
        priority, number = heapq.heappop(queues[name])
        stratum = strata[number]
        if priority == stratum.priority(name):  # or else another split has taken from it since it was queued
            if not (taken := stratum.take(name, owed[name] - owed[largest] - _ROUNDING, 1)):
                continue
            move(taken, name)
        heapq.heappush(queues[name], (stratum.priority(name), number))
    return splits
