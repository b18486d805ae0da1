"""Recognizes the sources that give rows. Each reader is imported only for a source that may be its own."""

from typing import Any

from tfrec_cli.dataset.files import holds_records
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.sources.command import Command
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.patterns import is_pattern
from tfrec_cli.sources.rows.objects import object_rows
from tfrec_cli.sources.rows.request import Request
from tfrec_cli.sources.rows.rows import Rows
from tfrec_cli.sources.tree import Tree

_FEW_PICTURES = 4  # fewer, beside files that hold samples, are previews


def rows_in_files(tree: Tree, inputs: Inputs, keys: Overrides, command: Command) -> Rows | None:
    """Returns None for a source of images. The rows have ROW_KEYS, since a reader applies the Overrides itself."""
    if tree.count >= _FEW_PICTURES or any(map(is_pattern, tree.sources)):
        return None
    request = Request(inputs, keys, command)
    has_records = any(map(holds_records, tree.side_files()))
    if has_records or not tree.count:  # a tree leaves out the folders that tfrec wrote
        from tfrec_cli.sources.rows.records import record_rows

        return record_rows(tree.sources, request)
    return None


def rows_in_objects(source: Any, items: Any, inputs: Inputs, keys: Overrides) -> tuple[Rows, Overrides]:
    """Returns the rows, and the names of their keys. `items` is the source once it has been peeked at."""
    return object_rows(items, inputs), keys
