"""Finds the sets of pictures whose names line up, whatever their folders are called, and the patterns for them."""

import os
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations, compress, islice, starmap
from typing import NamedTuple, cast

from tfrec_cli import fs
from tfrec_cli.dataset.splits import SPLITS
from tfrec_cli.errors import Way
from tfrec_cli.images.formats import stem
from tfrec_cli.sources.pairing import Cut, as_files, common_cuts
from tfrec_cli.sources.related import TESTABLE, Comparison, Pair
from tfrec_cli.sources.tree import Tree, escape_pattern
from tfrec_cli.sources.words import Parts, without_digits

_RUNS, _RUN = 32, 8  # namesakes are sought for so many runs of so many neighbouring pictures, the anchors
_MARK_SHARE = 0.1  # of the pictures, which a prefix or suffix must have to mark one kind of picture
_NEAR = 5  # in a longer list of namesakes, an anchor is compared with so many on each side
_MOST_IN_A_SAMPLE = 8  # pictures in the folder of one sample
_MOST_TESTED, _LEAST_SHARE = 30, 0.05  # how many line-ups are tested, and the share of the anchors that each needs
_SPLIT_WORD = re.compile("|".join(sorted(SPLITS, key=len, reverse=True)), re.IGNORECASE)

_File = tuple[str, str]  # a folder and a name
Parse = Callable[[str], re.Match[str]]  # gives a name's prefix, core, suffix and ending


class Side(NamedTuple):
    """What sets one kind of picture apart from its namesakes."""

    folders: Parts
    prefix: str = ""
    suffix: str = ""
    ending: str = ""  # empty unless nothing else differs
    name: str = ""  # the whole stem, where each sample has a folder of its own


class LineUp(NamedTuple):
    sides: tuple[Side, ...]
    pairs: list[Pair]  # a sample, in the order of the names
    share: float  # of all pictures, about
    is_related: bool = False
    are_masks: bool = False  # the second side holds the masks of the first

    @property
    def evidence(self) -> str:
        first, second = map(fs.display_path, self.pairs[0])
        return (
            f"Files line up by name, and {second} looks like {'a mask' if self.are_masks else 'another form'} of "
            f"{first}."
        )

    def reversed(self) -> "LineUp":
        return self._replace(sides=self.sides[::-1], pairs=[(second, first) for first, second in self.pairs])

    def patterns(self, tree: Tree) -> list[str]:
        """Returns a pattern for each side."""
        folders = folder_patterns(tree, self.pairs)
        if self.sides[0].name:
            names = [f"{{id}}/{escape_pattern(side.name)}.*" for side in self.sides]
            return list(map(fs.join, (folder.removesuffix("/*") for folder in folders), names))
        names = [f"{escape_pattern(s.prefix)}{{id}}{escape_pattern(s.suffix)}{s.ending or '.*'}" for s in self.sides]
        return list(map(fs.join, folders, names))

    def ways(self, tree: Tree) -> Iterator[Way]:
        """Yields the readings as pairs: with masks, or with either side as the targets."""
        first, second = self.patterns(tree)
        if self.are_masks:
            yield Way("", {"masks": second}, (first,))
        elif self.is_related:
            yield from (Way("", {"targets": second}, (first,)), Way("", {"targets": first}, (second,)))


def find_line_ups(tree: Tree) -> list[LineUp]:
    """Returns the largest line-ups, tested. It reads every name once, and decodes a bounded number of files."""
    found = _by_name(tree)
    comparison = Comparison(len({side for line_up in found for side in line_up.sides}))
    for at, line_up in enumerate(found):
        if comparison.is_spent and at >= _NEAR:
            break
        if len(line_up.pairs) < TESTABLE and line_up.share * len(found) < 1 / 2:
            continue
        if masks := next((form for form in (line_up, line_up.reversed()) if comparison.are_masks(form.pairs)), None):
            found[at] = masks._replace(is_related=True, are_masks=True)
        else:
            found[at] = line_up._replace(is_related=comparison.are_related(line_up.pairs))
    return sorted(found, key=lambda line_up: not line_up.are_masks)


def _anchors(tree: Tree) -> list[_File]:
    """Returns a seeded sample of the pictures, in runs of neighbours."""
    runs = range(0, total := tree.count, _RUN)
    picked = {start + n for start in random.Random(0).sample(runs, min(len(runs), _RUNS)) for n in range(_RUN)}
    files = ((folder, name) for folder, names in tree.images.items() for name in names)
    return list(compress(files, map(picked.__contains__, range(total))))


