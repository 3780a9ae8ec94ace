"""The fields of a record. Nothing else can leave an upload, and the dataset's columns derive from them.

Each format only adds fields to the one before, so this schema checks all of them.
"""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, model_validator

from estimator.answers.diagnosis import Code
from estimator.answers.protocol import DEPARTURES, Evidence
from estimator.benchmarks.scores import max_missing
from estimator.deeper.order import MAX_SEED, MAX_SIZE
from estimator.errors import InputError
from estimator.runs.concealing import PUBLIC_ID
from leaderboard.common.settings import ACCOUNT

FORMAT = 4
MAX_TINY_ITEMS = 20_000
MAX_TASKS, MAX_SUBTASKS = 500, 2_000
MAX_NOTE = 500


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it must be one line of printable characters")
    return text


def _departure(name: str) -> str:
    if name not in DEPARTURES:
        raise ValueError(f"it must be one of {', '.join(DEPARTURES)}")
    return name


Name = Annotated[str, Field(min_length=1, max_length=120), AfterValidator(_printable)]
Note = Annotated[str, Field(min_length=1, max_length=MAX_NOTE), AfterValidator(_printable)]
Word = Annotated[str, Field(max_length=120, pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+/-]*$")]
Key = Annotated[str, Field(max_length=120, pattern=r"^\w[\w.+/-]*$")]
Count = Annotated[int, Field(ge=0, le=10**15)]
Size = Annotated[int, Field(ge=0, le=MAX_SIZE)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Scores = Annotated[list[Fraction | None], Field(max_length=MAX_TINY_ITEMS)]
Positions = Annotated[list[Annotated[int, Field(ge=0, le=2**32)]], Field(max_length=MAX_SIZE + MAX_TINY_ITEMS)]
Base64 = Annotated[str, Field(max_length=11 * MAX_SIZE)]


class StrictSchema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Setting(StrictSchema):
    name: Word
    value: Name


class Fault(StrictSchema):
    code: Code
    count: Count
    positions: Positions


class LeftOut(Fault):
    benchmark: Key


class OddRows(StrictSchema):
    code: Code
    places: Base64


class Measured(StrictSchema):
    benchmark: Key
    digest: Word | None = None
    metric: Name | None = None
    evidence: Evidence
    sampled: bool | None = None
    repeats: Annotated[float, Field(ge=1, le=MAX_SIZE)] = 1
    shots: Count | None = None
    chat_template: bool | None = None
    other_prompt: bool = False
    departures: Annotated[list[Annotated[str, AfterValidator(_departure)]], Field(max_length=20)] = Field([])
    diagnoses: Annotated[list[Fault], Field(max_length=20)] = Field([])
    odd_rows: Annotated[list[OddRows], Field(max_length=20)] = Field([])
    full: Fraction | None = None
    full_source: Literal["logs", "typed"] | None = None
    harness_score: Fraction | None = None
    scores: Scores
    logged: Scores | None = None
    flexible: Scores | None = None
    zero_shot_items: Positions | None = None
    setup: Annotated[list[Setting], Field(max_length=20)] = Field([])

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        count = len(self.scores)
        spare = max_missing(count, any(fault.code == "failed" for fault in self.diagnoses))
        if any(
            len(each) != count or each.count(None) > spare for each in (self.scores, self.flexible) if each is not None
        ):
            raise ValueError("`scores` and `flexible` must be equally long, and at most a tenth null")
        if (self.logged is not None and len(self.logged) != count) or max(self.zero_shot_items or [-1]) >= count:
            raise ValueError("`logged` and `zero_shot_items` must fit `scores`")
        if (self.full is None) != (self.full_source is None):
            raise ValueError("`full` and `full_source` come together")
        return self


class PackedScores(StrictSchema):
    encoding: Literal["bits", "float64"]
    data: Base64
    unanswered: Positions


class ExtraRows(StrictSchema):
    places: Base64
    scores: PackedScores
    flexible: PackedScores | None = None


class Subtask(StrictSchema):
    name: Name
    size: Size
    chance: Fraction = 0.0


class Deeper(StrictSchema):
    benchmark: Key
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)]
    items: Size
    ignored: Count
    scores: PackedScores
    flexible: PackedScores | None = None
    extra: ExtraRows | None = None
    task: Name | None = None
    size: Size | None = None
    metric: Name | None = None
    filter: Name | None = None
    chance: Fraction | None = None
    subtasks: Annotated[list[Subtask], Field(max_length=MAX_SUBTASKS)] | None = None
    mean_of_subtasks: bool | None = None
    question_marks: Base64 | None = None
    questions_digest: Word | None = None
    ids: Annotated[list[Annotated[str, Field(pattern=PUBLIC_ID)]], Field(max_length=MAX_SIZE)] | None = None
    first_items: bool | None = None


class RunFacts(StrictSchema):
    """A run without its `benchmarks`."""

    format: Annotated[int, Field(ge=1, le=FORMAT)]
    model: Name | None = None
    label: Name | None = None
    step: Count | None = None
    note: Note | None = None
    revision: Word | None = None
    precision: Word | None = None
    parameters: Count | None = None
    harness_version: Word | None = None
    settings: Annotated[list[Setting], Field(max_length=100)] = Field(default_factory=list)
    left_out: Annotated[list[LeftOut], Field(max_length=MAX_TASKS)] = Field(default_factory=list)
    deeper: Annotated[list[Deeper], Field(max_length=MAX_TASKS)] = Field(default_factory=list)


class PublicRun(RunFacts):
    benchmarks: Annotated[list[Measured], Field(min_length=1, max_length=MAX_TASKS)]


class RecordFacts(StrictSchema):
    id: Word
    created: AwareDatetime
    account: Annotated[str, Field(pattern=ACCOUNT)] | None = None


class SubmissionFacts(RunFacts, RecordFacts):
    kind: Literal["submission"]
    attempt: Count = 0
    author: Name | None = None
    replaces: Word | None = None


class StoredSubmission(SubmissionFacts, PublicRun):
    pass


class StoredWithdrawal(RecordFacts):
    format: Literal[1]
    kind: Literal["withdrawal"]
    submission: Word


Schema = TypeVar("Schema", bound=StrictSchema)


def checked(schema: type[Schema], content: Any, where: str) -> Schema:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        field = ".".join(map(str, first["loc"]))[:80] or "the record"
        raise InputError(
            f"{where}: `{field}`: {first['msg']}. docs/reference/records.md describes the format."
        ) from None
