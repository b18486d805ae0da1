"""What a file's header says of its pixels."""

from typing import TYPE_CHECKING, Any, NamedTuple

from tfrec_cli.errors import DataError

# Probing a JPEG or PNG imports no numpy, which would take much of a plain inspect's time.
if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = Any
Size = tuple[int, int]  # height, width

Colour = tuple[int, int, int]

MAX_PIXELS = 2**30  # 32,768 × 32,768
MAX_DECODED_BYTES = 2**33


class BadImage(DataError):
    """One file cannot be used. The message is the reason alone; the caller knows the file's name."""


class Header(NamedTuple):
    format: str
    height: int  # as stored, before any rotation
    width: int
    channels: int  # as decoded, alpha included
    dtype: str = "uint8"  # the numpy type of the decoded values
    orientation: int = 1  # the EXIF tag
    alpha: bool = False
    cmyk: bool = False
    palette: bool = False
    animated: bool = False
    lossy: bool = False
    bits: int = 8  # of each stored value; decoding stretches fewer to 8
    portable: bool = False  # TensorFlow decodes these very bytes to the same values
    white_is_zero: bool = False  # decoding inverts the stored greys
    maxval: int | None = None  # of a PGM or PPM: the stored value that decoding stretches to white
    value_range: tuple[float, float] | None = None  # of a DICOM file: its least and greatest decoded value

    @property
    def stretch(self) -> int:
        """The factor by which decoding multiplies values of fewer than 8 bits."""
        return 255 // ((1 << min(self.bits, 8)) - 1)

    @property
    def size(self) -> Size:
        """Height and width of the upright picture."""
        return (self.width, self.height) if self.orientation > 4 else (self.height, self.width)

    @property
    def stored_dtype(self) -> str:
        """Records hold uint8, uint16 or float32; the last takes signed and wide values."""
        return self.dtype if self.dtype in ("uint8", "uint16") else "float32"

    @property
    def decoded_bytes(self) -> int:
        return self.height * self.width * self.channels * int(self.dtype.lstrip("uintfloa")) // 8

    def check_size(self) -> None:
        """Raises BadImage for a picture without pixels, or with too many to decode."""
        pixels = self.height * self.width
        if not pixels:
            raise BadImage("its header gives it no pixels")
        if pixels > MAX_PIXELS or self.decoded_bytes > MAX_DECODED_BYTES:
            raise BadImage(
                f"at {self.height:,}×{self.width:,}×{self.channels} it is past the limit of {MAX_PIXELS:,} "
                f"pixels or {MAX_DECODED_BYTES >> 30} GiB; cut it into parts first"
            )


def valid_orientation(tag: object) -> int:
    """Viewers show a picture unrotated when its tag is missing or out of range."""
    return int(tag) if isinstance(tag, int) and 1 <= tag <= 8 else 1


def exif_orientation(exif: bytes) -> int:
    """Returns the orientation in an EXIF block (a TIFF header and its first directory)."""
    # Pillow's parser costs a tenth of a whole JPEG check and warns of flaws in tags that do not matter here.
    exif = exif.removeprefix(b"Exif\0\0")
    order: Any = "little" if exif[:2] == b"II" else "big"

    def number(start: int, length: int) -> int:
        return int.from_bytes(exif[start : start + length], order)

    directory = number(4, 4)
    end = min(directory + 2 + 12 * number(directory, 2), len(exif))
    for entry in range(directory + 2, end, 12):
        if number(entry, 2) == 0x0112:
            return valid_orientation(number(entry + 8, 4 if number(entry + 2, 2) == 4 else 2))
    return 1
