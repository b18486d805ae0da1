"""extract converts records back to image files, masks, a label table and a class file."""

import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from tfrec_cli import fs
from tfrec_cli.dataset.box_stats import scan_boxes
from tfrec_cli.dataset.files import Paths, RecordSet, find_records, place_text
from tfrec_cli.dataset.infer.roles import shapes_text
from tfrec_cli.dataset.layouts import TILE_X, TILE_Y
from tfrec_cli.dataset.open import open_records, readable_image
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.dataset.picture_files import picture_file
from tfrec_cli.dataset.verify import with_value_ranges
from tfrec_cli.errors import DataError
from tfrec_cli.extractor.command import build_command
from tfrec_cli.extractor.file_names import FileNames, picture_folder
from tfrec_cli.extractor.options import EXTRACT_OPTIONS, ExtractOptions
from tfrec_cli.extractor.tables import LABELS_NAME, Extracted, write_tables
from tfrec_cli.images.formats import without_image_extension
from tfrec_cli.images.header import BadImage
from tfrec_cli.options import keywords
from tfrec_cli.progress import Advance, Progress, as_progress
from tfrec_cli.schema.schema import Schema
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, printable
from tfrec_cli.tfrecord.example import Example, parse_example
from tfrec_cli.tfrecord.scan import read_batches
from tfrec_cli.workers import local_workers
from tfrec_cli.writer.lock import hold_lock

_TINY_PIXELS = 64 * 64
_UNFINISHED = ".tfrec-extracting"


@dataclass(frozen=True)
class ExtractReport:
    out: str
    records: int
    splits: dict[str, int]
    files: list[str]  # the folders and tables in `out`
    skipped: list[str] = field(repr=False)
    guessed_shape: str | None  # of raw pixels whose records store none
    build_command: str  # gives the same pixels and labels again


class _Job(NamedTuple):
    place: str
    split: str
    name: str  # below the role's folder, without an extension
    group: str  # the picture that a tile was cut from, or empty
    example: Example


@keywords(*EXTRACT_OPTIONS)
def extract(
    paths: Paths, out: fs.PathLike = "extracted", *, progress: Progress | bool = False, **options: Any
) -> ExtractReport:
    """Writes `images/<split>/`, `masks/` or `targets/`, `labels.csv` and `classes.txt` into a new folder.

    A record without a readable image is an error, unless `skip_bad` leaves it out.
    """
    progress = as_progress(progress)
    settings, out = ExtractOptions.take(options), fs.as_path(out)
    records, schema = open_records(find_records(paths), settings.split, Overrides.take(options))
    where = format_list((file.path for file in records.files), 3)
    image = readable_image(schema, where)
    schema = with_value_ranges(schema, records.examples)
    if schema.boxes and schema.origin != "tfrec":
        schema = schema.with_features(boxes=scan_boxes(schema.boxes, records).fitted())
    rows: list[Extracted] = []
    skipped: list[str] = []
    # With tiny pictures, threads only fight over the GIL, unless they have a network to wait for.
    tiny = image.size and image.size.max_height * image.size.max_width <= _TINY_PIXELS and not fs.is_url(out)
    with _output(out) as folder:
        with progress("Extracting", records.bytes, "B") as advance, local_workers(1 if tiny else None) as workers:
            for results in workers.map(
                partial(_write_pictures, schema, folder), _jobs(records, schema, folder, advance)
            ):
                rows += (result for result in results if isinstance(result, Extracted))
                skipped += (result for result in results if isinstance(result, str))
                if skipped and not settings.skip_bad:
                    raise DataError(
                        f"{skipped[0]}. Pass {spell('skip_bad', True)} to leave such records out. Nothing was "
                        "extracted."
                    )
        if not rows:
            raise DataError(f"No record in {where} has a readable image. tfrec inspect says why.")
        files = [f"{picture_folder(name)}/" for name in schema.pictures] + write_tables(folder, rows, schema)
    splits, guess = dict(Counter(row.split for row in rows)), shapes_text(image.likely_shapes[:1]) or None
    return ExtractReport(out, len(rows), splits, files, skipped, guess, build_command(out, schema, rows, files))


@contextmanager
def _output(out: str) -> Iterator[str]:
    """Yields the folder to write into. On a local disk it is hidden until everything is written."""
    if fs.exists(out) and (not fs.is_dir(out) or not all(map(fs.is_hidden, fs.list_dir(out).names))):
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


def _jobs(records: RecordSet, schema: Schema, folder: str, advance: Advance) -> Iterator[list[_Job]]:
    """Names each record's files."""
    file_names: dict[str, FileNames] = defaultdict(FileNames)
    split_names, filename = FileNames(), schema.features.get("filename")
    folders = {split: split_names.stem(split) for split in records.splits}
    for file in records.files:
        below = folders[file.split]
        for name in schema.pictures:
            fs.make_dirs(fs.join(folder, f"{picture_folder(name)}/{below}"))
        for batch in read_batches(file.path, advance, file.expected):
            jobs = []
            for record, example in enumerate(map(parse_example, batch.payloads), batch.record):
                corner = TILE_Y.decode(example), TILE_X.decode(example)
                tile = "_y{}_x{}".format(*corner) if all(isinstance(side, int) for side in corner) else ""
                stored = filename.decode(example) if filename else ""
                stem, group = file_names[below].stem(stored, tile), without_image_extension(stored) if tile else ""
                jobs.append(_Job(place_text(file.path, record), file.split, f"{below}/{stem}", group, example))
            yield jobs


def _write_pictures(schema: Schema, folder: str, jobs: list[_Job]) -> list[Extracted | str]:
    """Returns each record's row in the table, or the reason why it was skipped."""
    pictures, label, boxes, columns = schema.pictures, schema.label, schema.boxes, schema.columns
    results: list[Extracted | str] = []
    for place, split, stem, group, example in jobs:
        try:
            present = (name for name in pictures if name == "image" or example.all(pictures[name].key))
            files = {name: picture_file(example, pictures[name]) for name in present}
        except BadImage as error:
            results.append(f"{place}: {error}")
            continue
        paths = {name: f"{picture_folder(name)}/{stem}.{ending}" for name, (ending, _) in files.items()}
        for name, (_, data) in files.items():
            fs.write_bytes(fs.join(folder, paths[name]), data)
        classes = label.decode(example) if label else []
        values = {name: feature.decode(example) for name, feature in columns.items()}
        size = pictures["image"].size_in(example) if boxes and boxes.key in example.features else None
        results.append(Extracted(split, paths, classes, boxes.decode(example) if boxes else [], size, values, group))
    return results
