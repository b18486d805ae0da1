"""Reads what YOLO's label files do not say themselves: the names of their ids, and the splits in `data.yaml`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from tfrec_cli import fs
from tfrec_cli.classes.read import read_classes
from tfrec_cli.classes.table import MAX_CLASSES, ClassTable, names_in_order
from tfrec_cli.csv_text import read_text, whole_number
from tfrec_cli.dataset.splits import SPLITS
from tfrec_cli.errors import DataError, Doubt, Way
from tfrec_cli.images.formats import extension
from tfrec_cli.sources.annotations.document import Document, number, object_class
from tfrec_cli.sources.annotations.outlines import Invalid
from tfrec_cli.sources.index import FileIndex
from tfrec_cli.sources.labels import class_file_advice
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import folder_split
from tfrec_cli.text import format_list

YAML = ("yaml", "yml")
_CLASS_FILE = re.compile(r"(classes|class[-_ ]?names|labels)\.txt|.*\.(names|labels)", re.IGNORECASE)
_MAX_YAML_BYTES = 1_000_000
_LEVELS_UP = 3  # from labels/train to data.yaml


@dataclass(eq=False)
class Project:
    """A YAML file or a class file."""

    path: str = ""
    names: Sequence[str] = ()
    has_keypoints: bool = False
    base: str = ""  # the folder from which its splits' paths start
    sources: dict[str, list[str]] = field(default_factory=dict)  # the folders or lists of each split

    @property
    def is_whole(self) -> bool:
        """Whether it describes a detector's dataset, and is not just any list of classes."""
        return extension(self.path) in (*YAML, "names")


def find_projects(labels: Sequence[str], given: Sequence[str], tree: Tree) -> dict[str, list[Project]]:
    """Returns for each folder of label files the given YAML file, or else the nearest one and the class files above it.

    Files outside the source count only for a folder that has none inside.
    """

    @cache
    def within(folder: str) -> list[Project]:
        paths = [fs.join(folder, name) for name in fs.list_dir(folder).files]
        lists = [path for path in paths if _CLASS_FILE.fullmatch(fs.base_name(path)) and fs.file_size(path)]
        return [*_one_yaml(paths), *(Project(path, read_classes(path).names) for path in lists)]

    def nearest(folder: str) -> list[Project]:
        found: list[Project] = []
        for level in range(fs.MAX_DEPTH):
            is_inside = f"{folder}/".startswith(tree.root.rstrip("/") + "/")
            has_yaml = any(extension(project.path) in YAML for project in found)
            if (not is_inside and (level >= _LEVELS_UP or has_yaml)) or folder.endswith(":/"):
                break
            found += [
                each
                for each in within(folder)
                if (not has_yaml if extension(each.path) in YAML else is_inside or not found)
            ]
            if folder == (folder := fs.parent(folder)):
                break
        return sorted(found, key=lambda project: extension(project.path) not in YAML)

    named = _one_yaml(given)
    return {folder: named or nearest(folder) for folder in dict.fromkeys(map(fs.parent, labels))}


def name_classes(
    documents: list[Document], lists: Mapping[str, list[Project]], classes: ClassTable | None, tree: Tree
) -> list[Project]:
    """Renames the shapes from ids to classes. Returns the files that were followed, with that of train first.

    labelImg writes a class file into every folder, each in its own order. A folder without one takes another's.
    Where the files leave the names in doubt, the user's `classes` name the ids.
    """
    by_folder = defaultdict(list)
    for document in sorted(documents, key=lambda document: folder_split(document.path, tree.root) != "train"):
        by_folder[fs.parent(document.path)].append(document)
    usual = next(filter(None, map(lists.get, by_folder)), [])
    ids = {
        folder: {int(s.name) for d in files for e in d.entries for s in e.shapes} for folder, files in by_folder.items()
    }
    candidates = {folder: _fitting(lists[folder] or usual, ids[folder]) for folder in by_folder}
    followed = {folder: projects[0] if projects else Project() for folder, projects in candidates.items()}
    if doubt := next(
        filter(None, (_doubt(candidates[folder], ids[folder], set().union(*ids.values())) for folder in ids)), None
    ):
        if not classes:
            raise doubt
        followed = dict.fromkeys(followed, Project(classes.origin or "", () if classes.remaps else classes.names))
    for folder, files in by_folder.items():
        project = followed[folder]
        for document, entry in ((file, entry) for file in files if project.names for entry in file.entries):
            for shape in (shape for shape in entry.shapes if int(shape.name) >= len(project.names)):
                last = f"those of {fs.base_name(project.path)} end at {len(project.names) - 1}"
                document.refuse(entry, shape.at, Invalid(f"the class id is {shape.name}, and {last}"))
            entry.shapes = [
                s._replace(name=project.names[int(s.name)]) for s in entry.shapes if int(s.name) < len(project.names)
            ]
    described = (project for folder in by_folder for project in lists[folder] if project.sources)
    return list(dict.fromkeys((*followed.values(), *described)))


