"""Finds the annotation files of a source, reads them, and finds the images that they name."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.errors import DataError, Doubt, Way
from tfrec_cli.images.formats import extension, stem
from tfrec_cli.images.unread import GENERATOR_ADVICE
from tfrec_cli.sources.annotations import formats
from tfrec_cli.sources.annotations.box_table import read_box_table
from tfrec_cli.sources.annotations.coco import read_coco
from tfrec_cli.sources.annotations.cvat import read_cvat
from tfrec_cli.sources.annotations.document import Document, Entry
from tfrec_cli.sources.annotations.labelme import read_labelme
from tfrec_cli.sources.annotations.outlines import Invalid
from tfrec_cli.sources.annotations.projects import YAML, Project, find_projects, name_classes
from tfrec_cli.sources.annotations.run_table import read_run_table
from tfrec_cli.sources.annotations.sheet import Sheet
from tfrec_cli.sources.annotations.voc import read_voc
from tfrec_cli.sources.annotations.yolo import read_yolo, rows_extend_boxes
from tfrec_cli.sources.index import FileIndex
from tfrec_cli.sources.related import spread
from tfrec_cli.sources.tables.find import NOT_LABELS, Tables
from tfrec_cli.sources.tables.parts import are_rivals, file_splits, without_rivals
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import folder_split, named_split
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list

_SAMPLED = 30  # of a folder's files with one extension, so many are opened to detect their format


@dataclass
class Found:
    """The files of one format."""

    kind: str
    documents: list[Document] = field(default_factory=list)
    projects: list[Project] = field(default_factory=list)  # YOLO's, with that of train first
    strays: list[str] = field(default_factory=list)  # files or folders that name none of the images
    passed_over: set[str] = field(default_factory=set)
    elsewhere: dict[str, str] = field(default_factory=dict)  # images with objects only in a file of another format

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry for document in self.documents for entry in document.entries if entry.image]


def find_annotations(tables: Tables, classes: ClassTable | None) -> Found | None:
    """Reads the format that names the most images. Ties go to the one with splits, and then to the earlier."""
    tree, inputs = tables.tree, tables.inputs
    given = list(map(fs.absolute, inputs.annotations))
    paths = _given_files(given, tree) if given else _files(tree)
    with_instances = {fs.parent(path) for path in paths if fs.base_name(path).startswith("instances_")}
    beside = (path for path in paths if extension(path) == "json" and fs.parent(path) in with_instances)
    passed_over = {path for path in beside if not fs.base_name(path).startswith("instances_")} - set(given)
    by_kind = _by_format([path for path in paths if path not in passed_over], tables, given)
    readings = [_read(kind, by_kind[kind], given, tables, classes) for kind in formats.FORMATS if kind in by_kind]
    usable = [
        each
        for each in readings
        if any(d.problems or d.skipped or any(e.shapes for e in d.entries) for d in each.documents)
    ]
    if not usable:
        if given or inputs.task == "detection":
            raise DataError(_why_none(by_kind, readings, format_list(inputs.annotations) or tree.shown(), tree))
        return None
    found = max(usable, key=lambda each: (len({e.image for e in each.entries}), any(e.split for e in each.entries)))
    others = [document for reading in usable if reading is not found for document in reading.documents]
    if mixed := [document.path for document in others if document.path in given]:
        raise DataError(
            f"{fs.display_path(mixed[0])} is not {found.kind}. Give {spell('annotations')} files of one format."
        )
    named = {entry.image for entry in found.entries} | {""}
    found.elsewhere = {e.image: d.path for d in others for e in d.entries if e.shapes and e.image not in named}
    found.passed_over |= passed_over | {document.path for document in others}
    return found


def _why_none(by_kind: dict[str, list[str]], readings: list[Found], where: str, tree: Tree) -> str:
    for tool in sorted(by_kind.keys() - set(formats.FORMATS)):
        return formats.describe_unread(by_kind[tool][0], tool)
    if strays := [fs.display_path(path) for each in readings for path in each.strays]:
        return f"The annotations in {format_list(strays)} name no image in {tree.shown()}. Give the images' folder."
    return (
        f"{where} has no boxes or outlines for the images in a known format ({format_list(formats.FORMATS)}). "
        f"Check {spell('annotations')}. {GENERATOR_ADVICE}."
    )


def _files(tree: Tree) -> list[str]:
    paths = (path for path in tree.side_files() if extension(path) in formats.EXTENSIONS)
    return [path for path in paths if not NOT_LABELS.search(name := fs.base_name(path)) or stem(name) in tree.stems]


def _given_files(given: list[str], tree: Tree) -> list[str]:
    paths = []
    for path in given:
        if not fs.exists(path):
            raise DataError(f"Nothing is at {fs.display_path(path)}. Check {spell('annotations')}.")
        if fs.is_dir(path):
            below = (fs.join(fs.join(path, folder), name) for folder, names in fs.walk(path) for name in names)
            paths += sorted(file for file in below if extension(file) in formats.EXTENSIONS)
        elif extension(path) in YAML:
            labels = fs.join(fs.parent(path), "labels")
            near = _files(tree) + (_given_files([labels], tree) if fs.exists(labels) else [])
            paths += [file for file in near if extension(file) == "txt"]
        else:
            paths.append(path)
    return list(dict.fromkeys(paths))


def _by_format(paths: Iterable[str], tables: Tables, given: list[str]) -> dict[str, list[str]]:
    """Groups files by format. One that is named like an image and is empty or damaged takes its folder's format."""
    groups, by_kind, blank, stems = defaultdict(list), defaultdict(list), list[str](), tables.tree.stems
    for path in paths:
        groups[fs.parent(path), extension(path)].append(path)
    for (_, ending), files in groups.items():
        kinds = {path: formats.detect_format(path) for path in spread(files, _SAMPLED)}
        if ending == "txt" and not any(kinds.values()):  # most images may be background
            filled = (path for path in files if path not in kinds and fs.file_size(path))
            kinds |= {path: formats.detect_format(path) for path, _ in zip(filled, range(_SAMPLED), strict=False)}
        usual = next((kind for kind in kinds.values() if kind in formats.PER_IMAGE), None)
        per_image = dict.fromkeys(path for path in files if stem(fs.base_name(path)) in stems)
        singles = [path for path in files if path not in per_image or path in given]
        may_be_tables = ending not in ("json", "xml") and (given or len(singles) <= _SAMPLED)
        for path in files if any(kinds.values()) else singles[:_SAMPLED]:
            if usual and path in per_image and kinds.get(path) in (None, usual):
                by_kind[usual].append(path)
            elif (kind := kinds[path] if path in kinds else formats.detect_format(path)) or (
                may_be_tables and (kind := formats.table_format(tables.read(path, surely=path in given)))
            ):
                by_kind[kind].append(path)
        blank += per_image if ending == "txt" and not any(kinds.values()) else ()
    if formats.YOLO in by_kind:
        in_labels = (path for path in blank if "labels" in fs.relative(path, tables.tree.root).split("/"))
        by_kind[formats.YOLO] += dict.fromkeys((*in_labels, *(path for path in blank if not fs.file_size(path))))
    return by_kind


