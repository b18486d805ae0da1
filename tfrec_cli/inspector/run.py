"""inspect: verify records, whoever wrote them, and say what they hold."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from tfrec_cli import fs
from tfrec_cli.dataset.files import Paths, RecordSet, find_records, looks_like_records, path_list
from tfrec_cli.dataset.open import built_schema, find_schema, readable_image
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.dataset.verify import widened, with_fitted_label
from tfrec_cli.errors import DataError
from tfrec_cli.inspector.deep import read_deep
from tfrec_cli.inspector.findings import find_all
from tfrec_cli.inspector.gallery import read_views
from tfrec_cli.inspector.listing import list_records
from tfrec_cli.inspector.options import INSPECT_OPTIONS, InspectOptions
from tfrec_cli.inspector.report import Report, make_report
from tfrec_cli.inspector.result import InspectReport
from tfrec_cli.inspector.snippet import snippet
from tfrec_cli.inspector.stats import DatasetStats
from tfrec_cli.options import keywords
from tfrec_cli.progress import Progress, as_progress
from tfrec_cli.schema.schema import Schema
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, printable
from tfrec_cli.tfrecord.scan import Damage


@keywords(*INSPECT_OPTIONS)
def inspect(paths: Paths, *, progress: Progress | bool = False, **options: Any) -> InspectReport:
    """Reads every record in folders, files or globs. Damage is reported, not raised: see `Report.ok`."""
    progress = as_progress(progress)
    settings, given, named = InspectOptions.take(options), Overrides.take(options), path_list(paths)
    everything = find_records(named)
    chosen = everything.select(settings.split)
    page = None if settings.html is None else _page_path(fs.as_path(settings.html), everything)
    if settings.quick:
        stats = DatasetStats(chosen, built_schema(chosen) or Schema({}, "unknown"))
        for file in chosen.files:
            stats.count(file)
    else:
        stats = DatasetStats(chosen, find_schema(everything, settings.split, given), gallery=page is not None)
        with progress("Inspecting", chosen.bytes, "B") as advance, ExitStack() as stack:
            if settings.duplicates:
                _seek_duplicates(stats, stack, format_list(named))
            for file in chosen.files:
                stats.read(file, advance)
    warnings = list(find_all(stats))
    report = make_report(stats, warnings, verified=not settings.quick)
    report = replace(report, first_records=list_records(chosen, settings.records))
    if settings.deep or settings.code:
        schema = widened(report.schema, stats.pictures, chosen.examples, everything)
        has_lists = schema.origin != "tfrec" and schema.label and schema.label.multi
        report = replace(report, schema=with_fitted_label(schema, everything) if has_lists else schema)
    if stats.boxes:
        report = replace(report, schema=report.schema.with_features(boxes=stats.boxes.fitted()))
    if settings.deep:
        report = _with_deep(report, chosen, settings.aug, progress)
    report = replace(report, ok=not (report.problems or (settings.strict and report.warnings)))
    if settings.code:
        if not report.splits:
            raise DataError(f"{format_list(named)} lists no shards, so there is nothing to read. Build it again.")
        report = replace(report, code=snippet(report))
    if page:
        from tfrec_cli.inspector.page import report_page

        views = read_views(stats.gallery.places if stats.gallery else (), report.schema)
        groups = stats.duplicates.groups if stats.duplicates else []
        numbers = {feature.key: values for feature, values in stats.numbers.items()}
        numbers |= {"Box sides in pixels": stats.boxes.sides} if stats.boxes and stats.boxes.sides else {}
        title = format_list(map(fs.base_name, map(fs.absolute, named)), 3)
        fs.make_dirs(fs.parent(page))
        fs.write_bytes(page, report_page(report, views, groups, numbers, title).encode())
    return InspectReport(**vars(report))


def _seek_duplicates(stats: DatasetStats, stack: ExitStack, where: str) -> None:
    """Imports numpy and starts threads, which a plain inspect does without."""
    from tfrec_cli.inspector.duplicates import DuplicateStats
    from tfrec_cli.workers import local_workers

    readable_image(stats.schema, where)
    stats.duplicates = DuplicateStats(stats.schema, stack.enter_context(local_workers()))


def _page_path(path: str, records: RecordSet) -> str:
    """Refuses, before the scan, a path that would lose data: only an earlier page is written over."""
    if fs.is_dir(path):
        raise DataError(f"{printable(path)} is a folder. Give {spell('html')} a file name, such as report.html.")
    if fs.exists(path):
        is_input = fs.resolved(path) in {fs.resolved(file.path) for file in records.files}
        if (
            is_input
            or looks_like_records(path)
            or (fs.file_size(path) and not path.lower().endswith((".html", ".htm")))
        ):
            raise DataError(f"{printable(path)} exists and is not a web page. Give {spell('html')} another name.")
    return path


def _with_deep(report: Report, records: RecordSet, aug: bool, progress: Progress) -> Report:
    """Damaged files are skipped, since TensorFlow would only stop at what is already reported."""
    damaged = {problem.path for problem in report.problems}
    whole = tuple(file for file in records.files if file.path not in damaged)
    if not whole:
        return report
    found = read_deep(replace(records, files=whole, missing=()), report.schema, augment=aug, progress=progress)
    failures = [Damage(each["path"], each["record"], None, "unreadable", each["message"]) for each in found["failures"]]
    return replace(
        report,
        deep=found,
        problems=report.problems + failures,
        more_problems=report.more_problems + found["failed"] - len(failures),
    )
