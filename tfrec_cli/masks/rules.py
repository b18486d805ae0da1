"""Decides, once for a dataset and from every pixel of it, what mask values mean.

`evidence.py` settles how the files are read, `choice.py` gives each value an id, and this module names the classes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Literal, NamedTuple

import numpy as np

from tfrec_cli import fs
from tfrec_cli.classes.choose import chosen_ids, of_chosen
from tfrec_cli.classes.table import IGNORED, ClassTable
from tfrec_cli.errors import DataError, Doubt, OptionError, TfrecError, Way
from tfrec_cli.images.header import Colour
from tfrec_cli.masks.advice import WITHOUT_FILE, without_class_file
from tfrec_cli.masks.choice import MAX_MASK_CLASSES, Choice, choose_ids
from tfrec_cli.masks.coding import MaskCoding
from tfrec_cli.masks.evidence import Evidence
from tfrec_cli.masks.options import MaskOptions
from tfrec_cli.masks.stats import MaskSurvey
from tfrec_cli.masks.values import COLOUR, WHITE, key_colour, key_text
from tfrec_cli.spelling import option_name, spell
from tfrec_cli.text import format_list, hex_colour, plural

_BLACK = (0, 0, 0)


class MaskMeaning(NamedTuple):
    coding: MaskCoding
    decision: str  # in words
    classes: list[str]
    colours: list[Colour] | None
    fill: int | None  # for padding
    warnings: tuple[str, ...] = ()
    background: int | None = 0  # the id of what was class 0, if that is kept


def decide_masks(
    survey: MaskSurvey, options: MaskOptions, table: ClassTable | None, pads: bool, wanted: Sequence[str] = ()
) -> MaskMeaning:
    """Returns what the masks' values mean. If some classes are `wanted`, the others are ignored."""
    if table and len(table.names) > MAX_MASK_CLASSES:
        raise DataError(
            f"{table.origin} gives {table.names[-1]!r} the id {len(table.names) - 1}, and the ids of masks end at "
            f"{MAX_MASK_CLASSES - 1}. Correct that id, or add a train_id column that numbers the classes from 0."
        )
    masks = Evidence(survey, options, table)
    choice = choose_ids(masks)
    ids = choice.ids | dict.fromkeys(masks.ignored, IGNORED)
    names, colours = _classes(masks, choice, ids)
    kept = chosen_ids(names, wanted)
    if any(kept.get(old) != old for old in range(len(names))):
        choice, ids = (
            _only(masks, choice, of_chosen(names, kept)),
            {key: kept.get(id_, IGNORED) for key, id_ in ids.items()},
        )
    drops, names, colours = len(kept) < len(names), of_chosen(names, kept), colours and of_chosen(colours, kept)
    dtype: Literal["uint8", "uint16"] = "uint16" if len(names) > WHITE else "uint8"
    top = int(np.iinfo(dtype).max)
    # Where not every value was counted, or pixels move, an ignored value may be met though it was not seen.
    met = ids if choice.nearest or masks.histogram.is_full else masks.histogram.pixels
    ignored = sorted(key for key in met if key in masks.ignored or choice.ids[key] == IGNORED)
    ignores = ignored or drops or options.mask_fill == top or (masks.earlier and masks.earlier.ignore_value is not None)
    coding = MaskCoding(
        ids={key: top if id_ == IGNORED else id_ for key, id_ in ids.items()},
        by_index=masks.by_index,
        threshold=choice.threshold,
        spares_ones=choice.spares_ones,
        nearest=choice.nearest,
        one_bit_ids=masks.one_bit_ids,
        ignore_value=top if ignores else None,
        dtype=dtype,
    )
    decision = choice.decision + "".join(f"; {key_text(key)} is ignored" for key in ignored)
    fill = _fill(options.mask_fill, len(names), coding.ignore_value, top) if pads else None
    warnings = (*choice.warnings, *_warnings(survey, choice))
    return MaskMeaning(coding, decision, names, colours, fill, warnings, kept.get(0))


