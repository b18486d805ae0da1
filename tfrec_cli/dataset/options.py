"""The options that choose records and say which keys hold their features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from tfrec_cli.dataset.splits import Splits
from tfrec_cli.errors import OptionError
from tfrec_cli.options import Options, option, parse_numbers
from tfrec_cli.text import printable


def _check_shape(name: str, value: Any) -> tuple[int, ...]:
    parts = parse_numbers(value)
    sides = parts if isinstance(parts, Sequence) else ()
    if len(sides) not in (2, 3) or not all(isinstance(side, Integral) and 0 < int(side) < 10**9 for side in sides):
        raise OptionError(f"{name} must be HxW or HxWxC, such as 512x512x3, not {printable(repr(value))}")
    return tuple(map(int, sides))


def _check_splits(name: str, value: Any) -> Splits:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return str(value)
    if not (names := tuple(map(str, value))):
        raise OptionError(f"{name} is an empty list. Name at least one split.")
    return names


def _joined(name: str, keys: Any) -> str:
    return ",".join(keys) if isinstance(keys, list | tuple) else str(keys)


@dataclass(frozen=True, kw_only=True)
class Selection(Options):
    split: Splits = option(None, "Only this split.", "NAME", _check_splits)


@dataclass(frozen=True, kw_only=True)
class Overrides(Options):
    image_key: str | None = option(
        None, "The feature that holds the image, or one for each band.  [default: detected]", "KEY[,KEY...]", _joined
    )
    mask_key: str | None = option(None, "The feature that holds the mask.  [default: detected]", "KEY")
    label_key: str | None = option(None, "The feature that holds the label.  [default: detected]", "KEY")
    shape: tuple[int, ...] | None = option(
        None, "The shape of raw pixels whose records do not store it.", "HxW[xC]", _check_shape
    )
