"""The `tfrec` command: finds the subcommand, and turns errors into messages and exit codes."""

import gc
import io
import logging
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from tfrec_cli.errors import OptionError, TfrecError
from tfrec_cli.spelling import Caller, called_by
from tfrec_cli.text import printable

COMMANDS = ("build", "inspect", "preview", "extract", "repack")


class Commands(click.Group):
    """Imports only the command that runs. Each is the `command` of the module with its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"tfrec_cli.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name may not fit the terminal's encoding
            sys.stdout.reconfigure(errors="backslashreplace")
        gc.set_threshold(50_000)  # the default would search our long lists for cycles over and over
        logging.disable()  # codecs log flaws that they ignore, and Dask logs tracebacks to a handler of its own
        logging.captureWarnings(True)
        try:
            with called_by(Caller(None)):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except OptionError as error:
            _fail(str(error), 2)
        except TfrecError as error:
            _fail(str(error), 1)
        except OSError as error:
            where = f"{printable(str(error.filename))}: " if error.filename else ""
            _fail(f"{where}{error.strerror or error}. Check the path, its permissions and free space.", 1)
        except MemoryError:
            _fail("out of memory. Free some, or work on smaller pictures.", 1)
        except KeyboardInterrupt:
            _fail("interrupted.", 130)


def _fail(message: str, code: int) -> NoReturn:
    click.echo("Error: " + "\n".join(map(printable, message.split("\n"))), err=True)
    raise SystemExit(code)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tfrec-cli", prog_name="tfrec")
def main() -> None:
    """Build, inspect and preview TFRecord image datasets.

    \b
    Example:
      tfrec build photos -o shards
      tfrec inspect shards
      tfrec preview --aug shards
    """
