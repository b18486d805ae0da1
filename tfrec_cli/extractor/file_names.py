"""Makes file names from names stored in records: inside their folder, legal on every system, and all different."""

import re

from tfrec_cli.images.formats import without_image_extension
from tfrec_cli.text import nfc

_LONGEST = 160  # bytes, of a file system's usual 255
_ILLEGAL = re.compile(r'[<>:"|?*]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


class FileNames:
    """Assigns the names in one folder, which may be case-insensitive."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def stem(self, stored: str, suffix: str = "") -> str:
        wanted = (safe_name(stored) or f"{len(self._uses):06d}") + suffix
        stem, key = wanted, wanted.casefold()
        while stem.casefold() in self._uses:
            self._uses[key] += 1
            stem = f"{wanted}-{self._uses[key]}"
        self._uses[stem.casefold()] = 1
        return stem


def picture_folder(picture: str) -> str:
    """Returns the folder, in the output, of the files of this feature."""
    return f"{picture}s" if picture in ("image", "mask", "target") else f"with/{picture}"


def safe_name(stored: str) -> str:
    """Returns the last part of a path, without its extension. It may be empty."""
    name = nfc(without_image_extension(re.split(r"[/\\]", stored[-4096:])[-1]))
    if not name.isprintable():
        name = "".join(char if char.isprintable() else "_" for char in name)
    name = _ILLEGAL.sub("_", name).encode()[:_LONGEST].decode(errors="ignore").strip(". ")
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name
