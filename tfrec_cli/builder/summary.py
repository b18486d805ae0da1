"""A build's report, and how it reads in a terminal and in a notebook."""

from collections import Counter
from collections.abc import Iterator

from tfrec_cli.builder.describe import COLOUR_TABLE_NAME
from tfrec_cli.builder.findings import MOST_LINES
from tfrec_cli.builder.report import BuildFacts
from tfrec_cli.dataset.manifest import ImageSummary, Manifest
from tfrec_cli.notebook import notebook_html
from tfrec_cli.spelling import command_line, option_name, spell
from tfrec_cli.text import extreme_rows, first_lines, format_list, human_bytes, plural, printable, table, warning_lines


class BuildReport(BuildFacts):
    def __repr__(self) -> str:
        splits = format_list(f"{name} {split.records:,}" for name, split in self.splits.items())
        classes = f", {plural(len(self.classes), 'class')}" if self.classes else ""
        return f"<BuildReport: {_headline(self)} ({splits}){classes}, {plural(len(self.warnings), 'warning')}>"

    def _repr_html_(self) -> str:
        classes, cut = _classes(self.manifest)
        notes = [*cut, *self.notes, *_unused(self), *_range_advice(self), *_ignore_advice(self)]
        return notebook_html(_headline(self), _facts(self), [_splits(self), classes], notes, self.warnings)


def _headline(report: BuildFacts) -> str:
    return f"{plural(report.records, 'record')} {'would go to' if report.dry_run else 'in'} {report.out}"


def build_summary(report: BuildFacts) -> str:
    classes, cut = _classes(report.manifest)
    blocks = [
        report.inventory,
        [f"{title:<10} {text}" for title, text in _facts(report)],
        table(_splits(report), "<>>>"),
        table(classes, ">" * (len(classes[0]) - 1) + "<") + cut if classes else [],
        list(_remarks(report)),
        _next_steps(report),
        warning_lines(report.warnings),
    ]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def _facts(report: BuildFacts) -> list[tuple[str, str]]:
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
    if manifest.left_out:
        counts = (f"{count:,} by {option_name(name)}" for name, count in manifest.left_out.items())
        facts.append(("Left out", ", ".join(counts)))
    return facts


def _pixels(pixels: ImageSummary | None) -> str:
    assert pixels
    return f"{pixels.size}, {plural(pixels.channels, 'channel')}, {pixels.dtype}, as {' and '.join(pixels.formats)}"


def _column_uses(uses: dict[str, str]) -> str:
    names = {use: [name for name in uses if uses[name] == use] for use in uses.values()}
    return "; ".join(f"{use}: {format_list(own)}" for use, own in names.items())


def _splits(report: BuildFacts) -> list[list[str]]:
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
    return [heading, *rows]


def _classes(manifest: Manifest) -> tuple[list[list[str]], list[str]]:
    """Returns the table, and a note if it is cut. The name comes last, where wide letters misalign no column."""
    if not manifest.classes:
        return [], []
    counts = {
        name: dict(enumerate(split.class_counts)) for name, split in manifest.splits.items() if split.class_counts
    }
    if manifest.mask:
        counts = {}  # a label beside the masks has classes of its own
    pixels = sum((Counter(split.mask_pixels) for split in manifest.splits.values()), Counter[int]())
    counts |= {"pixels": pixels} if pixels else {}
    names = dict(enumerate(manifest.classes))
    names |= {} if manifest.ignore_value is None else {manifest.ignore_value: "(ignored)"}
    ids = list(names)
    shown, cut = extreme_rows([sum(own.get(id_, 0) for own in counts.values()) for id_ in ids])
    rows = [[str(ids[at]), *(f"{own.get(ids[at], 0):,}" for own in counts.values()), names[ids[at]]] for at in shown]
    return [["id", *counts, "class"], *rows], cut


def _unused(report: BuildFacts) -> Iterator[str]:
    if report.unused:
        yield f"{plural(sum(report.unused.values()), 'image')} not used:"
        yield from first_lines([f"{count:,} in {folder}" for folder, count in report.unused.items()], MOST_LINES)


def _range_advice(report: BuildFacts) -> list[str]:
    if report.value_range is None:
        return []
    low, high = report.value_range
    return [f"Give tfrec.load value_range=({low:.9g}, {high:.9g}), the least and greatest value of the images."]


def _ignore_advice(report: BuildFacts) -> list[str]:
    ignore = report.manifest.ignore_value
    return [] if ignore is None else [f"Give the loss ignore_class={ignore}."]


def _remarks(report: BuildFacts) -> Iterator[str]:
    manifest = report.manifest
    yield from report.notes
    yield from _unused(report)
    if COLOUR_TABLE_NAME in manifest.side_files:
        path = f"{report.out}/{COLOUR_TABLE_NAME}"
        yield f"To name the colours, edit a copy of {path} and build again with it as {spell('classes')}."
    for kind, sets in (("identical", report.duplicates), ("near-identical", report.near_duplicates)):
        if lines := [str(same) for same in sets if not same.faults]:  # the others are warnings
            yield f"Duplicates: {plural(len(lines), 'set')} of {kind} images, all kept, each within one split:"
            yield from first_lines(lines, MOST_LINES)


def _next_steps(report: BuildFacts) -> list[str]:
    lines = [*_range_advice(report), *_ignore_advice(report)]
    if report.dry_run:
        return [*lines, f"Dry run: no shards were written. Run it again without {spell('dry_run', True)}."]
    return [
        *lines,
        f"Wrote {plural(report.records, 'record')} to {report.out}. Next:",
        "  " + command_line("inspect", [report.out]),
        "  " + command_line("preview --aug", [report.out]),
    ]
