"""tfrec build"""

import sys
from typing import Any

import click

from tfrec_cli.builder.options import Ordering, PixelOptions, RunOptions
from tfrec_cli.cli.options import TfrecCommand, echo_json, echo_warnings, json_option, out_option, with_options
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.errors import DataError
from tfrec_cli.masks.options import MaskOptions
from tfrec_cli.sources.options import Inputs
from tfrec_cli.writer.options import Sharding


@click.command("build", cls=TfrecCommand)
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...", type=click.Path(readable=False))
@out_option("shards", "The folder or URL to write.")
@with_options(*RunOptions.declared("overwrite", "dry_run", "skip_bad", "list"))
@with_options(*Inputs.declared(), heading="Finding labels, masks and boxes")
@with_options(*Overrides.declared(), heading="Reading records and Parquet")
@with_options(*Ordering.declared(), heading="Splits and order")
@with_options(*PixelOptions.declared(), heading="Storing pictures")
@with_options(*MaskOptions.declared(), heading="What mask values mean")
@with_options(*Sharding.declared(), heading="Shards")
@with_options(*RunOptions.declared("workers", "scheduler"), heading="Cores and clusters")
@json_option
@click.option("-q", "--quiet", is_flag=True, help="Print nothing but warnings.")
def command(sources: tuple[str, ...], out: str, as_json: bool, quiet: bool, **options: Any) -> None:
    """Turn images, with their labels, masks, boxes or targets, into TFRecord shards.

    Each SOURCE is a folder, a file, a zip or tar, a quoted glob or a pattern. Splits, classes, masks and label
    tables are found by themselves where there is only one way to read them.

    \b
    Examples:
      tfrec build photos -o shards --split-ratio train=0.8,val=0.2
      tfrec build data/images --masks data/masks --encoding raw
    """
    from tfrec_cli.builder.run import build
    from tfrec_cli.builder.summary import build_summary

    try:
        report = build(sources, out, progress=sys.stderr.isatty() and not quiet, **options)
    except DataError as error:
        if as_json:
            echo_json({"error": str(error), "offers": [offer._asdict() for offer in error.offers]})
        raise
    if as_json:
        echo_json(report.to_dict())
    elif not quiet:
        click.echo(build_summary(report))
    else:
        echo_warnings(report.warnings)
