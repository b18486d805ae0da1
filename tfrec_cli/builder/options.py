"""Build's options. Each group checks itself once, for the command line and the library alike."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Literal

from tfrec_cli import checks
from tfrec_cli.dataset.names import check_split_name
from tfrec_cli.errors import OptionError, check_choice
from tfrec_cli.sources.options import Inputs

ENCODINGS = ("auto", "png", "raw", "jpeg")
FITS = ("stretch", "crop", "pad")
MASK_VALUES = ("auto", "keep", "binary", "rank")
COMPRESSIONS = ("none", "gzip")
LAYOUTS = ("default", "tf-models")

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def _numbers(text: str, separators: str) -> list[Any]:
    return [int(part) if part.strip().isdecimal() and len(part) < 19 else part for part in re.split(separators, text)]


class _Options:
    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _check_whole(self, name: str, low: int, high: int) -> None:
        if getattr(self, name) is not None:
            self._set(name, checks.whole(name, getattr(self, name), low, high))

    def _check_size(self, name: str) -> None:
        """Takes (height, width), "HxW" or one number for both."""
        if (value := getattr(self, name)) is not None:
            sides = _numbers(value, "[xX×,]") if isinstance(value, str) else [value]
            self._set(name, checks.height_and_width(name, sides[0] if len(sides) == 1 else sides))


@dataclass(frozen=True, kw_only=True)
class MaskOptions(_Options):
    mask_values: str = "auto"
    ignore: tuple[int | tuple[int, int, int], ...] = ()
    mask_fill: int | None = None

    def __post_init__(self) -> None:
        check_choice("mask_values", self.mask_values, MASK_VALUES)
        self._check_whole("mask_fill", 0, 65535)
        given: Any = self.ignore
        if isinstance(given, tuple) and len(given) == 3 and all(isinstance(part, Real) for part in given):
            raise OptionError(f"write ignore=[{given}] for one colour, or ignore={list(given)} for three values")
        self._set("ignore", tuple(map(self._ignored, [given] if isinstance(given, str | Real) else given)))

    @staticmethod
    def _ignored(item: Any) -> int | tuple[int, ...]:
        parts = _numbers(item, ",") if isinstance(item, str) else item if isinstance(item, Sequence) else [item]
        if len(parts) == 1:
            return checks.whole("ignore", parts[0], 0, 2**31)
        if len(parts) != 3:
            raise OptionError(f"ignore must be a value or R,G,B, not {item!r}")
        return tuple(checks.whole("each part of an ignored colour", part, 0, 255) for part in parts)


@dataclass(frozen=True, kw_only=True)
class PixelOptions(_Options):
    encoding: Literal["auto", "png", "raw", "jpeg"] = "auto"
    quality: int = 95
    channels: int | None = None
    resize: tuple[int, int] | None = None
    fit: str = "stretch"
    max_side: int | None = None
    tile: tuple[int, int] | None = None
    overlap: int = 0
    layout: Literal["default", "tf-models"] = "default"

    def __post_init__(self) -> None:
        check_choice("encoding", self.encoding, ENCODINGS)
        check_choice("fit", self.fit, FITS)
        check_choice("layout", self.layout, LAYOUTS)
        self._check_whole("quality", 1, 100)
        self._check_whole("channels", 1, 65535)
        self._check_whole("max_side", 1, checks.MAX_SIDE)
        self._check_size("resize")
        self._check_size("tile")
        if self.resize and self.max_side:
            raise OptionError("resize and max_side exclude each other; choose one")
        if self.fit != "stretch" and not self.resize:
            raise OptionError(f"fit {self.fit} needs resize")
        if self.overlap and not self.tile:
            raise OptionError("overlap needs tile")
        self._check_whole("overlap", 0, min(self.tile or (1,)) - 1)


@dataclass(frozen=True, kw_only=True)
class Ordering(_Options):
    split_ratio: Mapping[str, float] | None = None
    group_by: str | None = None
    seed: int = 0
    shuffle: bool = True

    def __post_init__(self) -> None:
        self._check_whole("seed", 0, 2**32 - 1)
        checks.flag("shuffle", self.shuffle)
        if self.split_ratio is not None:
            self._set("split_ratio", self._ratios(self.split_ratio))
        try:
            re.compile(self.group_by or "")
        except re.error as error:
            raise OptionError(f"group_by is not a regular expression: {error}") from error

    @staticmethod
    def _ratios(given: Any) -> dict[str, float]:
        """Takes a mapping or "train=0.8,val=0.2". Percentages do too."""
        try:
            pairs = dict(part.split("=") for part in given.split(",")) if isinstance(given, str) else given
            ratios = {name.strip(): float(share) for name, share in pairs.items()}
        except (ValueError, AttributeError, TypeError) as error:
            raise OptionError(f"split_ratio must look like train=0.8,val=0.2, not {given!r}") from error
        for name in ratios:
            if problem := check_split_name(name):
                raise OptionError(f"split_ratio: {problem}")
        total = sum(ratios.values())
        if not all(share > 0 for share in ratios.values()) or not (abs(total - 1) < 0.011 or abs(total - 100) < 1.1):
            raise OptionError(f"the shares of split_ratio must be above 0 and add up to 1, not {given!r}")
        return {name: share / total for name, share in ratios.items()} if abs(total - 1) > 1e-9 else ratios


@dataclass(frozen=True, kw_only=True)
class Sharding(_Options):
    shard_size: int = 200_000_000  # also as text: "200MB", "64MiB"
    min_shards: int = 1
    compression: Literal["none", "gzip"] = "none"

    def __post_init__(self) -> None:
        size: Any = self.shard_size
        if isinstance(size, str):
            found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmg]i?|)b?", size.strip().lower())
            if not found:
                raise OptionError(f"shard_size must look like 200MB, not {size!r}")
            self._set("shard_size", round(float(found[1]) * _UNITS[found[2]]))
        elif isinstance(size, float) and size.is_integer():
            self._set("shard_size", int(size))
        self._check_whole("shard_size", 1, 2**50)
        self._check_whole("min_shards", 1, 99_999)
        check_choice("compression", self.compression, COMPRESSIONS)


@dataclass(frozen=True, kw_only=True)
class RunOptions(_Options):
    """These never change the bytes of a dataset that has no bad files."""

    skip_bad: bool = False
    overwrite: bool = False
    dry_run: bool = False
    list: str | None = None
    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        self._check_whole("workers", 1, 1024)
        for name in ("skip_bad", "overwrite", "dry_run"):
            checks.flag(name, getattr(self, name))
        if self.scheduler and not re.fullmatch(r"((tcp|tls|ucx|wss?)://)?[^/\s]+:\d{1,5}/?", self.scheduler):
            raise OptionError(f"scheduler must look like tcp://host:8786, not {self.scheduler!r}")
        if self.workers and self.scheduler:
            raise OptionError("workers and scheduler exclude each other: a cluster has its own workers")


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    inputs: Inputs = field(default_factory=Inputs)
    masks: MaskOptions = field(default_factory=MaskOptions)
    pixels: PixelOptions = field(default_factory=PixelOptions)
    ordering: Ordering = field(default_factory=Ordering)
    sharding: Sharding = field(default_factory=Sharding)
    running: RunOptions = field(default_factory=RunOptions)

    @classmethod
    def from_keywords(cls, **keywords: Any) -> "BuildOptions":
        """Sorts flat keywords into their groups. None means the default."""
        types: dict[str, Any] = {group.name: group.default_factory for group in fields(cls)}
        homes = {option.name: group for group, kind in types.items() for option in fields(kind)}
        groups: dict[str, dict[str, Any]] = {group: {} for group in types}
        for name, value in keywords.items():
            checks.known(name, homes)
            if value is not None:
                groups[homes[name]][name] = value
        return cls(**{group: kind(**groups[group]) for group, kind in types.items()})
