"""Finds what needs attention among a build's files: copies that leak or disagree, and files that are left out."""

from collections.abc import Hashable, Iterator, Sequence

import msgspec

from tfrec_cli import fs
from tfrec_cli.builder.survey import Survey
from tfrec_cli.duplicates.components import equal_sets
from tfrec_cli.duplicates.search import NearDuplicates, find_near_duplicates, look_alike_message
from tfrec_cli.sources.samples import SourceListing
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
    """The identical files, and the near-identical labelled ones if the survey has fingerprints."""

    def __init__(self, listing: SourceListing, survey: Survey) -> None:
        self._listing, self._survey = listing, survey
        digests, found = survey.images.digests, NearDuplicates([], [])
        if survey.fingerprints is not None:
            labelled = sum(sample.split not in listing.unlabelled for sample in survey.samples)  # they come first
            found = find_near_duplicates(digests[:labelled], survey.fingerprints[:labelled])
        self.identical = equal_sets(digests)
        self.near = [group for group in found.groups if len(set(digests[group].tolist())) > 1]
        self._look_alikes = found.look_alikes

    def describe(self, splits: Sequence[str]) -> tuple[list[Duplicates], list[Duplicates]]:
        """Returns the identical sets and the near-identical ones. Those with a fault come first."""
        # The masks of resized copies differ in any case.
        annotations = self._listing.pictures[1:]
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
            for same in sets
        ]
        return sorted(found, key=lambda same: (len(same.splits) == 1, not same.labels_differ))

    def _name(self, index: int) -> str:
        return printable(fs.relative(self._survey.samples[index].path, self._listing.root))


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
