"""Read logs, tables and score vectors into runs. docs/reference/inputs.md lists the forms and the limits."""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any

from estimator.benchmarks import Benchmark, Suite, builtin_suites, get_benchmark, load_suite
from estimator.benchmarks.builtin import SuiteChoice
from estimator.deeper.order import check_seed
from estimator.errors import InputError
from estimator.readers.assembly.claims import Choices
from estimator.readers.assembly.upload import Upload
from estimator.readers.exports.entries import entries_of
from estimator.readers.files.sources import Origin, Progress, Source, Walker
from estimator.readers.files.streams import buffered
from estimator.readers.logs.results import is_results
from estimator.readers.tables.structures import score_lists_of
from estimator.runs import Run

__all__ = ["read", "read_data", "read_stream", "read_text"]

PathLike = str | os.PathLike[str]
Suites = SuiteChoice | Sequence[Suite] | None
"""One suite, or a list of suites to choose among; by default the built-in ones."""
Names = str | Sequence[str] | None


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _upload(
    benchmark: str | Benchmark | None,
    suite: Suites,
    seed: int,
    metric: Names,
    task: Names,
    id_column: str | None,
    keep_replies: bool = False,
) -> Upload:
    offered = [entry for entry in suite if isinstance(entry, Suite)] if isinstance(suite, list | tuple) else []
    suites = offered or (list(builtin_suites()) if suite is None else [load_suite(suite)])  # type: ignore[arg-type]
    chosen = get_benchmark(benchmark, suites) if benchmark else None
    if chosen:
        holding = [entry for entry in suites if entry.benchmarks.get(chosen.key) == chosen] or [Suite([chosen])]
        suites, chosen = list(dict.fromkeys([*holding, *suites])), holding[0].benchmarks[chosen.key]
    return Upload(
        suites, chosen, Choices(check_seed(seed), _listed(metric), _listed(task), keep_replies, id_column or None)
    )


def read(
    paths: PathLike | Iterable[PathLike],
    benchmark: str | Benchmark | None = None,
    *,
    names: Sequence[str] | None = None,
    progress: Progress | None = None,
    suite: Suites = None,
    seed: int = 0,
    metric: Names = None,
    task: Names = None,
    id_column: str | None = None,
    keep_replies: bool = False,
) -> list[Run]:
    """Read logs, tables and score vectors from files, folders and archives. docs/reference/inputs.md lists the forms.

    Args:
        paths: One path, or several.
        benchmark: The benchmark of scores that do not name theirs.
        names: For uploaded files, the names to use in messages and in telling which files belong together.
        progress: Called with the share that is done and the current file's name.
        suite: The suite to read them as. By default each run finds its own among the built-in ones.
        seed: The seed of the order, for logs that go past the tiny items.
        metric: For tasks without tiny items, the metric to use in place of their first: "acc", or "NAME,FILTER".
            In a table, the column of scores. Dots reach into nested records.
        task: Tasks or groups to score by themselves, in place of all that the files hold.
        id_column: In a table, the column of ids, where its heading does not tell.
        keep_replies: Whether to keep questions and replies, for `Answers.replies` and `Comparison.lost`.

    Returns:
        One run for each model and set of settings.

    Raises:
        InputError: A file cannot be used. The message names it, the place and the remedy.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("arc.txt").write_text("1 0 " * 50)
        >>> [list(run.benchmarks) for run in read("arc.txt")]
        [['arc']]
    """
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    if not files:
        raise InputError("No file was given. Give logs, or a table of item scores.")
    origins = [Origin(PurePosixPath(name)) for name in names or [file.as_posix() for file in files]]
    upload = _upload(benchmark, suite, seed, metric, task, id_column, keep_replies)
    walker = Walker(upload.budget, progress, is_upload=names is not None)
    for source in walker.walk(list(zip(files, origins, strict=True))):
        upload.add(source)
    return upload.runs(str(origins[0]), walker)


def read_stream(
    stream: IO[bytes],
    benchmark: str | Benchmark | None,
    name: str,
    suite: Suites = None,
    *,
    seed: int = 0,
    metric: Names = None,
    task: Names = None,
    id_column: str | None = None,
) -> list[Run]:
    """Read what a file could hold, such as from standard input."""
    upload = _upload(benchmark, suite, seed, metric, task, id_column)
    walker = Walker(upload.budget)
    for source in walker.unpack(Origin(PurePosixPath(name)), stream):
        upload.add(source)
    return upload.runs(name, walker)


def read_text(
    text: str,
    benchmark: str | Benchmark | None = None,
    *,
    name: str = "Pasted text",
    suite: Suites = None,
    seed: int = 0,
    metric: Names = None,
    task: Names = None,
    id_column: str | None = None,
) -> list[Run]:
    """Read pasted scores or a pasted log, as `read` reads a file. A log's replies are kept.

    Args:
        text: The content.
        benchmark: The benchmark of scores that do not name theirs.
        name: What messages call the text.
        suite: As for `read`.
        seed: As for `read`.
        metric: As for `read`.
        task: As for `read`.
        id_column: As for `read`.

    Returns:
        One run for each model and set of settings.

    Examples:
        >>> (run,) = read_text("yes, no, " * 50, "arc")
        >>> run.estimates()["arc"].raw
        0.5
    """
    upload = _upload(benchmark, suite, seed, metric, task, id_column, keep_replies=True)
    upload.add(Source(Origin(PurePosixPath(name)), buffered(io.BytesIO(text.encode("utf-8", "replace")))))
    return upload.runs(name)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def read_data(
    data: Any,
    benchmark: str | Benchmark | None = None,
    *,
    name: str = "scores",
    suite: Suites = None,
    seed: int = 0,
    metric: Names = None,
    task: Names = None,
    id_column: str | None = None,
) -> list[Run]:
    """Read scores that are in memory.

    Args:
        data: A list of scores, such lists by benchmark, a list of records, or what `lm_eval.simple_evaluate` returns.
        benchmark: The benchmark of scores that do not name theirs.
        name: What messages call the data.
        suite: As for `read`.
        seed: As for `read`.
        metric: As for `read`.
        task: As for `read`.
        id_column: As for `read`.

    Returns:
        One run for each model and set of settings.

    Examples:
        >>> (run,) = read_data({"arc": [1, 0] * 50, "mmlu": [0, 1] * 50})
        >>> list(run.benchmarks)
        ['arc', 'mmlu']
    """
    if isinstance(data, str):
        return read_text(
            data, benchmark, name=name, suite=suite, seed=seed, metric=metric, task=task, id_column=id_column
        )
    upload, origin = _upload(benchmark, suite, seed, metric, task, id_column), Origin(PurePosixPath(name))
    if is_results(data):
        upload.add_evaluation(data, origin)
    elif entries := entries_of(data):
        upload.add_export(entries, origin)
    else:
        plain = {key: _plain(value) for key, value in data.items()} if isinstance(data, Mapping) else _plain(data)
        upload.add_scores(score_lists_of(plain, name, upload.hints), origin)
    return upload.runs(name)
