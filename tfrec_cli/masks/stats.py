"""Counts the values of each mask, and adds them up over a dataset."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tfrec_cli.images.header import Array, BadImage, Colour
from tfrec_cli.masks.values import MaskValues, appearance, runs, unpack

MAX_VALUES = 2**16
_MANY_OBJECTS = 32
_MOST_KEYS = 1 << 18


class PixelCounts(NamedTuple):
    values: list[int]  # ascending
    pixels: list[int]
    solid: list[int]  # of those pixels, about how many lie in areas and not in lines or specks
    blends: list[int]  # values that are only lines or specks between two others, and a mix of those


def count_pixels(mask: MaskValues) -> PixelCounts:
    grid = np.ascontiguousarray(mask.values)
    flat, width = grid.reshape(-1), grid.shape[1]
    run_values, starts, lengths = runs(grid)
    values, first_run, which = np.unique(run_values, return_index=True, return_inverse=True)
    if len(values) > MAX_VALUES:
        raise BadImage(f"it has {len(values):,} values, so it is a picture and not a mask; see --targets")
    below_middle = np.minimum(starts + (lengths - 1) // 2 + width, flat.size - 1)
    thick = (lengths > 1) & (flat[below_middle] == run_values) & (starts + width < flat.size)
    solid = np.bincount(which, lengths * thick)
    thin = np.flatnonzero(solid == 0)[:64].tolist()
    blends = [int(values[at]) for at in thin if _is_blend(mask, *divmod(int(starts[first_run[at]]), width))]
    return PixelCounts(
        values.tolist(), np.bincount(which, lengths).astype(int).tolist(), solid.astype(int).tolist(), blends
    )


def _is_blend(mask: MaskValues, y: int, x: int) -> bool:
    """Whether this pixel's colour lies on the line between two colours around it."""

    def colour(value: int) -> Array:
        if mask.kind == "scalar":
            return np.full(3, value, float)
        return np.array(unpack(value if mask.palette is None else int(mask.palette[value])), float)

    own = int(mask.values[y, x])
    around, counts = np.unique(mask.values[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3], return_counts=True)
    commonest = [value for value in around[np.argsort(-counts, kind="stable")].tolist() if value != own][:5]
    for start, end in combinations(map(colour, commonest), 2):
        line, offset = end - start, colour(own) - start
        share = offset @ line / max(line @ line, 1)
        if 0 < share < 1 and np.abs(offset - share * line).max() <= 2:
            return True
    return False


class MaskSummary(NamedTuple):
    counted: PixelCounts
    keys: list[int]  # of the counted's values
    palette: bytes | None  # packed colours, as uint32
    lossy: bool


def summarize_mask(mask: MaskValues, lossy: bool = False) -> MaskSummary:
    counted = count_pixels(mask)
    keys = counted.values if mask.kind == "scalar" else appearance(mask, np.array(counted.values)).tolist()
    return MaskSummary(counted, keys, None if mask.palette is None else mask.palette.tobytes(), lossy)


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
    any_palettes: bool = False
    lossy: str | None = None  # a mask in a lossy format

    def add(self, facts: MaskSummary, path: str) -> None:
        self.seen.add(facts.keys, facts.counted, path)
        if facts.lossy:
            self.lossy = self.lossy or path
        self.any_palettes |= facts.palette is not None
        self.all_palettes &= facts.palette is not None
        if self.all_palettes:
            self.indices.add(facts.counted.values, facts.counted, path)
            self.index_keys.update(zip(facts.counted.values, facts.keys, strict=True))
            self.palette = self.palette or facts.palette
            self.same_palettes &= facts.palette == self.palette

    @property
    def colours(self) -> tuple[Colour, ...]:
        """The first palette's."""
        return tuple(map(unpack, np.frombuffer(self.palette or b"", np.uint32).tolist()))

    @property
    def palettes_agree(self) -> bool:
        """Whether an index means the same in every file."""
        indices, keys = ({pair[side] for pair in self.index_keys} for side in (0, 1))
        return self.all_palettes and (self.same_palettes or len(indices) == len(keys) == len(self.index_keys))
