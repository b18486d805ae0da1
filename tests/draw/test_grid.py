import numpy as np
from PIL import Image

from tfrec_cli.draw.grid import Cell, draw_grid


def test_no_picture_or_swatch_is_covered_or_cut_off():
    sizes = [(200, 50), (30, 224), (1, 1), (224, 224), (60, 60)]
    cells = [Cell(Image.new("RGB", size, (at + 1, 0, 200)), ["long " * 90] * at) for at, size in enumerate(sizes)]
    legend = [(f"class {at} " * at, (at, 200, 0)) for at in range(30)]
    pixels = np.asarray(draw_grid(cells, 2, legend))
    assert [(pixels == (at + 1, 0, 200)).all(2).sum() for at in range(5)] == [w * h for w, h in sizes]
    assert {(pixels == colour).all(2).sum() for _, colour in legend} == {12 * 12}
