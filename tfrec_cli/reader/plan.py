"""What the options mean for one layout. Whatever would fail mid-epoch is refused here. No TensorFlow."""

from dataclasses import dataclass

import numpy as np

from tfrec_cli.dataset.manifest import SizeRange
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.reader.options import BOX_FROM, FLOAT_DTYPES, Geometry, Output
from tfrec_cli.schema.schema import Layout, PixelField
from tfrec_cli.text import format_list, printable

_SMALL_PIXELS = 128 * 128
_BLOCK_PIXELS = 1 << 17
_BLOCK_RECORDS = 128
_DECODABLE = {"jpeg", "png", "gif", "bmp", "webp"}


@dataclass(frozen=True, kw_only=True)
class ReadPlan:
    layout: Layout
    image: PixelField
    output: Output
    geometry: Geometry
    mask_fill: int | None
    num_classes: int | None
    target_multiple: tuple[int, int]  # of the image's height and width

    def size_range(self, field: PixelField) -> SizeRange | None:
        """The sizes of a picture, if they are known for every record."""
        return None if self.layout.sampled and stores_size(field) else field.size

    def fixed_size(self, field: PixelField) -> tuple[int, int] | None:
        sizes = self.size_range(field)
        return sizes.fixed if sizes else None

    @property
    def most_shrink(self) -> float:
        sizes = self.size_range(self.image)
        return self.geometry.most_shrink((sizes.max_height, sizes.max_width) if sizes else None)

    @property
    def block(self) -> int:
        """How many records to work on at once. Many spare small images the cost of each op's call."""
        fields = [field for field in (self.image, self.layout.mask, self.layout.target) if field]
        sizes = [size for field in fields if (size := self.fixed_size(field))]
        if len(sizes) < len(fields) or any(each.storage != "encoded" and len(each.depths) > 1 for each in fields):
            return 1
        if self.most_shrink >= BOX_FROM:
            return 1  # how far a sample is reduced before its warp must not depend on the others
        pixels = max(height * width for height, width in (*sizes, self.geometry.size or (1, 1)))
        return 1 if pixels > _SMALL_PIXELS else min(_BLOCK_RECORDS, _BLOCK_PIXELS // pixels)

    def has_only_jpegs(self, field: PixelField) -> bool:
        """A layout from a few records may lack formats that others have."""
        return not self.layout.sampled and field.formats == ("jpeg",)

    def channels(self, field: PixelField) -> int:
        return self.output.channels or field.channels


def stores_size(field: PixelField) -> bool:
    return bool(field.storage in ("encoded", "tensor") or field.height_key or field.shape_key)


def plan_reading(layout: Layout, output: Output, batch_size: int | None = None) -> ReadPlan:
    image = readable_image(layout)
    sizes = None if layout.sampled else image.size
    unchanged = sizes is not None and sizes.fixed is not None and sizes.fixed == output.size
    plan = ReadPlan(
        layout=layout,
        image=image,
        output=output,
        geometry=Geometry(output.augment) if unchanged else Geometry(output.augment, output.size, output.fit),
        mask_fill=_first_given(output.mask_fill, output.augment.mask_fill, layout.ignore_value),
        num_classes=output.num_classes or (len(layout.classes) if layout.classes else layout.num_classes),
        target_multiple=_target_multiple(image, layout.target),
    )
    for field in filter(None, (image, layout.target)):
        _check_pixels(field, output)
    _check_sizes(plan, batch_size)
    _check_annotations(plan)
    return plan


def readable_image(layout: Layout) -> PixelField:
    if layout.image is None:
        raise DataError(
            "no image was found in the records. Run tfrec inspect to see their features, "
            "and name the right one with image_key (--image-key)."
        )
    if not layout.image.has_shape:
        likely = ", ".join("x".join(map(str, shape)) for shape in layout.image.likely_shapes)
        raise DataError(
            f"{printable(layout.image.key)} holds raw pixels, and the records do not store their shape. "
            f"Give it with shape (--shape){'. Likely: ' + likely if likely else ''}."
        )
    if layout.refusal:
        raise DataError(printable(layout.refusal))
    for field in filter(None, (layout.image, layout.mask, layout.target)):
        if field.storage == "encoded" and not field.formats:
            raise DataError(f"{printable(field.key)} is empty in these records, so they hold no pictures to read.")
        if others := sorted(set(field.formats) - _DECODABLE):
            raise DataError(
                f"{printable(field.key)} holds {format_list(others)} files, which TensorFlow cannot decode. "
                "Run tfrec extract, and build from what it writes."
            )
    return layout.image


def _first_given(*values: int | None) -> int | None:
    return next((value for value in values if value is not None), None)


def _target_multiple(image: PixelField, target: PixelField | None) -> tuple[int, int]:
    if not (target and target.size and image.size):
        return 1, 1
    return (
        max(1, round(target.size.max_height / image.size.max_height)),
        max(1, round(target.size.max_width / image.size.max_width)),
    )


def _check_pixels(field: PixelField, output: Output) -> None:
    channels = output.channels or field.channels
    if channels != field.channels and max(channels, field.channels) > 4:
        raise OptionError(
            f"channels={channels} cannot be made from {field.channels} bands: only grey and RGB, with or "
            "without alpha, convert into each other. Leave channels out, and pick bands in a map."
        )
    if output.dtype not in FLOAT_DTYPES and not np.can_cast(field.value_dtype, output.dtype):
        raise OptionError(f"dtype={output.dtype!r} cannot hold the stored {field.dtype} pixels. Use dtype='float32'.")
    stored_scale = output.dtype not in FLOAT_DTYPES or output.normalize == "none"
    if field.value_dtype in ("int32", "int64") and not (stored_scale or output.value_range):
        raise OptionError(
            f"{printable(field.key)} holds {field.dtype} values past 255, so white is not known. "
            "Pass value_range=(black, white), or normalize='none'."
        )


def _check_sizes(plan: ReadPlan, batch_size: int | None) -> None:
    output, sizes = plan.output, plan.image.size
    if output.normalize == "imagenet" and plan.channels(plan.image) != 3:
        raise OptionError(f"normalize='imagenet' needs 3 channels, not {plan.channels(plan.image)}. Pass channels=3.")
    if (batch_size or 1) > 1 and plan.geometry.output_size is None and sizes and not sizes.fixed:
        raise OptionError(
            f"the images have different sizes ({sizes}), so they cannot be put in batches. Pass size=(height, width)."
        )
    smallest = output.size or (sizes and (sizes.min_height, sizes.min_width))
    if output.augment.window and smallest:
        output.augment.check_crop(*smallest)


def _check_annotations(plan: ReadPlan) -> None:
    layout, output = plan.layout, plan.output
    if layout.mask and plan.geometry.has_fill and plan.mask_fill is None:
        raise OptionError(
            "padding and constant fill need a mask value for the empty area, and these masks have no ignore "
            "value. Pass mask_fill (--mask-fill): a class id, or a value that your loss ignores."
        )
    if output.with_filenames and layout.filename_key is None:
        raise OptionError("with_filenames=True, but the records hold no file names")
    has_ids = layout.mask.channels == 1 or layout.mask_is_coloured if layout.mask else layout.label_key
    if output.one_hot and not has_ids:
        raise OptionError("one_hot=True, but the records hold neither labels nor masks of class ids")
    counts_classes = layout.multilabel or (output.one_hot and not layout.label_width)
    if counts_classes and plan.num_classes is None:
        raise OptionError("the records do not say how many classes there are. Pass num_classes.")
    if output.num_classes and layout.classes and output.num_classes < len(layout.classes):
        raise OptionError(f"num_classes={output.num_classes} is less than the {len(layout.classes)} classes")
