"""Markers let a later run keep the work that an interrupted one has finished."""

import uuid
from collections.abc import Callable
from typing import Protocol, TypeVar

import msgspec

from tfrec_cli import fs
from tfrec_cli.tfrecord.framing import crc32c

Failure = tuple[str, str]  # a path, and why it gave no record
Marker = TypeVar("Marker")


class StagedFile(msgspec.Struct, frozen=True):
    """A staged file."""

    name: str
    records: int
    bytes: int
    crc32c: int


class _Work(Protocol):
    failures: list[Failure]

    def files(self) -> list[StagedFile]: ...


Work = TypeVar("Work", bound=_Work)


def once(marker: str, kind: type[Work], do: Callable[[], Work]) -> tuple[Work, bool]:
    """Returns the work's result, and whether it is that of an earlier run whose files are all still intact."""
    done = read_marker(marker, kind)
    if done and all(_is_intact(file, fs.parent(marker)) for file in done.files()):
        return done, True
    done = do()
    if not done.failures:
        fs.write_bytes(marker, msgspec.json.encode(done))
    return done, False


def scratch_name() -> str:
    """Returns a new name for each attempt, since a cluster may run one job twice at once."""
    return f"piece.{uuid.uuid4().hex}"


def read_marker(path: str, kind: type[Marker]) -> Marker | None:
    """A marker is written after the work that it describes. One that was cut short counts as none."""
    try:
        return msgspec.json.decode(fs.read_bytes(path), type=kind)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _is_intact(piece: StagedFile, folder: str) -> bool:
    """After a power cut, a marker may be on disk and its data not."""
    path = fs.join(folder, piece.name)
    if not fs.exists(path) or fs.file_size(path) != piece.bytes:
        return False
    if fs.is_url(path):  # an object is whole or absent
        return True
    checksum = 0
    with fs.open_file(path) as file:
        while data := file.read(1 << 20):
            checksum = crc32c(data, checksum)
    return checksum == piece.crc32c
