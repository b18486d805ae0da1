"""Time and memory of listing a COCO file of 100,000 images, and one of a quarter of that size."""

import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import print_header, print_row, run

_OBJECTS, _POINTS = 8, 24  # for each image and for each polygon, as in COCO
_LIST = """
import sys
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Inputs
assert len(find_samples(sys.argv[1], Inputs(task=sys.argv[2])).samples) == int(sys.argv[3])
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


def main() -> None:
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
