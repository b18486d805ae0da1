"""Reads the rows of label tables as samples."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.csv_text import FLOAT32_MAX, Row, check_text, is_blank, parse_number
from tfrec_cli.dataset.layouts import column_name
from tfrec_cli.errors import DataError, Unproved, Way
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.samples import BadFile, Sample, SourceListing
from tfrec_cli.sources.tables.columns import flag_of
from tfrec_cli.sources.tables.find import ReadTable
from tfrec_cli.sources.tables.labels import SINGLE, find_separator, split_cell
from tfrec_cli.sources.tables.read import Table
from tfrec_cli.sources.tables.write import ID_COLUMN, listed_classes
from tfrec_cli.sources.words import named_split
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, nfc, plural, printable

_MOST_NAMED_ROWS = 3


class _Entry(NamedTuple):
    sample: Sample
    table: Table
    line: int


def table_samples(tables: list[ReadTable], inputs: Inputs, classes: ClassTable | None) -> SourceListing:
    """Returns the samples of one table, or of one table for each part of the source."""
    where, first, columns = (
        format_list(fs.display_path(read.path) for read in tables),
        tables[0].table,
        tables[0].columns,
    )
    listing = SourceListing(
        root=tables[0].index.tree.root, layout=f"images listed in {where}", pictures=("image", *columns.pictures)
    )
    listing.way = Way("", {"labels": where} if len(tables) == 1 else {"task": inputs.task or "classification"})
    names = [first.name_of(column) for column in columns.labels]
    separator = SINGLE
    if inputs.task == "regression":
        listing.answers = tuple(column_name(name, inputs.with_) for name in names)
    elif names:
        listing.labelled, listing.label_column = True, f"{where}, column {format_list(names, 3)}"
        listing.label_heading = names[0]
        if len(names) > 1 and classes is None:
            listing.classes = ClassTable(names=tuple(sorted(map(nfc, names))))
        elif (listed := listed_classes(first)) is not None:
            listing.classes, listing.multilabel = listed
            separator = ";" if listing.multilabel else SINGLE
        elif len(names) == 1:
            cells = {cell for read in tables for cell in read.table.cells(read.columns.labels[0])} - {""}
            separator = inputs.label_separator or find_separator(cells, names[0], classes, where, inputs.task)
    entries: dict[str, _Entry] = {}
    for read in tables:
        listing.inputs.add(read.path)
        listing.column_uses |= read.columns.uses(read.table, "answer" if listing.answers else "label")
        for entry in _TableReader(read, separator, listing).entries(by_name=len(tables) > 1):
            path = entry.sample.path
            entries[path] = _merged(entries[path], entry, separator) if path in entries else entry
    if listing.classes and ID_COLUMN in listing.column_uses:
        listing.column_uses[ID_COLUMN] = "label"
    listing.samples = [entries[path].sample for path in sorted(entries)]
    if listing.answers:
        _refuse_blank_answers(listing, entries)
    several = any(len(sample.values.get("label", ())) > 1 for sample in listing.samples)
    listing.multilabel = listing.labelled and (separator != SINGLE or several or bool(inputs.label_column[1:]))
    return listing


def _refuse_blank_answers(listing: SourceListing, entries: dict[str, _Entry]) -> None:
    """A split with no answer at all is unlabelled. In others, a blank makes a bad row."""
    answered = {sample.split for sample in listing.samples if sample.values}
    blank = {path: each for path, each in entries.items() if not each.sample.values and each.sample.split in answered}
    listing.samples = [sample for sample in listing.samples if sample.path not in blank]
    for path, (_, table, line) in blank.items():
        listing.bad.append(BadFile(path, f"it has no answer: a cell is blank in {table.where(Row(line, []))}"))
    listing.unanswered += len(blank)


class _TableReader:
    def __init__(self, read: ReadTable, separator: str, listing: SourceListing) -> None:
        self.read, self.table, self.columns, self.separator, self.listing = (
            read,
            read.table,
            read.columns,
            separator,
            listing,
        )
        self._labels: dict[tuple[str, ...], dict[str, Any]] = {}
        self._blanks = 0

    def entries(self, by_name: bool) -> Iterator[_Entry]:
        """Yields each row whose files are found. With `by_name`, a table called val.csv gives its rows that split."""
        read, table, columns = self.read, self.table, self.columns
        others = {name: read.files_in(column, answers=True) for name, column in columns.pictures.items()}
        for column in columns.labels if self.listing.answers else ():
            table.check_decimal_marks(column)
        named = named_split(table.path) if by_name else ""
        self.listing.omitted.update(
            path for column in columns.files for found in read.files_in(column) for path in found
        )
        for at, row in enumerate(table.rows):
            path = self._file(row, table.path_column, read.images[at])
            files = {
                name: self._file(row, column, others[name][at])
                for name, column in columns.pictures.items()
                if row.cells[column]
            }
            if path and None not in files.values():
                values = self._answers(row) if self.listing.answers else self._label(row)
                split = read.splits[at] or named or read.index.tree.split_of(path)
                yield _Entry(Sample(path, split, values | files if files else values), table, row.line)
        if self._blanks:
            self.listing.notes.append(
                f"{plural(self._blanks, 'blank label cell')} in {fs.display_path(table.path)} count as 0."
            )

    def _file(self, row: Row, column: int, paths: list[str]) -> str | None:
        if len(paths) == 1:
            return paths[0]
        check_text(cell := row.cells[column], self.table.path, row.line)
        several = format_list(fs.relative(path, self.listing.root) for path in paths[:_MOST_NAMED_ROWS])
        reason = f"may be {several}" if paths else "is not among the images"
        self.listing.bad.append(
            BadFile(self.table.path, f"line {row.line}: {printable(cell) or 'an empty name'} {reason}")
        )
        return None

    def _answers(self, row: Row) -> dict[str, Any]:
        """Returns no answer if one is blank."""
        cells = {column: row.cells[column] for column in self.columns.labels}
        numbers = [parse_number(cell) for cell in cells.values()]
        for (column, cell), number in zip(cells.items(), numbers, strict=True):
            if abs(number or 0) > FLOAT32_MAX or (number is None and not is_blank(cell)):
                raise DataError(
                    f"{self.table.where(row)}: {printable(cell)!r} in the column "
                    f"{printable(self.table.name_of(column))} is not a number that tfrec can store. "
                    "Write it as in 1234.5, or leave the cell empty."
                )
        return {} if None in numbers else dict(zip(self.listing.answers, numbers, strict=True))

    def _label(self, row: Row) -> dict[str, Any]:
        cells = tuple(row.cells[column] for column in self.columns.labels)
        self._blanks += cells.count("") if len(cells) > 1 and any(cells) else 0
        if cells not in self._labels:
            names = split_cell(cells[0], self.separator) if len(cells) == 1 else self._flagged(row)
            check_text("".join(names), self.table.path, row.line)
            if any(re.search(r"[\r\n]", name) for name in names):
                raise DataError(f"{self.table.where(row)}: a label runs over several lines. Check the quotes above.")
            self._labels[cells] = {"label": tuple(sorted(set(map(nfc, names))))} if names else {}
        return self._labels[cells]

    def _flagged(self, row: Row) -> list[str]:
        flags = {self.table.name_of(column): row.cells[column] for column in self.columns.labels if row.cells[column]}
        for name, cell in flags.items():
            if flag_of(cell) not in (0, 1):
                raise DataError(
                    f"{self.table.where(row)}: the column {printable(name)} has {printable(cell)}, and several "
                    "label columns must hold 0, 1 or nothing. Decide which it is, or pass "
                    f"{spell('task', 'regression')} to keep the numbers."
                )
        return [name for name, cell in flags.items() if flag_of(cell)]


def _merged(first: _Entry, second: _Entry, separator: str) -> _Entry:
    """Returns one entry for an image that has two rows."""
    ours, theirs = first.sample, second.sample
    lines = f"{first.table.where(Row(first.line, []))} and {second.table.where(Row(second.line, []))}"
    if first.table is second.table:
        lines = f"{fs.display_path(first.table.path)}: lines {first.line} and {second.line}"
    if ours.split != theirs.split:  # joining the splits refuses this
        return first
    same_files = {**ours.values, "label": ()} == {**theirs.values, "label": ()}
    if ours.values != theirs.values and (separator == SINGLE or not same_files):
        raise Unproved(
            f"{lines} say different things of {fs.display_path(ours.path)}. Remove one.",
            Way("", {"label_separator": ";"}),
        )
    names = {*ours.values.get("label", ()), *theirs.values.get("label", ())}
    values = {**ours.values, "label": tuple(sorted(names))} if names else ours.values
    return first._replace(sample=ours.replace(values=values))
