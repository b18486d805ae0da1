"""Stages a whole dataset beside the old one, then commits it. Killed at any point, nothing is lost.

    with staging(out, overwrite=..., inputs=...) as stage:
        manifest = stage.begin(fingerprint(...))
        if manifest is None:
            manifest = stage.publish(draft, list(write_chunks(chunks, make, stage.folder, ...)))

Work stays in the staging folder after an interrupt or an I/O error, for a run with the same fingerprint.
The commit is recorded before anything is replaced, and any later run finishes a recorded commit first.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

import msgspec
from msgspec.structs import replace

from tfrec_cli import fs
from tfrec_cli.dataset.manifest import (
    FORMAT_VERSION,
    MANIFEST_NAME,
    FileName,
    Manifest,
    Shard,
    SideFileName,
    find_manifest,
)
from tfrec_cli.dataset.names import SHARD_NAME, STAGING_NAME, index_name, shard_name
from tfrec_cli.dataset.tfds import label_map_files, tfds_files
from tfrec_cli.errors import DataError, ResumableError, TfrecError
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list
from tfrec_cli.tfrecord.scan import checksum_text
from tfrec_cli.writer.lock import LOCK_NAME, hold_lock
from tfrec_cli.writer.markers import StagedFile, read_marker
from tfrec_cli.writer.shards import StagedChunk

_JOB, _COMMIT, _SCRATCH = "job", "commit.json", "scratch"


class _Commit(msgspec.Struct):
    fingerprint: str
    remove: list[SideFileName]
    moves: list[tuple[FileName, SideFileName]]  # staged name, final name; the manifest is last


def fingerprint(*parts: object) -> str:
    """Digests everything that decides a job's bytes. Buffers count by content, anything else by its repr."""
    digest = hashlib.sha256(str(FORMAT_VERSION).encode())
    for part in parts:
        data = part if isinstance(part, bytes | memoryview) else ascii(part).encode()
        digest.update(hashlib.sha256(data).digest())
    return digest.hexdigest()


def refuse_input_as_output(out: str, inputs: Iterable[str]) -> None:
    real = fs.resolved(out)
    for path in inputs:
        if (fs.resolved(path) + "/").startswith(real.rstrip("/") + "/"):
            raise DataError(
                f"The output {fs.display_path(out)} is or contains the input {fs.display_path(path)}. "
                "Choose another output; inputs are never changed."
            )


def committed_path(out: str, name: str) -> str:
    """Returns where the dataset's manifest or side file `name` lies: still staged, if its commit was interrupted."""
    folder = fs.join(out, STAGING_NAME)
    staged = fs.join(folder, f"side.{name}")
    commit = read_marker(fs.join(folder, _COMMIT), _Commit) if fs.exists(staged) else None
    return staged if commit else fs.join(out, name)


@contextmanager
def staging(out: str, *, overwrite: bool, inputs: Iterable[str]) -> Iterator["Stage"]:
    out = fs.absolute(out)
    refuse_input_as_output(out, inputs)
    if overwrite and fs.is_url(out):
        raise DataError(
            f"{spell('overwrite', True)} cannot replace {out} safely, as object stores have no rename. Choose a new "
            "output."
        )
    if fs.exists(out) and not fs.is_dir(out):
        raise DataError(f"The output {fs.display_path(out)} is a file. Choose a folder.")
    stage = Stage(out, overwrite)
    made = _missing_folders(stage.folder) or [stage.folder]
    fs.make_dirs(stage.folder)
    with hold_lock(stage.folder):
        try:
            stage.recover()
            yield stage
        except fs.StorageError as error:
            raise ResumableError(f"{error} Finished work is kept, and the same command resumes it.") from error
        except TfrecError as error:
            if stage.begun and not isinstance(error, ResumableError):  # bad input: the next run will differ
                stage.clear()
            raise
        finally:
            shutil.rmtree(stage.scratch, ignore_errors=True)
            _remove_if_idle(stage.folder, made)


def _missing_folders(folder: str) -> list[str]:
    return [] if fs.is_url(folder) or os.path.exists(folder) else [folder, *_missing_folders(fs.parent(folder))]


def _remove_if_idle(staging_folder: str, folders: list[str]) -> None:
    if fs.is_url(staging_folder):
        return
    with suppress(OSError):  # a folder that holds anything stays
        if os.listdir(staging_folder) == [LOCK_NAME]:
            os.unlink(fs.join(staging_folder, LOCK_NAME))
        for folder in folders:
            os.rmdir(folder)


