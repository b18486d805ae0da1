"""Finds what needs attention among a build's files: copies that leak or disagree, and files that are left out."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, compress

import msgspec
import numpy as np
from fastcrc.crc64 import xz as crc64

from tfrec_cli import fs
from tfrec_cli.builder.leaks import LEFT_OUT
from tfrec_cli.builder.survey import Survey
from tfrec_cli.duplicates.components import equal_sets
from tfrec_cli.duplicates.search import (
    LONGEST_CHAIN,
    NearDuplicates,
    are_sure_copies,
    find_near_duplicates,
    look_alike_message,
)
from tfrec_cli.images.header import Array
from tfrec_cli.sources.samples import Sample, SourceListing
from tfrec_cli.spelling import spell
from tfrec_cli.text import first_lines, format_list, plural, printable

MOST_LINES = 5


class Duplicates(msgspec.Struct, frozen=True):
    """Files that show the same picture."""

    files: list[str]
    splits: list[str]
    labels_differ: bool

    @property
    def faults(self) -> list[str]:
        across = [f"across {' and '.join(self.splits)}"] if len(self.splits) > 1 else []
        return [*across, "with different labels"] if self.labels_differ else across

    def __str__(self) -> str:
        return format_list(self.files, 3) + (f" ({', '.join(self.faults)})" if self.faults else "")


class Copies:
    """The identical pictures, and the near-identical labelled ones if the survey has fingerprints.

    A picture is one sample, or all the samples that are its tiles. It is known by the first of them.
    """

    def __init__(self, listing: SourceListing, survey: Survey) -> None:
        self._listing, self._survey = listing, survey
        self._tiles = _tiles(survey.samples) if listing.tiled else {}
        self.digests, self._fingerprints = _of_whole_pictures(survey, self._tiles)  # of each sample's picture
        pictures = np.array(list(self._tiles), np.intp) if listing.tiled else np.arange(len(survey.samples))
        # Labelled samples come first.
        count = sum(sample.split not in listing.unlabelled for sample in survey.samples)
        labelled = pictures[pictures < count]
        self.identical = [pictures[same].tolist() for same in equal_sets(self.digests[pictures])]
        if self._fingerprints is None:
            found = NearDuplicates(equal_sets(self.digests[labelled]), [])
        else:
            found = find_near_duplicates(self.digests[labelled], self._fingerprints[labelled], self._labels(labelled))
        self._sets = [labelled[group].tolist() for group in found.groups]
        self.near = [same for same in self._sets if len(set(self.digests[same].tolist())) > 1]
        self._look_alikes = labelled[found.look_alikes].tolist()

    def together(self) -> list[list[int]]:
        """Returns the sets of labelled samples that a split ratio must not part."""
        return [*map(self._samples_of, self._sets), *self._tiles.values()]

    def revealing(self, splits: Sequence[str]) -> list[list[int]]:
        """Returns the sets of labelled samples that surely show one picture, if they may lie in several splits.

        Each member is a copy of each other, so no chain links two that differ. Blank pictures reveal nothing.
        """
        crossing, prints = [same for same in self._sets if len({splits[at] for at in same}) > 1], self._fingerprints
        if prints is None:
            return list(map(self._samples_of, crossing))
        sets, pairs, are_alone, look_alikes = [], list[tuple[list[int], list[int]]](), [], set(self._look_alikes)
        for same in (same for same in crossing if np.ptp(prints[same[0]]["thumbnail"])):
            identical = defaultdict(list)
            for index in same:
                identical[self.digests[index]].append(index)
            if len(identical) > LONGEST_CHAIN:  # only one picture in many sizes gives such a set
                sets.append(same)
                continue
            sets += identical.values()
            pairs += (own := list(combinations(identical.values(), 2)))
            are_alone += [len(own) == 1 and look_alikes.isdisjoint(same)] * len(own)
        ones, others = np.array([(one[0], other[0]) for one, other in pairs], np.intp).reshape(-1, 2).T
        may_turn = self._labels(ones) == self._labels(others)
        sure = are_sure_copies(prints[ones], prints[others], may_turn, np.array(are_alone, bool))
        return [self._samples_of(same) for same in (*sets, *(one + other for one, other in compress(pairs, sure)))]

    def _samples_of(self, pictures: list[int]) -> list[int]:
        return [index for first in pictures for index in self._tiles.get(first, [first])]

    def _labels(self, indices: Array) -> Array:
        """Returns a number for each sample's classes and answers, which the samples' order does not change."""
        samples, answers = self._survey.samples, self._listing.answers
        labels = [(samples[index].class_ids, *map(samples[index].values.get, answers)) for index in indices.tolist()]
        numbers = {label: crc64(repr((sorted(set(label[0])), label[1:])).encode()) for label in set(labels)}
        return np.array([numbers[label] for label in labels], np.uint64)

    def describe(self, splits: Sequence[str]) -> tuple[list[Duplicates], list[Duplicates]]:
        """Returns the identical sets and the near-identical ones. Those with a fault come first."""
        # The masks of resized copies differ in any case.
        annotations = () if self._tiles else self._listing.pictures[1:]
        return self._described(self.identical, splits, annotations), self._described(self.near, splits, ())

    def warnings(self) -> Iterator[str]:
        if self._look_alikes:
            message = look_alike_message(len(self._look_alikes), self._name(self._look_alikes[0]))
            advice = f"If they share a video or a subject, keep each in one split with {spell('group_by')}."
            yield message if self._listing.grouped_by else f"{message} {advice}"

    def _described(self, sets: list[list[int]], splits: Sequence[str], pictures: Sequence[str]) -> list[Duplicates]:
        samples, files, listing = self._survey.samples, self._survey.files, self._listing

        def answer(index: int) -> Hashable:
            sample = samples[index]
            numbers = (sample.values.get(name) for name in listing.answers)
            return frozenset(sample.class_ids), *numbers, *(int(files[name].digests[index]) for name in pictures)

        found = [
            Duplicates(
                list(map(self._name, same)),
                sorted({splits[index] for index in same}),
                len({answer(index) for index in same if samples[index].split not in listing.unlabelled}) > 1,
            )
            for same in ([index for index in own if splits[index] != LEFT_OUT] for own in sets)
            if len(same) > 1
        ]
        return sorted(found, key=lambda same: (len(same.splits) == 1, not same.labels_differ))

    def _name(self, index: int) -> str:
        return printable(fs.relative(self._survey.samples[index].path, self._listing.root))


def _tiles(samples: Sequence[Sample]) -> dict[int, list[int]]:
    """Returns the tiles of each picture, by the first of them."""
    tiles = defaultdict(list)
    for index, sample in enumerate(samples):
        tiles[sample.split, sample.path].append(index)
    return {own[0]: own for own in tiles.values()}


def _of_whole_pictures(survey: Survey, tiles: dict[int, list[int]]) -> tuple[Array, Array | None]:
    """Returns the digests and fingerprints, in which tiles have those of all their picture's tiles together."""
    digests, prints = survey.images.digests, survey.fingerprints
    if tiles:
        digests, prints = digests.copy(), None if prints is None else prints.copy()
    for own in tiles.values():
        digests[own] = crc64(np.sort(digests[own]).astype("<u8").tobytes())
        if prints is not None:
            prints["thumbnail"][own] = np.rint(prints["thumbnail"][own].mean(axis=0))
    return digests, prints


def file_warnings(
    listing: SourceListing, survey: Survey, identical: list[Duplicates], near: list[Duplicates]
) -> Iterator[str]:
    if survey.bad:
        lines = [printable(f"{fs.relative(path, listing.root)}: {reason}") for path, reason in survey.bad]
        yield _listed(f"Skipped {plural(len(lines), 'bad file')}:", lines)
    for kind, sets in (("identical", identical), ("near-identical", near)):
        if lines := [str(same) for same in sets if same.faults]:
            heading = f"{plural(len(lines), 'set')} of {kind} images can spoil training or its scores."
            yield _listed(f"{heading} All are kept; remove the extra copies:", lines)


def _listed(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, *first_lines(lines, MOST_LINES)])
