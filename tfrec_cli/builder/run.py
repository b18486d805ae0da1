"""tfrec.build: image folders to shards."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from msgspec.structs import replace

from tfrec_cli import fs
from tfrec_cli.builder.describe import colour_table, describe
from tfrec_cli.builder.estimate import estimate_sizes
from tfrec_cli.builder.files import typical_size
from tfrec_cli.builder.options import BuildOptions
from tfrec_cli.builder.plan import BuildPlan, decide
from tfrec_cli.builder.report import BuildReport, report_on
from tfrec_cli.builder.survey import survey_samples
from tfrec_cli.builder.write import job_fingerprint, write_dataset
from tfrec_cli.dataset.manifest import Manifest, check_class_counts_fit
from tfrec_cli.progress import Progress, no_progress
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Source
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.sources.tables.write import check_list_path, write_list
from tfrec_cli.workers import Workers, cluster_workers, local_workers
from tfrec_cli.writer.commit import Stage, refuse_input_as_output, staging


def build(
    source: Source, out: fs.PathLike = "shards", *, progress: Progress = no_progress, **options: Any
) -> BuildReport:
    """Turns images, with their labels, masks or targets, into TFRecord shards in the folder `out`.

    `source` is a folder, file or glob, a list of those, or a list of image paths with a parallel `labels=`,
    `masks=` or `targets=` list. The keywords are the options of `tfrec build`, with `_` for `-`, and
    `shuffle=False` for `--no-shuffle`. Raises DataError or OptionError, and then has published nothing.
    """
    settings = BuildOptions.from_keywords(**options)
    running, out = settings.running, fs.as_path(out)
    found = find_samples(source, settings.inputs)
    listing = None if running.list is None else fs.absolute(fs.as_path(running.list))
    if listing:
        check_list_path(listing, found.task, found.inputs, out)
    if running.dry_run:
        refuse_input_as_output(fs.absolute(out), found.inputs)
        with decided(found, settings, progress, thorough=True) as (dataset, workers):
            manifest = _estimated(dataset, workers)
    else:
        with (
            staging(out, overwrite=running.overwrite, inputs=found.inputs) as stage,
            decided(found, settings, progress, thorough=False) as (dataset, workers),
        ):
            manifest = _written(dataset, stage, workers, progress)
    if listing:
        _write_list(dataset, listing)
    return report_on(dataset, manifest, out)


@contextmanager
def decided(
    found: SourceListing, settings: BuildOptions, progress: Progress, thorough: bool
) -> Iterator[tuple[BuildPlan, Workers]]:
    """Surveys the samples and makes every dataset-wide decision, on workers that stay for what follows."""
    running = settings.running
    if running.scheduler:
        pool = cluster_workers(running.scheduler)
    else:
        paths = [sample.path for sample in found.samples]
        pool = local_workers(running.workers, len(paths), typical_size(paths), fs.is_url(found.root))
    with pool as workers:
        survey = survey_samples(found, workers, progress, skip_bad=running.skip_bad, thorough=thorough)
        yield decide(found, survey, settings), workers


def _draft(dataset: BuildPlan) -> tuple[Manifest, bytes]:
    """Returns the manifest without shards, and its JSON. Refuses one that is already past the size limit."""
    if dataset.found.task in ("classification", "multilabel"):
        check_class_counts_fit(len(dataset.classes or ()), len(dataset.splits))
    draft = describe(dataset)
    return draft, draft.to_json()


def _estimated(dataset: BuildPlan, workers: Workers) -> Manifest:
    draft, sizes = _draft(dataset)[0], estimate_sizes(dataset, workers, always=True).each
    splits = {name: replace(draft.splits[name], bytes=int(np.sum(sizes[own]))) for name, own in dataset.splits.items()}
    return replace(draft, splits=splits)


def _written(dataset: BuildPlan, stage: Stage, workers: Workers, progress: Progress) -> Manifest:
    draft, described = _draft(dataset)
    if finished := stage.begin(job_fingerprint(dataset, described)):
        return finished
    written, mask_pixels = write_dataset(dataset, stage.folder, workers, progress)
    if dataset.masks:
        splits = {
            name: replace(split, mask_pixels=dict(sorted(mask_pixels[name].items())))
            for name, split in draft.splits.items()
        }
        draft = replace(draft, splits=splits)
    return stage.publish(draft, written, colour_table(dataset))


def _write_list(dataset: BuildPlan, path: str) -> None:
    samples = dataset.survey.samples
    rows = (samples[index]._replace(split=name) for name, own in dataset.splits.items() for index in own.tolist())
    write_list(path, rows, dataset.found.task, dataset.classes or ())
