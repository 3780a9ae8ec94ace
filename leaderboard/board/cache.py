"""A board's derived columns on disk, so that a restart need not score every row. Losing them loses nothing."""

import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from estimator import Suite, __version__
from estimator.resources import DATA, sweep_draft
from leaderboard.board.scoring import Measure

logger = logging.getLogger(__name__)
Part = Mapping[str, pd.DataFrame]
"""Some rows, as `score_rows` returns them."""
# Fewer new rows than this are scored again in no time.
WORTH_KEEPING = 200


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


class RowCache:
    """The file is named by all that its figures depend on, so a stale one is never read."""

    def __init__(self, folder: Path, suite: Suite, measures: Mapping[str, Measure]) -> None:
        calibrations = {name: measure.calibration and measure.calibration.name for name, measure in measures.items()}
        published = sorted((path.name, path.stat().st_size) for path in DATA.glob("*.csv"))
        sources = [(benchmark.checksum, benchmark.calibration_name) for benchmark in suite]
        self._stem = f"rows-{_digest(suite.key)}"
        self._path = folder / f"{self._stem}-{_digest(__version__, sources, calibrations, published)}.parquet"

    def load(self) -> list[Part]:
        try:
            with pq.ParquetFile(self._path, page_checksum_verification=True) as file:
                columns: dict[str, list[str]] = {}
                for name in file.schema_arrow.names:
                    columns.setdefault(name.partition("|")[0], []).append(name)
                part = {name: file.read(own, use_threads=False).to_pandas() for name, own in columns.items()}
        except (OSError, pa.ArrowException):
            return []
        pa.default_memory_pool().release_unused()
        return [{name: frame.rename(columns=lambda column: column.partition("|")[2]) for name, frame in part.items()}]

    def keep(self, parts: Sequence[Part]) -> None:
        draft = self._path.with_name(f".{self._stem}-{os.getpid()}.tmp")
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            frames = (
                pd.concat([own[name] for own in parts], ignore_index=True).add_prefix(f"{name}|") for name in parts[0]
            )
            pd.concat(frames, axis=1).to_parquet(draft, index=False, write_page_checksum=True, use_dictionary=False)
            draft.replace(self._path)
        except OSError as error:
            logger.warning("The board's cache cannot be written to %s (%s).", draft.parent, error.strerror)
            return
        for other in draft.parent.glob(f"*{self._stem}-*"):
            sweep_draft(other)
            if other != self._path and other.suffix == ".parquet":
                with suppress(OSError):
                    other.unlink()
