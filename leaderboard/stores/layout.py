"""The files of a board, the same in a folder and in a Hub dataset.

submissions/ab/ab12….json      one record, sharded by the start of its id
submissions/packs/….jsonl      many records, one to a line
withdrawals/…                  likewise
"""

import hashlib
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from itertools import count

from estimator.errors import InputError
from leaderboard.records import Record, Submission, decode
from leaderboard.stores.base import Contents

FOLDERS = ("submissions", "withdrawals")
_RECORD_PATH = re.compile(rf"({'|'.join(FOLDERS)})/[^/.][^/]*/[^/.][^/]*\.jsonl?")


def is_record_path(path: str) -> bool:
    return bool(_RECORD_PATH.fullmatch(path))


def is_pack(path: str) -> bool:
    return path.endswith(".jsonl")


def folder_of(record: Record) -> str:
    return FOLDERS[0] if isinstance(record, Submission) else FOLDERS[1]


def free_path(stem: str, suffix: str, taken: Container[str]) -> str:
    """A damaged file may hold the usual name, and it is never overwritten."""
    names = (f"{stem}-{number}{suffix}" if number else stem + suffix for number in count())
    return next(name for name in names if name not in taken)


def record_path(record: Record, taken: Container[str]) -> str:
    return free_path(f"{folder_of(record)}/{record.id[:2]}/{record.id}", ".json", taken)


def pack_path(folder: str, content: bytes, taken: Container[str]) -> str:
    return free_path(f"{folder}/packs/{hashlib.sha256(content).hexdigest()[:24]}", ".jsonl", taken)


def lines_of(path: str, content: bytes) -> list[bytes]:
    return content.removesuffix(b"\n").split(b"\n") if is_pack(path) else [content]


@dataclass(frozen=True)
class RecordFile:
    version: object
    """Changes whenever the content does."""
    size: int
    records: tuple[Record, ...]
    skipped: tuple[str, ...]


def parse_file(path: str, version: object, content: bytes) -> RecordFile:
    records, skipped = [], []
    for number, line in enumerate(lines_of(path, content), 1):
        try:
            records.append(decode(line, f"{path}, line {number}" if is_pack(path) else path))
        except InputError as error:
            skipped.append(str(error))
    return RecordFile(version, len(content), tuple(records), tuple(skipped))


def contents_of(files: Mapping[str, RecordFile]) -> Contents:
    """Where two files hold one record, the earlier submission of it counts."""
    records: dict[str, Record] = {}
    for file in files.values():
        for record in file.records:
            if record.id not in records or record.created < records[record.id].created:
                records[record.id] = record
    return Contents(records, tuple(sorted(reason for file in files.values() for reason in file.skipped)))


def absent(records: Iterable[Record], contents: Contents) -> list[Record]:
    """The records that a store lacks, each once."""
    return list({record.id: record for record in records if record.id not in contents.records}.values())
