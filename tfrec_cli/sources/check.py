"""Holds a reading against everything in the source, and stops where it leaves something unexplained."""

import re
from collections import Counter
from statistics import mode

from tfrec_cli import fs
from tfrec_cli.csv_text import heading, parse_number
from tfrec_cli.images.formats import extension
from tfrec_cli.sources.annotations.find import other_tool
from tfrec_cli.sources.annotations.formats import COCO, EXTENSIONS, FORMATS, detect_format
from tfrec_cli.sources.command import stop
from tfrec_cli.sources.likeness import mostly
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.sources.tables.find import ReadTable, Tables, column_commands
from tfrec_cli.sources.tables.index import FileIndex
from tfrec_cli.sources.tables.samples import row_files
from tfrec_cli.sources.tree import Tree, escape_pattern
from tfrec_cli.sources.twins import find_twins
from tfrec_cli.sources.unread import unread_files
from tfrec_cli.sources.words import without_digits
from tfrec_cli.text import format_list, plural

_LEAST_CLASSES, _SINGLE_SHARE = 8, 0.9  # so many classes, of which this share has one image, are no classes
_MOST_LABELS = 50  # a column with more values is not taken for a label that was missed
_METADATA = re.compile(
    r".*(width|height|size|bytes|format|channels|mode|licen[cs]e|author|source|url|date|time|fold|camera|sex|gender|age)s?"
)
_LABEL_IN_NAME = re.compile(r"([^\W\d_]\D*?)([-_. ])\d+(\.[^.]+)")
_CAMERA_WORDS = re.compile(r"img|image|dscn?|dscf|pxl|photo|pic|frame|scan|screenshot.*|train|val|test", re.IGNORECASE)
_SAMPLED_NAMES = 2000


def check_reading(listing: SourceListing, tree: Tree, tables: Tables) -> None:
    """Raises DataError with a command for each candidate, or adds warnings. A given task settles every doubt."""
    inputs = tables.inputs
    settled = inputs.task is not None or inputs.names_labels
    as_it_is = {tree.command(task=listing.task): listing.layout}
    unread = [each for each in tables.nearby if each.table.path not in listing.inputs]
    if len(listing.pictures) == 1 and inputs.task is None and not listing.has_boxes:
        _check_twins(listing, tree, as_it_is)
    for each in unread:
        _check_table(listing, tree, each, None if settled else as_it_is)
    _check_other_files(listing, tree, {each.table.path for each in unread}, None if settled else as_it_is)
    if listing.task == "classification" and not (inputs.task or inputs.label_column or inputs.classes):
        _check_classes(listing, tree, as_it_is)
    if listing.task == "unlabelled" and inputs.task is None:
        _check_names(listing, tree)


def _check_twins(listing: SourceListing, tree: Tree, as_it_is: dict[str, str]) -> None:
    if twins := find_twins(tree):
        wanted = {path for pair in twins.pairs for path in pair}
        used = {sample.path for sample in listing.samples if sample.path in wanted}
        failed = len(listing.bad) > len(listing.samples)
        if failed or any(used.issuperset(pair) for pair in twins.pairs):
            raise stop(twins.evidence, twins.commands(tree) | ({} if failed else as_it_is))
        for command in list(twins.commands(tree))[:1] if twins.are_masks else ():
            listing.warnings.append(f"{twins.evidence} To store the masks:  {command}")


def _check_table(listing: SourceListing, tree: Tree, read: ReadTable, as_it_is: dict[str, str] | None) -> None:
    """Looks at a table that names the images and gives no labels."""
    name, columns = fs.display_path(read.table.path), read.columns
    if columns.has_boxes:
        cause = f"{name} holds boxes or outlines and lacks headings such as xmin, ymin, xmax, ymax."
        _unread(listing, *(_as_annotations([read.table.path], tree) or (cause, {})), as_it_is)
    elif (columns.labels or columns.candidates) and (across := _cut_across(listing, tree, read)) is not None:
        if across and as_it_is:
            cause = f"{name} has labels that cut across the class folders."
            raise stop(cause, column_commands(tree, read, across) | as_it_is)
        _unread(listing, f"{name} names the images and is not used.", column_commands(tree, read, across), as_it_is)


