import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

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
