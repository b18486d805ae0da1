"""The TFRecord frame: length (8 bytes), its checksum (4), the payload, its checksum (4); little-endian."""

import struct
from collections.abc import Sequence

from fastcrc.crc32 import iscsi as crc32c

__all__ = ["FOOTER", "FRAME_BYTES", "HEADER", "MAX_RECORD_BYTES", "Buffer", "crc32c", "frame", "masked_crc"]

HEADER = struct.Struct("<QI")
FOOTER = struct.Struct("<I")
FRAME_BYTES = HEADER.size + FOOTER.size
MAX_RECORD_BYTES = 2**31 - 1  # protobuf's own limit

Buffer = bytes | memoryview


def masked_crc(data: Buffer) -> int:
    """Returns CRC32C, rotated and offset as the format requires."""
    crc = crc32c(data)
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def frame(payloads: Sequence[Buffer]) -> bytes:
    """Returns the records as they are stored in an uncompressed file."""
    parts: list[Buffer] = []
    for payload in payloads:
        length = len(payload)
        header = HEADER.pack(length, masked_crc(length.to_bytes(8, "little")))
        parts += (header, payload, FOOTER.pack(masked_crc(payload)))
    return b"".join(parts)
