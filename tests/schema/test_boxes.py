import numpy as np
import pytest

from tfrec_cli.dataset.layouts import stored_boxes
from tfrec_cli.images.geometry import tiling
from tfrec_cli.schema.boxes import Objects


@pytest.mark.parametrize("overlap", [0, 5])
def test_a_tile_looks_only_at_boxes_near_it_and_misses_none(overlap):
    size, random = (203, 317), np.random.default_rng(0)
    starts = random.integers(0, np.subtract(size, 20), (500, 2))
    corners = np.stack([starts, starts + random.integers(1, 21, (500, 2))], 1) / size
    objects = Objects(corners.astype("<f4").tobytes(), tuple(range(500)), (False, True) * 250)
    boxes, tiles = stored_boxes("default", None), tiling(size, (32, 48), overlap)
    indexed = objects.indexed(tiles)
    assert [boxes.transform(indexed, tile) for tile in tiles] == [boxes.transform(objects, tile) for tile in tiles]
    assert sum(map(len, indexed.by_tile.values())) < 3 * 500
