"""Drops the labels and objects whose class a class file ignores, or --only-class omits."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tfrec_cli.classes.choose import chosen_ids, of_chosen
from tfrec_cli.classes.table import IGNORED, ClassTable
from tfrec_cli.errors import DataError
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.spelling import option_name
from tfrec_cli.text import format_list


def keep_classes(listing: SourceListing, wanted: Sequence[str]) -> None:
    """Renumbers the listing's classes. Those of masks wait until the build has read the masks' values."""
    if "mask" in listing.pictures:
        background = listing.mask_classes.names[:1] if listing.mask_classes and listing.from_annotations else ()
        listing.kept_mask_classes = (*background, *wanted) if wanted else ()
    elif (table := listing.classes) and (wanted or table.ignored_names):
        ids = chosen_ids(table.names, wanted)
        listing.classes = ClassTable(
            names=tuple(of_chosen(table.names, ids)),
            colours=table.colours and tuple(of_chosen(table.colours, ids)),
            warnings=table.warnings,
            origin=table.origin,
        )
        _renumber(listing, ids)
    elif wanted and listing.samples:
        raise DataError(
            f"{option_name('only_class')} needs labels, boxes or masks, and the source was read as {listing.layout}."
        )


def _renumber(listing: SourceListing, ids: Mapping[int, int]) -> None:
    """Leaves out a sample whose one label has no new id. Others only lose such labels or objects."""
    dropped, kept = Counter[str](), []
    for sample in listing.samples:
        old = sample.values["boxes"].labels if "boxes" in sample.values else sample.class_ids
        lost = ["classes" if id_ == IGNORED else "only_class" for id_ in old if id_ not in ids]
        dropped.update(lost)
        if listing.has_boxes or listing.multilabel or not lost:
            kept.append(sample)
    if listing.samples and all(sample.split in listing.unlabelled for sample in kept):
        raise DataError(f"{format_list(map(option_name, dropped))} would leave no labelled sample. Keep other classes.")
    listing.samples = kept
    for values in listing.distinct_values():
        if "boxes" in values:
            values["boxes"] = values["boxes"].renumbered(ids)
        elif "label" in values and listing.multilabel:
            values["label"] = tuple(sorted(ids[id_] for id_ in values["label"] if id_ in ids))
        elif "label" in values:
            values["label"] = ids[values["label"]]
    if not (listing.has_boxes or listing.multilabel):
        listing.left_out.update(dropped)
    elif dropped:
        counts = format_list(f"{count:,} by {option_name(name)}" for name, count in dropped.items())
        listing.notes.append(f"{'Objects' if listing.has_boxes else 'Labels'} of other classes are dropped: {counts}.")
