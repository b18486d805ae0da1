"""Turns what the user gave into samples: takes an inventory, chooses a reading, joins its splits, and proves it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.errors import DataError, Doubt, OptionError, Unproved, Way
from tfrec_cli.images.formats import SNIFF_BYTES, extension
from tfrec_cli.images.unread import GENERATOR_ADVICE, describe_unread_file
from tfrec_cli.sources.annotations.labelme import describe_embedded_picture
from tfrec_cli.sources.archived import locate_members, open_archives
from tfrec_cli.sources.choose import choose_reading
from tfrec_cli.sources.class_folders import AS_CLASSES
from tfrec_cli.sources.class_tables import add_classes, given_classes
from tfrec_cli.sources.command import Command
from tfrec_cli.sources.derived import Half
from tfrec_cli.sources.exclude import Exclusion
from tfrec_cli.sources.families import describe_families
from tfrec_cli.sources.further import add_further, find_further
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.join import (
    group_roboflow_copies,
    join_groups,
    join_splits,
    name_default_split,
    set_unlabelled_apart,
)
from tfrec_cli.sources.keep_classes import keep_classes
from tfrec_cli.sources.leftovers import check_leftovers, check_side_files
from tfrec_cli.sources.offers import Trials, other_ways
from tfrec_cli.sources.options import Inputs, is_list
from tfrec_cli.sources.patients import group_by_patient
from tfrec_cli.sources.patterns import is_pattern
from tfrec_cli.sources.rows.find import rows_in_files, rows_in_objects
from tfrec_cli.sources.rows.listing import row_samples
from tfrec_cli.sources.rows.objects import are_paths, peeked
from tfrec_cli.sources.rows.rows import Rows
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.sources.tables.stored import add_columns
from tfrec_cli.sources.tree import Lister, Tree, as_paths, fixed_folder, list_tree
from tfrec_cli.spelling import option_name, spell
from tfrec_cli.text import format_list

_ANSWERS = ("label", "mask", "target")
_MOST_SOURCES_SHOWN = 50  # more are a shell's expansion


def find_samples(
    source: Any, inputs: Inputs, options: Mapping[str, Any] | None = None, scratch: fs.Scratch | None = None
) -> SourceListing:
    """Lists samples from names and tables, and decodes a bounded number of pictures.

    `options` are all that the user gave, which the commands in a stop repeat. What cannot be read twice goes into
    `scratch`.
    """
    options = {name: value for name, value in (options or {}).items() if value is not None}
    scratch, keys, items = scratch or fs.Scratch(), Overrides.take(dict(options)), peeked(source)
    if not are_paths(items) or any(map(is_list, (inputs.labels, inputs.masks, inputs.targets, *inputs.with_.values()))):
        listing = _read_rows(*rows_in_objects(source, items, inputs, keys), inputs, Command((), options), scratch)
    else:
        sources, list_files = tuple(as_paths(items)), cache(list_tree)
        open_archives(sources, inputs, scratch)
        tree = _list_sources(sources, list_files)
        command = Command(sources if len(sources) <= _MOST_SOURCES_SHOWN else [tree.shown()], options)
        if rows := rows_in_files(tree, inputs, keys, command):
            listing = _read_rows(rows, Overrides(), inputs, command, scratch)
        elif keys != Overrides():
            given = format_list(option_name(name) for name, value in vars(keys).items() if value)
            raise OptionError(f"{given} cannot be used when the source is images")
        else:
            listing = _read_files(_take_inventory(sources, inputs, options, list_files), command)
    listing.scratch = scratch
    group_by_patient(listing)
    locate_members(listing)
    return listing


def _read_files(inventory: Inventory, command: Command) -> SourceListing:
    tree, options = inventory.tree, inventory.options
    try:
        listing = _read(inventory)
    except Doubt as doubt:
        raise _stop(doubt, inventory, command) from None
    for other in listing.alternatives:
        offers = Trials(inventory, partial(_changed, inventory)).offers(other.ways[:2])
        listing.others += offers
        listing.warnings.append(
            f"{other}{''.join(f' To read it:  {command.spelled(offer.way)}' for offer in offers[:1])}"
        )
    listing.command = command
    listing.inventory = describe_families(tree, listing) if options.get("dry_run") else []
    listing.inputs.update(
        {fs.parent(path) for sample in listing.samples for path in sample.files(listing.further)}, [tree.root]
    )
    return listing


def _stop(doubt: Doubt, inventory: Inventory, command: Command) -> DataError:
    """Returns the error that shows the inventory, and offers the ways that work."""
    trials = Trials(inventory, partial(_changed, inventory))
    offers = trials.offers([*doubt.ways, *(other_ways(inventory) if isinstance(doubt, Unproved) else ())])
    lines = [
        doubt.cause,
        f"{inventory.tree.shown()} holds:",
        *(f"  {line}" for line in describe_families(inventory.tree)),
    ]
    if trials.failed and all(offer.task == "unlabelled" or offer.way.changes == AS_CLASSES.changes for offer in offers):
        lines.append(trials.failed)
    return command.stop("\n".join(lines), offers, doubt.ending)


def _changed(inventory: Inventory, way: Way) -> tuple[Inventory, Callable[[], SourceListing]]:
    sources, options = Command(inventory.tree.sources, inventory.options).changed(way)
    changed = _take_inventory(tuple(sources), inventory.inputs.changed(way.changes), options, inventory.list_files)
    return changed, partial(_read, changed)


def _list_sources(sources: tuple[str, ...], list_files: Lister) -> Tree:
    tops = tuple(fixed_folder(source) if is_pattern(source) else source for source in sources)
    return replace(list_files(tops, any(extension(source) == "npy" for source in sources)), sources=sources)


def _take_inventory(
    sources: tuple[str, ...], inputs: Inputs, options: Mapping[str, Any], list_files: Lister
) -> Inventory:
    if not (tree := _list_sources(sources, list_files)).images:
        raise DataError(f"{format_list(sources)} has no images. {_what_it_holds(tree)}")
    return Inventory(tree, inputs, given_classes(inputs.classes), options, list_files)


def _what_it_holds(tree: Tree) -> str:
    kinds = Counter(extension(fs.base_name(path)) or "no extension" for path in tree.side_files())
    if not kinds:
        return "It holds no files, or only hidden ones and shards."
    holds = f"It holds {format_list(f'{count:,} {kind}' for kind, count in kinds.most_common())}."
    for path in {extension(path): path for path in tree.side_files()}.values():
        if not fs.is_file(path):
            continue
        if text := describe_unread_file(fs.read_start(path, SNIFF_BYTES), path) or describe_embedded_picture(path):
            return f"{holds} {fs.display_path(path)}: {text}."
    return f"{holds} tfrec reads none of these as pictures. {GENERATOR_ADVICE}."


def _read(inventory: Inventory) -> SourceListing:
    """Returns the proved reading, of the whole tree or else of what is not excluded. Raises Doubt if there is none."""
    given, doubts = inventory.inputs.exclude, []
    exclusion = Exclusion(given, inventory.tree)
    for tree in exclusion.trees(inventory.tree):
        try:
            return _read_tree(inventory if tree is inventory.tree else replace(inventory, tree=tree), exclusion)
        except Doubt as doubt:
            doubts.append(doubt)
    doubts[-1].ways = tuple(
        way.then(Way("", {"exclude": [*given, *way.changes["exclude"]]})) if "exclude" in way.changes else way
        for way in doubts[-1].ways
    )
    raise doubts[-1]


def _read_tree(inventory: Inventory, exclusion: Exclusion) -> SourceListing:
    tree, inputs = inventory.tree, inventory.inputs
    further = {name: find_further(inventory, name, where) for name, where in inputs.with_.items()}
    if taken := {path for images in further.values() for path in images.files}:
        inventory = replace(inventory, tree=tree.only(set(tree.all_paths()) - taken))
        if not inventory.tree.images:
            raise DataError(
                f"{spell('with_')} takes every image in {tree.shown()}. Give the first images as the source."
            )
    listing, prove = choose_reading(inventory)
    _apply_task(listing, inputs)
    join_splits(listing, inventory, exclusion)
    check_side_files(inventory, listing)
    prove(inventory, listing)
    add_further(listing, tree, further)
    check_leftovers(inventory, listing)
    join_groups(listing, inventory)
    if inputs.columns:
        add_columns(listing, inventory.tables)
    return _finished(listing, inventory.tree, inputs, inventory.classes)


def _read_rows(rows: Rows, keys: Overrides, inputs: Inputs, command: Command, scratch: fs.Scratch) -> SourceListing:
    classes = given_classes(inputs.classes)
    try:
        listing = row_samples(rows, inputs, keys, classes, scratch)
        _apply_task(listing, inputs)
        name_default_split(listing, None)
        Exclusion(inputs.exclude).drop(listing)
        set_unlabelled_apart(listing, None)
        listing.command = command
        return _finished(listing, None, inputs, classes)
    except Doubt as doubt:
        raise DataError("\n".join(filter(None, (doubt.cause, doubt.ending)))) from None


def _finished(listing: SourceListing, tree: Tree | None, inputs: Inputs, classes: ClassTable | None) -> SourceListing:
    if not listing.samples and not listing.bad:
        raise DataError(" ".join([f"{fs.display_path(listing.root)} has no usable samples.", *listing.warnings]))
    add_classes(listing, tree, inputs, classes)
    keep_classes(listing, inputs.only_class)
    group_roboflow_copies(listing)
    return listing


def _apply_task(listing: SourceListing, inputs: Inputs) -> None:
    """Drops or derives the answers as the options ask, and refuses a reading of another task."""
    if inputs.task == "unlabelled" or inputs.side_by_side:
        listing.pictures, listing.labelled = ("image",), False
        for sample in listing.samples:
            sample.values = {name: value for name, value in sample.values.items() if name not in _ANSWERS}
    if inputs.side_by_side:
        listing.pictures, listing.layout = ("image", "target"), "images with their targets side by side"
        right = inputs.side_by_side == "AB"
        for sample in listing.samples:
            sample.image, target = (Half(sample.path, (sample.picture("image"),), side) for side in (not right, right))
            sample.values = {**sample.values, "target": target}
    if inputs.task not in (None, listing.task) and not {"classification", "multilabel"} >= {inputs.task, listing.task}:
        raise DataError(
            f"{spell('task', inputs.task)} was given, but {fs.display_path(listing.root)} was read as "
            f"{listing.layout}. Say where the answers are with {spell('labels')}, {spell('masks')}, "
            f"{spell('targets')} or a pattern."
        )
    listing.multilabel |= listing.labelled and inputs.task == "multilabel"
