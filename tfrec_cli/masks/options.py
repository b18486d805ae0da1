"""The options that say what mask values mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from tfrec_cli.errors import OptionError
from tfrec_cli.options import Options, check_int, choice, integer, option, parse_numbers
from tfrec_cli.spelling import option_name


def _check_ignore(name: str, given: Any) -> tuple[Any, ...]:
    if isinstance(given, tuple) and len(given) == 3 and all(isinstance(part, Real) for part in given):
        raise OptionError(f"write ignore=[{given}] for one colour, or ignore={list(given)} for three values")
    return tuple(map(_value_or_colour, [given] if isinstance(given, str | Real) else given))


def _value_or_colour(item: Any) -> int | tuple[int, ...]:
    parts = parse_numbers(item)
    if isinstance(parts, str) or not isinstance(parts, Sequence):
        is_negative = isinstance(item, str) and re.fullmatch(r"\s*-\d+\s*", item)
        return check_int(option_name("ignore"), int(item) if is_negative else parts, -(2**31), 2**31)
    if len(parts) != 3:
        raise OptionError(f"{option_name('ignore')} must be a value or R,G,B, not {item!r}")
    return tuple(check_int("each part of an ignored colour", part, 0, 255) for part in parts)


@dataclass(frozen=True, kw_only=True)
class MaskOptions(Options):
    mask_values: str = choice(
        "Store values as they are, make them 0 and 1, number them from 0, or move each to the nearest class.",
        *("auto", "keep", "binary", "rank", "nearest"),
    )
    ignore: tuple[int | tuple[int, int, int], ...] = option(
        (), "A mask value that the loss should ignore. Repeatable.", "VALUE|R,G,B", _check_ignore, repeatable=True
    )
    mask_fill: int | None = integer(None, "The mask value for padding.  [default: the ignore value]", 0, 65535)
