"""Detects which keys of other people's records are the image, the mask, the label and the boxes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from math import isqrt

from tfrec_cli.dataset.infer import key_names, pictures
from tfrec_cli.dataset.infer.key_names import mentions
from tfrec_cli.dataset.infer.labels import describe_label, find_boxes, find_filename, find_label, holds_names, is_text
from tfrec_cli.dataset.infer.sample import RecordSample
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.schema.feature import Text
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema
from tfrec_cli.schema.storage import NUMBER_LISTS, unwrap
from tfrec_cli.spelling import spell, spell_call
from tfrec_cli.text import format_list, plural, printable

_SMALLEST_PICTURE = 48  # bytes; shorter values are hashes, ids and the like
_SMALLEST_NAMED_PICTURE = 4  # bytes, under a key that suggests an image or a mask
_MIN_PIXEL_NUMBERS = 16  # a shorter list of numbers is not a picture
_SHORT_TEXT = 256  # bytes; longer text may be pixels unless it looks like prose
_BYTES_PER_SPACE = 20  # prose has spaces more often than this
_MASK_VALUES = 32  # a picture with more distinct values does not look like a mask
_MOST_CANDIDATES = 32  # keys that are tried as pictures
_USUAL_KEYS = ("image/encoded", "image", "image_raw")
_PICTURE_WORDS = key_names.IMAGE | key_names.MASK | key_names.TARGET


def check_keys(given: Overrides, sample: RecordSample) -> None:
    images = [("image", key) for key in image_keys(given, sample)]
    for role, key in (*images, ("mask", given.mask_key), ("label", given.label_key)):
        if key is None or key in sample.types or not sample.examples:
            continue
        if steps := next((example.lists[key] for example in sample.examples if key in example.lists), None):
            raise DataError(
                f"The {role} key {printable(repr(key))} is a feature list of a SequenceExample, with "
                f"{plural(len(steps), 'step')} in one record. tfrec reads only features that lie in the context. "
                f"Run {spell_call('inspect', 'code')} without that key for a script that parses the lists, save what "
                "it gives as image files, and run tfrec build on those."
            )
        raise OptionError(
            f"the {role} key {printable(repr(key))} is not in the records. "
            f"They have: {format_list(sample.types, 30) or 'no features'}"
        )


def image_keys(given: Overrides, sample: RecordSample) -> list[str]:
    if given.image_key is None:
        return []
    return [given.image_key] if given.image_key in sample.types else [key.strip() for key in given.image_key.split(",")]


def infer_schema(sample: RecordSample, given: Overrides) -> Schema:
    """Returns the keys and their storage. Class names and the meaning of mask values are found elsewhere."""
    check_keys(given, sample)
    if not sample.examples:
        return Schema({}, "unknown")
    single = [key for key in sample.types if sample.lengths(key) <= {0, 1} or sample.types[key] != "bytes"]
    free = [
        key for key in single if key not in (given.mask_key, given.label_key) and not mentions(key, key_names.OBJECT)
    ]
    free = sorted(free, key=lambda key: not mentions(key, _PICTURE_WORDS))
    free = list(islice((key for key in free if _may_be_pixels(sample, key) or key in _USUAL_KEYS), _MOST_CANDIDATES))
    image = _find_image(sample, free, given)
    free = [key for key in free if image and key not in (image.key, *image.bands)]
    mask = _find_mask(sample, free, image, given.mask_key)
    free = [key for key in free if mask is None and mentions(key, key_names.TARGET)]
    target = next(filter(None, (picture_beside(sample, key, image) for key in free)), None)
    if image and mask and mask.depth_key == image.depth_key:
        mask = replace(mask, depth_key=None)
    taken = {feature.key for feature in (image, mask, target) if feature}
    others = [key for key in sample.types if key not in taken]
    filename = find_filename(sample, others)
    return Schema({}, exact=sample.complete).with_features(
        image=image,
        mask=Mask.of(mask) if mask else None,
        target=target,
        label=describe_label(sample, given.label_key or find_label(sample, others)),
        boxes=find_boxes(sample),
        filename=Text(key=filename) if filename else None,
    )


def _find_image(sample: RecordSample, keys: list[str], given: Overrides) -> Image | None:
    def unlikeliness(key: str) -> tuple[bool, bool, int]:
        other_role = mentions(key, key_names.MASK | key_names.TARGET)
        return other_role, not mentions(key, key_names.IMAGE), len(key)

    if len(bands := image_keys(given, sample)) > 1:
        return _of_bands(sample, bands, given)
    if given.image_key:
        return pictures.self_described(sample, given.image_key) or _bare_image(sample, given.image_key, given)
    keys = sorted(keys, key=unlikeliness)
    described = next(filter(None, (pictures.self_described(sample, key) for key in keys)), None)
    for key in keys:
        if described and unlikeliness(described.key)[:2] <= unlikeliness(key)[:2]:
            break
        if _may_be_pixels(sample, key):
            bare = pictures.bare_feature(sample, key)
            if fitted := _shaped(sample, bare, given):
                return fitted
            if mentions(key, key_names.IMAGE) and bare.storage not in NUMBER_LISTS:
                feature = _bare_image(sample, key, given)
                if feature.likely_shapes or not mentions(key, {"x", "data", "input", "frame"}):
                    return feature
    usual = [key for key in keys if key in _USUAL_KEYS]
    empty = [key for key in usual if sample.types[key] == "bytes" and not holds_names(sample, key)]
    return described or (pictures.blank_feature(sample, empty[0], "encoded") if empty else None)


def _of_bands(sample: RecordSample, keys: list[str], given: Overrides) -> Image:
    """Bands of bare pixels that store no size are taken to be square, as Earth Engine's patches are."""
    shape = given.shape and (*given.shape[:2], 1)
    first = pictures.bare_feature(sample, keys[0])
    lengths = sample.lengths(keys[0]) if first.storage in NUMBER_LISTS else set()
    if not (shape or first.has_shape) and len(lengths) == 1 and isqrt(max(lengths)) ** 2 == max(lengths):
        shape = isqrt(max(lengths)), isqrt(max(lengths)), 1
    bands = [pictures.self_described(sample, key) or _bare_image(sample, key, Overrides(shape=shape)) for key in keys]
    if odd := [
        band for band in bands if (band.storage, band.dtype, band.depths) != (bands[0].storage, bands[0].dtype, (1,))
    ]:
        raise DataError(
            f"Bands must each have one channel and be stored alike, and {printable(odd[0].key)} is not. "
            f"Name other keys, or pass {spell('shape', 'HxW')}."
        )
    guess = ((shape[0], shape[1], len(keys)),) if shape and not given.shape else ()
    return replace(bands[0], bands=tuple(keys), channels=len(keys), likely_shapes=guess)


