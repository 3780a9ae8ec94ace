"""One model with the folder that it fills: which items are under way, which have arrived, and which are logged."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, groupby, islice, takewhile, zip_longest
from statistics import fmean
from typing import Any

from estimator.answers.diagnosis import Diagnosis
from estimator.benchmarks import Task
from estimator.benchmarks.items import item_id
from estimator.errors import InputError, ModelError
from estimator.notices import first_few
from estimator.readers import read
from estimator.rounds.asking import Ask, ItemJob, graded, is_sampled, jobs_for
from estimator.rounds.faults import early_faults
from estimator.rounds.folder import Cost, Folder, Item
from estimator.rounds.goals import first_count, ids_to_ask
from estimator.rounds.metrics import check_scores
from estimator.rounds.model import END_OF_REASONING, Model
from estimator.rounds.questions import Questions
from estimator.rounds.results_file import ResultsFile
from estimator.runs import Run

# In one run of the command, an item is asked at most this often.
MAX_TRIES = 3
# With more items than this that always fail, the cause must be mended before a result means much.
MAX_GIVEN_UP, MAX_GIVEN_UP_SHARE = 10, 0.02
# A task's pace is that of so many of its latest items, since concurrency grows at first.
_PACE_ITEMS = 200
_REPLIES_TO_CHOOSE_FROM, _EXAMPLES = 8, 4


def _by_pass(job: ItemJob) -> tuple[str, int]:
    return job.task.key, job.ask.repeat


class ModelRun:
    def __init__(self, model: Model, questions: Questions, folder: Folder, seed: int, notes: Mapping[str, Any]) -> None:
        """Join a model to its folder. `notes` are recorded: its `flags`, `step` and `label`."""
        self.model, self.questions, self.folder, self.seed, self.notes = model, questions, folder, seed, notes
        self.items_rechecked = self.items_cancelled = 0
        self._results = ResultsFile(model, questions, folder, seed, notes)
        self._ids = {task.key: ids_to_ask(task, seed) for task in questions.benchmarks}
        self._under_way: dict[Ask, ItemJob] = {}
        self._tries: Counter[Ask] = Counter()
        self._answered_now: set[Ask] = set()
        self._given_up: dict[str, list[str]] = {key: [] for key in self._ids}
        """By task, why each item failed that is not asked again."""
        self._failed_earlier = {task.key: set(self.failed(task)) for task in questions.benchmarks}
        self._seconds: dict[str, list[float]] = {key: [] for key in self._ids}
        self._reaches: Counter[tuple[str, int]] = Counter()
        self._unsaved: dict[str, Task] = {}
        self._run: Run | None = None
        if marker := folder.results.get("config", {}).get("model_args", {}).get(END_OF_REASONING):
            model.arguments.setdefault(END_OF_REASONING, marker)
        model.reply_cap = model.reply_cap or folder.record.get("reply_cap")

    @property
    def introduction(self) -> str:
        """A line on what will be asked of the model, and how."""
        model, limit = self.model, self.questions.token_limit
        facts = [f"a window of {model.window:,} tokens"] if model.window else []
        if limit:
            facts += [f"replies of up to {model.as_sent({'max_gen_toks': limit})['max_gen_toks']:,} tokens"]
            facts += [] if self.questions.is_chat else ["no chat template"]
        facts += filter(None, [model.pace_in_words])
        facts += [f"going on from {count:,} items"] if (count := self.cost().items) else []
        titles = first_few([benchmark.title for benchmark in self.questions.benchmarks], 6)
        return f"Asking {model.name} for {self.folder.path}: {'; '.join([titles, *facts])}."

    def cost(self, is_ahead: bool = False) -> Cost:
        """Return what the logged answers to this run's tasks took, or else those that no look has needed."""
        return self.folder.cost_of(self.questions.log_names.values(), is_ahead)

    @property
    def items_asked(self) -> int:
        """How many of the logged answers came in this run."""
        return sum(map(bool, map(self.item, self._answered_now)))

    def item(self, ask: Ask) -> Item | None:
        """Return an answer if it is logged."""
        return self.folder.logged(self.questions.log_names[ask.task]).get((ask.doc_id, ask.repeat))

    def _item_ahead(self, ask: Ask) -> Item | None:
        return self.folder.ahead(self.questions.log_names[ask.task]).get((ask.doc_id, ask.repeat))

    def ids(self, task: Task) -> tuple[str, ...]:
        return self._ids[task.key]

    def is_sampled(self, task: Task) -> bool:
        return is_sampled(self.model, self.questions, task)

    def has_logged(self, task: Task, position: int, ask: Ask) -> bool:
        return self.item(ask) is not None

    def _has(self, task: Task, position: int, ask: Ask) -> bool:
        return self.has_logged(task, position, ask) or self._item_ahead(ask) is not None

    def reach(self, task: Task, repeat: int = 0) -> int:
        """Return how far along the order every item is logged in this pass."""
        ids, at = self.ids(task), self._reaches[task.key, repeat]
        while at < len(ids) and self.has_logged(task, at, Ask(ids[at], repeat)):
            at += 1
        self._reaches[task.key, repeat] = at
        return at

    def arrived_reach(self, task: Task, repeat: int) -> int:
        """Return how far along the order every item has arrived in this pass."""
        ids, at = self.ids(task), self.reach(task, repeat)
        while at < len(ids) and self._has(task, at, Ask(ids[at], repeat)):
            at += 1
        return at

    def arrived_count(self, task: Task, repeat: int) -> int:
        """Return how many items have arrived in this pass, in any order."""
        ahead = (key for name in task.full_tasks for key in self.folder.ahead(self.questions.log_names[name]))
        return self.reach(task, repeat) + sum(each == repeat for _, each in ahead)

    def seconds_per_item(self, task: Task) -> float | None:
        return fmean(seconds[-_PACE_ITEMS:]) if (seconds := self._seconds[task.key]) else None

    def failed(self, task: Task) -> dict[Ask, str]:
        """Return why each logged item without an answer failed."""
        return {
            Ask(item_id(name, doc_id), repeat): item.error
            for name in task.full_tasks
            for (doc_id, repeat), item in self.folder.logged(self.questions.log_names[name]).items()
            if item.error
        }

    @property
    def is_busy(self) -> bool:
        return bool(self._under_way)

    def has_retries(self, task: Task) -> bool:
        """Return whether an item that failed in an earlier run is still to be asked again."""
        return bool(self._failed_earlier[task.key])

    def to_ask(self, task: Task, positions: range, repeat: int) -> Iterator[Ask]:
        """Yield the items at these places in the order that have not arrived and are not under way."""
        ids, start = self.ids(task), max(positions.start, self.reach(task, repeat))
        places: Iterable[int] = range(start, positions.stop)
        if self.model.works_in_rounds and positions.stop <= first_count(task) and task.count:
            places = sorted(places, key=lambda at: Ask(ids[at]).task)  # a subtask's items share their examples
        asks = ((at, Ask(ids[at], repeat)) for at in places)
        return (ask for at, ask in asks if not (ask in self._under_way or self._has(task, at, ask)))

    def _submit(self, task: Task, asks: Sequence[Ask], is_urgent: bool = False) -> None:
        jobs = jobs_for(self.model, self.questions, self.seed, task, asks)
        for job in jobs:
            job.is_last_try, self._under_way[job.ask] = self._tries[job.ask] == MAX_TRIES - 1, job
        self.model.submit(jobs, is_urgent)

    def submit(self, wanted: Iterator[tuple[Task, Ask]]) -> None:
        """Hand the model as many of these items as it has room for, after those that failed in an earlier run."""
        earlier = [(task, ask) for task in self.questions.benchmarks for ask in sorted(self._failed_earlier[task.key])]
        wanted = chain(((task, ask) for task, ask in earlier if ask not in self._under_way), wanted)
        if not (first := next(wanted, None)):
            return
        wanted, key = chain([first], wanted), first[0].key
        if self.model.works_in_rounds:
            wanted = takewhile(lambda each: (each[0].key, each[1].repeat) == (key, first[1].repeat), wanted)
        chosen = list(islice(wanted, self.model.room(len(self._seconds[key]), self.seconds_per_item(first[0]))))
        for _, same_pass in groupby(chosen, lambda each: (each[0].key, each[1].repeat)):
            tasks, asks = zip(*same_pass, strict=True)
            self._submit(tasks[0], asks)

    def withdraw(self, keys: Collection[str]) -> None:
        """Take back these tasks' items that are not begun."""
        if jobs := {job for job in self._under_way.values() if job.task.key in keys}:
            withdrawn = self.model.withdraw(jobs)
            self._under_way = {ask: job for ask, job in self._under_way.items() if job not in withdrawn}

    def _keep(self, task: Task, jobs: Sequence[ItemJob], may_ask_again: bool) -> None:
        """Grade jobs of one pass, and keep their answers. A failed one is asked again, up to its last try."""
        items, output = graded(self.model, self.questions, self.seed, task, jobs)
        if not task.count:
            is_first = not {*map(self.questions.log_names.get, task.full_tasks)} & {*self.folder.tasks}
            check_scores(task, items.values(), is_first)
        self._results.add(output)
        self._seconds[task.key] += [job.seconds for job in jobs]
        again = []
        for ask, item in items.items():
            self._tries[ask] += 1
            if item.error and not (may_ask_again and self._tries[ask] >= MAX_TRIES):
                again.append(ask)
                continue
            if item.error:
                self._given_up[task.key].append(item.error)
            else:
                self._answered_now.add(ask)
            self._run = None if ask in self._failed_earlier[task.key] else self._run
            self._failed_earlier[task.key].discard(ask)
            self.folder.add(self.questions.log_names[ask.task], (ask.doc_id, ask.repeat), item)
            self._unsaved[task.key] = task
        if again and may_ask_again:
            self._submit(task, again, is_urgent=True)

    def take(self, is_last: bool = False) -> list[Task]:
        """Grade what has arrived, and return its tasks. Raises ModelError, once answers are kept, if it must end."""
        arrived: list[Any] = self.model.take()
        outage = None if is_last else self.model.outage(arrived)
        for job in arrived:
            del self._under_way[job.ask]
        for _, same_pass in groupby(sorted(arrived, key=_by_pass), _by_pass):
            jobs = list(same_pass)
            self._keep(jobs[0].task, jobs, may_ask_again=not (outage or is_last))
        if outage:
            raise outage
        tasks = list({job.task.key: job.task for job in arrived}.values())
        for task in () if is_last else tasks:
            given_up = self._given_up[task.key]
            if len(given_up) > max(MAX_GIVEN_UP, MAX_GIVEN_UP_SHARE * self.arrived_count(task, 0)):
                cause = Counter(given_up).most_common(1)[0][0]
                raise ModelError(
                    f"{len(given_up)} requests for {task.title} fail however often they are sent ({cause})."
                )
        return tasks

    def log(self, task: Task, count: int, repeat: int) -> None:
        """Move the order's first `count` answers of this pass into the logs. All of them must have arrived."""
        for name in self.ids(task)[self.reach(task, repeat) : count]:
            if self._item_ahead(ask := Ask(name, repeat)):
                self.folder.log(self.questions.log_names[ask.task], (ask.doc_id, repeat))
                self._unsaved[task.key], self._run = task, None

    def save(self, is_last: bool = False) -> None:
        changed, self._unsaved = list(self._unsaved.values()), {}
        is_renamed = self.folder.record and any(self.folder.record.get(n) != self.notes[n] for n in ("step", "label"))
        self.folder.save(self._results.content(changed) if changed or is_renamed else None, is_last)

    def finish(self) -> None:
        """Keep what has arrived, and cancel what is in flight."""
        self.withdraw(self._ids)
        with suppress(ModelError):  # no result rests on these answers
            self.take(is_last=True)
        self.model.close()
        self.items_cancelled = len(self._under_way)
        self.save(is_last=True)

    def run(self, keep_replies: bool = False) -> Run:
        """Read the folder, as any other command would."""
        if self._run is None or keep_replies:
            suite = self.questions.suite if self.questions.is_calibrated else None
            runs = read(self.folder.files, suite=suite, keep_replies=keep_replies)
            if len(runs) > 1:
                raise InputError(f"{self.folder.path}: its logs read as {len(runs)} runs. Choose a new folder.")
            self._run = runs[0]
        return self._run

    def graded_examples(self) -> str | None:
        """Show how a few of the first replies to a question file were graded, once there are enough to choose from."""
        if not (own := self.questions.own):
            return None
        arrived = [
            (name, *pair) for name in own.by_task for pair in self.folder.answers(name).items() if not pair[1].error
        ]
        if len(arrived) < min(_REPLIES_TO_CHOOSE_FROM, own.task.size):
            return None
        right, wrong = ([each for each in arrived if each[2].logged(own.grader, ()) == score] for score in (1, 0))
        chosen = islice(filter(None, chain(*zip_longest(right, wrong))), _EXAMPLES)
        examples = (own.example(name, doc_id, item.rows[0]["resps"][0][0] or "") for name, (doc_id, _), item in chosen)
        heading = f"--grader {own.grader} takes {len(right):,} of {len(arrived):,} as right so far. Check these:"
        return "\n".join([heading, *examples])

    def early_faults(self, task: Task, count: int, is_candidate: bool) -> list[Diagnosis]:
        """Return the faults that the order's first `count` items will show, whatever the rest of them answer."""
        found = ((ask, self.item(ask) or self._item_ahead(ask)) for ask in map(Ask, self.ids(task)[:count]))
        return early_faults(task, {ask: item for ask, item in found if item}, count, is_candidate)
