"""Repack's options."""

from dataclasses import dataclass

from tfrec_cli.dataset.options import Selection
from tfrec_cli.options import flag, integer
from tfrec_cli.writer.options import Sharding


@dataclass(frozen=True, kw_only=True)
class RepackOptions(Selection):
    shuffle: bool = flag("Shuffle each split as a whole. Otherwise the order is kept.")
    seed: int = integer(0, "The seed of the shuffle.", 0, 2**32 - 1)
    salvage: bool = flag("Keep the intact records of damaged files.")
    overwrite: bool = flag("Replace the dataset in the output folder.")


REPACK_OPTIONS = RepackOptions.declared() + Sharding.declared()
