"""Walk files, folders and archives. Members are streamed, so nothing is written to a path that an archive names."""

import gzip
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

from estimator.errors import InputError
from estimator.readers.files import limits
from estimator.readers.files.kinds import refusal_of_zip
from estimator.readers.files.limits import Budget, past_limit
from estimator.readers.files.streams import BUFFER, Stream, buffered

Progress = Callable[[float, str], object]
Kind = Literal["text", "numpy", "parquet", "workbook", "inspect"]

_ZIP, _GZIP = (b"PK\x03\x04", b"PK\x05\x06"), b"\x1f\x8b"
_KINDS: dict[bytes, Kind] = {b"\x93NUMPY": "numpy", b"PAR1": "parquet"}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, NotImplementedError)


@dataclass(frozen=True)
class Origin:
    path: PurePosixPath
    """Where the file lies, with archives as folders. It tells which files belong together."""
    chosen: bool = True
    """Whether the user named this very file, rather than a folder or an archive that holds it."""

    def __str__(self) -> str:
        text = str(self.path)
        return text if text.isprintable() else "".join(letter if letter.isprintable() else "?" for letter in text)

    @cached_property
    def folder(self) -> str:
        return str(self.path.parent)

    @property
    def folders(self) -> str:
        """The two folders that the file lies in: the harness's own, and the one that the user named."""
        return "/".join(self.path.parent.parts[-2:])

    def member(self, name: str) -> "Origin":
        return Origin(self.path / name.replace("\\", "/").lstrip("/"), chosen=False)


@dataclass(frozen=True)
class Source:
    origin: Origin
    stream: Stream
    kind: Kind = "text"
    file: IO[bytes] | None = None
    """The same content, if it can be read in any order."""


@contextmanager
def seekable(source: Source) -> Iterator[IO[bytes]]:
    """Open the content for a format that is read from its end."""
    if source.file:
        yield source.file
    else:
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(source.stream, copy)
            yield copy


def _is_litter(path: PurePosixPath) -> bool:
    return "__MACOSX" in path.parts or path.name.startswith("._") or path.name in (".DS_Store", "Thumbs.db")


@contextmanager
def reporting_damage(origin: Origin) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{origin}: cannot be read ({cause}). Check the path, or copy or pack it again.") from error


