"""Declares each option once, as a dataclass field. The field checks its value, and gives both kinds of help."""

import functools
import inspect
import math
import re
import textwrap
from collections.abc import Callable, Collection, Iterable
from dataclasses import Field, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, NamedTuple, Self, TypeVar, cast

from tfrec_cli.errors import OptionError
from tfrec_cli.spelling import Caller, called_by, flag_name, option_name, python_function
from tfrec_cli.text import printable

MAX_SIDE = 32_768
# What people who know Keras's loaders call our options.
_HABITS = {
    **dict.fromkeys(("image_size", "img_size", "target_size"), ("size", "resize")),
    **dict.fromkeys(("validation_split", "val_split", "test_split"), ("split_ratio",)),
    "color_mode": ("channels",),
    "label_mode": ("one_hot",),
    "class_names": ("classes",),
    "subset": ("split",),
    "crop_to_aspect_ratio": ("fit",),
    "pad_to_aspect_ratio": ("fit",),
}
_EXAMPLES = {"split_ratio": "train=0.8,val=0.2", "size": "224x224", "resize": "224x224"}

Check = Callable[[str, Any], Any]  # takes an option's name and value, and returns the value in its plain form
Function = TypeVar("Function", bound=Callable[..., Any])


class Spec(NamedTuple):
    help: str
    metavar: str | None = None
    check: Check | None = None
    parse: Callable[[str], Any] = str  # turns the command line's text into a value; raises ValueError
    choices: tuple[str, ...] = ()
    repeatable: bool = False


def option(default: Any, text: str, metavar: str | None = None, check: Check | None = None, **spec: Any) -> Any:
    return field(default=default, metadata={"spec": Spec(text, metavar, check, **spec)})


def flag(text: str, default: bool | None = False) -> Any:
    return option(default, text, check=check_flag)


def integer(default: int | None, text: str, low: float = 1, high: float = math.inf) -> Any:
    return option(default, text, "N", functools.partial(check_int, low=low, high=high), parse=int)


def choice(text: str, *choices: str) -> Any:
    """Declares an option whose default is its first choice."""
    return option(choices[0], text, check=functools.partial(check_choice, choices=choices), choices=choices)


def spec_of(each: Field[Any]) -> Spec:
    return cast(Spec, each.metadata["spec"])


def help_of(each: Field[Any]) -> str:
    is_shown = each.default and each.default is not True and each.default is not ...
    return spec_of(each).help + (f"  [default: {each.default}]" if is_shown else "")


class Options:
    """The base of a frozen dataclass whose fields are options."""

    def __post_init__(self) -> None:
        for each in self.declared():
            value, check = getattr(self, each.name), spec_of(each).check
            if check and (value is not None or each.default is not None):
                object.__setattr__(self, each.name, check(option_name(each.name), value))
        self.check_together()

    def check_together(self) -> None:
        """Refuses values that are each allowed, but do not go together."""

    @classmethod
    def declared(cls, *names: str) -> list[Field[Any]]:
        """Returns the named options, or all."""
        return [each for each in fields(cast(Any, cls)) if each.name in names or not names]

    @classmethod
    def take(cls, keywords: dict[str, Any]) -> Self:
        """Takes this group's values out of `keywords`. None stands for the default."""
        given = {each.name: keywords.pop(each.name, None) for each in cls.declared()}
        return cls(**{name: value for name, value in given.items() if value is not None})


def distinct(options: Iterable[Field[Any]]) -> list[Field[Any]]:
    """Returns the options in their order. Of two with one name, the first counts."""
    first: dict[str, Field[Any]] = {}
    return [each for each in options if first.setdefault(each.name, each) is each]


def describe_options(options: Iterable[Field[Any]]) -> str:
    lines = (
        f"{each.name}: {' '.join(filter(None, (' | '.join(spec_of(each).choices), help_of(each))))}" for each in options
    )
    return "\n".join(textwrap.fill(line, 110, subsequent_indent="    ") for line in lines)


def hint(unknown: str, names: Collection[str]) -> str:
    """Returns the end of a sentence that names the option which was probably meant, if there is one."""
    habits = [name for name in _HABITS.get(unknown, ()) if name in names]
    if not (close := habits or get_close_matches(unknown, names, 1)):
        return ""
    example = _EXAMPLES.get(close[0]) if habits else None
    usage = f" Write {close[0]}={example!r}." if python_function() else f" Write {flag_name(close[0])} {example}."
    return f"; did you mean {option_name(close[0])}?" + (usage if example else "")


def _without_numpy(value: Any) -> Any:
    """Returns an array or a column of a data frame as a list, and a numpy scalar as Python's. Pictures stay."""
    return value.tolist() if hasattr(value, "tolist") and getattr(value, "ndim", 0) < 3 else value


def keywords(*options: Field[Any]) -> Callable[[Function], Function]:
    """Makes `options` the keywords of a function with `**options`: `help` lists them, and others are refused."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [each for each in distinct(options) if each.name not in signature.parameters]
        *parameters, _ = signature.parameters.values()
        parameters += [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default) for each in own
        ]
        names = [parameter.name for parameter in parameters]

        @functools.wraps(function)
        def checked(*arguments: Any, **given: Any) -> Any:
            given = {
                f"{name}_" if f"{name}_" in names else name: _without_numpy(value) for name, value in given.items()
            }
            if unknown := [name for name in given if name not in names]:
                raise OptionError(f"tfrec.{function.__name__} has no option {unknown[0]}{hint(unknown[0], names)}")
            beside_source = {name: value for name, value in given.items() if name != names[0]}
            with called_by(Caller(function.__name__, beside_source)):
                return function(*arguments, **given)

        vars(checked)["__signature__"] = signature.replace(parameters=parameters)
        checked.__doc__ = f"{inspect.getdoc(function)}\n\n{describe_options(own)}"
        return cast(Function, checked)

    return decorate


def check_number(name: str, value: Any, low: float = 0, high: float = math.inf) -> float:
    """Returns `value` as a plain int or float, if it is finite and from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise OptionError(f"{name} must be a number, not {value!r}")
    if not low <= float(value) <= high:
        allowed = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise OptionError(f"{name} must be {allowed}, not {value!r}")
    return int(value) if isinstance(value, Integral) else float(value)


def check_int(name: str, value: Any, low: float = 1, high: float = math.inf) -> int:
    if not isinstance(value, Integral):
        raise OptionError(f"{name} must be a whole number, not {value!r}")
    return int(check_number(name, value, low, high))


def check_flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise OptionError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> Any:
    if value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {printable(repr(value))}")
    return value


def check_pair(name: str, value: Any) -> tuple[Any, Any]:
    """Returns two values as they are, or one value twice."""
    if isinstance(value, str) or not hasattr(value, "__len__"):
        return value, value
    if len(value) != 2:
        raise OptionError(f"{name} must be one number or a pair, not {value!r}")
    return value[0], value[1]


def check_size(name: str, value: Any) -> tuple[int, int]:
    """Takes (height, width), "HxW", or one number for both."""
    height, width = (check_int(name, side, 1, MAX_SIDE) for side in check_pair(name, parse_numbers(value)))
    return height, width


def parse_numbers(value: Any) -> Any:
    """Returns the number in a text, or the tuple in "A,B" or "AxB". Anything else is left for a check to refuse."""
    if not isinstance(value, str):
        return value
    try:
        parts = [int(part) if part.strip().isdecimal() else float(part) for part in re.split("[,x×]", value.lower())]
    except ValueError:
        return value
    return parts[0] if len(parts) == 1 else tuple(parts)
