"""From what the user gave to samples: masks, then a label table, then class folders, then a flat folder."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import cast

from tfrec_cli import fs
from tfrec_cli.classes.find import LABEL_CLASS_FILE, MASK_CLASS_FILE, class_files
from tfrec_cli.classes.read import read_classes
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.dataset.layouts import source_coding
from tfrec_cli.dataset.manifest import MANIFEST_NAME, find_manifest
from tfrec_cli.errors import DataError, OptionError, suppress_bad_data
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension
from tfrec_cli.sources.class_folders import find_class_folders
from tfrec_cli.sources.options import Inputs, Source
from tfrec_cli.sources.pairs import find_pairs
from tfrec_cli.sources.path_lists import is_list, list_samples
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.sources.tables.find import given_table, nearby_tables
from tfrec_cli.sources.tree import Tree, list_tree
from tfrec_cli.text import format_list, plural

_UNREAD_PICTURES = ("dcm", "nii", "jp2", "jxl", "svg", "psd", "exr", "tga", "svs", "npy", "mp4", "raf", "cr3")


def find_samples(source: Source, inputs: Inputs) -> SourceListing:
    """Lists samples from names and tables. No image is read."""
    classes = None if inputs.classes is None else _given_classes(inputs.classes)
    tree = None
    if any(map(is_list, (inputs.labels, inputs.masks, inputs.targets))):
        found = list_samples(source, inputs, classes)
    else:
        tree = list_tree(source)
        if not tree.images:
            kinds = Counter(extension(name) or "no extension" for names in tree.others.values() for name in names)
            others = f" It holds {format_list(f'{count:,} {kind}' for kind, count in kinds.most_common())}." * bool(
                kinds
            )
            raise DataError(f"{tree.shown()} has no images.{others} Check the path, and unpack any archives.")
        found = _read_tree(tree, inputs, classes)
        found.inputs.add(tree.root)
    if not found.samples and not found.bad:
        raise DataError(f"{fs.display_path(found.root)} has no usable samples. {' '.join(found.notes)}".strip())
    if classes and found.task in ("unlabelled", "image_to_image"):
        raise DataError(f"--classes was given, but the source was read as {found.layout}. Add --labels or --masks.")
    if inputs.classes is not None and not is_list(inputs.classes):
        found.inputs.add(fs.absolute(fs.as_path(cast(str, inputs.classes))))
    used = Counter(map(fs.parent, [sample.path for sample in found.samples]))
    used.update(map(fs.parent, {sample.values[name] for name in found.pictures[1:] for sample in found.samples}))
    found.inputs.update(used)
    if tree:
        _count_unused(tree, found, used)
    return found


def _given_classes(source: fs.PathLike | Sequence[str]) -> ClassTable:
    """Reads a list of names, a class file, or the classes of an earlier dataset."""
    if is_list(source):
        return read_classes(source)
    folder = fs.absolute(fs.as_path(cast(str, source))).removesuffix("/" + MANIFEST_NAME)
    if not fs.is_dir(folder):
        return read_classes(source)
    manifest = find_manifest(folder)
    if manifest is None or manifest.classes is None:
        raise DataError(f"{fs.display_path(folder)} is not a tfrec dataset with classes. Give a class file instead.")
    return ClassTable(
        names=tuple(manifest.classes),
        colours=tuple(manifest.mask_colours) if manifest.mask_colours else None,
        origin=fs.display_path(folder),
        mask_coding=source_coding(manifest),
    )


def _read_tree(tree: Tree, inputs: Inputs, classes: ClassTable | None) -> SourceListing:
    found = None
    if inputs.labels is not None and (inputs.masks is not None or inputs.targets is not None):
        raise OptionError("labels excludes masks and targets; a table can name them in a mask or target column")
    # Class folders may have role words for names; a class file that lists them all says so.
    are_classes = classes and {fs.base_name(folder) for folder in tree.images} <= set(classes.names)
    if inputs.labels is None and inputs.label_column is None and not (are_classes and inputs.masks is None):
        found = None if inputs.targets is not None else find_pairs(tree, inputs, "mask")
        found = found or find_pairs(tree, inputs, "target")
    found = found or _read_labelled(tree, inputs, classes)
    if found.task == "segmentation" and found.samples:
        masks = fs.parent(found.samples[0].values["mask"])
        beside = None if classes else _class_file(MASK_CLASS_FILE, masks, tree.root, found.inputs)
        found.mask_classes = read_classes(beside) if beside else classes
        return _using(beside, found)
    return found


def _read_labelled(tree: Tree, inputs: Inputs, classes: ClassTable | None) -> SourceListing:
    notes: list[str] = []

    def from_tables(classes: ClassTable | None) -> SourceListing | None:
        notes.clear()
        if inputs.labels is None:
            return nearby_tables(tree, inputs, classes, notes)
        return given_table(tree, fs.absolute(fs.as_path(cast(str, inputs.labels))), inputs, classes)

    found = None
    if beside := None if classes else _class_file(LABEL_CLASS_FILE, tree.root, tree.root):
        with suppress_bad_data():  # it may be about something else
            found = from_tables(read_classes(beside))
    found = _using(beside, found) if found else from_tables(classes)
    if found is None and (inputs.label_column is not None or inputs.path_column is not None):
        raise DataError(f"No table in {tree.shown()} names its images. Give the table with --labels.")
    found = found or find_class_folders(tree, classes)
    if beside and beside not in found.inputs and found.task in ("classification", "multilabel"):
        notes.append(f"{fs.display_path(beside)} is not used. To take class ids from it, pass it as --classes.")
    found.notes += notes
    return found


def _using(class_file: str | None, found: SourceListing) -> SourceListing:
    if class_file and (found.classes or found.mask_classes):
        found.inputs.add(class_file)
        found.notes.append(f"Classes come from {fs.display_path(class_file)}.")
    return found


def _class_file(
    pattern: re.Pattern[str], start: str, root: str, tables: frozenset[str] | set[str] = frozenset()
) -> str | None:
    """The nearest one, from `start` up to the folder that also holds the images."""
    top, folder = fs.common_folder([start, root]), start
    for _ in range(5):
        paths = [path for path in class_files(folder, pattern) if path not in tables]
        if len(paths) > 1 and len({(table.names, table.colours) for table in map(read_classes, paths)}) > 1:
            choices = "\n".join(f"  --classes {fs.display_path(path)}" for path in paths)
            raise DataError(f"{fs.display_path(folder)} has several class files that differ. Add one of:\n{choices}")
        if paths or folder == top:
            return paths[0] if paths else None
        folder = fs.parent(folder)
    return None


def _count_unused(tree: Tree, found: SourceListing, used: Counter[str]) -> None:
    used.update(fs.parent(bad.path) for bad in found.bad if extension(bad.path) in IMAGE_EXTENSIONS)
    found.unused = Counter({tree.folder(folder): len(names) for folder, names in tree.images.items()}) - used
    kinds = Counter(extension(name) for names in tree.others.values() for name in names)
    many = [kind for kind, count in kinds.items() if count >= max(2, len(found.samples) / 2)]
    if notation := [kind for kind in many if kind in ("xml", "json", "txt") and kinds[kind] > 4]:
        count = plural(sum(kinds[kind] for kind in notation), f"{'/'.join(notation)} file")
        found.notes.append(f"{count} beside the images are not read: boxes and polygons are not stored.")
    elif any(
        re.search(r"coco|instances|annotations?", name) and name.endswith(".json")
        for names in tree.others.values()
        for name in names
    ):
        found.notes.append("The JSON annotations are not read: boxes and polygons are not stored.")
    if pictures := [f"{count:,} .{kind}" for kind, count in kinds.items() if kind in _UNREAD_PICTURES]:
        found.notes.append(f"Files in formats that tfrec does not read are left out: {format_list(pictures)}.")
