"""Times the search for near-duplicates and for leaks, and counts the planted copies that it finds."""

import argparse
import shutil
from pathlib import Path

import tfrec_cli as tfrec
from benchmarks import inputs
from benchmarks.timing import TFREC, in_turn, print_header, print_row

OUT = inputs.WORK / "out"
SETS = ((10_000, (375, 500)), (10_000, (120, 160)), (100_000, (120, 160)))


def measure(count: int, size: tuple[int, int], rounds: int) -> None:
    photos, shards, scratch = inputs.distinct_photos(count, size), OUT / "shards", OUT / "scratch"
    tfrec.build(photos, shards, overwrite=True)
    commands = {
        "build": [*TFREC, "build", photos, "-o", scratch],
        "ratio": [*TFREC, "build", photos, "-o", scratch, "--split-ratio", "train=0.8,val=0.2"],
        "inspect": [*TFREC, "inspect", shards],
        "duplicates": [*TFREC, "inspect", shards, "--duplicates"],
    }
    runs = in_turn(commands, rounds, lambda name: shutil.rmtree(scratch, ignore_errors=True))
    groups = tfrec.inspect(shards, duplicates=True).near_duplicates
    found = {tuple(sorted(int(Path(each.filename).stem) for each in group)) for group in groups}
    planted = {(number - 1, number) for number in range(99, count, 100)}
    print_row(
        f"{count:,} of {size[0]}×{size[1]}",
        *(f"{run.seconds:.1f} ({run.user_seconds:.1f})" for run in runs.values()),
        f"{runs['duplicates'].largest_process / 1e6:.0f}",
        f"{len(found & planted):,} of {len(planted):,}",
        len(found - planted),
    )


def measure_leaks(name: str, folder: Path, rounds: int) -> None:
    """Builds the same files as one split, which is not searched, and as three."""
    source, scratch = OUT / "splits", OUT / "scratch"
    for number, path in enumerate(inputs.files_in(folder, ".jpg", ".png")):
        link = source / {8: "val", 9: "test"}.get(number % 10, "train") / path.relative_to(folder)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(path)
    commands = {
        "one": [*TFREC, "build", folder, "-o", scratch],
        "three": [*TFREC, "build", source, "-o", scratch, "--leaks", "keep"],
    }
    one, three = in_turn(commands, rounds, lambda name: shutil.rmtree(scratch, ignore_errors=True)).values()
    times = (f"{run.seconds:.1f} ({run.user_seconds:.1f})" for run in (one, three))
    print_row(name, *times, f"{three.seconds / one.seconds - 1:+.0%}")
    shutil.rmtree(source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)  # accepted as by the other benchmarks; copied-up photos would all be duplicates
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    commands = "`build`, seconds (CPU)", "with `--split-ratio`", "`inspect`", "with `--duplicates`"
    print_header("JPEGs", *commands, "Its peak MB", "Copies found", "False groups")
    for count, size in SETS:
        measure(count, size, args.rounds)
    print_header("Pictures", "One split, seconds (CPU)", "Three splits", "Looking for leaks")
    measure_leaks("10,000 photos of 375×500", inputs.distinct_photos(*SETS[0]), args.rounds)
    measure_leaks("100,000 PNGs of 32×32", inputs.tiny_images(100_000), args.rounds)
    shutil.rmtree(OUT)


if __name__ == "__main__":
    main()
