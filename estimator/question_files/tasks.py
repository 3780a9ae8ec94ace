"""A question file as tasks of the harness: one, or a group with one for each category."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from lm_eval.api.task import ConfigurableTask

from estimator.answers import protocol
from estimator.benchmarks import Task
from estimator.benchmarks.items import item_id
from estimator.benchmarks.task import plain_task, task_key
from estimator.errors import InputError
from estimator.notices import counted, excerpt, first_few, one_line
from estimator.plain import checksum_of
from estimator.question_files.graders import GRADERS, Grade
from estimator.question_files.prompts import Template
from estimator.question_files.reading import Question, QuestionFile
from estimator.readers.logs.harness import QUESTION_NUMBER
from estimator.readers.logs.run_note import QuestionFileNote
from estimator.runs.identity import concealed

MAX_CATEGORIES = 200
NO_CATEGORY = "uncategorised"
# Without a chat template, a model goes on with further questions of its own.
_TEXT_GENERATION = {"max_gen_toks": protocol.DEFAULT_TOKEN_LIMIT, "until": ["\n\n", "\nQuestion:"]}


def _content(question: Question) -> list[Any]:
    """Return what makes a question the same in two files. Neither its id nor its row does."""
    return [question.text, question.earlier, question.answers, question.options, question.context]


def _by_task(file: QuestionFile, questions: Sequence[Question]) -> dict[str, list[Question]]:
    """Return the questions by harness task, in an order that sorting the file's rows does not change."""
    by_category: dict[str, list[Question]] = {}
    for question in sorted(questions, key=lambda each: checksum_of(_content(each))):
        category = unicodedata.normalize("NFKC", question.category).casefold().rstrip(".")
        by_category.setdefault(category or NO_CATEGORY, []).append(question)
    if len(by_category) > MAX_CATEGORIES:
        raise InputError(
            f"{file.path}: its {len(by_category):,} categories are past the limit of {MAX_CATEGORIES}. Join some, or "
            "give that column another heading."
        )
    name, tasks = task_key(file.name), dict[str, list[Question]]()
    for category, members in sorted(by_category.items()):
        # It becomes part of a file's name.
        words = re.sub(r"[^\w-]+", "_", category).strip("_")
        subtask = f"{name}_{words.encode()[:60].decode(errors='ignore')}"[:76]
        tasks[f"{subtask}_{len(tasks)}" if subtask in tasks else subtask] = members
    return tasks if len(tasks) > 1 else {name: next(iter(tasks.values()))}


def _checksum_of_cells(by_task: dict[str, list[Question]], columns: Sequence[str]) -> str:
    asked = (each for members in by_task.values() for each in members)
    return checksum_of(sorted(checksum_of([_content(each), *map(each.cells.get, columns)]) for each in asked))


