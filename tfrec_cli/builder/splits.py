"""Decides each sample's split under --split-ratio: what stays together, what stays put, and what is refused."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.deal import Unit, by_share, deal, rank_of
from tfrec_cli.builder.earlier import EarlierSplits, FileId, digests_file
from tfrec_cli.builder.options import NO_GROUPS, Ordering, ratio_text
from tfrec_cli.builder.survey import Survey
from tfrec_cli.classes.table import NO_LABEL
from tfrec_cli.csv_text import heading
from tfrec_cli.dataset.names import DIGESTS_NAME
from tfrec_cli.dataset.splits import canonical_split
from tfrec_cli.duplicates.components import components, equal_sets
from tfrec_cli.errors import DataError, OptionError, Way
from tfrec_cli.sources.samples import DEFAULT_SPLIT, Sample, SourceListing
from tfrec_cli.spelling import option_name, spell
from tfrec_cli.text import format_list, plural

_FAR_OFF = 2  # a split misses the ratio if it gets over this many times its share, or as many times less
_SPARE_NAMES = ("val", "test", "holdout")


@dataclass(frozen=True)
class Assignment:
    splits: list[str]  # of each sample
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    side_files: dict[str, bytes] = field(default_factory=dict)


def prepare_splits(listing: SourceListing, ordering: Ordering) -> SourceListing:
    """Applies --group-by, and frees the ratio's names or refuses. It reads no file, so a stop comes at once."""
    if not ordering.split_ratio:
        return listing
    listing = _grouped(listing, ordering.group_by)
    present = {sample.split for sample in listing.samples}
    labelled, named = present - listing.unlabelled, set(map(canonical_split, ordering.split_ratio))
    if labelled and DEFAULT_SPLIT not in labelled:
        raise DataError(
            f"{spell('split_ratio')} divides the train split, and the source has only {format_list(sorted(labelled))}."
        )
    taken = {name for name in present - {DEFAULT_SPLIT} if canonical_split(name) in named}
    if official := sorted(taken & labelled):
        raise _official_split(listing, official, labelled, ordering.split_ratio)
    if not taken:
        return listing
    names = {name: f"{name}_unlabelled" for name in sorted(taken)}
    if in_use := sorted({*names.values()} & {*present, *named}):
        raise DataError(f"The name {in_use[0]} is needed for the source's unlabelled split. Rename the other split.")
    return replace(
        listing,
        samples=[each.replace(split=names[each.split]) if each.split in names else each for each in listing.samples],
        unlabelled={names.get(name, name) for name in listing.unlabelled},
        notes=[*listing.notes, *(f"The source's unlabelled {old} is stored as {new}." for old, new in names.items())],
    )


def _grouped(listing: SourceListing, group_by: str | None) -> SourceListing:
    if not group_by or (heading(group_by) in map(heading, listing.grouped_by) and group_by != NO_GROUPS):
        return listing
    if group_by == NO_GROUPS:
        return replace(listing, samples=[sample.replace(groups=()) for sample in listing.samples], grouped_by=[])
    try:
        pattern = re.compile(group_by)
    except re.error as error:
        raise OptionError(
            f"{option_name('group_by')} names no column, and is not a regular expression: {error}"
        ) from error

    def with_match(sample: Sample) -> Sample:
        name = fs.relative(sample.path, listing.root)
        if found := pattern.search(name) or pattern.search(fs.base_name(name)):
            return sample.replace(groups=(*sample.groups, (group_by, *(found.groups() or [found[0]]))))
        if sample.split == DEFAULT_SPLIT:
            raise DataError(
                f"{spell('group_by', group_by)} does not match {name}. It must find a key in every path, or name a "
                "column."
            )
        return sample

    grouped_by = [*listing.grouped_by, f"the match of {group_by}"]
    return replace(listing, samples=list(map(with_match, listing.samples)), grouped_by=grouped_by)


