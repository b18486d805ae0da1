"""Finds images that line up by name and belong together, whatever their folders are called."""

import hashlib
import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import compress, islice
from typing import NamedTuple, cast

from tfrec_cli import fs
from tfrec_cli.images.decode import decode
from tfrec_cli.images.formats import stem
from tfrec_cli.images.header import MAX_DECODED_BYTES, Array, BadImage, Header
from tfrec_cli.images.probe import probe
from tfrec_cli.sources.likeness import looks_like_mask, looks_like_photo, mostly, resemble
from tfrec_cli.sources.pairing import Cut, as_files, common_cuts
from tfrec_cli.sources.patterns import folder_patterns, split_paths
from tfrec_cli.sources.tree import Tree, escape_pattern
from tfrec_cli.sources.words import Parts, role_of, without_digits

_ANCHORS = 200  # images whose twins are looked for
_CUT_SHARE = 0.1  # of the images, which a prefix or suffix must have to mark one kind of picture
_NEIGHBOURS = 4  # of an anchor, among the files of its name
_MOST_IN_A_SAMPLE = 8  # images in the folder of one sample
_RELATIONS, _RELATION_SHARE = 6, 0.05  # how many are looked into, and the share of the anchors that each needs
_PAIRED_SHARE = 0.9
_DECODED_PAIRS = 6
_REDUCED = (64, 64)
_SAME_SHAPE = 0.02

_Pair = tuple[str, ...]  # two paths


class _Side(NamedTuple):
    """What sets one kind of picture apart from its twins."""

    folders: Parts
    prefix: str
    suffix: str
    ending: str  # empty unless nothing else differs
    name: str = ""  # the whole stem, where each sample has a folder of its own


class _Picture(NamedTuple):
    data: bytes
    header: Header
    pixels: Array


class Twins(NamedTuple):
    pairs: list[_Pair]  # some of them
    are_masks: bool  # the second of each pair is a mask; else the two show one scene
    readings: list[tuple[str, str]]  # patterns for the images and for their masks or targets

    @property
    def evidence(self) -> str:
        first, second = map(fs.display_path, self.pairs[0])
        what = "a mask" if self.are_masks else "another form"
        return f"Files line up by name, and {second} looks like {what} of {first}."

    def commands(self, tree: Tree) -> dict[str, str]:
        role = "masks" if self.are_masks else "targets"
        return {
            tree.command(ours, **{role: theirs, "task": None}): f"the {role} {theirs}" for ours, theirs in self.readings
        }


