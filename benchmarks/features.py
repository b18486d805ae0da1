"""Times the features that have no peer, on a small and a large input, through the command and through Python."""

import argparse
import re
import shutil
import sys

from benchmarks import inputs
from benchmarks.timing import TFREC, in_turn, print_header, print_row

OUT = inputs.WORK / "out"
COUNTS = (50, 2000)


def python(code: str) -> list[str]:
    return [sys.executable, "-c", f"import tfrec_cli as tfrec\n{code}"]


def commands(count: int, args: argparse.Namespace) -> dict[str, list[object]]:
    photos, pairs = inputs.photos(count, args.photos), inputs.pairs(count, args.images, args.masks)
    shards, out = OUT / "shards", ["-o", OUT / "scratch" / "out"]
    table = OUT / "labels.csv"
    rows = (f"{path.stem},{path.parent.name},{n / 7},{n % 90}\n" for n, path in enumerate(photos.rglob("*.jpg")))
    table.write_text("id,label,score,age\n" + "".join(rows))
    regression = ["--task", "regression", "--label-column", "score", "--columns", "age"]
    batched = f"{str(photos)!r}, batch_size=32, size=(224, 224)"
    words: dict[str, list[object]] = {
        "`--help`": ["--help"],
        "`build`": ["build", photos, *out],
        "`build --overwrite`, unchanged": ["build", photos, "-o", shards, "--overwrite"],
        "`build --split-ratio`": ["build", photos, "--split-ratio", "train=0.8,val=0.2", *out],
        "`build`, from a pattern": ["build", f"{photos}/{{label}}/*.jpg", *out],
        "`build --task regression --columns`": ["build", photos, "--labels", table, *regression, *out],
        "`build --with`": ["build", pairs / "images", "--with", f"depth={pairs / 'masks'}", *out],
        "`build --skip-empty`, pairs": ["build", pairs, "--skip-empty", *out],
        "`build`, boxes from COCO": ["build", inputs.coco_boxes(photos), *out],
        "`build --labels`": ["build", photos, "--labels", table, *out],
        "`build --encoding raw --compression gzip`": [
            "build",
            photos,
            "--encoding",
            "raw",
            "--compression",
            "gzip",
            *out,
        ],
        "`build`, pairs": ["build", pairs, *out],
        "`build`, pairs with colour masks": ["build", pairs / "images", "--masks", inputs.colour_masks(pairs), *out],
        "`build --tile 128x128`, pairs": ["build", pairs, "--tile", "128x128", *out],
        "`inspect`": ["inspect", shards],
        "`inspect --html`": ["inspect", shards, "--html", OUT / "report.html"],
        "`inspect --deep`": ["inspect", shards, "--deep"],
        "`inspect --duplicates`": ["inspect", shards, "--duplicates"],
        "`extract`": ["extract", shards, *out],
        "`repack --shuffle`": ["repack", shards, "--shuffle", *out],
        "`preview --aug`": ["preview", "--aug", shards, "-o", OUT / "preview.png"],
    }
    return {title: [*TFREC, *own] for title, own in words.items()} | {
        "`tfrec.build`": python(f"tfrec.build({str(photos)!r}, {str(out[1])!r})"),
        "`tfrec.build` with `split_ratio`": python(
            f"tfrec.build({str(photos)!r}, {str(out[1])!r}, split_ratio='train=0.8,val=0.2')"
        ),
        "`tfrec.inspect`": python(f"tfrec.inspect({str(shards)!r})"),
        "importing TensorFlow alone": python("import tensorflow"),
        "`tfrec.load` from shards, one epoch": python(
            f"for _ in tfrec.load({batched.replace(str(photos), str(shards))}): pass"
        ),
        "`tfrec.load` of file names alone": python(f"list(tfrec.load({str(shards)!r}, x='filename', y=None))"),
        "`tfrec.load` from folders, one epoch": python(f"for _ in tfrec.load({batched}): pass"),
        "`tfrec.batches` from folders, one epoch": python(
            f"b = tfrec.batches({batched})\nfor i in range(len(b)): b[i]"
        ),
    }


def chosen(count: int, args: argparse.Namespace) -> dict[str, list[object]]:
    """Later commands read the shards that the rebuild writes, so that always runs."""
    return {title: own for title, own in commands(count, args).items() if re.search(f"{args.only}|overwrite", title)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a regular expression for the titles to run")
    args = parser.parse_args()
    OUT.mkdir(parents=True, exist_ok=True)
    runs = [
        in_turn(chosen(count, args), args.rounds, lambda name: shutil.rmtree(OUT / "scratch", ignore_errors=True))
        for count in COUNTS
    ]
    shutil.rmtree(OUT)
    print_header("Feature", *(f"Seconds for {count:,} images" for count in COUNTS), "Peak MB")
    for title in runs[0]:
        print_row(
            title, *(f"{own[title].seconds:.2f}" for own in runs), f"{runs[-1][title].largest_process / 1e6:,.0f}"
        )


if __name__ == "__main__":
    main()
