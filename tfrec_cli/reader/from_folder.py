"""Source folders as records, without building them first."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.describe import describe
from tfrec_cli.builder.encoder import Pictures, failure
from tfrec_cli.builder.options import BuildOptions
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.builder.run import decided
from tfrec_cli.dataset.files import looks_like_records
from tfrec_cli.dataset.manifest import MANIFEST_NAME
from tfrec_cli.dataset.names import STAGING_NAME
from tfrec_cli.errors import DataError
from tfrec_cli.images.header import BadImage
from tfrec_cli.progress import Progress, no_progress
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Source
from tfrec_cli.sources.samples import Label
from tfrec_cli.sources.tree import as_paths, is_image


def is_image_source(source: Source) -> bool:
    """Whether `source` holds images rather than record files. Its first path decides."""
    for path in as_paths(source)[:1]:
        for match in fs.glob(path)[:20] if fs.is_glob(path) else [path]:
            if (verdict := _holds_images(match)) is not None:
                return verdict
    return False


def _holds_images(path: str) -> bool | None:
    if not fs.is_dir(path):
        return is_image(fs.parent(path), fs.base_name(path)) if fs.exists(path) else None
    if any(fs.exists(fs.join(path, name)) for name in (MANIFEST_NAME, STAGING_NAME)):
        return False
    verdict = None
    for folder, names in fs.walk(path):
        paths = [fs.join(fs.join(path, folder), name) for name in names[:20]]
        # A picture beside record files is a preview; shards below image folders are an earlier build.
        if any(os.path.splitext(own)[1] != ".txt" and looks_like_records(own) for own in paths):
            if verdict is None and MANIFEST_NAME not in names:
                return False
        elif any(is_image(fs.parent(own), fs.base_name(own)) for own in paths):
            if folder:
                return True
            verdict = True
    return verdict


class SourceDataset:
    """Gives the very records that build would write, in source order. Safe to call from several threads."""

    def __init__(self, dataset: BuildPlan) -> None:
        self.manifest = describe(dataset)
        self._dataset = dataset
        self._ends = {name: np.cumsum(dataset.records_each[own]) for name, own in dataset.splits.items()}
        # The tiles of one picture share its decoding.
        self._load = lru_cache(maxsize=4 if dataset.options.pixels.tile else 0)(dataset.encoder.load)

    def inputs(self) -> Iterator[str]:
        """Yields every folder and file that is read."""
        yield from self._dataset.found.inputs
        for sample in self._dataset.found.samples:
            yield from filter(None, (sample.path, sample.partner))

    def record(self, split: str, index: int) -> bytes:
        dataset, ends = self._dataset, self._ends[split]
        place = int(np.searchsorted(ends, index, side="right"))
        (item,) = dataset.batch(dataset.splits[split][place : place + 1]).items()
        try:
            pictures: Pictures = self._load(item)
        except BadImage as error:
            path, reason = failure(item, error)
            raise DataError(f"{fs.display_path(path)}: {reason}. Mend or remove it.") from error
        corner = dataset.encoder.corners(dataset.encoder.image.size(item.header))[
            index - ends[place]
        ]  # counted from the end
        return dataset.encoder.record(item, pictures, corner, Counter())

    def labels(self, split: str) -> list[Label]:
        dataset, own = self._dataset, self._dataset.splits[split]
        return [dataset.survey.samples[index].label for index in np.repeat(own, dataset.records_each[own]).tolist()]


def open_source(
    source: Source, *, check: bool = True, progress: Progress = no_progress, **options: Any
) -> SourceDataset:
    """Takes build's options. With `check`, every image is checked now and not when it is first read."""
    settings = BuildOptions.from_keywords(**options)
    with decided(find_samples(source, settings.inputs), settings, progress, thorough=check) as (dataset, _):
        return SourceDataset(dataset)
