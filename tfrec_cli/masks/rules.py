"""Decides, once for a dataset and from every pixel of it, what mask values mean."""

from typing import Literal, NamedTuple

import numpy as np

from tfrec_cli.classes.table import ClassTable
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.images.header import Colour
from tfrec_cli.masks import checks as mask_checks
from tfrec_cli.masks.coding import MaskCoding
from tfrec_cli.masks.options import MaskOptions
from tfrec_cli.masks.stats import MaskSurvey
from tfrec_cli.masks.values import COLOUR, brightness, colour_key, key_colour, key_text
from tfrec_cli.text import format_list, hex_colour, plural

_IGNORE = -1  # stands for the ignore value until the masks' type is known
_MOST_CLASSES = 65535


class MaskMeaning(NamedTuple):
    coding: MaskCoding
    decision: str  # in words
    classes: list[str]
    colours: list[Colour] | None
    fill: int | None  # for padding
    warnings: tuple[str, ...] = ()


class _Choice(NamedTuple):
    ids: dict[int, int]
    decision: str
    binary: bool = False
    threshold: int | None = None


def decide_masks(totals: MaskSurvey, options: MaskOptions, table: ClassTable | None, pads: bool) -> MaskMeaning:
    return _Decider(totals, options, table).meaning(pads)


