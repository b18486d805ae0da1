"""Counts the values of each mask, and adds them up over a dataset."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tfrec_cli.images.header import Array, BadImage, Colour
from tfrec_cli.masks.conventions import MOST_COLOURS, SMALL_ID_BELOW
from tfrec_cli.masks.values import WHITE, AlphaUse, MaskValues, appearance, brightness, runs, unpack
from tfrec_cli.spelling import spell

MAX_VALUES = 2**16
HALF_WHITE = 128
GREY_LEVELS = range(40, 216)  # neither near-black nor near-white
_MOST_KEYS = 1 << 18
_MOST_BLENDS_TRIED = 64  # in each mask
_BLEND_REACH, _BLEND_NEIGHBOURS = 2, 5  # the pixels around a thin value, and the commonest colours among them
_BLEND_SLACK = 2  # levels, for rounding
_MIN_AREA = 16  # pixels
_GREY_AREA_SHARE = 0.05  # of one mask's bright pixels
# A mask of numbered objects has many values with few gaps, some background, and no large object.
_MANY_OBJECTS, _DENSE_SHARE, _BACKGROUND_SHARE, _OBJECT_SHARE = 32, 0.6, 0.2, 0.05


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
        raise BadImage(f"it has {len(values):,} values, so it is a picture and not a mask; see {spell('targets')}")
    below_middle = np.minimum(starts + (lengths - 1) // 2 + width, flat.size - 1)
    thick = (lengths > 1) & (flat[below_middle] == run_values) & (starts + width < flat.size)
    solid = np.bincount(which, lengths * thick)
    thin = np.flatnonzero(solid == 0)[:_MOST_BLENDS_TRIED].tolist()
    blends = [int(values[at]) for at in thin if _is_blend(mask, *divmod(int(starts[first_run[at]]), width))]
    return PixelCounts(
        values.tolist(), np.bincount(which, lengths).astype(int).tolist(), solid.astype(int).tolist(), blends
    )


def _is_blend(mask: MaskValues, y: int, x: int) -> bool:
    """Returns whether this pixel's colour lies on the line between two colours around it."""

    def colour(value: int) -> Array:
        if mask.kind == "scalar":
            return np.full(3, value, float)
        return np.array(unpack(value if mask.palette is None else int(mask.palette[value])), float)

    own = int(mask.values[y, x])
    rows, columns = (slice(max(at - _BLEND_REACH, 0), at + _BLEND_REACH + 1) for at in (y, x))
    around, counts = np.unique(mask.values[rows, columns], return_counts=True)
    commonest = [value for value in around[np.argsort(-counts, kind="stable")].tolist() if value != own]
    for start, end in combinations(map(colour, commonest[:_BLEND_NEIGHBOURS]), 2):
        line, offset = end - start, colour(own) - start
        share = offset @ line / max(line @ line, 1)
        if 0 < share < 1 and np.abs(offset - share * line).max() <= _BLEND_SLACK:
            return True
    return False


class MaskSummary(NamedTuple):
    counted: PixelCounts
    keys: list[int]  # of the counted's values
    palette: bytes | None  # packed colours, as uint32
    lossy: bool
    bits: int = 8  # of each stored value; 8 stands for any more too
    white_is_zero: bool = False
    alpha: AlphaUse | None = None


def summarize_mask(mask: MaskValues, lossy: bool = False) -> MaskSummary:
    counted, header = count_pixels(mask), mask.header
    keys = counted.values if mask.kind == "scalar" else appearance(mask, np.array(counted.values)).tolist()
    palette = None if mask.palette is None else mask.palette.tobytes()
    bits, white_is_zero = (min(header.bits, 8), header.white_is_zero) if header else (8, False)
    return MaskSummary(counted, keys, palette, lossy, bits, white_is_zero, mask.alpha)


def _is_area(solid: int, pixels: int) -> bool:
    return 2 * solid >= pixels


@dataclass
class Histogram:
    """Pools the values of all masks, either by appearance or by palette index."""

    pixels: Counter[int] = field(default_factory=Counter)
    solid: Counter[int] = field(default_factory=Counter)
    blends: set[int] = field(default_factory=set)
    first: dict[int, str] = field(default_factory=dict)  # a file that has the value
    white_beside_others: bool = False  # some mask has both 255 and another value above 0
    crowded: str | None = None  # a mask that looks like numbered objects on a background
    runs_up_to: Counter[int | None] = field(default_factory=Counter)  # masks of just 0..n by n, and others by None

    @property
    def is_full(self) -> bool:
        """Whether there are so many values that only the brightest of each further mask is counted."""
        return len(self.pixels) > _MOST_KEYS

    def is_area(self, key: int) -> bool:
        """Returns whether a value lies mostly in areas, and not in lines or specks."""
        return _is_area(self.solid[key], self.pixels[key])

    def add(self, keys: list[int], counted: PixelCounts, path: str) -> None:
        rows = list(zip(keys, counted.pixels, counted.solid, strict=True))
        for key, pixels, solid in [max(rows, key=lambda row: brightness(row[0]))] if self.is_full else rows:
            self.pixels[key] += pixels
            self.solid[key] += solid
            self.first.setdefault(key, path)
        if counted.blends:
            self.blends.update(keys[counted.values.index(value)] for value in counted.blends)
        self.white_beside_others |= WHITE in keys and len(set(keys) - {0, WHITE}) > 0
        if keys[-1]:
            self.runs_up_to[keys[-1] if keys[-1] == len(keys) - 1 else None] += 1
        if len(keys) > _MANY_OBJECTS and keys[0] == 0 and len(keys) > min(_DENSE_SHARE * keys[-1], 2 * _MANY_OBJECTS):
            total = sum(counted.pixels)
            if counted.pixels[0] > _BACKGROUND_SHARE * total and max(counted.pixels[1:]) < _OBJECT_SHARE * total:
                self.crowded = self.crowded or path


