"""Resolves the options for one schema, without TensorFlow. Whatever would fail mid-epoch is refused here."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tfrec_cli.augment.options import BOX_FROM, AugmentOptions, Geometry
from tfrec_cli.dataset.open import readable_image
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.images.formats import TENSORFLOW_FORMATS
from tfrec_cli.reader.options import FLOAT_DTYPES, Output
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.label import ClassLabel
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.schema.sizes import SizeRange
from tfrec_cli.spelling import option_name
from tfrec_cli.text import format_list, printable

_SMALL_PIXELS = 128 * 128
_BLOCK_PIXELS = 1 << 17
_BLOCK_RECORDS = 128

# A feature's tensor, several numbers as one vector, or a dict of tensors. All are given by their features' names.
Part = str | tuple[str, ...] | dict[str, str]


@dataclass(frozen=True, kw_only=True)
class ReadPlan:
    schema: Schema  # only the features that are returned, in their order
    image: Image
    output: Output
    geometry: Geometry
    mask_fill: int | None
    parts: tuple[Part, ...]  # of each element

    def size_range(self, picture: Image) -> SizeRange | None:
        """Returns the sizes of a picture, if they are known for every record."""
        return None if picture.stores_size and not self.schema.exact else picture.size

    def fixed_size(self, picture: Image) -> tuple[int, int] | None:
        sizes = self.size_range(picture)
        return sizes.fixed if sizes else None

    def multiple(self, picture: Image) -> tuple[int, int]:
        """Returns how many times the image's height and width a picture has."""
        ours, theirs = self.image.size, picture.size
        if not (ours and theirs):
            return 1, 1
        return max(1, round(theirs.max_height / ours.max_height)), max(1, round(theirs.max_width / ours.max_width))

    @property
    def most_shrink(self) -> float:
        sizes = self.size_range(self.image)
        return self.geometry.most_shrink((sizes.max_height, sizes.max_width) if sizes else None)

    @property
    def block(self) -> int:
        """The number of records to process at once. Large blocks spread each op's call cost over small images."""
        pictures = self.schema.pictures.values()
        sizes = [size for picture in pictures if (size := self.fixed_size(picture))]
        if len(sizes) < len(pictures) or any(each.storage != "encoded" and len(each.depths) > 1 for each in pictures):
            return 1
        if self.most_shrink >= BOX_FROM:
            return 1  # how far a sample is reduced before its warp must not depend on the others
        pixels = max(height * width for height, width in (*sizes, self.geometry.size or (1, 1)))
        return 1 if pixels > _SMALL_PIXELS else min(_BLOCK_RECORDS, _BLOCK_PIXELS // pixels)

    def has_only_jpegs(self, picture: Image) -> bool:
        """A schema from a few records may lack formats that others have."""
        return self.schema.exact and picture.formats == ("jpeg",)

    def is_like_image(self, picture: Image) -> bool:
        """Returns whether a further input is taken for a photo like the first."""
        return (picture.channels, picture.value_dtype) == (self.image.channels, self.image.value_dtype)

    def channels(self, picture: Image) -> int:
        converts = self.is_like_image(picture) or picture is self.schema.features.get("target")
        return (converts and self.output.channels) or picture.channels

    def num_classes(self, feature: ClassLabel | Mask) -> int | None:
        """Returns the length of a feature's one-hot vectors. With both kinds, `num_classes` is that of the mask."""
        given = None if feature is self.schema.label and self.schema.mask else self.output.num_classes
        return given or len(feature.classes or ()) or (feature.id_count if isinstance(feature, ClassLabel) else None)


def plan_reading(
    schema: Schema, output: Output, batch_size: int | None = None, names: Iterable[str] | None = None
) -> ReadPlan:
    """Plans to read the features `names`: by default those that `output` asks for."""
    image, augment = check_readable(schema), output.augment or AugmentOptions()
    if output.with_filenames and "filename" not in schema.features:
        raise OptionError("with_filenames=True, but the records hold no file names")
    parts = tuple(names or ()) or _parts(schema, output)
    used = [name for part in parts for name in ([part] if isinstance(part, str) else _names(part))]
    schema = schema.select(dict.fromkeys(["image", *used]))
    if schema.boxes:  # a reflection would show objects that have no box
        augment = replace(augment, fill="constant")
    unchanged = output.size and schema.exact and image.size and image.size.fixed == output.size
    fills = (output.mask_fill, augment.mask_fill, schema.mask.ignore_value if schema.mask else None)
    plan = ReadPlan(
        schema=schema,
        image=image,
        output=output,
        geometry=Geometry(augment) if unchanged else Geometry(augment, output.size, output.fit),
        mask_fill=next((fill for fill in fills if fill is not None), None),
        parts=parts,
    )
    for picture in schema.pictures.values():
        if not isinstance(picture, Mask):
            _check_pixels(picture, plan)
    _check_normalize(plan)
    _check_sizes(plan, batch_size if schema.pictures.keys() & set(used) else None)
    _check_annotations(plan)
    return plan


def _parts(schema: Schema, output: Output) -> tuple[Part, ...]:
    def part(names: str | tuple[str, ...]) -> Part:
        if isinstance(names, str):
            return schema.name_of(names) or names
        return {name: schema.name_of(name) or name for name in names}

    predicted, answers = schema.predicted, set(map(schema.name_of, output.named))
    inputs = tuple(name for name in schema.inputs if name == "image" or name not in answers)
    x = part((inputs if inputs[1:] else "image") if output.x is ... else output.x)
    y = (predicted[0] if len(predicted) == 1 else predicted) if output.y is ... else part(output.y)
    return tuple(filter(None, (x, y, "filename" if output.with_filenames else None)))


def _names(part: tuple[str, ...] | dict[str, str]) -> Iterable[str]:
    return part.values() if isinstance(part, dict) else part


def check_readable(schema: Schema) -> Image:
    """Returns the image, and refuses pictures that TensorFlow cannot decode to their stored values."""
    image = readable_image(schema)
    if schema.refusal:
        raise DataError(printable(schema.refusal))
    for picture in schema.pictures.values():
        if picture.storage == "encoded" and not picture.formats:
            raise DataError(f"{printable(picture.key)} is empty in these records, so they hold no pictures to read.")
        if others := sorted(set(picture.formats) - TENSORFLOW_FORMATS):
            raise DataError(
                f"{printable(picture.key)} holds {format_list(others)} files, which TensorFlow cannot decode. "
                "Run tfrec extract, and build from what it writes."
            )
    return image


def _check_pixels(picture: Image, plan: ReadPlan) -> None:
    channels, output = plan.channels(picture), plan.output
    if channels != picture.channels and max(channels, picture.channels) > 4:
        raise OptionError(
            f"channels={channels} cannot be made from {picture.channels} bands: only grey and RGB, with or "
            "without alpha, convert into each other. Leave channels out, and pick bands in a map."
        )
    if output.dtype not in FLOAT_DTYPES and not np.can_cast(picture.value_dtype, output.dtype):
        raise OptionError(f"dtype={output.dtype!r} cannot hold the stored {picture.dtype} pixels. Use dtype='float32'.")
    if picture.value_dtype in ("int32", "int64") and not (output.keeps_scale or output.value_range):
        raise OptionError(
            f"{printable(picture.key)} holds {picture.dtype} values past 255, so white is not known. "
            f"Pass black and white as {option_name('value_range')}."
        )


def _check_normalize(plan: ReadPlan) -> None:
    normalize, channels = plan.output.normalize, plan.channels(plan.image)
    if normalize == "imagenet" and channels != 3:
        raise OptionError(f"normalize='imagenet' needs 3 channels, not {channels}. Pass channels=3.")
    if isinstance(normalize, str):
        return
    if not {*map(len, normalize)} <= {1, channels}:
        raise OptionError(f"normalize needs one mean and one std, or one of each for the {channels} channels")
    if max(*normalize[0], *normalize[1]) > 1 and (plan.output.value_range or "uint" in plan.image.value_dtype):
        raise OptionError("normalize's mean and std are of values from 0 to 1. Divide them by white, such as 255.")


def _check_sizes(plan: ReadPlan, batch_size: int | None) -> None:
    output, sizes = plan.output, plan.image.size
    if (batch_size or 1) > 1 and plan.geometry.output_size is None and sizes and not sizes.fixed:
        raise OptionError(
            f"the images have different sizes ({sizes}), so they cannot be put in batches. Pass size=(height, width)."
        )
    if smallest := output.size or (sizes and (sizes.min_height, sizes.min_width)):
        plan.geometry.augment.check_crop(*smallest)


def _check_annotations(plan: ReadPlan) -> None:
    mask, label, classes, output = plan.schema.mask, plan.schema.label, plan.schema.classes, plan.output
    if plan.schema.of_type(Mask) and plan.geometry.has_fill and plan.mask_fill is None:
        raise OptionError(
            "padding and constant fill need a mask value for the empty area, and these masks have no ignore "
            f"value. Pass {option_name('mask_fill')}: a class id, or a value that your loss ignores."
        )
    if output.one_hot and not (mask.has_ids if mask else label):
        raise OptionError("one_hot=True, but the records hold neither labels nor masks of class ids")
    is_hot = label and ((label.multi and not label.longest) or (output.one_hot and not label.width))
    vectors = (output.one_hot and mask, is_hot and label)
    if any(plan.num_classes(feature) is None for feature in vectors if feature):
        raise OptionError("the records do not say how many classes there are. Pass num_classes.")
    if output.num_classes and classes and output.num_classes < len(classes):
        raise OptionError(f"num_classes={output.num_classes} is less than the {len(classes)} classes")
