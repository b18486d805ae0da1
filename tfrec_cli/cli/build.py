"""tfrec build"""

from typing import Any

import click

from tfrec_cli.builder.options import BUILD_OPTIONS
from tfrec_cli.cli.options import echo_json, echo_warnings, json_option, out_option, with_options
from tfrec_cli.cli.progress import progress_bar
from tfrec_cli.progress import no_progress


@click.command("build")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...", type=click.Path(readable=False))
@out_option("shards", "The folder or URL to write.")
@with_options(*BUILD_OPTIONS)
@json_option
@click.option("-q", "--quiet", is_flag=True, help="Print nothing but warnings.")
def command(sources: tuple[str, ...], out: str, as_json: bool, quiet: bool, **options: Any) -> None:
    """Turn images, with their labels, masks or targets, into TFRecord shards.

    Each SOURCE is a folder, a file or a quoted glob. Splits, classes, masks and label tables are found by
    themselves where there is only one way to read them.

    \b
    Examples:
      tfrec build photos -o shards --split-ratio train=0.8,val=0.2
      tfrec build data/images --masks data/masks --encoding raw
    """
    from tfrec_cli.builder.run import build
    from tfrec_cli.builder.summary import build_summary

    report = build(sources, out, progress=no_progress if quiet else progress_bar, **options)
    if as_json:
        echo_json(report.to_dict())
    elif not quiet:
        click.echo(build_summary(report))
    else:
        echo_warnings(report.warnings)
