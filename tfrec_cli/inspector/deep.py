"""The deep half of inspect: every record through the pipeline that training uses."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from operator import add
from typing import Any, NamedTuple, TypedDict

from tfrec_cli.augment.augment import Augment
from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.errors import DataError
from tfrec_cli.progress import Advance, Progress
from tfrec_cli.schema.schema import Schema
from tfrec_cli.tfrecord.scan import intact_records

_MOST_FAILURES = 1000
_GROUP_RECORDS = 1024
_GROUP_BYTES = 16_000_000
_WARM_UP_RECORDS = 128


class TensorSummary(TypedDict):
    name: str
    shape: tuple[int | None, ...]  # None where samples differ
    dtype: str
    min: float | None  # None if no finite value was seen
    max: float | None
    mean: list[float] | None  # of each channel of an input image, as `normalize` takes them
    std: list[float] | None


class RecordFailure(TypedDict):
    path: str
    record: int  # from 0, within its file
    message: str


class DeepReport(TypedDict):
    samples: int  # those that were read
    samples_per_second: float
    augment: str | None  # the Augment(...) that was applied
    tensors: tuple[TensorSummary, ...]
    failed: int
    failures: tuple[RecordFailure, ...]  # the first 1,000 of them


class _Record(NamedTuple):
    path: str
    number: int
    payload: bytes


def read_deep(records: RecordSet, schema: Schema, *, augment: bool, progress: Progress) -> DeepReport:
    """Reads every record whose frame is intact. Damaged frames are left for the scan to report."""
    from tfrec_cli.reader.in_memory import Summarizer
    from tfrec_cli.reader.options import Output
    from tfrec_cli.reader.plan import plan_reading

    label = schema.label
    if label and label.multi and not (label.classes or label.id_count or label.longest):  # its width is not known
        schema = schema.with_features(label=None)
    recipe = Augment.standard() if augment else None
    readers = [
        Summarizer(plan_reading(each, Output(augment=recipe)), _GROUP_RECORDS)
        for each in (schema, schema.unlabelled())[: 1 + bool(records.unlabelled)]
    ]
    totals, started, unlabelled = _Totals(), None, records.unlabelled
    with progress("Decoding", records.bytes, "B") as advance:
        for split, group in _groups(records, advance):
            summarize = readers[split in unlabelled]
            if started is None:  # the first call compiles, which training pays only once
                _Totals().add(summarize, group[:_WARM_UP_RECORDS])
                started = time.perf_counter()
            totals.add(summarize, group)
    return DeepReport(
        samples=totals.samples,
        samples_per_second=0.0 if started is None else totals.samples / (time.perf_counter() - started),
        augment=None if recipe is None else repr(recipe),
        tensors=tuple(
            totals.summary(name, dtype) for name, dtype in readers[0].dtypes.items() if name in totals.shapes
        ),
        failed=totals.failed,
        failures=tuple(totals.failures),
    )


def _groups(records: RecordSet, advance: Advance) -> Iterator[tuple[str, list[_Record]]]:
    for split in records.splits:
        group, size = list[_Record](), 0
        for file in records.select(split).files:
            for number, payload in intact_records(file.path, advance):
                group.append(_Record(file.path, number, payload))
                size += len(payload)
                if len(group) == _GROUP_RECORDS or size > _GROUP_BYTES:
                    yield split, group
                    group, size = [], 0
        if group:
            yield split, group


class _Totals:
    def __init__(self) -> None:
        self.samples = self.failed = 0
        self.failures: list[RecordFailure] = []
        self.shapes: dict[str, set[tuple[int, ...]]] = {}
        self._ends: dict[str, list[float]] = {}
        self._sums: dict[str, Any] = {}  # of each channel: the count, and the sums of the values and of their squares

    def add(self, summarize: Callable[[Sequence[bytes], Sequence[int]], dict[str, Any]], group: list[_Record]) -> None:
        """Reads a group of records. One that fails is halved until the faulty records are isolated."""
        first = self.samples + self.failed
        try:
            found = summarize([record.payload for record in group], list(range(first, first + len(group))))
        except DataError as error:
            if len(group) > 1:
                self.add(summarize, group[: len(group) // 2])
                self.add(summarize, group[len(group) // 2 :])
                return
            self.failed += 1
            if self.failed <= _MOST_FAILURES:
                self.failures.append(RecordFailure(path=group[0].path, record=group[0].number, message=str(error)))
            return
        self.samples += len(group)
        for name, (shapes, least, greatest, *moments) in found.items():
            if moments:
                count, mean, variance = (part.astype(float) for part in moments)
                sums = [(count * part).sum(0) for part in (1, mean, variance + mean**2)]
                self._sums[name] = list(map(add, self._sums.get(name, (0, 0, 0)), sums))
            self.shapes.setdefault(name, set()).update(map(tuple, shapes.tolist()))
            ends = [*self._ends.get(name, ()), *filter(math.isfinite, least.tolist() + greatest.tolist())]
            self._ends[name] = [min(ends), max(ends)] if ends else []

    def summary(self, name: str, dtype: str) -> TensorSummary:
        sides = [set(side) for side in zip(*self.shapes[name], strict=True)]
        mean = deviation = None
        if name in self._sums:
            count, total, squares = self._sums[name]
            mean, square = (part / count.clip(1) for part in (total, squares))
            deviation = (square - mean**2).clip(0) ** 0.5
        return TensorSummary(
            name=name,
            shape=tuple(side.pop() if len(side) == 1 else None for side in sides),
            dtype=dtype,
            min=min(self._ends[name], default=None),
            max=max(self._ends[name], default=None),
            mean=None if mean is None else mean.tolist(),
            std=None if deviation is None else deviation.tolist(),
        )
