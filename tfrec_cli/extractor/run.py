"""extract: records back to image files, masks, a label table and a class file."""

import os
import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tfrec_cli import checks, fs
from tfrec_cli.dataset.faults import place_text
from tfrec_cli.dataset.files import Paths, RecordSet
from tfrec_cli.dataset.infer.roles import shape_advice, shapes_text
from tfrec_cli.dataset.keys import TILE_X, TILE_Y
from tfrec_cli.dataset.open import open_records
from tfrec_cli.dataset.verify import with_value_ranges
from tfrec_cli.errors import DataError
from tfrec_cli.extractor.file_names import FileNames
from tfrec_cli.extractor.pictures import mask_file, picture_file
from tfrec_cli.extractor.tables import LABELS_NAME, Extracted, complete_classes, write_tables
from tfrec_cli.images.header import BadImage
from tfrec_cli.progress import Advance, Progress, no_progress
from tfrec_cli.schema.annotations import LabelReader, read_boxes, stored_class_names, stored_name
from tfrec_cli.schema.schema import Layout
from tfrec_cli.text import format_list, printable
from tfrec_cli.tfrecord.example import Example, as_text, parse_example
from tfrec_cli.tfrecord.scan import read_batches
from tfrec_cli.workers import local_workers
from tfrec_cli.writer.lock import hold_lock

_UNFINISHED = ".tfrec-extracting"


@dataclass(frozen=True)
class ExtractReport:
    out: str
    records: int
    splits: dict[str, int]
    files: list[str]  # the folders and tables in `out`
    skipped: list[str]
    guessed_shape: str | None  # of raw pixels whose records store none
    build_command: str  # gives the same pixels and labels again


class _Job(NamedTuple):
    place: str
    split: str
    name: str  # below the role's folder, without an extension
    example: Example


def extract(
    paths: Paths,
    out: fs.PathLike = "extracted",
    *,
    split: str | None = None,
    skip_bad: bool = False,
    image_key: str | None = None,
    mask_key: str | None = None,
    label_key: str | None = None,
    shape: str | Sequence[int] | None = None,
    progress: Progress = no_progress,
) -> ExtractReport:
    """Writes `images/<split>/`, `masks/` or `targets/`, `labels.csv` and `classes.txt` into a new folder.

    A record without a readable image is an error, unless `skip_bad` leaves it out.
    """
    checks.flag("skip_bad", skip_bad)
    out = fs.as_path(out)
    records, layout = open_records(
        paths, split=split, image_key=image_key, mask_key=mask_key, label_key=label_key, shape=shape
    )
    where = format_list((file.path for file in records.files), 3)
    if layout.image is None:
        raise DataError(f"No image was found in {where}. tfrec inspect lists the features; name one with --image-key.")
    if not layout.image.has_shape:
        raise DataError(f"{where}: {shape_advice(layout.image)}")
    guess = shapes_text(layout.image.likely_shapes[:1]) or None
    layout = with_value_ranges(layout, records)
    rows: list[Extracted] = []
    skipped: list[str] = []
    names: dict[int, str] = {}
    with _output(out) as folder:
        with progress("Extracting", records.bytes, "B") as advance, local_workers(_threads(layout, out)) as workers:
            jobs = _jobs(records, layout, folder, names, advance)
            for results in workers.map(partial(_write_pictures, layout, folder), jobs):
                rows += (result for result in results if isinstance(result, Extracted))
                skipped += (result for result in results if isinstance(result, str))
                if skipped and not skip_bad:
                    raise DataError(f"{skipped[0]}. Pass --skip-bad to leave such records out. Nothing was extracted.")
        if not rows:
            raise DataError(f"No record in {where} has a readable image. tfrec inspect says why.")
        tables = write_tables(folder, rows, layout, complete_classes(layout, names, rows))
    splits = dict(Counter(row.split for row in rows))
    folders = [f"{role}s/" for role in _roles(layout)]
    return ExtractReport(out, len(rows), splits, folders + tables, skipped, guess, _build_command(out, layout, splits))


def _threads(layout: Layout, out: str) -> int | None:
    """With tiny pictures, threads only fight over the GIL, unless they have a network to wait for."""
    size = layout.image.size if layout.image else None
    return 1 if size and size.max_height * size.max_width <= 64 * 64 and not fs.is_url(out) else None


