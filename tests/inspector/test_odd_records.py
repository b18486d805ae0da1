"""Records whose well-known keys hold anything at all give a result or one of tfrec's own errors."""

import json
import shutil
from contextlib import suppress

import tensorflow as tf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tfrec_cli as tfrec
from tests.foreign import LAYOUTS, encode, ids, photo, shapeless_pair, write
from tfrec_cli.inspector.terminal import report_text

USUAL = [layout(0).features for layout in LAYOUTS if layout is not shapeless_pair]
EXTRA_KEYS = ["height", "width", "depth", "shape", "dtype", "label", "label_text", "mask", "target", "filename", ""]
NUMBERS = [0, -1, 1, 3, 24, 2**62, 0.5, float("nan"), float("inf"), [0, 1], [24, 32], [-4, 2**40, 3], [1.0, 0.0]]
TEXTS = [b"", b"\xff", "float64", "bool", ["a", "b"], bytes(768), b"\xff" * 3072, bytes(range(256)) * 3, b"QUJD" * 40]
PICTURES = [encode(photo(0)), encode(photo(0))[:50], encode(ids(0, 1, 1)), encode(photo(0, channels=4), "webp")]
LISTS = [[0.5] * 768, [float("nan")] * 768, [-7] * 768, [2**62] * 768]
TENSORS = [tf.io.serialize_tensor(value).numpy() for value in (ids(0) > 0, photo(0)[:1, :1] / 2, [1])]
values = st.sampled_from([None, *NUMBERS, *TEXTS, *PICTURES, *LISTS, *TENSORS])


@st.composite
def record_sets(draw):
    usual = draw(st.sampled_from(USUAL))
    changes = st.dictionaries(st.sampled_from([*usual, *usual, *EXTRA_KEYS]), values, max_size=3)
    common = usual | draw(changes)
    records = [common | draw(changes) for _ in range(draw(st.integers(1, 3)))]
    return [{key: value for key, value in record.items() if value is not None} for record in records]


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(records=record_sets())
def test_no_record_gives_a_traceback(tmp_path, records):
    path = write(tmp_path / "x", records)
    report = tfrec.inspect(path, records=3, code=True, html=tmp_path / "page.html")
    assert (report.ok, report.records) == (True, len(records))
    assert report_text(report)
    json.dumps(report.to_dict(), allow_nan=False)
    compile(report.code, "snippet", "exec")
    assert tfrec.repack(path, tmp_path / "repacked", overwrite=True).records == len(records)
    shutil.rmtree(tmp_path / "files", ignore_errors=True)
    with suppress(tfrec.DataError):
        extracted = tfrec.extract(path, tmp_path / "files", skip_bad=True)
        assert extracted.records + len(extracted.skipped) == len(records)
