"""Finds the split that each file has in the dataset that a build replaces."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from fastcrc.crc64 import xz as crc64

from tfrec_cli import fs
from tfrec_cli.builder.options import Ordering, ratio_text
from tfrec_cli.dataset.layouts import LAYOUTS
from tfrec_cli.dataset.manifest import MANIFEST_NAME, Manifest, find_manifest, parse_manifest
from tfrec_cli.dataset.names import DIGESTS_NAME
from tfrec_cli.images.formats import without_image_extension
from tfrec_cli.spelling import spell
from tfrec_cli.text import plural
from tfrec_cli.tfrecord.example import as_text, parse_example
from tfrec_cli.tfrecord.scan import intact_records
from tfrec_cli.writer.commit import committed_path


class FileId(NamedTuple):
    name: str  # as records store it
    digest: str

    @classmethod
    def of(cls, name: str, digest: int) -> "FileId":
        return cls(as_text(name.encode(errors="surrogateescape")), f"{digest:016x}")


@dataclass(frozen=True)
class EarlierSplits:
    splits: dict[FileId, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def match(self, files: Sequence[FileId]) -> list[str | None]:
        """Returns each file's earlier split.

        Content decides. A name counts only if its old content is gone, and its ending and folder may have changed.
        """
        by_digest = {file.digest: split for file, split in self.splits.items()}
        found = [self.splits.get(file) or by_digest.get(file.digest) for file in files]
        present = {file.digest for file in files}
        gone = {file: split for file, split in self.splits.items() if file.digest not in present}
        names = {without_image_extension(file.name) for file in files}
        moved = {file: split for file, split in gone.items() if without_image_extension(file.name) not in names}
        for key, earlier in ((str, gone), (without_image_extension, gone), (fs.base_name, moved), (_base_stem, moved)):
            splits = _sole_splits((key(file.name), split) for file, split in earlier.items())
            found = [split or splits.get(key(file.name)) for file, split in zip(files, found, strict=True)]
        return found


def _base_stem(name: str) -> str:
    return without_image_extension(fs.base_name(name))


def _sole_splits(names: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    """Returns each name's split, or None for a name that is in several."""
    splits: dict[str, str | None] = {}
    for name, split in names:
        splits[name] = split if splits.get(name, split) == split else None
    return splits


def digests_file(splits: Mapping[FileId, str]) -> bytes:
    """Returns JSON: for each split, the digest of each file name."""
    listed: dict[str, dict[str, str]] = defaultdict(dict)
    for file, split in splits.items():
        # Pooled records may share a name. Their content still finds them.
        listed[split][f"{file.name} {file.digest}" if file.name in listed[split] else file.name] = file.digest
    return msgspec.json.format(msgspec.json.encode(listed, order="sorted"), indent=1) + b"\n"


def read_earlier(out: str, ordering: Ordering) -> EarlierSplits:
    """Reads the splits of the dataset in `out`, if it was divided by the same ratio and seed."""
    if not ordering.split_ratio:
        return EarlierSplits()
    path = committed_path(out, MANIFEST_NAME)
    is_staged = path != fs.join(out, MANIFEST_NAME)
    manifest = parse_manifest(fs.read_bytes(path), path) if is_staged else find_manifest(out)
    if manifest is None:
        return EarlierSplits()
    ratio, seed = manifest.options.get("split_ratio"), manifest.options.get("seed")
    if seed != ordering.seed or not _same_ratio(ratio, ordering.split_ratio):
        how = (
            f"{spell('split_ratio', ratio_text(ratio))} {spell('seed', seed)}"
            if ratio and _is_ratio(ratio)
            else f"no {spell('split_ratio')}"
        )
        warning = (
            f"The dataset in {fs.display_path(out)} was built with {how}, so the splits are dealt afresh. "
            "Do not score a model that was trained on it with the new splits: they hold its training files."
        )
        return EarlierSplits(warnings=[warning])
    names = sorted(ordering.split_ratio.keys() & manifest.splits.keys())
    if DIGESTS_NAME in manifest.side_files:
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):  # the records say nearly as much
            data = fs.read_bytes(committed_path(out, DIGESTS_NAME))
            listed = msgspec.json.decode(data, type=dict[str, dict[str, str]])
            return EarlierSplits({FileId(*file): name for name in names for file in listed.get(name, {}).items()})
    return _from_records(out, manifest, names)


def _is_ratio(stored: Any) -> bool:
    return isinstance(stored, dict) and all(isinstance(share, float) for share in stored.values())


def _same_ratio(stored: Any, ratio: Mapping[str, float]) -> bool:
    same_names = _is_ratio(stored) and stored.keys() == ratio.keys()
    return same_names and all(math.isclose(stored[name], share) for name, share in ratio.items())


def _from_records(out: str, manifest: Manifest, names: list[str]) -> EarlierSplits:
    """Serves datasets with no digests file. An image that was stored byte for byte still gives its digest."""
    files = [(file, name) for name in names for file in _stored_files(out, manifest, name)]
    lost = sum(manifest.splits[name].records for name in names) - len(files)
    warning = (
        f"{plural(lost, 'record')} of the dataset in {fs.display_path(out)} cannot be read, so their files are dealt "
        "afresh. A model that was trained on it may have seen some files of the new splits."
    )
    return EarlierSplits(dict(files), [warning] if lost > 0 else [])


def _stored_files(out: str, manifest: Manifest, split: str) -> Iterator[FileId]:
    features = LAYOUTS.get(manifest.layout, LAYOUTS["default"]).features
    for path in filter(fs.exists, (fs.join(out, shard.name) for shard in manifest.splits[split].shards)):
        for _, payload in intact_records(path):
            example = parse_example(payload)
            if isinstance(image := example.first(features["image"].key), bytes):
                yield FileId.of(features["filename"].decode(example), crc64(image))
