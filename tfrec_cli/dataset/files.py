"""Resolves the paths that a user names to record files, their splits and their manifests."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import cast

from tfrec_cli import fs
from tfrec_cli.dataset.layouts import are_default_keys
from tfrec_cli.dataset.manifest import MANIFEST_NAME, DamagedManifest, Manifest, Shard, find_manifest
from tfrec_cli.dataset.names import SERIES_NAME, SHARD_NAME, STAGING_NAME
from tfrec_cli.dataset.splits import Splits, choose_splits, splits_of
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension
from tfrec_cli.schema.feature import Counts, Mismatch, merge_classes
from tfrec_cli.spelling import option_name
from tfrec_cli.text import format_list, plural, printable
from tfrec_cli.tfrecord.compression import Compression, read_head, record_length
from tfrec_cli.tfrecord.example import Example, parse_example
from tfrec_cli.tfrecord.scan import Damage, Expected, RecordBatch, count_records, intact_records, read_batches, scan

Paths = fs.PathLike | Iterable[fs.PathLike]

# Record files are detected by content. These names only add files that should hold records but are empty or damaged.
_RECORD_NAME = re.compile(
    r"(\.(tfrecords?|tfrecs?|records?)(-\d+(-of-\d+)?)?|-\d+-of-\d+)(\.(gz|gzip|zlib|zz|z))?$", re.I
)
_SIDE_EXTENSIONS = IMAGE_EXTENSIONS | {"json", "txt", "csv", "xml", "idx", "pbtxt", "md"}


class NoRecords(DataError):
    """A path exists, and has no record files."""


@dataclass(frozen=True)
class RecordFile:
    path: str
    compression: Compression
    split: str  # "train" where no file names one
    bytes: int
    expected: Expected | None = None  # what its manifest says of it
    records: int | None = None  # from the manifest, or once they are counted

    @classmethod
    def listed(cls, path: str, manifest: Manifest, split: str, shard: Shard, size: int) -> "RecordFile":
        expected = Expected(shard.records, shard.bytes, shard.checksum)
        return cls(path, manifest.compression, split, size, expected, shard.records)

    @property
    def size_damage(self) -> Damage | None:
        """TensorFlow stops silently at some truncations, so the file size is checked if a manifest lists it."""
        if self.expected is None or self.expected.bytes == self.bytes:
            return None
        message = f"it has {plural(self.bytes, 'byte')}, and {MANIFEST_NAME} says {self.expected.bytes:,}."
        if self.bytes < self.expected.bytes:
            return Damage(self.path, None, None, "truncated", f"truncated: {message}")
        return Damage(self.path, None, None, "mismatch", message)


@dataclass(frozen=True)
class RecordSet:
    files: tuple[RecordFile, ...]
    manifests: dict[str, Manifest]  # by folder
    missing: tuple[RecordFile, ...] = ()  # listed in a manifest, and not there
    unlisted: tuple[str, ...] = ()  # record files in a dataset's folder that its manifest does not list

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(file.split for file in self.files + self.missing))

    @property
    def records(self) -> int | None:
        """The total, if manifests give it."""
        counts = [file.records for file in self.files]
        return None if None in counts else sum(filter(None, counts))

    @property
    def bytes(self) -> int:
        return sum(file.bytes for file in self.files)

    def select(self, split: Splits) -> "RecordSet":
        if split is None:
            return self
        names = choose_splits(split, self.splits)
        files, missing = (
            [file for name in names for file in part if file.split == name] for part in (self.files, self.missing)
        )
        return replace(self, files=tuple(files), missing=tuple(missing))

    @property
    def unlabelled(self) -> set[str]:
        """The splits that manifests mark as holding inputs alone."""
        return {
            name for each in self.manifests.values() for name, split in each.splits.items() if not split.is_labelled
        }

    def labelled(self) -> "RecordSet":
        """Returns the set without its unlabelled splits, unless there are no others."""
        unlabelled = self.unlabelled
        files, missing = (
            tuple(file for file in part if file.split not in unlabelled) for part in (self.files, self.missing)
        )
        return replace(self, files=files, missing=missing) if files or missing else self

    def counted(self, counts: Mapping[str, int] | None = None) -> "RecordSet":
        """Returns the set with each file's record count: from a manifest, from `counts` by path, or by reading."""
        count = counts.__getitem__ if counts else count_records
        files = (file if file.expected else replace(file, records=count(file.path)) for file in self.files)
        return replace(self, files=tuple(files))

    def stored_counts(self, split: str) -> Counts | None:
        """Returns a split's class counts from the manifests, if the files are exactly the records that they count."""
        parts = [manifest.splits[split] for manifest in self.manifests.values() if split in manifest.splits]
        own = self.select(split)
        if not all(file.expected for file in own.files) or sum(part.records for part in parts) != own.records:
            return None
        counts = Counts()
        for part in parts:
            counts.add(part.counts())
        return counts

    def examples(self) -> Iterator[tuple[str, Example]]:
        """Yields each intact record, with a description of its location."""
        for file in self.files:
            for number, payload in intact_records(file.path):
                yield place_text(file.path, number), parse_example(payload)

    def missing_damage(self) -> list[Damage]:
        counts = {file.path: plural(file.records or 0, "record") for file in self.missing}
        return [
            Damage(path, None, None, "missing", f"missing: {MANIFEST_NAME} lists it with {count}.")
            for path, count in counts.items()
        ]

    def check_whole(self) -> None:
        """Refuses a set with a shard that is missing, has the wrong size or does not start with a record."""
        for damage in [*self.missing_damage(), *(file.size_damage for file in self.files)]:
            if damage:
                raise damage.as_error()
        for file in self.files:
            if file.expected is None and not looks_like_records(file.path):
                next(read_batches(file.path), None)


