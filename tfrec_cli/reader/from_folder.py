"""Reads source folders as records, without building them first."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.describe import describe_split
from tfrec_cli.builder.options import BuildOptions
from tfrec_cli.builder.run import planned
from tfrec_cli.dataset.files import looks_like_records
from tfrec_cli.dataset.manifest import MANIFEST_NAME
from tfrec_cli.dataset.names import STAGING_NAME
from tfrec_cli.dataset.splits import Splits, choose_splits
from tfrec_cli.errors import warn
from tfrec_cli.images.formats import extension
from tfrec_cli.images.geometry import Transform
from tfrec_cli.images.header import Array
from tfrec_cli.progress import Progress, no_progress
from tfrec_cli.reader.feed import Feed
from tfrec_cli.schema.feature import Counts, Record
from tfrec_cli.schema.schema import Schema
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Source
from tfrec_cli.sources.patterns import is_pattern
from tfrec_cli.sources.rows.find import is_parquet
from tfrec_cli.sources.tree import as_paths, is_image


def is_image_source(source: Source) -> bool:
    """Returns whether `source` holds images, loose or in Parquet, rather than record files. Its first path decides."""
    for path in as_paths(source)[:1]:
        if is_pattern(path) or extension(path) == "npy" or fs.archive_in(path):
            return True
        for match in fs.glob(path)[:20] if fs.is_glob(path) else [path]:
            if (verdict := _holds_images(match)) is not None:
                return verdict
    return False


def _is_sample_file(path: str) -> bool:
    return is_parquet(path) or is_image(fs.parent(path), fs.base_name(path))


def _holds_images(path: str) -> bool | None:
    if not fs.is_dir(path):
        return _is_sample_file(path) if fs.exists(path) else None
    if any(fs.exists(fs.join(path, name)) for name in (MANIFEST_NAME, STAGING_NAME)):
        return False
    verdict = None
    for folder, names in fs.walk(path):
        paths = [fs.join(fs.join(path, folder), name) for name in names[:20]]
        # A picture beside record files is a preview; shards below image folders are an earlier build.
        if any(os.path.splitext(own)[1] != ".txt" and looks_like_records(own) for own in paths):
            if verdict is None and MANIFEST_NAME not in names:
                return False
        elif any(map(_is_sample_file, paths)):
            if folder:
                return True
            verdict = True
    return verdict


class SourceRecords:
    """Returns exactly the records that build would write, in source order. It is thread-safe."""

    def __init__(
        self, source: Source, options: dict[str, Any], check: bool = True, progress: Progress = no_progress
    ) -> None:
        """Takes build's options. With `check`, every image is checked now and not when it is first read."""
        given = {"seed" if name == "split_seed" else name: value for name, value in options.items()}
        settings = BuildOptions.of(given)
        with planned(find_samples(source, settings.inputs, options), settings, progress, thorough=check) as (plan, _):
            self._plan = plan
        for message in plan.warnings:
            warn(message)
        # The tiles of one picture share its decoding.
        self._load = lru_cache(maxsize=4 if settings.pixels.tile else 0)(self._load_sample)

    def splits(self, split: Splits) -> list[str]:
        """Returns the splits that are named, or else the labelled ones."""
        plan = self._plan
        labelled = [name for name in plan.splits if name not in plan.listing.unlabelled]
        return labelled if split is None else choose_splits(split, plan.splits)

    def feed(self, splits: Sequence[str]) -> Feed:
        """Returns these splits as one, with the features that all of them have."""
        plan, counts = self._plan, Counts()
        samples = np.concatenate([plan.splits[name] for name in splits])
        ends = np.cumsum(plan.records_each[samples])
        schemas = [plan.split_schema(name) for name in splits]
        if not plan.listing.unlabelled.isdisjoint(splits):
            schemas = [each.unlabelled() for each in schemas]
        for name in splits:
            counts.add(describe_split(plan, name, {}).counts())
        return Feed(
            schema=reduce(Schema.merge, schemas),
            records=int(ends[-1]),
            record_bytes=0,
            record=partial(self._record, samples, ends),
            labels=partial(self._labels, samples) if plan.schema.predicted == ("label",) else None,
            class_counts=counts.get("label"),
            classes=plan.schema.class_names,
        )

    @property
    def unlabelled(self) -> set[str]:
        return self._plan.listing.unlabelled

    def inputs(self) -> Iterator[str]:
        """Yields every folder and file that is read."""
        listing = self._plan.listing
        yield from listing.inputs
        yield from (path for sample in listing.samples for path in sample.files(listing.further))

    def _load_sample(self, index: int) -> tuple[Record, Sequence[Transform | None]]:
        (item,) = self._plan.batch(np.array([index])).items()
        return self._plan.encoder.load(item), self._plan.encoder.tiles(item)

    def _record(self, samples: Array, ends: Array, number: int) -> bytes:
        place = int(np.searchsorted(ends, number, side="right"))
        record, tiles = self._load(int(samples[place]))
        return self._plan.encoder.encode(record, tiles[number - ends[place]], Counts())  # from the end

    def _labels(self, own: Array) -> list[tuple[int, ...]]:
        plan = self._plan
        return [plan.survey.samples[index].class_ids for index in np.repeat(own, plan.records_each[own]).tolist()]
