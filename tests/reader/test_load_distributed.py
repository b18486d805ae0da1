import json
import os
import socket
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.src.trainers.data_adapters.py_dataset_adapter import PyDatasetAdapter

import tfrec_cli as tfrec
from tests.foreign import ids, photo
from tests.reading import arrays, built, numbered, numbers
from tfrec_cli import Augment

service = tf.data.experimental.service

MIRRORED = """
import sys
import tensorflow as tf
import tfrec_cli as tfrec

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])

def load(batch_size, shard=None):
    augment = tfrec.Augment(rotation=30)
    return tfrec.load(sys.argv[1], split="train", batch_size=batch_size, dtype="uint8", augment=augment, shard=shard)

@tf.function
def step(batch):
    return strategy.gather(strategy.run(lambda images, labels: tf.cast(images[:, 0, 0, 0], tf.int32), batch), 0)

for dataset in (
    strategy.experimental_distribute_dataset(load(6)),
    strategy.distribute_datasets_from_function(lambda context: load(3, context)),
):
    print(sorted(int(number) for batch in dataset for number in step(batch)))
"""


@pytest.fixture
def options(tmp_path):
    heights = range(24, 30)
    shards = built(tmp_path, [photo(0, each) for each in heights], "jpeg", masks=[ids(0, each) for each in heights])
    return {"source": shards, "split": "train", "size": 20, "batch_size": 2, "augment": Augment.standard(), "seed": 0}


def test_the_graph_holds_no_python(options):
    graph = tf.compat.v1.GraphDef.FromString(tfrec.load(**options)._as_serialized_graph().numpy())
    ops = {node.op for node in graph.node} | {node.op for each in graph.library.function for node in each.node_def}
    assert "DecodeAndCropJpeg" in ops and not [op for op in ops if "PyFunc" in op]


@pytest.fixture
def through_service():
    """Sends a dataset through a dispatcher and two workers on this machine."""
    dispatcher = service.DispatchServer()
    workers = [service.WorkerServer(service.WorkerConfig(dispatcher.target.partition("://")[2])) for _ in range(2)]
    yield lambda dataset, policy: dataset.apply(service.distribute(policy, dispatcher.target))
    workers.clear()


def test_each_data_service_worker_gives_the_same_samples(options, through_service):
    local = tfrec.load(**options)
    remote = through_service(tfrec.load(**options), service.ShardingPolicy.OFF)
    ours, theirs = (
        sorted(b"".join(map(np.ndarray.tobytes, batch)) for batch in arrays(each)) for each in (local, remote)
    )
    assert theirs == sorted(ours * 2)


def test_a_data_service_can_hand_out_the_files_of_an_endless_dataset(tmp_path, through_service):
    dataset = tfrec.load(numbered(tmp_path, 12, min_shards=4), repeat=True, dtype="uint8")
    assert set(numbers(through_service(dataset, service.ShardingPolicy.DYNAMIC).take(1000))) == set(range(12))


def test_replicas_of_a_mirrored_strategy_see_each_sample_once(tmp_path):
    run = subprocess.run([sys.executable, "-c", MIRRORED, numbered(tmp_path, 12)], capture_output=True, text=True)
    assert run.stdout.splitlines() == [str(list(range(12)))] * 2, run.stderr


WORKER = """
import json, sys
import tensorflow as tf
import tfrec_cli as tfrec

strategy = tf.distribute.MultiWorkerMirroredStrategy()
for source, options in json.loads(sys.argv[1]):
    dataset = tfrec.load(source, split="train", batch_size=8, dtype="uint8", **options)
    dataset = strategy.experimental_distribute_dataset(dataset)
    epochs = [[strategy.experimental_local_results(images)[0] for images, _ in dataset] for epoch in range(2)]
    print([tf.concat(batches, 0)[:, 0, 0, 0].numpy().tolist() for batches in epochs], flush=True)
strategy.reduce("SUM", strategy.run(lambda: tf.constant(1)), None)  # neither leaves before the other is done
"""


