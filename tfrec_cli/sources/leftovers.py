"""Holds a reading against the whole source. What would change training or scores stops it; the rest is reported."""

from collections import Counter

from tfrec_cli import fs
from tfrec_cli.errors import Doubt, Unproved, Way
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension
from tfrec_cli.images.unread import GENERATOR_ADVICE
from tfrec_cli.sources.class_folders import AS_CLASSES
from tfrec_cli.sources.exclude import excluding
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.patterns import matching_paths
from tfrec_cli.sources.related import TESTABLE
from tfrec_cli.sources.samples import DEFAULT_SPLIT, SourceListing
from tfrec_cli.sources.side_files import unread_files
from tfrec_cli.sources.tree import Tree
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, plural

_SHARE, _LEAST = 0.1, 4  # of the pictures: fewer are loose ones, such as a README's
_LEAST_CLASSES, _SINGLE_SHARE = 8, 0.9  # so many classes, of which this share has one image, are no classes
_UNREAD_PICTURES = ("nii", "jxl", "svg", "psd", "exr", "tga", "svs", "mp4", "raf", "cr3")
_SKIP = Way("", {"skip_bad": True})


def check_side_files(inventory: Inventory, listing: SourceListing) -> None:
    """Stops if unread files may hold the answers that the reading lacks. Other such files become warnings."""
    inputs = inventory.inputs
    if inventory.has_patterns or inputs.task == "unlabelled" or inputs.side_by_side:
        return
    unlabelled = {sample.path for sample in listing.samples if sample.split in listing.unlabelled}
    is_one_class = len({values.get("label") for values in listing.distinct_values()} - {None}) == 1
    for cause, ways, rivals_folders, answers in unread_files(inventory, listing):
        if listing.task == "unlabelled":
            raise Unproved(f"{cause} Without it the images have no labels.", *ways)
        if inputs.task is None and listing.way == AS_CLASSES and (rivals_folders or is_one_class):
            raise Unproved(cause, *ways)
        if not (inputs.names_labels or inputs.task or unlabelled.isdisjoint(answers)):
            raise Unproved(f"{cause} Without it, some images have no labels.", *ways, listing.way)
        listing.alternatives.append(Doubt(cause, *ways))


def _single_image_classes(listing: SourceListing) -> list[object]:
    """Returns the labels of one image each, if nearly all are such. They are then no classes."""
    sizes = Counter(sample.values["label"] for sample in listing.samples if "label" in sample.values)
    singles = [label for label, size in sizes.items() if size == 1]
    is_most = len(sizes) >= _LEAST_CLASSES and len(singles) >= _SINGLE_SHARE * len(sizes)
    return singles if is_most and not listing.multilabel else []


