import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.foreign import example, feature
from tfrec_cli.tfrecord import columns
from tfrec_cli.tfrecord.example import parse_example

values = st.one_of(
    st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=3),
    st.lists(st.floats(width=32, allow_nan=False), min_size=1, max_size=3),
    st.lists(st.binary(max_size=5) | st.just(b"long" * 3000), min_size=1, max_size=2),
)
records = st.dictionaries(st.sampled_from(["a", "b", "é/\x1b", "k" * 200]), values, max_size=4)
EMPTY_LIST = tf.train.Feature(int64_list=tf.train.Int64List())


def by_record(table):
    rows = [{} for _ in range(table.size)]
    for column in table.columns:
        lists = table.lists(column.key, column.type)
        for row in column.rows:
            rows[row][column.key] = list(lists[row])
    return rows


def with_features(**features):
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


@given(records)
def test_an_example_gives_what_tensorflow_put_in(record):
    parsed = parse_example(example(record))
    assert parsed.kind == "example"
    assert {key: list(found.values) for key, found in parsed.features.items()} == record


def test_sequence_examples_keep_their_steps():
    steps = tf.train.FeatureList(feature=[feature([1, 2]), feature([3])])
    message = tf.train.SequenceExample(
        context=tf.train.Features(feature={"id": feature("a")}),
        feature_lists=tf.train.FeatureLists(feature_list={"frames": steps}),
    )
    parsed = parse_example(message.SerializeToString())
    assert (parsed.kind, parsed.first("id")) == ("sequence_example", b"a")
    assert [list(step.values) for step in parsed.lists["frames"]] == [[1, 2], [3]]


def test_other_messages_are_not_taken_for_examples():
    inner = example({"relevance": 1})
    list_of_examples = b"\n" + bytes([len(inner)]) + inner
    others = [list_of_examples, tf.io.serialize_tensor([1.0]).numpy(), b"plain text", b"\n\x05hello", b"{}"]
    assert [parse_example(payload).kind for payload in others] == ["other"] * len(others)
    assert columns.to_columns([list_of_examples] * 2).kinds == {"other": 2}


@settings(max_examples=200)
@given(st.lists(records, min_size=1, max_size=5))
def test_columns_hold_each_records_values(batch):
    assert by_record(columns.to_columns([example(record) for record in batch])) == batch


def test_ordinary_batches_take_the_fast_way(monkeypatch):
    monkeypatch.delattr(columns, "one_by_one")
    payloads = [
        with_features(a=feature([1, 2]), b=feature("x")),
        with_features(a=EMPTY_LIST, b=tf.train.Feature()),
        with_features(a=feature(3)),
    ]
    assert by_record(columns.to_columns(payloads)) == [{"a": [1, 2], "b": [b"x"]}, {"a": []}, {"a": [3]}]


@settings(max_examples=300)
@given(st.integers(0, 45), st.integers(0, 2), st.binary(max_size=2))
def test_edited_payloads_never_raise_or_disturb_their_neighbours(start, removed, added):
    record = {"a": [1, 300], "b": [b"text"], "c": [0.5]}
    payload = example(record)
    table = columns.to_columns([payload, payload[:start] + added + payload[start + removed :], payload])
    assert table.kinds.total() == 3
    assert by_record(table)[::2] == [record, record]
