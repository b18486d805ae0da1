"""Pairs each sample with the further input images that `--with` names."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tfrec_cli import fs
from tfrec_cli.errors import DataError
from tfrec_cli.sources.pairing import as_files, find_fits
from tfrec_cli.sources.patterns import is_pattern, pair_by_fields
from tfrec_cli.sources.samples import BadFile, SourceListing
from tfrec_cli.sources.tables.find import Tables
from tfrec_cli.sources.tables.index import resolve
from tfrec_cli.sources.tables.samples import row_files
from tfrec_cli.sources.tree import Tree, list_tree
from tfrec_cli.sources.words import words
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, printable


class Further(NamedTuple):
    files: dict[str, str]  # each with its split, or ""
    of_image: Mapping[str, str] | None = None  # where a pattern or a table says it; else names decide


def find_further(tree: Tree, tables: Tables, name: str, given: Any) -> Further:
    """`given` is a pattern, a folder or glob, a table's column, or the name of a folder in each split."""
    where = fs.as_path(given)
    if is_pattern(where):
        files, of_image = pair_by_fields(tree.sources, where, f"{name} image")
        return Further(dict.fromkeys(files, ""), of_image)
    if fs.exists(where) or fs.is_glob(where):
        own = list_tree(where)
        files_in = {path: tree.split_of(path) or own.split_of(path) for path in own.all_paths()}
    elif of_image := _from_column(tables, where):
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
    for table, columns in filter(None, (tables.given, *tables.nearby)):
        if heading in (table.header or ()):
            splits, images = row_files(table, columns, tables.index)
            cells = table.cells((table.header or []).index(heading))
            others = resolve(tables.index, cells, fs.parent(table.path), splits)
            found |= {
                own[0]: other[0] for own, other in zip(images, others, strict=True) if len(own) == 1 == len(other)
            }
    return found


def add_further(listing: SourceListing, tree: Tree, further: Mapping[str, Further]) -> None:
    """A sample that lacks one of them is a bad file."""
    listing.further = tuple(further)
    listing.column_uses |= {name: "image" for name in further if name in listing.column_uses}
    for name, own in further.items():
        samples = listing.samples
        of_image = own.of_image or _by_name({each.path: tree.split_of(each.path) for each in samples}, own.files, name)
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
        if all(len(own) == 1 == len(other) for own, other in pairs):
            break
    if not (found := {own[0]: other[0] for own, other in pairs if len(own) == 1 == len(other)}):
        examples = format_list(fs.display_path(min(side, default="")) for side in (images, others))
        raise DataError(
            f"No image pairs with just one {name} image by name ({examples}). "
            f"Patterns pair any names: 'a/{{id}}_x.jpg' {spell('with_', {name: 'b/{id}_y.png'})}"
        )
    return found
