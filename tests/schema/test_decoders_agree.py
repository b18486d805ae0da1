"""extract's numpy decoder, the tf.data reader and the --code script, on the same awkward records."""

import base64
import csv
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
import tifffile
from PIL import Image

import tfrec_cli as tfrec
from tests import foreign
from tests.folders import png_file, stripes
from tests.foreign import encode, photo

pytestmark = pytest.mark.filterwarnings("ignore:The records store no shape")

SIZES = {"height": 24, "width": 32}
PALETTE = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0], *[[0, 0, 0]] * 253], np.uint8)  # 255 is as black as 0
MANY = 300  # more records than a layout is detected from


def bands(*values):
    return np.atleast_3d(stripes(*values))


def low_bit_png(values, bits):
    packed = np.packbits(np.unpackbits(values, axis=2)[..., -bits:].reshape(len(values), -1), axis=1)
    header = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], bits, 0, 0, 0, 0)
    rows = zlib.compress(np.pad(packed, [(0, 0), (1, 0)]).tobytes())
    return png_file((b"IHDR", header), (b"IDAT", rows), (b"IEND", b""))


def tensor(pixels):
    return tf.io.serialize_tensor(pixels).numpy()


def images(*pairs, **keys):
    """Records from (stored value, expected pixels) pairs."""
    return [({"image": stored, **keys}, pixels, None) for stored, pixels in pairs]


def masks(*pairs, **keys):
    return [({"image": encode(photo(0)), "mask": stored, **keys}, photo(0), ids) for stored, ids in pairs]


def late(usual, odd):
    return [usual] * MANY + [odd]


GREY, COLOUR, DEEP = photo(1, channels=1), photo(2), photo(3, channels=1).astype(np.uint16) * 200
IDS, IGNORED, WIDE = bands(0, 1, 2), bands(0, 1, 2, 255), bands(0, 300, 65535)
JPEG, PAINTED = encode(COLOUR, "jpeg"), foreign.COLOURS[IDS[..., 0]]
OPAQUE = np.full_like(GREY, 255)
CASES = {
    "raw": images((COLOUR.tobytes(), COLOUR), **SIZES),
    "raw 16-bit": images((DEEP.tobytes(), DEEP), **SIZES),
    "raw floats": images(((COLOUR / np.float32(255)).tobytes(), COLOUR / np.float32(255)), **SIZES),
    "raw planes": images((COLOUR.transpose(2, 0, 1).tobytes(), COLOUR), **SIZES),
    "base64": images((base64.b64encode(COLOUR.tobytes()), COLOUR), **SIZES),
    "tensor": images((tensor(COLOUR), COLOUR)),
    "int32 tensor": images((tensor(COLOUR.astype(np.int32)), COLOUR)),
    "float list": images(((GREY / np.float32(2)).ravel().tolist(), GREY / 2), **SIZES),
    "int list": images((GREY.ravel().tolist(), GREY), **SIZES),
    "int list, late 1000": images(*late((GREY.ravel().tolist(), GREY), ([1000] * 768, GREY * 0.0 + 1000)), **SIZES),
    "16-bit png": images((encode(DEEP), DEEP)),
    "grey, late colour": images(*late((encode(GREY), GREY), (encode(COLOUR), COLOUR))),
    "colour, late alpha": images(*late((encode(COLOUR), COLOUR), (encode(np.dstack([COLOUR, OPAQUE])), COLOUR))),
    "png, late jpeg": images(*late((encode(COLOUR), COLOUR), (JPEG, foreign.decode(JPEG)))),
    "grey mask": masks((encode(IGNORED), IGNORED)),
    "16-bit mask": masks((encode(WIDE), WIDE)),
    "8-bit mask, late 16-bit": masks(*late((encode(IGNORED), IGNORED), (encode(WIDE), WIDE))),
    "2-bit and 4-bit masks": masks((low_bit_png(IDS, 2), IDS), (low_bit_png(IDS, 4), IDS)),
    "1-bit mask": masks((low_bit_png(bands(0, 1), 1), bands(0, 255))),
    "palette mask whose indices share a colour": masks((encode(IGNORED, palette=PALETTE), IGNORED)),
    "2-bit palette mask": masks((encode(IDS, palette=PALETTE[:3], bits=2), IDS)),
    "transparent palette mask": masks((encode(IDS, palette=PALETTE, transparency=0), IDS)),
    "grey mask, late palette": masks(*late((encode(IDS), IDS), (encode(IDS, palette=PALETTE), IDS))),
    "palettes that differ": masks(
        (encode(IDS, palette=foreign.COLOURS), IDS), (encode(2 - IDS, palette=foreign.COLOURS[::-1]), IDS)
    ),
    "gif mask": masks((encode(IDS, "gif", palette=PALETTE[:3]), IDS)),
    "grey mask as rgb": masks((encode(IGNORED.repeat(3, 2)), IGNORED)),
    "grey mask, late rgb": masks(*late((encode(IDS), IDS), (encode(IDS.repeat(3, 2)), IDS))),
    "colour mask": masks((encode(PAINTED), IDS)),
    "opaque colour mask": masks((encode(np.dstack([PAINTED, OPAQUE])), IDS)),
    "black mask, late colours": masks(*late((encode(COLOUR * 0), IDS * 0), (encode(PAINTED), IDS))),
    "raw mask": masks((IGNORED.tobytes(), IGNORED)),
    "raw int64 mask": masks((IGNORED.astype(np.int64).tobytes(), IGNORED)),
    "raw colour mask": masks((PAINTED.tobytes(), IDS)),
    "tensor mask": masks((tensor(IGNORED[..., 0]), IGNORED)),
    "int list mask": masks((IGNORED.ravel().tolist(), IGNORED)),
}


