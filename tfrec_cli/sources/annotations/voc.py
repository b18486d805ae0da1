"""Reads Pascal VOC XML."""

from tfrec_cli import fs
from tfrec_cli.images.formats import stem
from tfrec_cli.sources.annotations.document import Document, box_shape, number, object_class, read_xml, stated_size
from tfrec_cli.sources.annotations.outlines import Invalid


def read_voc(path: str) -> Document:
    """The file's own name finds the image first, since the name inside goes stale when files are renamed."""
    root, document = read_xml(path), Document(path)
    if root.tag != "annotation":
        raise Invalid("it is not a Pascal VOC <annotation>, as the files beside it are")
    size = stated_size(*(root.findtext(f"size/{side}", "").strip() for side in ("height", "width")))
    entry = document.entry(stem(fs.base_name(path)), root.findtext("filename", "").strip(), size=size)
    for at, element in enumerate(root.findall("object"), 1):  # the boxes of its <part>s are no objects
        try:
            x0, y0, x1, y1 = (number(element.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax"))
            if (x0 == x1) != (y0 == y1):
                (x0, x1), (y0, y1) = _widened(x0, x1), _widened(y0, y1)
            entry.shapes.append(box_shape(object_class(element.findtext("name")), at, (x0, y0, x1, y1)))
        except Invalid as error:
            document.refuse(entry, at, error)
    return document


def _widened(start: float, end: float) -> tuple[float, float]:
    """Gives a side of no length the pixel that it names: VOC counts from 1, and includes both ends."""
    if start != end:
        return start, end
    return (end - 1, end) if end >= 1 else (end, end + 1)
