"""Finds the samples that train shares with another labelled split, as copies or as members of one group."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.builder.options import DROP, KEEP, NO_GROUPS
from tfrec_cli.errors import DataError, Way
from tfrec_cli.sources.samples import DEFAULT_SPLIT, Sample, SourceListing
from tfrec_cli.spelling import spell
from tfrec_cli.text import plural, printable

LEFT_OUT = ""  # the split of a sample that is not written
_LEAST_SAMPLES, _MOST_SHARE = 2, 0.05  # a split's leak stops a build from so many samples, and above this share


class Ties(NamedTuple):
    """Sets of labelled samples that should lie in one split."""

    copies: list[list[int]]
    groups: list[list[int]]


class Leak(NamedTuple):
    """What one split shares with train."""

    samples: int
    size: int  # of the split
    by_group: bool  # some samples have no copy there, only a member of their group
    text: str

    @property
    def is_large(self) -> bool:
        return self.samples >= _LEAST_SAMPLES and self.samples > _MOST_SHARE * self.size


@dataclass(frozen=True)
class Leaks:
    of_splits: list[Leak]

    @property
    def are_large(self) -> bool:
        return any(leak.is_large for leak in self.of_splits)

    def warnings(self, chosen: str | None) -> Iterator[str]:
        advice = "" if chosen else f" {spell('leaks', DROP)} leaves those out of train."
        return (f"{leak.text} Scores may be too high.{advice}" for leak in self.of_splits)

    def stop(self, listing: SourceListing, kept: int, after_drop: int | None) -> DataError:
        """Returns the error that offers both ways, with their records. Dropping may leave nothing to build."""
        lines = [*(leak.text for leak in self.of_splits), "Scores would be too high. Nothing was written."]
        if any(leak.by_group for leak in self.of_splits):
            lines.append(f"If the groups only share their names, pass {spell('group_by', NO_GROUPS)}.")
        ways = [(Way("with the leak", {"leaks": KEEP}), kept)]
        if after_drop is None:
            lines.append(f"{spell('leaks', DROP)} would leave too little of train.")
        else:
            ways.insert(0, (Way(f"leaving {kept - after_drop:,} out", {"leaks": DROP}), after_drop))
        return listing.stop_with_counts("\n".join(lines), ways, "record")


def find_leaks(listing: SourceListing, samples: Sequence[Sample], splits: Sequence[str], ties: Ties) -> Leaks:
    """Counts the samples of each split that are tied to one in train, and names a pair."""
    copied, grouped = (
        {index: train[0] for train, others in _crossing(sets, splits) for index in others} for sets in ties
    )
    partners, sizes, leaks = grouped | copied, Counter(splits), []
    for split in sorted({splits[index] for index in partners}):
        own = sorted(index for index in partners if splits[index] == split)
        by_group = any(index not in copied for index in own)
        kinds = ["a copy"] * any(index in copied for index in own)
        kinds += [f"a member of their group (by {group_names(listing)})"] * by_group
        one, other = (fs.relative(samples[index].path, listing.root) for index in (own[0], partners[own[0]]))
        text = (
            f"{len(own):,} of {plural(sizes[split], f'{split} image')} ({100 * len(own) / sizes[split]:.3g}%) "
            f"{'is' if len(own) == 1 else 'are'} also in train, as {' or '.join(kinds)}: {one} and {other}"
            f"{', for example' * (len(own) > 1)}."
        )
        leaks.append(Leak(len(own), sizes[split], by_group, printable(text)))
    return Leaks(leaks)


def without_leaks(splits: Sequence[str], ties: Ties) -> list[str]:
    """Returns the splits, with LEFT_OUT for each sample of train that is tied to one in another split."""
    leaking = {index for train, _ in _crossing([*ties.copies, *ties.groups], splits) for index in train}
    kept = [LEFT_OUT if index in leaking else split for index, split in enumerate(splits)]
    if leaking and DEFAULT_SPLIT not in kept:
        raise DataError(
            f"{spell('leaks', DROP)} would leave train empty: each of its {plural(len(leaking), 'image')} has a copy, "
            f"or a member of its group, in another split. Divide the data anew with {spell('resplit', True)} and "
            f"{spell('split_ratio')}, or pass {spell('leaks', KEEP)}."
        )
    return kept


def group_names(listing: SourceListing) -> str:
    return " and ".join(listing.grouped_by) or "the table"


def _crossing(sets: list[list[int]], splits: Sequence[str]) -> Iterator[tuple[list[int], list[int]]]:
    """Yields the members in train and those in other splits, of each set that has both."""
    for members in sets:
        train = [index for index in members if splits[index] == DEFAULT_SPLIT]
        if train and (others := [index for index in members if splits[index] not in (DEFAULT_SPLIT, LEFT_OUT)]):
            yield train, others
