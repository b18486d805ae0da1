"""Each option is declared once, and reaches the command line and Python alike."""

import inspect
import keyword
import pydoc
import re

import pytest

import tfrec_cli as tfrec


@pytest.mark.parametrize("command", ["build", "inspect", "extract", "repack", "preview"])
def test_each_option_of_a_command_is_a_documented_keyword(cli, command):
    function = getattr(tfrec, command)
    flags = {name.replace("-", "_") for name in re.findall(r"^  --([a-z-]+)", cli(command, "-h").stdout, re.M)}
    flags = {name + "_" if keyword.iskeyword(name) else name for name in flags}
    flags -= {"json", *(["aug", *inspect.signature(tfrec.Augment).parameters] if command == "preview" else [])}
    assert len(flags) > 5 and flags <= inspect.signature(function).parameters.keys()
    assert [name for name in flags if f"    {name}: " not in pydoc.render_doc(function)] == []


def test_help_shows_defaults():
    assert inspect.signature(tfrec.build).parameters["shard_size"].default == "200MB"
    assert inspect.signature(tfrec.load).parameters["normalize"].default == "unit"
    assert "rotation: Rotate by" in tfrec.Augment.__doc__
