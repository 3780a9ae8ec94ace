"""Format 2, as a schema. Nothing but these fields can leave an upload, and the dataset's columns derive from them."""

import hashlib
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
import orjson
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, model_validator

from estimator.benchmarks.builtin import title_of
from estimator.errors import InputError
from estimator.parameters.curves import Array
from estimator.runs import Answers, Details, Run
from estimator.runs.diagnosis import Diagnosis

FORMAT = 2
MAX_ITEMS = 20_000
MAX_BENCHMARKS = 100
MAX_NOTE = 500


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must be one line of printable characters")
    return text


Name = Annotated[str, Field(min_length=1, max_length=120), AfterValidator(_printable)]
Note = Annotated[str, Field(min_length=1, max_length=MAX_NOTE), AfterValidator(_printable)]
Word = Annotated[str, Field(max_length=120, pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+/-]*$")]
Count = Annotated[int, Field(ge=0, le=10**15)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Scores = Annotated[list[Fraction | None], Field(min_length=1, max_length=MAX_ITEMS)]
Positions = Annotated[list[Annotated[int, Field(ge=0, lt=MAX_ITEMS)]], Field(max_length=MAX_ITEMS)]
Code = Literal["nan", "ties", "one_option", "empty", "cut_off", "format", "identical"]
Departure = Literal["chat_endpoint", "system_prompt", "edited_prompt", "renamed_task", "sampling", "short_window"]


class StrictSchema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Setting(StrictSchema):
    name: Word
    value: Name


class Fault(StrictSchema):
    code: Code
    count: Count
    positions: Positions

    def diagnosis(self) -> Diagnosis:
        return Diagnosis(self.code, tuple(self.positions))


class LeftOut(Fault):
    benchmark: Word


def _array(scores: list[float | None] | None) -> Array | None:
    return None if scores is None else np.array(scores, dtype=float)


class Measured(StrictSchema):
    benchmark: Word
    digest: Word
    metric: Word | None = None
    evidence: Literal["logs", "logs-without-text", "vector"]
    shots: Count | None = None
    chat_template: bool | None = None
    other_prompt: bool = False
    departures: Annotated[list[Departure], Field(max_length=20)] = Field(default_factory=list)
    diagnoses: Annotated[list[Fault], Field(max_length=20)] = Field(default_factory=list)
    full: Fraction | None = None
    full_source: Literal["logs", "typed"] | None = None
    harness_score: Fraction | None = None
    scores: Scores
    logged: Scores | None = None
    flexible: Scores | None = None
    zero_shot_items: Positions | None = None

    def _max_unanswered(self) -> int:
        return len(self.scores) // 10

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        count = len(self.scores)
        if any(
            len(scores) != count or scores.count(None) > self._max_unanswered()
            for scores in (self.scores, self.flexible)
            if scores
        ):
            raise ValueError("`scores` and `flexible` must be equally long, and at most a tenth null")
        if len(self.logged or self.scores) != count or max(self.zero_shot_items or [0]) >= count:
            raise ValueError("`logged` and `zero_shot_items` must fit `scores`")
        if (self.full is None) != (self.full_source is None):
            raise ValueError("`full` and `full_source` come together")
        return self

    def answers(self) -> Answers:
        converted: dict[str, Any] = {
            **{name: _array(getattr(self, name)) for name in ("scores", "logged", "flexible")},
            "departures": tuple(self.departures),
            "diagnoses": tuple(fault.diagnosis() for fault in self.diagnoses),
            "zero_shot_items": None if self.zero_shot_items is None else tuple(self.zero_shot_items),
        }
        return Answers(**vars(self) | converted)


class PublicRun(StrictSchema):
    format: Literal[2]
    model: Name | None = None
    label: Name | None = None
    step: Count | None = None
    note: Note | None = None
    revision: Word | None = None
    precision: Word | None = None
    parameters: Count | None = None
    harness_version: Word | None = None
    settings: Annotated[list[Setting], Field(max_length=100)] = Field(default_factory=list)
    left_out: Annotated[list[LeftOut], Field(max_length=100)] = Field(default_factory=list)
    benchmarks: Annotated[list[Measured], Field(min_length=1, max_length=MAX_BENCHMARKS)]

    @model_validator(mode="after")
    def _each_once(self) -> Self:
        if len({entry.benchmark for entry in self.benchmarks}) < len(self.benchmarks):
            raise ValueError("each benchmark may be there once")
        return self

    def run(self, measured: Iterable[Answers] = ()) -> Run:
        """Return the run. `measured` are its benchmarks' answers, if they have been made already."""
        left_out = {entry.benchmark: entry.diagnosis() for entry in self.left_out}
        return Run(
            self.model,
            {answers.benchmark: answers for answers in measured or (entry.answers() for entry in self.benchmarks)},
            Details(self.revision, self.precision, self.parameters, self.harness_version),
            tuple(cause.leaving_out(title_of(key)) for key, cause in left_out.items()),
            self.label,
            self.step,
            {setting.name: setting.value for setting in self.settings},
            self.note,
            left_out,
        )


class StoredSubmission(PublicRun):
    kind: Literal["submission"]
    id: Word
    created: AwareDatetime
    account: Word | None = None
    attempt: Count = 0
    author: Name | None = None
    replaces: Word | None = None


Schema = TypeVar("Schema", bound=StrictSchema)


def checked(schema: type[Schema], content: Any, where: str) -> Schema:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        field = ".".join(map(str, first["loc"]))[:80] or "the record"
        raise InputError(f"{where}: `{field}`: {first['msg']}. docs/hosting.md describes the format.") from None


def encode_run(run: Run) -> dict[str, Any]:
    return {"format": FORMAT, **run.facts(), "benchmarks": [answers.to_dict() for answers in run.benchmarks.values()]}


def content_id(stored: StoredSubmission) -> str:
    """Hash the checked values into an id, so that a number's spelling does not matter.

    The time is left out, for retries.
    """
    return id_of(stored.model_dump(exclude={"id", "created"}))


def id_of(content: dict[str, Any]) -> str:
    """Hash every field of a submission but its id and time. Its scores are floats, in lists or in arrays."""
    text = orjson.dumps(content, option=orjson.OPT_SORT_KEYS | orjson.OPT_SERIALIZE_NUMPY)
    return hashlib.sha256(text).hexdigest()[:24]
