"""The deep half of inspect: every record through the pipeline that training uses."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.errors import DataError
from tfrec_cli.progress import Advance, Progress
from tfrec_cli.schema.schema import Layout
from tfrec_cli.tfrecord.scan import RecordBatch, scan

_MOST_FAILURES = 1000
_GROUP_RECORDS = 1024
_GROUP_BYTES = 16_000_000
_WARM_UP_RECORDS = 128


@dataclass(frozen=True, kw_only=True)
class TensorSummary:
    name: str  # image, label, mask or target
    shape: tuple[int | None, ...]  # None where samples differ
    dtype: str
    min: float | None  # None if no finite value was seen
    max: float | None


@dataclass(frozen=True, kw_only=True)
class Failure:
    path: str
    record: int  # from 0, within its file
    message: str


@dataclass(frozen=True, kw_only=True)
class DeepReport:
    samples: int  # those that were read
    samples_per_second: float
    augment: str | None  # the Augment(...) that was applied
    tensors: tuple[TensorSummary, ...]
    failed: int
    failures: tuple[Failure, ...]  # the first 1,000 of them


class _Record(NamedTuple):
    path: str
    number: int
    payload: bytes


def read_deep(records: RecordSet, layout: Layout, *, augment: bool, progress: Progress) -> DeepReport:
    """Reads every record whose frame is intact. Damaged frames are left for the scan to report."""
    from tfrec_cli.augment.options import Augment
    from tfrec_cli.reader.options import Output
    from tfrec_cli.reader.plan import plan_reading

    if layout.multilabel and not layout.classes:  # the width of its vectors is for the trainer to say
        layout = replace(layout, label_key=None, multilabel=False)
    recipe = Augment.standard() if augment else None
    plan = plan_reading(layout, Output(augment=recipe))
    from tfrec_cli.reader.in_memory import Summarizer

    summarize = Summarizer(plan, _GROUP_RECORDS)
    tally = _Tally(summarize)
    started = None
    with progress("Decoding", records.bytes, "B") as advance:
        for group in _groups(records, advance):
            if started is None:  # the first call compiles, which training pays only once
                _Tally(summarize).add(group[:_WARM_UP_RECORDS])
                started = time.perf_counter()
            tally.add(group)
    return DeepReport(
        samples=tally.samples,
        samples_per_second=0.0 if started is None else tally.samples / (time.perf_counter() - started),
        augment=None if recipe is None else repr(recipe),
        tensors=tuple(tally.summary(name, dtype) for name, dtype in summarize.dtypes.items() if tally.samples),
        failed=tally.failed,
        failures=tuple(tally.failures),
    )


def _groups(records: RecordSet, advance: Advance) -> Iterator[list[_Record]]:
    group: list[_Record] = []
    size = 0
    for file in records.files:
        for batch in scan(file.path, advance):
            for number, payload in enumerate(batch.payloads, batch.record) if isinstance(batch, RecordBatch) else ():
                group.append(_Record(file.path, number, payload))
                size += len(payload)
                if len(group) == _GROUP_RECORDS or size > _GROUP_BYTES:
                    yield group
                    group, size = [], 0
    if group:
        yield group


class _Tally:
    def __init__(self, summarize: Callable[[Sequence[bytes], Sequence[int]], dict[str, Any]]) -> None:
        self._summarize = summarize
        self.samples = self.failed = 0
        self.failures: list[Failure] = []
        self._shapes: dict[str, set[tuple[int, ...]]] = {}
        self._ends: dict[str, list[float]] = {}

    def add(self, group: list[_Record]) -> None:
        """A group that fails is halved until the records at fault stand alone."""
        first = self.samples + self.failed
        try:
            found = self._summarize([record.payload for record in group], list(range(first, first + len(group))))
        except DataError as error:
            if len(group) > 1:
                self.add(group[: len(group) // 2])
                self.add(group[len(group) // 2 :])
                return
            self.failed += 1
            if self.failed <= _MOST_FAILURES:
                self.failures.append(Failure(path=group[0].path, record=group[0].number, message=str(error)))
            return
        self.samples += len(group)
        for name, (shapes, least, greatest) in found.items():
            self._shapes.setdefault(name, set()).update(map(tuple, shapes.tolist()))
            ends = [*self._ends.get(name, ()), *filter(math.isfinite, least.tolist() + greatest.tolist())]
            self._ends[name] = [min(ends), max(ends)] if ends else []

    def summary(self, name: str, dtype: str) -> TensorSummary:
        sides = [set(side) for side in zip(*self._shapes[name], strict=True)]
        return TensorSummary(
            name=name,
            shape=tuple(side.pop() if len(side) == 1 else None for side in sides),
            dtype=dtype,
            min=min(self._ends[name], default=None),
            max=max(self._ends[name], default=None),
        )
