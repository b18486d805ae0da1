"""Finds the image that a name in a table, a list or an annotation file means."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property

from tfrec_cli import fs
from tfrec_cli.csv_text import whole_number
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension, stem
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import Parts, is_role_word, role_of, words
from tfrec_cli.text import nfc

_NAME_AND_CLASS = re.compile(rf"(.*\.(?:{'|'.join(IMAGE_EXTENSIONS)}))_[^./]+", re.IGNORECASE)  # 0002cc93b.jpg_1


def has_picture_ending(name: str) -> bool:
    return extension(name) in IMAGE_EXTENSIONS or extension(name) == "npy"


def _loose(name: str) -> str:
    """Returns a name as a table may spell it: any case, no extension, and leading zeros lost to a spreadsheet."""
    if has_picture_ending(name):
        name = stem(name)
    elif "." in name and (joined := _NAME_AND_CLASS.fullmatch(name)):
        name = stem(joined[1])
    number = whole_number(name := nfc(name).casefold())
    return name if number is None else str(number)


class FileIndex:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._by_folders: dict[int | None, dict[Parts, list[str]]] = {}
        self._words = cache(lambda path: set(words(fs.relative(path, tree.root))))

    @cached_property
    def _paths(self) -> set[str]:
        return set(self.tree.all_paths())

    @cached_property
    def _roles(self) -> dict[str, str]:
        """Gives "answer" for the folders of masks or targets, unless there are no others, and "image" for images."""
        roles = {}
        for folder, place in self.tree.places.items():
            if named := set(map(role_of, filter(is_role_word, place.parts))):
                roles[self.tree.folder(folder)] = "image" if named == {"image"} else "answer"
        return roles if list(roles.values()).count("answer") < len(self.tree.places) else {}

    def _index(self, depth: int | None) -> dict[Parts, list[str]]:
        """Returns the files by their name and their last `depth` folders, or for None all folders below the root."""
        if depth not in self._by_folders:
            index = self._by_folders[depth] = defaultdict(list)
            for folder, names in self.tree.images.items():
                parts = tuple(nfc(folder).casefold().split("/")[::-1])[:depth]
                for name, path in zip(names, self.tree.paths(folder), strict=True):
                    index[_loose(name), *parts].append(path)
        return self._by_folders[depth]

    def candidates(self, name: str, file: str) -> list[str]:
        """Returns the image at the path that `file` names, or else every image whose path ends as that does."""
        if not (name := name.replace("\\", "/")):
            return []
        whole = name.startswith("/") or fs.is_url(name)
        starts = [fs.parent(file), *[self.tree.root] * ("/" in name)]
        exact = [name] if whole else [_join(folder, name) for folder in starts]
        if found := [path for path in exact if path in self._paths]:
            return found[:1]
        if "/" in name and has_picture_ending(name) and self._may_open(exact[0]) and fs.exists(exact[0]):
            return exact[:1]  # outside the sources, as masks may be
        base, *folders = [part for part in nfc(name).split("/") if part not in ("", ".", "..")][::-1] or [""]
        key = (_loose(base), *map(str.casefold, folders[: fs.MAX_DEPTH]))
        if not folders or list(self.tree.images) == [""]:  # a path from another machine, for a flat folder
            return self._index(0).get(key[:1], [])
        shorter = (path for depth in range(2, len(key)) for path in self._index(None).get(key[:depth], ()))
        return [*shorter, *self._index(len(key) - 1).get(key, ())]

    def known_name(self, name: str, file: str) -> str:
        """Returns a name that some image has, without its folders if they are those of another machine, or ""."""
        return next((form for form in (name, fs.last_name(name)) if self.candidates(form, file)), "")

    def resolve(self, names: Sequence[str], file: str, splits: Sequence[str], answers: bool = False) -> list[list[str]]:
        """Returns the images that each of a file's names may mean: one, if all is well.

        `splits` has the split that each name claims, or "". With `answers`, the names are those of masks or targets.
        A bare name that is found only outside the place of most others counts as missing: it is another picture.
        """
        chosen, rejected = {}, set[tuple[str, str, str]]()

        def place(path: str, split: str) -> tuple[str, str, str]:
            return split, fs.parent(path), extension(path)

        for name, split in dict.fromkeys(zip(names, splits, strict=True)):
            candidates = self.candidates(name, file)
            found = chosen[name, split] = self._choose(candidates, name, file, split, answers)
            if len(candidates) > len(found) == 1:
                rejected.update(place(path, split) for path in candidates if path != found[0])
        single = {key: found[0] for key, found in chosen.items() if len(found) == 1}
        uses = Counter(place(path, split) for (_, split), path in single.items())
        homes = Counter((split, self.tree.split_of(path)) for (_, split), path in single.items())
        usual = max(uses.values(), default=0)
        for (name, split), path in single.items() if rejected or len(homes) > 1 else ():
            home = self.tree.split_of(path)
            strays = split and home not in ("", split) and homes[split, home] <= homes[split, split]
            if name == fs.last_name(name) and (
                strays or (place(path, split) in rejected and uses[place(path, split)] < usual)
            ):
                chosen[name, split] = []
        return [chosen[key] for key in zip(names, splits, strict=True)]

    def _choose(self, found: list[str], name: str, file: str, split: str, answers: bool) -> list[str]:
        """Narrows a name's candidates by one preference after another, until one is left."""
        base = nfc(fs.last_name(name))
        if base == nfc(name) and not answers and base not in map(fs.base_name, found):
            found = [path for path in found if self._roles.get(fs.parent(path)) != "answer"]
        if len(found) < 2:
            return found
        preferences: tuple[Callable[[str], int], ...] = (
            lambda path: base in (fs.base_name(path), stem(fs.base_name(path))),
            lambda path: (self._roles.get(fs.parent(path)) == "answer") == answers,
            lambda path: self.tree.split_of(path) == split != "",
            lambda path: path == fs.join(self.tree.root, name),
            lambda path: self._roles.get(fs.parent(path)) == "image",
            lambda path: len(self._words(fs.parent(path)) & self._words(file)),
            lambda path: self.tree.split_of(path) != "test",
            lambda path: self.tree.split_of(path) == split,
        )
        for preference in preferences:
            ranks = list(map(preference, found))
            best = max(ranks)
            found = [path for path, rank in zip(found, ranks, strict=True) if rank == best]
        return found

    def _may_open(self, path: str) -> bool:
        """A table's URLs are not followed to places that the user did not name."""
        return not fs.is_url(path) or path.split("/")[:3] == self.tree.root.split("/")[:3]


def _join(folder: str, name: str) -> str:
    path = fs.join(folder, name)
    if "./" not in name:
        return path
    protocol, marker, rest = path.rpartition("://")
    return protocol + marker + posixpath.normpath(rest)
