"""Reads a label table's shape: its separator, its header, and the column that names the images."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from tfrec_cli import fs
from tfrec_cli.csv_text import DELIMITERS, Row, heading, read_text, split_rows, whole_number
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.tables.index import FileIndex
from tfrec_cli.text import format_list, printable

SAMPLE_ROWS = 200
_PATH_NAMES = re.compile(r"(image|img|file|photo|picture)*(s|id|ids|code|name|names|path|paths)?|fname")
MASK_NAMES = re.compile(r"(mask|seg|segmentation|annotation)s?(path|file|filename|name)?")
_PATH_THEN_REST = re.compile(rf"(.*?\.(?:{'|'.join(IMAGE_EXTENSIONS)}))\s+(.*)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Table:
    path: str
    header: list[str] | None
    rows: list[Row]  # all of one length
    path_column: int

    def name_of(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else str(column + 1)


def _rows(text: str, delimiter: str, path: str) -> Iterator[Row]:
    if delimiter != " ":
        yield from split_rows(text, delimiter, path)
        return
    for number, line in enumerate(text.splitlines(), 1):
        line = line.strip()
        spaced = _PATH_THEN_REST.fullmatch(line)  # the path and the label may both hold spaces
        if line:
            yield Row(number, [cell.strip('"') for cell in (spaced.groups() if spaced else line.split())])


def read_table(path: str, index: FileIndex, inputs: Inputs) -> Table | None:
    """The separator and the path column are those that name the most images. None if none names any."""
    text, folder = read_text(path), fs.parent(path)
    start = text[: 1 << 20].rpartition("\n")[0] if len(text) > 1 << 20 else text
    best, best_score = None, (0, False, False, False, 0, False)
    for delimiter in (*DELIMITERS, " "):
        if delimiter not in start and delimiter != ",":
            continue
        rows = list(islice(_rows(start[:100_000], delimiter, path), SAMPLE_ROWS))
        for column in range(min(max((len(row.cells) for row in rows), default=0), 100)):
            cells = [row.cells[column] if column < len(row.cells) else "" for row in rows]
            named = {found[0] for cell in cells if (found := index.find(cell, folder))}
            titles = [heading(cell) for cell in cells[:10] if cell]
            chosen = inputs.path_column is not None and _is_named(inputs.path_column, column, titles)
            score = (
                chosen + bool(named),
                bool(named) and not any(map(MASK_NAMES.fullmatch, titles)),
                bool(named) and any(extension(cell) in IMAGE_EXTENSIONS for cell in cells),
                bool(named) and any(map(_PATH_NAMES.fullmatch, titles)),
                len(named),
                any(len(row.cells) > 1 for row in rows),
            )
            if named and score > best_score:
                best, best_score = (delimiter, column), score
    if best is None:
        return None
    table = _below_header(path, list(_rows(text, best[0], path)), best[1], index)
    if inputs.path_column is not None and find_column(table, inputs.path_column, "--path-column") != best[1]:
        raise DataError(
            f"{fs.display_path(path)}: the column {inputs.path_column} names no image. Check --path-column."
        )
    return table


def _is_named(option: str | int, column: int, titles: list[str]) -> bool:
    return (heading(str(option)) in titles[:3] and not str(option).isdigit()) or str(option) == str(column + 1)


def _below_header(path: str, rows: list[Row], column: int, index: FileIndex) -> Table:
    """Splits off the header and any title above it. A first row whose file is missing is still data."""

    def cell(row: Row) -> str:
        return row.cells[column] if column < len(row.cells) else ""

    def is_data(row: Row) -> bool:
        name = cell(row)
        return extension(name) in IMAGE_EXTENSIONS or name.isdigit() or bool(index.find(name, fs.parent(path)))

    first = next(position for position, row in enumerate(rows) if is_data(row))
    top = [row.cells for row in rows[:first]][-1:]  # joined tables repeat their header
    values = {value for row in rows[first : first + 5000] if row.cells not in top for value in row.cells if value}
    while first and cell(rows[first - 1]) and not values.isdisjoint(rows[first - 1].cells):
        first -= 1
    above = [row.cells for row in rows[:first] if not row.cells[0].startswith(("#", "sep=")) or any(row.cells[1:])]
    data = [row for row in rows[first:] if row.cells not in above[-1:] and (cell(row)[:1] != "#" or is_data(row))]
    width = max(len(row.cells) for row in data)
    header = above[-1] if above and (sum(map(bool, above[-1])) > 1 or width == 1) else None
    if header and (wide := next((row for row in data if any(row.cells[len(header) :])), None)):
        if not header[0].startswith("#"):
            raise DataError(
                f"{fs.display_path(path)}, line {wide.line}: this row has more cells than the header. "
                "Put quotes around a cell that holds the separator."
            )
        header = None  # a comment
    width = max(width, len(header or ()))
    for cells in (header or [""] * width, *(row.cells for row in data)):
        cells += [""] * (width - len(cells))
    return Table(path=path, header=header, rows=data, path_column=column)


def find_column(table: Table, wanted: str | int, option: str) -> int:
    """By its heading, or by its number from 1."""
    headings = [heading(cell) for cell in table.header or ()]
    width = len(table.rows[0].cells)
    if heading(str(wanted)) in headings:
        return headings.index(heading(str(wanted)))
    if 1 <= (whole_number(str(wanted)) or 0) <= width:
        return int(wanted) - 1
    names = format_list((table.name_of(column) for column in range(width)), 20)
    raise DataError(
        f"{fs.display_path(table.path)} has no column {printable(str(wanted))}. For {option}, it has {names}."
    )
