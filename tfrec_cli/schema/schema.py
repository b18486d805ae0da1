"""What a reader must know to get pictures and labels out of records, whoever wrote them."""

from dataclasses import dataclass
from typing import Literal

from tfrec_cli.dataset.keys import KEYS, PixelKeys
from tfrec_cli.dataset.manifest import ImageSummary, Manifest, SizeRange

# encoded: an image file; raw: little-endian pixels; base64-raw: those in base64, of either alphabet;
# tensor: tf.io.serialize_tensor's output, which holds its own shape; floats, ints: a number list
Storage = Literal["encoded", "raw", "base64-raw", "tensor", "floats", "ints"]
Colour = tuple[int, int, int]


@dataclass(frozen=True, kw_only=True)
class PixelField:
    """One picture in each record: the image, its mask or its target."""

    key: str
    storage: Storage
    dtype: str  # a numpy name
    channels: int  # what the reader gives by default
    depths: tuple[int, ...]  # the channel counts that are stored
    formats: tuple[str, ...] = ()  # of encoded files: jpeg, png, gif, bmp, webp
    size: SizeRange | None = None  # pixels that are not encoded have a fixed size or the keys below
    height_key: str | None = None
    width_key: str | None = None
    depth_key: str | None = None
    shape_key: str | None = None  # a list that starts with the height and the width
    planar: bool = False  # stored as [channels, height, width]
    # Where the records store no shape: the likely ones. `size` is the first, if that one stands out.
    likely_shapes: tuple[tuple[int, int, int], ...] = ()
    holds_bytes: bool = False  # a wider integer type whose values all lie from 0 to 255
    mixed_depths: str | None = None  # if 8-bit and 16-bit files are mixed: where the first of the rarer kind is

    @property
    def value_dtype(self) -> str:
        """The type whose range the values have."""
        return "uint8" if self.holds_bytes else self.dtype

    @property
    def has_shape(self) -> bool:
        """If not, a mask or target has the image's height and width, and an image cannot be read."""
        stored = self.storage in ("encoded", "tensor") or self.height_key or self.shape_key
        return bool(stored or (self.size and self.size.fixed))


@dataclass(frozen=True, kw_only=True)
class Boxes:
    """The keys of a detection record's boxes, as fractions of the image, and of their classes."""

    ymin: str
    xmin: str
    ymax: str
    xmax: str
    label_key: str | None = None
    text_key: str | None = None
    classes: tuple[str, ...] | None = None  # the boxes' own; an image's label has another table

    @property
    def packed(self) -> bool:
        """Whether one key holds ymin, xmin, ymax, xmax of each box in turn, as in TFDS."""
        return self.ymin == self.xmin


@dataclass(frozen=True, kw_only=True)
class Layout:
    name: str
    image: PixelField | None = None
    mask: PixelField | None = None
    target: PixelField | None = None
    label_key: str | None = None
    label_type: Literal["int64", "float", "bytes"] = "int64"  # bytes: a name that is in `classes`
    multilabel: bool = False  # any number of ids
    label_width: int | None = None  # the label is a vector this long (one-hot, say), to be given as it is
    label_text_key: str | None = None  # the name of the label's class
    boxes: Boxes | None = None
    filename_key: str | None = None
    classes: tuple[str, ...] | None = None  # names in id order
    mask_colours: tuple[Colour, ...] | None = None
    # With `mask_is_coloured`, an id is the first place of the pixel's colour in `mask_colours`. Otherwise it is the
    # palette index or the first channel if `mask.channels` is 1, and if not there are no ids.
    mask_is_coloured: bool = False
    ignore_value: int | None = None
    num_classes: int | None = None  # of a multi-label set with no class table: one more than its largest id
    refusal: str | None = None  # why TensorFlow would not give the stored values
    sampled: bool = False  # sizes, formats and depths come from some records only; others may differ

    @property
    def mask_has_png_ids(self) -> bool:
        """Whether masks may be palette or low-bit PNGs whose stored values are ids. Ours are always plain greys."""
        holds_ids = self.mask is not None and self.mask.channels == 1 and not self.mask_is_coloured
        return holds_ids and self.name != "tfrec" and self.mask is not None and "png" in self.mask.formats


def manifest_layout(manifest: Manifest, split: str | None = None) -> Layout:
    """The layout of a built dataset, with the image sizes of `split` or else of all splits."""
    keys = KEYS[manifest.layout]
    part = manifest.splits[split] if split else None
    image_size, target_size = (part.image_size, part.target_size) if part else (None, None)
    labelled = {"classification": keys.label, "multilabel": keys.labels}
    mask_keys = keys.mask._replace(height=keys.image.height, width=keys.image.width)
    return Layout(
        name="tfrec",
        image=_field(keys.image, manifest.image, image_size),
        mask=_field(mask_keys, manifest.mask, image_size),
        target=_field(keys.target, manifest.target, target_size),
        label_key=labelled.get(manifest.task),
        multilabel=manifest.task == "multilabel",
        filename_key=keys.filename,
        classes=None if manifest.classes is None else tuple(manifest.classes),
        mask_colours=None if manifest.mask_colours is None else tuple(manifest.mask_colours),
        ignore_value=manifest.ignore_value,
    )


def _field(keys: PixelKeys | None, pixels: ImageSummary | None, size: SizeRange | None) -> PixelField | None:
    if keys is None or pixels is None:
        return None
    raw = "raw" in pixels.formats
    return PixelField(
        key=keys.data,
        storage="raw" if raw else "encoded",
        dtype=pixels.dtype,
        channels=pixels.channels,
        depths=tuple(pixels.depths),
        formats=() if raw else tuple(pixels.formats),
        size=size or pixels.size,
        height_key=keys.height,
        width_key=keys.width,
        depth_key=keys.depth,
    )
