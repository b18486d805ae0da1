"""Opens zip and tar files as folders. No member is unpacked, so its name is never a path on a disk."""

import bz2
import lzma
import posixpath
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any, cast

from isal import igzip, isal_zlib

from tfrec_cli.errors import DataError
from tfrec_cli.fs.extents import Extent
from tfrec_cli.fs.failures import StorageError
from tfrec_cli.fs.files import file_size, open_file
from tfrec_cli.fs.listing import MAX_DEPTH
from tfrec_cli.fs.mounts import MOUNTS, Mount
from tfrec_cli.fs.paths import display_path
from tfrec_cli.fs.scratch import Scratch
from tfrec_cli.text import human_bytes, printable

# An archive may expand to so many bytes, and so many times its own size on top.
FREE_BYTES, MOST_EXPANSION = 1_000_000_000, 200
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": igzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}
InflateError: type[Exception] = cast(Any, isal_zlib).error
_PIECE = 1 << 22
_ENCRYPTED, _UTF8 = 0x1, 0x800  # a zip member's flags


def open_archive(path: str, scratch: Scratch) -> None:
    """Makes the archive a folder, for as long as `scratch` lives. A compressed tar is first decompressed there."""
    MOUNTS.pop(path, None)
    limit = FREE_BYTES + MOST_EXPANSION * file_size(path)
    try:
        members = _zip_members(path) if path.lower().endswith(".zip") else _tar_members(path, limit, scratch)
        extents = {_checked_name(name, path): extent for name, extent in members}
    except StorageError:
        raise
    except (
        zipfile.BadZipFile,
        tarfile.TarError,
        lzma.LZMAError,
        InflateError,
        EOFError,
        OSError,
        ValueError,
    ) as error:
        raise DataError(
            f"{display_path(path)} is damaged or cut short ({printable(str(error))}). Download or pack it again."
        ) from error
    if sum(extent.unpacked_size for extent in extents.values()) > limit:
        raise _too_large(path, limit)
    scratch.mounts.append(Mount(path, extents))


def _too_large(path: str, limit: int) -> DataError:
    return DataError(
        f"{display_path(path)} expands to over {human_bytes(limit)}, the limit for an archive of its size. If you "
        "trust it, unpack it and give the folder."
    )


def _refusal(path: str, name: str, cause: str) -> DataError:
    return DataError(f"{display_path(path)}: the member {printable(name)} {cause}. Unpack it, and give the folder.")


def _checked_name(name: str, archive: str) -> str:
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts or not 0 < len(parts) <= MAX_DEPTH:
        raise DataError(
            f"{display_path(archive)}: the member {printable(name[:200])} has no place inside the archive. Pack it "
            "again from the folder that holds the data."
        )
    return "/".join(parts)


def _zip_members(path: str) -> Iterator[tuple[str, Extent]]:
    with open_file(path) as file, zipfile.ZipFile(file) as archive:
        members = sorted(archive.infolist(), key=lambda member: member.header_offset)
        ends = [*(member.header_offset for member in members[1:]), archive.start_dir]
    for member, end in zip(members, ends, strict=False):
        # Most tools write UTF-8 names and do not say so.
        name = member.filename
        name = name if member.flag_bits & _UTF8 else name.encode("cp437").decode(errors="surrogateescape")
        if member.flag_bits & _ENCRYPTED:
            raise _refusal(path, name, "is encrypted")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise _refusal(path, name, "is compressed by another method than deflate")
        if not name.endswith(("/", "\\")):
            packing: Any = "zip" if member.compress_type == zipfile.ZIP_STORED else "zip deflated"
            start = member.header_offset
            yield name, Extent(path, start, end - start, packing, member.file_size, member.CRC)


def _tar_members(path: str, limit: int, scratch: Scratch) -> Iterator[tuple[str, Extent]]:
    """A link gets the content of the member that it points to, or none."""
    plain, extents, links = _decompressed(path, limit, scratch), {}, {}
    with open_file(plain) as file, tarfile.open(fileobj=file, mode="r:") as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            if member.issparse():
                raise _refusal(path, member.name, "is a sparse file")
            if member.isreg():
                extents[posixpath.normpath(member.name)] = Extent(plain, member.offset_data, member.size)
            elif member.islnk() or member.issym():
                start = posixpath.dirname(member.name) if member.issym() else ""
                links[member.name] = posixpath.normpath(posixpath.join(start, member.linkname))
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile takes any damaged header for the end
            raise tarfile.ReadError("its end marker is missing")
    yield from extents.items()
    yield from ((name, extents.get(target, Extent(plain, 0, 0))) for name, target in links.items())


def _decompressed(path: str, limit: int, scratch: Scratch) -> str:
    with open_file(path) as file:
        head = file.read(tarfile.BLOCKSIZE)
        if head[257:262] == b"ustar" or head[:2] not in _UNPACKERS:
            return path
        file.seek(0)
        with _UNPACKERS[head[:2]](file) as stream, open_file(plain := scratch.new_file(), "wb") as out:
            while piece := stream.read(_PIECE):
                if stream.tell() > limit:
                    raise _too_large(path, limit)
                out.write(piece)
    return plain
