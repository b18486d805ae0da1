"""Reads DICOM files of one frame through the `dicom` extra. No header field reaches a message."""

import io
import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np

from tfrec_cli.errors import missing_extra
from tfrec_cli.images.header import Array, BadImage, Header
from tfrec_cli.images.unread import GENERATOR_ADVICE

_PATIENT_ID = 0x00100020
_START_BYTES = 8192
_PIXEL_KEYS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_GREY = ("MONOCHROME1", "MONOCHROME2")
_PALETTE = "PALETTE COLOR"
_DAMAGED = "the DICOM file is damaged or cut short"
_DECOMPRESS = "decompress it first, for example with gdcmconv --raw"


class _Silence:
    """Hides pydicom's warnings and log, which quote fields. Both are global, so all threads share one silence."""

    _lock = threading.Lock()
    _undo: ClassVar[ExitStack] = ExitStack()
    _users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not _Silence._users:
                logger = logging.getLogger("pydicom")
                self._undo.callback(logger.setLevel, logger.level)
                self._undo.enter_context(warnings.catch_warnings())
                logger.setLevel(logging.CRITICAL + 1)
                warnings.filterwarnings("ignore", module="pydicom")
            _Silence._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            _Silence._users -= 1
            if not _Silence._users:
                self._undo.close()


@contextmanager
def _privately(reason: str) -> Iterator[None]:
    """Runs pydicom silently, and raises BadImage with `reason` in place of its errors."""
    if not is_installed():
        raise BadImage(str(missing_extra("DICOM", "dicom")))
    import pydicom  # noqa: F401  # importing it sets its logger's level

    with _Silence():
        try:
            yield
        except (BadImage, MemoryError):
            raise
        except Exception:
            raise BadImage(reason) from None


def is_installed() -> bool:
    return find_spec("pydicom") is not None


def patient_id(read_start: Callable[[int], bytes]) -> str:
    """Returns the patient's id, or "" if the file gives none. `read_start` returns so many of its first bytes."""
    length = _START_BYTES
    while (found := _patient_id_in(start := read_start(length), len(start) < length)) is None:
        length *= 16
    return found


def _patient_id_in(start: bytes, is_whole: bool) -> str | None:
    """Returns None if more of the file is needed."""
    tags = [0]

    def is_past(tag: int, *_: object) -> bool:
        tags.append(tag)
        return tag > _PATIENT_ID

    try:
        with _privately(_DAMAGED):
            from pydicom.filereader import read_partial

            dataset = read_partial(io.BytesIO(start), is_past)
            return str(dataset.get("PatientID") or "").strip() if is_whole or tags[-1] > _PATIENT_ID else None
    except BadImage:
        return "" if is_whole else None


def probe(data: bytes) -> Header:
    """Decodes the file, since its type and range are those of its rescaled values."""
    with _privately(_DAMAGED):
        dataset = _open(data)
        inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
        values = _values(dataset, inverted)
    height, width, channels = values.shape
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return Header(
        "dicom",
        height,
        width,
        channels,
        values.dtype.name,
        lossy=dataset.get("LossyImageCompression") == "01",
        bits=8 * values.itemsize,
        white_is_zero=inverted,
        value_range=(finite.min().item(), finite.max().item()) if finite.size else (0, 0),
    )


def decode(data: bytes, header: Header) -> Array:
    with _privately(_DAMAGED):
        values = _values(_open(data), header.white_is_zero)
    return values.astype(np.promote_types(values.dtype, header.dtype), copy=False)


def _open(data: bytes) -> Any:
    """Returns the dataset of a file that holds one picture."""
    import pydicom

    dataset = pydicom.dcmread(io.BytesIO(data))
    if not any(key in dataset for key in _PIXEL_KEYS):
        raise BadImage("it is a DICOM file without pixels: a report, an index or the like, or one that is cut short")
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise _several_frames()
    Header("dicom", dataset.Rows, dataset.Columns, dataset.SamplesPerPixel, "float64").check_size()
    return dataset


def _several_frames() -> BadImage:
    return BadImage(f"it is a DICOM file of several frames, and tfrec reads one. {GENERATOR_ADVICE}")


def _values(dataset: Any, inverted: bool) -> Array:
    """Returns [height, width, 1 or 3] in the narrowest type that holds the values."""
    stored = _stored(dataset)
    if dataset.PhotometricInterpretation == _PALETTE:
        return _palette_colours(stored, dataset)
    if dataset.PhotometricInterpretation not in _GREY:
        if stored.shape[2:] != (3,):
            raise BadImage("its DICOM pixels are neither grey nor of three colours; save it as RGB")
        return _narrowest(stored)
    values = _rescaled(stored, dataset)
    if inverted:  # the least value that the file could hold changes places with the greatest
        count = 2 ** int(dataset.BitsStored)
        ends = np.array([0, count - 1]) - count // 2 * dataset.PixelRepresentation
        values = _rescaled(ends, dataset).sum(dtype=float) - values
    return _narrowest(values)[..., None]


def _stored(dataset: Any) -> Array:
    """Returns the stored values, with luma and chroma as RGB."""
    from pydicom.pixels.utils import as_pixel_options

    from tfrec_cli.images.dicom_codecs import decoder_for

    syntax = dataset.file_meta.TransferSyntaxUID
    if (decoder := decoder_for(syntax)) is None:
        raise BadImage(f"its DICOM pixels are compressed in a way that no installed decoder reads; {_DECOMPRESS}")
    reason = f"its compressed DICOM pixels cannot be decoded; if it is not damaged, {_DECOMPRESS}"
    with _privately(reason if syntax.is_compressed else _DAMAGED):
        stored: Array = decoder.as_array(dataset, **as_pixel_options(dataset))[0]
    if stored.size > dataset.Rows * dataset.Columns * dataset.SamplesPerPixel:  # more than its header admits
        raise _several_frames()
    return stored


def _rescaled(stored: Array, dataset: Any) -> Array:
    from pydicom.pixels.processing import apply_modality_lut

    if dataset.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, dataset)
    # Enhanced files keep the rescale among their functional groups.
    groups = (*dataset.get("PerFrameFunctionalGroupsSequence", ()), *dataset.get("SharedFunctionalGroupsSequence", ()))
    rescale = next((item for group in groups for item in group.get("PixelValueTransformationSequence", ())), dataset)
    slope, intercept = float(rescale.get("RescaleSlope") or 1), float(rescale.get("RescaleIntercept") or 0)
    return stored if (slope, intercept) == (1, 0) else stored.astype(float) * slope + intercept


def _palette_colours(indices: Array, dataset: Any) -> Array:
    """Returns 8-bit RGB, the scale of colour files. Palettes have 16 bits, of which some writers use the low 8."""
    from pydicom.pixels.processing import apply_color_lut

    palette = apply_color_lut(np.arange(2 ** int(dataset.BitsStored), dtype=indices.dtype), dataset)[..., :3]
    return np.asarray((palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[indices])


def _narrowest(values: Array) -> Array:
    are_whole = values.dtype.kind != "f" or np.array_equal(values, values.round())
    if are_whole and values.min() >= 0 and (high := values.max()) < 2**16:
        return values.astype(np.uint8 if high < 2**8 else np.uint16)
    floats = values.astype(np.float32)
    if are_whole and not np.array_equal(floats, values):
        raise BadImage(f"it holds whole numbers that float32 would round. {GENERATOR_ADVICE}")
    return floats
