"""A board for each task without tiny items. Rows share one only if their questions agree, as far as they show them."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from estimator import Answers, InputError, Run, Suite, Task
from estimator.answers.answers import Marks
from estimator.benchmarks.task import task_key
from estimator.deeper.order import order_of
from estimator.notices import excerpt, first_few
from estimator.plain import checksum_of
from estimator.runs.concealing import with_concealed_ids
from leaderboard.board.live import LiveBoard
from leaderboard.common.display import counted
from leaderboard.records import Submission
from leaderboard.records.tags import is_of_own_task, question_checksum, tag_of
from leaderboard.stores import Contents

KEY_MARK = "~"
"""It parts a board's name from its hash. No task's key has it."""


def _key(task: Task, tag: str) -> str:
    return f"{task.key}{KEY_MARK}{checksum_of(tag)[:8]}"


@dataclass(frozen=True, eq=False)
class _Shown:
    """What a row's answers show of their task's questions."""

    answers: Answers

    @cached_property
    def marks(self) -> Marks | None:
        """A checksum of each question, in one order for all rows; 0 for one that was not asked."""
        answers, task = self.answers, self.answers.definition
        if answers.question_marks is None or task.is_question_file:  # whose digest covers all its questions
            return None
        places, asked = order_of(task, 0).positions, answers.order.ids[: answers.reach]
        marks = np.zeros(task.size, np.uint32)
        marks[[places[name] for name in asked]] = answers.question_marks[: len(asked)]
        return marks


@dataclass(eq=False)
class _Agreeing:
    """The tags whose questions agree, and all that they show of those."""

    tags: set[str] = field(default_factory=set)
    marks: Marks | None = None
    checksum: str | None = None

    def admits(self, shown: _Shown) -> bool:
        checksum, marks, known = question_checksum(shown.answers), shown.marks, self.marks
        if checksum and self.checksum and checksum != self.checksum:
            return False
        if marks is None or known is None:
            return True
        is_shared = (marks > 0) & (known > 0)
        differs = is_shared & (marks != known)
        # The harness can log a question under another's doc_id.
        is_moved = np.isin(marks[differs], known).all() and (not marks.all() or np.isin(known[differs], marks).all())
        return bool(is_shared.any() and is_moved)

    def add(self, tag: str, shown: _Shown) -> None:
        self.tags.add(tag)
        self.checksum = self.checksum or question_checksum(shown.answers)
        if (marks := shown.marks) is not None:
            self.marks = marks if self.marks is None else np.where(self.marks > 0, self.marks, marks)


@dataclass(frozen=True, eq=False)
class TaskBoard:
    key: str
    """What links call it. It stays when another board takes the same name."""
    task: Task
    questions: _Agreeing
    number: int
    """Among the boards of its task's digest, oldest first."""
    rows: int = 0

    @property
    def description(self) -> str:
        return f"{counted(self.task.size, 'question')}, by {self.task.full_metric}, {counted(self.rows, 'row')}"


class AmbiguousBoardError(InputError):
    def __init__(self, name: str, boards: list[TaskBoard]) -> None:
        listed = first_few([f"{board.key} ({board.description})" for board in boards], 10, "; ")
        super().__init__(
            f"{len(boards)} boards are named {excerpt(name)}, since their questions or their metrics differ. Choose "
            f"one: {listed}."
        )
        self.boards = boards


