"""What load makes of each sample."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfrec_cli as tfrec
from tests import foreign
from tests.foreign import decode, encode, ids, photo
from tests.reading import EVERY_COLOUR, EVERY_MOVE, arrays, built, difference, noise, save
from tfrec_cli import Augment
from tfrec_cli.augment import xla


def pillow_resized(pixels, size, method=Image.Resampling.BILINEAR):
    return np.asarray(Image.fromarray(pixels.squeeze()).resize(size[::-1], method))


@pytest.mark.parametrize(
    "options",
    [{}, {"encoding": "raw"}, {"compression": "gzip"}, {"layout": "tf-models"}],
    ids=str,
)
@pytest.mark.parametrize("heights", [(24, 24), (1, 30)], ids=["one size", "mixed"])
def test_pixels_and_masks_are_exact(tmp_path, options, heights):
    images, masks = [noise(0, height) for height in heights], [ids(0, height) for height in heights]
    dataset = tfrec.load(built(tmp_path, images, masks=masks, **options))
    known = (24, 32) if heights[0] == 24 else (None, None)
    assert dataset.element_spec == (tf.TensorSpec([*known, 3]), tf.TensorSpec([*known, 1], tf.int32))
    for (image, mask), own_image, own_mask in zip(dataset, images, masks, strict=True):
        assert np.array_equal(image, own_image / np.float32(255)) and np.array_equal(mask, own_mask)


def test_jpeg_png_and_grey_files_mix_and_decode_as_in_pillow(tmp_path):
    paths = save(tmp_path / "a", [photo(0), photo(1, channels=1)], "jpeg") + save(
        tmp_path / "b", [photo(2, channels=1)]
    )
    tfrec.build(paths, tmp_path / "shards", shuffle=False)
    for (image, _), path in zip(tfrec.load(tmp_path / "shards", dtype="uint8"), paths, strict=True):
        assert np.array_equal(image, Image.open(path).convert("RGB"))


@pytest.mark.parametrize(("dtype", "channels"), [("uint16", 1), ("uint16", 3), ("uint8", 6), ("float32", 2)])
def test_deep_and_multi_band_pixels_are_read_and_augmented(tmp_path, dtype, channels):
    top = {"uint8": 255, "uint16": 65535, "float32": 1}[dtype]
    image = photo(0, channels=channels).astype(dtype) * (1 if dtype == "uint8" else 13) - 50 * (top == 1)
    shards = built(tmp_path, [image], "tif")
    assert np.array_equal(arrays(tfrec.load(shards))[0], image / np.float32(top))
    (changed,) = arrays(tfrec.load(shards, size=(12, 16), augment=Augment(rotation=1e-3, contrast=(1.5, 1.5))))
    expected = tf.image.adjust_contrast(tf.image.resize(image / top, (12, 16), antialias=True), 1.5)
    assert difference(changed, expected if top == 1 else np.clip(expected, 0, 1)).max() < 1e-3 * np.max(expected)


def test_value_range_and_stored_values(tmp_path):
    image = noise(0, channels=1).astype(np.uint16) * 16
    shards = built(tmp_path, [image], "tif")
    assert difference(arrays(tfrec.load(shards, value_range=(0, 4095)))[0], image / 4095).max() < 1e-6
    (stored,) = arrays(tfrec.load(shards, dtype="uint16"))
    assert stored.dtype == np.uint16 and np.array_equal(stored, image)
    with pytest.raises(tfrec.OptionError, match="cannot hold the stored uint16"):
        tfrec.load(shards, dtype="uint8")


@pytest.mark.parametrize(
    ("normalize", "expected"),
    [
        ("signed", lambda pixels: pixels / 127.5 - 1),
        ("imagenet", lambda pixels: (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        ("per_image", lambda pixels: (pixels - pixels.mean()) / pixels.std()),
        ("none", lambda pixels: pixels),
    ],
)
def test_normalize(tmp_path, normalize, expected):
    images = [noise(0), noise(1) // 2]
    (batch,) = arrays(tfrec.load(built(tmp_path, images), batch_size=2, normalize=normalize))
    assert difference(batch, [expected(image) for image in images]).max() < 1e-5


@pytest.mark.parametrize(("stored", "mode"), [(3, "L"), (1, "RGB"), (3, "RGBA"), (4, "RGB"), (4, "LA"), (2, "RGBA")])
def test_channels_convert_as_in_pillow(tmp_path, stored, mode):
    image = noise(0, channels=stored)
    (result,) = tfrec.load(built(tmp_path, [image], channels=stored), channels=len(mode), dtype="uint8")
    expected = np.atleast_3d(Image.fromarray(image.squeeze()).convert(mode))
    assert difference(result, expected).mean() < 0.01


SIZES = [(20, 30), (64, 64), (90, 96), (120, 200), (333, 500), (1000, 400)]


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_resizing_is_close_to_pillows_in_training_and_evaluation(tmp_path, kind):
    images = [pillow_resized(photo(0, 40, 40), size) for size in SIZES]
    masks = [ids(1, *size) for size in SIZES]
    shards = built(tmp_path, images, kind, masks=masks)
    plain = arrays(tfrec.load(shards, size=(48, 48), dtype="uint8"))
    trained = arrays(tfrec.load(shards, size=(48, 48), dtype="uint8", augment=Augment(rotation=1e-3)))
    for (image, mask), (other, _), source, source_mask in zip(plain, trained, images, masks, strict=True):
        assert difference(image, pillow_resized(decode(encode(source, kind)), (48, 48))).mean() < 1.5
        assert difference(image, other).max() <= 1
        assert (mask[..., 0] == pillow_resized(source_mask, (48, 48), Image.Resampling.NEAREST)).mean() > 0.95


def test_shrinking_is_antialiased(tmp_path):
    boards = [np.indices((side, side)).sum(0)[..., None].astype(np.uint8) % 2 * 255 for side in (75, 101, 149, 431)]
    for image in tfrec.load(built(tmp_path, boards), size=(48, 48), dtype="uint8"):
        assert difference(image[1:-1, 1:-1], np.full((46, 46, 1), 127.5)).max() < 12


@pytest.mark.parametrize("augment", [Augment(**EVERY_MOVE | {"shift": 0.7}, crop=40), Augment(crop=(9, 70))], ids=repr)
def test_decoding_only_a_window_of_a_jpeg_changes_no_pixel(tmp_path, augment):
    images = [decode(encode(noise(seed, 130 + seed, 170), "jpeg")) for seed in range(30)]
    as_jpeg = built(tmp_path / "a", [noise(seed, 130 + seed, 170) for seed in range(30)], "jpeg")
    ours, whole = (
        arrays(tfrec.load(shards, augment=augment, seed=0, dtype="uint8"))
        for shards in (as_jpeg, built(tmp_path / "b", images))
    )
    assert difference(ours, whole).max() <= 1 + augment.resamples


def test_a_resized_crop_is_the_same_window_on_every_path(tmp_path):
    """Upright windows go through TensorFlow's resize; the least rotation sends them through the kernel."""
    shards = built(tmp_path, [photo(seed, 91, 121) for seed in range(2)], "jpeg")
    fields = {"resized_crop": (0.05, 1), "flip_left_right": True, "flip_up_down": True}
    upright, turned = (
        np.stack(arrays(tfrec.load(shards, size=48, dtype="uint8", augment=augment, seed=0, repeat=True).take(40)))
        for augment in (Augment(**fields), Augment(**fields, rotation=1e-3))
    )
    assert difference(upright, turned)[:, 1:-1, 1:-1].max() <= 2


