"""Build's options, in groups that each check themselves."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

from tfrec_cli.dataset.names import check_split_name
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.errors import OptionError
from tfrec_cli.images.formats import Encoding
from tfrec_cli.masks.options import MaskOptions
from tfrec_cli.options import MAX_SIDE, Options, check_choice, check_int, check_size, choice, flag, integer, option
from tfrec_cli.sources.options import Inputs
from tfrec_cli.spelling import option_name, spell
from tfrec_cli.writer.options import Sharding

NO_GROUPS = "none"
DROP, KEEP = "drop", "keep"
_SHARE_SLACK = 0.011  # lets 0.33, 0.33, 0.33 count as 1


def _check_ratios(name: str, given: Any) -> dict[str, float]:
    """Takes a mapping or "train=0.8,val=0.2". The shares may also be percentages."""
    try:
        pairs = dict(part.split("=") for part in given.split(",")) if isinstance(given, str) else given
        ratios = {split.strip(): float(share) for split, share in pairs.items()}
    except (ValueError, AttributeError, TypeError) as error:
        raise OptionError(f"{name} must look like train=0.8,val=0.2, not {given!r}") from error
    for split in ratios:
        if problem := check_split_name(split):
            raise OptionError(f"{name}: {problem}")
    total = sum(ratios.values())
    if not all(share > 0 for share in ratios.values()) or min(abs(total - 1), abs(total / 100 - 1)) >= _SHARE_SLACK:
        raise OptionError(f"the shares of {name} must be above 0 and add up to 1, not {given!r}")
    return ratios if math.isclose(total, 1) else {split: share / total for split, share in ratios.items()}


def ratio_text(ratios: Mapping[str, float]) -> str:
    return ",".join(f"{split}={share:.10g}" for split, share in ratios.items())


def _check_text(name: str, value: Any) -> str:
    if not isinstance(text := value.pattern if isinstance(value, re.Pattern) else value, str):
        raise OptionError(f"{name} must be text, not {value!r}")
    return text


def _check_address(name: str, address: str) -> str:
    if not re.fullmatch(r"((tcp|tls|ucx|wss?)://)?[^/\s]+:\d{1,5}/?", address):
        raise OptionError(f"{name} must look like tcp://host:8786, not {address!r}")
    return address


@dataclass(frozen=True, kw_only=True)
class PixelOptions(Options):
    encoding: Encoding = choice("auto keeps JPEG and PNG files as they are.", *get_args(Encoding))
    quality: int = integer(95, "The quality of JPEGs that are written anew.", high=100)
    channels: int | None = integer(None, "1 grey, 3 RGB, 4 RGBA.  [default: as the files, without alpha]", high=65535)
    resize: tuple[int, int] | None = option(None, "Store every picture at this size.", "HxW", check_size)
    fit: str = choice("How resizing treats other shapes.", "stretch", "crop", "pad")
    max_side: int | None = integer(None, "Shrink pictures whose longer side is above N.", high=MAX_SIDE)
    tile: tuple[int, int] | None = option(None, "Cut pictures into tiles that cover every pixel.", "HxW", check_size)
    overlap: int = integer(0, "Pixels that neighbouring tiles share.", low=0)
    layout: Literal["default", "tf-models"] = choice(
        "tf-models writes the keys of Model Garden and DeepLab.", "default", "tf-models"
    )

    def check_together(self) -> None:
        if self.resize and self.max_side:
            raise OptionError(f"{option_name('resize')} and {option_name('max_side')} exclude each other; choose one")
        if self.fit != "stretch" and not self.resize:
            raise OptionError(f"{spell('fit', self.fit)} needs {option_name('resize')}")
        if self.overlap and not self.tile:
            raise OptionError(f"{option_name('overlap')} needs {option_name('tile')}")
        check_int(option_name("overlap"), self.overlap, 0, min(self.tile or (1,)) - 1)


@dataclass(frozen=True, kw_only=True)
class Ordering(Options):
    split_ratio: Mapping[str, float] | None = option(
        None, "Divide the training data, class by class. A rebuild moves no file.", "train=0.8,val=0.2", _check_ratios
    )
    resplit: bool = flag("Pool the labelled splits, and divide them all by the ratio.")
    group_by: str | None = option(
        None,
        "Keep files with one match in their paths, or one value in a column, in one split.",
        "REGEX|COLUMN|none",
        _check_text,
    )
    leaks: str | None = option(
        None,
        "drop leaves out of train whatever has a copy, or a member of its group, in another labelled split.",
        check=partial(check_choice, choices=(DROP, KEEP)),
        choices=(DROP, KEEP),
    )
    seed: int = integer(0, "The seed of the shuffle and the splits.", 0, 2**32 - 1)
    shuffle: bool = flag("Shuffle labelled splits, or write them in path order.", default=True)

    def check_together(self) -> None:
        if self.resplit and not self.split_ratio:
            raise OptionError(
                f"{option_name('resplit')} needs the shares to divide by, as in "
                f"{spell('split_ratio', 'train=0.8,val=0.2')}"
            )


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    """The options that never change the bytes of a dataset without bad files."""

    skip_bad: bool = flag("Leave bad files out and record why.")
    overwrite: bool = flag("Replace the dataset in the output folder.")
    dry_run: bool = flag("Check everything and show the plan; write no shards.")
    list: str | None = option(None, "Also write the path list, which --labels reads back.", "FILE")
    workers: int | None = integer(None, "How many workers to use.  [default: all cores]", high=1024)
    scheduler: str | None = option(None, "Run on this Dask cluster.", "ADDRESS", _check_address)

    def check_together(self) -> None:
        if self.workers and self.scheduler:
            raise OptionError(
                f"{option_name('workers')} and {option_name('scheduler')} exclude each other: a cluster has its own "
                "workers"
            )


_GROUPS = (Inputs, Overrides, MaskOptions, PixelOptions, Ordering, Sharding, RunOptions)
BUILD_OPTIONS = [each for group in _GROUPS for each in group.declared()]


class BuildOptions(NamedTuple):
    inputs: Inputs
    keys: Overrides
    masks: MaskOptions
    pixels: PixelOptions
    ordering: Ordering
    sharding: Sharding
    run: RunOptions

    @classmethod
    def of(cls, given: dict[str, Any]) -> "BuildOptions":
        rest = dict(given)
        return cls._make(group.take(rest) for group in _GROUPS)
