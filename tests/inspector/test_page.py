import base64
from html.parser import HTMLParser

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests import foreign
from tests.foreign import LAYOUTS, encode, photo, write, write_layout


class Page(HTMLParser):
    def __init__(self, records, path):
        super().__init__()
        self.tags, self.text = [], ""
        tfrec.inspect(records, html=path)
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gets_a_gallery_in_one_file(tmp_path, layout):
    write_layout(tmp_path, layout)
    page = Page(tmp_path, tmp_path / "report.html")
    assert len(page.all("figure")) == 4
    assert sum(image["alt"] == "its mask" for image in page.all("img")) == (4 if LAYOUTS[layout][1] else 0)
    links = [attributes[key] for _, attributes in page.tags for key in ("src", "href") if key in attributes]
    assert all(link.startswith("data:image/") for link in links)


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_the_gallery_is_from_all_over_and_has_the_rare_class(tmp_path, compression):
    records = [{"image": encode(photo(n, 8, 8)), "label": int(n == 700)} for n in range(1000)]
    page = Page(write(tmp_path / "x", records, compression), tmp_path / "report.html")
    shown = {int(image["alt"].split()[1]): image["src"] for image in page.all("img")}
    assert 700 in shown
    assert len(shown) < 130
    assert {n // 100 for n in shown} == set(range(10))
    for n, source in shown.items():
        assert np.array_equal(foreign.decode(base64.b64decode(source.partition(",")[2])), photo(n, 8, 8))


def test_text_from_records_stays_text(tmp_path):
    trap = '"></script></style><script>alert(1)</script><b onclick=x>{{ 7 * 7 }}'
    features = foreign.detection(0).features | {
        "image/object/class/text": trap,
        "filename": trap,
        trap: trap,
        "label": trap,
    }
    write(tmp_path / "<i>" / "<u>", [features])
    page = Page(tmp_path / "<i>", tmp_path / "report.html")
    assert len(page.all("script")) == 1
    assert not page.all("i") + page.all("u")
    assert not any("onclick" in attributes for _, attributes in page.tags)
    assert trap in page.text


def test_a_page_never_replaces_data(tmp_path):
    records = write(tmp_path / "records.html", [{"a": 1}])
    (tmp_path / "notes.txt").write_text("mine")
    before = records.read_bytes()
    for path in (records, tmp_path / "notes.txt", tmp_path):
        with pytest.raises(tfrec.DataError, match="Give html="):
            tfrec.inspect(records, html=path)
    assert (records.read_bytes(), (tmp_path / "notes.txt").read_text()) == (before, "mine")


def test_the_page_leads_with_problems_balance_and_every_class(tmp_path):
    records = [{"image": encode(photo(n, 8, 8 + n % 2)), "label": n // 50} for n in range(150)]
    page = Page(write(tmp_path / "train.tfrecord", records), tmp_path / "report.html")
    places = [page.text.index(title) for title in ("Findings", "Records per class", "Gallery", "Schema", "Image sizes")]
    assert places == sorted(places)
    assert [figure["data-classes"] for figure in page.all("figure")[:6]] == ["0", "1", "2"] * 2


def test_a_plot_of_one_point_is_left_out(tmp_path):
    records = [{"image": encode(photo(n)), "weight": 1.5} for n in range(3)]
    assert not Page(write(tmp_path / "x", records), tmp_path / "report.html").all("svg")
