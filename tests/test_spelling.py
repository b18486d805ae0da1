"""Messages spell options as the interface that was called does."""

import ntpath
import shlex
from types import SimpleNamespace

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests.folders import lay_out, noise, put, put_pairs, read_back
from tfrec_cli import spelling
from tfrec_cli.fs import paths
from tfrec_cli.spelling import Caller, called_by, command_line, spell


@pytest.mark.parametrize(
    ("option", "flag", "keyword"),
    [
        (("skip_bad", True), "--skip-bad", "skip_bad=True"),
        (("tile", "512x512"), "--tile 512x512", "tile='512x512'"),
        (("with_",), "--with", "with_="),
        (("with_", {"depth": "my maps"}), "--with 'depth=my maps'", "with_={'depth': 'my maps'}"),
        (("ignore", -9999), "--ignore=-9999", "ignore=-9999"),
    ],
)
def test_options_are_spelled_for_the_outermost_caller(option, flag, keyword):
    with called_by(Caller("build")):
        assert spell(*option) == keyword
    with called_by(Caller(None)), called_by(Caller("build")):
        assert spell(*option) == flag


def test_users_text_that_looks_like_an_option_stays_as_it_is(tmp_path):
    lay_out(tmp_path / "in", "a/1.png b/2.png")
    put(tmp_path / "in/a/fox --seed 42 --json final.png", "junk")
    with pytest.raises(tfrec.DataError, match=r"fox --seed 42 --json final\.png"):
        tfrec.build(tmp_path / "in", tmp_path / "out")
    report = tfrec.build(tmp_path / "in", tmp_path / "out", skip_bad=True)
    assert "fox --seed 42 --json final.png" in report.warnings[0]
    assert "fox --seed 42 --json final.png" in report._repr_html_()


def test_workers_spell_options_for_the_caller(cli, tmp_path):
    put_pairs(tmp_path / "in", *(noise(seed, (300, 300)) for seed in range(2)))
    assert (
        "see --targets"
        in cli("build", tmp_path / "in", "--task", "segmentation", "--workers", 2, "--dry-run", code=1).stderr
    )
    with pytest.raises(tfrec.DataError, match="see targets="):
        tfrec.build(tmp_path / "in", task="segmentation", workers=2, dry_run=True)


def test_printed_commands_run_for_paths_that_start_with_a_dash(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out(tmp_path / "-d", "x/1.png x/2.png x/3.png")
    put(tmp_path / "-d/t.csv", "file,label\n1.png,0.5\n2.png,1.5\n3.png,4\n")
    offered = cli("build", "--out=-o", "--", "-d", code=1).stderr.split("  tfrec ")[1].splitlines()[0]
    following = cli(*shlex.split(offered)).stdout.split("  tfrec ")[1].splitlines()[0]
    assert "3 records" in cli(*shlex.split(following)).stdout


def test_commands_are_quoted_for_cmd_exe_on_windows(monkeypatch):
    monkeypatch.setattr(spelling, "os", SimpleNamespace(name="nt"))
    options = {"task": "detection", "labels": 'a&b "c"\\', "split_ratio": "a=.5,b=.5", "group_by": "%PATH%"}
    assert command_line("build", ["My Photos"], options) == (
        'tfrec build "My Photos" --task detection --labels "a&b ""c""\\\\" --split-ratio "a=.5,b=.5" '
        '--group-by ""^%"PATH"^%""'
    )


def test_a_windows_drive_keeps_its_slash(monkeypatch):
    monkeypatch.setattr(paths, "os", SimpleNamespace(path=ntpath, sep="\\", fspath=str))
    assert paths.as_path("E:\\") == paths.parent("E:/data") == paths.common_folder(["E:/a", "E:/b"]) == "E:/"
    assert (paths.as_path("E:\\data\\"), paths.join("E:/", "data")) == ("E:/data", "E:/data")
    assert paths.relative("E:/data/a.png", "E:/") == "data/a.png"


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