def _only(masks: Evidence, choice: Choice, names: list[str]) -> Choice:
    """Returns the choice for masks whose classes are renumbered. The values replace a threshold."""
    if choice.threshold and (choice.spares_ones or masks.histogram.is_full):
        raise DataError(
            f"These masks are cut into 0 and 1, which {option_name('only_class')} cannot renumber. Leave it out."
        )
    return choice._replace(threshold=None, decision=f"{choice.decision}; then only {format_list(names)}, from 0")


def working_ways(doubt: Doubt, survey: MaskSurvey, options: MaskOptions, table: ClassTable | None) -> Iterator[Way]:
    """Yields the ways out of a doubt under which these masks can be stored, each with what it makes of them."""
    for way in doubt.ways:
        changed = MaskOptions.take(asdict(options) | dict(way.changes))
        try:
            meaning = decide_masks(survey, changed, None if "classes" in way.changes else table, pads=False)
        except Doubt as again:
            if "classes" in way.changes:  # the values may be in doubt without the file too
                yield from (way.then(other) for other in working_ways(again, survey, changed, None))
        except TfrecError:
            continue
        else:
            yield way._replace(meaning=f"{plural(len(meaning.classes), 'class')}: {meaning.decision}")


def _warnings(survey: MaskSurvey, choice: Choice) -> list[str]:
    if not (survey.white_is_zero and choice.binary):
        return []
    return [
        f"Masks such as {fs.display_path(survey.white_is_zero)} store white as 0. Their stored values are used, so "
        "class 1 is what a viewer shows as black. Check them with tfrec preview."
    ]


def _classes(masks: Evidence, choice: Choice, ids: dict[int, int]) -> tuple[list[str], list[Colour] | None]:
    """Returns the names and any colours of the classes, in id order."""
    count = max(1 + max(ids.values(), default=0), 2 if choice.binary else 1)
    if count > MAX_MASK_CLASSES:
        way = (
            f"If they are pictures, use {spell('targets')}."
            if masks.mode == "rank"
            else f"Try {spell('mask_values', 'rank')}."
        )
        raise DataError(f"The masks would have {count:,} classes, past the limit of {MAX_MASK_CLASSES:,}. {way}")
    if masks.table and count > masks.named and not (choice.binary and masks.named == 1):
        raise Doubt(
            f"The masks give {count} classes and {masks.origin} names {masks.named}. Add the others. "
            f"{without_class_file()}",
            WITHOUT_FILE,
        )
    sources = {id_: key for key, id_ in ids.items()}
    colours = _colours(masks, choice, sources, max(count, masks.named))
    if masks.table:
        names = ["background", *masks.table.names] if count > masks.named else list(masks.table.names)
    elif choice.binary:
        names = ["background", "foreground"]
    elif masks.coloured and colours:
        names = list(map(hex_colour, colours))
    else:
        names = [str(masks.value_of(sources[id_]) if id_ in sources else id_) for id_ in range(count)]
    return names, colours if colours and len(colours) == len(names) else None


def _colours(masks: Evidence, choice: Choice, sources: dict[int, int], count: int) -> list[Colour] | None:
    """Returns the colours of the class file, or else those of the masks. `sources` has a key for each id."""
    if masks.table and masks.table.colours:
        return [colour or _BLACK for colour in masks.table.colours]
    if masks.coloured and not choice.binary:
        return [key_colour(sources.get(id_, 0)) for id_ in range(count)]
    if masks.by_index and masks.mode != "binary" and any(look >= COLOUR for look in masks.looks.values()):
        palette = dict(enumerate(masks.survey.colours))
        palette |= {index: key_colour(look) for index, look in masks.looks.items()}
        return [palette.get(sources.get(id_, id_), _BLACK) for id_ in range(count)]
    return None


def _fill(asked: int | None, classes: int, ignore_value: int | None, top: int) -> int:
    fill = ignore_value if asked is None else asked
    if fill is None:
        raise OptionError(
            f"some masks need padding, and they have no ignore value to pad with. Pass {spell('mask_fill', 0)} for the "
            f"background class, or {spell('mask_fill', top)} and ignore that value in the loss"
        )
    if fill >= classes and fill != ignore_value:
        raise OptionError(
            f"{option_name('mask_fill')} must be a class id below {classes}, or the ignore value {top}, not {fill}"
        )
    return fill
