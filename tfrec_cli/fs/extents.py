"""Stretches of a larger file, which any worker can read without knowing that file's format."""

import struct
from typing import Any, Literal

import msgspec

from tfrec_cli.fs import files
from tfrec_cli.fs.failures import Unreadable

_ZIP_HEADER = struct.Struct("<4s22xHH")  # a member's signature, and the lengths of its name and extra field


class Extent(msgspec.Struct, frozen=True, gc=False):
    """Where some bytes lie. A zip member's extent starts at its header, and may reach beyond its data."""

    file: str
    start: int
    length: int
    packing: Literal["none", "zip", "zip deflated"] = "none"
    size: int = 0  # of a zip member, once it is unpacked
    crc: int = 0

    @property
    def unpacked_size(self) -> int:
        return self.length if self.packing == "none" else self.size

    def read(self) -> bytes:
        data = files.read_range(self.file, self.start, self.length)
        if self.packing == "none":
            return data
        import imagecodecs  # its libdeflate is a sixth faster than isal on photos
        from isal import isal_zlib

        try:
            _, name, extra = _ZIP_HEADER.unpack_from(data)
            body: Any = memoryview(data)[_ZIP_HEADER.size + name + extra :]
            is_stored = self.packing == "zip" or not self.size
            data = bytes(body[: self.size] if is_stored else imagecodecs.deflate_decode(body, raw=True, out=self.size))
        except (struct.error, imagecodecs.DeflateError):
            data = b""
        if len(data) != self.size or isal_zlib.crc32(data) != self.crc:
            raise Unreadable(0, "the archive is damaged there", self.file)
        return data
