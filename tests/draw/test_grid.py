import numpy as np
import pytest
from PIL import Image

from tfrec_cli.draw.grid import Caption, Group, draw_grid


@pytest.mark.parametrize("cells", [1, 3])
def test_no_picture_or_swatch_is_covered_or_cut_off(cells):
    sizes = [(200, 50), (30, 224), (1, 1), (224, 224), (60, 60)]
    groups = [
        Group([Image.new("RGB", size, (at + 1, 0, 200))] * cells, Caption(*["long " * 90] * min(at, 3)))
        for at, size in enumerate(sizes)
    ]
    legend = [(f"class {at} " * at, (at, 200, 0)) for at in range(30)]
    pixels = np.asarray(draw_grid(groups, 2, legend, "a note"))
    assert [(pixels == (at + 1, 0, 200)).all(2).sum() for at in range(5)] == [cells * w * h for w, h in sizes]
    assert {(pixels == colour).all(2).sum() for _, colour in legend} == {12 * 12}
