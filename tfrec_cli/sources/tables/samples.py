"""Label tables as samples."""

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.csv_text import Row, check_text, heading, whole_number
from tfrec_cli.dataset.names import check_split_name
from tfrec_cli.dataset.splits import SPLITS
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import stem
from tfrec_cli.schema.label import Label
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.samples import DEFAULT_SPLIT, BadFile, Sample, SourceListing
from tfrec_cli.sources.tables.columns import Columns
from tfrec_cli.sources.tables.index import FileIndex
from tfrec_cli.sources.tables.labels import SINGLE, find_separator, number_labels, split_cell
from tfrec_cli.sources.tables.read import Table
from tfrec_cli.sources.words import split_in
from tfrec_cli.text import format_list, nfc, printable


class _Entry(NamedTuple):
    sample: Sample
    labels: frozenset[str]
    line: int


def table_samples(
    tables: list[tuple[Table, Columns]], index: FileIndex, inputs: Inputs, classes: ClassTable | None
) -> SourceListing:
    """The samples of one table, or of one table for each split."""
    where = format_list(fs.display_path(table.path) for table, _ in tables)
    first, columns = tables[0]
    cells = {row.cells[c.labels[0]] for table, c in tables if len(c.labels) == 1 for row in table.rows} - {""}
    title = heading(first.name_of(columns.labels[0])) if columns.labels else ""
    separator = inputs.label_separator or find_separator(cells, title, classes, where)
    found = SourceListing(
        root=index.tree.root,
        pictures=("image", *columns.pictures),
        layout=f"images listed in {where}",
    )
    found.inputs.update(table.path for table, _ in tables)
    entries: dict[str, _Entry] = {}
    for table, own in tables:
        _TableReader(table, own, index, separator, found.bad).add_to(entries, by_name=len(tables) > 1)
    if columns.pictures or not columns.labels:
        _add_samples(found, [(e.sample, found.task == "unlabelled" or bool(e.sample.values)) for e in entries.values()])
        return found
    names = {name for entry in entries.values() for name in entry.labels}
    if len(columns.labels) > 1 and classes is None:
        classes = ClassTable(names=tuple(sorted(nfc(first.name_of(column)) for column in columns.labels)))
    found.classes, ids = number_labels(names, classes, where)
    multilabel = separator != SINGLE or any(len(entry.labels) > 1 for entry in entries.values())
    labelled = {entry.sample.split for entry in entries.values() if entry.labels}
    if multilabel:
        found.multilabel = True

    @cache
    def values(names: frozenset[str]) -> dict[str, Label]:
        own = tuple(sorted({ids[name] for name in names}))
        return {"label": own if multilabel or not own else own[0]}

    samples = [(e.sample._replace(values=values(e.labels)), e.labels) for e in entries.values()]
    _add_samples(found, [(sample, sample.split in labelled if multilabel else bool(own)) for sample, own in samples])
    return found


def _add_samples(found: SourceListing, samples: list[tuple[Sample, bool]]) -> None:
    """Adds the samples that are marked as annotated. A test split with no such sample is left out."""
    complete = Counter(sample.split for sample, whole in samples if whole)
    what = {"segmentation": "mask", "image_to_image": "target"}.get(found.task, "label")
    left_out = 0
    for sample, whole in sorted(samples, key=lambda pair: pair[0].path):
        if whole:
            found.samples.append(sample)
        elif sample.split == "test" and not complete["test"]:
            left_out += 1
        else:
            found.bad.append(BadFile(sample.path, f"its row has no {what}"))
    found.leave_out_test(left_out, f"{what}s")


class _TableReader:
    def __init__(self, table: Table, columns: Columns, index: FileIndex, separator: str, bad: list[BadFile]) -> None:
        self.table, self.columns, self.index, self.separator, self.bad = table, columns, index, separator, bad
        self.folder = fs.parent(table.path)
        self.name = printable(fs.base_name(table.path))
        self.named_split = split_in(stem(self.name))[0]
        self._labels: dict[tuple[str, ...], frozenset[str]] = {}

    def add_to(self, entries: dict[str, _Entry], by_name: bool) -> None:
        """With `by_name`, a table called val.csv gives its rows that split."""
        columns = self.columns
        for row in self.table.rows:
            split = self._split(row) or (self.named_split if by_name else None)
            path = self._file(row, self.table.path_column, split or self.named_split)
            if path is None:
                continue
            named = {name: column for name, column in columns.pictures.items() if row.cells[column]}
            files = {name: self._file(row, column, split) for name, column in named.items()}
            if None in files.values():
                continue
            group = () if columns.group is None or not row.cells[columns.group] else (row.cells[columns.group],)
            sample = Sample(path, split or self.index.split_of(path) or DEFAULT_SPLIT, files, group)
            entry = _Entry(sample, self._labels_of(row), row.line)
            entries[path] = self._merged(entries[path], entry) if path in entries else entry

    def _where(self, row: Row) -> str:
        return f"{fs.display_path(self.table.path)}, line {row.line}"

    def _split(self, row: Row) -> str | None:
        if self.columns.split is None:
            return None
        cell = row.cells[self.columns.split].lower()
        if cell not in SPLITS and (problem := check_split_name(cell)):
            raise DataError(f"{self._where(row)}: {problem}. Write train, val or test.")
        return SPLITS.get(cell, cell)

    def _file(self, row: Row, column: int, split: str | None) -> str | None:
        cell = row.cells[column]
        paths = self.index.find(cell, self.folder, split, annotation=column != self.table.path_column)
        if len(paths) == 1:
            return paths[0]
        check_text(cell, self.table.path, row.line)
        several = format_list(fs.relative(path, self.index.tree.root) for path in paths[:3])
        reason = f"may be {several}" if paths else "is not among the images"
        self.bad.append(BadFile(self.table.path, f"line {row.line}: {printable(cell) or 'an empty name'} {reason}"))
        return None

    def _labels_of(self, row: Row) -> frozenset[str]:
        cells = tuple(row.cells[column] for column in self.columns.labels)
        if cells not in self._labels:
            if len(cells) == 1:
                names = split_cell(cells[0], self.separator)
            else:
                names = [self.table.name_of(c) for c in self.columns.labels if whole_number(row.cells[c])]
            check_text("".join(names), self.table.path, row.line)
            if any(re.search(r"[\r\n]", name) for name in names):
                raise DataError(f"{self._where(row)}: a label runs over several lines. Check the quotes above.")
            self._labels[cells] = frozenset(map(nfc, names))
        return self._labels[cells]

    def _merged(self, first: _Entry, second: _Entry) -> _Entry:
        if first.sample == second.sample and (first.labels == second.labels or self.separator != SINGLE):
            return first._replace(labels=first.labels | second.labels)
        advice = ", or pass --label-separator ';' if an image may have several labels" * (first.sample == second.sample)
        raise DataError(
            f"{fs.display_path(self.table.path)}: lines {first.line} and {second.line} say different things of "
            f"{fs.display_path(first.sample.path)}. Remove one{advice}."
        )
