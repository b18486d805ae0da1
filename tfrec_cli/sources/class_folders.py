"""Reads one folder for each class, and proves that the folders are classes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from statistics import median

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable, class_name
from tfrec_cli.dataset.splits import SPLITS
from tfrec_cli.errors import Unproved, Way
from tfrec_cli.sources.annotations import formats
from tfrec_cli.sources.annotations.find import Found
from tfrec_cli.sources.exclude import excluding
from tfrec_cli.sources.inventory import Inventory
from tfrec_cli.sources.labels import refuse_misspellings
from tfrec_cli.sources.line_ups import LineUp
from tfrec_cli.sources.no_labels import prove_no_labels
from tfrec_cli.sources.samples import DEFAULT_SPLIT, Sample, SourceListing
from tfrec_cli.sources.tree import Tree, escape_pattern
from tfrec_cli.sources.words import Parts, Place, is_held_out, is_role_word, only_numbered, role_of, split_in
from tfrec_cli.text import format_list

AS_CLASSES = Way("the folders as they are", {"task": "classification"})
_FEW = 0.1  # a smaller share of the pictures are strays, such as a README's
_MOST_SPLITS = 6

_Folders = Mapping[str, Parts]  # the names in each folder's path, less the split


def find_class_folders(inventory: Inventory) -> SourceListing | None:
    """Returns None if the images lie in no such folders, or if their annotations give them other classes."""
    tree, inputs = inventory.tree, inventory.inputs
    if inputs.task is None and (found := inventory.annotations) and _overrules(found, tree):
        return None
    listing = read_class_folders(tree, inputs.task, inventory.classes)
    names = {values["label"] for values in listing.distinct_values() if values}
    # One folder alone only holds the images, unless the user or several splits make it a class.
    may_be_one = inputs.task or inventory.classes or len({each.split for each in listing.samples if each.values}) > 1
    return listing if len(names) > (0 if may_be_one else 1) else None


def read_class_folders(tree: Tree, task: str | None, classes: ClassTable | None) -> SourceListing:
    """Labels each image by its folder. The images of a split without class folders get no label."""
    names = _named_as_sources(tree)
    places = _inside_splits(tree, task, bool(names))
    names = names or _class_names(tree, places, task, classes)
    listing = SourceListing(root=tree.root, layout="class folders", labelled=True, way=AS_CLASSES)
    with_classes = {places[folder].split for folder in names}
    for folder, (split, _) in places.items():
        if folder in names or split not in with_classes:
            values = {"label": (names[folder],)} if folder in names else {}
            listing.samples += [Sample(path, split or "", values) for path in tree.paths(folder)]
    return listing


def _overrules(found: Found, tree: Tree) -> bool:
    """Returns whether annotations say more of most images than which folder they lie in."""
    folder_of = {tree.folder(f): "/".join(p for p in at.parts if not is_role_word(p)) for f, at in tree.places.items()}
    classes: dict[str, Counter[str]] = defaultdict(Counter)
    for entry in found.entries:
        classes[folder_of.get(fs.parent(entry.image), "")].update(shape.name for shape in entry.shapes)
    if found.kind in (formats.BOXES, formats.RUNS):  # unless the splits that the table omits are class folders
        covered = {tree.split_of(entry.image) for entry in found.entries}
        sizes = Counter[Parts]()
        for folder, (split, parts) in tree.places.items():
            sizes[parts] += len(tree.images[folder]) if split and split not in covered else 0
        return not 1 < len(+sizes) < sizes.total()
    is_project = any(fs.parent(project.path) == tree.root and project.is_whole for project in found.projects)
    if (
        is_project
        or only_numbered(folder_of.values())
        or all(fs.base_name(f) == formats.VOC_IMAGES for f in tree.images)
    ):
        return True
    usual = [(name, count / names.total()) for names in classes.values() for name, count in names.most_common(1)]
    agrees = all(share > 1 - _FEW for _, share in usual) and len(dict(usual)) in (1, len(usual))
    return 2 * len(found.entries) >= tree.count and (len(classes) == 1 or not agrees)


def _named_as_sources(tree: Tree) -> dict[str, str]:
    """Returns the class of each folder, if the user has named every one as a source, at whatever depths."""
    named = {fs.absolute(source) for source in tree.sources}
    if len({folder.count("/") for folder in tree.images}) < 2 or named != set(map(tree.folder, tree.images)):
        return {}
    paths = {folder: place.parts for folder, place in tree.places.items() if place.parts}
    distinct = len({parts[-1] for parts in paths.values()}) == len(set(paths.values()))
    return {folder: class_name(parts[-1] if distinct else "/".join(parts)) for folder, parts in paths.items()}


def _inside_splits(tree: Tree, task: str | None, are_classes: bool) -> dict[str, Place]:
    """Returns the folders to read. Beside a train split those are only the splits; without one, the rest is train."""
    inside = {folder: place for folder, place in tree.places.items() if place.split}
    others = [folder for folder, place in tree.places.items() if folder and place.split not in SPLITS.values()]
    if not inside or are_classes or any(place.parts for place in inside.values()):
        return inside if any(place.split == DEFAULT_SPLIT for place in inside.values()) else tree.places
    if task and others:
        return {folder: Place(None, tuple(folder.split("/"))) for folder in tree.images if folder}
    beside = [
        folder for folder in others if "/" not in folder and not (tree.places[folder].split and is_held_out(folder))
    ]
    if beside and task is None:
        splits = format_list(sorted(inside.keys() - others))
        raise Unproved(f"In {tree.shown()}, {splits} may be splits or, like {format_list(beside)}, classes.")
    return inside if any(place.split == DEFAULT_SPLIT for place in inside.values()) else tree.places


def _class_names(tree: Tree, places: dict[str, Place], task: str | None, classes: ClassTable | None) -> dict[str, str]:
    """Returns the class of each folder that has one."""
    by_split: dict[str | None, dict[str, Parts]] = defaultdict(dict)
    for folder, (split, parts) in places.items():
        by_split[split][folder] = parts
    names: dict[str, str] = {}
    # The split with the most folders goes first, and the others take the level at which they have its classes.
    for split in sorted(by_split, key=lambda split: (-len(by_split[split]), split != DEFAULT_SPLIT)):
        (folders, depth), known = _first_field(tree, by_split[split]), set(names.values())
        levels = [set(map(class_name, level)) for level in zip(*folders.values(), strict=False)]
        if shared := [at for at, level in enumerate(levels) if level <= known]:
            depth = shared[0]
        elif len(folders) > 1:
            depth = _class_depth(tree, folders, depth, classes)
        elif not levels or _is_wrapper(min(levels[depth := len(levels) - 1]), split, bool(known)):
            continue
        names |= {folder: class_name(parts[depth]) for folder, parts in folders.items()}
    return names if task or classes else _without_split_names(tree, names)


def _is_wrapper(name: str, split: str | None, has_classes: bool) -> bool:
    """Returns whether a split's only folder just holds its images: `images`, `train/train`, `test/unknown`."""
    return is_role_word(name) or bool(split and split_in(name)[0] == split) or (split == "test" and has_classes)


