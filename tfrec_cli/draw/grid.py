"""Draws captioned pictures in rows, above a legend."""

from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from tfrec_cli.draw.fonts import fit_text
from tfrec_cli.images.header import Colour

_GAP = 8
_LINE = 17
_FONT_SIZE = 13
_NARROWEST = 140  # a caption's room
_WIDEST_NAME = 260
_INK, _FAINT = (20, 20, 20), (105, 105, 105)


class Cell(NamedTuple):
    picture: Image.Image
    caption: Sequence[str] = ()  # lines; all but the first are faint


def draw_grid(cells: Sequence[Cell], columns: int, legend: Sequence[tuple[str, Colour]] = ()) -> Image.Image:
    rows = [cells[start : start + columns] for start in range(0, len(cells), columns)]
    cell_width = max(_NARROWEST, *(cell.picture.width for cell in cells))
    width = _GAP + len(rows[0]) * (cell_width + _GAP)
    picture_heights = [max(cell.picture.height for cell in row) for row in rows]
    caption_heights = [max(len(cell.caption) for cell in row) * _LINE for row in rows]
    legend_top = _GAP + sum(picture_heights) + sum(caption_heights) + _GAP * len(rows)
    room = max(
        (font.getlength(text) for text, font in (fit_text(name, _FONT_SIZE, _WIDEST_NAME) for name, _ in legend)),
        default=0,
    )
    step = min(round(room) + _LINE + 2 * _GAP, width - _GAP)
    places = [divmod(number, (width - _GAP) // step) for number in range(len(legend))]
    sheet = Image.new("RGB", (width, legend_top + ((places[-1][0] + 1) * (_LINE + 2) + _GAP if places else 0)), "white")
    draw, top = ImageDraw.Draw(sheet), _GAP
    for row, picture_height, caption_height in zip(rows, picture_heights, caption_heights, strict=True):
        for column, cell in enumerate(row):
            left = _GAP + column * (cell_width + _GAP)
            sheet.paste(cell.picture, (left, top + picture_height - cell.picture.height))
            for number, line in enumerate(cell.caption):
                place = left, top + picture_height + 2 + number * _LINE
                _write(draw, place, line, cell_width, _FAINT if number else _INK)
        top += picture_height + caption_height + _GAP
    for (name, colour), (down, across) in zip(legend, places, strict=True):
        left, top = _GAP + across * step, legend_top + down * (_LINE + 2)
        draw.rectangle((left, top + 2, left + _FONT_SIZE, top + 2 + _FONT_SIZE), colour, _FAINT)
        _write(draw, (left + _LINE + 2, top), name, step - _LINE - _GAP, _INK)
    return sheet


def _write(draw: ImageDraw.ImageDraw, place: tuple[int, int], text: str, room: int, colour: Colour) -> None:
    shown, font = fit_text(text, _FONT_SIZE, room)
    draw.text(place, shown, colour, font)