def test_fit_crops_or_pads_about_the_centre(tmp_path):
    image, mask = noise(0), ids(0)
    shards = built(tmp_path, [image], masks=[mask])
    ((cropped, cropped_mask),) = tfrec.load(shards, size=24, fit="crop", dtype="uint8")
    assert np.array_equal(cropped, image[:, 4:28]) and np.array_equal(cropped_mask, mask[:, 4:28])
    ((padded, padded_mask),) = tfrec.load(shards, size=32, fit="pad", dtype="uint8", mask_fill=-1)
    margins = [(4, 4), (0, 0), (0, 0)]
    assert np.array_equal(padded, np.pad(image, margins))
    assert np.array_equal(padded_mask, np.pad(mask.astype(int), margins, constant_values=-1))


def test_the_ignore_value_fills_and_is_all_zeros_when_one_hot(tmp_path):
    mask = ids(0)
    mask[0] = 255
    ((_, vectors),) = tfrec.load(built(tmp_path, [noise(0)], masks=[mask]), size=32, fit="pad", one_hot=True)
    assert np.array_equal(vectors, np.pad(mask == np.arange(3), [(4, 4), (0, 0), (0, 0)]))


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_a_mask_stays_on_its_object_through_everything(tmp_path, kind):
    masks = [
        pillow_resized(ids(seed) == 1, size, Image.Resampling.NEAREST)[..., None] for seed, size in enumerate(SIZES)
    ]
    masks = [mask.astype(np.uint8) for mask in masks]
    shards = built(tmp_path, [mask.repeat(3, 2) * 200 + 20 for mask in masks], kind, masks=masks)
    augment = Augment(**EVERY_MOVE, **EVERY_COLOUR, resized_crop=(0.3, 1), crop=48)
    for images, moved in tfrec.load(shards, size=56, augment=augment, batch_size=6, seed=0, repeat=True).take(5):
        ends = images.numpy().min((1, 2, 3), keepdims=True), images.numpy().max((1, 2, 3), keepdims=True)
        assert ((images[..., 1:2] > sum(ends) / 2).numpy() == moved.numpy()).mean((1, 2, 3)).min() > 0.93
        assert set(np.unique(moved)) == {0, 1}


