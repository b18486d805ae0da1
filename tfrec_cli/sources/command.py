"""Writes the commands that a stop offers, so that each runs as it is pasted."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfrec_cli.errors import DataError
from tfrec_cli.options import command_words
from tfrec_cli.text import plural

_MOST_COMMANDS = 20


class Command(NamedTuple):
    """The user's build command. It has no sources where only Python could make the call."""

    sources: Sequence[str] = ()
    options: Mapping[str, Any] = {}

    def __call__(self, *sources: str, **changes: Any) -> str:
        """Returns it with these options changed, and for other `sources` if any are given. None leaves one out."""
        if not (sources or self.sources):
            return ", ".join(f"{name}={value!r}" for name, value in changes.items())
        return shlex.join(["tfrec", "build", *(sources or self.sources), *command_words({**self.options, **changes})])


def stop(cause: str, commands: Mapping[str, str]) -> DataError:
    """Returns the stop for a source with several readings. `commands` maps each one's command to what it gives."""
    lines = [f"  {gives}:  {command}" for command, gives in commands.items()]
    shown = lines if len(lines) <= _MOST_COMMANDS else [*lines[: _MOST_COMMANDS - 1], lines[-1]]
    return DataError(f"{cause} {'Choose one' if len(lines) > 1 else 'To go on'}:\n" + "\n".join(shown))


def choose_one(cause: str, counts: Mapping[str, int]) -> DataError:
    """Returns the stop that offers commands with the number of images that each takes."""
    return stop(cause, {command: plural(count, "image") for command, count in counts.items()})
