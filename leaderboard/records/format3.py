"""Format 3: format 2, and the answers beyond the tiny items. A run without any is still written in format 2."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from estimator import Run
from estimator.deeper.order import MAX_SEED
from estimator.deeper.packing import unpack
from estimator.runs.run import deeper_entries
from leaderboard.records import format2
from leaderboard.records.format2 import Count, StrictSchema, Word

FORMAT = 3
MAX_ITEMS = 200_000
Position = Annotated[int, Field(ge=0, le=MAX_ITEMS)]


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


class PublicRun(format2.PublicRun):
    format: Literal[3]  # type: ignore[assignment]
    deeper: Annotated[list[Deeper], Field(min_length=1, max_length=100)]

    @model_validator(mode="after")
    def _of_its_benchmarks(self) -> Self:
        keys = [entry.benchmark for entry in self.deeper]
        if len(set(keys)) < len(keys) or not set(keys) <= {entry.benchmark for entry in self.benchmarks}:
            raise ValueError("each of `deeper` must be of another one of `benchmarks`")
        return self

    def run(self) -> Run:
        run = super().run()
        return run.with_answers(
            *(replace(run.benchmarks[entry.benchmark], deeper=unpack(entry.model_dump())) for entry in self.deeper)
        )


class StoredSubmission(PublicRun, format2.StoredSubmission):
    pass


def encode_run(run: Run) -> dict[str, Any]:
    """Return the public part of a run, in the earliest format from 2 on that holds it."""
    deeper = deeper_entries(run)
    return format2.encode_run(run) | ({"format": FORMAT, "deeper": deeper} if deeper else {})


def run_schema(version: int) -> type[format2.PublicRun]:
    return PublicRun if version == FORMAT else format2.PublicRun


def record_schema(version: int) -> type[format2.StoredSubmission]:
    return StoredSubmission if version == FORMAT else format2.StoredSubmission
