"""Class names, patch sizes and record counts from the files beside other people's records."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from tfrec_cli import fs
from tfrec_cli.classes.find import RECORD_CLASS_FILE, class_files
from tfrec_cli.classes.read import read_classes
from tfrec_cli.classes.table import names_in_order
from tfrec_cli.csv_text import read_text
from tfrec_cli.dataset.splits import canonical_split
from tfrec_cli.errors import suppress_bad_data

_MAX_BYTES = 64_000_000

Names = dict[int, str]


def find_class_names(folder: str, label_key: str | None, stored: Mapping[int, str]) -> tuple[str, ...] | None:
    """Returns the class table for the records in `folder`, which themselves pair some ids with `stored` names."""
    if from_tfds := tfds_names(folder, label_key):
        return from_tfds
    tables = list(_tables_in(folder))
    if not tables and stored:  # a table from a more distant folder is trusted only because the records agree with it
        above = fs.parent(fs.absolute(folder))
        nearby = (above, fs.join(above, "data"), fs.join(above, "annotations"))
        tables = [table for place in nearby for table in _tables_in(place)]
    agreeing = [table for table in tables if all(_same(table.get(number), name) for number, name in stored.items())]
    distinct = {names_in_order(table) for table in agreeing}
    return distinct.pop() if len(distinct) == 1 else None


def _same(listed: str | None, stored: str) -> bool:
    return listed is not None and (not stored or listed.casefold() == stored.casefold())


def _read(path: str) -> str:
    """The result is empty if the file is absent or unusable, since these files only supplement the records."""
    with suppress_bad_data():
        return read_text(path, _MAX_BYTES)
    return ""


def record_class_files(folder: str) -> list[str]:
    try:
        return class_files(folder, RECORD_CLASS_FILE)
    except OSError:  # the folder above the records may be unreadable
        return []


def _tables_in(folder: str) -> Iterator[Names]:
    for path in record_class_files(folder):
        with suppress_bad_data():
            yield dict(enumerate(read_classes(path).names))


def _json(folder: str, name: str) -> Any:
    try:
        return msgspec.json.decode(_read(fs.join(folder, name)))
    except (msgspec.DecodeError, RecursionError):
        return None


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def mixer_patch(path: str) -> tuple[int, int] | None:
    """Returns the height and width that Earth Engine's mixer file gives for the record file at `path`."""
    folder, name = fs.parent(path), fs.base_name(path)
    prefix = re.sub(r"-?\d{0,5}\.tfrecord.*", "", name)
    for mixer in (f"{prefix}-mixer.json", f"{prefix}mixer.json", f"{prefix}.json", "mixer.json"):
        match _at(_json(folder, mixer), "patchDimensions"):
            case [int(width), int(height)] if min(width, height) > 0:
                return height, width
    return None


def is_tfds(folder: str) -> bool:
    return fs.exists(fs.join(folder, "dataset_info.json"))


def tfds_names(folder: str, key: str | None) -> tuple[str, ...] | None:
    if key is None or "\0" in key or not is_tfds(folder):
        return None
    file_name = re.sub(r"[/\\:]", "-", key) + ".labels.txt"
    if names := [line for line in _read(fs.join(folder, file_name)).splitlines() if line]:
        return tuple(names)
    feature = _json(folder, "features.json")
    for part in key.split("/"):
        feature = _at(feature, "sequence", "feature") or feature
        feature = _at(feature, "featuresDict", "features", part) or _at(feature, "content", part)
    feature = _at(feature, "sequence", "feature") or feature
    count = str(_at(feature, "classLabel", "numClasses") or _at(feature, "content", "num_classes"))
    return names_in_order({int(count) - 1: str(int(count) - 1)}) if re.fullmatch(r"[0-9]{1,9}", count) else None


def tfds_shard_lengths(folder: str) -> dict[str, list[int]]:
    """Returns the records in each shard of each split, as dataset_info.json gives them."""
    splits = _at(_json(folder, "dataset_info.json"), "splits") if is_tfds(folder) else None
    try:
        return {canonical_split(split["name"]): list(map(int, split["shardLengths"])) for split in splits or ()}
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}
