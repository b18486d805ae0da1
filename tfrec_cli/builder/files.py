"""The size, digest and header of every source file, read on all workers."""

import errno
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from fastcrc.crc64 import xz as crc64

from tfrec_cli import fs
from tfrec_cli.builder.checked import CheckedFiles
from tfrec_cli.duplicates.fingerprint import FINGERPRINT, fingerprint_file
from tfrec_cli.images.header import Array, BadImage, Header
from tfrec_cli.images.probe import probe
from tfrec_cli.progress import Advance
from tfrec_cli.sources.pictures import Content, path_of, read_picture, stored_size
from tfrec_cli.workers import Workers
from tfrec_cli.writer.chunks import cut_batches

_NO_HEADER = Header("none", 1, 1, 1)
# On a local disk these are one file's fault. A store's refusal, like any other failure, stops the build instead.
_BAD_FILE_ERRNOS = (errno.EACCES, errno.EPERM, errno.EISDIR, errno.ENOTDIR, errno.ELOOP)


@dataclass(frozen=True)
class Files:
    """Holds columns, not objects, so that a million files take only some megabytes."""

    sizes: Array
    digests: Array
    kinds: Array  # each file's index in `headers`
    headers: list[Header]  # the distinct ones
    checked: Array  # whether each file's pixels are known to be sound
    mask_counts: Sequence[bytes] = ()  # of masks: the keys of each, then their pixel counts, as int64

    def header(self, index: int) -> Header:
        return self.headers[int(self.kinds[index])]

    def columns(self, indices: Array) -> list[list[Any]]:
        """Returns the fields of these files' SourceFiles, after the picture."""
        headers = [self.headers[kind] for kind in self.kinds[indices].tolist()]
        counts = [[self.mask_counts[index] for index in indices.tolist()]] if self.mask_counts else []
        return [self.digests[indices].tolist(), headers, self.checked[indices].tolist(), *counts]

    def each(self, function: Callable[[Header], object]) -> Array:
        """Returns `function` of each file's header, computed once for each distinct header."""
        return np.array([function(header) for header in self.headers])[self.kinds]

    def counts(self) -> list[tuple[Header, int]]:
        return list(zip(self.headers, np.bincount(self.kinds).tolist(), strict=True))

    @property
    def value_range(self) -> tuple[float, float] | None:
        """The least and the greatest value, if every file's are known and they differ."""
        ends = [end for header in self.headers for end in header.value_range or ()]
        return (min(ends), max(ends)) if len(ends) == 2 * len(self.headers) and len(set(ends)) > 1 else None

    def only(self, keep: Array | slice) -> "Files":
        used, kinds = np.unique(self.kinds[keep], return_inverse=True)
        headers = [self.headers[kind] for kind in used.tolist()]
        return Files(self.sizes[keep], self.digests[keep], kinds, headers, self.checked[keep])


class SourceFile(msgspec.Struct, frozen=True):
    picture: Content
    digest: int
    header: Header
    checked: bool = False
    mask_counts: bytes = b""

    @property
    def path(self) -> str:
        return path_of(self.picture)

    def read(self) -> bytes:
        return read_file(self.picture, self.digest)


class _Read(NamedTuple):
    sizes: list[int]
    digests: list[int]
    kinds: list[int]
    headers: list[Header]
    failures: dict[int, str]


def read_file(picture: Content, digest: int | None = None) -> bytes:
    """Reads a file. With `digest`, it must still be the one that was surveyed."""
    try:
        data = read_picture(picture)
    except fs.StorageError as error:
        local_fault = error.errno in _BAD_FILE_ERRNOS and not fs.is_url(error.filename)
        if local_fault or isinstance(error, fs.NotFound | fs.Unreadable):
            raise BadImage(f"it cannot be read ({error.strerror})") from error
        raise
    if digest is not None and crc64(data) != digest:
        raise BadImage("it changed during the build")
    return data


def typical_size(pictures: Sequence[Content]) -> int:
    sizes = list(filter(None, map(stored_size, pictures[:: len(pictures) // 15 + 1])))
    return sum(sizes) // max(len(sizes), 1)


def read_headers(
    pictures: Sequence[Content], earlier: CheckedFiles, workers: Workers, advance: Advance
) -> tuple[Files, dict[int, str]]:
    """Returns the headers, and {index: error} for unreadable files."""
    typical = typical_size(pictures)
    # Reading is far cheaper than decoding, so these batches are longer than the bytes would make them.
    batches = list(cut_batches(np.full(len(pictures), typical // 4)))
    sizes, digests, kinds = (np.zeros(len(pictures), dtype) for dtype in (np.int64, np.uint64, np.int32))
    known: dict[Header, int] = {}
    failures = {}
    results = workers.map(_read_batch, (pictures[batch] for batch in batches), lambda batch: 2 * typical)
    for batch, read in zip(batches, results, strict=True):
        sizes[batch], digests[batch] = read.sizes, read.digests
        kinds[batch] = np.array([known.setdefault(header, len(known)) for header in read.headers])[read.kinds]
        failures.update({batch.start + index: reason for index, reason in read.failures.items()})
        advance(len(read.sizes))
    return Files(sizes, digests, kinds, _one_dicom_type(list(known)), earlier.holds(digests)), failures


def _one_dicom_type(headers: list[Header]) -> list[Header]:
    """Gives all DICOM files the widest of their types. Their values are measurements, which mean the same in any."""
    dtype = np.result_type("uint8", *{header.dtype for header in headers if header.format == "dicom"}).name
    return [header._replace(dtype=dtype) if header.format == "dicom" else header for header in headers]


def read_fingerprints(
    pictures: Sequence[Content], files: Files, indices: Array, fingerprints: Array, workers: Workers, advance: Advance
) -> dict[int, str]:
    """Decodes these images, which also checks them, and sets their `fingerprints`. Returns {index: error}."""
    failures = {}
    memory = files.each(lambda header: 4 * header.decoded_bytes)
    batches = [indices[cut] for cut in cut_batches(files.sizes[indices] + memory[indices] // 64)]
    jobs = (
        ([[pictures[index] for index in own.tolist()], *files.columns(own)], int(memory[own].max())) for own in batches
    )
    for own, (data, reasons) in zip(batches, workers.map(_fingerprint_batch, jobs, lambda job: job[1]), strict=True):
        fingerprints[own] = np.frombuffer(data, FINGERPRINT)
        failures.update({int(own[position]): reason for position, reason in reasons.items()})
        advance(len(own))
    return failures


def _fingerprint_batch(job: tuple[list[list[Any]], int]) -> tuple[bytes, dict[int, str]]:
    fingerprints, failures = [], {}
    for position, file in enumerate(map(SourceFile, *job[0])):
        try:
            fingerprints.append(fingerprint_file(file.read(), file.header))
        except BadImage as error:
            fingerprints.append(bytes(FINGERPRINT.itemsize))
            failures[position] = str(error)
    return b"".join(fingerprints), failures


def _read_batch(pictures: Sequence[Content]) -> _Read:
    read = _Read([], [], [], [], {})
    known: dict[Header, int] = {}
    for index, picture in enumerate(pictures):
        try:
            data = read_file(picture)
            header = probe(data)
        except BadImage as error:
            data, header, read.failures[index] = b"", _NO_HEADER, str(error)
        read.sizes.append(len(data))
        read.digests.append(crc64(data))
        read.kinds.append(known.setdefault(header, len(known)))
    read.headers.extend(known)
    return read
