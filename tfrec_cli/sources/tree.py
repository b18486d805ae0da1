"""Lists the files below the sources, and sorts them into images and others."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress

from tfrec_cli import fs
from tfrec_cli.dataset.manifest import MANIFEST_NAME
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, SNIFF_BYTES, extension, sniff, stem
from tfrec_cli.sources.options import Source
from tfrec_cli.sources.words import Place, places

# These come by the thousand beside images and are not opened. Other files are detected from their content.
_ANNOTATION_EXTENSIONS = frozenset(("txt", "xml", "json", "csv", "mat", "npy"))
_DICOM_INDEX = "DICOMDIR"
_WILDCARDS = "*?["


def is_image(folder: str, name: str) -> bool:
    """A file with an image's ending is meant to be one, so it is a bad file if it is none."""
    ending = extension(name)
    if ending in IMAGE_EXTENSIONS or ending in _ANNOTATION_EXTENSIONS:
        return ending in IMAGE_EXTENSIONS
    path = fs.join(folder, name)
    if name.upper() == _DICOM_INDEX or not fs.is_file(path):
        return False
    return sniff(fs.read_start(path, SNIFF_BYTES)) is not None


@dataclass(frozen=True)
class Tree:
    """File names by folder, in code-point order. Folders are relative to `root`, which itself is ""."""

    root: str
    images: dict[str, list[str]]
    others: dict[str, list[str]]
    places: dict[str, Place]  # by folder of images
    sources: tuple[str, ...]  # as the user gave them

    def folder(self, folder: str) -> str:
        return fs.join(self.root, folder)

    def paths(self, folder: str) -> list[str]:
        prefix = self.folder(folder).rstrip("/") + "/"
        return [prefix + name for name in self.images[folder]]

    def shown(self, folder: str = "") -> str:
        return fs.display_path(self.folder(folder))

    def all_paths(self) -> Iterator[str]:
        return chain.from_iterable(map(self.paths, self.images))

    def split_of(self, path: str) -> str:
        """Returns the split of the folder that an image is in, or "" if it has none."""
        return self._splits.get(fs.parent(path), "")

    @cached_property
    def _splits(self) -> dict[str, str]:
        return {self.folder(folder): place.split for folder, place in self.places.items() if place.split}

    @cached_property
    def stems(self) -> set[str]:
        return {stem(name) for names in self.images.values() for name in names}

    @property
    def count(self) -> int:
        return sum(map(len, self.images.values()))

    def side_files(self) -> Iterator[str]:
        """Yields the paths of the files that are no images."""
        return (fs.join(self.folder(folder), name) for folder, names in self.others.items() for name in names)

    def only(self, paths: Collection[str]) -> "Tree":
        """Returns the tree with just these of its images."""
        kept = {
            folder: list(compress(names, map(paths.__contains__, self.paths(folder))))
            for folder, names in self.images.items()
        }
        images = {folder: names for folder, names in kept.items() if names}
        return replace(self, images=images, places={folder: self.places[folder] for folder in images})

    def pattern(self, below: str) -> str:
        """Returns a pattern for `below`, which is relative to the root."""
        return fs.join(escape_pattern(self.shown()), below)


Lister = Callable[[tuple[str, ...], bool], Tree]  # `list_tree` with a memory


def escape_pattern(text: str) -> str:
    return re.sub(r"[*?\[{]", r"[\g<0>]", text)


def as_paths(source: Source) -> list[str]:
    try:
        return [fs.as_path(path) for path in ([source] if isinstance(source, str | os.PathLike) else source)]
    except TypeError as error:
        raise OptionError(f"expected a path or a list of paths ({error})") from error


def list_tree(source: Source, arrays: bool = False) -> Tree:
    """Lists folders, files and globs. The root is the deepest folder that holds them all.

    `.npy` files are pictures with `arrays`, where the source names them, or where there are no others.
    """
    sources = as_paths(source)
    if not sources:
        raise OptionError("give at least one folder, file or glob of images")
    tops, files = set(), defaultdict[str, dict[str, None]](dict)  # in listing order, which sorts quickest
    for given in sources:
        path = fs.absolute(given)
        if fs.is_glob(path):
            tops.add(fixed_folder(path, _WILDCARDS))
            found = _visible_matches(path)
        elif fs.exists(path):
            tops.add(path if fs.is_dir(path) else fs.parent(path))
            found = [path]
        else:
            found = []
        if not found:
            raise DataError(f"Nothing is at {fs.display_path(path)}. Check the path.")
        for folder, names in _files(found):
            files[folder].update(dict.fromkeys(names))
    root, arrays = fs.common_folder(tops), arrays or any(extension(given) == "npy" for given in sources)
    images, others = {}, {}
    for folder in sorted(files):
        key = "" if folder == root else fs.relative(folder, root)
        kinds: tuple[list[str], list[str]] = ([], [])
        for name in sorted(files.pop(folder)):
            kinds[is_image(folder, name) or (arrays and extension(name) == "npy")].append(name)
        if kinds[1]:
            images[key] = kinds[1]
        if kinds[0]:
            others[key] = kinds[0]
    if not (images or arrays) and any(extension(name) == "npy" for names in others.values() for name in names):
        return list_tree(source, arrays=True)
    return Tree(root, images, others, places(images), tuple(sources))


def fixed_folder(pattern: str, marks: str = "*?[{") -> str:
    """Returns the folder above the first field or wildcard. A name that exists is neither."""
    while any(mark in pattern for mark in marks) and not fs.exists(pattern):
        pattern = fs.parent(pattern)
    return pattern


def _visible_matches(pattern: str) -> list[str]:
    top = fixed_folder(pattern, _WILDCARDS)
    # The fixed part is escaped: the working folder's own name may hold brackets.
    matches = fs.glob(fs.join(fs.escape_glob(top), fs.relative(pattern, top)))
    return [path for path in matches if not any(map(fs.is_hidden, fs.relative(path, top).split("/")))]


def _files(paths: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    for path in paths:
        if not fs.is_dir(path):
            yield fs.parent(path), [fs.base_name(path)]
            continue
        for folder, names in fs.walk(path):
            if MANIFEST_NAME not in names:  # an earlier build's output
                yield fs.join(path, folder), names
