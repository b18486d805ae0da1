"""Decides which of several files together describe a source, and the split that the name of each declares."""

from collections.abc import Collection, Mapping, Set

from tfrec_cli import fs
from tfrec_cli.dataset.splits import split_name
from tfrec_cli.images.formats import stem
from tfrec_cli.sources.words import is_held_out, named_split, words


def file_splits(images: Mapping[str, Set[str]], any_name: bool = False) -> dict[str, str]:
    """Takes the images that each file names, and returns the split of each file that is a part of the whole.

    A file that only repeats others declares nothing: a union such as `trainval.txt`, or a copy of train. A file such
    as `holdout.csv`, or beside train one of `any_name`, is the split of that name. A file that gives no split has "".
    """
    splits = {path: split for path in images if (split := named_split(path))}
    unions = [path for path in images if "trainval" in "".join(_words(path))]
    if unions and "train" not in splits.values():
        splits[unions[0]] = "train"
    trained = [images[path] for path, split in splits.items() if split == "train"]
    splits = {path: split for path, split in splits.items() if split == "train" or images[path] not in trained}
    covered = {image for path in splits for image in images[path]}
    shared = set.intersection(*(set(_words(path)) for path in images))
    others = {}
    for path in (path for path in images if path not in unions and not named_split(path)):
        name = "_".join(word for word in _words(path) if word not in shared) or "other"
        if covered.isdisjoint(images[path]) and ((trained and any_name) or is_held_out(name)):
            others[path] = split_name(name)
        elif len(set(splits.values())) < 2:
            others[path] = ""
    return splits | others


def are_rivals(images: Collection[Set[str]]) -> bool:
    """Returns whether files name mostly the same images."""
    repeated = sum(map(len, images)) - len(set[str]().union(*images))
    return 2 * repeated > min(filter(None, map(len, images)), default=0)


def without_rivals(chosen: str, images: Mapping[str, Set[str]]) -> list[str]:
    """Returns one file with those of the others that name other images."""
    kept = [chosen]
    for path in images:
        if path != chosen and not any(are_rivals([images[path], images[other]]) for other in kept):
            kept.append(path)
    return sorted(kept)


def _words(path: str) -> list[str]:
    return words(stem(fs.base_name(path)))
