"""The last copy of a Hub dataset on disk. It is only a cache: failing to write it never fails a submission."""

import gzip
import logging
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import orjson

from estimator.resources import sweep_draft, write_atomically
from leaderboard.stores.dataset import is_content_of

logger = logging.getLogger(__name__)
# Another process may share the mirror, and be about to list a blob that it has just written.
KEEP_UNLISTED_SECONDS = 600


class Mirror:
    def __init__(self, folder: Path) -> None:
        self._blobs = folder / "blobs"
        self._index = folder / "index.json.gz"  # gzip, as its checksum shows damage
        self._unwritten: dict[str, bytes] = {}
        for file in folder.glob(".*.tmp"):
            sweep_draft(file)

    def part(self, blob: str, offset: int, length: int) -> bytes:
        if blob in self._unwritten:
            return self._unwritten[blob][offset : offset + length]
        with (self._blobs / blob).open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def read(self, blob: str) -> bytes | None:
        if blob in self._unwritten:
            return self._unwritten[blob]
        try:
            content = (self._blobs / blob).read_bytes() if blob.isalnum() else b""
        except OSError:
            return None
        return content if is_content_of(blob, content) else None

    def write(self, blob: str, content: bytes) -> None:
        if not self._write(self._blobs / blob, content):
            self._unwritten[blob] = content

    def listing(self) -> tuple[dict[str, str], datetime | None]:
        """Return the blob of each path, and when that was saved."""
        try:
            saved = datetime.fromtimestamp(self._index.stat().st_mtime, UTC)
            return orjson.loads(gzip.decompress(self._index.read_bytes())), saved
        except (OSError, EOFError, zlib.error, ValueError):
            return {}, None

    def save_listing(self, listing: Mapping[str, str]) -> None:
        self._write(self._index, gzip.compress(orjson.dumps(listing), compresslevel=1))
        listed = set(listing.values())
        self._unwritten = {blob: content for blob, content in self._unwritten.items() if blob in listed}
        with suppress(OSError):
            for file in self._blobs.iterdir():
                if file.name not in listed and file.stat().st_mtime < time.time() - KEEP_UNLISTED_SECONDS:
                    file.unlink()

    def _write(self, path: Path, content: bytes) -> bool:
        try:
            write_atomically(path, content)
        except OSError as error:
            logger.warning("The local copy of the board cannot be written to %s (%s).", path.parent, error.strerror)
            return False
        return True
