"""Finds the image that a table's cell names."""

import posixpath
from collections import defaultdict
from functools import cached_property

from tfrec_cli import fs
from tfrec_cli.csv_text import whole_number
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension, stem, without_image_extension
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import places, role_of
from tfrec_cli.text import nfc


def _loose(name: str) -> str:
    """A name as a table may spell it: any case, no extension, and leading zeros lost to a spreadsheet."""
    name = nfc(without_image_extension(name)).casefold()
    number = whole_number(name)
    return name if number is None else str(number)


class FileIndex:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        where = {tree.folder(folder): place for folder, place in places(tree.images).items()}
        self._splits = {folder: place.split for folder, place in where.items()}
        self._of_annotations = {f for f, place in where.items() if {"mask", "target"} & set(map(role_of, place.parts))}

    def split_of(self, path: str) -> str | None:
        return self._splits.get(fs.parent(path))

    @cached_property
    def _paths(self) -> set[str]:
        return {path for folder in self.tree.images for path in self.tree.paths(folder)}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in sorted(self._paths):
            index[_loose(fs.base_name(path))].append(path)
        return index

    @cached_property
    def _by_folder_and_name(self) -> dict[tuple[str, str], list[str]]:
        index = defaultdict(list)
        for name, paths in self._by_name.items():
            for path in paths:
                index[nfc(fs.base_name(fs.parent(path))).casefold(), name].append(path)
        return index

    def find(self, cell: str, table_folder: str, split: str | None = None, annotation: bool = False) -> list[str]:
        """The files that `cell` may mean: one, if all is well. Role and split settle names that recur."""
        cell = cell.replace("\\", "/")
        if not cell:
            return []
        whole = cell.startswith("/") or fs.is_url(cell)
        exact = [cell] if whole else [_join(folder, cell) for folder in (table_folder, self.tree.root)]
        for path in exact:
            if path in self._paths:
                return [path]
        has_extension = extension(cell) in IMAGE_EXTENSIONS
        if "/" in cell and has_extension and self._may_open(exact[0]) and fs.exists(exact[0]):
            return exact[:1]  # outside the sources, as masks may be
        *folders, name = [part for part in nfc(cell).split("/") if part not in ("", ".", "..")] or [""]
        if folders:
            near = self._by_folder_and_name.get((folders[-1].casefold(), _loose(name)), [])
            found = self._sharing_most(near, folders) or self._at_root(name, folders[-1])
        else:
            found = self._by_name.get(_loose(name), [])
        if len(found) > 1:
            found = [path for path in found if name in (base := fs.base_name(path), stem(base))] or found
        if len(found) > 1:
            found = [path for path in found if (fs.parent(path) in self._of_annotations) == annotation] or found
        if len(found) > 1:
            found = [path for path in found if self.split_of(path) == split] or found
        if len(found) > 1:
            found = [path for path in found if self.split_of(path) != "test"] or found
        if len(found) == 1 and split and split != "test" == self.split_of(found[0]) and not folders:
            return []  # its own file is missing, and a test image happens to have the name
        return found

    def _may_open(self, path: str) -> bool:
        """A table's URLs are not followed to places that the user did not name."""
        return not fs.is_url(path) or path.split("/")[:3] == self.tree.root.split("/")[:3]

    def _at_root(self, name: str, folder: str) -> list[str]:
        """A path from another machine, for images that now lie directly in the source."""
        return self._by_name.get(_loose(name), []) if list(self.tree.images) == [""] and folder else []

    def _sharing_most(self, paths: list[str], folders: list[str]) -> list[str]:
        """Those whose folders end as the cell's do, as far as both go below the root."""

        def agrees(path: str) -> bool:
            own = nfc(fs.relative(path, self.tree.root)).casefold().split("/")[-2::-1]
            return all(a == b.casefold() for a, b in zip(own, reversed(folders), strict=False))

        return [path for path in paths if agrees(path)]


def _join(folder: str, cell: str) -> str:
    path = fs.join(folder, cell)
    if "./" not in cell:
        return path
    protocol, marker, rest = path.rpartition("://")
    return protocol + marker + posixpath.normpath(rest)
