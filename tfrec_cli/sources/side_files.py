"""Finds the files that say something of the images, and that a reading does not use."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.errors import Way, suppress_bad_data
from tfrec_cli.images.formats import extension, stem, without_image_extension
from tfrec_cli.images.unread import GENERATOR_ADVICE
from tfrec_cli.sources.annotations import formats
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.related import spread
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.sources.tables.columns import is_metadata
from tfrec_cli.sources.tables.find import NOT_LABELS, ReadTable, column_ways, describe_nested
from tfrec_cli.sources.tree import Tree, escape_pattern
from tfrec_cli.sources.words import is_role_word, named_split, only_numbered
from tfrec_cli.spelling import spell
from tfrec_cli.text import plural, printable

_SAMPLED = 200  # files of one kind, whose names are compared with the images'
_LEAST_SHARE = 0.2  # of the images, that files of one kind must name
_MOST_OPENED = 40
_READ_BYTES = 500_000  # at each end of a file
_LEAST_NAMES = 20
_MOST_LABELS = 50  # a column with more values is not taken for a label that was missed
_WORKBOOKS = {"xls", "xlsm", "ods", "numbers"}
_CLOSED = {"mat", "npy", "npz", "h5", "hdf5", "pkl", "pickle", "parquet", "feather", "sqlite", "db"}  # not looked into
_TABLES = {"csv", "tsv", "xlsx"}
_TEXT = {"json", "jsonl", "ndjson", "geojson", "xml", "yaml", "yml", "txt", "lst", "idl", "odgt"}
# What cameras, editors and map programs write beside a picture.
_SIDECARS = {"xmp", "aae", "thm", "tfw", "jgw", "pgw", "wld", "prj", "ovr", "md5", "sha256", "dvc", "mov", "mp4"}
_SIDECARS |= {"cr2", "cr3", "nef", "arw", "raf", "dng", "orf", "rw2", "psd"}
_SEPARATOR = re.compile(r"[-_. ]")
_TOKEN = re.compile(r"""[^\r\n\t,;|"'<>/\\:=\[\]{}]+""")
_NOT_FOR_ANNOTATIONS = dict.fromkeys(("masks", "targets", "labels", "label_column", "classes", "mask_values", "ignore"))


class Unread(NamedTuple):
    cause: str
    ways: tuple[Way, ...] = ()  # that read the files
    rivals_folders: bool = False  # the files may give the images other classes than their folders do
    answers: Collection[str] = ()  # the images for which they hold answers of the reading's own kind


def unread_files(inventory: Inventory, listing: SourceListing) -> Iterator[Unread]:
    """Yields the annotations, the tables and the other files that name the images."""
    tables, seen = inventory.tables, set(listing.inputs)
    if not listing.from_annotations and not inventory.has_patterns:
        with suppress_bad_data():
            if found := inventory.annotations:
                paths = [document.path for document in found.documents]
                seen |= {*paths, *found.passed_over, *(project.path for project in found.projects)}
                name = fs.display_path(paths[0] if len(paths) == 1 else fs.common_folder(map(fs.parent, paths)))
                ways = (  # with masks at hand, the task alone would read those
                    Way(
                        "",
                        _NOT_FOR_ANNOTATIONS | {"task": task} | ({"annotations": name} if task == listing.task else {}),
                    )
                    for task in ("detection", "segmentation")
                )
                classes = {entry.image: {shape.name for shape in entry.shapes} for entry in found.entries}
                cause = f"The annotations in {name} ({found.kind}) are not used."
                yield Unread(cause, tuple(ways), not _agree(listing, classes))
    for read in (read for read in (*tables.read_all(listing.inputs), *tables.above) if read.table.nested):
        yield Unread(describe_nested(read.table), rivals_folders=True)
    for path in sorted(tables.unopened.keys() & set(tables.side_files)):
        seen.add(path)
        yield Unread(f"{tables.unopened[path].removesuffix('.')}.")
    for read in (read for read in (*tables.nearby, *tables.above) if read.path not in seen):
        seen.add(read.path)
        yield from _unread_table(read, listing, read in tables.above)
    yield from _other_files(inventory.tree, seen, thorough=listing.task == "unlabelled")


