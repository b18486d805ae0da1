"""Numbers, lists and users' text as they appear in messages."""

import unicodedata
from collections.abc import Iterable

_UNSAFE = {"Cc", "Cs", "Zl", "Zp"}  # controls, undecodable bytes and line breaks
_REORDERING = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """`text` with everything that could steer a terminal, or fail to encode, written as an escape."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _UNSAFE or char in _REORDERING else char for char in text
    )


def human_bytes(size: float) -> str:
    """A size in powers of 1000, as `--shard-size` counts."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def plural(count: int, noun: str) -> str:
    """`1 mask`, `1,200 masks`, `3 classes`."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{ending}"


def format_list(items: Iterable[object], most: int = 8) -> str:
    """The first few items, comma-separated, and how many more there are."""
    shown = [printable(str(item)) for item in items]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def hex_colour(colour: Iterable[int]) -> str:
    """`#rrggbb`, as class files, class names and pages write a colour."""
    return "#{:02x}{:02x}{:02x}".format(*colour)
