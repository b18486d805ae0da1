"""Telling plain, gzip and zlib record files apart by content, and inflating as much of one as is intact."""

import io
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any, Literal

from isal import isal_zlib

from tfrec_cli import storage
from tfrec_cli.records.framing import HEADER, masked_crc

Compression = Literal["none", "gzip", "zlib"]

HEAD_BYTES = 4096
_CHUNK = 1 << 16  # deflate expands 1,032 times at most, so this bounds what one step allocates
_WINDOW_BITS = {"gzip": 31, "zlib": 15}
_GZIP_MEMBER = re.compile(rb"\x1f\x8b\x08[\x00-\x1f]")
_MOST_RESTARTS = 100


def record_length(header: bytes) -> int | None:
    """The length in the frame header that `header` starts with; None if it is cut or fails its checksum."""
    if len(header) < HEADER.size:
        return None
    length, checksum = HEADER.unpack_from(header)
    return int(length) if masked_crc(header[:8]) == checksum else None


def read_head(path: str) -> tuple[Compression, bytes]:
    """How a file is compressed, and its first bytes after decompression."""
    with open_plain(path, HEAD_BYTES) as file:
        head = file.read(HEAD_BYTES)
    # A plain record can start with the gzip or zlib magic, so the length checksum is tried first.
    if record_length(head) is not None:
        return "none", head
    if _GZIP_MEMBER.match(head):
        return "gzip", b"".join(_intact_part(io.BytesIO(head), "gzip", 0, 512))
    inflated = b"".join(_intact_part(io.BytesIO(head), "zlib", 0, 512))
    return ("zlib", inflated) if record_length(inflated) is not None else ("none", head)


def open_plain(path: str, remote_block: int = 8_000_000) -> IO[bytes]:
    """A file for many small reads, fetched `remote_block` bytes at a time if it is remote."""
    if not storage.is_url(path):
        return storage.open_file(path)
    return storage.filesystem(path).open(path, "rb", block_size=remote_block)  # type: ignore[no-any-return]


class Inflater(io.RawIOBase):
    """The decompressed bytes of a file. Damage sets `fault` instead of raising, so nothing intact is lost."""

    def __init__(self, file: IO[bytes], compression: Compression) -> None:
        self.fault: Literal["truncated", "corrupt"] | None = None
        self._file, self._compression = file, compression
        self._pieces = self._inflate()
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._piece:
            piece = next(self._pieces, None)
            if piece is None:
                return 0
            self._piece = memoryview(piece)
        count = min(len(buffer), len(self._piece))
        buffer[:count] = self._piece[:count]
        self._piece = self._piece[count:]
        return count

    def _inflate(self) -> Iterator[bytes]:
        file, restarts = self._file, 0
        data = file.read(_CHUNK)
        while data and restarts < _MOST_RESTARTS:
            start, given = file.tell() - len(data), 0
            member = isal_zlib.decompressobj(_WINDOW_BITS[self._compression])
            try:
                while data and not member.eof:
                    piece = member.decompress(data)
                    given += len(piece)
                    yield piece
                    data = member.unused_data or file.read(_CHUNK)
            except isal_zlib.error:  # type: ignore[misc]  # its stub declares an instance
                self.fault = "corrupt"
                yield from _intact_part(file, self._compression, start, file.tell(), skip=given)
                data, restarts = _next_member(file, start + 1), restarts + 1
                continue
            if not member.eof:
                self.fault = self.fault or "truncated"


def _intact_part(file: IO[bytes], compression: Compression, start: int, end: int, skip: int = 0) -> Iterator[bytes]:
    """What file[start:end] inflates to before its first error, without the first `skip` bytes.

    A call that fails returns nothing, so the last chunk is fed in byte by byte.
    """
    member = zlib.decompressobj(_WINDOW_BITS[compression])
    file.seek(start)
    try:
        while not member.eof and (left := end - file.tell()) > 0:
            data = file.read(min(_CHUNK, max(1, left - _CHUNK)))
            if not data:
                return
            piece = member.decompress(data)
            yield piece[skip:]
            skip = max(0, skip - len(piece))
    except zlib.error:
        return


def _next_member(file: IO[bytes], start: int) -> bytes:
    """The first bytes of the next gzip member from `start` on; empty if there is none."""
    file.seek(start)
    data = b""
    while more := file.read(_CHUNK):
        data = data[-3:] + more
        if found := _GZIP_MEMBER.search(data):
            return data[found.start() :]
    return b""
