"""The phrases and rows that the terminal report and the HTML report share. All are plain text."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfrec_cli.classes.table import name_of
from tfrec_cli.dataset.box_stats import SIZE_NAMES
from tfrec_cli.dataset.infer.roles import shapes_text
from tfrec_cli.inspector.deep import DeepReport
from tfrec_cli.inspector.feature_stats import Range
from tfrec_cli.inspector.report import FeatureReport, Report
from tfrec_cli.schema.mask import Mask
from tfrec_cli.spelling import spell
from tfrec_cli.text import extreme_rows, format_list, human_bytes, plural

_KINDS = {
    "example": "tf.train.Example",
    "sequence_example": "tf.train.SequenceExample",
    "other": "payloads of another kind, neither Example nor SequenceExample",
}
_STORAGE = {
    "raw": "raw pixels",
    "base64-raw": "base64 pixels",
    "floats": "a float list",
    "ints": "an int list",
}


class Balance(NamedTuple):
    title: str
    splits: list[str]
    rows: list[tuple[int, str, list[int]]]  # id, name, count in each split
    in_pixels: bool


def headline(report: Report) -> str:
    packing = sorted({file.compression for file in report.files} - {"none"})
    sizes = ", ".join([human_bytes(report.bytes), *packing])
    kind = f": {_KINDS[report.kind]}" if report.kind else ""
    return f"{plural(report.records, 'record')} in {plural(len(report.files), 'file')} ({sizes}){kind}"


def verdict(report: Report) -> str:
    problems = len(report.problems) + report.more_problems
    if problems:
        return f"{plural(problems, 'problem')}, {plural(len(report.warnings), 'warning')}."
    checked = "Every checksum is right." if report.verified else "Counted only; no checksum was verified."
    return f"{checked} {plural(len(report.warnings), 'warning')}." if report.warnings else checked


def layout_rows(report: Report) -> list[tuple[str, str]]:
    label, boxes, mask = report.schema.label, report.schema.boxes, report.schema.mask
    rows = [
        (role, f"{', '.join(report.schema.pictures[role].bands) or pictures.key}: {_picture_text(report, role)}")
        for role, pictures in report.pictures.items()
    ]
    if label:
        classes = f", {plural(len(label.classes), 'class')}" if label.classes else ""
        form = ", several a record" if label.multi else f", a vector of {label.width}" if label.width else ""
        rows.append(("label", f"{label.key}{form}{classes}"))
    if report.schema.answers:
        rows.append(("answers", format_list(report.schema.answers)))
    if columns := [name for name in report.schema.columns if name not in report.schema.answers]:
        rows.append(("columns", format_list(columns)))
    if boxes:
        rows.append(("boxes", boxes.key.removesuffix("xmin") + "*" if len(boxes.sides) > 1 else boxes.key))
    if mask and mask.ignore_value is not None:
        rows.append(("ignore", f"mask value {mask.ignore_value}"))
    return rows


def _picture_text(report: Report, role: str) -> str:
    pictures, picture = report.pictures[role], report.schema.pictures[role]
    if pictures.size is None:
        return f"{_STORAGE[picture.storage]} of unknown shape" if picture.storage in _STORAGE else "nothing readable"
    formats = _STORAGE.get(picture.storage) or " and ".join(
        f"{count:,} {name}" if len(pictures.formats) > 1 else name for name, count in pictures.formats.items()
    )
    channels = str(len(picture.bands) or " or ".join(map(str, sorted(pictures.channels))))
    parts = [
        formats,
        str(pictures.size),
        "1 channel" if channels == "1" else f"{channels} channels",
        " or ".join(pictures.dtypes),
    ]
    if picture.planar:
        parts.append("channels first")
    if isinstance(picture, Mask) and picture.by_colour:
        parts.append("colours stand for ids")
    text = ", ".join(parts)
    if picture.likely_shapes:
        others = f"; {shapes_text(picture.likely_shapes[1:])} also fit" if picture.likely_shapes[1:] else ""
        text += f" (no shape is stored, so this is a guess{others}; set it with {spell('shape')})"
    return text


def span(limits: Range) -> str:
    low, high = (f"{value:,}" if isinstance(value, int) else f"{value:g}" for value in limits)
    return low if low == high else f"{low} to {high}"


def value_text(value: Any) -> str:
    """Text is quoted; a description such as <12 bytes> is not."""
    if isinstance(value, list):
        return "[" + ", ".join(map(value_text, value)) + "]"
    if isinstance(value, str) and not (value.startswith("<") and value.endswith(">")):
        return json.dumps(value, ensure_ascii=False)
    return str(value)


def share_text(share: float, decimals: int = 1) -> str:
    """Formats a share, which is never rounded to 0% or 100%."""
    step = 10.0**-decimals
    if 0 < 100 * share < step:
        return f"<{step:g}%"
    return "100%" if share == 1 else f"{min(100 * share, 100 - step):.{decimals}f}%"


def feature_rows(report: Report) -> list[tuple[str, str, str, str, str]]:
    """Returns rows of key, type, length, share of the records and values."""
    return [
        (
            name,
            f"{feature.type} steps" if feature.sequence else feature.type,
            span(feature.length),
            share_text(feature.share),
            _values_text(feature),
        )
        for name, feature in report.features.items()
    ]


def _values_text(feature: FeatureReport) -> str:
    if feature.range:
        return span(feature.range) + (f" ({feature.distinct:,} distinct)" if (feature.distinct or 0) > 1 else "")
    if feature.sizes is None:
        return ""
    if not isinstance(feature.example, str) or feature.example.endswith(" bytes>"):
        low, high = map(human_bytes, feature.sizes)
        return low if low == high else f"{low} to {high}"
    if not feature.commonest or (feature.commonest[0][1] == 1 and feature.distinct != 1):
        return f"such as {value_text(feature.example)}"
    if feature.distinct == 1:
        return value_text(feature.example)
    listed = ", ".join(f"{value_text(value)} ×{count:,}" for value, count in feature.commonest[:3])
    return listed + (f" ({feature.distinct:,} distinct)" if (feature.distinct or 0) > 3 else "")


def box_rows(report: Report) -> list[list[str]]:
    """Returns a table of the boxes by their size, and of the images that have none."""
    rows = [
        [split, *(f"{report.box_sizes.get(split, {}).get(name, 0):,}" for name in SIZE_NAMES), f"{count:,}"]
        for split, count in report.images_without_boxes.items()
    ]
    return [["split", "under 32²", "under 96²", "larger", "images with none"], *rows] if rows else []


def balances(report: Report) -> list[Balance]:
    found = []
    if report.class_counts:
        title = "Records per class" if report.label_key else "Boxes per class"
        found.append(
            _balance(
                title,
                report.class_counts,
                (report.schema.label and report.schema.label.classes) or report.classes,
                None,
                in_pixels=False,
            )
        )
    if report.mask_pixels and (mask := report.schema.mask):
        title = "Mask pixels" + (f" (of {plural(report.masks_sampled, 'mask')})" if report.masks_sampled else "")
        found.append(_balance(title, report.mask_pixels, mask.classes, mask.ignore_value, in_pixels=True))
    return found


def _balance(
    title: str,
    counts: dict[str, dict[int, int]],
    classes: Sequence[str] | None,
    ignored: int | None,
    in_pixels: bool,
) -> Balance:
    totals: Counter[int] = Counter()
    for each in counts.values():
        totals.update(each)
    special = {-1: "(none)"} if ignored is None else {ignored: "(ignored)"}
    rows = [
        (
            number,
            special.get(number) or name_of(number, classes),
            [each.get(number, 0) for each in counts.values()],
        )
        for number in sorted(totals)
    ]
    return Balance(title, list(counts), rows, in_pixels)


def balance_cells(balance: Balance) -> list[list[str]]:
    """Returns each row's counts, or for pixels their shares of each split."""
    totals = [sum(column) for column in zip(*(counts for _, _, counts in balance.rows), strict=True)]
    return [
        [
            share_text(count / total, 2) if balance.in_pixels and count else f"{count:,}"
            for count, total in zip(counts, totals, strict=True)
        ]
        for _, _, counts in balance.rows
    ]


