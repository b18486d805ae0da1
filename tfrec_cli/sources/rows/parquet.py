"""Reads Parquet files with pictures in a column, a few rows at a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import unquote

from tfrec_cli import fs
from tfrec_cli.dataset.splits import splits_of
from tfrec_cli.errors import DataError, TfrecError, Way, missing_extra
from tfrec_cli.sources.rows.request import Request
from tfrec_cli.sources.rows.rows import Row, Rows
from tfrec_cli.sources.tree import Tree
from tfrec_cli.text import printable

try:
    import pyarrow
    import pyarrow.parquet
except ImportError as error:
    raise missing_extra("Reading Parquet", "parquet") from error

from tfrec_cli.sources.rows.arrow_columns import Column, describe_columns
from tfrec_cli.sources.rows.column_roles import picture_columns
from tfrec_cli.sources.rows.columnar import Part, column_rows

_HUB_NAME = re.compile(r"(\w+)-\d{5}-of-\d{5}.*")  # starts with the split, whatever that is called
_BATCH_BYTES, _MOST_BATCH_ROWS = 1 << 21, 1024
_BUFFER_BYTES = 1 << 20


def parquet_rows(paths: Sequence[str], tree: Tree, request: Request) -> Rows | None:
    """Returns None for tables without pictures that lie beside images. Beside others, such files are passed over."""
    parts = {path: _part(path, tree.root) for path in paths}
    pictured = {path: part for path, part in parts.items() if picture_columns(part.columns)}
    if tree.count and not pictured:
        return None
    parts = pictured or parts
    splits = dict(zip(parts, _splits(list(parts), tree.sources), strict=True))
    _refuse_variants(splits, tree, request)
    named = [part._replace(split=splits[path]) for path, part in parts.items()]
    rows = column_rows(named, request, f"Parquet rows of {tree.shown() if named[1:] else named[0].name}")
    unused = [f"{fs.display_path(path)} has no pictures, and is not read." for path in paths if path not in parts]
    return replace(rows, inputs=paths, warnings=unused)


def _splits(paths: list[str], sources: Sequence[str]) -> list[str | None]:
    splits = splits_of(paths, sources)
    if not any(splits):
        return splits
    starts, by_folder = [_HUB_NAME.fullmatch(fs.base_name(path)) for path in paths], defaultdict[str, set[str]](set)
    for path, start in zip(paths, starts, strict=True):
        by_folder[fs.parent(path)].update([start[1]] if start else ())
    return [
        start[1] if start and len(by_folder[fs.parent(path)]) > 1 else split or "other"
        for path, start, split in zip(paths, starts, splits, strict=True)
    ]


def _refuse_variants(splits: Mapping[str, str | None], tree: Tree, request: Request) -> None:
    """Raises if one source has the same split in several folders, as a repository has for each configuration."""
    homes = {(fs.parent(path), split) for path, split in splits.items() if _HUB_NAME.fullmatch(fs.base_name(path))}
    counts = Counter(split for _, split in homes)
    folders = sorted({fs.display_path(folder) for folder, split in homes if split and counts[split] > 1})
    if folders and len(tree.sources) == 1 and fs.is_dir(tree.sources[0]):
        ways = [Way(folder, sources=(folder,)) for folder in folders[:4]] + [Way("all as one", sources=tuple(folders))]
        cause = f"{tree.shown()} holds several datasets, which may be variants of the same pictures."
        raise request.stop(cause, ((way, "") for way in ways), 0)


def _part(path: str, root: str) -> Part:
    """Describes a file. Folders named `column=value` give columns too, as partitioned tables have them."""
    folders = (name.partition("=") for name in fs.relative(path, root).split("/")[:-1])
    with _opened(path) as file:
        columns, size = describe_columns(file.schema_arrow), file.metadata.num_rows
    constants = {name: unquote(value) for name, equals, value in folders if equals and name not in columns}
    columns |= dict.fromkeys(constants, Column("text"))
    return Part(fs.display_path(path), None, columns, size, partial(_read, path, constants), fs.parent(path))


def _read(path: str, constants: dict[str, str], names: list[str]) -> Iterator[Row]:
    with _opened(path) as file:
        for group in range(file.num_row_groups):
            stored = file.metadata.row_group(group)
            size = min(_MOST_BATCH_ROWS, 1 + _BATCH_BYTES * stored.num_rows // max(stored.total_byte_size, 1))
            columns = [name for name in names if name not in constants]
            for batch in file.iter_batches(size, [group], columns, use_threads=False):
                yield from (row | constants for row in batch.to_pylist())


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    """Yields a ParquetFile that holds only a page of each column in memory, and names it in any failure."""
    with fs.open_file(path) as file:
        try:
            yield pyarrow.parquet.ParquetFile(
                file, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
            )
        except TfrecError:
            raise
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            reason = printable(" ".join(str(error).split()).rstrip("."))
            raise DataError(f"{fs.display_path(path)} cannot be read as Parquet: {reason}. Fetch it again.") from error
