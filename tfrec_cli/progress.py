"""How long work reports its progress: to a callback, which may draw a bar."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Advance = Callable[[int], object]
# Called with a title, a total and a unit at the start of each step.
Progress = Callable[[str, int, str], AbstractContextManager[Advance]]


def no_progress(title: str, total: int, unit: str) -> AbstractContextManager[Advance]:
    return nullcontext(lambda done: None)


@contextmanager
def progress_bar(title: str, total: int, unit: str) -> Iterator[Advance]:
    """Draws a bar on stderr. The unit "B" is scaled to kB, MB and so on."""
    from tqdm import tqdm

    columns, rows = shutil.get_terminal_size()  # tqdm draws nothing on a terminal that reports no size
    stays = not sys.stderr.isatty()  # a notebook cannot take a line back
    with tqdm(
        desc=title, total=total, unit=unit, unit_scale=unit == "B", leave=stays, ncols=columns - 1, nrows=rows
    ) as bar:
        yield bar.update


def as_progress(given: Progress | bool | None) -> Progress:
    """Takes the `progress` keyword: whether to draw a bar, or a callback."""
    return given if callable(given) else progress_bar if given else no_progress
