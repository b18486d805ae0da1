"""Divides the training samples by ratio, and finds identical files."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.files import Files
from tfrec_cli.builder.options import Ordering
from tfrec_cli.classes.table import NO_LABEL
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.sources.samples import DEFAULT_SPLIT, Sample
from tfrec_cli.text import format_list, plural
from tfrec_cli.writer.chunks import random_state


def identical_files(files: Files) -> list[list[int]]:
    """The sets of two or more files with the same bytes, each in order."""
    order = np.lexsort((files.sizes, files.digests))
    same = (np.diff(files.digests[order]) == 0) & (np.diff(files.sizes[order]) == 0)
    edges = np.flatnonzero(np.diff(same, prepend=False, append=False))
    return sorted(order[start : stop + 1].tolist() for start, stop in edges.reshape(-1, 2).tolist())


def assign_splits(samples: Sequence[Sample], identical: list[list[int]], ordering: Ordering, root: str) -> list[str]:
    """Each sample's split. Identical files and the files of one group stay together."""
    splits = [sample.split for sample in samples]
    if not ordering.split_ratio:
        if ordering.group_by:
            raise OptionError("group_by needs split_ratio: it says which files must stay in one split")
        return splits
    if DEFAULT_SPLIT not in splits:
        raise DataError(
            f"--split-ratio divides the train split, and the source has only {format_list(sorted(set(splits)))}."
        )
    units = _units(samples, identical, ordering.group_by, root)
    strata = _strata(samples, units, splits)
    random, owed = random_state(ordering.seed, "splits"), dict.fromkeys(ordering.split_ratio, 0.0)
    for _, members in sorted(strata.items()):
        shuffled = [members[position] for position in random.permutation(len(members)).tolist()]
        _deal(shuffled, ordering.split_ratio, owed, splits)
    if empty := sorted(ordering.split_ratio.keys() - set(splits)):
        raise DataError(
            f"--split-ratio leaves {format_list(empty)} empty: there are only "
            f"{plural(len(units), 'independent sample')} in {plural(len(strata), 'class')}. "
            "Give it a larger share, or add data."
        )
    return splits


def _units(samples: Sequence[Sample], identical: list[list[int]], group_by: str | None, root: str) -> list[list[int]]:
    """The sets of samples that must not be parted."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    pattern = re.compile(group_by) if group_by else None
    for index, sample in enumerate(samples):
        for group in sample.groups:
            groups[group].append(index)
        if pattern and sample.split == DEFAULT_SPLIT:
            name = fs.relative(sample.path, root)
            found = pattern.search(name) or pattern.search(fs.base_name(name))
            if not found:
                raise DataError(f"--group-by {group_by} does not match {name}. It must find a key in every path.")
            groups[found.groups() or (found[0],)].append(index)
    leader = list(range(len(samples)))

    def lead(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    for together in (*identical, *groups.values()):
        for index in together[1:]:
            leader[lead(index)] = lead(together[0])
    units = defaultdict(list)
    for index in range(len(samples)):
        units[lead(index)].append(index)
    return list(units.values())


def _strata(samples: Sequence[Sample], units: list[list[int]], splits: list[str]) -> dict[int, list[list[int]]]:
    """The train samples of each unit, by the unit's rarest class."""

    def labels(index: int) -> tuple[int, ...]:
        return samples[index].class_ids or (NO_LABEL,)

    sizes = Counter(label for index in range(len(samples)) for label in labels(index))
    strata = defaultdict(list)
    for unit in units:
        if members := [index for index in unit if splits[index] == DEFAULT_SPLIT]:
            strata[min((label for index in members for label in labels(index)), key=sizes.__getitem__)].append(members)
    return strata


def _deal(units: list[list[int]], ratios: Mapping[str, float], owed: dict[str, float], splits: list[str]) -> None:
    """Each unit goes to the split that is owed most. What rounding leaves owed carries over to the next class."""
    total = sum(map(len, units))
    for name, share in ratios.items():
        owed[name] += share * total
    # Large groups go first, while there is room to make up for them; the largest split sees every class.
    units.sort(key=lambda unit: -(len(unit) * 20 // total))
    for position, unit in enumerate(units):
        name = max(ratios, key=(owed if position else ratios).__getitem__)
        owed[name] -= len(unit)
        for index in unit:
            splits[index] = name