def _count(tree: Tree, folders: _Folders) -> int:
    return sum(len(tree.images[folder]) for folder in folders)


def _children(folders: _Folders, depth: int) -> dict[str, dict[str, Parts]]:
    """Groups folders by their name at one level. Those that end above it come under ""."""
    children: dict[str, dict[str, Parts]] = defaultdict(dict)
    for folder, parts in folders.items():
        children["".join(parts[depth : depth + 1])][folder] = parts
    return children


def _first_field(tree: Tree, folders: _Folders, depth: int = 0) -> tuple[_Folders, int]:
    """Returns the first level at which folders differ, with the folders that reach it. Strays above it are dropped."""
    if len(folders) == 1:
        return folders, depth
    children = _children(folders, depth)
    if loose := children.pop("", {}):
        rest = {folder: parts for folder, parts in folders.items() if folder not in loose}
        if _count(tree, loose) > max(2, _FEW * _count(tree, rest)) or _count(tree, loose) >= _count(tree, rest):
            here = tree.pattern(escape_pattern(top := next(iter(loose))))
            raise Unproved(
                f"{tree.shown(top)} holds images both directly and in subfolders ({format_list(rest, 3)}).",
                Way("the subfolders", sources=(fs.join(here, "*/*"),)),
                Way("the loose images", sources=(fs.join(here, "*.*"),)),
            )
        return _first_field(tree, rest, depth)
    largest = max(children.values(), key=lambda child: _count(tree, child))
    holds_classes = len(largest) > 1 and not only_numbered("/".join(parts[depth + 1 :]) for parts in largest.values())
    is_whole = _count(tree, largest) > (1 - _FEW) * _count(tree, folders)
    return (
        _first_field(tree, largest, depth + 1)
        if len(children) == 1 or (holds_classes and is_whole)
        else (folders, depth)
    )


