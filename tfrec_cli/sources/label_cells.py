"""Label cells to class ids: names or numbers, one in a cell or several."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from tfrec_cli.errors import DataError
from tfrec_cli.sources.classes import ClassTable, number_classes
from tfrec_cli.sources.rows import whole_number
from tfrec_cli.text import printable, some

SINGLE = "none"  # as --label-separator: each cell is one label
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
        fractions = [name for name in names if re.fullmatch(r"-?\d*\.\d*[1-9]\d*", name)]
        if fractions and all(re.fullmatch(r"[-\d.]+", name) for name in names):
            raise DataError(
                f"{where}: labels such as {fractions[0]} are measurements, not classes. Choose another column."
            )
        words = [name for name in names if not re.fullmatch(r"-?[\d.,]+", name)]
        if (
            words
            and all(word.casefold() in ("na", "n/a", "#n/a", "nan", "null", "none", "-", "?") for word in words)
            and len(words) < len(names)
        ):
            raise DataError(f"{where}: {some(words)} stands among numbers. Give those rows a label, or remove them.")
        spellings = defaultdict(list)
        for name in sorted(names):
            spellings[" ".join(name.casefold().split())].append(name)
        for same in spellings.values():
            if len(same) > 1 and len(same[0]) > 1:  # single letters are told apart by case
                raise DataError(
                    f"{where}: the labels {some(map(repr, same))} differ only in case or spacing. Spell them alike, "
                    "or list the true classes in a file for --classes."
                )
    return number_classes(names, classes, numbers_are_ids=True)
