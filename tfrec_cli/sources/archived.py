"""Opens the archives that a command names, and tells each of their pictures where its bytes lie."""

import os
from collections.abc import Iterable, Sequence

from tfrec_cli import fs
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.pictures import Content, Embedded, with_files
from tfrec_cli.sources.samples import SourceListing


def open_archives(sources: Sequence[str], inputs: Inputs, scratch: fs.Scratch) -> None:
    named: Iterable[object] = (inputs.masks, inputs.targets, inputs.labels, inputs.classes, *inputs.with_.values())
    paths = [
        *sources,
        *inputs.annotations,
        *(fs.as_path(path) for path in named if isinstance(path, str | os.PathLike)),
    ]
    for archive in dict.fromkeys(filter(None, map(fs.archive_in, paths))):
        from tfrec_cli.fs.archives import open_archive  # its libraries would slow every start

        open_archive(archive, scratch)


def locate_members(listing: SourceListing) -> None:
    """Replaces the paths of members by pictures that need no open archive, so that any worker can read them."""

    def located(path: str) -> Content:
        return Embedded(path, (), extent) if (extent := fs.extent_of(path)) else path

    for sample in listing.samples if listing.scratch.mounts else ():
        image = with_files(sample.picture("image"), located)
        sample.image = None if isinstance(image, str) else image
        if names := [name for name in listing.all_pictures[1:] if name in sample.values]:
            sample.values = {**sample.values, **{name: with_files(sample.values[name], located) for name in names}}
