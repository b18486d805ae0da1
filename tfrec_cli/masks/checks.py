"""Signs that mask values are not what they seem. Each check raises with the file and the option that settles it."""

from collections.abc import Collection
from itertools import pairwise

from tfrec_cli import fs
from tfrec_cli.errors import DataError
from tfrec_cli.masks.stats import Histogram
from tfrec_cli.masks.values import COLOUR, key_colour, key_text
from tfrec_cli.text import format_list, plural

_CHOICES = (
    "Choose with --mask-values: binary (cut at half the largest value), rank (number the values from 0) "
    "or keep (store them as they are)."
)


def value_table(histogram: Histogram, keys: Collection[int]) -> str:
    """The largest first, with a file that has each."""
    rows = sorted(keys, key=lambda key: -histogram.pixels[key])
    lines = [
        f"  {key_colour(key) if key >= COLOUR else key!s:16} {histogram.pixels[key]:>12,} px   "
        f"first in {fs.display_path(histogram.first[key])}"
        for key in rows[:12]
    ]
    return "\n".join(lines + [f"  and {len(rows) - 12:,} more"] * (len(rows) > 12))


def unlisted(histogram: Histogram, keys: Collection[int], origin: str | None, noun: str) -> DataError:
    example = key_text(max(keys, key=histogram.pixels.__getitem__))
    return DataError(
        f"The masks have {plural(len(keys), noun)} not in {origin}\n{value_table(histogram, keys)}\n"
        f"Add them to a class file for --classes, or pass --ignore {example}."
    )


def check_lossy(histogram: Histogram, keys: Collection[int], example: str) -> None:
    """Compression leaves near-black and near-white, and a few greys at the edges. It leaves no grey areas."""
    bright = sum(histogram.pixels[key] for key in keys if key >= 128)
    between = sum(histogram.pixels[key] for key in keys if 64 <= key < 192)
    areas = sum(histogram.solid[key] for key in keys if 40 <= key < 216)
    if max(keys) > 255 or between > 0.1 * bright or areas > 0.002 * bright or (max(keys) and not bright):
        raise DataError(
            f"Masks such as {fs.display_path(example)} are saved with lossy compression and are not just black and "
            f"white, so their {plural(len(keys), 'value')} cannot be trusted as classes. Export them again as PNG, "
            "or pass --mask-values binary to cut them at half the largest value. If they are pictures, use --targets."
        )


def check_colours(histogram: Histogram, keys: Collection[int]) -> None:
    """Without a class file every colour becomes a class, so each must look like one."""
    smoothed = [key for key in keys if key in histogram.blends and not histogram.solid[key]]
    if smoothed or len(keys) > 255:
        raise DataError(
            f"The masks have smoothed edges: colours that are mixes of their neighbours.\n"
            f"{value_table(histogram, smoothed or [key for key in keys if not histogram.solid[key]] or keys)}\n"
            "Export them again without smoothing, or pass --ignore R,G,B for each. If these are true classes, "
            "give a class file with --classes, or pass --mask-values rank."
        )
    if ids := [key for key in keys if 0 < key < 16 or 255 < key < COLOUR]:
        raise DataError(
            f"Some masks hold colours and others hold class ids.\n{value_table(histogram, ids)}\n"
            "Save them all one way. If these greys are true colours, pass --mask-values rank."
        )


def check_ids(histogram: Histogram, keys: Collection[int]) -> None:
    """Scalars are about to be stored as class ids, and no class file vouches for them."""
    total = sum(histogram.pixels.values())
    areas = {
        key
        for key in keys
        if histogram.solid[key] * 2 >= histogram.pixels[key] and histogram.pixels[key] > total / 1000
    }
    edges = [key for key in keys if key not in areas and key not in (0, 255)]
    smoothed = len(edges) > 16 or any(key in histogram.blends and not histogram.solid[key] for key in edges)
    if smoothed and (areas | {0} == {0, 255} or _are_display_greys(areas)):
        raise DataError(
            f"The masks have smoothed edges between the values {format_list(sorted(areas | {0}))}.\n"
            f"{value_table(histogram, edges)}\n{_CHOICES}"
        )
    if _are_display_greys(keys):
        raise DataError(
            f"The mask values look like greys for display, not class ids.\n{value_table(histogram, keys)}\n{_CHOICES}"
        )
    if set(keys) | {0} == {0, 1, 255} and not histogram.white_beside_others:
        raise DataError(
            f"Some masks mark their objects with 1 and others with 255.\n{value_table(histogram, (1, 255))}\n"
            "Save them all one way. If 255 means ignore, pass --mask-values keep."
        )
    top = max((key for key in keys if key != 65535), default=0)
    counts = histogram.runs_up_to
    numbered = None not in counts and len(counts) >= 4 and top >= 6
    if histogram.crowded or numbered or (top >= 10_000 and len(keys) < top / 8):
        raise DataError(
            f"Masks such as {fs.display_path(histogram.crowded or histogram.first[top])} seem to number objects "
            f"(up to {top:,}), not classes. If they are classes, pass --mask-values keep, or rank to number them "
            "from 0. For objects against background, save masks in which every object is 1."
        )


def _are_display_greys(keys: Collection[int]) -> bool:
    """Ids start near 0 and lie close together; greys are spread out so that the eye can tell them apart."""
    levels = sorted({0, *keys})
    inner = [level for level in levels if level not in (255, 65535)]
    if len(inner) < 2 or 255 < inner[-1] < 8192:
        return False
    gaps = [high - low for low, high in pairwise(inner)]
    even = len(gaps) > 1 and max(gaps) - min(gaps) <= 1 and min(gaps) >= 4 and inner[-1] >= 64
    return even or (inner[-1] >= 36 and min(gaps) >= (16 if inner[-1] < 255 else 4096))
