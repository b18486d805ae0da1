"""The text that follows a build."""

import shlex
from collections import Counter
from collections.abc import Iterator

from tfrec_cli.builder.describe import COLOUR_TABLE_NAME
from tfrec_cli.builder.findings import MOST_LINES
from tfrec_cli.builder.report import BuildReport
from tfrec_cli.dataset.manifest import MANIFEST_NAME, ImageSummary, Manifest
from tfrec_cli.text import first_lines, format_list, human_bytes, plural, printable, table, warning_lines

_MOST_CLASSES = 40


def build_summary(report: BuildReport) -> str:
    manifest = report.manifest
    facts = [("Found", report.layout), ("Images", _pixels(manifest.image))]
    facts += [("With", f"{name}: {_pixels(own)}") for name, own in (manifest.further or {}).items()]
    if manifest.mask:
        facts.append(("Masks", f"{report.mask_decision} ({manifest.mask.formats[0]}, {manifest.mask.dtype})"))
    if manifest.target:
        facts.append(("Targets", _pixels(manifest.target)))
    if manifest.label_classes:
        facts.append(("Labels", format_list(manifest.label_classes)))
    if report.columns:
        facts.append(("Columns", _column_uses(report.columns)))
    if manifest.conversions:
        counts = (f"{count:,} {name.replace('_', ' ')}" for name, count in manifest.conversions.items())
        facts.append(("Converted", ", ".join(counts)))
    blocks = [
        [f"{title:<10} {text}" for title, text in facts],
        _splits(report),
        _classes(manifest),
        list(_remarks(report)),
        _next_steps(report),
        warning_lines(report.warnings),
    ]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def _pixels(pixels: ImageSummary | None) -> str:
    assert pixels
    return f"{pixels.size}, {plural(pixels.channels, 'channel')}, {pixels.dtype}, as {' and '.join(pixels.formats)}"


def _column_uses(uses: dict[str, str]) -> str:
    names = {use: [name for name in uses if uses[name] == use] for use in uses.values()}
    return "; ".join(f"{use}: {format_list(own)}" for use, own in names.items())


def _splits(report: BuildReport) -> list[str]:
    heading = ["split", "records", *(("estimated size", "") if report.dry_run else ("size", "shards"))]
    rows = [
        [
            name if split.is_labelled else f"{name} (unlabelled)",
            f"{split.records:,}",
            human_bytes(split.bytes),
            f"{len(split.shards) or ''}",
        ]
        for name, split in report.splits.items()
    ]
    return table([heading, *rows], "<>>>")


def _classes(manifest: Manifest) -> list[str]:
    """The class name comes last, where wide letters cannot misalign a column."""
    if not manifest.classes:
        return []
    counts = {
        name: dict(enumerate(split.class_counts)) for name, split in manifest.splits.items() if split.class_counts
    }
    if manifest.mask:
        counts = {}  # a label beside the masks has classes of its own
    pixels = sum((Counter(split.mask_pixels) for split in manifest.splits.values()), Counter[int]())
    counts |= {"pixels": pixels} if pixels else {}
    names = dict(enumerate(manifest.classes[:_MOST_CLASSES]))
    names |= {} if manifest.ignore_value is None else {manifest.ignore_value: "(ignored)"}
    rows = [[str(id_), *(f"{own.get(id_, 0):,}" for own in counts.values()), name] for id_, name in names.items()]
    more = len(manifest.classes) - _MOST_CLASSES
    lines = table([["id", *counts, "class"], *rows], ">" * (len(counts) + 1) + "<")
    return [*lines, f"and {more:,} more; --json and {MANIFEST_NAME} list all"] if more > 0 else lines


def _remarks(report: BuildReport) -> Iterator[str]:
    manifest = report.manifest
    yield from report.notes
    if report.unused:
        yield f"{plural(sum(report.unused.values()), 'image')} not used:"
        yield from first_lines([f"{count:,} in {folder}" for folder, count in report.unused.items()], MOST_LINES)
    if COLOUR_TABLE_NAME in manifest.side_files:
        path = f"{report.out}/{COLOUR_TABLE_NAME}"
        yield f"To name the colours, edit a copy of {path} and build again with it as --classes."
    for kind, sets in (("identical", report.duplicates), ("near-identical", report.near_duplicates)):
        if lines := [str(same) for same in sets if not same.faults]:  # the others are warnings
            yield f"Duplicates: {plural(len(lines), 'set')} of {kind} images, all kept, each within one split:"
            yield from first_lines(lines, MOST_LINES)


def _next_steps(report: BuildReport) -> list[str]:
    ignore, out = report.manifest.ignore_value, shlex.quote(report.out)
    lines = [f"Give the loss ignore_class={ignore}."] if ignore is not None else []
    if report.dry_run:
        return [*lines, "Dry run: no shards were written. Run it again without --dry-run."]
    return [
        *lines,
        f"Wrote {plural(report.records, 'record')} to {report.out}. Next:",
        f"  tfrec inspect {out}",
        f"  tfrec preview --aug {out}",
    ]
