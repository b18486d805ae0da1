"""Where serialized records come from: files, or a function that makes them from images. No TensorFlow."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from tfrec_cli.dataset.files import RecordFile
from tfrec_cli.dataset.infer.sample import RecordSample
from tfrec_cli.schema.schema import Schema
from tfrec_cli.tfrecord.example import parse_example
from tfrec_cli.tfrecord.scan import intact_records

_GOLDEN, _TURN = 2654435769, 2**32  # their ratio is the golden section, whose multiples never fall into a cycle
_SPREAD_FILES = 8


class FileRun(NamedTuple):
    """Records that follow each other in a file."""

    file: RecordFile
    records: int
    skip: int
    start: int  # the number of the first, counted over all files


def dealt_place(group: Any, index: int, count: int) -> Any:
    """Returns which record of a group of `count` goes to the worker `index`. Works on arrays and on tensors.

    The place changes from group to group. A fixed one would give each worker one class where classes alternate.
    """
    return (index + group * _GOLDEN % _TURN * count // _TURN) % count


@dataclass(frozen=True, kw_only=True)
class Feed:
    schema: Schema
    records: int
    record_bytes: float  # the mean, decompressed; 0 where only indices are shuffled
    files: tuple[RecordFile, ...] = ()  # with their record counts
    record: Callable[[int], bytes] | None = None  # in place of files
    labels: Callable[[], Sequence[tuple[int, ...]]] | None = None  # each record's, without making the records
    class_counts: Mapping[int, int] | None = None
    classes: Sequence[str] | None = None  # the names of what is predicted, also in a split without labels
    shuffled: bool = False  # the stored order is random, so any stretch of it is a fair share

    def deals(self, shard: tuple[int, int] | None) -> bool:
        """Returns whether a worker takes records from every file, and not one stretch of them."""
        return shard is not None and shard[1] > 1 and not self.shuffled

    def share(self, shard: tuple[int, int] | None) -> Any:
        """Returns the numbers of a worker's records, ascending. Shares differ by one record at most."""
        index, count = shard or (0, 1)
        if not self.deals(shard):
            return range(self.records * index // count, self.records * (index + 1) // count)
        groups = np.arange(-(-self.records // count))
        numbers = groups * count + dealt_place(groups, index, count)
        return numbers[numbers < self.records]

    def runs(self, shard: tuple[int, int] | None) -> list[FileRun]:
        """Returns the parts of files that a worker reads."""
        share = self.share(None if self.deals(shard) else shard)
        found, start = [], 0
        for file in self.files:
            first, stop = max(share.start - start, 0), min(share.stop - start, file.records or 0)
            if first < stop:
                found.append(FileRun(file, stop - first, first, start + first))
            start += file.records or 0
        return found

    def sample(self) -> RecordSample:
        """Returns the first record that `record` makes. The others have the same keys."""
        assert self.record
        return RecordSample([parse_example(self.record(0))], complete=False)

    def spread(self) -> Iterator[bytes]:
        """Yields records from across the source, the same ones on every call."""
        if self.record:
            return map(self.record, np.random.RandomState(0).permutation(self.records).tolist())
        files = self.files[:: -(-len(self.files) // _SPREAD_FILES)]
        in_turn = chain.from_iterable(zip_longest(*(intact_records(file.path) for file in files)))
        return (payload for _, payload in filter(None, in_turn))

    def mixed(self) -> "Feed":
        """Returns the same records in one fixed order that mixes the classes."""
        record, places = self.record, np.random.RandomState(0).permutation(self.records)
        assert record
        return replace(self, record=lambda number: record(int(places[number])), labels=None, shuffled=True)
