"""Proposes a reading of a source that no pattern describes."""

from dataclasses import replace

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.csv_text import whole_number
from tfrec_cli.errors import DataError, OptionError, suppress_bad_data
from tfrec_cli.sources.annotations.find import VOC_IMAGES, find_annotations
from tfrec_cli.sources.annotations.formats import BOXES, RUNS
from tfrec_cli.sources.annotations.listing import annotated_samples
from tfrec_cli.sources.class_folders import UNLABELLED, find_class_folders, only_numbered
from tfrec_cli.sources.class_tables import label_class_file
from tfrec_cli.sources.command import stop
from tfrec_cli.sources.options import ROLES, Inputs
from tfrec_cli.sources.pairs import find_pairs
from tfrec_cli.sources.patterns import read_patterns
from tfrec_cli.sources.samples import DEFAULT_SPLIT, Sample, SourceListing
from tfrec_cli.sources.tables.find import Tables
from tfrec_cli.sources.tables.samples import table_samples
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.twins import find_twins
from tfrec_cli.sources.words import is_role_word
from tfrec_cli.spelling import option_name, spell
from tfrec_cli.text import format_list


def propose(tree: Tree, tables: Tables, classes: ClassTable | None) -> SourceListing:
    """Tries masks or targets, label tables, class folders and annotations, as far as the task allows each."""
    inputs = tables.inputs
    if inputs.task == "unlabelled" or inputs.side_by_side:
        annotations = set()
        with suppress_bad_data():
            if not inputs.side_by_side and (
                pairs := find_pairs(tree, inputs, "mask") or find_pairs(tree, inputs, "target")
            ):
                annotations = {path for sample in pairs.samples for path in sample.values.values()}
        samples = [Sample(path, tree.split_of(path)) for path in tree.all_paths() if path not in annotations]
        return SourceListing(root=tree.root, layout=UNLABELLED, samples=samples)
    if inputs.task == "detection" and inputs.labels is not None:
        raise OptionError(
            f"the task detection takes its table as {option_name('annotations')}, not as {option_name('labels')}"
        )
    if (inputs.annotations or inputs.task == "detection") and (found := find_annotations(tables.index, inputs)):
        return annotated_samples(found, tables.index, inputs, classes)
    # Class folders may have role words for names; a class file that lists them all says so.
    are_classes = classes and {fs.base_name(folder) for folder in tree.images} <= set(classes.names)
    named = inputs.masks is not None or inputs.targets is not None
    may_pair = named or (inputs.task in (None, *ROLES) and not inputs.names_labels and not are_classes)
    if may_pair and (listing := _pairs(tree, inputs)):
        if inputs.names_labels:
            join_labels(listing, tree, inputs, classes)
        return listing
    folders = {"/".join(part for part in place.parts if not is_role_word(part)) for place in tree.places.values()}
    has_folders = len(folders) > 1
    may_be_annotated = inputs.task in (None, "segmentation") and not (named or inputs.names_labels)
    is_voc = all(fs.base_name(folder) == VOC_IMAGES for folder in tree.images)  # several downloads, side by side
    is_yolo = any(name == "data.yaml" or name.endswith(".names") for name in tree.others.get("", ()))
    has_classes = has_folders and not (only_numbered(folders) or is_voc or is_yolo)
    if may_be_annotated and (listing := _annotations(tree, tables, classes, has_classes)):
        return listing
    if chosen := tables.labelling(has_folders):
        listing = table_samples(chosen, tables.index, inputs, classes or label_class_file(tree, inputs))
        if inputs.task not in ROLES or listing.task == inputs.task:
            _add_class_folders(listing, tree, inputs, classes)
            return listing
    elif inputs.label_column or inputs.path_column is not None:
        raise _no_table(tree)
    if inputs.task in ROLES and (twins := find_twins(tree)):
        if len(twins.readings) != 1 or (inputs.task == "segmentation" and not twins.are_masks):
            raise stop(twins.evidence, twins.commands(tree) or {tree.command(task="unlabelled"): "no labels"})
        ((ours, theirs),) = twins.readings
        return read_patterns(tree, [ours], replace(inputs, **{f"{ROLES[inputs.task]}s": theirs}), classes)  # type: ignore[arg-type]
    return find_class_folders(tree, inputs, classes)


def _no_table(tree: Tree) -> DataError:
    return DataError(f"No table in {tree.shown()} names its images. Give the table with {spell('labels')}.")


