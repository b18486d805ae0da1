"""Turns declared options into click's."""

import json
from collections.abc import Callable, Iterable
from dataclasses import Field
from typing import Any, TypeVar

import click

from tfrec_cli.options import check_flag, distinct, flag_name, help_of, spec_of
from tfrec_cli.text import printable, warning_lines

Command = TypeVar("Command", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
paths_argument = click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(readable=False))


def out_option(default: str, text: str) -> Callable[[Command], Command]:
    return click.option("-o", "--out", default=default, show_default=True, type=click.Path(readable=False), help=text)


def with_options(*options: Field[Any], negatable: bool = False) -> Callable[[Command], Command]:
    """Adds the options to a command, which gets None for each that is not given."""

    def add(command: Command) -> Command:
        for each in reversed(distinct(options)):
            spec, name = spec_of(each), flag_name(each.name)
            if spec.check is check_flag:
                names = f"{name}/--no-{name[2:]}" if negatable or each.default else name
                command = click.option(names, is_flag=True, default=None, help=spec.help)(command)
            else:
                kind = click.Choice(spec.choices) if spec.choices else spec.parse
                settings = {"metavar": spec.metavar, "multiple": spec.repeatable, "help": help_of(each)}
                command = click.option(name, each.name, type=kind, **settings)(command)  # type: ignore[arg-type]
        return command

    return add


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, indent=1))


def echo_warnings(messages: Iterable[str]) -> None:
    for line in warning_lines(messages):
        click.echo(printable(line), err=True)
