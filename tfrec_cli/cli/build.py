"""tfrec build"""

import json
from typing import Any

import click

from tfrec_cli.cli.input_options import input_options
from tfrec_cli.cli.progress import progress_bar
from tfrec_cli.cli.shard_options import shard_options
from tfrec_cli.progress import no_progress


@click.command("build")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...", type=click.Path(readable=False))
@click.option("-o", "--out", default="shards", show_default=True, type=click.Path(), help="The folder or URL to write.")
@input_options
@click.option(
    "--encoding",
    type=click.Choice(["auto", "png", "raw", "jpeg"]),
    help="auto keeps JPEG and PNG files as they are.",
)
@click.option("--quality", type=int, metavar="N", help="Of JPEGs that are written anew.  [default: 95]")
@click.option(
    "--channels",
    type=int,
    metavar="N",
    help="1 grey, 3 RGB, 4 RGBA.  [default: what the files have, without alpha]",
)
@click.option("--resize", metavar="HxW", help="Store every picture at this size.")
@click.option(
    "--fit",
    type=click.Choice(["stretch", "crop", "pad"]),
    help="How --resize treats other shapes.  [default: stretch]",
)
@click.option("--max-side", type=int, metavar="N", help="Shrink pictures whose longer side is above N.")
@click.option("--tile", metavar="HxW", help="Cut pictures into tiles that cover every pixel.")
@click.option("--overlap", type=int, metavar="N", help="Pixels that neighbouring tiles share.")
@click.option("--mask-fill", type=int, metavar="N", help="The mask value for padding.  [default: the ignore value]")
@click.option("--split-ratio", metavar="train=0.8,val=0.2", help="Divide the training data, class by class.")
@click.option("--group-by", metavar="REGEX", help="Files whose paths give the same match stay in one split.")
@click.option("--seed", type=int, metavar="N", help="For the shuffle and the splits.  [default: 0]")
@click.option("--no-shuffle", "shuffle", flag_value=False, default=True, help="Write in path order.")
@shard_options
@click.option(
    "--layout",
    type=click.Choice(["default", "tf-models"]),
    help="tf-models writes the keys of Model Garden and DeepLab.",
)
@click.option("--skip-bad", is_flag=True, help="Leave bad files out and record why.")
@click.option("--overwrite", is_flag=True, help="Replace the dataset in the output folder.")
@click.option("--dry-run", is_flag=True, help="Check everything and show the plan; write no shards.")
@click.option("--list", metavar="FILE", type=click.Path(), help="Also write the path list, which --labels reads back.")
@click.option("--workers", type=int, metavar="N", help="[default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@click.option("-q", "--quiet", is_flag=True, help="Print no progress and no summary.")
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
        click.echo(json.dumps(report.to_dict(), indent=1))
    elif not quiet:
        click.echo(build_summary(report))