def looks_like_records(path: str) -> bool:
    """Returns whether a file starts with a record, compressed or not."""
    return record_length(read_head(path)[1]) is not None


def path_list(paths: Paths) -> list[str]:
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not named:
        raise OptionError("no path was given. Name a dataset folder, record files or a glob.")
    return [fs.as_path(path) for path in named]


def find_records(paths: Paths, skip: str | None = None) -> RecordSet:
    """Returns the record files in folders (at any depth), globs and lists of files, each once. `skip` is a folder."""
    finder, named = _Finder(skip), path_list(paths)
    for path in named:
        finder.add(path)
    one_class_table({folder: manifest.classes for folder, manifest in finder.manifests.items()})
    files = _with_splits(list(finder.files.values()), named)
    return RecordSet(tuple(files), finder.manifests, tuple(finder.missing), tuple(finder.unlisted))


def _with_splits(files: list[RecordFile], named: list[str]) -> list[RecordFile]:
    """Gives a split to each file that no manifest lists."""
    unlisted = [file.path for file in files if not file.split]
    splits = dict(zip(unlisted, splits_of(unlisted, named), strict=True))
    series = defaultdict(list)
    for path in unlisted:
        if found := SHARD_NAME.fullmatch(fs.base_name(path)):
            series[fs.parent(path), found[1]].append(path)
    for (_, name), paths in series.items():
        if name != splits[paths[0]] and _written_by_tfrec(paths[0]):  # our shards are named for their split
            splits |= dict.fromkeys(paths, name)
    unnamed = "other" if any(splits.values()) or len(unlisted) < len(files) else "train"
    return [file if file.split else replace(file, split=splits[file.path] or unnamed) for file in files]


def _written_by_tfrec(path: str) -> bool:
    first = next(scan(path), None)
    return isinstance(first, RecordBatch) and are_default_keys(parse_example(first.payloads[0]).features)


