"""tfrec repack"""

import sys
from typing import Any

import click

from tfrec_cli.cli.options import TfrecCommand, echo_json, json_option, out_option, paths_argument, with_options
from tfrec_cli.repacker.options import REPACK_OPTIONS
from tfrec_cli.spelling import command_line
from tfrec_cli.text import first_lines, human_bytes, plural, printable

_MOST_LISTED = 20


@click.command("repack", cls=TfrecCommand, short_help="Merge, reshard, reshuffle or rescue records.")
@paths_argument
@out_option("repacked", "The output folder.")
@with_options(*REPACK_OPTIONS)
@json_option
def command(paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Write the records of one or more sets into new shards, each record byte for byte as it was.

    \b
    Examples:
      tfrec repack monday tuesday -o both --shuffle
      tfrec repack huge.tfrecord --shard-size 100MB
      tfrec repack damaged --salvage -o rescued
    """
    from tfrec_cli.repacker.run import repack

    report = repack(paths, progress=sys.stderr.isatty(), **options)
    if as_json:
        echo_json(report.to_dict())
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
        lines += first_lines(list(map(str, report.damage)), _MOST_LISTED, "tfrec.json")
    elif options["salvage"]:
        lines.append("No damage was found.")
    for line in [*lines, "Next: " + command_line("inspect", [report.out])]:
        click.echo(printable(line))
