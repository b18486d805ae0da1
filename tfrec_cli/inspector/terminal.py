"""Renders an inspection as text for a terminal. Whatever came from a record is escaped here."""

import textwrap
from collections.abc import Iterator

from tfrec_cli import fs
from tfrec_cli.dataset.files import place_text
from tfrec_cli.inspector import formatting
from tfrec_cli.inspector.report import DuplicateReport, Report
from tfrec_cli.spelling import spell_call, spell_json
from tfrec_cli.text import human_bytes, plural, printable, table

_MOST_FILES = 6
_MOST_FEATURES = 100
_MOST_PROBLEMS = 20
_MOST_GROUPS = 20
_MOST_MEMBERS = 5
_BAR = 24
_BOLD, _RED, _GREEN, _YELLOW = "1", "1;31", "32", "1;33"

Section = tuple[str, str, list[str]]  # style, title, lines


def report_text(report: Report, width: int = 100, colour: bool = False) -> str:
    def styled(style: str, text: str) -> str:
        return f"\x1b[{style}m{printable(text)}\x1b[0m" if colour else printable(text)

    blocks = [
        "\n".join([styled(style, title), *(f"  {line}".rstrip() for line in lines)])
        for style, title, lines in _sections(report, width - 2)
        if lines
    ]
    style = _RED if report.problems else _YELLOW if report.warnings else _GREEN
    return "\n\n".join([*blocks, styled(style, formatting.verdict(report))])


def _sections(report: Report, width: int) -> Iterator[Section]:
    yield _BOLD, formatting.headline(report), _file_lines(report) or ["no files"]
    yield (
        _BOLD,
        f"Layout: {report.schema.origin}",
        [line for role, text in formatting.layout_rows(report) for line in _wrapped(f"{role:<7} ", text, width)],
    )
    if rows := formatting.feature_rows(report):
        heading = ("key", "type", "length", "present", "values")
        yield (
            _BOLD,
            "Features",
            table([heading, *rows[:_MOST_FEATURES]], "<<>><") + _more(len(rows) - _MOST_FEATURES),
        )
    for balance in formatting.balances(report):
        yield _BOLD, balance.title, _balance_lines(balance)
    yield _BOLD, "Boxes by their area in pixels", table(formatting.box_rows(report), "<>>>>")
    if report.near_duplicates is not None:
        title = f"Near-duplicates: {plural(len(report.near_duplicates), 'group')}"
        yield _BOLD, title, _duplicate_lines(report.near_duplicates) or ["none"]
    for listed in report.first_records:
        values = [
            (key, formatting.value_text(each[0] if len(each) == 1 else each)) for key, each in listed.features.items()
        ]
        title = f"Record {listed.record:,} of {fs.base_name(listed.path)} ({plural(listed.bytes, 'byte')})"
        yield _BOLD, title, table(values, "<<", widest=400) or ["no features"]
    if report.deep:
        yield (
            _BOLD,
            formatting.deep_title(report.deep),
            table(formatting.deep_rows(report.deep), "<<<<<", widest=400) or ["nothing was read"],
        )
    yield (
        _YELLOW,
        "Warnings",
        [line for each in report.warnings for line in _wrapped("- ", each.message, width)],
    )
    problems = [f"- {printable(str(problem))}" for problem in report.problems[:_MOST_PROBLEMS]]
    problems += _more(len(report.problems) + report.more_problems - _MOST_PROBLEMS)
    if report.records and any(problem.kind in ("truncated", "corrupt") for problem in report.problems):
        problems.append(f"Restore the files, or keep the intact records with: {spell_call('repack', 'salvage')} PATH")
    yield _RED, "Problems", problems


def _wrapped(start: str, text: str, width: int) -> list[str]:
    return textwrap.wrap(
        printable(text),
        max(width, 40),
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _more(count: int) -> list[str]:
    return [f"and {count:,} more; {spell_json()} lists more of them"] if count > 0 else []


def _duplicate_lines(groups: list[list[DuplicateReport]]) -> list[str]:
    rows = []
    for number, group in enumerate(groups[:_MOST_GROUPS], 1):
        for position, each in enumerate(group[:_MOST_MEMBERS]):
            place = place_text(each.path, each.record)
            rows.append(("" if position else str(number), each.split, each.filename or "", place))
        rows += [("", "", text, "") for text in _more(len(group) - _MOST_MEMBERS)]
    return table(rows, "><<<", widest=400) + _more(len(groups) - _MOST_GROUPS)


def _file_lines(report: Report) -> list[str]:
    if not report.files:
        return []
    if len(report.files) > _MOST_FILES:
        rows = [
            (name, f"{split.records:,}", human_bytes(split.bytes), f"{split.shards:,}")
            for name, split in report.splits.items()
        ]
        return table([("split", "records", "size", "shards"), *rows], "<>>>")
    one_folder = len({fs.parent(file.path) for file in report.files}) == 1
    rows = [
        (
            file.split,
            f"{file.records:,}",
            human_bytes(file.bytes),
            fs.base_name(file.path) if one_folder else file.path,
        )
        for file in report.files
    ]
    return table([("split", "records", "size", "file"), *rows], "<>><", widest=400)


def _balance_lines(balance: formatting.Balance) -> list[str]:
    rows, shares, cut = formatting.short_balance(balance)
    bars = ["", *("█" * round(_BAR * share) or "▏" for share in shares)]
    align = ("><" if rows[0][1] == "class" else ">") + ">" * len(balance.splits) + "<"
    return table([[*row, bar] for row, bar in zip(rows, bars, strict=True)], align, widest=40) + cut
