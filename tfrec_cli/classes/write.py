"""Writes class tables so that they read back as the same ids."""

import re
from collections.abc import Sequence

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