def _class_depth(tree: Tree, folders: _Folders, upper: int, classes: ClassTable | None) -> int:
    """Returns the level that names the class. Raises Unproved if the folders below the first field may as well."""
    levels = [set(map(class_name, level)) for level in zip(*folders.values(), strict=False)]
    if listed := [
        at for at in range(upper, len(levels)) if classes and {*classes.names} >= levels[at] != {min(levels[at])}
    ]:
        return listed[0]
    children = _children(folders, upper)
    inner = {folder: parts for child in children.values() if len(child) > 1 for folder, parts in child.items()}
    flat = {parts[upper] for parts in folders.values() if len(parts) == upper + 1}
    if copies := [folder for folder, parts in folders.items() if parts[-1] in flat and parts[upper] not in flat]:
        name, outer = folders[copies[0]][-1], folders[copies[0]][upper]
        raise Unproved(
            f"{tree.shown(copies[0])} repeats the class {name} inside {outer}, which may be a second copy of the data.",
            _without(tree, outer),
        )
    sizes = {name: _count(tree, child) for name, child in children.items()}
    if len(flat) > 1 and (odd := [name for name in sizes.keys() - flat if sizes[name] < _FEW * median(sizes.values())]):
        raise Unproved(
            f"In {tree.shown()}, {min(odd)} has few images, and only in subfolders, so it may be no class.",
            next(_level_ways(tree, {f: parts for f, parts in folders.items() if parts[upper] in flat}, upper)),
            next(_level_ways(tree, folders, upper)),
        )
    lower = next((at for at in range(upper + 1, len(levels)) if len(levels[at]) > 1), None)
    if (
        lower
        and only_numbered(levels[upper])
        and not only_numbered(levels[lower])
        and len(levels[lower]) < len(folders)
    ):
        return lower  # part1/cat, part2/cat
    are_samples = _count(tree, inner) < 2 * len(inner) and only_numbered(parts[-1] for parts in inner.values())
    if are_samples or _count(tree, inner) < _FEW * _count(tree, folders):
        return upper
    raise Unproved(f"{tree.shown()} has two levels of folders that may be classes.", *_level_ways(tree, folders, upper))


def _below(tree: Tree, name: str) -> _Folders:
    return {folder: place.parts for folder, place in tree.places.items() if name in place.parts}


def _without(tree: Tree, name: str) -> Way:
    return excluding(tree, _below(tree, name), f"without {name}")


def _level_ways(tree: Tree, folders: _Folders, upper: int) -> Iterator[Way]:
    """Yields the patterns that take the classes from the upper level, from a lower one, or from both."""
    folder, parts = max(folders.items(), key=lambda item: len(tree.images[item[0]]))
    pieces = folder.split("/")
    first = pieces.index(parts[upper]) if parts[upper] in pieces else 0
    start = [
        escape_pattern(piece) if all(f.split("/")[at : at + 1] == [piece] for f in tree.images) else "*"
        for at, piece in enumerate(pieces[:first])
    ]

    def way(meaning: str, *rest: str) -> Way:
        return Way(meaning, sources=(tree.pattern("/".join([*start, *rest])),))

    branches = {parts[upper : upper + 2] for parts in folders.values()}
    lowers = {"".join(branch[1:]) for branch in branches}
    if lowers == {""}:
        yield way("without subfolders", "{label}", "*")
    as_splits = way("the upper folders as splits", "{split}", "{label}", "**", "*")
    may_be_splits = "" not in lowers and len(lowers) < len(branches) <= _MOST_SPLITS * len(lowers)
    if may_be_splits and any(split_in(branch[0])[0] for branch in branches):
        yield as_splits
    yield way("the upper folders", "{label}", "**", "*")
    yield way("the innermost folders", "**", "{label}", "*")
    if "" not in lowers:
        yield way("both levels", "{label}", "{label}", "**", "*")
        yield way("the second level", "*", "{label}", "**", "*")
    if may_be_splits and not only_numbered(lowers):
        yield as_splits