def _official_split(
    listing: SourceListing, official: list[str], labelled: set[str], ratios: Mapping[str, float]
) -> DataError:
    own = set(map(canonical_split, official))
    rest = {name: share for name, share in ratios.items() if canonical_split(name) not in own}
    freed, used = 1 - sum(rest.values()), set(map(canonical_split, (*labelled, *ratios)))
    ways = [Way("the source's own splits", {"split_ratio": None, "group_by": None})]
    # The freed share goes back to train, unless nothing would then be divided.
    names = [DEFAULT_SPLIT] if rest.keys() - {DEFAULT_SPLIT} else [name for name in _SPARE_NAMES if name not in used]
    if rest and names:
        rest[names[0]] = rest.get(names[0], 0) + freed
        taken = format_list(name for name in rest if name != DEFAULT_SPLIT)
        ways.append(Way(f"{taken} out of train", {"split_ratio": ratio_text(rest)}))
    return listing.stop(
        f"The source has its own {' and '.join(official)}, which {spell('split_ratio')} would enlarge with training "
        "files.",
        ways,
    )


def assign_splits(
    listing: SourceListing, survey: Survey, copies: list[list[int]], ordering: Ordering, earlier: EarlierSplits
) -> Assignment:
    """Divides the train samples. Each set in `copies`, and each group, stays together."""
    samples, ratios = survey.samples, ordering.split_ratio
    splits = [sample.split for sample in samples]
    if not ratios:
        return Assignment(splits)
    digests, groups = survey.images.digests.tolist(), _groups(samples, listing.unlabelled)
    train = [index for index, split in enumerate(splits) if split == DEFAULT_SPLIT]
    files = [FileId.of(fs.relative(samples[index].path, listing.root), digests[index]) for index in train]
    kept = {index: split for index, split in zip(train, earlier.match(files), strict=True) if split}
    units = _units(samples, train, [*copies, *groups], digests, ordering.seed)
    dealt = _divide(units, kept, ratios)
    sizes, by = Counter(dealt.values()), " and ".join(listing.grouped_by) or "the table"
    if groups and not kept and (missed := _missed(sizes, ratios)):
        ungrouped = _divide(_units(samples, train, copies, digests, ordering.seed), kept, ratios)
        if len(_missed(Counter(ungrouped.values()), ratios)) < len(missed):
            way = Way("a group's files in different splits", {"group_by": NO_GROUPS})
            raise listing.stop(_groups_too_large(by, units, sizes, ratios), [way])
    _refuse_empty(sizes, ratios, units, bool(kept))
    for index, split in dealt.items():
        splits[index] = split
    notes = [f"Grouped by {by}: {plural(len(units), 'group')} to divide."] if groups else []
    if earlier.splits:
        notes.append(f"{plural(len(kept), 'file')} kept the earlier dataset's split; {len(files) - len(kept):,} new.")
    warnings = [*earlier.warnings, *_far_off(sizes, ratios, bool(kept)), *_spanning(groups, by, splits, samples)]
    listed = digests_file({file: dealt[index] for index, file in zip(train, files, strict=True)})
    return Assignment(splits, notes, warnings, {DIGESTS_NAME: listed})


def _groups(samples: Sequence[Sample], unlabelled: set[str]) -> list[list[int]]:
    members: dict[Hashable, list[int]] = defaultdict(list)
    for index, sample in enumerate(samples):
        for group in () if sample.split in unlabelled else sample.groups:
            members[group].append(index)
    return list(members.values())


def _units(
    samples: Sequence[Sample], train: list[int], ties: Iterable[list[int]], digests: list[int], seed: int
) -> list[Unit]:
    """Joins the train samples that share a tie, directly or through others."""
    tied = ([index for index in tie if samples[index].split == DEFAULT_SPLIT] for tie in ties)
    pairs = np.array([(tie[0], index) for tie in tied for index in tie[1:]], np.int32).reshape(-1, 2)
    joined = equal_sets(components(len(samples), pairs))
    in_sets = {index for own in joined for index in own}
    labels = {index: samples[index].class_ids or (NO_LABEL,) for index in train}
    sizes = Counter(label for own in labels.values() for label in own)
    return [
        Unit(
            rank_of(min(digests[index] for index in members), seed),
            min((sizes[label], label) for index in members for label in labels[index])[1],
            members,
        )
        for members in (*joined, *([index] for index in train if index not in in_sets))
    ]


