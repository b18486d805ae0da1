"""Fingerprints every record's image, and groups the identical and near-identical ones."""

from array import array
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from fastcrc.crc64 import xz as crc64

from tfrec_cli.classes.table import NO_LABEL
from tfrec_cli.dataset.faults import ScannedBatch
from tfrec_cli.duplicates.fingerprint import FINGERPRINT, fingerprint_file, fingerprint_pixels
from tfrec_cli.duplicates.search import NearDuplicates, find_near_duplicates, look_alike_message
from tfrec_cli.images.header import BadImage
from tfrec_cli.inspector.gallery import Place
from tfrec_cli.schema.schema import Schema
from tfrec_cli.tfrecord.example import parse_example
from tfrec_cli.tfrecord.framing import FRAME_BYTES
from tfrec_cli.workers import Workers

_THREADED_BYTES = 10_000  # smaller records are mostly Python's work, which threads only slow down


class _Seen(NamedTuple):
    digest: int
    fingerprint: bytes
    filename: str | None
    answer: str | None  # the label, or a regression's numbers


class Member(NamedTuple):
    place: Place
    filename: str | None
    answer: str | None

    def __str__(self) -> str:
        return f"{self.filename or self.place} in {self.place.split}"


@dataclass(frozen=True)
class Group:
    members: list[Member]
    identical: bool

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(member.place.split for member in self.members))

    @property
    def answers(self) -> list[str]:
        return sorted({member.answer for member in self.members if member.answer is not None})


class DuplicateStats:
    def __init__(self, schema: Schema, workers: Workers) -> None:
        self._look, self._workers = partial(_look_at, schema), workers
        self._members: list[Member] = []
        self._digests, self._fingerprints = array("Q"), bytearray()
        self.undecoded = 0

    def add(self, rows: ScannedBatch) -> None:
        payloads, file = rows.batch.payloads, rows.file
        workers = self._workers if len(payloads[0]) >= _THREADED_BYTES else Workers()
        step = -(-len(payloads) // workers.count)
        parts = workers.map(self._look, (payloads[start : start + step] for start in range(0, len(payloads), step)))
        offsets = accumulate((len(payload) + FRAME_BYTES for payload in payloads), initial=rows.batch.offset_of(0))
        for row, (seen, offset) in enumerate(zip(chain.from_iterable(parts), offsets, strict=False)):
            if seen is None:
                self.undecoded += 1
                continue
            place = Place(file.path, offset, rows.batch.record + row, file.split)
            self._members.append(Member(place, seen.filename, seen.answer))
            self._digests.append(seen.digest)
            self._fingerprints += seen.fingerprint

    @cached_property
    def _found(self) -> NearDuplicates:
        return find_near_duplicates(np.array(self._digests, np.uint64), np.frombuffer(self._fingerprints, FINGERPRINT))

    @cached_property
    def groups(self) -> list[Group]:
        """Those that span splits come first, then those with different labels."""
        groups = (
            Group([self._members[index] for index in group], len({self._digests[index] for index in group}) == 1)
            for group in self._found.groups
        )
        return sorted(groups, key=lambda group: (len(group.splits) == 1, len(group.answers) <= 1))

    def look_alikes(self) -> str | None:
        found = self._found.look_alikes
        return look_alike_message(len(found), str(self._members[found[0]])) if found else None


def _look_at(schema: Schema, payloads: list[bytes]) -> list[_Seen | None]:
    return [_seen(schema, payload) for payload in payloads]


def _seen(schema: Schema, payload: bytes) -> _Seen | None:
    assert schema.image
    example, features = parse_example(payload), schema.features
    try:
        if schema.image.storage == "encoded":
            data, header = schema.image.file(example)
            fingerprint = fingerprint_file(data, header)
        elif (pixels := schema.image.pixels(example)).size:
            data, fingerprint = pixels.tobytes(), fingerprint_pixels(np.atleast_3d(pixels), pixels.shape[-1] == 4)
        else:
            return None
    except BadImage:
        return None
    labels = sorted(each.name for each in schema.label.decode(example) if each.id != NO_LABEL) if schema.label else []
    numbers = [f"{value:.7g}" for name in schema.answers if isinstance(value := features[name].decode(example), float)]
    filename = features["filename"].decode(example) if "filename" in features else None
    return _Seen(crc64(data), fingerprint, filename or None, ", ".join(labels + numbers) or None)
