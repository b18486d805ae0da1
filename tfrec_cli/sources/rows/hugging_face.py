"""Reads the objects of Hugging Face's `datasets` package, without decoding their pictures."""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from tfrec_cli.errors import OptionError
from tfrec_cli.sources.rows.arrow_columns import describe_columns
from tfrec_cli.sources.rows.columnar import Part, column_rows
from tfrec_cli.sources.rows.objects import guarded
from tfrec_cli.sources.rows.request import Request
from tfrec_cli.sources.rows.rows import Row, Rows

datasets: Any = sys.modules["datasets"]  # the caller's: tfrec does not depend on it
_BATCH_ROWS = 32


def dataset_rows(source: Any, request: Request) -> Rows | None:
    """Returns None for a stream that does not declare its features, which is an iterable of dicts like any other."""
    splits = source if isinstance(source, Mapping) else {_own_split(source): source}
    if any(dataset.features is None for dataset in splits.values()):
        return None
    return column_rows(
        [_part(split, each) for split, each in splits.items()], request, "rows of a Hugging Face dataset"
    )


def _own_split(dataset: Any) -> str | None:
    """Returns the split that a dataset was loaded as: `test` for `test[:10%]`, and none for `train+test`."""
    names = {part.partition("[")[0] for part in str(dataset.split or "").split("+")}
    return names.pop() or None if len(names) == 1 else None


def _part(split: Any, dataset: Any) -> Part:
    is_stream = isinstance(dataset, datasets.IterableDataset)
    if not is_stream and dataset.format["type"] == "custom":
        raise OptionError(
            "the dataset has a transform, and tfrec reads what is stored. Apply it with map, or pass "
            "dataset.with_format(None)"
        )
    columns, name = describe_columns(dataset.features.arrow_schema), split and str(split)
    read = partial(_read_stream if is_stream else _read_table, dataset)
    return Part(f"the split {name}", name, columns, 0 if is_stream else len(dataset), read)


def _read_table(dataset: Any, names: list[str]) -> Iterator[Row]:
    for table in dataset.with_format("arrow", columns=names).iter(_BATCH_ROWS):
        yield from table.to_pylist()


def _read_stream(dataset: Any, names: list[str]) -> Iterator[Row]:
    for name, feature in dataset.features.items():
        if isinstance(feature, datasets.Image):
            dataset = dataset.cast_column(name, datasets.Image(decode=False))
    return guarded(dataset.with_format(None))
