"""How a dataset's masks are stored. It has the methods of ImageEncoding that a build calls on every picture."""

from array import array
from collections import Counter
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from tfrec_cli.builder.alignment import Alignment
from tfrec_cli.builder.encoding import KEYS_BYTES, Format, ImageEncoding
from tfrec_cli.builder.files import Files, SourceFile
from tfrec_cli.dataset.layouts import stored_picture
from tfrec_cli.dataset.manifest import ImageSummary
from tfrec_cli.images.geometry import resize_nearest
from tfrec_cli.images.header import Array, Header
from tfrec_cli.images.orientation import orient
from tfrec_cli.masks.rules import MaskMeaning
from tfrec_cli.masks.values import read_mask_file
from tfrec_cli.schema.image import Image, Pixels
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.sizes import SizeRange

_MASK_SHRINK = 20  # masks compress this much better than pictures


@dataclass(frozen=True)
class MaskEncoding:
    meaning: MaskMeaning
    image: ImageEncoding
    alignment: Alignment

    @property
    def format(self) -> Format:
        return "raw" if self.image.options.encoding == "raw" else "png"

    def load(self, file: SourceFile, image: Header) -> Pixels:
        """Returns the upright ids, or the file itself if TensorFlow decodes it to them."""
        data, header, coding = file.read(), file.header, self.meaning.coding
        numbers = array("q", file.mask_counts)
        counts = dict(zip(numbers, numbers[len(numbers) // 2 :], strict=False))
        rotates, transform = self.alignment.turns(image, header), self.image.resizing(image)
        plain = (header.format, header.channels, header.dtype, header.orientation) == (self.format, 1, coding.dtype, 1)
        moves = rotates or transform or self.image.options.tile or header.size != image.size
        if plain and header.portable and header.bits >= 8 and not moves and all(coding.id_of(k) == k for k in counts):
            return Pixels(data, "png", (*header.size, 1), counts)
        ids = orient(coding.apply(read_mask_file(data, header))[..., None], image.orientation if rotates else 1)
        ids = resize_nearest(ids, transform.scaled if transform else image.size)  # it may have a size of its own
        return Pixels(ids, self.format, ids.shape)

    def feature(self, name: str, files: Files, images: Files) -> Image:
        coding, _, classes, colours, fill, *_ = self.meaning
        size = SizeRange.of(map(self.image.record_size, images.headers))
        summary = ImageSummary(channels=1, dtype=coding.dtype, formats=[self.format], depths=[1], size=size)
        return replace(
            cast(Mask, stored_picture(self.image.options.layout, name, summary)),
            classes=tuple(classes),
            colours=tuple(colours) if colours else None,
            ignore_value=coding.ignore_value,
            fill=fill or 0,
        )

    def working_bytes(self, header: Header) -> int:
        return header.decoded_bytes

    def stored_bytes(self, files: Files, images: Files) -> tuple[Array, Array]:
        area = images.each(lambda header: np.prod(self.image.record_size(header)))
        raw, is_raw = area * np.dtype(self.meaning.coding.dtype).itemsize, self.format == "raw"
        return KEYS_BYTES // 2 + raw * is_raw, raw // _MASK_SHRINK * (not is_raw)

    def conversions(self, name: str, files: Files, images: Files) -> Counter[str]:
        coding, total = self.meaning.coding, len(files.kinds)
        done = Counter(thresholded=total if coding.threshold else 0, mask_remapped=total if coding.mapping() else 0)
        for (ours, theirs), count in Counter(zip(images.kinds.tolist(), files.kinds.tolist(), strict=True)).items():
            image, mask = images.headers[ours], files.headers[theirs]
            done["mask_rotated"] += count * (mask.orientation != 1)
            done["mask_turned_with_image"] += count * self.alignment.turns(image, mask)
            done["mask_scaled_to_image"] += count * (sorted(mask.size) != sorted(image.size))
        return done
