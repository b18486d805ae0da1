"""A record's pictures as arrays, without TensorFlow. What cannot be read raises BadImage."""

import numpy as np

from tfrec_cli.images.decode import decode
from tfrec_cli.images.header import Array, BadImage, Header, Size
from tfrec_cli.images.probe import probe
from tfrec_cli.masks.values import MaskValues, pack, read_mask_file, runs
from tfrec_cli.schema.headers import picture_size
from tfrec_cli.schema.schema import Layout, PixelField
from tfrec_cli.schema.storage import fitting_depth, parse_tensor, stored_size, unwrap
from tfrec_cli.tfrecord.example import Example


def encoded_file(example: Example, field: PixelField) -> tuple[bytes, Header]:
    data = example.first(field.key)
    if not isinstance(data, bytes) or not data:
        raise BadImage(f"{field.key} is missing or empty")
    return data, probe(data)


def read_pixels(
    example: Example, field: PixelField, image: PixelField | None = None, at_least: Size | None = None
) -> Array:
    """[height, width, channels], unturned as in TensorFlow. `image` lends its size to a raw mask."""
    if field.storage == "encoded":
        data, header = encoded_file(example, field)
        return decode(data, header._replace(orientation=1), at_least)
    values = unwrap(example.all(field.key), field.storage)
    if field.storage == "tensor" and isinstance(values, bytes) and (tensor := parse_tensor(values)):
        return np.frombuffer(tensor[2], tensor[1]).reshape(tensor[0])
    size = stored_size(example, field) or (picture_size(example, image) if image else None)
    if size is None:
        raise BadImage(f"the shape of {field.key} is not known; pass --shape")
    depth = fitting_depth(len(values), size, field)
    if depth is None or field.storage == "tensor":
        raise BadImage(f"the length of {field.key}, {len(values):,}, does not fit {size[0]}×{size[1]}")
    if isinstance(values, bytes):
        flat = np.frombuffer(values, field.dtype)
    else:
        flat = np.array(values)
        if flat.dtype.kind not in "if" or not np.array_equal(flat.astype(field.dtype), flat, equal_nan=True):
            raise BadImage(f"{field.key} has values that are not {field.dtype}")
        flat = flat.astype(field.dtype)
    return flat.reshape(depth, *size).transpose(1, 2, 0) if field.planar else flat.reshape(*size, depth)


def read_stored_mask(example: Example, layout: Layout) -> MaskValues:
    """A mask's scalars, palette indices or colours."""
    assert layout.mask
    if layout.mask.storage == "encoded":
        data, header = encoded_file(example, layout.mask)
        return read_mask_file(data, header._replace(orientation=1))
    pixels = read_pixels(example, layout.mask, layout.image)
    if (pixels != pixels[..., :1]).any():
        if pixels.dtype != np.uint8 or pixels.shape[2] != 3:
            raise BadImage(f"{layout.mask.key} has {pixels.shape[2]} bands that differ, so it holds no class ids")
        return MaskValues("colour", pack(pixels))
    values = pixels[..., 0]
    if values.dtype.kind == "f" and not (np.abs(values) < 2**31).all():
        raise BadImage(f"{layout.mask.key} has values that cannot be class ids")
    if values.dtype.kind == "f" and (values != np.floor(values)).any():
        raise BadImage(f"{layout.mask.key} has fractional values, which cannot be class ids")
    return MaskValues("scalar", values if values.dtype.kind in "ui" else values.astype(np.int32))


def as_colours(mask: MaskValues) -> Array:
    """Packed as 0xRRGGBB."""
    if mask.palette is not None:
        return mask.palette[mask.values]
    return mask.values if mask.kind == "colour" else mask.values.astype(np.uint32) * 0x010101


def read_mask(example: Example, layout: Layout) -> Array:
    """Class ids, [height, width]."""
    mask = read_stored_mask(example, layout)
    if not layout.mask_is_coloured or layout.mask_colours is None:
        if mask.kind == "colour":
            raise BadImage("the mask has colours that stand for no class")
        return mask.values
    table = pack(np.array(layout.mask_colours, np.uint8))
    if mask.palette is not None and np.array_equal(mask.palette[: len(table)], table):
        return mask.values
    colours, _, lengths = runs(as_colours(mask))
    known, first_places = np.unique(table, return_index=True)
    places = np.searchsorted(known, colours).clip(max=len(known) - 1)
    if (known[places] != colours).any():
        raise BadImage("the mask has colours that stand for no class")
    return np.repeat(first_places[places].astype(np.uint8), lengths).reshape(mask.values.shape)
