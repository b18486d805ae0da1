"""Recognizes the sources that give rows. Each reader is imported only for a source that may be its own."""

from typing import Any

from tfrec_cli import fs
from tfrec_cli.dataset.files import holds_records
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.images.formats import extension
from tfrec_cli.sources.command import Command
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.patterns import is_pattern
from tfrec_cli.sources.rows.objects import is_hugging_face, object_rows
from tfrec_cli.sources.rows.request import Request
from tfrec_cli.sources.rows.rows import Rows
from tfrec_cli.sources.tree import Tree

_FEW_PICTURES = 4  # fewer, beside files that hold samples, are previews
_MOST_FIGURES, _TIMES_LARGER = 100, 10  # as are more, where Parquet files are this much larger than them all


def is_parquet(path: str) -> bool:
    return extension(fs.base_name(path)) == "parquet"


def rows_in_files(tree: Tree, inputs: Inputs, keys: Overrides, command: Command) -> Rows | None:
    """Returns None for a source of images. The rows have ROW_KEYS, since a reader applies the Overrides itself."""
    if tree.count >= _MOST_FIGURES or any(map(is_pattern, tree.sources)):
        return None
    request, are_few = Request(inputs, keys, command), tree.count < _FEW_PICTURES
    has_records = are_few and any(map(holds_records, tree.side_files()))
    tables = [] if has_records else list(filter(is_parquet, tree.side_files()))
    if tables and (
        are_few or sum(map(fs.file_size, tables)) > _TIMES_LARGER * sum(map(fs.file_size, tree.all_paths()))
    ):
        from tfrec_cli.sources.rows.parquet import parquet_rows

        return parquet_rows(tables, tree, request)
    if has_records or not tree.count:  # a tree leaves out the folders that tfrec wrote
        from tfrec_cli.sources.rows.records import record_rows

        return record_rows(tree.sources, request)
    return None


def rows_in_objects(source: Any, items: Any, inputs: Inputs, keys: Overrides) -> tuple[Rows, Overrides]:
    """Returns the rows, and the names of their keys. `items` is the source once it has been peeked at."""
    if is_hugging_face(source):
        from tfrec_cli.sources.rows.hugging_face import dataset_rows

        if rows := dataset_rows(source, Request(inputs, keys, Command())):
            return rows, Overrides()
    return object_rows(items, inputs), keys
