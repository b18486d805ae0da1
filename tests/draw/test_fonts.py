import pytest

from tfrec_cli.draw import fonts
from tfrec_cli.draw.fonts import fit_text


def test_long_text_keeps_both_ends_and_fits():
    text, font = fit_text("start" + "x" * 5000 + "end.png", 13, 150)
    assert text.startswith("start") and text.endswith("end.png") and font.getlength(text) <= 150


def test_vowel_signs_that_a_font_lacks_are_not_drawn_as_boxes(monkeypatch):
    monkeypatch.setattr(fonts, "_SYSTEM_FONTS", ("DejaVuSans",))
    assert fit_text("गुलाब", 13, 500)[0] == "gulab"


@pytest.mark.parametrize(("text", "shown"), [("ромашка", "romashka"), ("菊花", "JuHua"), ("a\nb\x1b", "a\\nb\\x1b")])
def test_what_no_font_has_is_spelled_out(monkeypatch, text, shown):
    monkeypatch.setattr(fonts, "_SYSTEM_FONTS", ())
    assert fit_text(text, 13, 500)[0] == shown


def test_a_long_path_keeps_its_end():
    text, _ = fit_text("folder/" * 20 + "roses/12345.jpg", 13, 130, keeps_end=True)
    assert text.startswith("…") and text.endswith("roses/12345.jpg")
