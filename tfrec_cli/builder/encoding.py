"""Decides, once for a dataset, how its images or its targets are stored."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np

from tfrec_cli import fs
from tfrec_cli.builder.files import Files, SourceFile
from tfrec_cli.builder.options import PixelOptions
from tfrec_cli.dataset.layouts import stored_picture
from tfrec_cli.dataset.manifest import Dtype, ImageSummary
from tfrec_cli.errors import DataError
from tfrec_cli.images.channels import can_convert, to_channels
from tfrec_cli.images.decode import check, decode
from tfrec_cli.images.formats import Encoding, tensorflow_decodes
from tfrec_cli.images.geometry import Transform, resizing
from tfrec_cli.images.header import Array, Header
from tfrec_cli.schema.image import Image, Pixels
from tfrec_cli.schema.sizes import SizeRange
from tfrec_cli.spelling import spell
from tfrec_cli.text import plural

Format = Literal["jpeg", "png", "raw"]

KEYS_BYTES = 200  # an upper bound for one picture's keys and short values, and the frame
_JPEG_SHARE = 0.3  # of the bytes that a lossless copy of a photo takes
_HUGE_BYTES = 10**7  # the check of a kept file this large holds its rows in memory


@dataclass(frozen=True, kw_only=True)
class ImageEncoding:
    channels: int
    dtype: Dtype
    encoding: Encoding
    options: PixelOptions
    scale: int = 1  # of targets, relative to their images

    def resizing(self, header: Header) -> Transform | None:
        """Returns the transform of the image that goes with this picture, or None if it keeps its size."""
        options = self.options
        if not (options.resize or options.max_side):
            return None
        size = header.size[0] // self.scale, header.size[1] // self.scale
        return resizing(size, options.resize, options.fit, options.max_side)

    def size(self, header: Header) -> tuple[int, int]:
        """Returns the size of a whole picture, before any tiling."""
        transform = self.resizing(header)
        return transform.times(self.scale).size if transform else header.size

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
            and self.resizing(header) is None
        )

    def format(self, header: Header) -> Format:
        if self.encoding != "auto":
            return self.encoding
        # A lossless copy of a shrunk photo would be several times larger and no better.
        resized_jpeg = header.format == "jpeg" and self.resizing(header) is not None and not self.options.tile
        if self.keeps(header) or (resized_jpeg and self.channels in (1, 3)):
            return cast(Format, header.format)
        return "png"

    def load(self, file: SourceFile, image: Header) -> Pixels:
        """Returns the upright pixels with the dataset's channels, or the file itself if it is kept."""
        data, header = file.read(), file.header
        if self.keeps(header):
            if not file.checked:  # the digest shows that these are the bytes that were checked
                check(data, header)
            return Pixels(data, header.format, (header.height, header.width, header.channels))
        transform = self.resizing(header)
        pixels = decode(data, header, transform and transform.times(self.scale).scaled).astype(self.dtype, copy=False)
        pixels = to_channels(pixels, header.alpha, self.channels)
        return Pixels(pixels, self.format(header), pixels.shape)

    def feature(self, name: str, files: Files, images: Files) -> Image:
        summary = ImageSummary(
            channels=self.channels,
            dtype=self.dtype,
            formats=sorted(set(map(self.format, files.headers))),
            depths=sorted({header.channels if self.keeps(header) else self.channels for header in files.headers}),
            size=SizeRange.of(map(self.record_size, files.headers)),
        )
        feature = stored_picture(self.options.layout, name, summary)
        return replace(feature, scale=self.scale, quality=self.options.quality)

    def raw_bytes(self, size: tuple[int, int]) -> int:
        return size[0] * size[1] * self.channels * np.dtype(self.dtype).itemsize

    def working_bytes(self, header: Header) -> int:
        if self.keeps(header):
            return header.decoded_bytes if header.decoded_bytes > _HUGE_BYTES else 0
        return max(header.decoded_bytes, self.raw_bytes(self.size(header)))

    def stored_bytes(self, files: Files, images: Files) -> tuple[Array, Array]:
        """Returns the bytes of each record that are known, and a measure of those that are yet to be compressed."""
        kept, raw = files.each(self.keeps), files.each(lambda header: self.raw_bytes(self.record_size(header)))
        if self.encoding == "raw":
            return raw + KEYS_BYTES, np.zeros_like(raw)
        weight = files.each(lambda header: _JPEG_SHARE if self.format(header) == "jpeg" else 1)
        return files.sizes * kept + KEYS_BYTES, (raw * weight).astype(np.int64) * ~kept

    def conversions(self, name: str, files: Files, images: Files) -> Counter[str]:
        """Counts everything that makes the stored pixels differ from the files'."""
        prefix, done = "" if name == "image" else f"{name}_", Counter[str]()
        for header, count in files.counts():
            done.update({prefix + conversion: count for conversion in self._conversions(header)})
        return done

    def _conversions(self, header: Header) -> list[str]:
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
            "resized": self.resizing(header) is not None,
            "jpeg_compressed": not kept and self.format(header) == "jpeg",
        }
        return [name for name, happened in done.items() if happened]


def choose_encoding(
    files: Files, paths: Sequence[str], options: PixelOptions, *, scale: int = 1, jpeg_only: bool = False
) -> ImageEncoding:
    """Chooses the encoding. `jpeg_only` means that the layout's usual reader accepts only JPEG."""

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
    # Unless it was asked for, a second or fourth channel is a band, which opaque alpha cannot replace.
    converts = options.channels or channels in (1, 3)
    if not all(can_convert(header, channels) if converts else header.channels == channels for header in files.headers):
        raise DataError(
            f"Not all images can be given {plural(channels, 'channel')}: only grey, RGB and alpha convert.\n"
            f"{listing(lambda header: plural(header.channels, 'channel'))}\n"
            + (f"Leave out {spell('channels')}." if options.channels else "Build each kind by itself.")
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
            f"{spell('encoding', encoding)} cannot hold {dtype} images with {plural(channels, 'channel')}, such as "
            f"{example(lambda header: header.channels >= channels)}. Leave it out, or use raw."
        )
    chosen = ImageEncoding(channels=channels, dtype=dtype, encoding=encoding, options=options, scale=scale)
    if any(_too_large(chosen, header) for header in files.headers):
        raise DataError(
            f"{example(lambda header: _too_large(chosen, header))} is too large for TensorFlow to decode as one "
            f"picture. Build with {spell('tile', '512x512')}, or with {spell('max_side')}."
        )
    return chosen


def _too_large(chosen: ImageEncoding, header: Header) -> bool:
    return not tensorflow_decodes(chosen.format(header), *chosen.record_size(header))
