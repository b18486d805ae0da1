import numpy as np
import pytest
from PIL import Image

import tfrec_cli as tfrec
from tests import foreign
from tests.reading import built, numbered
from tfrec_cli import Augment, DataError, OptionError
from tfrec_cli.draw.display import class_colour
from tfrec_cli.previewer import sheet as preview_sheet


@pytest.fixture
def drawn(monkeypatch):
    """Runs a preview, and gives the cells, the columns and the legend that went into its grid."""
    calls, draw_grid = [], preview_sheet.draw_grid
    monkeypatch.setattr(preview_sheet, "draw_grid", lambda *parts: calls.append(parts) or draw_grid(*parts))
    return lambda source, **options: tfrec.preview(source, None, **options) and calls.pop()


def numbers(cells):
    return [cell.picture.getpixel((0, 0))[0] for cell in cells]


@pytest.mark.parametrize("kind", ["shards", "gzip", "images"])
def test_samples_come_from_across_the_dataset_or_from_one_class(tmp_path, drawn, kind):
    labels = ["ant"] * 50 + ["bee"] * 7 + ["cat"] * 3
    source = numbered(tmp_path, labels=labels, min_shards=2, compression="gzip" if kind == "gzip" else "none")
    source, options = (sorted(tmp_path.glob("images/*")), {"labels": labels}) if kind == "images" else (source, {})
    cells = drawn(source, count=12, **options)[0]
    assert len(set(numbers(cells))) == 12 and {number // 20 for number in numbers(cells)} == {0, 1, 2}
    assert [cell.caption[:2] for cell in cells] == [[labels[at], f"{at:03d}.png"] for at in numbers(cells)]
    assert numbers(drawn(source, count=12, **options)[0]) == numbers(cells)
    assert numbers(drawn(source, count=12, seed=1, **options)[0]) != numbers(cells)
    assert sorted(numbers(drawn(source, only_class="cat", **options)[0])) == [57, 58, 59]


def test_splits_are_named_or_chosen(tmp_path, drawn):
    root = foreign.class_folders(tmp_path, splits=("train", "val"), count=1)
    assert {cell.caption[-1].split()[0] for cell in drawn(root)[0]} == {"train", "val"}
    assert {cell.caption[1][:4] for cell in drawn(root, split="val")[0]} == {"val/"}


def test_each_row_has_the_original_and_its_variants(tmp_path, drawn):
    shards = built(tmp_path, [np.full((4, 4, 1), level, np.uint8) for level in (60, 200)])
    cells, columns, _ = drawn(shards, augment=Augment(brightness=0.1), variants=3)
    rows = np.reshape(numbers(cells), (2, columns))
    assert columns == 4 and sorted(rows[:, 0]) == [60, 200]
    assert np.abs(rows - rows[:, :1]).max() <= 26 and len(set(rows.ravel())) > 5


def test_masks_are_overlaid_with_a_legend(tmp_path, drawn):
    masks = np.zeros((2, 8, 8, 1), np.uint8)
    masks[0, :, 4:], masks[1, 0] = 2, 1
    shards = built(tmp_path, np.zeros_like(masks), masks=masks, classes=["sky", "car", "road"])
    (cell,), _, legend = drawn(shards, only_class="road")
    assert legend == [("0 sky", class_colour(0)), ("2 road", class_colour(2))]
    assert cell.picture.getpixel((50, 100)) == (0, 0, 0)
    assert np.allclose(cell.picture.getpixel((170, 100)), np.multiply(class_colour(2), 0.45), atol=1)


@pytest.mark.parametrize(("layout", "name", "class_id"), [(foreign.detection, "dog", 2), (foreign.tfds_boxes, 1, 1)])
def test_boxes_are_drawn_where_each_variant_has_them(tmp_path, drawn, layout, name, class_id):
    foreign.write_layout(tmp_path, layout, 2)
    original, *variants = drawn(tmp_path, only_class=name, count=1, augment=Augment(flip_left_right=True), variants=8)[
        0
    ]
    width, height = original.picture.size

    def has_edge(cell, x):
        return cell.picture.getpixel((int(x * (width - 1)), int(0.45 * height))) == class_colour(1 + class_id)

    assert has_edge(original, 0.75)
    assert {(has_edge(cell, 0.75), has_edge(cell, 0.875)) for cell in variants} == {(True, False), (False, True)}


def test_twelve_bit_bands_fill_the_display_range(tmp_path, drawn):
    image = foreign.photo(0, channels=5).astype(np.uint16) * 16
    (cell,), _, _ = drawn(built(tmp_path, [image], "tif"))
    assert np.ptp(cell.picture) == 255 and cell.caption[-1] == "24x32x5  uint16"


def test_the_picture_is_saved(tmp_path):
    result = tfrec.preview(numbered(tmp_path, 3), tmp_path / "new/grid.png")
    assert result.samples == 3 and np.array_equal(Image.open(result.path), result.image)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"only_class": "dog"}, OptionError, "Choose from: ant, bee"),
        ({"only_class": 7}, DataError, "no samples of the class"),
        ({"count": 0}, OptionError, "count"),
        ({"count": 10**6}, OptionError, "at most"),
        ({"variants": 2}, OptionError, "needs an augmentation"),
        ({"out": "train-00000-of-00001.tfrecord"}, OptionError, "must end in"),
    ],
)
def test_refusals(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        tfrec.preview(numbered(tmp_path, 2, ["ant", "bee"]), **{"out": None} | options)
