"""Which of a table's other columns hold labels, masks, targets, splits and groups."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tfrec_cli import fs
from tfrec_cli.csv_text import heading, whole_number
from tfrec_cli.dataset.splits import SPLITS
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.tables.index import FileIndex
from tfrec_cli.sources.tables.read import MASK_NAMES, SAMPLE_ROWS, Table, find_column
from tfrec_cli.text import format_list, printable

# The first pattern that some heading matches decides.
_LABEL_NAMES = (
    re.compile(r"labels?"),
    re.compile(r"(label|class|category)(es|s|id|ids|idx|index|name|names)?|categories|targets?|tags?|y"),
    re.compile(r"breed|species|diagnosis|dx|level|grade|findinglabels|attributeids|landmarkid"),
)
_SPLIT_NAMES = ("split", "set", "subset", "dataset", "partition", "usage", "phase")
_GROUP_NAMES = ("group", "groupid")
_BOX_NAMES = {"xmin", "xmax", "bbox", "bboxes", "x1", "encodedpixels", "rle", "rlemask", "polygon"}


@dataclass(frozen=True, kw_only=True)
class Columns:
    labels: list[int]  # several: one column of 0 and 1 for each class
    guessed: bool  # the header does not call that column a label; it is just the only one left
    split: int | None
    group: int | None
    pictures: dict[str, int]  # the column of the mask or of the target

    @property
    def has_annotations(self) -> bool:
        return bool(self.labels or self.pictures)


class NoLabelColumn(DataError):
    """The table names images, but which of its columns is the label is open."""


class BoxTable(DataError):
    """The table holds boxes, polygons or run lengths."""


def find_columns(table: Table, index: FileIndex, inputs: Inputs) -> Columns:
    headings = [heading(cell) for cell in table.header or [""] * len(table.rows[0].cells)]
    chosen = None if inputs.label_column is None else find_column(table, inputs.label_column, "--label-column")
    if chosen is None and _BOX_NAMES & set(headings):
        raise BoxTable(
            f"{fs.display_path(table.path)} holds boxes, polygons or run lengths, which tfrec does not store. "
            "To use one of its columns as the label, pass --label-column."
        )
    left = {
        column: cells
        for column in range(len(headings))
        if column not in (table.path_column, chosen) and (cells := {row.cells[column] for row in table.rows} - {""})
    }

    def take(fits: Callable[[int, str], object]) -> int | None:
        column = next((column for column in left if fits(column, headings[column])), None)
        if column is not None:
            del left[column]
        return column

    def names_files(column: int) -> bool:
        cells = (row.cells[column] for row in table.rows[:SAMPLE_ROWS])
        folder = fs.parent(table.path)
        return any(extension(cell) in IMAGE_EXTENSIONS and index.find(cell, folder) for cell in cells)

    def holds_splits(column: int, name: str) -> bool:
        may_be = name in _SPLIT_NAMES or (not name and len(left) > 1)
        return name == "split" or (may_be and all(cell.lower() in SPLITS for cell in left[column]))

    target = take(lambda column, name: name.startswith("target") and names_files(column))
    mask = take(lambda column, name: (MASK_NAMES.fullmatch(name) or name in ("", "label")) and names_files(column))
    settled = (chosen, mask, target) != (None, None, None)
    split = take(holds_splits)
    group = take(lambda column, name: name in _GROUP_NAMES and (settled or len(left) > 1))
    labels = [chosen] if chosen is not None else [] if settled else _label_columns(table, headings, left)
    unnamed = len(labels) == 1 and not any(pattern.fullmatch(headings[labels[0]]) for pattern in _LABEL_NAMES)
    guessed = unnamed and not settled and table.header is not None
    pictures = {"mask": mask} if mask is not None else {} if target is None else {"target": target}
    return Columns(labels=labels, guessed=guessed, split=split, group=group, pictures=pictures)


def _label_columns(table: Table, headings: list[str], values: dict[int, set[str]]) -> list[int]:
    for pattern in _LABEL_NAMES:
        if named := [column for column in values if pattern.fullmatch(headings[column])]:
            break
    rows = len(table.rows)
    numbering = ({str(n) for n in range(rows)}, {str(n + 1) for n in range(rows)})
    others = [column for column, cells in values.items() if column > table.path_column or cells not in numbering]
    candidates = named or others
    if len(candidates) <= 1:
        return candidates
    if not named and table.header and all({whole_number(cell) for cell in values[c]} <= {0, 1} for c in others):
        return others
    choices = [
        f"  --label-column {printable(table.name_of(c))}   ({format_list(sorted(values[c]), 3)})" for c in candidates
    ]
    raise NoLabelColumn(
        f"Several columns of {fs.display_path(table.path)} may be the label. Add one of:\n" + "\n".join(choices[:20])
    )