class _BoundedHeader(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        # tarfile reads a long-name or pax header into memory, whatever size it claims.
        if not self.isreg() and self.size > BUFFER:
            raise tarfile.TarError("a header is oversized")
        return super()._proc_member(archive)  # type: ignore[misc]


class Walker:
    """Yields each file's stream in turn; a stream is valid until the next one is asked for."""

    def __init__(self, budget: Budget, progress: Progress | None = None, is_upload: bool = True) -> None:
        """Start a walk.

        The limits hold for an upload as a whole, but for each of the user's own files on disk alone.
        """
        self.litter: list[Origin] = []
        self.refusals: list[InputError] = []
        """Of documents that are zip files, and hold nothing to score."""
        self.archives: list[Origin] = []
        self._budget, self._progress, self._is_upload = budget, progress, is_upload
        self._total = self._done = 0

    def walk(self, paths: Sequence[tuple[Path, Origin]]) -> Iterator[Source]:
        files = [file for path, origin in paths for file in self._list(path, origin)]
        for path, origin in files:
            if not self._is_upload:
                self._budget.renew()
            with reporting_damage(origin), path.open("rb") as file:
                yield from self._open(origin, file, depth=0, seekable=file.seekable())

    def unpack(self, origin: Origin, file: IO[bytes]) -> Iterator[Source]:
        with reporting_damage(origin):
            yield from self._open(origin, file, depth=0)

    def _admit(self, origin: Origin, size: int) -> bool:
        if _is_litter(origin.path):
            self.litter.append(origin)
            self._budget.spend(str(origin), size=size, entries=1)
            return False
        self._budget.spend(str(origin), size=size, files=1, entries=1)
        return True

    def _admit_packed(self, origin: Origin, size: int) -> bool:
        """Leave out the files of a hidden folder, as on disk. A run keeps answers there that do not count yet."""
        if re.fullmatch(r"\.[^.]+", origin.path.parent.name):
            self._budget.spend(str(origin), size=size, entries=1)
            return False
        return self._admit(origin, size)

    def _list(self, path: Path, origin: Origin) -> Iterator[tuple[Path, Origin]]:
        with reporting_damage(origin):
            for file, member in self._files_in(path, origin) if path.is_dir() else [(path, origin)]:
                if not self._is_upload:
                    self._budget.renew()
                if self._admit(member, size := file.stat().st_size):
                    self._total += size
                    yield file, member

    def _files_in(self, path: Path, origin: Origin) -> Iterator[tuple[Path, Origin]]:
        entries = 0
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            entries += 1 + len(names)
            if entries > limits.MAX_FOLDER_ENTRIES:
                raise past_limit(str(origin), f"the folder is past the limit of {limits.MAX_FOLDER_ENTRIES:,} files")
            files = (Path(folder, name) for name in sorted(names))
            yield from ((file, origin.member(file.relative_to(path).as_posix())) for file in files if file.is_file())

    def _advance(self, origin: Origin, count: float) -> None:
        self._done += int(count)
        if self._progress:
            self._progress(min(self._done / max(self._total, 1), 1.0), origin.path.name)

    def _open(self, origin: Origin, file: IO[bytes], depth: int, seekable: bool = False) -> Iterator[Source]:
        stream = buffered(file, lambda count: self._advance(origin, 0 if depth else count))
        yield from self._unpack(origin, stream, depth, file if seekable else None)

    def _unpack(self, origin: Origin, stream: Stream, depth: int, file: IO[bytes] | None = None) -> Iterator[Source]:
        head = stream.peek(512)
        if not (head.startswith((*_ZIP, _GZIP)) or _is_tar(head)):
            yield Source(
                origin, stream, next((kind for start, kind in _KINDS.items() if head.startswith(start)), "text"), file
            )
            return
        if depth >= limits.MAX_ARCHIVE_DEPTH:
            raise past_limit(str(origin), f"archives are nested past the limit of {limits.MAX_ARCHIVE_DEPTH} levels")
        self.archives.append(origin)
        with reporting_damage(origin):
            if head.startswith(_GZIP):
                yield from self._gunzip(origin, stream, depth)
            elif _is_tar(head):
                yield from self._untar(origin, stream, depth)
            else:
                with seekable(Source(origin, stream, file=file)) as whole:
                    yield from self._unzip(origin, whole, depth)

    def _gunzip(self, origin: Origin, stream: Stream, depth: int) -> Iterator[Source]:
        is_tar = False  # a tar's members are counted by their headers, before they are read
        with gzip.GzipFile(fileobj=stream) as unpacked:
            inner = buffered(unpacked, lambda count: self._budget.spend(str(origin), size=0 if is_tar else count))
            is_tar = _is_tar(inner.peek(512))
            if is_tar:
                yield from self._untar(origin, inner, depth)
                inner.read(BUFFER)  # reach the checksum at the end
            else:
                yield from self._unpack(origin, inner, depth + 1)

    def _untar(self, origin: Origin, stream: Stream, depth: int) -> Iterator[Source]:
        with tarfile.open(fileobj=stream, mode="r|", tarinfo=_BoundedHeader, bufsize=BUFFER // 16) as archive:
            for entry in archive:
                member = origin.member(entry.name)
                if not entry.isreg():
                    self._budget.spend(str(origin), size=entry.size, entries=1)
                elif self._admit_packed(member, entry.size) and (file := archive.extractfile(entry)):
                    yield from self._open(member, file, depth + 1)

    def _unzip(self, origin: Origin, file: IO[bytes], depth: int) -> Iterator[Source]:
        try:
            archive = zipfile.ZipFile(file)
        except ValueError as error:
            raise zipfile.BadZipFile(error) from error
        entries = [entry for entry in archive.infolist() if entry.filename and not entry.is_dir()]
        members, size = set(archive.namelist()), sum(entry.file_size for entry in entries)
        is_workbook = "xl/workbook.xml" in members
        if is_workbook and size > limits.MAX_WORKBOOK_BYTES:
            raise past_limit(str(origin), f"the workbook is past the limit of {limits.MAX_WORKBOOK_BYTES >> 20} MB")
        if is_workbook or "_journal/start.json" in members or {"header.json", "summaries.json"} <= members:
            self._budget.spend(str(origin), size=size)
            yield Source(origin, buffered(file), "workbook" if is_workbook else "inspect", file)
            return
        if refusal := refusal_of_zip(members, origin):
            self.refusals.append(refusal)
            return
        # zipfile never yields more than an entry declares, so the limits can be checked before reading any.
        for entry in [entry for entry in entries if self._admit_packed(origin.member(entry.filename), entry.file_size)]:
            try:
                member = archive.open(entry)
            except (RuntimeError, ValueError) as error:  # a password, or a broken name
                raise zipfile.BadZipFile(error) from error
            with member:
                yield from self._open(origin.member(entry.filename), member, depth + 1)
            self._advance(origin, 0 if depth else entry.compress_size)


def _is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]
