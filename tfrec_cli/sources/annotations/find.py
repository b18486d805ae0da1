"""Finds the annotation files of a source, reads them, and finds the images that they name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

from tfrec_cli import fs
from tfrec_cli.dataset.splits import split_name, split_of_folder
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import extension, stem
from tfrec_cli.sources.annotations import formats
from tfrec_cli.sources.annotations.box_table import read_box_table
from tfrec_cli.sources.annotations.coco import read_coco
from tfrec_cli.sources.annotations.cvat import read_cvat
from tfrec_cli.sources.annotations.document import Document, Entry
from tfrec_cli.sources.annotations.labelme import read_labelme
from tfrec_cli.sources.annotations.outlines import Invalid
from tfrec_cli.sources.annotations.run_table import read_run_table
from tfrec_cli.sources.annotations.voc import read_voc
from tfrec_cli.sources.annotations.yolo import YAML, Project, find_projects, read_yolo
from tfrec_cli.sources.command import choose_one
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.tables.find import NOT_LABELS
from tfrec_cli.sources.tables.index import FileIndex
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import split_in
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list

VOC_IMAGES = "JPEGImages"
_STRAY_SHARE = 0.1  # of a split's images; fewer in another split's folder are namesakes of missing ones
_SAMPLED = 30  # of a folder's files with one extension, so many are opened to detect their format


@dataclass
class Found:
    """The files of one format."""

    kind: str
    documents: list[Document] = field(default_factory=list)
    projects: list[Project] = field(default_factory=list)  # YOLO's, with that of train first
    strays: list[str] = field(default_factory=list)  # files or folders that name none of the images
    passed_over: set[str] = field(default_factory=set)

    @property
    def entries(self) -> list[Entry]:
        return [entry for document in self.documents for entry in document.entries if entry.image]


def find_annotations(index: FileIndex, inputs: Inputs, only_tables: bool = False) -> Found | None:
    """Where a source has several formats, the one that names the most images is read."""
    tree = index.tree
    given = list(map(fs.absolute, inputs.annotations))
    paths = _given_files(given, tree) if given else _files(tree, only_tables)
    passed_over = set()
    if any(fs.base_name(path).startswith("instances_") and extension(path) == "json" for path in paths):
        beside = {fs.parent(path) for path in paths if fs.base_name(path).startswith("instances_")}
        others = (path for path in paths if extension(path) == "json" and fs.parent(path) in beside)
        passed_over = {path for path in others if not fs.base_name(path).startswith("instances_")} - set(given)
    by_kind = _by_format([path for path in paths if path not in passed_over], tree)
    readings = [_read(kind, by_kind[kind], given, index, inputs) for kind in formats.FORMATS if kind in by_kind]
    usable = [each for each in readings if any(d.problems or any(e.shapes for e in d.entries) for d in each.documents)]
    if not usable:
        if given or inputs.task == "detection":
            raise DataError(_why_none(by_kind, readings, format_list(inputs.annotations) or tree.shown(), tree))
        return None
    found = max(usable, key=lambda each: (len({e.image for e in each.entries}), any(e.split for e in each.entries)))
    if kinds := [each.kind for each in usable if each is not found and any(d.path in given for d in each.documents)]:
        raise DataError(f"{spell('annotations')} names both {found.kind} and {kinds[0]}. Give files of one format.")
    found.passed_over = passed_over | {d.path for each in usable if each is not found for d in each.documents}
    _drop_repeats(found, tree, bool(given))
    return found


def _why_none(by_kind: dict[str, list[str]], readings: list[Found], where: str, tree: Tree) -> str:
    for tool in sorted(by_kind.keys() - set(formats.FORMATS)):
        return other_tool(by_kind[tool][0], tool)
    if strays := [fs.display_path(path) for each in readings for path in each.strays]:
        return f"The annotations in {format_list(strays)} name no image in {tree.shown()}. Give the images' folder."
    return (
        f"{where} has no boxes or outlines in a known format ({format_list(formats.FORMATS)}). Check "
        f"{spell('annotations')}."
    )


def other_tool(path: str, tool: str) -> str:
    return f"{fs.display_path(path)} is from {tool}, whose files tfrec does not read. Export COCO JSON from that tool."


def _files(tree: Tree, only_tables: bool = False) -> list[str]:
    wanted = formats.TABLE_EXTENSIONS if only_tables else formats.EXTENSIONS
    return [
        fs.join(tree.folder(folder), name)
        for folder, names in tree.others.items()
        for name in names
        if extension(name) in wanted and (not NOT_LABELS.search(name) or stem(name) in tree.stems)
    ]


def _given_files(given: list[str], tree: Tree) -> list[str]:
    paths = []
    for path in given:
        if not fs.exists(path):
            raise DataError(f"Nothing is at {fs.display_path(path)}. Check {spell('annotations')}.")
        if fs.is_dir(path):
            below = (fs.join(fs.join(path, folder), name) for folder, names in fs.walk(path) for name in names)
            paths += sorted(each for each in below if extension(each) in formats.EXTENSIONS)
        elif extension(path) in YAML:
            labels = fs.join(fs.parent(path), "labels")
            near = _files(tree) + (_given_files([labels], tree) if fs.exists(labels) else [])
            paths += [each for each in near if extension(each) == "txt"]
        else:
            paths.append(path)
    return list(dict.fromkeys(paths))


def _by_format(paths: Iterable[str], tree: Tree) -> dict[str, list[str]]:
    """Where a folder has a file for each image, those that are empty or damaged are of the others' format."""
    groups, by_kind, blank = defaultdict(list), defaultdict(list), []
    for path in paths:
        groups[fs.parent(path), extension(path)].append(path)
    for (_, ending), own in groups.items():
        kinds = {path: formats.detect_format(path) for path in own[:: 1 + len(own) // _SAMPLED]}
        if ending == "txt" and not any(kinds.values()):  # most images may be background
            filled = (path for path in own if path not in kinds and fs.file_size(path))
            kinds |= {path: formats.detect_format(path) for path, _ in zip(filled, range(_SAMPLED), strict=False)}
        usual = next((kind for kind in kinds.values() if kind in formats.PER_IMAGE), None)
        if not any(kinds.values()):
            blank += [path for path in own if stem(fs.base_name(path)) in tree.stems]
            own = [path for path in own if "annotation" in fs.base_name(path).lower()][:_SAMPLED]
        for path in own:
            if usual and stem(fs.base_name(path)) in tree.stems and kinds.get(path) in (None, usual):
                by_kind[usual].append(path)
            elif kind := kinds[path] if path in kinds else formats.detect_format(path):
                by_kind[kind].append(path)
    if formats.YOLO in by_kind:
        by_kind[formats.YOLO] += (
            p for p in blank if extension(p) == "txt" and ("/labels/" in p or not fs.file_size(p))
        )
    return by_kind


def _read(kind: str, paths: list[str], given: list[str], index: FileIndex, inputs: Inputs) -> Found:
    found = Found(kind)
    projects = {}
    if kind == formats.YOLO:
        projects = find_projects(sorted(paths, key=lambda p: folder_split(p, index.tree) != "train"), given, index.tree)
    readers: dict[str, Callable[[str], Document | None]] = {
        formats.COCO: partial(read_coco, paints=inputs.task == "segmentation"),
        formats.CVAT: partial(read_cvat, stems=index.tree.stems),
        formats.LABELME: read_labelme,
        formats.VOC: read_voc,
        formats.YOLO: lambda path: read_yolo(path, projects[fs.parent(path)]),
        formats.RUNS: partial(read_run_table, index=index, inputs=inputs),
        formats.BOXES: partial(read_box_table, index=index, inputs=inputs),
    }
    groups, per_image = defaultdict(list), kind in formats.PER_IMAGE
    for path in paths:
        try:
            document = readers[kind](path)
        except Invalid as error:
            document = Document(path, problems=[str(error)])
            if per_image:
                document.entry(stem(fs.base_name(path)), is_bad=True)
        if document:
            _find_images(document, index, per_image)
            groups[fs.parent(path) if per_image else path].append(document)
    for place, documents in groups.items():
        if any(any(e.image for e in each.entries) if each.entries else each.problems for each in documents):
            found.documents += documents
        else:
            found.strays.append(place)
    found.projects = list({own.path: own for folder, own in projects.items() if folder not in found.strays}.values())
    return found


def folder_split(path: str, tree: Tree) -> str:
    """Returns the split that the folders of an annotation file name."""
    named = filter(None, map(split_of_folder, fs.relative(path, tree.root).split("/")[:-1]))
    return next(map(split_name, named), "")


def named_split(path: str) -> str:
    return split_in(stem(fs.base_name(path)))[0] or ""


def _find_images(document: Document, index: FileIndex, per_image: bool) -> None:
    """Gives each entry its image and its split. A namesake in another split's folder is another picture."""
    tree, folder = index.tree, fs.parent(document.path)
    home, named = folder_split(document.path, tree), "" if per_image else named_split(document.path)
    is_in_split = home and not named and _has_split(tree, home)
    near = {*folder.split("/"), stem(fs.base_name(document.path)).removeprefix("instances_"), VOC_IMAGES}
    for entry in document.entries:
        split = entry.split or named or home
        for name in filter(None, entry.names):
            paths = index.candidates(name, folder) or index.candidates(fs.last_name(name), folder)
            if is_in_split:
                paths = [path for path in paths if tree.split_of(path) in ("", home)]
            if len(paths) > 1:
                exact = fs.last_name(entry.names[-1])
                scores = [(tree.split_of(p) == split, len(near.intersection(p.split("/")))) for p in paths]
                paths = list(compress(paths, map(max(scores).__eq__, scores)))
                paths = index.choose(paths, exact, split)
            if paths:
                break
        else:
            paths = []
        if len(paths) == 1:
            entry.image = paths[0]
        else:
            twins = format_list(map(fs.display_path, paths), 3)
            cause = f"may be any of {twins}" if paths else "is not among the images"
            document.problems.append(f"{entry.where}{entry.names[-1] or entry.names[0] or 'a blank name'} {cause}")
    folders = Counter(tree.split_of(entry.image) for entry in document.entries if entry.image)
    usual = max(folders, key=folders.__getitem__, default="")
    for entry in document.entries:
        own = tree.split_of(entry.image)
        if (
            named
            and usual == named != own
            and own
            and folders[own] < _STRAY_SHARE * folders[usual]
            and "/" not in entry.names[0]
        ):
            entry.image = ""
            document.problems.append(f"{entry.where}{entry.names[0]} is not among the images of {named}")
        entry.split = entry.split or (named if len(folders) == 1 else own or named) or own or home


def _has_split(tree: Tree, split: str) -> bool:
    return any(place.split == split for place in tree.places.values())


def _drop_repeats(found: Found, tree: Tree, given: bool) -> None:
    """Passes over a file of all images beside one for each split. Other images that are named twice are bad."""

    def repeats() -> bool:
        images = [{entry.image for entry in each.entries} - {""} for each in found.documents]
        repeated = sum(map(len, images)) - len(set().union(*images))
        return repeated > 0 and 2 * repeated >= min(filter(None, map(len, images)))

    if found.kind not in formats.PER_IMAGE and not given and repeats():
        of_splits = [each for each in found.documents if named_split(each.path) or folder_split(each.path, tree)]
        if len({entry.split for each in of_splits for entry in each.entries}) > 1:
            found.passed_over |= {each.path for each in found.documents} - {each.path for each in of_splits}
            found.documents = of_splits
        if repeats():
            asks = found.kind == formats.COCO and "task" not in tree.command.options
            task = {"task": "detection"} if asks and any(each.has_outlines for each in found.documents) else {}
            commands = {
                tree.command(annotations=fs.display_path(d.path), **task): len(d.entries) for d in found.documents
            }
            raise choose_one(f"Several files in {tree.shown()} annotate the same images.", commands)
    first: dict[str, Entry] = {}
    for document in found.documents:
        for entry in document.entries:
            if entry.image and (other := first.setdefault(entry.image, entry)) is not entry:
                entry.is_bad = other.is_bad = True
                where = f"{fs.display_path(other.file)}, {other.where}".rstrip(":, ")
                document.problems.append(f"{entry.where}{fs.display_path(entry.image)} is also annotated in {where}")
