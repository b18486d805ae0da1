"""Turns the annotations that were found into samples, with their task, classes and splits."""

from collections import Counter
from collections.abc import Collection, Sequence

from tfrec_cli import fs
from tfrec_cli.classes.find import LABEL_CLASS_FILE, class_files
from tfrec_cli.classes.read import read_classes
from tfrec_cli.classes.table import IGNORE_NAME, ClassTable, number_classes
from tfrec_cli.csv_text import whole_number
from tfrec_cli.errors import DataError, suppress_bad_data
from tfrec_cli.images.formats import stem
from tfrec_cli.masks.choice import MAX_MASK_CLASSES
from tfrec_cli.masks.coding import MaskCoding
from tfrec_cli.masks.values import WHITE, WHITE_16
from tfrec_cli.sources.annotations import formats
from tfrec_cli.sources.annotations.annotation import Annotation, PaintedMask
from tfrec_cli.sources.annotations.document import Entry
from tfrec_cli.sources.annotations.find import VOC_IMAGES, Found, folder_split, named_split
from tfrec_cli.sources.annotations.run_table import settle_order
from tfrec_cli.sources.annotations.yolo import project_splits
from tfrec_cli.sources.command import stop
from tfrec_cli.sources.image_sets import listed_splits
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.samples import BadFile, Sample, SourceListing
from tfrec_cli.sources.tables.index import FileIndex
from tfrec_cli.sources.tree import Tree
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, plural

_BACKGROUND = "background"


def annotated_samples(found: Found, index: FileIndex, inputs: Inputs, classes: ClassTable | None) -> SourceListing:
    tree, documents, entries = index.tree, found.documents, found.entries
    paints = _paints(found, tree, inputs)
    layout = f"images with {'outlines' if paints else 'boxes'} in {found.kind}"
    listing = SourceListing(root=tree.root, layout=layout, has_boxes=not paints, from_annotations=True)
    listing.inputs.update(
        found.passed_over, filter(None, (each.path for each in found.projects)), (each.path for each in documents)
    )
    listing.bad = [BadFile(each.path, problem) for each in documents for problem in each.problems]
    listing.column_uses = {name: use for each in documents for name, use in each.column_uses.items()}
    if found.kind == formats.RUNS:
        listing.notes.append(f"Run lengths are read in {settle_order(entries, inputs.rle_order, tree)} order.")
    _report(found, listing)
    listed = project_splits(found.projects, index, listing.inputs) or _image_sets(tree, listing)
    for entry in entries:
        entry.split = listed.get(entry.image, entry.split)
    named = {entry.image for entry in entries}
    others = {path: listed.get(path) or tree.split_of(path) for path in tree.all_paths() if path not in named}
    if found.kind == formats.YOLO:
        entries += _backgrounds(entries, others, listing)
    table, ids = _number_classes(found, inputs, classes, listing)
    ignored = Counter(shape.name for entry in entries for shape in entry.shapes if shape.name not in ids)
    spellings = Counter(name.casefold().strip(" .") for name in table.names)
    if alike := [name for name in table.names if spellings[name.casefold().strip(" .")] > 1]:
        listing.warnings.append(f"Classes that are spelled almost alike are kept apart: {format_list(alike)}.")
    good = [entry for entry in entries if not entry.is_bad]
    if paints:
        listing.pictures = ("image", "mask")
        listing.mask_classes, ids = _mask_classes(table, ids, ignored)
        dtype = "uint16" if len(listing.mask_classes.names) > WHITE else "uint8"
        for entry in good:
            mask = PaintedMask.of(entry.image, Annotation.of(entry, ids, paints), dtype)
            listing.samples.append(Sample(entry.image, entry.split, {"mask": mask}))
    else:
        listing.classes = table
        if ignored:
            listing.notes.append(f"Boxes of no class ({format_list(ignored)}) are dropped: {ignored.total():,}.")
        listing.samples = [Sample(e.image, e.split, {"boxes": Annotation.of(e, ids, paints)}) for e in good]
    listing.samples.sort(key=lambda sample: sample.path)
    _add_others(listing, found, entries, others, tree)
    return listing


