"""tfrec.build converts a source to shards."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from tfrec_cli import fs
from tfrec_cli.builder.checked import CheckedFiles
from tfrec_cli.builder.describe import describe, describe_split, side_files
from tfrec_cli.builder.earlier import EarlierSplits, read_earlier
from tfrec_cli.builder.empty import without_empty
from tfrec_cli.builder.estimate import estimate_sizes
from tfrec_cli.builder.files import typical_size
from tfrec_cli.builder.options import BUILD_OPTIONS, DROP, BuildOptions
from tfrec_cli.builder.plan import BuildPlan, plan_build
from tfrec_cli.builder.precision import check_precision
from tfrec_cli.builder.report import build_facts
from tfrec_cli.builder.splits import compares_pictures, prepare_splits
from tfrec_cli.builder.summary import BuildReport
from tfrec_cli.builder.survey import survey_samples
from tfrec_cli.builder.write import job_fingerprint, write_dataset
from tfrec_cli.cluster import cluster_workers
from tfrec_cli.dataset.manifest import Manifest
from tfrec_cli.errors import DataError, suppress_bad_data, warn
from tfrec_cli.options import keywords
from tfrec_cli.progress import Progress, as_progress
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.samples import SourceListing, pictures_of
from tfrec_cli.sources.tables.write import check_list_path, write_list
from tfrec_cli.spelling import option_name
from tfrec_cli.workers import Workers, local_workers
from tfrec_cli.writer.commit import Stage, refuse_input_as_output, staging


@keywords(*BUILD_OPTIONS)
def build(
    source: Any, out: fs.PathLike = "shards", *, progress: Progress | bool = False, **options: Any
) -> BuildReport:
    """Turns images, with their labels, masks or targets, into TFRecord shards in the folder `out`.

    `source` is a folder, file, archive or glob, or a list of those. It may also be an array or a list of pictures,
    with `labels=`, `masks=` or `targets=` in the same order; any iterable of dicts; or a dict of those by split.
    `progress=True` draws bars.
    Raises DataError or OptionError, and then has published nothing.
    """
    progress = as_progress(progress)
    settings = BuildOptions.of(options)
    run, out = settings.run, fs.as_path(out)
    list_path = None if run.list is None else fs.absolute(fs.as_path(run.list))
    with ExitStack() as stack:
        # A source that must be spooled takes the staging folder before it is read.
        named = [fs.absolute(fs.as_path(source))] if isinstance(source, str | os.PathLike) else []
        stage = cache(lambda: stack.enter_context(staging(out, overwrite=run.overwrite, inputs=named)))
        scratch = fs.Scratch(None if run.dry_run or fs.is_url(out) else lambda: stage().scratch)
        stack.callback(scratch.mounts.clear)
        listing = find_samples(source, settings.inputs, options | {"out": None if out == "shards" else out}, scratch)
        if list_path:
            check_list_path(list_path, listing, out)
        refuse_input_as_output(fs.absolute(out), listing.inputs)
        if run.scheduler and scratch.folder and (run.dry_run or fs.is_url(out)):
            raise DataError(
                "This source is spooled to a local disk, which the cluster cannot read. Build into a folder that all "
                f"machines share, or leave out {option_name('scheduler')}."
            )
        staged = None if run.dry_run else stage()
        with planned(listing, settings, progress, thorough=run.dry_run, out=fs.absolute(out)) as (plan, workers):
            manifest = _written(plan, staged, workers, progress) if staged else _estimated(plan, workers)
    if list_path:
        samples = plan.survey.samples
        rows = [samples[index].replace(split=name) for name, own in plan.splits.items() for index in own.tolist()]
        write_list(list_path, rows, listing)
    for message in plan.warnings:
        warn(message)
    return BuildReport(**vars(build_facts(plan, manifest, out)))


@contextmanager
def planned(
    listing: SourceListing, settings: BuildOptions, progress: Progress, thorough: bool, out: str | None = None
) -> Iterator[tuple[BuildPlan, Workers]]:
    """Surveys the samples and makes every dataset-wide decision. The workers stay available for later steps.

    The files of a dataset in `out` keep their splits, and are not checked again. Without `out` nothing is built, so
    a large leak only warns.
    """
    run, ordering = settings.run, settings.ordering
    check_precision(listing, settings.inputs)
    listing = prepare_splits(listing, ordering)
    earlier = read_earlier(out, ordering) if out else EarlierSplits()
    # A preview decodes only what it shows, unless its splits depend on the other pictures.
    is_glance = not (out or thorough or ordering.split_ratio or ordering.leaks == DROP)
    if run.scheduler:
        pool = cluster_workers(run.scheduler)
    else:
        images = pictures_of(listing.samples, "image")
        pool = local_workers(run.workers, len(images), typical_size(images), fs.is_url(listing.root))
    with pool as workers:
        survey = survey_samples(
            listing,
            workers,
            progress,
            skip_bad=run.skip_bad,
            thorough=thorough,
            fingerprint=compares_pictures(listing, ordering) and not is_glance,
            earlier=CheckedFiles.read(out) if out and run.overwrite else CheckedFiles(),
        )

        def plan_with(leaks: str | None) -> BuildPlan:
            chosen = settings._replace(ordering=dataclasses.replace(ordering, leaks=leaks))
            plan = plan_build(listing, survey, chosen, earlier)
            return without_empty(plan, workers) if settings.inputs.skip_empty else plan

        plan = plan_with(ordering.leaks)
        if out and plan.leaks.are_large and not ordering.leaks:
            after_drop = None
            with suppress_bad_data():
                after_drop = plan_with(DROP).records
            raise plan.leaks.stop(listing, plan.records, after_drop)
        yield plan, workers


def _estimated(plan: BuildPlan, workers: Workers) -> Manifest:
    draft = describe(plan)
    draft.to_json()  # refuses one that is too large
    sizes = estimate_sizes(plan, workers, always=True).each
    splits = {name: replace(draft.splits[name], bytes=int(np.sum(sizes[own]))) for name, own in plan.splits.items()}
    return replace(draft, splits=splits)


def _written(plan: BuildPlan, stage: Stage, workers: Workers, progress: Progress) -> Manifest:
    draft = describe(plan)
    if finished := stage.begin(job_fingerprint(plan, draft)):
        return finished
    written, counts = write_dataset(plan, stage, workers, progress)
    splits = {name: describe_split(plan, name, own) if own else draft.splits[name] for name, own in counts.items()}
    return stage.publish(replace(draft, splits=splits), written, side_files(plan))
