"""Renders an inspection as one self-contained HTML page."""

import base64
import hashlib
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import count, islice
from math import sqrt
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup
from PIL import Image

from tfrec_cli.classes.table import name_of
from tfrec_cli.draw.boxes import with_boxes
from tfrec_cli.draw.cell import Picture, Scene, columns_text, draw_scene, thumbnail
from tfrec_cli.draw.colours import ClassColours
from tfrec_cli.images.header import Array
from tfrec_cli.inspector import formatting
from tfrec_cli.inspector.duplicates import Group, Member
from tfrec_cli.inspector.gallery import VIEW_SIDE, View, read_views
from tfrec_cli.inspector.report import Report
from tfrec_cli.schema.schema import Schema
from tfrec_cli.text import format_list, hex_colour, human_bytes, plural, printable

_MOST_BOXES = 100
_BOXES_SIDE = 200  # about the width of a card, so that the boxes' names keep their size
_MOST_CLASSES = 1000
_MOST_GROUPS = 60
_MOST_MEMBERS = 6
_MOST_HISTOGRAMS, _MOST_BINS = 12, 30


class Card(NamedTuple):
    view: View  # without its arrays
    image: str  # data URLs
    overlay: str | None
    overlay_text: str
    target: str | None
    further: dict[str, str]
    shape: tuple[int, int]
    values: str  # of the columns
    labels: list[int]
    classes: list[int]  # the classes that the filter matches


def report_page(
    report: Report, views: Iterable[View], groups: list[Group], numbers: Mapping[str, Sequence[float]], title: str
) -> str:
    folder = files(__package__)
    script = (folder / "page.js").read_text("utf-8")
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    colours = ClassColours.of(report.schema)
    cards = [_card(view, report.schema, colours) for view in views]
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        title=title,
        report=report,
        formatting=formatting,
        balances=[(each, formatting.balance_cells(each)[:_MOST_CLASSES]) for each in formatting.balances(report)],
        histograms={key: _histogram(values) for key, values in islice(numbers.items(), _MOST_HISTOGRAMS)},
        answers=[report.schema.features[name].key for name in report.schema.answers],
        plot=_size_plot(report),
        cards=_classes_in_turn(cards, list(report.splits)),
        duplicates=_duplicate_cards(groups[:_MOST_GROUPS], report.schema, colours),
        gallery_classes=sorted({number for card in cards for number in card.classes}),
        name=lambda number: name_of(number, report.classes),
        colour=lambda number: hex_colour(colours.of_mask(number)),
        box_colour=lambda number: hex_colour(colours.of_box(number)),
        human_bytes=human_bytes,
        plural=plural,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup((folder / "page.css").read_text("utf-8")),
    )


def _classes_in_turn(cards: list[Card], splits: list[str]) -> list[Card]:
    """Orders each split's cards so that its first rows show every class."""
    turns = defaultdict[tuple[object, ...], Iterator[int]](count)
    return sorted(
        cards, key=lambda card: (splits.index(card.view.split), next(turns[card.view.split, *card.labels]), card.labels)
    )


def _duplicate_cards(
    groups: list[Group], schema: Schema, colours: ClassColours
) -> list[tuple[Group, list[tuple[Member, Card]]]]:
    def shown(group: Group) -> list[Member]:
        """One member of each split and label comes first, so that a large group still shows its fault."""
        unlike = {(member.place.split, member.answer): member for member in reversed(group.members)}
        return sorted(list(dict.fromkeys([*unlike.values(), *group.members]))[:_MOST_MEMBERS])

    members = list(map(shown, groups))
    views = read_views(
        (member.place for own in members for member in own), schema.with_features(mask=None, target=None)
    )
    cards = {view.place: _card(view, schema, colours) for view in views}
    return [
        (group, [(member, cards[member.place]) for member in own if member.place in cards])
        for group, own in zip(groups, members, strict=True)
    ]


def _card(view: View, schema: Schema, colours: ClassColours) -> Card:
    record, mask = view.record, schema.mask
    boxes, has_ids = record.get("boxes", [])[:_MOST_BOXES], bool(mask and mask.has_ids and "mask" in record)
    image = thumbnail(record["image"], _BOXES_SIDE) if boxes else _thumbnail(record["image"])
    labels = [each.id for each in record.get("label", ()) if each.id is not None]
    classes = set(labels) if schema.label else {box.label for box in boxes if box.label is not None}
    marked, second = image, None if has_ids else record.get("target", record.get("mask"))
    if mask and has_ids:
        classes = classes or set(np.unique(record["mask"]).tolist()) - {mask.ignore_value}
        marked = draw_scene(Scene([Picture(np.asarray(image))], [record["mask"]]), max(image.size), "overlay", colours)[
            0
        ]
    tinted = _data_url(with_boxes(marked, boxes, colours)) if boxes or has_ids else None
    target = None if second is None else _data_url(_thumbnail(second))
    bare = view._replace(record={"filename": record.get("filename", "")})
    further = {name: _data_url(_thumbnail(record[name])) for name in schema.inputs[1:] if name in record}
    return Card(
        bare,
        _data_url(image),
        tinted,
        f"its boxes: {format_list(dict.fromkeys(box.name for box in boxes))}" if boxes else "its mask",
        target,
        further,
        image.size,
        columns_text(record, schema.columns),
        labels,
        sorted(classes)[:_MOST_CLASSES],
    )


def _thumbnail(pixels: Array) -> Image.Image:
    return thumbnail(pixels, min(VIEW_SIDE, max(pixels.shape[:2])))


def _data_url(image: Image.Image) -> str:
    """Tiny pictures are shown enlarged, where JPEG's blocks would show."""
    data, kind = io.BytesIO(), "png" if max(image.size) <= 96 else "jpeg"
    image.save(data, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def _histogram(values: Sequence[float]) -> dict[str, Any]:
    """Returns the bins as (low, high, count), and the number of blanks."""
    numbers = np.asarray(values)
    finite = numbers[np.isfinite(numbers)]
    counts, edges = np.histogram(finite, min(_MOST_BINS, len(np.unique(finite))) or 1)
    bins = list(zip(edges[:-1].tolist(), edges[1:].tolist(), counts.tolist(), strict=True)) if finite.size else []
    return {"bins": bins, "blanks": len(numbers) - len(finite)}


def _size_plot(report: Report) -> dict[str, Any] | None:
    """Returns dots for the commonest image sizes, on square axes from 0 to `top`, or None if there is only one."""
    sizes = report.pictures["image"].commonest_sizes if "image" in report.pictures else []
    if len(sizes) < 2:
        return None
    longest = max(max(height, width) for height, width, _ in sizes)
    step = next(lead * 10**power for power in range(20) for lead in (1, 2, 5) if lead * 10**power * 5 > longest)
    top = step * (longest // step + 1)
    dots = [(height, width, times, 2.5 + 7 * sqrt(times / sizes[0][2])) for height, width, times in sizes]
    return {"top": top, "ticks": range(0, top + 1, step), "dots": dots}
