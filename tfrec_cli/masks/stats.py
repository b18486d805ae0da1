"""The censuses of all masks, added up."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tfrec_cli.images.header import Array, Header
from tfrec_cli.masks.values import MaskValues, PixelCounts, count_pixels, unpack

# A key stands for what a pixel looks like: a scalar as itself, a grey as its level, any other colour with this bit.
COLOUR = 1 << 32
_MANY_OBJECTS = 32
_MOST_KEYS = 1 << 18


def colour_keys(packed: Array) -> Array:
    wide = packed.astype(np.int64)
    return np.where(wide == (wide & 255) * 0x010101, wide & 255, wide | COLOUR)


def colour_key(colour: tuple[int, ...]) -> int:
    red, green, blue = colour
    return red if red == green == blue else COLOUR | red << 16 | green << 8 | blue


def key_colour(key: int) -> tuple[int, int, int]:
    return unpack(key - COLOUR) if key >= COLOUR else (key, key, key)


def key_text(key: int) -> str:
    """As the manifest and `--ignore` write it."""
    return ",".join(map(str, key_colour(key))) if key >= COLOUR else str(key)


def text_key(text: str) -> int:
    return colour_key(tuple(map(int, text.split(",")))) if "," in text else int(text)


def appearance(mask: MaskValues, values: Array) -> Array:
    """The keys of some of a mask's values."""
    if mask.kind == "scalar":
        return values
    return colour_keys(values if mask.palette is None else mask.palette[values])


class MaskSummary(NamedTuple):
    counted: PixelCounts
    keys: list[int]  # of the counted's values
    palette: bytes | None  # packed colours, as uint32
    lossy: bool


def summarize_mask(mask: MaskValues, header: Header) -> MaskSummary:
    counted = count_pixels(mask)
    keys = counted.values if mask.kind == "scalar" else appearance(mask, np.array(counted.values)).tolist()
    return MaskSummary(counted, keys, None if mask.palette is None else mask.palette.tobytes(), header.lossy)


@dataclass
class Histogram:
    """One reading of the masks: by appearance, or by palette index."""

    pixels: Counter[int] = field(default_factory=Counter)
    solid: Counter[int] = field(default_factory=Counter)
    blends: set[int] = field(default_factory=set)
    first: dict[int, str] = field(default_factory=dict)  # a file that has the value
    white_beside_others: bool = False  # some mask has both 255 and another value above 0
    crowded: str | None = None  # a mask that looks like numbered objects on a background
    runs_up_to: set[int | None] = field(default_factory=set)  # n for each mask of just 0..n, None for others

    def add(self, keys: list[int], counted: PixelCounts, path: str) -> None:
        if len(self.pixels) > _MOST_KEYS:  # pictures, not masks; what is counted is enough to refuse them
            return
        for key, pixels, solid in zip(keys, counted.pixels, counted.solid, strict=True):
            self.pixels[key] += pixels
            self.solid[key] += solid
            self.first.setdefault(key, path)
        if counted.blends:
            self.blends.update(keys[counted.values.index(value)] for value in counted.blends)
        self.white_beside_others |= 255 in keys and len(set(keys) - {0, 255}) > 0
        self.runs_up_to.add(keys[-1] if keys[-1] == len(keys) - 1 else None)
        if len(keys) > _MANY_OBJECTS and keys[0] == 0 and len(keys) > 0.6 * keys[-1]:
            total = sum(counted.pixels)
            if counted.pixels[0] > 0.2 * total and max(counted.pixels[1:]) < 0.05 * total:
                self.crowded = self.crowded or path


@dataclass
class MaskSurvey:
    seen: Histogram = field(default_factory=Histogram)
    indices: Histogram = field(default_factory=Histogram)
    index_keys: set[tuple[int, int]] = field(default_factory=set)  # each used palette index with its appearance
    palette: bytes | None = None  # the first
    same_palettes: bool = True
    all_palettes: bool = True
    lossy: str | None = None  # a mask in a lossy format

    def add(self, facts: MaskSummary, path: str) -> None:
        self.seen.add(facts.keys, facts.counted, path)
        if facts.lossy:
            self.lossy = self.lossy or path
        self.all_palettes &= facts.palette is not None
        if self.all_palettes:
            self.indices.add(facts.counted.values, facts.counted, path)
            self.index_keys.update(zip(facts.counted.values, facts.keys, strict=True))
            self.palette = self.palette or facts.palette
            self.same_palettes &= facts.palette == self.palette

    @property
    def palettes_agree(self) -> bool:
        """Whether an index means the same in every file."""
        indices, keys = ({pair[side] for pair in self.index_keys} for side in (0, 1))
        return self.all_palettes and (self.same_palettes or len(indices) == len(keys) == len(self.index_keys))