def name_parser(tree: Tree) -> Parse:
    """Returns the function that cuts from a name any prefix and suffix that marks a kind of picture."""
    files = as_files("", [name for _, name in _anchors(tree)])
    stems, marks = {file.stem for file in files}, [Cut()]
    for cut in common_cuts(files, _MARK_SHARE):  # the commonest first: of `p1_` and `_LR`, the rarer one is the name
        if stems.isdisjoint((cut.prefix + mark.prefix)[:-1] + cut.suffix + mark.suffix for mark in marks[1:]):
            marks.append(cut)
    prefixes, suffixes = (
        "|".join(map(re.escape, sorted(set(texts), key=len)[::-1])) for texts in zip(*marks, strict=True)
    )
    return cast(Parse, re.compile(rf"({prefixes})(.+?)({suffixes})(\.[^.]*|)", re.DOTALL).fullmatch)


def _by_name(tree: Tree) -> list[LineUp]:
    """Returns the commonest ways in which two pictures of one split share a name or a small folder."""
    anchors, parse = _anchors(tree), name_parser(tree)
    keys = {anchor: (tree.places[anchor[0]].split, parse(anchor[1])[2].lstrip("0")) for anchor in anchors}
    namesakes: dict[tuple[str | None, str], list[_File]] = {key: [] for key in keys.values()}
    for folder, names in tree.images.items():
        split = tree.places[folder].split
        for name in names:
            if (group := namesakes.get((split, parse(name)[2].lstrip("0")))) is not None:
                group.append((folder, name))
    relations: dict[tuple[Side, ...], set[tuple[_File, _File]]] = defaultdict(set)
    between, marks = cache(lambda *folders: split_paths(*folders)[1]), cache(lambda name: parse(name).group(1, 3, 4))
    for files in {pair for anchor in anchors for pair in _namesake_pairs(anchor, namesakes[keys[anchor]])}:
        folders = between(files[0][0], files[1][0])
        texts = [("", "") if a == b else (a, b) for a, b in zip(marks(files[0][1]), marks(files[1][1]), strict=True)]
        texts = texts[:2] if any(map(any, (folders, *texts[:2]))) else texts
        sides = tuple(starmap(Side, zip(folders, *texts, strict=True)))
        order = 1 if sides[0] < sides[1] else -1
        relations[sides[::order]].add((files[0], files[1]) if order == 1 else (files[1], files[0]))
    for folder, name in anchors:
        for sibling in tree.images[folder] if len(tree.images[folder]) <= _MOST_IN_A_SAMPLE else ():
            if without_digits(stem(name)) != without_digits(stem(sibling)):
                first, second = sorted((name, sibling))
                relations[Side((), name=stem(first)), Side((), name=stem(second))].add(
                    ((folder, first), (folder, second))
                )
    common = sorted(relations.items(), key=lambda item: (-len(item[1]), item[0]))[:_MOST_TESTED]
    return [
        LineUp(
            sides,
            [(fs.join(tree.folder(a[0]), a[1]), fs.join(tree.folder(b[0]), b[1])) for a, b in sorted(pairs)],
            len(keys.keys() & {file for pair in pairs for file in pair}) / len(anchors),
        )
        for sides, pairs in common
        if len(pairs) >= max(2, _LEAST_SHARE * len(anchors))
    ]


def _namesake_pairs(anchor: _File, group: list[_File]) -> Iterator[tuple[_File, _File]]:
    """Yields the pairs among the first namesakes, and those of the anchor with the nearest and with its cousins."""
    yield from combinations(group[:_NEAR], 2)
    if len(group) > _NEAR:
        at, last = group.index(anchor), fs.base_name(anchor[0])
        cousins = islice((file for file in group if file[0].endswith(last)), _NEAR)
        yield from ((anchor, other) for other in {*group[max(0, at - _NEAR) : at + _NEAR], *cousins} - {anchor})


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
    folders = {tuple(fs.parent(path) for path in pair): None for pair in pairs}
    below = [["" if folder == tree.root else fs.relative(folder, tree.root) for folder in pair] for pair in folders]
    heads, middles, tails = zip(*starmap(split_paths, below), strict=True)
    common = os.path.commonprefix([*heads, *(tuple(folder.split("/")) for folder in tree.images)])  # noqa: RUF071

    def wildcards(counts: set[int]) -> list[str]:
        return ["*"] * counts.pop() if len(counts) == 1 else ["**"]

    start = [*map(escape_pattern, common), *wildcards({len(head) - len(common) for head in heads})]
    end = wildcards(set(map(len, tails)))
    return [tree.pattern("/".join([*start, *middle, *end])) for middle in middles[0]]
