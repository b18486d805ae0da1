import keras
import numpy as np
import pytest

import tfrec_cli as tfrec
from tests import foreign
from tests.reading import arrays, built, noise, numbered, numbers
from tfrec_cli import Augment, DataError, OptionError


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}], ids=str)
def test_length_indexing_and_a_short_last_batch(tmp_path, options):
    batches = tfrec.batches(numbered(tmp_path, 10, min_shards=3, **options), batch_size=4, one_hot=True, dtype="uint8")
    assert isinstance(batches, keras.utils.PyDataset) and len(batches) == 3
    assert numbers([batches[2], batches[0], batches[-2]]) == [8, 9, *range(8)]
    assert batches[2][1].tolist() == [[0, 0, 1], [1, 0, 0]]
    with pytest.raises(IndexError):
        batches[3]


def test_each_epoch_is_shuffled_anew_and_a_seed_repeats_it(tmp_path):
    shards = numbered(tmp_path, 20)
    runs = []
    for _ in range(2):
        batches = tfrec.batches(shards, split="train", batch_size=8, seed=0, dtype="uint8")
        first = numbers(batches)
        assert numbers(batches) == first
        batches.on_epoch_end()
        runs.append((first, numbers(batches)))
    assert runs[0] == runs[1] and runs[0][0] != runs[0][1] and sorted(runs[0][1]) == list(range(20))


def test_a_folder_gives_loads_pixels_and_new_augmentation_each_epoch(tmp_path):
    root = foreign.class_folders(tmp_path, count=2)
    plain = tfrec.batches(root, size=20)
    assert plain.classes == ["ant", "bee"]
    assert np.array_equal(plain[0][0], arrays(tfrec.load(root, size=20, batch_size=4))[0][0])
    batches = tfrec.batches(root, augment=Augment(brightness=0.3))
    before = batches[0][0]
    assert np.array_equal(batches[0][0], before)
    batches.on_epoch_end()
    assert (batches[0][0] != before).any((1, 2, 3)).all()


def test_a_corrupt_record_is_named(tmp_path):
    (shard,) = built(tmp_path, [noise(0), noise(1)]).glob("*.tfrecord")
    foreign.flip(shard, -100)
    with pytest.raises(DataError, match=r"record 1 .* checksum"):
        tfrec.batches(shard.parent)[0]


@pytest.mark.parametrize("option", ["use_multiprocessing", "repeat", "cache", "balance"])
def test_what_it_cannot_do_is_refused(tmp_path, option):
    with pytest.raises(OptionError, match=option):
        tfrec.batches(tmp_path, **{option: True})
