"""Turns the rows of a class file into a table: it merges, remaps and ignores them as their ids say."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tfrec_cli.classes.table import IGNORE_NAME, IGNORED, MAX_CLASSES, ClassTable
from tfrec_cli.errors import DataError
from tfrec_cli.images.header import Colour
from tfrec_cli.text import format_list, nfc, plural

USUAL_IGNORE_ID = 255
_MIN_GREY_STEP = 16  # ids that all lie this far apart, up to 255, are greys for display
_LIKE_VOID = re.compile(r"ignore|void|unlabel|unknown|no.?data|don.?t.?care", re.IGNORECASE)
_SPARSE = 4  # a file whose largest id is this many times its number of classes gets a warning


class ClassRow(NamedTuple):
    name: str
    id: int | None = None
    colour: Colour | None = None
    value: int | None = None  # what the data holds for this class, if the file says that beside the id


def table_of(rows: Sequence[ClassRow], origin: str, warnings: Sequence[str] = ()) -> ClassTable:
    rows = _numbered(_greys_as_values(rows), origin)
    by_id: dict[int, list[ClassRow]] = defaultdict(list)
    for row in rows:
        if row.id is not None and row.id != IGNORED:
            by_id[row.id].append(row)
    if not by_id or not all(row.name for own in by_id.values() for row in own):
        raise DataError(f"{origin} has no classes, or one with no name. Write one name on each line.")
    if outside := [f"{by_id[id_][0].name!r} has {id_}" for id_ in by_id if not 0 <= id_ < MAX_CLASSES]:
        raise DataError(
            f"{origin} has ids outside 0 to {MAX_CLASSES - 1:,}: {format_list(outside)}. Number the classes from 0."
        )
    ids = range(max(by_id) + 1)
    colours = {id_: next((row.colour for row in own if row.colour), None) for id_, own in by_id.items()}
    return ClassTable(
        names=tuple(nfc(by_id[id_][0].name) if id_ in by_id else str(id_) for id_ in ids),
        colours=tuple(map(colours.get, ids)) if any(colours.values()) else None,
        other_names={nfc(row.name): id_ for id_, own in by_id.items() for row in own[1:]},
        row_colours={row.colour: row.id for row in reversed(rows) if row.colour and row.id is not None},
        value_ids=_value_ids(rows, origin),
        ignored_names=frozenset(nfc(row.name) for row in rows if row.id == IGNORED),
        warnings=(*warnings, *_doubts(by_id, origin)),
        origin=origin,
    )


def _greys_as_values(rows: Sequence[ClassRow]) -> Sequence[ClassRow]:
    """In `0 background, 128 road, 255 car` the numbers are the masks' greys, and white is a class like the others."""
    levels = sorted({row.id for row in rows if row.id is not None and row.value is None})
    white = [row for row in rows if row.id == USUAL_IGNORE_ID and not _LIKE_VOID.search(row.name)]
    spread = len(levels) == len(rows) and all(high - low >= _MIN_GREY_STEP for low, high in pairwise(levels))
    if not (white and spread and levels[0] >= 0 and levels[-1] == USUAL_IGNORE_ID and len(levels) > 1):
        return rows
    return [row._replace(id=levels.index(row.id or 0), value=row.id) for row in rows]


def _numbered(rows: Sequence[ClassRow], origin: str) -> list[ClassRow]:
    """Gives each row its id, and keeps any that it had as its value. Rows that are no class come last, as IGNORED."""
    # labelme's `__ignore__` has the id -1, and 255 is the id of ignored pixels unless the classes go that far.
    goes_far = any(row.id == USUAL_IGNORE_ID - 1 for row in rows) or origin.lower().endswith(".pbtxt")
    outside = (-1,) if goes_far else (-1, USUAL_IGNORE_ID)
    rows = [row._replace(value=row.id) if row.value is None else row for row in rows]
    ignored = [row._replace(id=IGNORED) for row in rows if row.name == IGNORE_NAME or row.id in outside]
    classes = [row for row in rows if row.name != IGNORE_NAME and row.id not in outside]
    lacking = [row.name for row in classes if row.id is None]
    if not lacking:
        return classes + ignored
    if any(row.id is not None for row in rows):
        raise DataError(
            f"{origin} gives ids to some classes and not to others ({format_list(lacking, 3)}). "
            "Give one to each, or to none."
        )
    return [row._replace(id=place) for place, row in enumerate(classes)] + ignored


def _value_ids(rows: Sequence[ClassRow], origin: str) -> dict[int, int]:
    ids: dict[int, int] = {}
    for row in rows:
        if row.value is not None and row.id is not None and ids.setdefault(row.value, row.id) != row.id:
            raise DataError(f"{origin} gives the id {row.value} more than one train_id. Keep one row for it.")
    return ids


def _doubts(by_id: dict[int, list[ClassRow]], origin: str) -> Iterator[str]:
    ids_of: dict[str, set[int]] = defaultdict(set)
    for id_, own in by_id.items():
        for row in own:
            ids_of[nfc(row.name)].add(id_)
    if twice := [f"{name} ({format_list(sorted(ids))})" for name, ids in ids_of.items() if len(ids) > 1]:
        yield (
            f"{origin} lists a name under several ids: {format_list(twice)}. They stay separate classes. "
            "To merge them, give the rows one id, or one train_id."
        )
    top = max(by_id)
    shared = [id_ for id_, own in by_id.items() if len({row.name for row in own}) > 1]
    if shared and len(by_id) <= top - min(by_id):
        yield (
            f"{origin} gives the id {format_list(shared)} to several names, which are merged, and leaves other ids "
            "unused. Check that this is meant."
        )
    if top >= _SPARSE * max(len(by_id), _SPARSE):
        yield (
            f"{origin} names {plural(len(by_id), 'class')}, but gives {by_id[top][0].name!r} the id {top}, "
            f"so there are {top + 1:,}. Correct that id, or add a train_id column that numbers the classes from 0."
        )
