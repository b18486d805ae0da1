"""The names of a dataset's files."""

import re

STAGING_NAME = ".tfrec-staging"  # inside the output folder while a build or repack is unfinished
DIGESTS_NAME = "tfrec.digests.json"  # the source files of each split, where --split-ratio dealt them
CHECKED_NAME = "tfrec.checked"  # the source files whose pixels were checked
SHARD_NAME = re.compile(r"(.+)-\d{5,}-of-\d{5,}\.tfrecord(\.gz)?")  # the first group is the split
# Matches any numbered shard. The groups are the prefix, the number, the rest, and the N of its -of-N.
SERIES_NAME = re.compile(r"(.*?)([0-9]{1,7})(-of-([0-9]{1,7})(?![0-9]).*)")
_SIDE_FILES = ("tfrec", "index", "dataset_info", "features", "labels", "classes")


def shard_name(split: str, index: int, count: int, compression: str = "none") -> str:
    return f"{split}-{index:05d}-of-{count:05d}.tfrecord" + (".gz" if compression == "gzip" else "")


def index_name(shard: str) -> str:
    return f"index/{shard}.idx"


def is_dataset_file(name: str) -> bool:
    """Returns whether a build may write `name`, a path relative to its output folder."""
    side = r"(tfrec|dataset_info|features)\.json|classes\.csv|(objects-)?labels?\.labels\.txt|label_map\.pbtxt"
    side += rf"|(index|{STAGING_NAME})(/.*)?"
    is_side = name.lower() in (DIGESTS_NAME, CHECKED_NAME) or re.fullmatch(side, name, re.IGNORECASE)
    return bool(is_side or SHARD_NAME.fullmatch(name))


def check_split_name(name: str) -> str | None:
    """Returns why `name` cannot name a split, if so. `{split}*` must match that split's shards and no side file."""
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", name):
        return f"{name!r} is not a split name: use small letters, digits and _, starting with a letter"
    if name == "all" or any(side.startswith(name) for side in _SIDE_FILES):
        return f"the split name {name!r} is reserved"
    return None
