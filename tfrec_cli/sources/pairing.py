"""Pairs two sets of files by name, in time linear in their number. Never by sort order."""

import random
import re
from collections import Counter
from itertools import product
from typing import NamedTuple

from tfrec_cli.images.formats import extension, stem
from tfrec_cli.text import nfc

_SEPARATOR = re.compile(r"[-_. ]|(?=x\d$)")  # the second marks a scale, as in 0801x4
_NUMBER = re.compile(r"(?<![^-_. ])\d+(?![^-_. ])")
_WORD_THEN_NUMBER = re.compile(r"[^\W\d_]{2,}(?<!x)(?=\d)")
_WORD = re.compile(r"[^\W\d_]+")
_PADDING = re.compile(r"(?<!\d)0+(?=\d)")
_SAMPLE = 1000


class File(NamedTuple):
    below: str  # the path below the role folder
    stem: str
    path: str


class Cut(NamedTuple):
    """What is cut from each stem on one side. At most one of the two is set."""

    prefix: str = ""
    suffix: str = ""


class Fit(NamedTuple):
    cut: Cut  # on the annotations' side
    pairs: list[tuple[list[str], list[str]]]  # images and annotations with one key; one of each, if all is well


def as_files(below: str, paths: list[str]) -> list[File]:
    return [File(below, nfc(stem(path[path.rfind("/") + 1 :])), path) for path in paths]


def with_suffix(files: list[File], suffix: str) -> list[File]:
    """The empty suffix chooses the files that no other file's name extends: `a`, where there is also `a_color`."""
    if suffix:
        return [file for file in files if file.stem.endswith(_bare(suffix, file))]
    stems = {file.stem for file in files}
    return [f for f in files if not any(f.stem[: mark.start()] in stems for mark in _SEPARATOR.finditer(f.stem))]


def _bare(suffix: str, file: File) -> str:
    """Users also write the suffix with the file's extension."""
    return stem(suffix) if "." in suffix and extension(suffix) == extension(file.path) else suffix


def find_fits(images: list[File], annotations: list[File], suffix: str | None = None, cuts: bool = True) -> list[Fit]:
    """Returns the best way to pair these, then any rivals: other annotations that fit the same images.

    With `cuts`, each side may lose a prefix or a suffix. Plainer names are compared if that pairs more files.
    """
    if not images or not annotations:
        return []
    fits = _fits(images, annotations, suffix, cuts)
    if fits and len(fits[0].pairs) >= min(len(images), len(annotations)):
        return fits
    ours, theirs = (_plain_names(side, cuts and suffix is None) for side in (images, annotations))
    return max(fits, _fits(ours, theirs, suffix, cuts), key=lambda found: len(found[0].pairs) if found else 0)


def _plain_names(files: list[File], may_cut: bool) -> list[File]:
    """Returns the files with no zeros before their numbers. With `may_cut`, the words that all share go too."""
    stems = [_PADDING.sub("", file.stem) for file in files]
    shared = set.intersection(*(set(_WORD.findall(stem)) for stem in stems)) if may_cut and len(files) > 2 else set()
    plain = (_WORD.sub(lambda word: "#" if word[0] in shared else word[0], stem) for stem in stems) if shared else stems
    return [file._replace(stem=stem) for file, stem in zip(files, plain, strict=True)]


def _fits(images: list[File], annotations: list[File], suffix: str | None, may_cut: bool) -> list[Fit]:
    image_keys = {Cut(): _keys(images, Cut())}
    annotation_keys = {Cut(): _keys(annotations, Cut())}
    if may_cut and not annotation_keys[Cut()].keys() <= image_keys[Cut()].keys():
        image_keys |= {cut: _keys(images, cut) for cut in common_cuts(images, 1 / 2)}
        # A folder may hold several annotations for each image, each kind with its own suffix.
        share = min(1, len(images) / len(annotations)) / 2
        common = common_cuts(annotations, share) + ([Cut(suffix=_bare(suffix, annotations[0]))] if suffix else [])
        annotation_keys |= {cut: _keys(annotations, cut) for cut in common}
    scores = {
        (ours, theirs): len(image_keys[ours].keys() & annotation_keys[theirs].keys())
        for ours, theirs in product(image_keys, annotation_keys)
    }
    ranked = sorted(scores, key=lambda cuts: (-scores[cuts], sum(len(text) for cut in cuts for text in cut)))
    ours, best = ranked[0][0], scores[ranked[0]]
    fits: list[Fit] = []
    taken: set[str] = set()
    served: set[str] = set()
    for cuts in ranked:
        if cuts[0] != ours or not scores[cuts] or scores[cuts] < best / 2:
            continue
        keyed = annotation_keys[cuts[1]]
        pairs = [(paths, keyed[key]) for key, paths in image_keys[ours].items() if key in keyed]
        if not fits or (taken.isdisjoint(p[1][0] for p in pairs) and not served.isdisjoint(p[0][0] for p in pairs)):
            fits.append(Fit(cuts[1], pairs))
            served.update(pair[0][0] for pair in pairs)
            taken.update(pair[1][0] for pair in pairs)
    return fits


def _keys(files: list[File], cut: Cut) -> dict[tuple[str, str], list[str]]:
    keys: dict[tuple[str, str], list[str]] = {}
    prefix, suffix = cut
    for below, name, path in files:
        if name.startswith(prefix) and name.endswith(suffix):
            keys.setdefault((below, name[len(prefix) : len(name) - len(suffix)]), []).append(path)
    return keys


def common_cuts(files: list[File], share: float) -> list[Cut]:
    """Returns the prefixes and suffixes, ending at a separator or a number, that at least `share` of the files have."""
    sample = files if len(files) <= _SAMPLE else random.Random(0).sample(files, _SAMPLE)
    counts: Counter[Cut] = Counter()
    for file in sample:
        marks = [mark for mark in _SEPARATOR.finditer(file.stem) if 0 < mark.start() < len(file.stem) - 1]
        counts.update(Cut(suffix=file.stem[mark.start() :]) for mark in marks[-3:])
        counts.update(Cut(prefix=file.stem[: mark.end()]) for mark in marks[:3] if mark[0])
        counts.update(Cut(prefix=word[0]) for word in [_WORD_THEN_NUMBER.match(file.stem)] if word)
    every = {frozenset(_NUMBER.findall(file.stem)) for file in sample}

    def is_common(cut: Cut, count: int) -> bool:
        # A number tells files apart (frame_1, frame_2), unless every file has that very one.
        numbers = _NUMBER.findall(cut.prefix + cut.suffix)
        if numbers and not (count > 1 and all(known.issuperset(numbers) for known in every)):
            return False
        return count >= share * len(sample)

    return [cut for cut, count in counts.most_common(64) if is_common(cut, count)][:12]
