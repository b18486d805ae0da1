"""tfrec.preview: a captioned grid of samples, drawn through the pipeline that training uses."""

import io
import math
import os
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from PIL import ExifTags, Image

from tfrec_cli import fs
from tfrec_cli.dataset.files import find_records
from tfrec_cli.dataset.open import open_records
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.dataset.verify import fit_schema
from tfrec_cli.draw.colours import ClassColours
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.options import keywords
from tfrec_cli.previewer.from_records import cell_contents, shown_records, used_range
from tfrec_cli.previewer.options import PREVIEW_OPTIONS, PickOptions, SheetOptions
from tfrec_cli.previewer.pick import ClassFilter, Pick, pick_images, pick_records
from tfrec_cli.previewer.sheet import Layout, draw_sheet, plan_layout
from tfrec_cli.reader.from_folder import SourceRecords
from tfrec_cli.reader.open import listed, names_images
from tfrec_cli.reader.options import SOURCE_OPTIONS, Output
from tfrec_cli.reader.plan import check_readable
from tfrec_cli.schema.schema import Schema
from tfrec_cli.sources.options import Source
from tfrec_cli.text import format_list, printable

_SOFTWARE = "tfrec preview"
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_LONGEST_SIDE = {"PNG": math.inf, "JPEG": 65500, "WEBP": 16383}


@dataclass(frozen=True)
class Preview:
    image: Image.Image = field(repr=False)
    path: str | None
    samples: int
    variants: int  # of each sample
    value_range: tuple[float, float] | None  # the values that the augmentation treated as black and white

    def _repr_png_(self) -> bytes:
        """Notebooks show this."""
        return _encoded(self.image, "PNG")


@keywords(*PREVIEW_OPTIONS, *Output.declared("augment", "box_format"), *SOURCE_OPTIONS)
def preview(source: Any, out: fs.PathLike | None = "preview.png", **options: Any) -> Preview:
    """Draws samples of `source` and saves the picture to `out`. `out=None` saves nothing.

    `source` is anything that `load` takes. Samples then come from across it, and with `augment` each stands beside its
    augmented forms. 16-bit images that use fewer bits get a `value_range` to match, unless one is given.

    `source` may also be any tf.data.Dataset of images or of (image, answer), whose first samples are drawn as they
    are. It takes `count`, `cell`, `masks_as`, `box_format`, and a list of names as `classes`.
    """
    sheet, path = SheetOptions.take(options), None if out is None else fs.as_path(out)
    file_format = None if path is None else _format_of(path)
    if hasattr(source, "element_spec"):
        result = _of_dataset(source, path, sheet, options)
    else:
        result = _of_records(listed(source), path, sheet, options)
    if path and file_format:
        _save(result.image, path, file_format)
    return result


def _of_records(source: Source, path: str | None, sheet: SheetOptions, options: dict[str, Any]) -> Preview:
    settings = PickOptions.take(options)
    given = {name: options.pop(name, None) for name in ("size", "value_range", "augment", "box_format")}
    output = Output.take(given | {"normalize": "none"})
    variants, augment, draw = settings.variants_of(output.augment), output.augment, random.Random(settings.seed)

    def layout(schema: Schema) -> Layout:
        return plan_layout(sheet, *cell_contents(schema, output, sheet.masks_as), variants)

    schema, picks, read = _pick(source, settings, lambda schema: layout(schema).samples, draw, options)
    if path:
        _refuse_input(path, read)
    if output.value_range is None and augment and augment.needs_range:
        output = replace(output, value_range=used_range(picks, schema))
    samples = shown_records(picks, schema, output, variants, draw)
    image, count = draw_sheet(samples, sheet, layout(schema).cell, ClassColours.of(schema))
    return Preview(image, path, count, variants, output.value_range)


def _of_dataset(dataset: Any, path: str | None, sheet: SheetOptions, options: dict[str, Any]) -> Preview:
    from tfrec_cli.previewer.from_dataset import class_colours, shown_samples
    from tfrec_cli.reader.elements import read_samples

    classes = options.pop("classes", None) or getattr(dataset, "class_names", None)
    box_format = Output.take({"box_format": options.pop("box_format", None)}).box_format
    if others := [name for name, value in options.items() if value is not None]:
        raise OptionError(f"a dataset is drawn as it is, so leave out {format_list(others)}, or pass it to load")
    if isinstance(classes, str | os.PathLike):
        raise OptionError("with a dataset, classes must be a list of names, such as tfrec.info(shards).classes")
    names = None if classes is None else tuple(map(str, classes))
    samples = read_samples(dataset)
    if not (first := list(islice(samples, 1))):
        raise DataError("the dataset is empty, so there is nothing to draw.")
    scene = shown_samples(first, names, box_format)[0].scenes[0]
    layout = plan_layout(sheet, scene.pictures[0].pixels.shape[:2], scene.panels(sheet.masks_as), 0)
    shown = shown_samples([*first, *islice(samples, layout.samples - 1)], names, box_format)
    image, count = draw_sheet(shown, sheet, layout.cell, class_colours(shown, names))
    return Preview(image, path, count, 0, None)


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
    fs.make_dirs(fs.parent(path))
    fs.write_bytes(path, _encoded(image, file_format))


def _encoded(image: Image.Image, file_format: str) -> bytes:
    data = io.BytesIO()
    image.save(data, file_format, compress_level=1, quality=90, exif=_signature())
    return data.getvalue()


def _pick(
    source: Source, settings: PickOptions, count: Callable[[Schema], int], draw: random.Random, options: dict[str, Any]
) -> tuple[Schema, list[Pick], Iterable[str]]:
    """Returns the schema, the chosen records, and the paths that were read."""
    read: Iterable[str]
    name = None if settings.only_class is None else str(settings.only_class)
    if names_images(source, options):
        images = SourceRecords(source, options, check=False)
        feeds, read = {split: images.feed([split]) for split in images.splits(settings.split)}, images.inputs()
        schema = replace(next(iter(feeds.values())).schema, exact=len(feeds) == 1)  # each split has its own sizes
        picks = pick_images(feeds, count(schema), ClassFilter(schema, name), draw)
    else:
        everything = find_records(source)
        records, schema = open_records(everything, settings.split, Overrides.take(options), labelled=True)
        check_readable(schema)
        picks = pick_records(records, count(schema), ClassFilter(schema, name), draw)
        schema, read = (
            fit_schema(schema, [pick.payload for pick in picks], records),
            [file.path for file in records.files],
        )
    if not picks:
        of_class = "" if name is None else f" of the class {printable(repr(name))}"
        raise DataError(f"there are no samples{of_class}. tfrec inspect lists what each split holds.")
    return schema, picks, read
