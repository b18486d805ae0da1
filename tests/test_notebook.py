"""What people see of reports, in a terminal, in Python and in a notebook."""

import pytest

import tfrec_cli as tfrec
from tests.reading import numbered
from tfrec_cli.builder.options import BUILD_OPTIONS
from tfrec_cli.spelling import flag_name

TRAP = "<script>alert(1)<"
LABELS = [*(f"class {number:02d}" for number in range(60)), *[TRAP] * 9, *["common"] * 20]


@pytest.fixture
def shards(tmp_path):
    return numbered(tmp_path, len(LABELS), LABELS)


def test_reports_are_short_and_keep_text_as_text(tmp_path, shards):
    built = tfrec.build(sorted(tmp_path.glob("images/*")), tmp_path / "again", labels=LABELS)
    for report in (built, tfrec.inspect(shards)):
        html = report._repr_html_()
        assert "89 records" in repr(report) and len(repr(report)) < 200 and "\n" not in repr(report)
        assert "&lt;script&gt;" in html and "<script" not in html and "--json" not in html
        assert "common" in html and html.count("<tr>") < 20
    assert "89 records" in repr(built.manifest) and len(repr(built.manifest)) < 200


def test_summaries_fit_a_screen_and_end_with_their_warnings(cli, tmp_path, shards):
    tfrec.extract(shards, tmp_path / "files")
    (tmp_path / "files/images/train/000.png").write_text("junk")
    built = cli("build", tmp_path / "files", "-o", tmp_path / "again", "--skip-bad", "--task", "classification").stdout
    for text in (built, cli("inspect", shards).stdout):
        assert len(text.splitlines()) < 45 and "common" in text and "the 6 largest and the 6 smallest of 62" in text
    assert built.split("\n\n")[-1].startswith("Warning: ")


def test_progress_is_drawn_only_if_asked_for(tmp_path, shards, capsys):
    for progress in (False, True):
        tfrec.inspect(shards, progress=progress)
        tfrec.build(tmp_path / "images", tmp_path / "again", overwrite=True, progress=progress)
        tfrec.load(tmp_path / "images", progress=progress)
        drawn = capsys.readouterr().err
        assert [title in drawn for title in ("Inspecting", "Writing", "Checking")] == [progress] * 3


def test_builds_help_has_every_option_under_a_heading(cli):
    groups = {part.split(":")[0]: part for part in cli("build", "--help").stdout.split("\n\n")}
    assert all(f"  {flag_name(each.name)} " in "".join(groups.values()) for each in BUILD_OPTIONS)
    assert "--group-by" in groups["Splits and order"] and "--tile" in groups["Storing pictures"]
