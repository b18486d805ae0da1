"""Finds the next frame header in damaged data."""

from functools import cache
from typing import Any

import numpy as np

from tfrec_cli.tfrecord.framing import HEADER, crc32c, masked_crc

_MASK_OFFSET = np.uint32(masked_crc(b""))  # the CRC of nothing is 0
_FIRST_WINDOW, _LAST_WINDOW = 1 << 10, 1 << 18


@cache
def _tables() -> Any:
    """A CRC is linear: that of a length is the XOR of one entry for each of its four low bytes."""
    rows = [[crc32c((value << 8 * place).to_bytes(8, "little")) for value in range(256)] for place in range(4)]
    return np.array(rows, np.uint32) ^ np.array([[0], *[[crc32c(bytes(8))]] * 3], np.uint32)


def find_frame(data: bytes) -> int | None:
    """Returns the first offset with a length under 2³² and its checksum. Time is in proportion to that offset."""
    start, window = 0, _FIRST_WINDOW
    while (count := min(window, len(data) - start - HEADER.size + 1)) > 0:
        words: Any = np.ndarray((count + 8,), "<u4", data, start, strides=(1,))
        places = np.flatnonzero((words[4:-4] == 0) & (words[8:] != 0))
        lengths = words[places]
        crcs = np.bitwise_xor.reduce([table[lengths >> 8 * n & 255] for n, table in enumerate(_tables())])
        found = places[(crcs >> 15 | crcs << 17) + _MASK_OFFSET == words[places + 8]]
        if len(found):
            return start + int(found[0])
        start, window = start + count, min(4 * window, _LAST_WINDOW)
    return None
