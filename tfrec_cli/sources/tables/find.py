"""Chooses the label table: the one given, or those that lie among the images and name them."""

import re

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import extension, stem
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.samples import SourceListing, choose_one
from tfrec_cli.sources.tables.columns import BoxTable, Columns, NoLabelColumn, find_columns
from tfrec_cli.sources.tables.index import FileIndex
from tfrec_cli.sources.tables.read import Table, read_table
from tfrec_cli.sources.tables.samples import table_samples
from tfrec_cli.sources.tables.write import list_header
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import is_role_word, places, split_in
from tfrec_cli.text import format_list

_EXTENSIONS = ("csv", "tsv", "txt", "lst")
_NOT_LABELS = re.compile(r"submission|licen[cs]e|readme|^class(es|_?names)\.", re.IGNORECASE)
_MOST_IN_A_FOLDER = 20  # more are annotations, one for each image


def given_table(tree: Tree, path: str, inputs: Inputs, classes: ClassTable | None) -> SourceListing:
    index = FileIndex(tree)
    table = read_table(path, index, inputs)
    if table is None:
        names = format_list([name for names in tree.images.values() for name in names[:3]][:3])
        raise DataError(
            f"No row at the top of {fs.display_path(path)} names an image in {tree.shown()}, such as {names}. "
            "The table needs a column of file names or paths, and the source must be the folder that holds them."
        )
    columns = find_columns(table, index, inputs)
    if not columns.has_annotations and tuple(table.header or ()) != list_header("unlabelled"):
        raise DataError(
            f"{fs.display_path(path)} names images, but no column of it holds labels, masks or targets. "
            "Add one, or leave out --labels."
        )
    return table_samples([(table, columns)], index, inputs, classes)


def nearby_tables(tree: Tree, inputs: Inputs, classes: ClassTable | None, notes: list[str]) -> SourceListing | None:
    """A table with no clear label column counts only if nothing else labels the images. Adds to `notes`."""
    index = FileIndex(tree)
    read: list[tuple[Table, Columns]] = []
    open_questions: dict[str, NoLabelColumn] = {}
    for path in _candidates(tree):
        if (table := read_table(path, index, inputs)) and _names_the_images(table, index):
            try:
                read.append((table, find_columns(table, index, inputs)))
            except BoxTable as error:
                notes.append(str(error))
            except NoLabelColumn as error:
                open_questions[path] = error
    read = [(table, columns) for table, columns in read if columns.has_annotations]
    tables = [(table, columns) for table, columns in read if not columns.guessed]
    if not tables and not _has_class_folders(tree):
        tables = read
        if open_questions and not tables:
            raise open_questions[max(open_questions, key=fs.file_size)]
    if len(for_splits := [pair for pair in tables if _named_split(pair[0])]) > 1:
        tables = for_splits
    if len(tables) > 1 and not _one_for_each_part([table for table, _ in tables]):
        commands = {tree.command("--labels", fs.display_path(table.path)): len(table.rows) for table, _ in tables}
        raise choose_one(f"Several tables in {tree.shown()} label the images.", commands, "row")
    if unused := sorted({*open_questions, *(table.path for table, _ in read)} - {table.path for table, _ in tables}):
        notes.append(
            f"Not used for labels: {format_list(map(fs.display_path, unused))}. --labels and --label-column choose."
        )
    return table_samples(tables, index, inputs, classes) if tables else None


def _candidates(tree: Tree) -> list[str]:
    paths = []
    for folder, names in tree.others.items():
        tables = [name for name in names if extension(name) in _EXTENSIONS and not _NOT_LABELS.search(name)]
        stems = set(map(stem, tree.images.get(folder, ()))) if tables else set()
        tables = [name for name in tables if stem(name) not in stems]
        if len(tables) <= _MOST_IN_A_FOLDER and folder.count("/") < 2 and "ImageSets" not in folder:
            paths += [fs.join(tree.folder(folder), name) for name in tables]
    shallow = [path for path in paths if fs.parent(path) == tree.root]
    return paths if len(paths) <= 2 * _MOST_IN_A_FOLDER else shallow


def _names_the_images(table: Table, index: FileIndex) -> bool:
    """Tells a table of these images from a list that happens to hold some of their numbers."""
    cells = [row.cells[table.path_column] for row in table.rows[:200]]
    hits = {cell for cell in cells if index.find(cell, fs.parent(table.path))}
    images = sum(map(len, index.tree.images.values()))
    if all(map(str.isdigit, hits)) and len(table.rows) < images / 20:
        return False
    return len(hits) >= min(len(set(cells)), images) / 2


def _has_class_folders(tree: Tree) -> bool:
    return len({tuple(p for p in place.parts if not is_role_word(p)) for place in places(tree.images).values()}) > 1


def _named_split(table: Table) -> str | None:
    return split_in(stem(fs.base_name(table.path)))[0]


def _one_for_each_part(tables: list[Table]) -> bool:
    """train.csv with val.csv, or a table of one name in each folder."""
    splits = set(map(_named_split, tables)) - {None}
    return len(splits) == len(tables) or len({fs.base_name(table.path) for table in tables}) == 1
