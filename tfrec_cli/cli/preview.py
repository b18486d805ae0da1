"""tfrec preview"""

import warnings
from dataclasses import replace
from typing import Any

import click

from tfrec_cli.augment.augment import Augment
from tfrec_cli.cli.options import TfrecCommand, echo_warnings, out_option, paths_argument, with_options
from tfrec_cli.cli.quiet import quiet_tensorflow
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.errors import TfrecWarning
from tfrec_cli.masks.options import MaskOptions
from tfrec_cli.previewer.options import PREVIEW_OPTIONS
from tfrec_cli.sources.options import Inputs
from tfrec_cli.text import plural, printable


@click.command("preview", cls=TfrecCommand)
@paths_argument
@out_option("preview.png", "The picture to write.")
@with_options(*PREVIEW_OPTIONS)
@click.option("--aug", is_flag=True, help="Use the standard augmentation. The options below override its parts.")
@with_options(*Augment.declared(), heading="Augmentation", negatable=True)
@with_options(
    *(each for each in Inputs.declared() if each.name != "only_class"),  # here it only filters
    *MaskOptions.declared("mask_values", "ignore"),
    heading="Reading images, as build does",
)
@with_options(*Overrides.declared(), heading="Reading other people's records")
def command(paths: tuple[str, ...], out: str, aug: bool, **options: Any) -> None:
    """Draw a grid of samples as training would get them.

    PATH is shards, written by anything, or images with the input options of build.
    The sheet fits one screen, unless --count or --cell asks for more.

    \b
    Examples:
      tfrec preview shards
      tfrec preview --aug shards --rotation 30 --count 8
      tfrec preview shards --cell 960 --masks-as outline --count 2
      tfrec preview images --masks masks --only-class road -o roads.png
    """
    from tfrec_cli.previewer.run import preview

    changes = {each.name: value for each in Augment.declared() if (value := options.pop(each.name)) is not None}
    augment = replace(Augment.standard() if aug else Augment(), **changes) if aug or changes else None
    given = {name: value for name, value in options.items() if value not in (None, ())}
    with quiet_tensorflow(), warnings.catch_warnings(record=True, action="always", category=TfrecWarning) as caught:
        drawn = preview(paths, out, augment=augment, **given)
    variants = f", each with {plural(drawn.variants, 'variant')}" if drawn.variants else ""
    click.echo(f"Wrote {printable(out)}: {plural(drawn.samples, 'sample')}{variants}.")
    if augment:
        click.echo(f"For training:\n  augment = tfrec.{augment!r}")
        if drawn.value_range:
            click.echo(f"  value_range = {drawn.value_range}  # pass it to tfrec.load too")
    echo_warnings(str(each.message) for each in caught)
