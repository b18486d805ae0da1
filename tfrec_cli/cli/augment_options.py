"""One option for each field of Augment."""

import re
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import click

from tfrec_cli.augment.options import FILLS, INTERPOLATIONS, Augment
from tfrec_cli.cli.decorators import together


class Numbers(click.ParamType):  # type: ignore[type-arg]
    """One number, or two written A,B or AxB."""

    name = "numbers"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            parts = [int(part) if part.isdecimal() else float(part) for part in re.split("[,x×]", value.lower())]
        except ValueError:
            self.fail(f"{value!r} is not a number, or a pair such as 0.8,1.2", param, ctx)
        return parts[0] if len(parts) == 1 else tuple(parts)


def _numbers(name: str, metavar: str, text: str) -> Any:
    return click.option(name, type=Numbers(), metavar=metavar, help=text)


augment_options: Callable[[Any], Any] = together(
    click.option("--aug", is_flag=True, help="Use the standard augmentation. The options below override its parts."),
    _numbers("--rotation", "DEGREES", "Turn by up to this, either way."),
    click.option("--flip-left-right/--no-flip-left-right", default=None, help="Mirror half of the samples."),
    click.option("--flip-up-down/--no-flip-up-down", default=None, help="Flip half of the samples vertically."),
    _numbers("--shift", "F|Y,X", "Move by up to this fraction of the height and width."),
    _numbers("--zoom", "F|Y,X", "Magnify by 1 ± this; a pair zooms each axis apart."),
    _numbers("--shear", "DEGREES", "Slant by up to this, either way."),
    _numbers("--crop", "H,W", "Take a random window, after --size."),
    _numbers("--resized-crop", "LOW,HIGH", "Take this share of the area, and resize it to --size."),
    _numbers("--brightness", "F", "Add up to ± this to values from 0 to 1."),
    _numbers("--contrast", "F|LOW,HIGH", "Scale contrast by a factor in this range, or by 1 ± F."),
    _numbers("--saturation", "F|LOW,HIGH", "Scale saturation likewise."),
    _numbers("--hue", "F", "Turn colours by up to ± this fraction of a turn."),
    _numbers("--noise", "SIGMA", "Add Gaussian noise of up to this deviation, on values from 0 to 1."),
    _numbers("--blur", "SIGMA", "Blur by up to this many pixels."),
    click.option("--interpolation", type=click.Choice(INTERPOLATIONS), help="For images.  [default: bilinear]"),
    click.option("--fill", type=click.Choice(FILLS), help="What shows beyond the edge.  [default: reflect]"),
    click.option("--mask-fill", type=int, metavar="N", help="The mask's value there.  [default: the ignore value]"),
)


def pop_augment(options: dict[str, Any]) -> Augment | None:
    """Takes these options' values out of a command's keywords. None if none of them was given."""
    standard = options.pop("aug")
    given = {field.name: value for field in fields(Augment) if (value := options.pop(field.name)) is not None}
    return replace(Augment.standard() if standard else Augment(), **given) if standard or given else None
