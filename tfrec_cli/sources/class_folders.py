"""Reads one folder for each class, or a flat folder with no labels."""

from collections import Counter, defaultdict

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable, class_name
from tfrec_cli.dataset.splits import SPLITS
from tfrec_cli.errors import DataError
from tfrec_cli.sources.command import choose_one, stop
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.samples import DEFAULT_SPLIT, Sample, SourceListing
from tfrec_cli.sources.tree import Tree, escape_pattern
from tfrec_cli.sources.words import Parts, Place, is_held_out, is_role_word, split_in, without_digits
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list

UNLABELLED = "images with no labels"
_MOST_SPLITS = 6
_STRAY_SHARE = 0.1  # of the images in class folders; more above them are no covers or figures


def find_class_folders(tree: Tree, inputs: Inputs, classes: ClassTable | None) -> SourceListing:
    """Labels each image by its folder. Images that are in no class folder get no label."""
    names = _named_as_sources(tree)
    where = _inside_splits(tree, inputs, bool(names))
    names = names or _class_names(tree, where, classes)
    if classes is None:
        _refuse_respelled(tree, names, where)
    listing = SourceListing(root=tree.root, layout="class folders" if names else UNLABELLED, labelled=bool(names))
    with_classes = {where[folder].split for folder in names}
    for folder, (split, _) in where.items():
        if folder in names or split not in with_classes:  # others are strays, such as a cover picture
            values = {"label": (names[folder],)} if folder in names else {}
            listing.samples += [Sample(path, split or "", values) for path in tree.paths(folder)]
    return listing


def _named_as_sources(tree: Tree) -> dict[str, str]:
    """Returns the class of each folder, if the user has named every one as a source, at whatever depths."""
    named = {fs.absolute(source) for source in tree.sources}
    if len({folder.count("/") for folder in tree.images}) < 2 or named != set(map(tree.folder, tree.images)):
        return {}
    parts = {folder: place.parts for folder, place in tree.places.items() if place.parts}
    distinct = len({own[-1] for own in parts.values()}) == len(set(parts.values()))
    return {folder: class_name(own[-1] if distinct else "/".join(own)) for folder, own in parts.items()}


def _inside_splits(tree: Tree, inputs: Inputs, are_classes: bool) -> dict[str, Place]:
    """Returns the folders to read: where there are splits, those inside them."""
    inside = {folder: place for folder, place in tree.places.items() if place.split}
    others = [folder for folder, place in tree.places.items() if folder and place.split not in SPLITS.values()]
    are_splits = all(tree.places[folder].split and is_held_out(folder) for folder in others)
    if not inside or any(place.parts for place in inside.values()) or are_classes:
        return inside or tree.places
    if inputs.task in ("classification", "multilabel") and others:
        return {folder: Place(None, tuple(folder.split("/"))) for folder in tree.images if folder}
    if not are_splits and inputs.task is None:
        raise stop(
            f"In {tree.shown()}, {format_list(sorted(inside.keys() - others))} may be splits or, like "
            f"{format_list(others)}, classes.",
            {tree.command(task="unlabelled"): "splits with no labels", tree.command(task="classification"): "classes"},
        )
    return inside


def _class_names(tree: Tree, where: dict[str, Place], classes: ClassTable | None) -> dict[str, str]:
    """Returns the class of each folder that has one."""
    by_split: dict[str | None, dict[str, Parts]] = defaultdict(dict)
    for folder, (split, parts) in where.items():
        by_split[split][folder] = parts
    names: dict[str, str] = {}
    # The split with the most folders goes first, and the others take the level at which they have its classes.
    for split in sorted(by_split, key=lambda split: (-len(by_split[split]), split != DEFAULT_SPLIT)):
        folders, known = _without_strays(tree, by_split[split]), set(names.values())
        levels = [set(map(class_name, level)) for level in zip(*folders.values(), strict=False)]
        depth = next((depth for depth, level in enumerate(levels) if level <= known), None)
        if depth is None and len(folders) > 1:
            depth = _class_depth(tree, folders, classes)
            _refuse_nested_copy(tree, folders, depth)
        elif depth is None and levels and not _is_wrapper(min(levels[-1]), split, bool(known)):
            depth = len(levels) - 1
        if depth is not None:
            names |= {folder: class_name(parts[depth]) for folder, parts in folders.items()}
    return names


def _is_wrapper(name: str, split: str | None, has_classes: bool) -> bool:
    """Returns whether a split's only folder just holds its images: `images`, `train/train`, `test/unknown`."""
    return is_role_word(name) or bool(split and split_in(name)[0] == split) or (split == "test" and has_classes)


