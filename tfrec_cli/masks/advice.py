"""The parts that messages about masks share: tables of values, and the ways forward."""

import math
from collections.abc import Collection

from tfrec_cli import fs
from tfrec_cli.classes.table import IGNORED
from tfrec_cli.errors import Way
from tfrec_cli.masks.conventions import are_display_greys
from tfrec_cli.masks.evidence import Evidence
from tfrec_cli.masks.stats import Histogram
from tfrec_cli.masks.values import COLOUR, WHITE, WHITE_16, key_colour
from tfrec_cli.spelling import spell
from tfrec_cli.text import hex_colour

BINARY, KEEP = Way("as 0 and 1", {"mask_values": "binary"}), Way("with their values", {"mask_values": "keep"})
NEAREST, RANK = Way("snapped", {"mask_values": "nearest"}), Way("numbered from 0", {"mask_values": "rank"})
WITHOUT_FILE = Way("", {"classes": "none"})
COMMON_SHARE = 0.001  # of all pixels
_MOST_ROWS = 12
_MOST_STARTER_ROWS = 64
_LOSSY_SPREAD = 40  # how far from a flat area's colour compression moves its pixels


def mask_value_choices() -> str:
    return (
        f"Choose with {spell('mask_values')}: binary (make them 0 and 1), rank (number the values from 0) "
        "or keep (store them as they are)."
    )


def without_class_file() -> str:
    return f"To build without that file, pass {spell('classes', 'none')}."


def value_table(histogram: Histogram, keys: Collection[int]) -> str:
    """Lists the commonest of these values, each with a file that has it."""
    rows = sorted(keys, key=lambda key: -histogram.pixels[key])
    lines = [
        f"  {key_colour(key) if key >= COLOUR else key!s:16} {histogram.pixels[key]:>12,} px   "
        f"first in {fs.display_path(histogram.first[key])}"
        for key in rows[:_MOST_ROWS]
    ]
    if len(rows) > _MOST_ROWS:
        lines.append(f"  and {len(rows) - _MOST_ROWS:,} more")
    return "\n".join(lines)


def likely_classes(masks: Evidence) -> list[int]:
    """Returns the commonest keys that fill areas, in ascending order. Edges and compression noise fill none."""
    histogram = masks.survey.seen
    commonest = [key for key, _ in histogram.pixels.most_common() if key not in masks.ignored]
    least = COMMON_SHARE * histogram.pixels.total()
    found: list[int] = []
    for key in filter(histogram.is_area, commonest):
        is_common = histogram.pixels[key] > least
        if masks.survey.lossy:
            is_class = is_common and all(math.dist(key_colour(key), key_colour(own)) > _LOSSY_SPREAD for own in found)
        else:
            is_class = is_common or key not in histogram.blends
        if is_class and len(found) < _MOST_STARTER_ROWS:
            found.append(key)
    return sorted(found or commonest[:2], key=key_colour)


def nearest_advice(masks: Evidence) -> str:
    """Offers --mask-values nearest, with a class file to start from. The file ends the message."""
    keys = likely_classes(masks)
    if any(key >= COLOUR for key in keys):
        rows = ["name,color", *(f"class_{id_},{hex_colour(key_colour(key))}" for id_, key in enumerate(keys))]
    else:
        are_greys = are_display_greys(keys) or set(keys) <= {0, WHITE, WHITE_16}
        ids = range(len(keys)) if are_greys else [IGNORED if key in (WHITE, WHITE_16) else key for key in keys]
        rows = ["id,train_id,name", *(f"{key},{id_},class_{key}" for key, id_ in zip(keys, ids, strict=True))]
    return (
        f"To move every pixel to the nearest class, pass {spell('mask_values', 'nearest')} "
        f"{spell('classes', 'classes.csv')}. This file has the commonest values; add any class that it lacks:\n"
        + "\n".join(f"  {row}" for row in rows)
    )
