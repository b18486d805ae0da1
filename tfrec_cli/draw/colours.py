"""Gives each class a colour that is easy to tell from the others."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tfrec_cli.images.header import Array, Colour
from tfrec_cli.schema.schema import Schema

BLACK: Colour = (0, 0, 0)
IGNORED_COLOUR: Colour = (255, 255, 255)
_FIRST: Colour = (255, 32, 32)
_DISTINCT = 256  # further classes repeat the colours
_FEW_CLASSES = 16  # up to this many, a class has the same colour in every picture
_LEAST_CHROMA, _LEAST_LIGHTNESS = 0.13, 0.55  # in Oklab; duller or darker tints do not show on a photo
_LIGHTNESS_WEIGHT = 0.5  # the photo under a tint changes its lightness more than its hue
# Oklab's two matrices: from linear RGB to cone responses, and from their cube roots to lightness and two hue axes.
_TO_CONES = [[0.41222, 0.53633, 0.05145], [0.21190, 0.68070, 0.10740], [0.08830, 0.28172, 0.62998]]
_TO_LAB = [[0.21045, 0.79362, -0.00407], [1.97800, -2.42859, 0.45059], [0.02590, 0.78277, -0.80868]]


@dataclass(frozen=True)
class ClassColours:
    """The names and the colours of the classes in one picture or page."""

    names: Sequence[str] | None = None
    own: Sequence[Colour] | None = None  # the dataset's, which come first
    ignore_value: int | None = None
    _places: dict[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, schema: Schema) -> "ClassColours":
        mask = schema.mask
        return cls(mask.classes, mask.colours, mask.ignore_value) if mask else cls(schema.classes)

    def of_mask(self, value: int) -> Colour:
        """Without a colour of its own, 0 is black."""
        if value == self.ignore_value:
            return IGNORED_COLOUR
        if self.own and 0 <= value < len(self.own):
            return self.own[value]
        return self._from_palette(value - 1) if value else BLACK

    def of_box(self, label: int | None) -> Colour:
        return self._from_palette(label or 0)

    def _from_palette(self, place: int) -> Colour:
        """Of many classes only some are shown, so those get the most distinct colours, as they first appear."""
        if len(self.names or ()) > _FEW_CLASSES:
            place = self._places.setdefault(place, len(self._places))
        return _palette()[place % _DISTINCT]


def _oklab(rgb: Array) -> Array:
    return np.asarray(np.cbrt((rgb / 255) ** 2.2 @ np.transpose(_TO_CONES)) @ np.transpose(_TO_LAB))


@functools.cache
def _palette() -> list[Colour]:
    """Each colour is the vivid one that looks least like all those before it."""
    rgb = np.minimum(np.indices((17, 17, 17)).reshape(3, -1).T * 16, 255)
    lab = _oklab(rgb)
    vivid = (np.hypot(lab[:, 1], lab[:, 2]) > _LEAST_CHROMA) & (lab[:, 0] > _LEAST_LIGHTNESS)
    rgb, lab, weights = rgb[vivid], lab[vivid], np.array([_LIGHTNESS_WEIGHT, 1, 1])
    chosen, nearest = [_FIRST], np.full(len(rgb), np.inf)
    while len(chosen) < _DISTINCT:
        nearest = np.minimum(nearest, np.linalg.norm((lab - _oklab(np.array(chosen[-1]))) * weights, axis=1))
        red, green, blue = rgb[nearest.argmax()].tolist()
        chosen.append((red, green, blue))
    return chosen
