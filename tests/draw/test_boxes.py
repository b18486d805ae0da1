from PIL import Image, ImageDraw

from tfrec_cli.draw.boxes import with_boxes
from tfrec_cli.draw.colours import ClassColours
from tfrec_cli.schema.boxes import Box


def test_each_class_is_named_once_and_no_name_covers_another(monkeypatch):
    written = []
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda _, place, text, *rest: written.append((text, place[1])))
    boxes = [Box(0.3, 0.3, 0.7 - label / 100, 0.7, label, f"class {label}", False) for label in (0, 0, 1, 2)]
    with_boxes(Image.new("RGB", (200, 200)), boxes, ClassColours())
    assert [text for text, _ in written] == ["class 0", "class 1"]
    assert abs(written[0][1] - written[1][1]) > 14
