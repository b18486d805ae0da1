"""Decides whether a label cell holds one name or several, and splits it."""

import re
from collections import Counter
from collections.abc import Collection

from tfrec_cli.classes.table import ClassTable
from tfrec_cli.csv_text import heading, parse_number, whole_number
from tfrec_cli.errors import Doubt, Way
from tfrec_cli.text import printable

SINGLE = "none"  # as --label-separator: each cell is one label
_LIST = re.compile(r"\[(.*)\]")  # as a data frame writes a Python list


def find_separator(
    cells: Collection[str], column: str, classes: ClassTable | None, where: str, task: str | None
) -> str:
    """Returns what stands between the labels of one cell, or SINGLE. `cells` are the distinct ones."""
    are_numbers = all(
        whole_number(cell) is not None or ("," not in cell and parse_number(cell) is not None) for cell in cells
    )
    if task == "classification" or (classes and set(cells) <= set(classes.names)) or are_numbers:
        return SINGLE
    if all(_LIST.fullmatch(cell) for cell in cells):
        return ","
    for separator in (";", "|", ",", " "):
        several = [labels for cell in cells if len(labels := split_cell(cell, separator)) > 1]
        if not several:
            continue
        uses = Counter(label for cell in cells for label in split_cell(cell, separator))
        known = set(classes.names if classes else cells)
        # "hot dog" beside "dog" is one name; "cat dog" beside "cat" and "dog" is two.
        if (
            task == "multilabel"
            or separator in ";|"
            or all(map(str.isdigit, uses))
            or any(known.issuperset(labels) for labels in several)
        ):
            return separator
        if len(uses) < len(cells) or (max(uses.values()) > 1 and (separator == "," or heading(column) == "tags")):
            raise Doubt(
                f"{where}: cells such as {printable(separator.join(several[0]))!r} may hold one label or several.",
                Way("", {"label_separator": separator}),
                Way("", {"label_separator": SINGLE}),
            )
    return SINGLE


def split_cell(cell: str, separator: str) -> list[str]:
    if separator == SINGLE:
        return [cell] if cell else []
    if listed := _LIST.fullmatch(cell):
        return [label for part in listed[1].split(separator) if (label := part.strip(" '\""))]
    return [label for part in cell.split(separator) if (label := part.strip())]
