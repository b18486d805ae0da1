"""Which samples load gives, in what order, and what it refuses."""

import shutil
from collections import Counter

import fsspec
import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests import foreign
from tests.folders import put
from tests.reading import arrays, built, difference, noise, numbered, numbers, save
from tfrec_cli import Augment, DataError, OptionError

EVERY = list(range(60))


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return numbered(tmp_path_factory.mktemp("numbered"), min_shards=4)


def load(source, **options):
    return tfrec.load(source, dtype="uint8", **options)


def test_without_shuffling_records_come_in_order(shards):
    assert numbers(load(shards)) == numbers(load(shards, split="train", shuffle=False)) == EVERY
    assert sorted(numbers(load(shards, ordered=False))) == EVERY


def test_the_length_is_right(shards):
    assert len(load(shards)) == 60
    for drop, sizes in ((False, [25, 25, 10]), (True, [25, 25])):
        dataset = load(shards, batch_size=25, drop_remainder=drop)
        assert [len(labels) for _, labels in dataset] == sizes and len(dataset) == len(sizes)
        assert dataset.element_spec[0].shape.as_list() == [25 if drop else None, 4, 4, 1]
    assert load(shards, repeat=True).cardinality() == tf.data.INFINITE_CARDINALITY


@pytest.mark.parametrize("options", [{}, {"cache": True}, {"shuffle_bytes": 1}], ids=str)
def test_a_seed_repeats_a_run_whose_epochs_differ(shards, options):
    first, again, other = (load(shards, split="train", seed=seed, **options) for seed in (0, 0, 1))
    epochs = [numbers(first), numbers(first)]
    assert epochs == [numbers(again), numbers(again)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == EVERY
    assert len({tuple(order) for order in (*epochs, numbers(other), EVERY)}) == 4


def test_repeating_gives_whole_epochs(shards):
    found = numbers(load(shards, split="train", seed=0, repeat=True, batch_size=40).take(3))
    assert sorted(found[:60]) == sorted(found[60:]) == EVERY and found[:60] != found[60:]


def test_the_shuffle_buffer_is_sized_in_bytes(tmp_path):
    found = numbers(load(numbered(tmp_path), split="train", seed=0, shuffle_bytes=2000))
    assert 1 <= max(number - place for place, number in enumerate(found)) < 10


@pytest.mark.parametrize("cache", [False, True])
def test_augmentation_repeats_on_any_threads_and_batches_and_differs_by_epoch(tmp_path, cache):
    shards = built(tmp_path, [noise(0, 24 + number % 2) for number in range(8)], "jpeg")
    runs = []
    for threads, batch_size in ((1, 8), (5, 3)):
        options = tf.data.Options()
        options.threading.private_threadpool_size = threads
        dataset = load(shards, size=20, augment=Augment.standard(), seed=3, batch_size=batch_size, cache=cache)
        dataset = dataset.with_options(options)
        runs.append(np.concatenate(arrays(dataset) + arrays(dataset)))
    assert np.array_equal(*runs)
    assert len({image.tobytes() for image in runs[0]}) == 16


@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
def test_a_cache_of_reduced_jpegs_gives_the_same_draws(tmp_path, fit):
    y, x = np.indices((110, 150))
    images = [np.uint8(np.dstack([128 + 100 * np.sin(y / 9), 128 + 100 * np.sin(x / 9), x]))[:, cut:] for cut in (0, 9)]
    shards = built(tmp_path, images, "jpeg", masks=[np.uint8(image[..., :1] > 128) for image in images])
    options = {"size": 64, "fit": fit, "augment": Augment(rotation=30, zoom=0.1), "seed": 1, "mask_fill": 0}
    for whole, cached in zip(*(arrays(load(shards, cache=cache, **options)) for cache in (False, True)), strict=True):
        assert difference(whole[0], cached[0]).mean() < 4 and (whole[1] != cached[1]).mean() < 0.01


def test_a_cache_changes_no_pixel_and_spares_the_files(tmp_path):
    shards = built(tmp_path, [foreign.photo(0, 100, 90), foreign.photo(1, 30, 50)], "jpeg")
    expected, cached = arrays(load(shards, size=20)), load(shards, size=20, cache=True)
    arrays(cached)
    shutil.rmtree(shards)
    assert np.array_equal(arrays(cached), expected)


@pytest.mark.parametrize("workers", [2, 7])
def test_workers_get_even_shares_that_make_up_the_whole(shards, workers):
    datasets = [load(shards, split="train", shard=tf.distribute.InputContext(workers, at)) for at in range(workers)]
    shares = [numbers(dataset) for dataset in datasets]
    assert sorted(number for share in shares for number in share) == EVERY
    assert list(map(len, shares)) == list(map(len, datasets)) and np.ptp(list(map(len, shares))) <= 1


@pytest.mark.parametrize("kind", ["shards", "cached", "images", "foreign"])
def test_balance_draws_classes_equally_often(tmp_path, kind):
    labels = [0] * 170 + [1] * 25 + [2] * 5
    source, options = numbered(tmp_path, 200, labels), {"cache": kind == "cached"}
    if kind == "images":
        source, options = sorted((tmp_path / "images").iterdir()), {"labels": labels}
    elif kind == "foreign":
        (source / "tfrec.json").unlink()
    dataset = load(source, balance=True, seed=0, **options)
    drawn = [number for _ in range(5) for number in numbers(dataset.batch(200))]
    assert len(drawn) == 5 * len(dataset) == 1000
    assert all(290 < count < 380 for count in Counter(labels[number] for number in drawn).values())
    assert len(set(drawn)) > 160


def test_images_give_what_their_shards_do(tmp_path):
    root = foreign.class_folders(tmp_path / "photos", splits=("train", "val"), count=2)
    (root / "val/ant/0.png").write_bytes(foreign.encode(foreign.photo(0, 50), "bmp"))
    tfrec.build(root, tmp_path / "shards", shuffle=False)
    options = {"split": "val", "size": 20, "augment": Augment.standard(), "seed": 1, "with_filenames": True}
    direct, indirect = (
        arrays(tfrec.load(source, batch_size=4, **options))[0] for source in (root, tmp_path / "shards")
    )
    assert all(np.array_equal(*pair) for pair in zip(direct, indirect, strict=True))


def test_each_worker_gets_every_class_of_a_folder(tmp_path):
    root = foreign.class_folders(tmp_path, count=3)
    shares = [[int(label) for _, label in tfrec.load(root, shard=(at, 2))] for at in range(2)]
    assert sorted(shares[0] + shares[1]) == [0, 0, 0, 1, 1, 1] and all(set(share) == {0, 1} for share in shares)


@pytest.mark.parametrize("label", [lambda n: n // 40, lambda n: n % 4], ids=["sorted", "alternating"])
@pytest.mark.parametrize("kind", ["foreign", "unshuffled", "two sets"])
def test_a_share_comes_from_across_the_set(tmp_path, label, kind):
    labels = list(map(label, range(160)))
    source = numbered(tmp_path, 160, labels, min_shards=3)
    if kind == "foreign":
        (source / "tfrec.json").unlink()
    elif kind == "two sets":
        paths, source = sorted((tmp_path / "images").iterdir()), [tmp_path / "a", tmp_path / "b"]
        for out, half in zip(source, (slice(80), slice(80, None)), strict=True):
            tfrec.build(paths[half], out, labels=labels[half], classes=list("0123"))
    shares = [numbers(load(source, split="train", shard=(at, 4), batch_size=50)) for at in range(4)]
    assert sorted(sum(shares, [])) == list(range(160))  # noqa: RUF017
    assert all(min(np.bincount([labels[n] for n in share], minlength=4)) >= 4 for share in shares)


def test_the_shares_of_a_shuffled_build_are_stretches_that_make_up_the_whole(tmp_path):
    tfrec.repack(numbered(tmp_path, labels=[0] * 60), tmp_path / "mixed", shuffle=True, min_shards=4)
    shares = [numbers(load(tmp_path / "mixed", shard=(at, 7))) for at in range(7)]
    assert sum(shares, []) == numbers(load(tmp_path / "mixed"))  # noqa: RUF017


@pytest.mark.parametrize("reader", [tfrec.load, tfrec.batches])
def test_the_default_order(tmp_path, reader):
    for number in EVERY:
        for split in ("Training", "val"):
            put(tmp_path / "photos" / split / str(number // 20) / f"{number:02}.png", np.full((4, 4), number, np.uint8))
    paths = sorted(tmp_path.glob("photos/val/*/*"))

    def order(source, **options):
        dataset = reader(source, dtype="uint8", batch_size=30, **options)
        first = numbers(dataset)
        getattr(dataset, "on_epoch_end", bool)()
        assert sorted(first) == EVERY
        return "stored" if first == EVERY else "fixed" if first == numbers(dataset) else "new"

    assert order(tmp_path / "photos", split="TRAINING") == order(tmp_path / "photos/Training") == "new"
    assert order(tmp_path / "photos", split="val") == order(paths, labels=EVERY) == "stored"
    assert order(tmp_path / "photos/val", shuffle=False) == "stored"
    assert order(tmp_path / "photos/val") == "fixed"
    runs = [numbers(reader(tmp_path / "photos/val", dtype="uint8", batch_size=30)) for _ in range(2)]
    assert runs[0] == runs[1] and {number // 20 for number in runs[0][:10]} == {0, 1, 2}


def test_images_are_shuffled_wholly_and_keep_alpha_on_request(tmp_path):
    paths = save(tmp_path, [np.full((4, 4, 4), number, np.uint8) for number in EVERY])
    dataset = load(iter(paths), labels=[0, 1] * 30, shuffle=True, seed=0, channels=4, shuffle_bytes=1)
    found = numbers(dataset)
    assert sorted(found) == EVERY and max(found[:10]) > 30 and found != numbers(dataset)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "test"}, "no split 'test'"),
        ({"batch_size": 2}, "different sizes"),
        ({"augment": Augment(crop=25)}, "as small as 24×32"),
        ({"augment": Augment(crop=21), "size": 20}, "as small as 20×20"),
        ({"size": 20, "fit": "pad"}, "mask_fill"),
        ({"augment": Augment(shift=0.1, fill="constant")}, "mask_fill"),
        ({"fit": "crop"}, "needs a size"),
        ({"augment": True}, "must be an Augment"),
        ({"size": (0, 3)}, "size"),
        ({"channels": 5}, "cannot be made"),
        ({"channels": 1, "normalize": "imagenet"}, "3 channels"),
        ({"dtype": "uint8", "normalize": "signed"}, "float dtype"),
        ({"value_range": (9, 1)}, "value_range"),
        ({"balance": True}, "one class label"),
        ({"cache": "file"}, "cache"),
        ({"shard": (2, 2)}, "index"),
        ({"shard": (0, 3)}, "among 3 workers"),
        ({"size": 8, "batch_size": 3, "drop_remainder": True}, "drop all"),
        ({"masks": "masks"}, "masks cannot be used"),
        ({"batchsize": 3}, "did you mean batch_size"),
    ],
)
def test_what_would_fail_mid_epoch_is_refused_at_once(tmp_path, options, message):
    shards = built(tmp_path, [noise(0), noise(1, 30)], masks=[foreign.ids(0), foreign.ids(1, 30)])
    with pytest.raises(OptionError, match=message):
        tfrec.load(shards, **options)


def test_several_splits_need_a_choice(tmp_path):
    root = foreign.class_folders(tmp_path / "photos", splits=("train", "val"), count=1)
    tfrec.build(root, tmp_path / "shards")
    for source in (root, tmp_path / "shards"):
        with pytest.raises(OptionError, match="several splits: train, val"):
            tfrec.load(source)


@pytest.mark.parametrize("with_manifest", [True, False])
@pytest.mark.parametrize("harm", ["missing", "truncated"])
def test_a_missing_or_shortened_shard_is_refused(shards, tmp_path, harm, with_manifest):
    copy = shutil.copytree(shards, tmp_path / "copy")
    victim = copy / "train-00002-of-00004.tfrecord"
    victim.unlink() if harm == "missing" else victim.write_bytes(victim.read_bytes()[:-9])
    if not with_manifest:
        (copy / "tfrec.json").unlink()
    with pytest.raises(DataError, match=rf"(?s)(?=.*{victim.name})(?=.*{harm})"):
        tfrec.load(copy)
    assert numbers(load([copy / "train-00000-of-00004.tfrecord"])) == EVERY[:15]


def test_a_shard_emptied_after_load_is_not_passed_over(shards, tmp_path):
    dataset = load(shutil.copytree(shards, tmp_path / "copy"), repeat=True)
    (tmp_path / "copy/train-00002-of-00004.tfrecord").write_bytes(b"")
    with pytest.raises(tf.errors.FailedPreconditionError, match="15 elements"):
        numbers(dataset.take(200))


def test_one_odd_size_deep_in_other_peoples_records_is_found(tmp_path):
    heights = [24] * 400 + [25]
    foreign.write(tmp_path / "data", [{"image": foreign.encode(noise(0, height))} for height in heights])
    with pytest.raises(OptionError, match="different sizes"):
        tfrec.load(tmp_path, batch_size=4)
    assert [len(image) for image in load(tmp_path)] == heights


def test_a_url_that_tensorflow_cannot_open_is_refused_and_batches_reads_it(shards, tmp_path):
    url = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").put(f"{shards}/", url, recursive=True)
    with pytest.raises(DataError, match="cannot open memory://"):
        tfrec.load(url)
    assert numbers(tfrec.batches(url, dtype="uint8")) == EVERY
