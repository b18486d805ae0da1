"""Creates a dataset's manifest and its side files."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np
from msgspec import UNSET

from tfrec_cli import fs
from tfrec_cli.builder.checked import checked_file
from tfrec_cli.builder.files import Files
from tfrec_cli.builder.groups import recorded_groups
from tfrec_cli.builder.plan import BuildPlan
from tfrec_cli.csv_text import table_text
from tfrec_cli.dataset.layouts import manifest_fields, split_of
from tfrec_cli.dataset.manifest import Manifest, Skipped, Split, check_class_counts_fit
from tfrec_cli.dataset.names import CHECKED_NAME
from tfrec_cli.text import printable

COLOUR_TABLE_NAME = "classes.csv"


def describe(plan: BuildPlan) -> Manifest:
    """The manifest holds no absolute path and no time, so it is the same wherever and whenever it is built."""
    survey, options, coding = plan.survey, plan.options, plan.masks.coding if plan.masks else None
    if ids := plan.schema.class_ids:
        check_class_counts_fit(len(ids.classes or ()), len(plan.splits))
    conversions = (own.conversions(name, *_written_files(plan, name)) for name, own in plan.encoder.encodings.items())
    # Input options are paths of the builder's machine, so only those that shape the records are kept.
    groups = (options.masks, options.pixels, options.ordering, options.sharding)
    return Manifest(
        **manifest_fields(plan.schema),
        layout=options.pixels.layout,
        encoding=options.pixels.encoding,
        compression=options.sharding.compression,
        mask_mapping=coding.mapping() if coding else None,
        mask_threshold=coding.threshold if coding else None,
        splits={name: describe_split(plan, name, {}) for name in plan.splits},
        conversions=dict(sorted(sum(conversions, survey.box_changes).items())),
        skipped=[Skipped(printable(fs.relative(path, plan.listing.root)), printable(why)) for path, why in survey.bad],
        left_out=dict(+plan.listing.left_out) or UNSET,
        grouped_by=recorded_groups(plan.listing) or UNSET,
        options={name: value for group in groups for name, value in asdict(group).items()},
    ).versioned()


def _written_files(plan: BuildPlan, name: str) -> tuple[Files, Files]:
    """Returns the files of a picture that are written, and the images that they go with."""
    files = plan.survey.files[name]
    written = plan.written[plan.written < len(files.kinds)]
    return files.only(written), plan.survey.images.only(written)


def describe_split(plan: BuildPlan, split: str, written: Mapping[str, Mapping[int, int]]) -> Split:
    """Counts the split's labels. `written` has the counts of its pictures, which are known once they are encoded."""
    indices, labels = plan.splits[split], Counter[int]()
    records = plan.records_each[indices]
    schema, labelled = plan.split_schema(split), split not in plan.listing.unlabelled
    if label := schema.label:
        values = (plan.survey.samples[index].values["label"] for index in np.repeat(indices, records).data)
        for value, times in Counter(values).items():
            labels.update({id_: count * times for id_, count in label.count(value).items()})
    return split_of(
        schema, int(records.sum()), {"label": labels, **written, **plan.box_counts.get(split, {})}, labelled
    )


def side_files(plan: BuildPlan) -> dict[str, bytes]:
    """Returns the files that go beside the shards once those are written, by which time every picture is checked."""
    survey, written = plan.survey, plan.written
    digests = (own.digests[written[written < len(own.kinds)]] for name, own in survey.files.items() if name != "mask")
    checked = checked_file(digests, None if survey.fingerprints is None else survey.fingerprints[written])
    return {**_colour_table(plan), **plan.side_files, CHECKED_NAME: checked}


def _colour_table(plan: BuildPlan) -> dict[str, bytes]:
    """Returns a class file for the user to fill in, if the classes were derived from mask colours."""
    masks = plan.masks
    if not masks or not masks.colours or plan.listing.mask_classes or masks.coding.by_index:
        return {}
    rows = [(name, *colour) for name, colour in zip(masks.classes, masks.colours, strict=True)]
    return {COLOUR_TABLE_NAME: table_text(("name", "r", "g", "b"), rows).encode()}
