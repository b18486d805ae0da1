"""Reads a table's shape: its separator or sheet, its header, and the column that names the images."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from operator import itemgetter
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.csv_text import (
    DELIMITERS,
    HEADER_WITHIN,
    Row,
    column_named,
    heading,
    parse_number,
    read_text,
    split_rows,
)
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension
from tfrec_cli.sources.index import FileIndex, has_picture_ending
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.tables.json_lines import read_json_lines
from tfrec_cli.sources.tables.workbook import Workbook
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
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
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
    nested: tuple[str, ...] = ()  # the keys of JSON Lines that are left out, since no cell holds their values

    @property
    def width(self) -> int:
        return len(self.rows[0].cells)

    def name_of(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else str(column + 1)

    def cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]

    def check_decimal_marks(self, column: int) -> None:
        """Raises for a number such as 1.400 in a column with decimal commas, where it may mean 1400."""
        doubtful = next((row for row in self.rows if _THOUSANDS.fullmatch(row.cells[column])), None)
        if doubtful and any("," in cell and parse_number(cell) is not None for cell in self.cells(column)):
            raise DataError(
                f"{self.where(doubtful)}: {doubtful.cells[column]} stands among numbers with decimal commas in the "
                f"column {printable(self.name_of(column))}. Write it without a separator of thousands, or with a comma."
            )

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
    """Reads a text table, JSON Lines or a workbook. Returns None if no column names any image.

    Unless the table is `surely` about the images, it must name enough of them.
    """
    table = CELL_READERS.get(extension(path), _text_table)(path, index, inputs, surely)
    wanted = inputs.path_column
    if table and wanted is not None and find_column(table, wanted, spell("path_column")) != table.path_column:
        raise DataError(f"{fs.display_path(path)}: the column {wanted} names no image. Check {spell('path_column')}.")
    return table


def _text_table(path: str, index: FileIndex, inputs: Inputs, surely: bool) -> Table | None:
    """Takes the separator and the path column that name the most images."""
    text = read_text(path)
    start = "".join(islice(io.StringIO(text[:_SAMPLE_CHARACTERS], newline=""), SAMPLE_ROWS))
    tops = {each: list(_rows(start, each, path)) for each in (*DELIMITERS, " ") if each in start or each == ","}
    bests = {each: best for each, rows in tops.items() if (best := _path_column(rows, path, index, inputs))}
    if not bests:
        return None
    delimiter = max(bests, key=lambda each: bests[each][0])
    score, column = bests[delimiter]
    is_prose = delimiter == " " and score.images == 1 and column > 1
    if not surely and (is_prose or not _names_the_images(tops[delimiter], column, text.count("\n") + 1, path, index)):
        return None
    columns_wanted = any(name.isdigit() for name in inputs.label_column)
    table = _below_header(path, list(_rows(text, delimiter, path, columns_wanted)), column, index)
    _check_quotes(table, delimiter, index)
    return table


def _json_table(path: str, index: FileIndex, inputs: Inputs, surely: bool) -> Table | None:
    text = read_text(path)
    start = read_json_lines(text, path, SAMPLE_ROWS)
    top = [Row(0, start.header), *start.rows]
    best = _path_column(top, path, index, inputs) if start.rows else None
    if not best and start.damage and surely:
        raise start.damage
    if not best or not (surely or _names_the_images(top, best[1], text.count("\n") + 1, path, index)):
        return None
    header, rows, nested, damage = read_json_lines(text, path)
    if damage:
        raise damage
    if (key := start.header[best[1]]) in nested:
        raise DataError(f"{fs.display_path(path)}: some values of {printable(key)} are nested. Give each a file name.")
    return Table(path=path, header=header, rows=rows, path_column=header.index(key), nested=nested)


def _workbook_table(path: str, index: FileIndex, inputs: Inputs, surely: bool) -> Table | None:
    """Takes the sheet that names the images. Beside it, one that only mentions a few does not count."""
    book = Workbook(path)
    bests = {sheet: _path_column(book.rows(sheet, SAMPLE_ROWS), path, index, inputs) for sheet in book.sheets}
    found = {sheet: (book.rows(sheet), best[1]) for sheet, best in bests.items() if best}
    sheets = [
        sheet
        for sheet, (rows, column) in found.items()
        if _names_the_images(rows[:SAMPLE_ROWS], column, len(rows), path, index)
    ]
    if not (sheets := sheets or list(found if surely else ())):
        return None
    if len(sheets) > 1:
        raise DataError(
            f"Several sheets of {fs.display_path(path)} name the images: {format_list(map(printable, sheets))}. "
            "Keep one, or save each as a file of its own, such as train.csv and val.csv."
        )
    rows, column = found[sheets[0]]
    width = max(len(row.cells) for row in rows)
    rows = [Row(line, cells + [""] * (width - len(cells))) for line, cells in rows]
    table = _below_header(path, rows, column, index)
    if not all(all(row.cells) for row in table.rows):
        book.check_formulas(sheets[0])
    return table


CELL_READERS = {"jsonl": _json_table, "ndjson": _json_table, "xlsx": _workbook_table}  # by ending


def _path_column(rows: list[Row], path: str, index: FileIndex, inputs: Inputs) -> tuple[_Score, int] | None:
    """Returns the column of these first rows that best names the images, if any names one."""
    width, scores = max((len(row.cells) for row in rows), default=0), {}
    for column in (column for column in range(width) if column < _MOST_TRIED_COLUMNS or column == width - 1):
        cells = [row.cells[column] if column < len(row.cells) else "" for row in rows]
        if named := {
            name for cell in set(cells) if len(cell) < _LONGEST_PATH and (name := index.known_name(cell, path))
        }:
            titles = [heading(cell) for cell in cells[:HEADER_WITHIN] if cell]
            scores[column] = _Score(
                is_chosen=inputs.path_column is not None and _is_named(inputs.path_column, column, titles),
                is_no_mask=not any(map(MASK_NAMES.fullmatch, titles)),
                has_endings=any(map(has_picture_ending, cells)),
                has_path_heading=any(map(_PATH_NAMES.fullmatch, titles))
                and 2 * len(named) >= len(set(cells)) - len(titles),
                images=len(named),
                has_columns=width > 1,
            )
    return max(((score, column) for column, score in scores.items()), key=itemgetter(0), default=None)


def _names_the_images(top: list[Row], column: int, rows: int, path: str, index: FileIndex) -> bool:
    """Tells a table of these images, by its first rows, from a text that happens to hold some of their numbers."""
    cells = [row.cells[column] for row in top if column < len(row.cells)]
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
