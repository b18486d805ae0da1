"""Spells the options in a message as the caller writes them.

Messages are written with flags, such as `--skip-bad`. Those of a Python call get its keywords instead.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from tfrec_cli.errors import OptionError, TfrecError

_OTHER_COMMAND = r"tfrec (?P<command>[a-z]+)(?P<switches>(?: --[a-z-]+)+)"
_OPTION = r"(?<![^\s(])--(?P<flag>[a-z][a-z-]*[a-z])(?![\w/=-]|\.\w)(?P<word> '[^'\n]*'| (?!--)\S*[^\s.,:;)])?"
_MENTION = re.compile(f"{_OTHER_COMMAND}|{_OPTION}")


class Caller(NamedTuple):
    function: str | None  # None on the command line
    choices: Mapping[str, Collection[str] | None] = {}  # by keyword: the words that it takes, or None for a flag
    given: Mapping[str, Any] = {}  # the keywords of the call


_CALLER = ContextVar[Caller | None]("caller", default=None)


@contextmanager
def called_by(caller: Caller) -> Iterator[None]:
    """Spells messages for `caller`, the errors that leave the block among them. The outermost caller counts."""
    token = _CALLER.set(_CALLER.get() or caller)
    try:
        yield
    except TfrecError as error:
        if len(error.args) == 1:
            error.args = (respelled(str(error.args[0]), "" if isinstance(error, OptionError) else "="),)
        raise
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
    """A keyword that Python reserves, such as `with`, ends in an underscore."""
    return "--" + keyword.rstrip("_").replace("_", "-")


def option_name(keyword: str) -> str:
    return keyword if python_function() else flag_name(keyword)


def respelled(message: str, sign: str = "=") -> str:
    """Returns the message for the caller. `sign` marks a keyword that stands without a value."""
    caller = _CALLER.get()
    if not (caller and caller.function):
        return message
    keywords = {flag_name(keyword)[2:]: keyword for keyword in caller.choices}

    def as_keyword(found: re.Match[str]) -> str:
        if found["command"]:
            switches = (f"{switch[2:].replace('-', '_')}=True" for switch in found["switches"].split())
            return f"tfrec.{found['command']}(..., {', '.join(switches)})"
        keyword, after = keywords.get(found["flag"]), found["word"] or ""
        if keyword is None:
            return f"to_dict(){after}" if found["flag"] == "json" else found[0]
        if (choices := caller.choices[keyword]) is None:
            return f"{keyword}=True{after}"
        value = after.strip().strip("'")
        is_value = value in (*choices, "none") or re.search("[^a-z]", value)  # other words go on with the sentence
        return (
            f"{keyword}={value if value.removeprefix('-').isdecimal() else repr(value)}"
            if is_value
            else keyword + sign + after
        )

    return _MENTION.sub(as_keyword, message)
