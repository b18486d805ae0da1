"""Reads Python's own objects as rows: parallel lists or arrays, and iterables of dicts."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import chain, islice, zip_longest
from typing import Any

from tfrec_cli.errors import DataError, OptionError, TfrecError
from tfrec_cli.sources.options import Inputs, is_list
from tfrec_cli.sources.rows.rows import Row, Rows

_END = object()


def peeked(source: Any) -> Any:
    """Returns the source, still whole, in a form of which `are_paths` can tell."""
    if isinstance(source, str | os.PathLike | Mapping) or is_hugging_face(source):
        return source
    if not (isinstance(source, Iterable) or hasattr(source, "__getitem__")) or isinstance(source, bytes):
        raise OptionError(f"the source must be paths, pictures or dicts, not {type(source).__name__}")
    first = list(islice(items := guarded(source), 1))
    if first and are_paths(first):
        return [*first, *items]
    return source if isinstance(source, Sized) else chain(first, items)


def is_hugging_face(source: Any) -> bool:
    """Returns whether the source is a dataset of the `datasets` package, or a dict of those. It imports nothing."""
    package = sys.modules.get("datasets")
    kinds = tuple(getattr(package, name) for name in ("Dataset", "IterableDataset") if hasattr(package, name))
    parts = list(source.values()) if isinstance(source, Mapping) else [source]
    return bool(parts) and all(isinstance(part, kinds) for part in parts)


def are_paths(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or (
        isinstance(source, list | tuple) and all(isinstance(item, str | os.PathLike) for item in source[:1])
    )


def guarded(items: Iterable[Any]) -> Iterator[Any]:
    """Yields the user's items, and names the place at which their code raises."""
    count = 0
    try:
        for item in items:
            yield item
            count += 1
    except TfrecError:
        raise
    except Exception as error:
        raise DataError(
            f"The source raised {type(error).__name__} for sample {count:,}, counted from 0: {error}. Nothing was "
            "written."
        ) from error


def object_rows(source: Any, inputs: Inputs) -> Rows:
    given = {"label": inputs.labels, "mask": inputs.masks, "target": inputs.targets, **inputs.with_}
    # A further image may also be named by its key in the dicts.
    lists = {name: value for name, value in given.items() if is_list(value)}
    if any(given[name] is not None for name in given.keys() - lists.keys() - inputs.with_.keys()):
        raise OptionError("beside a list or an array, labels, masks and targets must be lists or arrays too")
    if isinstance(source, Mapping):
        if lists or not all(map(is_list, source.values())) or "image" in source:
            raise OptionError("a dict as the source must have the samples of each split, as dicts, and no lists beside")
        rows = (row | {"split": split} for split, items in source.items() for row in _rows(items, {}))
        return Rows(rows=rows, layout="samples from Python")
    for name, values in lists.items():
        if isinstance(source, Sized) and isinstance(values, Sized) and len(values) != len(source):
            raise OptionError(f"{name}s must have one item for each image, but has {len(values)} for {len(source)}")
    layout = f"images with {' and '.join(f'{name}s' for name in lists)}" if lists else "samples"
    return Rows(rows=_rows(source, lists), layout=f"{layout} from Python")


def _rows(items: Iterable[Any], lists: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for number, (item, *values) in enumerate(zip_longest(*map(guarded, (items, *lists.values())), fillvalue=_END)):
        if any(value is _END for value in (item, *values)):
            raise OptionError(f"the images and their {' and '.join(lists)}s differ in number: one ends at {number}")
        if isinstance(item, tuple):
            raise OptionError(
                f"sample {number} is a tuple, which does not say what it holds. Give dicts, as in "
                "({'image': x, 'label': y} for x, y in pairs)"
            )
        row: Row = item if isinstance(item, Mapping) else {"image": item}
        yield {**row, **dict(zip(lists, values, strict=True))}
        if values and lists.get("label") is not None and values[0] is None:
            raise OptionError("labels has an empty item; give each image a name or an integer")
