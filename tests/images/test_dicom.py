"""DICOM files, against pydicom's own decoding and the arrays that they were made from."""

import io
import logging
import shutil
import sys
import warnings

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_color_lut, apply_modality_lut

import tfrec_cli as tfrec
from tests.folders import by_name, encoded, lay_out, noise, picture, put, snapshot
from tfrec_cli.builder.summary import build_summary
from tfrec_cli.images.decode import decode
from tfrec_cli.images.dicom import patient_id
from tfrec_cli.images.header import BadImage
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Inputs


def scan(seed=0, low=0, high=4096, dtype=np.uint16):
    values = np.random.default_rng(seed).integers(low, high, (24, 32)).astype(dtype)
    values[0, :2] = low, high - 1
    return values


def dicom(pixels, model="MONOCHROME2", bits=None, syntax=None, frame=None, **fields):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    if pixels is not None:
        dataset.set_pixel_data(pixels, model, bits or 8 * pixels.itemsize, generate_instance_uid=False)
    dataset.file_meta.TransferSyntaxUID = syntax or uid.ExplicitVRLittleEndian
    if frame:
        dataset.PixelData = encapsulate([bytes(frame)])
    with warnings.catch_warnings(action="ignore"):
        dataset.update(fields)
        dataset.save_as(out := io.BytesIO(), enforce_file_format=True)
    return out.getvalue()


def by_pydicom(data):
    dataset = pydicom.dcmread(io.BytesIO(data))
    return np.atleast_3d(apply_modality_lut(dataset.pixel_array, dataset))


def item(**fields):
    (dataset := pydicom.Dataset()).update(fields)
    return [dataset]


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        (dicom(scan(high=256, dtype=np.uint8)), "uint8"),
        (dicom(scan(), bits=12, syntax=uid.ImplicitVRLittleEndian), "uint16"),
        (dicom(scan(dtype=np.int16), syntax=uid.DeflatedExplicitVRLittleEndian), "uint16"),
        (dicom(scan(low=-5, dtype=np.int16)), "float32"),
        (dicom(scan(), RescaleSlope=1, RescaleIntercept=-1024), "float32"),
        (dicom(scan(), RescaleSlope=0.25, RescaleIntercept=0), "float32"),
        (dicom(scan(), RescaleSlope=20, RescaleIntercept=0), "float32"),
        (dicom(scan(high=256, dtype=np.uint8), RescaleSlope=2, RescaleIntercept=1), "uint16"),
        (dicom(noise(), "RGB"), "uint8"),
        (dicom(noise(), "RGB", PlanarConfiguration=1), "uint8"),
        (dicom(noise(), "YBR_FULL"), "uint8"),
        (dicom(noise(), "YBR_FULL", syntax=uid.JPEGBaseline8Bit, frame=encoded(picture(), "JPEG")), "uint8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_values_are_those_of_pydicom_in_the_narrowest_type(data, dtype):
    assert decode(data).dtype == dtype
    np.testing.assert_array_equal(decode(data), by_pydicom(data))


def test_monochrome1_is_inverted_within_its_bits():
    np.testing.assert_array_equal(decode(dicom(scan(), "MONOCHROME1", 12))[..., 0], 4095 - scan())
    signed = scan(low=-100, high=100, dtype=np.int16)
    data = dicom(signed, "MONOCHROME1", RescaleSlope=2, RescaleIntercept=10)
    np.testing.assert_array_equal(decode(data)[..., 0], 2 * (-1 - signed) + 10)


def test_an_enhanced_file_has_its_rescale_in_a_functional_group():
    groups = item(PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1000))
    np.testing.assert_array_equal(decode(dicom(scan(), SharedFunctionalGroupsSequence=groups))[..., 0], scan() - 1000.0)