def _agree(listing: SourceListing, values: dict[str, set[str]]) -> bool:
    """Returns whether the images of each class have one of these values, which those of no other class have."""
    by_label: dict[object, list[set[str]]] = defaultdict(list)
    for sample in (sample for sample in listing.samples if values.get(sample.path) and "label" in sample.values):
        by_label[sample.values["label"]].append(values[sample.path])
    usual = [
        max(set().union(*sets), key=lambda name: sum(name in names for names in sets)) for sets in by_label.values()
    ]
    shares = [
        sum(name in names for names in sets) / len(sets) for name, sets in zip(usual, by_label.values(), strict=True)
    ]
    return len(set(usual)) == len(usual) and min(shares, default=1) > 0.9


def _unread_table(read: ReadTable, listing: SourceListing, is_above: bool) -> Iterator[Unread]:
    """Yields a table that holds shapes, or labels other than the class folders."""
    name, columns, table = fs.display_path(read.path), read.columns, read.table
    labels = {sample.path: sample.values.get("label") for sample in listing.samples}
    rows = [(image, row) for image, row in zip(read.images_among(labels), table.rows, strict=True) if image in labels]
    if is_above and 2 * len({image for image, _ in rows}) < len(labels) and not named_split(read.path):
        return
    divides = len(set(read.splits)) > 1 or (named_split(read.path) and 0 < len(rows) < len(labels) / 2)
    if is_above and divides and len({sample.split for sample in listing.samples}) == 1:
        ways = Way("", sources=(fs.display_path(fs.parent(read.path)),)), Way("", {"labels": name})
        yield Unread(f"{name} divides the images into splits.", ways, True)
    if columns.has_boxes and (tool := formats.detect_format(read.path)) and tool not in formats.FORMATS:
        yield Unread(formats.describe_unread(read.path, tool), rivals_folders=True)
    elif formats.table_format(read) and not listing.from_annotations:
        way = Way("", _NOT_FOR_ANNOTATIONS | {"annotations": name})
        yield Unread(f"{name} holds boxes or run lengths, and is not used.", (way,))
    elif columns.has_boxes and not formats.table_format(read):
        cause = f"{name} holds boxes, outlines or points, and lacks headings such as xmin, ymin, xmax, ymax."
        yield Unread(cause, rivals_folders=not table.header)
    if columns.has_boxes or not (candidates := columns.labels or columns.candidates) or not rows:
        return
    across, candidates = [], [column for column in candidates if column not in columns.groups]
    if listing.task == "classification" and not listing.label_column:
        rows = [(image, row) for image, row in rows if labels[image]] or rows
        folders = {str(labels[image]) for image, _ in rows}
        for column in candidates:
            pairs = {(labels[image], row.cells[column]) for image, row in rows}
            values = {cell for _, cell in pairs}
            if len(pairs) == len(values) == len(folders) < len(rows) and "None" not in folders:
                return  # it repeats the folders
            is_label = 1 < len(values) <= min(_MOST_LABELS, len(rows) / 2) and not is_metadata(table.name_of(column))
            # Folders such as patient001 and patient002 only number something, so any label that they share counts.
            across += [column] * (is_label and (len(pairs) > len(folders) or only_numbered(folders)))
    cause = "has labels that cut across the class folders" if across else "names the images and is not used"
    answers = [image for image, row in rows if listing.labelled and any(row.cells[at] for at in columns.labels)]
    is_joined = is_above or columns.groups or columns.split is not None
    if across or listing.task == "unlabelled" or not is_joined or (answers and not is_above):
        yield Unread(f"{name} {cause}.", tuple(column_ways(read, across, is_above)), bool(across), answers)