def check_leftovers(inventory: Inventory, listing: SourceListing) -> None:
    """Stops if the classes are implausible, or if many pictures are left out or have no annotation file."""
    tree, inputs, skips = inventory.tree, inventory.inputs, inventory.options.get("skip_bad")
    is_chosen = inventory.has_patterns or inputs.labels is not None or inputs.annotations
    if not (inputs.task or inputs.label_column or inputs.classes or inventory.has_patterns) and (
        singles := _single_image_classes(listing)
    ):
        classes = plural(len({sample.values.get("label") for sample in listing.samples} - {None}), "class")
        raise Unproved(
            f"{len(singles):,} of the {classes} would have one image each, so they are probably no classes. "
            f"If they are, pass {spell('task', 'classification')}."
        )
    if len({bad.path for bad in listing.bad}) > max(TESTABLE, len(listing.samples)) and not (is_chosen or skips):
        path, reason = listing.bad[0]
        raise Unproved(
            f"Read as {listing.layout}, most files cannot be used, such as {fs.display_path(path)}: {reason}. "
            f"To build from the other {len(listing.samples):,}, pass {spell('skip_bad', True)}."
            if listing.samples
            else f"Read as {listing.layout}, no file can be used. {fs.display_path(path)}: {reason}."
        )
    if DEFAULT_SPLIT in listing.unlabelled and not (is_chosen or inputs.task):
        raise Unproved(f"Read as {listing.layout}, train would be the only split without answers.", listing.way)
    if backgrounds := {each.path for each in listing.samples if each.values and each.path in listing.backgrounds}:
        if 2 * len(backgrounds) <= len(listing.samples) or is_chosen:
            listing.notes.append(f"Images without a label file are stored as background: {len(backgrounds):,}.")
        elif skips:
            listing.samples = [sample for sample in listing.samples if sample.path not in backgrounds]
        else:
            raise Doubt(
                f"{len(backgrounds):,} of {len(listing.samples):,} images have no label file, such as "
                f"{fs.display_path(min(backgrounds))}. If they are not annotated yet, pass {spell('skip_bad', True)}.",
                listing.way.then(Way("with those as background")),
            )
    if _count_unused(tree, listing) < max(_LEAST, _SHARE * tree.count) or is_chosen:
        return
    used = {fs.parent(sample.path) for sample in listing.samples}
    left = [path for path in left_over(inventory, listing) if path not in listing.excluded]
    left = [path for path in left if not (skips and fs.parent(path) in used)]
    if len(left) >= max(_LEAST, _SHARE * tree.count):
        folders = Counter(map(fs.parent, left))
        among, unused = not used.isdisjoint(folders), folders.keys() - used
        raise Unproved(
            f"Read as {listing.layout}, {len(left):,} of {plural(tree.count, 'picture')} would be left out, such as "
            f"{fs.display_path(next(path for path in left if fs.parent(path) == folders.most_common(1)[0][0]))}."
            + (f" {spell('skip_bad', True)} leaves out those that have no answer." if among else ""),
            *([listing.way, _SKIP] if among else ()),
            excluding(tree, {folder for folder in tree.images if tree.folder(folder) in unused}),
        )


def left_over(inventory: Inventory, listing: SourceListing) -> list[str]:
    """Returns the pictures that a reading does not explain. Other forms of those that it uses are explained."""
    tree, used = inventory.tree, listing.used_files()
    explained = used | listing.omitted | {bad.path for bad in listing.bad}
    if not (left := [path for path in tree.all_paths() if path not in explained]):
        return []
    for found in (found for found in inventory.line_ups if found.is_related or len(found.pairs) < TESTABLE):
        for line_up in (found,) if found.are_masks else (found, found.reversed()):  # any photo fits a mask
            if any(first in used and second not in used for first, second in line_up.pairs):
                explained.update(matching_paths(line_up.patterns(tree)[1], inventory.list_files))
    return [path for path in left if path not in explained]


def _count_unused(tree: Tree, listing: SourceListing) -> int:
    """Counts the unused pictures of each folder for the summary, and warns of folders and formats that are left out."""
    paths = listing.used_files() if len(listing.all_pictures) > 1 else [sample.path for sample in listing.samples]
    used = Counter(map(fs.parent, (*paths, *listing.excluded)))
    used.update(fs.parent(bad.path) for bad in listing.bad if extension(bad.path) in IMAGE_EXTENSIONS)
    listing.unused = Counter({tree.folder(folder): len(names) for folder, names in tree.images.items()}) - used
    aside = {
        tree.shown(folder.partition("/")[0])
        for folder, place in tree.places.items()
        if folder and not place.split and not used[tree.folder(folder)]
    }
    if aside and any(place.split and used[tree.folder(folder)] for folder, place in tree.places.items()):
        listing.warnings.append(f"Folders that are in no split are left out: {format_list(sorted(aside))}.")
    if unnamed := sum(count for folder, count in listing.unused.items() if listing.from_annotations and used[folder]):
        listing.warnings.append(
            f"No annotation or list names {plural(unnamed, 'image')} among the annotated ones. Such images are left "
            "out; list one with no objects to store it as background."
        )
    kinds = Counter(extension(name) for names in tree.others.values() for name in names)
    if pictures := [f"{count:,} .{kind}" for kind, count in kinds.items() if kind in _UNREAD_PICTURES]:
        listing.warnings.append(
            f"Files in formats that tfrec does not read are left out: {format_list(pictures)}. {GENERATOR_ADVICE}."
        )
    return listing.unused.total()