def by_extract(source, out):
    tfrec.extract(source, out)

    def pixels(name):
        return np.atleast_3d(tifffile.imread(out / name) if name.endswith(".tif") else Image.open(out / name))

    with open(out / "labels.csv") as table:
        return [[pixels(row[key]) for key in ("path", "mask") if key in row] for row in csv.DictReader(table)]


def as_lists(dataset):
    return [list(sample) if isinstance(sample, tuple) else [sample] for sample in dataset.as_numpy_iterator()]


def by_load(source):
    return as_lists(tfrec.load(source, normalize="none"))


def by_code(source):
    names = {"__name__": "script"}
    exec(tfrec.inspect(source, code=True).code, names)
    return as_lists(names["dataset"])


@pytest.mark.parametrize("case", CASES)
def test_all_give_the_stored_values(tmp_path, case):
    source = foreign.write(tmp_path / "in/data.tfrecord", [features for features, _, _ in CASES[case]])
    results = {"extract": by_extract(source, tmp_path / "out"), "load": by_load(source), "code": by_code(source)}
    for decoder, samples in results.items():
        for (image, *mask), (_, pixels, ids) in zip(samples, CASES[case], strict=True):
            # A set that mixes channels is read as RGB, and extract writes each file as it is stored.
            assert np.array_equal(*np.broadcast_arrays(image[..., :3], pixels)), decoder
            assert np.array_equal(mask, [] if ids is None else [ids]), decoder


@pytest.mark.parametrize(
    ("stored", "ids", "cause"),
    [
        (encode(np.dstack([COLOUR * 0, bands(0, 255)])), bands(0, 255), "record 0 .* transparency"),
        (encode(IGNORED, "gif", palette=PALETTE, optimize=False), IGNORED, "share a colour"),
    ],
)
def test_masks_that_tensorflow_cannot_see_are_refused_with_the_way_that_works(tmp_path, stored, ids, cause):
    source = foreign.write(tmp_path / "in/data.tfrecord", [{"image": encode(COLOUR), "mask": stored}])
    with pytest.raises(tfrec.DataError, match=f"{cause}.*tfrec extract"):
        by_load(source)
    with pytest.raises(ValueError, match=f"{cause}.*tfrec extract"):
        by_code(source)
    assert np.array_equal(by_extract(source, tmp_path / "out")[0][1], ids)


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ({"image": encode(COLOUR)}, {"image": encode(COLOUR)[:-40]}),
        ({"image": encode(COLOUR)}, {"other": 1}),
        ({"image": GREY.tobytes(), **SIZES}, {"image": DEEP.tobytes(), **SIZES}),
        ({"image": encode(COLOUR), "mask": IDS.tobytes()}, {"image": encode(COLOUR), "mask": IDS.tobytes()[9:]}),
    ],
)
def test_all_refuse_a_late_record_that_cannot_be_read(tmp_path, usual, odd):
    source = foreign.write(tmp_path / "in/data.tfrecord", late(usual, odd))
    for decode in (by_load, lambda source: by_extract(source, tmp_path / "out")):
        with pytest.raises(tfrec.DataError, match=f"record {MANY} of data.tfrecord"):
            decode(source)
    assert "cannot all be decoded" in tfrec.inspect(source, code=True).code
