"""Reads YOLO's label files, and the `data.yaml` or class file that goes with them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any

from tfrec_cli import fs
from tfrec_cli.classes.read import read_classes
from tfrec_cli.classes.table import MAX_CLASSES, names_in_order
from tfrec_cli.csv_text import read_text, whole_number
from tfrec_cli.dataset.splits import SPLITS
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import extension, stem
from tfrec_cli.sources.annotations.document import (
    MAX_POINTS,
    MAX_TEXT_BYTES,
    Document,
    Shape,
    box_shape,
    number,
    object_class,
    polygon_shape,
    quoted,
    read_limited,
)
from tfrec_cli.sources.annotations.outlines import Invalid
from tfrec_cli.sources.command import stop
from tfrec_cli.sources.tables.index import FileIndex
from tfrec_cli.sources.tree import Tree
from tfrec_cli.text import plural

YAML = ("yaml", "yml")
_CLASS_FILE = re.compile(r"(classes|class[-_ ]?names|labels)\.txt|.*\.(names|labels)", re.IGNORECASE)
_MAX_YAML_BYTES = 1_000_000
_LEVELS_UP = 3  # from labels/train to data.yaml
_LARGEST_SHARE = 2  # a coordinate past this is in pixels


@dataclass
class Project:
    """What the label files do not say themselves."""

    path: str = ""
    names: Sequence[str] = ()
    has_keypoints: bool = False
    sources: dict[str, Any] = field(default_factory=dict)  # the folders or lists of each split, by its word


def is_yolo(text: str) -> bool:
    """Returns whether one of the first lines is a class id and four or more shares."""
    rows = (line.split()[:5] for line in text.splitlines()[:5])
    return any(
        len(row) == 5
        and whole_number(row[0]) is not None
        and all(re.match(r"-?([01]?\.|[01]$|\d\.?\d*[eE]-)", w) for w in row[1:])
        for row in rows
    )


def read_yolo(path: str, project: Project) -> Document:
    document, data = Document(path), read_limited(path, MAX_TEXT_BYTES)
    entry = document.entry(stem(fs.base_name(path)), unit="line", relative=True)
    for at, line in enumerate(data.decode(json.detect_encoding(data), "replace").splitlines(), 1):
        try:
            if words := line.split(maxsplit=2 * (MAX_POINTS + 1)):  # enough to pass the limit
                entry.shapes.append(shape := _shape(words, at, project))
                document.has_outlines |= shape.outline is not None
        except Invalid as error:
            document.refuse(entry, at, error)
    return document


def _shape(words: list[str], at: int, project: Project) -> Shape:
    id_, sides = whole_number(words[0]), words[1:5] if project.has_keypoints else words[1:]
    if id_ is None or id_ >= MAX_CLASSES:
        raise Invalid(f"{quoted(words[0])} is not a class id")
    if project.names and id_ >= len(project.names):
        raise Invalid(
            f"the class id is {id_}, and those of {fs.base_name(project.path)} end at {len(project.names) - 1}"
        )
    name = project.names[id_] if project.names else str(id_)
    if len(sides) == 4:
        x, y, width, height = map(number, sides)
        shape: Shape | None = box_shape(name, at, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    else:
        shape = None if len(sides) % 2 else polygon_shape(name, at, [sides])
    if not shape:
        raise Invalid(f"it has {plural(len(sides), 'number')} after the class; a box has 4, and a polygon 6, 8 or more")
    if max(shape.box) > _LARGEST_SHARE:
        raise Invalid("its coordinates are not shares of the image's sides, from 0 to 1")
    return shape


def find_projects(labels: Sequence[str], given: Sequence[str], tree: Tree) -> dict[str, Project]:
    """Returns for each folder of label files the given YAML file, or the nearest above it, or the nearest class file.

    labelImg writes a class file into every folder, each in its own order. A folder without one takes another's.
    """

    @cache
    def files(folder: str) -> tuple[str, ...]:
        return tuple(fs.join(folder, name) for name in fs.list_dir(folder).files)

    @cache
    def described(folder: str | None) -> Project | None:
        return _one_yaml(given if folder is None else files(folder), tree)

    @cache
    def named(folder: str) -> Project | None:
        path = next((path for path in files(folder) if _CLASS_FILE.fullmatch(fs.base_name(path))), "")
        return Project(path, read_classes(path).names) if path else None

    def nearest(folder: str) -> Project | None:
        folders = [folder]
        while len(folders) < _LEVELS_UP or folders[-1].startswith(tree.root.rstrip("/") + "/"):
            folders.append(fs.parent(folders[-1]))
        within = [each for each in folders if each.count("/") >= (2 if fs.is_url(each) else 0)]
        return next(filter(None, chain(map(described, (None, *within)), map(named, within))), None)

    found = {folder: nearest(folder) for folder in dict.fromkeys(map(fs.parent, labels))}
    usual = next(filter(None, found.values()), Project())
    return {folder: project or usual for folder, project in found.items()}


def _one_yaml(paths: Sequence[str], tree: Tree) -> Project | None:
    projects = list(filter(None, (_read_yaml(path) for path in paths if extension(path) in YAML)))
    if len({(tuple(each.names), str(each.sources)) for each in projects}) > 1:
        commands = {tree.command(annotations=fs.display_path(p.path)): plural(len(p.names), "class") for p in projects}
        raise stop("Several YAML files describe the dataset, and they differ.", commands)
    return projects[0] if projects else None


def _read_yaml(path: str) -> Project | None:
    import yaml

    text = read_text(path, _MAX_YAML_BYTES)
    if not re.search(r"\bnames[\"']?\s*:", text):
        return None
    try:
        content = yaml.load(text, yaml.BaseLoader)  # it keeps the names `no` and `010` as they are written
        if not isinstance(content, dict) or "names" not in content:
            return None
        names = content["names"]
        if isinstance(names, dict):
            names = names_in_order({round(number(id_)): object_class(name) for id_, name in names.items()})
        if not names or isinstance(names, str):
            raise Invalid("names must list the classes")
        sources = {word: content[word] for word in SPLITS if content.get(word)}
        for word, own in sources.items():
            sources[word] = [each for each in (own if isinstance(own, list) else [own]) if isinstance(each, str)]
        return Project(path, list(map(object_class, names)), "kpt_shape" in content, sources)
    except (yaml.YAMLError, Invalid, RecursionError) as error:
        raise DataError(f"{fs.display_path(path)} cannot be read ({' '.join(str(error).split())}). Mend it.") from error


def project_splits(projects: Sequence[Project], index: FileIndex, inputs: set[str]) -> dict[str, str]:
    """Returns each image's split. An image that several splits name is in the first: train, val, test."""
    splits: dict[str, str] = {}
    for project in projects:
        for word, source in ((word, each) for word, sources in project.sources.items() for each in sources):
            for image in _images_of(source, fs.parent(project.path), index, inputs):
                splits.setdefault(image, SPLITS[word])
    return splits


def _images_of(source: str, folder: str, index: FileIndex, inputs: set[str]) -> Iterator[str]:
    """Paths were written on another machine, so the longest end of one that exists here counts."""
    tree, parts = index.tree, [part for part in re.split(r"[/\\]", source) if part not in ("", ".", "..")]
    ends = (fs.join(folder, "/".join(parts[start:])) for start in range(len(parts)))
    # A last `images` alone would be every split's folder.
    found = [path for n, path in enumerate(ends) if not (n and parts[n:] == ["images"]) and "\0" not in path]
    if not (path := next(filter(fs.exists, found), None)):
        return
    if fs.is_dir(path):
        below = (own for own in tree.images if f"{tree.folder(own)}/".startswith(f"{path}/"))
        yield from (image for own in below for image in tree.paths(own))
        return
    inputs.add(path)
    for line in map(str.strip, read_text(path).splitlines()):
        images = index.find(line, fs.parent(path)) or index.find(line.rpartition("/")[2], folder)
        yield from images if len(images) == 1 else ()
