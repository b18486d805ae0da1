"""The layout of tfrec's own records where their manifest is lost. They store all that it takes."""

from functools import reduce
from operator import or_

from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.dataset.infer.sample import RecordSample, every_example, take_sample
from tfrec_cli.dataset.keys import KEYS, PixelKeys, are_default_keys
from tfrec_cli.dataset.manifest import SizeRange
from tfrec_cli.images.header import BadImage
from tfrec_cli.schema.schema import Layout, PixelField
from tfrec_cli.schema.storage import ITEM_BYTES
from tfrec_cli.tfrecord.example import Example, as_text

_KEYS = KEYS["default"]


def own_layout(sample: RecordSample, everything: RecordSet) -> Layout | None:
    """Returns None for other people's records. All splits count, since one may hold only grey files."""
    if not sample.examples or not all(are_default_keys(example.features) for example in sample.examples):
        return None
    examples = sample.examples + take_sample(everything).examples
    mask_keys = _KEYS.mask._replace(height=_KEYS.image.height, width=_KEYS.image.width)
    image, mask, target = (keys and _field(examples, keys) for keys in (_KEYS.image, mask_keys, _KEYS.target))
    multilabel = _KEYS.labels in sample.types
    labelled = any(example.first(_KEYS.label) != -1 for example in sample.examples)
    if image is None:
        return None
    return Layout(
        name="tfrec",
        image=image,
        mask=mask,
        target=target,
        label_key=_KEYS.labels if multilabel else _KEYS.label if labelled else None,
        multilabel=multilabel,
        filename_key=_KEYS.filename,
        sampled=True,
    )


def _field(examples: list[Example], keys: PixelKeys) -> PixelField | None:
    examples = [example for example in examples if example.all(keys.data)]
    formats, dtypes = ({as_text(example.first(key)) for example in examples} for key in (keys.format, keys.dtype))
    shapes = {(each.first(keys.height), each.first(keys.width), each.first(keys.depth) or 1) for each in examples}
    known = formats <= {"jpeg", "png", "raw"} and len(dtypes) == 1 and dtypes <= ITEM_BYTES.keys()
    if not known or not all(isinstance(side, int) for shape in shapes for side in shape):
        return None
    depths = tuple(sorted({depth for _, _, depth in shapes}))
    return PixelField(
        key=keys.data,
        storage="raw" if "raw" in formats else "encoded",
        dtype=dtypes.pop(),
        channels=depths[-1],
        depths=depths,
        formats=tuple(sorted(formats - {"raw"})),
        size=reduce(or_, (SizeRange(height, height, width, width) for height, width, _ in shapes)),
        height_key=keys.height,
        width_key=keys.width,
        depth_key=keys.depth,
    )


def own_ignore_value(layout: Layout, records: RecordSet) -> int | None:
    """Returns the largest value of the masks' type if any mask has it: a build stores no class there."""
    if layout.mask is None:
        return None
    from tfrec_cli.schema.pixels import read_mask

    top: int = 256 ** ITEM_BYTES[layout.mask.dtype] - 1
    for example in every_example(records):
        try:
            if read_mask(example, layout).max() == top:
                return top
        except BadImage:
            continue
    return None