def _fitting(projects: list[Project], ids: set[int]) -> list[Project]:
    """Returns those that are long enough for the ids, or else all. Real names come before numbers."""
    fitting = [project for project in projects if len(project.names) > max(ids, default=0)] or projects
    return [project for project in fitting if not all(map(str.isdigit, project.names))] or fitting


def _doubt(projects: list[Project], ids: set[int], all_ids: set[int]) -> Doubt | None:
    """Returns the doubt if two lists name an id differently, or if the ids seem to count from 1."""
    if not projects:
        return None
    first, names = fs.display_path(projects[0].path), projects[0].names
    if all_ids and (min(all_ids), max(all_ids)) == (1, len(names)):
        rows = [("id", "name"), *enumerate(names, 1)]
        return Doubt(
            f"The class ids run from 1 to {len(names)}, and the names in {first} count from 0.",
            ending=class_file_advice(rows),
        )
    meanings = {tuple(name.casefold() for id_, name in enumerate(project.names) if id_ in ids) for project in projects}
    if len(meanings) < 2:
        return None
    paths = [fs.display_path(project.path) for project in projects]
    ways = (Way(f"as in {path}", {"annotations" if extension(path) in YAML else "classes": path}) for path in paths)
    return Doubt(f"{format_list(paths)} give the class ids different names.", *ways)


def _one_yaml(paths: Sequence[str]) -> list[Project]:
    projects = list(filter(None, (_read_yaml(path) for path in paths if extension(path) in YAML)))
    if len({(tuple(project.names), str(project.sources)) for project in projects}) > 1:
        ways = (Way(fs.base_name(project.path), {"annotations": fs.display_path(project.path)}) for project in projects)
        raise Doubt("Several YAML files describe the dataset, and they differ.", *ways)
    return projects[:1]


def _read_yaml(path: str) -> Project | None:
    import yaml

    text = read_text(path, _MAX_YAML_BYTES)
    if not re.search(r"\b(names|nc)[\"']?\s*:", text):
        return None
    try:
        content = yaml.load(text, yaml.BaseLoader)  # it keeps the names `no` and `010` as they are written
        if not isinstance(content, dict) or not ("names" in content or {"nc", "train"} <= content.keys()):
            return None
        names = content.get("names") or range(min(whole_number(str(content.get("nc"))) or 0, MAX_CLASSES))
        if isinstance(names, dict):
            names = names_in_order({round(number(id_)): object_class(name) for id_, name in names.items()})
        if not names or isinstance(names, str):
            raise Invalid("names must list the classes")
        listed = {SPLITS[word]: content[word] for word in SPLITS if content.get(word)}
        sources = {
            split: [p for p in (paths if isinstance(paths, list) else [paths]) if isinstance(p, str)]
            for split, paths in listed.items()
        }
        base = content["path"] if isinstance(content.get("path"), str) else ""
        return Project(path, list(map(object_class, names)), "kpt_shape" in content, base, sources)
    except (yaml.YAMLError, Invalid, RecursionError) as error:
        raise DataError(f"{fs.display_path(path)} cannot be read ({' '.join(str(error).split())}). Mend it.") from error


def project_splits(project: Project, index: FileIndex, inputs: set[str]) -> tuple[dict[str, str], list[str]]:
    """Returns each image's split, and the splits whose files are not found. The first split to name an image has it."""
    splits, missing = dict[str, str](), []
    for split, sources in project.sources.items():
        images = [image for source in sources for image in _images_of(source, project, index, inputs)]
        splits = dict.fromkeys(images, split) | splits
        missing += [split] * (not images and split != "train" and sources != project.sources.get("train"))
    return splits, missing


def _images_of(source: str, project: Project, index: FileIndex, inputs: set[str]) -> Iterator[str]:
    """Yields the images in a folder or a list. Of a path from another machine, the longest end here counts."""
    tree, folder = index.tree, fs.parent(project.path)
    base, parts = (
        [part for part in re.split(r"[/\\]", text) if part not in ("", ".", "..")] for text in (project.base, source)
    )
    ends = ([*base, *parts][start:] for start in range(len(base) + len(parts)))
    # A last `images` alone would be every split's folder.
    paths = (fs.join(folder, "/".join(end)) for end in ends if end != ["images"] or end == parts)
    if not (path := next((path for path in paths if "\0" not in path and fs.exists(path)), None)):
        return
    if fs.is_dir(path):
        below = (name for name in tree.images if f"{tree.folder(name)}/".startswith(f"{path}/"))
        yield from (image for name in below for image in tree.paths(name))
        return
    inputs.add(path)
    names = [index.known_name(line.strip(), path) for line in read_text(path).splitlines()]
    yield from (found[0] for found in index.resolve(names, path, [""] * len(names)) if len(found) == 1)
