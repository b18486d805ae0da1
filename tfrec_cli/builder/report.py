"""What a build found, decided and wrote, as plain values."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.dataset.manifest import Manifest, Split
from tfrec_cli.text import human_bytes, plural, printable

_MUCH_LARGER = 2


class Duplicates(msgspec.Struct, frozen=True):
    """Files with the same bytes."""

    files: list[str]
    splits: list[str]
    labels_differ: bool


@dataclass(frozen=True, kw_only=True)
class BuildReport:
    """After a dry run, the manifest has estimated bytes and no shards."""

    out: str
    dry_run: bool
    manifest: Manifest
    layout: str
    mask_decision: str | None
    source_bytes: int
    unused: dict[str, int]  # images, by folder
    duplicates: list[Duplicates]
    notes: list[str]

    @property
    def records(self) -> int:
        return self.manifest.records

    @property
    def classes(self) -> list[str] | None:
        return self.manifest.classes

    @property
    def splits(self) -> dict[str, Split]:
        return self.manifest.splits

    def to_dict(self) -> dict[str, Any]:
        """The manifest's keys, with the report's own beside them."""
        own = msgspec.to_builtins(self, str_keys=True)
        return {
            **own.pop("manifest"),
            **own,
            "detected": self.layout,
            "layout": self.manifest.layout,
            "records": self.records,
        }


def report_on(dataset: BuildPlan, manifest: Manifest, out: str) -> BuildReport:
    survey = dataset.survey
    source_bytes = int(survey.images.sizes.sum() + (survey.partners.sizes.sum() if survey.partners else 0))
    return BuildReport(
        out=printable(out),
        dry_run=dataset.options.running.dry_run,
        manifest=manifest,
        layout=dataset.found.layout,
        mask_decision=dataset.masks.decision if dataset.masks else None,
        source_bytes=source_bytes,
        unused={fs.display_path(folder): count for folder, count in dataset.found.unused.items()},
        duplicates=_duplicates(dataset),
        notes=[*dataset.found.notes, *_advice(dataset, manifest, source_bytes)],
    )


def _duplicates(dataset: BuildPlan) -> list[Duplicates]:
    """Those that leak across splits or disagree on their label come first."""
    samples, partners = dataset.survey.samples, dataset.survey.partners
    split_of = np.empty(len(samples), object)
    for name, indices in dataset.splits.items():
        split_of[indices] = name
    found = [
        Duplicates(
            [printable(fs.relative(samples[index].path, dataset.found.root)) for index in same],
            sorted(set(split_of[same])),
            len(set(partners.digests[same]) if partners else {samples[index].label for index in same}) > 1,
        )
        for same in dataset.identical
    ]
    return sorted(found, key=lambda same: (len(same.splits) == 1, not same.labels_differ))


def _advice(dataset: BuildPlan, manifest: Manifest, source_bytes: int) -> list[str]:
    notes, pixels = [], dataset.options.pixels
    stored = sum(split.bytes for split in manifest.splits.values())
    if stored > _MUCH_LARGER * source_bytes:
        notes.append(
            f"The shards take {stored / source_bytes:.1f}× the source's {human_bytes(source_bytes)}: "
            f"{_why_larger(dataset, stored)}"
        )
    if pixels.layout == "tf-models" and dataset.encoder.label_names:
        if pixels.encoding == "png":
            notes.append("Model Garden's classification input reads these with decode_jpeg_only=False.")
        elif manifest.conversions.get("jpeg_compressed") and pixels.encoding == "auto":
            notes.append("Model Garden's classification input reads only JPEG by default; --encoding png is lossless.")
    counts = [split.class_counts for split in manifest.splits.values() if split.class_counts]
    if manifest.classes and counts and (absent := counts[0].count(0)):
        notes.append(f"{plural(absent, 'class')} without any record in {next(iter(manifest.splits))}.")
    return notes


def _why_larger(dataset: BuildPlan, stored: int) -> str:
    pixels, image = dataset.options.pixels, dataset.encoder.image
    if stored < 1000 * dataset.records_each.sum():
        return "the pictures are tiny, and each record also holds its keys."
    if image.encoding == "raw":
        other = "--encoding auto keeps images compressed, and " if pixels.encoding == "raw" else ""
        return f"raw pixels are not compressed. {other}--compression gzip shrinks them."
    if pixels.resize and sum(pixels.resize) > np.mean(dataset.survey.images.each(lambda header: sum(header.size))):
        return "the pictures were enlarged. Store them as they are, and pass size= to tfrec.load."
    if pixels.overlap and pixels.tile and 4 * pixels.overlap > min(pixels.tile):
        return "overlapping tiles hold each pixel several times. Use a smaller --overlap."
    if pixels.encoding == "png":
        return "PNG is lossless, and the sources were compressed further. --encoding auto keeps their own bytes."
    if image.encoding == "jpeg":
        return "these pictures compress better without loss. Use --encoding auto."
    smaller = (
        "--encoding jpeg is smaller, at a slight loss." if image.dtype == "uint8" else "--max-side makes them smaller."
    )
    return f"pictures that had to be converted or tiled are stored as lossless PNG. {smaller}"
