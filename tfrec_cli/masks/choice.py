"""Chooses the class id of each mask value, or stops where that would be a guess."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tfrec_cli.classes.table import IGNORED
from tfrec_cli.errors import DataError, Doubt, Way
from tfrec_cli.masks import checks
from tfrec_cli.masks.advice import (
    BINARY,
    KEEP,
    WITHOUT_FILE,
    likely_classes,
    nearest_advice,
    value_table,
    without_class_file,
)
from tfrec_cli.masks.coding import nearest_keys
from tfrec_cli.masks.conventions import SMALL_ID_BELOW
from tfrec_cli.masks.evidence import Evidence
from tfrec_cli.masks.stats import HALF_WHITE
from tfrec_cli.masks.values import COLOUR, WHITE, WHITE_16, brightness, key_colour, key_text
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, plural

MAX_MASK_CLASSES = 65535
_MOST_LISTED = 8  # values that the decision spells out
_LOSSY_SHIFT = 8  # how far compression moves the level of a flat area


class Choice(NamedTuple):
    ids: dict[int, int]  # by key. IGNORED stands for the ignore value until the masks' type is known
    decision: str  # in words
    binary: bool = False
    threshold: int | None = None
    spares_ones: bool = False
    nearest: bool = False
    warnings: tuple[str, ...] = ()


def choose_ids(masks: Evidence) -> Choice:
    checks.check_transparency(masks)
    if masks.mode == "rank":
        ranks = {key: rank for rank, key in enumerate(masks.keys)}
        return Choice(ranks, f"{plural(len(ranks), 'value')} numbered from 0")
    if masks.mode == "nearest":
        return _to_nearest(masks)
    if not (masks.earlier and masks.earlier.ids) and not (masks.table and masks.table.remaps and masks.mode == "auto"):
        checks.check_signs(masks)
    if masks.mode == "binary":
        if checks.are_ids_on_zero(masks):
            return _above_zero(masks)
        return _cut(masks, max(1, (max(map(brightness, masks.keys), default=0) + 1) // 2))
    if masks.mode == "keep":
        if masks.coloured:
            raise DataError(
                f"The masks hold colours, which {spell('mask_values', 'keep')} cannot store. Leave it out, or use rank."
            )
        return _as_ids(masks)
    return _automatic(masks)


def _automatic(masks: Evidence) -> Choice:
    checks.check_storage(masks)
    if masks.earlier:
        return _as_earlier(masks)
    if masks.survey.lossy and masks.keys:
        checks.check_black_and_white(masks)
        return _cut(masks, HALF_WHITE)
    remapping = masks.table.value_ids if masks.table and masks.table.remaps else {}
    are_listed = masks.listed.keys() >= set(masks.keys) and not remapping.keys() >= set(masks.keys)
    if not masks.by_index and masks.listed and (masks.coloured or are_listed):
        return _by_table(masks, masks.listed, "colour")
    if masks.coloured:
        return _by_sorted_colours(masks)
    return _remapped(masks, remapping) if remapping else _from_scalars(masks)


def _cut(masks: Evidence, threshold: int) -> Choice:
    spares_ones = checks.check_none_emptied(masks, threshold)
    ids = {key: int(brightness(key) >= threshold) for key in masks.keys}
    decision = f"cut at {threshold} into 0 and 1" + ("; masks of 0 and 1 kept" if spares_ones else "")
    return Choice(ids, decision, binary=True, threshold=threshold, spares_ones=spares_ones)


def _above_zero(masks: Evidence) -> Choice:
    # Ids that these masks lack are mapped too, so that a later build with this one's classes may have them.
    keys, whites = (*map(masks.key_of, range(SMALL_ID_BELOW - 1, -1, -1)), *masks.keys), _whites(masks)
    ids = {key: IGNORED if masks.value_of(key) in whites else int(key != 0) for key in keys if key not in masks.ignored}
    return Choice(ids, "ids above 0 stored as 1", binary=True)


def _by_table(masks: Evidence, ids: Mapping[int, int], noun: str) -> Choice:
    if missing := [key for key in masks.keys if key not in ids]:
        raise checks.unlisted(masks, missing, noun)
    return Choice(dict(ids), f"{noun}s mapped as in {masks.origin}")


def _remapped(masks: Evidence, value_ids: Mapping[int, int]) -> Choice:
    """Follows the class file's `train_id` column. 255 needs no row, unless the masks may hold train ids already."""
    ids = {masks.key_of(value): id_ for value, id_ in value_ids.items()}
    white = masks.key_of(WHITE)
    if white in masks.keys and white not in ids:
        stored = set(value_ids.values())
        if IGNORED in stored and stored >= set(map(masks.value_of, masks.keys)) - {WHITE}:
            raise Doubt(
                f"The masks hold 255, which is no id in {masks.origin}, so they may hold its train ids already. "
                f"If they do, pass {spell('mask_values', 'keep')}. If they are to be remapped, pass "
                f"{spell('ignore', 255)}.",
                KEEP,
                Way("", {"ignore": WHITE}),
            )
        if masks.channel is None and not masks.painted:
            checks.check_white(masks)
        ids[white] = IGNORED
    return _by_table(masks, ids, "value")


def _earlier_ids(masks: Evidence) -> dict[int, int]:
    earlier = masks.earlier
    return {key: IGNORED if id_ == earlier.ignore_value else id_ for key, id_ in earlier.ids.items()} if earlier else {}


