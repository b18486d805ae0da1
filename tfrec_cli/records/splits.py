"""The split that a record file's name or folder stands for."""

import re

from tfrec_cli import storage

# The words for the three usual splits, and the name that each stands for.
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_WORDS = "train_?val|train_aug|train_extra|test[-_]dev|training|train|validation|valid|val|eval|testing|test"
_IN_NAME = re.compile(rf"(?<![a-z])({_WORDS})(?![a-z])")
_FOLDER = re.compile(rf"(?:split-)?({_WORDS})")
_TFDS_NAME = re.compile(r"\w+-(\w+)\.tfrecord-\d{5}-of-\d{5}")


def canonical_split(name: str) -> str:
    return SPLITS.get(name.lower(), name.lower())


def split_of(path: str) -> str | None:
    name, folder = storage.base_name(path), storage.parent(storage.absolute(path))
    tfds = _TFDS_NAME.fullmatch(name)
    if tfds and storage.exists(storage.join(folder, "dataset_info.json")):
        return canonical_split(tfds[1])
    if words := _IN_NAME.findall(name.lower()):
        return canonical_split(words[-1])
    found = _FOLDER.fullmatch(storage.base_name(folder).lower())
    return canonical_split(found[1]) if found else None
