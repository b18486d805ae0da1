from typing import NamedTuple

import pytest

import tfrec_cli as tfrec
from tfrec_cli.previewer import sheet


class Drawn(NamedTuple):
    groups: list
    across: int
    legend: list
    note: str

    @property
    def pictures(self):
        return [picture for group in self.groups for picture in group.pictures]

    @property
    def captions(self):
        return [group.caption for group in self.groups]


@pytest.fixture
def drawn(monkeypatch):
    """Runs a preview, and gives what went into its grid."""
    calls, draw_grid = [], sheet.draw_grid
    monkeypatch.setattr(sheet, "draw_grid", lambda *parts: calls.append(Drawn(*parts)) or draw_grid(*parts))
    return lambda source, **options: tfrec.preview(source, None, **options) and calls.pop()
