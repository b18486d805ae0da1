import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests import foreign
from tests.foreign import LAYOUTS, class_folders, feature, write, write_layout


def run(path):
    names = {"__name__": "snippet"}
    exec(tfrec.inspect(path, code=True).code, names)
    return names


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_snippet_reads_every_layout(tmp_path, layout):
    written = write_layout(tmp_path, layout)
    for found, (_, image, answer) in zip(run(tmp_path)["dataset"].as_numpy_iterator(), written, strict=True):
        parts = found if isinstance(found, tuple) else (found,)
        assert parts[0].dtype == image.dtype
        assert np.array_equal(parts[0], image)
        if answer is not None:
            assert np.array_equal(parts[1], answer)
        elif len(parts) > 1:
            assert parts[1][0].tolist() == [0.25, 0.125, 0.5, 0.75]


@pytest.mark.parametrize(
    "options", [{}, {"encoding": "raw", "compression": "gzip"}, {"layout": "tf-models", "encoding": "png"}]
)
def test_the_snippet_reads_each_split_of_a_built_dataset(tmp_path, options):
    source = class_folders(tmp_path / "source", splits=("train", "val"))
    tfrec.build(source, tmp_path / "shards", min_shards=5, **options)
    found = {(image.tobytes(), label) for image, label in run(tmp_path / "shards")["load"]("val").as_numpy_iterator()}
    files = source.glob("val/*/*")
    assert found == {(foreign.decode(path.read_bytes()).tobytes(), int(path.parent.name == "bee")) for path in files}


def test_optional_and_ragged_features_in_mixed_compressions(tmp_path):
    write(tmp_path / "a", [{"n": 1, "list": [1.0, 2.0], "rare": "x"}], "ZLIB")
    write(tmp_path / "b", [{"n": 2, "list": [3.0]}])
    found = [(each["n"], each["list"].tolist(), each["rare"]) for each in run(tmp_path)["dataset"].as_numpy_iterator()]
    assert found == [(1, [1, 2], b"x"), (2, [3], b"")]


def test_sequence_examples_and_other_payloads(tmp_path):
    lists = tf.train.FeatureLists(feature_list={"steps": tf.train.FeatureList(feature=[feature([1, 2]), feature(3)])})
    write(tmp_path / "a", [tf.train.SequenceExample(feature_lists=lists).SerializeToString()])
    assert next(iter(run(tmp_path / "a")["dataset"]))[1]["steps"].to_list() == [[1, 2], [3]]
    assert list(run(write(tmp_path / "b", [b"text"]))["dataset"].as_numpy_iterator()) == [b"text"]


def test_keys_names_and_paths_stay_text(tmp_path):
    trap = "'\"\n{0}\\ + 1/0 #"
    write(tmp_path / trap.replace("/", "") / "x", [{f"label{trap}": trap}])
    names = run(tmp_path)
    assert next(names["dataset"].as_numpy_iterator()) == {f"label{trap}": trap.encode()}
    assert names["CLASSES"] == [trap]
