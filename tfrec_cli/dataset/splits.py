"""Detects a record file's split from its name or folder."""

import re
from collections.abc import Collection, Iterable, Sequence

from tfrec_cli import fs
from tfrec_cli.dataset.names import check_split_name
from tfrec_cli.errors import OptionError
from tfrec_cli.text import format_list, printable

# The words for the three usual splits, and the name that each stands for.
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_WORDS = "train_?val|train_aug|train_extra|test[-_]dev|training|train|validation|valid|val|eval|testing|test"
_IN_NAME = re.compile(rf"(?<![a-z])({_WORDS})(?![a-z])")
# Words that describe what a folder holds without saying which data it is.
_FILLER = re.compile(r"tf_?rec(ord)?s?|records?|shards?|splits?|data|sets?|images|lists?|files|names|ids|[\W\d_]")
_TFDS_NAME = re.compile(r"\w+-(\w+)\.tfrecord-\d{5}-of-\d{5}")

Splits = str | tuple[str, ...] | None  # one, several as one, or all


def canonical_split(name: str) -> str:
    return SPLITS.get(name.lower(), name.lower())


def split_name(text: str) -> str:
    """Returns the name of a split that a folder or a cell gives, as shard names allow it."""
    from anyascii import anyascii

    name = canonical_split(re.sub(r"[^a-z0-9]+", "_", anyascii(text).lower()).strip("_")[:58])
    return f"split_{name}" if check_split_name(name) else name


def choose_splits(wanted: str | Sequence[str], splits: Collection[str]) -> list[str]:
    return list(
        dict.fromkeys(_choose_split(name, splits) for name in ([wanted] if isinstance(wanted, str) else wanted))
    )


def _choose_split(wanted: str, splits: Collection[str]) -> str:
    """Returns the split that the user means, in any spelling."""
    name = wanted if wanted in splits else canonical_split(str(wanted))
    if name not in splits:
        raise OptionError(f"there is no split {printable(repr(wanted))}. Choose from: {format_list(splits)}")
    return name


def split_of_folder(name: str) -> str | None:
    """Returns the split if a folder's name says nothing else: `Train` or `val_tfrecords`, not `train_station`."""
    return None if _FILLER.sub("", _IN_NAME.sub("", name.lower())) else _mentioned(name)


def _mentioned(name: str) -> str | None:
    words = _IN_NAME.findall(name.lower())
    return canonical_split(words[-1]) if words else None


def splits_of(paths: Sequence[str], named: Iterable[str]) -> list[str | None]:
    """Returns the split of each record file, from its name or else from the folders that it lies in.

    Of the folders that set the files apart the topmost counts, since `val/train` holds trains. Of those that all
    share the nearest counts, and none above the paths that the user has `named`.
    """
    parents = [fs.parent(fs.absolute(path)) for path in paths]
    folders, shared = [parent.split("/") for parent in parents], len(fs.common_parts(parents))
    top = len(fs.common_parts(fs.absolute(path).rpartition("/")[0] for path in named))
    # `seg_train` is a split beside `seg_test`, and not beside `airport`.
    several = len({_mentioned(name) for parts in folders for name in parts[shared:]} - {None}) > 1

    def split(path: str, parts: list[str]) -> str | None:
        own, common = parts[shared:], parts[min(top, len(parts) - 1) : shared][::-1]
        loose = map(_mentioned, own) if several else ()
        found = (_of_file(path), *map(split_of_folder, own), *loose, *map(split_of_folder, common))
        return next(filter(None, found), None)

    return list(map(split, paths, folders))


def _of_file(path: str) -> str | None:
    name = fs.base_name(path)
    tfds = _TFDS_NAME.fullmatch(name)
    if tfds and fs.exists(fs.join(fs.parent(path), "dataset_info.json")):
        return canonical_split(tfds[1])
    return _mentioned(name)
