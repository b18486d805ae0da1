"""Checks that each mask or target lies on its image."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

from tfrec_cli import fs
from tfrec_cli.builder.files import Files
from tfrec_cli.images.header import Header, Size
from tfrec_cli.sources.samples import BadFile, SourceListing
from tfrec_cli.text import plural

_SHAPE_TOLERANCE = 0.01  # of the ratio of height to width


@dataclass(frozen=True)
class Alignment:
    """How a set's masks lie on images that EXIF turns."""

    on_stored: bool = False  # masks whose size cannot show it were drawn on the stored pixels, as the others were
    warnings: tuple[str, ...] = ()

    def turns(self, image: Header, mask: Header) -> bool:
        """Returns whether the mask is turned with its image."""
        shown = _drawn_on_stored(image, mask)
        return _may_turn(image, mask) and (self.on_stored if shown is None else shown)


def _same_shape(one: Size, other: Size) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= _SHAPE_TOLERANCE


def _may_turn(image: Header, mask: Header) -> bool:
    """A mask with an orientation of its own follows that alone."""
    return image.orientation != 1 and mask.orientation == 1


def _drawn_on_stored(image: Header, mask: Header) -> bool | None:
    """Returns whether the mask fits only the stored picture or only the upright one. None means both, or neither."""
    sizes = (image.height, image.width), image.size
    stored, upright = (mask.size == size if mask.size in sizes else _same_shape(mask.size, size) for size in sizes)
    return None if stored == upright else stored


def _pairs(name: str, files: dict[str, Files], bad: dict[int, list[BadFile]]) -> dict[int, tuple[Header, Header]]:
    return {i: (files["image"].header(i), files[name].header(i)) for i in range(len(files[name].kinds)) if i not in bad}


def _mismatch(listing: SourceListing, index: int, name: str, ours: Size, theirs: Size, advice: str = "") -> BadFile:
    sample = listing.samples[index]
    other = fs.relative(sample.path_of(name), listing.root)
    return BadFile(sample.path, f"it is {ours[0]}×{ours[1]}, but {other} is {theirs[0]}×{theirs[1]}{advice}")


def check_sizes(listing: SourceListing, name: str, files: dict[str, Files], bad: dict[int, list[BadFile]]) -> int:
    """Adds the samples whose picture `name` does not fit their image to `bad`. Returns how many times larger it is.

    Masks are left to `align_masks`.
    """
    if name in ("image", "mask"):
        return 1
    pairs = _pairs(name, files, bad)
    scales = Counter(max(1, theirs.size[0] // ours.size[0]) for ours, theirs in pairs.values())
    scale = scales.most_common(1)[0][0] if scales else 1
    for index, (ours, theirs) in pairs.items():
        if theirs.size != (ours.size[0] * scale, ours.size[1] * scale):
            rule = f"; {name}s must be a whole multiple, here {scale}×"
            bad[index].append(_mismatch(listing, index, name, ours.size, theirs.size, rule))
    return scale


def align_masks(listing: SourceListing, files: dict[str, Files], bad: dict[int, list[BadFile]]) -> Alignment:
    """Adds the samples whose mask lacks their image's shape to `bad`, and decides how the others lie on theirs."""
    turned: dict[bool | None, list[int]] = {True: [], False: [], None: []}  # by `_drawn_on_stored`
    drawn_on_stored = cache(_drawn_on_stored)
    for index, (image, mask) in _pairs("mask", files, bad).items():
        may_turn = _may_turn(image, mask)
        size = (image.height, image.width) if may_turn and drawn_on_stored(image, mask) else image.size
        if not _same_shape(mask.size, size):
            bad[index].append(_mismatch(listing, index, "mask", image.size, mask.size))
        elif may_turn:
            turned[drawn_on_stored(image, mask)].append(index)
    return decide_alignment(listing, turned, bad, "mask")


def decide_alignment(
    listing: SourceListing, turned: dict[bool | None, list[int]], bad: dict[int, list[BadFile]], noun: str
) -> Alignment:
    """Lets the masks or annotations whose size shows how they were drawn decide for the others.

    `turned` lists the samples that EXIF turns, by whether they were drawn on the stored pixels. None is unknown.
    """
    stored, upright, unknown = turned[True], turned[False], turned[None]

    def example(indices: list[int]) -> str:
        return fs.relative(listing.samples[indices[0]].path, listing.root)

    if stored and upright:
        reason = (
            f"EXIF turns it, and its {noun} fits either way. The {noun} of {example(stored)} was drawn on the stored "
            f"pixels and that of {example(upright)} on the upright ones; save this pair upright"
        )
        for index in unknown:
            bad[index].append(BadFile(listing.samples[index].path, reason))
    elif unknown and not stored and not upright:
        warning = (
            f"EXIF turns or mirrors {plural(len(unknown), 'image')}, such as {example(unknown)}, and no {noun}'s size "
            f"shows whether it was drawn before that. The {noun}s are taken to be upright. Check with tfrec preview."
        )
        return Alignment(warnings=(warning,))
    return Alignment(on_stored=bool(stored))
