"""repack: the same payloads in new shards, merged, reshuffled, recompressed or rescued."""

import random
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from msgspec.structs import replace

from tfrec_cli import checks, fs
from tfrec_cli.builder.options import Ordering, Sharding
from tfrec_cli.dataset.files import Paths, RecordSet, find_records
from tfrec_cli.dataset.infer.classes import shared_class_table
from tfrec_cli.dataset.manifest import Manifest, Skipped, find_manifest
from tfrec_cli.dataset.names import STAGING_NAME
from tfrec_cli.dataset.open import built_layout
from tfrec_cli.errors import DataError
from tfrec_cli.progress import Progress, no_progress
from tfrec_cli.repacker import merge
from tfrec_cli.schema.schema import Layout
from tfrec_cli.text import format_list
from tfrec_cli.tfrecord.columns import to_columns
from tfrec_cli.tfrecord.example import parse_example
from tfrec_cli.tfrecord.scan import Damage
from tfrec_cli.workers import Workers, local_workers
from tfrec_cli.writer.commit import Stage, fingerprint, staging
from tfrec_cli.writer.recut import SplitStats, count_chunks, cut_stream, measure_split
from tfrec_cli.writer.shards import EncodedBatch, StagedChunk, write_chunks
from tfrec_cli.writer.shuffle import Payloads, shuffled


@dataclass(frozen=True)
class RepackReport:
    out: str
    manifest: Manifest
    damage: list[Damage]  # what `salvage` passed over
    lost_records: int
    lost_is_exact: bool  # without a manifest, a damaged stretch may have held more than one record

    @property
    def records(self) -> int:
        return self.manifest.records

    def to_dict(self) -> dict[str, Any]:
        """As `repack --json` prints it."""
        splits = {
            name: {"records": split.records, "bytes": split.bytes, "shards": len(split.shards)}
            for name, split in self.manifest.splits.items()
        }
        losses = {"lost_records": self.lost_records, "lost_is_exact": self.lost_is_exact}
        return {
            "out": self.out,
            "records": self.records,
            "splits": splits,
            **losses,
            "damage": list(map(asdict, self.damage)),
        }


