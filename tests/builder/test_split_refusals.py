"""Each refusal of --split-ratio and --group-by names its cause and writes nothing."""

import re

import pytest

import tfrec_cli as tfrec
from tests.folders import lay_out, picture, put, snapshot

HALVES = "train=0.5,val=0.5"
PATIENTS = [f"cat/p{patient}_{scan}.png" for patient in range(2) for scan in range(2)]
EXIT_CODES = {tfrec.DataError: 1, tfrec.OptionError: 2}


@pytest.fixture
def assert_refused(tmp_path, cli):
    """Builds the folder `in` by the command and by the library: anew, as a dry run, and over an earlier dataset."""

    def check(error, cause, on_command_line=None, **options):
        source, new, earlier = tmp_path / "in", tmp_path / "new", tmp_path / "earlier"
        tfrec.build(source, earlier)
        before = sorted(tmp_path.rglob("*")), snapshot(tmp_path)
        for out, extra in ((new, {}), (new, {"dry_run": True}), (earlier, {"overwrite": True})):
            with pytest.raises(error, match=re.escape(cause)):
                tfrec.build(source, out, list=tmp_path / "list.csv", **options, **extra)
        if all(isinstance(value, str) for value in options.values()):
            words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
            result = cli("build", source, "-o", new, *words, code=EXIT_CODES[error])
            assert (on_command_line or cause) in result.stderr
        assert (sorted(tmp_path.rglob("*")), snapshot(tmp_path)) == before

    return check


@pytest.mark.parametrize(
    ("ratio", "cause"),
    [
        ("", "must look like train=0.8,val=0.2, not ''"),
        ("0.8,0.2", "must look like train=0.8,val=0.2, not '0.8,0.2'"),
        ("train=0.8=val", "must look like train=0.8,val=0.2"),
        ("train=most,val=0.2", "must look like train=0.8,val=0.2"),
        (0.8, "must look like train=0.8,val=0.2, not 0.8"),
        ([0.8, 0.2], "must look like train=0.8,val=0.2"),
        ({"train": None}, "must look like train=0.8,val=0.2"),
        ({1: 0.5, 2: 0.5}, "must look like train=0.8,val=0.2"),
        ("train=0.5,Val=0.5", "'Val' is not a split name"),
        ("train=0.5,../val=0.5", "'../val' is not a split name"),
        ("train=0.5,=0.5", "'' is not a split name"),
        ("train=0.5,all=0.5", "the split name 'all' is reserved"),
        ("train=0.5,index=0.5", "the split name 'index' is reserved"),
        ("train=0.5,data=0.5", "the split name 'data' is reserved"),  # data* would match dataset_info.json
        ("train=0.8,val=0.1", "add up to 1, not 'train=0.8,val=0.1'"),
        ("train=0.8,val=0.3", "add up to 1"),
        ("train=80,val=10", "add up to 1"),
        ("train=0.5,train=0.5", "add up to 1"),
        ("train=inf,val=0.5", "add up to 1"),
        ({}, "add up to 1"),
        ("train=1,val=0", "must be above 0"),
        ("train=1.2,val=-0.2", "must be above 0"),
        ("train=1,val=nan", "must be above 0"),
    ],
)
def test_a_ratio_that_makes_no_sense(tmp_path, assert_refused, ratio, cause):
    lay_out(tmp_path / "in", PATIENTS)
    assert_refused(tfrec.OptionError, cause, split_ratio=ratio)


def test_a_source_with_no_train_split(tmp_path, assert_refused):
    lay_out(tmp_path / "in", [f"{split}/{name}/1.png" for split in ("val", "test") for name in ("cat", "dog")])
    cause = "divides the train split, and the source has only test, val"
    assert_refused(tfrec.DataError, cause, split_ratio="train=0.5,holdout=0.5")


def test_a_share_too_small_for_one_sample(tmp_path, assert_refused):
    lay_out(tmp_path / "in", "cat/1.png cat/2.png dog/1.png dog/2.png")
    cause = "leaves val empty: there are only 4 independent samples in 2 classes"
    assert_refused(tfrec.DataError, cause, split_ratio="train=0.99,val=0.01")


def test_copies_of_one_file_cannot_be_divided(tmp_path, assert_refused):
    for name in PATIENTS:
        put(tmp_path / "in" / name, picture())
    assert_refused(tfrec.DataError, "leaves val empty: there are only 1 independent sample", split_ratio=HALVES)


def test_one_group_cannot_be_divided(tmp_path, assert_refused):
    lay_out(tmp_path / "in", PATIENTS[:2])
    cause = "they would give train 2, val 0"
    assert_refused(tfrec.DataError, cause, split_ratio=HALVES, group_by=r"p(\d+)_")


def test_one_group_of_a_table_cannot_be_divided(tmp_path, assert_refused):
    lay_out(tmp_path / "in", "a.png b.png")
    put(tmp_path / "in/labels.csv", "id,label,group\na,cat,p\nb,cat,p\n")
    assert_refused(tfrec.DataError, "group_by='none'", "--group-by none", split_ratio=HALVES)


def test_group_by_without_a_ratio(tmp_path, assert_refused):
    lay_out(tmp_path / "in", PATIENTS)
    assert_refused(
        tfrec.OptionError, "group_by needs split_ratio", "--group-by needs --split-ratio", group_by=r"p(\d+)_"
    )


def test_group_by_that_is_no_regular_expression(tmp_path, assert_refused):
    lay_out(tmp_path / "in", PATIENTS)
    assert_refused(tfrec.OptionError, "is not a regular expression: missing )", split_ratio=HALVES, group_by=r"p(\d+")


def test_group_by_that_misses_a_file(tmp_path, assert_refused):
    lay_out(tmp_path / "in", [*PATIENTS, "cat/stray.png"])
    cause = "does not match cat/stray.png"
    assert_refused(tfrec.DataError, cause, split_ratio=HALVES, group_by=r"p(\d+)_")
