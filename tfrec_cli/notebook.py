"""Writes a short report as HTML for a notebook. Everything in it is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

from tfrec_cli.text import printable

Rows = Sequence[Sequence[str]]  # the first holds the headings

_MOST_WARNINGS = 10


def notebook_html(
    headline: str, facts: Rows, tables: Iterable[Rows], notes: Sequence[str], warnings: Sequence[str]
) -> str:
    """`facts` are pairs of a title and a text. The tables stand side by side where there is room."""
    more = [f"and {len(warnings) - _MOST_WARNINGS:,} more"] if len(warnings) > _MOST_WARNINGS else []
    alert = "border-left: 4px solid #d98c00; padding-left: 8px; white-space: pre-wrap"
    return "".join(
        [
            f"<div><p><b>{_text(headline)}</b></p>",
            *(f"<div><b>{_text(title)}</b> {_text(text)}</div>" for title, text in facts),
            '<div style="display: flex; flex-wrap: wrap; gap: 0 24px; align-items: start">',
            *(_table(rows) for rows in tables if rows),
            "</div>",
            *(f"<div>{_text(note)}</div>" for note in notes),
            *(f'<p style="{alert}">{_text(warning)}</p>' for warning in (*warnings[:_MOST_WARNINGS], *more)),
            "</div>",
        ]
    )


def _text(text: str) -> str:
    return escape("\n".join(map(printable, text.split("\n"))))


def _table(rows: Rows) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="padding: 2px 8px">{_text(cell)}</{tag}>' for cell in cells) + "</tr>"

    return f'<table style="margin: 8px 0">{row(rows[0], "th")}{"".join(row(cells, "td") for cells in rows[1:])}</table>'
