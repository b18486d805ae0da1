"""The path list that `--list` writes and `--labels` reads back."""

from collections.abc import Iterable, Sequence

from tfrec_cli import fs
from tfrec_cli.classes.write import label_cells
from tfrec_cli.csv_text import table_text
from tfrec_cli.dataset.names import is_dataset_file
from tfrec_cli.errors import DataError
from tfrec_cli.schema.schema import Task
from tfrec_cli.sources.samples import Sample


def list_header(task: Task) -> tuple[str, ...]:
    return "path", "target" if task == "image_to_image" else "mask", "label", "split"


def check_list_path(path: str, task: Task, inputs: set[str], out: str) -> None:
    """A list replaces only an earlier list, and none that this build reads or writes."""
    real, real_out = fs.resolved(path), fs.resolved(out)
    if (real_out + "/").startswith(real + "/") or is_dataset_file(fs.relative(real, real_out)):
        raise DataError(f"{fs.display_path(path)} would be a part of the dataset. Give --list another name.")
    if not fs.exists(path):
        return
    start = ",".join(list_header(task)).encode()
    is_input = fs.resolved(path) in map(fs.resolved, inputs)
    if is_input or fs.is_dir(path) or fs.read_start(path, len(start)) != start:
        raise DataError(
            f"{fs.display_path(path)} is an input or is not a path list, so --list will not replace it. "
            "Choose another name."
        )


def write_list(path: str, samples: Iterable[Sample], task: Task, classes: Sequence[str]) -> None:
    folder = fs.parent(path)

    _, role, *_ = list_header(task)
    spell = label_cells(classes, several=task == "multilabel")

    def row(sample: Sample) -> tuple[str, ...]:
        picture = fs.relative(sample.values[role], folder) if role in sample.values else ""
        return fs.relative(sample.path, folder), picture, spell(sample.class_ids), sample.split

    fs.make_dirs(folder)
    fs.write_bytes(path, table_text(list_header(task), map(row, samples)).encode(errors="surrogateescape"))
