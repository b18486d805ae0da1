"""Decides, once for a dataset, how its images or its targets are stored."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.files import Files
from tfrec_cli.builder.options import PixelOptions
from tfrec_cli.dataset.manifest import Dtype
from tfrec_cli.errors import DataError
from tfrec_cli.images.channels import can_convert
from tfrec_cli.images.geometry import Placement, placement
from tfrec_cli.images.header import Header
from tfrec_cli.images.png import TENSORFLOW_MAX_PIXELS
from tfrec_cli.text import plural

Format = Literal["jpeg", "png", "raw"]

_JPEG_MAX_PIXELS, _JPEG_MAX_SIDE = 2**29 // 3, 65_500  # what TensorFlow decodes


@dataclass(frozen=True, kw_only=True)
class ImageEncoding:
    channels: int
    dtype: Dtype
    encoding: Literal["auto", "png", "raw", "jpeg"]
    options: PixelOptions
    scale: int = 1  # of targets, against their images

    def placement(self, header: Header) -> Placement | None:
        """None if the picture keeps its size."""
        options = self.options
        if not (options.resize or options.max_side):
            return None
        size = header.size[0] // self.scale, header.size[1] // self.scale
        where = placement(size, options.resize, options.fit, options.max_side)
        return None if where == (size, size) else where.times(self.scale)

    def size(self, header: Header) -> tuple[int, int]:
        """Of a whole picture, before any tiling."""
        where = self.placement(header)
        return where.canvas if where else header.size

    def record_size(self, header: Header) -> tuple[int, int]:
        tile = self.options.tile
        return (tile[0] * self.scale, tile[1] * self.scale) if tile else self.size(header)

    def keeps(self, header: Header) -> bool:
        """Whether the file is stored byte for byte. A grey one among colour files is: the reader widens it."""
        return (
            header.portable
            and header.orientation == 1
            and self.encoding in ("auto", header.format)
            and (header.channels == self.channels or (header.channels, self.channels) == (1, 3))
            and not self.options.tile
            and self.placement(header) is None
        )

    def format(self, header: Header) -> Format:
        if self.encoding != "auto":
            return self.encoding
        # A lossless copy of a shrunk photo would be several times larger and no better.
        resized_jpeg = header.format == "jpeg" and self.placement(header) is not None and not self.options.tile
        if self.keeps(header) or (resized_jpeg and self.channels in (1, 3)):
            return cast(Format, header.format)
        return "png"

    def conversions(self, header: Header) -> list[str]:
        """Everything that makes the stored pixels differ from the file's."""
        kept, colours = self.keeps(header), header.channels - header.alpha
        done = {
            "rotated": header.orientation != 1,
            "cmyk": header.cmyk,
            "alpha_dropped": header.alpha and self.channels in (1, 3),
            "alpha_added": not header.alpha and header.channels != self.channels and self.channels in (2, 4),
            "grey_to_colour": colours == 1 and self.channels > 2 and not kept,
            "colour_to_grey": colours == 3 and self.channels <= 2,
            "first_frame": header.animated,
            "to_float32": header.dtype != self.dtype,
            "resized": self.placement(header) is not None,
            "jpeg_compressed": not kept and self.format(header) == "jpeg",
        }
        return [name for name, happened in done.items() if happened]


def choose_encoding(
    files: Files, paths: Sequence[str], options: PixelOptions, *, scale: int = 1, jpeg_only: bool = False
) -> ImageEncoding:
    """`jpeg_only`: the layout's usual reader takes nothing else."""

    def example(test: Callable[[Header], object]) -> str:
        return fs.display_path(paths[int(np.argmax(files.each(lambda header: bool(test(header)))))])

    def listing(describe: Callable[[Header], str]) -> str:
        kinds: Counter[str] = Counter()
        for header, count in files.counts():
            kinds[describe(header)] += count
        return "\n".join(
            f"  {kind}: {plural(count, 'file')}, such as {example(lambda header: describe(header) == kind)}"  # noqa: B023
            for kind, count in kinds.most_common(10)
        )

    dtypes = {header.stored_dtype for header in files.headers}
    if len(dtypes) > 1:
        raise DataError(
            f"The images have different bit depths, so one value would mean different things.\n"
            f"{listing(lambda header: header.dtype)}\nConvert them to one depth, or build each kind by itself."
        )
    channels = options.channels or max(header.channels - header.alpha for header in files.headers)
    # Unless it was asked for, a second or fourth channel is a band, which no opaque alpha can stand in for.
    converts = options.channels or channels in (1, 3)
    if not all(can_convert(header, channels) if converts else header.channels == channels for header in files.headers):
        raise DataError(
            f"Not all images can be given {plural(channels, 'channel')}: only grey, RGB and alpha convert.\n"
            f"{listing(lambda header: plural(header.channels, 'channel'))}\n"
            + ("Leave out --channels." if options.channels else "Build each kind by itself.")
        )
    dtype = cast(Dtype, dtypes.pop())
    holds = {
        "raw": True,
        "png": dtype != "float32" and channels <= 4,
        "jpeg": dtype == "uint8" and channels in (1, 3),
    }
    encoding = options.encoding
    if encoding == "auto":
        encoding = "jpeg" if jpeg_only and holds["jpeg"] else "auto" if holds["png"] else "raw"
    elif not holds[encoding]:
        raise DataError(
            f"--encoding {encoding} cannot hold {dtype} images with {plural(channels, 'channel')}, such as "
            f"{example(lambda header: header.channels >= channels)}. Leave it out, or use raw."
        )
    storing = ImageEncoding(channels=channels, dtype=dtype, encoding=encoding, options=options, scale=scale)
    if any(_too_large(storing, header) for header in files.headers):
        raise DataError(
            f"{example(lambda header: _too_large(storing, header))} is too large for TensorFlow to decode as one "
            "picture. Build with --tile 512x512, or with --max-side."
        )
    return storing


def _too_large(storing: ImageEncoding, header: Header) -> bool:
    height, width = storing.record_size(header)
    if storing.format(header) == "jpeg":
        return height * width > _JPEG_MAX_PIXELS or max(height, width) > _JPEG_MAX_SIDE
    return height * width >= TENSORFLOW_MAX_PIXELS or max(height, width) > 10**6
