"""Turns declared options into click's."""

import json
from collections.abc import Callable, Iterable
from dataclasses import Field
from functools import partial
from typing import Any, TypeVar

import click

from tfrec_cli.options import check_flag, distinct, help_of, hint, spec_of
from tfrec_cli.spelling import flag_name
from tfrec_cli.text import printable, warning_lines

Command = TypeVar("Command", bound=Callable[..., Any])


class GroupedOption(click.Option):
    def __init__(self, *names: Any, heading: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.heading = heading


class TfrecCommand(click.Command):
    """Lists its options under their headings, and answers an unknown option with the one that was meant."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {"Options": []}
        for each in self.get_params(ctx):
            if isinstance(each, click.Option) and (record := each.get_help_record(ctx)):
                groups.setdefault(getattr(each, "heading", "Options"), []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            unknown, names = printable(error.option_name), [each.name or "" for each in self.params]
            meant = hint(unknown.lstrip("-").replace("-", "_"), [name.removeprefix("as_") for name in names])
            raise click.UsageError(f"{ctx.command_path} has no option {unknown}{meant}", ctx) from error


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
paths_argument = click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(readable=False))


def out_option(default: str, text: str) -> Callable[[Command], Command]:
    return click.option("-o", "--out", default=default, show_default=True, type=click.Path(readable=False), help=text)


def with_options(
    *options: Field[Any], heading: str = "Options", negatable: bool = False
) -> Callable[[Command], Command]:
    """Adds the options to a command, which gets None for each that is not given."""

    option = partial(click.option, cls=GroupedOption, heading=heading)

    def add(command: Command) -> Command:
        for each in reversed(distinct(options)):
            spec, name = spec_of(each), flag_name(each.name)
            if spec.check is check_flag:
                names = f"{name}/--no-{name[2:]}" if negatable or each.default else name
                command = option(names, is_flag=True, default=None, help=spec.help)(command)
            else:
                kind = click.Choice(spec.choices) if spec.choices else spec.parse
                settings: dict[str, Any] = {"metavar": spec.metavar, "multiple": spec.repeatable, "help": help_of(each)}
                command = option(name, each.name, type=kind, **settings)(command)
        return command

    return add


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, indent=1))


def echo_warnings(messages: Iterable[str]) -> None:
    for line in warning_lines(messages):
        click.echo(printable(line), err=True)
