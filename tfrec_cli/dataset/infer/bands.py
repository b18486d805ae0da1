"""Detects images that are stored as a list of floats for each band, as Earth Engine exports them."""

from collections import defaultdict
from math import isqrt

from tfrec_cli.dataset.infer import key_names
from tfrec_cli.dataset.infer.sample import RecordSample
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, printable

_SMALLEST_SIDE = 3  # four numbers are more often a box


def find_bands(sample: RecordSample, patch: tuple[int, int] | None) -> tuple[str, ...]:
    """Returns the most keys whose lists all fill `patch`, or else one square."""
    by_length = defaultdict(list)
    for key, kind in sample.types.items():
        if kind == "float" and len(sample.lengths(key)) == 1 and not key_names.mentions(key, key_names.OBJECT):
            by_length[max(sample.lengths(key))].append(key)
    if patch and patch[0] * patch[1] in by_length:
        return tuple(by_length[patch[0] * patch[1]])
    squares = [keys for length, keys in by_length.items() if isqrt(length) ** 2 == length >= _SMALLEST_SIDE**2]
    return max((tuple(keys) for keys in squares if len(keys) > 1), key=len, default=())


def bands_advice(keys: tuple[str, ...]) -> str:
    return printable(
        f"{format_list(keys)} may be the bands of an image. Name those that you want, in their order, "
        f"as in {spell('image_key', ','.join(keys[:16]))}."
    )
