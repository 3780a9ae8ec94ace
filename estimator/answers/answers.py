"""What a run measured on one task."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from estimator.answers.checks import MIN_ANY_OUTAGE_SHARE, MIN_SUBTASK_OUTAGE
from estimator.answers.diagnosis import UNANSWERED, Code, Diagnosis
from estimator.answers.invocation import Invocation
from estimator.answers.observations import Likelihoods
from estimator.answers.protocol import DEPARTURES, PROMPT_CHANGES, Evidence, Protocol
from estimator.answers.transcripts import GradedReply, Transcripts, transcripts_at
from estimator.benchmarks import Benchmark, Task, builtin_benchmark
from estimator.benchmarks.scores import MAX_MISSING_SHARE, max_missing
from estimator.benchmarks.task import subtask
from estimator.deeper.order import Order, Positions, order_of
from estimator.deeper.repeats import Repeats
from estimator.errors import InputError
from estimator.parameters.curves import Array, has_fractions

Column = Literal["scores", "flexible", "logged"]
"""The task's metric; that under a filter which is shown but not ranked; and the harness's, where it is another."""
Marks = NDArray[np.uint32]
NO_POSITIONS = np.empty(0, np.intp)
# Any list of items shares a few with the start of the order by chance.
MIN_RANDOM_ITEMS_BEFORE_A_GAP = 10


@dataclass(eq=False, slots=True)
class Answers:
    """A run's item scores on one task, NaN for unanswered, and how they were made. It is never changed once made.

    The rows are the tiny items in canonical order, then the order's random items up to the first that was not asked,
    and then any extra rows: repeats of an item, and items after that gap.
    """

    benchmark: str
    """The task's key."""
    digest: str
    columns: Mapping[Column, Array] = field(repr=False)
    """Each has a score for every row, or for the tiny items alone."""
    tiny_count: int
    seed: int = 0
    extra_places: Positions = field(default_factory=lambda: NO_POSITIONS, repr=False)
    """For each extra row, the row that its item has, or would have if there were no gap."""
    sampled: bool = False
    """Whether the model might answer otherwise if it were asked again, for all that is known."""
    unplaced: int = 0
    """How many more items were asked, whose place in the order is not known."""
    odd_rows: Mapping[Code, Positions] = field(default_factory=dict, repr=False)
    """By cause, the rows that look like an outage's but are too few for a warning."""
    question_marks: Marks | None = field(default=None, repr=False)
    """For each row, a checksum of its question, by which two runs are paired."""
    evidence: Evidence = "vector"
    metric: str | None = None
    """What `scores` hold; unknown for a vector."""
    full: float | None = None
    """The true score on the whole task. If `sampled`, it is just the mean of a whole log whose items are not known."""
    full_source: Literal["logs", "typed"] | None = None
    harness_score: float | None = None
    shots: int | None = None
    chat_template: bool | None = None
    other_prompt: bool = False
    """Whether a system instruction or a variant of the task changed the prompt."""
    departures: tuple[str, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    zero_shot_items: tuple[int, ...] | None = None
    """HellaSwag's positions with `split_type` zeroshot, where the log says."""
    setup: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The task's version and token limit, and hashes of its prompt, filter and the like, where the run tells them."""
    likelihood_marks: Marks | None = field(default=None, repr=False)
    """By row, a checksum of the question and its log-likelihoods, or 0. JSON keeps the first few, a board none."""
    prompt_checksum: str | None = None
    """From `tinyboard run`: equal for runs that give each item the same prompt. A board does not store it."""
    item_marks: str | None = field(default=None, repr=False)
    """From `tinyboard run`: a packed checksum of each item asked, along the order. A board does not store it."""
    source: Task | None = field(default=None, repr=False)
    # The rest is from the user's own log, and is never stored. Mappings are by the tiny items' positions.
    questions: Mapping[int, str] = field(default_factory=dict, repr=False)
    random_questions: tuple[str, ...] = field(default=(), repr=False)
    options: Mapping[int, tuple[str, ...]] = field(default_factory=dict, repr=False)
    likelihoods: Likelihoods | None = field(default=None, repr=False)
    replies: Mapping[int, GradedReply] = field(default_factory=dict, repr=False)
    transcripts: Transcripts | None = field(default=None, repr=False)
    """By row, its question and reply, if the replies were kept."""
    reply_marks: Mapping[int, int] = field(default_factory=dict, repr=False)
    draws: NDArray[np.void] | None = field(default=None, repr=False)
    """By row, its reply's `mark` and `tokens`, and a checksum of its request's `seed`, or 0 if that is unknown."""
    invocation: Invocation | None = field(default=None, repr=False)

    @classmethod
    def of(cls, task: Task, scores: Array, **facts: Any) -> "Answers":
        """Return answers to `task`, with a score for each row. `facts` are the other columns, and any other fields."""
        given = {"scores": scores, "flexible": facts.pop("flexible", None), "logged": facts.pop("logged", None)}
        columns: Any = {name: column for name, column in given.items() if column is not None}
        return cls(task.key, task.digest, columns, task.count, source=task, **facts)

    @property
    def definition(self) -> Task:
        """The task that the scores are on."""
        if task := self.source or builtin_benchmark(self.benchmark, self.digest):
            return task
        raise InputError(f"The scores of {self.benchmark} are of a benchmark that is not built in. Give its file.")

    def is_on(self, task: Task) -> bool:
        """Return whether the answers are to this task's items, under its metric."""
        return self.digest == task.digest and self.tiny_count == task.count

    def bound_to(self, task: Task) -> "Answers":
        return self if task is self.source else replace(self, source=task, digest=task.digest)

    def as_sampled(self) -> "Answers":
        """Return the answers as those of a run that samples, whose whole log does not give its true score."""
        has_items = self.full_source == "logs" and self.reach > self.tiny_count
        return replace(self, sampled=True, full=None, full_source=None) if has_items else replace(self, sampled=True)

    @property
    def is_order_known(self) -> bool:
        """Whether the tiny items were found by their text or their ids, and not just by their place."""
        return self.evidence in ("logs", "table")

    @property
    def true_score(self) -> float | None:
        """The score on the whole task, where it was typed in or a whole log gives it exactly."""
        return None if self.sampled and self.full_source == "logs" else self.full

    @property
    def reach(self) -> int:
        """The number of rows before the extra ones."""
        return len(self.columns["scores"]) - len(self.extra_places)

    @property
    def places(self) -> Positions:
        """For each row, the row of its item."""
        return np.append(np.arange(self.reach), self.extra_places)

    def rows_of(self, items: Positions) -> tuple[Positions, Positions]:
        """Return every row of some items, first answers first, and for each which of these items it answers."""
        numbers = np.full(max(self.reach, self.extra_places.max(initial=0) + 1), -1)
        numbers[items] = np.arange(len(items))
        later = np.flatnonzero(numbers[self.extra_places] >= 0)
        return np.append(items, self.reach + later), np.append(numbers[items], numbers[self.extra_places[later]])

    def repeats_of(self, items: Positions) -> Repeats | None:
        """Return every answer to the items in these rows, if the run samples.

        Part of a task counts so too: other items would have given other scores, so it is never exact. In a question
        file, an item's repeats count as one answer, since they tell nothing of the questions that the file lacks.
        """
        if self.source and self.source.is_question_file:
            return Repeats(self.by_item()[items], np.arange(len(items)))
        if not (self.sampled or (self.source and self.source.portion)):
            return None
        rows, numbers = self.rows_of(items)
        return Repeats(self.columns["scores"][rows], numbers)

    @property
    def answered_counts(self) -> Positions:
        """By item, how many of its answers have a score."""
        return np.bincount(self.places[~np.isnan(self.columns["scores"])], minlength=self.reach)[: self.reach]

    @property
    def repeats(self) -> float:
        """How often an item that counts was asked, on average."""
        if not len(self.extra_places) or not (items := self.item_count):
            return 1
        count = round(1 + int((self.extra_places < items).sum()) / items, 2)
        return int(count) if count.is_integer() else count

    def odd_shares(self, code: Code) -> Array:
        """Return by item the share of its replies that look like this cause of an outage."""
        is_odd = np.isin(np.arange(len(places := self.places)), self.odd_rows.get(code, NO_POSITIONS))
        return np.bincount(places, is_odd)[: self.reach] / np.bincount(places)[: self.reach]

    @property
    def ignored(self) -> int:
        """How many items were asked that do not count, since they are no part of the random sample."""
        after_gap = self.extra_places[self.extra_places >= self.reach] if len(self.extra_places) else ()
        return self.unplaced + len(set(after_gap))

    @property
    def random_count(self) -> int:
        """How many random items count."""
        count = self.reach - self.tiny_count
        return 0 if 0 < count < MIN_RANDOM_ITEMS_BEFORE_A_GAP and self.ignored else count

    @property
    def item_count(self) -> int:
        """How many items count: the tiny and the random ones."""
        return self.tiny_count + self.random_count

    def by_item(self, name: Column = "scores") -> Array:
        """Return a column's scores on the tiny and the random items. An item's repeats give their mean."""
        column = self.columns[name]
        if not len(self.extra_places) or len(column) == self.tiny_count:
            return column
        places, is_answered = self.places, ~np.isnan(column)
        sums, counts = (np.bincount(places, each)[: self.reach] for each in (np.nan_to_num(column), is_answered))
        return np.divide(sums, counts, out=np.full(self.reach, np.nan), where=counts > 0)

    def tiny_rows(self, name: Column = "scores") -> Array | None:
        """Return a column's first answer to each tiny item, as it is stored."""
        return self.columns[name][: self.tiny_count] if name in self.columns else None

    @property
    def scores(self) -> Array:
        """The scores on the tiny items, in canonical order."""
        return self.by_item()[: self.tiny_count]

    @property
    def flexible(self) -> Array | None:
        return self.by_item("flexible")[: self.tiny_count] if "flexible" in self.columns else None

    @property
    def logged(self) -> Array | None:
        return self.tiny_rows("logged")

    @property
    def order(self) -> Order:
        return order_of(self.definition, self.seed)

    @property
    def start_rows(self) -> Positions:
        """The rows of the start of the order, as far as it counts."""
        return self.order.rows[: self.order.tiny_count + self.random_count]

    @property
    def start(self) -> Array:
        """The scores on the start of the order."""
        return self.by_item()[self.start_rows]

    @property
    def start_repeats(self) -> Repeats | None:
        """Every answer to the start of the order, if the run samples."""
        return self.repeats_of(self.start_rows)

    @property
    def is_mostly_answered(self) -> bool:
        """Whether at most a tenth of the items is unanswered: of the tiny ones, of all, by weight, and of repeats."""
        if self.random_count and self.definition.mean_of_parts:
            is_unanswered = np.isnan(self.start)
            if np.average(is_unanswered, weights=self.order.weights[: len(is_unanswered)]) > MAX_MISSING_SHARE:
                return False
        every = self.columns["scores"][self.places < self.reach]
        return all(np.isnan(each).sum() <= max_missing(len(each)) for each in (self.scores, self.by_item(), every))

    def under(self, name: Column) -> "Answers":
        """Return the answers with another column as their scores."""
        column, diagnoses = self.columns[name], tuple(fault for fault in self.diagnoses if fault.code != "format")
        rows = self if len(column) == len(self.columns["scores"]) else replace(self, extra_places=NO_POSITIONS)
        return replace(rows, columns={"scores": column}, diagnoses=diagnoses, full=None, full_source=None)

    def _outages_among(self, rows: Positions, odd: Mapping[Code, Positions]) -> list[Diagnosis]:
        """Return the faults of a subtask whose odd rows are too few for its group, but not for itself."""
        least, ids = max(MIN_ANY_OUTAGE_SHARE * len(rows), MIN_SUBTASK_OUTAGE), self.order.ids

        def position(row: int) -> int:
            return row - int(rows[0]) if self.definition.listed_ids else int(ids[row].rpartition(":")[2])

        return [
            Diagnosis(code, tuple(sorted(map(position, self.places[rows[each]].tolist()))))
            for code, each in odd.items()
            if code not in UNANSWERED and len(each) >= least
        ]

    @property
    def subtasks(self) -> dict[str, "Answers"]:
        """A group's answers by subtask, for those that have any. A subtask's order is the group's, less the others."""
        if isinstance(group := self.definition, Benchmark) or not group.parts:
            return {}
        scores, marks, parts = self.columns["scores"], self.question_marks, {}
        faults = [(fault, fault.doc_ids(group)) for fault in self.diagnoses]
        tasks = self.order.tasks[: self.random_count]
        for name in group.parts:
            items = np.flatnonzero(tasks == name)
            rows, numbers = self.rows_of(items)
            own = [Diagnosis(fault.code, tuple(ids.get(name, ()))) for fault, ids in faults if name in ids or not ids]
            odd = {code: np.flatnonzero(np.isin(rows, each)) for code, each in self.odd_rows.items()}
            own += self._outages_among(rows, odd)
            facts: dict[str, Any] = {
                "seed": self.seed,
                "extra_places": numbers[len(items) :],
                "sampled": self.sampled,
                "evidence": self.evidence,
                "diagnoses": tuple(own),
                "odd_rows": odd,
                "setup": self.setup,
                "transcripts": transcripts_at(self.transcripts, rows),
            }
            if not np.isnan(scores[rows]).all():
                part = Answers.of(subtask(group, name), scores[rows], metric=self.metric, **facts)
                parts[part.benchmark] = part if marks is None else replace(part, question_marks=marks[items])
        return parts

    @property
    def deviations(self) -> list[str]:
        """The ways in which the run differs from the standard protocol, in words."""
        task, departures = self.definition, self.departures
        if task.is_question_file:  # it has no standard
            return []
        checks = {
            f"{self.shots} shots instead of {task.shots}": None not in (self.shots, task.shots)
            and self.shots != task.shots,
            "a chat template": self.chat_template and task.chat is False and "chat_endpoint" not in departures,
            "no chat template": self.chat_template is False and task.chat,
            "a changed prompt": self.other_prompt and not any(name in departures for name in PROMPT_CHANGES),
        }
        named = [name for name in departures if name != "chat_endpoint" or task.chat is False]
        return [text for text, applies in checks.items() if applies] + [DEPARTURES[name] for name in named]

    @property
    def looks_like_mc1(self) -> bool:
        return self.definition.fractional and "mc2" in self.definition.full_task and not has_fractions(self.scores)

    @property
    def protocol(self) -> Protocol:
        if self.deviations or self.looks_like_mc1:
            return "non-standard"
        is_template_unknown = self.definition.chat and self.chat_template is None
        return "unknown" if None in (self.shots, self.definition.shots) or is_template_unknown else "standard"
