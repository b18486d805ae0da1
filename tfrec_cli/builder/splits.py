"""Decides each sample's split: what stays together, what stays put, and what is refused."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.deal import Unit, by_share, deal, rank_of
from tfrec_cli.builder.earlier import EarlierSplits, FileId, digests_file
from tfrec_cli.builder.findings import Copies
from tfrec_cli.builder.groups import check_lost_groups, group_members, with_groups
from tfrec_cli.builder.leaks import LEFT_OUT, Leaks, Ties, find_leaks, group_names, without_leaks
from tfrec_cli.builder.options import DROP, NO_GROUPS, Ordering, ratio_text
from tfrec_cli.builder.survey import Survey
from tfrec_cli.classes.table import NO_LABEL
from tfrec_cli.dataset.names import DIGESTS_NAME
from tfrec_cli.dataset.splits import canonical_split
from tfrec_cli.duplicates.components import components, equal_sets
from tfrec_cli.errors import DataError, OptionError, Way
from tfrec_cli.sources.samples import DEFAULT_SPLIT, Sample, SourceListing
from tfrec_cli.spelling import option_name, spell
from tfrec_cli.text import format_list, plural

_FAR_OFF = 2  # a split misses the ratio if it gets over this many times its share, or as many times less
_SPARE_NAMES = ("val", "test", "holdout")


class Assignment(NamedTuple):
    splits: list[str]  # of each sample, or LEFT_OUT
    leaks: Leaks  # those that remain
    notes: list[str]
    warnings: list[str]
    side_files: dict[str, bytes]


class _Division(NamedTuple):
    splits: list[str]
    notes: list[str]
    warnings: list[str]
    files: dict[int, FileId]  # of the samples that were divided


def prepare_splits(listing: SourceListing, ordering: Ordering) -> SourceListing:
    """Applies --group-by and --resplit, and frees the ratio's names. It reads no file, so a stop comes at once."""
    if ordering.group_by not in (None, "", NO_GROUPS) and not compares_pictures(listing, ordering):
        raise OptionError(
            f"{option_name('group_by')} needs {option_name('split_ratio')}, or a source with several labelled splits: "
            "it says which files must stay in one split"
        )
    listing = with_groups(_pooled(listing) if ordering.resplit else listing, ordering.group_by)
    listing = check_lost_groups(listing, ordering)
    if not ordering.split_ratio:
        return listing
    present = {sample.split for sample in listing.samples}
    labelled, named = present - listing.unlabelled, set(map(canonical_split, ordering.split_ratio))
    if labelled and DEFAULT_SPLIT not in labelled:
        raise listing.stop(
            f"{spell('split_ratio')} divides the train split, and the source has only {format_list(sorted(labelled))}.",
            _resplit_ways(listing),
        )
    taken = {name for name in present - {DEFAULT_SPLIT} if canonical_split(name) in named}
    if official := sorted(taken & labelled):
        raise _official_split(listing, official, labelled, ordering.split_ratio)
    return _renamed_unlabelled(listing, taken, named)


def compares_pictures(listing: SourceListing, ordering: Ordering) -> bool:
    """Returns whether the dataset will have several labelled splits, between which copies could leak."""
    return bool(ordering.split_ratio) or len({sample.split for sample in listing.samples} - listing.unlabelled) > 1


def _pooled(listing: SourceListing) -> SourceListing:
    """Moves every labelled sample to train."""
    listing = _renamed_unlabelled(listing, listing.unlabelled & {DEFAULT_SPLIT}, set())
    labelled = sorted({sample.split for sample in listing.samples} - listing.unlabelled)
    samples = [
        each if each.split in listing.unlabelled else each.replace(split=DEFAULT_SPLIT) for each in listing.samples
    ]
    notes = [f"Pooled the source's {format_list(labelled)}, to divide them anew."] * (len(labelled) > 1)
    return replace(listing, samples=samples, notes=[*listing.notes, *notes])


def _resplit_ways(listing: SourceListing) -> list[Way]:
    """Returns the way that pools the splits. It would only stop again for groups that are lost."""
    return [] if listing.lost_groups else [Way("all labelled splits pooled and divided anew", {"resplit": True})]


def _renamed_unlabelled(listing: SourceListing, taken: set[str], named: set[str]) -> SourceListing:
    if not taken:
        return listing
    present = {sample.split for sample in listing.samples}
    names = {name: f"{name}_unlabelled" for name in sorted(taken)}
    if in_use := sorted({*names.values()} & {*present, *named}):
        raise DataError(f"The name {in_use[0]} is needed for the source's unlabelled split. Rename the other split.")
    return replace(
        listing,
        samples=[each.replace(split=names[each.split]) if each.split in names else each for each in listing.samples],
        unlabelled={names.get(name, name) for name in listing.unlabelled},
        notes=[*listing.notes, *(f"The source's unlabelled {old} is stored as {new}." for old, new in names.items())],
    )


