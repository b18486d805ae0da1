"""The sources from which tfrec 0.2.0 wrote the datasets beside this file, and the options that it was given."""

import numpy as np

from tests.folders import put

HEIGHT, WIDTH = 8, 16
CLASSES = ["cat", "dog"]
# By split and picture: (class, xmin, ymin, xmax, ymax, is_crowd)
BOXES = {
    "train": {0: [(1, 2, 1, 10, 4, 0), (0, 8, 3, 16, 8, 0)], 1: [], 2: [(0, 0, 0, 4, 6, 0), (1, 5, 2, 7, 3, 1)]},
    "val": {3: [(1, 1, 2, 3, 7, 0)]},
}
ROWS = [
    {"price": 1.5, "weight": -2.0, "age": 31, "height": 0.25, "town": "Zürich"},
    {"price": 0.125, "weight": 7.5, "age": 4, "height": 1.75, "town": "Lima"},
    {"price": 900.0, "weight": 0.5, "age": 58, "height": 1.5, "town": "Oslo"},
]
OPTIONS = {
    "boxes": {},
    "tf_models_boxes": {"layout": "tf-models", "encoding": "png"},
    "regression": {"task": "regression", "label_column": ["price", "weight"], "columns": ["age", "height", "town"]},
    "further": {"with_": {"after": "after", "depth": "depth"}},
    "unlabelled_split": {},
    "divided": {"split_ratio": {"train": 0.5, "val": 0.5}, "seed": 7},
}


def pixels(number, channels=3, dtype=np.uint8):
    """Returns a picture that is like no other number's, and has its number in its first value."""
    values = np.arange(HEIGHT * WIDTH * channels).reshape(HEIGHT, WIDTH, channels)
    return ((values**2 * (2 * number + 3) + values * 7) % 251 * (np.iinfo(dtype).max // 255) + number).astype(dtype)


def mask(number):
    return (np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH, 1) // (5 + number) % 3).astype(np.uint8)


def lay_out(name, root):
    """Writes a dataset's source files into `root`, and returns it."""
    if name.endswith("boxes"):
        lines = ["path,class,xmin,ymin,xmax,ymax,is_crowd,split"]
        for split, pictures in BOXES.items():
            for number, boxes in pictures.items():
                put(root / f"images/{number}.png", pixels(number))
                cells = [",".join(map(str, (CLASSES[label], *rest))) for label, *rest in boxes] or [",,,,,"]
                lines += [f"images/{number}.png,{box},{split}" for box in cells]
        put(root / "boxes.csv", "\n".join(lines))
    elif name == "regression":
        lines = [",".join(["path", *ROWS[0]])]
        for number, row in enumerate(ROWS):
            put(root / f"images/{number}.png", pixels(number))
            lines.append(",".join(map(str, (f"images/{number}.png", *row.values()))))
        put(root / "labels.csv", "\n".join(lines))
    elif name == "further":
        for number in range(2):
            put(root / f"images/{number}.png", pixels(number))
            put(root / f"masks/{number}.png", mask(number))
            put(root / f"after/{number}.png", pixels(number + 10))
            put(root / f"depth/{number}.png", pixels(number + 20, 1, np.uint16))
    elif name == "unlabelled_split":
        for number in range(6):
            folder = f"train/{CLASSES[number % 2]}" if number < 4 else "test"
            put(root / f"{folder}/{number}.png", pixels(number))
    else:
        for number in range(12):
            put(root / f"{CLASSES[number % 2]}/{number}.png", pixels(number))
    return root
