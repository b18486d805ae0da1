"""Writes the command that builds the same samples from extracted files."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from tfrec_cli import fs
from tfrec_cli.csv_text import AS_TEXT, list_item
from tfrec_cli.dataset.layouts import column_heading
from tfrec_cli.extractor.file_names import picture_folder
from tfrec_cli.extractor.tables import BOXES_NAME, CLASSES_NAME, LABELS_NAME, Extracted
from tfrec_cli.schema.feature import Text
from tfrec_cli.schema.schema import Schema
from tfrec_cli.spelling import command_line


def build_command(out: str, schema: Schema, rows: Sequence[Extracted], files: Collection[str]) -> str:
    """Returns the command with every option that keeps build from deciding anything anew."""
    path, mask, image, answers = partial(fs.join, out), schema.mask, schema.image, set(schema.answers)
    options = _annotation_options(out, schema, rows)
    if CLASSES_NAME in files and options["task"] not in ("unlabelled", "regression"):
        options["classes"] = path(CLASSES_NAME) if mask or "label_column" in options or schema.boxes else None
    options["with_"] = {name: path(picture_folder(name)) for name in schema.inputs[1:]}
    options["columns"] = [
        list_item(column_heading(name) + (AS_TEXT if isinstance(column, Text) else ""))
        for name, column in schema.columns.items()
        if name not in answers
    ]
    if mask and mask.has_ids:
        options |= {"mask_values": "keep", "ignore": mask.ignore_value}
    if image and image.storage == "encoded" and image.channels in (2, 4):
        options["channels"] = image.channels
    return command_line("build", [out], options)


def _annotation_options(out: str, schema: Schema, rows: Sequence[Extracted]) -> dict[str, Any]:
    """Returns the options that say what is predicted, and which table and columns hold it."""
    if schema.task == "detection":
        return {"task": schema.task, "annotations": fs.join(out, BOXES_NAME)}
    options: dict[str, Any] = {"task": schema.task, "labels": fs.join(out, LABELS_NAME)}
    if schema.answers:
        return options | {"label_column": list(map(column_heading, schema.answers))}
    ids = {id_ for row in rows for id_, _ in row.label if id_ is None or id_ >= 0}
    is_predicted = schema.predicted == ("label",)
    if not (schema.label and ids and (is_predicted or schema.origin == "tfrec")):
        return options if schema.predicted and not is_predicted else {"task": "unlabelled"}
    several = schema.label.multi or any(len(row.label) > 1 for row in rows)
    if is_predicted:  # only the user knows whether values that are no ids are measurements
        options["task"] = None if None in ids else "multilabel" if several else "classification"
    return options | {"label_column": "label", "label_separator": ";" if several else None}
