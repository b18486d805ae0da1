"""Chooses how a source is read. The first rule that finds a reading decides, and that reading must then be proved."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.errors import OptionError, Unproved, suppress_bad_data
from tfrec_cli.sources.annotations.listing import annotated_samples
from tfrec_cli.sources.class_folders import find_class_folders, prove_class_folders
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.label_tables import find_label_table, join_labels
from tfrec_cli.sources.no_labels import find_images_alone, prove_no_labels
from tfrec_cli.sources.options import ROLES, Inputs
from tfrec_cli.sources.pairs import find_pairs, prove_masks
from tfrec_cli.sources.patterns import read_patterns
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.spelling import option_name

Proof = Callable[[Inventory, SourceListing], None]  # raises Unproved

_LABELS = ("classification", "multilabel")
_TABLES = (*_LABELS, "regression", *ROLES)


class Rule(NamedTuple):
    tasks: Collection[str | None]  # those that it serves. None stands for a command that gives none
    find: Callable[[Inventory], SourceListing | None]
    prove: Proof = prove_masks  # a reading whose files pair up or name the images needs no more than real masks


def _patterns(inventory: Inventory) -> SourceListing | None:
    if not inventory.has_patterns:
        return None
    return join_labels(
        read_patterns(inventory.tree, inventory.inputs, inventory.classes, inventory.list_files), inventory
    )


def _images_without_answers(inventory: Inventory) -> SourceListing | None:
    """Takes the images alone, as the user asks. Masks and targets are no images."""
    listing = find_images_alone(inventory)
    with suppress_bad_data():
        if not inventory.inputs.side_by_side and (pairs := _masks(inventory) or _targets(inventory)):
            listing.omitted = {path for sample in pairs.samples for path in sample.values.values()}
            listing.samples = [sample for sample in listing.samples if sample.path not in listing.omitted]
    return listing


def _side_by_side(inventory: Inventory) -> SourceListing | None:
    return find_images_alone(inventory) if inventory.inputs.side_by_side else None


def _masks(inventory: Inventory) -> SourceListing | None:
    return find_pairs(inventory, "mask") if inventory.inputs.targets is None else None


def _targets(inventory: Inventory) -> SourceListing | None:
    """Where targets are asked for, a folder such as `labels` may hold them."""
    if listing := find_pairs(inventory, "target"):
        return listing
    return find_pairs(inventory, "mask", "target") if inventory.inputs.task == "image_to_image" else None


def _labelled_table(inventory: Inventory) -> SourceListing | None:
    return find_label_table(inventory, sure=True)


def _other_table(inventory: Inventory) -> SourceListing | None:
    return find_label_table(inventory, sure=False)


def _annotations(inventory: Inventory) -> SourceListing | None:
    found = inventory.annotations
    return annotated_samples(found, inventory.tables, inventory.classes) if found else None


def _related_pictures(inventory: Inventory) -> SourceListing | None:
    """Takes pairs in folders of any names, where the user has asked for pairs and they can be read in one way only."""
    tree, inputs = inventory.tree, inventory.inputs
    ways = [way for line_up in inventory.line_ups for way in line_up.ways(tree)]
    if inputs.task == "image_to_image":
        ways = [way._replace(changes={"targets": next(iter(way.changes.values()))}) for way in ways]
    if len(ways) != 1 or f"{ROLES[inputs.task or '']}s" not in ways[0].changes:
        raise Unproved(f"{tree.shown()} does not show which files are the {ROLES[inputs.task or '']}s.", *ways)
    tree = replace(tree, sources=ways[0].sources)
    return read_patterns(tree, inputs.changed(ways[0].changes), inventory.classes, inventory.list_files)


RULES = (
    Rule((None, *_TABLES, "unlabelled"), _patterns),
    Rule((None, "image_to_image"), _side_by_side),
    Rule(("unlabelled",), _images_without_answers),
    Rule((None, "segmentation"), _masks),
    Rule((None, "image_to_image"), _targets),
    Rule((None, *_TABLES), _labelled_table),
    Rule((None, *_LABELS), find_class_folders, prove_class_folders),
    Rule((None, "segmentation", "detection"), _annotations),
    Rule((None, *_TABLES), _other_table),
    Rule(ROLES, _related_pictures),
    Rule((None,), find_images_alone, prove_no_labels),
)


def choose_reading(inventory: Inventory) -> tuple[SourceListing, Proof]:
    """Returns the reading, and the proof that it must pass once its splits are joined."""
    inputs, rules = inventory.inputs, RULES
    _refuse_misplaced(inputs, inventory.has_patterns)
    if inputs.annotations:
        rules = tuple(rule for rule in RULES if rule.find is _annotations)  # type: ignore[assignment]
    for rule in rules:
        if inputs.task in rule.tasks and (listing := rule.find(inventory)):
            return listing, rule.prove
    raise Unproved(f"Nothing in {fs.display_path(inventory.tree.root)} gives the answers for the task {inputs.task}.")


def _refuse_misplaced(inputs: Inputs, has_patterns: bool) -> None:
    if inputs.task == "detection" and inputs.labels is not None:
        raise OptionError(
            f"the task detection takes its table as {option_name('annotations')}, not as {option_name('labels')}"
        )
    if has_patterns and (inputs.annotations or inputs.task == "detection"):
        raise OptionError("annotations name their images, so the source must be a folder or a glob, not a pattern")
