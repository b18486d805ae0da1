"""What the values of other people's masks mean: ids, palette indices or colours."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tfrec_cli.images.header import BadImage
from tfrec_cli.images.masks import Mask, count_values, unpack
from tfrec_cli.inspector.detect.sample import Sample, every_example
from tfrec_cli.inspector.pixels import as_colours, read_stored_mask
from tfrec_cli.records.example import Example
from tfrec_cli.records.files import RecordSet
from tfrec_cli.records.layout import Layout

_JUDGED = 32
_MOST_COLOURS = 255
_IGNORE = 255


def with_mask_meaning(layout: Layout, sample: Sample, records: RecordSet) -> Layout:
    """Colours are numbered over all of `records`, so that every split gets the same ids."""
    assert layout.mask
    examples = sample.having(layout.mask.key)
    masks = list(_readable(examples[:: 1 + len(examples) // _JUDGED], layout))
    if not masks:
        return layout
    values = {value for mask in masks for value in count_values(mask.values)}
    ids = replace(layout, mask=replace(layout.mask, channels=1))
    palette = masks[0].palette
    if palette is not None and all(np.array_equal(mask.palette, palette) for mask in masks):  # type: ignore[arg-type]
        if all(palette[value] == value * 0x010101 for value in values):
            return _with_ignore(ids, values)
        colours = tuple(map(unpack, palette.tolist()))
        return _with_ignore(replace(ids, mask_colours=colours, mask_is_coloured=True), values)
    # RGB masks that are all black so far may yet have colours.
    if all(mask.kind == "scalar" for mask in masks) and (layout.mask.depths == (1,) or len(values) > 1):
        return _with_ignore(ids, values)
    found: set[int] = set()
    for mask in _readable(every_example(records), layout):
        found.update(count_values(as_colours(mask)))
        if len(found) > _MOST_COLOURS:
            return layout
    colours = tuple(map(unpack, sorted(found)))
    if all(len(set(colour)) == 1 for colour in colours):
        return _with_ignore(ids, {colour[0] for colour in colours})
    return replace(ids, mask_colours=colours, mask_is_coloured=True)


def _readable(examples: Iterable[Example], layout: Layout) -> Iterator[Mask]:
    for example in examples:
        try:
            yield read_stored_mask(example, layout)
        except BadImage:
            continue


def _with_ignore(layout: Layout, values: set[int]) -> Layout:
    """255 means "ignore" beside small ids. Beside 0 alone, or display greys, it is a class."""
    others = values - {0, _IGNORE}
    by_values = _IGNORE in values and others and min(others) < 32 and max(others) < 200
    by_classes = layout.classes is not None and 2 < len(layout.classes) <= _IGNORE and _IGNORE in values
    return replace(layout, ignore_value=_IGNORE) if by_values or by_classes else layout
