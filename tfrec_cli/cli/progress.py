"""Progress bars on stderr, drawn only on a terminal."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Yields the function that advances the bar. The unit "B" is scaled to kB, MB and so on."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from tqdm import tqdm

    columns, rows = shutil.get_terminal_size()  # tqdm draws nothing on a terminal that reports no size
    with tqdm(
        desc=title, total=total, unit=unit, unit_scale=unit == "B", leave=False, ncols=columns - 1, nrows=rows
    ) as bar:
        yield bar.update
