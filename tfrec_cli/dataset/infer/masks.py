"""What the values of other people's masks mean: ids, palette indices or colours."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.dataset.infer.sample import RecordSample, placed_examples
from tfrec_cli.images import png
from tfrec_cli.images.header import BadImage, Header
from tfrec_cli.masks.values import MaskValues, count_values, unpack
from tfrec_cli.schema.pixels import as_colours, encoded_file, read_pixels, read_stored_mask
from tfrec_cli.schema.schema import Layout
from tfrec_cli.tfrecord.example import Example

_JUDGED = 32  # masks whose values show whether 255 means ignore
_MOST_COLOURS = 255
_SMALL_ID = 16  # a grey below this is too dark to be meant as a colour
_THE_WAY = "Run tfrec extract, and build from what it writes."


def with_mask_meaning(layout: Layout, sample: RecordSample, records: RecordSet) -> Layout:
    """Masks that are not plain grey are judged over all of `records`, so that every split gets the same ids."""
    field = layout.mask
    assert field
    examples = sample.having(field.key)
    masks = list(_readable(examples[:: 1 + len(examples) // _JUDGED], layout))
    if not masks:
        return layout
    values = {value for mask in masks for value in count_values(mask.values)}
    ids = replace(layout, mask=replace(field, channels=1), mask_colours=None, mask_is_coloured=False)
    if field.depths == (1,):
        return _with_ignore(ids, values)
    palettes = _palettes(layout, records)
    if palettes is not None and len(palettes) <= 1:
        colours = np.frombuffer(b"".join(palettes).ljust(768, b"\0"), np.uint8).reshape(-1, 3).tolist()
        plain = not palettes or all(colours[value] == [value] * 3 for value in values if value < len(colours))
        return _with_ignore(
            ids if plain else replace(ids, mask_colours=tuple((r, g, b) for r, g, b in colours)), values
        )
    return _by_colours(layout, ids, records)


def _palettes(layout: Layout, records: RecordSet) -> set[bytes] | None:
    """Returns the distinct palettes, from headers alone. None unless every mask is grey or a palette PNG."""
    assert layout.mask
    if layout.mask.storage != "encoded":
        return None
    palettes = set()
    for _, example in placed_examples(records):
        try:
            data, header = encoded_file(example, layout.mask)
        except BadImage:
            continue
        if header.palette and header.format == "png":
            palettes.add(png.palette(data).ljust(768, b"\0"))
        elif header.channels > 1:
            return None
        if len(palettes) > 1:
            break
    return palettes


def _by_colours(layout: Layout, ids: Layout, records: RecordSet) -> Layout:
    """Decodes every mask. Greys keep their values, one palette its indices, and other colours are numbered."""
    assert layout.mask
    found: set[int] = set()
    indices: dict[bytes | None, set[int]] = {}  # the values in use, by palette
    refusal = with_ids = None
    coloured = False
    for place, example in placed_examples(records):
        try:
            mask = read_stored_mask(example, layout)
            header = encoded_file(example, layout.mask)[1] if layout.mask.storage == "encoded" else None
        except BadImage:
            continue
        if header and _alpha_matters(example, layout, header, mask):
            refusal = refusal or f"In {place}, transparency is a part of the mask. {_THE_WAY}"
        values = count_values(mask.values)
        if header and header.channels == 1 and any(0 < value < _SMALL_ID for value in values):
            with_ids = with_ids or place
        indices.setdefault(None if mask.palette is None else mask.palette.tobytes(), set()).update(values)
        found.update(as_colours(mask._replace(values=np.array(list(values), np.uint32))).tolist())
        coloured |= mask.kind == "colour"
        if len(found) > _MOST_COLOURS and coloured:
            return layout
    if len(indices) == 1 and (packed := next(iter(indices))):
        palette, used = np.frombuffer(packed, np.uint32).tolist(), indices[packed]
        if any(palette.index(palette[index]) != index for index in used):
            refusal = f"Palette indices of {layout.mask.key} share a colour, and TensorFlow sees only that. {_THE_WAY}"
        colours = tuple(map(unpack, palette))
        return _with_ignore(replace(ids, mask_colours=colours, mask_is_coloured=True, refusal=refusal), used)
    colours = tuple(map(unpack, sorted(found)))
    if not coloured and indices.keys() == {None}:
        return _with_ignore(replace(ids, refusal=refusal), indices[None])
    if all(len(set(colour)) == 1 for colour in colours):
        greys = tuple((level, level, level) for level in range(256))  # palettes of greys that differ
        layout = replace(ids, mask_colours=greys, mask_is_coloured=True, refusal=refusal)
        return _with_ignore(layout, {colour[0] for colour in colours})
    if with_ids:
        refusal = f"Some masks hold colours, and {with_ids} holds class ids. Write them all one way."
    return replace(ids, mask_colours=colours, mask_is_coloured=True, refusal=refusal)


def _alpha_matters(example: Example, layout: Layout, header: Header, mask: MaskValues) -> bool:
    """Returns whether the mask differs from its colour channels, which are all that the reader looks at."""
    assert layout.mask
    if not header.alpha or header.palette:
        return False
    first = read_pixels(example, layout.mask)[..., 0]
    return not np.array_equal(first, mask.values >> 16 if mask.kind == "colour" else mask.values)


def _readable(examples: Iterable[Example], layout: Layout) -> Iterator[MaskValues]:
    for example in examples:
        try:
            yield read_stored_mask(example, layout)
        except BadImage:
            continue


def _with_ignore(layout: Layout, values: set[int]) -> Layout:
    """255 means "ignore" beside small ids. Beside 0 alone, or display greys, it is a class."""
    if 65535 in values and values - {0, 65535}:
        return replace(layout, ignore_value=65535)
    others = values - {0, 255}
    by_values = 255 in values and others and min(others) < 32 and max(others) < 200
    by_classes = layout.classes is not None and 2 < len(layout.classes) <= 255 and 255 in values
    return replace(layout, ignore_value=255) if by_values or by_classes else layout
