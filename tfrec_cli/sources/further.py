"""Pairs each sample with the further input images that `--with` names."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tfrec_cli import fs
from tfrec_cli.errors import DataError
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.pairing import as_files, find_fits
from tfrec_cli.sources.patterns import is_pattern, pair_by_fields
from tfrec_cli.sources.pictures import Content
from tfrec_cli.sources.samples import BadFile, SourceListing
from tfrec_cli.sources.tables.find import Tables
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import words
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, printable


class Further(NamedTuple):
    files: dict[str, str]  # each with its split, or ""
    of_image: Mapping[str, Content] | None = None  # where a pattern or a table says it; else names decide


def find_further(inventory: Inventory, name: str, given: Any) -> Further:
    """Finds the files of a pattern, a folder or glob, a table's column, or a folder of that name in each split."""
    tree, where = inventory.tree, fs.as_path(given)
    if is_pattern(where):
        files, paired = pair_by_fields(tree.sources, where, f"{name} image", inventory.list_files)
        return Further(dict.fromkeys(files, ""), paired)
    if fs.exists(where) or fs.is_glob(where):
        others = inventory.list_files((where,), False)
        files_in = {path: tree.split_of(path) or others.split_of(path) for path in others.all_paths()}
    elif of_image := _from_column(inventory.tables, where):
        return Further(dict.fromkeys(of_image.values(), ""), of_image)
    else:
        folders = (folder for folder, place in tree.places.items() if words(where) in map(words, place.parts))
        files_in = {path: tree.split_of(path) for folder in folders for path in tree.paths(folder)}
    if not files_in:
        raise DataError(
            f"{spell('with_', {name: printable(where)})}: no folder of images, table column or pattern is called so. "
            "Check it."
        )
    return Further(files_in)


def _from_column(tables: Tables, heading: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for read in tables.read_all(()):
        if heading in (header := read.table.header or []):
            rows = zip(read.images_among(()), read.files_in(header.index(heading)), strict=True)
            found |= {image: others[0] for image, others in rows if image and len(others) == 1}
    return found


def add_further(listing: SourceListing, tree: Tree, further: Mapping[str, Further]) -> None:
    """Gives each sample its further images. One that lacks any is a bad file."""
    listing.further = tuple(further)
    listing.column_uses |= {name: "image" for name in further if name in listing.column_uses}
    for name, found in further.items():
        samples = listing.samples
        of_image = found.of_image or _by_name(
            {each.path: tree.split_of(each.path) for each in samples}, found.files, name
        )
        listing.bad += [BadFile(each.path, f"it has no {name} image") for each in samples if each.path not in of_image]
        listing.samples = [
            each.replace(values={**each.values, name: of_image[each.path]}) for each in samples if each.path in of_image
        ]


def _by_name(images: Mapping[str, str], others: Mapping[str, str], name: str) -> dict[str, str]:
    """Pairs by name. Where names repeat, the split must agree too, and then the innermost folder."""
    places: tuple[Callable[[str, str], str], ...] = (
        lambda path, split: "",
        lambda path, split: split,
        lambda path, split: f"{split}/{fs.base_name(fs.parent(path))}",
    )
    pairs: list[tuple[list[str], list[str]]] = []
    for place in places:
        ours, theirs = (
            [file for path, split in side.items() for file in as_files(place(path, split), [path])]
            for side in (images, others)
        )
        pairs = next((fit.pairs for fit in find_fits(ours, theirs)), pairs)
        if all(len(image) == 1 == len(other) for image, other in pairs):
            break
    if not (found := {image[0]: other[0] for image, other in pairs if len(image) == 1 == len(other)}):
        examples = format_list(fs.display_path(min(side, default="")) for side in (images, others))
        raise DataError(
            f"No image pairs with just one {name} image by name ({examples}). "
            f"Patterns pair any names: 'a/{{id}}_x.jpg' {spell('with_', {name: 'b/{id}_y.png'})}"
        )
    return found