def test_a_target_keeps_its_multiple_and_its_colours(tmp_path):
    targets = [photo(seed, 48, 64) for seed in range(3)]
    shards = built(tmp_path, [pillow_resized(target, (24, 32)) for target in targets], targets=targets)
    augment = Augment(crop=16, flip_left_right=True, brightness=0.1)
    for image, target in tfrec.load(shards, augment=augment, seed=0):
        assert np.median(difference(image - np.mean(image), tf.image.resize(target, (16, 16)) - np.mean(target))) < 0.01
        assert np.array_equal(np.round(target * 255) / np.float32(255), target)


def test_labels_one_hot_multi_label_and_file_names(tmp_path):
    shards = built(tmp_path / "a", [noise(0), noise(1)], labels=["bee", "ant"])
    ((_, labels, names),) = arrays(tfrec.load(shards, batch_size=2, one_hot=True, with_filenames=True))
    assert labels.tolist() == [[0, 1], [1, 0]] and names.tolist() == [b"000.png", b"001.png"]
    for heights in ((24, 24), (24, 25)):
        images = [noise(0, height) for height in heights]
        shards = built(tmp_path / str(heights[1]), images, labels=[["ant", "cat"], ["bee"]])
        assert [vector.tolist() for _, vector in arrays(tfrec.load(shards))] == [[1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize("layout", foreign.LAYOUTS, ids=lambda layout: layout.__name__)
def test_other_peoples_layouts(tmp_path, layout):
    written = foreign.write_layout(tmp_path, layout)
    options = {"y": None} if written[0].answer is None else {}
    for sample, expected in zip(arrays(tfrec.load(tmp_path, normalize="none", **options)), written, strict=True):
        image, answer = (sample, None) if expected.answer is None else sample
        assert np.array_equal(image, expected.image) and np.array_equal(answer, expected.answer)


def test_other_peoples_mixed_formats_in_a_zlib_file(tmp_path):
    files = [encode(photo(0), kind) for kind in ("jpeg", "png", "bmp", "gif")] + [encode(photo(0, channels=1), "jpeg")]
    path = foreign.write(tmp_path / "data", [{"image": data} for data in files], "ZLIB")
    for image, data in zip(tfrec.load(path, size=(24, 32), dtype="uint8"), files, strict=True):
        assert np.array_equal(image, Image.open(io.BytesIO(data)).convert("RGB"))


def test_a_class_id_beyond_the_vector_is_an_error(tmp_path):
    foreign.write_layout(tmp_path, foreign.tutorial)
    with pytest.raises(tf.errors.InvalidArgumentError, match="beyond the 2 classes"):
        arrays(tfrec.load(tmp_path, one_hot=True, num_classes=2))


@pytest.mark.parametrize("size", [None, (20, 20)])
def test_without_xla_the_samples_are_the_same(tmp_path, monkeypatch, size):
    shards = built(tmp_path, [photo(0, 16, 18), photo(1, 18, 16)], masks=[ids(0, 16, 18), ids(1, 18, 16)])
    augment = Augment(**EVERY_MOVE, **EVERY_COLOUR, fill="constant", mask_fill=9)
    expected = arrays(tfrec.load(shards, size=size, augment=augment, seed=0))
    monkeypatch.setattr(xla, "available", lambda: False)
    dataset = tfrec.load(shards, size=size, augment=augment, seed=0)
    assert b"_XlaMustCompile" not in dataset._as_serialized_graph().numpy()
    for (image, mask), (own_image, own_mask) in zip(dataset, expected, strict=True):
        assert difference(image, own_image).max() < 3 / 255 and np.array_equal(mask, own_mask)