def short_balance(balance: Balance) -> tuple[list[list[str]], list[float], list[str]]:
    """Returns a table that fits a screen, each row's total as a share of the largest, and a note if it is cut."""
    totals, cells = [sum(counts) for _, _, counts in balance.rows], balance_cells(balance)
    shown, cut = extreme_rows(totals)
    named = any(name != str(number) for number, name, _ in balance.rows)
    rows = [["id", *(["class"] if named else []), *balance.splits]]
    for at in shown:
        number, name, _ = balance.rows[at]
        rows.append([str(number), *(["" if name == str(number) else name] if named else []), *cells[at]])
    return rows, [totals[at] / (max(totals) or 1) for at in shown], cut


def deep_title(deep: DeepReport) -> str:
    augmented = f", with {deep['augment']}" if deep["augment"] else ""
    speed = f"{deep['samples_per_second']:,.0f} a second"
    return f"Through the reader: {plural(deep['samples'], 'sample')} at {speed}{augmented}"


def deep_rows(deep: DeepReport) -> list[tuple[str, str, str, str, str]]:
    """Returns rows of name, shape, dtype, range, and the channels' statistics."""

    def numbers(values: list[float] | None) -> str:
        return "(" + ", ".join(f"{value:.4g}" for value in values or ()) + ")"

    return [
        (
            tensor["name"],
            "[" + ", ".join("any" if size is None else str(size) for size in tensor["shape"]) + "]",
            tensor["dtype"],
            "" if tensor["min"] is None else span((tensor["min"], tensor["max"])),
            f"mean {numbers(tensor['mean'])}, std {numbers(tensor['std'])}" if tensor["mean"] else "",
        )
        for tensor in deep["tensors"]
    ]
