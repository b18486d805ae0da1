"""Which keys of other people's records are the image, the mask, the label and the boxes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from tfrec_cli.dataset.infer import key_names, pictures
from tfrec_cli.dataset.infer.key_names import mentions
from tfrec_cli.dataset.infer.labels import find_boxes, find_filename, find_label, holds_names, is_text, with_label
from tfrec_cli.dataset.infer.sample import RecordSample
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.schema.headers import picture_size
from tfrec_cli.schema.schema import Layout, PixelField
from tfrec_cli.schema.storage import NUMBER_LISTS, unwrap
from tfrec_cli.text import format_list, printable

_SMALLEST_PICTURE = 48  # bytes; shorter values are hashes, ids and the like
_MOST_CANDIDATES = 32  # keys that are tried as pictures
_USUAL_KEYS = ("image/encoded", "image", "image_raw")
_PICTURE_WORDS = key_names.IMAGE | key_names.MASK | key_names.TARGET
_LAYOUT_NAMES = {
    "image/object/bbox/xmin": "Object Detection API",
    "image/segmentation/class/encoded": "DeepLab",
    "image/encoded": "slim",
    "image_raw": "TensorFlow tutorial",
}


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """What the user says of the layout."""

    image_key: str | None = None
    mask_key: str | None = None
    label_key: str | None = None
    shape: str | Sequence[int] | None = None

    def __post_init__(self) -> None:
        self.sizes()

    def sizes(self) -> tuple[int, ...]:
        """Height, width and perhaps channels."""
        if self.shape is None:
            return ()
        parts = re.split(r"[x×,]", self.shape.lower()) if isinstance(self.shape, str) else self.shape
        if (
            not isinstance(parts, Sequence)
            or len(parts) not in (2, 3)
            or not all(re.fullmatch(r"\s*[1-9][0-9]{0,8}\s*", str(part)) for part in parts)
        ):
            raise OptionError(f"shape must be HxW or HxWxC, such as 512x512x3, not {printable(repr(self.shape))}")
        return tuple(map(int, parts))

    def check_keys(self, sample: RecordSample) -> None:
        for role, key in (("image", self.image_key), ("mask", self.mask_key), ("label", self.label_key)):
            if key is not None and key not in sample.types and sample.examples:
                raise OptionError(
                    f"the {role} key {printable(repr(key))} is not in the records. "
                    f"They have: {format_list(sample.types, 30) or 'no features'}"
                )


def detect_layout(sample: RecordSample, given: Overrides) -> Layout:
    """The keys and their storage. Class names and the meaning of mask values are found elsewhere."""
    given.check_keys(sample)
    if not sample.examples:
        return Layout(name="unknown")
    single = [key for key in sample.types if sample.lengths(key) <= {0, 1} or sample.types[key] != "bytes"]
    free = [
        key for key in single if key not in (given.mask_key, given.label_key) and not mentions(key, key_names.OBJECT)
    ]
    free = sorted(free, key=lambda key: not mentions(key, _PICTURE_WORDS))
    free = list(islice((key for key in free if _may_be_pixels(sample, key) or key in _USUAL_KEYS), _MOST_CANDIDATES))
    image = _find_image(sample, free, given)
    free = [key for key in free if image and key != image.key]
    mask = _find_mask(sample, free, image, given.mask_key)
    free = [key for key in free if mask is None and mentions(key, key_names.TARGET)]
    target = next(filter(None, (_beside(sample, key, image) for key in free)), None)
    if image and mask and mask.depth_key == image.depth_key:
        mask = replace(mask, depth_key=None)
    taken = {field.key for field in (image, mask, target) if field}
    others = [key for key in sample.types if key not in taken]
    layout = Layout(
        name=_name(sample, image, mask),
        image=image,
        mask=mask,
        target=target,
        boxes=find_boxes(sample),
        filename_key=find_filename(sample, others),
        sampled=not sample.complete,
    )
    return with_label(layout, sample, given.label_key or find_label(sample, others))


def _name(sample: RecordSample, image: PixelField | None, mask: PixelField | None) -> str:
    if image and image.key == "image" and not mask and {"class", "target", "image_name", "id"} & {*sample.types}:
        return "Kaggle" if image.storage == "encoded" else "custom"
    keys = [key for key in _LAYOUT_NAMES if key in sample.types]
    if "image/class/label" in sample.types and "image/encoded" in keys and not mask:
        return "slim"  # ImageNet's records have boxes too
    return _LAYOUT_NAMES[keys[0]] if keys else "custom"


def _find_image(sample: RecordSample, keys: list[str], given: Overrides) -> PixelField | None:
    def unlikeliness(key: str) -> tuple[bool, bool, int]:
        other_role = mentions(key, key_names.MASK | key_names.TARGET)
        return other_role, not mentions(key, key_names.IMAGE), len(key)

    if given.image_key:
        return pictures.self_described(sample, given.image_key) or _bare_image(sample, given.image_key, given)
    keys = sorted(keys, key=unlikeliness)
    described = next(filter(None, (pictures.self_described(sample, key) for key in keys)), None)
    for key in keys:
        if described and unlikeliness(described.key)[:2] <= unlikeliness(key)[:2]:
            break
        if _may_be_pixels(sample, key):
            bare = pictures.bare_field(sample, key)
            if fitted := _shaped(sample, bare, given):
                return fitted
            if mentions(key, key_names.IMAGE) and bare.storage not in NUMBER_LISTS:
                field = _bare_image(sample, key, given)
                if field.likely_shapes or not mentions(key, {"x", "data", "input", "frame"}):
                    return field
    usual = [key for key in keys if key in _USUAL_KEYS]
    empty = [key for key in usual if sample.types[key] == "bytes" and not holds_names(sample, key)]
    return described or (pictures.blank_field(sample, empty[0], "encoded") if empty else None)


def _may_be_pixels(sample: RecordSample, key: str) -> bool:
    if sample.types[key] != "bytes":
        return max(sample.lengths(key)) >= 16
    values = sample.firsts(key)
    if max(map(len, values), default=0) < (4 if mentions(key, key_names.IMAGE | key_names.MASK) else _SMALLEST_PICTURE):
        return False
    return not all(is_text(value) and (len(value) < 256 or _is_prose(value[:65536])) for value in values)


def _is_prose(value: bytes) -> bool:
    """Flat pixels can all be letters too."""
    return value.count(b" ") > len(value) / 20 and b"e" in value and b"\0" not in value


def _shaped(sample: RecordSample, field: PixelField, given: Overrides) -> PixelField | None:
    sizes = given.sizes()
    if not sizes:
        return pictures.fit_stored_sizes(sample, field)
    everywhere = [(sizes[0], sizes[1])] * len(sample.having(field.key))
    return pictures.fit_sizes(sample, pictures.without_size_keys(field), everywhere, (*sizes, None)[2])


def _bare_image(sample: RecordSample, key: str, given: Overrides) -> PixelField:
    field = pictures.bare_field(sample, key)
    if fitted := _shaped(sample, field, given):
        return fitted
    guess = pictures.guessed(sample, field)
    if given.shape is not None:
        lengths = sorted({len(unwrap(example.all(key), field.storage)) for example in sample.having(key)})
        unit = "values" if field.storage in NUMBER_LISTS else "bytes"
        likely = f" Likely shapes: {shapes_text(guess.likely_shapes)}." if guess.likely_shapes else ""
        raise DataError(
            f"the shape {shapes_text([given.sizes()])} does not fit {printable(key)}, which has "
            f"{format_list(f'{length:,}' for length in lengths)} {unit}.{likely} Pass another --shape."
        )
    return guess


def shapes_text(shapes: Sequence[Sequence[int]]) -> str:
    """As --shape takes them."""
    return ", ".join("x".join(map(str, shape)) for shape in shapes)


def shape_advice(field: PixelField) -> str:
    likely = f"Likely shapes: {shapes_text(field.likely_shapes)}. " if field.likely_shapes else ""
    return f"{printable(field.key)} holds raw pixels, and no stored size fits them. {likely}Pass --shape HxWxC."


def _beside(sample: RecordSample, key: str, image: PixelField | None) -> PixelField | None:
    """The field of a second picture, which has the image's size unless it stores its own."""
    if described := pictures.self_described(sample, key):
        return described
    if not _may_be_pixels(sample, key):
        return None
    field = pictures.bare_field(sample, key)
    if fitted := pictures.fit_stored_sizes(sample, field):
        return fitted
    sizes = [picture_size(example, image) if image else None for example in sample.having(key)]
    fitted = pictures.fit_sizes(sample, pictures.without_size_keys(field), sizes)
    return (
        replace(fitted, size=None)
        if fitted and image and image.storage == "encoded" and not sample.complete
        else fitted
    )


