"""Reads the lists in `ImageSets` with which a VOC dataset names its splits."""

from collections.abc import Collection, Iterator

from tfrec_cli import fs
from tfrec_cli.csv_text import read_text
from tfrec_cli.dataset.splits import SPLITS
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import extension, stem, without_image_extension
from tfrec_cli.sources.samples import BadFile, SourceListing
from tfrec_cli.sources.tree import Tree
from tfrec_cli.text import nfc


def listed_splits(
    tree: Tree, parent: tuple[str, ...], stems: Collection[str], listing: SourceListing, task: str = "Segmentation"
) -> dict[str, str]:
    """Returns each stem's split, or nothing if `parent` has no lists. Names that are not in `stems` are bad files."""
    sets = "/".join((*parent, "ImageSets"))
    for folder in (f"{sets}/{task}", sets):
        names = [name for name in tree.others.get(folder, ()) if extension(name) == "txt"]
        paths = {stem(name).lower(): fs.join(tree.folder(folder), name) for name in names}
        lists = [(path, SPLITS[word]) for word, path in paths.items() if word in SPLITS]
        both = paths.get("trainval") if all(split != "train" for _, split in lists) else None
        listed: dict[str, str] = {}
        for path, split in [*lists, (both, "train")] if both else lists:
            for line, name in _names(path):
                if listed.setdefault(name, split) != split and path != both:
                    raise DataError(
                        f"{fs.display_path(path)}, line {line}: {name} is also listed for {listed[name]}. "
                        "Keep it in one split."
                    )
                if name not in stems and split != "test":  # test images are a download of their own
                    listing.bad.append(BadFile(path, f"line {line}: {name} is not among the images"))
        if listed:
            listing.notes.append("Splits follow the lists in ImageSets.")
            listing.inputs.update(paths.values())
            return listed
    return {}


def _names(path: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if name := nfc(line.strip()):
            yield number, without_image_extension(name)
