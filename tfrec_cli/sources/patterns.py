"""Path patterns, such as `data/{split}/{label}/*.png`: they say outright how a source is laid out."""

import os
import re
from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from tfrec_cli import fs
from tfrec_cli.classes.table import IGNORED, ClassTable, class_name, number_classes
from tfrec_cli.dataset.splits import split_name
from tfrec_cli.errors import DataError, OptionError, suppress_bad_data
from tfrec_cli.images.formats import extension, stem
from tfrec_cli.sources.derived import MergedMask
from tfrec_cli.sources.mask_classes import as_stored, ignore_id
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.pairing import File, find_fits
from tfrec_cli.sources.pictures import Content
from tfrec_cli.sources.samples import BadFile, Sample, SourceListing
from tfrec_cli.sources.tree import Lister, Tree, as_paths, fixed_folder
from tfrec_cli.text import format_list, nfc, printable

FIELDS = ("split", "label", "group", "id")
_FIELD = re.compile(r"\{(\w+)\}")
_TWO_LEVELS = "{label}/{label}/"
_TOKEN = re.compile(
    re.escape(_TWO_LEVELS) + r"|\[!?\]?[^\]/]*\]|\{\w+\}|(?<![^/])\*\*/|(?<![^/])\*(?=/)|\*+|.", re.DOTALL
)


class _Match(NamedTuple):
    path: str
    fields: dict[str, str]
    folders: tuple[str, ...]  # what the wildcards for whole folders have matched


def is_pattern(path: object) -> bool:
    """Returns whether a path has a `{field}`. One that exists is never a pattern."""
    text = fs.as_path(path) if isinstance(path, str | os.PathLike) else ""
    return bool(_FIELD.search(text)) and not fs.exists(text)


def compile_pattern(pattern: str, whole: str = "") -> re.Pattern[str]:
    """Returns a pattern as a regular expression. It is the end of `whole`, which errors name."""
    parts: list[str] = []
    for token in _TOKEN.finditer(pattern):
        text, name = token[0], token[0][1:-1]
        if _FIELD.fullmatch(text):
            if name not in FIELDS:
                known = ", ".join(f"{{{each}}}" for each in FIELDS)
                raise OptionError(f"{printable(whole)} has the field {text}, and the fields are {known}")
            # Before `[0-9]*`, a field leaves the whole number to that.
            end = r"(?<!\d)" if pattern.startswith("[0-9]*", token.end()) else ""
            parts.append(f"(?P={name})" if f"(?P<{name}>" in "".join(parts) else f"(?P<{name}>[^/]+){end}")
        elif text == _TWO_LEVELS:
            parts.append("(?P<label>[^/]+/[^/]+)/")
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


def _matches(given: str, list_files: Lister) -> list[_Match]:
    """Returns the images that a pattern matches. A plain folder or glob gives all of its images, with no fields."""
    if not is_pattern(given):
        return [_Match(path, {}, ()) for path in list_files((given,), False).all_paths()]
    top = fixed_folder(given)
    regex = compile_pattern(
        nfc(given if top == "." and not given.startswith("./") else given[len(top) :].lstrip("/")), given
    )
    tree, found = list_files((top,), extension(given) == "npy"), []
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


def matching_paths(pattern: str, list_files: Lister) -> list[str]:
    with suppress_bad_data():
        return [match.path for match in _matches(pattern, list_files)]
    return []


def read_patterns(tree: Tree, inputs: Inputs, classes: ClassTable | None, list_files: Lister) -> SourceListing:
    """Returns the samples that the tree's sources, and any masks or targets, describe."""
    images = list({match.path: match for source in tree.sources for match in _matches(source, list_files)}.values())
    if inputs.with_:
        inputs_alone = set(tree.all_paths())
        images = [match for match in images if match.path in inputs_alone]
    images.sort(key=lambda match: not match.fields)  # a plain folder may add a split without labels
    if len({frozenset(match.fields) for match in images if match.fields}) > 1:
        raise OptionError("all source patterns must have the same fields")
    role, given = ("mask", inputs.masks) if inputs.masks is not None else ("target", inputs.targets)
    layout = f"images matching {format_list(tree.sources)}" + (
        f", with {role}s {printable(str(given))}" if given else ""
    )
    listing = SourceListing(root=tree.root, layout=layout, labelled="label" in images[0].fields)
    listing.grouped_by = ["{group}"] if "group" in images[0].fields else []
    others: dict[str, Content] = {}
    if given is not None:
        listing.pictures += (role,)
        images, others = _pair(images, _matches(as_paths(given)[0], list_files), role, listing, classes)
    labels, splits = cache(_label), cache(split_name)
    for path, found, _ in sorted(images, key=lambda match: match.path):
        values = labels(found.get("label")) | {role: others[path]} if path in others else labels(found.get("label"))
        split = splits(found["split"]) if "split" in found else tree.split_of(path)
        listing.samples.append(Sample(path, split, values, (found["group"],) if "group" in found else ()))
    return listing


