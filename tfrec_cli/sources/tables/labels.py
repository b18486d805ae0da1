"""Decides whether a label cell holds one name or several, and splits it."""

import json
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from tfrec_cli.classes.table import ClassTable
from tfrec_cli.csv_text import heading, parse_number, value_cell, whole_number
from tfrec_cli.errors import DataError, Doubt, Way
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
        _refuse_flag_lists([split_cell(cell, ",") for cell in cells], where)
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


def _refuse_flag_lists(lists: list[list[str]], where: str) -> None:
    """Raises for lists such as [0, 1, 0], which would give every image the classes 0 and 1."""
    are_flags = {parse_number(label) for labels in lists for label in labels} <= {0, 1}
    if are_flags and len(set(map(len, lists))) == 1 and len(lists[0]) > 1:
        raise DataError(
            f"{where}: lists such as [{', '.join(min(lists))}] seem to hold a 0 or 1 for each class. List the classes "
            "that each image has, or give each class a column."
        )


def _json_list(cell: str) -> list[str] | None:
    """Returns the items of a list in JSON, which may hold commas and quotes."""
    if _LIST.fullmatch(cell):
        with suppress(ValueError, RecursionError):
            return [label for item in json.loads(cell) if (label := value_cell(item).strip())]
    return None


def split_cell(cell: str, separator: str) -> list[str]:
    if (items := _json_list(cell)) is not None and (separator == "," or len(items) <= 1):
        return items
    if separator == SINGLE:
        return [cell] if cell else []
    if listed := _LIST.fullmatch(cell):
        return [label for part in listed[1].split(separator) if (label := part.strip(" '\""))]
    return [label for part in cell.split(separator) if (label := part.strip())]
