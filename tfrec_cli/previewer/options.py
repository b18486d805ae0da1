"""Preview's options."""

import math
from dataclasses import dataclass

from tfrec_cli.augment.options import AugmentOptions
from tfrec_cli.dataset.options import Selection
from tfrec_cli.errors import OptionError
from tfrec_cli.options import integer, option
from tfrec_cli.reader.options import Output

MOST_CELLS = 2000
_DEFAULT_VARIANTS = 4


@dataclass(frozen=True, kw_only=True)
class PreviewOptions(Selection):
    count: int = integer(16, "How many samples to show.")
    variants: int | None = integer(None, f"Augmented forms beside each sample.  [default: {_DEFAULT_VARIANTS}]")
    only_class: str | int | None = option(None, "Show only samples that have this class, by name or id.", "NAME")
    seed: int = integer(0, "Chooses the samples and their variants.", low=-math.inf)

    def variants_of(self, augment: AugmentOptions | None) -> int:
        if augment is None and self.variants:
            raise OptionError("variants needs an augmentation: pass augment (--aug, or an option such as --rotation)")
        variants = 0 if augment is None else self.variants or _DEFAULT_VARIANTS
        if self.count * (1 + variants) > MOST_CELLS:
            raise OptionError(f"a preview holds {MOST_CELLS:,} pictures at most. Lower count or variants.")
        return variants


PREVIEW_OPTIONS = PreviewOptions.declared() + Output.declared("size", "value_range")
