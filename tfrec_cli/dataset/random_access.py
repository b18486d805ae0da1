"""Reads records by number, for readers that do not go through files in order. It needs no TensorFlow."""

import re
import tempfile
import threading
import weakref
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from tfrec_cli import fs
from tfrec_cli.dataset.files import RecordFile
from tfrec_cli.dataset.names import index_name
from tfrec_cli.errors import DataError
from tfrec_cli.text import plural, printable
from tfrec_cli.tfrecord.compression import record_length
from tfrec_cli.tfrecord.framing import FOOTER, FRAME_BYTES, HEADER, masked_crc
from tfrec_cli.tfrecord.scan import Damage, read_payloads, record_offsets

Places = NDArray[np.int64]  # each record's offset and payload length

_INDEX_LINES = re.compile(rb"(?:\d{1,15} \d{1,10}\n)++")
_MAX_INDEX_LINE_BYTES = 27


def locate(starts: Sequence[int], index: int) -> tuple[int, int]:
    """Returns which of the parts that begin at `starts` holds `index`, and its index within that part."""
    part = bisect_right(starts, index) - 1
    return part, index - starts[part]


class RandomAccess:
    """This class is thread-safe. A compressed file is unpacked into a temporary one when it is first needed."""

    def __init__(self, files: Sequence[RecordFile]) -> None:
        self._files = files
        self._starts = list(accumulate((file.records or 0 for file in files), initial=0))
        self._places: dict[int, Places] = {}  # by file
        self._indexed: set[int] = set()  # the files whose offsets come from an index
        self._lock = threading.Lock()
        self._unpacked = tempfile.SpooledTemporaryFile(max_size=1 << 26)  # noqa: SIM115
        weakref.finalize(self, self._unpacked.close)

    def __call__(self, index: int) -> bytes:
        number, record = locate(self._starts, index)
        file = self._files[number]
        with self._lock:
            if number not in self._places:
                index_places = _read_index(file) if file.compression == "none" else None
                self._places[number] = self._find_places(file) if index_places is None else index_places
                if index_places is not None:
                    self._indexed.add(number)
            places, indexed = self._places[number], number in self._indexed
            offset, length = map(int, places[record])
            if file.compression != "none":
                self._unpacked.seek(offset)
                return self._unpacked.read(length)
        # The next record's header is read too, as a second check that the index belongs to this shard.
        end = length + FRAME_BYTES
        data = fs.read_range(file.path, offset, end + HEADER.size)
        following = int(places[record + 1, 1]) if record + 1 < len(places) else None
        if indexed and (record_length(data), record_length(data[end:])) != (length, following):
            with self._lock:
                if number in self._indexed:
                    self._places[number] = self._find_places(file)
                    self._indexed.remove(number)
            return self(index)
        payload = data[HEADER.size : HEADER.size + length]
        if data[end - FOOTER.size : end] != FOOTER.pack(masked_crc(payload)):
            message = "corrupt: the record's data does not match its checksum."
            raise Damage(file.path, record, offset, "corrupt", message).as_error()
        return payload

    def _find_places(self, file: RecordFile) -> Places:
        if file.compression == "none":
            places = list(record_offsets(file.path))
        else:
            self._unpacked.seek(0, 2)
            places = [(self._unpacked.tell(), self._unpacked.write(each)) for each in read_payloads(file.path)]
        if len(places) != file.records:
            raise DataError(
                f"{printable(file.path)} has {plural(len(places), 'record')}, and should have "
                f"{file.records or 0:,}. Restore the file, or build again."
            )
        return np.array(places, np.int64)


def _read_index(file: RecordFile) -> Places | None:
    """Returns the offsets in the shard's index, if it has one whose records fill the shard from end to end."""
    path = fs.join(fs.parent(file.path), index_name(fs.base_name(file.path)))
    try:
        text = fs.read_start(path, (file.records or 0) * _MAX_INDEX_LINE_BYTES + 1)
    except fs.StorageError:  # the shard alone is enough, and reading it reports any failure that matters
        return None
    if not _INDEX_LINES.fullmatch(text) or text.count(b"\n") != file.records:
        return None
    offsets, sizes = np.fromstring(text, np.int64, sep=" ").reshape(-1, 2).T
    bounds = np.append(offsets, fs.file_size(file.path))
    if offsets[0] != 0 or sizes.min() < FRAME_BYTES or not np.array_equal(np.diff(bounds), sizes):
        return None
    return np.column_stack([offsets, sizes - FRAME_BYTES])