def _official_split(
    listing: SourceListing, official: list[str], labelled: set[str], ratios: Mapping[str, float]
) -> DataError:
    own = set(map(canonical_split, official))
    rest = {name: share for name, share in ratios.items() if canonical_split(name) not in own}
    freed, used = 1 - sum(rest.values()), set(map(canonical_split, (*labelled, *ratios)))
    ways = [Way("the source's own splits", {"split_ratio": None})]
    # The freed share goes back to train, unless nothing would then be divided.
    names = [DEFAULT_SPLIT] if rest.keys() - {DEFAULT_SPLIT} else [name for name in _SPARE_NAMES if name not in used]
    if rest and names:
        rest[names[0]] = rest.get(names[0], 0) + freed
        taken = format_list(name for name in rest if name != DEFAULT_SPLIT)
        ways.append(Way(f"{taken} out of train", {"split_ratio": ratio_text(rest)}))
    return listing.stop(
        f"The source has its own {' and '.join(official)}, which {spell('split_ratio')} would enlarge with training "
        "files.",
        [*ways, *_resplit_ways(listing)],
    )


def assign_splits(
    listing: SourceListing, survey: Survey, copies: Copies, ordering: Ordering, earlier: EarlierSplits
) -> Assignment:
    """Divides the train samples by the ratio, and drops or counts what leaks from them into other splits."""
    samples = survey.samples
    splits, groups = [sample.split for sample in samples], group_members(samples, listing.unlabelled)
    ties = Ties(copies.revealing(splits), groups)
    if ordering.leaks == DROP:  # before dividing, so that no split which is taken from train shares the leak
        splits = without_leaks(splits, ties)
    notes, warnings, files = list[str](), list[str](), dict[int, FileId]()
    if ordering.split_ratio:
        splits, notes, warnings, files = _divided(listing, samples, splits, copies, groups, ordering, earlier)
        ties = Ties(copies.revealing(splits), groups)
        if ordering.leaks == DROP:  # an earlier dataset may have parted what is now tied
            splits = without_leaks(splits, ties)
    leaks = find_leaks(listing, samples, splits, ties)
    warnings += (*_spanning(groups, group_names(listing), splits, samples), *leaks.warnings(ordering.leaks))
    listed = {file: splits[index] for index, file in files.items() if splits[index] != LEFT_OUT}
    return Assignment(splits, leaks, notes, warnings, {DIGESTS_NAME: digests_file(listed)} if files else {})


def _divided(
    listing: SourceListing,
    samples: Sequence[Sample],
    splits: list[str],
    found: Copies,
    groups: list[list[int]],
    ordering: Ordering,
    earlier: EarlierSplits,
) -> _Division:
    """Divides the samples whose split is train. Each set of copies, and each group, stays together."""
    ratios, digests, copies = ordering.split_ratio or {}, found.digests.tolist(), found.together()
    train = [index for index, split in enumerate(splits) if split == DEFAULT_SPLIT]
    files = [FileId.of(fs.relative(samples[index].path, listing.root), digests[index]) for index in train]
    kept = {index: split for index, split in zip(train, earlier.match(files), strict=True) if split}
    units = _units(samples, train, [*copies, *groups], digests, ordering.seed)
    dealt = _divide(units, kept, ratios)
    sizes, by = Counter(dealt.values()), group_names(listing)
    if groups and not kept and (missed := _missed(sizes, ratios)):
        ungrouped = _divide(_units(samples, train, copies, digests, ordering.seed), kept, ratios)
        if len(_missed(Counter(ungrouped.values()), ratios)) < len(missed):
            way = Way("a group's files in different splits", {"group_by": NO_GROUPS})
            raise listing.stop(_groups_too_large(by, units, sizes, ratios), [way])
    _refuse_empty(sizes, ratios, units, bool(kept))
    notes = [f"Grouped by {by}: {plural(len(units), 'group')} to divide."] if groups else []
    if earlier.splits:
        notes.append(f"{plural(len(kept), 'file')} kept the earlier dataset's split; {len(files) - len(kept):,} new.")
    return _Division(
        [dealt.get(index, split) for index, split in enumerate(splits)],
        notes,
        [*earlier.warnings, *_far_off(sizes, ratios, bool(kept))],
        dict(zip(train, files, strict=True)),
    )


def _units(
    samples: Sequence[Sample], train: list[int], ties: Iterable[list[int]], digests: list[int], seed: int
) -> list[Unit]:
    """Joins the train samples that share a tie, directly or through others."""
    labels = {index: samples[index].class_ids or (NO_LABEL,) for index in train}
    tied = ([index for index in tie if index in labels] for tie in ties)
    pairs = np.array([(tie[0], index) for tie in tied for index in tie[1:]], np.int32).reshape(-1, 2)
    joined = equal_sets(components(len(samples), pairs))
    in_sets = {index for own in joined for index in own}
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
    homes = ({splits[index]: index for index in group if splits[index] != LEFT_OUT} for group in groups)
    if spanning := [own for own in homes if len(own) > 1]:
        files = (f"{fs.display_path(samples[index].path)} in {split}" for split, index in spanning[0].items())
        yield (
            f"Files of {plural(len(spanning), 'group')} by {by} lie in different splits, such as "
            f"{format_list(files, 3)}. The source or the earlier dataset put them there, so they are not moved, and "
            "scores may be too high."
        )
