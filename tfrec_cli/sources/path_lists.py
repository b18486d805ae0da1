"""Reads Python lists of paths, with parallel lists of labels, masks or targets."""

import os
from collections.abc import Iterable
from functools import cache
from typing import Any

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable, class_name
from tfrec_cli.csv_text import FLOAT32_MAX
from tfrec_cli.errors import OptionError
from tfrec_cli.options import check_number
from tfrec_cli.sources.options import Inputs, Source
from tfrec_cli.sources.samples import Sample, SourceListing
from tfrec_cli.sources.tree import as_paths


def is_list(value: object) -> bool:
    return value is not None and not isinstance(value, str | os.PathLike)


def list_samples(source: Source, inputs: Inputs) -> SourceListing:
    """Returns the samples in the lists' own order."""
    paths = [fs.absolute(path) for path in as_paths(source)]
    given: dict[str, Any] = {"label": inputs.labels, "mask": inputs.masks, "target": inputs.targets, **inputs.with_}
    if inputs.columns:
        raise OptionError("columns needs a table, and cannot go with lists")
    given = {name: value for name, value in given.items() if value is not None}
    if not all(map(is_list, given.values())):
        raise OptionError("with a list of labels, masks or targets, the others must be lists too")
    columns = {name: list(values) for name, values in given.items()}
    for name, values in columns.items():
        if len(values) != len(paths) or not paths:
            raise OptionError(f"{name}s must have one item for each path, but has {len(values)} for {len(paths)}")
    root = fs.common_folder(set(map(fs.parent, paths)))
    listing = SourceListing(root=root, layout=f"a list of paths with {' and '.join(f'{name}s' for name in given)}")
    listing.pictures += tuple(name for name in columns if name in ("mask", "target"))
    listing.further = tuple(inputs.with_)
    for name in listing.all_pictures[1:]:
        columns[name] = list(map(fs.absolute, as_paths(columns[name])))
    if inputs.task == "regression" and "label" in columns:
        columns |= _answers(columns.pop("label"), listing)
    elif "label" in columns:
        columns["label"] = _names(columns["label"], listing)
    as_values = cache(lambda row: dict(zip(columns, row, strict=True)))
    listing.samples = [
        Sample(path, "", as_values(row)) for path, row in zip(paths, zip(*columns.values(), strict=True), strict=True)
    ]
    return listing


def _answers(values: list[Any], listing: SourceListing) -> dict[str, list[Any]]:
    rows = [list(value) if isinstance(value, Iterable) else [value] for value in values]
    if len(set(map(len, rows))) > 1:
        raise OptionError("for regression, labels must have as many numbers for each path")
    listing.answers = tuple(f"answer_{n}" for n in range(len(rows[0]))) if len(rows[0]) > 1 else ("answer",)
    numbers = (
        [check_number("each label", row[n], -FLOAT32_MAX, FLOAT32_MAX) for row in rows] for n in range(len(rows[0]))
    )
    return dict(zip(listing.answers, numbers, strict=True))


def _names(values: list[Any], listing: SourceListing) -> list[tuple[str, ...]]:
    several = [isinstance(value, Iterable) and not isinstance(value, str) for value in values]
    rows = [tuple(map(_name, value if many else [value])) for value, many in zip(values, several, strict=True)]
    widths, names = set(map(len, rows)), {name for row in rows for name in row}
    is_hot = len(widths) == 1 and names <= {"0", "1"} and any(len(set(r)) < len(r) or r == ("1", "0") for r in rows)
    if all(several) and is_hot:  # one-hot or multi-hot rows, not lists of ids
        listing.classes = ClassTable(names=tuple(map(str, range(widths.pop()))))
        rows = [tuple(str(id_) for id_, flag in enumerate(row) if flag == "1") for row in rows]
    listing.labelled, listing.multilabel, listing.label_column = True, any(len(row) != 1 for row in rows), "labels"
    return rows


def _name(label: Any) -> str:
    if label is None or label != label or label == "":
        raise OptionError("labels has an empty item; give each path a name or an integer")
    if isinstance(label, bool) or (isinstance(label, float) and label.is_integer()):
        label = int(label)
    return class_name(str(label))
