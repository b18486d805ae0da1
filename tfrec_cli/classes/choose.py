"""Renumbers classes so that only the chosen ones remain."""

from collections.abc import Sequence
from typing import TypeVar

from tfrec_cli.errors import DataError
from tfrec_cli.spelling import option_name
from tfrec_cli.text import format_list, nfc, printable

Item = TypeVar("Item")

_MOST_LISTED = 100  # classes in an error


def chosen_ids(classes: Sequence[str], wanted: Sequence[str]) -> dict[int, int]:
    """Returns the new id of each class that stays, by its old id and in the order of `wanted`. With none, all stay.

    A number is an id unless a class has it as its name.
    """
    kept: list[int] = []
    for name in map(nfc, wanted):
        ids = [id_ for id_, other in enumerate(classes) if other == name]
        if not ids and not (name.isdecimal() and int(name) < len(classes)):
            raise DataError(
                f"{option_name('only_class')}: there is no class {printable(repr(name))}. "
                f"Choose from: {format_list(classes, _MOST_LISTED)}"
            )
        kept += ids or [int(name)]
    return {old: new for new, old in enumerate(dict.fromkeys(kept or range(len(classes))))}


def of_chosen(items: Sequence[Item], ids: dict[int, int]) -> list[Item]:
    """Returns the names or colours of the classes that stay, in their new order."""
    return [items[old] for old in ids]
