"""Reads the table columns that `--columns` stores beside the label."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfrec_cli import fs
from tfrec_cli.csv_text import (
    AS_FLOAT,
    AS_TEXT,
    FLOAT32_MAX,
    Row,
    check_text,
    column_finder,
    heading,
    is_blank,
    list_item,
    parse_number,
    split_type,
)
from tfrec_cli.dataset.layouts import column_name
from tfrec_cli.errors import DataError
from tfrec_cli.schema.feature import ColumnType
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.sources.tables.find import Tables
from tfrec_cli.sources.tables.read import Table, find_column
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
    read = tables.read_all(listing.inputs)
    if not read:
        raise DataError(
            f"{spell('columns')} needs a table, and none in {tables.tree.shown()} names its images. Pass "
            f"{spell('labels')}."
        )
    paths, added, headings = {sample.path for sample in listing.samples}, {}, dict[str, str]()
    # The tables that were read for their labels come first, and so decide.
    read.sort(key=lambda each: each.table.path not in listing.inputs)
    files = [each.images_among(paths) for each in read]
    finders = [column_finder(each.table.header or [""] * each.table.width) for each in read]
    answers = set(listing.answers)
    all_headings = {name for each in read for name in each.table.header or ()}
    for item in tables.inputs.columns:
        wanted, ending = (item, "") if item in all_headings else split_type(item)
        name, cells = "", dict[str, _Cell]()
        for table, images, find in zip((each.table for each in read), files, finders, strict=True):
            # test.csv may lack the column. A heading such as 2 is not also a number in the tables that lack it.
            column = find(wanted)
            if column is None or (wanted in all_headings and heading(table.name_of(column)) != heading(wanted)):
                continue
            name = name or table.name_of(column)
            listing.inputs.add(table.path)
            if ending != AS_TEXT:
                table.check_decimal_marks(column)
            for row, image in zip(table.rows, images, strict=True):
                if image in paths:
                    cells.setdefault(image, _Cell(row.cells[column], table, row))
        if not name:
            find_column(read[0].table, wanted, spell("columns"))  # raises, with the headings that it has
        key = column_name(name, listing.further)
        if headings.setdefault(key, name) != name:
            raise DataError(
                f"The columns {printable(headings[key])} and {printable(name)} of "
                f"{fs.display_path(read[0].table.path)} would be stored under one name. Rename one of them."
            )
        if key in answers:
            if ending == AS_FLOAT:
                for answered in (values for values in listing.distinct_values() if key in values):
                    answered[key] = _as_float32(answered[key])
            continue
        if lacking := paths - cells.keys():
            example = fs.display_path(min(lacking))
            listing.warnings.append(f"No row gives the {name} of {plural(len(lacking), 'image')}, such as {example}.")
        kind = _column_type(name, list(cells.values()), bool(lacking), ending)
        values = {path: _value(cell, kind) for path, cell in cells.items()}
        added[key] = {path: _as_float32(value) for path, value in values.items()} if ending == AS_FLOAT else values
        listing.columns[key], use = kind, listing.column_uses.get(name, "unused")
        listing.column_uses[name] = f"stored as {kind}" if use == "unused" else f"{use}, and stored as {kind}"
    blanks = {key: "" if kind == "text" else math.nan for key, kind in listing.columns.items()}
    listing.samples = [
        sample.replace(values={**sample.values, **{key: added[key].get(sample.path, blanks[key]) for key in added}})
        for sample in listing.samples
    ]


def _as_float32(number: str | float) -> float:
    return float(np.float32(number))


def _column_type(name: str, cells: Sequence[_Cell], has_blanks: bool, ending: str) -> ColumnType:
    if ending == AS_TEXT:
        return "text"
    filled = [cell for cell in cells if not is_blank(cell.text)]
    words = [cell for cell in filled if abs(_number(cell.text, math.inf)) > FLOAT32_MAX]
    are_words = words and (2 * len(words) >= len(filled) or len(words) > max(1, _STRAY_SHARE * len(filled)))
    if not ending and (are_words or any(_CODE.fullmatch(cell.text) for cell in filled)):
        return "text"
    if words:
        text, table, row = words[0]
        as_text = spell("columns", list_item(printable(name) + AS_TEXT))
        raise DataError(
            f"{table.where(row)}: {printable(text)!r} stands among numbers in the column {printable(name)}. Write it "
            f"as in 1234.5 or leave the cell empty, or pass {as_text} to store text."
        )
    if ending or not all(_INTEGER.fullmatch(cell.text) for cell in filled):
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
