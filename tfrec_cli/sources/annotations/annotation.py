"""One image's objects, as every format gives them, and where they lie on the upright picture."""

import math
import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from tfrec_cli import fs
from tfrec_cli.images import png
from tfrec_cli.images.header import Array, BadImage, Header, Size
from tfrec_cli.images.orientation import TURNS, orient
from tfrec_cli.images.probe import probe
from tfrec_cli.sources.annotations.document import Entry
from tfrec_cli.sources.annotations.outlines import Invalid, Outline, Runs, Xyxy, corners, pack, polygon_runs
from tfrec_cli.sources.pictures import Picture, read_picture

_OBJECT = struct.Struct("<4diii?")  # box, class id, line or number in the file, z-order, crowd
_ROUNDING = 1e-5  # of a side: an overhang this small comes from writing few decimals


class Placed(NamedTuple):
    boxes: Array  # float32 [N, 4]: ymin, xmin, ymax, xmax from 0 to 1, on the upright picture
    labels: Array  # int64 [N]
    crowds: Array  # bool [N]
    dropped: Counter[str]  # box_clipped, empty_box_dropped, repeated_box_dropped


class _Object(NamedTuple):
    box: Xyxy
    label: int
    at: int
    z_order: int
    crowd: bool
    outline: Outline | None


