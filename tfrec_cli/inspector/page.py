"""An inspection as one self-contained HTML page."""

import base64
import hashlib
import io
from collections.abc import Iterable
from importlib.resources import files
from math import sqrt
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup
from PIL import Image

from tfrec_cli.draw.display import class_colour, overlay, to_rgb
from tfrec_cli.images.header import Array
from tfrec_cli.inspector import formatting
from tfrec_cli.inspector.report import Report
from tfrec_cli.inspector.views import VIEW_SIDE, View
from tfrec_cli.schema.annotations import class_name
from tfrec_cli.text import hex_colour, human_bytes, printable

_MOST_BOXES = 100
_MOST_CLASSES = 1000


class Card(NamedTuple):
    view: View  # without its arrays
    image: str  # data URLs
    overlay: str | None
    target: str | None
    shape: tuple[int, int]
    classes: list[int]


def report_page(report: Report, views: Iterable[View], title: str) -> str:
    folder = files(__package__)
    script = (folder / "page.js").read_text("utf-8")
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    cards = [_card(view, report) for view in views]
    layout = report.layout
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        title=title,
        report=report,
        formatting=formatting,
        balances=[(each, formatting.balance_cells(each)[:_MOST_CLASSES]) for each in formatting.balances(report)],
        plot=_size_plot(report),
        cards=sorted(cards, key=lambda card: (list(report.splits).index(card.view.split), card.view.labels)),
        gallery_classes=sorted({number for card in cards for number in card.classes}),
        name=lambda number: class_name(number, report.classes),
        colour=lambda number: hex_colour(class_colour(number, layout.mask_colours, layout.ignore_value)),
        human_bytes=human_bytes,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup((folder / "page.css").read_text("utf-8")),
    )


def _card(view: View, report: Report) -> Card:
    image, layout = _thumbnail(view.image), report.layout
    classes = set(view.labels) if layout.label_key else {box.label for box in view.boxes if box.label is not None}
    tinted = None
    if view.mask is not None:
        if not classes:
            classes = set(np.unique(view.mask).tolist()) - {layout.ignore_value}
        rows, columns = (
            (2 * np.arange(new) + 1) * old // (2 * new)
            for new, old in zip(image.size[::-1], view.mask.shape, strict=True)
        )
        small = view.mask[rows][:, columns]
        tinted = _data_url(Image.fromarray(overlay(np.asarray(image), small, layout.mask_colours, layout.ignore_value)))
    target = None if view.target is None else _data_url(_thumbnail(view.target))
    bare = view._replace(image=np.empty(0), mask=None, target=None, boxes=view.boxes[:_MOST_BOXES])
    return Card(bare, _data_url(image), tinted, target, image.size, sorted(classes)[:_MOST_CLASSES])


def _thumbnail(pixels: Array) -> Image.Image:
    step = max(1, max(pixels.shape[:2]) // (4 * VIEW_SIDE))
    image = Image.fromarray(to_rgb(pixels[::step, ::step]))
    image.thumbnail((VIEW_SIDE, VIEW_SIDE))
    return image


def _data_url(image: Image.Image) -> str:
    """Tiny pictures are shown enlarged, where JPEG's blocks would show."""
    data, kind = io.BytesIO(), "png" if max(image.size) <= 96 else "jpeg"
    image.save(data, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"


def _size_plot(report: Report) -> dict[str, Any] | None:
    """Dots for the commonest image sizes, on square axes from 0 to `top`."""
    sizes = report.pictures["image"].commonest_sizes if "image" in report.pictures else []
    if not sizes:
        return None
    longest = max(max(height, width) for height, width, _ in sizes)
    step = next(lead * 10**power for power in range(20) for lead in (1, 2, 5) if lead * 10**power * 5 > longest)
    top = step * (longest // step + 1)
    dots = [(height, width, count, 2.5 + 7 * sqrt(count / sizes[0][2])) for height, width, count in sizes]
    return {"top": top, "ticks": range(0, top + 1, step), "dots": dots}