class _Decider:
    def __init__(self, totals: MaskSurvey, options: MaskOptions, table: ClassTable | None) -> None:
        self.totals, self.options, self.table = totals, options, table
        self.earlier = table.mask_coding if table else None
        colours = list(enumerate(table.colours or ())) if table else []
        self.listed = {colour_key(colour): id_ for id_, colour in reversed(colours) if colour}
        values = {item for item in options.ignore if isinstance(item, int)}
        shades = {colour_key(item) for item in options.ignore if not isinstance(item, int)}
        shades |= set(map(colour_key, table.ignored_colours if table else ())) - self.listed.keys()
        self.looks = dict(totals.index_keys)  # of each palette index
        self.by_index = totals.palettes_agree and self._indices_count(values, shades)
        self.histogram = totals.indices if self.by_index else totals.seen
        self.ignored = values | ({i for i, look in self.looks.items() if look in shades} if self.by_index else shades)
        self.keys = sorted(self.histogram.pixels.keys() - self.ignored)
        self.coloured = any(key >= COLOUR for key in self.keys)

    def _indices_count(self, values: set[int], shades: set[int]) -> bool:
        """Whether agreeing palette indices are read, and not the colours that they show."""
        mode = self.options.mask_values
        if mode != "auto":
            return mode != "binary"
        if self.earlier and any(key >= COLOUR for key in self.earlier.ids):
            return False
        if not self.listed or not self.table or not self.table.colours:
            return True
        # A class file's colours outrank the indices, unless they say the same or the palette is only greys.
        colours = self.table.colours
        used = {i: look for i, look in self.looks.items() if i not in values and look not in shades}
        same = all(i == 255 or (i < len(colours) and colours[i] == key_colour(look)) for i, look in used.items())
        greys = all(look < COLOUR for look in used.values()) and not self.listed.keys() >= set(used.values())
        return same or greys

    def _choose(self) -> _Choice:
        mode, keys = self.options.mask_values, self.keys
        if mode == "rank":
            return _Choice(
                {key: rank for rank, key in enumerate(keys)}, f"{plural(len(keys), 'value')} numbered from 0"
            )
        if mode == "binary":
            return self._cut(max(1, (max(map(brightness, keys), default=0) + 1) // 2))
        if mode == "keep":
            if self.coloured:
                raise DataError(
                    "The masks hold colours, which --mask-values keep cannot store. Leave it out, or use rank."
                )
            return self._as_ids()
        if self.earlier:
            return self._as_earlier()
        if self.totals.lossy and keys:
            mask_checks.check_lossy(self.histogram, keys, self.totals.lossy)
            return self._cut(128)
        if not self.by_index and self.listed and (self.coloured or self.listed.keys() >= set(keys)):
            return self._by_table(self.listed, "colour")
        if self.coloured:
            return self._by_sorted_colours()
        return self._from_scalars()

    def _cut(self, threshold: int) -> _Choice:
        ids = {key: int(brightness(key) >= threshold) for key in self.keys}
        return _Choice(ids, f"cut at {threshold} into 0 and 1", binary=True, threshold=threshold)

    def _by_table(self, ids: dict[int, int], noun: str) -> _Choice:
        origin = self.table.origin if self.table else None
        if missing := [key for key in self.keys if key not in ids]:
            raise mask_checks.unlisted(self.histogram, missing, origin, noun)
        return _Choice(ids, f"{noun}s mapped as in {origin}")

    def _as_earlier(self) -> _Choice:
        assert self.earlier
        if self.earlier.threshold:
            if self.totals.lossy or self.coloured:
                mask_checks.check_lossy(
                    self.histogram, self.keys, self.totals.lossy or self.histogram.first[self.keys[-1]]
                )
            return self._cut(self.earlier.threshold)
        if not self.earlier.ids:
            return self._by_table(self.listed, "colour") if self.coloured else self._as_ids()
        ignore = self.earlier.ignore_value
        ids = {key: _IGNORE if id_ == ignore else id_ for key, id_ in self.earlier.ids.items()}
        return self._by_table(ids, "colour" if self.coloured else "value")

    def _by_sorted_colours(self) -> _Choice:
        mask_checks.check_colours(self.histogram, self.keys)
        if self.table:
            raise DataError(
                f"The masks hold colours, and {self.table.origin} does not say which is which class.\n"
                f"{mask_checks.value_table(self.histogram, self.keys)}\nWrite its lines as `R G B name`."
            )
        ids = {key: id_ for id_, key in enumerate(sorted(self.keys, key=key_colour))}
        return _Choice(ids, f"{plural(len(ids), 'colour')} numbered in sorted order")

    def _from_scalars(self) -> _Choice:
        keys, named = self.keys, len(self.table.names) if self.table else 0
        painted = self.by_index and any(self.looks[key] >= COLOUR for key in keys)
        if set(keys) - {0} in ({255}, {65535}) and not (painted and named):
            if self.table and named > 2:
                raise DataError(
                    f"The masks hold only 0 and {keys[-1]}, but {self.table.origin} names {named} classes. Pass "
                    f"--mask-values keep if {keys[-1]} means ignore, or binary if it marks the objects."
                )
            return _Choice({0: 0, keys[-1]: 1}, f"0 and {keys[-1]} stored as 0 and 1", binary=True)
        vouched = all(key < named or key in (255, 65535) for key in keys)
        if not painted and not vouched:
            mask_checks.check_ids(self.histogram, keys)
        return self._as_ids()

    def _as_ids(self) -> _Choice:
        wide = any(255 < key != 65535 for key in self.keys) or (self.table and len(self.table.names) > 255)
        ids = {key: _IGNORE if key == 65535 or (key == 255 and not wide) else key for key in self.keys}
        if self.table and (beyond := [key for key, id_ in ids.items() if id_ >= len(self.table.names)]):
            raise mask_checks.unlisted(
                self.histogram,
                beyond,
                f"{self.table.origin}, whose ids end at {len(self.table.names) - 1}",
                "value",
            )
        kept = (
            format_list(key for key, id_ in ids.items() if id_ != _IGNORE)
            if len(ids) < 9
            else f"{self.keys[0]} to {max(ids.values())}"
        )
        # Ids that these masks lack are mapped too, so that a later build with this one's classes may have them.
        count = len(self.table.names) if self.table else min(max(ids.values(), default=0), _MOST_CLASSES)
        return _Choice(
            {id_: id_ for id_ in range(count)} | ids,
            f"{'palette indices' if self.by_index else 'values'} {kept} kept",
        )

    def meaning(self, pads: bool) -> MaskMeaning:
        choice = self._choose()
        ids = choice.ids | dict.fromkeys(self.ignored, _IGNORE)
        count = max(1 + max(ids.values(), default=0), 2 if choice.binary else 1)
        if count > _MOST_CLASSES:
            raise DataError(
                f"The masks would have {count:,} classes, past the limit of {_MOST_CLASSES:,}. Try --mask-values rank."
            )
        if self.table and count > len(self.table.names) + (choice.binary and len(self.table.names) == 1):
            raise DataError(
                f"The masks give {count} classes and {self.table.origin} names {len(self.table.names)}. Add the others."
            )
        names, colours = self._classes(choice, ids, count)
        dtype: Literal["uint8", "uint16"] = "uint16" if len(names) > 255 else "uint8"
        top = np.iinfo(dtype).max
        ignores = any(ids[key] == _IGNORE for key in self.histogram.pixels) or self.options.mask_fill == top
        ignore_value = top if ignores or (self.earlier and self.earlier.ignore_value is not None) else None
        ids = {key: top if id_ == _IGNORE else id_ for key, id_ in ids.items()}
        ignored = "".join(f"; {key_text(key)} is ignored" for key in sorted(self.histogram.pixels) if ids[key] == top)
        coding = MaskCoding(
            ids=ids, by_index=self.by_index, threshold=choice.threshold, ignore_value=ignore_value, dtype=dtype
        )
        fill = self._fill(len(names), ignore_value, top) if pads else None
        return MaskMeaning(coding, choice.decision + ignored, names, colours, fill)

    def _classes(self, choice: _Choice, ids: dict[int, int], count: int) -> tuple[list[str], list[Colour] | None]:
        sources = {id_: key for key, id_ in ids.items()}
        colours = None
        if self.table and self.table.colours:
            colours = [colour or (0, 0, 0) for colour in self.table.colours]
        elif self.coloured and not choice.binary:
            count = max(count, len(self.table.names) if self.table else 0)
            colours = [key_colour(sources.get(id_, 0)) for id_ in range(count)]
        elif self.by_index and any(look >= COLOUR for look in self.looks.values()):
            palette = dict(enumerate(self.totals.colours))
            palette |= {index: key_colour(look) for index, look in self.looks.items()}
            total = max(count, len(self.table.names) if self.table else 0)
            colours = [palette.get(sources.get(id_, id_), (0, 0, 0)) for id_ in range(total)]
        if self.table:
            names = ["background"] * (count - len(self.table.names)) + list(self.table.names)
        elif choice.binary:
            names = ["background", "foreground"]
        elif self.coloured and colours:
            names = list(map(hex_colour, colours))
        else:
            names = [str(sources.get(id_, id_)) for id_ in range(count)]
        return names, colours if colours and len(colours) == len(names) else None

    def _fill(self, classes: int, ignore_value: int | None, top: int) -> int:
        fill = ignore_value if self.options.mask_fill is None else self.options.mask_fill
        if fill is None:
            raise OptionError(
                "some masks need padding, and they have no ignore value to pad with. Pass --mask-fill 0 for the "
                f"background class, or --mask-fill {top} and ignore that value in the loss"
            )
        if fill >= classes and fill != ignore_value:
            raise OptionError(f"mask_fill must be a class id below {classes}, or the ignore value {top}, not {fill}")
        return fill
