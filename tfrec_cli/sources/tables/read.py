"""Reads a table's shape: its separator, its header, and the column that names the images."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.csv_text import DELIMITERS, HEADER_WITHIN, Row, column_named, heading, read_text, split_rows
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import IMAGE_EXTENSIONS
from tfrec_cli.sources.index import FileIndex, has_picture_ending
from tfrec_cli.sources.options import Inputs
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, printable

SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 4_000_000
_MOST_TRIED_COLUMNS = 100  # for the one that names the images; the last is tried too
_LONGEST_PATH = 4096
_ENOUGH_NAMES = 10  # among the first rows, of a table that also lists images which are not here
_LEAST_ROW_SHARE = 0.05  # of the images, for a table whose names are just numbers
_ROWS_COMPARED = 5000
_RETINANET = ("path", "xmin", "ymin", "xmax", "ymax", "class")
_PATH_NAMES = re.compile(
    r"(image|img|file|photo|picture)*(s|id|ids|code|name|names|path|paths)?|fname|frame|image(id)?(classid|label)"
)
MASK_NAMES = re.compile(
    r"(mask|seg|segmentation|annotation|gt|groundtruth)s?(path|file|filename|name)?|labels?(path|file)"
)
_PATH_THEN_REST = re.compile(rf"(.*?\.(?:{'|'.join(IMAGE_EXTENSIONS)}))\s+(.*)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Table:
    path: str
    header: list[str] | None
    rows: list[Row]  # all of one length
    path_column: int

    @property
    def width(self) -> int:
        return len(self.rows[0].cells)

    def name_of(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else str(column + 1)

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def where(self, row: Row) -> str:
        return f"{fs.display_path(self.path)}, line {row.line}"


class _Score(NamedTuple):
    """How well a column names the images. Earlier fields count first."""

    is_chosen: bool
    is_no_mask: bool
    has_endings: bool
    has_path_heading: bool
    images: int
    has_columns: bool


def _rows(text: str, delimiter: str, path: str, columns_wanted: bool = False) -> Iterator[Row]:
    if delimiter != " ":
        yield from split_rows(text, delimiter, path)
        return
    for number, line in enumerate(text.splitlines(), 1):
        # The path and the label may both hold single spaces. Wider gaps part columns.
        if spaced := _PATH_THEN_REST.fullmatch(line := line.strip()):
            cells = [spaced[1], *re.split(r"\s+" if columns_wanted else r"\s{2,}", spaced[2])]
        else:
            cells = line.split()
        if cells:
            yield Row(number, [cell.strip('"') for cell in cells])


def read_table(path: str, index: FileIndex, inputs: Inputs, surely: bool) -> Table | None:
    """Takes the separator and the path column that name the most images. Returns None if none names any.

    Unless the table is `surely` about the images, it must name enough of them.
    """
    text = read_text(path)
    start = "".join(islice(io.StringIO(text[:_SAMPLE_CHARACTERS], newline=""), SAMPLE_ROWS))
    scores = {}
    for delimiter in (each for each in (*DELIMITERS, " ") if each in start or each == ","):
        rows = list(_rows(start, delimiter, path))
        width = max((len(row.cells) for row in rows), default=0)
        for column in (column for column in range(width) if column < _MOST_TRIED_COLUMNS or column == width - 1):
            cells = [row.cells[column] if column < len(row.cells) else "" for row in rows]
            if named := {
                name for cell in set(cells) if len(cell) < _LONGEST_PATH and (name := index.known_name(cell, path))
            }:
                titles = [heading(cell) for cell in cells[:HEADER_WITHIN] if cell]
                scores[delimiter, column] = _Score(
                    is_chosen=inputs.path_column is not None and _is_named(inputs.path_column, column, titles),
                    is_no_mask=not any(map(MASK_NAMES.fullmatch, titles)),
                    has_endings=any(map(has_picture_ending, cells)),
                    has_path_heading=any(map(_PATH_NAMES.fullmatch, titles))
                    and 2 * len(named) >= len(set(cells)) - len(titles),
                    images=len(named),
                    has_columns=width > 1,
                )
    if not scores:
        return None
    delimiter, column = max(scores, key=scores.__getitem__)
    cells = [row.cells[column] for row in _rows(start, delimiter, path) if column < len(row.cells)]
    is_prose = delimiter == " " and scores[delimiter, column].images == 1 and column > 1
    if not surely and (is_prose or not _names_the_images(cells, text.count("\n") + 1, path, index)):
        return None
    columns_wanted = any(name.isdigit() for name in inputs.label_column)
    table = _below_header(path, list(_rows(text, delimiter, path, columns_wanted)), column, index)
    _check_quotes(table, delimiter, index)
    if inputs.path_column is not None and find_column(table, inputs.path_column, spell("path_column")) != column:
        raise DataError(
            f"{fs.display_path(path)}: the column {inputs.path_column} names no image. Check {spell('path_column')}."
        )
    return table


def _names_the_images(cells: list[str], rows: int, path: str, index: FileIndex) -> bool:
    """Tells a table of these images, by its first cells, from a text that happens to hold some of their numbers."""
    hits = {cell for cell in cells if index.known_name(cell, path)}
    is_half = len(hits) >= min(len(set(cells)) - 1, index.tree.count) / 2
    if not all(map(str.isdigit, hits)):
        return is_half or len(hits) >= _ENOUGH_NAMES
    is_key = 2 * len(hits) >= len(cells) - 1 or not cells[0].isdigit()
    return is_half and is_key and rows >= _LEAST_ROW_SHARE * index.tree.count


def _check_quotes(table: Table, delimiter: str, index: FileIndex) -> None:
    """A quote that is never closed makes the rows after it a part of one cell."""
    for before, row in pairwise([Row(0, []), *table.rows]):
        for cell in row.cells if row.line > before.line + 1 else ():
            later = [line.split(delimiter) for line in cell.splitlines()[1:]]
            names = (cells[table.path_column].strip(' "') for cells in later if len(cells) > max(1, table.path_column))
            if any(index.candidates(name, table.path) for name in names):
                line = row.line - sum(len(text.splitlines()) - 1 for text in row.cells if text)
                raise DataError(
                    f"{table.where(Row(line, []))}: a quote opens here, and takes the rows below it into one cell. "
                    'Close it, or write it twice ("").'
                )


def _is_named(option: str | int, column: int, titles: list[str]) -> bool:
    return (heading(str(option)) in titles[:3] and not str(option).isdigit()) or str(option) == str(column + 1)


def _below_header(path: str, rows: list[Row], column: int, index: FileIndex) -> Table:
    """Splits off the header and any title above it. A first row whose file is missing is still data."""

    def cell(row: Row) -> str:
        return row.cells[column] if column < len(row.cells) else ""

    def is_data(row: Row) -> bool:
        name = cell(row)
        return has_picture_ending(name) or name.isdigit() or bool(index.known_name(name, path))

    first = next(position for position, row in enumerate(rows) if is_data(row))
    top = [row.cells for row in rows[:first]][-1:]  # joined tables repeat their header
    values = {
        pair for row in rows[first : first + _ROWS_COMPARED] if row.cells not in top for pair in enumerate(row.cells)
    }

    def is_lost_row(row: Row) -> bool:
        others = [(at, value) for at, value in enumerate(row.cells) if value and at != column]
        return (
            bool(cell(row) and others) and not _PATH_NAMES.fullmatch(heading(cell(row))) and values.issuperset(others)
        )

    while first and is_lost_row(rows[first - 1]):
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
    return Table(path=path, header=header or _implied_header(data), rows=data, path_column=column)


def _implied_header(rows: list[Row]) -> list[str] | None:
    """Returns the headings of RetinaNet's tables, which have none, if the first row with a box fits them."""
    cells = next((row.cells for row in rows if any(row.cells[1:])), [])
    if len(cells) != len(_RETINANET) or not has_picture_ending(cells[0]) or not any(map(str.isalpha, cells[5])):
        return None
    corners = [float(cell) for cell in cells[1:5] if re.fullmatch(r"\d+(\.\d*)?", cell)]
    return list(_RETINANET) if len(corners) == 4 and corners[0] < corners[2] and corners[1] < corners[3] else None


def find_column(table: Table, wanted: str | int, option: str) -> int:
    """Returns a column, given by its heading or by its number from 1."""
    if (column := column_named(table.header or [""] * table.width, wanted)) is not None:
        return column
    names = format_list(map(table.name_of, range(table.width)), 20)
    raise DataError(
        f"{fs.display_path(table.path)} has no column {printable(str(wanted))}. For {option}, it has {names}."
    )
