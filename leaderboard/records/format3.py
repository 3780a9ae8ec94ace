"""Format 3: format 2, the answers beyond the tiny items, and more faults and departures.

A run that needs none of these is still written in format 2.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from estimator import Answers, Run
from estimator.benchmarks.scores import max_missing
from estimator.deeper.order import MAX_SEED
from estimator.deeper.packing import unpack
from estimator.runs.run import deeper_entries
from leaderboard.records import format2
from leaderboard.records.format2 import MAX_BENCHMARKS, Count, StrictSchema, Word

FORMAT = 3
MAX_ITEMS = 200_000
Position = Annotated[int, Field(ge=0, le=MAX_ITEMS)]
NewCode = Literal["failed", "garbage", "swapped", "reasoning_graded"]
NewDeparture = Literal["window_spent", "token_limit"]
Departures = Annotated[list[Literal[format2.Departure, NewDeparture]], Field(max_length=20)]


class PackedScores(StrictSchema):
    encoding: Literal["bits", "float64"]
    data: Annotated[str, Field(max_length=11 * MAX_ITEMS)]
    unanswered: Annotated[list[Position], Field(max_length=MAX_ITEMS)]


class Deeper(StrictSchema):
    benchmark: Word
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)]
    items: Position
    ignored: Count
    scores: PackedScores
    flexible: PackedScores | None = None

    @model_validator(mode="after")
    def _holds_its_items(self) -> Self:
        unpack(self.model_dump())
        return self


class Fault(format2.Fault):
    code: Literal[format2.Code, NewCode]  # type: ignore[assignment]


class LeftOut(Fault, format2.LeftOut):
    pass


class Measured(format2.Measured):
    departures: Departures = Field(default_factory=list)  # type: ignore[assignment]
    diagnoses: Annotated[list[Fault], Field(max_length=20)] = Field(default_factory=list)  # type: ignore[assignment]

    def _max_unanswered(self) -> int:
        return max_missing(len(self.scores), any(fault.code == "failed" for fault in self.diagnoses))


class PublicRun(format2.PublicRun):
    format: Literal[3]  # type: ignore[assignment]
    left_out: Annotated[list[LeftOut], Field(max_length=100)] = Field(default_factory=list)  # type: ignore[assignment]
    benchmarks: Annotated[list[Measured], Field(min_length=1, max_length=MAX_BENCHMARKS)]  # type: ignore[assignment]
    deeper: Annotated[list[Deeper], Field(max_length=100)]

    @model_validator(mode="after")
    def _of_its_benchmarks(self) -> Self:
        keys = [entry.benchmark for entry in self.deeper]
        if len(set(keys)) < len(keys) or not set(keys) <= {entry.benchmark for entry in self.benchmarks}:
            raise ValueError("each of `deeper` must be of another one of `benchmarks`")
        return self

    def run(self, measured: Iterable[Answers] = ()) -> Run:
        run = super().run(measured)
        return run.with_answers(
            *(replace(run.benchmarks[entry.benchmark], deeper=unpack(entry.model_dump())) for entry in self.deeper)
        )


class StoredSubmission(PublicRun, format2.StoredSubmission):
    pass


def encode_run(run: Run) -> dict[str, Any]:
    """Return the public part of a run, in the earliest format from 2 on that holds it."""
    deeper, every = deeper_entries(run), run.benchmarks.values()
    faults = [*run.left_out.values(), *(fault for answers in every for fault in answers.diagnoses)]
    names = {*(fault.code for fault in faults), *(name for answers in every for name in answers.departures)}
    is_needed = deeper or not names.isdisjoint(get_args(Literal[NewCode, NewDeparture]))
    return format2.encode_run(run) | ({"format": FORMAT, "deeper": deeper} if is_needed else {})


def run_schema(version: int) -> type[format2.PublicRun]:
    return PublicRun if version == FORMAT else format2.PublicRun


def record_schema(version: int) -> type[format2.StoredSubmission]:
    return StoredSubmission if version == FORMAT else format2.StoredSubmission
