"""The numbers and sizes of all boxes, and what reading other people's boxes must know beforehand."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf, sqrt

from tfrec_cli.dataset.faults import Faults, ScannedBatch
from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.dataset.image_stats import Pictures
from tfrec_cli.schema.boxes import Boxes
from tfrec_cli.tfrecord.scan import RecordBatch, scan

SIZE_NAMES = ("small", "medium", "large")
_SMALL_BELOW, _MEDIUM_BELOW = 32, 96  # COCO's limits, for the root of a box's area in pixels
_PIXELS_FROM = 1.5  # a corner beyond this is no fraction of the picture


class BoxStats:
    def __init__(self, boxes: Boxes, keeps_sides: bool = False) -> None:
        self.boxes = boxes
        self.each: dict[str, Counter[int]] = defaultdict(Counter)  # by split: records by their boxes, crowds aside
        self.sizes: dict[str, Counter[str]] = defaultdict(Counter)  # by split
        self.sides = array("d") if keeps_sides else None  # the root of each box's area, in pixels
        self.least_id: float = inf
        self.uneven, self.in_pixels = Faults(), Faults()

    def add(self, rows: ScannedBatch, images: Pictures | None = None) -> None:
        boxes, table, split = self.boxes, rows.table, rows.file.split
        label = boxes.label if boxes.label and boxes.label.type == "int64" else None
        labels = table.lists(boxes.label.key, boxes.label.type) if boxes.label else None
        columns = zip(*(table.lists(key, "float") for key in boxes.sides), strict=True)
        for row, (sides, crowds) in enumerate(zip(columns, table.lists(boxes.crowd_key, "int64"), strict=True)):
            sides = sides if len(sides) > 1 else tuple(sides[0][start::4] for start in range(4))
            lengths = {*map(len, sides), *([len(labels[row])] if labels else ()), *([len(crowds)] if crowds else ())}
            if len(lengths) > 1:
                self.uneven.add(rows.place(row))
                continue
            self.each[split][lengths.pop() - sum(map(bool, crowds))] += 1
            if label and labels:
                self.least_id = min((self.least_id, *labels[row]))
            if max((*sides[2], *sides[3], 0)) > _PIXELS_FROM:
                self.in_pixels.add(rows.place(row))
            elif images and (image := images[row]):
                self._add_sizes(split, zip(*sides, strict=True), image.height * image.width)

    def _add_sizes(self, split: str, boxes: Iterable[Sequence[float]], pixels: int) -> None:
        sides = [sqrt(abs((ymax - ymin) * (xmax - xmin)) * pixels) for ymin, xmin, ymax, xmax in boxes]
        self.sizes[split].update(SIZE_NAMES[(side >= _SMALL_BELOW) + (side >= _MEDIUM_BELOW)] for side in sides)
        if self.sides is not None:
            self.sides.extend(sides)

    def fitted(self) -> Boxes:
        """Returns the feature with its most boxes. The Object Detection API counts from 1, unless 0 occurs."""
        counts_from_1 = self.boxes.key.startswith("image/object/") and 1 <= self.least_id < inf
        most = max((count for each in self.each.values() for count in each), default=1)
        return replace(self.boxes, most=max(most, 1), first_id=self.boxes.first_id or int(counts_from_1))


def scan_boxes(boxes: Boxes, records: RecordSet) -> BoxStats:
    """Damage is left for whoever reads the records to report."""
    stats = BoxStats(boxes)
    for file in records.files:
        for batch in scan(file.path):
            if isinstance(batch, RecordBatch):
                stats.add(ScannedBatch.of(file, batch))
    return stats
