"""Reads splits and roles from folder names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from tfrec_cli import fs
from tfrec_cli.dataset.splits import SPLITS, split_name, split_of_folder
from tfrec_cli.images.formats import stem
from tfrec_cli.text import split_words

Parts = tuple[str, ...]
Role = Literal["image", "mask", "target"]

_ROLE_WORDS: dict[Role, str] = {
    "image": "image images img imgs jpegimages pngimages leftimg8bit raw imgdir",
    "mask": "mask masks label labels labeled labelled annot annots annotation annotations anndir gt gts gtfine "
    "gtcoarse groundtruth manual segmentationclass trimaps",
    "target": "targets",
}
# Beside train, a word like these shows that both are splits: `holdout`, `valide`, `testset`.
_HELD_OUT = re.compile(r"dev|holdout|heldout|(eval|valid|test).+|eval")
_ROLES = {word: role for role, words in _ROLE_WORDS.items() for word in words.split()}
_GLUED = re.compile(rf"\b({'|'.join(SPLITS)})({'|'.join(_ROLES)})\b")


def words(name: str) -> list[str]:
    """`val_labels`, `valLabels` and `vallabels` all give val, labels."""
    return _GLUED.sub(r"\1 \2", " ".join(split_words(name))).split()


def role_of(name: str) -> Role | None:
    """Returns the role of the word that ends a name, if it has one."""
    parts = words(name)
    endings = ("".join(parts[start:]) for start in range(len(parts)))
    return next((_ROLES[ending] for ending in endings if ending in _ROLES), None)


def is_role_word(name: str) -> bool:
    return "".join(words(name)) in _ROLES


def is_held_out(name: str) -> bool:
    return any(word not in SPLITS and _HELD_OUT.fullmatch(word) for word in words(name))


def split_in(name: str) -> tuple[str | None, str]:
    """Returns the one split that a name mentions, and the name's other words."""
    parts = words(name)
    named = {SPLITS[word] for word in parts if word in SPLITS}
    if len(named) != 1:
        return None, name
    return named.pop(), "_".join(word for word in parts if word not in SPLITS)


def without_digits(name: str) -> str:
    return re.sub(r"\d+", "", name).casefold()


def only_numbered(names: Iterable[str]) -> bool:
    """Returns whether names such as `part1` and `part2` only number something."""
    stems = set(map(without_digits, names))
    return len(stems) == 1 and stems != {""}


def named_split(path: str) -> str:
    """Returns the split that a file's name mentions, as `val_labels.csv` does, or ""."""
    return split_in(stem(fs.base_name(path)))[0] or ""


def folder_split(path: str, root: str) -> str:
    """Returns the split that a file's folders below `root` name, or ""."""
    return next(map(split_name, filter(None, map(split_of_folder, fs.relative(path, root).split("/")[:-1]))), "")


class Place(NamedTuple):
    """A folder with its split taken out of the path: `val_labels/a` is val and (labels, a)."""

    split: str | None
    parts: Parts


def places(folders: Iterable[str]) -> dict[str, Place]:
    """Reads the split of each folder of images. Only the topmost counts: `val/train` holds trains."""
    paths = {folder: tuple(folder.split("/")) if folder else () for folder in folders}
    below: dict[Parts, dict[str, list[Parts]]] = defaultdict(lambda: defaultdict(list))
    for parts in paths.values():
        for depth, name in enumerate(parts):
            below[parts[:depth]][name].append(parts[depth + 1 :])
    splits = {above: _split_folders(children) for above, children in below.items()}

    def place(parts: Parts) -> Place:
        for depth, name in enumerate(parts):
            if found := splits[parts[:depth]].get(name):
                return Place(found.split, (*parts[:depth], *found.parts, *parts[depth + 1 :]))
        return Place(None, parts)

    return {folder: place(parts) for folder, parts in paths.items()}


def _split_folders(siblings: dict[str, list[Parts]]) -> dict[str, Place]:
    """Returns those of one folder's subfolders that are splits. `siblings` has the folders of images below each."""
    named = {name: mention for name in siblings if (mention := split_in(name))[0]}
    by_rest = defaultdict(set)
    for split, rest in named.values():
        by_rest[without_digits(rest)].add(split)
    # `seg_train` is a split beside `seg_test`; `train_station` alone is none.
    found = {
        name: (split, rest)
        for name, (split, rest) in named.items()
        if not rest or is_role_word(rest) or rest.isdigit() or len(by_rest[without_digits(rest)]) > 1
    }
    sure = len({split for split, _ in found.values()}) > 1 or any(map(is_held_out, siblings))
    if len(found) == 1 and len(siblings) > 1 and not sure and not any(map(is_role_word, siblings)):
        ((name, (_, rest)),) = found.items()
        deep = {other for other in siblings if any(siblings[other])}
        if not is_role_word(rest) and (name not in deep or deep == siblings.keys()):
            return {}  # bus, car, train
    for name in siblings.keys() - found.keys() if sure else ():
        for other, (split, rest) in list(found.items()):
            word = _without(name, rest)
            if split == "train" and word and not role_of(word) and _alike(siblings[name], siblings[other]):
                found[name] = split_name(word), rest
    # `trainA` beside `trainB` are two kinds of picture, and `seg_train` alone is one.
    kinds = {without_digits(rest) for _, rest in found.values()} - {""}
    return {
        name: Place(split, (rest,) if rest and (role_of(rest) or len(kinds) > 1) else ())
        for name, (split, rest) in found.items()
    }


def _without(name: str, rest: str) -> str:
    """Removes the words that split folders share: `seg_dev` gives `dev`. Returns "" if `name` lacks them."""
    glued, rest = "".join(words(name)), rest.replace("_", "")
    return name if not rest else glued.replace(rest, "", 1) if rest in glued else ""


def _alike(ours: list[Parts], theirs: list[Parts]) -> bool:
    """Returns whether two folders hold their images at the same depths, and mostly under the same names."""
    if set(map(len, ours)) != set(map(len, theirs)):
        return False
    names, known = ({without_digits(name) for parts in side for name in parts} for side in (ours, theirs))
    return 2 * len(names & known) >= len(names)
