"""Puts each sample's annotated boxes on its upright picture."""

from collections import Counter

from tfrec_cli.builder.files import Files
from tfrec_cli.images.header import BadImage
from tfrec_cli.schema.boxes import Objects
from tfrec_cli.sources.samples import BadFile, Sample


def place_boxes(
    samples: list[Sample], images: Files, bad: dict[int, list[BadFile]]
) -> tuple[list[Sample], Counter[str]]:
    """Returns the samples with their Objects, and what was clipped or dropped. Adds those that do not fit to `bad`."""
    placed, changes = list(samples), Counter[str]()
    for index, sample in enumerate(samples):
        if "boxes" not in sample.values or index in bad:
            continue
        try:
            corners, labels, crowds, dropped = sample.values["boxes"].place(images.header(index))
        except BadImage as error:
            bad[index].append(BadFile(sample.path, str(error)))
            continue
        objects = Objects(corners.astype("<f4").tobytes(), tuple(labels.tolist()), tuple(crowds.tolist()))
        placed[index] = sample.replace(values={**sample.values, "boxes": objects})
        changes.update(dropped)
    return placed, changes
