"""Finds the tables that name a source's images, and chooses those that label them."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import Any, cast

from tfrec_cli import fs
from tfrec_cli.csv_text import parse_number
from tfrec_cli.dataset.splits import split_name
from tfrec_cli.errors import DataError, Doubt, Unproved, Way, suppress_bad_data
from tfrec_cli.images.formats import extension, stem
from tfrec_cli.images.unread import GENERATOR_ADVICE
from tfrec_cli.sources.index import FileIndex
from tfrec_cli.sources.labels import are_plain_ids
from tfrec_cli.sources.options import ROLES, Inputs
from tfrec_cli.sources.tables.columns import Columns, find_columns, flag_of, is_metadata
from tfrec_cli.sources.tables.parts import are_rivals, file_splits
from tfrec_cli.sources.tables.read import CELL_READERS, SAMPLE_ROWS, Table, read_table
from tfrec_cli.sources.tables.workbook import Unopened
from tfrec_cli.sources.tables.write import list_header
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import named_split, without_digits
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, printable

IMAGE_SETS = "ImageSets"  # VOC's folder of lists, which are no label tables
NOT_LABELS = re.compile(r"submi(ssion|t)|^sample_?sub|^class(es|_?names)\.|^~\$", re.IGNORECASE)  # ~$ is Excel's lock
_EXTENSIONS = ("csv", "tsv", "txt", "lst", *CELL_READERS)
_MOST_IN_A_FOLDER = 20  # more are annotations, one for each image
_MOST_LEVELS = 3  # below the source
_MOST_BYTES_ABOVE = 200_000_000  # of a table outside the source, which may be about anything
_FEW_NUMBERS = 10  # a column with more is offered for regression


@dataclass(frozen=True, eq=False)
class ReadTable:
    table: Table
    columns: Columns
    index: FileIndex

    @property
    def path(self) -> str:
        return self.table.path

    @property
    def is_image_set(self) -> bool:
        return _is_image_set(self.path, self.index.tree)

    @cached_property
    def splits(self) -> list[str]:
        """The split that each row states, or ""."""
        if (column := self.columns.split) is None:
            return [""] * len(self.table.rows)
        if blank := next((row for row in self.table.rows if not row.cells[column]), None):
            raise DataError(f"{self.table.where(blank)}: its split is empty. Write train, val or test.")
        return list(map(cache(split_name), self.table.cells(column)))

    @cached_property
    def images(self) -> list[list[str]]:
        """The images that each row may mean."""
        return self.files_in(self.table.path_column)

    def files_in(self, column: int, answers: bool = False) -> list[list[str]]:
        """Returns the files that each cell may mean. With `answers`, they are masks or targets."""
        # train.csv may divide the train folder further, so its own name may say more of where its files are.
        folders, named = {place.split for place in self.index.tree.places.values()}, named_split(self.path)
        claims = [split if split in folders else named or split for split in self.splits]
        cells = self.table.cells(column)
        if self.columns.has_boxes:  # annotation tools write the paths of their own machine
            cells = list(map(cache(lambda cell: self.index.known_name(cell, self.path)), cells))
        return self.index.resolve(cells, self.path, claims, answers)

    def images_among(self, known: Collection[str]) -> list[str]:
        """Returns each row's image, or "". Of several that a row may mean, one that is `known` counts."""
        narrowed = (found if len(found) == 1 else [path for path in found if path in known] for found in self.images)
        return [found[0] if len(found) == 1 else "" for found in narrowed]