class OwnQuestions:
    """A question file with its grader and its prompts. Making one checks all three."""

    def __init__(self, file: QuestionFile, grader: str, template: str | None) -> None:
        self.file, self.grader, self.template = file, grader, template
        filling, self.by_task = Template(template, file), _by_task(file, GRADERS[grader].keyed(file.questions))
        self._unused_columns = [name for name in file.other_headings if name not in filling.used_columns]
        self.context_checksum = _checksum_of_cells(self.by_task, filling.used_columns) if filling.used_columns else None
        """Of the further cells that the template shows. Runs that were shown other ones share no board."""
        self.prompts = {
            name: [filling.filled(each, wants_letter=grader == "choice") for each in members]
            for name, members in self.by_task.items()
        }
        digest = checksum_of({name: list(map(_content, members)) for name, members in self.by_task.items()})
        names = {
            item_id(task, at): each.name for task, members in self.by_task.items() for at, each in enumerate(members)
        }
        sizes = {name: len(members) for name, members in self.by_task.items()}
        self.task: Task = replace(
            plain_task(task_key(file.name), sizes, grader), questions_digest=digest, item_names=names
        )

    @property
    def has_messages(self) -> bool:
        return any(question.earlier for question in self.file.questions)

    @property
    def introduction(self) -> str:
        """A line on how the file was read."""
        file, unused = self.file, first_few(list(map(excerpt, self._unused_columns)), 6)
        facts = [counted(self.task.size, "question") + f" in {len(self.by_task)} categories" * (len(self.by_task) > 1)]
        facts += [f"the answers are under {excerpt(file.answer_heading)}"] if file.answer_heading else []
        facts += [f"the model does not see {unused}, unless --prompt names it"] if unused else []
        return f"{file.path}: {'; '.join(facts)}."

    @property
    def note(self) -> QuestionFileNote:
        prompts = None if self.template is None else concealed(self.prompts)
        path, digest, names = self.file.path.resolve(), self.task.questions_digest, json.dumps(self.task.item_names)
        return QuestionFileNote(self.task.full_task, str(path), str(digest), prompts, self.context_checksum, names)

    def grade(self, name: str, number: int, reply: str) -> Grade:
        return GRADERS[self.grader].grade(reply, self.by_task[name][number])

    def example(self, name: str, number: int, reply: str) -> str:
        """Return a few lines on how one reply was graded."""
        question, (is_right, taken) = self.by_task[name][number], self.grade(name, number, reply)
        lines = {
            "question": question.text or self.prompts[name][number],
            "reply": reply if len(reply) <= 300 else f"{reply[:140]} … {reply[-140:]}",
            "taken": taken,
            "answer": " or ".join(question.answers),
        }
        shown = (f"    {part:<9} {one_line(text, 300)}" for part, text in lines.items() if text is not None)
        return "\n".join([f"  {'Right' if is_right else 'Wrong'}: {question.name}", *shown])

    def harness_tasks(self, is_chat: bool) -> dict[str, Any]:
        return {name: _HarnessTask(self, name, is_chat) for name in self.by_task}


class _Documents(list[dict[str, Any]]):
    """All that the harness needs of a dataset."""

    @property
    def features(self) -> dict[str, Any]:
        return self[0]


class _HarnessTask(ConfigurableTask):  # type: ignore[misc]
    """No text of the user's goes into its configuration, where the harness would take it for a template."""

    def __init__(self, own: OwnQuestions, name: str, is_chat: bool) -> None:
        self._own, self._name = own, name
        generation = protocol.CHAT_GENERATION if is_chat else _TEXT_GENERATION
        super().__init__(
            config={
                "task": name,
                "test_split": "test",
                "output_type": "generate_until",
                "num_fewshot": 0,
                "generation_kwargs": {**generation, "do_sample": False, "temperature": 0.0},
                "process_results": own.grader,
                "metric_list": [{"metric": own.grader, "aggregation": "mean", "higher_is_better": True}],
                "metadata": {"version": 1},
            }
        )

    def download(self, *_: Any, **__: Any) -> None:
        docs = [
            {
                QUESTION_NUMBER: at,
                "question": each.text,
                "options": list(each.options),
                "answer": " or ".join(each.answers),
            }
            for at, each in enumerate(self._own.by_task[self._name])
        ]
        self.dataset = {"test": _Documents(docs)}

    def doc_to_text(self, doc: dict[str, Any], *_: Any) -> str:
        return self._own.prompts[self._name][doc[QUESTION_NUMBER]]

    def doc_to_target(self, doc: dict[str, Any], *_: Any) -> str:
        return str(doc["answer"])

    def fewshot_context(
        self, doc: dict[str, Any], system_instruction: str | None, chat_template: Callable[..., Any] | None, **_: Any
    ) -> Any:
        """Return the prompt. A system instruction takes the place of the question's own system message."""
        text, earlier = self.doc_to_text(doc), self._own.by_task[self._name][doc[QUESTION_NUMBER]].earlier
        if not chat_template:
            text = f"Question: {text}\nAnswer:" if self._own.template is None else text
            return "\n\n".join(filter(None, [system_instruction, text]))
        if system_instruction:
            others = (message for message in earlier if message["role"] != "system")
            earlier = ({"role": "system", "content": system_instruction}, *others)
        return chat_template([*earlier, {"role": "user", "content": text}], add_generation_prompt=True)

    def process_results(self, doc: dict[str, Any], results: Sequence[str | None]) -> dict[str, float]:
        return {self._own.grader: float(self._own.grade(self._name, doc[QUESTION_NUMBER], results[0] or "").is_right)}
