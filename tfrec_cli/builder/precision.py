"""Refuses columns and answers whose numbers float32, the only float of a record, cannot tell apart."""

import math

import numpy as np

from tfrec_cli.csv_text import AS_FLOAT, AS_TEXT, heading, list_item
from tfrec_cli.dataset.layouts import column_title
from tfrec_cli.errors import DataError, Way
from tfrec_cli.images.header import Array
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.spelling import option_name
from tfrec_cli.text import printable

_MOST_MERGED_SHARE = 0.01  # of a column's distinct values


def check_precision(listing: SourceListing, inputs: Inputs) -> None:
    """Raises for the first column or answer in which float32 merges too many numbers."""
    for name in (*listing.answers, *(name for name, kind in listing.columns.items() if kind == "float")):
        numbers = np.unique([sample.values.get(name, math.nan) for sample in listing.samples])
        if _merges(numbers := numbers[~np.isnan(numbers)]):
            raise _too_fine(name, numbers, listing, inputs)


def _merges(distinct: Array) -> bool:
    return len(np.unique(distinct.astype(np.float32))) < (1 - _MOST_MERGED_SHARE) * len(distinct)


def _too_fine(name: str, numbers: Array, listing: SourceListing, inputs: Inputs) -> DataError:
    title, from_table, offset = column_title(name), bool(listing.command.sources), math.floor(numbers[0])
    where = f"the column {printable(title)} ({listing.layout})" if from_table else option_name("labels")
    cause = (
        f"Records hold float32, which would leave {len(np.unique(numbers.astype(np.float32))):,} of the "
        f"{len(numbers):,} different numbers in {where}."
    )
    if not _merges(numbers - offset):
        cause += f" Subtracting {offset} from them all keeps them apart."
    if not from_table:
        return DataError(f"{cause} To accept the rounding, pass them as float32.")
    others = [list_item(item) for item in inputs.columns if heading(item) != heading(title)]

    exact, rounded = ({"columns": [*others, list_item(title + ending)]} for ending in (AS_TEXT, AS_FLOAT))
    if name in listing.answers:
        return listing.stop(
            cause, [Way("rounded", rounded | {"label_column": list(map(column_title, listing.answers))})]
        )
    return listing.stop(cause, [Way("every digit, as text", exact), Way("rounded", rounded)])
