"""What in intact records predicts failed training. Each finding says what, where and what to do."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tfrec_cli import storage
from tfrec_cli.inspector.census.census import Census
from tfrec_cli.inspector.census.faults import Faults
from tfrec_cli.inspector.census.schema import MAX_KEYS
from tfrec_cli.inspector.detect import key_names
from tfrec_cli.inspector.detect.keys import shape_advice
from tfrec_cli.inspector.detect.side_files import class_files, tfds_shard_lengths
from tfrec_cli.inspector.headers import SELF_DESCRIBED
from tfrec_cli.records.files import RecordSet
from tfrec_cli.records.manifest import MANIFEST_NAME
from tfrec_cli.text import human_bytes, plural, some

OVERSIZED = 200_000_000
SHARD_NAME = re.compile(r"(.*?)([0-9]{1,7})(-of-([0-9]{1,7})(?![0-9]).*)")
_TENSORFLOW_FORMATS = {"jpeg", "png", "gif", "bmp", "webp"}


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str


Findings = Iterator[Finding]


def find_all(census: Census) -> list[Finding]:
    checks = [_odd_shards, _tfds_counts, _kinds, _keys, _pictures, _shape]
    checks += [_order, _class_files, _labels, _mask_values, _boxes, _leaks]
    return [*missing_shards(census.records), *(finding for check in checks for finding in check(census))]


def missing_shards(records: RecordSet) -> Findings:
    """Gaps in each series of names that ends in -of-N."""
    series: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for file in records.files:
        if not file.expected and (name := SHARD_NAME.fullmatch(storage.base_name(file.path))):
            series[storage.parent(file.path)].add((name[1], name[3]))
    for folder, patterns in series.items():
        # The folder is asked, not the set: shards that the user chose not to name are not missing.
        names = [name for entry in storage.list_dir(folder) if (name := SHARD_NAME.fullmatch(entry.name))]
        for start, end in sorted(patterns):
            own = [name for name in names if (name[1], name[3]) == (start, end)]
            present, total = {int(name[2]) for name in own}, int(own[0][4])
            first = 1 if total in present and 0 not in present else 0
            if absent := [number for number in range(first, first + total) if number not in present]:
                listed = some((f"{start}{number:0{len(own[0][2])}d}{end}" for number in absent[:3]), 3)
                yield Finding(
                    "missing_shards",
                    f"{len(absent):,} of {plural(total, 'shard')} missing from {folder}: {listed}"
                    f"{' and so on' * (len(absent) > 3)}. Fetch them, or training sees only a part.",
                )


def _odd_shards(census: Census) -> Findings:
    records, damaged = census.records, {problem.path for problem in census.problems}
    if empty := [file.path for file in records.files if not census.counts[file.path] and file.path not in damaged]:
        yield Finding(
            "empty_shards",
            f"{plural(len(empty), 'empty shard')}: {some(map(storage.base_name, empty), 3)}. "
            "A writer may have failed; a worker that gets only such a file has nothing to read.",
        )
    if large := [file for file in records.files if file.bytes > OVERSIZED and not file.expected]:
        largest = max(large, key=lambda file: file.bytes)
        yield Finding(
            "oversized_shards",
            f"{plural(len(large), 'oversized shard')}, over {human_bytes(OVERSIZED)}; "
            f"{storage.base_name(largest.path)} has {human_bytes(largest.bytes)}. "
            "Large files shuffle and share out poorly: run tfrec repack.",
        )
    if records.unlisted:
        yield Finding(
            "unlisted_files",
            f"{MANIFEST_NAME} does not list {some(map(storage.base_name, records.unlisted), 3)}. "
            "tfrec leaves such files out, but a glob would read them: move them away.",
        )


def _tfds_counts(census: Census) -> Findings:
    foreign = [file for file in census.records.files if not file.expected]
    lengths = {folder: tfds_shard_lengths(folder) for folder in {storage.parent(file.path) for file in foreign}}
    wrong = Faults()
    for file in foreign:
        name = SHARD_NAME.fullmatch(storage.base_name(file.path))
        listed = lengths[storage.parent(file.path)].get(file.split, [])
        if name and int(name[2]) < len(listed) == int(name[4]):
            found, said = census.counts[file.path], listed[int(name[2])]
            if found != said:
                wrong.add(name[0], f"{found:,} against {said:,}")
    if wrong:
        yield Finding(
            "wrong_count",
            f"The record count of {plural(wrong.count, 'shard')} is not that in dataset_info.json "
            f"({wrong.first}). Prepare the dataset again.",
        )


def _kinds(census: Census) -> Findings:
    others, total = census.kinds["other"], census.kinds.total()
    if 0 < others < total:
        yield Finding(
            "mixed_kinds",
            f"{others:,} of {plural(total, 'record')} cannot be parsed as an Example, unlike the rest. "
            "Check that these files belong together.",
        )


def _keys(census: Census) -> Findings:
    features, totals = census.schema.features(), census.by_split
    present: dict[str, Counter[str]] = defaultdict(Counter)
    types = defaultdict(list)
    for feature in features:
        if not feature.in_lists:
            present[feature.key].update(feature.by_split)
            types[feature.key].append(feature.type)
    parsed = census.kinds.total() - census.kinds["other"]
    lacking = [
        f"{key} in {parsed - have.total():,}" + _only_in([name for name in totals if have[name] < totals[name]], totals)
        for key, have in present.items()
        if have.total() < parsed and not key_names.mentions(key, key_names.OBJECT)
    ]
    if lacking:
        yield Finding(
            "missing_keys",
            f"Keys are missing from some of the {plural(parsed, 'record')}: {some(lacking, 5)}. "
            "Parsing them with FixedLenFeature fails unless it has a default_value.",
        )
    if mixed := [f"{key} ({' and '.join(kinds)})" for key, kinds in types.items() if len(kinds) > 1]:
        yield Finding("mixed_types", f"Keys change type between records: {some(mixed, 5)}. Write them again with one.")
    if broken := [f"{feature.key} ({feature.not_finite:,})" for feature in features if feature.not_finite]:
        yield Finding(
            "not_finite",
            f"NaN or infinite values in {some(broken, 5)}. Replace them before a loss sees them.",
        )
    if census.schema.overflowed:
        yield Finding("too_many_keys", f"Only the first {MAX_KEYS:,} keys are described. Keys should not hold data.")


def _only_in(splits: list[str], totals: dict[str, int]) -> str:
    return f" ({', '.join(splits)})" if len(totals) > 1 else ""


def _pictures(census: Census) -> Findings:
    for role, pictures in census.pictures.items():
        key = pictures.field.key
        unreadable = census.masks.unreadable if role == "mask" and not pictures.wrong_size else None
        for kind, faults, what, advice in (
            (
                "empty_images",
                pictures.empty,
                f"{key} is empty",
                "Were the files found when these were written?",
            ),
            (
                "bad_images",
                unreadable or pictures.unreadable,
                f"{key} is cut short or cannot be decoded",
                "Filter them out.",
            ),
            (
                "wrong_size",
                pictures.wrong_size,
                f"the stored size disagrees with {key}",
                "Reshaping to it will fail.",
            ),
            ("mask_size", pictures.unlike_image, f"{key} is not of its image's size", "Resize one of them."),
        ):
            if faults:
                yield Finding(kind, f"In {plural(faults.count, 'record')}, {what} (first {faults.first}). {advice}")
        if pictures.field.storage != "encoded":
            continue
        if foreign := sorted(pictures.formats.keys() - _TENSORFLOW_FORMATS):
            yield Finding(
                "bad_format",
                f"TensorFlow cannot decode the {some(foreign)} files in {key}. Run tfrec extract, then tfrec build.",
            )
        if len(pictures.channels) > 1 and census.layout.name != "tfrec":
            yield Finding(
                "mixed_channels",
                f"{key} mixes pictures of {' and '.join(map(str, sorted(pictures.channels)))} channels. "
                "Give the decoder channels=, or batching fails.",
            )


def _shape(census: Census) -> Findings:
    image = census.layout.image
    if image and not image.has_shape:
        yield Finding("unknown_shape", shape_advice(image))
    if image is None or image.storage in SELF_DESCRIBED or image.height_key or image.shape_key:
        return
    ranges = {each.key: each.range for each in census.schema.features() if each.type == "int64"}
    height, width = (key_names.companion(image.key, ranges, side) for side in (key_names.HEIGHT, key_names.WIDTH))
    in_use = [(side, side) for side in (image.size and image.size.fixed) or ()]
    if height and width and [ranges[height], ranges[width]] != in_use:
        yield Finding(
            "wrong_size",
            f"The stored {height} and {width} disagree with the pixels in {image.key}, and are not used. "
            "Were the images resized after they were measured?",
        )


def _order(census: Census) -> Findings:
    labels = census.labels
    counts = labels.counts.get("train")
    if not (counts and labels.are_classes and labels.one_each):
        return
    total = counts.total()
    if_shuffled = total - sum(count**2 for count in counts.values()) / total
    if if_shuffled >= 5 and labels.changes <= if_shuffled / 4:
        yield Finding(
            "sorted_by_class",
            f"Training records are sorted by class: the label changes {plural(labels.changes, 'time')} in "
            f"{total:,} records. A shuffle buffer cannot undo that: run tfrec repack --shuffle.",
        )


def _class_files(census: Census) -> Findings:
    if census.layout.classes or not (census.labels.are_classes or census.layout.mask) or not census.kinds:
        return
    folders = {storage.parent(file.path) for file in census.records.files if not file.expected}
    if unused := [path for folder in sorted(folders) for path in class_files(folder)]:
        yield Finding(
            "unused_class_file",
            f"Class names were not taken from {some(unused, 3)}: it cannot be read, or disagrees with the records "
            "or with another such file. Correct it or move it away.",
        )


def _labels(census: Census) -> Findings:
    labels, classes = census.labels, census.layout.classes
    if not labels.are_classes:
        return
    seen = {number for counts in labels.counts.values() for number in counts} - {-1}
    if classes and (beyond := sorted(number for number in seen if not 0 <= number < len(classes))):
        yield Finding(
            "label_beyond_classes",
            f"{labels.key} has {some(beyond)}, beyond the {plural(len(classes), 'class')} numbered from 0. "
            "Check the class table, and whether the ids start at 1.",
        )
    if labels.counts.get("train") and (unseen := sorted(seen - labels.counts["train"].keys())):
        names = (classes[number] if classes and 0 <= number < len(classes) else number for number in unseen)
        yield Finding(
            "untrained_classes", f"Classes with no training record: {some(names)}. A model cannot learn them."
        )


def _mask_values(census: Census) -> Findings:
    layout, masks = census.layout, census.masks
    values = {value for counts in masks.counts.values() for value in counts if value != layout.ignore_value}
    if layout.mask and layout.mask.channels != 1:
        yield Finding(
            "mask_colours",
            f"{layout.mask.key} has too many colours or values to be class ids. Was it resized or saved as JPEG?",
        )
    elif layout.classes and (beyond := sorted(value for value in values if not 0 <= value < len(layout.classes))):
        where = f" (first {masks.first_with[beyond[0]]})" if beyond[0] in masks.first_with else ""
        yield Finding(
            "mask_beyond_classes",
            f"Masks have the value {some(beyond)}{where}, beyond the {plural(len(layout.classes), 'class')}. "
            "The loss fails or turns NaN on it: add the class, or ignore the value.",
        )


def _boxes(census: Census) -> Findings:
    boxes = census.layout.boxes
    corners = (boxes.ymin, boxes.xmin, boxes.ymax, boxes.xmax) if boxes else ()
    ranges = [
        feature.range
        for feature in census.schema.features()
        if feature.key in corners and feature.type == "float" and feature.range
    ]
    low, high = min((each[0] for each in ranges), default=0), max((each[1] for each in ranges), default=1)
    if low < -0.001 or high > 1.001:
        yield Finding(
            "boxes_outside",
            f"Box corners run from {low:g} to {high:g}. Detection pipelines expect fractions from 0 to 1.",
        )


def _leaks(census: Census) -> Findings:
    if census.leaks is None:
        return
    share = f", among the 1 in {census.leaks.one_in} compared" if census.leaks.one_in > 1 else ""
    for (one, other), images, places in census.leaks.leaks():
        yield Finding(
            "duplicates_across_splits",
            f"{plural(images, 'duplicate image')} in both {one} and {other}{share} (such as {places[0]} and "
            f"{places[1]}). Scores will be too high: remove them from one split.",
        )
