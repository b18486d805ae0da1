"""Reads text tables as people save them, and writes tfrec's own."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.errors import DataError
from tfrec_cli.text import human_bytes

DELIMITERS = (",", "\t", ";", "|")
HEADER_WITHIN = 10  # rows, since titles may stand above it
_LONGEST_CELL = 2**31 - 1  # run lengths pass the default limit
BLANKS = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}  # what programs write into an empty cell
AS_TEXT, AS_FLOAT = ":text", ":float"  # either may end a name in --columns
FLOAT32_MAX = 3.4e38
MAX_TABLE_BYTES = 4_000_000_000

_FORMULA = re.compile(
    r"(?!-[\d.]+(e[-+]?\d+)?$)'*[=+\-@\t\r]"
)  # what a spreadsheet would run; a leading ' makes it text


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_table_bytes(path: str, most_bytes: int = MAX_TABLE_BYTES) -> bytes:
    if not fs.exists(path) or fs.is_dir(path):
        raise DataError(f"{fs.display_path(path)} is not a file. Check the path.")
    if fs.file_size(path) > most_bytes:
        raise DataError(f"{fs.display_path(path)} is past the limit of {human_bytes(most_bytes)} for such a file.")
    return fs.read_bytes(path)


def read_text(path: str, most_bytes: int = MAX_TABLE_BYTES) -> str:
    """Reads UTF-8, 16 or 32. Other bytes survive as in file names; `check_text` refuses them in class names."""
    data = read_table_bytes(path, most_bytes)
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise DataError(f"{fs.display_path(path)} is a workbook or an archive. Save the table as CSV UTF-8.")
    try:
        return data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeDecodeError as error:
        raise DataError(f"{fs.display_path(path)} is not a text file. Save it as UTF-8.") from error


def check_text(text: str, path: str, line: int) -> None:
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise DataError(f"{fs.display_path(path)}, line {line}: the text is not UTF-8. Save the file as UTF-8.")


def split_rows(text: str, delimiter: str, path: str) -> Iterator[Row]:
    """Yields the rows that hold anything, with cells trimmed."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [_unguard(cell.strip()) for cell in cells]
            if any(cells):
                yield Row(reader.line_num, cells)
    except csv.Error as error:
        raise DataError(f"{fs.display_path(path)}, line {reader.line_num}: {error}. Check its quotes.") from error


def _unguard(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def table_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns CSV in which no cell is a formula to a spreadsheet. `split_rows` gives the cells back."""
    out = io.StringIO()
    writer = csv.writer(out)
    for row in chain([header], rows):
        writer.writerow(["'" + cell if _FORMULA.match(cell) else cell for cell in map(str, row)])
    return out.getvalue()


def is_blank(cell: str) -> bool:
    return not cell or cell.casefold() in BLANKS


def heading(cell: str) -> str:
    """Returns a column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", cell).casefold()


def whole_number(cell: str) -> int | None:
    """Parses a whole number, also as spreadsheets and data frames write one: `3.0`, `3,00`, `1.2E+01`."""
    if found := re.fullmatch(r"\+?(\d{1,18})(?:[.,]0{1,2}|\.0{4,})?", cell):
        return int(found[1])
    if re.fullmatch(r"\d(\.\d+)?[eE]\+0\d", cell) and float(cell).is_integer():
        return int(float(cell))
    return None


def parse_number(cell: str) -> float | None:
    """Returns a finite number, also one with a decimal comma. `1,234` may be either, so it is none."""
    text = cell.replace("\u2212", "-")
    if re.fullmatch(r"[-+]?(\d+,(\d{1,2}|\d{4,})|0,\d+)([eE][-+]?\d+)?", text):
        text = text.replace(",", ".")
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text)
    return float(text) if is_number and math.isfinite(float(text)) else None


def value_cell(value: object) -> str:
    """Returns a cell that reads back as the same value and type. NaN is a blank."""
    return "" if value is None or value != value else str(value)


def column_named(header: Sequence[str], wanted: str | int) -> int | None:
    """Returns the column with this heading, spelled exactly or loosely, or else with this number from 1."""
    return header.index(wanted) if wanted and wanted in header else column_finder(header)(str(wanted))


def column_finder(header: Sequence[str]) -> Callable[[str], int | None]:
    """Returns `column_named` for one header, in which each further search takes constant time."""
    columns = list(enumerate(header))[::-1]
    exact = {name: column for column, name in columns if name}
    loose = {key: column for column, name in columns if (key := heading(name))}

    def find(wanted: str) -> int | None:
        numbered = int(wanted) - 1 if wanted.isdecimal() and 1 <= int(wanted) <= len(header) else None
        return exact.get(wanted, loose.get(heading(wanted), numbered))

    return find


def split_type(wanted: str) -> tuple[str, str]:
    """Returns an item of --columns as the column and its ending: AS_TEXT, AS_FLOAT or nothing."""
    ending = next((ending for ending in (AS_TEXT, AS_FLOAT) if wanted.endswith(ending)), "")
    return wanted.removesuffix(ending), ending


def list_item(text: str) -> str:
    """Returns `text` as one item of a list with commas, in quotes if it needs them."""
    return '"' + text.replace('"', '""') + '"' if "," in text or text.startswith('"') else text


def list_items(text: str) -> list[str]:
    """Splits a list with commas, and undoes `list_item`."""
    items = re.findall(r'\s*"((?:[^"]|"")*)"\s*(?=,|$)|([^,]+)', text)
    return [quoted.replace('""', '"') or plain.strip() for quoted, plain in items]
