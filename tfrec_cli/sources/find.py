"""Turns what the user gave into samples: by patterns or lists, or else by a reading that is checked."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.errors import DataError, ResumableError
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, SNIFF_BYTES, extension
from tfrec_cli.images.unread import describe_unread_file
from tfrec_cli.sources.annotations.labelme import describe_embedded_picture
from tfrec_cli.sources.check import check_reading
from tfrec_cli.sources.class_tables import add_classes, given_classes
from tfrec_cli.sources.command import Command, stop
from tfrec_cli.sources.derived import Half
from tfrec_cli.sources.further import add_further, find_further
from tfrec_cli.sources.options import Inputs, Source
from tfrec_cli.sources.path_lists import is_list, list_samples
from tfrec_cli.sources.patterns import is_pattern, read_patterns
from tfrec_cli.sources.propose import join_labels, propose
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.sources.splits import (
    add_unlabelled_splits,
    apply_side_tables,
    group_roboflow_copies,
    set_unlabelled_apart,
    settle_splits,
)
from tfrec_cli.sources.tables.find import Tables
from tfrec_cli.sources.tables.stored import add_columns
from tfrec_cli.sources.tree import Tree, as_paths, fixed_folder, list_tree
from tfrec_cli.sources.twins import find_twins
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list

_MASK_OPTION = re.compile(r"--mask|\bmask(s|_suffix)=")  # in either spelling
_MOST_SOURCES_SHOWN = 50  # more are a shell's expansion
_UNREAD_PICTURES = ("dcm", "nii", "jxl", "svg", "psd", "exr", "tga", "svs", "mp4", "raf", "cr3")


def find_samples(source: Source, inputs: Inputs, options: Mapping[str, Any] | None = None) -> SourceListing:
    """Lists samples from names and tables, and decodes a few images at most.

    `options` are all that the user gave, which the commands in a stop repeat.
    """
    classes = None if inputs.classes is None or inputs.classes == "none" else given_classes(inputs.classes)
    tree = None
    if any(map(is_list, (inputs.labels, inputs.masks, inputs.targets, *inputs.with_.values()))):
        listing = list_samples(source, inputs)
        _settle(listing, None, inputs)
    else:
        tree = _list_images(as_paths(source), options or {})
        listing = _read_with_extras(tree, inputs, classes)
    if not listing.samples and not listing.bad:
        raise DataError(" ".join([f"{fs.display_path(listing.root)} has no usable samples.", *listing.warnings]))
    add_classes(listing, tree, inputs, classes)
    if (options or {}).get("split_ratio"):
        group_roboflow_copies(listing)
    used = Counter(map(fs.parent, [sample.path for sample in listing.samples]))
    if len(listing.all_pictures) > 1:
        used = Counter(map(fs.parent, {path for sample in listing.samples for path in sample.files(listing.further)}))
    listing.inputs.update(used)
    if tree:
        listing.command = tree.command
        listing.inputs.add(tree.root)
        _count_unused(tree, listing, used)
    return listing


def _list_images(sources: list[str], options: Mapping[str, Any]) -> Tree:
    tops = [fixed_folder(each) if is_pattern(each) else each for each in sources]
    tree = list_tree(tops, arrays=any(extension(each) == "npy" for each in sources))
    if not tree.images:
        kinds = Counter(extension(name) or "no extension" for names in tree.others.values() for name in names)
        others = (
            f" It holds {format_list(f'{count:,} {kind}' for kind, count in kinds.most_common())}." if kinds else ""
        )
        examples = {extension(name): fs.join(tree.folder(f), name) for f, own in tree.others.items() for name in own}
        advice = next(filter(None, map(_describe_unread, examples.values())), "Check the path.")
        raise DataError(f"{format_list(sources)} has no images.{others} {advice}")
    given = {name: value for name, value in options.items() if value is not None}
    shown = sources if len(sources) <= _MOST_SOURCES_SHOWN else [tree.shown()]
    return replace(tree, sources=tuple(sources), command=Command(shown, given))


def _describe_unread(path: str) -> str | None:
    if not (fs.is_url(path) or os.path.isfile(path)):  # a pipe would block
        return None
    text = describe_unread_file(fs.read_start(path, SNIFF_BYTES), path) or describe_embedded_picture(path)
    return text and f"{fs.display_path(path)}: {text}."


def _read_with_extras(tree: Tree, inputs: Inputs, classes: ClassTable | None) -> SourceListing:
    """Reads the tree without the further images, and then joins those and the stored columns to its samples."""
    tables = Tables(tree, inputs)
    further = {name: find_further(tree, tables, name, own) for name, own in inputs.with_.items()}
    if taken := {path for own in further.values() for path in own.files}:
        tables = Tables(tree.only(set(tree.all_paths()) - taken), inputs)
    if not tables.tree.images:
        raise DataError(f"{spell('with_')} takes every image in {tree.shown()}. Give the first images as the source.")
    listing = _read_tree(tables, classes)
    add_further(listing, tree, further)
    if inputs.columns:
        add_columns(listing, tables)
    return listing


def _read_tree(tables: Tables, classes: ClassTable | None) -> SourceListing:
    tree, inputs = tables.tree, tables.inputs
    if any(map(is_pattern, (*tree.sources, inputs.masks, inputs.targets))):
        listing = read_patterns(tree, tree.sources, inputs, classes)
        if inputs.names_labels:
            join_labels(listing, tree, inputs, classes)
        _settle(listing, tree, inputs)
        return listing
    try:
        listing = propose(tree, tables, classes)
    except ResumableError:
        raise
    except DataError as error:
        # What puzzles a finder is often masks or targets that it did not know as such.
        asked = inputs.task or inputs.names_labels or inputs.masks or inputs.targets
        if not (asked or _MASK_OPTION.search(str(error))) and (twins := find_twins(tree)) and twins.readings:
            raise DataError(f"{error}\n{stop(twins.evidence, twins.commands(tree))}") from error
        raise
    apply_side_tables(listing, tables)
    if listing.task != "unlabelled":
        add_unlabelled_splits(listing, tree)
    check_reading(listing, tree, tables)
    _settle(listing, tree, inputs)
    return listing


def _settle(listing: SourceListing, tree: Tree | None, inputs: Inputs) -> None:
    if inputs.task == "unlabelled" or inputs.side_by_side:
        listing.pictures, listing.labelled = ("image",), False
        listing.samples = [
            each.replace(values={name: each.values[name] for name in listing.further}) for each in listing.samples
        ]
    if inputs.side_by_side:
        listing.pictures, listing.layout = ("image", "target"), "images with their targets side by side"
        right = inputs.side_by_side == "AB"
        halves = ((each, Half.of(each.path, not right), Half.of(each.path, right)) for each in listing.samples)
        listing.samples = [each.replace(path=image, values={"target": target}) for each, image, target in halves]
    labelled = {"classification", "multilabel"}
    if inputs.task not in (None, listing.task) and not labelled >= {inputs.task, listing.task}:
        raise DataError(
            f"{spell('task', inputs.task)} was given, but {fs.display_path(listing.root)} was read as "
            f"{listing.layout}. Say where the answers are with {spell('labels')}, {spell('masks')}, "
            f"{spell('targets')} or a pattern."
        )
    listing.multilabel |= listing.labelled and inputs.task == "multilabel"
    settle_splits(listing, tree)
    set_unlabelled_apart(listing, tree)


def _count_unused(tree: Tree, listing: SourceListing, used: Counter[str]) -> None:
    used.update(fs.parent(bad.path) for bad in listing.bad if extension(bad.path) in IMAGE_EXTENSIONS)
    listing.unused = Counter({tree.folder(folder): len(names) for folder, names in tree.images.items()}) - used
    aside = {
        tree.shown(folder.partition("/")[0])
        for folder, place in tree.places.items()
        if folder and not place.split and not used[tree.folder(folder)]
    }
    if aside and any(place.split and used[tree.folder(folder)] for folder, place in tree.places.items()):
        listing.warnings.append(f"Folders that are in no split are left out: {format_list(sorted(aside))}.")
    kinds = Counter(extension(name) for names in tree.others.values() for name in names)
    if pictures := [f"{count:,} .{kind}" for kind, count in kinds.items() if kind in _UNREAD_PICTURES]:
        listing.warnings.append(f"Files in formats that tfrec does not read are left out: {format_list(pictures)}.")
