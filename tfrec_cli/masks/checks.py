"""Signs that mask values are not what they seem. Each check raises with a file and the options that settle it."""

from collections.abc import Collection

from tfrec_cli import fs
from tfrec_cli.errors import DataError, Doubt, Way
from tfrec_cli.masks.advice import (
    BINARY,
    COMMON_SHARE,
    KEEP,
    NEAREST,
    RANK,
    WITHOUT_FILE,
    mask_value_choices,
    nearest_advice,
    value_table,
    without_class_file,
)
from tfrec_cli.masks.conventions import (
    DARKEST_COLOUR,
    MOST_COLOURS,
    SMALL_ID_BELOW,
    STRAY_SHARE,
    are_display_greys,
    white_is_in_doubt,
)
from tfrec_cli.masks.evidence import Evidence
from tfrec_cli.masks.stats import GREY_LEVELS, HALF_WHITE
from tfrec_cli.masks.values import COLOUR, WHITE, WHITE_16, brightness, key_text
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, plural

_EDGE_LEVELS = range(64, 192)  # compression leaves these only where black meets white
_MOST_EDGE_SHARE, _MOST_GREY_AREA_SHARE = 0.1, 0.002  # of the bright pixels
_MOST_THIN_CLASSES = 16
_SPECK_SHARE = 0.1  # replaces STRAY_SHARE for values that fill no area
_MIN_OBJECTS, _MIN_OBJECT_COUNTS = 6, 4  # in the fullest mask; distinct counts among the masks
_NUMBERED_SHARE = 0.8  # of the masks hold just 0..n, where objects are numbered; the rest have a hidden object
_LARGE_ID, _SPARSE_STEP = 10_000, 8  # ids that are this large and this sparse pack a class with an object's number


def unlisted(masks: Evidence, keys: Collection[int], noun: str, origin: str | None = None) -> DataError:
    example = key_text(max(keys, key=masks.histogram.pixels.__getitem__))
    return Doubt(
        f"The masks have {plural(len(keys), noun)} not in {origin or masks.origin}\n"
        f"{value_table(masks.histogram, keys)}\n"
        f"Add them to a class file for {spell('classes')}, or pass {spell('ignore', example)} and likewise for any "
        f"others. If they are strays or smoothed edges, pass {spell('mask_values', 'nearest')}. {without_class_file()}",
        WITHOUT_FILE,
        NEAREST,
        Way("", {"ignore": list(map(key_text, keys))}) if len(keys) == 1 else Way(),
    )


def check_signs(masks: Evidence) -> None:
    if negative := [key for key in masks.keys if key < 0]:
        raise Doubt(
            f"The masks have negative values, which cannot be class ids.\n{value_table(masks.histogram, negative)}\n"
            f"If they mean no data, pass {spell('ignore', negative[:8] if negative[1:] else negative[0])}. "
            f"If they are classes, pass {spell('mask_values', 'rank')}.",
            Way("", {"ignore": negative}),
            RANK,
        )


def check_storage(masks: Evidence) -> None:
    """Refuses files whose way of storing values leaves it open what they mean."""
    survey = masks.survey
    if masks.palette_in_doubt:
        looks = format_list(f"{index} shows {look}" for index, look in sorted(masks.looks.items()))
        raise Doubt(
            f"Masks such as {fs.display_path(masks.histogram.first[max(masks.looks)])} have a palette of greys whose "
            f"brightness does not rise with the index ({looks}), so either may be the class. Pass "
            f"{spell('mask_values', 'keep')} for the indices, or binary to cut the greys at half the largest. ",
            KEEP,
            BINARY,
            ending=nearest_advice(masks),
        )
    depths = dict(survey.depths)
    if masks.one_bit_ids or survey.lossy or masks.coloured or set(masks.keys) <= {0, WHITE}:
        depths.pop(1, None)  # a set bit can only mean the objects
    if len(depths) > 1:
        files = "\n".join(
            f"  {plural(bits, 'bit')}, such as {fs.display_path(depths[bits])}" for bits in sorted(depths)
        )
        raise Doubt(
            f"The masks have different bit depths, so values that look the same are stored differently.\n{files}\n"
            f"Save them all with 8 bits, or pass {spell('mask_values', 'keep')} if the stored values are the ids.",
            KEEP,
        )


def check_transparency(masks: Evidence) -> None:
    hidden, shaped = (masks.survey.alpha.get(use) for use in ("hides", "shapes"))
    if hidden and shaped:
        raise DataError(
            f"{fs.display_path(hidden)} is wholly transparent with values beneath, while transparency is the "
            f"background in {fs.display_path(shaped)}. Save the first without alpha, or clear it."
        )


