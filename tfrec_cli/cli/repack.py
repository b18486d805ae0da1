"""tfrec repack"""

import json
import shlex
from typing import Any

import click

from tfrec_cli.cli.progress import progress_bar
from tfrec_cli.cli.shard_options import shard_options
from tfrec_cli.text import human_bytes, plural, printable

_MOST_LISTED = 20


@click.command("repack", short_help="Merge, reshard, reshuffle or rescue records.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("-o", "--out", metavar="DIR", default="repacked", show_default=True, help="The output folder.")
@click.option("--split", metavar="NAME", help="Only this split.")
@shard_options
@click.option("--shuffle", is_flag=True, help="Shuffle each split as a whole. Otherwise the order is kept.")
@click.option("--seed", type=int, default=0, show_default=True, help="Of the shuffle.")
@click.option("--salvage", is_flag=True, help="Keep the intact records of damaged files.")
@click.option("--overwrite", is_flag=True, help="Replace the dataset in the output folder.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as one JSON object.")
def command(paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Write the records of one or more sets into new shards, each record byte for byte as it was.

    \b
    Examples:
      tfrec repack monday tuesday -o both --shuffle
      tfrec repack huge.tfrecord --shard-size 100MB
      tfrec repack damaged --salvage -o rescued
    """
    from tfrec_cli.repacker.run import repack

    report = repack(paths, progress=progress_bar, **options)
    if as_json:
        click.echo(json.dumps(report.to_dict(), indent=1))
        return
    lines = [f"Wrote {plural(report.records, 'record')} to {report.out}"]
    for name, split in report.manifest.splits.items():
        lines.append(
            f"  {name}: {plural(split.records, 'record')}, "
            f"{human_bytes(split.bytes)} in {plural(len(split.shards), 'shard')}"
        )
    if report.damage:
        count = plural(report.lost_records, "record")
        lines.append(
            f"Lost {count}:"
            if report.lost_is_exact
            else f"Lost {count} or more; with no manifest, the count is not known:"
        )
        lines += [f"  {each}" for each in report.damage[:_MOST_LISTED]]
        lines += ["  and more, which tfrec.json lists"] * (len(report.damage) > _MOST_LISTED)
    elif options["salvage"]:
        lines.append("No damage was found.")
    for line in [*lines, f"Next: tfrec inspect {shlex.quote(report.out)}"]:
        click.echo(printable(line))
