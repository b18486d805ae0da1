"""Finds the files that --exclude names, and takes them out of a reading."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.csv_text import read_text
from tfrec_cli.errors import DataError, Doubt, OptionError, Way
from tfrec_cli.images.formats import extension
from tfrec_cli.sources.patterns import compile_pattern
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.sources.tree import Tree, escape_pattern, is_image
from tfrec_cli.sources.words import places
from tfrec_cli.spelling import option_name
from tfrec_cli.text import format_list, nfc, printable

_MOST_OFFERED = 12  # entries in an offered command

_Index = dict[str, list[str]]  # the paths at or below each name, which is relative to the root


class _Entry(NamedTuple):
    name: str
    line: str = ""  # where a list has it. Such a name is never a glob


class Exclusion:
    """The entries of --exclude, for a source whose files are those of `tree`. Rows have no tree."""

    def __init__(self, given: Sequence[str], tree: Tree | None = None) -> None:
        self._entries = [entry for text in given for entry in _entries(text)]
        self._lists = set(map(fs.absolute, filter(_is_list, given)))
        self._pictures = set(tree.all_paths() if tree and given else ())
        self._side_files = list(tree.side_files() if tree and given else ())

    def trees(self, tree: Tree) -> Iterator[Tree]:
        """Yields the trees to try: the whole one, then without the excluded folders, then without any excluded file.

        The whole one comes first, since its tables and masks still have the pictures that they belong to.
        """
        yield (tree := _without(tree, self._lists))
        matched = self._match(self._pictures, tree.root)
        mixed = {fs.parent(path) for path in self._pictures - matched}
        for gone in ({path for path in matched if fs.parent(path) not in mixed}, matched):
            if (smaller := _without(tree, gone)) != tree and smaller.images:
                yield (tree := smaller)

    def drop(self, listing: SourceListing) -> None:
        """Removes the bad files that match, and the samples of which any picture does."""
        if not self._entries:
            return
        used = listing.used_files()
        matched = self._match(self._pictures | used | {bad.path for bad in listing.bad}, listing.root)
        kept = [sample for sample in listing.samples if matched.isdisjoint(sample.files(listing.further))]
        if listing.samples and not kept:
            raise Doubt(f"{option_name('exclude')} leaves none of the {listing.layout}.")
        listing.left_out["exclude"] = len(listing.samples) - len(kept) + len(matched & self._pictures - used)
        listing.samples, listing.bad = kept, [bad for bad in listing.bad if bad.path not in matched]
        listing.excluded = (matched & self._pictures | used) - listing.used_files()

    def _match(self, paths: Collection[str], root: str) -> set[str]:
        """Returns the paths that match, and the side files in folders that do. Raises for an entry that finds none."""
        index: _Index = defaultdict(list)
        for path, named in (*((path, path) for path in paths), *((path, fs.parent(path)) for path in self._side_files)):
            name = _plain(fs.relative(named, root))
            while name not in ("", ".", "/"):
                index[name].append(path)
                name = fs.parent(name)
        found = {entry: _names(entry, index, root) for entry in self._entries}
        if unmatched := [f"{entry.name}{entry.line}" for entry, names in found.items() if not names]:
            example = fs.relative(min(paths, default=root), root)
            raise DataError(
                f"{option_name('exclude')}: nothing in the source matches {format_list(unmatched, 5)}. Give a list "
                f"file, a glob, or a name as records store it, such as {printable(example)}."
            )
        return {path for names in found.values() for name in names for path in index[name]}


def _is_list(path: str) -> bool:
    is_file = fs.exists(path) and not fs.is_dir(path)
    return is_file and not is_image(fs.parent(path), fs.base_name(path)) and extension(path) != "npy"


def _entries(given: str) -> list[_Entry]:
    if not _is_list(given):
        return [_Entry(_plain(given))]
    lines = enumerate(map(_plain, re.split(r"\r\n?|\n", read_text(fs.absolute(given)))), 1)
    if not (entries := [_Entry(name, f" ({given}, line {number})") for number, name in lines if name]):
        raise DataError(f"{option_name('exclude')}: {printable(given)} is empty. Write one filename on each line.")
    return entries


def _plain(name: str) -> str:
    return nfc(name.strip().strip('"').replace("\\", "/"))


def _names(entry: _Entry, index: _Index, root: str) -> list[str]:
    """Returns what an entry matches as a stored name, or else as a path from the working folder."""
    text = entry.name.removeprefix("./").rstrip("/")
    if text in index:
        return [text]
    if (typed := fs.relative(nfc(fs.absolute(entry.name)), nfc(root))) in index:
        return [typed]
    if entry.line:
        return []
    try:
        matches = compile_pattern(text.replace("{", "[{]")).fullmatch
    except re.error as error:
        raise OptionError(f"{option_name('exclude')}: {printable(text)} is not a valid glob ({error.msg})") from error
    if "/" not in entry.name and set(text) & set("*?["):
        return [name for name in index if matches(fs.base_name(name))]
    top = nfc(root if os.path.isabs(text) else fs.relative(root, fs.absolute(".")))
    return list(filter(matches, index)) or [name for name in index if matches(fs.join(top, name))]


def _without(tree: Tree, paths: Collection[str]) -> Tree:
    """Returns the tree as it would be listed if these files were not there."""

    def rest(files: dict[str, list[str]]) -> dict[str, list[str]]:
        kept = {f: [name for name in names if fs.join(tree.folder(f), name) not in paths] for f, names in files.items()}
        return {folder: names for folder, names in kept.items() if names}

    if not paths:
        return tree
    return replace(tree, images=(images := rest(tree.images)), others=rest(tree.others), places=places(images))


def excluding(tree: Tree, unwanted: Collection[str], meaning: str = "") -> Way:
    """Returns the way that leaves out these of the tree's folders, each by the topmost folder that holds no others."""
    needed = {""}
    for parts in (folder.split("/") for folder in tree.images if folder not in unwanted):
        needed.update("/".join(parts[: depth + 1]) for depth in range(len(parts)))

    def entry(folder: str) -> str:
        parts = folder.split("/")
        tops = ("/".join(parts[: depth + 1]) for depth in range(len(parts)))
        top = next((top for top in tops if top not in needed), None)
        return tree.shown(top) if top else f"{escape_pattern(tree.shown(folder))}/*.*"

    entries = sorted(set(map(entry, unwanted)))
    return Way(meaning, {"exclude": entries} if 0 < len(entries) <= _MOST_OFFERED else {})
