"""The files of a board, the same in a folder and in a Hub dataset.

submissions/ab/ab12….json      one record, sharded by the start of its id
submissions/packs/….jsonl      many records, one to a line
withdrawals/…                  likewise
"""

import hashlib
import io
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import count
from typing import NamedTuple

from estimator.errors import InputError
from leaderboard.common.errors import StoreError
from leaderboard.records import Record, Submission, decode
from leaderboard.stores.base import Contents, Head, OnRead

FOLDERS = ("submissions", "withdrawals")
_RECORD_PATH = re.compile(rf"({'|'.join(FOLDERS)})/[^/.][^/]*/[^/.][^/]*\.jsonl?")


def is_record_path(path: str) -> bool:
    return bool(_RECORD_PATH.fullmatch(path))


def is_pack(path: str) -> bool:
    return path.endswith(".jsonl")


def folder_of(record: Record) -> str:
    return FOLDERS[0] if isinstance(record, Submission) else FOLDERS[1]


def free_path(stem: str, suffix: str, taken: Container[str]) -> str:
    """Return a path that is not taken. A damaged file may hold the usual one, and is never overwritten."""
    names = (f"{stem}-{number}{suffix}" if number else stem + suffix for number in count())
    return next(name for name in names if name not in taken)


def record_path(record: Record, taken: Container[str]) -> str:
    return free_path(f"{folder_of(record)}/{record.id[:2]}/{record.id}", ".json", taken)


def pack_path(folder: str, content: bytes, taken: Container[str]) -> str:
    return free_path(f"{folder}/packs/{hashlib.sha256(content).hexdigest()[:24]}", ".jsonl", taken)


def lines_of(path: str, content: bytes) -> list[bytes]:
    if not is_pack(path) or not content:
        return [content]
    return [line.removesuffix(b"\n") for line in io.BytesIO(content)]  # several times quicker than `split`


class RecordFile(NamedTuple):
    version: str
    """Changes whenever the content does."""
    size: int
    heads: tuple[Head, ...]
    skipped: tuple[str, ...]


def parse_file(path: str, version: str, content: bytes, on_read: OnRead | None = None) -> RecordFile:
    heads, skipped, offset = [], [], 0
    for number, line in enumerate(lines_of(path, content), 1):
        try:
            record = decode(line, f"{path}, line {number}" if is_pack(path) else path)
        except InputError as error:
            skipped.append(str(error))
        else:
            heads.append(Head.of(record, path, offset, len(line)))
            if on_read and isinstance(record, Submission):
                on_read(heads[-1], record)
        offset += len(line) + 1
    return RecordFile(version, len(content), tuple(heads), tuple(skipped))


class _OnDemand(Mapping[str, Record]):
    def __init__(self, heads: dict[str, Head], read: Callable[[Head], bytes]) -> None:
        self.heads, self._read = heads, read

    def __getitem__(self, key: str) -> Record:
        head = self.heads[key]
        try:
            return decode(self._read(head), head.path)
        except (OSError, InputError) as error:
            raise StoreError(
                f"{head.path} has changed since the board was read. Restart the app, or try again."
            ) from error

    def __contains__(self, key: object) -> bool:
        return key in self.heads

    def __iter__(self) -> Iterator[str]:
        return iter(self.heads)

    def __len__(self) -> int:
        return len(self.heads)


def contents_of(files: Mapping[str, RecordFile], read: Callable[[Head], bytes]) -> Contents:
    """Return the contents that the files hold. Where two files hold one record, the earlier submission of it counts."""
    every = [head for file in files.values() for head in file.heads]
    heads = {head.id: head for head in every}
    if len(heads) < len(every):
        heads |= {head.id: head for head in sorted(every, key=lambda head: -head.created)}
    skipped = sorted(reason for file in files.values() if file.skipped for reason in file.skipped)
    return Contents(_OnDemand(heads, read), tuple(skipped))


def absent(records: Iterable[Record], contents: Contents) -> list[Record]:
    """Return the records that a store lacks, each once."""
    lacking = (record for record in records if contents.lacks(record.id, record.created.timestamp()))
    return list({record.id: record for record in lacking}.values())
