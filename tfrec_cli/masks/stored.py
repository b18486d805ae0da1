"""Decides what the values of other people's masks mean. Unlike a build, it changes none and never stops."""

from collections.abc import Mapping
from typing import NamedTuple

from tfrec_cli.images.header import Colour
from tfrec_cli.masks.conventions import (
    DARKEST_COLOUR,
    MOST_COLOURS,
    channel_colour,
    id_channel,
    indices_are_ids,
    white_is_in_doubt,
)
from tfrec_cli.masks.stats import MaskSurvey
from tfrec_cli.masks.values import COLOUR, WHITE, WHITE_16, colour_key, key_colour

_FIRST_ID_BELOW, _LAST_ID_BELOW = 32, 200  # values outside these are greys for display
_GREYS = tuple((level, level, level) for level in range(256))
THE_WAY = "Run tfrec extract, and build from what it writes."


class StoredMeaning(NamedTuple):
    ignore_value: int | None = None
    colours: tuple[Colour, ...] | None = None  # in id order
    by_colour: bool = False  # an id is found from the pixel's colour, and is not its stored value
    refusal: str | None = None  # why TensorFlow would not give these ids


def meaning_of_ids(pixels: Mapping[int, int], palette: tuple[Colour, ...] | None, classes: int) -> StoredMeaning | None:
    """Returns the meaning of masks whose greys or palette indices, which `pixels` counts, are their ids.

    Returns None if the ids are what the palette shows.
    """
    looks = {value: colour_key(palette[value]) for value in pixels if value < len(palette)} if palette else {}
    if palette and indices_are_ids(looks, palette) is False:
        return None
    shows_colours = any(look != value for value, look in looks.items())
    return StoredMeaning(_ignore_value(pixels, classes), palette if shows_colours else None)


def meaning_of_colours(survey: MaskSurvey, classes: int, has_greys: bool) -> StoredMeaning | None:
    """Returns the meaning of masks that TensorFlow decodes to colours, or None if they hold no ids.

    `has_greys` says that some of the files have one channel.
    """
    pixels, palette = survey.seen.pixels, survey.colours
    if survey.all_palettes and survey.same_palettes and indices_are_ids(dict(survey.index_keys), palette) is not False:
        shared = any(palette.index(palette[index]) != index for index in survey.indices.pixels)
        refusal = f"Palette indices of the masks share a colour, and TensorFlow sees only that. {THE_WAY}"
        return StoredMeaning(_ignore_value(survey.indices.pixels, classes), palette, True, refusal if shared else None)
    if max(pixels, default=0) < COLOUR:
        colours = _GREYS if survey.any_palettes else None
        return StoredMeaning(_ignore_value(pixels, classes), colours, survey.any_palettes)
    if len(pixels) > MOST_COLOURS:
        return None
    if (channel := id_channel(pixels)) is not None:
        levels = {key_colour(key)[channel]: count for key, count in pixels.items()}
        colours = tuple(channel_colour(channel, level) for level in range(max(levels) + 1))
        return StoredMeaning(_ignore_value(levels, classes), colours, True)
    meaning = StoredMeaning(None, tuple(sorted(map(key_colour, pixels))), True)
    if has_greys and (ids := [key for key in pixels if 0 < key < DARKEST_COLOUR]):
        place = survey.seen.first[min(ids)]
        return meaning._replace(refusal=f"Some masks hold colours, and {place} holds class ids. Write them one way.")
    return meaning


def _ignore_value(pixels: Mapping[int, int], classes: int) -> int | None:
    """255 means "ignore" beside small ids. Beside 0 alone, strays or display greys, it is a class."""
    if WHITE_16 in pixels and pixels.keys() - {0, WHITE_16}:
        return WHITE_16
    others = pixels.keys() - {0, WHITE}
    are_ids = others and min(others) < _FIRST_ID_BELOW and max(others) < _LAST_ID_BELOW
    return WHITE if WHITE in pixels and ((are_ids and not white_is_in_doubt(pixels)) or 2 < classes <= WHITE) else None