def test_two_real_workers_see_every_record_between_them(tmp_path):
    one, five = (str(numbered(tmp_path / str(shards), 44, min_shards=shards)) for shards in (1, 5))
    runs = [(one, {}), (five, {}), (five, {"seed": 3}), (five, {"ordered": False, "size": 200}), (one, {"cache": True})]
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]}
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, json.dumps(runs)],
            env=os.environ | {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": at}})},
            stdout=subprocess.PIPE,
        )
        for at in range(2)
    ]
    try:
        seen = [list(map(json.loads, worker.communicate(timeout=300)[0].splitlines())) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    for run, ours, theirs in zip(runs, *seen, strict=True):
        assert [sorted(a + b) for a, b in zip(ours, theirs, strict=True)] == [list(range(44))] * 2, run
        assert ours[0] != ours[1], run


@pytest.fixture
def as_process(monkeypatch):
    """Makes Keras take this for one of two processes, as it would under JAX."""
    for name in ("num_processes", "process_id"):  # older releases lack them under TensorFlow
        monkeypatch.setattr(keras.src.backend.distribution_lib, name, int, raising=False)

    def become(index, **options):
        distribution = keras.distribution.DataParallel(devices=["cpu:0", "cpu:1"], **options)
        vars(distribution).update(_is_multi_process=True, _num_process=2, _num_processes=2, _process_id=index)
        keras.distribution.set_distribution(distribution)

    yield become
    keras.distribution.set_distribution(None)


def test_keras_processes_see_every_record_between_them(tmp_path, as_process):
    shards, seen = numbered(tmp_path, 24), []
    for index in range(2):
        as_process(index)
        dataset = tfrec.load(shards, split="train", batch_size=8, dtype="uint8")
        seen += numbers(keras.src.trainers.data_adapters.get_data_adapter(dataset).get_tf_dataset())
    assert sorted(seen) == list(range(24))


@pytest.mark.parametrize("reader", [tfrec.load, tfrec.batches])
def test_a_share_is_refused_where_keras_would_divide_it_again(tmp_path, as_process, reader):
    shards = numbered(tmp_path, 24)
    as_process(0)
    with pytest.raises(tfrec.OptionError, match="auto_shard_dataset=False"):
        reader(shards, batch_size=4, shard=(0, 2))
    as_process(0, auto_shard_dataset=False)
    assert len(reader(shards, batch_size=4, shard=(0, 2))) == 3


@pytest.mark.parametrize("by_keras", [True, False], ids=["divided by Keras", "with shard"])
@pytest.mark.parametrize(("drop_remainder", "steps", "distinct"), [(False, 3, 17), (True, 2, 16)])
def test_batches_gives_all_processes_equally_many_full_batches(
    tmp_path, as_process, by_keras, drop_remainder, steps, distinct
):
    if by_keras and not hasattr(keras.distribution.DataParallel, "num_data_shards"):
        pytest.skip("this Keras does not divide a PyDataset")
    shards, seen = numbered(tmp_path, 17), []
    for index in range(2):
        as_process(index, auto_shard_dataset=by_keras)
        options = {"drop_remainder": drop_remainder, "shard": None if by_keras else (index, 2)}
        batches = tfrec.batches(shards, split="train", batch_size=4, dtype="uint8", **options)
        epoch = list(PyDatasetAdapter(batches, shuffle=True).get_numpy_iterator())
        assert [len(images) for images, _ in epoch] == [4] * steps
        seen += numbers(epoch)
    assert len(set(seen)) == distinct


def test_batches_refuses_to_drop_every_step(tmp_path, as_process):
    as_process(0, auto_shard_dataset=False)
    with pytest.raises(tfrec.OptionError, match="each of 2 processes"):
        tfrec.batches(numbered(tmp_path, 7), batch_size=4, drop_remainder=True, shard=(1, 2), shuffle=False)