def _may_be_pixels(sample: RecordSample, key: str) -> bool:
    if sample.types[key] != "bytes":
        return max(sample.lengths(key)) >= _MIN_PIXEL_NUMBERS
    values = sample.firsts(key)
    smallest = _SMALLEST_NAMED_PICTURE if mentions(key, key_names.IMAGE | key_names.MASK) else _SMALLEST_PICTURE
    if max(map(len, values), default=0) < smallest:
        return False
    return not all(is_text(value) and (len(value) < _SHORT_TEXT or _is_prose(value[:65536])) for value in values)


def _is_prose(value: bytes) -> bool:
    """Returns whether `value` looks like prose. Flat pixels can consist of letters too."""
    return value.count(b" ") > len(value) / _BYTES_PER_SPACE and b"e" in value and b"\0" not in value


def _shaped(sample: RecordSample, feature: Image, given: Overrides) -> Image | None:
    if given.shape is None:
        return pictures.fit_stored_sizes(sample, feature)
    everywhere = [(given.shape[0], given.shape[1])] * len(sample.having(feature.key))
    return pictures.fit_sizes(sample, pictures.without_size_keys(feature), everywhere, (*given.shape, None)[2])


def _bare_image(sample: RecordSample, key: str, given: Overrides) -> Image:
    feature = pictures.bare_feature(sample, key)
    if fitted := _shaped(sample, feature, given):
        return fitted
    guess = pictures.guessed(sample, feature)
    if given.shape is not None:
        lengths = sorted({len(unwrap(example.all(key), feature.storage)) for example in sample.having(key)})
        unit = "values" if feature.storage in NUMBER_LISTS else "bytes"
        likely = f" Likely shapes: {shapes_text(guess.likely_shapes)}." if guess.likely_shapes else ""
        raise DataError(
            f"the shape {shapes_text([given.shape])} does not fit {printable(key)}, which has "
            f"{format_list(f'{length:,}' for length in lengths)} {unit}.{likely} Pass another {spell('shape')}."
        )
    return guess


def shapes_text(shapes: Sequence[Sequence[int]]) -> str:
    """Formats shapes as --shape takes them."""
    return ", ".join("x".join(map(str, shape)) for shape in shapes)


def shape_advice(feature: Image) -> str:
    likely = f"Likely shapes: {shapes_text(feature.likely_shapes)}. " if feature.likely_shapes else ""
    return (
        f"{printable(feature.key)} holds raw pixels, and no stored size fits them. {likely}Pass "
        f"{spell('shape', 'HxWxC')}."
    )


def picture_beside(sample: RecordSample, key: str, image: Image | None) -> Image | None:
    """Returns the feature of a second picture, which has the image's size unless it stores its own."""
    if described := pictures.self_described(sample, key):
        return described
    if not _may_be_pixels(sample, key):
        return None
    feature = pictures.bare_feature(sample, key)
    if fitted := pictures.fit_stored_sizes(sample, feature):
        return fitted
    sizes = [image.size_in(example) if image else None for example in sample.having(key)]
    fitted = pictures.fit_sizes(sample, pictures.without_size_keys(feature), sizes)
    varies = image and image.storage == "encoded" and not sample.complete
    return fitted and replace(fitted, size=None if varies else fitted.size, size_from=image)


def _find_mask(sample: RecordSample, keys: list[str], image: Image | None, named: str | None) -> Image | None:
    if named:
        return picture_beside(sample, named, image) or pictures.guessed(sample, pictures.bare_feature(sample, named))
    for key in sorted(keys, key=lambda key: not mentions(key, key_names.MASK)):
        feature = picture_beside(sample, key, image)
        if feature and (mentions(key, key_names.MASK) or holds_masks(sample, feature)):
            return feature
    for key in keys:  # of raw pixels whose image has no known shape either
        if image and not image.has_shape and mentions(key, ("mask", "msk")) and _may_be_pixels(sample, key):
            return replace(pictures.without_size_keys(pictures.bare_feature(sample, key)), channels=1, depths=(1,))
    return None


def holds_masks(sample: RecordSample, feature: Image, floats: bool = False) -> bool:
    """Returns whether the feature has one channel, and few values in every picture."""
    if feature.depths != (1,) or "jpeg" in feature.formats or ("float" in feature.dtype and not floats):
        return False
    try:
        masks = [feature.pixels(example) for example in sample.having(feature.key)[:8]]
    except DataError:
        return False
    return all(len(set(m.ravel()[:: 1 + m.size // 10_000].tolist())) <= min(_MASK_VALUES, m.size // 4) for m in masks)