def _other_files(tree: Tree, seen: Collection[str], thorough: bool) -> Iterator[Unread]:
    """Yields files in formats that tfrec does not read. `thorough` adds any that may hold labels."""
    kinds, read_stems, singles = defaultdict(list), set(map(stem, seen)), []
    for path in tree.side_files():
        if (
            stem(path) not in read_stems
            and extension(name := fs.base_name(path)) not in _SIDECARS
            and not NOT_LABELS.search(name)
        ):
            kinds[extension(name)].append(path)
    for kind, paths in kinds.items():
        sampled = spread(paths, _SAMPLED)
        named = [path for path in sampled if not tree.stems.isdisjoint(_shortened(fs.base_name(path)))]
        if not named or (count := round(len(named) / len(sampled) * len(paths))) < _LEAST_SHARE * len(tree.stems):
            singles += paths
            continue
        tool = formats.detect_format(named[0]) if kind in _TEXT else None
        cause = (
            f"{plural(count, f'{kind} file'.strip())} named like the images, such as {fs.display_path(named[0])}, "
            f"cannot be read as labels. {GENERATOR_ADVICE}."
        )
        arrays = fs.join(escape_pattern(fs.display_path(fs.common_folder(map(fs.parent, named)))), "**/{id}.npy")
        ways = (Way("the arrays", {"masks": arrays}),) if kind == "npy" else ()
        is_foreign = tool and tool not in formats.FORMATS
        yield Unread(
            formats.describe_unread(named[0], tool) if tool and is_foreign else cause,
            ways,
            kind in _TEXT | _TABLES and tool not in formats.FORMATS,
        )
    order = sorted(
        singles, key=lambda path: (extension(path) not in _TEXT | _TABLES | _WORKBOOKS, path.count("/"), path)
    )
    for path in order[:_MOST_OPENED]:
        name, kind = fs.display_path(path), extension(path)
        if kind in formats.EXTENSIONS and (tool := formats.detect_format(path)) and tool not in formats.FORMATS:
            yield Unread(formats.describe_unread(path, tool), rivals_folders=True)
        elif kind in _WORKBOOKS:
            yield Unread(
                f"{name} is a workbook. If it labels the images, save it as CSV UTF-8 and pass that as "
                f"{spell('labels')}."
            )
        elif kind in _TEXT - {"txt", "lst"} and _names_images(path, tree.stems):
            yield Unread(
                f"{name} names the images, in a format that tfrec does not read. Export boxes or outlines as COCO. "
                f"{GENERATOR_ADVICE}."
            )
        elif thorough and kind in _TABLES:
            yield Unread(f"{name} has no column that names the images, such as {printable(min(tree.stems))}.")
        elif thorough and (
            kind in _CLOSED
            or is_role_word(stem(fs.base_name(path)))
            or (kind in _TEXT and _names_images(path, tree.stems))
        ):
            yield Unread(
                f"{name} may hold labels, and tfrec cannot read it. Write them as a CSV table for {spell('labels')}. "
                f"{GENERATOR_ADVICE}."
            )


def _shortened(name: str) -> Iterator[str]:
    """Yields a name's stem, whole and without the words at either end: `gt_img_1.txt` may be about `img_1`."""
    yield (name := stem(name))
    for mark in _SEPARATOR.finditer(name):
        yield from (name[: mark.start()], name[mark.end() :])


def _names_images(path: str, stems: set[str]) -> bool:
    size = fs.file_size(path)
    starts = {0, max(0, size - _READ_BYTES)}
    text = "\n".join(fs.read_range(path, start, _READ_BYTES).decode(errors="replace") for start in starts)
    tokens = {word for token in set(_TOKEN.findall(text)) for word in (token.strip(), *token.split())}
    named = {without_image_extension(token) for token in tokens if not token.isdigit()} & stems
    return len(named) >= min(_LEAST_NAMES, len(stems) / 2)
