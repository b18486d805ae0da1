"""Checks of single option values, for every group of options."""

import math
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

from tfrec_cli.errors import OptionError

MAX_SIDE = 32_768
# What Keras's loaders call our options.
_KERAS_NAMES = {
    "image_size": ("size", "resize"),
    "target_size": ("size", "resize"),
    "color_mode": ("channels",),
    "label_mode": ("one_hot",),
    "class_names": ("classes",),
    "subset": ("split",),
    "validation_split": ("split_ratio",),
}


def known(name: str, options: Collection[str]) -> None:
    """Refuses a keyword that is none of `options`, and names the nearest that is."""
    if name not in options:
        close = [other for other in _KERAS_NAMES.get(name, ()) if other in options] or get_close_matches(name, options)
        raise OptionError(f"there is no option {name}" + (f"; did you mean {close[0]}?" if close else ""))


def number(name: str, value: Any, low: float = 0, high: float = math.inf) -> float:
    """`value` as a plain int or float, if it is finite and from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise OptionError(f"{name} must be a number, not {value!r}")
    if not low <= float(value) <= high:
        allowed = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise OptionError(f"{name} must be {allowed}, not {value!r}")
    return int(value) if isinstance(value, Integral) else float(value)


def whole(name: str, value: Any, low: float = 1, high: float = math.inf) -> int:
    if not isinstance(value, Integral):
        raise OptionError(f"{name} must be a whole number, not {value!r}")
    return int(number(name, value, low, high))


def flag(name: str, value: Any) -> None:
    if value not in (True, False):
        raise OptionError(f"{name} must be True or False, not {value!r}")


def pair(name: str, value: Any) -> tuple[Any, Any]:
    """Two values as they are, or one value twice."""
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return value, value
    if len(value) != 2:
        raise OptionError(f"{name} must be one number or a pair, not {value!r}")
    return value[0], value[1]


def height_and_width(name: str, value: Any) -> tuple[int, int]:
    height, width = (whole(name, side, 1, MAX_SIDE) for side in pair(name, value))
    return height, width
