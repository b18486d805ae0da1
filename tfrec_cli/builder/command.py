"""Writes a build's options as a command that the user can run."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

from tfrec_cli import fs
from tfrec_cli.builder.options import BUILD_OPTIONS
from tfrec_cli.options import spec_of
from tfrec_cli.sources.options import Source
from tfrec_cli.sources.tree import as_paths

_MOST_SOURCES = 20  # more are a shell's expansion or a list from Python


def build_command(source: Source, out: str, options: Mapping[str, Any]) -> str | None:
    """Returns None for a call that only Python can make, or that is too long to show."""
    words = as_paths(source)
    if len(words) > _MOST_SOURCES:
        return None
    words += ["-o", out]
    for each in BUILD_OPTIONS:
        value, flag = options.get(each.name), "--" + each.name.replace("_", "-")
        if isinstance(value, bool):
            words += [] if value == each.default else [flag if value else f"--no-{flag[2:]}"]
        elif value is not None:
            for own in value if spec_of(each).repeatable and isinstance(value, list | tuple) else [value]:
                if (text := _text(own)) is None:
                    return None
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(["tfrec", "build", *words])


def _text(value: Any) -> str | None:
    if isinstance(value, os.PathLike):
        return fs.as_path(value)
    if isinstance(value, Mapping):
        return ",".join(f"{name}={own}" for name, own in value.items())
    return str(value) if isinstance(value, str | int | float) else None
