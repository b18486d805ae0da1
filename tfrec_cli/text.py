"""Numbers, lists and users' text as they appear in messages."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from tfrec_cli.spelling import spell_json

_MOST_ROWS, _EXTREME_ROWS = 22, 6  # a longer class table shows only so many of its largest and of its smallest rows
_UNSAFE = {"Cc", "Cs", "Zl", "Zp"}  # controls, undecodable bytes and line breaks
_REORDERING = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """Returns `text` with everything that could steer a terminal, or fail to encode, written as an escape."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in _UNSAFE or char in _REORDERING else char for char in text
    )


def human_bytes(size: float) -> str:
    """Formats a size in powers of 1000, as `--shard-size` counts."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def plural(count: int, noun: str) -> str:
    """Formats a count with its noun: `1 mask`, `1,200 masks`, `3 classes`."""
    ending = "" if count == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{ending}"


def format_list(items: Iterable[object], most: int = 8) -> str:
    """Returns the first few items, comma-separated, and how many more there are."""
    shown = [printable(str(item)) for item in items]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def hex_colour(colour: Iterable[int]) -> str:
    """Returns `#rrggbb`, as class files, class names and pages write a colour."""
    return "#{:02x}{:02x}{:02x}".format(*colour)


def first_lines(lines: Sequence[str], most: int, whole: str = "") -> list[str]:
    """Returns the first lines, indented, and a line that counts the rest and says where the `whole` list is."""
    more = [f"and {len(lines) - most:,} more; {whole or spell_json()} lists all"] if len(lines) > most else []
    return [f"  {line}" for line in (*lines[:most], *more)]


def extreme_rows(totals: Sequence[int]) -> tuple[list[int], list[str]]:
    """Returns the rows of a class table that fit a screen, and a line that says so if they are not all."""
    if len(totals) <= _MOST_ROWS:
        return list(range(len(totals))), []
    by_size = sorted(range(len(totals)), key=lambda row: -totals[row])
    note = f"the {_EXTREME_ROWS} largest and the {_EXTREME_ROWS} smallest of {len(totals):,}; {spell_json()} lists all"
    return by_size[:_EXTREME_ROWS] + by_size[-_EXTREME_ROWS:], [note]


def table(rows: Sequence[Sequence[str]], align: str, widest: int = 64) -> list[str]:
    """Returns rows of text in columns. `align` has a < or a > for each column."""
    cells = [[_shortened(printable(cell), widest) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        space = " " * (width - _width(cell))
        return cell + space if side == "<" else space + cell

    return ["  ".join(map(padded, row, widths, align)).rstrip() for row in cells]


def _width(text: str) -> int:
    """Returns the columns that a terminal gives `text`."""
    return sum(0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _shortened(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    return next(text[:end] for end in range(width - 1, -1, -1) if _width(text[:end]) < width) + "…"


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def split_words(name: str) -> list[str]:
    """Returns a name's words in lower case: `image/fileName_2` gives image, file, name and 2."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", name)]


def warning_lines(warnings: Iterable[str]) -> list[str]:
    return [line for message in warnings for line in f"Warning: {message}".split("\n")]
