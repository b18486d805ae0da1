"""The HTML report in headless Chromium, used as a person would use it."""

import os
import shutil

import pytest

import tfrec_cli as tfrec
from tests.foreign import encode, ids, photo, write

pytestmark = pytest.mark.heavy

TRAP = "</select><img src=x onerror=\"document.title='ran'\">"
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert chromium, "this test needs Chromium on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.path.abspath(chromium), args=FLAGS)
        yield browser.new_page(viewport={"width": 400, "height": 800})
        browser.close()


def test_the_gallery_filters_and_nothing_else_runs_or_loads(tmp_path, page):
    for split, count in (("train", 6), ("val", 3)):
        labels = ["cat", "猫" * 80, TRAP] * 2
        records = [
            {"image": encode(photo(count + 10 * n)), "mask": encode(ids(n)), "label": labels[n]} for n in range(count)
        ]
        write(tmp_path / f"{split}.tfrecord", records)
    tfrec.inspect(tmp_path, html=tmp_path / "report.html")
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))

    page.goto((tmp_path / "report.html").as_uri())
    cards = page.locator("figure:visible")
    assert cards.count() == 9
    assert page.evaluate("[...document.images].every(image => image.naturalWidth === 32)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    page.select_option("#class-filter", label=TRAP)
    assert cards.locator("b").all_inner_texts() == [TRAP] * 3
    page.select_option("#split-filter", "val")
    assert (cards.count(), page.inner_text("#shown")) == (1, "1 of 9 sampled records")
    assert cards.locator("img:visible").count() == 2
    page.uncheck("#overlays")
    assert cards.locator("img:visible").count() == 1

    assert page.title().endswith("tfrec inspect")
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