def _read(kind: str, paths: list[str], given: list[str], tables: Tables, classes: ClassTable | None) -> Found:
    tree, inputs, found, per_image = tables.tree, tables.inputs, Found(kind), kind in formats.PER_IMAGE
    lists = find_projects(paths, given, tree) if kind == formats.YOLO else {}
    are_poses = any(project.has_keypoints for projects in lists.values() for project in projects)
    boxes_only = are_poses or (kind == formats.YOLO and inputs.task != "segmentation" and rows_extend_boxes(paths))

    def sheet(path: str) -> Sheet:
        read = tables.read(path)
        assert read, "its format was detected from it"
        return Sheet(read, inputs)

    readers: dict[str, Callable[[str], Document | None]] = {
        formats.COCO: partial(read_coco, paints=inputs.task == "segmentation"),
        formats.CVAT: partial(read_cvat, stems=tree.stems),
        formats.LABELME: read_labelme,
        formats.VOC: read_voc,
        formats.YOLO: partial(read_yolo, boxes_only=boxes_only),
        formats.RUNS: lambda path: read_run_table(sheet(path)),
        formats.BOXES: lambda path: read_box_table(sheet(path)),
    }
    groups = defaultdict(list)
    for path in paths:
        try:
            document = readers[kind](path)
        except Invalid as error:
            document = Document(path, problems=[str(error)])
            if per_image:
                document.entry(stem(fs.base_name(path)), is_bad=True)
        if document:
            groups[fs.parent(path) if per_image else path].append(document)
    for place, documents in groups.items():
        if kind not in (formats.RUNS, formats.BOXES):
            _find_images(documents, tables.index, per_image)
        if any(any(e.image for e in each.entries) if each.entries else each.problems for each in documents):
            found.documents += documents
        else:
            found.strays.append(place)
    _give_splits(found, tree, per_image, bool(given))
    _refuse_repeats(found.documents)
    found.projects = name_classes(found.documents, lists, classes, tree) if lists else []
    return found


