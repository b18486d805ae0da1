"""repack writes the same payloads into new shards: merged, reshuffled, recompressed or rescued."""

import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from tfrec_cli import fs
from tfrec_cli.dataset.files import Paths, RecordSet, find_records
from tfrec_cli.dataset.infer.classes import shared_class_table
from tfrec_cli.dataset.layouts import manifest_fields, source_coding, split_of
from tfrec_cli.dataset.manifest import BOXES_EACH, Manifest, Skipped, find_manifest
from tfrec_cli.dataset.names import DIGESTS_NAME, STAGING_NAME, check_split_name
from tfrec_cli.dataset.open import built_schema
from tfrec_cli.dataset.splits import split_name
from tfrec_cli.errors import DataError
from tfrec_cli.options import keywords
from tfrec_cli.progress import Progress, as_progress
from tfrec_cli.repacker.options import REPACK_OPTIONS, RepackOptions
from tfrec_cli.schema.feature import Counts
from tfrec_cli.schema.schema import Schema
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list
from tfrec_cli.tfrecord.example import parse_example
from tfrec_cli.tfrecord.scan import Damage
from tfrec_cli.workers import Workers, local_workers
from tfrec_cli.writer.commit import Stage, fingerprint, staging
from tfrec_cli.writer.options import Sharding
from tfrec_cli.writer.recut import SplitStats, count_chunks, cut_stream, measure_split
from tfrec_cli.writer.shards import EncodedBatch, StagedChunk, write_chunks
from tfrec_cli.writer.shuffle import Payloads, shuffled


@dataclass(frozen=True)
class RepackReport:
    out: str
    manifest: Manifest = field(repr=False)
    damage: list[Damage] = field(repr=False)  # what `salvage` skipped
    lost_records: int
    lost_is_exact: bool  # without a manifest, a damaged stretch may have held more than one record

    @property
    def records(self) -> int:
        return self.manifest.records

    def to_dict(self) -> dict[str, Any]:
        """Returns the report as `repack --json` prints it."""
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


@keywords(*REPACK_OPTIONS)
def repack(
    paths: Paths, out: fs.PathLike = "repacked", *, progress: Progress | bool = False, **options: Any
) -> RepackReport:
    """Writes the records of `paths` as one dataset, split by split, with every payload unchanged.

    Damage is an error unless `salvage`, which keeps the intact records and reports the rest.
    """
    progress = as_progress(progress)
    settings, sharding, out = RepackOptions.take(options), Sharding.take(options), fs.as_path(out)
    # An unfinished output may lie inside a source. A dataset that would be replaced is never skipped.
    unfinished = fs.exists(fs.join(out, STAGING_NAME)) and not (settings.overwrite and find_manifest(out))
    records = find_records(paths, skip=out if unfinished else None).select(settings.split)
    if not settings.salvage:
        records.check_whole()
    if schema := built_schema(records):
        draft = _merged_manifest(records, schema)
    else:
        draft = Manifest(task="records", layout="foreign", classes=shared_class_table(records), splits={})
    inputs = [file.path for file in records.files + records.missing]
    with staging(out, overwrite=settings.overwrite, inputs=inputs) as stage:
        with progress("Checking", records.bytes, "B") as advance:
            split_stats = {
                name: measure_split(records.select(name).files, sharding, settings.salvage, advance)
                for name in records.splits
            }
        damage = records.missing_damage() + [each for stats in split_stats.values() for each in stats.damage]
        if not any(stats.records for stats in split_stats.values()):
            cause = f" {damage[0]}" if damage else ""
            raise DataError(f"There is no intact record in {format_list(inputs, 3)}.{cause} Nothing was written.")
        draft = replace(
            draft,
            compression=sharding.compression,
            skipped=draft.skipped + [_skipped(each) for each in damage],
            options=draft.options
            | asdict(sharding)
            | ({"shuffle": True, "shuffle_seed": settings.seed} if settings.shuffle else {}),
        )
        contents = [(name, stats.counts, stats.bytes, stats.digest) for name, stats in split_stats.items()]
        manifest = stage.begin(fingerprint("repack", draft.to_json(), settings.shuffle, settings.seed, contents))
        if manifest is None:
            manifest = _write(stage, draft, records, split_stats, sharding, settings, progress)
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


