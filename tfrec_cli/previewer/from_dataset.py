"""Turns the elements of any tf.data.Dataset into what a preview shows of them. Shapes say what each tensor is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfrec_cli.augment.boxes import as_fractions
from tfrec_cli.classes.table import name_of
from tfrec_cli.draw.cell import Picture, Scene
from tfrec_cli.draw.colours import ClassColours
from tfrec_cli.draw.display import display_range
from tfrec_cli.draw.grid import Caption
from tfrec_cli.images.header import Array
from tfrec_cli.previewer.sheet import Shown
from tfrec_cli.reader.elements import Part
from tfrec_cli.schema.boxes import Box

_PICTURE, _MASK, _BOXES, _LABEL, _TEXT = _KINDS = range(5)
_USUAL_RANGES = ((0, 1), (-1, 1), (0, 255))
_OVERSHOOT = 0.05  # of a range, as resizing and colour changes leave
_LEAST_SHARE, _MOST_NAMED = 0.05, 3  # of the classes in a vector
_LEAST_COUNT_ON_BYTES = 16  # values that reach this far are not standardized ones


def shown_samples(samples: Sequence[list[Part]], classes: Sequence[str] | None, box_format: str) -> list[Shown]:
    """Each place in the elements gets one kind and one display range, which all samples decide together."""
    scenes: list[list[list[Any]]] = [[[] for _ in _KINDS] for _ in samples]
    for place, column in enumerate(zip(*samples, strict=True)):
        kind, values = _read_column(column, [sample[0] for sample in samples], place == 0, classes, box_format)
        for scene, value in zip(scenes, values, strict=True):
            scene[kind].append(value)
    shown = []
    for pictures, masks, boxes, labels, texts in scenes:
        image = pictures[0].pixels
        facts = f"{'x'.join(map(str, image.shape))}  {image.dtype}"
        shown.append(Shown([Scene(pictures, masks, boxes)], Caption(" | ".join(labels), " ".join(texts), facts)))
    return shown


def class_colours(shown: Sequence[Shown], classes: tuple[str, ...] | None) -> ClassColours:
    """An id is taken to be ignored if it is -1, or lies past the classes and is the largest of its type."""
    ids = {int(id_) for each in shown for mask in each.scenes[0].masks for id_ in (mask.min(), mask.max())}
    ignored = [id_ for id_ in ids if id_ == -1 or (classes and id_ in (255, 65535) and id_ >= len(classes))]
    return ClassColours(classes, ignore_value=min(ignored, default=None))


def _read_column(
    column: Sequence[Any], images: Sequence[Any], is_image: bool, classes: Sequence[str] | None, box_format: str
) -> tuple[int, list[Any]]:
    first = column[0]
    if isinstance(first, Mapping):
        return _BOXES, [_boxes(each, image, classes, box_format) for each, image in zip(column, images, strict=True)]
    if first.dtype.kind in "OS":
        return _TEXT, [" ".join(text.decode(errors="backslashreplace") for text in each.flat) for each in column]
    if first.ndim < 2:
        return _LABEL, [_label_text(each, classes) for each in column]
    column = [np.atleast_3d(each) for each in column]
    if not is_image and _are_masks(column):
        return _MASK, list(map(_mask_ids, column))
    limits = _shared_range(column)
    return _PICTURE, [Picture(each, limits) for each in column]


def _are_masks(column: Sequence[Array]) -> bool:
    """Masks hold whole numbers in one channel, or a score for each class. Three scores must add up to one."""
    channels = column[0].shape[2]
    if channels == 1:
        return all((each % 1 == 0).all() for each in column)
    return channels != 3 or all(np.isin(each.sum(2).round(1), (0, 1)).all() for each in column)


def _mask_ids(mask: Array) -> Array:
    """A pixel of a one-hot mask that has no class gets -1."""
    return mask[..., 0].astype(int) if mask.shape[2] == 1 else np.where(mask.any(2), mask.argmax(2), -1)


def _shared_range(pictures: Sequence[Array]) -> tuple[float, float]:
    """Returns the usual range that the pictures lie in, or else the one that they fill."""
    ranges = np.array([display_range(each) for each in pictures])
    low, high = float(ranges[:, 0].min()), float(ranges[:, 1].max())
    for black, white in _USUAL_RANGES:
        slack = _OVERSHOOT * (white - black)
        if black - slack <= low and high <= white + slack and (white == 1 or high >= _LEAST_COUNT_ON_BYTES):
            return black, white
    return low, high


def _label_text(label: Array, classes: Sequence[str] | None) -> str:
    """Names a class id, or the largest shares in a vector of one-hot, mixed or predicted labels."""
    values = label.ravel()
    if label.dtype.kind != "f" and (len(values) == 1 or not np.isin(values, (0, 1)).all()):
        return ", ".join(name_of(int(value), classes) for value in values)
    are_shares = ((values >= 0) & (values <= 1)).all()
    if len(values) < 2 or len(values) != len(classes or values) or not (are_shares or classes):
        return ", ".join(f"{value:.4g}" for value in values)
    named = [id_ for id_ in np.argsort(-values.astype(float), kind="stable").tolist() if values[id_] >= _LEAST_SHARE]
    return ", ".join(
        name_of(id_, classes) + ("" if values[id_] == 1 else f" {values[id_]:.2f}") for id_ in named[:_MOST_NAMED]
    )


def _boxes(given: Mapping[str, Array], image: Array, classes: Sequence[str] | None, form: str) -> list[Box]:
    corners = as_fractions(given["boxes"].reshape(-1, 4), image.shape[:2], form).numpy().tolist()
    labels = given["labels"].astype(int).ravel().tolist() if "labels" in given else [0] * len(corners)
    rows = zip(corners, labels, strict=True)
    return [Box._make((*sides, id_, name_of(id_, classes), False)) for sides, id_ in rows if id_ >= 0]