def repack(
    paths: Paths,
    out: fs.PathLike = "repacked",
    *,
    split: str | None = None,
    shard_size: int | str = "200MB",
    min_shards: int = 1,
    compression: str = "none",
    shuffle: bool = False,
    seed: int = 0,
    salvage: bool = False,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> RepackReport:
    """Writes the records of `paths` as one dataset, split by split, with every payload unchanged.

    Damage is an error unless `salvage`, which keeps the intact records and reports the rest.
    """
    sharding = Sharding(shard_size=shard_size, min_shards=min_shards, compression=compression)  # type: ignore[arg-type]
    ordering = Ordering(shuffle=shuffle, seed=seed)
    out = fs.as_path(out)
    for name, value in (("salvage", salvage), ("overwrite", overwrite)):
        checks.flag(name, value)
    # An unfinished output may lie inside a source. A dataset that would be replaced is never passed over.
    unfinished = fs.exists(fs.join(out, STAGING_NAME)) and not (overwrite and find_manifest(out))
    records = find_records(paths, skip=out if unfinished else None).select(split)
    if not salvage:
        records.check_whole()
    layout = built_layout(records)
    if layout:
        draft = merge.merged_manifest(records)
    else:
        draft = Manifest(task="records", layout="foreign", classes=shared_class_table(records), splits={})
    inputs = [file.path for file in records.files + records.missing]
    with staging(out, overwrite=overwrite, inputs=inputs) as stage:
        with progress("Checking", records.bytes, "B") as advance:
            split_stats = {
                name: measure_split(records.select(name).files, sharding, salvage, advance) for name in records.splits
            }
        damage = records.missing_damage() + [each for stats in split_stats.values() for each in stats.damage]
        if not any(stats.records for stats in split_stats.values()):
            cause = f" {damage[0]}" if damage else ""
            raise DataError(f"There is no intact record in {format_list(inputs, 3)}.{cause} Nothing was written.")
        draft = replace(
            draft,
            compression=sharding.compression,
            skipped=draft.skipped + [_skipped(each) for each in damage],
            options=draft.options | asdict(sharding) | ({"shuffle": True, "seed": ordering.seed} if shuffle else {}),
        )
        contents = [(name, stats.counts, stats.bytes, stats.digest) for name, stats in split_stats.items()]
        manifest = stage.begin(fingerprint("repack", draft.to_json(), ordering, contents))
        if manifest is None:
            manifest = _write(stage, draft, records, layout, split_stats, sharding, ordering, progress)
    return RepackReport(out, manifest, damage, *_losses(records, list(split_stats.values())))


def _skipped(damage: Damage) -> Skipped:
    where = "" if damage.record is None else f"record {damage.record}: "
    return Skipped(fs.base_name(damage.path).encode(errors="backslashreplace").decode(), where + damage.message)


def _losses(records: RecordSet, split_stats: list[SplitStats]) -> tuple[int, bool]:
    lost, exact = sum(file.records or 0 for file in records.missing), True
    for stats in split_stats:
        if all(file.expected for file in stats.files):
            lost += sum(
                max(0, (file.records or 0) - count) for file, count in zip(stats.files, stats.counts, strict=True)
            )
        else:
            lost, exact = lost + stats.damaged_places, exact and not stats.damaged_places
    return lost, exact


def _write(
    stage: Stage,
    draft: Manifest,
    records: RecordSet,
    layout: Layout | None,
    split_stats: dict[str, SplitStats],
    sharding: Sharding,
    ordering: Ordering,
    progress: Progress,
) -> Manifest:
    written: list[StagedChunk] = []
    splits = {}
    with ExitStack() as stack:
        advance = stack.enter_context(
            progress("Writing", sum(stats.records for stats in split_stats.values()), "records")
        )
        workers = Workers() if sharding.compression == "none" else stack.enter_context(local_workers())
        scratch = stack.enter_context(tempfile.TemporaryDirectory()) if fs.is_url(stage.folder) else stage.folder
        for source_name, stats in split_stats.items():
            if not stats.records:
                continue
            name, parts = (
                merge.split_name(source_name),
                merge.source_splits(records, source_name) if layout else [],
            )
            if name in splits:
                raise DataError(f"Two splits would both be named {name}. Repack them one at a time, with --split.")
            # The manifests' class counts hold only if every one of their records is here.
            recount = layout if stats.damage or stats.records != sum(part.records for part in parts) else None
            chunks = cut_stream(name, _ordered(stats, name, ordering, scratch), stats, count_chunks(stats, sharding))
            done = write_chunks(chunks, partial(_made, recount), stage.folder, sharding, workers, advance)
            tally = sum((Counter(chunk.tally) for chunk in done), Counter()) if recount else merge.stored_tally(parts)
            written, splits[name] = written + done, merge.merged_split(parts, tally)
    return stage.publish(replace(draft, splits=splits), written)


def _ordered(stats: SplitStats, name: str, ordering: Ordering, scratch: str) -> Iterator[Payloads]:
    if not ordering.shuffle:
        return stats.batches()
    chance = random.Random(f"{ordering.seed} {name}")
    return shuffled(stats.batches(), stats.records, stats.bytes, chance, fs.join(scratch, "pile"))


def _made(recount: Layout | None, payloads: Payloads) -> EncodedBatch:
    made = EncodedBatch(list(payloads))
    if recount and recount.mask:
        from tfrec_cli.masks.values import count_values
        from tfrec_cli.schema.pixels import read_mask

        for payload in payloads:
            made.tally.update(count_values(read_mask(parse_example(payload), recount)))
    elif recount and (labels := to_columns(payloads).column(recount.label_key, "int64")):
        made.tally.update(labels.values)
    return made
