"""Time and memory of builds at one and ten times the size, and with many workers."""

import argparse
import shutil
from pathlib import Path

from benchmarks import inputs
from benchmarks.timing import TFREC, print_header, print_row, run


def measure(title: str, source: Path, *options: object) -> None:
    out = inputs.WORK / "out"
    shutil.rmtree(out, ignore_errors=True)
    result = run([*TFREC, "build", source, "-o", out, "-q", *options])
    shutil.rmtree(out)
    cpu, memory = f"{result.user_seconds:.1f}", f"{result.all_processes / 1e6:,.0f}"
    print_row(title, f"`{' '.join(map(str, options))}`" * bool(options), f"{result.seconds:.1f}", cpu, memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)
    photos = parser.parse_args().photos
    print_header("Input", "Options", "Seconds", "User CPU seconds", "Peak MB, all processes")
    for count in (100_000, 1_000_000):
        measure(f"{count:,} PNGs of 32×32", inputs.tiny_images(count, photos))
    for count, workers in ((10, 2), (100, 2), (100, 32)):
        source = inputs.large_photos(count, photos, (4000, 6000))
        measure(f"{count} photos of 24 megapixels", source, "--encoding", "png", "--workers", workers)
    measure("one TIFF of 20,000×20,000", inputs.aerial(20_000, photos), "--tile", "512x512")


if __name__ == "__main__":
    main()
