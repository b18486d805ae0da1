"""The deep half of inspect: every record through the pipeline that training uses."""

from dataclasses import dataclass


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
