"""Writes class tables, and label cells, so that they read back as the same ids."""

import re
from collections.abc import Callable, Iterable, Sequence

from tfrec_cli.classes.table import NO_LABEL, name_of
from tfrec_cli.csv_text import table_text
from tfrec_cli.images.header import Colour
from tfrec_cli.text import hex_colour

_PLAIN_NAME = re.compile(r"[^\W\d][\w -]*")  # any other name could be taken for an id, a colour or a list


def class_file_text(classes: Sequence[str], colours: Sequence[Colour] | None) -> str:
    """Returns one name on each line, or CSV if there are colours or a name such as `1 euro`."""
    names = [
        "".join(char if char.isprintable() else " " for char in name).strip() or str(number)
        for number, name in enumerate(classes)
    ]
    if colours and len(colours) >= len(names):
        return table_text(
            ("id", "name", "color"), zip(range(len(names)), names, map(hex_colour, colours), strict=False)
        )
    if all(name.isdecimal() or (_PLAIN_NAME.fullmatch(name) and not re.search(r" \d", name)) for name in names):
        return "".join(f"{name}\n" for name in names)
    return table_text(("id", "name"), enumerate(names))


def label_cells(classes: Sequence[str] | None, several: bool) -> Callable[[Iterable[int]], str]:
    """Returns the function that spells a sample's ids: by their names if a cell can hold those, else as numbers."""
    names = classes or ()
    plain = all(name and name == name.strip() and name.isprintable() for name in names)
    if not plain or len(set(names)) < len(names) or (several and any(";" in name for name in names)):
        names = ()
    return lambda ids: ";".join(name_of(id_, names) for id_ in ids if id_ != NO_LABEL)
