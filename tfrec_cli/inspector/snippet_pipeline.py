"""The parts of inspect's script that go around its parser: the settings, and the way from files to batches."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from tfrec_cli import fs
from tfrec_cli.dataset.names import SERIES_NAME
from tfrec_cli.inspector.report import FileReport, Report
from tfrec_cli.schema.image import Image

_USUAL_SIZE, _LARGEST_KEPT = (224, 224), 512  # images of one size, with sides up to this, are not resized
_SHUFFLE_BYTES, _MOST_SHUFFLED = 256_000_000, 10_000
_WHITE = {"uint8": 255, "uint16": 65535}

_LOAD = """

def load(split, shuffle=False):
    # Single samples, as they are stored.
    names, compressions = zip(*FILES[split])
    paths = [tf.io.gfile.join(FOLDER, name) for name in names]
    files = tf.data.Dataset.from_tensor_slices((paths, list(compressions)))
    if shuffle:
        records = files.shuffle(len(paths)).interleave(tf.data.TFRecordDataset, cycle_length=16).shuffle({buffer})
    else:
        records = files.flat_map(tf.data.TFRecordDataset)
    return records.map(parse, num_parallel_calls=tf.data.AUTOTUNE)
"""

_BATCHES = """
def batches(split, shuffle=False):
    samples = load(split, shuffle){prepared}
    return samples.{batch}.prefetch(tf.data.AUTOTUNE)


dataset = load({split})
train = batches({split}, shuffle=True)  # for model.fit
print(train.element_spec)"""


def settings(report: Report, splits: Sequence[str], results: Sequence[str]) -> Iterator[str]:
    shared = fs.common_parts(fs.parent(fs.absolute(file.path)) for file in report.files)
    folder = "/".join(shared) or ("/" if shared else "")
    yield f"FOLDER = {folder!a}  # change it if the files move"
    if results:
        sizes = report.pictures["image"].size
        fixed = sizes and sizes.fixed
        yield f"SIZE = {fixed if fixed and max(fixed) <= _LARGEST_KEPT else _USUAL_SIZE}  # height, width"
    yield from ("BATCH_SIZE = 32", "", "FILES = {  # name and compression")
    for split in splits:
        yield from (f"    {split!a}: [", *(f"        {line}," for line in _files(report, split, folder)), "    ],")
    yield "}"


def _files(report: Report, split: str, folder: str) -> Iterator[str]:
    def name_of(file: FileReport) -> str:
        return fs.absolute(file.path).removeprefix(folder.rstrip("/") + "/" if folder else "")

    def series(file: FileReport) -> tuple[str, str, int, str]:
        path = name_of(file)
        compression = "" if file.compression == "none" else file.compression.upper()
        name = SERIES_NAME.fullmatch(fs.base_name(path))
        return (
            (fs.join(fs.parent(path), name[1]), name[3], len(name[2]), compression)
            if name
            else (path, "", 0, compression)
        )

    for (start, end, digits, compression), group in groupby(
        (each for each in report.files if each.split == split), series
    ):
        paths = list(map(name_of, group))
        if len(paths) > 3 and paths == [f"{start}{number:0{digits}d}{end}" for number in range(len(paths))]:
            path = f"{start!a} + f'{{n:0{digits}d}}' + {end!a}"
            yield f"*(({path}, {compression!a}) for n in range({len(paths)}))"
        else:
            yield from (f"({path!a}, {compression!a})" for path in paths)


def pipeline(report: Report, split: str, results: Sequence[str]) -> Iterator[str]:
    """`results` name what the parser returns. There are none if it decodes no pictures."""
    buffer = max(1, min(_MOST_SHUFFLED, _SHUFFLE_BYTES * report.records // max(report.bytes, 1)))
    yield from _LOAD.format(buffer=buffer).split("\n")
    if results:
        yield from (
            "",
            f"def prepare({', '.join(results)}):",
            *(f"    {line}" for line in _prepare(report, results)),
            "",
        )
    batch = "batch(BATCH_SIZE)" if results else "ragged_batch(BATCH_SIZE)"
    if "boxes" in results:
        batch = f"padded_batch(BATCH_SIZE, padding_values={_padding(report, results)})"
    prepared = ".map(prepare, num_parallel_calls=tf.data.AUTOTUNE)" if results else ""
    yield from _BATCHES.format(prepared=prepared, batch=batch, split=ascii(split)).split("\n")


def _padding(report: Report, results: Sequence[str]) -> str:
    label = report.schema.boxes and report.schema.boxes.label
    no_label = {"bytes": 'b""', "float": "-1.0", "int64": "tf.constant(-1, tf.int64)"}[label.type if label else "int64"]
    return f"({', '.join(['0.0', '-1.0', no_label][: len(results)])})"


def _prepare(report: Report, results: Sequence[str]) -> Iterator[str]:
    schema = report.schema
    for name, picture in schema.pictures.items():
        is_in_dict = "inputs" in results and name in schema.inputs
        if is_in_dict or name in results:
            variable = f"inputs[{name!a}]" if is_in_dict else name
            yield f"{variable} = {_resized(variable, name, picture, report)}"
    label = schema.label if "label" in results else None
    if label and label.longest:
        yield f"label = tf.pad(label, [[0, {label.longest} - tf.size(label)]], constant_values=-1)"
    elif label and label.multi:
        limits = report.features[label.key].range
        count = len(label.classes or report.classes or ()) or (limits[1] + 1 if limits else 1)
        yield f"label = tf.reduce_sum(tf.one_hot(tf.reshape(label, [-1]), {count}), axis=0)"
    yield f"return {', '.join(results)}"


def _resized(variable: str, name: str, picture: Image, report: Report) -> str:
    if name == "mask":
        return f"tf.image.resize({variable}, SIZE, method='nearest')"
    ours, theirs = report.pictures["image"].size, report.pictures[name].size
    times = max(1, theirs.max_height // ours.max_height) if ours and theirs else 1
    size = "SIZE" if times == 1 else f"[{times} * side for side in SIZE]"
    white = _WHITE.get(
        "uint16" if "uint16" in report.pictures[name].dtypes and not picture.holds_bytes else picture.value_dtype
    )
    return f"tf.image.resize({variable}, {size}, antialias=True)" + (f" / {white}" if white else "")
