"""Joins splits, groups, further images and stored columns to a reading, whichever rule or pattern found it."""

from collections import defaultdict
from collections.abc import Hashable, Set
from itertools import takewhile

from tfrec_cli import fs
from tfrec_cli.csv_text import heading
from tfrec_cli.dataset.splits import SPLITS, split_name, split_of_folder
from tfrec_cli.sources.exclude import Exclusion
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.line_ups import find_line_ups
from tfrec_cli.sources.samples import DEFAULT_SPLIT, BadFile, Sample, SourceListing
from tfrec_cli.sources.splits import join_declared_splits
from tfrec_cli.sources.tables.columns import group_id
from tfrec_cli.sources.tree import Tree, fixed_folder
from tfrec_cli.sources.words import Parts, Place, role_of, without_digits
from tfrec_cli.text import format_list, plural

_ROBOFLOW = ".rf."  # names that agree before this are augmented copies of one picture


def join_splits(listing: SourceListing, inventory: Inventory, exclusion: Exclusion) -> None:
    """Gives every sample its split, drops the excluded ones, and sets the splits without answers apart."""
    tree = inventory.tree
    if not any("{split}" in source for source in tree.sources):
        join_declared_splits(listing, inventory)
    in_table = {sample.path for sample in listing.samples} if listing.column_uses else set()
    if listing.task != "unlabelled" and not inventory.has_patterns:
        _add_untouched_splits(listing, tree)
    name_default_split(listing, tree)
    exclusion.drop(listing)
    set_unlabelled_apart(listing, tree, in_table)


def _add_untouched_splits(listing: SourceListing, tree: Tree) -> None:
    """Adds the images of each split folder that lies beside the used ones, and that the reading has left aside."""
    used = {fs.parent(sample.path) for sample in listing.samples} | {fs.parent(bad.path) for bad in listing.bad}
    taken = {sample.split for sample in listing.samples}
    taken |= {place.split or "" for folder, place in tree.places.items() if tree.folder(folder) in used}
    homes = {_above_split(f, place) for f, place in tree.places.items() if place.split and tree.folder(f) in used}
    for folder, place in tree.places.items():
        if place.split and place.split not in taken and (not homes or _above_split(folder, place) in homes):
            listing.samples += (Sample(path, place.split) for path in tree.paths(folder))


def _above_split(folder: str, place: Place) -> Parts:
    """Returns the folders above a split's, without their digits. They are the same for the splits of one dataset."""
    return tuple(
        without_digits(a)
        for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(folder.split("/"), place.parts, strict=False))
    )


def name_default_split(listing: SourceListing, tree: Tree | None) -> None:
    """Names the split of samples that have none. Beside a train split they are dropped, so nothing falls into it."""
    named = {sample.split for sample in listing.samples}
    if "" in named:
        sources = {
            split_of_folder(fs.base_name(fs.absolute(fixed_folder(path)))) for path in (tree.sources if tree else ())
        }
        default = split_name(sources.pop() or DEFAULT_SPLIT) if len(sources) == 1 and named == {""} else DEFAULT_SPLIT
        if default in named:
            listing.samples = [sample for sample in listing.samples if sample.split]
        for sample in listing.samples:
            sample.split = sample.split or default
    if tree and (
        odd := sorted({place.split or "train" for place in tree.places.values()} & named - {*SPLITS.values()})
    ):
        listing.notes.append(
            f"Folders laid out like the splits beside them are splits of their own: {format_list(odd)}."
        )


def set_unlabelled_apart(listing: SourceListing, tree: Tree | None, in_table: Set[str] = frozenset()) -> None:
    """Moves the splits in which no sample has an answer to the end. In other splits, such a sample is a bad file.

    Such a split is left out if it may hold answers itself, unless a table lists its files as images.
    """
    needed = [*listing.pictures[1:], *listing.answers, *["label"] * listing.labelled, *["boxes"] * listing.has_boxes]
    if not needed:
        return
    answered = {sample.split for sample in listing.samples if needed[0] in sample.values}
    answered = answered or {sample.split for sample in listing.samples}
    kept, apart, no_labels, no_values = [], defaultdict(list), {"label": ()}, dict[str, object]()
    for sample in listing.samples:
        lacking = [name for name in needed if name not in sample.values]
        if sample.split not in answered:
            inputs = {name: value for name, value in sample.values.items() if name not in needed}
            apart[sample.split].append(sample.replace(values=inputs or no_values))
        elif not lacking:
            kept.append(sample)
        elif sample.path in listing.backgrounds:
            kept.append(sample.replace(values=listing.backgrounds[sample.path]))
        elif lacking == ["label"] and listing.multilabel:
            kept.append(sample.replace(values={**sample.values, **no_labels} if sample.values else no_labels))
        elif not (listing.from_annotations and tree):  # an image that no annotation names is only left over
            what = "answer" if listing.answers else lacking[0]
            reason = "it is in no class folder" if what == "label" and not listing.label_column else f"it has no {what}"
            listing.bad.append(BadFile(sample.path, reason))
            listing.unanswered += 1
    for split, samples in apart.items():
        lacks = "annotation" if listing.from_annotations else "answer" if listing.answers else needed[0]
        what, paths = (
            f"The {split} split ({plural(len(samples), 'image')}) has no {lacks}s",
            {each.path for each in samples} - in_table,
        )
        line_ups = [found for found in (find_line_ups(tree.only(paths)) if tree else ()) if found.share >= 1 / 2]
        predictions = any(
            not (side.folders or side.prefix)
            for found in line_ups
            for side in found.sides
            if found.sides[0].folders == found.sides[1].folders
        )
        roles = {role_of(name) for found in line_ups for side in found.sides for name in side.folders}
        if predictions or roles & {"mask", "target"} or any(found.is_related for found in line_ups):
            listing.warnings.append(f"{what}, and its files pair up by name, so it is left out.")
            listing.omitted |= paths if split == "test" and predictions else set()
        else:
            kept += samples
            listing.unlabelled.add(split)
            (listing.notes if split == "test" else listing.warnings).append(f"{what}, and is stored unlabelled.")
    listing.samples = kept


def join_groups(listing: SourceListing, inventory: Inventory) -> None:
    """Gives each sample the ids that any table has for its patient or the like."""
    groups: dict[str, dict[Hashable, None]] = defaultdict(dict)
    tables = [*inventory.tables.read_all(listing.inputs), *inventory.tables.above]
    for read in (read for read in tables if read.columns.groups):
        images = read.images_among({sample.path for sample in listing.samples})
        for column in read.columns.groups:
            name = read.table.name_of(column)
            if listing.column_uses.get(name) not in ("label", "answer"):
                listing.column_uses[name] = "group"
                listing.grouped_by += [name] * (name not in listing.grouped_by)
                for image, cell in zip(images, read.table.cells(column), strict=True):
                    groups[image] |= {(heading(name), group_id(cell)): None} if cell else {}
    for sample in listing.samples if groups else ():
        sample.groups += tuple(groups.get(sample.path, ()))


def group_roboflow_copies(listing: SourceListing) -> None:
    copies = [sample for sample in listing.samples if _ROBOFLOW in fs.base_name(sample.path)]
    listing.grouped_by += [f"names that agree before {_ROBOFLOW}"] * bool(copies)
    for sample in copies:
        # Different pictures that were uploaded from several class folders often share a name.
        sample.groups += ((_ROBOFLOW, fs.base_name(sample.path).rpartition(_ROBOFLOW)[0], sample.values.get("label")),)