@dataclass(frozen=True, slots=True)
class Annotation:
    file: str
    unit: str  # what an object's number counts: lines or objects
    size: Size  # as the file states it, with 0 for a side that it does not
    relative: bool  # coordinates are shares of the picture's sides
    objects: bytes
    outlines: tuple[Outline | None, ...]  # one for each object, or none at all
    on_stored: bool = False  # it was drawn on the stored pixels, though its size cannot show that

    @classmethod
    def of(cls, entry: Entry, ids: Mapping[str, int], paints: bool) -> "Annotation":
        """Keeps the outlines if it `paints`, and else only those whose boxes depend on the picture's size.

        Shapes whose names have no id are left out.
        """
        shapes = [shape for shape in entry.shapes if shape.name in ids]
        objects = b"".join([_OBJECT.pack(*s.box, ids[s.name], s.at, s.z_order, s.crowd) for s in shapes])
        outlines = tuple(shape.outline if paints or math.isnan(shape.box[0]) else None for shape in shapes)
        return cls(entry.file, entry.unit, entry.size, entry.relative, objects, outlines if any(outlines) else ())

    @property
    def labels(self) -> list[int]:
        return [fields[4] for fields in _OBJECT.iter_unpack(self.objects)]

    @property
    def class_ids(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.labels)))

    def renumbered(self, ids: Mapping[int, int]) -> "Annotation":
        """Returns the objects whose classes have a new id, with that id."""
        stays = [label in ids for label in self.labels]
        kept = compress(_OBJECT.iter_unpack(self.objects), stays)
        objects = b"".join([_OBJECT.pack(*fields[:4], ids[fields[4]], *fields[5:]) for fields in kept])
        return replace(self, objects=objects, outlines=tuple(compress(self.outlines, stays)))

    def place(self, header: Header) -> Placed:
        """Returns the boxes on the image with this header. Raises BadImage."""
        size, orientation = self._drawn_on(header)
        dropped = Counter[str]()
        kept: dict[tuple[Xyxy, int, bool], None] = {}
        for box, label, _, _, crowd, _ in self._objects(size, dropped):
            if (box, label, crowd) in kept:
                dropped["repeated_box_dropped"] += 1
            elif min(box) < -_ROUNDING or max(box) > 1 + _ROUNDING:
                dropped["box_clipped"] += 1
            kept[box, label, crowd] = None
        boxes = np.array([_upright(box, orientation) for box, _, _ in kept], np.float32).reshape(-1, 4)
        labels, crowds = np.array([key[1] for key in kept], np.int64), np.array([key[2] for key in kept], bool)
        return Placed(boxes.clip(0, 1), labels, crowds, dropped)

    def paint(self, header: Header, dtype: str) -> Array:
        """Returns the upright class mask, [height, width, 1]. Raises BadImage."""
        size, orientation = self._drawn_on(header)
        layers = []
        mask = np.zeros((*size, 1), dtype)
        for each in self._objects(size, Counter()):
            try:
                if not isinstance(runs := each.outline, Runs):
                    runs = polygon_runs(runs or (pack(corners(each.box)),), size, self.relative or not runs)
            except Invalid as error:
                raise self._bad(each.at, str(error)) from error
            layers.append((each.z_order, -runs.area, runs, each.label))
        for _, _, runs, label in sorted(layers, key=lambda layer: layer[:2]):
            top, left, covered = runs.patch(size)
            covered = covered[max(-top, 0) :, max(-left, 0) :]
            window = mask[max(top, 0) :, max(left, 0) :, 0][: covered.shape[0], : covered.shape[1]]
            np.copyto(window, label, where=covered[: window.shape[0], : window.shape[1]])
        return orient(mask, orientation)

    def drawn_on_stored(self, header: Header) -> bool | None:
        """Returns whether its size fits only the stored picture or only the upright one. None is both or neither."""
        stored, upright = self._fits((header.height, header.width)), self._fits(header.size)
        return None if stored == upright else stored

    def _fits(self, size: Size) -> bool:
        return self.size[0] in (0, size[0]) and self.size[1] in (0, size[1])

    def _drawn_on(self, header: Header) -> tuple[Size, int]:
        """Returns the size of the picture that the tool showed, and the orientation that makes it upright."""
        height, width = self.size
        views = [(header.size, 1), ((header.height, header.width), header.orientation)]
        for size, orientation in reversed(views) if self.on_stored else views:
            if self._fits(size):
                return size, orientation
        first = next(_OBJECT.iter_unpack(self.objects), None)
        reason = f"it gives the image's size as {height}×{width}, and the image is {header.size[0]}×{header.size[1]}"
        raise self._bad(first[5] if first else 0, reason)

    def _objects(self, size: Size, dropped: Counter[str]) -> Iterator[_Object]:
        """Yields those that are not empty, with boxes as shares of `size`. Raises one BadImage for all bad ones."""
        bad: list[tuple[int, str]] = []
        height, width = (1, 1) if self.relative else size
        for number, (xmin, ymin, xmax, ymax, label, at, z, crowd) in enumerate(_OBJECT.iter_unpack(self.objects)):
            outline = self.outlines[number] if self.outlines else None
            if isinstance(outline, Runs):
                try:
                    xmin, ymin, xmax, ymax = outline.extent(size)
                except Invalid as error:
                    bad.append((at, str(error)))
                    continue
            if xmin >= xmax or ymin >= ymax:
                dropped["empty_box_dropped"] += 1
            elif xmin >= width or ymin >= height or xmax <= 0 or ymax <= 0:
                where = f"x {xmin:g} to {xmax:g}, y {ymin:g} to {ymax:g}"
                bad.append((at, f"its box ({where}) lies wholly outside the image, which is {size[0]}×{size[1]}"))
            else:
                yield _Object((xmin / width, ymin / height, xmax / width, ymax / height), label, at, z, crowd, outline)
        if bad:
            (at, reason), *others = bad
            raise self._bad(at, "; ".join([reason, *(f"{self.unit} {at}: {reason}" for at, reason in others)]))

    def _bad(self, at: int, reason: str) -> BadImage:
        return BadImage(f"{fs.display_path(self.file)}{f', {self.unit} {at}' if at else ''}: {reason}")


def _upright(box: Xyxy, orientation: int) -> tuple[float, float, float, float]:
    """Returns ymin, xmin, ymax, xmax of a box on the stored pixels, once EXIF has turned them."""
    swap, down, across = TURNS[orientation]
    xmin, ymin, xmax, ymax = box
    if swap:
        ymin, xmin, ymax, xmax = box
    if across < 0:
        xmin, xmax = 1 - xmax, 1 - xmin
    if down < 0:
        ymin, ymax = 1 - ymax, 1 - ymin
    return ymin, xmin, ymax, xmax


class PaintedMask(Picture, frozen=True):
    """Its one part is the image, whose header gives the mask's size."""

    annotation: Annotation
    dtype: str

    def read(self) -> bytes:
        return png.encode(self.annotation.paint(probe(read_picture(self.parts[0])), self.dtype))
