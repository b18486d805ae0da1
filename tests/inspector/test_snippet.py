import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests import foreign
from tests.folders import SAMPLE_DATA
from tests.foreign import LAYOUTS, class_folders, feature, write, write_layout


def run(path):
    names = {"__name__": "snippet"}
    exec(tfrec.inspect(path, code=True).code, names)
    return names


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_snippet_reads_every_layout(tmp_path, layout):
    written = write_layout(tmp_path, layout)
    names = run(tmp_path)
    batch = tf.nest.flatten(next(iter(names["train"])))
    assert batch[0].shape[:3] == (4, *names["SIZE"]) and batch[0].dtype == tf.float32
    for found, (_, image, answer) in zip(names["dataset"].as_numpy_iterator(), written, strict=True):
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


@pytest.mark.parametrize(
    ("source", "options", "answer_shape"),
    [
        ("shapes", {}, ()),
        ("pairs", {}, (128, 128, 1)),
        ("objects", {}, (3, 4)),
        ("competition", {"task": "regression", "label_column": "score"}, ()),
        ("competition", {"task": "multilabel"}, (3,)),
    ],
)
def test_the_snippet_gives_shuffled_batches_and_has_one_path(tmp_path, source, options, answer_shape):
    tfrec.build(SAMPLE_DATA / source, tmp_path / "shards", min_shards=4, **options)
    code = tfrec.inspect(tmp_path / "shards", code=True).code
    (tmp_path / "shards").rename(tmp_path / "moved")
    assert code.count(str(tmp_path)) == 1
    names = {}
    exec(code.replace("shards'", "moved'").replace("BATCH_SIZE = 32", "BATCH_SIZE = 16"), names)
    first, second = (next(names["train"].as_numpy_iterator()) for _ in range(2))
    assert first[0].shape == (16, *names["SIZE"], 3) and 0.5 < first[0].max() <= 1.001
    assert first[1].shape == (16, *answer_shape) and not np.array_equal(first[0], second[0])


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