def _find_images(documents: list[Document], index: FileIndex, per_image: bool) -> None:
    """Gives their images to the entries of one file, or of a folder with a file for each image."""
    path = documents[0].path
    entries = [(document, entry) for document in documents for entry in document.entries]
    claim = ("" if per_image else named_split(path)) or folder_split(path, index.tree.root)

    def name_of(entry: Entry) -> str:
        """The file's own name is surest, and the name inside it may add the extension."""
        first, last = entry.names[0], fs.last_name(entry.names[-1])
        names = (last,) if per_image and stem(last) == first else entry.names
        return next(filter(None, (index.known_name(name, path) for name in names)), "")

    names, claims = [name_of(entry) for _, entry in entries], [entry.split or claim for _, entry in entries]
    file = fs.join(fs.parent(path), "") + "/" if per_image else path
    for (document, entry), found in zip(entries, index.resolve(names, file, claims), strict=True):
        document.set_image(entry, found)


def _give_splits(found: Found, tree: Tree, per_image: bool, given: bool) -> None:
    """Gives each entry its split, and passes over a file of all images beside one for each split."""
    images = {} if per_image else {d.path: {entry.image for entry in d.entries} - {""} for d in found.documents}
    splits = file_splits(images, any_name=True) if images else {}
    in_folders = [path for path in splits if folder_split(path, tree.root)]
    if not given and (parts := in_folders if len(in_folders) > 1 and are_rivals(images.values()) else splits):
        found.passed_over = images.keys() - parts
        found.documents = [document for document in found.documents if document.path in parts]
        if are_rivals([images[path] for path in parts]):
            choices = (without_rivals(path, {other: images[other] for other in parts}) for path in parts)
            ways = (Way("", {"annotations": list(map(fs.display_path, paths))}) for paths in choices)
            raise Doubt(f"Several files in {tree.shown()} annotate the same images.", *ways)
    for document in found.documents:
        named, home = splits.get(document.path, ""), folder_split(document.path, tree.root)
        folders = {tree.split_of(entry.image) for entry in document.entries if entry.image}
        outranks = len(folders) == 1 and named == named_split(document.path)
        for entry in document.entries:
            entry.split = entry.split or (named if outranks else "") or tree.split_of(entry.image) or named or home


def _refuse_repeats(documents: list[Document]) -> None:
    """Marks the images that are annotated twice as bad."""
    first: dict[str, Entry] = {}
    for document in documents:
        for entry in document.entries:
            if entry.image and (other := first.setdefault(entry.image, entry)) is not entry:
                entry.is_bad = other.is_bad = True
                where = f"{fs.display_path(other.file)}, {other.where}".rstrip(":, ")
                document.problems.append(f"{entry.where}{fs.display_path(entry.image)} is also annotated in {where}")
