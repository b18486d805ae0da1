"""Times building annotated photos beside other converters, and listing a COCO file of 100,000 images."""

import argparse
import importlib.util
import json
import random
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import inputs, model_garden
from benchmarks.timing import TFREC, in_turn, print_header, print_row, run

_OBJECTS, _POINTS = 8, 24  # for each image and for each polygon, as in COCO
_LIST = """
import sys
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Inputs
assert len(find_samples(sys.argv[1], Inputs(task=sys.argv[2])).samples) == int(sys.argv[3])
"""
_DATUMARO = """
import sys, datumaro
datumaro.Dataset.import_from(sys.argv[1], "coco_instances").export(sys.argv[2], "tf_detection_api", save_media=True)
"""


def write_coco(folder: Path, count: int) -> None:
    """The images are empty files, since listing does not open them."""
    draw = random.Random(0).uniform
    images = [{"id": n, "file_name": f"{n:012}.jpg", "height": 480, "width": 640} for n in range(count)]
    for image in images:
        (folder / str(image["file_name"])).touch()
    polygons = [str([[round(draw(0, 480), 2) for _ in range(2 * _POINTS)]]) for _ in range(100)]
    categories = [{"id": n, "name": f"class {n}"} for n in range(80)]
    with (folder / "instances.json").open("w") as file:
        file.write(json.dumps({"images": images, "categories": categories})[:-1] + ', "annotations": [')
        for n in range(_OBJECTS * count):
            ids = f'"image_id": {n // _OBJECTS}, "category_id": {n % 80}'
            file.write(
                f'{"," if n else ""}{{{ids}, "bbox": [1.5, 2.5, 30.5, 40.5], "segmentation": {polygons[n % 100]}}}'
            )
        file.write("]}")


def time_builds(arguments: argparse.Namespace) -> None:
    photos, out = inputs.photos(5000, arguments.photos), inputs.WORK / "out"
    coco, garden = inputs.coco_boxes(photos), model_garden.install(inputs.WORK / "model-garden")
    converter = [sys.executable, "-m", "benchmarks.model_garden", garden, f"--image_dir={photos}", "--num_shards=2"]
    converter += [f"--object_annotations_file={coco}/annotations/instances_train.json", f"--output_file_prefix={out}/a"]
    commands = {
        "tfrec": [*TFREC, "build", coco, "--task", "detection", "-o", out],
        "tfrec, the same photos with labels": [*TFREC, "build", photos, "-o", out],
        "Model Garden's converter, on all cores": converter,
        "Model Garden's converter, in one process": [*converter, "--num_processes=0"],
    }
    if importlib.util.find_spec("datumaro"):
        commands["Datumaro"] = [sys.executable, "-c", _DATUMARO, coco, out]
    runs = in_turn(commands, arguments.rounds, lambda _: shutil.rmtree(out, ignore_errors=True))
    print_header("5,000 photos with 8 boxes each", "Seconds", "Against tfrec")
    for name, own in runs.items():
        print_row(name, f"{own.seconds:.2f}", f"{own.seconds / runs['tfrec'].seconds:.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)
    parser.add_argument("--rounds", type=int, default=3)
    time_builds(parser.parse_args())
    print_header("Images", "Objects", "Task", "Seconds", "Peak MB")
    for count in (25_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            write_coco(Path(folder), count)
            for task in ("detection", "segmentation"):
                result = run([sys.executable, "-c", _LIST, folder, task, count])
                memory = f"{result.all_processes / 1e6:,.0f}"
                print_row(f"{count:,}", f"{_OBJECTS * count:,}", task, f"{result.seconds:.1f}", memory)


if __name__ == "__main__":
    main()