class Tables:
    """The tables of a source that name its images. Each is read once."""

    def __init__(self, tree: Tree, inputs: Inputs, group_by: str | None = None, starts_above: bool = False) -> None:
        """With `starts_above`, the dataset starts in the folder above the tree, whose tables then count as its own."""
        self.tree, self.inputs, self.index = tree, inputs, FileIndex(tree)
        self._group_by, self._starts_above = group_by, starts_above
        self._plain = replace(inputs, label_column=(), path_column=None)
        self._read: dict[str, ReadTable | None] = {}
        self._errors: list[DataError] = []
        self.unopened: dict[str, str] = {}  # workbooks, with the reason

    @property
    def _has_folders(self) -> bool:
        return len({place.parts for place in self.tree.places.values()}) > 1

    @cached_property
    def given(self) -> ReadTable | None:
        if self.inputs.labels is None:
            return None
        path = fs.absolute(fs.as_path(cast(str, self.inputs.labels)))
        if (table := read_table(path, self.index, self.inputs, surely=True)) is None:
            raise DataError(
                f"No row at the top of {fs.display_path(path)} names an image in {self.tree.shown()}, such as "
                f"{format_list(map(fs.base_name, islice(self.tree.all_paths(), 3)))}. The table needs a column of file "
                "names or paths, and the source must be the folder that holds them."
            )
        return self._with_columns(table, self.inputs)

    def read(self, path: str, surely: bool = False) -> ReadTable | None:
        """Returns the table if it names most images, or `surely` if it names any. Options apply where they can."""
        if self.given and fs.resolved(path) == fs.resolved(self.given.path):
            return self.given
        if not self._read.get(path) and (surely or path not in self._read):
            inputs = self._plain if self.given else self.inputs
            self._read[path] = None
            if table := self._table(path, inputs, surely):
                try:
                    self._read[path] = self._with_columns(table, inputs)
                except DataError as error:  # test.csv lacks the column that train.csv has
                    self._errors.append(error)
                    plain = self._with_columns(table, self._plain)
                    self._read[path] = replace(plain, columns=replace(plain.columns, labels=[]))
        return self._read[path]

    def _table(self, path: str, inputs: Inputs, surely: bool) -> Table | None:
        try:
            return read_table(path, self.index, inputs, surely)
        except Unopened as error:
            if surely:
                raise
            self.unopened[path] = str(error)
            return None

    @cached_property
    def side_files(self) -> list[str]:
        """The files that may be tables or lists. Those that are named like an image are its annotation."""
        tree, paths = self.tree, self._files_above() if self._starts_above else []
        for folder, names in tree.others.items():
            names = [name for name in names if _may_be_table(name)]
            like_images = {name for name in names if stem(name) in tree.stems}
            tables = (
                name
                for name in names
                if name not in like_images or (len(like_images) == 1 and extension(name) != "txt")
            )
            paths += (fs.join(tree.folder(folder), name) for name in tables)
        return paths

    @cached_property
    def nearby(self) -> list[ReadTable]:
        """The tables near the top of the source, other than the given one."""
        by_folder: dict[str, list[str]] = {}
        for path in self.side_files:
            by_folder.setdefault(fs.parent(path), []).append(path)
        paths = [path for few in by_folder.values() if len(few) <= _MOST_IN_A_FOLDER for path in few]
        depths = {
            path: fs.relative(path, self.tree.root).count("/") for path in paths if not _is_image_set(path, self.tree)
        }
        choices = ([path for path in depths if depths[path] <= most] for most in (_MOST_LEVELS, 1, 0))
        chosen = next(few for few in (*choices, []) if len(few) <= 2 * _MOST_IN_A_FOLDER)
        found = [read for read in map(self.read, chosen) if read and read is not self.given]
        if self._errors and len(self._errors) >= len(found):
            raise self._errors[0]
        return found

    @cached_property
    def above(self) -> list[ReadTable]:
        """The tables directly above the source, but for the lists that tfrec has written."""
        found = []
        for path in [] if self._starts_above else self._files_above()[:_MOST_IN_A_FOLDER]:
            with suppress_bad_data():
                if fs.file_size(path) <= _MOST_BYTES_ABOVE and (read := self.read(path)) and read is not self.given:
                    found += [] if _is_path_list(read.table) else [read]
        return found

    def _files_above(self) -> list[str]:
        folder = fs.parent(self.tree.root)
        try:
            names = fs.list_dir(folder).files if folder != self.tree.root and not folder.endswith(":/") else []
        except fs.StorageError:  # nothing gives us the right to list it
            return []
        paths = [fs.join(folder, name) for name in names if _may_be_table(name) and not fs.is_hidden(name)]
        if self._starts_above and fs.is_dir(lists := fs.join(folder, IMAGE_SETS)):
            paths += (fs.join(fs.join(lists, below), name) for below, names in fs.walk(lists) for name in names)
        return paths

    def read_all(self, used: Collection[str]) -> list[ReadTable]:
        """Returns the given table, those nearby, and any other that is `used` as an annotation file."""
        found = (self.given, *self.nearby, *(read for path, read in self._read.items() if path in used))
        return list(dict.fromkeys(filter(None, found)))

    def _with_columns(self, table: Table, inputs: Inputs) -> ReadTable:
        cells = table.cells(table.path_column)[:SAMPLE_ROWS]
        found = self.index.resolve(cells, table.path, [named_split(table.path)] * len(cells))
        covered = {self.tree.split_of(path) for paths in found for path in paths}
        known = {name for split, parts in self.tree.places.values() if split and split not in covered for name in parts}
        return ReadTable(table, find_columns(table, self.index, inputs, self._group_by, known), self.index)

    def labelling(self, sure: bool) -> list[ReadTable]:
        """Returns the tables that label the images. Unless they must be `sure`, a sole other column is the label."""
        found = [self.given] if self.given else self.nearby
        tables = [read for read in found if read.columns.annotates]
        if not tables and (self.given or not sure):
            doubtful = [
                read for read in found if (read.columns.candidates or read.columns.files) and not read.columns.has_boxes
            ]
            doubtful = [
                read
                for read in doubtful
                if not (sure and read.columns.candidates == read.columns.groups and self._has_folders)
            ]
            for read in sorted(doubtful, key=lambda read: -len(read.table.rows) * read.table.width):
                if len(read.columns.candidates) == 1:
                    tables.append(replace(read, columns=replace(read.columns, labels=read.columns.candidates)))
                elif not tables:
                    raise Unproved(
                        f"Several columns of {fs.display_path(read.path)} may be the label.", *column_ways(read)
                    )
        if self.given and not tables:
            return self._without_labels(self.given)
        images = {read.path: set(read.images_among(())) - {""} for read in tables} if len(tables) > 1 else {}
        if images and (splits := file_splits(images)):
            tables = [read for read in tables if read.path in splits]
            named = set(splits.values()) - {""}
            alike = len({without_digits(fs.base_name(path)) for path in splits}) == 1  # one in each folder
            if len(tables) > 1 and (are_rivals([images[path] for path in splits]) or not (named or alike)):
                ways = (Way(fs.base_name(read.path), {"labels": fs.display_path(read.path)}) for read in tables)
                raise Unproved(f"Several tables in {self.tree.shown()} label the images.", *ways)
        return tables

    def _without_labels(self, given: ReadTable) -> list[ReadTable]:
        """Lets a given table list the images, or give their splits, groups or columns. Refuses any other."""
        if _is_path_list(given.table):
            return [given]
        if (
            given.columns.split is not None or given.columns.groups or self.inputs.columns
        ) and not given.columns.has_boxes:
            return []
        if given.table.nested:
            raise DataError(describe_nested(given.table))
        holds = f"boxes or run lengths, which {spell('annotations')} reads" if given.columns.has_boxes else ""
        raise Doubt(
            f"{fs.display_path(given.path)} holds {holds or 'no column of labels, masks or targets'}. "
            f"Name one with {spell('label_column')}, or leave out {spell('labels')}.",
            Way("", {"labels": None, "annotations": fs.display_path(given.path)}),
        )


