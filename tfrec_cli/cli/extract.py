"""tfrec extract"""

import json
from dataclasses import asdict
from typing import Any

import click

from tfrec_cli.cli.layout_options import layout_options
from tfrec_cli.cli.progress import progress_bar
from tfrec_cli.text import plural, printable


@click.command("extract", short_help="Write records back to image files.")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("-o", "--out", metavar="DIR", default="extracted", show_default=True, help="A new or empty folder.")
@click.option("--split", metavar="NAME", help="Only this split.")
@click.option("--skip-bad", is_flag=True, help="Leave out records whose image cannot be read.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as one JSON object.")
@layout_options
def command(paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Write the images, masks, a label table and a class file, from which tfrec build makes the same samples.

    \b
    Examples:
      tfrec extract shards -o photos
      tfrec extract old.tfrecord --shape 512x512x3
    """
    from tfrec_cli.extractor.run import extract

    report = extract(paths, progress=progress_bar, **options)
    if as_json:
        click.echo(json.dumps(asdict(report), indent=1))
        return
    splits = ", ".join(f"{name} {count:,}" for name, count in report.splits.items())
    lines = [f"Extracted {plural(report.records, 'record')} ({splits}) to {report.out}: {', '.join(report.files)}"]
    if report.guessed_shape:
        lines.append(f"No shape is stored, so {report.guessed_shape} was taken from the pixels. --shape sets another.")
    if report.skipped:
        lines += [
            f"Left out {plural(len(report.skipped), 'record')}, such as:",
            *(f"  {each}" for each in report.skipped[:5]),
        ]
    for line in [*lines, f"To build from them: {report.build_command}"]:
        click.echo(printable(line))
