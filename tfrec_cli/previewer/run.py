"""tfrec.preview: a captioned grid of samples, drawn through the pipeline that training uses."""

import io
import math
import os
import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from PIL import ExifTags, Image

from tfrec_cli import checks, fs
from tfrec_cli.augment.options import Augment
from tfrec_cli.dataset.open import open_records
from tfrec_cli.dataset.verify import fit_layout
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.previewer.pick import Pick, has_class, pick_images, pick_records
from tfrec_cli.previewer.sheet import draw_sheet, used_range
from tfrec_cli.reader import open as feeds
from tfrec_cli.reader.options import Output
from tfrec_cli.reader.plan import readable_image
from tfrec_cli.schema.schema import Layout
from tfrec_cli.sources.options import Source
from tfrec_cli.text import printable

MOST_CELLS = 2000
_SOFTWARE = "tfrec preview"
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_LONGEST_SIDE = {"PNG": math.inf, "JPEG": 65500, "WEBP": 16383}


@dataclass(frozen=True)
class Preview:
    image: Image.Image
    path: str | None
    samples: int
    variants: int  # of each sample
    value_range: tuple[float, float] | None  # what the augmentation took for black and white


def preview(
    source: Source,
    out: fs.PathLike | None = "preview.png",
    *,
    augment: Augment | None = None,
    count: int = 16,
    variants: int | None = None,
    size: int | tuple[int, int] | None = None,
    value_range: tuple[float, float] | None = None,
    split: str | None = None,
    only_class: str | int | None = None,
    seed: int = 0,
    **inputs: Any,
) -> Preview:
    """Draws `count` samples from across `source`, which is anything that `load` takes, and saves them to `out`.

    With `augment`, each row shows a sample beside `variants` (by default 4) of its augmented forms.
    16-bit images that use fewer bits get a `value_range` to match, unless one is given.
    `out=None` saves nothing. `inputs` are as for `load`.
    """
    output = Output(size=size, value_range=value_range, augment=augment, normalize="none")
    variants = _checked_variants(variants, augment, checks.whole("count", count))
    path = None if out is None else fs.as_path(out)
    file_format = None if path is None else _format_of(path)
    draw = random.Random(checks.whole("seed", seed, -math.inf))
    layout, picks, read = _pick(source, split, count, None if only_class is None else str(only_class), draw, inputs)
    if path:
        _refuse_input(path, read)
    if output.value_range is None and (output.augment.brightness or output.augment.noise):
        output = replace(output, value_range=used_range(picks, layout))
    image = draw_sheet(picks, layout, output, variants, draw)
    if path and file_format:
        _save(image, path, file_format)
    return Preview(image, path, len(picks), variants, output.value_range)


def _checked_variants(variants: int | None, augment: Augment | None, count: int) -> int:
    if augment is None and variants:
        raise OptionError("variants needs an augmentation: pass augment (--aug, or an option such as --rotation)")
    variants = 0 if augment is None else checks.whole("variants", 4 if variants is None else variants)
    if count * (1 + variants) > MOST_CELLS:
        raise OptionError(f"a preview holds {MOST_CELLS:,} pictures at most. Lower count or variants.")
    return variants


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
    source: Source,
    split: str | None,
    count: int,
    only_class: str | None,
    draw: random.Random,
    inputs: dict[str, Any],
) -> tuple[Layout, list[Pick], Iterable[str]]:
    """Returns the layout, the chosen records, and the paths that were read."""
    read: Iterable[str]
    source = feeds.listed(source)
    if feeds.names_images(
        source, inputs, ("augment", "count", "variants", "size", "value_range", "only_class", "seed")
    ):
        images = feeds.open_images(source, inputs, check=False)
        splits, read = feeds.image_feeds(images, split), images.inputs()
        layout = next(iter(splits.values())).layout
        layout = replace(layout, sampled=len(splits) > 1)  # the other splits have sizes of their own
        picks = pick_images(splits, count, only_class, draw)
    else:
        records, layout = open_records(source, split=split, **feeds.layout_options(inputs))
        readable_image(layout)
        picks = pick_records(records.files, count, None if only_class is None else has_class(layout, only_class), draw)
        layout = fit_layout(layout, [pick.payload for pick in picks], records)
        read = [file.path for file in records.files]
    if not picks:
        of_class = "" if only_class is None else f" of the class {printable(repr(only_class))}"
        raise DataError(f"there are no samples{of_class}. tfrec inspect lists what each split holds.")
    return layout, picks, read
