"""Finds which folders hold images and which their masks or targets."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.errors import DataError, Unproved, Way
from tfrec_cli.sources.options import Source
from tfrec_cli.sources.pairing import File, Fit, as_files, find_fits, with_suffix
from tfrec_cli.sources.tree import Tree, as_paths, list_tree
from tfrec_cli.sources.words import Parts, Place, Role, is_role_word, places, role_of, words
from tfrec_cli.spelling import spell
from tfrec_cli.text import printable


@dataclass
class Group:
    """One role folder, gathered across splits."""

    parent: Parts
    name: str
    files: dict[str | None, list[File]] = field(default_factory=lambda: defaultdict(list))

    def __len__(self) -> int:
        return sum(map(len, self.files.values()))

    @property
    def folders(self) -> set[str]:
        """Its role folder in each split, as an absolute path."""
        return {fs.parent(files[0].path).removesuffix("/" + files[0].below) for files in self.files.values() if files}

    @property
    def folder(self) -> str:
        return min(self.folders, key=lambda folder: ("train" not in folder.lower(), folder))


class Match(NamedTuple):
    images: Group
    annotations: Group
    fits: dict[str | None, list[Fit]]  # by the images' split

    @property
    def pairs(self) -> int:
        return sum(len(fits[0].pairs) for fits in self.fits.values() if fits)


class RoleFolders:
    """The annotation folders of a tree, named by the user or by role words, and the images that each fits."""

    def __init__(self, tree: Tree, role: Role, given: Source | None, suffix: str | None) -> None:
        self.tree, self.role, self.suffix, self.explicit = tree, role, suffix, given is not None
        self.places = tree.places
        self.annotations = self._by_role_word() if given is None else self._given(given)
        self._taken = {file.path for group in self.annotations for files in group.files.values() for file in files}
        self._below: dict[Parts, list[str]] = defaultdict(list)
        for folder, place in self.places.items():
            if self._role_depth(place) is None:
                for depth in range(len(place.parts) + 1):
                    self._below[place.parts[:depth]].append(folder)

    def _role_depth(self, place: Place) -> int | None:
        """Returns where the annotations' role word stands: `images/masks` and `masks/img` both hold masks."""
        for depth, name in reversed(list(enumerate(place.parts))):
            role = role_of(name)
            if role == self.role and (is_role_word(name) or "image" not in map(role_of, place.parts[depth:])):
                return depth
        return None

    def _groups(self, depths: dict[str, int], only: set[str] | None = None) -> list[Group]:
        """Gathers folders under the path component at each one's depth. At -1 that is the root."""
        groups: dict[Parts, Group] = {}
        for folder, depth in depths.items():
            split, parts = self.places[folder]
            key = parts[: depth + 1]
            group = groups.setdefault(key, Group(key[:-1], key[-1] if key else ""))
            paths = [path for path in self.tree.paths(folder) if only is None or path in only]
            group.files[split] += as_files("/".join(parts[depth + 1 :]), paths)
        return [group for group in groups.values() if len(group)]

    def _by_role_word(self) -> list[Group]:
        depths = {folder: self._role_depth(place) for folder, place in self.places.items()}
        groups = self._groups({folder: depth for folder, depth in depths.items() if depth is not None})
        return groups or self._beside_images()

    def _beside_images(self) -> list[Group]:
        """Finds masks in the images' own folders: `a.png` with `a_mask.png`."""
        if self.role != "mask":
            return []
        group = Group((), "")
        for folder, (split, parts) in self.places.items():
            names = self.tree.images[folder]
            # A cheap test first: this runs on every dataset that has no mask folder.
            if self.suffix or any(_ends_in_mask_word(name) for name in names[:20]):
                files = as_files("/".join(parts), self.tree.paths(folder))
                found = with_suffix(files, self.suffix) if self.suffix else files
                group.files[split] += [f for f in found if self.suffix or _ends_in_mask_word(f.stem + ".")]
        return [group] if len(group) else []

    def _given(self, given: Source) -> list[Group]:
        (path,) = as_paths(given)
        if "/" not in path and not fs.exists(path) and not fs.is_glob(path):
            return self._named(path)
        theirs = list_tree(path)
        if not theirs.images:
            raise DataError(f"{theirs.shown()} holds no images. Check {spell(self.role + 's')}.")
        inside = fs.relative(theirs.root, self.tree.root)
        if inside != "." and all(fs.join(inside, folder) in self.places for folder in theirs.images):
            depth = len(places([inside, *self.places])[inside].parts) - 1
            if depth >= 0:
                only = {path for folder in theirs.images for path in theirs.paths(folder)}
                return self._groups({fs.join(inside, folder): depth for folder in theirs.images}, only)
        group = Group((), fs.base_name(theirs.root))
        for folder, (split, parts) in theirs.places.items():
            files = as_files("/".join(parts), theirs.paths(folder))
            group.files[split] += with_suffix(files, self.suffix) if self.suffix and inside == "." else files
        return [group]

    def _named(self, name: str) -> list[Group]:
        depths = {}
        for folder, place in self.places.items():
            spelled = [words(part) for part in place.parts]
            if words(name) in spelled:
                depths[folder] = spelled.index(words(name))
        if not depths:
            raise DataError(
                f"{spell(self.role + 's', printable(name))}: there is no such path, and no folder of that name with "
                f"images in {self.tree.shown()}."
            )
        return self._groups(depths)

    def _image_groups(self, depths: dict[str, int]) -> list[Group]:
        groups = self._groups(depths)
        for group in groups:
            for split, files in group.files.items():
                group.files[split] = [file for file in files if file.path not in self._taken]
        return [group for group in groups if len(group)]

    def _candidates(self, annotations: Group) -> Iterator[list[Group]]:
        """Yields where the images may be, nearest first: beside the annotations, around them, under a role word."""
        depth, near = len(annotations.parent), self._below[annotations.parent]
        beside = self._image_groups(dict.fromkeys(near, depth)) if annotations.name else []
        yield beside
        yield self._image_groups(dict.fromkeys(near, depth - 1))
        if annotations.name and len(self.annotations) <= 8 and all(role_of(group.name) != "image" for group in beside):
            roles = {folder: list(map(role_of, self.places[folder].parts)) for folder in self._below[()]}
            yield self._image_groups(
                {
                    folder: len(found) - 1 - found[::-1].index("image")
                    for folder, found in roles.items()
                    if "image" in found
                }
            )

    def match(self, annotations: Group) -> Match | None:
        """Returns the images that these annotations fit best, if their names pair up."""
        sure = self.explicit or is_role_word(annotations.name)
        tiers = []
        for candidates in self._candidates(annotations):
            tiers.append([self._fit(images, annotations) for images in candidates])
            if any(2 * match.pairs > len(annotations) for match in tiers[-1]):
                break
        most = max((match.pairs for tier in tiers for match in tier), default=0)
        for tier in tiers:
            good = [
                m for m in tier if m.pairs >= max(1, most / 2, 0 if sure else min(len(m.images), len(annotations)) / 2)
            ]
            named = [match for match in good if role_of(match.images.name) == "image"]
            if len(named or good) == 1:
                return (named or good)[0]
            if named or (good and (self.explicit or (words(annotations.name) != ["mask"] and sure))):
                raise self._several_image_folders(named or good)
            if good:
                return None  # classes whose files share their numbering, one of them called "mask"
        return None

    def _fit(self, images: Group, annotations: Group) -> Match:
        fits = {}
        for split, ours in images.files.items():
            theirs = annotations.files.get(split) or annotations.files.get(None, [])
            theirs = theirs if self.suffix is None else with_suffix(theirs, self.suffix)
            fits[split] = find_fits(ours, theirs, self.suffix) or find_fits(_level(ours), _level(theirs), self.suffix)
        return Match(images, annotations, fits)

    def _several_image_folders(self, matches: list[Match]) -> Unproved:
        folder = fs.display_path(matches[0].annotations.folder)
        ways = [Way("", {f"{self.role}s": folder}, (fs.display_path(match.images.folder),)) for match in matches]
        further = {f"image_{n}": match.images.name for n, match in enumerate(matches[1:], 2)}
        together = [Way("all as one sample", {"with_": further})] if all(further.values()) else []
        return Unproved(f"Several folders of images fit the {self.role}s in {folder}.", *ways, *together)


def _ends_in_mask_word(name: str) -> bool:
    parts = words(name.rpartition(".")[0])
    return len(parts) > 1 and role_of(parts[-1]) == "mask"


def _level(files: list[File]) -> list[File]:
    """Returns the files without the subfolder that all of them share."""
    return [file._replace(below="") for file in files] if len({file.below for file in files}) == 1 else files
