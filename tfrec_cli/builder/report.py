"""What a build found, decided and wrote, as plain values."""

from dataclasses import dataclass
from typing import Any

import msgspec

from tfrec_cli import fs
from tfrec_cli.builder.findings import Duplicates
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.dataset.manifest import Manifest, Split
from tfrec_cli.spelling import spell
from tfrec_cli.text import human_bytes, printable

_MUCH_LARGER = 2
_RECORD_BYTES = 300  # of keys, which outweigh a tiny picture


@dataclass(frozen=True, kw_only=True)
class BuildFacts:
    """After a dry run, the manifest has estimated bytes and no shards."""

    out: str
    dry_run: bool
    manifest: Manifest
    layout: str
    inventory: list[str]  # after a dry run: the families of files, and what each became
    mask_decision: str | None
    source_bytes: int
    value_range: tuple[float, float] | None  # of DICOM images, to pass to `load`
    unused: dict[str, int]  # images, by folder
    duplicates: list[Duplicates]  # files with the same bytes
    near_duplicates: list[Duplicates]  # resized, recompressed or mirrored copies, sought if there are several splits
    grouped_by: list[str]  # what gave the groups that were kept together, or checked for leaks
    notes: list[str]
    warnings: list[str]  # what needs attention
    columns: dict[str, str]  # what each column of a label table became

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
        """Returns the manifest's keys together with the report's."""
        own = msgspec.to_builtins(self, str_keys=True)
        return {
            **own.pop("manifest"),
            **own,
            "detected": self.layout,
            "layout": self.manifest.layout,
            "records": self.records,
        }


def build_facts(plan: BuildPlan, manifest: Manifest, out: str) -> BuildFacts:
    survey = plan.survey
    source_bytes = sum(int(files.sizes.sum()) for files in survey.files.values())
    return BuildFacts(
        out=printable(out),
        dry_run=plan.options.run.dry_run,
        manifest=manifest,
        layout=plan.listing.layout,
        inventory=plan.listing.inventory,
        mask_decision=plan.masks.decision if plan.masks else None,
        source_bytes=source_bytes,
        value_range=survey.images.value_range,
        unused={fs.display_path(folder): count for folder, count in plan.listing.unused.items()},
        duplicates=plan.identical,
        near_duplicates=plan.near_identical,
        grouped_by=plan.listing.grouped_by,
        notes=[*plan.notes, *_advice(plan, manifest, source_bytes)],
        warnings=plan.warnings,
        columns=plan.listing.column_uses,
    )


def _advice(plan: BuildPlan, manifest: Manifest, source_bytes: int) -> list[str]:
    notes, pixels = [], plan.options.pixels
    stored = sum(split.bytes for split in manifest.splits.values())
    if stored > _MUCH_LARGER * source_bytes + _RECORD_BYTES * manifest.records:
        notes.append(
            f"The shards take {stored / source_bytes:.1f}× the source's {human_bytes(source_bytes)}: "
            f"{_why_larger(plan)}"
        )
    if pixels.layout == "tf-models" and plan.schema.label:
        if pixels.encoding == "png":
            notes.append("Model Garden's classification input reads these with decode_jpeg_only=False.")
        elif manifest.conversions.get("jpeg_compressed") and pixels.encoding == "auto":
            notes.append(
                f"Model Garden's classification input reads only JPEG by default; {spell('encoding', 'png')} is "
                "lossless."
            )
    return notes


def _why_larger(plan: BuildPlan) -> str:
    if plan.encoder.image.encoding == "raw":
        return f"raw pixels are not compressed. {spell('encoding', 'auto')} keeps images compressed where it can."
    return (
        "pictures that are converted, tiled or asked for as PNG are stored anew. Where files need no conversion, "
        f"{spell('encoding', 'auto')} keeps their own bytes; {spell('encoding', 'jpeg')} is smaller, at a slight loss."
    )
