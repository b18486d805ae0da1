"""Reads a source by its label tables, alone or beside class folders, masks or a pattern."""

from dataclasses import replace

from tfrec_cli.classes.table import ClassTable
from tfrec_cli.csv_text import whole_number
from tfrec_cli.errors import DataError, Doubt, Way
from tfrec_cli.sources.class_folders import read_class_folders
from tfrec_cli.sources.class_tables import label_class_file
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.options import ROLES
from tfrec_cli.sources.samples import DEFAULT_SPLIT, SourceListing
from tfrec_cli.sources.tables.find import Tables
from tfrec_cli.sources.tables.samples import table_samples
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list


def find_label_table(inventory: Inventory, sure: bool) -> SourceListing | None:
    """Reads the tables whose label column is `sure`, by its heading or by an option, or else any with a label."""
    tree, inputs = inventory.tree, inventory.inputs
    if not (chosen := inventory.tables.labelling(sure)):
        if (inputs.label_column and inputs.task != "segmentation") or (inputs.path_column is not None and not sure):
            raise _no_table(inventory)
        return None
    listing = table_samples(chosen, inputs, inventory.classes or label_class_file(tree, inputs))
    if inputs.task in ROLES and listing.task != inputs.task:
        return None
    _add_class_folders(listing, inventory)
    return listing


def _no_table(inventory: Inventory) -> DataError:
    return DataError(f"No table in {inventory.tree.shown()} names its images. Give the table with {spell('labels')}.")


def join_labels(listing: SourceListing, inventory: Inventory) -> SourceListing:
    """Adds the labels that the user names to samples that were found another way."""
    inputs = inventory.inputs
    if not inputs.names_labels:
        return listing
    images = inventory.tree.only({sample.path for sample in listing.samples})
    tables = Tables(images, replace(inputs, task=None if inputs.task in ROLES else inputs.task))
    if not (chosen := tables.labelling(sure=tables.given is not None)):
        if not tables.given:
            raise _no_table(inventory)
        return listing
    chosen = [replace(read, columns=replace(read.columns, pictures={})) for read in chosen]
    rows = table_samples(chosen, inputs, None if "mask" in listing.pictures else inventory.classes)
    labels = {sample.path: sample.values for sample in rows.samples}
    listing.samples = [
        each.replace(
            values={
                **{name: value for name, value in each.values.items() if name != "label"},
                **labels.get(each.path, {}),
            }
        )
        for each in listing.samples
    ]
    for name in ("labelled", "label_column", "label_heading", "classes", "multilabel", "answers", "column_uses"):
        setattr(listing, name, getattr(rows, name))
    listing.bad += rows.bad
    listing.inputs |= rows.inputs
    return listing


def _add_class_folders(listing: SourceListing, inventory: Inventory) -> None:
    """Labels the splits that no table covers by their class folders."""
    tree = inventory.tree
    covered = {tree.split_of(sample.path) for sample in listing.samples}
    rest = {folder: at for folder, at in tree.places.items() if at.split and at.split not in covered and at.parts}
    if not rest or listing.task not in ("classification", "multilabel"):
        return
    others = replace(tree, images={folder: tree.images[folder] for folder in rest}, places=rest)
    try:
        folders = read_class_folders(others, inventory.inputs.task, inventory.classes)
    except Doubt:  # they are no plain class folders, and so stay unlabelled or left over
        return
    typed, named = (
        {name for each in side.samples for name in each.values.get("label", ())} for side in (listing, folders)
    )
    respelled = {whole_number(name): name for name in named if whole_number(name) is not None}  # 7 is the folder 00007
    spelling = {name: respelled.get(whole_number(name), name) for name in typed}
    if named.isdisjoint(spelling.values()):
        if named and DEFAULT_SPLIT in {place.split for place in rest.values()}:
            sources = tuple(sorted({tree.shown(folder.partition("/")[0]) for folder in rest}))
            raise Doubt(
                f"{listing.label_column} has the labels {format_list(sorted(typed), 3)}, and the class folders are "
                f"{format_list(sorted(named), 3)}. Spell them alike.",
                Way("the class folders alone", {"labels": None, "label_column": None}, sources),
            )
        return
    for values in filter(None, listing.distinct_values()):
        values["label"] = tuple(spelling[name] for name in values["label"])
    listing.samples += folders.samples
    listing.layout = f"class folders, and {listing.layout}"
    if DEFAULT_SPLIT not in covered:  # ids are then those that the folders alone would give
        listing.classes = ClassTable(names=tuple(sorted(named | set(spelling.values()))))
