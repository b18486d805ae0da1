"""Pictures that are made from files: one half of an image, and several masks as one."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from tfrec_cli import fs
from tfrec_cli.images import png
from tfrec_cli.images.decode import decode
from tfrec_cli.images.encode import encode_tiff
from tfrec_cli.images.header import Array, BadImage
from tfrec_cli.images.probe import probe
from tfrec_cli.masks.values import COLOUR, appearance, count_values, read_mask_file
from tfrec_cli.sources.pictures import Picture, path_of, read_picture
from tfrec_cli.sources.related import looks_like_mask
from tfrec_cli.spelling import spell
from tfrec_cli.text import plural

_BINARY_FROM = 128  # in a lossy mask, the level from which a pixel is the object's


class Half(Picture, frozen=True):
    right: bool

    def read(self) -> bytes:
        header = probe(data := read_picture(self.parts[0]))
        pixels, (middle, odd) = decode(data, header), divmod(header.size[1], 2)
        if odd:
            raise BadImage(f"it is {header.size[1]} pixels wide, which has no two equal halves")
        pixels = pixels[:, middle:] if self.right else pixels[:, :middle]
        is_plain = pixels.dtype in (np.uint8, np.uint16) and pixels.shape[2] - header.alpha in (1, 3)
        return png.encode(pixels) if is_plain else encode_tiff(pixels)


class MergedMask(Picture, frozen=True):
    """Its path is that of the first mask. With `ids`, each part is a binary mask of one class."""

    ids: Sequence[int] | None = None
    stacked: bool = False  # where classes overlap, the higher id is on top

    def read(self) -> bytes:
        layers = [_keys(read_picture(part)) for part in self.parts]
        if len({layer.shape for layer in layers}) > 1:
            raise BadImage(f"the masks {self._names(range(len(layers)))} have different sizes")
        for place, id_ in enumerate(self.ids or ()):
            if len(count_values(layers[place]).keys() - {0}) > 1:
                raise BadImage(f"{self._names([place])} is the mask of one class, and has several values above 0")
            layers[place] = (layers[place] > 0) * id_
        merged = np.maximum.reduce(layers)
        for place, layer in enumerate(() if self.stacked else layers):
            if (conflict := (layer > 0) & (layer != merged)).any():
                other = next(n for n, rival in enumerate(layers) if (rival[conflict] == merged[conflict]).any())
                advice = (
                    f" (list the classes for {spell('classes')}, from the bottom one to the top one)"
                    if self.ids
                    else ""
                )
                pixels = plural(int(conflict.sum()), "pixel")
                raise BadImage(f"{self._names([place, other])} give {pixels} different ids{advice}")
        if merged.max() >= COLOUR:
            packed = np.where(merged >= COLOUR, merged, merged * 0x010101)
            return png.encode((packed[..., None] >> np.array([16, 8, 0])).astype(np.uint8))
        if min(map(np.min, layers)) < 0 or merged.max() > np.iinfo(np.uint16).max:
            raise BadImage("masks that are merged must have values from 0 to 65,535")
        return png.encode(merged[..., None].astype(np.uint8 if merged.max() <= 255 else np.uint16))

    def _names(self, places: Iterable[int]) -> str:
        return " and ".join(fs.base_name(path_of(self.parts[place])) for place in places)


def _keys(data: bytes) -> Array:
    """Returns what each pixel of a mask looks like, as int64."""
    header = probe(data)
    mask = read_mask_file(data, header)
    keys = appearance(mask, mask.values).astype(np.int64)
    if not header.lossy:
        return keys
    if not looks_like_mask(decode(data, header), lossy=True):
        raise BadImage("lossy masks can be merged only if they are black and white")
    return np.where(keys >= _BINARY_FROM, 255, 0)


def is_binary_mask(path: str) -> bool:
    with suppress(BadImage):
        return len(count_values(_keys(fs.read_bytes(path))).keys() - {0}) <= 1
    return False
