"""A run's folder: one results file and a log for each task, as the harness writes them, which grow round by round."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import filelock
from lm_eval.utils import handle_non_serializable

from estimator.answers import protocol
from estimator.answers.replies import LIMIT_REASONS
from estimator.errors import InputError
from estimator.notices import excerpt
from estimator.readers.files import filenames
from estimator.readers.logs import run_note
from estimator.resources import write_atomically
from estimator.rounds.model import sum_of_known

FORMAT = 2
# A row with this key is of a later pass over the items, counted from 0. Format 1 has none.
REPEAT = "repeat"
# A row with this key stands for a request that failed. It has no score, and its item is asked again.
REQUEST_ERROR = "request_error"
# Readers skip a hidden folder, and so never see the lock or a half-written file.
_WORKING_FOLDER = ".tinyboard"
_BY_TASK = ("results", "configs", "versions", "n-shot", "higher_is_better", "n-samples")
Row = dict[str, Any]


def as_json_values(value: Any) -> Any:
    """Return a value as the harness's files give it back."""
    return json.loads(json.dumps(value, default=handle_non_serializable))


class Item(NamedTuple):
    """One answer to an item, with a row for each filter."""

    lines: bytes
    scores: dict[tuple[str, str], Any]
    """By metric and filter. It is empty if the request failed."""
    error: str | None
    prompt_tokens: int | None
    completion_tokens: int | None
    hit_limit: bool

    @classmethod
    def of(cls, rows: list[Row]) -> "Item":
        lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode("utf-8", "replace")
        error, usage = rows[0].get(REQUEST_ERROR), rows[0].get("usage") or {}
        scores = {(metric, row["filter"]): row[metric] for row in rows if not error for metric in row["metrics"]}
        hit_limit = rows[0].get("finish_reason") in LIMIT_REASONS
        return cls(lines, scores, error, usage.get("prompt_tokens"), usage.get("completion_tokens"), hit_limit)

    def logged(self, metric: str, filters: Sequence[str]) -> Any:
        """Return its value under a metric and the first of the filters that it has; None if there is none."""
        keys = ((metric, name) for name in filters or ["none"])
        return next((self.scores[key] for key in keys if key in self.scores), None)

    @property
    def rows(self) -> list[Row]:
        return [json.loads(line) for line in self.lines.splitlines()]


@dataclass(frozen=True)
class Cost:
    """What the answers in a folder took. A count of tokens is None where the server gives none."""

    items: int
    answers: int
    """With the repeats."""
    prompt_tokens: int | None
    completion_tokens: int | None
    replies_at_limit: int


def _results_in(path: Path) -> tuple[Path, dict[str, Any]] | None:
    """Return the results file that `tinyboard run` wrote there, and its content."""
    for file in sorted(path.glob("results_*.json")):
        with suppress(OSError, ValueError, AttributeError):
            if isinstance((content := json.loads(file.read_bytes())).get(run_note.KEY), dict):
                return file, content
    return None


def record_in(path: Path) -> dict[str, Any] | None:
    """Return what `tinyboard run` recorded in a folder of its own, and None for any other path."""
    return results[1][run_note.KEY] if (results := _results_in(path)) else None


