"""Whatever a manifest holds, inspect gives a report or one of tfrec's own errors."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfrec_cli as tfrec
from tests.foreign import class_folders
from tfrec_cli.records.manifest import parse_manifest
from tfrec_cli.render.terminal import report_text

ODD = [
    None,
    -1,
    0,
    2**62,
    1e400,
    "",
    "../x",
    "a\0",
    "foreign",
    "records",
    "segmentation",
    "tf-models",
    "gzip",
    [],
    {},
    ["raw"],
]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("manifest")
    tfrec.build(class_folders(root / "source", count=2), root / "shards")
    return root / "shards", (root / "shards" / "tfrec.json").read_text()


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@settings(max_examples=400)
@given(data=st.data())
def test_any_changed_value_is_survived(dataset, data):
    folder, text = dataset
    manifest = json.loads(text)
    del manifest["options"]
    holder, key = data.draw(st.sampled_from(list(slots(manifest))))
    holder[key] = data.draw(st.sampled_from(ODD))
    (folder / "tfrec.json").write_text(json.dumps(manifest))
    with suppress(tfrec.TfrecError):
        report = tfrec.inspect(folder, code=True)
        assert report.records in (0, 4)
        assert all(file.path.startswith(f"{folder}/") and ".." not in file.path for file in report.files)
        assert report_text(report)


@given(st.binary(max_size=60) | st.sampled_from([b"[" * 100_000, b'{"options":' * 50_000]))
def test_bytes_that_are_no_manifest_are_refused_by_name(data):
    with pytest.raises(tfrec.DataError, match=r"^here/tfrec\.json"):
        parse_manifest(data, "here/tfrec.json")


def test_a_newer_format_is_refused_by_name(dataset, cli):
    folder, text = dataset
    (folder / "tfrec.json").write_text(json.dumps(json.loads(text) | {"format_version": 2}))
    for arguments in (
        ["inspect", folder],
        ["inspect", folder / "train-*"],
        ["repack", folder, "-o", folder.parent / "out"],
    ):
        assert "format version 2" in cli(*arguments, code=1).stderr
