"""The options that choose records and say which keys hold their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from tfrec_cli.errors import OptionError
from tfrec_cli.options import Options, option, parse_numbers
from tfrec_cli.text import printable


def _check_shape(name: str, value: Any) -> tuple[int, ...]:
    parts = parse_numbers(value)
    sides = parts if isinstance(parts, Sequence) else ()
    if len(sides) not in (2, 3) or not all(isinstance(side, Integral) and 0 < int(side) < 10**9 for side in sides):
        raise OptionError(f"{name} must be HxW or HxWxC, such as 512x512x3, not {printable(repr(value))}")
    return tuple(map(int, sides))


@dataclass(frozen=True, kw_only=True)
class Selection(Options):
    split: str | None = option(None, "Only this split.", "NAME")


@dataclass(frozen=True, kw_only=True)
class Overrides(Options):
    image_key: str | None = option(None, "The feature that holds the image.  [default: detected]", "KEY")
    mask_key: str | None = option(None, "The feature that holds the mask.  [default: detected]", "KEY")
    label_key: str | None = option(None, "The feature that holds the label.  [default: detected]", "KEY")
    shape: tuple[int, ...] | None = option(
        None, "The shape of raw pixels whose records do not store it.", "HxW[xC]", _check_shape
    )
