"""What folder names say: splits and roles."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from tfrec_cli.dataset.splits import SPLITS
from tfrec_cli.text import split_words

Role = Literal["image", "mask", "target"]

_ROLE_WORDS: dict[Role, str] = {
    "image": "image images img imgs jpegimages pngimages leftimg8bit raw imgdir",
    "mask": "mask masks label labels labeled labelled annot annots annotation annotations anndir gt gts gtfine "
    "gtcoarse groundtruth manual segmentationclass trimaps",
    "target": "targets",
}
_ROLES = {word: role for role, words in _ROLE_WORDS.items() for word in words.split()}
_GLUED = re.compile(rf"\b({'|'.join(SPLITS)})({'|'.join(_ROLES)})\b")


def words(name: str) -> list[str]:
    """`val_labels`, `valLabels` and `vallabels` all give val, labels."""
    return _GLUED.sub(r"\1 \2", " ".join(split_words(name))).split()


def role_of(name: str) -> Role | None:
    """The role word that ends a name, if any."""
    parts = words(name)
    endings = ("".join(parts[start:]) for start in range(len(parts)))
    return next((_ROLES[ending] for ending in endings if ending in _ROLES), None)


def is_role_word(name: str) -> bool:
    return "".join(words(name)) in _ROLES


def split_in(name: str) -> tuple[str | None, str]:
    """The one split that a name mentions, and the name's other words."""
    parts = words(name)
    named = {SPLITS[word] for word in parts if word in SPLITS}
    if len(named) != 1:
        return None, name
    return named.pop(), "_".join(word for word in parts if word not in SPLITS)


def without_digits(name: str) -> str:
    return re.sub(r"\d+", "", name).casefold()


class Place(NamedTuple):
    """A folder with its split taken out of the path: `val_labels/a` is val and (labels, a)."""

    split: str | None
    parts: tuple[str, ...]


def places(folders: Iterable[str]) -> dict[str, Place]:
    """Reads the split of each folder of images. Only the topmost counts: `val/train` holds trains."""
    paths = {folder: tuple(folder.split("/")) if folder else () for folder in folders}
    children: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for parts in paths.values():
        for depth, name in enumerate(parts):
            children[parts[:depth]].add(name)
    splits = {
        above: _split_folders(names, {n for n in names if (*above, n) in children}) for above, names in children.items()
    }

    def place(parts: tuple[str, ...]) -> Place:
        for depth, name in enumerate(parts):
            if name in splits[parts[:depth]]:
                split, rest = split_in(name)
                kept = (rest,) if role_of(rest) else ()
                return Place(split, (*parts[:depth], *kept, *parts[depth + 1 :]))
        return Place(None, parts)

    return {folder: place(parts) for folder, parts in paths.items()}


def _split_folders(siblings: set[str], with_subfolders: set[str]) -> set[str]:
    """Which of one folder's subfolders are splits."""
    named = {name: split_in(name) for name in siblings}
    by_rest = defaultdict(set)
    for split, rest in named.values():
        by_rest[without_digits(rest)].add(split)
    found = {
        name
        for name, (split, rest) in named.items()
        # `seg_train` is a split beside `seg_test`; `train_station` alone is none.
        if split and (not rest or is_role_word(rest) or len(by_rest[without_digits(rest)] - {None}) > 1)
    }
    if len(found) == 1 and len(siblings) > 1 and not any(map(is_role_word, siblings)):
        (name,) = found
        if not named[name][1] and (name not in with_subfolders or with_subfolders == siblings):
            return set()  # bus, car, train
    return found
