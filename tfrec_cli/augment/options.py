"""Augment: which random changes to make. Describing them needs no TensorFlow."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from tfrec_cli.errors import OptionError
from tfrec_cli.options import (
    Options,
    check_number,
    check_pair,
    check_size,
    choice,
    flag,
    integer,
    option,
    parse_numbers,
)
from tfrec_cli.spelling import option_name

Pair = tuple[float, float]

BOX_FROM = 2.5  # the shrink from which an image is reduced by a box filter before it is warped
# Floats with a larger root mean square are far outside 0 to 1. Signed and standardized pixels stay below it.
WIDE_RMS = 5.0
BOX_FORMATS = (
    "yxyx",
    "xyxy",
    "xywh",
    "center_xywh",
    "center_yxhw",
    "rel_yxyx",
    "rel_xyxy",
    "rel_xywh",
    "rel_center_xywh",
)
Normalize = str | tuple[tuple[float, ...], tuple[float, ...]]  # a word, or the means and the standard deviations


def check_range(name: str, value: Any) -> Pair:
    ends = check_pair(name, value if hasattr(value, "__len__") else (0, value))
    low, high = (check_number(name, end, -math.inf) for end in ends)
    if low >= high:
        raise OptionError(f"{name} must be (low, high), not {value!r}")
    return low, high


def _number(text: str, metavar: str, most: float) -> Any:
    return option(0, text, metavar, partial(check_number, high=most), parse=parse_numbers)


def _number_or_pair(text: str, metavar: str, most: float, default: int | None = 0) -> Any:
    def check(name: str, value: Any) -> Any:
        both = tuple(check_number(name, part, 0, most) for part in check_pair(name, value))
        return both if hasattr(value, "__len__") else both[0]

    return option(default, text, metavar, check, parse=parse_numbers)


@dataclass(frozen=True, kw_only=True, repr=False)
class AugmentOptions(Options):
    rotation: float = _number("Rotate by up to this many degrees, either way.", "DEGREES", 360)
    flip_left_right: bool = flag("Mirror half of the samples.")
    flip_up_down: bool = flag("Flip half of the samples vertically.")
    shift: float | Pair = _number_or_pair("Move by up to this fraction of the height and width.", "F|Y,X", 1)
    zoom: float | Pair = _number_or_pair("Magnify by 1 ± this; a pair zooms each axis apart.", "F|Y,X", 100)
    shear: float = _number("Slant by up to this many degrees, either way.", "DEGREES", 80)
    crop: tuple[int, int] | None = option(None, "Take a random window of this size, after resizing.", "H,W", check_size)
    resized_crop: float | Pair | None = _number_or_pair(
        "Take this share of the area, and resize it to the output's size.", "LOW,HIGH", 1, None
    )
    brightness: float = _number("Add up to ± this to values from 0 to 1.", "F", 1)
    contrast: float | Pair = _number_or_pair(
        "Scale contrast by a factor in this range, or by 1 ± F.", "F|LOW,HIGH", 100
    )
    saturation: float | Pair = _number_or_pair("Scale saturation likewise.", "F|LOW,HIGH", 100)
    hue: float = _number("Rotate colours by up to ± this fraction of a turn.", "F", 0.5)
    noise: float = _number("Add Gaussian noise of up to this deviation, on values from 0 to 1.", "SIGMA", 1)
    blur: float = _number("Blur with a Gaussian of up to this many pixels.", "SIGMA", 50)
    interpolation: str = choice("How images are resampled. Masks always use nearest.", "bilinear", "nearest")
    fill: str = choice("What shows beyond the edge. constant is 0 in images.", "reflect", "constant")
    mask_fill: int | None = integer(None, "The mask's value there.  [default: the ignore value]", -(2**31), 2**31 - 1)

    def check_together(self) -> None:
        if max(self.zooms) >= 1:
            raise OptionError(
                f"{option_name('zoom')} is a fraction below 1, not {self.zoom!r}: 0.2 magnifies by 0.8 to 1.2, "
                "and a pair means (y, x)."
            )
        ranges = {"contrast": self.contrasts, "saturation": self.saturations, "resized_crop": self.areas}
        for name, (low, high) in ranges.items():
            if not 0 <= low <= high:
                raise OptionError(
                    f"{option_name(name)} must be low and high, or one number up to 1, not {getattr(self, name)!r}"
                )
        if self.areas[0] == 0:
            raise OptionError(f"{option_name('resized_crop')} must be above 0, not {self.resized_crop!r}")

    def __repr__(self) -> str:
        given = [each.name for each in self.declared() if getattr(self, each.name) != each.default]
        return f"Augment({', '.join(f'{name}={getattr(self, name)!r}' for name in given)})"

    def check_crop(self, height: int, width: int) -> None:
        if self.crop and (self.crop[0] > height or self.crop[1] > width):
            raise OptionError(
                f"the crop {self.crop[0]}×{self.crop[1]} does not fit into images as small as {height}×{width}. "
                "Use a smaller crop, or a larger size."
            )

    @property
    def shifts(self) -> Pair:
        return check_pair("shift", self.shift)

    @property
    def zooms(self) -> Pair:
        return check_pair("zoom", self.zoom)

    @property
    def areas(self) -> Pair:
        return check_pair("resized_crop", 1 if self.resized_crop is None else self.resized_crop)

    @property
    def contrasts(self) -> Pair:
        return _factors(self.contrast)

    @property
    def saturations(self) -> Pair:
        return _factors(self.saturation)

    @property
    def resamples(self) -> bool:
        """Whether output pixels can fall between the input's."""
        return bool(self.rotation or self.shear or any(self.zooms) or self.resized_crop)

    @property
    def needs_fill(self) -> bool:
        """Whether what lies beyond the image's edge can come into view."""
        return bool(self.rotation or self.shear or any(self.zooms) or any(self.shifts))

    @property
    def warps(self) -> bool:
        return bool(self.resamples or self.needs_fill or self.flip_left_right or self.flip_up_down or self.crop)

    @property
    def needs_range(self) -> bool:
        """Whether a change is a fraction of the distance from black to white."""
        return bool(self.brightness or self.noise)

    @property
    def recolours(self) -> bool:
        return bool(self.brightness or self.hue) or (self.contrasts, self.saturations) != ((1, 1), (1, 1))


def _factors(value: float | Pair) -> Pair:
    return value if isinstance(value, tuple) else (1 - value, 1 + value)


@dataclass(frozen=True)
class Geometry:
    """The options that move pixels."""

    augment: AugmentOptions
    size: tuple[int, int] | None = None
    fit: str = "stretch"

    @property
    def warps(self) -> bool:
        return self.size is not None or self.augment.warps

    @property
    def interpolates(self) -> bool:
        resamples = self.size is not None or self.augment.resamples
        return resamples and self.augment.interpolation == "bilinear"

    @property
    def has_fill(self) -> bool:
        """Whether parts of the output can be left empty."""
        pads = self.fit == "pad" and not self.augment.resized_crop
        return pads or (self.augment.fill == "constant" and self.augment.needs_fill)

    @property
    def output_size(self) -> tuple[int, int] | None:
        """The output's size, or None for that of the source."""
        return self.augment.crop or self.size

    def most_shrink(self, largest: tuple[int, int] | None) -> float:
        """Returns a bound on source pixels per output pixel, over all draws, for sources up to `largest` if known."""
        resize = 1.0
        if self.size:
            resize = max(largest[0] / self.size[0], largest[1] / self.size[1]) if largest else math.inf
        return resize / (1 - max(self.augment.zooms)) / math.cos(math.radians(self.augment.shear))