def _cut_across(listing: SourceListing, tree: Tree, read: ReadTable) -> list[int] | None:
    """Returns the label-like columns that differ within a class folder, or None if one repeats the folders."""
    if listing.task != "classification" or listing.label_column:
        return []
    table, columns = read
    folder_of = {sample.path: sample.values.get("label") for sample in listing.samples}
    found = row_files(table, columns, FileIndex(tree))[1]
    rows = [
        (folder_of[own[0]], row)
        for row, own in zip(table.rows, found, strict=True)
        if len(own) == 1 and folder_of.get(own[0])
    ]
    folders = {folder for folder, _ in rows}
    # Folders such as patient001 and patient002 only number something, so any label that they share counts.
    numbered = len({without_digits(str(folder)) for folder in folders}) == 1
    across = []
    for column in columns.labels or columns.candidates:
        pairs, values = {(folder, row.cells[column]) for folder, row in rows}, {row.cells[column] for _, row in rows}
        if 1 < len(pairs) == len(values) == len(folders) < len(rows):
            return None
        is_label = 1 < len(values) <= min(_MOST_LABELS, len(rows) / 2) and not _METADATA.fullmatch(
            heading(table.name_of(column))
        )
        if is_label and (len(pairs) > len(folders) or numbered):
            across.append(column)
    return across


def _check_other_files(listing: SourceListing, tree: Tree, tables: set[str], as_it_is: dict[str, str] | None) -> None:
    for paths, cause in unread_files(tree, listing.inputs | tables, thorough=listing.task == "unlabelled"):
        cause, commands = _as_annotations(paths, tree) or (cause, {})
        if extension(paths[0]) == "npy" and len(paths) > 1 and len(listing.pictures) == 1:
            masks = fs.join(escape_pattern(fs.display_path(fs.common_folder(map(fs.parent, paths)))), "**/{id}.npy")
            commands[tree.command(masks=masks)] = "the arrays as masks"
        _unread(listing, cause, commands, as_it_is)


def _as_annotations(paths: list[str], tree: Tree) -> tuple[str, dict[str, str]] | None:
    """Returns a sentence on unread files that are annotations, with any command that reads them."""
    if extension(paths[0]) not in EXTENSIONS or not (kind := detect_format(paths[0])):
        return None
    if kind not in FORMATS:
        return other_tool(paths[0], kind), {}
    name = fs.display_path(paths[0] if len(paths) == 1 else fs.common_folder(map(fs.parent, paths)))
    others = dict.fromkeys(("masks", "targets", "labels", "label_column", "classes", "mask_values", "ignore"))
    command = tree.command(**others, annotations=name, task="detection" if kind == COCO else None)
    return f"The annotations in {name} ({kind}) are not used.", {command: "the annotations"}


def _unread(listing: SourceListing, cause: str, commands: dict[str, str], as_it_is: dict[str, str] | None) -> None:
    """Something names the images and is not read. That stops a reading with no labels, and else is a warning."""
    one_class = listing.task == "classification" and len({each.values.get("label") for each in listing.samples}) == 1
    if (listing.task == "unlabelled" or one_class) and as_it_is:
        raise stop(f"{cause} Without it the images have no labels.", commands | as_it_is)
    if listing.task != "unlabelled":
        listing.warnings.append(cause + "".join(f" To read it:  {command}" for command in list(commands)[:1]))


def _check_classes(listing: SourceListing, tree: Tree, as_it_is: dict[str, str]) -> None:
    sizes = Counter(sample.values["label"] for sample in listing.samples if "label" in sample.values)
    singles = [label for label, size in sizes.items() if size == 1]
    if len(sizes) >= _LEAST_CLASSES and len(singles) >= _SINGLE_SHARE * len(sizes):
        names = [label[0] for label in singles]
        commands = {tree.command(task="unlabelled", labels=None): "no labels"}
        if listing.label_column and all(parse_number(name) is not None for name in names):
            commands = {tree.command(task="regression"): "numbers to predict"}
        raise stop(
            f"{len(singles):,} of the {plural(len(sizes), 'class')} would have one image each "
            f"({format_list(names, 3)}), so they are probably no classes."
            + "".join(f" {warning}" for warning in listing.warnings),
            commands | as_it_is,
        )


def _check_names(listing: SourceListing, tree: Tree) -> None:
    """Warns of labels that stand in file names, as in `cat.1.jpg`."""
    folder = max(tree.images, key=lambda folder: (tree.places[folder].split == "train", len(tree.images[folder])))
    names = tree.images[folder][:: 1 + len(tree.images[folder]) // _SAMPLED_NAMES]
    matches = [found for name in names if (found := _LABEL_IN_NAME.fullmatch(name))]
    labels = Counter(found[1] for found in matches if not _CAMERA_WORDS.fullmatch(found[1]))
    if (
        len(labels) > 1
        and mostly([count > 1 for count in labels.values()])
        and labels.total() >= _SINGLE_SHARE * len(names)
    ):
        separator, endings = mode(found[2] for found in matches), {found[3] for found in matches}
        name = f"{{label}}{separator}*{endings.pop() if len(endings) == 1 else '.*'}"
        command = tree.command(tree.pattern(fs.join(escape_pattern(folder), name)))
        listing.warnings.append(f"File names start with {format_list(labels, 4)}. To take those as labels:  {command}")
