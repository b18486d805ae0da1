"""Turns the annotations that were found into samples, with their task, classes and splits."""

from collections import Counter
from functools import cache
from typing import Any

from tfrec_cli import fs
from tfrec_cli.classes.find import LABEL_CLASS_FILE, class_files
from tfrec_cli.classes.read import read_classes
from tfrec_cli.classes.table import IGNORE_NAME, IGNORED, ClassTable, number_classes
from tfrec_cli.csv_text import whole_number
from tfrec_cli.errors import DataError, Doubt, Way, suppress_bad_data
from tfrec_cli.masks.choice import MAX_MASK_CLASSES
from tfrec_cli.masks.values import WHITE
from tfrec_cli.sources.annotations import formats
from tfrec_cli.sources.annotations.annotation import Annotation, PaintedMask
from tfrec_cli.sources.annotations.document import Entry
from tfrec_cli.sources.annotations.find import Found
from tfrec_cli.sources.annotations.plausible import paints_masks, settle_units
from tfrec_cli.sources.annotations.projects import project_splits
from tfrec_cli.sources.annotations.run_table import settle_order
from tfrec_cli.sources.labels import class_file_advice, refuse_misspellings
from tfrec_cli.sources.mask_classes import as_stored, ignore_id
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.samples import BadFile, Sample, SourceListing
from tfrec_cli.sources.tables.find import Tables
from tfrec_cli.sources.tree import Tree
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, plural

_BACKGROUND = "background"


def annotated_samples(found: Found, tables: Tables, classes: ClassTable | None) -> SourceListing:
    tree, inputs, documents, entries = tables.tree, tables.inputs, found.documents, found.entries
    paints = paints_masks(found, inputs.task)
    layout = f"images with {'outlines' if paints else 'boxes'} in {found.kind}"
    listing = SourceListing(root=tree.root, layout=layout, has_boxes=not paints, from_annotations=True)
    listing.way = Way("", {"annotations": sorted(map(fs.display_path, _places(found)))})
    listing.inputs.update(
        found.passed_over,
        (project.path for project in found.projects if project.path),
        (each.path for each in documents),
    )
    listing.bad = [BadFile(document.path, problem) for document in documents for problem in document.problems]
    listing.unanswered = sum(len(each.entries) == 1 and not each.entries[0].image for each in documents)
    listing.bad += [
        BadFile(image, f"its objects are in {fs.display_path(path)}, and those of the others in {found.kind}")
        for image, path in found.elsewhere.items()
    ]
    listing.column_uses = {name: use for document in documents for name, use in document.column_uses.items()}
    if found.kind == formats.RUNS:
        listing.notes.append(f"Run lengths are read in {settle_order(entries, inputs.rle_order)} order.")
    settle_units(entries)
    _report(found, listing)
    _read_projects(found, tables, listing)
    table, ids = _number_classes(found, inputs, classes, listing)
    ignored = Counter(shape.name for entry in entries for shape in entry.shapes if shape.name not in ids)
    if paints:
        listing.pictures = ("image", "mask")
        listing.mask_classes, ids = _mask_classes(table, ids | dict.fromkeys(ignored, IGNORED))
    else:
        listing.classes = table
        listing.notes += [f"Boxes of no class ({format_list(ignored)}) are dropped: {ignored.total():,}."] * bool(
            ignored
        )
    dtype = "uint16" if len((listing.mask_classes or table).names) > WHITE else "uint8"

    def values(entry: Entry) -> dict[str, Any]:
        annotation = Annotation.of(entry, ids, paints)
        return (
            {"mask": PaintedMask(entry.image, (entry.image,), annotation, dtype)} if paints else {"boxes": annotation}
        )

    listing.samples = [Sample(entry.image, entry.split, values(entry)) for entry in entries if not entry.is_bad]
    listing.omitted = {entry.image for entry in entries if entry.is_bad}
    if found.kind == formats.YOLO:
        listing.backgrounds = {path: values(Entry(path, (), image=path)) for path in _without_file(found, tree)}
        listing.samples += (Sample(path, tree.split_of(path)) for path in listing.backgrounds)
    listing.samples.sort(key=lambda sample: sample.path)
    return listing


def _places(found: Found) -> set[str]:
    """Returns the files, or the folder that holds one for each image."""
    paths = {document.path for document in found.documents}
    return {fs.common_folder(map(fs.parent, paths))} if found.kind in formats.PER_IMAGE else paths


def _without_file(found: Found, tree: Tree) -> list[str]:
    """Returns the unlabelled images that lie with labelled ones, since YOLO needs no file for an empty image."""

    @cache
    def place(folder: str) -> str:
        return "".join(f"/{fs.relative(folder, tree.root)}/".rpartition("/images/")[:2]) or folder

    named = {entry.image for entry in found.entries} | found.elsewhere.keys()
    places = {place(fs.parent(path)) for path in named}
    return [path for path in tree.all_paths() if path not in named and place(fs.parent(path)) in places]


