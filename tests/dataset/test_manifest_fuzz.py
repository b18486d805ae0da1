"""Whatever a manifest holds, inspect gives a true report or an error that names the manifest."""

import json
import re
from functools import reduce
from itertools import cycle
from operator import getitem

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfrec_cli as tfrec
from tests.foreign import class_folders

RECORDS = 4
MIN_SHARE_REPORTED = 0.6
COUNTS = [0, 1, 2, 3, 5, 255, 65535, 2**31, 2**62]
WORDS = ["", "x", "../x", "a\0", "\x1b[2J", "tfrec.json", "crc32c:00000000"]
TASKS = ["multilabel", "segmentation", "image_to_image", "unlabelled", "records"]
PIXELS = {"channels": 1, "dtype": "uint8", "formats": ["png"], "depths": [1]}
SIZE = {"min_height": 9, "max_height": 1, "min_width": 0, "max_width": 2**62}
# Values that are well formed but untrue, for the keys whose type does not show from their present value.
UNTRUE = {
    "format_version": [2],
    "task": TASKS,
    "layout": ["tf-models", "foreign"],
    "encoding": ["png", "raw", "jpeg"],
    "compression": ["gzip"],
    "dtype": ["uint16", "float32"],
    "formats": [[], ["raw"], ["jpeg"], ["raw", "png"]],
    "mask": [PIXELS | {"size": SIZE}],
    "target": [PIXELS | {"size": SIZE}],
    "target_size": [SIZE],
    "mask_colours": [[], [[0, 0, 0]]],
    "mask_mapping": [{"x": 1}, {"255": 2**62}],
    "mask_pixels": [{"0": 5}, {"-1": 2**62}],
}
MALFORMED = [None, -1, 2**64, 0.5, 1e400, True, "x", [], {}, ["raw"]]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("manifest")
    tfrec.build(class_folders(root / "source", count=RECORDS // 2), root / "shards")
    return root / "shards", (root / "shards" / "tfrec.json").read_text()


def changes(value, path=()):
    """Gives (path, new values of the right type) for everything below `value`."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        old = value[key]
        by_type = {str: WORDS, list: [[], old * 2] if isinstance(old, list) else [], dict: [{}]}
        yield (*path, key), UNTRUE.get(key) or by_type.get(type(old), COUNTS)
        yield from changes(old, (*path, key))


def test_any_changed_value_gives_a_true_report_or_is_refused(dataset, cli):
    folder, text = dataset
    original = json.loads(text) | {"options": {}}
    (shard,) = original["splits"]["train"]["shards"]
    choices = dict(changes(original))
    well_formed = [(path, value) for path, values in choices.items() for value in values]
    reported = []

    @settings(max_examples=400)
    @given(st.sampled_from([*well_formed, *zip(choices, cycle(MALFORMED))]))
    def check(change):
        (*parents, key), value = change
        manifest = json.loads(json.dumps(original))
        reduce(getitem, parents, manifest)[key] = value
        (folder / "tfrec.json").write_text(json.dumps(manifest))
        try:
            report = tfrec.inspect(folder)
        except tfrec.DataError as error:
            assert "tfrec.json" in str(error)
            reported.append(False)
            return
        reported.append(True)
        listed = [each for split in manifest["splits"].values() for each in split["shards"]]
        present = any(each["name"] == shard["name"] for each in listed)
        assert report.records == (RECORDS if present else 0)
        assert all(file.path.startswith(f"{folder}/") and ".." not in file.path for file in report.files)
        if any(each != shard for each in listed):
            assert not report.ok
        if listed:
            compile(tfrec.inspect(folder, code=True).code, "the script", "exec")
        else:
            assert any(shard["name"] in warning.message for warning in report.warnings)
        printed = cli("inspect", folder, code=0 if report.ok else 1).output
        assert printed and not {"\0", "\x1b"} & set(printed)

    check()
    assert sum(reported) >= MIN_SHARE_REPORTED * len(reported)


def test_code_for_a_manifest_with_no_shards_is_refused(dataset):
    folder, text = dataset
    (folder / "tfrec.json").write_text(json.dumps(json.loads(text) | {"splits": {}}))
    with pytest.raises(tfrec.DataError):
        tfrec.inspect(folder, code=True)


@given(st.binary(max_size=60) | st.sampled_from([b"[" * 100_000, b'{"options":' * 50_000]))
def test_bytes_that_are_no_manifest_are_refused_by_name(dataset, data):
    path = dataset[0] / "tfrec.json"
    path.write_bytes(data)
    with pytest.raises(tfrec.DataError, match=f"^{re.escape(str(path))}"):
        tfrec.info(path.parent)


def test_a_newer_format_is_refused_by_name(dataset, cli):
    folder, text = dataset
    (folder / "tfrec.json").write_text(json.dumps(json.loads(text) | {"format_version": 4}))
    for arguments in (
        ["inspect", folder],
        ["inspect", folder / "train-*"],
        ["repack", folder, "-o", folder.parent / "out"],
    ):
        assert "format version 4" in cli(*arguments, code=1).stderr
