"""This module detects a record file's compression, inflates as much as is intact, and deflates gzip blocks."""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any, Literal

from isal import isal_zlib

from tfrec_cli import fs
from tfrec_cli.deflate import deflate
from tfrec_cli.tfrecord.framing import HEADER, masked_crc

Compression = Literal["none", "gzip", "zlib"]

HEAD_BYTES = 4096
GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # deflate, with no name, time or system
_CHUNK = 1 << 16  # deflate expands 1,032 times at most, so this bounds what one step allocates
_WINDOW_BITS = {"gzip": 31, "zlib": 15}
_GZIP_MEMBER = re.compile(rb"\x1f\x8b\x08[\x00-\x1f]")
_MOST_RESTARTS = 100
_RAW_DEFLATE = -15
_EMPTY_BLOCK, _LAST_BLOCK = b"\0\0\0\xff\xff", b"\x03\0"
_BLOCK_END = b"\0\0\xff\xff" + _EMPTY_BLOCK  # a flush alone ends in four bytes that other data often holds
_MEMBER_OR_BLOCK = re.compile(_GZIP_MEMBER.pattern + b"|" + _BLOCK_END)
_TENSORFLOW_BUFFER = 256 << 10  # for input and for output; TFRecordDataset's buffer_size changes neither


def deflate_block(data: bytes) -> bytes:
    """Returns deflate data that refers to nothing before it, so blocks can be joined and each inflated alone."""
    return deflate(data, _RAW_DEFLATE, isal_zlib.Z_FULL_FLUSH) + _EMPTY_BLOCK


def inflate_block(block: bytes) -> bytes:
    return isal_zlib.decompress(block + _LAST_BLOCK, _RAW_DEFLATE)


def gzip_trailer(crc32: int, length: int) -> bytes:
    """Returns the bytes that close a member of blocks, given the checksum and length of their inflated data."""
    return _LAST_BLOCK + struct.pack("<II", crc32, length % 2**32)


def record_length(header: bytes) -> int | None:
    """Returns the length in the frame header that `header` starts with; None if it is cut or fails its checksum."""
    if len(header) < HEADER.size:
        return None
    length, checksum = HEADER.unpack_from(header)
    return int(length) if masked_crc(header[:8]) == checksum else None


def read_head(path: str) -> tuple[Compression, bytes]:
    """Returns how a file is compressed, and its first bytes after decompression."""
    with open_plain(path, HEAD_BYTES) as file:
        head = file.read(HEAD_BYTES)
    # A plain record can start with the gzip or zlib magic, so the length checksum is tried first.
    if record_length(head) is not None:
        return "none", head
    if _GZIP_MEMBER.match(head):
        return "gzip", b"".join(_intact_part(io.BytesIO(head), _WINDOW_BITS["gzip"], 0, 512))
    inflated = b"".join(_intact_part(io.BytesIO(head), _WINDOW_BITS["zlib"], 0, 512))
    return ("zlib", inflated) if record_length(inflated) is not None else ("none", head)


def open_plain(path: str, remote_block: int = 8_000_000) -> IO[bytes]:
    """Opens a file for many small reads, fetched `remote_block` bytes at a time if it is remote."""
    if not fs.is_url(path):
        return fs.open_file(path)
    return fs.filesystem(path).open(path, "rb", block_size=remote_block)  # type: ignore[no-any-return]


class Inflater(io.RawIOBase):
    """The decompressed bytes of a file. Damage sets `fault` instead of raising, so nothing intact is lost."""

    def __init__(self, file: IO[bytes], compression: Compression) -> None:
        self.fault: Literal["truncated", "corrupt"] | None = None
        self.members = 0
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
        file, restarts, passed = self._file, 0, 0
        data, window_bits = file.read(_CHUNK), _WINDOW_BITS[self._compression]
        while data and restarts < _MOST_RESTARTS:
            start, given = file.tell() - len(data), 0
            member = isal_zlib.decompressobj(window_bits)
            self.members += 1
            try:
                while data and not member.eof:
                    piece = member.decompress(data)
                    given += len(piece)
                    yield piece
                    data = member.unused_data or file.read(_CHUNK)
            except isal_zlib.error:  # type: ignore[misc]  # its stub declares an instance
                self.fault, passed = "corrupt", max(passed, file.tell() - len(data))
                yield from _intact_part(file, window_bits, start, file.tell(), skip=given)
                passed = max(passed, file.tell())
            else:
                if not member.eof:
                    self.fault = self.fault or "truncated"
                if window_bits != _RAW_DEFLATE:
                    continue
                passed = max(passed, file.tell() - len(data))
            data, window_bits = _next_start(file, start + 1, passed)
            restarts += 1


def _intact_part(file: IO[bytes], window_bits: int, start: int, end: int, skip: int = 0) -> Iterator[bytes]:
    """Yields what file[start:end] inflates to before its first error, without the first `skip` bytes.

    A call that fails returns nothing, so the last chunk is fed in byte by byte.
    """
    member = zlib.decompressobj(window_bits)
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


def _next_start(file: IO[bytes], start: int, passed: int) -> tuple[bytes, int]:
    """Returns the first bytes of the next gzip member or block from `start` on, and the window bits that inflate it.

    A block that starts before `passed` may have been read already, so it is left out. At the end, the bytes are empty.
    """
    file.seek(start)
    data = b""
    while more := file.read(_CHUNK):
        data = data[1 - len(_BLOCK_END) :] + more
        for found in _MEMBER_OR_BLOCK.finditer(data):
            if found[0] != _BLOCK_END:
                return data[found.start() :], _WINDOW_BITS["gzip"]
            if file.tell() - len(data) + found.end() >= passed:
                return data[found.end() :] or file.read(_CHUNK), _RAW_DEFLATE
    return b"", _RAW_DEFLATE


def tensorflow_stop(path: str, compression: Compression) -> int | None:
    """Returns how many bytes TensorFlow inflates from a file if it silently leaves members unread, and else None.

    TensorFlow refills its input buffer whenever a call to inflate gives no output, and takes a refill that finds
    nothing new for the end of the data. A call that only finishes a member gives no output: the member is empty, or
    just its last few bytes lay past the buffer. If the rest of the file is in the buffer by then, it is never read.
    In a zlib file, TensorFlow reads only the first stream.
    """
    with open_plain(path, _TENSORFLOW_BUFFER) as file:
        file.seek(max(1, fs.file_size(path) - _TENSORFLOW_BUFFER))
        if compression == "gzip" and not _GZIP_MEMBER.search(file.read()):
            return None
    with open_plain(path) as file:
        # zlib itself is used, since isal may hand out a member's last bytes in another call.
        member, data, inflated = zlib.decompressobj(_WINDOW_BITS[compression]), b"", 0
        while True:
            try:
                piece = member.decompress(data, _TENSORFLOW_BUFFER)
            except zlib.error:  # TensorFlow raises an error of its own here
                return None
            inflated += len(piece)
            data = member.unused_data if member.eof else member.unconsumed_tail
            if member.eof and compression == "zlib":
                return inflated if data or file.read(1) else None
            if member.eof:
                member = zlib.decompressobj(_WINDOW_BITS[compression])
            if not piece:
                if not (more := file.read(_TENSORFLOW_BUFFER - len(data))):
                    return inflated if data else None
                data += more
