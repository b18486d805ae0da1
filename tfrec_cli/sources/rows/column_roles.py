"""Chooses the columns that hold the image and its answers, and stops where that would be a guess."""

from collections.abc import Collection, Mapping

from tfrec_cli.dataset.infer.key_names import IMAGE, LABEL, MASK, TARGET, mentions
from tfrec_cli.errors import DataError, OptionError, Way
from tfrec_cli.sources.options import ROLES
from tfrec_cli.sources.rows.arrow_columns import Column, holds_objects
from tfrec_cli.sources.rows.request import UNLABELLED, Request, check_named, may_be_answer
from tfrec_cli.text import format_list, printable

_NAMES = {"filename": ("filename", "file_name"), "split": ("split",), "group": ("group",)}


def picture_columns(columns: Mapping[str, Column]) -> list[str]:
    """Returns the columns of pictures. Plain bytes beside declared pictures count only under a picture's name."""
    kinds = {name: column.kind for name, column in columns.items() if not column.is_list}
    is_declared = "picture" in kinds.values()
    return [
        name
        for name, kind in kinds.items()
        if kind == "picture" or (kind == "binary" and (not is_declared or mentions(name, IMAGE | MASK | TARGET)))
    ]


def choose_roles(columns: Mapping[str, Column], request: Request, layout: str, count: int) -> dict[str, str]:
    """Returns the column for each of the ROW_KEYS that the source has."""
    return _Chooser(columns, request, layout, count).roles()


class _Chooser:
    def __init__(self, columns: Mapping[str, Column], request: Request, layout: str, count: int) -> None:
        self._columns, self._request, self._layout, self._count = columns, request, layout, count
        inputs, keys = request.inputs, request.keys
        self._task = "unlabelled" if inputs.side_by_side else inputs.task
        self._pictures = picture_columns(columns)
        given = {"image": keys.image_key, "mask": keys.mask_key, "target": inputs.targets}
        self._roles = {role: str(name) for role, name in given.items() if name is not None}
        further = list(map(str, inputs.with_.values()))
        check_named([*self._roles.values(), keys.label_key, *further, *request.cells], list(columns), layout)
        if keys.label_key:
            is_picture = keys.label_key in self._pictures
            self._roles[ROLES.get(self._task or "", "mask") if is_picture else "label"] = keys.label_key
        for name in (*further, *(name for role, name in self._roles.items() if role != "label")):
            if columns[name].kind not in ("picture", "binary", "text") or columns[name].is_list:
                raise OptionError(f"the column {printable(name)} of the {layout} does not hold one picture in each row")
        self._further = further

    def roles(self) -> dict[str, str]:
        roles, task = self._roles, self._task
        roles["image"] = roles.get("image") or self._image()
        for role, names in _NAMES.items():
            if found := [name for name in self._unused(names) if self._columns[name].kind in ("text", "integer")]:
                roles[role] = found[0]
        if task == "unlabelled" or (task == "regression" and self._request.inputs.label_column):
            return {role: name for role, name in roles.items() if role not in ("label", "mask", "target")}
        is_named = bool(roles.keys() & {"label", "mask", "target"})
        if task in ROLES or not (task or is_named):
            self._add_second_picture()
        if task != "detection" and "label" not in roles:
            self._add_label()
        objects = [name for name in self._unused(self._columns) if holds_objects(name, self._columns[name])]
        answers = [each for each, role in (*ROLES.items(), ("classification", "label")) if role in roles]
        if objects and (task == "detection" or not (task or is_named)):
            if answers:
                self._request.refuse_boxes_beside(answers[0], self._layout, self._count)
            roles["boxes"] = objects[0]
        elif not answers:
            self._refuse_unused()
        return roles

    def _unused(self, names: Collection[str]) -> list[str]:
        return [name for name in names if name in self._columns and name not in (*self._roles.values(), *self._further)]

    def _image(self) -> str:
        if not (names := self._unused(self._pictures)):
            raise DataError(
                f"The {self._layout} have no column of pictures, only {printable(format_list(self._columns, 12))}. "
                "tfrec reads a column with an image file in each row; other rows can come from a generator of dicts."
            )
        inputs = [name for name in names if not mentions(name, MASK | TARGET)] or names
        if "image" in names or len(inputs) == 1:
            return "image" if "image" in names else inputs[0]
        ways = (Way(f"images from {printable(name)}", {"image_key": name}) for name in inputs)
        cause = f"Several columns of the {self._layout} could be the image."
        raise self._request.stop(cause, ((way, self._task or "") for way in ways), self._count)

    def _add_second_picture(self) -> None:
        if self._roles.keys() & {"mask", "target"} or not (names := self._unused(self._pictures)):
            return
        role = ROLES.get(self._task or "")
        named = [
            (kind, name)
            for name in names
            for kind, words in (("mask", MASK), ("target", TARGET))
            if mentions(name, words) and role in (None, kind)
        ]
        if len(found := [(role, names[0])] if role and len(names) == 1 else named) == 1:
            self._roles.update(found)
            return
        choices = [
            (Way(f"{ROLES[task]}s from {printable(name)}", {option: name}), task)
            for name in names[:2]
            for task, option in (("segmentation", "mask_key"), ("image_to_image", "targets"))
            if self._task in (None, task)
        ]
        labels = [
            (Way(f"classes from {printable(name)}", {"label_key": name}), "classification") for name in self._labels()
        ]
        cause = f"The {self._layout} also have pictures in {printable(format_list(names))}, and do not say what for."
        raise self._request.stop(cause, [*choices, *(() if role else labels), UNLABELLED], self._count)

    def _labels(self) -> list[str]:
        """Returns the columns that are declared as classes or named as labels. One named `label` outranks all."""
        columns = {name: self._columns[name] for name in self._unused(self._columns)}
        named = [
            name
            for name, column in columns.items()
            if column.kind in ("integer", "text", "float") and not holds_objects(name, column)
            if column.classes or (mentions(name, LABEL) and name not in self._request.cells)
            if self._task == "regression" or not (column.kind == "float" and column.is_list)
        ]
        return ["label"] if "label" in named else [name for name in named if columns[name].classes] or named

    def _add_label(self) -> None:
        if len(names := self._labels()) > 1:
            raise self._ask_label(f"Several columns of the {self._layout} could be the label.", names)
        if names:
            self._roles["label"] = names[0]

    def _refuse_unused(self) -> None:
        names = [name for name in self._unused(self._columns) if may_be_answer(name)]
        if names := [name for name in names if name not in self._request.cells]:
            cause = f"No label was found in the {self._layout}, which also have {printable(format_list(names))}."
            kinds = ("integer", "text", "float")
            raise self._ask_label(cause, [name for name in names if self._columns[name].kind in kinds])

    def _ask_label(self, cause: str, names: list[str]) -> DataError:
        return self._request.ask_label(
            cause, {name: self._columns[name].kind == "float" for name in names}, self._count
        )
