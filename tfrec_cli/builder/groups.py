"""Says which samples belong together: the groups that the source names, and those of --group-by."""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from tfrec_cli import fs
from tfrec_cli.builder.options import NO_GROUPS, Ordering
from tfrec_cli.csv_text import heading
from tfrec_cli.dataset.layouts import column_name
from tfrec_cli.errors import DataError, OptionError, Way
from tfrec_cli.sources.samples import DEFAULT_SPLIT, Sample, SourceListing
from tfrec_cli.spelling import option_name, spell
from tfrec_cli.text import format_list


def with_groups(listing: SourceListing, group_by: str | None) -> SourceListing:
    """Applies --group-by, which also takes the place of any groups that the source has lost."""
    if not group_by:
        return listing
    listing = replace(listing, lost_groups=[])
    if group_by == NO_GROUPS:
        return replace(listing, samples=[sample.replace(groups=()) for sample in listing.samples], grouped_by=[])
    if heading(group_by) in map(heading, listing.grouped_by):
        return listing
    if column := _stored_column(listing, group_by):
        return _by_column(listing, column)
    return _by_pattern(listing, group_by)


def _stored_column(listing: SourceListing, name: str) -> str | None:
    wanted = heading(column_name(name, listing.further))
    # A pattern such as (id) has the heading of a column too, so a name that is not exact must be plain.
    alike = (own for own in listing.columns if heading(own) == wanted and re.fullmatch(r"[\w -]+", name))
    return name if name in listing.columns else next(alike, None)


def _by_column(listing: SourceListing, column: str) -> SourceListing:
    def with_cell(sample: Sample) -> Sample:
        cell = sample.values.get(column, "")
        is_blank = cell == "" or cell != cell  # a blank number is NaN
        return sample if is_blank else sample.replace(groups=(*sample.groups, (column, cell)))

    return replace(listing, samples=list(map(with_cell, listing.samples)), grouped_by=[*listing.grouped_by, column])


def _by_pattern(listing: SourceListing, group_by: str) -> SourceListing:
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


def check_lost_groups(listing: SourceListing, ordering: Ordering) -> SourceListing:
    """Refuses to pool records whose groups are unknown, and warns where only train is divided."""
    if not (listing.lost_groups and ordering.split_ratio):
        return listing
    cause = (
        f"The source was built with groups by {format_list(listing.lost_groups)}, which its records do not hold, so "
        f"dividing it may put one group into several splits. Give {spell('group_by')} a stored column, or a regular "
        "expression for the file names."
    )
    if not ordering.resplit:
        return replace(listing, warnings=[*listing.warnings, cause])
    columns = filter(None, (_stored_column(listing, name) for name in listing.lost_groups))
    ways = [Way(f"grouped by {column}", {"group_by": column}) for column in columns]
    raise listing.stop(cause, [*ways, Way("a group's files in different splits", {"group_by": NO_GROUPS})])


def group_members(samples: list[Sample], unlabelled: set[str]) -> list[list[int]]:
    """Returns the labelled samples of each group."""
    members: dict[Hashable, list[int]] = defaultdict(list)
    for index, sample in enumerate(samples):
        for group in () if sample.split in unlabelled else sample.groups:
            members[group].append(index)
    return list(members.values())


def recorded_groups(listing: SourceListing) -> list[str]:
    """Returns what gave the groups that records will not hold. They do tell which tiles are of one picture."""
    samples = listing.samples
    only_tiles = listing.tiled and all(
        len({samples[index].path for index in group}) == 1 for group in group_members(samples, listing.unlabelled)
    )
    return list(dict.fromkeys([*listing.lost_groups, *(() if only_tiles else listing.grouped_by)]))
