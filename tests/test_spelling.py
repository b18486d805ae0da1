"""Messages spell options as the interface that was called does."""

import pytest

import tfrec_cli as tfrec
from tests.folders import lay_out, put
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
