import numpy as np
import pytest
from PIL import Image

import tfrec_cli as tfrec
from tests import foreign
from tests.reading import built, numbered
from tfrec_cli import Augment, DataError, OptionError
from tfrec_cli.draw.colours import ClassColours

COLOURS = ClassColours()


def numbers(sheet):
    return [picture.getpixel((0, 0))[0] for picture in sheet.pictures]


@pytest.mark.parametrize("kind", ["shards", "gzip", "images"])
def test_samples_come_from_across_the_dataset_or_from_one_class(tmp_path, drawn, kind):
    labels = ["ant"] * 50 + ["bee"] * 7 + ["cat"] * 3
    source = numbered(tmp_path, labels=labels, min_shards=2, compression="gzip" if kind == "gzip" else "none")
    source, options = (sorted(tmp_path.glob("images/*")), {"labels": labels}) if kind == "images" else (source, {})
    sheet = drawn(source, count=12, **options)
    assert len(set(numbers(sheet))) == 12 and {number // 20 for number in numbers(sheet)} == {0, 1, 2}
    assert [caption[:2] for caption in sheet.captions] == [(labels[at], f"{at:03d}.png") for at in numbers(sheet)]
    assert numbers(drawn(source, count=12, **options)) == numbers(sheet)
    assert numbers(drawn(source, count=12, seed=1, **options)) != numbers(sheet)
    assert sorted(numbers(drawn(source, only_class="cat", **options))) == [57, 58, 59]


def test_splits_are_named_or_chosen(tmp_path, drawn):
    root = foreign.class_folders(tmp_path, splits=("train", "val"), count=1)
    assert {caption.facts.split()[0] for caption in drawn(root).captions} == {"train", "val"}
    assert {caption.filename[:4] for caption in drawn(root, split="val").captions} == {"val/"}


def test_each_sample_stands_beside_its_variants(tmp_path, drawn):
    shards = built(tmp_path, [np.full((4, 4, 1), level, np.uint8) for level in (60, 200)])
    rows = np.reshape(numbers(drawn(shards, augment=Augment(brightness=0.1), variants=3)), (2, 4))
    assert sorted(rows[:, 0]) == [60, 200]
    assert np.abs(rows - rows[:, :1]).max() <= 26 and len(set(rows.ravel())) > 5


@pytest.mark.parametrize("options", [{}, {"augment": Augment.standard()}, {"augment": Augment(), "masks_as": "beside"}])
def test_the_default_sheet_fits_a_screen_and_tiny_pictures_get_more_cells(tmp_path, options):
    counts = []
    for side in (100, 16):
        masks = np.uint8(np.indices((100, side, side, 1)).sum(0) // 4 % 30)
        shards = built(tmp_path / str(side), masks, masks=masks, mask_values="keep")
        result = tfrec.preview(shards, None, **options)
        assert 1000 < result.image.width <= 1820 and 600 < result.image.height <= 960
        counts.append(result.samples)
    assert counts[1] > 2 * counts[0] >= 8


def test_masks_are_overlaid_outlined_or_shown_beside_with_a_legend(tmp_path, drawn):
    masks = np.zeros((2, 8, 8, 1), np.uint8)
    masks[0, :, 4:], masks[1, 0] = 2, 1
    shards = built(tmp_path, np.full_like(masks, 100), masks=masks, classes=["sky", "car", "road"])
    road, grey = COLOURS.of_mask(2), (100, 100, 100)
    tinted = tuple(round(70 + 0.3 * part) for part in road)
    for masks_as, row in {
        "overlay": [grey, road, tinted],
        "outline": [grey, road, grey],
        "beside": [grey, grey, grey, (0, 0, 0), road, road],
    }.items():
        sheet = drawn(shards, only_class="road", masks_as=masks_as, cell=80)
        assert [sheet.pictures[0].getpixel((x, 40)) for x in (20, 40, 60, 102, 122, 142)[: len(row)]] == row
        sky = ("0 sky", (0, 0, 0)) if masks_as == "beside" else ("0 sky (not drawn)", None)
        assert sheet.legend == [sky, ("2 road", road)]


def test_a_thin_class_is_in_the_legend_only_where_the_cell_shows_it(tmp_path, drawn):
    masks = np.zeros((1, 400, 400, 1), np.uint8)
    masks[0, :, 200] = 1
    shards = built(tmp_path, np.zeros_like(masks), masks=masks, classes=["wall", "crack"])
    small, full = drawn(shards, cell=100), drawn(shards, cell=400)
    assert not np.any(small.pictures[0]) and len(small.legend) == 1
    assert np.array_equal(np.any(full.pictures[0], 2), masks[0, ..., 0]) and full.legend[1][0] == "1 crack"


@pytest.mark.parametrize("kind", ["shards", "images"])
def test_tiles_show_their_position(tmp_path, drawn, kind):
    y, x, _ = np.indices((16, 24, 1))
    shards = built(tmp_path, [np.uint8(8 * y + x)], tile=8)
    sheet = drawn(shards) if kind == "shards" else drawn(tmp_path / "images", tile=8)
    assert [caption.title for caption in sheet.captions] == [
        f"tile y {number // 64 * 8}, x {number % 64}" for number in numbers(sheet)
    ]
    assert len(sheet.groups) == 6


@pytest.mark.parametrize(("layout", "name", "class_id"), [(foreign.detection, "dog", 2), (foreign.tfds_boxes, 1, 1)])
def test_boxes_are_drawn_where_each_variant_has_them(tmp_path, drawn, layout, name, class_id):
    foreign.write_layout(tmp_path, layout, 2)
    sheet = drawn(tmp_path, only_class=name, count=1, cell=224, augment=Augment(flip_left_right=True), variants=8)
    original, *variants = sheet.pictures
    width, height = original.size

    def has_edge(picture, x):
        return picture.getpixel((int(x * (width - 1)), int(0.45 * height))) == COLOURS.of_box(class_id)

    assert has_edge(original, 0.75) and (str(name), COLOURS.of_box(class_id)) in sheet.legend
    assert {(has_edge(each, 0.75), has_edge(each, 0.875)) for each in variants} == {(True, False), (False, True)}


def test_twelve_bit_bands_fill_the_display_range(tmp_path, drawn):
    sheet = drawn(built(tmp_path, [foreign.photo(0, channels=5).astype(np.uint16) * 16], "tif"))
    assert np.ptp(sheet.pictures[0]) == 255 and sheet.captions[0].facts == "24x32x5  uint16"


def test_the_picture_is_saved_and_shows_in_a_notebook(tmp_path):
    result = tfrec.preview(numbered(tmp_path, 3), tmp_path / "new/grid.png")
    assert result.samples == 3 and np.array_equal(Image.open(result.path), result.image)
    assert np.array_equal(foreign.decode(result._repr_png_()), result.image)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"only_class": "dog"}, OptionError, "Choose from: ant, bee"),
        ({"only_class": 7}, DataError, "no samples of the class"),
        ({"count": 0}, OptionError, "count"),
        ({"count": 10**6}, OptionError, "at most"),
        ({"count": 100, "cell": 8000}, OptionError, "at most"),
        ({"variants": 2}, OptionError, "needs an augmentation"),
        ({"out": "train-00000-of-00001.tfrecord"}, OptionError, "must end in"),
    ],
)
def test_refusals(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        tfrec.preview(numbered(tmp_path, 2, ["ant", "bee"]), **{"out": None} | options)