def check_black_and_white(masks: Evidence) -> None:
    """Compression leaves near-black and near-white, and a few greys at the edges. It leaves no grey areas."""
    survey, keys, histogram = masks.survey, masks.keys, masks.histogram
    bright = sum(histogram.pixels[key] for key in keys if key >= HALF_WHITE)
    edges = sum(histogram.pixels[key] for key in keys if key in _EDGE_LEVELS)
    areas = sum(histogram.solid[key] for key in keys if key in GREY_LEVELS)
    odd = next((path for key, path in survey.levels.grey_areas.items() if key not in masks.ignored), None)
    has_greys = edges > _MOST_EDGE_SHARE * bright or areas > _MOST_GREY_AREA_SHARE * bright
    if odd or has_greys or keys[-1] > WHITE or (keys[-1] and not bright):
        cause = f"are saved with lossy compression, as {fs.display_path(survey.lossy)} is, and " if survey.lossy else ""
        raise Doubt(
            f"The masks {cause}are not just black and white (see {fs.display_path(odd or histogram.first[keys[-1]])}), "
            f"so their {plural(len(keys), 'value')} cannot be trusted as classes. Export them again as PNG, or pass "
            f"{spell('mask_values', 'binary')} to cut them at half the largest value. If they are pictures, use "
            f"{spell('targets')}.",
            BINARY,
            ending=nearest_advice(masks),
        )


def check_none_emptied(masks: Evidence, threshold: int) -> bool:
    """Refuses a threshold that would erase a mask of ids. Returns whether there are 0/1 masks to be spared by it."""
    levels = masks.survey.levels
    asked = masks.mode == "binary"
    dark = levels.id_masks(with_lossy=not asked)
    dark = {top: path for top, path in dark.items() if top < threshold and top not in masks.ignored}
    if not dark:
        return False
    can_spare = dark.keys() == {1} and 1 not in levels.dark_beside_bright and threshold >= SMALL_ID_BELOW
    if can_spare and asked:
        return True
    way = (
        f"Save them all one way, or pass {spell('mask_values', 'binary')}, which stores both 1 and white as 1."
        if can_spare
        else "Save them all one way. To merge classes, give a class file with the columns id, train_id and name."
    )
    raise DataError(
        f"Cutting the masks at {threshold} would empty {fs.display_path(dark[max(dark)])}, which holds class ids up to "
        f"{max(dark)}, while {fs.display_path(masks.survey.lossy or masks.histogram.first[masks.keys[-1]])} "
        f"holds other values. {way}"
    )


def check_colours(masks: Evidence) -> None:
    """Without a class file every colour becomes a class, so each must look like one."""
    histogram, keys = masks.histogram, masks.keys
    smoothed = [key for key in keys if key in histogram.blends and not histogram.solid[key]]
    if smoothed or len(keys) > MOST_COLOURS:
        raise Doubt(
            f"The masks have smoothed edges: colours that are mixes of their neighbours.\n"
            f"{value_table(histogram, smoothed or [key for key in keys if not histogram.solid[key]] or keys)}\n"
            f"Export them again without smoothing, or pass {spell('ignore', 'R,G,B')} for each. If these are true "
            f"classes, give a class file with {spell('classes')}, or pass {spell('mask_values', 'rank')}. ",
            NEAREST,
            ending=nearest_advice(masks),
        )
    if ids := [key for key in keys if 0 < brightness(key) < DARKEST_COLOUR or WHITE < key < COLOUR]:
        raise Doubt(
            f"Some masks hold colours and others hold class ids, or their colours all but equal black.\n"
            f"{value_table(histogram, ids)}\nSave them all one way. If these are true colours, pass "
            f"{spell('mask_values', 'rank')}.",
            RANK,
        )


def check_ids(masks: Evidence) -> None:
    """Checks scalars that are about to be stored as class ids, where no class file vouches for them."""
    histogram, keys = masks.histogram, masks.keys
    least = COMMON_SHARE * histogram.pixels.total()
    areas = {key for key in keys if histogram.is_area(key) and histogram.pixels[key] > least}
    edges = [key for key in keys if key not in areas and key not in (0, WHITE)]
    thin = [key for key in edges if not histogram.solid[key]]
    smoothed = len(edges) > _MOST_THIN_CLASSES or any(key in histogram.blends for key in thin)
    greys = are_display_greys(areas)
    if (smoothed and (greys or areas | {0} == {0, WHITE})) or (edges and greys and _are_strays(masks, edges, areas)):
        raise Doubt(
            f"The masks have smoothed edges or stray pixels beside the values {format_list(sorted(areas | {0}))}.\n"
            f"{value_table(histogram, edges)}\n{mask_value_choices()}",
            BINARY,
            ending=nearest_advice(masks),
        )
    if are_display_greys(keys):
        raise Doubt(
            "The mask values look like greys for display, not class "
            f"ids.\n{value_table(histogram, keys)}\n{mask_value_choices()}",
            RANK,
            BINARY,
        )
    _check_numbered_objects(masks)


