"""Gives every sample its split and its groups, and sets unlabelled splits apart."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from tfrec_cli import fs
from tfrec_cli.dataset.splits import SPLITS, split_name, split_of_folder
from tfrec_cli.images.formats import stem
from tfrec_cli.sources.samples import DEFAULT_SPLIT, BadFile, Sample, SourceListing
from tfrec_cli.sources.tables.find import ReadTable, Tables
from tfrec_cli.sources.tables.samples import in_two_splits, row_files, row_groups
from tfrec_cli.sources.tree import Tree, fixed_folder
from tfrec_cli.sources.twins import names_pair_up
from tfrec_cli.text import format_list, plural

_ROBOFLOW = ".rf."  # names that agree before this are augmented copies of one picture


def apply_side_tables(listing: SourceListing, tables: Tables) -> None:
    """Takes splits and groups from the tables that give no labels, and splits from lists such as `train.txt`."""
    unused = [each for each in tables.nearby if each.table.path not in listing.inputs or each.columns.has_boxes]
    splits: dict[str, str] = {}
    groups: dict[str, tuple[Hashable, ...]] = {}
    for table, columns in unused:
        gives_splits = columns.split is not None and not splits and table.path not in listing.inputs
        if columns.groups or gives_splits:
            rows = [
                (row, split, found[0])
                for row, split, found in zip(table.rows, *row_files(table, columns, tables.index), strict=True)
                if len(found) == 1
            ]
            groups |= {path: groups.get(path, ()) + row_groups(table, columns, row) for row, _, path in rows}
            listing.grouped_by += map(table.name_of, columns.groups)
            uses = replace(columns, labels=[], pictures={}).uses(table)
            listing.column_uses |= {
                n: use for n, use in uses.items() if use != "unused" or n not in listing.column_uses
            }
            if gives_splits:
                splits = {path: split for _, split, path in rows}
                listing.notes.append(f"Splits follow {fs.display_path(table.path)}.")
                if not (columns.labels or columns.candidates):
                    listing.inputs.add(table.path)
    if not any("ImageSets" in path for path in listing.inputs) and "split" not in listing.column_uses.values():
        splits = _from_lists(listing, tables)
    if splits:
        known, named = {path for sample in listing.samples for path in sample.files()}, set(splits.values())
        kept = (sample for sample in listing.samples if sample.path in splits or sample.split not in ("", *named))
        listing.samples = [sample.replace(split=splits.get(sample.path, sample.split)) for sample in kept]
        empty = named - {sample.split for sample in listing.samples}
        listing.samples += [
            Sample(path, split) for path, split in splits.items() if split in empty and path not in known
        ]
    if groups:
        listing.samples = [each.replace(groups=each.groups + groups.get(each.path, ())) for each in listing.samples]


def _from_lists(listing: SourceListing, tables: Tables) -> dict[str, str]:
    """Returns each listed image's split, if one folder has a list for each of several splits."""
    by_folder: dict[str, list[tuple[str, ReadTable]]] = defaultdict(list)
    for each in filter(None, (tables.given, *tables.nearby)):
        name = stem(fs.base_name(each.table.path))
        if split := split_of_folder(name):
            by_folder[fs.parent(each.table.path)].append((split, each))
    readings = []
    for lists in by_folder.values():
        if any(split == "train" for split, _ in lists):
            lists = [(split, each) for split, each in lists if split != "trainval"]
        named = {"train" if split == "trainval" else split_name(split): each for split, each in lists}
        if len(named) == len(lists) > 1 and not listing.inputs.issuperset(each.table.path for each in named.values()):
            readings.append(named)
    if len(readings) != 1:
        return {}
    listed: dict[str, tuple[str, str]] = {}
    for split, (table, columns) in readings[0].items():
        for row, found in zip(table.rows, row_files(table, columns, tables.index)[1], strict=True):
            if len(found) == 1 and (first := listed.setdefault(found[0], (split, table.where(row))))[0] != split:
                raise in_two_splits(f"{first[1]} and {table.where(row)}", found[0], first[0], split)
        if not columns.annotates:
            listing.inputs.add(table.path)
    listing.notes.append(
        f"Splits follow {format_list(fs.display_path(each.table.path) for each in readings[0].values())}."
    )
    return {path: split for path, (split, _) in listed.items()}


