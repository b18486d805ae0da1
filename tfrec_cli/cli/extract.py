"""tfrec extract"""

import sys
from dataclasses import asdict
from typing import Any

import click

from tfrec_cli.cli.options import TfrecCommand, echo_json, json_option, out_option, paths_argument, with_options
from tfrec_cli.extractor.options import EXTRACT_OPTIONS
from tfrec_cli.text import first_lines, plural, printable


@click.command("extract", cls=TfrecCommand, short_help="Write records back to image files.")
@paths_argument
@out_option("extracted", "A new or empty folder.")
@with_options(*EXTRACT_OPTIONS)
@json_option
def command(paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Write the images, masks, a label table and a class file, from which tfrec build makes the same samples.

    \b
    Examples:
      tfrec extract shards -o photos
      tfrec extract old.tfrecord --shape 512x512x3
    """
    from tfrec_cli.extractor.run import extract

    report = extract(paths, progress=sys.stderr.isatty(), **options)
    if as_json:
        echo_json(asdict(report))
        return
    splits = ", ".join(f"{name} {count:,}" for name, count in report.splits.items())
    lines = [f"Extracted {plural(report.records, 'record')} ({splits}) to {report.out}: {', '.join(report.files)}"]
    if report.guessed_shape:
        lines.append(f"No shape is stored, so {report.guessed_shape} was taken from the pixels. --shape sets another.")
    if report.skipped:
        lines += [f"Left out {plural(len(report.skipped), 'record')}:", *first_lines(report.skipped, 5)]
    for line in [*lines, f"To build from them: {report.build_command}"]:
        click.echo(printable(line))
