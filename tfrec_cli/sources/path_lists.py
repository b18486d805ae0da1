"""Python lists of paths, with parallel lists of labels, masks or targets."""

import os
from collections.abc import Iterable
from typing import Any

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable, class_name
from tfrec_cli.errors import OptionError
from tfrec_cli.schema.label import Label
from tfrec_cli.sources.options import Inputs, Source
from tfrec_cli.sources.samples import Sample, SourceListing
from tfrec_cli.sources.tables.labels import number_labels
from tfrec_cli.sources.tree import as_paths


def is_list(value: object) -> bool:
    return value is not None and not isinstance(value, str | os.PathLike)


def list_samples(source: Source, inputs: Inputs, classes: ClassTable | None) -> SourceListing:
    """Samples in the lists' own order."""
    paths = [fs.absolute(path) for path in as_paths(source)]
    given: dict[str, Any] = {"labels": inputs.labels, "masks": inputs.masks, "targets": inputs.targets}
    given = {name: value for name, value in given.items() if value is not None}
    if len(given) > 1:
        raise OptionError(f"a list of paths takes one of labels, masks and targets, not {' and '.join(given)}")
    ((name, values),) = given.items()
    values = values.tolist() if hasattr(values, "tolist") else list(values)
    if len(values) != len(paths) or not paths:
        raise OptionError(f"{name} must have one item for each path, but has {len(values)} for {len(paths)}")
    root = fs.common_folder(set(map(fs.parent, paths)))
    found = SourceListing(root=root, layout=f"a list of paths with {name}", samples=[], classes=classes)
    if name == "labels":
        labels = _number(values, found)
        shared = {label: {"label": label} for label in labels}
        found.samples = [Sample(path, values=shared[label]) for path, label in zip(paths, labels, strict=True)]
    else:
        found.pictures, found.classes, found.mask_classes = ("image", name[:-1]), None, classes
        others = map(fs.absolute, as_paths(values))
        found.samples = [Sample(path, values={name[:-1]: other}) for path, other in zip(paths, others, strict=True)]
    return found


def _number(values: list[Any], found: SourceListing) -> list[Label]:
    several = [isinstance(value, Iterable) and not isinstance(value, str) for value in values]
    rows = [
        [_name(label) for label in (value if many else [value])] for value, many in zip(values, several, strict=True)
    ]
    widths, names = set(map(len, rows)), {name for row in rows for name in row}
    if (
        all(several)
        and len(widths) == 1
        and names <= {"0", "1"}
        and any(len(set(row)) < len(row) or row == ["1", "0"] for row in rows)
    ):
        # One-hot or multi-hot rows, not lists of ids.
        names = set(map(str, range(widths.pop())))
        rows = [[str(id_) for id_, flag in enumerate(row) if flag == "1"] for row in rows]
        several = [len(row) != 1 for row in rows]
    found.classes, ids = number_labels(names, found.classes, "labels")
    if not any(several):
        return [ids[row[0]] for row in rows]
    found.multilabel = True
    return [tuple(sorted({ids[name] for name in row})) for row in rows]


def _name(label: Any) -> str:
    if label is None or label != label or label == "":
        raise OptionError("labels has an empty item; give each path a name or an integer")
    if isinstance(label, bool) or (isinstance(label, float) and label.is_integer()):
        label = int(label)
    return class_name(str(label))
