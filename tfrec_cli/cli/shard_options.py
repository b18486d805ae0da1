"""The options that build and repack share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator that adds these options in this order."""

    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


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
