"""A baseline that is already there: whether it was asked as the candidate will be, and how to go on from it."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from estimator.answers import protocol
from estimator.answers.answers import NO_POSITIONS, Answers, Column
from estimator.answers.diagnosis import Diagnosis, merged
from estimator.answers.question_checksums import QUESTIONS_CHECKSUM
from estimator.answers.transcripts import transcripts_at
from estimator.benchmarks import Benchmark, Task
from estimator.deeper.order import has_order, order_of, tiny_ids
from estimator.errors import InputError
from estimator.parameters.curves import Array
from estimator.readers.logs import harness
from estimator.readers.logs.metrics import Metric
from estimator.readers.logs.values import number
from estimator.rounds.asking import Ask
from estimator.rounds.checks import is_graded_otherwise, item_change
from estimator.rounds.faults import diagnosed
from estimator.rounds.goals import first_count
from estimator.rounds.keys import without_secrets
from estimator.rounds.model import Model, Say
from estimator.rounds.model_run import ModelRun
from estimator.rounds.questions import Prompting, Questions
from estimator.runs import Run, identity
from estimator.runs.scorecard import Scorecard

_REMEDY = "Give the flags that it was made with, or make a new baseline with `tinyboard run`."


def reach_of(answers: Answers, seed: int) -> int:
    """Return how far along the order of `seed` stored answers go."""
    tiny_count = len(set(tiny_ids(answers.definition)))
    count = tiny_count + answers.random_count
    return count if answers.seed == seed or count == answers.definition.size else tiny_count


def passes_of(answers: Answers) -> int | None:
    """Return how many whole passes the answers hold, or None if they are not sampled and so need no repeats."""
    return int(np.bincount(answers.places)[: answers.item_count].min()) if answers.sampled else None


def _logged_prompt_differs(path: Path, questions: Questions, benchmark: Task, model: Model) -> bool | None:
    """Return whether a plain log's first prompt is other than the candidate's would be; None if there is no log."""
    for name in benchmark.full_tasks:
        for task in (
            questions.tasks[name].task_name,
            benchmark.tiny_task(name) if isinstance(benchmark, Benchmark) else name,
        ):
            for file in sorted(path.rglob(f"samples_{task}_2*.jsonl"))[-1:]:
                with file.open("rb") as lines:
                    sample = harness.sample(1, json.loads(lines.readline()))
                doc_id = sample.doc_id or 0
                if (
                    isinstance(benchmark, Benchmark)
                    and task == benchmark.task
                    and harness.FULL_ID not in (sample.doc or {})
                ):
                    item = benchmark.items[doc_id]  # the harness's tiny tasks count their own rows
                    name, doc_id = item.task, item.full_id or 0
                prompt = questions.requests(name, [doc_id], getattr(model.lm, "apply_chat_template", None))[0][0]
                return sample.exchange().prompts[:1] != (getattr(prompt, "prompt", prompt),)
    return None


def _other_flag(baseline: Run, questions: Questions) -> str | None:
    """Name a flag that the baseline's settings show it to have had another value of."""
    instruction = questions.prompting.system_instruction
    if baseline.settings.get("system_prompt") != (identity.concealed(instruction) if instruction else None):
        return "another --system_instruction"
    if baseline.settings.get("prompt") != (questions.own and questions.own.note.prompts):
        return "another --prompt, or other cells in the columns that it names"
    given = dict(identity.public_setting(*pair) for pair in without_secrets(questions.prompting.gen_kwargs).items())
    names = {*given, *protocol.SAMPLING_SETTINGS} - {*protocol.TOKEN_LIMITS, *decoding_of(baseline)}
    for name in sorted(names) if questions.token_limit else ():
        if (then := baseline.settings.get(name)) != (now := given.get(name)):
            return f"another {name} in --gen_kwargs ({then or 'none'}, not {now or 'none'})"
    return None


def _asked_otherwise(baseline: Run, answers: Answers, questions: Questions) -> str | None:
    """Say how answers were asked otherwise, as far as their recorded facts tell."""
    benchmark = answers.definition
    if answers.shots not in (None, shots := questions.shots(benchmark)):
        return f"--num_fewshot {answers.shots}, not {shots}"
    if answers.chat_template not in (None, questions.is_chat):
        return "a chat template" if answers.chat_template else "no chat template"
    if answers.prompt_checksum == questions.checksums[benchmark.key]:
        return answers.item_marks and item_change(answers.item_marks, questions, benchmark, answers.seed)
    if answers.prompt_checksum:
        return _other_flag(baseline, questions) or "other prompts in the task's file, or other --gen_kwargs"
    if answers.shots is None:
        return "prompts that its file does not tell"
    if questions.draws_examples(benchmark):
        return "few-shot examples that the harness drew in its own order, which cannot be drawn again"
    if {"edited_prompt", "renamed_task"} & {*answers.departures}:
        return "an edited prompt"
    return _other_flag(baseline, questions)


