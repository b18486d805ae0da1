"""The callback through which long work reports its progress without printing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Advance = Callable[[int], object]
# Called with a title, a total and a unit at the start of each step.
Progress = Callable[[str, int, str], AbstractContextManager[Advance]]


def no_progress(title: str, total: int, unit: str) -> AbstractContextManager[Advance]:
    return nullcontext(lambda done: None)