def _as_earlier(masks: Evidence) -> Choice:
    assert masks.earlier
    if masks.earlier.threshold:
        if masks.keys and (masks.survey.lossy or masks.coloured):
            checks.check_black_and_white(masks)
        return _cut(masks, masks.earlier.threshold)
    if masks.earlier.ids:
        return _by_table(masks, _earlier_ids(masks), "colour" if masks.coloured else "value")
    if masks.coloured:
        return _by_table(masks, masks.listed, "colour")
    if masks.earlier.ignore_value is None and _white_on_black(masks):
        return _from_scalars(masks)
    return _as_ids(masks)


def _by_sorted_colours(masks: Evidence) -> Choice:
    checks.check_colours(masks)
    if masks.table:
        raise Doubt(
            f"The masks hold colours, and {masks.origin} does not say which is which class.\n"
            f"{value_table(masks.histogram, masks.keys)}\nWrite its lines as `R G B name`. {without_class_file()}",
            WITHOUT_FILE,
        )
    ids = {key: id_ for id_, key in enumerate(sorted(masks.keys, key=key_colour))}
    return Choice(ids, f"{plural(len(ids), 'colour')} numbered in sorted order")


def _white_on_black(masks: Evidence) -> bool:
    return set(masks.keys) - {0} in ({WHITE}, {WHITE_16})


def _from_scalars(masks: Evidence) -> Choice:
    keys, named = masks.keys, masks.named
    if _white_on_black(masks) and not (masks.painted and named):
        if named > 2:
            raise Doubt(
                f"The masks hold only 0 and {keys[-1]}, but {masks.origin} names {named} classes. Pass "
                f"{spell('mask_values', 'keep')} if {keys[-1]} means ignore, or binary if it marks the objects. "
                f"{without_class_file()}",
                KEEP,
                BINARY,
                WITHOUT_FILE,
            )
        return Choice({0: 0, keys[-1]: 1}, f"0 and {keys[-1]} stored as 0 and 1", binary=True)
    if not masks.painted and masks.channel is None:
        if not all(key < named or key in (WHITE, WHITE_16) for key in keys):
            checks.check_ids(masks)
        is_listed = masks.table and WHITE in masks.table.value_ids
        if WHITE in keys and not _is_wide(masks) and not is_listed:
            checks.check_white(masks)
    return _as_ids(masks)


def _is_wide(masks: Evidence) -> bool:
    """Returns whether ids go past 255, which is then a class like any other."""
    return masks.named > WHITE or any(WHITE < masks.value_of(key) != WHITE_16 for key in masks.keys)


def _whites(masks: Evidence) -> tuple[int, ...]:
    """Returns the values that mean ignore beside these ids."""
    return (WHITE_16,) if _is_wide(masks) else (WHITE, WHITE_16)


def _as_ids(masks: Evidence) -> Choice:
    whites = _whites(masks)
    ids = {key: IGNORED if masks.value_of(key) in whites else masks.value_of(key) for key in masks.keys}
    if masks.table and (beyond := [key for key, id_ in ids.items() if id_ >= masks.named]):
        raise checks.unlisted(masks, beyond, "value", f"{masks.origin}, whose ids end at {masks.named - 1}")
    kept = [id_ for id_ in ids.values() if id_ != IGNORED]
    spelled = format_list(kept) if len(kept) <= _MOST_LISTED else f"{kept[0]} to {kept[-1]}"
    noun = "palette indices" if masks.by_index else "values"
    if masks.channel is not None:
        noun = f"{('red', 'green', 'blue')[masks.channel]} values"
    # Ids that these masks lack are mapped too, so that a later build with this one's classes may have them.
    count = min(masks.named or max(kept, default=0), MAX_MASK_CLASSES if masks.channel is None else WHITE)
    return Choice({masks.key_of(id_): id_ for id_ in range(count)} | ids, f"{noun} {spelled} kept")


def _to_nearest(masks: Evidence) -> Choice:
    ids = _nearest_targets(masks) | dict.fromkeys(masks.ignored, IGNORED)
    pixels = masks.histogram.pixels
    moved = sum(count for key, count in pixels.items() if key not in ids)
    areas, warnings = likely_classes(masks), []
    for area, target in zip(areas, nearest_keys(np.array(areas, np.int64), sorted(ids)).tolist(), strict=True):
        shift = np.abs(np.subtract(key_colour(area), key_colour(target))).max()
        if shift > (_LOSSY_SHIFT if masks.survey.lossy else 0):
            warnings.append(f"{key_text(area)} to {key_text(target)}")
    warning = (
        f"{spell('mask_values', 'nearest')} moved values that fill whole areas: {format_list(warnings)}. "
        f"If they are classes, add them to {masks.origin}."
    )
    decision = f"{plural(moved, 'pixel')} moved to the nearest class of {masks.origin}"
    return Choice(ids, decision, nearest=True, warnings=(warning,) if warnings else ())


def _nearest_targets(masks: Evidence) -> dict[int, int]:
    """Returns the id of each value or colour that the class file gives."""
    table, areas = masks.table, likely_classes(masks)
    if earlier := _earlier_ids(masks):
        return earlier
    if masks.listed and (masks.coloured or (max(masks.listed) < COLOUR and not (table and table.remaps))):
        return masks.listed
    if table and not masks.coloured:
        ids = dict(table.value_ids) or {id_: id_ for id_ in range(masks.named)}
        if table.remaps or max(ids) >= SMALL_ID_BELOW:
            return ids
        # Small ids are the masks' values only if they occur there. Greys would all move to the largest.
        if any(area in ids for area in areas if area):
            return ({WHITE: IGNORED} if WHITE in masks.keys else {}) | ids
        if masks.listed:
            return masks.listed
    lack = f"{masks.origin} does not give the masks' values" if table else "there is none"
    raise DataError(
        f"{spell('mask_values', 'nearest')} needs a class file with values or colours, and {lack}. "
        f"{nearest_advice(masks)}"
    )
