"""Reads the splits that a source declares outside its folders: in a table's column, in data.yaml, or in lists."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations

from tfrec_cli import fs
from tfrec_cli.dataset.splits import split_of_folder
from tfrec_cli.errors import DataError, Doubt, Way
from tfrec_cli.images.formats import stem
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.samples import DEFAULT_SPLIT, BadFile, Sample, SourceListing
from tfrec_cli.sources.tables.find import IMAGE_SETS, ReadTable
from tfrec_cli.sources.tables.parts import file_splits
from tfrec_cli.sources.words import is_held_out, named_split, split_in
from tfrec_cli.text import format_list

_Claims = Mapping[str, Iterable[str]]  # by table: the split that each row claims


def join_declared_splits(listing: SourceListing, inventory: Inventory) -> None:
    """Moves each image into the split that is declared for it. Where train is declared, other images are omitted."""
    tables, known = inventory.tables, {sample.path for sample in listing.samples}
    read = sorted(tables.read_all(listing.inputs), key=lambda read: read.path not in listing.inputs)
    with_column = [each for each in read if each.columns.split is not None]
    with_column = [each for each in with_column if each.path in listing.inputs] or with_column[:1]
    lists = _lists(listing, inventory)
    declared = _claimed(listing, {**lists, **{each: each.splits for each in with_column}}, known) | listing.declared
    if not declared:
        return
    files = [each.path for each in dict.fromkeys((*with_column, *lists))]
    if unread := [path for path in files if path not in listing.inputs]:
        listing.notes.append(f"Splits follow {format_list(map(fs.display_path, sorted(files)))}.")
    named, used = set(declared.values()), listing.used_files() if unread or listing.declared else known
    trains = any(
        DEFAULT_SPLIT in lists.get(each, ()) or each in with_column
        for each in (*lists, *with_column)
        if each.path in unread
    )
    if DEFAULT_SPLIT in named and (trains or listing.declared):
        tree = inventory.tree
        omitted = {path for path in tree.all_paths() if path not in declared and tree.split_of(path) in ("", *named)}
        listing.omitted |= omitted
        listing.bad = [bad for bad in listing.bad if bad.path not in omitted]
        listing.samples = [sample for sample in listing.samples if sample.path not in omitted]
    for sample in listing.samples:
        sample.split = declared.get(sample.path, sample.split)
    empty = named - {sample.split for sample in listing.samples}
    listing.samples += [Sample(path, split) for path, split in declared.items() if split in empty and path not in used]
    listing.inputs.update(
        each.path
        for each in (*lists, *with_column)
        if not (each.columns.labels or each.columns.candidates or each.columns.has_boxes)
    )


def _claimed(
    listing: SourceListing, claims: Mapping[ReadTable, Iterable[str]], known: Collection[str]
) -> dict[str, str]:
    """Returns the split of each image that a row names. Raises DataError for one that is named in two."""
    first: dict[str, tuple[str, ReadTable, int]] = {}
    for read, splits in claims.items():
        for row, split, image in zip(read.table.rows, splits, read.images_among(known), strict=True):
            if not image and split != "test" and read.is_image_set:  # test images are a download of their own
                listing.bad.append(BadFile(read.path, f"line {row.line}: {row.cells[0]} is not among the images"))
            elif image and split and (other := first.setdefault(image, (split, read, row.line)))[0] != split:
                if other[1].columns.split is None and read.columns.split is not None:  # a column says more than a name
                    first[image] = split, read, row.line
                    continue
                raise DataError(
                    f"{fs.display_path(other[1].path)}, line {other[2]} and {read.table.where(row)} put "
                    f"{fs.display_path(image)} into both {other[0]} and {split}. That leak makes scores too high: "
                    "remove one of the rows."
                )
    return {image: split for image, (split, _, _) in first.items()}


def _lists(listing: SourceListing, inventory: Inventory) -> dict[ReadTable, list[str]]:
    """Returns the tables whose file names give their rows a split, each with the split of every row."""
    known = {sample.path for sample in listing.samples}
    groups = []
    for tables in _list_groups(listing, inventory):
        images = {path: set(filter(None, read.images_among(known))) for path, read in tables.items()}
        splits = {path: split for path, split in file_splits(images).items() if split}
        # A lone list of train says nothing new, and a lone label table is named for its use, not for a split.
        if len(set(splits.values())) > 1 or any(
            tables[path].is_image_set or (split != DEFAULT_SPLIT and path not in listing.inputs)
            for path, split in splits.items()
        ):
            groups.append({path: (tables[path], split, images[path]) for path, split in splits.items()})
    rivals = [pair for pair in combinations(groups, 2) if _disagree(*pair)]
    if rivals and any(not sample.split for sample in listing.samples):
        folders = sorted({inventory.tree.shown(folder.partition("/")[0]) for folder in inventory.tree.images})
        others = [path for path in listing.inputs if fs.parent(path) == inventory.tree.root and not named_split(path)]
        ways = (Way("", sources=(*folders, *map(fs.display_path, (*others, *group)))) for group in groups)
        files = format_list(fs.display_path(min(group)) for group in rivals[0])
        raise Doubt(f"Several sets of lists divide the images differently, such as those with {files}.", *ways)
    claims = {}
    for group in () if rivals else groups:
        held_out = {image for _, split, images in group.values() if split != DEFAULT_SPLIT for image in images}
        for path, (read, split, _) in group.items():
            rows = read.images_among(known)
            if named_split(path):
                claims[read] = [split] * len(rows)
            elif split == DEFAULT_SPLIT:  # trainval, which stands in for a missing train
                claims[read] = ["" if image in held_out else split for image in rows]
            else:
                claims[read] = [inventory.tree.split_of(image) or split for image in rows]
    return claims


def _disagree(*groups: Mapping[str, tuple[ReadTable, str, set[str]]]) -> bool:
    ours, theirs = ({image: split for _, split, images in group.values() for image in images} for group in groups)
    return any(theirs.get(image, split) != split for image, split in ours.items())


def _list_groups(listing: SourceListing, inventory: Inventory) -> Iterator[dict[str, ReadTable]]:
    """Yields the lists of each folder. Where it has several for one split, each variant of the names is a group."""
    tables, by_folder = inventory.tables, defaultdict[str, dict[str, ReadTable]](dict)
    wanted = "Main" if listing.from_annotations or "mask" not in listing.pictures else "Segmentation"
    labelling = {read.path for read in tables.read_all(listing.inputs) if read.columns.annotates} & listing.inputs
    for path in dict.fromkeys((*tables.side_files, *labelling)):
        name, folder = stem(fs.base_name(path)), fs.parent(path)
        is_for_another_task = (
            fs.base_name(fs.parent(folder)) == IMAGE_SETS
            and fs.base_name(folder) != wanted
            and folder != inventory.tree.root
        )
        if (split_of_folder(name) or is_held_out(name) or path in labelling) and not is_for_another_task:
            if read := tables.read(path):
                by_folder[fs.parent(min(labelling)) if path in labelling else folder][path] = read
            elif named_split(path) and path not in listing.inputs and fs.file_size(path):
                listing.alternatives.append(
                    Doubt(f"{fs.display_path(path)} names none of the images, so it gives no split.")
                )
    for lists in by_folder.values():
        variants = defaultdict[str, dict[str, ReadTable]](dict)
        for path, read in lists.items():
            variants[split_in(stem(fs.base_name(path)))[1] if named_split(path) else ""][path] = read
        named = list(filter(None, map(named_split, lists)))
        most = max(len(set(map(named_split, variant))) for variant in variants.values())
        is_plain = len(set(named)) == len(named)
        yield from [lists] if is_plain else (v for v in variants.values() if len(set(map(named_split, v))) == most)
