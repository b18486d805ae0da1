"""load's options, which check themselves. No TensorFlow."""

import math
from dataclasses import dataclass
from typing import Any

from tfrec_cli import checks
from tfrec_cli.augment.options import Augment
from tfrec_cli.errors import OptionError, check_choice

FITS = ("stretch", "crop", "pad")
FLOAT_DTYPES = ("float32", "float16", "bfloat16")
DTYPES = (*FLOAT_DTYPES, "uint8", "uint16")
NORMALIZATIONS = ("unit", "signed", "imagenet", "per_image", "none")
BOX_FROM = 2.5  # the shrink from which an image is reduced by a box filter before it is warped


@dataclass(frozen=True, kw_only=True)
class Output:
    """What each sample becomes."""

    size: Any = None  # (height, width) once checked
    fit: str = "stretch"
    channels: int | None = None
    dtype: str = "float32"
    normalize: str | None = "unit"
    value_range: Any = None  # (low, high) once checked
    one_hot: bool = False
    num_classes: int | None = None
    augment: Any = None  # an Augment once checked
    mask_fill: int | None = None
    with_filenames: bool = False

    def __post_init__(self) -> None:
        for name, value in self._plain_values().items():
            object.__setattr__(self, name, value)
        check_choice("fit", self.fit, FITS)
        check_choice("dtype", self.dtype, DTYPES)
        check_choice("normalize", self.normalize, NORMALIZATIONS)
        checks.flag("one_hot", self.one_hot)
        checks.flag("with_filenames", self.with_filenames)
        if not isinstance(self.augment, Augment):
            raise OptionError(f"augment must be an Augment, such as tfrec.Augment.standard(), not {self.augment!r}")
        if self.fit != "stretch" and self.size is None:
            raise OptionError(f"fit={self.fit!r} needs a size to fit into: pass size=(height, width)")
        if self.dtype not in FLOAT_DTYPES and self.normalize not in ("unit", "none"):
            raise OptionError(f"normalize={self.normalize!r} needs a float dtype, not {self.dtype}")
        if self.value_range and self.value_range[0] >= self.value_range[1]:
            raise OptionError(f"value_range must be (low, high), not {self.value_range!r}")

    def _plain_values(self) -> dict[str, Any]:
        # A tf.DType or a numpy dtype has a name, and a numpy scalar type a __name__.
        dtype = getattr(self.dtype, "name", None) or getattr(self.dtype, "__name__", self.dtype)
        plain: dict[str, Any] = {"dtype": dtype, "normalize": self.normalize or "none"}
        if self.augment is None:
            plain["augment"] = Augment()
        if self.size is not None:
            plain["size"] = checks.height_and_width("size", self.size)
        if self.value_range is not None:
            ends = self.value_range if hasattr(self.value_range, "__len__") else (0, self.value_range)
            plain["value_range"] = tuple(
                checks.number("value_range", end, -math.inf) for end in checks.pair("value_range", ends)
            )
        for name, least in (("channels", 1), ("num_classes", 1), ("mask_fill", -(2**31))):
            if getattr(self, name) is not None:
                plain[name] = checks.whole(name, getattr(self, name), least, 2**31 - 1)
        return plain


@dataclass(frozen=True, kw_only=True)
class Order:
    """Which samples come, in what order and in what portions."""

    batch_size: int | None = None
    drop_remainder: bool = False
    shuffle: bool | None = None  # None: by the source and the split
    shuffle_bytes: int = 256_000_000
    seed: int | None = None
    repeat: bool = False
    cache: bool = False
    ordered: bool = True
    balance: bool = False
    shard: tuple[int, int] | None = None  # this worker's index, and the number of workers

    def __post_init__(self) -> None:
        for name in ("drop_remainder", "repeat", "cache", "ordered", "balance"):
            checks.flag(name, getattr(self, name))
        if self.shuffle is not None:
            checks.flag("shuffle", self.shuffle)
        checks.whole("shuffle_bytes", self.shuffle_bytes)
        if self.batch_size is not None:
            checks.whole("batch_size", self.batch_size)
        if self.seed is not None:
            checks.whole("seed", self.seed, -math.inf)
        if self.balance and self.shuffle is False:
            raise OptionError("balance=True draws samples at random, so it cannot go with shuffle=False")
        if self.shard is not None:
            if not isinstance(self.shard, tuple | list) or len(self.shard) != 2:
                raise OptionError(f"shard must be (index, count) or an InputContext, not {self.shard!r}")
            checks.whole("shard's index", self.shard[0], 0, checks.whole("shard's count", self.shard[1]) - 1)

    def steps(self, records: int) -> int:
        """Batches, or single samples, in an epoch."""
        size = self.batch_size or 1
        return records // size if self.drop_remainder else -(-records // size)


@dataclass(frozen=True)
class Geometry:
    """The options that move pixels."""

    augment: Augment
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
        """None: that of the source."""
        return self.augment.window or self.size

    def most_shrink(self, largest: tuple[int, int] | None) -> float:
        """A bound on source pixels per output pixel, over all draws, for sources up to `largest` if known."""
        resize = 1.0
        if self.size:
            resize = max(largest[0] / self.size[0], largest[1] / self.size[1]) if largest else math.inf
        return resize / (1 - max(self.augment.zooms)) / math.cos(math.radians(self.augment.shear))
