"""Reads the table columns that `--columns` stores beside the label."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.csv_text import AS_TEXT, FLOAT32_MAX, Row, check_text, is_blank, parse_number
from tfrec_cli.dataset.layouts import column_name
from tfrec_cli.errors import DataError
from tfrec_cli.schema.feature import ColumnType
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.sources.tables.find import Tables
from tfrec_cli.sources.tables.read import Table, find_column
from tfrec_cli.sources.tables.samples import row_files
from tfrec_cli.spelling import spell
from tfrec_cli.text import plural, printable

_INTEGER = re.compile(r"[-+]?\d{1,18}")
_CODE = re.compile(r"0\d+|\d{19,}")  # digits that would not survive as a number
_EXACT_FLOATS = 2**24
_STRAY_SHARE = 0.1  # of a column's cells; more text than this makes it a column of text


class _Cell(NamedTuple):
    text: str
    table: Table
    row: Row


def add_columns(listing: SourceListing, tables: Tables) -> None:
    """Gives each sample its cells, from whichever tables name its image. Without a row they are blank."""
    read = [each for each in (tables.given, *tables.nearby) if each]
    if not read:
        raise DataError(
            f"{spell('columns')} needs a table, and none in {tables.tree.shown()} names its images. Pass "
            f"{spell('labels')}."
        )
    paths, added = {sample.path for sample in listing.samples}, {}
    # The tables that were read for their labels come first, and so decide.
    read.sort(key=lambda each: each.table.path not in listing.inputs)
    files = [row_files(table, columns, tables.index)[1] for table, columns in read]
    for wanted in tables.inputs.columns:
        name, cells, errors = "", dict[str, _Cell](), []
        for (table, _), found in zip(read, files, strict=True):
            try:
                column = find_column(table, wanted.removesuffix(AS_TEXT), spell("columns"))
            except DataError as error:  # test.csv may lack it
                errors.append(error)
                continue
            name = name or table.name_of(column)
            listing.inputs.add(table.path)
            for row, own in zip(table.rows, found, strict=True):
                if len(own) == 1 and own[0] in paths:
                    cells.setdefault(own[0], _Cell(row.cells[column], table, row))
        if not name:
            raise errors[0]
        if (key := column_name(name, listing.further)) in listing.answers:
            continue
        if lacking := paths - cells.keys():
            example = fs.display_path(min(lacking))
            listing.warnings.append(f"No row gives the {name} of {plural(len(lacking), 'image')}, such as {example}.")
        kind = "text" if wanted.endswith(AS_TEXT) else _column_type(name, list(cells.values()), bool(lacking))
        added[key] = {path: _value(cell, kind) for path, cell in cells.items()}
        listing.columns[key], use = kind, listing.column_uses.get(name, "unused")
        listing.column_uses[name] = f"stored as {kind}" if use == "unused" else f"{use}, and stored as {kind}"
    blanks = {key: "" if kind == "text" else math.nan for key, kind in listing.columns.items()}
    listing.samples = [
        each.replace(values={**each.values, **{key: own.get(each.path, blanks[key]) for key, own in added.items()}})
        for each in listing.samples
    ]


def _column_type(name: str, cells: Sequence[_Cell], has_blanks: bool) -> ColumnType:
    filled = [cell for cell in cells if not is_blank(cell.text)]
    words = [cell for cell in filled if abs(_number(cell.text, math.inf)) > FLOAT32_MAX]
    if any(_CODE.fullmatch(cell.text) for cell in filled) or (words and 2 * len(words) >= len(filled)):
        return "text"
    if len(words) > max(1, _STRAY_SHARE * len(filled)):
        return "text"
    if words:
        text, table, row = words[0]
        raise DataError(
            f"{table.where(row)}: {printable(text)!r} stands among numbers in the column {printable(name)}. Write it "
            f"as in 1234.5 or leave the cell empty, or pass {spell('columns', printable(name) + AS_TEXT)} to store "
            "text."
        )
    if not all(_INTEGER.fullmatch(cell.text) for cell in filled):
        return "float"
    if not has_blanks and len(filled) == len(cells):
        return "int64"
    return "float" if all(abs(int(cell.text)) <= _EXACT_FLOATS for cell in filled) else "text"


def _number(text: str, otherwise: float) -> float:
    number = parse_number(text)
    return otherwise if number is None else number


def _value(cell: _Cell, kind: ColumnType) -> str | float:
    if kind == "text":
        check_text(cell.text, cell.table.path, cell.row.line)
        return cell.text
    return int(cell.text) if kind == "int64" else _number(cell.text, math.nan)