class Stage:
    def __init__(self, out: str, overwrite: bool) -> None:
        self.out, self.folder = out, fs.join(out, STAGING_NAME)
        self.scratch = fs.join(self.folder, _SCRATCH)  # a folder for this run alone
        self.begun = False
        self._overwrite = overwrite
        self._fingerprint = ""
        self._recovered: str | None = None

    def path(self, name: str) -> str:
        """Returns the path of a scratch file, which lasts as long as the staged chunks."""
        return fs.join(self.folder, name)

    def recover(self) -> None:
        """Finishes an interrupted commit, or else refuses an output that is taken."""
        if commit := read_marker(self.path(_COMMIT), _Commit):
            self._apply(commit)
            self._recovered = commit.fingerprint
        else:
            self._refuse_taken_output()

    def begin(self, job: str) -> Manifest | None:
        """Drops what another job staged. Returns the manifest if finishing a commit has completed this very job."""
        if self._recovered == job:
            return find_manifest(self.out)
        if self._recovered:
            self._refuse_taken_output()
        if read_marker(self.path(_JOB), str) != job:
            self.clear()
            fs.write_bytes(self.path(_JOB), msgspec.json.encode(job))
        self.begun, self._fingerprint = True, job
        return None

    @contextmanager
    def flushing(self) -> Iterator[Callable[[StagedChunk], None]]:
        """Yields a function for each finished chunk. A replacement waits for the disk, so this starts it early."""
        replaces, flushes = self._overwrite and fs.exists(fs.join(self.out, MANIFEST_NAME)), list[Future[None]]()
        thread = ThreadPoolExecutor(1)
        try:
            yield lambda chunk: flushes.extend(
                thread.submit(_sync, self.path(each.name)) for each in chunk.pieces if replaces
            )
            for flush in flushes:
                flush.result()  # the kernel reports a failed write only once
        finally:
            thread.shutdown(cancel_futures=True)

    def clear(self) -> None:
        if not fs.is_dir(self.folder):
            return
        names = [name for name in fs.list_dir(self.folder).names if name not in (LOCK_NAME, _SCRATCH)]
        for name in sorted(names, key=lambda name: (name != _JOB, name == _COMMIT)):
            fs.remove(self.path(name))

    def publish(
        self, draft: Manifest, written: Sequence[StagedChunk], side_files: Mapping[str, bytes] | None = None
    ) -> Manifest:
        """Names the staged shards, completes `draft` with their counts and checksums, and commits."""
        moves, splits, indexes = [], {}, []
        for name, split in draft.splits.items():
            pieces = [piece for chunk in written if chunk.split == name for piece in chunk.pieces]
            shards = [
                _shard(piece, shard_name(name, n, len(pieces), draft.compression)) for n, piece in enumerate(pieces)
            ]
            for piece, shard in zip(pieces, shards, strict=True):
                moves += [(piece.name, shard.name), (piece.name + ".idx", index_name(shard.name))]
                indexes.append(index_name(shard.name))
            records, size = sum(shard.records for shard in shards), sum(shard.bytes for shard in shards)
            splits[name] = replace(split, shards=shards, records=records, bytes=size)
        manifest = replace(draft, splits=splits).versioned()
        files = {**tfds_files(manifest), **label_map_files(manifest), **(side_files or {})}
        manifest = replace(manifest, side_files=indexes + list(files))
        for name, data in {**files, MANIFEST_NAME: manifest.to_json()}.items():
            fs.write_bytes(self.path(f"side.{name}"), data)
            moves.append((f"side.{name}", name))
        self._commit(manifest, moves)
        return manifest

    def _refuse_taken_output(self) -> None:
        entries = fs.list_dir(self.out).names if fs.is_dir(self.out) else []
        names = [name for name in entries if not fs.is_hidden(name)]
        if names and not self._overwrite:
            what = "a dataset" if MANIFEST_NAME in names else format_list(names, 3)
            advice = (
                "Choose another output"
                if fs.is_url(self.out)
                else f"Pass {spell('overwrite', True)}, or choose another output"
            )
            raise DataError(f"{fs.display_path(self.out)} already holds {what}. {advice}.")
        find_manifest(self.out)  # a damaged or newer one is refused before any work is done

    def _commit(self, manifest: Manifest, moves: list[tuple[str, str]]) -> None:
        old = find_manifest(self.out)
        listed, new = set(old.files if old else ()), set(manifest.files)
        present = self._present()
        # A stray shard of one of our splits would be read along with ours by any glob.
        strays = {name for name in present if (found := SHARD_NAME.fullmatch(name)) and found[1] in manifest.splits}
        if in_the_way := sorted((present & new | strays) - listed):
            self.begun = False  # the staged work stays for the next run
            raise DataError(
                f"{fs.display_path(self.out)} holds {format_list(in_the_way, 3)}, which no manifest lists, so "
                "tfrec will not replace them. Move them away and run again, or choose another output."
            )
        commit = _Commit(self._fingerprint, sorted(listed - new), moves)
        # The old dataset goes only once the new one would outlast a power cut.
        for name, _ in moves if old else ():
            _sync(self.path(name))
        fs.write_bytes(self.path(_COMMIT), msgspec.json.encode(commit))
        if old:
            _sync(self.path(_COMMIT))
        self.begun = False
        self._apply(commit)

    def _present(self) -> set[str]:
        paths = {folder: fs.join(self.out, folder) for folder in ("", "index")}
        listed = {folder: fs.list_dir(path) for folder, path in paths.items() if fs.is_dir(path)}
        return {fs.join(folder, name) for folder in listed for name in listed[folder].files}

    def _apply(self, commit: _Commit) -> None:
        """Each step may be repeated. While it runs there is no manifest, so nothing looks finished."""
        staged = set(fs.list_dir(self.folder).names)
        if commit.moves[-1][0] in staged:
            moves = [(name, final) for name, final in commit.moves if name in staged]
            present = self._present()
            # If created before the commit was recorded, this folder would make the output look taken to the next run.
            fs.make_dirs(fs.join(self.out, "index"))
            # Old files are moved aside, not removed: that takes microseconds, whatever their size.
            for name in dict.fromkeys((MANIFEST_NAME, *commit.remove, *(final for _, final in moves))):
                if name in present:
                    fs.move(fs.join(self.out, name), self.path(f"old.{fs.base_name(name)}"))
            for name, final in moves:
                fs.move(self.path(name), fs.join(self.out, final))
        self.clear()


def _shard(piece: StagedFile, name: str) -> Shard:
    return Shard(name=name, records=piece.records, bytes=piece.bytes, checksum=checksum_text(piece.crc32c))


def _sync(path: str) -> None:
    with fs.io_errors(path), open(path, "rb+") as file:
        os.fsync(file.fileno())
