"""Label tables and class files in many spellings, whole or with one damaged line, are read rightly or refused."""

import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfrec_cli as tfrec
from tests.folders import lay_out, put, put_pairs, stripes

MIN_SHARE_READ = 0.6
FILES = [f"00{number}.png" for number in range(1, 6)]
NAMES = st.sampled_from(["cat", "dog", "Zebra", "café", "猫", "t-shirt", "n01440764", "road_sign"])
PIECES = ["001.png", "2", "003", "id", "label", "name", "r,g,b", "split", "mask", "cat", "255", "-1", "#ff0000", "²"]
PIECES += [*",,,;\t| \n\n\n\r{}[]:#\0\\/."]  # a stray quote has a test of its own


@st.composite
def saved(draw, header, rows):
    """Gives a file's bytes, and the index of the row that has stray text in it, if one has."""
    rows, damaged = list(rows), draw(st.none() | st.integers(0, len(rows) - 1))
    if damaged is not None:
        place = draw(st.integers(0, len(rows[damaged])))
        rows[damaged] = rows[damaged][:place] + draw(st.sampled_from(PIECES)) + rows[damaged][place:]
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    text = newline.join(filter(None, [header, *rows])) + newline * draw(st.integers(0, 2))
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))), damaged


@st.composite
def label_tables(draw):
    """Gives a table's bytes, and {file: label} for its whole rows."""
    labels = {file: draw(NAMES) for file in draw(st.permutations(FILES))}
    delimiter, cell = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(["{}", '"{}"']))
    path = draw(st.sampled_from(["{}", "{}.png", "pics/{}.png", "pics\\{}.png", "/old/pics/{}.png"]))
    header = draw(st.sampled_from([(), ("id", "label"), ("File Name", "Class")]))
    rows = [delimiter.join(map(cell.format, (path.format(file[:-4]), label))) for file, label in labels.items()]
    data, damaged = draw(saved(delimiter.join(header), rows))
    return data, {file: label for row, (file, label) in enumerate(labels.items()) if row != damaged}


@st.composite
def class_files(draw):
    """Gives a class file's bytes, its names in id order, and the id of the damaged one, if one is."""
    names = draw(st.lists(NAMES, min_size=4, max_size=6, unique=True))
    header, row = draw(st.sampled_from([("", "{1}"), ("", "{0} {1}"), ("", "{0}: {1}"), ("id,name", "{0},{1}")]))
    data, damaged = draw(saved(header, [row.format(*each) for each in enumerate(names)]))
    return data, names, damaged


@pytest.fixture
def read_table(tmp_path):
    source = lay_out(tmp_path / "in/pics", FILES).parent

    def read(data):
        table, listing = put(source / "labels.csv", data), tmp_path / "list.csv"
        tfrec.build(source, tmp_path / "out", labels=table, list=listing, skip_bad=True, dry_run=True, workers=1)
        with listing.open(encoding="utf-8-sig", newline="") as file:
            return [(row["path"].rpartition("/")[2], row["label"]) for row in csv.DictReader(file)]

    return read


@pytest.fixture
def read_classes(tmp_path):
    source = put_pairs(tmp_path / "pairs", stripes(0, 1))

    def read(data):
        classes = put(tmp_path / "classes.txt", data)
        return tfrec.build(source, tmp_path / "out", classes=classes, dry_run=True, workers=1).classes

    return read


def test_each_whole_row_of_a_table_keeps_its_label(read_table):
    was_read = []

    @settings(max_examples=300)
    @given(label_tables())
    def check(table):
        data, whole = table
        try:
            samples = read_table(data)
        except tfrec.DataError as error:
            assert len(whole) < len(FILES) and "labels.csv" in str(error)
            was_read.append(False)
            return
        was_read.append(True)
        assert len(samples) == len(dict(samples)) and dict(samples).keys() <= set(FILES)
        assert whole.items() <= set(samples)

    check()
    assert sum(was_read) >= MIN_SHARE_READ * len(was_read)


def test_an_unclosed_quote_is_refused_with_its_line(read_table):
    with pytest.raises(tfrec.DataError, match="line 3"):
        read_table('id,label\n001,cat\n"002,dog\n003,cat\n004,dog\n')


def test_each_whole_line_of_a_class_file_keeps_its_name(read_classes):
    was_read = []

    @settings(max_examples=200)
    @given(class_files())
    def check(file):
        data, names, damaged = file
        try:
            classes = read_classes(data)
        except tfrec.DataError as error:
            assert damaged is not None and "classes.txt" in str(error)
            was_read.append(False)
            return
        was_read.append(True)
        assert all(classes) and len(set(classes)) == len(classes)
        if damaged is None:
            assert classes == names
        else:
            whole = names[:damaged] + names[damaged + 1 :]
            # A file in which one line has no id is a plain list, whose names start with the other lines' numbers.
            last_words = [name.split()[-1] for name in classes]
            assert [word for word in last_words if word in whole] == whole

    check()
    assert sum(was_read) >= MIN_SHARE_READ * len(was_read)


def test_any_bytes_are_read_or_refused_without_a_traceback(read_table, read_classes):
    def assert_printable(error):
        assert str(error) and not {"\0", "\r"} & set(str(error))

    @settings(max_examples=200)
    @given(st.lists(st.sampled_from([*PIECES, '"']), max_size=30).map("".join) | st.binary(max_size=40))
    def check(data):
        try:
            assert dict(read_table(data)).keys() <= set(FILES)
        except tfrec.DataError as error:
            assert_printable(error)
        try:
            assert all(read_classes(data))
        except tfrec.DataError as error:
            assert_printable(error)

    check()
