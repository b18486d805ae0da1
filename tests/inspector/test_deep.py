import numpy as np

import tfrec_cli as tfrec
from tests import foreign
from tests.foreign import encode, photo
from tests.reading import built


def deep(path, augment=False):
    return tfrec.inspect(path, deep=True, aug=augment).deep


def test_shapes_dtypes_and_ranges(tmp_path):
    images = [np.full((height, 8, 3), level, np.uint8) for height, level in ((6, 0), (7, 51))]
    shards = built(tmp_path, images, labels=[1, 4])
    report = deep(shards)
    assert (report["samples"], report["failed"], report["augment"]) == (2, 0, None)
    assert [[tensor[key] for key in ("name", "shape", "dtype", "min", "max")] for tensor in report["tensors"]] == [
        ["image", (None, 8, 3), "float32", 0, np.float32(0.2)],
        ["label", (), "int64", 1, 4],
    ]
    augmented = deep(shards, augment=True)
    assert augmented["augment"].startswith("Augment(rotation=15") and augmented["tensors"][0] != report["tensors"][0]


def test_ranges_pass_over_missing_values(tmp_path):
    image = np.full((4, 4, 1), 7, np.float32)
    image[0, :3, 0] = np.nan, np.inf, -2
    (summary,) = deep(built(tmp_path, [image], "tif"))["tensors"]
    assert (summary["min"], summary["max"]) == (-2, 7)


def test_each_record_that_fails_is_named_with_its_cause(tmp_path):
    records = [{"image": encode(photo(number), "jpeg"), "label": 1} for number in range(9)]
    records[2]["image"] = records[2]["image"][:-200]
    del records[7]["label"]
    records[8] = b"\xff\xff"
    path = foreign.write(tmp_path / "data.tfrecord", records)
    report = deep(path)
    assert (report["samples"], report["failed"]) == (6, 3)
    assert [(failure["path"], failure["record"]) for failure in report["failures"]] == [
        (str(path), at) for at in (2, 7, 8)
    ]
    first, second, third = (failure["message"] for failure in report["failures"])
    assert "JPEG" in first and "label" in second and "parse" in third
    assert not any(word in first + second + third for word in ("Iterator", "{{", "[[", "\n"))
