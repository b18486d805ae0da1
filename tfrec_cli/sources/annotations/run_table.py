"""Reads a table of run lengths, as Kaggle's competitions have: pairs of a start, from 1, and a length."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tfrec_cli import fs
from tfrec_cli.csv_text import is_blank
from tfrec_cli.errors import Doubt, Way
from tfrec_cli.images.header import Array, BadImage, Size
from tfrec_cli.images.probe import probe
from tfrec_cli.sources.annotations.document import Document, Entry, object_class, runs_shape
from tfrec_cli.sources.annotations.outlines import Invalid, Runs
from tfrec_cli.sources.annotations.sheet import Sheet
from tfrec_cli.sources.tables.shapes import LIKELY_RUNS, RUNS

_SAMPLED_IMAGES, _SAMPLED_OBJECTS = 40, 20
_CLEARLY_SHORTER = 1.5  # the wrong order makes outlines six to ten times as long


def read_run_table(sheet: Sheet) -> Document:
    column, document, found = sheet.take("run lengths", RUNS, LIKELY_RUNS) or 0, sheet.document, []
    document.has_outlines = True
    for entry, row, name in sheet.objects("segmentation"):
        try:
            if not (is_blank(cell := row.cells[column]) or cell in ("-1", "[]")):
                found.append((entry, row.line, object_class(name), _pairs(cell)))
        except Invalid as error:
            document.refuse(entry, row.line, error)
    # Some tables count each start from the end of the run before, so that their starts do not rise.
    rising = [bool((np.diff(pairs[:, 0]) > 0).all()) for *_, pairs in found if len(pairs) > 2]
    are_gaps = 2 * sum(rising) < len(rising)
    for entry, line, name, pairs in found:
        if not are_gaps:
            pairs = pairs[np.argsort(pairs[:, 0])]
            pairs[:, 0] -= np.append(1, pairs.sum(axis=1)[:-1])
        try:
            entry.shapes.append(runs_shape(name, line, Runs.of(pairs.ravel())))
        except Invalid as error:
            document.refuse(entry, line, error)
    return document


def _pairs(cell: str) -> Array:
    words = cell.split()
    if len(words) % 2 or not all(word.isdecimal() and len(word) <= 10 for word in words):
        raise Invalid("its run lengths are not pairs of whole numbers")
    return np.array(list(map(int, words)), np.int64).reshape(-1, 2)


def settle_order(entries: Sequence[Entry], order: str | None) -> str:
    """Makes the runs go down the columns or along the rows, and returns which."""
    drawn = [entry for entry in entries if entry.shapes]
    if order is None:
        sampled = drawn[:: 1 + len(drawn) // _SAMPLED_IMAGES]
        by_columns, by_rows = sum(map(_outline_lengths, sampled), np.zeros(2))
        if drawn and max(by_columns, by_rows) <= _CLEARLY_SHORTER * min(by_columns, by_rows):
            raise Doubt(
                f"{fs.display_path(drawn[0].file)} does not show which way its runs go: on square images, one way "
                "gives the mirror image of the other. Check the result with tfrec preview.",
                Way("down the columns, as in most of Kaggle's sets", {"rle_order": "column"}),
                Way("along the rows", {"rle_order": "row"}),
            )
        order = "row" if by_rows < by_columns else "column"
    for entry in drawn if order == "row" else ():
        entry.shapes = [
            each._replace(outline=runs._replace(by_rows=True))
            for each in entry.shapes
            if isinstance(runs := each.outline, Runs)
        ]
    return order


def _outline_lengths(entry: Entry) -> Array:
    """Returns the length of an image's outlines by columns and by rows, or zeros if it cannot tell them apart."""
    lengths = np.zeros(2)
    with suppress(BadImage, Invalid):  # the build lists it as a bad file
        size = probe(fs.read_bytes(entry.image)).size
        for shape in entry.shapes[:_SAMPLED_OBJECTS] if size[0] != size[1] else ():
            if isinstance(runs := shape.outline, Runs):
                lengths += [_outline_length(runs._replace(by_rows=by_rows), size) for by_rows in (False, True)]
    return lengths


def _outline_length(runs: Runs, size: Size) -> int:
    covered = np.pad(runs.patch(size).covered, 1)
    return sum(int(np.count_nonzero(np.diff(covered, axis=axis))) for axis in (0, 1))
