"""tfrec.Augment: the options, with a call that applies them."""

import inspect
from collections.abc import Mapping
from typing import Any

from tfrec_cli.augment.options import AugmentOptions
from tfrec_cli.options import describe_options


class Augment(AugmentOptions):
    """Random changes, drawn anew for each sample. `Augment()` changes nothing.

    A mask, a target or boxes get the image's geometry, and never its colour, noise or blur.
    """

    @classmethod
    def standard(cls) -> "Augment":
        """Returns a mild recipe that suits most photos. `--aug` means this."""
        return cls(rotation=15, flip_left_right=True, shift=0.1, zoom=0.1, brightness=0.1, contrast=0.2, saturation=0.2)

    def __call__(
        self,
        image: Any,
        mask: Any = None,
        *,
        target: Any = None,
        boxes: Any = None,
        box_format: str = "yxyx",
        value_range: tuple[float, float] | None = None,
        seed: Any = None,
    ) -> Any:
        """Augments one sample, [H, W, C], or a batch, [N, H, W, C], eagerly or inside `Dataset.map`.

        Returns the image, or a tuple of all that was passed, each in its own dtype and range.
        `boxes` is {"boxes": [N, 4], "labels": [N]} as `load` gives it, and may stand in the place of the mask.
        `value_range` is the image's black and white, to which it is clipped. Brightness and noise are fractions of it,
        so they need it for floats far outside 0 to 1.
        `seed` is None, or a tensor of two integers that differs from sample to sample.
        """
        from tfrec_cli.augment.tensors import augment_tensors

        if isinstance(mask, Mapping):
            mask, boxes = None, mask
        pictures = {"image": image, "mask": mask, "target": target}
        return augment_tensors(self, pictures, boxes, box_format, value_range, seed)


Augment.__doc__ = f"{inspect.getdoc(Augment)}\n\n{describe_options(Augment.declared())}"
