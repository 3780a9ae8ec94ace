"""Read logs and score vectors into runs. docs/inputs.md lists the forms and the limits."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from estimator.benchmarks import get_benchmark
from estimator.errors import InputError
from estimator.readers.results import is_results
from estimator.readers.sources import Origin, Progress, Source, Walker
from estimator.readers.streams import buffered
from estimator.readers.structures import vectors_of
from estimator.readers.upload import Upload
from estimator.runs import Run

__all__ = ["read", "read_data", "read_text"]

PathLike = str | os.PathLike[str]


def _upload(benchmark: str | None) -> Upload:
    return Upload(get_benchmark(benchmark) if benchmark else None)


def read(
    paths: PathLike | Iterable[PathLike],
    benchmark: str | None = None,
    *,
    names: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> list[Run]:
    """Read files, folders and archives into one run per model.

    `benchmark` is for scores that do not name theirs. `names` stand in for the paths of uploaded files, in messages
    and in telling which files lie together. `progress` is called with the share done and the current file's name.
    """
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    if not files:
        raise InputError("No file was given. Give lm-eval logs or a score vector.")
    origins = [Origin(PurePosixPath(name)) for name in names or [file.as_posix() for file in files]]
    upload = _upload(benchmark)
    walker = Walker(upload.budget, progress)
    for source in walker.walk(list(zip(files, origins, strict=True))):
        upload.add(source)
    return upload.runs(str(origins[0]), walker.litter)


def read_text(text: str, benchmark: str | None = None, *, name: str = "Pasted text") -> list[Run]:
    """Read pasted scores, or a pasted log."""
    upload = _upload(benchmark)
    upload.add(Source(Origin(PurePosixPath(name)), buffered(io.BytesIO(text.encode("utf-8", "replace")))))
    return upload.runs(name)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def read_data(data: Any, benchmark: str | None = None, *, name: str = "scores") -> list[Run]:
    """Read what `lm_eval.simple_evaluate` returns, a list of scores, or a mapping from benchmark to scores."""
    if isinstance(data, str):
        return read_text(data, benchmark, name=name)
    upload, origin = _upload(benchmark), Origin(PurePosixPath(name))
    if is_results(data):
        upload.add_evaluation(data, origin)
    else:
        plain = {key: _plain(value) for key, value in data.items()} if isinstance(data, Mapping) else _plain(data)
        upload.add_vectors(vectors_of(plain, name), origin)
    return upload.runs(name)