def _merged_manifest(records: RecordSet, schema: Schema) -> Manifest:
    """Returns the manifest of built datasets taken together. It has no splits yet."""
    first, *others = manifests = list(records.manifests.values())
    mapping = first.mask_mapping
    if others and schema.mask:
        from tfrec_cli.masks.coding import merge_codings

        codings = {folder: coding for folder, each in records.manifests.items() if (coding := source_coding(each))}
        mapping = merge_codings(codings, len(schema.classes or ())).mapping()
    return replace(
        first,
        **manifest_fields(schema),
        encoding=first.encoding if all(each.encoding == first.encoding for each in others) else "auto",
        mask_mapping=mapping if schema.mask else None,
        splits={},
        conversions=dict(sum((Counter(each.conversions) for each in manifests), Counter[str]())),
        skipped=[skipped for each in manifests for skipped in each.skipped],
        grouped_by=list(dict.fromkeys(name for each in manifests for name in each.grouped_by or ()))
        or first.grouped_by,
        options=first.options | ({"shuffle": False} if others else {}),
    )


def _write(
    stage: Stage,
    draft: Manifest,
    records: RecordSet,
    split_stats: dict[str, SplitStats],
    sharding: Sharding,
    settings: RepackOptions,
    progress: Progress,
) -> Manifest:
    written: list[StagedChunk] = []
    splits, total = {}, sum(stats.records for stats in split_stats.values())
    with ExitStack() as stack:
        advance = stack.enter_context(progress("Writing", total, "records"))
        workers = Workers() if sharding.compression == "none" else stack.enter_context(local_workers())
        scratch = stack.enter_context(tempfile.TemporaryDirectory()) if fs.is_url(stage.folder) else stage.folder
        for source_name, stats in split_stats.items():
            if not stats.records:
                continue
            if (name := source_name if check_split_name(source_name) is None else split_name(source_name)) in splits:
                raise DataError(
                    f"Two splits would both be named {name}. Repack them one at a time, with {spell('split')}."
                )
            schema = (draft.layout != "foreign" and built_schema(records.select(source_name))) or Schema({})
            stored = None if stats.damage else records.stored_counts(source_name)
            batches = stats.batches()
            if settings.shuffle:
                chance = random.Random(f"{settings.seed} {name}")
                batches = shuffled(batches, stats.records, stats.bytes, chance, fs.join(scratch, "pile"))
            chunks = cut_stream(name, batches, stats, count_chunks(stats, sharding))
            recount = partial(_counted, schema if stored is None else Schema({}))
            done = list(write_chunks(chunks, recount, stage.folder, sharding, workers, advance))
            counts = stored or Counts()
            for chunk in done:
                counts.add(chunk.counts)
            written, splits[name] = (
                written + done,
                split_of(schema, 0, counts, source_name not in records.unlabelled or draft.task == "unlabelled"),
            )
    return stage.publish(replace(draft, splits=splits), written, _digests(records))


def _digests(records: RecordSet) -> dict[str, bytes]:
    """Returns the digests file of a sole dataset, by which a later build into the output keeps the splits."""
    paths = [fs.join(folder, DIGESTS_NAME) for folder in records.manifests]
    is_listed = [DIGESTS_NAME in manifest.side_files for manifest in records.manifests.values()]
    return {DIGESTS_NAME: fs.read_bytes(paths[0])} if is_listed == [True] and fs.exists(paths[0]) else {}


def _counted(schema: Schema, payloads: Payloads) -> EncodedBatch:
    made, label, mask, boxes = EncodedBatch(list(payloads)), schema.label, schema.mask, schema.boxes
    for example in map(parse_example, payloads) if label or mask or boxes else ():
        if boxes:
            own = boxes.decode(example)
            made.counts["label"].update((box.label or 0) - boxes.first_id for box in own)
            made.counts[BOXES_EACH][sum(not box.is_crowd for box in own)] += 1
        if label:
            made.counts["label"].update(label.count(example.all(label.key)))
        if mask:
            made.counts["mask"].update(mask.count(mask.decode(example)))
    return made
