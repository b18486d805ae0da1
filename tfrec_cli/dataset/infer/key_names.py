"""What the name of a feature key suggests."""

from collections.abc import Iterable
from functools import lru_cache

from tfrec_cli.text import split_words

IMAGE = {"image", "images", "img", "im", "photo", "picture", "pixels", "input", "frame", "lr", "x", "data"}
MASK = {"mask", "masks", "msk", "seg", "segmentation", "segmap", "label", "labels", "annotation", "anno", "gt"}
TARGET = {"target", "hr", "high", "highres", "output", "clean", "y"}
OBJECT = {"object", "objects", "bbox", "bboxes", "instance", "instances"}
HEIGHT = ("height", "h", "rows")
WIDTH = ("width", "w", "cols", "columns")
DEPTH = ("depth", "channels", "channel", "c", "bands")
LABEL = ("label", "labels", "class", "classes", "category", "target", "species", "cls", "lbl", "y")
FILENAME = ("filename", "path", "filepath", "fname", "name", "id")


key_words = lru_cache(maxsize=1 << 16)(split_words)


def mentions(key: str, vocabulary: Iterable[str]) -> bool:
    return not set(key_words(key)).isdisjoint(vocabulary)


def companion(picture: str, keys: Iterable[str], endings: Iterable[str]) -> str | None:
    """Returns the key that gives, say, the height of `picture`: `mask_height` for `mask_raw`, or else `height`."""
    own = set(key_words(picture))
    fits = []
    for key in keys:
        *qualifiers, last = key_words(key) or [""]
        named = set(qualifiers) - {"num", "n"}
        if last in endings and named <= own | {"image", "img"}:
            fits.append((-len(named & own), len(named), key))
    return min(fits)[2] if fits else None