def check_not_broken(baseline: Run, path: Path, keys: Sequence[str], flexible: bool) -> None:
    """Refuse a stored baseline against which no candidate could pass."""
    card = Scorecard(baseline)
    for key in keys:
        if codes := card.flexible[key].broken if flexible and key in card.flexible else card.broken.get(key):
            raise InputError(
                f"{path}: the baseline's {card.titles[key]} is broken ({', '.join(codes)}), so no candidate can pass. "
                "`tinyboard score` says how to mend it."
            )


def _other_definition(stored: Task, wanted: Task) -> str:
    if wanted.is_question_file and stored.full_metric != wanted.full_metric:
        return f"is graded by --grader {stored.full_metric}, not {wanted.full_metric}"
    if stored.questions_digest != wanted.questions_digest:
        return f"has other questions, answers or categories ({stored.size:,} questions then, and {wanted.size:,} now)"
    if stored.size != wanted.size:
        return f"has {stored.size:,} items, and the task now {wanted.size:,}"
    then, now = (Metric.of(task) for task in (stored, wanted))
    return f"is scored by --metric {then}, not {now}" if then != now else "is of another suite"


def check_baseline(baseline: Run, path: Path, questions: Questions, seed: int) -> None:
    """Refuse a stored baseline unless it has the candidate's items, in their order and under their grader."""
    for benchmark in questions.benchmarks:
        answers, where = baseline.benchmarks.get(benchmark.key), f"{path}: the baseline's {benchmark.title}"
        if answers is None:
            raise InputError(
                f"{path}: the baseline has no score on {benchmark.title}. Finish its run, name its model with "
                "--baseline-url or --baseline-model, or choose the tasks that it has."
            )
        if answers.definition != benchmark:
            raise InputError(f"{where} {_other_definition(answers.definition, benchmark)}. {_REMEDY}")
        if answers.random_count and reach_of(answers, seed) < reach_of(answers, answers.seed):
            raise InputError(f"{where} follows the order of seed {answers.seed}, not {seed}. {_REMEDY}")
        if answers.ignored and not answers.prompt_checksum:
            raise InputError(f"{where} has items that do not follow the order of seed {seed}. {_REMEDY}")
        tasks = map(questions.tasks.get, benchmark.full_tasks)
        if answers.prompt_checksum and is_graded_otherwise(answers.setup, tasks, benchmark):
            raise InputError(f"{where} was asked with another filter or grader. {_REMEDY}")


def prompt_refusal(baseline: Run, path: Path, questions: Questions) -> InputError | None:
    """Return a refusal unless a stored baseline's items were asked as these questions ask them."""
    for benchmark in questions.benchmarks:
        if difference := _asked_otherwise(baseline, baseline.benchmarks[benchmark.key], questions):
            return InputError(f"{path}: the baseline's {benchmark.title} was asked with {difference}. {_REMEDY}")
    return None


def replaces_hashed_texts(baseline: Run, prompting: Prompting, questions: Questions) -> bool:
    """Return whether the baseline holds texts as hashes, and the user gives one in place of each.

    That does not cover other cells under the template.
    """
    contexts = {answers.setup.get(QUESTIONS_CHECKSUM) for answers in baseline.benchmarks.values()}
    if questions.own and len({*contexts, questions.own.context_checksum} - {None}) > 1:
        return False
    texts = {"system_prompt": prompting.system_instruction, "prompt": prompting.template}
    given = [text is not None for name, text in texts.items() if name in baseline.settings]
    return bool(given) and all(given)


def check_logged_prompts(baseline: Run, path: Path, questions: Questions, model: Model, say: Say) -> None:
    """Refuse plain logs whose prompts are not the candidate's. The model is needed for its chat template."""
    for benchmark in questions.benchmarks:
        if baseline.benchmarks[benchmark.key].prompt_checksum:
            continue
        where, differs = f"{path}: the baseline's {benchmark.title}", None
        with suppress(ValueError, LookupError, AttributeError):  # a log in another form than the harness writes
            differs = _logged_prompt_differs(path, questions, benchmark, model)
        if differs:
            raise InputError(f"{where} was asked with other prompts. {_REMEDY}")
        if differs is None:
            say(f"{where} has the same number of examples and the same settings, but its prompts cannot be checked.")


def check_bos(baseline: Run, path: Path, model: Model) -> None:
    """Refuse a baseline whose prompts lacked the BOS token that the candidate's would have."""
    usual = str(baseline.settings.get("backend") != "local-completions").lower()
    if model.adds_bos and baseline.settings.get("add_bos_token", usual) == "false":
        raise InputError(
            f"{path}: the baseline was asked without the BOS token, which can cost a model most of its score. Make a "
            "new baseline or, to ask this model alike, add add_bos_token=False to --model_args."
        )