def _find_mask(sample: RecordSample, keys: list[str], image: PixelField | None, named: str | None) -> PixelField | None:
    if named:
        return _beside(sample, named, image) or pictures.guessed(sample, pictures.bare_field(sample, named))
    for key in sorted(keys, key=lambda key: not mentions(key, key_names.MASK)):
        field = _beside(sample, key, image)
        if field and (mentions(key, key_names.MASK) or _looks_like_mask(sample, field, image)):
            return field
    for key in keys:  # of raw pixels whose image has no known shape either
        if image and not image.has_shape and mentions(key, ("mask", "msk")) and _may_be_pixels(sample, key):
            return replace(pictures.without_size_keys(pictures.bare_field(sample, key)), channels=1, depths=(1,))
    return None


def _looks_like_mask(sample: RecordSample, field: PixelField, image: PixelField | None) -> bool:
    """One channel, and few values in every picture."""
    from tfrec_cli.schema.pixels import read_pixels

    if field.depths != (1,) or "jpeg" in field.formats or field.dtype.startswith("float"):
        return False
    try:
        masks = [read_pixels(example, field, image) for example in sample.having(field.key)[:8]]
    except DataError:
        return False
    return all(len(set(mask.ravel()[:: 1 + mask.size // 10_000].tolist())) <= min(32, mask.size // 4) for mask in masks)
