"""inspect: verify records, whoever wrote them, and say what they hold."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from tfrec_cli import checks, fs
from tfrec_cli.dataset.files import Paths, RecordSet, find_records, looks_like_records, path_list
from tfrec_cli.dataset.infer.roles import Overrides
from tfrec_cli.dataset.open import built_layout, find_layout
from tfrec_cli.dataset.verify import widened
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.inspector.findings import find_all
from tfrec_cli.inspector.listing import list_records
from tfrec_cli.inspector.report import Report, make_report
from tfrec_cli.inspector.stats import DatasetStats
from tfrec_cli.progress import Progress, no_progress
from tfrec_cli.schema.schema import Layout
from tfrec_cli.text import format_list, printable
from tfrec_cli.tfrecord.scan import Damage


def inspect(
    paths: Paths,
    *,
    split: str | None = None,
    records: int = 0,
    quick: bool = False,
    deep: bool = False,
    aug: bool = False,
    strict: bool = False,
    code: bool = False,
    html: fs.PathLike | None = None,
    image_key: str | None = None,
    mask_key: str | None = None,
    label_key: str | None = None,
    shape: str | Sequence[int] | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Reads every record in folders, files or globs. Damage is reported, not raised: see `Report.ok`.

    `records` lists the first few; `quick` only counts; `deep` also runs them through `load`, augmented with
    `aug`; `strict` lets warnings make `ok` false; `code` adds a tf.data script; `html` writes a page.
    """
    given = Overrides(image_key=image_key, mask_key=mask_key, label_key=label_key, shape=shape)
    for name, value in (("quick", quick), ("deep", deep), ("aug", aug), ("strict", strict), ("code", code)):
        checks.flag(name, value)
    _check_options(records, quick, deep, aug, code, html)
    named = path_list(paths)
    everything = find_records(named)
    chosen = everything.select(split)
    page = None if html is None else _page_path(fs.as_path(html), everything)
    if quick:
        stats = DatasetStats(chosen, built_layout(chosen) or Layout(name="unknown"))
        for file in chosen.files:
            stats.count(file)
    else:
        stats = DatasetStats(chosen, find_layout(everything, split, given), gallery=page is not None)
        with progress("Inspecting", chosen.bytes, "B") as advance:
            for file in chosen.files:
                stats.read(file, advance)
    report = make_report(stats, find_all(stats), verified=not quick)
    report = replace(report, first_records=list_records(chosen, records))
    if deep or code:
        report = replace(report, layout=widened(report.layout, stats.pictures, chosen, everything))
    if deep:
        report = _with_deep(report, chosen, aug, progress)
    report = replace(report, ok=not (report.problems or (strict and report.warnings)))
    if code and not report.splits:
        raise DataError(f"{format_list(named)} lists no shards, so there is nothing to read. Build it again.")
    if code:
        from tfrec_cli.inspector.snippet import snippet

        report = replace(report, code=snippet(report))
    if page:
        _write_page(page, report, stats, format_list(map(fs.base_name, map(fs.absolute, named)), 3))
    return report


def _check_options(records: int, quick: bool, deep: bool, aug: bool, code: bool, html: object) -> None:
    if records < 0:
        raise OptionError(f"records must be 0 or more, not {records}")
    if aug and not deep:
        raise OptionError("--aug changes only what --deep reads. Pass both, or use tfrec preview --aug.")
    if quick and (deep or code or html is not None):
        raise OptionError("--quick only counts, so it cannot be combined with --deep, --code or --html.")


def _page_path(path: str, records: RecordSet) -> str:
    """Refuses, before the scan, a path that would lose data: only an earlier page is written over."""
    if fs.is_dir(path):
        raise DataError(f"{printable(path)} is a folder. Give --html a file name, such as report.html.")
    if fs.exists(path):
        is_input = fs.resolved(path) in {fs.resolved(file.path) for file in records.files}
        if (
            is_input
            or looks_like_records(path)
            or (fs.file_size(path) and not path.lower().endswith((".html", ".htm")))
        ):
            raise DataError(f"{printable(path)} exists and is not a web page. Give --html another name.")
    return path


def _write_page(path: str, report: Report, stats: DatasetStats, title: str) -> None:
    from tfrec_cli.inspector.page import report_page
    from tfrec_cli.inspector.views import read_views

    views = read_views(stats.picks, replace(report.layout, classes=stats.labels.classes())) if stats.picks else ()
    page = report_page(report, views, title)
    fs.make_dirs(fs.parent(path))
    fs.write_bytes(path, page.encode())


def _with_deep(report: Report, records: RecordSet, aug: bool, progress: Progress) -> Report:
    """Damaged files are left out: TensorFlow would only stop at what is already reported."""
    damaged = {problem.path for problem in report.problems}
    whole = tuple(file for file in records.files if file.path not in damaged)
    if not whole:
        return report
    from tfrec_cli.inspector.deep import read_deep

    found = read_deep(replace(records, files=whole, missing=()), report.layout, augment=aug, progress=progress)
    failures = [Damage(each.path, each.record, None, "unreadable", each.message) for each in found.failures]
    return replace(
        report,
        deep=asdict(found),
        problems=report.problems + failures,
        more_problems=report.more_problems + found.failed - len(failures),
    )
