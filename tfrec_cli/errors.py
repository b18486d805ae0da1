"""The one family of errors. Each message says where, what, and what to do next."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from tfrec_cli.text import printable


class TfrecError(Exception):
    """Anything that tfrec refuses or fails to do."""


class DataError(TfrecError):
    """Bad or ambiguous data, or failed I/O: exit code 1."""


class ResumableError(DataError):
    """The machines failed and the data is not at fault, so staged work is kept for the next run."""


class OptionError(TfrecError, ValueError):
    """An option with a value that is not allowed: exit code 2."""


@contextmanager
def suppress_bad_data() -> Iterator[None]:
    """Passes over an optional file that makes no sense. One that could not be fetched is still an error."""
    try:
        yield
    except ResumableError:
        raise
    except DataError:
        pass


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise OptionError(f"{option} must be one of {', '.join(choices)}, not {printable(repr(value))}")


def missing_extra(needed_for: str, extra: str) -> DataError:
    return DataError(f'{needed_for} needs the {extra} extra. In a clone of tfrec, run: pip install ".[{extra}]"')