@dataclass
class Levels:
    """Notes the single masks that a threshold would harm, which pooled values hide. Each dict gives a file."""

    grey_areas: dict[int, str] = field(default_factory=dict)  # values that are neither black nor white, nor noise
    dark_beside_bright: set[int] = field(default_factory=set)  # in lossless masks
    # Masks with nothing but dark values: by their largest, whether it fills areas, and whether the file is lossy.
    dark_masks: dict[tuple[int, bool, bool], str] = field(default_factory=dict)

    def add(self, mask: MaskSummary, path: str) -> None:
        rows = [row for row in zip(mask.keys, mask.counted.pixels, mask.counted.solid, strict=True) if row[0] > 0]
        if not rows:
            return
        areas = [key for key, pixels, solid in rows if _is_area(solid, pixels) and solid >= _MIN_AREA]
        # So many values are no ids, and need not each be unpacked.
        top = WHITE if len(rows) > MOST_COLOURS else max(brightness(key) for key, _, _ in rows)
        if top < SMALL_ID_BELOW:
            if not mask.lossy or (areas and 0 in mask.keys):
                self.dark_masks.setdefault((top, bool(areas), mask.lossy), path)
            return
        least = _GREY_AREA_SHARE * sum(pixels for key, pixels, _ in rows if key >= HALF_WHITE)
        large = {key for key, pixels, _ in rows if pixels > least}
        for key in areas:
            if (key in GREY_LEVELS and key in large) or (key < GREY_LEVELS.stop and not mask.lossy):
                self.grey_areas.setdefault(key, path)
        if not mask.lossy:
            self.dark_beside_bright.update(key for key, _, _ in rows if key < SMALL_ID_BELOW)

    def id_masks(self, with_lossy: bool) -> dict[int, str]:
        """Returns the dark masks that hold ids, by their largest. Specks that bright masks have too are noise."""
        return {
            top: path
            for (top, has_areas, lossy), path in self.dark_masks.items()
            if (has_areas or top not in self.dark_beside_bright) and (with_lossy or not lossy)
        }


@dataclass
class MaskSurvey:
    seen: Histogram = field(default_factory=Histogram)
    indices: Histogram = field(default_factory=Histogram)
    levels: Levels = field(default_factory=Levels)
    index_keys: set[tuple[int, int]] = field(default_factory=set)  # each used palette index with its appearance
    palette: bytes | None = None  # the first
    same_palettes: bool = True
    all_palettes: bool = True
    any_palettes: bool = False
    one_bit_white: int = 0  # the set pixels of 1-bit masks, which `seen` counts as 255
    # Each of these gives a mask that is stored in that way.
    lossy: str | None = None
    white_is_zero: str | None = None
    depths: dict[int, str] = field(default_factory=dict)  # of masks that are not empty, by bits
    alpha: dict[str, str] = field(default_factory=dict)  # by AlphaUse

    def add(self, mask: MaskSummary, path: str) -> None:
        self.seen.add(mask.keys, mask.counted, path)
        self.levels.add(mask, path)
        if mask.lossy:
            self.lossy = self.lossy or path
        if mask.white_is_zero:
            self.white_is_zero = self.white_is_zero or path
        if mask.alpha:
            self.alpha.setdefault(mask.alpha, path)
        if any(mask.keys):
            self.depths.setdefault(mask.bits, path)
        if mask.bits == 1 and mask.keys[-1] == WHITE:
            self.one_bit_white += mask.counted.pixels[-1]
        self.any_palettes |= mask.palette is not None
        self.all_palettes &= mask.palette is not None
        if self.all_palettes:
            self.indices.add(mask.counted.values, mask.counted, path)
            self.index_keys.update(zip(mask.counted.values, mask.keys, strict=True))
            self.palette = self.palette or mask.palette
            self.same_palettes &= mask.palette == self.palette

    def with_one_bit_as_stored(self) -> Histogram:
        """Returns `seen` with the set pixels of 1-bit masks counted as 1."""
        pixels = self.seen.pixels + Counter({1: self.one_bit_white}) - Counter({WHITE: self.one_bit_white})
        return replace(self.seen, pixels=pixels, first={1: self.depths[1]} | self.seen.first)

    @property
    def colours(self) -> tuple[Colour, ...]:
        """The colours of the first palette."""
        return tuple(map(unpack, np.frombuffer(self.palette or b"", np.uint32).tolist()))

    @property
    def palettes_agree(self) -> bool:
        """Whether an index means the same in every file."""
        indices, keys = ({pair[side] for pair in self.index_keys} for side in (0, 1))
        return self.all_palettes and (self.same_palettes or len(indices) == len(keys) == len(self.index_keys))
