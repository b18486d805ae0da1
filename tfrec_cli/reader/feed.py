"""Where serialized records come from: files, or a function that makes them from images. No TensorFlow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfrec_cli.records.compression import Compression
from tfrec_cli.records.layout import Layout


class FileRun(NamedTuple):
    """Records that follow each other in a file."""

    path: str
    compression: Compression
    records: int
    skip: int = 0


@dataclass(frozen=True, kw_only=True)
class Feed:
    layout: Layout
    records: int
    record_bytes: float  # the mean, decompressed; 0 where only indices are shuffled
    files: tuple[FileRun, ...] = ()
    record: Callable[[int], bytes] | None = None  # in place of files
    labels: Callable[[], Sequence[object]] | None = None  # each record's, without making the records
    class_counts: Sequence[int] | None = None

    def share(self, shard: tuple[int, int] | None) -> range:
        """A worker's records. Shares differ by one record at most, and each spans as few files as it can."""
        index, count = shard or (0, 1)
        if self.record:  # images come class by class, and every worker should see all classes
            return range(index, self.records, count)
        return range(self.records * index // count, self.records * (index + 1) // count)

    def runs(self, share: range) -> list[FileRun]:
        found, start = [], 0
        for file in self.files:
            first, stop = max(share.start - start, 0), min(share.stop - start, file.records)
            if first < stop:
                found.append(file._replace(records=stop - first, skip=first))
            start += file.records
        return found
