"""The options that build and repack share."""

from collections.abc import Callable
from typing import Any

import click

from tfrec_cli.cli.decorators import together

shard_options: Callable[[Any], Any] = together(
    click.option(
        "--shard-size",
        metavar="SIZE",
        default="200MB",
        show_default=True,
        help="Every shard stays under this.",
    ),
    click.option("--min-shards", type=int, metavar="N", default=1, help="Write at least N shards for each split."),
    click.option(
        "--compression",
        type=click.Choice(["none", "gzip"]),
        default="none",
        help="gzip helps raw pixels only.",
    ),
)
