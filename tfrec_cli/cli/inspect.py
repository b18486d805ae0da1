"""tfrec inspect"""

import os
import shutil
import sys
from contextlib import ExitStack
from typing import Any

import click

from tfrec_cli.cli.options import TfrecCommand, echo_json, json_option, paths_argument, with_options
from tfrec_cli.inspector.options import INSPECT_OPTIONS
from tfrec_cli.text import printable


@click.command("inspect", cls=TfrecCommand, short_help="Verify records and show what they hold.")
@paths_argument
@with_options(*INSPECT_OPTIONS)
@json_option
def command(paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Verify every checksum, and show the schema, sizes, class balance and what could spoil training.

    Each PATH is a folder, a file or a quoted glob, written by tfrec or by anything else. Damage gives exit
    code 1.

    \b
    Examples:
      tfrec inspect shards
      tfrec inspect "data/train-*" --records 2
      tfrec inspect shards --html report.html
      tfrec inspect old.tfrecord --code > read_old.py
    """
    from tfrec_cli.inspector.run import inspect
    from tfrec_cli.inspector.terminal import report_text

    with ExitStack() as stack:
        if options["deep"]:
            from tfrec_cli.cli.quiet import quiet_tensorflow

            stack.enter_context(quiet_tensorflow())
        report = inspect(paths, progress=sys.stderr.isatty(), **options)
    if as_json:
        echo_json(report.to_dict())
    elif report.code:
        click.echo(report.code, nl=False)
        for note in [*(warning.message for warning in report.warnings), *map(str, report.problems)]:
            click.echo(printable(note), err=True)
    else:
        width = min(shutil.get_terminal_size((110, 24)).columns, 120)
        click.echo(report_text(report, width, colour=not os.environ.get("NO_COLOR")))
    if options["html"]:
        click.echo(f"Wrote {printable(options['html'])}", err=True)
    if not report.ok:
        raise SystemExit(1)