def describe_nested(table: Table) -> str:
    return (
        f"{fs.display_path(table.path)} has nested values under {format_list(map(printable, table.nested))}, which "
        f"tfrec does not read. {GENERATOR_ADVICE}."
    )


def column_ways(read: ReadTable, columns: Sequence[int] = (), is_above: bool = False) -> Iterator[Way]:
    """Yields a way for each column that may be the label, the likeliest first."""
    table = read.table
    # Without --labels, the column is read from the table of every split.
    labels: dict[str, Any] = {} if named_split(read.path) and not is_above else {"labels": fs.display_path(read.path)}
    chosen = columns or read.columns.labels or read.columns.candidates
    values = {column: set(table.cells(column)) - {""} for column in chosen}
    flags = [table.name_of(column) for column, cells in values.items() if set(map(flag_of, cells)) <= {0, 1}]
    if len(flags) > 1:
        yield Way("a column for each", labels | {"label_column": flags})
    elif table.header and len(values) > 1 and all(None not in map(parse_number, cells) for cells in values.values()):
        yield Way("all columns", labels | {"label_column": list(map(table.name_of, values)), "task": "regression"})
    for column in sorted(values, key=lambda column: is_metadata(table.name_of(column))):
        cells, way = (
            values[column],
            Way(f"column {printable(table.name_of(column))}", labels | {"label_column": table.name_of(column)}),
        )
        are_numbers = None not in map(parse_number, cells)
        if are_numbers and (len(cells) > _FEW_NUMBERS or not are_plain_ids(cells)):
            yield way.then(Way("", {"task": "regression"}))
        if not are_numbers or are_plain_ids(cells) or len(cells) <= _FEW_NUMBERS:
            yield way.then(Way("", {"task": "classification"})) if read.columns.pictures else way
    for column in [*read.columns.pictures.values(), *read.columns.files][:1]:
        yield from (Way(f"column {printable(table.name_of(column))}", labels | {"task": task}) for task in ROLES)


def _may_be_table(name: str) -> bool:
    return extension(name) in _EXTENSIONS and not NOT_LABELS.search(name)


def _is_image_set(path: str, tree: Tree) -> bool:
    return IMAGE_SETS in fs.relative(path, tree.root).split("/")


def _is_path_list(table: Table) -> bool:
    return tuple(table.header or ())[:4] in (list_header("unlabelled"), list_header("image_to_image"))
