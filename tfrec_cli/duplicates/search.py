"""Groups fingerprints in n log n time. Sums are of integers, so every machine finds the same groups."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfrec_cli.duplicates.components import components, equal_sets
from tfrec_cli.duplicates.fingerprint import SIDE
from tfrec_cli.images.header import Array
from tfrec_cli.text import plural

LONGEST_CHAIN = 20  # more similar pictures than this are look-alikes, not copies
# Distances are the root of 1 - correlation, of two thumbnails' gradients. Copies of photos lie within about 0.05, and
# different photos beyond 0.5. Different digits or solar cells come as close as copies do, but in crowds. So a pair
# counts at one of these radii only if its chain at twice that radius is short.
_RADII = (0.16, 0.08, 0.04, 0.02)
_MOST_BRIGHTNESS_CHANGE = 8  # grey levels
_FLAT_ENERGY = 100  # a sum of squared gradients; below it there is nothing to recognize
_TINY_SIDE = 2 * SIDE  # a picture that was shrunk below this has lost detail that the thumbnail shows
_TIGHT = 0.08  # a mirrored copy, or one of very many, must be this close. Symmetric things are often a little further
_RECOMPRESSED = 0.04  # a copy of the same size lies this close, and a resized one within twice that

_HASHES = 16
_POSES = 4  # how many times each picture is turned to a pose of its own. Each time uses its share of the hashes
_NEIGHBOURS = 3  # how many of the following pictures in each hash's order are candidates
_MOST_BITS_APART = 14  # of 64
_STEP = 2048  # rows at a time, which keeps the arrays in the cache

_PLACES = np.arange(SIDE**2).reshape(SIDE, SIDE)
# The order of a thumbnail's pixels in each of its eight poses. The first is upright.
_TURNS = np.array([np.rot90(side, quarters).ravel() for side in (_PLACES, _PLACES.T) for quarters in range(4)])


class NearDuplicates(NamedTuple):
    groups: list[list[int]]  # of identical and near-identical pictures, by index
    look_alikes: list[int]  # pictures that are as close as copies, but not grouped


class _Pairs(NamedTuple):
    indices: Array  # [n, 2]
    distances: Array

    def within(self, radius: float) -> Array:
        return np.asarray(self.indices[self.distances <= radius])


def find_near_duplicates(digests: Array, fingerprints: Array, labels: Array | None = None) -> NearDuplicates:
    """Takes each picture's digest and FINGERPRINT. Their order plays no part, and equal digests count as one.

    With a number for each picture's label, mirrored and quarter-turned copies count too where those are equal.
    """
    order = np.arange(len(digests)) if labels is None else np.argsort(labels, kind="stable")
    unique, first = np.unique(digests[order], return_index=True)
    first, distinct = order[first], np.searchsorted(unique, digests)
    count, prints = len(first), fingerprints[first]
    detailed = np.flatnonzero(_has_detail(prints["thumbnail"]))
    upright = _measured(prints, _candidates(prints["thumbnail"], detailed, range(_HASHES)))
    copies = [*_outside_crowds(count, upright, [upright], _RADII), _resized_many_times(prints, upright)]
    if labels is not None:
        turned = _turned_pairs(prints, detailed, labels[first])
        copies += _outside_crowds(count, turned, [upright, turned], [each for each in _RADII if each <= _TIGHT])
    groups, close = components(count, np.concatenate(copies)), upright.within(_RADII[0])
    look_alikes = np.isin(distinct, close[groups[close[:, 0]] != groups[close[:, 1]]])
    return NearDuplicates(equal_sets(groups[distinct]), np.flatnonzero(look_alikes).tolist())


def are_sure_copies(ones: Array, others: Array, may_turn: Array, are_alone: Array) -> Array:
    """Returns which pairs of fingerprints are too close to be different pictures.

    Keeping look-alikes in one split costs nothing, but calling them a leak does, and a small set of digits has no
    crowds to give them away. Pairs that `are_alone`, with no third picture like them, may be twice as far apart.
    """
    radii = _RECOMPRESSED * (1 + (ones["short_side"] != others["short_side"])) * (1 + are_alone)
    sure = np.zeros(len(ones), bool)
    for pose, turn in enumerate(_TURNS):
        left = np.flatnonzero(~sure & (may_turn | (pose == 0)))
        for rows in (left[step] for step in _steps(len(left))):
            turned = others[rows]
            turned["thumbnail"] = turned["thumbnail"].reshape(-1, SIDE**2)[:, turn].reshape(-1, SIDE, SIDE)
            sure[rows] = _distances(ones[rows], turned) <= radii[rows]
    return sure


def look_alike_message(count: int, example: str) -> str:
    return (
        f"{plural(count, 'picture')}, such as {example}, look alike in chains of over {LONGEST_CHAIN}, as video frames "
        "do. They are not grouped as copies."
    )


def _outside_crowds(count: int, pairs: _Pairs, links: Sequence[_Pairs], radii: Iterable[float]) -> Iterator[Array]:
    """Yields the pairs within each radius whose chain of `links`, at twice that radius, is short."""
    for radius in radii:
        chains, close = (
            components(count, np.concatenate([own.within(2 * radius) for own in links])),
            pairs.within(radius),
        )
        yield close[np.bincount(chains)[chains[close[:, 0]]] <= LONGEST_CHAIN]


def _resized_many_times(prints: Array, pairs: _Pairs) -> Array:
    """Returns the pairs of each long chain that is one picture in many sizes.

    All of it is close to one member, unlike a crowd, and few members share a size, unlike a fixed camera's frames.
    """
    links = pairs.within(2 * _RADII[0])
    chains = components(len(prints), links)
    members = np.flatnonzero(np.bincount(chains)[chains] > LONGEST_CHAIN)
    sized, counts = np.unique(
        chains[members].astype(np.int64) << 16 | prints["short_side"][members], return_counts=True
    )
    members = members[~np.isin(chains[members], sized[counts > LONGEST_CHAIN // 2] >> 16)]
    spokes = _measured(prints, np.stack([chains[members], members], axis=1))
    return np.asarray(spokes.indices[~np.isin(chains[members], chains[members[spokes.distances > _TIGHT]])])


def _turned_pairs(prints: Array, detailed: Array, labels: Array) -> _Pairs:
    """Returns the candidates of one label that are mirrored or turned against each other.

    Each picture is turned to the pose in which it best fits a random pattern, and so are its turned copies.
    """
    flat, posed, found = prints["thumbnail"].reshape(-1, SIDE**2), prints.copy(), []
    for number, pattern in enumerate(_signs(_POSES, SIDE**2)):
        patterns, poses = pattern[np.argsort(_TURNS)].T, np.empty(len(prints), np.intp)
        for rows in _steps(len(prints)):
            poses[rows] = (flat[rows].astype(np.float32) @ patterns).argmax(axis=1)
        for pose, turn in enumerate(_TURNS):
            posed["thumbnail"][poses == pose] = flat[poses == pose].take(turn, axis=1).reshape(-1, SIDE, SIDE)
        pairs = _candidates(posed["thumbnail"], detailed, range(number, _HASHES, _POSES))
        one, other = pairs.T
        found.append(_measured(posed, pairs[(poses[one] != poses[other]) & (labels[one] == labels[other])]))
    return _Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _signs(*shape: int) -> Array:
    return np.asarray(np.random.RandomState(0).choice(np.array([-1, 1], np.float32), shape))


def _has_detail(thumbnails: Array) -> Array:
    has_detail = np.empty(len(thumbnails), bool)
    for rows in _steps(len(thumbnails)):
        has_detail[rows] = _energy(_gradients(thumbnails[rows])) >= _FLAT_ENERGY
    return has_detail


def _candidates(thumbnails: Array, detailed: Array, numbers: range) -> Array:
    """Returns the pairs of `detailed` that one of these locality-sensitive hashes sorts side by side, as [n, 2]."""
    count, found = len(thumbnails), []
    planes = _signs(SIDE * (SIDE // 2 - 1), _HASHES, 64)[:, numbers].reshape(-1, 64 * len(numbers))
    hashes = np.empty((count, len(numbers)), np.uint64)
    for rows in _steps(count):
        sides = _gradients(_halved(thumbnails[rows])).astype(np.float32) @ planes > 0
        hashes[rows] = np.packbits(sides, axis=1).view(">u8")
    for own in hashes.T:
        order = detailed[np.argsort(own[detailed], kind="stable")]
        ranked = own[order]
        for gap in range(1, _NEIGHBOURS + 1):
            near = np.flatnonzero(np.bitwise_count(ranked[gap:] ^ ranked[:-gap]) <= _MOST_BITS_APART)
            one, other = order[near], order[near + gap]
            found.append(np.minimum(one, other) * count + np.maximum(one, other))
    codes = np.sort(np.concatenate(found))
    return np.stack(np.divmod(codes[np.diff(codes, prepend=-1) > 0], count), axis=1).astype(np.int32)


def _measured(prints: Array, pairs: Array) -> _Pairs:
    distances = np.empty(len(pairs))
    for rows in _steps(len(pairs)):
        distances[rows] = _distances(prints[pairs[rows, 0]], prints[pairs[rows, 1]])
    return _Pairs(pairs, distances)


def _distances(ones: Array, others: Array) -> Array:
    one, other = ones["thumbnail"], others["thumbnail"]
    distances = _gradient_distances(one, other)
    sides = ones["short_side"], others["short_side"]
    shrunk = (np.minimum(*sides) < _TINY_SIDE) & (sides[0] != sides[1])
    distances[shrunk] = _gradient_distances(_halved(one[shrunk]), _halved(other[shrunk]))
    change = np.abs(one.sum((1, 2), np.int32) - other.sum((1, 2), np.int32)) / SIDE**2
    return np.where(change <= _MOST_BRIGHTNESS_CHANGE, distances, np.inf)


def _gradient_distances(one: Array, other: Array) -> Array:
    one, other = _gradients(one), _gradients(other)
    return np.asarray(np.sqrt(_energy(one - other) / np.maximum(_energy(one) + _energy(other), 1)))


def _gradients(thumbnails: Array) -> Array:
    """Edges tell pictures apart far better than levels do, which any two with a bright sky share."""
    count, side, _ = thumbnails.shape
    values = thumbnails.astype(np.int16)
    return np.hstack([np.diff(values, axis=axis).reshape(count, side * (side - 1)) for axis in (1, 2)])


def _energy(gradients: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", gradients, gradients, dtype=np.int32))


def _halved(thumbnails: Array) -> Array:
    """Returns the sums of 2×2 pixels."""
    rows = thumbnails[:, ::2].astype(np.int16) + thumbnails[:, 1::2]
    return np.asarray(rows[:, :, ::2] + rows[:, :, 1::2])


def _steps(count: int) -> Iterator[slice]:
    return (slice(start, start + _STEP) for start in range(0, count, _STEP))
