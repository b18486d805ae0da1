"""Leaves out of train the tiles or images that show nothing to learn."""

from dataclasses import replace
from functools import partial
from itertools import chain

from tfrec_cli.builder.encoder import SKIPPED, ExampleEncoder, WorkBatch
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.errors import DataError
from tfrec_cli.sources.samples import DEFAULT_SPLIT
from tfrec_cli.spelling import spell
from tfrec_cli.text import plural
from tfrec_cli.workers import Workers


def without_empty(plan: BuildPlan, workers: Workers) -> BuildPlan:
    """Other splits keep theirs, since a score must count false alarms."""
    if not (plan.schema.mask or plan.schema.boxes) or DEFAULT_SPLIT not in plan.splits:
        raise DataError(
            f"{spell('skip_empty', True)} needs a train split with masks or boxes, and the source was read as "
            f"{plan.listing.layout}. Leave it out, or add {spell('masks')}."
        )
    train, samples = plan.splits[DEFAULT_SPLIT], list(plan.survey.samples)
    nothing = {plan.masks.background, plan.masks.coding.ignore_value} if plan.masks else set()
    found = workers.map(partial(_empty_tiles, plan.encoder, nothing), plan.batches(train), lambda batch: batch.memory)
    for index, places in zip(train.tolist(), chain.from_iterable(found), strict=True):
        samples[index] = samples[index].replace(values={**samples[index].values, SKIPPED: places})
    marked = replace(plan, survey=replace(plan.survey, samples=samples))
    if not len(kept := train[marked.records_each[train] > 0]):
        raise DataError(
            f"{spell('skip_empty', True)} would leave train empty: no sample has an object. Check the annotations."
        )
    skipped = plural(
        int((plan.records_each - marked.records_each).sum()), "tile" if plan.options.pixels.tile else "image"
    )
    notes = [*plan.notes, f"Left out of train as empty: {skipped}."]
    return replace(marked, splits=plan.splits | {DEFAULT_SPLIT: kept}, notes=notes)


def _empty_tiles(encoder: ExampleEncoder, nothing: set[int | None], batch: WorkBatch) -> list[frozenset[int]]:
    name, found = "mask" if "mask" in encoder.features else "boxes", []
    feature = encoder.features[name]
    for item in batch.items():
        counts = map(feature.count, encoder.each_record(item, name))
        found.append(frozenset(place for place, own in enumerate(counts) if own.keys() <= nothing))
    return found
