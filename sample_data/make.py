"""Draws the sample data: `python sample_data/make.py`. The same seed gives the same pictures.

The shapes are coloured and asymmetric, and lie on a texture, so that every augmentation shows.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

HERE = Path(__file__).parent
# Outlines in a square from -1 to 1, x then y; and each shape's colour.
SHAPES = {
    "arrow": ([(-1, -0.1), (0.1, -0.1), (0.1, -0.8), (1, 0.2), (0.1, 0.7), (0.1, 0.4), (-1, 0.4)], (220, 60, 50)),
    "boot": ([(-0.7, -1), (0.1, -1), (0.1, 0.2), (1, 0.5), (1, 1), (-0.7, 1)], (50, 170, 80)),
    "flag": ([(-0.8, -1), (1, -0.6), (0.4, -0.3), (0.8, 0.2), (-0.4, 0.1), (-0.4, 1), (-0.8, 1)], (50, 100, 225)),
    "lightning": ([(0.5, -1), (0.2, -0.2), (0.8, -0.2), (-0.5, 1), (-0.2, 0.2), (-0.8, 0.2)], (245, 200, 40)),
}


def background(rng: np.random.Generator, height: int, width: int) -> Image.Image:
    """Soft blotches under slanted stripes, lighter at the top."""
    blotches = Image.fromarray(rng.integers(105, 165, (4, 4, 3), np.uint8))
    pixels = np.asarray(blotches.resize((width, height), Image.Resampling.BICUBIC), float)
    y, x = np.mgrid[:height, :width]
    shade = 14 * np.sin((x + 2 * y) / rng.uniform(3, 5)) + 40 * (0.5 - y / height)
    return Image.fromarray((pixels + shade[..., None]).clip(0, 255).astype(np.uint8))


def outline(rng: np.random.Generator, name: str, centre: np.ndarray, radius: float) -> list[tuple[float, float]]:
    angle = rng.uniform(-0.2, 0.2)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return [tuple(point) for point in np.array(SHAPES[name][0]) @ turn * radius + centre]


def tint(rng: np.random.Generator, name: str) -> tuple[int, ...]:
    return tuple(int(level) for level in (np.array(SHAPES[name][1]) + rng.integers(-20, 21, 3)).clip(0, 255))


def save(image: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=88, optimize=True)


def make_shapes(rng: np.random.Generator) -> None:
    for name in SHAPES:
        for number in range(40):
            height, width = rng.integers(112, 177, 2).tolist()
            image = background(rng, height, width)
            centre = np.array([width, height]) * rng.uniform(0.42, 0.58, 2)
            points = outline(rng, name, centre, min(height, width) * rng.uniform(0.28, 0.36))
            ImageDraw.Draw(image).polygon(points, tint(rng, name), outline=(30, 30, 30))
            save(image, HERE / "shapes" / name / f"{name}_{number:02d}.jpg")


def make_pairs(rng: np.random.Generator) -> None:
    names = list(SHAPES)[:3]
    for number in range(64):
        image, mask = background(rng, 128, 128), Image.new("L", (128, 128))
        for place, index in zip(((36, 40), (92, 46), (62, 92)), rng.permutation(3).tolist(), strict=True):
            points = outline(rng, names[index], place + rng.uniform(-8, 8, 2), rng.uniform(19, 26))
            ImageDraw.Draw(image).polygon(points, tint(rng, names[index]))
            ImageDraw.Draw(mask).polygon(points, index + 1)
        save(image, HERE / "pairs" / "images" / f"scene_{number:02d}.jpg")
        save(mask, HERE / "pairs" / "masks" / f"scene_{number:02d}.png")
    (HERE / "pairs" / "classes.txt").write_text("".join(f"{name}\n" for name in ("background", *names)))


def make_competition(rng: np.random.Generator) -> None:
    """Four pictures for each patient, in unequal classes. The score follows from the shape and the age together."""
    shares = {"arrow": 0.6, "boot": 0.25, "flag": 0.15}
    numbers = iter(rng.permutation(100).tolist())
    for split, patients in {"train": range(20), "test": range(20, 25)}.items():
        rows = [["image_id", "patient_id", "age", "label", "score"]]
        for patient in patients:
            age = int(rng.integers(20, 81))
            for index in rng.choice(3, 4, p=list(shares.values())).tolist():
                name, image_id = list(shares)[index], f"img_{next(numbers):03d}"
                image = background(rng, 40, 40)
                points = outline(rng, name, rng.uniform(14, 26, 2), rng.uniform(10, 14))
                ImageDraw.Draw(image).polygon(points, tint(rng, name))
                save(image, HERE / "competition" / split / f"{image_id}.jpg")
                score = index + age / 20 + rng.normal(0, 0.05)
                rows.append([image_id, f"p{patient:02d}", str(age), name, f"{score:.2f}"])
        lines = (",".join(row if split == "train" else row[:3]) + "\n" for row in rows)
        (HERE / "competition" / f"{split}.csv").write_text("".join(lines))


def make_objects(rng: np.random.Generator) -> None:
    """YOLO's layout: a line for each box, with its class, centre and size as shares of the picture."""
    names, size = list(SHAPES)[:3], np.array([128, 96])
    for number in range(24):
        split, image, lines = "train" if number < 18 else "val", background(rng, 96, 128), []
        for place in rng.permutation([(26, 30), (64, 64), (102, 34)])[: rng.integers(1, 4)]:
            index = rng.integers(3)
            points = outline(rng, names[index], place + rng.uniform(-4, 4, 2), rng.uniform(12, 18))
            ImageDraw.Draw(image).polygon(points, tint(rng, names[index]))
            low, high = np.min(points, 0) / size, (np.max(points, 0) + 0.5) / size
            lines.append(
                " ".join([str(index), *(f"{share:.4f}" for share in (*(low + high) / 2, *(high - low)))]) + "\n"
            )
        save(image, HERE / "objects" / "images" / split / f"scene_{number:02d}.jpg")
        (labels := HERE / "objects" / "labels" / split).mkdir(parents=True, exist_ok=True)
        (labels / f"scene_{number:02d}.txt").write_text("".join(lines))
    (HERE / "objects" / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: [{', '.join(names)}]\n")


if __name__ == "__main__":
    make_shapes(np.random.default_rng(0))
    make_pairs(np.random.default_rng(1))
    make_competition(np.random.default_rng(2))
    make_objects(np.random.default_rng(3))
