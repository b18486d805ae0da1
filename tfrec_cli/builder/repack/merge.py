"""The manifest of a repacked set, from those of its sources."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_

from msgspec.structs import replace

from tfrec_cli.errors import DataError
from tfrec_cli.records.files import RecordSet
from tfrec_cli.records.manifest import Manifest, Pixels, SizeRange, Split
from tfrec_cli.records.names import check_split_name
from tfrec_cli.text import some


def split_name(name: str) -> str:
    """A foreign split's name as shard names allow it."""
    name = re.sub(r"[^a-z0-9_]", "_", name.lower())[:58]
    return f"split_{name}" if check_split_name(name) else name


def source_splits(records: RecordSet, name: str) -> list[Split]:
    return [manifest.splits[name] for manifest in records.manifests.values() if name in manifest.splits]


def stored_tally(parts: Sequence[Split]) -> Counter[int]:
    """Records per class, or pixels per mask value."""
    tally: Counter[int] = Counter()
    for part in parts:
        tally.update(part.mask_pixels or dict(enumerate(part.class_counts or ())))
    return tally


def merged_split(parts: Sequence[Split], tally: Counter[int]) -> Split:
    """Without its shards, which publishing adds."""
    class_counts = next((part.class_counts for part in parts if part.class_counts is not None), None)
    has_masks = any(part.mask_pixels is not None for part in parts)
    return Split(
        records=0,
        bytes=0,
        shards=[],
        image_size=_size([part.image_size for part in parts]),
        target_size=_size([part.target_size for part in parts]),
        class_counts=None if class_counts is None else [tally[number] for number in range(len(class_counts))],
        mask_pixels=dict(sorted(tally.items())) if has_masks else None,
    )


def merged_manifest(records: RecordSet) -> Manifest:
    """Of built datasets that store their records alike. It has no splits yet."""
    manifests = list(records.manifests.values())
    mapping: dict[str, int] = {}
    for manifest in manifests:
        for source, number in (manifest.mask_mapping or {}).items():
            if mapping.setdefault(source, number) != number:
                raise DataError(
                    f"{some(records.manifests)} give the mask value {source} different ids. "
                    "Build one of them again, with the other's folder as --classes."
                )
    first = manifests[0]
    return replace(
        first,
        encoding=first.encoding if all(each.encoding == first.encoding for each in manifests) else "auto",
        mask_mapping=mapping or None,
        ignore_value=next((each.ignore_value for each in manifests if each.ignore_value is not None), None),
        image=_pixels([each.image for each in manifests]),
        mask=_pixels([each.mask for each in manifests]),
        target=_pixels([each.target for each in manifests]),
        splits={},
        conversions=dict(sum((Counter(each.conversions) for each in manifests), Counter())),
        skipped=[skipped for each in manifests for skipped in each.skipped],
    )


def _size(sizes: Sequence[SizeRange | None]) -> SizeRange | None:
    known = [size for size in sizes if size]
    return reduce(or_, known) if known and len(known) == len(sizes) else None


def _pixels(parts: Sequence[Pixels | None]) -> Pixels | None:
    known = [part for part in parts if part]
    if not known:
        return None
    return replace(
        known[0],
        channels=max(part.channels for part in known),
        formats=sorted({name for part in known for name in part.formats}),
        depths=sorted({depth for part in known for depth in part.depths}),
        size=reduce(or_, (part.size for part in known)),
    )
