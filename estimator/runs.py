"""A run: one model's item scores on up to six benchmarks, and what is known of how they were made."""

from dataclasses import dataclass, field, replace
from typing import Literal

from estimator import personfit
from estimator.benchmarks import BENCHMARKS
from estimator.calibration import AnyCalibration
from estimator.curves import Array
from estimator.estimates import Estimate, estimate
from estimator.notices import Notice
from estimator.scores import has_fractions

Evidence = Literal["logs", "logs-without-text", "vector"]
Protocol = Literal["standard", "non-standard", "unknown"]


@dataclass(frozen=True)
class Details:
    revision: str | None = None
    precision: str | None = None
    parameters: int | None = None
    harness_version: str | None = None


@dataclass(frozen=True, eq=False)
class Answers:
    """What was measured on one benchmark."""

    benchmark: str
    scores: Array = field(repr=False)
    evidence: Evidence = "vector"
    full: float | None = None
    """The true score on the whole benchmark."""
    full_source: Literal["logs", "typed"] | None = None
    flexible: Array | None = field(default=None, repr=False)
    """GSM8K's scores under the filter `flexible-extract`, which is shown but not ranked."""
    shots: int | None = None
    chat_template: bool | None = None
    other_prompt: bool = False
    """Whether a system instruction or a variant of the task changed the prompt."""
    harness_score: float | None = None
    zero_shot_items: tuple[int, ...] | None = None
    """HellaSwag's positions with `split_type` zeroshot, where the log says."""
    questions: dict[int, str] = field(default_factory=dict, repr=False)
    """Text from the user's own log, by position. It is never stored."""

    @property
    def deviations(self) -> list[str]:
        facts = BENCHMARKS[self.benchmark]
        found = {
            f"{self.shots} shots instead of {facts.shots}": self.shots not in (None, facts.shots),
            "a chat template": self.chat_template,
            "a changed prompt": self.other_prompt,
        }
        return [deviation for deviation, applies in found.items() if applies]

    @property
    def looks_like_mc1(self) -> bool:
        return BENCHMARKS[self.benchmark].fractional and not has_fractions(self.scores)

    @property
    def protocol(self) -> Protocol:
        if self.deviations or self.looks_like_mc1:
            return "non-standard"
        return "unknown" if self.shots is None else "standard"

    @property
    def warnings(self) -> list[Notice]:
        warnings = []
        if deviations := self.deviations:
            message = f"Run with {' and '.join(deviations)}, so it is not comparable with standard runs."
            warnings.append(Notice("protocol", message))
        if self.looks_like_mc1:
            message = (
                "Every score is 0 or 1, as under mc1, so this estimates mc1. The board's metric is mc2, which is "
                "higher: use the task tinyTruthfulQA."
            )
            warnings.append(Notice("mc1", message))
        if self.evidence == "logs-without-text":
            message = "The log has no question text, so its order rests on doc_id, which could not be checked."
            warnings.append(Notice("doc_id", message))
        return warnings

    def estimate(self, calibration: AnyCalibration | None = None) -> Estimate:
        result = estimate(self.scores, self.benchmark, calibration, order_known=self.evidence == "logs")
        return replace(result, warnings=(*self.warnings, *result.warnings))


@dataclass(frozen=True, eq=False)
class Run:
    model: str | None
    benchmarks: dict[str, Answers]
    details: Details = field(default_factory=Details)
    warnings: tuple[Notice, ...] = ()
    """About the upload: files passed over, runs replaced. They name files, so they are never stored."""

    def estimates(self, calibration: AnyCalibration | None = None) -> dict[str, Estimate]:
        return {key: self.benchmarks[key].estimate(calibration) for key in BENCHMARKS if key in self.benchmarks}

    def with_answers(self, *changed: Answers) -> "Run":
        return replace(self, benchmarks=self.benchmarks | {answers.benchmark: answers for answers in changed})

    def undo_interleave(self, processes: int, benchmarks: list[str] | None = None) -> "Run":
        """Reorder the scores of `benchmarks`, by default all. Logs with text are in order already and stay so."""
        return self.with_answers(
            *(
                replace(answers, scores=personfit.undo_interleave(answers.scores, processes), flexible=None)
                for key, answers in self.benchmarks.items()
                if answers.evidence != "logs" and key in (benchmarks or BENCHMARKS)
            )
        )
