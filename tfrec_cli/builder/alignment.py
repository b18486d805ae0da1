"""Checks that each mask or target lies on its image."""

from collections import Counter

from tfrec_cli import fs
from tfrec_cli.builder.files import Files
from tfrec_cli.images.header import Header
from tfrec_cli.sources.samples import BadFile, SourceListing


def mask_rotates_with_image(image: Header, mask: Header) -> bool:
    """A mask with no EXIF orientation that fits only the unrotated image is rotated with that image."""
    return mask.size != image.size and mask.orientation == 1 and mask.size == (image.height, image.width)


def check_sizes(listing: SourceListing, name: str, files: dict[str, Files], bad: dict[int, list[BadFile]]) -> int:
    """Adds the samples whose picture `name` does not fit their image to `bad`. Returns how many times larger it is."""
    if name == "image":
        return 1
    pairs = {
        i: (files["image"].header(i), files[name].header(i)) for i in range(len(files[name].kinds)) if i not in bad
    }
    is_mask = name == "mask"
    scales = Counter(max(1, theirs.size[0] // ours.size[0]) for ours, theirs in pairs.values())
    scale = 1 if is_mask or not scales else scales.most_common(1)[0][0]
    for index, (ours, theirs) in pairs.items():
        (height, width), sample = ours.size, listing.samples[index]
        if theirs.size != (height * scale, width * scale) and not (is_mask and mask_rotates_with_image(ours, theirs)):
            other = fs.relative(sample.path_of(name), listing.root)
            rule = "" if is_mask else f"; {name}s must be a whole multiple, here {scale}×"
            reason = f"it is {height}×{width}, but {other} is {theirs.size[0]}×{theirs.size[1]}{rule}"
            bad[index].append(BadFile(sample.path, reason))
    return scale
