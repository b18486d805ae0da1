"""From the paths that a user names to record files, their splits and their manifests."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tfrec_cli import fs
from tfrec_cli.dataset.keys import are_default_keys
from tfrec_cli.dataset.manifest import MANIFEST_NAME, DamagedManifest, Manifest, Shard, find_manifest
from tfrec_cli.dataset.names import SHARD_NAME, STAGING_NAME
from tfrec_cli.dataset.splits import canonical_split, splits_of
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.text import format_list, plural, printable
from tfrec_cli.tfrecord.compression import Compression, read_head, record_length
from tfrec_cli.tfrecord.example import parse_example
from tfrec_cli.tfrecord.scan import Damage, RecordBatch, read_batches, scan

Paths = fs.PathLike | Iterable[fs.PathLike]

# Content decides. These names only bring in the files that should hold records and are empty or damaged.
_RECORD_NAME = re.compile(
    r"(\.(tfrecords?|tfrecs?|records?)(-\d+(-of-\d+)?)?|-\d+-of-\d+)(\.(gz|gzip|zlib|zz|z))?$", re.I
)
_SIDE_NAME = re.compile(r"\.(jpe?g|png|gif|bmp|webp|tiff?|json|txt|csv|xml|idx|pbtxt|md)$|^events\.out\.tfevents", re.I)


@dataclass(frozen=True)
class RecordFile:
    path: str
    compression: Compression
    split: str  # "train" where no file names one
    bytes: int
    expected: Shard | None = None  # what its manifest says of it

    @property
    def records(self) -> int | None:
        return self.expected.records if self.expected else None

    @property
    def size_damage(self) -> Damage | None:
        """TensorFlow stops silently at some cuts, so a size is checked wherever one is on record."""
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

    def select(self, split: str | None) -> "RecordSet":
        if split is None:
            return self
        name = split if split in self.splits else canonical_split(split)
        if name not in self.splits:
            raise OptionError(f"there is no split {printable(repr(split))}. Choose from: {format_list(self.splits)}")
        files, missing = ([file for file in part if file.split == name] for part in (self.files, self.missing))
        return replace(self, files=tuple(files), missing=tuple(missing))

    def missing_damage(self) -> list[Damage]:
        return [
            Damage(
                file.path,
                None,
                None,
                "missing",
                f"missing: {MANIFEST_NAME} lists it with {plural(file.records or 0, 'record')}.",
            )
            for file in self.missing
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
    """Whether a file starts with a record, compressed or not."""
    return record_length(read_head(path)[1]) is not None


def path_list(paths: Paths) -> list[str]:
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not named:
        raise OptionError("no path was given. Name a dataset folder, record files or a glob.")
    return [fs.as_path(path) for path in named]


def find_records(paths: Paths, skip: str | None = None) -> RecordSet:
    """The record files in folders (at any depth), globs and lists of files, each once. `skip` is a folder."""
    finder, named = _Finder(skip), path_list(paths)
    for path in named:
        finder.add(path)
    _check_class_tables(finder.manifests)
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
            raise DataError(
                f"{printable(path)} holds no TFRecord files. Check the path; to make records from images, "
                "run tfrec build."
            )

    def _add_match(self, path: str) -> int:
        if fs.is_dir(path):
            return self._add_folder(path)
        return self._add_file(path) if _holds_records(path) else 0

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
                found += sum(self._add_file(path) for path in paths if _holds_records(path))
        return found

    def _add_dataset(self, folder: str, manifest: Manifest, names: set[str]) -> int:
        self.manifests[folder] = manifest
        for split, shard in _shards(manifest):
            path = fs.join(folder, shard.name)
            if shard.name in names and (fs.is_url(path) or fs.exists(path)):
                self._keep(RecordFile(path, manifest.compression, split, fs.file_size(path), shard))
            else:
                self.missing.append(RecordFile(path, manifest.compression, split, 0, shard))
        others = (fs.join(folder, name) for name in sorted(names - set(manifest.files)))
        self.unlisted += filter(_holds_records, others)
        return 1

    def _add_file(self, path: str) -> int:
        if not fs.is_url(path) and not os.path.isfile(path):
            raise DataError(f"{printable(path)} is not a regular file. Save its content to a file first.")
        folder = fs.parent(path)
        manifest, listed = self._manifest_beside(folder)
        split, shard = listed.get(fs.base_name(path), ("", None))
        if manifest and shard:
            self.manifests[folder] = manifest
        compression = manifest.compression if manifest and shard else read_head(path)[0]
        self._keep(RecordFile(path, compression, split, fs.file_size(path), shard))
        return 1

    def _keep(self, file: RecordFile) -> None:
        self.files.setdefault(fs.resolved(file.path), file)

    def _manifest_beside(self, folder: str) -> tuple[Manifest | None, dict[str, tuple[str, Shard]]]:
        if folder not in self._beside:
            try:
                manifest = find_manifest(folder)
            except DamagedManifest:
                manifest = None  # naming the shards is the way past a damaged one
            listed = {shard.name: (split, shard) for split, shard in _shards(manifest)} if manifest else {}
            self._beside[folder] = manifest, listed
        return self._beside[folder]


def _shards(manifest: Manifest) -> Iterator[tuple[str, Shard]]:
    return ((name, shard) for name, split in manifest.splits.items() for shard in split.shards)


def _holds_records(path: str) -> bool:
    name = fs.base_name(path)
    if _SIDE_NAME.search(name) or not (fs.is_url(path) or os.path.isfile(path)):
        return False
    return bool(_RECORD_NAME.search(name)) or looks_like_records(path)


def _check_class_tables(manifests: dict[str, Manifest]) -> None:
    check_same_classes({folder: manifest.classes for folder, manifest in manifests.items()})
    for meaning, values in (
        ("mask colours", [manifest.mask_colours for manifest in manifests.values() if manifest.mask_colours]),
        ("tasks", [manifest.task for manifest in manifests.values() if manifest.task != "records"]),
    ):
        if any(value != values[0] for value in values):
            raise DataError(f"{format_list(manifests)} have different {meaning}. Use them one at a time.")


def check_same_classes(tables: dict[str, list[str] | None]) -> None:
    """Refuses sets, named by their folders, in which the same id means different classes."""
    known = [(folder, names) for folder, names in tables.items() if names is not None]
    for folder, names in known[1:]:
        if names != known[0][1]:
            raise DataError(
                "the class tables differ, so the same id would mean two things:\n"
                f"  {printable(known[0][0])}: {format_list(known[0][1])}\n  {printable(folder)}: {format_list(names)}\n"
                "Use them one at a time, or build both with the same --classes file."
            )
