"""The options of load and batches. This module imports no TensorFlow."""

import math
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from tfrec_cli.augment.options import BOX_FORMATS, AugmentOptions, Normalize, check_range
from tfrec_cli.builder.options import Ordering, PixelOptions, RunOptions
from tfrec_cli.dataset.options import Overrides, Selection
from tfrec_cli.errors import OptionError
from tfrec_cli.masks.options import MaskOptions
from tfrec_cli.options import (
    Options,
    check_choice,
    check_int,
    check_number,
    check_size,
    choice,
    flag,
    integer,
    option,
    parse_numbers,
)
from tfrec_cli.sources.options import Inputs

FLOAT_DTYPES = ("float32", "float16", "bfloat16")
Names = str | tuple[str, ...] | EllipsisType  # one for a tensor, several for a dict, or the default
_INT32 = (-(2**31), 2**31 - 1)


def _check_dtype(name: str, dtype: Any) -> Any:
    # A tf.DType or a numpy dtype has a name, and a numpy scalar type a __name__.
    text = getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype)
    return check_choice(name, text, (*FLOAT_DTYPES, "uint8", "uint16"))


def _check_normalize(name: str, value: Any) -> Normalize:
    if isinstance(value, str):
        return str(check_choice(name, value, ("unit", "signed", "imagenet", "per_image", "none")))
    if not hasattr(value, "__len__") or len(value) != 2:
        raise OptionError(f"{name} must be a word or (mean, std), not {value!r}")
    mean, deviation = (tuple(np.ravel(part).tolist()) for part in value)
    for number in (*mean, *deviation):
        check_number(f"each number in {name}", number, -math.inf)
    if not (mean and deviation) or min(deviation) <= 0:
        raise OptionError(f"{name} needs a mean, and a std above 0, not {value!r}")
    return mean, deviation


def _check_names(name: str, value: Any) -> Any:
    if value is ... or isinstance(value, str):
        return value
    if not isinstance(value, list | tuple) or not all(isinstance(each, str) for each in value):
        raise OptionError(f"{name} must be a feature's name or a list of names, not {value!r}")
    if not value and name == "x":
        raise OptionError("x is an empty list. Name at least one feature.")
    return tuple(value)


def _check_augment(name: str, value: Any) -> Any:
    if not isinstance(value, AugmentOptions):
        raise OptionError(f"{name} must be an Augment, such as tfrec.Augment.standard(), not {value!r}")
    return value


def _check_shard(name: str, shard: Any) -> tuple[int, int]:
    if hasattr(shard, "input_pipeline_id"):
        shard = shard.input_pipeline_id, shard.num_input_pipelines
    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise OptionError(f"{name} must be (index, count) or an InputContext, not {shard!r}")
    count = check_int("shard's count", shard[1])
    return check_int("shard's index", shard[0], 0, count - 1), count


@dataclass(frozen=True, kw_only=True)
class Output(Options):
    """Says what each sample becomes."""

    x: Names = option(
        ..., "The inputs: a feature's name, or a list for a dict.  [default: the images]", check=_check_names
    )
    y: Names = option(..., "The answers, likewise. None gives none.  [default: what is predicted]", check=_check_names)
    size: tuple[int, int] | None = option(None, "Resize to this height and width.", "HxW", check_size)
    fit: str = choice("How resizing treats other shapes.", "stretch", "crop", "pad")
    channels: int | None = integer(None, "1 for grey, 3 for RGB.  [default: as stored]", high=_INT32[1])
    dtype: str = option("float32", "A float type, or uint8 or uint16 for the stored values.", check=_check_dtype)
    normalize: Normalize = option(
        "unit",
        "unit is 0 to 1, signed is -1 to 1, and none keeps the stored scale; or imagenet, per_image or (mean, std).",
        check=_check_normalize,
    )
    value_range: tuple[float, float] | None = option(
        None, "The stored values of black and white.", "LOW,HIGH", check_range, parse=parse_numbers
    )
    one_hot: bool = flag("Give labels and masks as vectors.")
    num_classes: int | None = integer(
        None, "The length of those vectors.  [default: the class table's]", high=_INT32[1]
    )
    augment: AugmentOptions | None = option(None, "The random changes, as a tfrec.Augment.", check=_check_augment)
    mask_fill: int | None = integer(None, "The mask's value in padding and fill.  [default: the ignore value]", *_INT32)
    box_format: str = choice(
        "The form of boxes, as Keras names them. They are in pixels unless it says rel.", *BOX_FORMATS
    )
    max_boxes: int | None = integer(
        None, "The rows of boxes for each sample.  [default: the most in the dataset]", high=10**6
    )
    with_filenames: bool = flag("Add each sample's file name as the last element.")

    def check_together(self) -> None:
        if self.fit != "stretch" and self.size is None:
            raise OptionError(f"fit={self.fit!r} needs a size to fit into: pass size=(height, width)")
        if self.dtype not in FLOAT_DTYPES and self.normalize not in ("unit", "none"):
            raise OptionError(f"normalize={self.normalize!r} needs a float dtype, not {self.dtype}")

    @property
    def named(self) -> list[str]:
        """The features that `x` and `y` name."""
        parts = (part for part in (self.x, self.y) if part is not ...)
        return [name for part in parts for name in ([part] if isinstance(part, str) else part)]

    @property
    def keeps_scale(self) -> bool:
        return self.dtype not in FLOAT_DTYPES or self.normalize == "none"


@dataclass(frozen=True, kw_only=True)
class Order(Selection):
    """Says which samples come, in what order and in what portions."""

    batch_size: int | None = integer(None, "The samples in a batch. None gives single samples.")
    drop_remainder: bool = flag("Leave out a short last batch.")
    shuffle: bool | None = flag("Draw a new order in each epoch.  [default: only for train]", default=None)
    shuffle_bytes: int = integer(256_000_000, "The size of the shuffle buffer.")
    seed: int | None = integer(None, "Makes a run repeat exactly. Its epochs still differ.", low=-math.inf)
    repeat: bool = flag("Never end.")
    cache: bool = flag("Keep decoded samples in memory, ahead of shuffling and augmentation.")
    ordered: bool = flag("False gives samples as they become ready.", default=True)
    balance: bool = flag("Draw every class equally often.")
    shard: tuple[int, int] | None = option(
        None, "Gives one worker's share: (index, count), or a tf.distribute.InputContext.", check=_check_shard
    )

    def check_together(self) -> None:
        if self.balance and self.shuffle is False:
            raise OptionError("balance=True draws samples at random, so it cannot go with shuffle=False")

    def steps(self, records: int) -> int:
        """Returns the number of batches, or of single samples, in an epoch."""
        size = self.batch_size or 1
        return records // size if self.drop_remainder else -(-records // size)


@dataclass(frozen=True, kw_only=True)
class _SplitSeed(Options):
    """Calls that shuffle differently must still divide the files alike, so the split has a seed of its own."""

    split_seed: int = integer(0, "The seed of split_ratio, which build calls seed.", 0, 2**32 - 1)


# The options that say how to read a source: for other people's records, and for images.
SOURCE_OPTIONS = [
    *Overrides.declared(),
    *(each for group in (Inputs, MaskOptions, PixelOptions, _SplitSeed) for each in group.declared()),
    *Ordering.declared("split_ratio", "resplit", "group_by", "leaks"),
    *RunOptions.declared("skip_bad", "workers", "scheduler"),
]
