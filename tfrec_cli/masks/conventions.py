"""The ways in which people write class ids into masks. Builds and other people's records share these rules."""

from collections.abc import Collection, Mapping
from itertools import pairwise

from tfrec_cli.images.header import Colour
from tfrec_cli.masks.values import COLOUR, WHITE, WHITE_16, key_colour

MOST_COLOURS = 255
SMALL_ID_BELOW = 64
DARKEST_COLOUR = 16  # anything darker looks black, so it is not meant as a colour
NEAR_WHITE = 224
STRAY_SHARE = 0.01  # of black or of white, whichever is rarer

_MIN_EVEN_STEP = 4  # between evenly spaced greys
_MIN_STEP, _MIN_STEP_16 = 16, 4096  # between other greys, in 8 and in 16 bits
_DARKEST_TOP, _DARKEST_TOP_16 = 36, 8192  # the brightest of a set of greys for display is at least this


def are_display_greys(values: Collection[int]) -> bool:
    """Ids start near 0 and lie close together. Greys are spread out, so that the eye can tell them apart."""
    levels = sorted({0, *values} - {WHITE, WHITE_16})
    top = levels[-1]
    if len(levels) < 2 or WHITE < top < _DARKEST_TOP_16:
        return False
    steps = [high - low for low, high in pairwise(levels)]
    even = len(steps) > 1 and max(steps) - min(steps) <= 1 and min(steps) >= _MIN_EVEN_STEP and top >= SMALL_ID_BELOW
    return even or (top >= _DARKEST_TOP and min(steps) >= (_MIN_STEP if top < WHITE else _MIN_STEP_16))


def id_channel(keys: Collection[int], below: int = SMALL_ID_BELOW) -> int | None:
    """Returns the one channel in which these colours hold ids, if the other two are 0. 255 may stand beside them."""
    used = {(channel, level) for key in keys for channel, level in enumerate(key_colour(key)) if level}
    channels, levels = {channel for channel, _ in used}, {level for _, level in used} - {WHITE}
    return channels.pop() if len(channels) == 1 and levels and max(levels) < below else None


def channel_colour(channel: int, level: int) -> Colour:
    red, green, blue = (level if place == channel else 0 for place in range(3))
    return red, green, blue


def indices_are_ids(looks: Mapping[int, int], palette: Collection[Colour] = ()) -> bool | None:
    """Returns whether a palette's indices are the ids, and not the values that it shows. None means doubt.

    `looks` has the key of each used index. Encoders number a grey picture's levels in any order, so the indices of
    a palette of greys may mean nothing.
    """
    shown = [looks[index] for index in sorted(looks)]
    distinct = len(set(shown)) == len(shown)
    if any(key >= COLOUR for key in shown):
        return not distinct or id_channel(shown) is None
    skipped = list(palette)[: max(looks.keys() - {WHITE}, default=0)]
    if any(len(set(colour)) > 1 for colour in skipped) or looks.items() <= {(0, 0), (1, WHITE)}:
        return True  # the grey entries of a colour palette, or white on black that is 1 on 0 already
    greys = set(shown) - {WHITE}
    if distinct and max(greys, default=0) < SMALL_ID_BELOW and not are_display_greys(greys):
        return all(index == key for index, key in looks.items())
    return True if shown == sorted(shown) else None


def white_is_in_doubt(pixels: Mapping[int, int], stray_share: float = STRAY_SHARE) -> bool:
    """Returns whether 255 may mark the objects, because the other values do not look like classes.

    `pixels` counts each value. The signs are values just below 255, or a few strays among black and white.
    """
    others = pixels.keys() - {0, WHITE}
    if WHITE not in pixels or not others:
        return False
    near_white = NEAR_WHITE <= max(others) < WHITE and 2 * len(others) < max(others)
    return near_white or sum(pixels[value] for value in others) < stray_share * min(pixels.get(0, 0), pixels[WHITE])
