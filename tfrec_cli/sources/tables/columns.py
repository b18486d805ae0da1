"""Decides which of a table's other columns hold labels, masks, targets, splits and groups."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from tfrec_cli.csv_text import heading, parse_number, split_type, whole_number
from tfrec_cli.dataset.splits import SPLITS
from tfrec_cli.sources.index import FileIndex, has_picture_ending
from tfrec_cli.sources.options import ROLES, Inputs
from tfrec_cli.sources.tables.read import MASK_NAMES, SAMPLE_ROWS, Table, find_column
from tfrec_cli.sources.tables.shapes import has_shapes, point_columns
from tfrec_cli.spelling import spell

# The first pattern that some heading matches decides.
_LABEL_NAMES = (
    re.compile(r"labels?"),
    re.compile(r"(label|class|category)(es|s|id|ids|idx|index|name|names)?|categories|targets?|tags?|y"),
    re.compile(r"breed|species|diagnosis|dx|level|grade|findinglabels|attributeids|landmarkid"),
)
_SPLIT_HEADINGS = ("set", "subset", "dataset", "partition", "usage", "phase")  # these may also mean something else
_GROUP_NAMES = re.compile(
    r"(patient|participant|person|subject|case|study|slide|video|scene|group|lesion)(id|no|nr|num|number|name|code|key|uid|instanceuid)?"
)
_METADATA = re.compile(
    r".*(width|height|size|bytes|format|channels|mode|licen[cs]e|author|source|url|date|time|fold|camera|sex|gender|age"
    r"|difficult|truncated|occluded|pose|confidence|annotator|depth|area)s?"
)
_NO_LABEL = re.compile(r"[0-9a-f]{32,}|.*\.(txt|xml|json|mat)", re.IGNORECASE)  # a checksum, or an annotation file
_MOST_SPLITS = 10
FLAGS = {"true": 1, "false": 0}


@dataclass(frozen=True, kw_only=True)
class Columns:
    labels: list[int]  # several: one column of 0 and 1 for each class, or the answers of a regression
    candidates: list[int]  # the columns that may be the label, where neither a heading nor the user says which is
    pictures: dict[str, int]  # the column of the mask or of the target
    files: list[int]  # other columns that name images
    split: int | None
    groups: list[int]
    has_boxes: bool = False

    @property
    def annotates(self) -> bool:
        return bool(self.labels or self.pictures)

    def uses(self, table: Table, labels: str = "label") -> dict[str, str]:
        """Returns what each column became, by its name."""
        uses = dict.fromkeys(range(table.width), "unused") | {table.path_column: "path"}
        uses |= dict.fromkeys(self.groups, "group") | dict.fromkeys(self.labels, labels)
        uses |= {column: name for name, column in {**self.pictures, "split": self.split}.items() if column is not None}
        return {
            table.name_of(column): use for column, use in uses.items() if use != "unused" or any(table.cells(column))
        }


def flag_of(cell: str) -> float | None:
    return FLAGS.get(cell.casefold(), parse_number(cell))


def is_metadata(name: str) -> bool:
    """Returns whether a heading speaks of the file or of its origin, and so of no label."""
    return bool(_METADATA.fullmatch(heading(name)))


def group_id(cell: str) -> int | str:
    """A spreadsheet may have written `1` as `1.0`."""
    number = whole_number(cell)
    return cell if number is None else number


def split_column(headings: Sequence[str], values: Mapping[int, Collection[str]]) -> int | None:
    """Returns the column that gives each row's split. `values` has the different cells of each that may be it."""

    def holds_splits(column: int) -> bool:
        name, cells = headings[column], values[column]
        splits = {SPLITS.get(cell.lower()) for cell in cells} if len(cells) <= _MOST_SPLITS else {None}
        if name in _SPLIT_HEADINGS or (not name and len(values) > 1):
            return None not in splits or {"train"} < splits - {None}
        return {"train"} < splits - {None} and not any(names.fullmatch(name) for names in _LABEL_NAMES)

    return next(chain((column for column in values if headings[column] == "split"), filter(holds_splits, values)), None)