def find_twins(tree: Tree) -> Twins | None:
    """Reads every name once, and decodes a bounded number of files."""
    read = cache(_read)
    anchors, alike, explained = _anchors(tree), None, set[str]()
    for sides, pairs in _relations(tree, anchors):
        chosen = pairs[:: max(1, len(pairs) // _DECODED_PAIRS)][:_DECODED_PAIRS]
        decoded = {
            pair: (a, b) for pair in chosen if (a := read(pair[0])) and (b := read(pair[1])) and a.data != b.data
        }
        if len(decoded) < 2:
            continue
        both = list(zip(*decoded.values(), strict=True))
        for order in (1, -1):
            if _are_masks(*both[::order]):
                pairs = [pair[::order] for pair in pairs]
                return Twins(pairs, True, [_patterns(tree, sides[::order], pairs)])
        if resemble(*([picture.pixels for picture in side] for side in both)):
            alike = alike or Twins(pairs, False, _target_patterns(tree, sides, pairs, decoded))
            explained.update(*pairs)
    # Where only some pictures have a likeness, those are copies.
    splits = set(map(tree.split_of, explained))
    paths = (fs.join(tree.folder(folder), name) for folder, name in anchors)
    paired = [path in explained for path in paths if tree.split_of(path) in splits]
    return alike if sum(paired) >= _PAIRED_SHARE * len(paired) else None


def _anchors(tree: Tree) -> list[tuple[str, str]]:
    """Returns a seeded sample of the images, each as its folder and its name."""
    total = sum(map(len, tree.images.values()))
    files = ((folder, name) for folder, names in tree.images.items() for name in names)
    picked = set(random.Random(0).sample(range(total), min(total, _ANCHORS)))
    return list(compress(files, map(picked.__contains__, range(total))))


def _relations(tree: Tree, anchors: list[tuple[str, str]]) -> list[tuple[tuple[_Side, ...], list[_Pair]]]:
    """Returns the commonest ways in which two files of one split share a name or a small folder, with their pairs."""
    cuts = _kind_marks([name for _, name in anchors])
    prefixes, suffixes = (
        "|".join(re.escape(text) for text in sorted(filter(None, own), key=len)[::-1])
        for own in zip(Cut(), *cuts, strict=True)
    )
    parse = cast(
        Callable[[str], re.Match[str]], re.compile(rf"({prefixes}|)(.+?)({suffixes}|)(\.[^.]*|)", re.DOTALL).fullmatch
    )
    namesakes: dict[tuple[str | None, str], list[tuple[str, str]]] = {
        (tree.places[f].split, parse(n)[2]): [] for f, n in anchors
    }
    for folder, names in tree.images.items():
        split = tree.places[folder].split
        for name, key in zip(names, (parse(name)[2] for name in names) if cuts else map(stem, names), strict=True):
            if (group := namesakes.get((split, key))) is not None:
                group.append((folder, name))
    relations: dict[tuple[_Side, ...], set[_Pair]] = defaultdict(set)
    for anchor in anchors:
        group = namesakes[tree.places[anchor[0]].split, parse(anchor[1])[2]]
        at, last = group.index(anchor), fs.base_name(anchor[0])
        cousins = islice((file for file in group if file[0].endswith(last)), _NEIGHBOURS)
        for other in {*group[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1], *cousins} - {anchor}:
            _, middles, _ = split_paths(anchor[0], other[0])
            sides = [
                _Side(middle, *parse(name).group(1, 3, 4))
                for middle, (_, name) in zip(middles, (anchor, other), strict=True)
            ]
            if sides[0][:3] != sides[1][:3]:
                sides = [side._replace(ending="") for side in sides]
            paths = [fs.join(tree.folder(folder), name) for folder, name in (anchor, other)]
            order = 1 if sides[0] < sides[1] else -1
            relations[tuple(sides[::order])].add(tuple(paths[::order]))
    for folder, name in anchors:
        for sibling in tree.images[folder] if len(tree.images[folder]) <= _MOST_IN_A_SAMPLE else ():
            if without_digits(stem(name)) != without_digits(stem(sibling)):
                both = sorted((name, sibling))
                kinds = tuple(_Side((), "", "", "", stem(each)) for each in both)
                relations[kinds].add(tuple(fs.join(tree.folder(folder), each) for each in both))
    common = sorted(relations.items(), key=lambda item: (-len(item[1]), item[0]))[:_RELATIONS]
    return [(sides, sorted(pairs)) for sides, pairs in common if len(pairs) >= max(2, _RELATION_SHARE * len(anchors))]


def _kind_marks(names: list[str]) -> list[Cut]:
    """Returns the prefixes and suffixes that may mark a kind of picture. In `p1_LR`, the rarer part is the name."""
    files = as_files("", names)
    stems = {file.stem for file in files}
    kept: list[Cut] = []
    for cut in common_cuts(files, _CUT_SHARE):  # the commonest first
        if stems.isdisjoint((cut.prefix + other.prefix)[:-1] + cut.suffix + other.suffix for other in kept):
            kept.append(cut)
    return kept


def _read(path: str) -> _Picture | None:
    try:
        data = fs.read_bytes(path, MAX_DECODED_BYTES)
        header = probe(data)
        return _Picture(hashlib.sha256(data).digest(), header, decode(data, header, _REDUCED).copy())
    except (BadImage, OSError):  # the survey reports it
        return None


def _are_masks(photos: Sequence[_Picture], masks: Sequence[_Picture]) -> bool:
    def fits(photo: _Picture, mask: _Picture) -> bool:
        (height, width), (rows, columns) = sorted(photo.header.size), sorted(mask.header.size)
        shaped = math.isclose(height * columns, width * rows, rel_tol=_SAME_SHAPE)
        return (
            shaped
            and looks_like_mask(mask.pixels, mask.header.lossy)
            and looks_like_photo(photo.pixels, photo.header.lossy)
        )

    shows_something = any(mask.pixels.min((0, 1)).tolist() != mask.pixels.max((0, 1)).tolist() for mask in masks)
    return shows_something and mostly(list(map(fits, photos, masks)))


def _patterns(tree: Tree, sides: Sequence[_Side], pairs: Sequence[_Pair], literal: bool = False) -> tuple[str, str]:
    folders = folder_patterns(tree, pairs)
    names = [f"{escape_pattern(side.prefix)}{{id}}{escape_pattern(side.suffix)}{side.ending or '.*'}" for side in sides]
    if sides[0].name:
        folders = [folder.removesuffix("/*") for folder in folders]
        names = [f"{{id}}/{escape_pattern(side.name)}.*" for side in sides]
    elif literal:
        folders = [escape_pattern(fs.display_path(fs.parent(path))) for path in pairs[0]]
    ours, theirs = map(fs.join, folders, names)
    return ours, theirs


def _target_patterns(
    tree: Tree,
    sides: Sequence[_Side],
    pairs: list[_Pair],
    decoded: Mapping[_Pair, tuple[_Picture, _Picture]],
) -> list[tuple[str, str]]:
    """Returns each reading in which the targets are one whole multiple of their images."""
    readings = []
    for order in (1, -1):
        scales = {}
        for pair, pictures in decoded.items():
            (height, width), size = (picture.header.size for picture in pictures[::order])
            scale = size[0] // height
            scales[scale if size == (scale * height, scale * width) else 0] = pair[::order]
        if len(scales) == 1 and 0 not in scales:
            readings.append(_patterns(tree, sides[::order], [pair[::order] for pair in pairs]))
        else:  # each scale may have a folder of its own
            readings += [
                _patterns(tree, sides[::order], [pair], literal=True) for scale, pair in scales.items() if scale
            ]
    return list(dict.fromkeys(readings))


def names_pair_up(tree: Tree) -> bool:
    """Returns whether half of the images have a twin by name, in their own folder or in one named for its role."""
    anchors = _anchors(tree)
    for sides, pairs in _relations(tree, anchors):
        is_role = any(role_of(name) in ("mask", "target") for side in sides for name in side.folders)
        if 4 * len(pairs) >= len(anchors) and (
            is_role or not (sides[0].folders or (sides[0].prefix and sides[1].prefix))
        ):
            return True
    return find_twins(tree) is not None
