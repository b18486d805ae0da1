"""Describes a source in a few lines, one for each family of files with paths of one shape."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from tfrec_cli import fs
from tfrec_cli.images.formats import extension
from tfrec_cli.sources.line_ups import name_parser
from tfrec_cli.sources.related import header_of, spread
from tfrec_cli.sources.samples import SourceListing, paths_of
from tfrec_cli.sources.tree import Tree
from tfrec_cli.sources.words import role_of
from tfrec_cli.text import format_list, plural, table

_MOST_PICTURE_LINES, _MOST_OTHER_LINES = 6, 3
_WIDEST = 90
_PROBED = 4  # pictures of each family
_FEW = 3  # a field shows up to so many values, and so few side files are named


def describe_families(tree: Tree, listing: SourceListing | None = None) -> list[str]:
    """Returns the lines. With a `listing`, they say what each family of pictures became."""
    parse, pictures, others = name_parser(tree), defaultdict(list), defaultdict(list)
    for folder, (split, parts) in tree.places.items():
        shape = bool(split), *map(role_of, parts)
        for name in tree.images[folder]:
            pictures[shape, re.sub(r"\d", "", parse(name)[3])].append(fs.join(folder, name))
    for folder, names in tree.others.items():
        for name in names:
            others[folder.count("/") + bool(folder), extension(name)].append(fs.join(folder, name))
    uses = (
        {path: name for name in listing.all_pictures[::-1] for path in paths_of(listing.samples, name)}
        if listing
        else {}
    )
    rows = []
    for family in sorted(pictures.values(), key=len, reverse=True)[:_MOST_PICTURE_LINES]:
        paths = list(map(tree.folder, family))
        became = Counter(uses.get(path, "") for path in paths) if listing else Counter[str]()
        fates = (plural(count, name) if name else f"{count:,} not used" for name, count in became.most_common())
        rows.append([_shape(family), f"{len(family):,}", _content(paths), format_list(fates)])
    large = sorted((family for family in others.values() if len(family) > _FEW), key=len, reverse=True)
    rows += ([_shape(family), f"{len(family):,}", "files", ""] for family in large[:_MOST_OTHER_LINES])
    lines = table(rows, "<><<", _WIDEST)
    if len(pictures) > _MOST_PICTURE_LINES:
        lines.append(f"and {len(pictures) - _MOST_PICTURE_LINES:,} smaller families of pictures")
    if few := [path for family in others.values() if len(family) <= _FEW for path in family]:
        lines.append(f"also {format_list(few, 6)}")
    return lines


def _shape(paths: Sequence[str]) -> str:
    """Returns what paths have in common: `Dataset/{0,1,…,9}/IMG_*.JPG`."""
    folders = [folder.split("/") for folder in {path.rpartition("/")[0] for path in paths} if folder]
    levels = [_field(set(level)) for level in zip(*folders, strict=False)]
    names = list(map(fs.base_name, paths))
    start = re.sub(r"\d+$", "", os.path.commonprefix(names))  # noqa: RUF071 (not of paths)
    end = re.sub(r"^[^\W_]+", "", os.path.commonprefix([name[len(start) :][::-1] for name in names])[::-1])  # noqa: RUF071
    return "/".join([*levels, names[0] if len(set(names)) == 1 else f"{start}*{end}"])


def _field(values: Collection[str]) -> str:
    ordered = sorted(values, key=lambda value: re.sub(r"\d+", lambda number: number[0].zfill(20), value))
    shown = ordered if len(ordered) <= _FEW else [*ordered[: 1 + (len(ordered[0]) < 4)], "…", ordered[-1]]
    return f"{{{','.join(shown)}}}" if len(shown) > 1 else shown[0]


def _content(paths: Sequence[str]) -> str:
    headers = list(filter(None, map(header_of, spread(paths, _PROBED))))
    kinds = {
        ("" if header.dtype == "uint8" else f"{header.dtype} ") + ("grey" if header.channels < 3 else "colour")
        for header in headers
    }
    sizes = {"{}×{}".format(*header.size) for header in headers}
    return (
        f"{' and '.join(sorted(kinds))} {sizes.pop() if len(sizes) == 1 else 'of several sizes'}"
        if headers
        else "pictures"
    )
