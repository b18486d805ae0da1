"""Lays samples out on a sheet, by default on one that fits a screen."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from PIL import Image

from tfrec_cli.draw.cell import PANEL_GAP, LegendEntry, Scene, draw_scene
from tfrec_cli.draw.colours import ClassColours
from tfrec_cli.draw.grid import GAP, LINE, Caption, Group, draw_grid, group_width
from tfrec_cli.errors import OptionError
from tfrec_cli.images.header import Size
from tfrec_cli.previewer.options import MOST_CELLS, SheetOptions
from tfrec_cli.spelling import option_name

SCREEN_HEIGHT, SCREEN_WIDTH = 960, 1800
_CELL, _CELL_WITH_VARIANTS, _LEAST_CELL = 224, 168, 64
_TINY, _TINY_CELL, _TINY_CELL_WITH_VARIANTS = 64, 96, 64  # pictures of up to this side get smaller cells
_LEAST_SAMPLES = 2  # however large the cells are
_MOST_PIXELS = 400_000_000  # of a sheet
_MOST_IN_LEGEND = 150


class Shown(NamedTuple):
    """A sample, and its variants after it."""

    scenes: Sequence[Scene]
    caption: Caption


class Layout(NamedTuple):
    cell: int
    samples: int  # to draw. By default those that turn out not to fit are left out


def plan_layout(options: SheetOptions, size: Size, panels: int, variants: int) -> Layout:
    """Takes the usual size of the images, and how many pictures stand side by side in a cell."""
    cells, is_tiny = 1 + variants, max(size) <= _TINY
    usual = (_TINY_CELL_WITH_VARIANTS, _CELL_WITH_VARIANTS) if variants else (_TINY_CELL, _CELL)
    widest = (SCREEN_WIDTH - 2 * GAP) // (cells * panels) - 2 * PANEL_GAP
    cell = options.cell or max(_LEAST_CELL, min(usual[not is_tiny], widest))
    height, width = (math.ceil(cell * side / max(size)) for side in size)
    across = _across(panels * (width + PANEL_GAP) - PANEL_GAP, cells)
    count = options.count or max(
        _LEAST_SAMPLES, min(across * (SCREEN_HEIGHT // (height + LINE + GAP)), MOST_CELLS // cells)
    )
    if count * cells > MOST_CELLS or count * cells * panels * height * width > _MOST_PIXELS:
        raise OptionError(
            f"a preview holds at most {MOST_CELLS:,} pictures, and {_MOST_PIXELS:,} pixels. "
            f"Lower {option_name('count')}, {option_name('variants')} or {option_name('cell')}."
        )
    return Layout(cell, count)


def _across(cell_width: int, cells: int) -> int:
    return max(1, SCREEN_WIDTH // group_width(cell_width, cells))


def draw_sheet(
    samples: Iterable[Shown], options: SheetOptions, cell: int, classes: ClassColours
) -> tuple[Image.Image, int]:
    """Returns the sheet, and how many samples it shows."""
    groups, entries = [], []
    for scenes, caption in samples:
        pictures, legends = zip(*(draw_scene(scene, cell, options.masks_as, classes) for scene in scenes), strict=True)
        groups.append(Group(pictures, caption))
        entries.append(set[LegendEntry]().union(*legends))
    note = groups[0].caption.facts if len({group.caption.facts for group in groups}) == 1 < len(groups) else ""
    if note:  # what all samples share is said once
        groups = [group._replace(caption=group.caption._replace(facts="")) for group in groups]
    most = _across(max(each.width for group in groups for each in group.pictures), len(groups[0].pictures))
    count, across = len(groups), math.ceil(len(groups) / math.ceil(len(groups) / most)) if options.count else most
    while True:
        sheet = draw_grid(groups[:count], across, _legend(set[LegendEntry]().union(*entries[:count])), note)
        fewer = (count - 1) // across * across
        if options.count or sheet.height <= SCREEN_HEIGHT or fewer < _LEAST_SAMPLES:
            return sheet, count
        count = fewer


def _legend(entries: set[LegendEntry]) -> list[tuple[str, tuple[int, int, int] | None]]:
    ordered = sorted(entries, key=lambda entry: entry[:2])
    shown = [(entry.title or str(entry.value), entry.colour) for entry in ordered[:_MOST_IN_LEGEND]]
    return shown + ([(f"and {len(ordered) - len(shown):,} more", None)] if len(ordered) > len(shown) else [])
