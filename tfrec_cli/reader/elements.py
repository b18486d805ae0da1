"""Takes the elements of anyone's tf.data.Dataset apart into samples of numpy arrays."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tfrec_cli.augment.xla import Tensor
from tfrec_cli.errors import OptionError
from tfrec_cli.images.header import Array

_MOST_BANDS = 16  # a last axis that is longer is the width in a batch of grey images

Part = Array | Mapping[str, Array]  # a tensor, or boxes with their labels


def read_samples(dataset: Any) -> Iterator[list[Part]]:
    """Yields each sample's parts, the image first, from single samples or from batches."""
    for element in dataset:
        parts = list(_parts(element))
        ranks = [0 if isinstance(part, Mapping) or part.dtype == tf.string else part.shape.rank for part in parts]
        places = [place for wanted in ((3, 4), (2,)) for place, rank in enumerate(ranks) if rank in wanted]
        if not places:
            raise OptionError(f"this needs a dataset of images, or of (image, answer), not of {dataset.element_spec}")
        image = parts.pop(places[0])
        is_batch = image.shape.rank == 4 or (image.shape.rank == 3 and (image.shape[2] or np.inf) > _MOST_BANDS)
        for row in range(image.shape[0]) if is_batch else [None]:
            yield tf.nest.map_structure(partial(_as_array, row), [image, *parts])


def _parts(element: Any) -> Iterator[Any]:
    if isinstance(element, Mapping) and tf.is_tensor(element.get("boxes")):
        objects = {name: element[name] for name in ("boxes", "labels") if name in element}
        yield from _parts({name: each for name, each in element.items() if name not in objects})
        yield objects
    elif isinstance(element, Mapping):
        yield from _parts([element[name] for name in sorted(element, key=lambda name: name not in ("image", "images"))])
    elif isinstance(element, tuple | list):
        for each in element:
            yield from _parts(each)
    elif element is not None:
        yield tf.sparse.to_dense(element) if isinstance(element, tf.SparseTensor) else element


def _as_array(row: int | None, tensor: Tensor) -> Array:
    tensor = tensor if row is None or tensor.shape.rank == 0 else tensor[row]
    tensor = tensor.to_tensor() if isinstance(tensor, tf.RaggedTensor) else tensor
    return np.asarray(tf.cast(tensor, tf.float32) if tensor.dtype.is_floating else tensor)
