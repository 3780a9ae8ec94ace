"""An index of the records in each file of a store, so that a restart need not read them all. It is only a cache."""

import gzip
import logging
import sys
import zlib
from collections.abc import Mapping
from pathlib import Path

import orjson

from estimator import __version__
from estimator.resources import write_atomically
from leaderboard.stores.base import Head
from leaderboard.stores.layout import RecordFile

logger = logging.getLogger(__name__)
# Fewer records than this are read again in no time.
WORTH_KEEPING = 200


class Index:
    """JSON Lines in gzip, whose checksum shows damage."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._kept = path, 0

    def load(self) -> dict[str, RecordFile]:
        files = {}
        try:
            with gzip.open(self._path or Path()) as lines:
                if orjson.loads(lines.readline()) != __version__:
                    return {}
                for path, version, size, heads in map(orjson.loads, lines):
                    file_heads = (
                        Head._make((*facts, sys.intern(tags), path, at, length)) for *facts, tags, at, length in heads
                    )
                    files[path] = RecordFile(version, size, tuple(file_heads), ())
        except (OSError, EOFError, zlib.error, ValueError, TypeError):
            return {}
        self._kept = sum(len(file.heads) for file in files.values())
        return files

    def keep(self, files: Mapping[str, RecordFile], records: int) -> None:
        """Save the index. A file with a skipped record is left out, so that it is read, and reported, again."""
        if not self._path or abs(records - self._kept) < WORTH_KEEPING:
            return
        self._kept = records
        content = bytearray(orjson.dumps(__version__))
        for path, file in files.items():
            if not file.skipped:
                heads = [(*head[:-3], head.offset, head.length) for head in file.heads]
                content += b"\n" + orjson.dumps([path, file.version, file.size, heads])
        try:
            write_atomically(self._path, gzip.compress(content, compresslevel=1))
        except OSError as error:
            logger.warning("The index %s cannot be written (%s).", self._path, error.strerror)
