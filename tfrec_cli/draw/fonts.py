"""Draws users' text in any script, cut to fit."""

import functools
import unicodedata
from collections.abc import Iterator

from anyascii import anyascii
from PIL import ImageFont

from tfrec_cli.text import printable

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Pillow looks these up in the font folders of Linux, macOS and Windows.
_SYSTEM_FONTS = (
    *("DejaVuSans", "NotoSans-Regular", "NotoSansCJK-Regular", "NotoSansDevanagari-Regular"),
    *("NotoSansThai-Regular", "wqy-microhei", "Arial Unicode", "segoeui", "msyh", "malgun", "Nirmala"),
)
_NO_GLYPH = "\U0010ffff"
_LONGEST = 200  # characters that are ever measured


@functools.cache
def _font(name: str | None, size: int) -> Font | None:
    try:
        return ImageFont.truetype(name, size) if name else ImageFont.load_default(size)
    except OSError:
        return None


def _fonts(size: int) -> Iterator[Font]:
    return filter(None, (_font(name, size) for name in (None, *_SYSTEM_FONTS)))


@functools.lru_cache(maxsize=4096)
def _has(font: Font, char: str) -> bool:
    if char.isascii() or not isinstance(font, ImageFont.FreeTypeFont):
        return char.isascii()
    unshaped = _unshaped(font)
    return bytes(unshaped.getmask(char)) != bytes(unshaped.getmask(_NO_GLYPH))


@functools.cache
def _unshaped(font: ImageFont.FreeTypeFont) -> ImageFont.FreeTypeFont:
    """Shaping puts a dotted circle under a lone vowel sign, which would be mistaken for a glyph."""
    if font.layout_engine == ImageFont.Layout.BASIC:
        return font
    # In Pillow 11.3, `font_variant` ignores a request for the basic layout.
    return ImageFont.FreeTypeFont(font.path, font.size, layout_engine=ImageFont.Layout.BASIC)


def fit_text(text: str, size: int, width: float, keeps_end: bool = False) -> tuple[str, Font]:
    """Returns the font that has most of `text`, and the text with what it lacks spelled in Latin letters.

    Text wider than `width` pixels loses its middle, since names tend to differ at their ends. With `keeps_end`,
    which is for paths, it loses its start.
    """
    text = unicodedata.normalize("NFC", printable(text))
    text = text if len(text) <= _LONGEST else text[: _LONGEST // 2] + text[-_LONGEST // 2 :]
    font = next((font for font in _fonts(size) if all(_has(font, char) for char in text)), None) or max(
        _fonts(size), key=lambda font: sum(_has(font, char) for char in text)
    )
    text = "".join(char if _has(font, char) else anyascii(char) or ascii(char)[1:-1] for char in text)
    shown, kept = text, len(text)
    while kept > 2 and font.getlength(shown) > width:
        kept -= 1 + kept // 20
        end = kept if keeps_end else kept // 2
        shown = f"{text[: kept - end]}…{text[-end:]}"
    return shown, font