def _without_split_names(tree: Tree, names: dict[str, str]) -> dict[str, str]:
    """Drops a tiny folder that is named `test` or the like. A larger one among several classes may be a split."""
    sizes = Counter[str]()
    for folder, name in names.items():
        sizes[name] += len(tree.images[folder])
    for name in (name for name in sizes if name.casefold() in SPLITS):
        rest = {folder: other for folder, other in names.items() if other != name}
        if sizes[name] < _FEW * median(sizes.values()):
            return rest
        if SPLITS[name.casefold()] != DEFAULT_SPLIT and len(sizes) > 2:
            way = excluding(tree, names.keys() - rest.keys(), f"without {name}")
            raise Unproved(f"In {tree.shown()}, {name} may be a class or a split.", way)
    return names


def _pools(tree: Tree, related: list[LineUp]) -> list[str]:
    """Returns any folder, such as `all`, that is in every related pair and is large enough to hold several classes."""
    pairs = [{name for side in line_up.sides for name in side.folders[:1]} for line_up in related]
    sizes = {name: _count(tree, _below(tree, name)) for name in set[str]().union(*pairs)}
    return [name for name in set.intersection(*pairs) if sizes[name] >= 2 * min(sizes.values())]


def prove_class_folders(inventory: Inventory, listing: SourceListing) -> None:
    """Raises Unproved if the pictures pair up, or if the folders' names are unlike those of classes."""
    splits: dict[str, set[str]] = defaultdict(set)
    for split, labels in {
        (sample.split, sample.values["label"]) for sample in listing.samples if "label" in sample.values
    }:
        splits[split].update(labels)
    tree, names = inventory.tree, set[str]().union(*splits.values())
    if inventory.classes is None:
        apart = [Way("each apart", sources=(tree.pattern("**/{label}/*"),))] if names in splits.values() else []
        refuse_misspellings(names, tree.shown(), *apart)
    if inventory.inputs.task:
        return
    if len(names) == 1:
        prove_no_labels(inventory, listing)
    if len(like_splits := sorted(name for name in names if split_in(name)[0])) > 1:
        folders = sorted(
            {fs.parent(each.path) for each in listing.samples if each.values.get("label", "#")[0] in like_splits}
        )
        way = AS_CLASSES._replace(meaning="", sources=tuple(map(fs.display_path, folders)))
        raise Unproved(
            f"In {tree.shown()}, {format_list(like_splits)} are named like splits, and not like classes.", way
        )
    if plain := [
        name for name in names if role_of(name) == "image" and is_role_word(name) and name.casefold() != "raw"
    ]:
        raise Unproved(f"In {tree.shown()}, the folder {plain[0]} is not named like a class.")
    used = {fs.parent(sample.path) for sample in listing.samples}
    related = [
        each for each in inventory.line_ups if each.is_related and used.issuperset(map(fs.parent, each.pairs[0]))
    ]
    for line_up in related:
        # Copies of some pictures within their class, as an augmentation leaves them, are no pairs.
        are_copies = line_up.sides[0].folders == line_up.sides[1].folders and not line_up.are_masks
        if not are_copies or sum(each.share for each in related) > 1 - 2 * _FEW:
            raise Unproved(line_up.evidence, *(_without(tree, name) for name in _pools(tree, related)))
    if odd := [split for split, found in splits.items() if found.isdisjoint(splits.get(DEFAULT_SPLIT, found))]:
        raise Unproved(f"In {inventory.tree.shown()}, {odd[0]} has none of the class folders that train has.")
