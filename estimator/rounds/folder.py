"""A run's folder: one results file and a log for each task, as the harness writes them.

The logs hold only an unbroken start of the order. Slow replies are wrong more often, so whatever has arrived is no fair
sample. An answer that comes before its turn waits in a hidden folder, which readers skip.
"""

import json
import os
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
_WORKING_FOLDER, _AHEAD_FOLDER = ".tinyboard", ".ahead"
Row = dict[str, Any]
Key = tuple[int, int]
"""A `doc_id` and a repeat."""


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


def _holds_logs(path: Path) -> bool:
    return any(
        not file.parent.name.startswith(".") for name in ("samples_*", "results*.json") for file in path.rglob(name)
    )


class Log:
    """One task's answers in a file, which is appended to where it can be."""

    def __init__(self, file: Path) -> None:
        self.file, self.items = file, dict[Key, Item]()
        self._unwritten, self._stale, self._must_rewrite = dict[Key, None](), 0, False
        if file.exists():
            self._read()

    def _read(self) -> None:
        content, rows = self.file.read_bytes(), dict[Key, list[Row]]()
        lines, self._must_rewrite = content.splitlines(), not content.endswith(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    row = json.loads(line)
                    Item.of([row])  # fails here, where the line is known, if a field is missing
                    rows.setdefault((int(row["doc_id"]), int(row.get(REPEAT, 0))), []).append(row)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                if number < len(lines) or not self._must_rewrite:
                    raise InputError(
                        f"{self.file}, line {number}: not a row as tinyboard wrote it ({excerpt(error)}). Restore the "
                        "file, or delete every line of that doc_id to have it asked again."
                    ) from error
                if rows:  # a crash cut the file short, and the last item may lack a filter's row
                    rows.popitem()
        self.items = {key: Item.of(item_rows) for key, item_rows in rows.items()}

    def put(self, key: Key, item: Item) -> None:
        self._must_rewrite |= key in self.items
        self.items[key], self._unwritten[key] = item, None

    def pop(self, key: Key) -> Item:
        """Take an answer out. Its lines stay in the file until most of that is stale."""
        self._stale += key not in self._unwritten
        self._unwritten.pop(key, None)
        return self.items.pop(key)

    def forget(self, keys: Iterable[Key]) -> None:
        for key in keys:
            del self.items[key]
            self._must_rewrite = True

    def save(self, draft: Path, may_stay_stale: bool = True) -> None:
        if self._must_rewrite or self._stale > may_stay_stale * len(self.items):
            if self.items:
                _replace(self.file, b"".join(item.lines for item in self.items.values()), draft)
            else:
                self.file.unlink(missing_ok=True)
            self._stale = 0
        elif self._unwritten:
            _append(self.file, b"".join(self.items[key].lines for key in self._unwritten))
        self._unwritten, self._must_rewrite = {}, False


def _replace(file: Path, content: bytes, draft: Path) -> None:
    write_atomically(draft, content)
    file.parent.mkdir(exist_ok=True)
    draft.replace(file)


def _append(file: Path, content: bytes) -> None:
    file.parent.mkdir(exist_ok=True)
    size = file.stat().st_size if file.exists() else 0
    try:
        with file.open("ab") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
    except OSError:
        os.truncate(file, size)
        raise


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.results: dict[str, Any] = {}
        self._logs, self._ahead = dict[str, Log](), dict[str, Log]()
        self._stamp = datetime.now().isoformat().replace(":", "-")
        if written := run_note.results_in(path):
            self._stamp, self.results = written[0].stem.removeprefix("results_"), written[1]
            if self.record.get("format") not in range(1, FORMAT + 1):
                raise InputError(f"{path}: a later tinyboard wrote this folder. Upgrade, or choose another folder.")
            pattern = f"samples_*_{self._stamp}.jsonl"
            for file in (*path.glob(pattern), *(path / _AHEAD_FOLDER).glob(pattern)):
                logged, ahead = self._logs_of(str(filenames.task_of(file)))  # type: ignore[arg-type]
                ahead.forget([key for key, item in ahead.items.items() if item.error or key in logged.items])
        elif _holds_logs(path):
            raise InputError(f"{path}: it holds logs of another run. Choose a new folder.")

    def _logs_of(self, task: str) -> tuple[Log, Log]:
        if task not in self._logs:
            name = f"samples_{task}_{self._stamp}.jsonl"
            self._logs[task], self._ahead[task] = Log(self.path / name), Log(self.path / _AHEAD_FOLDER / name)
        return self._logs[task], self._ahead[task]

    @property
    def tasks(self) -> list[str]:
        """Those that have any answer, logged or not."""
        return [task for task in self._logs if self.logged(task) or self.ahead(task)]

    def logged(self, task: str) -> Mapping[Key, Item]:
        return self._logs_of(task)[0].items

    def ahead(self, task: str) -> Mapping[Key, Item]:
        """Return the answers that wait for their turn."""
        return self._logs_of(task)[1].items

    def answers(self, task: str) -> dict[Key, Item]:
        return {**self.logged(task), **self.ahead(task)}

    def add(self, task: str, key: Key, item: Item) -> None:
        """Take an answer. It waits for `log`, unless it replaces a failure that is logged."""
        logged, ahead = self._logs_of(task)
        (logged if key in logged.items else ahead).put(key, item)

    def log(self, task: str, key: Key) -> None:
        logged, ahead = self._logs_of(task)
        logged.put(key, ahead.pop(key))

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
        logs = (log.file for _, log in sorted(self._logs.items()) if log.items)
        return [self.path / f"results_{self._stamp}.json", *logs]

    def cost_of(self, tasks: Iterable[str], is_ahead: bool = False) -> Cost:
        """Return what these tasks' logged answers took, or else those that wait for their turn."""
        logs = {task: self.ahead(task) if is_ahead else self.logged(task) for task in tasks}
        answered = [item for items in logs.values() for item in items.values() if not item.error]
        prompt_tokens = sum_of_known(item.prompt_tokens for item in answered)
        completion_tokens = sum_of_known(item.completion_tokens for item in answered)
        asked = {(task, key[0]) for task, items in logs.items() for key, item in items.items() if not item.error}
        return Cost(
            len(asked), len(answered), prompt_tokens, completion_tokens, sum(item.hit_limit for item in answered)
        )

    def item_count(self, task: str) -> int:
        return len({doc_id for doc_id, _ in self.logged(task)})

    def save(self, results: dict[str, Any] | None, is_last: bool = False) -> None:
        """Write the results if they are new, then the logs, and last the answers that wait, so a crash loses none."""
        draft = self.path / _WORKING_FOLDER / "drafts" / "next"
        try:
            if results:
                self.results = results
                _replace(
                    self.files[0], json.dumps(results, indent=2, ensure_ascii=False).encode("utf-8", "replace"), draft
                )
            for log in (*self._logs.values(), *self._ahead.values()):
                log.save(draft, not is_last)
        except OSError as error:
            raise InputError(
                f"{self.path}: cannot be written ({error.strerror}). Make room, and run this again."
            ) from error
        if is_last:
            with suppress(OSError):
                (self.path / _AHEAD_FOLDER).rmdir()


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