def _divide(units: list[Unit], kept: Mapping[int, str], ratios: Mapping[str, float]) -> dict[int, str]:
    """Earlier files keep their split, and new files of their unit follow them, or go to train if they disagree."""
    train = DEFAULT_SPLIT if DEFAULT_SPLIT in ratios else by_share(ratios)[0]
    splits, new, placed = {}, [], defaultdict[int, Counter[str]](Counter)
    for unit in units:
        if not (earlier := {kept[index] for index in unit.members if index in kept}):
            new.append(unit)
            continue
        home = earlier.pop() if len(earlier) == 1 else train
        for index in unit.members:
            splits[index] = kept.get(index, home)
            placed[unit.stratum][splits[index]] += 1
    return splits | deal(new, placed, ratios)


def _missed(sizes: Counter[str], ratios: Mapping[str, float]) -> list[str]:
    """Returns the splits that are empty, or further from their share than rounding explains."""
    wanted = {name: share * sizes.total() for name, share in ratios.items()}
    return [
        name
        for name, size in wanted.items()
        if not sizes[name] or (abs(sizes[name] - size) > 1 and not size / _FAR_OFF <= sizes[name] <= size * _FAR_OFF)
    ]


def _sizes_text(sizes: Counter[str], ratios: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {sizes[name]:,}" for name in ratios)


def _groups_too_large(by: str, units: list[Unit], sizes: Counter[str], ratios: Mapping[str, float]) -> str:
    return (
        f"Groups by {by} cannot approach {spell('split_ratio', ratio_text(ratios))}: they would give "
        f"{_sizes_text(sizes, ratios)}. The largest has {max(len(unit.members) for unit in units):,} of "
        f"{plural(sizes.total(), 'sample')}."
    )


def _refuse_empty(sizes: Counter[str], ratios: Mapping[str, float], units: list[Unit], rebuilt: bool) -> None:
    if not (empty := format_list(sorted(ratios.keys() - sizes.keys()))):
        return
    if rebuilt:
        raise DataError(
            f"{spell('split_ratio')} leaves {empty} empty: its earlier files are gone, and the others keep their "
            "split. Add data, or build into a new output to deal afresh."
        )
    raise DataError(
        f"{spell('split_ratio')} leaves {empty} empty: there are only {plural(len(units), 'independent sample')} in "
        f"{plural(len({unit.stratum for unit in units}), 'class')}. Give it a larger share, or add data."
    )


def _far_off(sizes: Counter[str], ratios: Mapping[str, float], rebuilt: bool) -> Iterator[str]:
    if _missed(sizes, ratios):
        cause = (
            "Earlier files keep their split; a new output deals afresh."
            if rebuilt
            else "Copies stay together, and the largest split gets a sample of every class."
        )
        yield (
            f"The splits ({_sizes_text(sizes, ratios)}) are far from {spell('split_ratio', ratio_text(ratios))}. "
            f"{cause}"
        )


def _spanning(groups: list[list[int]], by: str, splits: list[str], samples: Sequence[Sample]) -> Iterator[str]:
    if spanning := [own for group in groups if len(own := {splits[index]: index for index in group}) > 1]:
        files = (f"{fs.display_path(samples[index].path)} in {split}" for split, index in spanning[0].items())
        yield (
            f"Files of {plural(len(spanning), 'group')} by {by} lie in different splits, such as "
            f"{format_list(files, 3)}. The source or the earlier dataset put them there, so they are not moved, and "
            "scores may be too high."
        )
