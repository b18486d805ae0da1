"""Finds images whose stored bytes occur in more than one split."""

from array import array
from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

from fastcrc.crc64 import xz as crc64

from tfrec_cli.dataset.faults import ScannedBatch
from tfrec_cli.dataset.files import place_text

# Past this many images, only those whose hash starts with some zero bits are kept. Copies have the same
# hash, so they are kept or dropped together, and memory stays at 16 bytes times this number.
MAX_HASHES = 4_000_000


class Leak(NamedTuple):
    splits: tuple[str, str]
    images: int  # among those compared
    places: tuple[str, str]  # of one pair


class LeakStats:
    def __init__(self, key: str) -> None:
        self.key = key
        self.one_in = 1  # the share of the images that is compared
        self._hashes: dict[str, array[int]] = defaultdict(lambda: array("Q"))
        self._places: dict[str, array[int]] = defaultdict(lambda: array("Q"))  # file number and record
        self._paths: dict[str, int] = {}

    def add(self, rows: ScannedBatch) -> None:
        values = rows.table.firsts(self.key, "bytes")
        start = (self._paths.setdefault(rows.file.path, len(self._paths)) << 40) + rows.batch.record
        hashes, places = self._hashes[rows.file.split], self._places[rows.file.split]
        if self.one_in == 1 and all(values):
            hashes.extend(map(crc64, values))
            places.extend(range(start, start + len(values)))
        else:
            for row, value in enumerate(values):
                if value and (digest := crc64(value)) < 2**64 // self.one_in:
                    hashes.append(digest)
                    places.append(start + row)
        if sum(map(len, self._hashes.values())) > MAX_HASHES:
            self._thin()

    def _thin(self) -> None:
        import numpy as np

        self.one_in *= 2
        for split, hashes in self._hashes.items():
            distinct, rows = np.unique(np.frombuffer(hashes, np.uint64), return_index=True)
            rows = rows[distinct < 2**64 // self.one_in]
            for column in (self._hashes, self._places):
                column[split] = array("Q", np.frombuffer(column[split], np.uint64)[rows].tobytes())

    def leaks(self) -> list[Leak]:
        found = []
        for one, other in combinations(self._hashes, 2):
            if shared := _shared(self._hashes[one], self._hashes[other]):
                places = self._place(one, shared[0]), self._place(other, shared[0])
                found.append(Leak((one, other), len(shared), places))
        return found

    def _place(self, split: str, digest: int) -> str:
        file, record = divmod(self._places[split][self._hashes[split].index(digest)], 1 << 40)
        return place_text(list(self._paths)[file], record)


def _shared(one: "array[int]", other: "array[int]") -> list[int]:
    fewer, more = sorted((one, other), key=len)
    return sorted(set(fewer).intersection(more))