def _label(text: str | None) -> dict[str, Any]:
    return {"label": (class_name("/".join(dict.fromkeys(text.split("/")))),)} if text else {}


def pair_by_fields(
    sources: Sequence[str], pattern: str, what: str, list_files: Lister
) -> tuple[list[str], dict[str, Content]]:
    """Returns the files that a pattern matches, and the one that goes with each of the sources' images."""
    images, others = (
        [match for source in sources for match in _matches(source, list_files)],
        _matches(pattern, list_files),
    )
    _, paired = _pair(images, others, what, SourceListing(root="", layout=""), None)
    return [match.path for match in others if match.path not in paired], paired


def _pair(
    images: list[_Match], others: list[_Match], role: str, listing: SourceListing, classes: ClassTable | None
) -> tuple[list[_Match], dict[str, Content]]:
    """Returns the images, and the mask or target of each that has one. Files pair where their shared fields agree."""
    ours, theirs = ({match.path for match in side} for side in (images, others))
    if ours - theirs or ours == theirs:
        images = [match for match in images if match.path not in theirs]
    else:  # `{id}_small.png` with the targets `{id}.png`
        others = [match for match in others if match.path not in ours]
    if not images:
        raise DataError(f"Every image also matches the pattern of the {role}s. Make the two differ.")
    shared = sorted(images[0].fields.keys() & others[0].fields.keys())

    def as_file(match: _Match, with_folders: bool = False) -> File:
        place = [
            *(match.fields.get(name, "") for name in shared if name != "id"),
            *(match.folders if with_folders else ()),
        ]
        name = (
            ""
            if "group" in shared and "id" not in shared
            else match.fields.get("id") or nfc(stem(fs.base_name(match.path)))
        )
        return File("\0".join(place), name, match.path)

    # Where fields alone do not tell the images apart, the folders that wildcards matched must agree too.
    with_folders = len({as_file(match)[:2] for match in images}) < len(images) and len(images[0].folders) == len(
        others[0].folders
    )
    files = [[as_file(match, with_folders) for match in side] for side in (images, others)]
    if not (fits := find_fits(files[0], files[1], cuts=False)):
        examples = (fs.display_path(side[0].path) for side in (images, others))
        raise DataError(
            "No image pairs with a {}: the fields of {} and {} differ. Check both patterns.".format(role, *examples)
        )
    served = {path for _, paths in fits[0].pairs for path in paths}
    listing.bad += [BadFile(match.path, f"no image fits this {role}") for match in others if match.path not in served]
    by_class = role == "mask" and "label" in others[0].fields.keys() - shared
    names = {match.path: class_name(match.fields["label"]) for match in others} if by_class else {}
    ids = _class_ids(set(names.values()), listing, classes) if by_class else {}
    paired, unclear = dict[str, Content](), set()
    for namesakes, paths in fits[0].pairs:
        if (len(namesakes) > 1 and shared != ["group"]) or (len(paths) > 1 and role != "mask"):
            reason = f"its name pairs in more than one way ({format_list(map(fs.display_path, paths))})"
            listing.bad += [BadFile(path, reason) for path in namesakes]
            unclear.update(namesakes)
        elif ids:
            paired |= dict.fromkeys(
                namesakes, MergedMask(paths[0], tuple(paths), [ids[names[path]] for path in paths], bool(classes))
            )
        else:
            paired |= dict.fromkeys(namesakes, MergedMask(paths[0], tuple(paths)) if len(paths) > 1 else paths[0])
    return [match for match in images if match.path not in unclear], paired


def _class_ids(names: set[str], listing: SourceListing, classes: ClassTable | None) -> dict[str, int]:
    """Numbers the classes that each have a binary mask. 0 is what no mask covers."""
    listed = list(classes.names) if classes else sorted(names, key=lambda name: (name.casefold() != "background", name))
    ids = number_classes(names, classes)[1] if classes else {name: listed.index(name) for name in names}
    if shift := 0 in ids.values() and listed[0].casefold() != "background":
        listed.insert(0, "background")
    if classes:
        listing.notes.append("Where the masks of two classes overlap, the class that is listed later is stored.")
    top = ignore_id(len(listed))
    ids = {name: top if id_ == IGNORED else id_ + shift for name, id_ in ids.items()}
    origin = classes.origin if classes else "the masks' names"
    table = ClassTable(names=tuple(listed), origin=origin)
    listing.mask_classes = as_stored(table, top) if top in ids.values() else table
    return ids
