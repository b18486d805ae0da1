"""A dataset's classes, and how names become ids."""

from collections.abc import Collection
from dataclasses import dataclass

from tfrec_cli.csv_text import whole_number
from tfrec_cli.dataset.manifest import Manifest
from tfrec_cli.errors import DataError
from tfrec_cli.sources.words import nfc
from tfrec_cli.text import format_list, plural

MAX_CLASSES = 1_000_000

Colour = tuple[int, int, int]


@dataclass(frozen=True, kw_only=True)
class ClassTable:
    names: tuple[str, ...]  # in id order
    colours: tuple[Colour | None, ...] | None = None
    ignored_colours: tuple[Colour, ...] = ()  # of rows that the class file gives the id 255 or -1
    origin: str | None = None  # the class file or dataset, for messages
    earlier: Manifest | None = None  # the dataset whose mask mapping is to be kept


def class_name(text: str) -> str:
    """One spelling for a folder's name on every system. Undecodable bytes become escapes."""
    return nfc(text.encode(errors="surrogateescape").decode(errors="backslashreplace"))


def number_classes(
    names: Collection[str], table: ClassTable | None, numbers_are_ids: bool = False
) -> tuple[ClassTable, dict[str, int]]:
    """The class table, and the id of each name: the table's order, or else code-point order."""
    numbers = {name: whole_number(name) for name in names}
    ids = {name: number for name, number in numbers.items() if number is not None}
    all_numbers = len(ids) == len(numbers)
    if table is None and numbers_are_ids and all_numbers:
        count = max(ids.values(), default=-1) + 1
        if count > MAX_CLASSES:
            raise DataError(
                f"The label {count - 1} is past the limit of {MAX_CLASSES:,} classes. If such numbers are names, "
                "list them in a file, one on each line, and pass it as --classes."
            )
        return ClassTable(names=tuple(map(str, range(count)))), ids
    table = table or ClassTable(names=tuple(sorted(names)))
    known = {name.casefold(): id_ for id_, name in enumerate(table.names)}
    known |= {name: id_ for id_, name in enumerate(table.names)}
    named = {name: known.get(name, known.get(name.casefold())) for name in names}
    if all_numbers and None in named.values() and not all(map(str.isdigit, table.names)):
        named = {name: id_ if id_ < len(table.names) else None for name, id_ in ids.items()}
    if missing := sorted(name for name, id_ in named.items() if id_ is None):
        raise DataError(
            f"{table.origin} lists {plural(len(table.names), 'class')} ({format_list(table.names, 4)}), and the data "
            f"also has {format_list(missing)}. Add them to a class file, or correct the labels."
        )
    return table, {name: id_ for name, id_ in named.items() if id_ is not None}
