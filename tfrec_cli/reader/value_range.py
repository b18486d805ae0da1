"""Refuses options that need to know black and white, where the stored type does not say what those are."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from math import ceil, floor

import numpy as np

from tfrec_cli.augment.options import WIDE_RMS
from tfrec_cli.errors import OptionError
from tfrec_cli.images.header import BadImage
from tfrec_cli.reader.plan import ReadPlan
from tfrec_cli.schema.image import Image
from tfrec_cli.spelling import option_name, python_function, spell
from tfrec_cli.text import format_list, printable
from tfrec_cli.tfrecord.example import parse_example

_JUDGED = 16  # pictures


def check_value_range(plan: ReadPlan, payloads: Callable[[], Iterable[bytes]]) -> None:
    """Raises if the first of `payloads` lie far outside 0 to 1, and an option takes them to lie within it."""
    output, augment = plan.output, plan.geometry.augment
    options = [option_name(name) for name in ("brightness", "noise") if getattr(augment, name)]
    options += [spell("normalize", output.normalize)] if output.normalize in ("signed", "imagenet") else []
    dtype = plan.image.value_dtype
    if output.value_range or not options or not ("float" in dtype or dtype in ("int32", "int64")):
        return
    for picture in filter(plan.is_like_image, (plan.schema.pictures[name] for name in plan.schema.inputs)):
        if not (found := list(islice(_measures(picture, payloads()), _JUDGED))):
            continue
        lows, highs, mean_squares = zip(*found, strict=True)
        if np.mean(mean_squares) > WIDE_RMS**2:
            ends = min(floor(min(lows)), 0), ceil(max(highs))
            offer = spell("value_range", ends if python_function() else f"{ends[0]},{ends[1]}")
            raise OptionError(
                f"{printable(picture.key)} holds {dtype} values from about {min(lows):.4g} to {max(highs):.4g}, so "
                f"black and white are not known for {format_list(options)}. Pass them, as in {offer}."
            )


def _measures(picture: Image, payloads: Iterable[bytes]) -> Iterator[tuple[float, float, float]]:
    """Yields the least and greatest finite value, and the mean square, of each picture that is not all zero."""
    for payload in payloads:
        with suppress(BadImage):
            pixels = picture.pixels(parse_example(payload))
            if (values := pixels[np.isfinite(pixels)]).any():
                yield float(values.min()), float(values.max()), float(np.square(values, dtype=float).mean())
