import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfrec_cli.tfrecord.serialize import bytes_feature, example, int_feature


@given(st.integers(0, 20_000), st.lists(st.integers(-(2**63), 2**63 - 1), max_size=40))
def test_tensorflow_parses_what_we_serialize(length, numbers):
    payload = example([*bytes_feature("größe", b"x" * length), int_feature("n", *numbers)])
    parsed = tf.io.parse_single_example(
        payload, {"größe": tf.io.FixedLenFeature((), tf.string), "n": tf.io.VarLenFeature(tf.int64)}
    )
    assert (parsed["größe"], parsed["n"].values.numpy().tolist()) == (b"x" * length, numbers)
    assert list(tf.train.Example.FromString(payload).features.feature["n"].int64_list.value) == numbers
