"""Connected components of a graph, in numpy."""

import numpy as np

from tfrec_cli.images.header import Array


def components(count: int, pairs: Array) -> Array:
    """Returns, for each of `count` nodes, the lowest node that `pairs` ([n, 2]) connect it to."""
    roots = np.arange(count, dtype=np.int32)
    while len(pairs := pairs[pairs[:, 0] != pairs[:, 1]]):
        np.minimum.at(roots, np.maximum(*pairs.T), np.minimum(*pairs.T))
        while not np.array_equal(roots, above := roots[roots]):
            roots = above
        pairs = roots[pairs]
    return roots


def equal_sets(keys: Array) -> list[list[int]]:
    """Returns each set of two or more indices whose keys are equal, in the order of their first index."""
    order = np.argsort(keys, kind="stable")
    same = keys[order[1:]] == keys[order[:-1]]
    edges = np.flatnonzero(np.diff(same, prepend=False, append=False))
    return sorted(order[start : stop + 1].tolist() for start, stop in edges.reshape(-1, 2).tolist())
