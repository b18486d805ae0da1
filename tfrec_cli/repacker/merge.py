"""The manifest of a repacked set, from those of its sources."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_

from msgspec.structs import replace

from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.dataset.manifest import ImageSummary, Manifest, SizeRange, Split
from tfrec_cli.dataset.names import check_split_name
from tfrec_cli.errors import DataError
from tfrec_cli.text import format_list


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
    first, mapping = manifests[0], _merged_mapping(records)
    return replace(
        first,
        encoding=first.encoding if all(each.encoding == first.encoding for each in manifests) else "auto",
        mask_mapping=mapping,
        options=first.options | ({"shuffle": False} if len(manifests) > 1 else {}),
        ignore_value=next((each.ignore_value for each in manifests if each.ignore_value is not None), None),
        image=_pixels([each.image for each in manifests]),
        mask=_pixels([each.mask for each in manifests]),
        target=_pixels([each.target for each in manifests]),
        splits={},
        conversions=dict(sum((Counter(each.conversions) for each in manifests), Counter())),
        skipped=[skipped for each in manifests for skipped in each.skipped],
    )


def _merged_mapping(records: RecordSet) -> dict[str, int] | None:
    """Returns the id of each source value. Sets that store one value in two ways are refused."""
    mappings = {folder: _mapping(manifest) for folder, manifest in records.manifests.items() if manifest.mask}
    sources = {source for mapping in mappings.values() for source in mapping}
    merged = {}
    for source in sorted(sources, key=lambda text: (len(text), text)):
        ids = {}
        for folder, mapping in mappings.items():
            if threshold := records.manifests[folder].mask_threshold:
                ids[folder] = int(max(map(int, source.split(","))) >= threshold)
            elif source in mapping:
                ids[folder] = mapping[source]
        if len(set(ids.values())) > 1:
            ways = format_list(f"as {id_} in {folder}" for folder, id_ in ids.items())
            raise DataError(
                f"The mask value {source} is stored {ways}. "
                "Build one of them again, with the other's folder as --classes and the same --ignore."
            )
        merged[source] = min(ids.values())
    return merged if any(manifest.mask_mapping for manifest in records.manifests.values()) else None


def _mapping(manifest: Manifest) -> dict[str, int]:
    """Returns the ids of source values, also where the manifest lists none because all were kept."""
    if manifest.mask_mapping or manifest.mask_threshold:
        return manifest.mask_mapping or {}
    ignored = [] if manifest.ignore_value is None else [manifest.ignore_value]
    return {str(value): value for value in (*range(len(manifest.classes or ())), *ignored)}


def _size(sizes: Sequence[SizeRange | None]) -> SizeRange | None:
    known = [size for size in sizes if size]
    return reduce(or_, known) if known and len(known) == len(sizes) else None


def _pixels(parts: Sequence[ImageSummary | None]) -> ImageSummary | None:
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
