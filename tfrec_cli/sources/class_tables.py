"""Chooses the class table: the user's, or a class file that lies beside the data."""

import re
from collections.abc import Collection, Sequence
from typing import cast

from tfrec_cli import fs
from tfrec_cli.classes.find import LABEL_CLASS_FILE, MASK_CLASS_FILE, class_files
from tfrec_cli.classes.read import read_classes
from tfrec_cli.classes.table import ClassTable, number_classes
from tfrec_cli.dataset.layouts import source_coding
from tfrec_cli.dataset.manifest import MANIFEST_NAME, find_manifest
from tfrec_cli.errors import DataError, Doubt, Way, suppress_bad_data
from tfrec_cli.sources.labels import number_labels
from tfrec_cli.sources.options import Inputs, is_list
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.sources.tree import Tree
from tfrec_cli.spelling import spell
from tfrec_cli.text import plural

_MOST_LEVELS_UP = 5  # from the masks to their class file


def add_classes(listing: SourceListing, tree: Tree | None, inputs: Inputs, classes: ClassTable | None) -> None:
    """Gives the class table, the user's or one that lies beside the data, to the masks or else to the labels."""
    if classes and not is_list(inputs.classes):
        listing.inputs.add(fs.absolute(fs.as_path(cast(str, inputs.classes))))
    if listing.from_annotations:
        return
    if "mask" in listing.pictures:
        if tree and inputs.classes is None and listing.mask_classes is None and listing.samples:
            classes = _class_file(tree, MASK_CLASS_FILE, fs.parent(listing.samples[0].path_of("mask")), listing.inputs)
            _note_class_file(listing, classes)
        listing.mask_classes, classes = listing.mask_classes or classes, None
    elif classes and not listing.labelled:
        raise DataError(
            f"{spell('classes')} was given, but the source was read as {listing.layout}. Add {spell('labels')} or "
            f"{spell('masks')}."
        )
    elif listing.labelled and tree and (beside := label_class_file(tree, inputs)):
        with suppress_bad_data():  # it may be about something else
            if listing.label_column:
                number_classes({name for each in listing.samples for name in each.values.get("label", ())}, beside)
                classes = beside
        _note_class_file(listing, classes)
        if classes is None:
            listing.notes.append(
                f"{beside.origin} is not used. To take class ids from it, pass it as {spell('classes')}."
            )
    if listing.labelled:
        number_labels(listing, classes, inputs.task, can_ask=tree is not None)


def _note_class_file(listing: SourceListing, table: ClassTable | None) -> None:
    if table and table.origin:
        listing.inputs.add(fs.absolute(table.origin))
        listing.notes.append(f"Classes come from {table.origin}.")


def label_class_file(tree: Tree, inputs: Inputs) -> ClassTable | None:
    with suppress_bad_data():
        return _class_file(tree, LABEL_CLASS_FILE, tree.root, ()) if inputs.classes is None else None
    return None


def _class_file(tree: Tree, pattern: re.Pattern[str], start: str, tables: Collection[str]) -> ClassTable | None:
    """Reads the nearest one, from `start` up to the folder that also holds the images."""
    top, folder = fs.common_folder([start, tree.root]), start
    for _ in range(_MOST_LEVELS_UP):
        found = [read_classes(path) for path in class_files(folder, pattern) if path not in tables]
        if len({(table.names, table.colours) for table in found}) > 1:
            ways = (Way(plural(len(table.names), "class"), {"classes": table.origin}) for table in found)
            raise Doubt(f"{fs.display_path(folder)} has several class files that differ.", *ways)
        if found or folder == top:
            return found[0] if found else None
        folder = fs.parent(folder)
    return None


def given_classes(source: fs.PathLike | Sequence[str] | None) -> ClassTable | None:
    """Reads a list of names, a class file, or the classes of an earlier dataset."""
    if source is None or source == "none":
        return None
    if is_list(source):
        return read_classes(source)
    folder = fs.absolute(fs.as_path(cast(str, source))).removesuffix("/" + MANIFEST_NAME)
    if not fs.is_dir(folder):
        return read_classes(source)
    manifest = find_manifest(folder)
    if manifest is None or manifest.classes is None:
        raise DataError(f"{fs.display_path(folder)} is not a tfrec dataset with classes. Give a class file instead.")
    return ClassTable(
        names=tuple(manifest.classes),
        colours=tuple(manifest.mask_colours) if manifest.mask_colours else None,
        origin=fs.display_path(folder),
        mask_coding=source_coding(manifest),
    )
