"""The Boxes feature. Its methods import numpy only when they need it, since a plain inspect does not."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product, repeat
from math import isfinite
from typing import TYPE_CHECKING, NamedTuple, Self

from tfrec_cli.classes.table import name_of
from tfrec_cli.schema.feature import Feature
from tfrec_cli.schema.label import Class, ClassLabel
from tfrec_cli.tfrecord.example import Example
from tfrec_cli.tfrecord.framing import Buffer
from tfrec_cli.tfrecord.serialize import int_feature, packed_floats, texts_feature

if TYPE_CHECKING:
    from tfrec_cli.images.geometry import Transform

# A clipped box is dropped below this share of its own area or, if it is larger than the picture, of the picture's.
LEAST_VISIBLE = 0.1


class Box(NamedTuple):
    ymin: float  # fractions of the image
    xmin: float
    ymax: float
    xmax: float
    label: int | None  # as it is stored
    name: str
    is_crowd: bool = False


class Objects(NamedTuple):
    """The boxes of one picture, ready to be encoded."""

    corners: bytes  # little-endian float32: each box's ymin, xmin, ymax and xmax, as fractions
    labels: tuple[int, ...]  # from 0
    crowds: tuple[bool, ...]
    by_tile: Mapping[tuple[int, int], list[int]] | None = None  # the boxes that touch the tile at each corner

    @property
    def class_ids(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.labels)))

    def indexed(self, tiles: Sequence["Transform"]) -> "Objects":
        """Returns these boxes with `by_tile` for a grid of tiles, so that no tile has to look at all of them."""
        import numpy as np

        pixels = np.frombuffer(self.corners, "<f4").reshape(-1, 2, 2).astype(float) * tiles[0].scaled
        touched = []  # for each axis, the starts of the tiles that each box touches
        for axis, side in enumerate(tiles[0].size):
            starts = sorted({tile.corner[axis] for tile in tiles})
            firsts = np.searchsorted(starts, pixels[:, 0, axis] - side).tolist()
            ends = np.searchsorted(starts, pixels[:, 1, axis], "right").tolist()
            touched.append([starts[first:end] for first, end in zip(firsts, ends, strict=True)])
        by_tile = defaultdict(list)
        for box, (rows, columns) in enumerate(zip(*touched, strict=True)):
            for corner in product(rows, columns):
                by_tile[corner].append(box)
        return self._replace(by_tile=by_tile)


@dataclass(frozen=True, kw_only=True)
class Boxes(Feature):
    sides: tuple[str, ...]  # the keys of ymin, xmin, ymax and xmax; or one key with all four of each box in turn
    label: ClassLabel | None = None  # its classes are in the order of the stored ids
    crowd_key: str | None = None
    first_id: int = 0  # the stored id of class 0. The Object Detection API counts from 1
    most: int = 1  # in one record, crowds aside

    @property
    def keys(self) -> list[str]:
        label_keys = (self.label.key, self.label.text_key) if self.label else ()
        return [key for key in (*self.sides, *label_keys, self.crowd_key) if key]

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The names of the labels that a model gets."""
        return self.label.classes[self.first_id :] if self.label and self.label.classes else None

    def encode(self, value: Objects) -> Sequence[Buffer]:
        assert self.label and self.crowd_key
        words, ids = memoryview(value.corners).cast("I"), [self.first_id + label for label in value.labels]
        step, text_key = len(self.sides), self.label.text_key
        return (
            *(packed_floats(key, words[start::step].tobytes()) for start, key in enumerate(self.sides)),
            int_feature(self.label.key, *ids),
            *([texts_feature(text_key, [name_of(id_, self.label.classes) for id_ in ids])] if text_key else ()),
            int_feature(self.crowd_key, *value.crowds),
        )

    def decode(self, example: Example) -> list[Box]:
        sides = [list(example.all(key)) for key in self.sides]
        if len(sides) == 1:
            sides = [sides[0][start::4] for start in range(4)]
        classes = chain(self.label.decode(example) if self.label else (), repeat(Class(None, "")))
        crowds = chain(map(bool, example.all(self.crowd_key)), repeat(False))
        rows = zip(*sides, classes, crowds, strict=False)
        boxes = (Box._make((*corners, *own, crowd)) for *corners, own, crowd in rows)
        return [box for box in boxes if all(isinstance(side, float) and isfinite(side) for side in box[:4])]

    def transform(self, value: Objects, transform: "Transform") -> Objects:
        import numpy as np

        if transform.scaled == transform.size:
            return value
        near = range(len(value.labels)) if value.by_tile is None else value.by_tile.get(transform.corner, ())
        rows = np.array(near, np.intp)
        corners = np.frombuffer(value.corners, "<f4").reshape(-1, 2, 2)[rows].astype(float)
        moved = (corners * transform.scaled - transform.corner) / transform.size
        clipped = moved.clip(0, 1)
        whole, shown = ((each[:, 1] - each[:, 0]).prod(1) for each in (moved, clipped))
        kept = (shown >= LEAST_VISIBLE * np.minimum(whole, 1)) & (shown > 0)
        labels, crowds = (tuple(column[row] for row in rows[kept].tolist()) for column in (value.labels, value.crowds))
        return Objects(clipped[kept].astype("<f4").tobytes(), labels, tuple(map(bool, crowds)))

    def count(self, value: Objects) -> Mapping[int, int]:
        return Counter(value.labels)

    def merge(self, other: Self) -> Self:
        label = self.label.merge(other.label) if self.label and other.label else None
        return replace(super().merge(other), label=label, most=max(self.most, other.most))
