"""Preview's options."""

import math
from dataclasses import dataclass

from tfrec_cli.augment.options import AugmentOptions
from tfrec_cli.dataset.options import Selection
from tfrec_cli.errors import OptionError
from tfrec_cli.options import Options, choice, integer, option
from tfrec_cli.reader.options import Output
from tfrec_cli.spelling import option_name

MOST_CELLS = 2000
_DEFAULT_VARIANTS = 4


@dataclass(frozen=True, kw_only=True)
class SheetOptions(Options):
    count: int | None = integer(None, "How many samples to show.  [default: what fits one screen]")
    cell: int | None = integer(None, "Each picture's longer side, in pixels.  [default: 64 to 224]", 16, 8192)
    masks_as: str = choice(
        "Tint the classes, draw only their edges, or show the mask by itself.", "overlay", "outline", "beside"
    )


@dataclass(frozen=True, kw_only=True)
class PickOptions(Selection):
    variants: int | None = integer(None, f"Augmented forms beside each sample.  [default: {_DEFAULT_VARIANTS}]")
    only_class: str | int | None = option(None, "Show only samples that have this class, by name or id.", "NAME")
    seed: int = integer(0, "Chooses the samples and their variants.", low=-math.inf)

    def variants_of(self, augment: AugmentOptions | None) -> int:
        if augment is None and self.variants:
            raise OptionError(f"{option_name('variants')} needs an augmentation")
        return 0 if augment is None else self.variants or _DEFAULT_VARIANTS


PREVIEW_OPTIONS = SheetOptions.declared() + PickOptions.declared() + Output.declared("size", "value_range")
