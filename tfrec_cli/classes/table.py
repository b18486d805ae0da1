"""Holds a dataset's classes, and turns names into ids."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tfrec_cli.csv_text import whole_number
from tfrec_cli.errors import DataError
from tfrec_cli.images.header import Colour
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, nfc, plural

if TYPE_CHECKING:  # it would import numpy, which a plain inspect does without
    from tfrec_cli.masks.coding import MaskCoding

MAX_CLASSES = 1_000_000
NO_LABEL = -1
IGNORED = -1  # the id of a row that is no class
IGNORE_NAME = "__ignore__"  # LabelMe's name for what is no class


@dataclass(frozen=True, kw_only=True)
class ClassTable:
    names: tuple[str, ...]  # in id order
    colours: tuple[Colour | None, ...] | None = None
    # These three give the id that the class file's rows stand for. The last two may give IGNORED.
    other_names: Mapping[str, int] = field(default_factory=dict)  # of rows that are merged into an earlier one
    row_colours: Mapping[Colour, int] = field(default_factory=dict)
    value_ids: Mapping[int, int] = field(default_factory=dict)  # by the number in the data, if the rows have ids
    ignored_names: frozenset[str] = frozenset()  # of the rows that are no class
    warnings: tuple[str, ...] = ()
    origin: str | None = None  # the class file or dataset, for messages
    mask_coding: "MaskCoding | None" = None  # that of an earlier dataset, which is to be kept

    def __post_init__(self) -> None:
        check_class_count(len(self.names), self.origin or "The data")

    @property
    def remaps(self) -> bool:
        """Whether numbers in the data become other ids, as they do through a `train_id` column."""
        return any(id_ != value and (id_ != IGNORED or 0 <= value < 255) for value, id_ in self.value_ids.items())

    def colour_ids(self) -> Mapping[Colour, int]:
        """Returns the id of each listed colour. Of classes that share a colour, the first has it."""
        ids = {colour: id_ for id_, colour in reversed(list(enumerate(self.colours or ()))) if colour}
        return {**self.row_colours, **ids}


def check_class_count(count: int, origin: str) -> None:
    if count > MAX_CLASSES:
        raise DataError(
            f"{origin} is past the limit of {MAX_CLASSES:,} classes. Check that it names classes, or merge some."
        )


def name_of(class_id: int, classes: Sequence[str] | None) -> str:
    """Returns a class's name, or its id as text if it has none."""
    return (classes[class_id] if classes and 0 <= class_id < len(classes) else "") or str(class_id)


def names_in_order(names: Mapping[int, str]) -> tuple[str, ...] | None:
    """An id without a name, such as the 0 that detection label maps leave out, is named by its number."""
    if not names or min(names) < 0 or max(names) >= MAX_CLASSES:
        return None
    return tuple(names.get(number, str(number)) for number in range(max(names) + 1))


def class_name(text: str) -> str:
    """Returns a folder's name, spelled the same on every system. Undecodable bytes become escapes."""
    return nfc(text.encode(errors="surrogateescape").decode(errors="backslashreplace"))


def number_classes(
    names: Collection[str], table: ClassTable | None, numbers_are_ids: bool = False
) -> tuple[ClassTable, dict[str, int]]:
    """Returns the class table and the id of each name. Without a table, ids follow code-point order.

    A name or number that the table drops gets IGNORED.
    """
    ignored = {name.casefold() for name in table.ignored_names - {*table.names, *table.other_names}} if table else ()
    listed = {**table.other_names, **{name: id_ for id_, name in enumerate(table.names)}} if table else {}
    dropped = {name: IGNORED for name in names if name.casefold() in ignored and name not in listed}
    names = [name for name in names if name not in dropped]
    numbers = {name: whole_number(name) for name in names}
    ids = {name: number for name, number in numbers.items() if number is not None}
    all_numbers = len(ids) == len(numbers)
    if table is None and numbers_are_ids and all_numbers:
        count = max(ids.values(), default=-1) + 1
        if count > MAX_CLASSES:
            raise DataError(
                f"The label {count - 1} is past the limit of {MAX_CLASSES:,} classes. If such numbers are names, "
                f"list them in a file, one on each line, and pass it as {spell('classes')}."
            )
        return ClassTable(names=tuple(map(str, range(count)))), ids
    if table is None:
        return ClassTable(names=tuple(sorted(names))), {name: id_ for id_, name in enumerate(sorted(names))}
    known = {name.casefold(): id_ for name, id_ in listed.items()} | listed
    named = {name: known.get(name, known.get(name.casefold())) for name in names}
    if all_numbers and table.remaps and not all(map(str.isdigit, table.names)):
        named = {name: table.value_ids.get(number) for name, number in ids.items()}
    elif all_numbers and None in named.values() and not all(map(str.isdigit, table.names)):
        named = {name: id_ if id_ < len(table.names) else None for name, id_ in ids.items()}
    if missing := sorted(name for name, id_ in named.items() if id_ is None):
        raise DataError(
            f"{table.origin} lists {plural(len(table.names), 'class')} ({format_list(table.names, 4)}), and the data "
            f"also has {format_list(missing)}. Add them to a class file, or correct the labels."
        )
    return table, {name: id_ for name, id_ in named.items() if id_ is not None} | dropped
