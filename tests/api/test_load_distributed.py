import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests.foreign import ids, photo
from tests.reading import arrays, built, numbered
from tfrec_cli import Augment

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


def test_a_data_service_worker_gives_the_same_samples(options):
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    worker = service.WorkerServer(service.WorkerConfig(dispatcher.target.partition("://")[2]))
    remote = arrays(tfrec.load(**options).apply(service.distribute("parallel_epochs", dispatcher.target)))
    for ours, theirs in zip(arrays(tfrec.load(**options)), remote, strict=True):
        assert np.array_equal(ours[0], theirs[0]) and np.array_equal(ours[1], theirs[1])
    del worker


def test_replicas_of_a_mirrored_strategy_see_each_sample_once(tmp_path):
    run = subprocess.run([sys.executable, "-c", MIRRORED, numbered(tmp_path, 12)], capture_output=True, text=True)
    assert run.stdout.splitlines() == [str(list(range(12)))] * 2, run.stderr
