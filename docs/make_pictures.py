"""Draws the manual's pictures from sample_data: python docs/make_pictures.py"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import tfrec_cli as tfrec
from tfrec_cli.draw.cell import side_by_side, thumbnail

DOCS = Path(__file__).parent
PAIRS = DOCS.parent / "sample_data" / "pairs"
SIDE, VARIANTS, DRAWS = 64, 3, 24
FIELDS = {
    "rotation": {"rotation": 45},
    "flip_left_right": {"flip_left_right": True},
    "flip_up_down": {"flip_up_down": True},
    "shift": {"shift": 0.2},
    "zoom": {"zoom": 0.3},
    "shear": {"shear": 25},
    "crop": {"crop": (64, 96)},
    "resized_crop": {"resized_crop": (0.2, 1)},
    "brightness": {"brightness": 0.3},
    "contrast": {"contrast": 0.7},
    "saturation": {"saturation": 0.9},
    "hue": {"hue": 0.25},
    "noise": {"noise": 0.2},
    "blur": {"blur": 4},
    "interpolation": {"resized_crop": 0.02, "interpolation": "nearest"},
    "fill": {"rotation": 45, "fill": "constant"},
}


def strip(image, augment):
    """The original, and the draws that differ most from it and from each other."""
    draws = [thumbnail(each, SIDE) for each in augment(np.stack([image] * DRAWS), seed=0).numpy()]
    shown = [thumbnail(image, SIDE)]

    def novelty(draw):
        return min(np.abs(np.float32(draw) - np.float32(other.resize(draw.size))).mean() for other in shown)

    while len(shown) <= VARIANTS and novelty(next_draw := max(draws, key=novelty)):
        shown.append(next_draw)
    picture = Image.new("RGB", ((SIDE + 2) * (1 + VARIANTS) - 2, SIDE), "white")
    for place, each in enumerate(shown):
        picture.paste(each, (place * (SIDE + 2), 0))
    return picture


def tasks():
    """Samples with labels, with a mask and with boxes."""
    kinds = {"shapes": {"count": 2}, "pairs": {"count": 1, "masks_as": "beside"}, "objects": {"count": 2}}
    return side_by_side(
        [tfrec.preview(PAIRS.parent / name, None, cell=150, **own).image for name, own in kinds.items()]
    )


def main():
    image = np.asarray(Image.open(sorted((PAIRS / "images").iterdir())[0]))
    for name, fields in FIELDS.items():
        strip(image, tfrec.Augment(**fields)).save(DOCS / "images" / f"{name}.jpg", quality=88)
    grid = tfrec.preview(
        PAIRS,
        None,
        augment=replace(tfrec.Augment.standard(), rotation=45, contrast=(0.5, 1.5)),
        count=2,
        masks_as="beside",
    ).image
    grid.save(DOCS / "images" / "preview.png", optimize=True)
    tasks().save(DOCS / "images" / "tasks.png", optimize=True)


if __name__ == "__main__":
    main()
