"""Chooses the label tables: the one given, or those that lie among the images and name them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, cast

from tfrec_cli import fs
from tfrec_cli.csv_text import parse_number
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import extension, stem
from tfrec_cli.sources.command import choose_one, stop
from tfrec_cli.sources.labels import are_plain_ids
from tfrec_cli.sources.options import ROLES, Inputs
from tfrec_cli.sources.tables.columns import Columns, find_columns, flag_of
from tfrec_cli.sources.tables.index import FileIndex
from tfrec_cli.sources.tables.read import SAMPLE_ROWS, Table, read_table
from tfrec_cli.sources.tables.write import list_header
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import without_digits
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, plural, printable

_EXTENSIONS = ("csv", "tsv", "txt", "lst")
NOT_LABELS = re.compile(r"submi(ssion|t)|^sample_?sub|licen[cs]e|readme|^class(es|_?names)\.", re.IGNORECASE)
_MOST_IN_A_FOLDER = 20  # more are annotations, one for each image
_FEW_NUMBERS = 10  # a column with more is offered for regression alone
_MOST_LEVELS = 3  # below the source
_LEAST_ROW_SHARE = 0.05  # of the images, for a table whose names are just numbers


class ReadTable(NamedTuple):
    table: Table
    columns: Columns


class Tables:
    """The tables of a source that name its images. Each is read once."""

    def __init__(self, tree: Tree, inputs: Inputs) -> None:
        self.tree, self.inputs, self.index = tree, inputs, FileIndex(tree)

    @cached_property
    def given(self) -> ReadTable | None:
        if self.inputs.labels is None:
            return None
        path = fs.absolute(fs.as_path(cast(str, self.inputs.labels)))
        if (table := read_table(path, self.index, self.inputs)) is None:
            raise DataError(
                f"No row at the top of {fs.display_path(path)} names an image in {self.tree.shown()}, such as "
                f"{format_list(map(fs.base_name, islice(self.tree.all_paths(), 3)))}. The table needs a column of file "
                "names or paths, and the source must be the folder that holds them."
            )
        return self._with_columns(table, self.inputs)

    @cached_property
    def nearby(self) -> list[ReadTable]:
        """Those other than the given one. Options that name columns apply to the tables that have them."""
        found, errors, plain = [], [], replace(self.inputs, label_column=(), path_column=None)
        for path in _candidates(self.tree):
            if self.given and fs.resolved(path) == fs.resolved(self.given.table.path):
                continue
            inputs = plain if self.given else self.inputs
            if (table := read_table(path, self.index, inputs)) and _names_the_images(table, self.index):
                try:
                    found.append(self._with_columns(table, inputs))
                except DataError as error:  # test.csv lacks the column that train.csv has
                    errors.append(error)
                    found.append(ReadTable(table, replace(self._with_columns(table, plain).columns, labels=[])))
        if errors and len(errors) == len(found):
            raise errors[0]
        return found

    def _with_columns(self, table: Table, inputs: Inputs) -> ReadTable:
        folder = fs.parent(table.path)
        cells = table.cells(table.path_column)[:SAMPLE_ROWS]
        own = {self.tree.split_of(path) for cell in cells for path in self.index.find(cell, folder, table.named_split)}
        known = {
            name
            for place in self.tree.places.values()
            if place.split and place.split not in own
            for name in place.parts
        }
        return ReadTable(
            table, find_columns(table, self.index, inputs, self.tree.command.options.get("group_by"), known)
        )

    def labelling(self, has_class_folders: bool) -> list[ReadTable]:
        """Returns the tables that label the images. One with a doubtful label column counts if nothing else does."""
        tree, read = self.tree, [self.given] if self.given else self.nearby
        tables = [each for each in read if each.columns.annotates]
        wanted = self.given or self.inputs.task in ("regression", *ROLES) or not has_class_folders
        if not tables and wanted:
            doubtful = [each for each in read if each.columns.candidates or each.columns.files]
            for each in sorted(doubtful, key=lambda each: -len(each.table.rows) * each.table.width):
                if len(each.columns.candidates) == 1:
                    tables.append(each._replace(columns=replace(each.columns, labels=each.columns.candidates)))
                elif not tables:
                    name = fs.display_path(each.table.path)
                    raise stop(f"Several columns of {name} may be the label.", column_commands(tree, each))
        if self.given and not tables and tuple(self.given.table.header or ())[:4] != list_header("unlabelled"):
            holds = f"boxes or run lengths, which {spell('annotations')} reads" if self.given.columns.has_boxes else ""
            raise DataError(
                f"{fs.display_path(self.given.table.path)} holds {holds or 'no column of labels, masks or targets'}. "
                f"Name one with {spell('label_column')}, or leave out {spell('labels')}."
            )
        if len(for_splits := [each for each in tables if each.table.named_split]) > 1:
            tables = for_splits
        if len(tables) > 1 and not _one_for_each_part([each.table for each in tables]):
            commands = {tree.command(labels=fs.display_path(each.table.path)): len(each.table.rows) for each in tables}
            raise choose_one(f"Several tables in {tree.shown()} label the images.", commands)
        return tables or ([self.given] if self.given else [])


def column_commands(tree: Tree, read: ReadTable, columns: Sequence[int] = ()) -> dict[str, str]:
    """Returns a command for each column that may be the label, with some of its values."""
    table, commands = read.table, {}
    # Without --labels, the column is read from the table of every split.
    labels = (
        {} if table.named_split and "labels" not in tree.command.options else {"labels": fs.display_path(table.path)}
    )
    values = {
        column: set(table.cells(column)) - {""} for column in columns or read.columns.labels or read.columns.candidates
    }
    flags = [column for column, own in values.items() if set(map(flag_of, own)) <= {0, 1}]
    if len(flags) > 1:
        names = [table.name_of(column) for column in flags]
        commands[tree.command(**labels, label_column=names)] = f"several labels ({format_list(names, 3)})"
    for column, own in values.items():
        changes: dict[str, Any] = {**labels, "label_column": table.name_of(column)}
        gives = f"column {printable(table.name_of(column))} ({format_list(sorted(own)[:3], 3)})"
        if blanks := table.cells(column).count(""):
            changes["skip_bad"], gives = True, f"{gives}, without {plural(blanks, 'blank row')}"
        if tree.command.options.get("task") or are_plain_ids(own) or None in map(parse_number, own):
            commands[tree.command(**changes)] = gives
            continue
        commands[tree.command(**changes, task="regression")] = f"{gives}, as numbers"
        if len(own) <= _FEW_NUMBERS:
            commands[tree.command(**changes, task="classification")] = f"{gives}, as classes"
    for column in read.columns.files[:1]:
        commands |= {
            tree.command(**labels, task=task): f"{table.name_of(column)} as {role}s" for task, role in ROLES.items()
        }
    return commands


def _candidates(tree: Tree) -> list[str]:
    paths = []
    for folder, names in tree.others.items():
        tables = [name for name in names if extension(name) in _EXTENSIONS and not NOT_LABELS.search(name)]
        if sum(stem(name) in tree.stems for name in tables) > 1:  # one for each image
            tables = [name for name in tables if stem(name) not in tree.stems]
        if len(tables) <= _MOST_IN_A_FOLDER and folder.count("/") < _MOST_LEVELS and "ImageSets" not in folder:
            paths += [fs.join(tree.folder(folder), name) for name in tables]
    shallow = [path for path in paths if fs.relative(path, tree.root).count("/") < 2]
    return next(
        each
        for each in (paths, shallow, [p for p in paths if fs.parent(p) == tree.root])
        if len(each) <= 2 * _MOST_IN_A_FOLDER
    )


def _names_the_images(table: Table, index: FileIndex) -> bool:
    """Tells a table of these images from a list that happens to hold some of their numbers."""
    cells = table.cells(table.path_column)[:SAMPLE_ROWS]
    hits = {cell for cell in cells if index.candidates(cell, fs.parent(table.path))}
    images = sum(map(len, index.tree.images.values()))
    if all(map(str.isdigit, hits)) and len(table.rows) < _LEAST_ROW_SHARE * images:
        return False
    return len(hits) >= min(len(set(cells)), images) / 2


def _one_for_each_part(tables: list[Table]) -> bool:
    """Returns whether these are train.csv with val.csv, or a table in each folder."""
    splits = {table.named_split for table in tables} - {None}
    names = {without_digits(fs.base_name(table.path)) for table in tables}
    return len(splits) == len(tables) or (
        len(names) == 1 and len({fs.parent(table.path) for table in tables}) == len(tables)
    )
