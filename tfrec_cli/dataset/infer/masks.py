"""Reads as many of other people's masks as are needed to detect what their values mean."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.dataset.infer.sample import RecordSample
from tfrec_cli.images import png
from tfrec_cli.images.header import BadImage, Colour
from tfrec_cli.masks.conventions import MOST_COLOURS
from tfrec_cli.masks.stats import MaskSurvey, summarize_mask
from tfrec_cli.masks.stored import THE_WAY, StoredMeaning, meaning_of_colours, meaning_of_ids
from tfrec_cli.masks.values import COLOUR, MaskValues, count_values
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.tfrecord.example import Example

_JUDGED = 32  # masks whose values show whether 255 means ignore


def with_mask_meaning(schema: Schema, sample: RecordSample, records: RecordSet) -> Schema:
    """Masks that are not plain grey are judged over all of `records`, so that every split gets the same ids."""
    mask = schema.mask
    assert mask
    examples, classes = sample.having(mask.key), len(mask.classes or ())
    values = Counter[int]()
    for example in examples[:: 1 + len(examples) // _JUDGED]:
        with suppress(BadImage):
            values.update(count_values(mask.stored_values(example).values))
    if not values:
        return schema
    palettes = set() if mask.depths == (1,) else _palettes(mask, records)
    meaning = None
    if palettes is not None and len(palettes) <= 1:
        meaning = meaning_of_ids(values, min(palettes, default=None), classes)
    meaning = meaning or _from_every_mask(mask, records, classes)
    if meaning is None:
        return schema.with_features(mask=replace(mask, channels=max(mask.depths)))
    ignore_value, colours, by_colour, refusal = meaning
    mask = replace(mask, channels=1, plain=False, ignore_value=ignore_value, colours=colours, by_colour=by_colour)
    return replace(schema.with_features(mask=mask), refusal=refusal)


def _palettes(mask: Mask, records: RecordSet) -> set[tuple[Colour, ...]] | None:
    """Returns the distinct palettes, from headers alone. Returns None unless every mask is grey or a palette PNG."""
    if mask.storage != "encoded":
        return None
    palettes = set()
    for _, example in records.examples():
        with suppress(BadImage):
            data, header = mask.file(example)
            if header.palette and header.format == "png":
                palettes.add(png.palette(data).ljust(768, b"\0"))
            elif header.channels > 1 or len(palettes) > 1:
                return None
    return {tuple(zip(each[::3], each[1::3], each[2::3], strict=True)) for each in islice(palettes, 2)}


def _from_every_mask(mask: Mask, records: RecordSet, classes: int) -> StoredMeaning | None:
    survey, refusal = MaskSurvey(), None
    for place, example in records.examples():
        with suppress(BadImage):
            values = mask.stored_values(example)
            if not refusal and _alpha_matters(mask, example, values):
                refusal = f"In {place}, transparency is a part of the mask. {THE_WAY}"
            survey.add(summarize_mask(values), place)
        if len(survey.seen.pixels) > MOST_COLOURS and max(survey.seen.pixels) >= COLOUR:
            break
    meaning = meaning_of_colours(survey, classes, has_greys=1 in mask.depths) if survey.seen.pixels else None
    return meaning and meaning._replace(refusal=refusal or meaning.refusal)


def _alpha_matters(mask: Mask, example: Example, values: MaskValues) -> bool:
    """Returns whether the mask differs from its colour channels, which are all that the reader looks at."""
    if mask.storage != "encoded" or values.palette is not None or not mask.file(example)[1].alpha:
        return False
    first = values.values >> 16 if values.kind == "colour" else values.values
    return not np.array_equal(mask.pixels(example)[..., 0], first)
