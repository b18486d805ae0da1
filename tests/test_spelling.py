"""Messages spell options as the interface that was called does."""

import shlex

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests.folders import lay_out, put, read_back
from tfrec_cli.spelling import Caller, called_by, respelled

BUILD = Caller("build", {"skip_bad": None, "tile": (), "with_": (), "mask_values": ("keep", "rank"), "ignore": ()})


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("pass --skip-bad to leave", "pass skip_bad=True to leave"),
        ("with --tile 512x512, or", "with tile='512x512', or"),
        ("Pass --mask-values keep.", "Pass mask_values='keep'."),
        ("--tile needs room (see --with)", "tile= needs room (see with_=)"),
        ("or --ignore -9999.", "or ignore=-9999."),
        ("Run tfrec repack --salvage.", "Run tfrec.repack(..., salvage=True)."),
        ("a--tile, a/--tile, --tile.png, --tile/a and --other", "a--tile, a/--tile, --tile.png, --tile/a and --other"),
    ],
)
def test_flags_become_keywords_and_other_text_stays(written, in_python):
    with called_by(BUILD):
        assert respelled(written) == in_python
    with called_by(Caller(None)), called_by(BUILD):
        assert respelled(written) == written


def test_errors_name_the_option_as_it_was_given(cli, tmp_path):
    lay_out(tmp_path / "in", "a/1.png b/2.png")
    put(tmp_path / "in/a/bad.png", "junk")
    assert "pass --skip-bad" in cli("build", tmp_path / "in", "-o", tmp_path / "out", code=1).stderr
    assert "--min-shards must be" in cli("build", tmp_path / "in", "--min-shards", "0", code=2).stderr
    with pytest.raises(tfrec.DataError, match="pass skip_bad=True"):
        tfrec.build(tmp_path / "in", tmp_path / "out")
    with pytest.raises(tfrec.OptionError, match=r"^min_shards must be"):
        tfrec.build(tmp_path / "in", min_shards=0)


@pytest.mark.parametrize(
    ("given", "meant"),
    [("--val-split", "--split-ratio train=0.8,val=0.2"), ("--image_size", "--resize"), ("--overwite", "--overwrite")],
)
def test_habits_and_slips_get_the_right_flag(cli, given, meant):
    assert meant in cli("build", "photos", given, "0.2", code=2).stderr


def test_habits_get_the_right_keyword():
    with pytest.raises(tfrec.OptionError, match="did you mean size"):
        tfrec.load("shards", image_size=(8, 8))
    with pytest.raises(tfrec.OptionError, match=r"split_ratio='train=0\.8,val=0\.2'"):
        tfrec.build("photos", val_split=0.2)


def test_an_offered_call_keeps_every_keyword_of_the_users(tmp_path):
    lay_out(tmp_path / "in", "x/1.png x/2.png x/3.png")
    put(tmp_path / "in/t.csv", "file,colour,shape\n1.png,red,a\n2.png,blue,b\n3.png,red,b\n")
    with pytest.raises(tfrec.DataError, match="Choose one") as stop:
        tfrec.load(source=tmp_path / "in", size=(4, 6), batch_size=3, normalize=None)
    images, labels = next(iter(eval(str(stop.value).rpartition(":  ")[2], {"tfrec": tfrec})))
    assert images.shape == (3, 4, 6, 3)
    assert images.numpy().max() > 1
    assert sorted(labels.numpy()) == [0, 1, 1]


def test_an_offered_command_keeps_every_option_of_the_users(cli, tmp_path):
    lay_out(tmp_path / "in", "x/1.png x/2.png x/3.png")
    put(tmp_path / "in/t.csv", "file,colour,shape\n1.png,red,a\n2.png,blue,b\n3.png,red,b\n")
    given = ["--no-shuffle", "--resize", "4x6", "--seed", "0", "--skip-bad", "-o", tmp_path / "out"]
    offered = shlex.split(cli("build", tmp_path / "in", *given, code=1).stderr.rpartition(":  tfrec ")[2])
    cli(*offered)
    assert {"--no-shuffle", "--seed", "--skip-bad"} < set(offered)
    assert [record["image"].shape for record in read_back(tmp_path / "out")] == [(4, 6, 3)] * 3


def test_repack_offers_only_its_own_options(tmp_path):
    lay_out(tmp_path / "in", "a/1.png b/2.png")
    tfrec.build(tmp_path / "in", tmp_path / "shards")
    with pytest.raises(tfrec.DataError, match=r"Raise shard_size=\.$"):
        tfrec.repack(tmp_path / "shards", tmp_path / "out", shard_size=100)


def test_arrays_serve_as_lists(tmp_path):
    lay_out(tmp_path / "in", "a/1.png b/2.png")
    tfrec.build(tmp_path / "in", tmp_path / "out", classes=np.array(["b", "a"]), shuffle=np.False_)
    dataset = tfrec.load(tmp_path / "out", x=np.array(["filename", "label"]), y=None, shuffle=False)
    assert [(name.numpy(), label.numpy()) for name, label in map(dict.values, dataset)] == [
        (b"a/1.png", 1),
        (b"b/2.png", 0),
    ]