def find_columns(
    table: Table, index: FileIndex, inputs: Inputs, group_by: str | None, known: Collection[str]
) -> Columns:
    """`known` has the classes of other splits, which show the label's column where headings do not."""
    headings = [heading(cell) for cell in table.header or [""] * table.width]
    beside = (
        cell
        for row in table.rows[:SAMPLE_ROWS]
        for at, cell in enumerate(row.cells)
        if cell and at != table.path_column
    )
    has_boxes = has_shapes(headings, list(beside)) and (
        not inputs.label_column or (inputs.task in ("detection", "segmentation") and inputs.labels is None)
    )
    chosen = [] if has_boxes else [find_column(table, name, spell("label_column")) for name in inputs.label_column]
    left = {
        column: cells
        for column in range(table.width)
        if column not in (table.path_column, *chosen) and (cells := set(table.cells(column)) - {""})
    }

    def take(fits: Callable[[int], object]) -> list[int]:
        columns = list(filter(fits, left))
        for column in columns:
            del left[column]
        return columns

    def names_files(column: int) -> bool:
        cells = (cell for cell in table.cells(column)[:SAMPLE_ROWS] if has_picture_ending(cell))
        return any(index.candidates(cell, table.path) for cell in cells)

    def holds_groups(column: int) -> bool:
        are_flags = headings[column] == "person" and set(map(flag_of, left[column])) <= {0, 1}  # a class
        repeats = len(set(map(group_id, left[column]))) < len(table.rows) or headings[column].startswith("group")
        return bool(_GROUP_NAMES.fullmatch(headings[column])) and repeats and not are_flags

    files = take(lambda column: any(map(has_picture_ending, islice(left[column], SAMPLE_ROWS))) and names_files(column))
    pictures = _pictures(files, headings, inputs.task)
    split = split_column(headings, left)
    take(lambda column: column == split)
    take(lambda column: all(map(_NO_LABEL.fullmatch, islice(left[column], SAMPLE_ROWS))))
    is_alone = len(left) == 1 and not (
        chosen or pictures or headings[min(left)].endswith("key")
    )  # people to recognize, if nothing else labels the images
    groups = take(lambda column: group_by and headings[column] == heading(group_by)) or take(holds_groups)
    points = take(point_columns(headings).__contains__)
    spoken_for = {heading(split_type(str(name))[0]) for name in (*inputs.columns, *inputs.with_.values())} - {""}
    take(lambda column: headings[column] in spoken_for and not _LABEL_NAMES[0].fullmatch(headings[column]))
    labels, candidates = _label_columns(table, headings, left, known)
    if chosen or pictures or has_boxes:
        labels, candidates = chosen, list(left)
    elif is_alone and not (labels or candidates):
        candidates = groups
    return Columns(
        labels=labels,
        candidates=candidates,
        pictures=pictures,
        files=[column for column in files if column not in pictures.values()],
        split=split,
        groups=groups,
        has_boxes=has_boxes or bool(points and not labels),
    )


def _pictures(files: list[int], headings: list[str], task: str | None) -> dict[str, int]:
    """Returns the column of masks or targets among those that name files."""
    if task not in (None, *ROLES):
        return {}
    targets = [column for column in files if headings[column].startswith("target")]
    masks = [column for column in files if MASK_NAMES.fullmatch(headings[column]) or headings[column] in ("", "label")]
    if task and files:
        return {ROLES[task]: ((targets if ROLES[task] == "target" else masks) or files)[0]}
    return {"mask": masks[0]} if masks else {"target": targets[0]} if targets else {}


def _label_columns(
    table: Table, headings: list[str], values: dict[int, set[str]], known: Collection[str]
) -> tuple[list[int], list[int]]:
    """Returns the label's columns if they are certain, and else those that it may be."""
    named = next(filter(None, ([c for c in values if names.fullmatch(headings[c])] for names in _LABEL_NAMES)), [])
    named = [column for column in named if headings[column] != "y" or "x" not in headings]  # those two are a point
    if not named and any(map(_LABEL_NAMES[0].fullmatch, headings)):  # it is empty, and no other column stands in
        return [], []
    rows = len(table.rows)
    numberings = ({str(n) for n in range(rows)}, {str(n + 1) for n in range(rows)})
    others = named or [
        column for column, cells in values.items() if column > table.path_column or cells not in numberings
    ]
    if len(others) == 1 and (named or not table.header):
        return others, []
    if len(agreeing := [column for column in others if all(cell in known for cell in values[column])]) == 1:
        return agreeing, []
    if len(others) > 1 and not named and table.header and all(set(map(flag_of, values[c])) <= {0, 1} for c in others):
        return others, []
    return [], others
