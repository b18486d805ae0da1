"""Augment: which random changes to make. Describing them needs no TensorFlow."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from tfrec_cli import checks
from tfrec_cli.errors import OptionError, check_choice

Pair = tuple[float, float]

INTERPOLATIONS = ("bilinear", "nearest")
FILLS = ("reflect", "constant")
_LARGEST = {"rotation": 360, "shear": 80, "brightness": 1, "hue": 0.5, "noise": 1, "blur": 50}
_LARGEST_PAIR = {"shift": 1, "zoom": 100, "resized_crop": 1, "contrast": 100, "saturation": 100}


@dataclass(frozen=True, kw_only=True, repr=False)
class Augment:
    """Random changes, drawn anew for each sample. `Augment()` changes nothing.

    A mask or a target gets the image's geometry, and never its colour, noise or blur.

    rotation, shear: ± degrees.
    flip_left_right, flip_up_down: each with probability ½.
    shift: ± this fraction of the output's (height, width), in whole pixels.
    zoom: magnification by 1 ± this. One number keeps the aspect ratio; (y, x) draws each axis apart.
    crop: a random (height, width) window, taken after load's `size`. It sets the output shape.
    resized_crop: a window with a (low, high) share of the area, resized to `size`.
    brightness: ± this, on values from 0 to 1.
    hue: ± this fraction of a turn.
    contrast, saturation: a factor from (low, high), or 1 ± one number.
    noise, blur: the largest Gaussian sigma, on values from 0 to 1 and in pixels.
    interpolation: "bilinear" or "nearest". Masks always use nearest.
    fill: what shows beyond the image's edge: "reflect", or "constant" (image 0, mask `mask_fill`).
    """

    rotation: float = 0
    flip_left_right: bool = False
    flip_up_down: bool = False
    shift: float | Pair = 0
    zoom: float | Pair = 0
    shear: float = 0
    crop: int | tuple[int, int] | None = None
    resized_crop: float | Pair | None = None
    brightness: float = 0
    contrast: float | Pair = 0
    saturation: float | Pair = 0
    hue: float = 0
    noise: float = 0
    blur: float = 0
    interpolation: Literal["bilinear", "nearest"] = "bilinear"
    fill: Literal["reflect", "constant"] = "reflect"
    mask_fill: int | None = None

    def __post_init__(self) -> None:
        for name, value in self._plain_values().items():
            object.__setattr__(self, name, value)
        checks.flag("flip_left_right", self.flip_left_right)
        checks.flag("flip_up_down", self.flip_up_down)
        check_choice("interpolation", self.interpolation, INTERPOLATIONS)
        check_choice("fill", self.fill, FILLS)
        if max(self.zooms) >= 1:
            raise OptionError(
                f"zoom is a fraction below 1, not {self.zoom!r}: zoom=0.2 magnifies by 0.8 to 1.2, "
                "and a pair means (y, x)."
            )
        ranges = {"contrast": self.contrasts, "saturation": self.saturations, "resized_crop": self.areas}
        for name, (low, high) in ranges.items():
            if not 0 <= low <= high:
                raise OptionError(f"{name} must be (low, high), or one number up to 1, not {getattr(self, name)!r}")
        if self.areas[0] == 0:
            raise OptionError(f"resized_crop's share of the area must be above 0, not {self.resized_crop!r}")

    def _plain_values(self) -> dict[str, Any]:
        """The numeric fields, checked, as Python numbers and tuples: hashable, and fit to print."""
        plain: dict[str, Any] = {
            name: checks.number(name, getattr(self, name), 0, most) for name, most in _LARGEST.items()
        }
        for name, most in _LARGEST_PAIR.items():
            value = getattr(self, name)
            if value is not None or name != "resized_crop":
                both = tuple(checks.number(name, part, 0, most) for part in checks.pair(name, value))
                plain[name] = both if hasattr(value, "__len__") else both[0]
        if self.crop is not None:
            plain["crop"] = checks.height_and_width("crop", self.crop)
        if self.mask_fill is not None:
            plain["mask_fill"] = checks.whole("mask_fill", self.mask_fill, -(2**31), 2**31 - 1)
        return plain

    @classmethod
    def standard(cls) -> "Augment":
        """A mild recipe that suits most photos. `--aug` means this."""
        return cls(
            rotation=15,
            flip_left_right=True,
            shift=0.1,
            zoom=0.1,
            brightness=0.1,
            contrast=0.2,
            saturation=0.2,
        )

    def __repr__(self) -> str:
        given = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return f"Augment({', '.join(f'{name}={getattr(self, name)!r}' for name in given)})"

    def __call__(self, image: Any, mask: Any = None, *, target: Any = None, seed: Any = None) -> Any:
        """Augments one sample, [H, W, C], or a batch, [N, H, W, C], eagerly or inside `Dataset.map`.

        Gives the image, or a tuple of all that was passed, each in its own dtype and range.
        `seed` is None, or a tensor of two integers that differs from sample to sample.
        """
        from tfrec_cli.augment.tensors import augment_tensors

        return augment_tensors(self, image, mask, target, seed)

    def check_crop(self, height: int, width: int) -> None:
        if self.window and (self.window[0] > height or self.window[1] > width):
            raise OptionError(
                f"crop={self.window} does not fit into images as small as {height}×{width}. "
                "Use a smaller crop, or a larger size."
            )

    @property
    def shifts(self) -> Pair:
        return checks.pair("shift", self.shift)

    @property
    def zooms(self) -> Pair:
        return checks.pair("zoom", self.zoom)

    @property
    def window(self) -> tuple[int, int] | None:
        return None if self.crop is None else checks.pair("crop", self.crop)

    @property
    def areas(self) -> Pair:
        return checks.pair("resized_crop", 1 if self.resized_crop is None else self.resized_crop)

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
    def recolours(self) -> bool:
        return bool(self.brightness or self.hue) or (self.contrasts, self.saturations) != ((1, 1), (1, 1))


def _factors(value: float | Pair) -> Pair:
    return value if isinstance(value, tuple) else (1 - value, 1 + value)
