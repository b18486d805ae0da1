"""The one family of errors. Each message says where, what, and what to do next."""

import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple


class Way(NamedTuple):
    """A change to the user's command that may settle a doubt."""

    meaning: str = ""
    changes: Mapping[str, Any] = {}  # options by keyword; None leaves one out
    sources: tuple[str, ...] = ()  # in place of the user's, if there are any

    def then(self, other: "Way") -> "Way":
        meaning = ", ".join(filter(None, (self.meaning, other.meaning)))
        return Way(meaning, {**self.changes, **other.changes}, other.sources or self.sources)


class Offer(NamedTuple):
    """A command that was tried, and what it gives."""

    command: str  # for a shell
    task: str
    records: int
    meaning: str


class TfrecError(Exception):
    """Anything that tfrec refuses or fails to do."""


class DataError(TfrecError):
    """Bad or ambiguous data, or failed I/O: exit code 1."""

    offers: Sequence[Offer] = ()


class Doubt(DataError):
    """The data can be read in several ways. Whoever catches this tries them, and offers those that work."""

    def __init__(self, cause: str, *ways: Way, ending: str = "") -> None:
        """`ending` follows the offers. It is for a file to copy, which must end the message."""
        super().__init__(f"{cause} {ending}".rstrip())
        self.cause, self.ways, self.ending = cause, ways, ending


class Unproved(Doubt):
    """The reading itself is in doubt, so every other reading of the source is worth trying too."""


class ResumableError(DataError):
    """The machines failed and the data is not at fault, so staged work is kept for the next run."""


class OptionError(TfrecError, ValueError):
    """An option with a value that is not allowed: exit code 2."""


@contextmanager
def suppress_bad_data() -> Iterator[None]:
    """Skips an optional file that is invalid. One that could not be fetched is still an error."""
    try:
        yield
    except ResumableError:
        raise
    except DataError:
        pass


class TfrecWarning(UserWarning):
    """Something in the data needs attention, though the work was done."""


def warn(message: str) -> None:
    """Raises a UserWarning at the line that called tfrec."""
    frames = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    warnings.warn(
        message,
        TfrecWarning,
        stacklevel=next(n for n, name in enumerate(frames, 1) if not name.startswith("tfrec_cli.")),
    )


def missing_extra(needed_for: str, extra: str) -> DataError:
    return DataError(f'{needed_for} needs the {extra} extra. In a clone of tfrec, run: pip install ".[{extra}]"')
