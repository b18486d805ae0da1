"""Writes options.md from the commands' own help: `python docs/make_options.py`."""

from pathlib import Path

import click

from tfrec_cli.cli.main import COMMANDS, main

PAGE = Path(__file__).with_name("options.md")

OPENING = """# Options

Every command explains itself with `--help`, and `make docs` copies that text here. In Python each option is a keyword:
`--split-ratio` is `split_ratio=`.

| Exit code | Meaning |
|---|---|
| 0 | fine |
| 1 | bad or ambiguous data, or failed I/O; `tfrec.DataError` in Python |
| 2 | a wrong option; `tfrec.OptionError` in Python |
| 130 | interrupted |

Results go to stdout, and errors to stderr. Progress bars go to stderr too, but only if it is a terminal.

## Shell completion

| Shell | Line | Goes in |
|---|---|---|
| bash | `eval "$(_TFREC_COMPLETE=bash_source tfrec)"` | `~/.bashrc` |
| zsh | `eval "$(_TFREC_COMPLETE=zsh_source tfrec)"` | `~/.zshrc` |
| fish | `_TFREC_COMPLETE=fish_source tfrec \\| source` | `~/.config/fish/completions/tfrec.fish` |
"""


def page() -> str:
    top = click.Context(main, info_name="tfrec", terminal_width=110, **main.context_settings)
    sections = [OPENING]
    for name in COMMANDS:
        command = main.get_command(top, name)
        text = command.get_help(click.Context(command, top, name))
        sections.append(f"## tfrec {name}\n\n```text\n{text}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
