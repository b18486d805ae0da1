"""Finds the class files that lie beside data."""

import re

from tfrec_cli import fs
from tfrec_cli.images.formats import IMAGE_EXTENSIONS

# Beside masks, a class file has many names. Beside labels, `labels.txt` is more often the label table.
MASK_CLASS_FILE = re.compile(
    r"_?(class(es)?|labels?|colou?rs?|palette|categories)[-_ ]?(names?|list|dict|map|index|colou?rs?|colou?rmap)?"
    r"([-_ ]seg)?\.(txt|csv|tsv|json)",
    re.IGNORECASE,
)
LABEL_CLASS_FILE = re.compile(r"(classes|class[-_ ]?names)\.txt", re.IGNORECASE)
RECORD_CLASS_FILE = re.compile(
    r".*\.(pbtxt|names)|labels?\.txt|(classes|class_?names|label_?names|label_?map)\.(txt|csv|json)", re.IGNORECASE
)
_LOOKED_AT = 2000  # bytes


def class_files(folder: str, pattern: re.Pattern[str]) -> list[str]:
    """Returns the files in `folder` with such a name, but for those that are empty or list images."""
    paths = [
        fs.join(folder, name)
        for name in fs.list_dir(folder).files
        if pattern.fullmatch(name) and not fs.is_hidden(name)
    ]
    starts = {path: fs.read_start(path, _LOOKED_AT).lower() for path in paths}
    endings = [f".{ending}".encode() for ending in IMAGE_EXTENSIONS]
    return [path for path, start in starts.items() if start and not any(ending in start for ending in endings)]
