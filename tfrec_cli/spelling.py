"""Writes options and commands as the caller would: as flags on the command line, and as keywords in Python."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class Caller(NamedTuple):
    function: str | None  # None on the command line
    given: Mapping[str, Any] = {}  # the keywords of the call


_CALLER = ContextVar[Caller | None]("caller", default=None)


@contextmanager
def called_by(caller: Caller) -> Iterator[None]:
    """Spells the messages that are made in the block for `caller`. The outermost caller counts."""
    token = _CALLER.set(_CALLER.get() or caller)
    try:
        yield
    finally:
        _CALLER.reset(token)


def python_function() -> str | None:
    """Returns the name of the function that was called, or None on the command line."""
    caller = _CALLER.get()
    return caller.function if caller else "build"


def python_keywords() -> Mapping[str, Any]:
    caller = _CALLER.get()
    return caller.given if caller else {}


def flag_name(keyword: str) -> str:
    """Returns a keyword's flag. A keyword that Python reserves, such as `with`, ends in an underscore."""
    return "--" + keyword.rstrip("_").replace("_", "-")


def option_name(keyword: str) -> str:
    """Returns an option as the subject of a sentence: `--max-side` or `max_side`."""
    return keyword if python_function() else flag_name(keyword)


def spell(keyword: str, value: object = None) -> str:
    """Returns an option as it is passed: `--tile 8x8` or `tile='8x8'`, and with no value `--tile` or `tile=`."""
    if python_function():
        return f"{keyword}={'' if value is None else repr(value)}"
    return flag_name(keyword) if value is None else shell_line(_option_words({keyword: value}))


def spell_call(command: str, switch: str) -> str:
    """Returns another command with one flag: `tfrec repack --salvage` or `tfrec.repack(..., salvage=True)`."""
    return f"tfrec.{command}(..., {switch}=True)" if python_function() else f"tfrec {command} {flag_name(switch)}"


def spell_json() -> str:
    """Returns the way to the whole of a report."""
    return "to_dict()" if python_function() else "--json"


def command_line(command: str, paths: Sequence[str], options: Mapping[str, Any] | None = None) -> str:
    """Returns a command that runs as it is pasted into this system's shell."""
    operands = (f"./{path}" if path.startswith("-") else path for path in paths)
    return shell_line(["tfrec", *command.split(), *operands, *_option_words(options or {})])


def shell_line(words: Sequence[str]) -> str:
    return " ".join(map(_for_windows, words)) if os.name == "nt" else shlex.join(words)


def _for_windows(word: str) -> str:
    """Quotes a word for cmd.exe, which has no single quotes and expands %NAME% even inside double ones."""
    if re.fullmatch(r"[\w./:=+-]+", word):
        return word
    parts = (re.sub(r"(\\*)(\"|\Z)", r"\1\1\2\2", part) for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)


def _option_words(options: Mapping[str, Any]) -> list[str]:
    """Returns options as the words of a command line. None leaves one out, and a list or a mapping repeats its flag."""
    words = []
    for name, value in options.items():
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
            value = ",".join(value) if name == "split_ratio" else value
        elif isinstance(value, tuple | list) and name in ("resize", "tile"):
            value = "x".join(map(str, value))
        if isinstance(value, bool):
            words.append(flag_name(name if value else f"no_{name}"))
        elif value is not None:
            for text in map(str, value if isinstance(value, tuple | list) else [value]):
                words += [f"{flag_name(name)}={text}"] if text.startswith("-") or not text else [flag_name(name), text]
    return words
