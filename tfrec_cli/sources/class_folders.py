"""One folder for each class, or a flat folder with no labels."""

import shlex
from collections import Counter, defaultdict

from tfrec_cli.classes.table import ClassTable, class_name, number_classes
from tfrec_cli.errors import DataError
from tfrec_cli.sources.samples import DEFAULT_SPLIT, BadFile, Sample, SourceListing
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import Place, is_role_word, places, split_in, without_digits
from tfrec_cli.text import format_list, plural

Parts = tuple[str, ...]


def find_class_folders(tree: Tree, classes: ClassTable | None) -> SourceListing:
    where = _inside_splits(tree, places(tree.images))
    names = _class_names(tree, where, classes)
    if not names:
        samples = [Sample(path, where[f].split or DEFAULT_SPLIT) for f in where for path in tree.paths(f)]
        return SourceListing(root=tree.root, layout="images with no labels", samples=samples)
    if classes is None:
        _refuse_respelled(tree, names, where)
    table, ids = number_classes(set(names.values()), classes)
    found = SourceListing(root=tree.root, layout="class folders", samples=[], classes=table)
    labelled_splits = {where[folder].split for folder in names}
    left_out = 0
    for folder, (split, _) in where.items():
        if folder in names:
            values = {"label": ids[names[folder]]}
            found.samples += [Sample(path, split or DEFAULT_SPLIT, values) for path in tree.paths(folder)]
        elif split == "test" and split not in labelled_splits:
            left_out += len(tree.images[folder])
        elif split not in labelled_splits:
            found.bad += [BadFile(path, "it is in no class folder") for path in tree.paths(folder)]
    found.leave_out_test(left_out, "class folders")
    return found


def _inside_splits(tree: Tree, where: dict[str, Place]) -> dict[str, Place]:
    """Where there are splits, images outside them are not used."""
    inside = {folder: place for folder, place in where.items() if place.split}
    outside = [folder for folder in where if folder and folder not in inside]
    if inside and outside and not any(place.parts for place in inside.values()):
        first = min(inside)
        raise DataError(
            f"In {tree.shown()}, {format_list(sorted(inside))} may be splits or, like {format_list(outside)}, classes. "
            f"For splits, run\n  {shlex.join(['tfrec', 'build', *map(tree.shown, inside)])}\n"
            f"For classes, rename {first}, or put all the class folders into a folder named train."
        )
    return inside or where


def _class_names(tree: Tree, where: dict[str, Place], classes: ClassTable | None) -> dict[str, str]:
    """The class of each folder that has one."""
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
    """Whether a split's only folder just holds its images: `images`, `train/train`, `test/unknown`."""
    return is_role_word(name) or bool(split and split_in(name)[0] == split) or (split == "test" and has_classes)


def _without_strays(tree: Tree, folders: dict[str, Parts]) -> dict[str, Parts]:
    """Drops the few pictures that lie above the class folders, such as a cover. Many of them are a puzzle."""
    top = min(folders, key=lambda folder: len(folders[folder]))
    if len(folders) == 1 or any(parts[: len(folders[top])] != folders[top] for parts in folders.values()):
        return folders
    rest = {folder: parts for folder, parts in folders.items() if folder != top}
    loose, below = len(tree.images[top]), sum(len(tree.images[folder]) for folder in rest)
    if loose > max(2, below / 10) or loose >= below:
        here = tree.shown(top)
        raise DataError(
            f"{here} holds images both directly and in subfolders ({format_list(rest)}). Choose one:\n"
            f"  {plural(loose, 'image')}, no labels:  {tree.command(source=f'{here}/*.*')}\n"
            f"  {plural(below, 'image')} in subfolders:  {tree.command(source=f'{here}/*/*')}"
        )
    return _without_strays(tree, rest)


def _class_depth(tree: Tree, folders: dict[str, Parts], classes: ClassTable | None) -> int:
    """Which level of the paths names the class: the first that differs, unless it only numbers parts."""
    levels = [set(level) for level in zip(*folders.values(), strict=False)]
    varying = [depth for depth, level in enumerate(levels) if len(level) > 1]
    if not varying:
        return len(levels) - 1
    listed = [depth for depth in varying if classes and set(map(class_name, levels[depth])) <= set(classes.names)]
    if listed or len(varying) == 1:
        return (listed or varying)[0]
    upper, lower = varying[:2]
    children = Counter(lower_name for _, lower_name in {(parts[upper], parts[lower]) for parts in folders.values()})
    if _only_numbered(levels[upper]) and max(children.values()) > 1 and not _only_numbered(levels[lower]):
        return lower
    if _only_numbered(levels[lower]) or children.total() < 2 * len(levels[upper]):
        return upper
    tops = Counter[str]()
    for folder, parts in folders.items():
        pieces = folder.split("/")
        tops["/".join(pieces[: pieces.index(parts[upper]) + 1])] += len(tree.images[folder])
    lines = [f"  {plural(count, 'image')}:  {tree.command(source=tree.shown(top))}" for top, count in tops.items()]
    raise DataError(
        f"{tree.shown()} has two levels of folders that may be classes:\n  {format_list(sorted(levels[upper]))}\n"
        f"  {format_list(sorted(levels[lower]))}\nList one level's names in a file, one on each line, and run\n"
        f"  {tree.command('--classes', 'classes.txt')}\nIf these are separate datasets, build one:\n"
        + "\n".join(lines[:8])
    )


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
                "Spell them alike, or list the true classes in a file for --classes."
            )


def _only_numbered(names: set[str]) -> bool:
    stems = set(map(without_digits, names))
    return len(stems) == 1 and stems != {""}
