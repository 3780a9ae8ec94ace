"""A board's derived columns on disk, so that a restart need not score every row. Losing them loses nothing."""

import hashlib
import logging
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from estimator import Suite, __version__
from estimator.benchmarks.benchmark import version_of
from estimator.resources import DATA, sweep_draft
from leaderboard.board.facts import fact_types
from leaderboard.board.scoring import FACTS, Measure, Part, without_repeats

logger = logging.getLogger(__name__)
# Fewer new rows than this are scored again in no time.
WORTH_KEEPING = 200
ROWS_PER_GROUP = 10_000


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _part_in(file: pq.ParquetFile, group: int, types: Mapping[str, Any]) -> Part:
    columns: dict[str, list[str]] = {}
    for column in file.schema_arrow.names:
        columns.setdefault(column.partition("|")[0], []).append(column)
    part = {name: file.read_row_group(group, names, use_threads=False).to_pandas() for name, names in columns.items()}
    part = {name: frame.rename(columns=lambda column: column.partition("|")[2]) for name, frame in part.items()}
    return without_repeats(part | {FACTS: part[FACTS].astype(types)})


def _write(parts: Sequence[Part], path: Path) -> None:
    """Write the parts as one Parquet file. Arrow reads their columns where they are, so little is copied."""
    tables = (
        pa.table({f"{name}|{column}": values for name, frame in part.items() for column, values in frame.items()})
        for part in parts
    )
    joined = pa.concat_tables(tables, promote_options="default")
    pq.write_table(joined, path, use_dictionary=False, row_group_size=ROWS_PER_GROUP)
    pa.default_memory_pool().release_unused()


class RowCache:
    """A Parquet file, named by all that its figures depend on and by its checksum.

    So neither a stale file nor a damaged one is read. Parquet's own checksums leave out the footer.
    """

    def __init__(self, folder: Path, suite: Suite, measures: Mapping[str, Measure]) -> None:
        calibrations = {name: measure.calibration and measure.calibration.name for name, measure in measures.items()}
        published = sorted((path.name, path.stat().st_size) for path in DATA.glob("*.csv"))
        self._fact_types = fact_types(suite)
        sources, columns = (
            [version_of(each) for each in suite] or suite.members[0].digest,
            list(self._fact_types),
        )
        self._folder, self._suite_prefix = folder, f"rows-{_digest(suite.key)}"
        self._prefix = f"{self._suite_prefix}-{_digest(__version__, sources, calibrations, published, columns)}"

    def _path_by_checksum(self, path: Path) -> Path:
        with path.open("rb") as file:
            return self._folder / f"{self._prefix}-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}.parquet"

    def load(self) -> list[Part]:
        for path in self._folder.glob(f"{self._prefix}-*.parquet"):
            with suppress(OSError, pa.ArrowException):
                if path == self._path_by_checksum(path):
                    with pq.ParquetFile(path) as file:
                        parts = [_part_in(file, group, self._fact_types) for group in range(file.num_row_groups)]
                    pa.default_memory_pool().release_unused()
                    return parts
        return []

    def keep(self, parts: Sequence[Part]) -> None:
        """Write the file in place of the last one. It goes straight to disk, since it can be large."""
        draft = self._folder / f".{uuid.uuid4().hex}.tmp"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            _write(parts, draft)
            path = draft.replace(self._path_by_checksum(draft))
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            logger.warning("The board's cache cannot be written to %s (%s).", self._folder, error.strerror)
            return
        for other in self._folder.glob(".*.tmp"):
            sweep_draft(other)
        for other in set(self._folder.glob(f"{self._suite_prefix}-*.parquet")) - {path}:
            with suppress(OSError):
                other.unlink()
