"""Gives classes to masks whose ids are known already, so that nothing guesses at their values."""

from dataclasses import replace

from tfrec_cli.classes.table import ClassTable
from tfrec_cli.masks.coding import MaskCoding
from tfrec_cli.masks.values import WHITE, WHITE_16


def ignore_id(classes: int) -> int:
    """Returns the id of ignored pixels in masks of so many classes."""
    return WHITE_16 if classes > WHITE else WHITE


def as_stored(table: ClassTable, ignore_value: int | None) -> ClassTable:
    """Returns the table for masks whose values are its ids."""
    return settled(table, {id_: id_ for id_ in range(len(table.names))}, ignore_value)


def settled(table: ClassTable, ids: dict[int, int | None], ignore_value: int | None) -> ClassTable:
    """Returns the table with the id of each mask value, so that build decides nothing. None is ignored."""
    top = ignore_id(len(table.names))
    ids = ids if ignore_value is None else ids | {ignore_value: None}
    stored = {value: top if id_ is None else id_ for value, id_ in ids.items()}
    return replace(table, mask_coding=MaskCoding(ids=stored, ignore_value=top if None in ids.values() else None))


def chosen_mask_classes(own: ClassTable | None, given: ClassTable | None) -> ClassTable | None:
    """Returns the masks' table. The user's is matched by name if it lists all of the source's, and else by id."""
    if not (own and given and own.mask_coding):
        return given or own
    listed: dict[str, int | None] = {**dict.fromkeys(given.ignored_names), **given.other_names}
    listed |= {name: id_ for id_, name in enumerate(given.names)}
    if given.names != own.names and listed.keys() >= set(own.names):
        return settled(given, dict(enumerate(map(listed.get, own.names))), own.mask_coding.ignore_value)
    if given.remaps:
        return given
    return as_stored(given, own.mask_coding.ignore_value)
