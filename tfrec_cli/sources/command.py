"""Writes the commands that a stop offers, so that each runs as it is pasted."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfrec_cli.errors import DataError, Offer, Way
from tfrec_cli.spelling import command_line, python_function, python_keywords

_MOST_OFFERS = 5


class Command(NamedTuple):
    """The user's command or call. It has no sources where only Python could make the call."""

    sources: Sequence[str] = ()
    options: Mapping[str, Any] = {}

    def changed(self, way: Way) -> "Command":
        options = {name: value for name, value in {**self.options, **way.changes}.items() if value is not None}
        return Command(way.sources or self.sources, options)

    def spelled(self, way: Way) -> str:
        """Returns the changed command as the caller would write it."""
        sources, options = self.changed(way)
        if not sources:
            return ", ".join(f"{name}={value!r}" for name, value in way.changes.items())
        if not (function := python_function()):
            return command_line("build", sources, options)
        kept = {name: value for name, value in python_keywords().items() if name not in way.changes}
        given = (f"{name}={_plain(value)!r}" for name, value in {**options, **kept}.items())
        return f"tfrec.{function}({', '.join([repr(list(sources) if sources[1:] else sources[0]), *given])})"

    def stop(self, cause: str, tried: Sequence[tuple[Way, str, int]], ending: str = "") -> DataError:
        """Returns the error that offers the first ways. Each comes with the task and the records that it gives."""
        tried = tried[:_MOST_OFFERS]
        lines = [f"  {way.meaning}:  {self.spelled(way)}" for way, _, _ in tried]
        heading = "Choose one:" if len(lines) > 1 else "To go on:" if lines else ""
        error = DataError("\n".join(filter(None, (cause, heading, *lines, ending))))
        error.offers = [
            Offer(command_line("build", *self.changed(way)), task, records, way.meaning)
            for way, task, records in tried
            if way.sources or self.sources
        ]
        return error


def _plain(value: Any) -> Any:
    """Returns paths as text, so that their repr can be pasted."""
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value
