"""Records by number, for readers that do not go through files in order. No TensorFlow."""

import tempfile
import threading
import weakref
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from tfrec_cli.errors import DataError
from tfrec_cli.reader.feed import FileRun
from tfrec_cli.records.compression import open_plain
from tfrec_cli.records.framing import FOOTER, FRAME_BYTES, HEADER, masked_crc
from tfrec_cli.records.scan import Damage, read_payloads, record_offsets
from tfrec_cli.text import plural, printable


def locate(starts: Sequence[int], index: int) -> tuple[int, int]:
    """Which of the parts that begin at `starts` holds `index`, and its place in that part."""
    part = bisect_right(starts, index) - 1
    return part, index - starts[part]


class RandomAccess:
    """Safe in threads. A compressed file is unpacked into a temporary one when it is first needed."""

    def __init__(self, files: Sequence[FileRun]) -> None:
        self._files = files
        self._starts = list(accumulate((file.records for file in files), initial=0))
        self._places: dict[int, NDArray[np.int64]] = {}  # per file, each record's offset and length
        self._lock = threading.Lock()
        self._unpacked = tempfile.SpooledTemporaryFile(max_size=1 << 26)  # noqa: SIM115
        weakref.finalize(self, self._unpacked.close)

    def __call__(self, index: int) -> bytes:
        number, record = locate(self._starts, index)
        file = self._files[number]
        with self._lock:
            if number not in self._places:
                self._places[number] = self._find_places(file)
            offset, length = map(int, self._places[number][record])
            if file.compression != "none":
                self._unpacked.seek(offset)
                return self._unpacked.read(length)
        with open_plain(file.path, length + FRAME_BYTES) as stored:
            stored.seek(offset + HEADER.size)
            payload, footer = stored.read(length), stored.read(FOOTER.size)
        if footer != FOOTER.pack(masked_crc(payload)):
            message = "corrupt: the record's data does not match its checksum."
            raise Damage(file.path, record, offset, "corrupt", message).as_error()
        return payload

    def _find_places(self, file: FileRun) -> NDArray[np.int64]:
        if file.compression == "none":
            places = list(record_offsets(file.path))
        else:
            self._unpacked.seek(0, 2)
            places = [(self._unpacked.tell(), self._unpacked.write(each)) for each in read_payloads(file.path)]
        if len(places) != file.records:
            raise DataError(
                f"{printable(file.path)} has {plural(len(places), 'record')}, and should have "
                f"{file.records:,}. Restore the file, or build again."
            )
        return np.array(places, np.int64)