def _annotations(tree: Tree, tables: Tables, classes: ClassTable | None, has_folders: bool) -> SourceListing | None:
    """Without a task, annotations give way to a label table, and all but tables give way to class folders."""
    inputs = tables.inputs
    if not (found := find_annotations(tables.index, inputs, only_tables=has_folders and inputs.task is None)):
        return None
    if inputs.task is None:
        own = found.passed_over | {document.path for document in found.documents}
        covered = {tree.split_of(entry.image) for entry in found.entries}
        folders = {place.parts for place in tree.places.values() if place.split and place.split not in covered}
        # Folders with one image each are no classes.
        are_classes = (
            1 < len(folders) < sum(len(tree.images[f]) for f, at in tree.places.items() if at.parts in folders)
        )
        if (found.kind in (BOXES, RUNS) and are_classes) or any(
            each.columns.annotates and each.table.path not in own for each in tables.nearby
        ):
            return None
    return annotated_samples(found, tables.index, inputs, classes)


def _pairs(tree: Tree, inputs: Inputs) -> SourceListing | None:
    if inputs.targets is None and inputs.task != "image_to_image" and (listing := find_pairs(tree, inputs, "mask")):
        return listing
    if inputs.task != "segmentation" and (listing := find_pairs(tree, inputs, "target")):
        return listing
    if inputs.task == "image_to_image" and (listing := find_pairs(tree, inputs, "mask")):  # `labels` may hold targets
        listing.pictures, listing.layout = (
            ("image", "target"),
            listing.layout.replace(" with masks in ", " with targets in "),
        )
        listing.samples = [
            each.replace(values={"target": each.values["mask"]} if each.values else {}) for each in listing.samples
        ]
        return listing
    return None


def join_labels(listing: SourceListing, tree: Tree, inputs: Inputs, classes: ClassTable | None) -> None:
    """Adds a table's labels, splits and groups to samples that were found another way."""
    tables = Tables(
        tree.only({sample.path for sample in listing.samples}),
        replace(inputs, task=inputs.task if inputs.task not in ROLES else None),
    )
    if not (chosen := tables.labelling(has_class_folders=False)):
        raise _no_table(tree)
    chosen = [each._replace(columns=replace(each.columns, pictures={})) for each in chosen]
    rows = table_samples(chosen, tables.index, inputs, None if "mask" in listing.pictures else classes)
    by_path = {sample.path: sample for sample in rows.samples}
    for at, sample in enumerate(listing.samples):
        if row := by_path.get(sample.path):
            listing.samples[at] = Sample(
                sample.path, row.split or sample.split, {**sample.values, **row.values}, sample.groups + row.groups
            )
    for name in ("labelled", "label_column", "classes", "multilabel", "answers", "column_uses"):
        setattr(listing, name, getattr(rows, name))
    listing.bad += rows.bad
    listing.grouped_by += rows.grouped_by
    listing.inputs |= rows.inputs


def _add_class_folders(listing: SourceListing, tree: Tree, inputs: Inputs, classes: ClassTable | None) -> None:
    """Labels the splits that no table covers by their class folders."""
    covered = {tree.split_of(sample.path) for sample in listing.samples}
    rest = {
        folder: place
        for folder, place in tree.places.items()
        if place.split and place.split not in covered and place.parts
    }
    if not rest or listing.task not in ("classification", "multilabel"):
        return
    folders = find_class_folders(replace(tree, images={f: tree.images[f] for f in rest}, places=rest), inputs, classes)
    ours, theirs = (
        {name for each in own.samples for name in each.values.get("label", ())} for own in (listing, folders)
    )
    respelled = {whole_number(name): name for name in theirs if whole_number(name) is not None}  # 7 is the folder 00007
    spelling = {name: respelled.get(whole_number(name), name) for name in ours}
    if theirs.isdisjoint(spelling.values()):
        if theirs and DEFAULT_SPLIT in {place.split for place in rest.values()}:
            table_names, folder_names = format_list(sorted(ours), 3), format_list(sorted(theirs), 3)
            sources = sorted({tree.shown(folder.partition("/")[0]) for folder in rest})
            raise stop(
                f"{listing.label_column} has the labels {table_names}, and the class folders are {folder_names}. "
                "Spell them alike.",
                {tree.command(*sources, labels=None, label_column=None): "the class folders alone"},
            )
        return
    for values in filter(None, listing.distinct_values()):
        values["label"] = tuple(spelling[name] for name in values["label"])
    listing.samples += folders.samples
    listing.layout = f"class folders, and {listing.layout}"
    if DEFAULT_SPLIT not in covered:  # ids are then those that the folders alone would give
        listing.classes = ClassTable(names=tuple(sorted(theirs | set(spelling.values()))))