def _are_strays(masks: Evidence, keys: Collection[int], areas: Collection[int]) -> bool:
    pixels = masks.histogram.pixels
    return sum(pixels[key] for key in keys) < _SPECK_SHARE * sum(pixels[key] for key in areas if key)


def check_white(masks: Evidence) -> None:
    """Checks that 255, which is about to be ignored, stands beside values that are plausibly classes."""
    histogram, keys = masks.histogram, masks.keys
    others = [key for key in keys if key not in (0, WHITE)]
    if others == [WHITE_16]:
        raise DataError(
            f"The masks hold only 0, {WHITE} and {WHITE_16}.\n{value_table(histogram, (WHITE, WHITE_16))}\n"
            f"Save them all with one bit depth, or pass {spell('ignore')} for the value that marks no object."
        )
    if _marks_with_1_or_white(masks):
        raise Doubt(
            f"Some masks mark their objects with 1 and others with 255.\n{value_table(histogram, (1, WHITE))}\n"
            f"Pass {spell('mask_values', 'binary')} to store both as 1, or {spell('mask_values', 'keep')} if 255 "
            "means ignore.",
            BINARY,
            KEEP,
        )
    if _is_black_and_white_but_for_strays(masks):
        raise Doubt(
            f"The masks are black and white but for a few values, so 255 may mark the objects or mean ignore.\n"
            f"{value_table(histogram, [WHITE, *others])}\n"
            f"Pass {spell('mask_values', 'binary')} if it marks the objects, or {spell('mask_values', 'keep')} if it "
            "means ignore.",
            BINARY,
            KEEP,
        )


def _marks_with_1_or_white(masks: Evidence) -> bool:
    return set(masks.keys) - {0} == {1, WHITE} and not masks.histogram.white_beside_others and masks.named <= 2


def _is_black_and_white_but_for_strays(masks: Evidence) -> bool:
    has_areas = any(masks.histogram.is_area(key) for key in masks.keys if key not in (0, WHITE))
    pixels = {masks.value_of(key): masks.histogram.pixels[key] for key in masks.keys}
    return white_is_in_doubt(pixels, STRAY_SHARE if has_areas else _SPECK_SHARE)


def are_ids_on_zero(masks: Evidence) -> bool:
    """Returns whether the values are ids on a background of 0, and not levels of brightness that a cut divides."""
    if masks.painted:
        return True
    values = set(map(masks.value_of, masks.keys))
    ids = values - {0, WHITE, WHITE_16}
    if masks.survey.lossy or 0 not in masks.histogram.pixels or not ids or values <= {0, 1}:
        return False
    if max(map(brightness, ids)) >= SMALL_ID_BELOW:
        return not (masks.coloured or masks.histogram.blends or masks.histogram.is_full) and _numbers_objects(masks)
    return not (_marks_with_1_or_white(masks) or _is_black_and_white_but_for_strays(masks))


def _largest_id(masks: Evidence) -> int:
    return max((key for key in masks.keys if key != WHITE_16), default=0)


def _numbers_objects(masks: Evidence) -> bool:
    top, counts = _largest_id(masks), masks.histogram.runs_up_to
    numbered = counts[None] <= (1 - _NUMBERED_SHARE) * counts.total()
    numbered = numbered and len(counts.keys() - {None}) >= _MIN_OBJECT_COUNTS and top >= _MIN_OBJECTS
    return bool(masks.histogram.crowded or numbered or (top >= _LARGE_ID and len(masks.keys) < top / _SPARSE_STEP))


def _check_numbered_objects(masks: Evidence) -> None:
    if _numbers_objects(masks):
        histogram, top = masks.histogram, _largest_id(masks)
        way = f"pass {spell('mask_values', 'binary')}" if are_ids_on_zero(masks) else "save every object as 1"
        raise Doubt(
            f"Masks such as {fs.display_path(histogram.crowded or histogram.first[top])} seem to number objects "
            f"(up to {top:,}), not classes. If they are classes, pass {spell('mask_values', 'keep')}, or rank to "
            f"number them from 0. For objects against background, {way}.",
            BINARY,
            KEEP,
        )
