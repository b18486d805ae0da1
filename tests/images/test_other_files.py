"""JPEG 2000 and .npy pictures are read. Files that are not say what they are and what to do."""

import gzip
import io
import zipfile

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfrec_cli as tfrec
from tests import foreign
from tests.folders import encoded, picture, put, read_back
from tfrec_cli.images.formats import SNIFF_BYTES
from tfrec_cli.images.unread import describe_unread_file

RGB, GREY, DEEP = picture(), picture(channels=1), picture(dtype=np.uint16)
BANDS = picture(channels=6, dtype=np.float32)
DICOM = bytes(128) + b"DICM" + bytes(300)
NIFTI = (348).to_bytes(4, "little") + bytes(340) + b"n+1\0" + bytes(300)


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def zipped():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("a.png", encoded(RGB))
    return out.getvalue()


def stored(tmp_path, data, name="a.png"):
    put(tmp_path / "in" / name, data)
    tfrec.build(tmp_path / "in", tmp_path / "out")
    return read_back(tmp_path / "out")[0]["image"]


@pytest.mark.parametrize(
    ("data", "pixels"),
    [
        (encoded(RGB, "JPEG2000"), RGB),
        (encoded(GREY, "JPEG2000", no_jp2=True), GREY),
        (encoded(np.dstack([RGB, GREY * 0]), "JPEG2000"), np.full_like(RGB, 255)),
        (imagecodecs.jpeg2k_encode(DEEP, reversible=True), DEEP),
    ],
    ids=["colour", "codestream", "transparent", "16 bits"],
)
def test_jpeg_2000(tmp_path, data, pixels):
    np.testing.assert_array_equal(stored(tmp_path, data, "a.jp2"), pixels)


def test_lossy_jpeg_2000_equals_pillows(tmp_path):
    data = encoded(RGB, "JPEG2000", irreversible=True, quality_layers=[5])
    np.testing.assert_allclose(stored(tmp_path, data, "a.jp2").astype(int), Image.open(io.BytesIO(data)), atol=1)


@pytest.mark.parametrize(
    ("array", "pixels"),
    [
        (RGB, RGB),
        (GREY[..., 0], GREY),
        (RGB.transpose(2, 0, 1), RGB),
        (np.asfortranarray(DEEP.astype(">u2")), DEEP),
        (BANDS.astype(np.float64), BANDS),
    ],
)
def test_arrays(tmp_path, array, pixels):
    np.testing.assert_array_equal(stored(tmp_path, npy(array)), pixels)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (npy(np.array([[{}]], object)), "type object"),
        (npy(np.zeros((40, 40, 40))), r"shape \(40, 40, 40\)"),
        (npy(np.zeros(9)), r"shape \(9,\)"),
        (npy(RGB)[:-9], "cannot be decoded"),
        (encoded(RGB, "JPEG2000")[:-200], "cannot be decoded"),
        (encoded(RGB, "JPEG2000")[:60], "cut short"),
        (DICOM, "DICOM file without pixels"),
        (b"II*\0\x08" + DICOM[5:], "DICOM file without pixels"),
        (NIFTI, "NIfTI volume.*generator of dicts"),
        (zipped(), "zip archive; name it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_says_what_it_is(tmp_path, data, cause):
    with pytest.raises(tfrec.DataError, match=f"a.png: .*{cause}"):
        stored(tmp_path, data)


def test_files_are_described_from_their_start_and_name():
    assert "NIfTI" in describe_unread_file(NIFTI[:SNIFF_BYTES], "scan")
    assert "NIfTI" in describe_unread_file(gzip.compress(NIFTI), "scan.nii.gz")
    assert "zip" in describe_unread_file(zipped(), "v1.2/data.zip")
    assert describe_unread_file(zipped(), "labels.xlsx") is None
    assert describe_unread_file(encoded(RGB), "a.png") is None


def test_a_volume_is_no_record_file_either(tmp_path):
    with pytest.raises(tfrec.DataError, match=r"this is a NIfTI.*generator of dicts"):
        tfrec.load(put(tmp_path / "a.tfrecord", NIFTI))


def test_pixels_in_a_feature_list_are_called_that(tmp_path, cli):
    record = tf.train.SequenceExample()
    for column in RGB.transpose(1, 0, 2):
        record.feature_lists.feature_list["input"].feature.add().int64_list.value.extend(column.ravel().tolist())
    source = foreign.write(tmp_path / "a.tfrecord", [record.SerializeToString()])
    with pytest.raises(tfrec.DataError, match=r"feature list of a SequenceExample, with 32 steps.*code=True"):
        tfrec.load(source, image_key="input")
    assert "parse_single_sequence_example" in cli("inspect", "--code", source).stdout
