"""The options that say how to read source folders. Build and preview share them."""

from collections.abc import Callable
from typing import Any

import click

from tfrec_cli.cli.decorators import together

input_options: Callable[[Any], Any] = together(
    click.option("--masks", metavar="DIR|GLOB|NAME", help="Masks, paired by name. NAME is a folder in each split."),
    click.option("--targets", metavar="DIR|GLOB|NAME", help="Target images for image-to-image training."),
    click.option(
        "--classes",
        metavar="FILE|DATASET",
        help="Class names, ids and colours from a file or an earlier build.",
    ),
    click.option("--labels", metavar="TABLE", help="A CSV, TSV or `path label` list."),
    click.option("--path-column", metavar="NAME|N", help="The table's column of file names."),
    click.option("--label-column", metavar="NAME|N", help="The table's column of labels."),
    click.option("--label-separator", metavar="TEXT", help="What separates the labels in a cell, or `none`."),
    click.option("--mask-suffix", metavar="TEXT", help="Use the masks whose names end with this."),
    click.option(
        "--mask-values",
        type=click.Choice(["auto", "keep", "binary", "rank"]),
        help="Store values as they are, cut at half the largest, or number them from 0.",
    ),
    click.option(
        "--ignore",
        metavar="VALUE|R,G,B",
        multiple=True,
        help="A mask value that the loss should ignore. Repeatable.",
    ),
)
