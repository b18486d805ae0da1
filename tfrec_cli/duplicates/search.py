"""Groups fingerprints in n log n time. Sums are of integers, so every machine finds the same groups."""

from collections.abc import Iterator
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

_HASHES = 16
_NEIGHBOURS = 3  # how many of the following pictures in each hash's order are candidates
_MOST_BITS_APART = 14  # of 64
_STEP = 2048  # rows at a time, which keeps the arrays in the cache


class NearDuplicates(NamedTuple):
    groups: list[list[int]]  # of identical and near-identical pictures, by index
    look_alikes: list[int]  # pictures that are as close as copies, but not grouped


def find_near_duplicates(digests: Array, fingerprints: Array) -> NearDuplicates:
    """Takes each picture's digest and FINGERPRINT. Their order plays no part, and equal digests count as one."""
    _, first, distinct = np.unique(digests, return_index=True, return_inverse=True)
    count, prints = len(first), fingerprints[first]
    pairs = _candidates(prints["thumbnail"])
    distances = np.empty(len(pairs))
    for rows in _steps(len(pairs)):
        distances[rows] = _distances(prints[pairs[rows, 0]], prints[pairs[rows, 1]])
    are_copies = np.zeros(len(pairs), bool)
    for radius in _RADII:
        chains = components(count, pairs[distances <= 2 * radius])
        are_copies |= (distances <= radius) & (np.bincount(chains)[chains[pairs[:, 0]]] <= LONGEST_CHAIN)
    groups = components(count, pairs[are_copies])
    close = pairs[distances <= _RADII[0]]
    look_alikes = np.isin(distinct, close[groups[close[:, 0]] != groups[close[:, 1]]])
    return NearDuplicates(equal_sets(groups[distinct]), np.flatnonzero(look_alikes).tolist())


def look_alike_message(count: int, example: str) -> str:
    return (
        f"{plural(count, 'picture')}, such as {example}, look alike in chains of over {LONGEST_CHAIN}, as video frames "
        "do. They are not grouped as copies."
    )


def _candidates(thumbnails: Array) -> Array:
    """Returns the pairs that one of several locality-sensitive hashes sorts side by side, as [n, 2]."""
    count = len(thumbnails)
    planes = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), (SIDE * (SIDE // 2 - 1), 64 * _HASHES))
    hashes, has_detail = np.empty((count, _HASHES), np.uint64), np.empty(count, bool)
    for rows in _steps(count):
        sides = _gradients(_halved(thumbnails[rows])).astype(np.float32) @ planes > 0
        hashes[rows] = np.packbits(sides, axis=1).view(">u8")
        has_detail[rows] = _energy(_gradients(thumbnails[rows])) >= _FLAT_ENERGY
    found, detailed = [], np.flatnonzero(has_detail)
    for own in hashes.T:
        order = detailed[np.argsort(own[detailed], kind="stable")]
        ranked = own[order]
        for gap in range(1, _NEIGHBOURS + 1):
            near = np.flatnonzero(np.bitwise_count(ranked[gap:] ^ ranked[:-gap]) <= _MOST_BITS_APART)
            one, other = order[near], order[near + gap]
            found.append(np.minimum(one, other) * count + np.maximum(one, other))
    codes = np.sort(np.concatenate(found))
    return np.stack(np.divmod(codes[np.diff(codes, prepend=-1) > 0], count), axis=1).astype(np.int32)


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