def _without_strays(tree: Tree, folders: dict[str, Parts]) -> dict[str, Parts]:
    """Drops the few pictures that lie above the class folders, such as a cover. Many of them are a puzzle."""
    top = min(folders, key=lambda folder: len(folders[folder]))
    if len(folders) == 1 or any(parts[: len(folders[top])] != folders[top] for parts in folders.values()):
        return folders
    rest = {folder: parts for folder, parts in folders.items() if folder != top}
    loose, below = len(tree.images[top]), sum(len(tree.images[folder]) for folder in rest)
    if loose > max(2, below * _STRAY_SHARE) or loose >= below:
        here = tree.pattern(escape_pattern(top))
        raise choose_one(
            f"{tree.shown(top)} holds images both directly and in subfolders ({format_list(rest)}).",
            {tree.command(fs.join(here, "*.*")): loose, tree.command(fs.join(here, "*/*")): below},
        )
    return _without_strays(tree, rest)


def _class_depth(tree: Tree, folders: dict[str, Parts], classes: ClassTable | None) -> int:
    """Returns the level of the paths that names the class: the first that differs, unless it only numbers parts."""
    levels = [set(level) for level in zip(*folders.values(), strict=False)]
    varying = [depth for depth, level in enumerate(levels) if len(level) > 1]
    if not varying:
        return len(levels) - 1
    listed = [depth for depth in varying if classes and set(map(class_name, levels[depth])) <= set(classes.names)]
    if listed or len(varying) == 1:
        return (listed or varying)[0]
    upper, lower = varying[:2]
    children = Counter(lower_name for _, lower_name in {(parts[upper], parts[lower]) for parts in folders.values()})
    if only_numbered(levels[upper]) and max(children.values()) > 1 and not only_numbered(levels[lower]):
        return lower
    if only_numbered(levels[lower]) or children.total() < 2 * len(levels[upper]):
        return upper
    folder, parts = next(iter(folders.items()))
    raise _two_levels(
        tree, folder, parts[upper], parts[lower], levels[upper], levels[lower], max(children.values()) > 1
    )


def _two_levels(
    tree: Tree, folder: str, upper: str, lower: str, uppers: set[str], lowers: set[str], repeats: bool
) -> DataError:
    """Returns the stop for two levels of folders. `folder` is an example, which has the names `upper` and `lower`."""
    pieces = folder.split("/")
    first = pieces.index(upper) if upper in pieces else 0
    second = pieces.index(lower, first + 1) if lower in pieces[first + 1 :] else first + 1

    def command(fields: dict[int, str]) -> str:
        return tree.command(
            tree.pattern("/".join([*(fields.get(at, "*") for at in range(max(fields) + 1)), "**", "*"]))
        )

    commands = {
        command({first: "{label}"}): f"the classes {format_list(sorted(uppers), 3)}",
        command({second: "{label}"}): f"the classes {format_list(sorted(lowers), 3)}",
    }
    if repeats and len(uppers) <= _MOST_SPLITS:
        commands[command({first: "{split}", second: "{label}"})] = f"the splits {format_list(sorted(uppers))}"
    if any(other.count("/") > second for other in tree.images):
        commands[tree.command(tree.pattern("**/{label}/*"))] = "each innermost folder as a class"
    tops = sorted({"/".join(other.split("/")[: first + 1]) for other in tree.images})
    commands |= {tree.command(tree.shown(top)): "one dataset of several" for top in tops[:_MOST_SPLITS]}
    return stop(f"{tree.shown()} has two levels of folders that may be classes.", commands)


def _refuse_nested_copy(tree: Tree, folders: dict[str, Parts], depth: int) -> None:
    """An archive unpacked twice leaves a copy of all the classes in what looks like one more class."""
    names = {parts[depth] for parts in folders.values() if len(parts) == depth + 1}
    for folder, parts in folders.items():
        if len(parts) > depth + 1 and parts[-1] in names and parts[depth] not in names:
            raise DataError(
                f"{tree.shown(folder)} repeats the class {parts[-1]} inside {parts[depth]}, which may be a second "
                f"copy of the data. Move {parts[depth]} away, or give only the folders to build as sources."
            )


def _refuse_respelled(tree: Tree, names: dict[str, str], where: dict[str, Place]) -> None:
    """`Cat` in one split and `cat` in another would be two classes, one of them never trained."""
    splits = defaultdict(set)
    for folder, name in names.items():
        splits[name].add(where[folder].split)
    first: dict[str, str] = {}
    for name in splits:
        other = first.setdefault(name.casefold().strip(), name)
        if splits[name].isdisjoint(splits[other]):
            raise DataError(
                f"In {tree.shown()}, one split has the class {other!r} and another {name!r}. "
                f"Spell them alike, or list the true classes in a file for {spell('classes')}."
            )


def only_numbered(names: set[str]) -> bool:
    """Returns whether names such as `part1` and `part2` only number something."""
    stems = set(map(without_digits, names))
    return len(stems) == 1 and stems != {""}
