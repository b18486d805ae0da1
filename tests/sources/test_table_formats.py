"""JSON Lines and workbooks give the dataset that the same table gives as CSV."""

import csv
import json
import re
import sys
import zipfile

import openpyxl
import pytest

import tfrec_cli as tfrec
from tests.folders import lay_out, put, snapshot
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.tables import workbook

NAMES = [f"{n}.jpg" for n in range(8)]
LABELS = [["file_name", "label"], *([name, ["cat", "big, dog"][n % 2]] for n, name in enumerate(NAMES))]
RICH = [
    ["id", "label", "split", "patient", "age", "site"],
    *([n, n % 3, "val" if n > 5 else "train", n // 2, n + 0.5 if n else None, f"é{n}"] for n in range(8)),
]
BOXES = [
    ["file_name", "class", "xmin", "ymin", "xmax", "ymax"],
    *([name, kind, 1, 2.5, 10 + n, 20] for n, name in enumerate(NAMES) for kind in "ab"),
]


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def write_jsonl(path, rows):
    put(path, "".join(json.dumps(dict(zip(rows[0], row, strict=True))) + "\n" for row in rows[1:]))


def write_xlsx(path, rows, **more):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    for name, own in {"data": [["A title"], [], rows[0], [], *rows[1:]], **more}.items():
        sheet = book.create_sheet(name)
        for row in own:
            sheet.append(row)
    book.save(path)


WRITERS = {"csv": write_csv, "jsonl": write_jsonl, "xlsx": write_xlsx}


@pytest.fixture
def data(tmp_path):
    return lay_out(tmp_path / "data", NAMES)


def labels(root, **options):
    found = find_samples(root, Inputs(**options))
    return [[found.classes.names[id_] for id_ in sample.class_ids] for sample in found.samples]


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (LABELS, {"label_separator": "none"}),
        (RICH, {"columns": ["age", "site"], "split_ratio": "train=0.67,test=0.33"}),
        (BOXES, {}),
    ],
    ids=["labels", "columns", "boxes"],
)
def test_every_format_gives_the_same_shards(tmp_path, data, rows, options, given):
    built = []
    for ending, write in WRITERS.items():
        write(table := data / f"metadata.{ending}", rows)
        named = {"annotations" if rows is BOXES else "labels": table} if given else {}
        report = tfrec.build(data, tmp_path / ending, **options, **named)
        shards = {name: content for name, content in snapshot(tmp_path / ending).items() if ".tfrec" in name}
        built.append((shards, report.classes, report.columns, report.grouped_by, report.warnings))
        table.unlink()
    assert all(built[0][:2])
    assert built[0] == built[1] == built[2]


def test_a_list_holds_several_labels(data):
    cells = [["a, b", 'c"'], ["a, b"], [], None, "d", ["d", None], ["d"], ["d"]]
    write_jsonl(data / "metadata.jsonl", [["file_name", "labels"], *zip(NAMES, cells, strict=True)])
    assert labels(data) == [["a, b", 'c"'], ["a, b"], [], [], ["d"], ["d"], ["d"], ["d"]]


def test_lists_of_flags_are_no_class_ids(data):
    write_jsonl(
        data / "a.jsonl", [["file_name", "label"], *([name, [n % 2, 1 - n % 2]] for n, name in enumerate(NAMES))]
    )
    with pytest.raises(tfrec.DataError, match="a 0 or 1 for each class"):
        labels(data)


def test_nested_values_are_never_dropped_silently(tmp_path, data):
    objects = {"bbox": [[1, 2, 3, 4]], "categories": [0]}
    write_jsonl(table := data / "metadata.jsonl", [["file_name", "objects"], *([name, objects] for name in NAMES)])
    for options in ({}, {"labels": table}):
        with pytest.raises(tfrec.DataError, match=r"nested values under objects.*generator of dicts"):
            tfrec.build(data, tmp_path / "out", **options)
    write_jsonl(table, [["file_name", "label", "objects"], *([name, "a", objects] for name in NAMES)])
    assert "nested values under objects" in str(tfrec.build(data, tmp_path / "out").warnings)


@pytest.mark.parametrize("line", ['{"file_name": "7.jpg", "la', "[1]", '{"label": 1, "label": 2}'])
def test_a_damaged_line_is_named(data, line):
    write_jsonl(table := data / "metadata.jsonl", LABELS[:-1])
    put(table, table.read_text() + line)
    with pytest.raises(tfrec.DataError, match=r"metadata\.jsonl, line 8"):
        labels(data)


def test_several_sheets_that_name_the_images_stop(data):
    write_xlsx(data / "labels.xlsx", LABELS, again=LABELS)
    with pytest.raises(tfrec.DataError, match=r"Several sheets.*data.*again"):
        labels(data)


def test_a_formula_without_a_value_is_no_blank(data):
    write_xlsx(data / "labels.xlsx", [*LABELS[:-1], ["7.jpg", "=B6"]])
    with pytest.raises(tfrec.DataError, match="formula in B12 has no saved value"):
        labels(data)


def test_a_formula_gives_its_saved_value_and_a_whole_number_has_no_point(tmp_path, data):
    write_xlsx(tmp_path / "a.xlsx", [["file", "label"], *([name, "=1+1"] for name in NAMES)])
    with zipfile.ZipFile(tmp_path / "a.xlsx") as plain, zipfile.ZipFile(data / "labels.xlsx", "w") as saved:
        for name in plain.namelist():
            saved.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>2.0</v>", plain.read(name)))
    assert labels(data, task="classification") == [["2"]] * 8


@pytest.mark.parametrize("options", [{"columns": ("mass",)}, {"task": "regression", "label_column": ("mass",)}])
def test_a_point_among_decimal_commas_stops(data, options):
    put(data / "labels.csv", "file;label;mass\n" + "".join(f"{n}.jpg;a;{n},5\n" for n in range(7)) + "7.jpg;b;1.400")
    with pytest.raises(tfrec.DataError, match=r"line 9: 1\.400 stands among numbers with decimal commas"):
        labels(data, **options)


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_CELLS"])
def test_a_workbook_may_not_expand_without_bound(data, monkeypatch, limit):
    write_xlsx(data / "labels.xlsx", LABELS)
    monkeypatch.setattr(workbook, limit, 20)
    with pytest.raises(tfrec.DataError, match="expands to more than 20"):
        labels(data)


def test_a_missing_extra_stops_only_where_the_labels_are_lacking(tmp_path, data, monkeypatch):
    folders = lay_out(tmp_path / "folders", [f"{'ab'[n % 2]}/{n}.jpg" for n in range(8)])
    for root in (data, folders):
        write_xlsx(root / "labels.xlsx", LABELS)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(tfrec.DataError, match=r"labels\.xlsx needs the xlsx extra"):
        labels(data)
    assert "needs the xlsx extra" in str(find_samples(folders, Inputs()).warnings)
