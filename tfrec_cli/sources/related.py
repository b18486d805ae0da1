"""Tells from a bounded sample of pixels whether pictures are masks, and whether two sets of them belong together."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from tfrec_cli import fs
from tfrec_cli.images.decode import decode
from tfrec_cli.images.header import MAX_DECODED_BYTES, Array, BadImage, Header
from tfrec_cli.images.probe import probe

Pair = tuple[str, str]

TESTABLE = 8  # fewer pairs give no reliable statistic
_SIDE = 32  # of the thumbnails whose edges are compared
_REDUCED = (64, 64)  # JPEGs are decoded at about this size
_THREADS = 4
# The statistic t stays under 3 between classes, and starts at 3.5 between real pairs. A line-up is tested on more
# pairs, in these steps, while its t lies between the two bounds.
_STEPS = ((12, 1.0, 12.0), (24, 1.5, 8.0), (48, 2.5, 5.0), (192, math.inf, math.inf))
_RELATED = 3.3  # times 1 + 4 / (pairs - 1), which allows for the wider spread of t among few pairs
_PLAINLY_ALIKE = 0.3  # the mean gain in correlation that untestably few pairs need
_FEW_SIDES, _CLEAR_GAIN = 4, 0.1  # among more sides, as of ten digits by the same writers, less is chance
_FIRST_DECODED = 100  # pictures in the first step of all line-ups together
_NEIGHBOURS = (-2, -1, 1, 2)
_LOOKED_AT = 5  # pairs whose pixels tell masks from photos
_MOST_SAMPLED_ROWS = 128
_DARK, _BRIGHT = 32, 223
_BLACK_AND_WHITE = 0.93  # the share of a lossy mask's pixels
_FEW_VALUES = 8  # a lossless picture with no more is a mask, however thin its shapes
_MASK_VALUES, _MASK_COVER = 64, 0.97  # so many values cover this share of a mask's pixels
_MASK_EDGES = 0.3  # the most changes from pixel to pixel, for each pixel that is not background
_PHOTO_EDGES = 0.25  # the fewest for each pixel of a photo
_SAME_SHAPE = 0.01
_MOST = 0.8


class _Thumbnail(NamedTuple):
    header: Header
    edges: Array  # of mean 0 and length 1


class _Look(NamedTuple):
    shape: float  # the longer side over the shorter
    is_mask: bool
    is_photo: bool
    is_blank: bool


def mostly(verdicts: Sequence[bool]) -> bool:
    return bool(verdicts) and sum(verdicts) >= _MOST * len(verdicts)


def spread(items: Sequence[str], count: int) -> Sequence[str]:
    """Returns at most `count` of the items, evenly spaced."""
    return items[:: math.ceil(len(items) / count) or 1]


def header_of(path: str) -> Header | None:
    """Returns None for a bad file, which the survey reports."""
    try:
        return probe(fs.read_bytes(path, MAX_DECODED_BYTES))
    except (BadImage, OSError):
        return None


def _decoded(path: str) -> tuple[Header, Array] | None:
    try:
        data = fs.read_bytes(path, MAX_DECODED_BYTES)
        return (header := probe(data)), decode(data, header, _REDUCED)
    except (BadImage, OSError):
        return None


def _values(pixels: Array) -> Array:
    """Returns some rows, with one number for each pixel."""
    rows = pixels[:: 1 + len(pixels) // _MOST_SAMPLED_ROWS].astype(np.float64)
    return np.asarray(np.nan_to_num(rows) @ 257.0 ** np.arange(rows.shape[2]).clip(max=4))


def _changes(values: Array) -> float:
    return float(np.count_nonzero(np.diff(values)) / values.size)


def looks_like_mask(pixels: Array, lossy: bool) -> bool:
    if lossy:
        rows = pixels[:: 1 + len(pixels) // _MOST_SAMPLED_ROWS]
        return bool(((rows.max(2) < _DARK) | (rows.min(2) > _BRIGHT)).mean() >= _BLACK_AND_WHITE)
    values = _values(pixels)
    counts = np.sort(np.unique(values, return_counts=True)[1])[::-1]
    is_flat = np.count_nonzero(np.diff(values)) < _MASK_EDGES * counts[1:].sum()
    return bool(len(counts) <= _FEW_VALUES or (is_flat and counts[:_MASK_VALUES].sum() >= _MASK_COVER * values.size))


def _look(path: str) -> _Look | None:
    if not (decoded := _decoded(path)):
        return None
    header, pixels = decoded
    values, is_mask = _values(pixels), looks_like_mask(pixels, header.lossy)
    changes = _changes(values)
    return _Look(max(header.size) / min(header.size), is_mask, not is_mask and changes > _PHOTO_EDGES, not changes)


def are_photos(paths: Sequence[str]) -> bool:
    """Returns whether most pixels of these pictures differ from the next, as those of no mask do, however lossy."""
    samples = [_values(decoded[1]) for path in spread(paths, _LOOKED_AT) if (decoded := _decoded(path))]
    return mostly([_changes(values) > _MOST for values in samples])


def _edges(pixels: Array) -> Array:
    from PIL import Image

    step = max(1, min(pixels.shape[:2]) // (4 * _SIDE))
    grey = np.nan_to_num(pixels[::step, ::step] @ np.ones(pixels.shape[2], np.float32), posinf=0, neginf=0)
    small = np.asarray(Image.fromarray(grey.astype(np.float32)).resize((_SIDE, _SIDE), Image.Resampling.BOX), float)
    edges = np.sqrt(np.hypot(*np.gradient(small))).ravel()
    edges -= edges.mean()
    return np.asarray(edges / (np.linalg.norm(edges) or 1))


def _thumbnail(path: str) -> _Thumbnail | None:
    return (decoded := _decoded(path)) and _Thumbnail(decoded[0], _edges(decoded[1]))


def _gains(pairs: Sequence[tuple[Array, Array]]) -> Array:
    """Returns how much better each pair's edges match than its neighbours' do.

    Random pairs would be no fair comparison, since `17.jpg` of every class often shares a room or a pen.
    """
    ours, theirs = (np.stack(side) for side in zip(*pairs, strict=True))
    shifts = {shift % len(pairs) for shift in _NEIGHBOURS} - {0}
    return np.asarray(((theirs - sum(np.roll(theirs, shift, 0) for shift in shifts) / len(shifts)) * ours).sum(1))


def _t(gains: Array) -> float:
    return float(gains.mean() * math.sqrt(len(gains)) / (gains.std(ddof=1) + 1e-6))


def _edges_match(gains: Array, least_gain: float = 0) -> bool:
    is_clear = gains.mean() > (least_gain if len(gains) >= TESTABLE else _PLAINLY_ALIKE)
    return bool(is_clear and _t(gains) > _RELATED * (1 + 4 / (len(gains) - 1)))


def _headers_match(pairs: Sequence[tuple[Header, Header]]) -> bool:
    """Returns whether the sides differ in bit depth, or agree in shape pair by pair while the shapes vary."""
    if all(ours.stored_dtype != theirs.stored_dtype for ours, theirs in pairs):
        return True
    ours, theirs = np.log([[header.size[0] / header.size[1] for header in pair] for pair in pairs]).T
    agree, by_chance = ((abs(ours - np.roll(theirs, shift)) < _SAME_SHAPE).mean() for shift in (0, 1))
    return bool(len(pairs) > 2 and agree >= 0.9 and by_chance <= (0.5 if len(pairs) >= TESTABLE else 0))


def halves_are_related(paths: Sequence[str]) -> bool:
    """Returns whether these pictures are twice as wide as high, and show one scene in both halves."""
    headers = map(header_of, spread(paths, _LOOKED_AT))
    if len(paths) < TESTABLE or not all(header and header.size[1] == 2 * header.size[0] for header in headers):
        return False
    halves = [np.array_split(decoded[1], 2, 1) for path in spread(paths, 48) if (decoded := _decoded(path))]
    return len(halves) > 1 and _edges_match(_gains([(_edges(left), _edges(right)) for left, right in halves]))


class Comparison:
    """Tests line-ups, and decodes no file twice for one purpose."""

    def __init__(self, sides: int) -> None:
        """The more `sides` the line-ups have, the fewer pairs each starts with, and the clearer its match must be."""
        self._least_pairs, self._least_gain = _FIRST_DECODED // max(2, sides) - 2, _CLEAR_GAIN * (sides > _FEW_SIDES)
        self._thumbnails: dict[str, _Thumbnail | None] = {}
        self._look = cache(_look)

    @property
    def is_spent(self) -> bool:
        return len(self._thumbnails) > 2 * _FIRST_DECODED

    def are_masks(self, pairs: Sequence[Pair]) -> bool:
        """Returns whether the first of each pair is a photo, and the second a mask of its shape."""
        looks = [(self._look(image), self._look(mask)) for image, mask in pairs[:: 1 + len(pairs) // 20][:_LOOKED_AT]]
        read = [(image, mask) for image, mask in looks if image and mask]
        fits = [image.is_photo and mask.is_mask and abs(image.shape / mask.shape - 1) < 0.02 for image, mask in read]
        return len(read) > 1 and mostly(fits) and not all(mask.is_blank for _, mask in read)

    def are_related(self, pairs: Sequence[Pair]) -> bool:
        """Returns whether pairs, in the order of their names, belong together."""
        for count, low, high in _STEPS:
            if count < self._least_pairs:
                continue
            read = self._read(pairs[:count])
            if len(read) < 2:
                return False
            if _headers_match([(ours.header, theirs.header) for ours, theirs in read]):
                return True
            gains = _gains([(ours.edges, theirs.edges) for ours, theirs in read])
            if count >= len(pairs) or not low <= _t(gains) <= high:
                break
        return _edges_match(gains, self._least_gain)

    def _read(self, pairs: Sequence[Pair]) -> list[tuple[_Thumbnail, _Thumbnail]]:
        if new := [path for path in chain(*pairs) if path not in self._thumbnails]:
            with ThreadPoolExecutor(_THREADS) as threads:
                self._thumbnails.update(zip(new, threads.map(_thumbnail, new), strict=True))
        both = ((self._thumbnails[ours], self._thumbnails[theirs]) for ours, theirs in pairs)
        return [(ours, theirs) for ours, theirs in both if ours and theirs]
