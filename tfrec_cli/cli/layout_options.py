"""The options that say where the pictures and labels stand in other people's records."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_OPTIONS = (
    click.option("--image-key", metavar="KEY", help="The feature that holds the image.  [default: detected]"),
    click.option("--mask-key", metavar="KEY", help="The feature that holds the mask.  [default: detected]"),
    click.option("--label-key", metavar="KEY", help="The feature that holds the label.  [default: detected]"),
    click.option("--shape", metavar="HxW[xC]", help="The shape of raw pixels whose records do not store it."),
)


def layout_options(command: Command) -> Command:
    """Adds `image_key`, `mask_key`, `label_key` and `shape`, as `open_records` takes them."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
