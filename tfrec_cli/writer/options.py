"""The options for writing shards, which build and repack share."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from tfrec_cli.errors import OptionError
from tfrec_cli.options import Options, check_int, choice, integer, option

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def _check_bytes(name: str, size: Any) -> int:
    if isinstance(size, str):
        found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([kmg]i?|)b?", size.strip().lower())
        if not found:
            raise OptionError(f"{name} must look like 200MB, not {size!r}")
        size = round(float(found[1]) * _UNITS[found[2]])
    return check_int(name, int(size) if isinstance(size, float) and size.is_integer() else size, 1, 2**50)


@dataclass(frozen=True, kw_only=True)
class Sharding(Options):
    shard_size: int = option("200MB", "Every shard stays under this.", "SIZE", _check_bytes)
    min_shards: int = integer(1, "Write at least N shards for each split.", high=99_999)
    compression: Literal["none", "gzip"] = choice("gzip helps raw pixels only.", "none", "gzip")