def _read_projects(found: Found, tables: Tables, listing: SourceListing) -> None:
    """Takes the splits from data.yaml. Raises Doubt if one is not found, and annotated images would fall into train."""
    for project in found.projects:
        declared, missing = project_splits(project, tables.index, listing.inputs)
        listing.declared = declared | listing.declared
        for split in sorted(set(missing) - {entry.split for entry in found.entries}):
            cause = (
                f"{fs.display_path(project.path)} has {split} in {format_list(project.sources[split])}, which is not "
                "found."
            )
            if tables.inputs.annotations or all(entry.split or entry.image in declared for entry in found.entries):
                listing.warnings.append(cause)
            else:
                raise Doubt(f"{cause} Correct that path.", listing.way.then(Way(f"without {split}")))


def _report(found: Found, listing: SourceListing) -> None:
    skipped = Counter[str]()
    for document in found.documents:
        skipped.update(document.skipped)
    if skipped:
        counts = format_list(plural(count, kind) for kind, count in skipped.items())
        listing.notes.append(f"Shapes that are neither boxes nor outlines are dropped: {counts}.")
    if found.passed_over:
        files = format_list(map(fs.display_path, sorted(found.passed_over)), 3)
        listing.notes.append(
            f"Other annotation files are passed over: {files}. {spell('annotations')} chooses among them."
        )
    if found.strays:
        listing.inputs.update(found.strays)
        files = format_list(map(fs.display_path, found.strays), 3)
        listing.warnings.append(f"Annotations that name none of the images are left out: {files}.")


def _number_classes(
    found: Found, inputs: Inputs, given: ClassTable | None, listing: SourceListing
) -> tuple[ClassTable, dict[str, int]]:
    """Follows --classes, the files' own order, a class file beside a table, or else the sorted names.

    LabelMe's name for what is no class gets no id.
    """
    used = {shape.name for entry in found.entries for shape in entry.shapes} - {IGNORE_NAME}
    if given:
        return number_classes(used, given)
    first = found.documents[0].path
    if namesakes := [name for document in found.documents for name in document.namesakes]:
        rows = [
            ("name", "train_id"),
            *((name, id_) for id_, name in enumerate(dict.fromkeys([*found.documents[0].classes, *sorted(used)]))),
        ]
        raise Doubt(
            f"In {fs.display_path(first)}, several categories have one name: {format_list(dict.fromkeys(namesakes))}. "
            f"Rename them, or give them one train_id or two.",
            ending=class_file_advice(rows),
        )
    if found.kind in (formats.BOXES, formats.RUNS) and inputs.classes is None:
        for path in class_files(fs.parent(first), LABEL_CLASS_FILE):
            listing.inputs.add(path)
            with suppress_bad_data():
                table = read_classes(path)
                numbered = number_classes(used, table)
                listing.notes.append(f"Classes come from {fs.display_path(path)}.")
                return numbered
            listing.warnings.append(f"{fs.display_path(path)} is not used, as it does not list every class.")
    refuse_misspellings(used, f"The annotations ({found.kind})")
    documents = sorted(found.documents, key=lambda each: not any(entry.split == "train" for entry in each.entries[:1]))
    lists = [*(each.names for each in found.projects), *(each.classes for each in documents)]
    names = dict.fromkeys(name for each in lists for name in each if name != IGNORE_NAME)
    if found.kind == formats.YOLO and not names:
        names = dict.fromkeys(number_classes(used, None, numbers_are_ids=True)[0].names)
    are_numbers = all(whole_number(name) is not None for name in used)
    names |= dict.fromkeys(sorted(used, key=lambda name: (whole_number(name) if are_numbers else 0, name)))
    described = found.projects[0].path if found.projects else ""
    origin = fs.display_path(described or (fs.parent(first) if found.kind in formats.PER_IMAGE else first))
    return ClassTable(names=tuple(names), origin=origin), {name: id_ for id_, name in enumerate(names)}


def _mask_classes(table: ClassTable, ids: dict[str, int]) -> tuple[ClassTable, dict[str, int]]:
    """Puts the background first. The coding says that the painted values are the ids, so nothing guesses at them."""
    objects = [id_ for id_, name in enumerate(table.names) if name.strip("_").casefold() != _BACKGROUND]
    names = (_BACKGROUND, *(table.names[id_] for id_ in objects))
    if len(names) > MAX_MASK_CLASSES:
        raise DataError(f"{table.origin} has more than the {MAX_MASK_CLASSES:,} classes that a mask can hold.")
    moved = {old: new for new, old in enumerate(objects, 1)}
    colours = table.colours and ((0, 0, 0), *(table.colours[id_] for id_ in objects))
    top = ignore_id(len(names))
    ignored_ids = {name: top for name, id_ in ids.items() if id_ == IGNORED}
    masks = as_stored(ClassTable(names=names, colours=colours, origin=table.origin), top if ignored_ids else None)
    return masks, {name: moved.get(id_, 0) for name, id_ in ids.items()} | ignored_ids
