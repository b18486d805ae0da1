"""Path patterns, such as `data/{split}/{label}/*.png`: they say outright how a source is laid out."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import islice, starmap
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable, class_name, number_classes
from tfrec_cli.dataset.splits import SPLITS, split_name
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.images.formats import extension, stem
from tfrec_cli.sources.derived import MergedMask
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.samples import BadFile, Sample, SourceListing
from tfrec_cli.sources.tree import Tree, as_paths, escape_pattern, fixed_folder, list_tree
from tfrec_cli.sources.words import Parts
from tfrec_cli.text import format_list, nfc, printable

FIELDS = ("split", "label", "group", "id")
_FIELD = re.compile(r"\{(\w+)\}")
_TOKEN = re.compile(r"\[!?\]?[^\]/]*\]|\{\w+\}|(?<![^/])\*\*/|(?<![^/])\*(?=/)|\*+|.", re.DOTALL)
_SPLIT_WORD = re.compile("|".join(sorted(SPLITS, key=len, reverse=True)), re.IGNORECASE)


class _Match(NamedTuple):
    path: str
    fields: dict[str, str]
    folders: tuple[str, ...]  # what the wildcards for whole folders have matched


def is_pattern(path: object) -> bool:
    """Returns whether a path has a `{field}`. One that exists is never a pattern."""
    text = fs.as_path(path) if isinstance(path, str | os.PathLike) else ""
    return bool(_FIELD.search(text)) and not fs.exists(text)


def _compile(pattern: str, whole: str) -> re.Pattern[str]:
    parts: list[str] = []
    for token in _TOKEN.finditer(pattern):
        text, name = token[0], token[0][1:-1]
        if _FIELD.fullmatch(text):
            if name not in FIELDS:
                known = ", ".join(f"{{{each}}}" for each in FIELDS)
                raise OptionError(f"{printable(whole)} has the field {text}, and the fields are {known}")
            parts.append(f"(?P={name})" if f"(?P<{name}>[^/]+)" in parts else f"(?P<{name}>[^/]+)")
        elif text == "**/":
            parts.append("((?:[^/]+/)*)")
        elif text[0] == "*":
            is_folder = pattern[token.end() :].startswith("/") and pattern[: token.start()][-1:] in ("", "/")
            parts.append("([^/]*)" if is_folder else ".*" if text == "**" and token.end() == len(pattern) else "[^/]*")
        elif text[0] == "[" and name:
            parts.append(
                "[" + ("^" if name[0] == "!" else "") + re.sub(r"([\\\[\]^])", r"\\\1", name.removeprefix("!")) + "]"
            )
        else:
            parts.append("[^/]" if text == "?" else re.escape(text))
    return re.compile("".join(parts), re.DOTALL)


def _matches(given: str) -> list[_Match]:
    """Returns the images that a pattern matches. A plain folder or glob gives all of its images, with no fields."""
    if not is_pattern(given):
        return [_Match(path, {}, ()) for path in list_tree(given).all_paths()]
    top = fixed_folder(given)
    regex = _compile(nfc(given if top == "." and not given.startswith("./") else given[len(top) :].lstrip("/")), given)
    tree, found = list_tree(top, arrays=extension(given) == "npy"), []
    unnamed = sorted(set(range(1, regex.groups + 1)) - set(regex.groupindex.values()))
    for folder, names in tree.images.items():
        for name, path in zip(names, tree.paths(folder), strict=True):
            if match := regex.fullmatch(nfc(fs.join(folder, name))):
                found.append(_Match(path, match.groupdict(), tuple(map(match.group, unnamed))))
    if not found:
        examples = [fs.relative(path, tree.root) for path in islice(tree.all_paths(), 3)]
        raise DataError(
            f"No image matches {printable(given)}. {tree.shown()} has {format_list(examples) or 'none'}. "
            "A field matches within one name, and ** any folders."
        )
    return found


def read_patterns(tree: Tree, sources: Sequence[str], inputs: Inputs, classes: ClassTable | None) -> SourceListing:
    """Returns the samples that the sources, and any masks or targets, describe. `tree` holds the sources' images."""
    images = list({match.path: match for source in sources for match in _matches(source)}.values())
    if inputs.with_:
        inputs_alone = set(tree.all_paths())
        images = [match for match in images if match.path in inputs_alone]
    if len({frozenset(match.fields) for match in images}) > 1:
        raise OptionError("all source patterns must have the same fields")
    role, given = ("mask", inputs.masks) if inputs.masks is not None else ("target", inputs.targets)
    layout = f"images matching {format_list(sources)}" + (f", with {role}s {printable(str(given))}" if given else "")
    listing = SourceListing(root=tree.root, layout=layout, labelled="label" in images[0].fields)
    listing.grouped_by = ["{group}"] if "group" in images[0].fields else []
    others: dict[str, str] = {}
    if given is not None:
        listing.pictures += (role,)
        images, others = _pair(images, _matches(*as_paths(given)), role, listing, classes)
    labels, splits = cache(lambda name: {"label": (class_name(name),)} if name else {}), cache(split_name)
    for path, found, _ in sorted(images, key=lambda match: match.path):
        values = labels(found.get("label")) | {role: others[path]} if path in others else labels(found.get("label"))
        split = splits(found["split"]) if "split" in found else tree.split_of(path)
        listing.samples.append(Sample(path, split, values, (found["group"],) if "group" in found else ()))
    return listing