def _holds_logs(path: Path) -> bool:
    return any(
        not file.parent.name.startswith(".") for name in ("samples_*", "results*.json") for file in path.rglob(name)
    )


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.items: dict[str, dict[tuple[int, int], Item]] = {}
        """By task, and then by `doc_id` and repeat."""
        self.results: dict[str, Any] = {}
        self._stamp = datetime.now().isoformat().replace(":", "-")
        if written := _results_in(path):
            self._stamp, self.results = written[0].stem.removeprefix("results_"), written[1]
            if self.record.get("format") not in range(1, FORMAT + 1):
                raise InputError(f"{path}: a later tinyboard wrote this folder. Upgrade, or choose another folder.")
            for file in path.glob(f"samples_*_{self._stamp}.jsonl"):
                self.items[str(filenames.task_of(file))] = self._read_log(file)  # type: ignore[arg-type]
        elif _holds_logs(path):
            raise InputError(f"{path}: it holds logs of another run. Choose a new folder.")

    @property
    def record(self) -> dict[str, Any]:
        """The model and the settings that its answers were made with; empty for a new folder."""
        return self.results.get(run_note.KEY, {})

    @property
    def decoding(self) -> dict[str, Any] | None:
        """What the server or the backend forced on its replies; None if that is unknown, or it has none."""
        if self.results and protocol.is_sampling_forced(self.results["config"]["model"], self.results["model_name"]):
            return {"temperature": 1}
        return self.record["decoding"] if self.record.get("sent") else None

    @property
    def files(self) -> list[Path]:
        return [self.path / f"results_{self._stamp}.json", *map(self._log, sorted(self.items))]

    def cost_of(self, tasks: Iterable[str]) -> Cost:
        logs = {task: self.items.get(task, {}) for task in tasks}
        answered = [item for items in logs.values() for item in items.values() if not item.error]
        prompt_tokens = sum_of_known(item.prompt_tokens for item in answered)
        completion_tokens = sum_of_known(item.completion_tokens for item in answered)
        asked = {(task, key[0]) for task, items in logs.items() for key, item in items.items() if not item.error}
        return Cost(
            len(asked), len(answered), prompt_tokens, completion_tokens, sum(item.hit_limit for item in answered)
        )

    def item_count(self, task: str) -> int:
        return len({doc_id for doc_id, _ in self.items.get(task, ())})

    def _log(self, task: str) -> Path:
        return self.path / f"samples_{task}_{self._stamp}.jsonl"

    def _read_log(self, file: Path) -> dict[tuple[int, int], Item]:
        rows: dict[tuple[int, int], list[Row]] = {}
        for number, line in enumerate(file.read_bytes().splitlines(), 1):
            try:
                if line.strip():
                    row = json.loads(line)
                    Item.of([row])  # fails here, where the line is known, if a field is missing
                    rows.setdefault((int(row["doc_id"]), int(row.get(REPEAT, 0))), []).append(row)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{file}, line {number}: not a row as tinyboard wrote it ({excerpt(error)}). Restore the file, or "
                    "delete every line of that doc_id to have it asked again."
                ) from error
        return {key: Item.of(item_rows) for key, item_rows in rows.items()}

    def _write(self, file: Path, content: bytes) -> None:
        draft = self.path / _WORKING_FOLDER / "drafts" / "next"
        try:
            write_atomically(draft, content)
            draft.replace(file)
        except OSError as error:
            raise InputError(f"{file}: cannot be written ({error.strerror}). Make room, and run this again.") from error

    def save(self, results: Mapping[str, Any], tasks: list[str]) -> None:
        """Write the results, keeping those of other tasks, and then these tasks' logs. No file is left half written."""
        merged = {name: self.results.get(name, {}) | results[name] for name in _BY_TASK}
        self.results = {**results, **merged}
        self._write(self.files[0], json.dumps(self.results, indent=2, ensure_ascii=False).encode("utf-8", "replace"))
        for task in tasks:
            self._write(self._log(task), b"".join(item.lines for item in self.items[task].values()))


@contextmanager
def opened(path: Path) -> Iterator[Folder]:
    """Open a folder for one run alone. The system drops the lock of a process that is killed."""
    working, is_new = path / _WORKING_FOLDER, not path.exists()
    try:
        working.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(working / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{path}: another `tinyboard run` is writing there. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another folder.") from error
    try:
        with lock:
            try:
                yield Folder(path)
            finally:
                shutil.rmtree(working / "drafts", ignore_errors=True)
                with suppress(OSError):
                    (working / "lock").unlink()
    finally:
        with suppress(OSError):
            working.rmdir()
            if is_new:
                path.rmdir()
