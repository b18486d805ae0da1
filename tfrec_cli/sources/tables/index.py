"""Finds the image that a table's cell names."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from tfrec_cli import fs
from tfrec_cli.csv_text import whole_number
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension, stem
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import Parts, is_role_word, role_of
from tfrec_cli.text import nfc


def has_picture_ending(name: str) -> bool:
    return extension(name) in IMAGE_EXTENSIONS or extension(name) == "npy"


def _loose(name: str) -> str:
    """Returns a name as a table may spell it: any case, no extension, and leading zeros lost to a spreadsheet."""
    name = nfc(stem(name) if has_picture_ending(name) else name).casefold()
    number = whole_number(name)
    return name if number is None else str(number)


class FileIndex:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._by_folders: dict[int | None, dict[Parts, list[str]]] = {}

    @cached_property
    def _paths(self) -> set[str]:
        return set(self.tree.all_paths())

    @cached_property
    def _of_annotations(self) -> set[str]:
        """The folders of masks or targets, unless there are no others."""
        places = self.tree.places
        folders = [
            folder
            for folder in places
            if {"mask", "target"} & {role_of(p) for p in places[folder].parts if is_role_word(p)}
        ]
        return set(map(self.tree.folder, folders)) if len(folders) < len(places) else set()

    def _index(self, depth: int | None) -> dict[Parts, list[str]]:
        """Returns the files by their name and their last `depth` folders, or for None all folders below the root."""
        if depth not in self._by_folders:
            index = self._by_folders[depth] = defaultdict(list)
            for folder, names in self.tree.images.items():
                parts = tuple(nfc(folder).casefold().split("/")[::-1])[:depth]
                for name, path in zip(names, self.tree.paths(folder), strict=True):
                    index[_loose(name), *parts].append(path)
        return self._by_folders[depth]

    def candidates(self, cell: str, table_folder: str) -> list[str]:
        """Returns the file at the path in `cell`, or else every file whose path ends as it does."""
        if not (cell := cell.replace("\\", "/")):
            return []
        whole = cell.startswith("/") or fs.is_url(cell)
        exact = [cell] if whole else [_join(folder, cell) for folder in (table_folder, self.tree.root)]
        if found := [path for path in exact if path in self._paths]:
            return found[:1]
        if "/" in cell and has_picture_ending(cell) and self._may_open(exact[0]) and fs.exists(exact[0]):
            return exact[:1]  # outside the sources, as masks may be
        name, *folders = [part for part in nfc(cell).split("/") if part not in ("", ".", "..")][::-1] or [""]
        key = (_loose(name), *map(str.casefold, folders[: fs.MAX_DEPTH]))
        if not folders or list(self.tree.images) == [""]:  # a path from another machine, for a flat folder
            return self._index(0).get(key[:1], [])
        shorter = (path for depth in range(2, len(key)) for path in self._index(None).get(key[:depth], ()))
        return [*shorter, *self._index(len(key) - 1).get(key, ())]

    def choose(self, found: list[str], cell: str, split: str | None, annotation: bool = False) -> list[str]:
        """Returns those of a cell's candidates that it may mean: one, if all is well."""
        name = nfc(fs.last_name(cell))
        is_bare = name == nfc(cell)
        if is_bare and not annotation and name not in map(fs.base_name, found):
            found = [path for path in found if fs.parent(path) not in self._of_annotations]
        tests: tuple[Callable[[str], bool], ...] = (
            lambda path: name in (base := fs.base_name(path), stem(base)),
            lambda path: (fs.parent(path) in self._of_annotations) == annotation,
            lambda path: self.tree.split_of(path) == split,
            lambda path: self.tree.split_of(path) != "test",
        )
        for test in tests:
            if len(found) > 1:
                found = list(filter(test, found)) or found
        return found

    def find(self, cell: str, table_folder: str, split: str | None = None) -> list[str]:
        return self.choose(self.candidates(cell, table_folder), cell, split)

    def _may_open(self, path: str) -> bool:
        """A table's URLs are not followed to places that the user did not name."""
        return not fs.is_url(path) or path.split("/")[:3] == self.tree.root.split("/")[:3]


def _join(folder: str, cell: str) -> str:
    path = fs.join(folder, cell)
    if "./" not in cell:
        return path
    protocol, marker, rest = path.rpartition("://")
    return protocol + marker + posixpath.normpath(rest)


def resolve(
    index: FileIndex, cells: Sequence[str], folder: str, splits: Sequence[str | None], annotation: bool = False
) -> list[list[str]]:
    """Returns the files that each cell of a column may mean. `splits` has the split that each row claims, if any.

    Where names recur in several places, the column shows which place it means. A row whose name is found only in
    another has lost its file, and must not take a stranger's.
    """
    tree, chosen = index.tree, []
    rejected: set[tuple[str | None, str, str]] = set()

    def place(path: str, split: str | None) -> tuple[str | None, str, str]:
        return split, fs.parent(path), extension(path)

    for cell, split in zip(cells, splits, strict=True):
        candidates = index.candidates(cell, folder)
        chosen.append(found := index.choose(candidates, cell, split, annotation))
        if len(candidates) > len(found) == 1:
            rejected.update(place(path, split) for path in candidates if path != found[0])
    uses = Counter(place(found[0], split) for found, split in zip(chosen, splits, strict=True) if len(found) == 1)
    usual = max(uses.values(), default=0)
    folder_splits = {own.split for own in tree.places.values()}

    def is_stranger(path: str, cell: str, split: str | None) -> bool:
        if "/" in cell.replace("\\", "/"):
            return False
        in_other_split = split in folder_splits and split and tree.split_of(path) not in ("", split)
        return bool(in_other_split) or (place(path, split) in rejected and uses[place(path, split)] < usual)

    rows = zip(chosen, cells, splits, strict=True)
    return [[] if len(found) == 1 and is_stranger(found[0], cell, split) else found for found, cell, split in rows]