def _paints(found: Found, tree: Tree, inputs: Inputs) -> bool:
    """Returns whether the task is segmentation, and not detection."""
    outlined = next((fs.display_path(each.path) for each in found.documents if each.has_outlines), None)
    if inputs.task == "segmentation" and not outlined and any(entry.shapes for entry in found.entries):
        cause = f"The annotations ({found.kind}) hold only boxes, and masks need outlines."
        raise stop(cause, {tree.command(task="detection"): "the boxes"})
    if outlined and inputs.task is None and found.kind == formats.COCO:
        commands = {tree.command(task="detection"): "boxes", tree.command(task="segmentation"): "class masks"}
        raise stop(f"{outlined} holds both boxes and outlines.", commands)
    return inputs.task == "segmentation" if inputs.task else bool(outlined)


def _report(found: Found, listing: SourceListing) -> None:
    skipped = Counter[str]()
    for document in found.documents:
        skipped.update(document.skipped)
    if skipped:
        counts = format_list(plural(count, kind) for kind, count in skipped.items())
        listing.notes.append(f"Shapes that are neither boxes nor outlines are dropped: {counts}.")
    if found.passed_over:
        files = format_list(map(fs.display_path, sorted(found.passed_over)), 3)
        listing.notes.append(
            f"Other annotation files are passed over: {files}. {spell('annotations')} chooses among them."
        )
    if found.strays:
        listing.inputs.update(found.strays)
        files = format_list(map(fs.display_path, found.strays), 3)
        listing.warnings.append(f"Annotations that name none of the images are left out: {files}.")


def _image_sets(tree: Tree, listing: SourceListing) -> dict[str, str]:
    """Returns the split that VOC's lists give each image, or "" for one that they leave out."""
    splits: dict[str, str] = {}
    for parent in sorted({folder.partition("ImageSets")[0] for folder in tree.others if "ImageSets" in folder}):
        below = (path for folder in tree.images if f"{folder}/".startswith(parent) for path in tree.paths(folder))
        # A list names an image by its stem, or by its path below JPEGImages.
        names = {p: (stem(fs.base_name(p)), stem(p.rpartition(f"{VOC_IMAGES}/")[2])) for p in below}
        known = {name for own in names.values() for name in own}
        if listed := listed_splits(tree, tuple(parent.split("/")[:-1]), known, listing, "Main"):
            splits |= {path: listed.get(long) or listed.get(short, "") for path, (short, long) in names.items()}
    return splits


def _backgrounds(entries: Sequence[Entry], others: dict[str, str], listing: SourceListing) -> list[Entry]:
    """Takes from `others` the images that lie with labelled ones, since YOLO needs no file for an empty image."""

    def place(path: str, split: str) -> tuple[str, str]:
        return path.rpartition("/images/")[0] or fs.parent(path), split

    labelled = {place(entry.image, entry.split) for entry in entries}
    empty = [Entry(p, (), split=split, image=p) for p, split in others.items() if place(p, split) in labelled]
    for entry in empty:
        del others[entry.image]
    if empty:
        listing.notes.append(f"Images without a label file are stored as background: {len(empty):,}.")
    return empty