class _Finder:
    def __init__(self, skip: str | None) -> None:
        self._skip = skip and fs.resolved(skip) + "/"
        self.files: dict[str, RecordFile] = {}
        self.manifests: dict[str, Manifest] = {}
        self.missing: list[RecordFile] = []
        self.unlisted: list[str] = []
        self._beside: dict[str, tuple[Manifest | None, dict[str, tuple[str, Shard]]]] = {}

    def add(self, path: str) -> None:
        if fs.is_glob(path):
            found = sum(self._add_match(match) for match in fs.glob(path))
        elif fs.is_dir(path):
            found = self._add_folder(path)
        elif not fs.exists(path):
            raise DataError(f"{printable(path)} does not exist. Check the path.")
        elif fs.base_name(path) == MANIFEST_NAME:
            found = self._add_folder(fs.parent(path))
        else:
            found = self._add_file(path)
        if not found:
            raise NoRecords(
                f"{printable(path)} holds no TFRecord files. Check the path; to make records from images, "
                "run tfrec build."
            )

    def _add_match(self, path: str) -> int:
        if fs.is_dir(path):
            return self._add_folder(path)
        return self._add_file(path) if holds_records(path) else 0

    def _add_folder(self, root: str) -> int:
        found = 0
        for below, names in fs.walk(root):
            folder = fs.join(root, below)
            if self._skip and (fs.resolved(folder) + "/").startswith(self._skip):
                found += 1
            elif MANIFEST_NAME in names and (manifest := find_manifest(folder)):
                found += self._add_dataset(folder, manifest, set(names))
            elif fs.exists(fs.join(folder, STAGING_NAME)):
                raise DataError(
                    f"{printable(folder)} holds an unfinished build or repack, not a dataset. "
                    "Run the same command again to finish it."
                )
            else:
                paths = (fs.join(folder, name) for name in names)
                found += sum(self._add_file(path) for path in paths if holds_records(path))
        return found

    def _add_dataset(self, folder: str, manifest: Manifest, names: set[str]) -> int:
        self.manifests[folder] = manifest
        for split, shard in _shards(manifest):
            path = fs.join(folder, shard.name)
            if shard.name in names and (fs.is_url(path) or fs.exists(path)):
                self._keep(RecordFile.listed(path, manifest, split, shard, fs.file_size(path)))
            else:
                self.missing.append(RecordFile.listed(path, manifest, split, shard, 0))
        others = (fs.join(folder, name) for name in sorted(names - set(manifest.files)))
        self.unlisted += filter(holds_records, others)
        return 1

    def _add_file(self, path: str) -> int:
        if not fs.is_url(path) and not fs.is_file(path):
            raise DataError(f"{printable(path)} is not a regular file. Save its content to a file first.")
        folder = fs.parent(path)
        manifest, listed = self._manifest_beside(folder)
        split, shard = listed.get(fs.base_name(path), ("", None))
        if manifest and shard:
            self.manifests[folder] = manifest
            self._keep(RecordFile.listed(path, manifest, split, shard, fs.file_size(path)))
        else:
            self._keep(RecordFile(path, read_head(path)[0], split, fs.file_size(path)))
        return 1

    def _keep(self, file: RecordFile) -> None:
        self.files.setdefault(fs.resolved(file.path), file)

    def _manifest_beside(self, folder: str) -> tuple[Manifest | None, dict[str, tuple[str, Shard]]]:
        if folder not in self._beside:
            try:
                manifest = find_manifest(folder)
            except DamagedManifest:
                manifest = None  # naming the shards lets the user bypass a damaged manifest
            listed = {shard.name: (split, shard) for split, shard in _shards(manifest)} if manifest else {}
            self._beside[folder] = manifest, listed
        return self._beside[folder]


def _shards(manifest: Manifest) -> Iterator[tuple[str, Shard]]:
    return ((name, shard) for name, split in manifest.splits.items() for shard in split.shards)


def holds_records(path: str) -> bool:
    """Returns whether a file starts with a record, or is named as if it should."""
    name = fs.base_name(path)
    is_side_file = extension(name) in _SIDE_EXTENSIONS or name.startswith("events.out.tfevents")
    if is_side_file or not (fs.is_url(path) or fs.is_file(path)):
        return False
    return bool(_RECORD_NAME.search(name)) or looks_like_records(path)


def place_text(path: str, record: int) -> str:
    return f"record {record:,} of {fs.base_name(path)}"


def missing_shards(records: RecordSet) -> Iterator[str]:
    """Yields a message for each series of names that ends in -of-N and has gaps."""
    series: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for file in records.files:
        if not file.expected and (name := SERIES_NAME.fullmatch(fs.base_name(file.path))):
            series[fs.parent(file.path)].add((name[1], name[3]))
    for folder, patterns in series.items():
        # This checks the folder, not the set: shards that the user chose not to name are not missing.
        names = list(filter(None, map(SERIES_NAME.fullmatch, fs.list_dir(folder).names)))
        for start, end in sorted(patterns):
            own = [name for name in names if (name[1], name[3]) == (start, end)]
            present, total = {int(name[2]) for name in own}, int(own[0][4])
            first = 1 if total in present and 0 not in present else 0
            if absent := [number for number in range(first, first + total) if number not in present]:
                listed = format_list((f"{start}{number:0{len(own[0][2])}d}{end}" for number in absent[:3]), 3)
                more = " and so on" if len(absent) > 3 else ""
                yield (
                    f"{len(absent):,} of {plural(total, 'shard')} missing from {folder}: {listed}"
                    f"{more}. Fetch them, or training sees only a part."
                )


def refuse_missing_shards(records: RecordSet, named: Iterable[str]) -> None:
    """Raises for a gap in a series of names, unless the user has `named` the files one by one."""
    if not {file.path for file in records.files} <= set(named):
        for message in missing_shards(records):
            raise DataError(f"{message} To read only those that are there, pass a list of their paths.")


@contextmanager
def combining(folders: Iterable[str]) -> Iterator[None]:
    """Adds the datasets' names to a Mismatch between them."""
    try:
        yield
    except Mismatch as error:
        raise DataError(
            f"{format_list(folders)} cannot be used together: {error}. "
            f"Use them one at a time, or build them alike, with the same {option_name('classes')} file."
        ) from error


def one_class_table(tables: Mapping[str, Sequence[str] | None]) -> tuple[str, ...] | None:
    with combining(tables):
        return reduce(merge_classes, tables.values(), cast("tuple[str, ...] | None", None))