def _roles(layout: Layout) -> list[str]:
    return [role for role in ("image", "mask", "target") if getattr(layout, role)]


@contextmanager
def _output(out: str) -> Iterator[str]:
    """The folder to write into: on a local disk, a hidden one until all is there."""
    if fs.exists(out) and (not fs.is_dir(out) or any(not fs.is_hidden(entry.name) for entry in fs.list_dir(out))):
        raise DataError(f"{printable(out)} exists and is not an empty folder. Choose another output with -o.")
    if fs.is_url(out):
        yield out
        return
    is_new, hidden = not fs.exists(out), fs.join(out, _UNFINISHED)
    folder = fs.join(hidden, "files")
    fs.make_dirs(hidden)
    with hold_lock(fs.absolute(hidden)):
        shutil.rmtree(folder, ignore_errors=True)
        try:
            yield folder
            for name in sorted(os.listdir(folder), key=lambda name: name == LABELS_NAME):
                fs.move(fs.join(folder, name), fs.join(out, name))
        finally:
            shutil.rmtree(hidden, ignore_errors=True)
            if is_new:
                with suppress(OSError):  # it stays if it holds anything
                    os.rmdir(out)


def _jobs(
    records: RecordSet, layout: Layout, folder: str, names: dict[int, str], advance: Advance
) -> Iterator[list[_Job]]:
    """Names each record's files, and notes in `names` the class names that records store."""
    file_names: dict[str, FileNames] = defaultdict(FileNames)
    split_names = FileNames()
    folders = {split: split_names.stem(split) for split in records.splits}
    for file in records.files:
        below = folders[file.split]
        for role in _roles(layout):
            fs.make_dirs(fs.join(folder, f"{role}s/{below}"))
        for batch in read_batches(file.path, advance, file.expected):
            jobs = []
            for record, example in enumerate(map(parse_example, batch.payloads), batch.record):
                corner = (example.first(TILE_Y), example.first(TILE_X))
                tile = "_y{}_x{}".format(*corner) if all(isinstance(side, int) for side in corner) else ""
                stem = file_names[below].stem(stored_name(example, layout), tile)
                jobs.append(_Job(place_text(file.path, record), file.split, f"{below}/{stem}", example))
                names.update(stored_class_names(example, layout.label_key, layout.label_text_key))
            yield jobs


def _write_pictures(layout: Layout, folder: str, jobs: list[_Job]) -> list[Extracted | str]:
    """For each record, its row in the table or why it has none."""
    assert layout.image
    labels = LabelReader(layout)
    results: list[Extracted | str] = []
    for place, split, name, example in jobs:
        try:
            files = {"images": picture_file(example, layout.image)}
            if layout.mask and example.all(layout.mask.key):
                files["masks"] = mask_file(example, layout)
            if layout.target and example.all(layout.target.key):
                files["targets"] = picture_file(example, layout.target, layout.image)
        except BadImage as error:
            results.append(f"{place}: {error}")
            continue
        paths = [f"{role}/{name}.{file.extension}" for role, file in files.items()]
        for path, file in zip(paths, files.values(), strict=True):
            fs.write_bytes(fs.join(folder, path), file.data)
        values = example.all(layout.label_key)
        ids = labels.ids(values)
        label = ";".join(map(as_text, values)) if ids is None else ids
        results.append(Extracted(split, paths[0], "".join(paths[1:2]), label, read_boxes(example, layout)))
    return results


def _build_command(out: str, layout: Layout, splits: dict[str, int]) -> str:
    """With the options that keep build from deciding anything anew."""
    assert layout.image
    words = ["tfrec", "build", out]
    if splits.keys() - {"train", "val", "test"}:
        words += ["--labels", fs.join(out, LABELS_NAME)]
    if layout.multilabel:
        words += ["--label-separator", ";"]
    if layout.mask and layout.mask.channels == 1:
        words += ["--mask-values", "keep"]
        words += [] if layout.ignore_value is None else ["--ignore", str(layout.ignore_value)]
    if layout.image.storage == "encoded" and layout.image.channels in (2, 4):
        words += ["--channels", str(layout.image.channels)]
    return shlex.join(words)
