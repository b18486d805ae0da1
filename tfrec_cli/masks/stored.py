"""Decides what the values of other people's masks mean. Unlike a build, it changes none and never stops."""

from collections.abc import Collection
from typing import NamedTuple

from tfrec_cli.images.header import Colour
from tfrec_cli.masks.stats import MaskSurvey
from tfrec_cli.masks.values import COLOUR, key_colour

MOST_COLOURS = 255
_SMALL_ID = 16  # a grey below this is too dark to be meant as a colour
_FIRST_ID_BELOW, _LAST_ID_BELOW = 32, 200  # values outside these are greys for display
_GREYS = tuple((level, level, level) for level in range(256))
THE_WAY = "Run tfrec extract, and build from what it writes."


class StoredMeaning(NamedTuple):
    ignore_value: int | None = None
    colours: tuple[Colour, ...] | None = None  # in id order
    by_colour: bool = False  # an id is found from the pixel's colour, and is not its stored value
    refusal: str | None = None  # why TensorFlow would not give these ids


def meaning_of_ids(values: Collection[int], palette: tuple[Colour, ...] | None, classes: int) -> StoredMeaning:
    """Returns the meaning of masks whose greys or palette indices are their ids."""
    shows_colours = palette and any(palette[value] != _GREYS[value] for value in values if value < len(palette))
    return StoredMeaning(_ignore_value(set(values), classes), palette if shows_colours else None)


def meaning_of_colours(survey: MaskSurvey, classes: int, has_greys: bool) -> StoredMeaning | None:
    """Returns the meaning of masks that TensorFlow decodes to colours, or None if they hold no ids.

    `has_greys` says that some of the files have one channel.
    """
    keys = set(survey.seen.pixels)
    if survey.all_palettes and survey.same_palettes:
        palette, used = survey.colours, set(survey.indices.pixels)
        shared = any(palette.index(palette[index]) != index for index in used)
        refusal = f"Palette indices of the masks share a colour, and TensorFlow sees only that. {THE_WAY}"
        return StoredMeaning(_ignore_value(used, classes), palette, True, refusal if shared else None)
    if max(keys, default=0) < COLOUR:
        colours = _GREYS if survey.any_palettes else None
        return StoredMeaning(_ignore_value(keys, classes), colours, survey.any_palettes)
    if len(keys) > MOST_COLOURS:
        return None
    meaning = StoredMeaning(None, tuple(sorted(map(key_colour, keys))), True)
    if has_greys and (ids := [key for key in keys if 0 < key < _SMALL_ID]):
        place = survey.seen.first[min(ids)]
        return meaning._replace(refusal=f"Some masks hold colours, and {place} holds class ids. Write them one way.")
    return meaning


def _ignore_value(values: set[int], classes: int) -> int | None:
    """255 means "ignore" beside small ids. Beside 0 alone, or beside display greys, it is a class."""
    if 65535 in values and values - {0, 65535}:
        return 65535
    others = values - {0, 255}
    are_ids = others and min(others) < _FIRST_ID_BELOW and max(others) < _LAST_ID_BELOW
    return 255 if 255 in values and (are_ids or 2 < classes <= 255) else None
