"""A MaskCoding says how mask values become class ids. Every decoder and encoder applies one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tfrec_cli.errors import DataError
from tfrec_cli.images.header import Array, BadImage, Colour
from tfrec_cli.masks.values import (
    COLOUR,
    WHITE,
    MaskValues,
    appearance,
    brightness,
    colour_key,
    key_colour,
    key_text,
    runs,
    text_key,
)
from tfrec_cli.spelling import option_name
from tfrec_cli.text import format_list


@dataclass(frozen=True, kw_only=True)
class MaskCoding:
    ids: dict[int, int]  # by key, or by palette index
    by_index: bool = False  # palette masks are read by index, not by appearance
    threshold: int | None = None  # values that `ids` lacks are 1 from this brightness on, and else 0
    spares_ones: bool = False  # a lossless mask of only 0 and 1 is exempt from the threshold
    nearest: bool = False  # values that `ids` lacks get the id of the nearest that it has
    one_bit_ids: bool = False  # the set bits of a 1-bit file are the value 1, and not white
    ignore_value: int | None = None
    dtype: Literal["uint8", "uint16"] = "uint8"

    @classmethod
    def of_colours(cls, colours: Sequence[Colour]) -> "MaskCoding":
        """Returns the coding that gives each colour its first place in `colours`."""
        return cls(ids={colour_key(colour): id_ for id_, colour in reversed(list(enumerate(colours)))})

    @classmethod
    def of_mapping(cls, mapping: dict[str, int] | None, threshold: int | None, ignore: int | None) -> "MaskCoding":
        """Returns the coding that a manifest describes. It has no `ids` where values were kept or thresholded."""
        ids = {text_key(text): id_ for text, id_ in (mapping or {}).items()}
        return cls(ids=ids, threshold=threshold, ignore_value=ignore)

    def mapping(self) -> dict[str, int] | None:
        """Returns `ids` as a manifest holds them."""
        if self.threshold or all(key == id_ for key, id_ in self.ids.items()):
            return None
        return {key_text(key): self.ids[key] for key in sorted(self.ids)}

    def packed_ids(self) -> dict[int, int]:
        """Returns the id of each colour, as 0xRRGGBB, in ascending order."""
        return dict(sorted((int.from_bytes(key_colour(key)), id_) for key, id_ in self.ids.items()))

    def id_of(self, key: int) -> int | None:
        return self.ids.get(key, int(brightness(key) >= self.threshold) if self.threshold else None)

    def apply(self, mask: MaskValues) -> Array:
        """Returns the ids, [height, width]."""
        values, _, lengths = runs(mask.values)
        distinct, places = np.unique(values, return_inverse=True)
        keys = distinct if self.by_index else appearance(mask, distinct)
        if self.one_bit_ids and mask.header and mask.header.bits == 1:
            keys = keys // WHITE
        if self.nearest:
            keys = nearest_keys(keys, sorted(self.ids))
        ids = list(map(self.id_of, keys.tolist()))
        if self.spares_ones and _holds_0_and_1(mask, keys):
            ids = [1 if key else id_ for key, id_ in zip(keys.tolist(), ids, strict=True)]
        if None in ids:
            raise BadImage("the mask has colours that stand for no class")
        return np.repeat(np.array(ids, self.dtype)[places], lengths).reshape(mask.values.shape)


def _holds_0_and_1(mask: MaskValues, keys: Array) -> bool:
    return not (mask.header and mask.header.lossy) and all(brightness(key) <= 1 for key in keys.tolist())


def nearest_keys(keys: Array, targets: Sequence[int]) -> Array:
    """Returns the target that is nearest to each key in RGB, where a scalar is a grey. Ties go to the first."""
    keys = keys.astype(np.int64)[:, None]
    colours = np.where(keys >= COLOUR, keys >> np.array([16, 8, 0]) & 255, keys).astype(float)
    nearest, least = np.zeros(len(keys), np.int64), np.full(len(keys), np.inf)
    for target in targets:
        distance = np.square(colours - key_colour(target)).sum(axis=1)
        nearest[distance < least] = target
        least = np.minimum(least, distance)
    return nearest


def merge_codings(codings: dict[str, MaskCoding], classes: int) -> MaskCoding:
    """Returns one coding for several datasets, by folder. Raises DataError if they store one value in two ways."""

    def spelled_out(coding: MaskCoding) -> MaskCoding:
        kept = [*range(classes), *filter(None, [coding.ignore_value])]
        return coding if coding.ids or coding.threshold else replace(coding, ids=dict(zip(kept, kept, strict=True)))

    codings, merged = {folder: spelled_out(coding) for folder, coding in codings.items()}, {}
    for key in sorted({key for coding in codings.values() for key in coding.ids}):
        ids = {folder: id_ for folder, coding in codings.items() if (id_ := coding.id_of(key)) is not None}
        if len(set(ids.values())) > 1:
            ways = format_list(f"as {id_} in {folder}" for folder, id_ in ids.items())
            raise DataError(
                f"The mask value {key_text(key)} is stored {ways}. "
                f"Build one of them again, with the other's folder as {option_name('classes')} and the same "
                f"{option_name('ignore')}."
            )
        merged[key] = min(ids.values())
    return replace(next(iter(codings.values())), ids=merged)
