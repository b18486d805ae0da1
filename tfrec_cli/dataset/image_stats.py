"""The sizes and formats of all images, masks or targets, from their headers and lengths."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import repeat

from tfrec_cli.dataset.faults import Faults, ScannedBatch
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.sizes import SizeRange
from tfrec_cli.schema.storage import NUMBER_LISTS, SELF_DESCRIBED, ImageInfo, read_header
from tfrec_cli.tfrecord.columns import ColumnBatch, count_repeats

_MOST_SIZES = 5000

Pictures = Sequence[ImageInfo | None]
Sizes = Sequence[tuple[int | None, int | None]]


class ImageStats:
    def __init__(self, feature: Image) -> None:
        self.feature = feature
        self.formats: Counter[str] = Counter()
        self.channels: Counter[int] = Counter()
        self.dtypes: Counter[str] = Counter()
        self.size: SizeRange | None = None
        self.sizes: Counter[tuple[int, int]] = Counter()  # the first few thousand distinct ones
        self.first_with: dict[str, str] = {}  # by dtype, where its first picture is
        self.empty = Faults()
        self.unreadable = Faults()
        self.wrong_size = Faults()  # compared with the record's own height, width and depth
        self.unlike_image = Faults()

    def add(self, rows: ScannedBatch, images: Pictures | None = None) -> Pictures:
        """Returns each record's picture. `images` are those that a mask must match."""
        described = self.feature.storage in SELF_DESCRIBED
        pictures = self._described(rows) if described else self._bare(rows, images)
        for picture, count in count_repeats(pictures).items():
            if picture:
                self._count(picture, count)
                if picture.dtype not in self.first_with:
                    self.first_with[picture.dtype] = rows.place(pictures.index(picture))
        if images is not None:
            for (own, image), count in Counter(zip(pictures, images, strict=True)).items():
                if own and image and own[1:3] != image[1:3]:
                    row = list(zip(pictures, images, strict=True)).index((own, image))
                    detail = f"{own.height}×{own.width} against {image.height}×{image.width}"
                    self.unlike_image.add(rows.place(row), detail, count)
        return pictures

    def _count(self, picture: ImageInfo, count: int) -> None:
        form, height, width, channels, dtype = picture
        self.formats[form] += count
        self.channels[channels] += count
        self.dtypes[dtype] += count
        if (height, width) not in self.sizes:
            size = SizeRange.of([(height, width)])
            self.size = self.size | size if self.size else size
            if len(self.sizes) >= _MOST_SIZES:
                return
        self.sizes[height, width] += count

    def _described(self, rows: ScannedBatch) -> Pictures:
        feature, table = self.feature, rows.table
        values = table.firsts(feature.key, "bytes")
        pictures = [read_header(value, feature.storage) if value else None for value in values]
        if not all(pictures):
            for row, (value, picture) in enumerate(zip(values, pictures, strict=True)):
                if value is not None and picture is None:
                    (self.unreadable if value else self.empty).add(rows.place(row))
        if feature.height_key or feature.shape_key:
            claims = list(
                zip(pictures, self._stored_sizes(table), table.firsts(feature.depth_key, "int64"), strict=True)
            )
            for claim, count in count_repeats(claims).items():
                picture, size, depth = claim
                if picture and None not in size and (size != picture[1:3] or not _decodes_to(picture, depth)):
                    said = "×".join(str(number) for number in (*size, depth) if number is not None)
                    detail = f"it says {said}, and is {picture.height}×{picture.width}×{picture.channels}"
                    self.wrong_size.add(rows.place(claims.index(claim)), detail, count)
        return pictures

    def _bare(self, rows: ScannedBatch, images: Pictures | None) -> Pictures:
        feature = self.feature
        sizes = self._stored_sizes(rows.table)
        if not feature.has_shape and images:
            sizes = [(image.height, image.width) if image else (None, None) for image in images]
        claims = list(zip(self._lengths(rows.table), sizes, strict=True))
        known: dict[object, ImageInfo | None] = {}
        for claim, count in count_repeats(claims).items():
            length, size = claim
            depth = feature.fitting_depth(length, size) if length and None not in size else None
            known[claim] = ImageInfo(feature.storage, size[0], size[1], depth, feature.dtype) if depth else None
            if length == 0:
                self.empty.add(rows.place(claims.index(claim)), count=count)
            elif length and None not in size and not depth:
                detail = f"a length of {length:,} does not fit {size[0]}×{size[1]}×{feature.channels} {feature.dtype}"
                self.wrong_size.add(rows.place(claims.index(claim)), detail, count)
        return list(map(known.__getitem__, claims))

    def _lengths(self, table: ColumnBatch) -> list[int | None]:
        """Returns the lengths, in bytes after unwrapping or in numbers."""
        feature = self.feature
        if feature.storage in NUMBER_LISTS:
            column = table.column(feature.key, "float" if feature.storage == "floats" else "int64")
            lengths = dict(zip(column.rows, column.lengths or repeat(1), strict=False)) if column else {}
            return list(map(lengths.get, range(table.size)))
        values = table.firsts(feature.key, "bytes")
        if feature.storage == "base64-raw":
            return [None if each is None else len(each) // 4 * 3 - each[-2:].count(b"=") for each in values]
        return [None if each is None else len(each) for each in values]

    def _stored_sizes(self, table: ColumnBatch) -> Sizes:
        feature = self.feature
        if feature.height_key:
            return list(
                zip(
                    table.firsts(feature.height_key, "int64"),
                    table.firsts(feature.width_key, "int64"),
                    strict=True,
                )
            )
        if feature.shape_key:
            shapes = table.lists(feature.shape_key, "int64")
            return [(shape[0], shape[1]) if len(shape) > 1 else (None, None) for shape in shapes]
        return [(feature.size and feature.size.fixed) or (None, None)] * table.size


def _decodes_to(picture: ImageInfo, depth: int | None) -> bool:
    """Writers often store a depth of 3 for every file, and readers then ask the decoder for 3 channels."""
    return depth in (None, picture.channels) or (depth == 3 and picture.format != "tensor")


def add_pictures(rows: ScannedBatch, stats: Mapping[str, ImageStats]) -> dict[str, Pictures]:
    """Counts the pictures of each feature, and returns their headers. The image comes first in `stats`."""
    found: dict[str, Pictures] = {}
    for name, own in stats.items():
        follows_image = isinstance(own.feature, Mask) or not own.feature.has_shape
        found[name] = own.add(rows, found.get("image") if follows_image else None)
    return found
