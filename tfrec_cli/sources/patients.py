"""Groups DICOM files by their patient."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tfrec_cli import fs
from tfrec_cli.errors import missing_extra
from tfrec_cli.images.formats import EXTENSIONS, SNIFF_BYTES, extension, sniff
from tfrec_cli.sources.pictures import Content, path_of, read_picture
from tfrec_cli.sources.samples import Sample, SourceListing

_GROUPED_BY = "PatientID"
_OTHER_ENDINGS = {ending for name, endings in EXTENSIONS.items() if name != "dicom" for ending in endings}
_THREADS, _AT_ONCE = 16, 1024


def group_by_patient(listing: SourceListing) -> None:
    """Gives each DICOM file whose patient has an id the number of that patient. The id itself is not kept."""
    if not (samples := list(filter(_may_be_dicom, listing.samples))):
        return
    from tfrec_cli.images import dicom

    numbers: dict[str, int] = {}
    count = 0
    with ThreadPoolExecutor(_THREADS) as threads:
        for batch in (samples[at : at + _AT_ONCE] for at in range(0, len(samples), _AT_ONCE)):
            for sample, patient in zip(batch, threads.map(_patient_of, batch), strict=True):
                count += patient is not None
                if patient:
                    sample.groups += ((_GROUPED_BY, numbers.setdefault(patient, len(numbers))),)
    if 2 * count > len(listing.samples) and not dicom.is_installed():  # fewer become bad files, which can be skipped
        raise missing_extra("DICOM", "dicom")
    listing.grouped_by += [_GROUPED_BY] * (bool(numbers) and _GROUPED_BY not in listing.grouped_by)


def _may_be_dicom(sample: Sample) -> bool:
    """Returns whether to look. A picture that is no file can only be read whole, so it needs DICOM's ending."""
    if (ending := extension(sample.path)) in _OTHER_ENDINGS:
        return False
    return ending in EXTENSIONS["dicom"] or isinstance(_file_of(sample.picture("image")), str)


def _file_of(picture: Content) -> Content:
    return picture if isinstance(picture, str) or not picture.parts else _file_of(picture.parts[0])


def _patient_of(sample: Sample) -> str | None:
    """Returns None for a file that is not DICOM, or that cannot be read: the survey reports those."""
    from tfrec_cli.images import dicom

    read_start = partial(_read_start, _file_of(sample.picture("image")))
    try:
        return dicom.patient_id(read_start) if sniff(read_start(SNIFF_BYTES)) == "dicom" else None
    except fs.StorageError as error:
        if fs.is_url(path_of(sample.picture("image"))) and not isinstance(error, fs.NotFound | fs.Unreadable):
            raise
        return None


def _read_start(picture: Content, length: int) -> bytes:
    if not isinstance(picture, str):
        return read_picture(picture)[:length]
    return fs.read_start(picture, length) if fs.is_url(picture) or fs.is_file(picture) else b""