@dataclass(frozen=True, eq=False)
class Directory:
    """The tasks' boards that have rows, at one moment."""

    boards: Mapping[str, TaskBoard] = field(default_factory=dict)
    """By key, those with the most rows first."""

    def named(self, name: str) -> TaskBoard | None:
        """Return the board of this key, or the only one of this name. Several of one name are refused."""
        if name in self.boards:
            return self.boards[name]
        stem, mark, _ = name.partition(KEY_MARK)
        boards = [board for board in self.boards.values() if board.task.key.lower() == task_key(stem).lower()]
        if mark:  # a link from before older rows were copied in
            boards = [each for each in boards if any(name == _key(each.task, tag) for tag in each.questions.tags)]
        if len(boards) > 1:
            raise AmbiguousBoardError(name, boards)
        return next(iter(boards), None)

    @cached_property
    def _by_digest(self) -> dict[str, list[TaskBoard]]:
        boards = defaultdict(list)
        for board in sorted(self.boards.values(), key=lambda board: board.number):
            boards[board.task.digest].append(board)
        return dict(boards)

    def of_run(self, run: Run) -> dict[str, TaskBoard]:
        """Return by task the board that a run is on, or would join."""
        found = {}
        for key, answers in run.benchmarks.items():
            public = with_concealed_ids(answers) if self.boards else answers
            boards, tag = self._by_digest.get(public.digest, ()), tag_of(public)
            fitting = [board for board in boards if tag in board.questions.tags]
            if fitting := fitting or [board for board in boards if board.questions.admits(_Shown(public))]:
                found[key] = fitting[0]
        return found


class TaskBoards:
    """Follows a store. It reads one record for each tag, and scores a board's rows only once they are asked for."""

    def __init__(self, cache: Path | None = None) -> None:
        self._cache, self._lock = cache, threading.Lock()
        self._shown: dict[str, _Shown] = {}
        self._boards: dict[tuple[str, ...], list[TaskBoard]] = {}
        """By a task's tags, oldest first."""
        self._live: dict[str, LiveBoard] = {}
        self._latest: tuple[Contents | None, Directory] = None, Directory()

    def _read(self, tags: Iterable[str], contents: Contents, key: str) -> None:
        if not self._shown.keys() >= set(tags) and isinstance(record := contents.records[key], Submission):
            self._shown |= {tag_of(each): _Shown(each) for each in record.run.benchmarks.values()}

    def _split(self, tags: tuple[str, ...]) -> list[TaskBoard]:
        """Return a task's boards. Each tag joins the first that it agrees with, so later rows move no earlier one."""
        boards: list[TaskBoard] = []
        for tag in tags:
            shown = self._shown[tag]
            if not (board := next((board for board in boards if board.questions.admits(shown)), None)):
                task = shown.answers.definition
                boards.append(board := TaskBoard(_key(task, tag), task, _Agreeing(), len(boards)))
            board.questions.add(tag, shown)
        return boards

    def _directory(self, contents: Contents) -> Directory:
        by_digest: dict[str, dict[str, None]] = defaultdict(dict)
        rows: dict[str, int] = defaultdict(int)
        # Withdrawn rows count here, so that a board's key stays.
        for listed, head in contents.first_heads_by_tags.items():
            self._read(tags := list(filter(is_of_own_task, listed.split())), contents, head.id)
            for tag in tags:
                by_digest[self._shown[tag].answers.digest][tag] = None
                rows[tag] += len(contents.rows_by_tags.get(listed, ()))
        self._boards = {tags: self._boards.get(tags) or self._split(tags) for tags in map(tuple, by_digest.values())}
        every = (board for boards in self._boards.values() for board in boards)
        filled = (replace(board, rows=sum(rows[tag] for tag in board.questions.tags)) for board in every)
        ordered = sorted((board for board in filled if board.rows), key=lambda board: (-board.rows, board.task.key))
        return Directory({board.key: board for board in ordered})

    def directory(self, contents: Contents) -> Directory:
        with self._lock:
            if contents is not self._latest[0]:
                self._latest = contents, self._directory(contents)
            return self._latest[1]

    def live(self, board: TaskBoard) -> LiveBoard:
        if not (live := self._live.get(board.key)):
            suite = Suite([board.task], board.key, board.task.title)
            live = self._live.setdefault(board.key, LiveBoard(suite, cache=self._cache))
        live.tags = board.questions.tags
        return live
