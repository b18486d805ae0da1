"""A dataset lists the source files whose pixels were checked, so that a rebuild need not decode them again."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from fastcrc.crc64 import xz as crc64

from tfrec_cli import fs
from tfrec_cli.dataset.names import CHECKED_NAME
from tfrec_cli.duplicates.fingerprint import FINGERPRINT
from tfrec_cli.images.header import Array

# Raise this when a check gets stricter or fingerprints change. Older lists then fail their checksum.
CHECKS_VERSION = 2
_HEADER = struct.Struct("<QQ")  # the checksum of the digests and fingerprints that follow, and the number of digests
_DIGEST = np.dtype("<u8")


@dataclass(frozen=True)
class CheckedFiles:
    digests: Array = field(default_factory=lambda: np.zeros(0, _DIGEST))
    fingerprints: Array = field(default_factory=lambda: np.zeros(0, FINGERPRINT))  # of the first so many digests

    @classmethod
    def read(cls, folder: str) -> "CheckedFiles":
        """Returns the list of the dataset in `folder`. One that is missing, damaged or outdated is empty."""
        path = fs.join(folder, CHECKED_NAME)
        data = memoryview(fs.read_bytes(path) if fs.exists(path) else b"")
        if len(data) < _HEADER.size:
            return cls()
        (checksum, count), body = _HEADER.unpack_from(data), data[_HEADER.size :]
        if checksum != crc64(body, CHECKS_VERSION + count):
            return cls()
        end = count * _DIGEST.itemsize
        return cls(np.frombuffer(body[:end], _DIGEST), np.frombuffer(body[end:], FINGERPRINT))

    def holds(self, digests: Array) -> Array:
        return _is_in(digests, self.digests)

    def fingerprints_of(self, digests: Array) -> tuple[Array, Array]:
        """Returns a fingerprint for each digest, and whether it is known. The others are zero."""
        known, found = self.digests[: len(self.fingerprints)], np.zeros(len(digests), FINGERPRINT)
        order, is_known = np.argsort(known), _is_in(digests, known)
        found[is_known] = self.fingerprints[order[np.searchsorted(known, digests[is_known], sorter=order)]]
        return found, is_known


def _is_in(digests: Array, known: Array) -> Array:
    return np.isin(digests, known, kind="sort")  # the lookup table of NumPy 2.0 overflows above 2**63


def checked_file(digests: Iterable[Array], fingerprints: Array | None) -> bytes:
    """Returns the list as a file. `fingerprints` go with the first of `digests`."""
    listed = np.concatenate(list(digests)).astype(_DIGEST, copy=False)
    body = listed.tobytes() + (b"" if fingerprints is None else fingerprints.tobytes())
    return _HEADER.pack(crc64(body, CHECKS_VERSION + len(listed)), len(listed)) + body
