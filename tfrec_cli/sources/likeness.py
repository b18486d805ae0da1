"""Judges from a few pixels whether a picture is a mask, and whether pictures of one name show one scene."""

from collections.abc import Sequence

import numpy as np

from tfrec_cli.images.geometry import resize_nearest
from tfrec_cli.images.header import Array

_SIDE = 16  # of the thumbnails that are compared
_MOST_SAMPLED_ROWS = 128
_DARK, _BRIGHT = 32, 223
_BLACK_AND_WHITE, _PHOTO_BLACK_AND_WHITE = 0.93, 0.75  # shares of the pixels of a lossy mask, and at most of a photo
_FEW_VALUES = 8  # a lossless picture with no more is a mask, however thin its shapes
_MASK_VALUES, _MASK_COVER = 64, 0.97  # so many values cover this share of a mask's pixels
_MASK_EDGES = 0.3  # the most changes from pixel to pixel, for each pixel that is not background
_PHOTO_EDGES = 0.25  # the fewest for each pixel of a photo
_SAME_SCENE = 0.7  # correlation
_MOST = 0.8  # the share of the pairs that must agree


def _sampled(pixels: Array) -> Array:
    """Returns some rows, with one number for each pixel."""
    rows = pixels[:: 1 + len(pixels) // _MOST_SAMPLED_ROWS].astype(np.float64)
    return np.asarray(np.nan_to_num(rows) @ 257.0 ** np.arange(rows.shape[2]).clip(max=4))


def _black_and_white(pixels: Array) -> float:
    rows = pixels[:: 1 + len(pixels) // _MOST_SAMPLED_ROWS]
    return float(((rows.max(2) < _DARK) | (rows.min(2) > _BRIGHT)).mean())


def looks_like_mask(pixels: Array, lossy: bool) -> bool:
    if lossy:
        return _black_and_white(pixels) >= _BLACK_AND_WHITE
    values = _sampled(pixels)
    counts = np.sort(np.unique(values, return_counts=True)[1])[::-1]
    is_flat = np.count_nonzero(np.diff(values)) < _MASK_EDGES * counts[1:].sum()
    return bool(len(counts) <= _FEW_VALUES or (is_flat and counts[:_MASK_VALUES].sum() >= _MASK_COVER * values.size))


def looks_like_photo(pixels: Array, lossy: bool) -> bool:
    if lossy:
        return _black_and_white(pixels) < _PHOTO_BLACK_AND_WHITE
    values = _sampled(pixels)
    return not looks_like_mask(pixels, lossy) and bool(np.mean(np.diff(values) != 0) > _PHOTO_EDGES)


def mostly(verdicts: Sequence[bool]) -> bool:
    return sum(verdicts) >= _MOST * len(verdicts)


def resemble(ours: Sequence[Array], theirs: Sequence[Array]) -> bool:
    """Returns whether each of our pictures is like its counterpart, and more so than like the others."""
    first, second = (np.stack([_thumbnail(pixels) for pixels in side]) for side in (ours, theirs))
    likeness = np.abs(first @ second.T)
    own, best_other = np.diag(likeness), (likeness - np.diag(np.diag(likeness))).max(1)
    return mostly(((own >= _SAME_SCENE) & (1 - own < (1 - best_other) / 2)).tolist())


def _thumbnail(pixels: Array) -> Array:
    """Returns a tiny grey copy as a vector of mean 0 and length 1."""
    side = 4 * _SIDE
    grey = np.nan_to_num(resize_nearest(pixels, (side, side))[..., :3].mean(2, dtype=np.float64))
    vector = grey.reshape(_SIDE, 4, _SIDE, 4).mean((1, 3)).ravel()
    vector -= vector.mean()
    return np.asarray(vector / (np.linalg.norm(vector) or 1))
