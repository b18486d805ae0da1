"""What finding and proving a reading adds to a build, and how it grows with the number of files."""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks import inputs
from benchmarks.timing import TFREC, in_turn, print_header, print_row, run

# Prints the seconds that listing the files takes, and those of all of find_samples.
_FIND = """
import sys, time
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.tree import list_tree
start = time.perf_counter()
list_tree(sys.argv[1])
listed = time.perf_counter()
find_samples(sys.argv[1], Inputs())
print(listed - start, time.perf_counter() - listed)
"""


def find(source: Path) -> list[float]:
    """Returns the medians of what `_FIND` prints."""
    runs = [subprocess.check_output([sys.executable, "-c", _FIND, source]).split() for _ in range(3)]
    return [statistics.median(map(float, column)) for column in zip(*runs, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)
    given = parser.parse_args()
    photos = inputs.heavy_photos(10_000, given.photos)
    print_header("10,000 samples", "Build, seconds", "Reading the source", "Of that, beyond listing the files")
    for title, source in (
        ("class folders", photos),
        ("class folders with the same names in each", inputs.renumbered(photos)),
        ("images with masks", inputs.pairs(10_000, given.images, given.masks)),
    ):
        command = [*TFREC, "build", source, "-o", inputs.WORK / "out", "-q"]
        seconds = in_turn({title: command}, 3, lambda _: inputs.remove("out"))[title].seconds
        listing, finding = find(source)
        print_row(title, f"{seconds:.2f}", f"{finding / seconds:.1%}", f"{(finding - listing) / seconds:.1%}")
    print_header("Files in class folders with the same names", "Reading the source, seconds", "Peak MB")
    for count in (100_000, 1_000_000):
        source = inputs.renumbered(inputs.tiny_images(count, given.photos))
        peak = run([sys.executable, "-c", _FIND, source]).largest_process
        print_row(f"{count:,}", f"{find(source)[1]:.2f}", f"{peak / 1e6:,.0f}")


if __name__ == "__main__":
    main()
