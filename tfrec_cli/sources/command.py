"""Writes the commands that a stop offers, so that each runs as it is pasted."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfrec_cli.errors import DataError
from tfrec_cli.spelling import command_line, python_function, python_keywords
from tfrec_cli.text import plural

_MOST_COMMANDS = 20


class Command(NamedTuple):
    """The user's command or call. It has no sources where only Python could make the call."""

    sources: Sequence[str] = ()
    options: Mapping[str, Any] = {}

    def __call__(self, *sources: str, **changes: Any) -> str:
        """Returns it with these options changed, and for other `sources` if any are given. None leaves one out."""
        if not (sources or self.sources):
            return ", ".join(f"{name}={value!r}" for name, value in changes.items())
        sources, options = tuple(sources or self.sources), {**self.options, **changes}
        if function := python_function():
            kept = {name: value for name, value in python_keywords().items() if name not in changes}
            options = {name: value for name, value in options.items() if value is not None} | kept
            given = (f"{name}={_plain(value)!r}" for name, value in options.items())
            return f"tfrec.{function}({', '.join([repr(list(sources) if sources[1:] else sources[0]), *given])})"
        return command_line("build", sources, options)


def _plain(value: Any) -> Any:
    """Returns paths as text, so that their repr can be pasted."""
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def stop(cause: str, commands: Mapping[str, str]) -> DataError:
    """Returns the stop for a source with several readings. `commands` maps each one's command to what it gives."""
    lines = [f"  {gives}:  {command}" for command, gives in commands.items()]
    shown = lines if len(lines) <= _MOST_COMMANDS else [*lines[: _MOST_COMMANDS - 1], lines[-1]]
    return DataError(f"{cause} {'Choose one' if len(lines) > 1 else 'To go on'}:\n" + "\n".join(shown))


def choose_one(cause: str, counts: Mapping[str, int]) -> DataError:
    """Returns the stop that offers commands with the number of images that each takes."""
    return stop(cause, {command: plural(count, "image") for command, count in counts.items()})
