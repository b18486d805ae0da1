"""A dataset's manifest, before it has shards."""

from collections import Counter
from dataclasses import asdict
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.encoding import ImageEncoding
from tfrec_cli.builder.files import Files
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.builder.survey import mask_rotates_with_image
from tfrec_cli.csv_text import table_text
from tfrec_cli.dataset.manifest import ImageSummary, Manifest, SizeRange, Skipped, Split
from tfrec_cli.images.header import Array
from tfrec_cli.text import printable

COLOUR_TABLE_NAME = "classes.csv"


def describe(dataset: BuildPlan) -> Manifest:
    """It holds no absolute path and no time, so that it is the same wherever and whenever it is built."""
    survey, encoder, masks, options = dataset.survey, dataset.encoder, dataset.masks, dataset.options
    image = _pixels(survey.images, encoder.image)
    return Manifest(
        task=dataset.found.task,
        layout=options.pixels.layout,
        encoding=options.pixels.encoding,
        compression=options.sharding.compression,
        classes=dataset.classes,
        mask_colours=masks.colours if masks else None,
        mask_mapping=masks.mapping if masks else None,
        mask_threshold=masks.threshold if masks else None,
        ignore_value=masks.ignore_value if masks else None,
        image=image,
        mask=ImageSummary(
            channels=1, dtype=masks.rule.dtype, formats=[encoder.mask_format], depths=[1], size=image.size
        )
        if masks
        else None,
        target=_pixels(survey.partners, encoder.target) if survey.partners and encoder.target else None,
        splits={name: _split(dataset, indices) for name, indices in dataset.splits.items()},
        conversions=_conversions(dataset),
        skipped=[Skipped(printable(fs.relative(path, dataset.found.root)), printable(why)) for path, why in survey.bad],
        options=_options(dataset),
    )


def colour_table(dataset: BuildPlan) -> dict[str, bytes]:
    """Where classes were made up from mask colours: a class file, for the user to name them in."""
    masks = dataset.masks
    if not masks or not masks.colours or dataset.found.classes or masks.rule.by_index:
        return {}
    rows = [(name, *colour) for name, colour in zip(masks.classes, masks.colours, strict=True)]
    return {COLOUR_TABLE_NAME: table_text(("name", "r", "g", "b"), rows).encode()}


def _size_range(files: Files, storing: ImageEncoding) -> SizeRange:
    sizes = {storing.record_size(header) for header in files.headers}
    return reduce(or_, (SizeRange(height, height, width, width) for height, width in sizes))


def _pixels(files: Files, storing: ImageEncoding) -> ImageSummary:
    return ImageSummary(
        channels=storing.channels,
        dtype=storing.dtype,
        formats=sorted(set(map(storing.format, files.headers))),
        depths=sorted({header.channels if storing.keeps(header) else storing.channels for header in files.headers}),
        size=_size_range(files, storing),
    )


def _split(dataset: BuildPlan, indices: Array) -> Split:
    survey, encoder, records = dataset.survey, dataset.encoder, dataset.records_each[indices]
    counts = None
    if dataset.found.task in ("classification", "multilabel"):
        counts = [0] * len(dataset.classes or ())
        for index, times in zip(indices.tolist(), records.tolist(), strict=True):
            label = survey.samples[index].label
            for id_ in label if isinstance(label, tuple) else (label,):
                counts[id_] += times
    return Split(
        records=int(np.sum(records)),
        bytes=0,
        shards=[],
        image_size=_size_range(survey.images.only(indices), encoder.image),
        target_size=_size_range(survey.partners.only(indices), encoder.target)
        if survey.partners and encoder.target
        else None,
        class_counts=counts,
    )


def _conversions(dataset: BuildPlan) -> dict[str, int]:
    survey, encoder, masks = dataset.survey, dataset.encoder, dataset.masks
    done: Counter[str] = Counter()
    for prefix, files, storing in (
        ("", survey.images, encoder.image),
        ("target_", survey.partners, encoder.target),
    ):
        for header, count in files.counts() if files and storing else ():
            done.update({prefix + name: count for name in storing.conversions(header)})  # type: ignore[union-attr]
    if masks and survey.partners:
        pairs = Counter(zip(survey.images.kinds.tolist(), survey.partners.kinds.tolist(), strict=True))
        for (ours, theirs), count in pairs.items():
            image, mask = survey.images.headers[ours], survey.partners.headers[theirs]
            done["mask_rotated"] += count * (mask.orientation != 1)
            done["mask_turned_with_image"] += count * mask_rotates_with_image(image, mask)
        done["thresholded"] = len(survey.samples) * bool(masks.threshold)
        done["mask_remapped"] = len(survey.samples) * bool(masks.mapping)
    return dict(sorted((+done).items()))


def _options(dataset: BuildPlan) -> dict[str, Any]:
    """Those that shape the records. Input options are paths of the builder's machine, and their effect is above."""
    options = dataset.options
    groups = (options.masks, options.pixels, options.ordering, options.sharding)
    return {name: value for group in groups for name, value in asdict(group).items()}
