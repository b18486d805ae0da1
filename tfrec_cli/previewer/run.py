"""tfrec.preview: a captioned grid of samples, drawn through the pipeline that training uses."""

import io
import math
import os
import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from PIL import ExifTags, Image

from tfrec_cli import fs
from tfrec_cli.dataset.open import open_records
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.dataset.verify import fit_schema
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.options import keywords
from tfrec_cli.previewer.options import PREVIEW_OPTIONS, PreviewOptions
from tfrec_cli.previewer.pick import ClassFilter, Pick, pick_images, pick_records
from tfrec_cli.previewer.sheet import draw_sheet, used_range
from tfrec_cli.reader.from_folder import SourceRecords
from tfrec_cli.reader.open import listed, names_images
from tfrec_cli.reader.options import SOURCE_OPTIONS, Output
from tfrec_cli.reader.plan import check_readable
from tfrec_cli.schema.schema import Schema
from tfrec_cli.sources.options import Source
from tfrec_cli.text import printable

_SOFTWARE = "tfrec preview"
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_LONGEST_SIDE = {"PNG": math.inf, "JPEG": 65500, "WEBP": 16383}


@dataclass(frozen=True)
class Preview:
    image: Image.Image
    path: str | None
    samples: int
    variants: int  # of each sample
    value_range: tuple[float, float] | None  # the values that the augmentation treated as black and white


@keywords(*PREVIEW_OPTIONS, *Output.declared("augment"), *SOURCE_OPTIONS)
def preview(source: Source, out: fs.PathLike | None = "preview.png", **options: Any) -> Preview:
    """Draws `count` samples from across `source`, which is anything that `load` takes, and saves them to `out`.

    With `augment`, each row shows a sample beside its augmented forms. 16-bit images that use fewer bits get a
    `value_range` to match, unless one is given. `out=None` saves nothing.
    """
    settings = PreviewOptions.take(options)
    output = Output(normalize="none", **{name: options.pop(name, None) for name in ("size", "value_range", "augment")})
    variants, augment = settings.variants_of(output.augment), output.augment
    path = None if out is None else fs.as_path(out)
    file_format = None if path is None else _format_of(path)
    draw = random.Random(settings.seed)
    schema, picks, read = _pick(listed(source), settings, draw, options)
    if path:
        _refuse_input(path, read)
    if output.value_range is None and augment and (augment.brightness or augment.noise):
        output = replace(output, value_range=used_range(picks, schema))
    image = draw_sheet(picks, schema, output, variants, draw)
    if path and file_format:
        _save(image, path, file_format)
    return Preview(image, path, len(picks), variants, output.value_range)


def _format_of(path: str) -> str:
    file_format = _FORMATS.get(os.path.splitext(path)[1].lower())
    if file_format is None:
        raise OptionError(f"{printable(path)} must end in one of {', '.join(_FORMATS)}")
    return file_format


def _signature() -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _SOFTWARE
    return exif.tobytes()


def _refuse_input(path: str, inputs: Iterable[str]) -> None:
    """Among the inputs, only an earlier preview is written over."""
    if not fs.exists(path) or _SOFTWARE.encode() in fs.read_bytes(path):
        return
    places = {fs.resolved(path) + "/", fs.resolved(fs.parent(path)) + "/"}
    if any(place.startswith(fs.resolved(own) + "/") for own in inputs for place in places):
        raise DataError(f"{printable(path)} is one of the source's files, which are never changed. Choose another -o.")


def _save(image: Image.Image, path: str, file_format: str) -> None:
    if max(image.size) > _LONGEST_SIDE[file_format]:
        raise OptionError(f"a preview of {image.height}×{image.width} is too large for {file_format}. Use .png.")
    data = io.BytesIO()
    image.save(data, file_format, compress_level=3, quality=90, exif=_signature())
    fs.make_dirs(fs.parent(path))
    fs.write_bytes(path, data.getvalue())


def _pick(
    source: Source, settings: PreviewOptions, draw: random.Random, options: dict[str, Any]
) -> tuple[Schema, list[Pick], Iterable[str]]:
    """Returns the schema, the chosen records, and the paths that were read."""
    read: Iterable[str]
    name = None if settings.only_class is None else str(settings.only_class)
    if names_images(source, options):
        images = SourceRecords(source, options, check=False)
        feeds, read = {split: images.feed([split]) for split in images.splits(settings.split)}, images.inputs()
        schema = replace(next(iter(feeds.values())).schema, exact=len(feeds) == 1)  # each split has its own sizes
        picks = pick_images(feeds, settings.count, ClassFilter(schema, name), draw)
    else:
        records, schema = open_records(source, settings.split, Overrides.take(options), labelled=True)
        check_readable(schema)
        picks = pick_records(records, settings.count, ClassFilter(schema, name), draw)
        schema, read = (
            fit_schema(schema, [pick.payload for pick in picks], records),
            [file.path for file in records.files],
        )
    if not picks:
        of_class = "" if name is None else f" of the class {printable(repr(name))}"
        raise DataError(f"there are no samples{of_class}. tfrec inspect lists what each split holds.")
    return schema, picks, read
