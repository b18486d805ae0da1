"""tfrec preview"""

from typing import Any

import click

from tfrec_cli.cli.augment_options import Numbers, augment_options, pop_augment
from tfrec_cli.cli.input_options import input_options
from tfrec_cli.cli.layout_options import layout_options
from tfrec_cli.cli.quiet import quiet_tensorflow
from tfrec_cli.text import plural, printable


@click.command("preview")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("-o", "--out", default="preview.png", metavar="FILE", show_default=True, help="The picture to write.")
@click.option("--count", default=16, metavar="N", show_default=True, help="How many samples to show.")
@click.option("--variants", type=int, metavar="N", help="Augmented forms beside each sample.  [default: 4]")
@click.option("--size", type=Numbers(), metavar="HxW", help="Resize first, as load's size does.")
@click.option("--value-range", type=Numbers(), metavar="LOW,HIGH", help="The stored values of black and white.")
@click.option("--split", metavar="NAME", help="Show only this split.")
@click.option("--only-class", metavar="NAME", help="Show only samples that have this class, by name or id.")
@click.option("--seed", default=0, metavar="N", show_default=True, help="Chooses the samples and their variants.")
@augment_options
@input_options
@layout_options
def command(paths: tuple[str, ...], out: str, **options: Any) -> None:
    """Draw a grid of samples as training would get them.

    PATH is shards, written by anything, or images with the input options of build.
    Masks are shown as overlays, and boxes on unaugmented samples.

    \b
    Examples:
      tfrec preview shards
      tfrec preview --aug shards --rotation 30 --count 8
      tfrec preview images --masks masks --only-class road -o roads.png
    """
    from tfrec_cli.previewer.run import preview

    augment = pop_augment(options)
    given = {name: value for name, value in options.items() if value not in (None, ())}
    with quiet_tensorflow():
        drawn = preview(paths, out, augment=augment, **given)
    variants = f", each with {plural(drawn.variants, 'variant')}" if drawn.variants else ""
    click.echo(f"Wrote {printable(out)}: {plural(drawn.samples, 'sample')}{variants}.")
    if augment:
        click.echo(f"For training:\n  augment = tfrec.{augment!r}")
        if drawn.value_range:
            click.echo(f"  value_range = {drawn.value_range}  # pass it to tfrec.load too")
