"""The two forms of an outline, polygons and run lengths, and the pixels that each covers."""

import math
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfrec_cli.images.header import MAX_PIXELS, Array, Size

Xyxy = tuple[float, float, float, float]  # xmin, ymin, xmax, ymax
Polygons = tuple[bytes, ...]  # the parts of one object, each as float64 x, y, x, y, …

_LONGEST_OUTLINE = 5_000_000  # pixels; pycocotools takes about 50 bytes for each
_ELLIPSE_POINTS = 360
_LONGEST_COUNT = 7  # characters, in compressed run lengths


class Invalid(ValueError):
    """An object or a file is malformed. The message is the reason alone."""


class Patch(NamedTuple):
    top: int
    left: int
    covered: Array  # bool [height, width]


class Runs(NamedTuple):
    counts: bytes  # uint32: pixels outside the object, then inside it, and so on
    by_rows: bool = False
    size: Size | None = None  # of the window that they cover; None is the whole picture
    top: int = 0
    left: int = 0

    @classmethod
    def of(cls, counts: Array, by_rows: bool = False, size: Size | None = None, top: int = 0, left: int = 0) -> "Runs":
        """Checks the counts, which must fill a window of a known size."""
        if len(counts) and not (counts.min() >= 0 and counts.max() <= MAX_PIXELS and counts.sum() <= MAX_PIXELS):
            raise Invalid("its run lengths are negative, overlap, or pass the largest picture")
        if size and counts.sum() != size[0] * size[1]:
            raise Invalid(f"its run lengths cover {int(counts.sum()):,} pixels, not {size[0]}×{size[1]}")
        return cls(counts.astype(np.uint32).tobytes(), by_rows, size, top, left)

    @property
    def area(self) -> int:
        return int(np.frombuffer(self.counts, np.uint32)[1::2].sum())

    def patch(self, picture: Size) -> Patch:
        """Decodes just the columns or rows that the object touches."""
        height, width = self.size or picture
        counts = np.frombuffer(self.counts, np.uint32).astype(np.int64)
        counts, line = counts[: len(counts) // 2 * 2], width if self.by_rows else height
        if (end := int(counts.sum())) > height * width:
            raise Invalid(f"its run lengths reach pixel {end:,}, and the picture is {height}×{width}")
        if not counts[1::2].any():
            return Patch(0, 0, np.zeros((0, 0), bool))
        first, counts[0] = divmod(int(counts[0]), line)
        counts = np.append(counts, -end % line)
        lines = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(-1, line)
        if self.by_rows:
            return Patch(self.top + first, self.left, lines)
        return Patch(self.top, self.left + first, lines.T)

    def extent(self, picture: Size) -> Xyxy:
        top, left, covered = self.patch(picture)
        rows, columns = (np.flatnonzero(covered.any(axis)).tolist() for axis in (1, 0))
        return (left + columns[0], top + rows[0], left + columns[-1] + 1, top + rows[-1] + 1) if rows else (0, 0, 0, 0)


Outline = Polygons | Runs


def decompress(text: bytes) -> Array:
    """Returns the counts in COCO's string. pycocotools decodes a damaged one without a word."""
    codes = np.frombuffer(text, np.uint8).astype(np.int64) - ord("0")
    ends = np.flatnonzero(codes & 32 == 0)  # each character holds five bits, and the sixth says that more follow
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or codes[-1] & 32 or (codes >> 6).any() or lengths.max() > _LONGEST_COUNT:
        raise Invalid("its compressed run lengths are damaged")
    starts = ends - lengths + 1
    counts: Array = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - np.repeat(starts, lengths)), starts)
    counts -= np.where(codes[ends] & 16, 1 << 5 * lengths, 0)
    counts[1::2], counts[2::2] = np.cumsum(counts[1::2]), np.cumsum(counts[2::2])
    return counts


def polygon_runs(polygons: Polygons, size: Size, relative: bool) -> Runs:
    """Rasterizes as COCO does, where a polygon from 0,0 to 9,9 covers 81 pixels."""
    from pycocotools import mask

    parts = [np.frombuffer(part, np.float64).reshape(-1, 2) * (size[::-1] if relative else (1, 1)) for part in polygons]
    if sum(np.abs(np.diff(part, axis=0, prepend=0, append=0)).sum() for part in parts) > _LONGEST_OUTLINE:
        raise Invalid(f"its outline is past the limit of {_LONGEST_OUTLINE:,} pixels in length")
    text = mask.merge(mask.frPyObjects([part.ravel().tolist() for part in parts], *size))["counts"]
    return Runs(decompress(text.encode() if isinstance(text, str) else text).astype(np.uint32).tobytes())


def pack(points: Sequence[float]) -> bytes:
    return array("d", points).tobytes()


def corners(box: Xyxy) -> list[float]:
    xmin, ymin, xmax, ymax = box
    return [xmin, ymin, xmax, ymin, xmax, ymax, xmin, ymax]


def ellipse(x: float, y: float, x_radius: float, y_radius: float) -> list[float]:
    angles = (math.tau * step / _ELLIPSE_POINTS for step in range(_ELLIPSE_POINTS))
    return [side for angle in angles for side in (x + x_radius * math.cos(angle), y + y_radius * math.sin(angle))]


def rotated(points: Sequence[float], degrees: float) -> list[float]:
    """Turns a symmetric shape clockwise about its centre."""
    plane = np.array(points, float).view(complex)
    turned = (plane - plane.mean()) * np.exp(1j * math.radians(degrees)) + plane.mean()
    return list(turned.view(float).tolist())