def test_a_palette_gives_rgb():
    fields = {}
    for seed, colour in enumerate(("Red", "Green", "Blue")):
        fields[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        fields[f"{colour}PaletteColorLookupTableData"] = (scan(seed, high=256).ravel()[:256] * 257).tobytes()
    data = dicom(indices := scan(high=256, dtype=np.uint8), "PALETTE COLOR", **fields)
    np.testing.assert_array_equal(decode(data), apply_color_lut(indices, pydicom.dcmread(io.BytesIO(data))) // 257)


@pytest.mark.parametrize("pixels", [scan(), scan(low=-2000, dtype=np.int16), noise()], ids=["grey", "signed", "rgb"])
@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless])
def test_lossless_compression_changes_no_value(pixels, syntax):
    unsigned, colours = pixels.view(f"u{pixels.itemsize}"), "RGB" if pixels.ndim == 3 else None
    if syntax == uid.JPEGLosslessSV1:
        frame = imagecodecs.jpeg8_encode(
            unsigned, lossless=True, bitspersample=8 * pixels.itemsize, colorspace=colours, outcolorspace=colours
        )
    elif syntax == uid.JPEGLSLossless:
        frame = imagecodecs.jpegls_encode(unsigned)
    else:
        frame = imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True)
    data = dicom(pixels, colours or "MONOCHROME2", syntax=syntax, frame=frame)
    np.testing.assert_array_equal(decode(data), np.atleast_3d(pixels))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (dicom(np.stack([scan(), scan(1)])), "several frames.*generator of dicts"),
        (dicom(np.stack([scan(), scan(1)]), NumberOfFrames=1), "several frames"),
        (dicom(scan(), syntax=uid.MPEG2MPML, frame=b"1234"), "no installed decoder.*decompress it"),
        (dicom(scan(), syntax=uid.JPEGLSLossless, frame=b"1234"), "cannot be decoded"),
        (dicom(None), "without pixels"),
        (dicom(scan())[:-99], "cut short"),
        (dicom(scan(), RescaleSlope=1, RescaleIntercept=2**25), "float32 would round"),
        (dicom(scan(), Rows=65535, Columns=65535), "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gives_its_cause(data, cause):
    with pytest.raises(BadImage, match=cause):
        decode(data)


@pytest.mark.parametrize(("intercept", "dtype", "ends"), [(0, "uint16", "0, 4095"), (-1024, "float32", "-1024, 3071")])
def test_one_type_serves_a_mix_of_files(tmp_path, intercept, dtype, ends):
    files = {f"a/{n}.dcm": dicom(scan(n, high=256, dtype=np.uint8)) for n in range(11)}
    files["b/IM1"] = dicom(scan(), RescaleSlope=1, RescaleIntercept=intercept)
    for name, data in {**files, "DICOMDIR": dicom(None)}.items():
        put(tmp_path / "scans" / name, data)
    report = tfrec.build(shutil.make_archive(tmp_path / "scans", "zip", tmp_path / "scans"), tmp_path / "out")
    assert f"value_range=({ends})" in build_summary(report)
    records = by_name(tmp_path / "out")
    assert records.keys() == files.keys()
    for name, data in files.items():
        assert records[name]["image"].dtype == dtype
        np.testing.assert_array_equal(records[name]["image"], by_pydicom(data))


def test_a_patient_stays_in_one_split_and_is_never_named(tmp_path, caplog):
    for n in range(24):
        fields = {"PatientID": f"SECRET{n % 8}" + "x" * 70, "SpecificCharacterSet": "SECRET"}  # pydicom warns of both
        put(tmp_path / f"scans/1.2.{n}.dicom", dicom(scan(n), **fields))
    put(tmp_path / "scans/train.csv", "id,label\n" + "".join(f"1.2.{n},{'ab'[n % 2]}\n" for n in range(24)))
    caplog.clear()
    with warnings.catch_warnings(record=True, action="always") as caught, caplog.at_level(logging.DEBUG):
        report = tfrec.build(tmp_path / "scans", tmp_path / "out", split_ratio="train=0.5,val=0.5", workers=3)
    train, val = (
        {int(name.split(".")[2]) % 8 for name in by_name(tmp_path / "out", split)} for split in ("train", "val")
    )
    assert len(train) == len(val) == 4
    assert train.isdisjoint(val)
    assert "SECRET" not in f"{report.to_dict()}{[str(each.message) for each in caught]}{caplog.text}"
    assert not any(b"SECRET" in data for data in snapshot(tmp_path / "out").values())


def test_groups_are_numbered_without_a_split_ratio_and_a_blank_id_gives_none(tmp_path):
    for n, patient in enumerate(["P7", "", "P9", " ", "P7"]):
        put(tmp_path / f"IM{n}", dicom(scan(n), PatientID=patient))
    listing = find_samples(tmp_path, Inputs())
    assert [[number for _, number in sample.groups] for sample in listing.samples] == [[0], [], [1], [], [0]]
    assert listing.grouped_by == ["PatientID"]


@pytest.mark.parametrize("before", [0, *range(7780, 7900, 12), 50_000])
def test_the_id_is_read_from_the_start_of_a_file(before):
    data = dicom(np.zeros((512, 512), np.uint16), PatientID="P1234567890123", RetrieveURL="x" * before)
    lengths = []
    assert patient_id(lambda length: lengths.append(length) or data[:length]) == "P1234567890123"
    assert max(lengths) < len(data) / 3


def test_a_missing_extra_is_named_once(tmp_path, monkeypatch):
    put(tmp_path / "scans/a.dcm", dicom(scan()))
    monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(tfrec.DataError, match=r"^DICOM needs the dicom extra"):
        tfrec.build(tmp_path / "scans", tmp_path / "out")


@pytest.mark.parametrize(("installed", "cause"), [(True, "it is uint16"), (False, "DICOM needs the dicom extra")])
def test_a_stray_file_among_photos_can_be_skipped(tmp_path, monkeypatch, installed, cause):
    root = lay_out(tmp_path / "data", [f"{'ab'[n % 2]}/{n}.jpg" for n in range(12)])
    put(root / "a/scan.dcm", dicom(scan()))
    if not installed:
        monkeypatch.setitem(sys.modules, "pydicom", None)
    with pytest.raises(tfrec.DataError, match=f"scan.dcm: {cause}"):
        tfrec.build(root, tmp_path / "out")
    assert tfrec.build(root, tmp_path / "out", skip_bad=True).records == 12
