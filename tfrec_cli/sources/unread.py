"""Finds the files that say something of the images and that no reading takes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from tfrec_cli import fs
from tfrec_cli.images.formats import extension, stem, without_image_extension
from tfrec_cli.sources.tables.find import NOT_LABELS
from tfrec_cli.sources.tree import Tree
from tfrec_cli.spelling import spell
from tfrec_cli.text import plural, printable

_SAMPLED = 200  # files of one kind, whose names are compared with the images'
_LEAST_SHARE = 0.2  # of the images, that files of one kind must name
_MOST_OPENED = 40
_READ_BYTES = 500_000  # at each end of a file
_LEAST_NAMES = 20
_WORKBOOKS = {"xlsx", "xls", "xlsm", "ods", "numbers"}
_CLOSED = {"mat", "npy", "npz", "h5", "hdf5", "pkl", "pickle", "parquet", "feather", "sqlite", "db"}  # not looked into
_TABLES = {"csv", "tsv"}
_TEXT = {"json", "jsonl", "ndjson", "geojson", "xml", "yaml", "yml", "txt", "lst", "idl", "odgt"}
# What cameras, editors and map programs write beside a picture.
_SIDECARS = {"xmp", "aae", "thm", "tfw", "jgw", "pgw", "wld", "prj", "ovr", "md5", "sha256", "dvc", "mov", "mp4"}
_SIDECARS |= {"cr2", "cr3", "nef", "arw", "raf", "dng", "orf", "rw2", "psd"}
_SEPARATOR = re.compile(r"[-_. ]")
_TOKEN = re.compile(r"""[^\r\n\t,;|"'<>/\\:=\[\]{}]+""")


def unread_files(tree: Tree, read: Collection[str], thorough: bool) -> Iterator[tuple[list[str], str]]:
    """Yields such files with a sentence on them. `thorough` adds those that may hold labels without naming an image."""
    kinds, read_stems = defaultdict(list), set(map(stem, read))
    for folder, names in tree.others.items():
        for name in names:
            path = fs.join(tree.folder(folder), name)
            if stem(path) not in read_stems and extension(name) not in _SIDECARS and not NOT_LABELS.search(name):
                kinds[extension(name)].append(path)
    if not kinds:
        return
    stems, singles = tree.stems, []
    for kind, paths in kinds.items():
        sampled = paths[:: 1 + len(paths) // _SAMPLED]
        named = [path for path in sampled if not stems.isdisjoint(_shortened(fs.base_name(path)))]
        if named and len(named) / len(sampled) * len(paths) >= _LEAST_SHARE * len(stems):
            count = plural(round(len(named) / len(sampled) * len(paths)), f"{kind} file".strip())
            yield (
                named,
                f"{count} named like the images, such as {fs.display_path(named[0])}, cannot be read as labels.",
            )
        else:
            singles += paths
    for path in sorted(
        singles, key=lambda path: (extension(path) not in _TEXT | _TABLES | _WORKBOOKS, path.count("/"), path)
    )[:_MOST_OPENED]:
        name, kind = fs.display_path(path), extension(path)
        if kind in _WORKBOOKS:
            yield (
                [path],
                f"{name} is a workbook. If it labels the images, save it as CSV UTF-8 and pass that as "
                f"{spell('labels')}.",
            )
        elif kind in _TEXT - {"txt", "lst"} and _names_images(path, stems):
            yield (
                [path],
                f"{name} names the images, in a format that tfrec does not read. Export boxes or outlines as COCO.",
            )
        elif thorough and kind in _TABLES:
            yield [path], f"{name} has no column that names the images, such as {printable(min(stems))}."
        elif thorough and (kind in _CLOSED or (kind in _TEXT and _names_images(path, stems))):
            yield (
                [path],
                f"{name} may hold labels, and tfrec cannot read it. Write them as a CSV table for {spell('labels')}.",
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
