"""Label cells to class ids: names or numbers, one in a cell or several."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection

from tfrec_cli.classes.table import ClassTable, number_classes
from tfrec_cli.csv_text import whole_number
from tfrec_cli.errors import DataError
from tfrec_cli.text import format_list, printable

SINGLE = "none"  # as --label-separator: each cell is one label
_BLANKS = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
_OR_LIST = "or list the true classes in a file for --classes"
_LIST = re.compile(r"\[(.*)\]")  # as a data frame writes a Python list


def find_separator(cells: Collection[str], column: str, classes: ClassTable | None, where: str) -> str:
    """What stands between the labels of one cell, or SINGLE. `cells` are the distinct ones."""
    if (classes and set(cells) <= set(classes.names)) or all(whole_number(cell) is not None for cell in cells):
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
        if separator in ";|" or all(map(str.isdigit, uses)) or any(known.issuperset(labels) for labels in several):
            return separator
        if len(uses) < len(cells) or (max(uses.values()) > 1 and (separator == "," or column == "tags")):
            raise DataError(
                f"{where}: cells such as {printable(separator.join(several[0]))!r} may hold one label or several. "
                f"Add --label-separator '{separator}' for several, or --label-separator {SINGLE} for one."
            )
    return SINGLE


def split_cell(cell: str, separator: str) -> list[str]:
    if separator == SINGLE:
        return [cell] if cell else []
    if listed := _LIST.fullmatch(cell):
        return [label for part in listed[1].split(separator) if (label := part.strip(" '\""))]
    return [label for part in cell.split(separator) if (label := part.strip())]


def number_labels(names: Collection[str], classes: ClassTable | None, where: str) -> tuple[ClassTable, dict[str, int]]:
    """Like `number_classes`, for labels that people typed or a program computed. Integers are kept as ids."""
    if classes is None:
        _refuse_odd_numbers(names, where)
        _refuse_misspellings(names, where)
    return number_classes(names, classes, numbers_are_ids=True)


def _refuse_odd_numbers(names: Collection[str], where: str) -> None:
    """One stray word would turn a column of ids into names, and so give every class another id."""
    words = sorted(name for name in names if whole_number(name.removeprefix("-")) is None)
    if words and all(re.fullmatch(r"-?\d*[.,]\d+", word) for word in words):
        raise DataError(
            f"{where}: labels such as {words[0]} are measurements, not classes. Choose another column, {_OR_LIST}."
        )
    numbers = len(names) - len(words)
    if words and numbers and (len(words) <= min(2, numbers / 2) or {word.casefold() for word in words} <= _BLANKS):
        raise DataError(f"{where}: {format_list(words)} stands among numbers. Correct those rows, {_OR_LIST}.")


def _refuse_misspellings(names: Collection[str], where: str) -> None:
    spellings = defaultdict(list)
    for name in sorted(names):
        if len(name) > 1 and whole_number(name) is None:  # single letters are told apart by case
            spellings[" ".join(unicodedata.normalize("NFKC", name).casefold().strip(".*\0").split())].append(name)
    if same := next((own for own in spellings.values() if len(own) > 1), None):
        raise DataError(
            f"{where}: the labels {format_list(map(repr, same))} differ only in case, spacing or punctuation. "
            f"Spell them alike, {_OR_LIST}."
        )
