"""Draws captioned groups of pictures in rows, between their headings and a legend."""

from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from tfrec_cli.draw.fonts import fit_text
from tfrec_cli.images.header import Colour

GAP = 8
LINE = 17
_CELL_GAP = 4  # within a group
_FONT_SIZE = 13
_NARROWEST = 110  # a caption's room
_WIDEST_NAME = 260
_INK, _FAINT = (20, 20, 20), (105, 105, 105)

Legend = Sequence[tuple[str, Colour | None]]  # a class without a colour gets a crossed swatch


class Caption(NamedTuple):
    title: str = ""
    filename: str = ""
    facts: str = ""


class Group(NamedTuple):
    """A sample, and its variants after it."""

    pictures: Sequence[Image.Image]
    caption: Caption


def group_width(cell_width: int, cells: int) -> int:
    """Returns a group's width with the gap after it, which is wider between groups of several cells."""
    return max(_NARROWEST, cells * (cell_width + _CELL_GAP) - _CELL_GAP) + (GAP if cells == 1 else 2 * GAP)


def draw_grid(groups: Sequence[Group], across: int, legend: Legend = (), note: str = "") -> Image.Image:
    """Draws `across` groups in each row. Groups of several pictures get headings, and `note` stands at the foot."""
    rows = [groups[start : start + across] for start in range(0, len(groups), across)]
    cells, cell_width = len(groups[0].pictures), max(each.width for group in groups for each in group.pictures)
    step = group_width(cell_width, cells)
    room = step - (GAP if cells == 1 else 2 * GAP)
    width = max(2 * GAP + (len(rows[0]) - 1) * step + room, 2 * GAP + round(_length(note, 2 * _WIDEST_NAME)) + 1)
    picture_heights = [max(each.height for group in row for each in group.pictures) for row in rows]
    caption_heights = [LINE * max(len(_lines(group.caption, cells)) for group in row) for row in rows]
    top = GAP + (LINE if cells > 1 else 0)
    foot = top + sum(picture_heights) + sum(caption_heights) + GAP * len(rows)
    places = _legend_places(legend, width)
    bottom = foot + (places[-1][1] + LINE + GAP if places else 0)
    sheet = Image.new("RGB", (width, bottom + (LINE + GAP if note else 0)), "white")
    draw = ImageDraw.Draw(sheet)
    headings = ["original", *(f"variant {number}" for number in range(1, cells))] if cells > 1 else []
    for column in range(len(rows[0])):
        for number, heading in enumerate(headings):
            _write(draw, (GAP + column * step + number * (cell_width + _CELL_GAP), GAP - 2), heading, cell_width, _INK)
    for row, picture_height, caption_height in zip(rows, picture_heights, caption_heights, strict=True):
        for column, group in enumerate(row):
            left = GAP + column * step
            for number, picture in enumerate(group.pictures):
                sheet.paste(picture, (left + number * (cell_width + _CELL_GAP), top + picture_height - picture.height))
            for number, line in enumerate(_lines(group.caption, cells)):
                _write_caption(draw, (left, top + picture_height + 2 + number * LINE), line, room)
        top += picture_height + caption_height + GAP
    for (name, colour), (left, down) in zip(legend, places, strict=True):
        swatch = left, foot + down + 2, left + _FONT_SIZE, foot + down + 2 + _FONT_SIZE
        draw.rectangle(swatch, colour, _FAINT)
        if colour is None:
            draw.line(swatch, _FAINT)
        _write(draw, (left + LINE + 2, foot + down), name, min(_WIDEST_NAME, width - left - LINE - GAP), _INK)
    _write(draw, (GAP, bottom), note, width - 2 * GAP, _FAINT)
    return sheet


def _lines(caption: Caption, cells: int) -> list[Caption]:
    """Under several pictures there is room for the whole caption on one line."""
    lines = [caption] if cells > 1 else [Caption(**{name: text}) for name, text in caption._asdict().items()]
    return [line for line in lines if any(line)]


def _write_caption(draw: ImageDraw.ImageDraw, place: tuple[float, int], line: Caption, room: float) -> None:
    """The title and the facts each take up to a third of a shared line, and the file name what is left."""
    share = room if sum(map(bool, line)) == 1 else room / 3
    left, top = place
    if line.title:
        left += _write(draw, place, line.title, share, _INK) + 2 * GAP
    right = place[0] + room - (_length(line.facts, share) + 2 * GAP if line.facts else 0)
    if line.filename:
        left += _write(draw, (left, top), line.filename, right - left, _FAINT, keeps_end=True) + 2 * GAP
    _write(draw, (left, top), line.facts, share, _FAINT)


def _legend_places(legend: Legend, width: int) -> list[tuple[int, int]]:
    """Returns the left and the top of each entry. They flow like words."""
    places, left, top = [], GAP, 0
    for name, _ in legend:
        length = LINE + 2 + round(_length(name, _WIDEST_NAME))
        if left > GAP and left + length > width - GAP:
            left, top = GAP, top + LINE + 2
        places.append((left, top))
        left += length + 2 * GAP
    return places


def _length(text: str, room: float) -> float:
    shown, font = fit_text(text, _FONT_SIZE, room)
    return font.getlength(shown)


def _write(
    draw: ImageDraw.ImageDraw, place: tuple[float, int], text: str, room: float, colour: Colour, keeps_end: bool = False
) -> float:
    """Returns the length of what it wrote."""
    shown, font = fit_text(text, _FONT_SIZE, room, keeps_end)
    draw.text(place, shown, colour, font)
    return font.getlength(shown)
