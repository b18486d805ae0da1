"""Wrappers that the scanner puts around a file."""

import io
from typing import IO, Any

from fastcrc.crc32 import iscsi as crc32c

from tfrec_cli.progress import Advance

PIECE = 1 << 24


class Tap(io.RawIOBase):
    """Reports and checksums the bytes on their way in, so that a file is read only once."""

    def __init__(self, file: IO[bytes], advance: Advance | None, checksum: bool) -> None:
        self.crc = 0
        self._file: Any = getattr(file, "raw", file)
        self._advance, self._checksum = advance, checksum

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        count: int = self._file.readinto(buffer)
        if self._checksum:
            self.crc = crc32c(buffer[:count], self.crc)
        if self._advance:
            self._advance(count)
        return count


class Rewindable:
    """A file that can take bytes back, as a decompressed one cannot seek."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._returned = io.BytesIO()
        self.read = file.read

    def unread(self, data: bytes) -> None:
        """Pushes back `data`, which must be the bytes that were read last."""
        if self._returned.tell() >= len(data):
            self._returned.seek(-len(data), io.SEEK_CUR)
        else:
            self._returned = io.BytesIO(data + self._returned.read())
        self.read = self._read_returned

    def _read_returned(self, count: int = -1, /) -> bytes:
        data = self._returned.read(count)
        if len(data) < count:
            self._returned, self.read = io.BytesIO(), self._file.read
            data += self._file.read(count - len(data))
        return data

    def read_in_pieces(self, count: int) -> bytes:
        """Allocates only as much as is there, whatever `count` claims."""
        data = io.BytesIO()
        while piece := self.read(min(PIECE, count - data.tell())):
            data.write(piece)
        return data.getvalue()