def settle_splits(listing: SourceListing, tree: Tree | None) -> None:
    """Names the split of samples that have none. Beside a train split they are left out, so nothing falls into it."""
    named = {sample.split for sample in listing.samples}
    if "" in named:
        own = (
            {split_of_folder(fs.base_name(fs.absolute(fixed_folder(each)))) for each in tree.sources} if tree else set()
        )
        default = split_name(own.pop() or DEFAULT_SPLIT) if len(own) == 1 and named == {""} else DEFAULT_SPLIT
        if default in named:
            listing.samples = [each for each in listing.samples if each.split]
        for each in listing.samples:
            each.split = each.split or default
    if tree and (
        odd := sorted({place.split or "train" for place in tree.places.values()} & named - set(SPLITS.values()))
    ):
        listing.notes.append(
            f"Folders laid out like the splits beside them are splits of their own: {format_list(odd)}."
        )


def add_unlabelled_splits(listing: SourceListing, tree: Tree) -> None:
    """Adds the images of each split folder that the reading has left wholly aside."""
    if listing.from_annotations:  # that reading knows which splits have no annotation files
        return
    used = {fs.parent(sample.path) for sample in listing.samples} | {fs.parent(bad.path) for bad in listing.bad}
    taken = {sample.split for sample in listing.samples} | {
        place.split for f, place in tree.places.items() if tree.folder(f) in used
    }
    for folder, place in tree.places.items():
        if place.split and place.split not in taken:
            listing.samples += (Sample(path, place.split) for path in tree.paths(folder))


def set_unlabelled_apart(listing: SourceListing, tree: Tree | None) -> None:
    """A split in which no sample is annotated is unlabelled. In other splits such samples are bad files."""
    needed = [*listing.pictures[1:], *listing.answers, *(["label"] if listing.labelled else [])]
    needed += ["boxes"] if listing.has_boxes else []
    annotated = {sample.split for sample in listing.samples if needed and needed[0] in sample.values}
    if not annotated and needed and listing.samples:
        annotated = {sample.split for sample in listing.samples}
    kept, apart, no_labels = [], defaultdict(list), {"label": ()}
    for sample in listing.samples if needed else ():
        lacking = [name for name in needed if name not in sample.values]
        if sample.split not in annotated:
            apart[sample.split].append(sample.replace(values={}))
        elif lacking == ["label"] and listing.multilabel:
            kept.append(sample.replace(values={**sample.values, **no_labels} if sample.values else no_labels))
        elif lacking:
            what = "answer" if listing.answers else lacking[0]
            reason = "it is in no class folder" if what == "label" and not listing.label_column else f"it has no {what}"
            listing.bad.append(BadFile(sample.path, reason))
        else:
            kept.append(sample)
    for split, samples in apart.items():
        lacks = "annotation" if listing.from_annotations else "answer" if listing.answers else needed[0]
        what = f"The {split} split ({plural(len(samples), 'image')}) has no {lacks}s"
        if tree and names_pair_up(tree.only({sample.path for sample in samples})):
            listing.warnings.append(f"{what}, and its files pair up by name, so it is left out.")
        else:
            kept += samples
            listing.unlabelled.add(split)
            (listing.notes if split == "test" else listing.warnings).append(f"{what}, and is stored unlabelled.")
    listing.samples = kept if needed else listing.samples


def group_roboflow_copies(listing: SourceListing) -> None:
    if any(_ROBOFLOW in sample.path for sample in listing.samples):
        listing.grouped_by.append(f"names that agree before {_ROBOFLOW}")
        names = (fs.base_name(sample.path).rpartition(_ROBOFLOW)[0] for sample in listing.samples)
        pairs = zip(listing.samples, names, strict=True)
        listing.samples = [
            each.replace(groups=(*each.groups, (_ROBOFLOW, name))) if name else each for each, name in pairs
        ]
