"""Detects what in intact records predicts failed training. Each finding says what, where and what to do."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tfrec_cli import fs
from tfrec_cli.classes.table import name_of
from tfrec_cli.dataset.faults import Faults
from tfrec_cli.dataset.files import missing_shards
from tfrec_cli.dataset.infer import key_names
from tfrec_cli.dataset.infer.bands import bands_advice
from tfrec_cli.dataset.infer.roles import shape_advice
from tfrec_cli.dataset.infer.side_files import record_class_files, tfds_shard_lengths
from tfrec_cli.dataset.manifest import MANIFEST_NAME
from tfrec_cli.dataset.names import SERIES_NAME
from tfrec_cli.images.formats import TENSORFLOW_FORMATS
from tfrec_cli.inspector.feature_stats import MAX_KEYS
from tfrec_cli.inspector.stats import DatasetStats
from tfrec_cli.schema.storage import SELF_DESCRIBED
from tfrec_cli.spelling import spell, spell_call
from tfrec_cli.text import format_list, human_bytes, plural

OVERSIZED = 200_000_000
_MIN_LABEL_CHANGES = 5  # if a shuffle would give fewer, the order is not judged
_SORTED_SHARE = 0.25  # records with at most this share of a shuffle's label changes count as sorted
_BOX_TOLERANCE = 0.001  # how far a box's corner may lie outside 0 to 1


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str


Findings = Iterator[Finding]


def find_all(stats: DatasetStats) -> list[Finding]:
    checks = [_missing_shards, _odd_shards, _tfds_counts, _kinds, _keys, _pictures, _shape]
    checks += [_order, _class_files, _labels, _mask_values, _boxes, _leaks, _near_duplicates]
    return [finding for check in checks for finding in check(stats)]


def _missing_shards(stats: DatasetStats) -> Findings:
    for message in missing_shards(stats.records):
        yield Finding("missing_shards", message)


def _odd_shards(stats: DatasetStats) -> Findings:
    records, damaged = stats.records, {problem.path for problem in stats.problems}
    if empty := [file.path for file in records.files if not stats.counts[file.path] and file.path not in damaged]:
        yield Finding(
            "empty_shards",
            f"{plural(len(empty), 'empty shard')}: {format_list(map(fs.base_name, empty), 3)}. "
            "A writer may have failed; a worker that gets only such a file has nothing to read.",
        )
    if large := [file for file in records.files if file.bytes > OVERSIZED and not file.expected]:
        largest = max(large, key=lambda file: file.bytes)
        yield Finding(
            "oversized_shards",
            f"{plural(len(large), 'oversized shard')}, over {human_bytes(OVERSIZED)}; "
            f"{fs.base_name(largest.path)} has {human_bytes(largest.bytes)}. "
            "Large files shuffle and share out poorly: run tfrec repack.",
        )
    if records.unlisted:
        yield Finding(
            "unlisted_files",
            f"{MANIFEST_NAME} does not list {format_list(map(fs.base_name, records.unlisted), 3)}. "
            "tfrec leaves such files out, but a glob would read them: move them away.",
        )


def _tfds_counts(stats: DatasetStats) -> Findings:
    foreign = [file for file in stats.records.files if not file.expected]
    lengths = {folder: tfds_shard_lengths(folder) for folder in {fs.parent(file.path) for file in foreign}}
    wrong = Faults()
    for file in foreign:
        name = SERIES_NAME.fullmatch(fs.base_name(file.path))
        listed = lengths[fs.parent(file.path)].get(file.split, [])
        if name and int(name[2]) < len(listed) == int(name[4]):
            found, said = stats.counts[file.path], listed[int(name[2])]
            if found != said:
                wrong.add(name[0], f"{found:,} against {said:,}")
    if wrong:
        yield Finding(
            "wrong_count",
            f"The record count of {plural(wrong.count, 'shard')} is not that in dataset_info.json "
            f"({wrong.first}). Prepare the dataset again.",
        )


def _kinds(stats: DatasetStats) -> Findings:
    others, total = stats.kinds["other"], stats.kinds.total()
    if 0 < others < total:
        yield Finding(
            "mixed_kinds",
            f"{others:,} of {plural(total, 'record')} cannot be parsed as an Example, unlike the rest. "
            "Check that these files belong together.",
        )


def _keys(stats: DatasetStats) -> Findings:
    # An unlabelled split is meant to lack some keys.
    features, unlabelled = stats.keys.features(), stats.records.unlabelled
    totals = {split: count for split, count in stats.by_split.items() if split not in unlabelled}
    present: dict[str, Counter[str]] = defaultdict(Counter)
    types = defaultdict(list)
    for feature in features:
        if not feature.in_lists:
            present[feature.key].update({split: feature.by_split[split] for split in totals})
            types[feature.key].append(feature.type)
    parsed = sum(totals.values()) - stats.kinds["other"] if stats.kinds else 0
    lacking = [
        f"{key} in {parsed - have.total():,}" + _only_in([name for name in totals if have[name] < totals[name]], totals)
        for key, have in present.items()
        if have.total() < parsed and not key_names.mentions(key, key_names.OBJECT)
    ]
    if lacking:
        yield Finding(
            "missing_keys",
            f"Keys are missing from some of the {plural(parsed, 'record')}: {format_list(lacking, 5)}. "
            "Parsing them with FixedLenFeature fails unless it has a default_value.",
        )
    if mixed := [f"{key} ({' and '.join(kinds)})" for key, kinds in types.items() if len(kinds) > 1]:
        yield Finding(
            "mixed_types", f"Keys change type between records: {format_list(mixed, 5)}. Write them again with one."
        )
    if broken := [f"{feature.key} ({feature.not_finite:,})" for feature in features if feature.not_finite]:
        yield Finding(
            "not_finite",
            f"NaN or infinite values in {format_list(broken, 5)}. Replace them before a loss sees them.",
        )
    if stats.keys.overflowed:
        yield Finding("too_many_keys", f"Only the first {MAX_KEYS:,} keys are described. Keys should not hold data.")


def _only_in(splits: list[str], totals: dict[str, int]) -> str:
    return f" ({', '.join(splits)})" if len(totals) > 1 else ""


def _pictures(stats: DatasetStats) -> Findings:
    for role, pictures in stats.pictures.items():
        key = pictures.feature.key
        broken = (role == "mask" and not pictures.wrong_size and stats.masks.unreadable) or pictures.unreadable
        for kind, faults, what, advice in (
            ("empty_images", pictures.empty, f"{key} is empty", "Were the files found when these were written?"),
            ("bad_images", broken, f"{key} is cut short or cannot be decoded", "Filter them out."),
            ("wrong_size", pictures.wrong_size, f"the stored size disagrees with {key}", "Reshaping to it will fail."),
            ("mask_size", pictures.unlike_image, f"{key} is not of its image's size", "Resize one of them."),
        ):
            if faults:
                yield Finding(kind, f"In {plural(faults.count, 'record')}, {what} (first {faults.first}). {advice}")
        if pictures.feature.storage != "encoded":
            continue
        if foreign := sorted(pictures.formats.keys() - TENSORFLOW_FORMATS):
            yield Finding(
                "bad_format",
                f"TensorFlow cannot decode the {format_list(foreign)} files in {key}. "
                "Run tfrec extract, then tfrec build.",
            )
        if len(pictures.channels) > 1 and stats.schema.origin != "tfrec":
            yield Finding(
                "mixed_channels",
                f"{key} mixes pictures of {' and '.join(map(str, sorted(pictures.channels)))} channels. "
                "Give the decoder channels=, or batching fails.",
            )


def _shape(stats: DatasetStats) -> Findings:
    image = stats.schema.image
    if stats.schema.likely_bands:
        yield Finding("bands", bands_advice(stats.schema.likely_bands))
    if image and not image.has_shape:
        yield Finding("unknown_shape", shape_advice(image))
    if image is None or image.storage in SELF_DESCRIBED or image.height_key or image.shape_key:
        return
    ranges = {each.key: each.range for each in stats.keys.features() if each.type == "int64"}
    height, width = (key_names.companion(image.key, ranges, side) for side in (key_names.HEIGHT, key_names.WIDTH))
    in_use = [(side, side) for side in (image.size and image.size.fixed) or ()]
    if height and width and [ranges[height], ranges[width]] != in_use:
        yield Finding(
            "wrong_size",
            f"The stored {height} and {width} disagree with the pixels in {image.key}, and are not used. "
            "Were the images resized after they were measured?",
        )


def _order(stats: DatasetStats) -> Findings:
    labels = stats.labels
    counts = labels.counts.get("train")
    if not (counts and labels.are_classes and stats.schema.label and not stats.schema.label.multi):
        return
    total = counts.total()
    if_shuffled = total - sum(count**2 for count in counts.values()) / total
    if if_shuffled >= _MIN_LABEL_CHANGES and labels.changes <= if_shuffled * _SORTED_SHARE:
        yield Finding(
            "sorted_by_class",
            f"Training records are sorted by class: the label changes {plural(labels.changes, 'time')} in "
            f"{total:,} records. A shuffle buffer cannot undo that: run {spell_call('repack', 'shuffle')}.",
        )


def _class_files(stats: DatasetStats) -> Findings:
    if stats.schema.classes or not (stats.labels.are_classes or stats.schema.mask) or not stats.kinds:
        return
    folders = {fs.parent(file.path) for file in stats.records.files if not file.expected}
    if unused := [path for folder in sorted(folders) for path in record_class_files(folder)]:
        yield Finding(
            "unused_class_file",
            f"Class names were not taken from {format_list(unused, 3)}: it cannot be read, or disagrees with the "
            "records or with another such file. Correct it or move it away.",
        )


def _labels(stats: DatasetStats) -> Findings:
    labels, classes = stats.labels, stats.labels.label.classes if stats.labels.label else None
    if not (labels.label and labels.are_classes):
        return
    seen = {number for counts in labels.counts.values() for number in counts} - {-1}
    if classes and (beyond := sorted(number for number in seen if not 0 <= number < len(classes))):
        yield Finding(
            "label_beyond_classes",
            f"{labels.label.key} has {format_list(beyond)}, beyond the {plural(len(classes), 'class')} "
            "numbered from 0. Check the class table, and whether the ids start at 1.",
        )
    if labels.counts.get("train") and (unseen := sorted(seen - labels.counts["train"].keys())):
        names = (name_of(number, classes) for number in unseen)
        yield Finding(
            "untrained_classes", f"Classes with no training record: {format_list(names)}. A model cannot learn them."
        )


def _mask_values(stats: DatasetStats) -> Findings:
    mask, masks = stats.schema.mask, stats.masks
    if mask is None:
        return
    values = {value for counts in masks.counts.values() for value in counts if value != mask.ignore_value}
    if not mask.has_ids:
        yield Finding(
            "mask_colours",
            f"{mask.key} has too many colours or values to be class ids. Was it resized or saved as JPEG?",
        )
    elif mask.classes and (beyond := sorted(value for value in values if not 0 <= value < len(mask.classes))):
        where = f" (first {masks.first_with[beyond[0]]})" if beyond[0] in masks.first_with else ""
        yield Finding(
            "mask_beyond_classes",
            f"Masks have the value {format_list(beyond)}{where}, beyond the {plural(len(mask.classes), 'class')}. "
            "The loss fails or turns NaN on it: add the class, or ignore the value.",
        )


def _boxes(stats: DatasetStats) -> Findings:
    boxes = stats.schema.boxes
    if stats.boxes and (uneven := stats.boxes.uneven):
        yield Finding(
            "boxes_uneven",
            f"The boxes of {plural(uneven.count, 'record')} have different numbers of corners and labels (first "
            f"{uneven.first}). Write those records again.",
        )
    corners = boxes.sides if boxes else ()
    ranges = [
        feature.range
        for feature in stats.keys.features()
        if feature.key in corners and feature.type == "float" and feature.range
    ]
    low, high = min((each[0] for each in ranges), default=0), max((each[1] for each in ranges), default=1)
    if low < -_BOX_TOLERANCE or high > 1 + _BOX_TOLERANCE:
        yield Finding(
            "boxes_outside",
            f"Box corners run from {low:g} to {high:g}. Detection pipelines expect fractions from 0 to 1.",
        )


def _near_duplicates(stats: DatasetStats) -> Findings:
    if (found := stats.duplicates) is None:
        return
    # Identical images across splits have a finding of their own.
    if across := [group for group in found.groups if len(group.splits) > 1 and not group.identical]:
        members = {member.place.split: member for member in across[0].members}.values()
        yield Finding(
            "near_duplicates_across_splits",
            f"{plural(len(across), 'group')} of near-duplicates across splits (such as {format_list(members, 3)}). "
            "Scores will be too high: remove them from one split.",
        )
    if differing := [group for group in found.groups if len(group.answers) > 1]:
        labelled = {each.answer: f"{each} as {each.answer}" for each in differing[0].members if each.answer}.values()
        yield Finding(
            "near_duplicates_labels_differ",
            f"{plural(len(differing), 'group')} of near-duplicates with different labels (such as "
            f"{format_list(labelled, 3)}). Correct the labels, or remove the copies.",
        )
    if message := found.look_alikes():
        yield Finding("look_alikes", f"{message} If they share a video or a subject, keep each in one split.")
    if found.undecoded:
        yield Finding(
            "not_compared",
            f"{plural(found.undecoded, 'image')} cannot be decoded, and so cannot be compared. {spell('deep', True)} "
            "names them.",
        )


def _leaks(stats: DatasetStats) -> Findings:
    if stats.leaks is None:
        return
    share = f", among the 1 in {stats.leaks.one_in} compared" if stats.leaks.one_in > 1 else ""
    for (one, other), images, places in stats.leaks.leaks():
        yield Finding(
            "duplicates_across_splits",
            f"{plural(images, 'duplicate image')} in both {one} and {other}{share} (such as {places[0]} and "
            f"{places[1]}). Scores will be too high: remove them from one split.",
        )
