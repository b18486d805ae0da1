"""Extract's options."""

from dataclasses import dataclass

from tfrec_cli.dataset.options import Overrides, Selection
from tfrec_cli.options import flag


@dataclass(frozen=True, kw_only=True)
class ExtractOptions(Selection):
    skip_bad: bool = flag("Leave out records whose image cannot be read.")


EXTRACT_OPTIONS = ExtractOptions.declared() + Overrides.declared()
