"""Recognizes the sources that give rows."""

from collections.abc import Callable, Sequence
from typing import Any

from tfrec_cli.dataset.options import Overrides
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.rows.objects import object_rows
from tfrec_cli.sources.rows.rows import Rows
from tfrec_cli.sources.tree import Tree

_FEW_PICTURES = 4  # fewer, beside files that hold samples, are previews

# Each returns None for a source of another kind. The rows have ROW_KEYS, so a reader applies the Overrides itself.
FILE_READERS: Sequence[Callable[[Tree, Inputs, Overrides], Rows | None]] = ()
OBJECT_READERS: Sequence[Callable[[Any, Inputs, Overrides], Rows | None]] = ()


def rows_in_files(tree: Tree, inputs: Inputs, keys: Overrides) -> Rows | None:
    readers = FILE_READERS if tree.count < _FEW_PICTURES else ()
    return next(filter(None, (read(tree, inputs, keys) for read in readers)), None)


def rows_in_objects(source: Any, items: Any, inputs: Inputs, keys: Overrides) -> tuple[Rows, Overrides]:
    """Returns the rows, and the names of their keys. `items` is the source once it has been peeked at."""
    found = next(filter(None, (read(source, inputs, keys) for read in OBJECT_READERS)), None)
    return (found, Overrides()) if found else (object_rows(items, inputs), keys)