def decoding_of(run: Run) -> dict[str, Any]:
    """Return what `Model.decoding` was for a stored run."""
    is_forced = any("forced_sampling" in answers.departures for answers in run.benchmarks.values())
    penalty = number(run.settings.get("repeat_penalty"))
    return ({"repeat_penalty": penalty} if penalty else {}) | ({"temperature": 1} if is_forced else {})


class Extension(ModelRun):
    """Goes on from a baseline that cannot be written to. Its own folder holds only the later items."""

    def __init__(self, model_run: ModelRun, stored: Run) -> None:
        super().__init__(model_run.model, model_run.questions, model_run.folder, model_run.seed, model_run.notes)
        self._stored = stored
        self._stored_counts = {key: reach_of(answers, self.seed) for key, answers in stored.benchmarks.items()}
        self._stored_passes = {key: passes_of(answers) for key, answers in stored.benchmarks.items()}

    def has_logged(self, task: Task, position: int, ask: Ask) -> bool:
        passes = self._stored_passes[task.key]
        is_stored = position < self._stored_counts[task.key] and (passes is None or ask.repeat < passes)
        return is_stored or super().has_logged(task, position, ask)

    def stored_scores(self, task: Task) -> dict[str, float]:
        """Return by id the first score of each stored item that has one."""
        answers = self._stored.benchmarks[task.key]
        ids, rows = (answers.order.ids, answers.start_rows) if has_order(task) else (tiny_ids(task), slice(task.count))
        scores = answers.columns["scores"][rows].tolist()
        return {name: x for name, x in zip(ids, scores, strict=False) if not math.isnan(x)}

    def _later_scores(self, task: Task, asks: Sequence[Ask], filters: tuple[str, ...]) -> Array:
        items = filter(None, map(self.item, asks))
        return np.array([number(item.logged(task.full_metric, filters)) for item in items], float)

    def _later_asks(self, task: Task) -> list[Ask]:
        """Return what this folder adds to the stored answers: further items in order, and then repeats."""
        ids = self.ids(task)[: self.reach(task)]
        asks = list(map(Ask, ids[self._stored_counts[task.key] :]))
        passes = {
            repeat for name in task.full_tasks for _, repeat in self.folder.logged(self.questions.log_names[name])
        } - {0}
        return asks + [ask for repeat in sorted(passes) for name in ids if self.item(ask := Ask(name, repeat))]

    def _extended(self, answers: Answers) -> Answers:
        task, earlier = answers.definition, answers.item_count
        if not (asks := self._later_asks(task)):
            return answers
        later: dict[Column, Array] = {"scores": self._later_scores(task, asks, task.filters)}
        if task.aside_filter and len(answers.columns.get("flexible", ())) == len(answers.places):
            later["flexible"] = self._later_scores(task, asks, (task.aside_filter,))
        positions = [task.first_positions[ask.task] + ask.doc_id for ask in asks]
        faults, odd = diagnosed(
            task, {ask: self.item(ask) for ask in asks}, later["scores"], later.get("flexible"), first_count(task)
        )
        later_faults = (
            Diagnosis(code, tuple(np.compress(flags, positions).tolist())) for code, flags in faults.items()
        )
        order, stored_count = order_of(task, self.seed), len(answers.places)
        places = np.append(answers.places, order.rows[[order.positions[ask.id] for ask in asks]])
        # Among the stored rows and the later ones: each item's first answer, and then the repeats.
        new_items = stored_count + np.flatnonzero([not ask.repeat for ask in asks])
        firsts = np.append(np.arange(earlier), new_items)
        repeats = np.setdiff1d(
            np.append(np.flatnonzero(answers.places < earlier), np.arange(stored_count, len(places))), firsts
        )
        rows = np.append(firsts, repeats)
        odd_rows = dict(answers.odd_rows)
        for code, flags in odd.items():
            odd_rows[code] = np.append(odd_rows.get(code, NO_POSITIONS), stored_count + np.flatnonzero(flags))
        joined = {name: np.append(answers.columns[name], scores)[rows] for name, scores in later.items()}
        return replace(
            answers,
            columns={**answers.columns, **joined},
            seed=self.seed,
            extra_places=places[repeats],
            unplaced=0,
            odd_rows={code: np.flatnonzero(np.isin(rows, each)) for code, each in odd_rows.items()},
            question_marks=None,
            item_marks=self.folder.record.get("item_marks", {}).get(task.key),
            draws=None,
            transcripts=transcripts_at(answers.transcripts, np.where(rows < stored_count, rows, -1)),
            random_questions=(),
            diagnoses=merged([*answers.diagnoses, *later_faults]),
        )

    def run(self, keep_replies: bool = False) -> Run:
        asked = (self._stored.benchmarks[benchmark.key] for benchmark in self.questions.benchmarks)
        return self._stored.with_answers(*map(self._extended, asked))