def pair_by_fields(sources: Sequence[str], pattern: str, what: str) -> tuple[list[str], dict[str, str]]:
    """Returns the files that a pattern matches, and the one that goes with each of the sources' images."""
    images, others = [match for source in sources for match in _matches(source)], _matches(pattern)
    _, paired = _pair(images, others, what, SourceListing(root="", layout=""), None)
    return [match.path for match in others if match.path not in paired], paired


def _pair(
    images: list[_Match], others: list[_Match], role: str, listing: SourceListing, classes: ClassTable | None
) -> tuple[list[_Match], dict[str, str]]:
    """Returns the images, and the mask or target of each that has one. Files pair where their shared fields agree."""
    ours, theirs = ({match.path for match in side} for side in (images, others))
    if ours - theirs or ours == theirs:
        images = [match for match in images if match.path not in theirs]
    else:  # `{id}_small.png` with the targets `{id}.png`
        others = [match for match in others if match.path not in ours]
    if not images:
        raise DataError(f"Every image also matches the pattern of the {role}s. Make the two differ.")
    shared = sorted(images[0].fields.keys() & others[0].fields.keys())

    def key(match: _Match, with_folders: bool) -> tuple[str, ...]:
        name = () if {"id", "group"} & {*shared} else (match.fields.get("id") or nfc(stem(fs.base_name(match.path))),)
        return *(match.fields[each] for each in shared), *name, *(match.folders if with_folders else ())

    # Where fields alone do not tell the images apart, the folders that wildcards matched must agree too.
    with_folders = len({key(match, False) for match in images}) < len(images) and len(images[0].folders) == len(
        others[0].folders
    )
    by_key, uses = defaultdict(list), Counter(key(match, with_folders) for match in images)
    for match in others:
        by_key[key(match, with_folders)].append(match)
    if uses.keys().isdisjoint(by_key):
        examples = (fs.display_path(side[0].path) for side in (images, others))
        raise DataError(
            "No image pairs with a {}: the fields of {} and {} differ. Check both patterns.".format(role, *examples)
        )
    listing.bad += [
        BadFile(match.path, f"no image fits this {role}")
        for own in by_key.keys() - uses.keys()
        for match in by_key[own]
    ]
    ids = (
        _class_ids(others, listing, classes) if role == "mask" and "label" in others[0].fields.keys() - shared else None
    )
    kept = []
    paired: dict[str, str] = {}
    for image in images:
        own = by_key.get(key(image, with_folders), [])
        paths = [match.path for match in own]
        if own and ((uses[key(image, with_folders)] > 1 and shared != ["group"]) or (len(own) > 1 and role != "mask")):
            listing.bad.append(
                BadFile(image.path, f"its name pairs in more than one way ({format_list(map(fs.display_path, paths))})")
            )
            continue
        kept.append(image)
        if own and ids:
            paired[image.path] = MergedMask.of(
                paths, [ids[class_name(each.fields["label"])] for each in own], bool(classes)
            )
        elif own:
            paired[image.path] = MergedMask.of(paths) if len(own) > 1 else paths[0]
    return kept, paired


def _class_ids(masks: list[_Match], listing: SourceListing, classes: ClassTable | None) -> dict[str, int]:
    """Numbers the classes that each have a binary mask. 0 is what no mask covers."""
    names = {class_name(match.fields["label"]) for match in masks}
    listed = list(classes.names) if classes else sorted(names, key=lambda name: (name.casefold() != "background", name))
    if listed[0] in names and listed[0].casefold() != "background":
        listed.insert(0, "background")
    if classes:
        listing.notes.append("Where the masks of two classes overlap, the class that is listed later is stored.")
    listing.mask_classes, ids = number_classes(
        names, ClassTable(names=tuple(listed), origin=classes.origin if classes else "the masks' names")
    )
    return ids


def split_paths(ours: str, theirs: str) -> tuple[Parts, tuple[Parts, Parts], Parts]:
    """Returns the folders that two paths start with alike, those between, and those that they end with alike.

    In the folders between, a split word that both have is written as `{split}`.
    """
    first, second = (tuple(filter(None, path.split("/"))) for path in (ours, theirs))
    head = len(os.path.commonprefix([first, second]))  # noqa: RUF071 (of tuples)
    tail = len(os.path.commonprefix([first[head:][::-1], second[head:][::-1]]))  # noqa: RUF071
    middles = ["/".join(map(escape_pattern, parts[head : len(parts) - tail])) for parts in (first, second)]
    if len({found[0] if (found := _SPLIT_WORD.search(text)) else text for text in middles}) == 1:
        middles = [_SPLIT_WORD.sub("{split}", text, 1) for text in middles]
    ours_between, theirs_between = (tuple(filter(None, text.split("/"))) for text in middles)
    return first[:head], (ours_between, theirs_between), first[len(first) - tail :]


def folder_patterns(tree: Tree, pairs: Sequence[Sequence[str]]) -> list[str]:
    """Returns patterns for the folders of the first and of the second files of such pairs, across the whole tree."""
    folders = [
        ["" if fs.parent(path) == tree.root else fs.relative(fs.parent(path), tree.root) for path in pair]
        for pair in pairs
    ]
    heads, middles, tails = zip(*starmap(split_paths, folders), strict=True)
    common = os.path.commonprefix([*heads, *(tuple(folder.split("/")) for folder in tree.images)])  # noqa: RUF071

    def wildcards(counts: set[int]) -> list[str]:
        return ["*"] * counts.pop() if len(counts) == 1 else ["**"]

    start = [*map(escape_pattern, common), *wildcards({len(head) - len(common) for head in heads})]
    end = wildcards(set(map(len, tails)))
    return [tree.pattern("/".join([*start, *middle, *end])) for middle in middles[0]]