def _add_others(listing: SourceListing, found: Found, entries: list[Entry], others: dict[str, str], tree: Tree) -> None:
    """Adds the splits that have no annotation files, and warns of other images that no annotation names."""

    def is_rendering(path: str) -> bool:
        """VOC's masks have the names of their images, in folders beside them."""
        return fs.parent(path) not in folders and fs.join(fs.parent(fs.parent(path)), VOC_IMAGES) in folders

    annotated = {entry.split for entry in entries}
    for document in (each for each in found.documents if each.problems and not each.entries):
        annotated.add(named_split(document.path) or folder_split(document.path, tree))
    folders = {fs.parent(entry.image) for entry in entries}
    annotated |= {tree.split_of(entry.image) for entry in entries if entry.split != "test"} - {"test"}
    left = [path for path, split in others.items() if split in annotated and (split or fs.parent(path) in folders)]
    left = [path for path in left if not is_rendering(path)]
    if listing.samples:
        listing.samples += (Sample(path, split) for path, split in others.items() if split and split not in annotated)
    if left:
        listing.warnings.append(
            f"No annotation names {plural(len(left), 'image')}, such as {fs.display_path(left[0])}. "
            "Such images are left out; list one with no objects to store it as background."
        )


def _number_classes(
    found: Found, inputs: Inputs, given: ClassTable | None, listing: SourceListing
) -> tuple[ClassTable, dict[str, int]]:
    """Follows --classes, the files' own order, a class file beside a table, or else the sorted names.

    Names that are to be ignored get no id.
    """
    used = {shape.name for entry in found.entries for shape in entry.shapes} - {IGNORE_NAME}
    if given:
        return number_classes(used - given.ignored_names, given)
    first = found.documents[0].path
    if found.kind in (formats.BOXES, formats.RUNS) and inputs.classes is None:
        for path in class_files(fs.parent(first), LABEL_CLASS_FILE):
            listing.inputs.add(path)
            with suppress_bad_data():
                table = read_classes(path)
                numbered = number_classes(used - table.ignored_names, table)
                listing.notes.append(f"Classes come from {fs.display_path(path)}.")
                return numbered
            listing.warnings.append(f"{fs.display_path(path)} is not used, as it does not list every class.")
    documents = sorted(found.documents, key=lambda each: not any(entry.split == "train" for entry in each.entries[:1]))
    lists = [*(each.names for each in found.projects), *(each.classes for each in documents)]
    names = dict.fromkeys(name for each in lists for name in each if name != IGNORE_NAME)
    if found.kind == formats.YOLO and not names:
        names = dict.fromkeys(number_classes(used, None, numbers_are_ids=True)[0].names)
    are_numbers = all(whole_number(name) is not None for name in used)
    names |= dict.fromkeys(sorted(used, key=lambda name: (whole_number(name) if are_numbers else 0, name)))
    described = found.projects[0].path if found.projects else ""
    origin = fs.display_path(described or (fs.parent(first) if found.kind in formats.PER_IMAGE else first))
    return ClassTable(names=tuple(names), origin=origin), {name: id_ for id_, name in enumerate(names)}


def _mask_classes(
    table: ClassTable, ids: dict[str, int], ignored: Collection[str]
) -> tuple[ClassTable, dict[str, int]]:
    """Puts the background first. The coding says that the painted values are the ids, so nothing guesses at them."""
    objects = [id_ for id_, name in enumerate(table.names) if name.strip("_").casefold() != _BACKGROUND]
    names = (_BACKGROUND, *(table.names[id_] for id_ in objects))
    if len(names) > MAX_MASK_CLASSES:
        raise DataError(f"{table.origin} has more than the {MAX_MASK_CLASSES:,} classes that a mask can hold.")
    moved = {old: new for new, old in enumerate(objects, 1)}
    colours = table.colours and ((0, 0, 0), *(table.colours[id_] for id_ in objects))
    top = WHITE_16 if len(names) > WHITE else WHITE
    ignored_ids = dict.fromkeys(ignored, top)
    values = (*range(len(names)), *ignored_ids.values())
    coding = MaskCoding(ids={value: value for value in values}, ignore_value=top if ignored else None)
    masks = ClassTable(names=names, colours=colours, origin=table.origin, mask_coding=coding)
    return masks, {name: moved.get(id_, 0) for name, id_ in ids.items()} | ignored_ids
