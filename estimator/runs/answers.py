"""What a run measured on one benchmark."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from estimator.benchmarks import AnyCalibration, Benchmark, builtin_suites, get_benchmark
from estimator.benchmarks.calibration import calibrated
from estimator.benchmarks.scores import checked_scores, plain_scores
from estimator.deeper.answers import DeeperAnswers, is_sample, not_random
from estimator.deeper.order import has_order, order_of
from estimator.deeper.packing import pack, pack_marks
from estimator.deeper.score import deep_estimate
from estimator.errors import InputError
from estimator.notices import Notice
from estimator.official import OfficialCalibration
from estimator.parameters.curves import Array, has_fractions
from estimator.plain import transient
from estimator.runs.diagnosis import FORMAT_ADVICE, OTHER_FORMAT_ADVICE, Diagnosis
from estimator.runs.graded import GradedReply
from estimator.runs.invocation import Invocation
from estimator.runs.observations import Likelihoods
from estimator.runs.protocol import DEPARTURES, PROMPT_CHANGES
from estimator.scoring.estimates import DeepEstimate, Estimate, Interval, estimate_checked

Evidence = Literal["logs", "logs-without-text", "vector"]
Protocol = Literal["standard", "non-standard", "unknown"]


def _short(scores: Array | None) -> list[float | None] | None:
    return None if scores is None else [int(x) if x == 0 or x == 1 else x for x in plain_scores(scores)]


@dataclass(frozen=True, eq=False)
class Answers:
    """One benchmark's item scores in canonical order, NaN for unanswered, and how they were made."""

    benchmark: str
    scores: Array = field(repr=False)
    evidence: Evidence = "vector"
    full: float | None = None
    """The true score on the whole benchmark."""
    full_source: Literal["logs", "typed"] | None = None
    flexible: Array | None = field(default=None, repr=False)
    """The scores under a filter that is shown but not ranked: GSM8K's `flexible-extract`."""
    shots: int | None = None
    chat_template: bool | None = None
    other_prompt: bool = False
    """Whether a system instruction or a variant of the task changed the prompt."""
    harness_score: float | None = None
    zero_shot_items: tuple[int, ...] | None = None
    """HellaSwag's positions with `split_type` zeroshot, where the log says."""
    questions: dict[int, str] = transient(default_factory=dict)
    """Text from the user's own log, by position. It is never stored."""
    digest: str | None = None
    """Of the benchmark's items and metric. None stands for the built-in benchmark of this name."""
    metric: str | None = None
    """What `scores` hold; unknown for a vector."""
    logged: Array | None = field(default=None, repr=False)
    """The harness's own item scores, where `scores` differ from them."""
    departures: tuple[str, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    options: dict[int, tuple[str, ...]] = transient(default_factory=dict)
    likelihoods: Likelihoods | None = transient(default=None)
    source: Benchmark | None = transient(default=None)
    reply_marks: dict[int, int] = transient(default_factory=dict)
    """By position, a checksum of the generated reply. It is never stored."""
    invocation: Invocation | None = transient(default=None)
    deeper: DeeperAnswers | None = transient(default=None, kw_only=True)
    """The scores on the start of the order, if the run went on past the tiny items. `deeper_to_dict` writes them."""
    replies: dict[int, GradedReply] = transient(default_factory=dict, kw_only=True)
    """By position, the generated reply and what the grader took from it. They are never stored."""
    prompt_checksum: str | None = transient(default=None, kw_only=True)
    """From `tinyboard run`: equal for runs that give each item the same prompt. A board does not store it."""

    @classmethod
    def of(cls, benchmark: Benchmark, scores: Array, **facts: Any) -> "Answers":
        """Return answers that are tied to `benchmark`. `facts` are any other fields."""
        return cls(benchmark.key, scores, digest=benchmark.digest, source=benchmark, **facts)

    def bound_to(self, benchmark: Benchmark) -> "Answers":
        """Return a copy tied to `benchmark`."""
        return copy_with(self, {"source": benchmark})

    @property
    def definition(self) -> Benchmark:
        """The benchmark that the scores are on."""
        if self.source or not self.digest:
            return self.source or get_benchmark(self.benchmark)
        for suite in builtin_suites():
            if suite.holds(self.benchmark, self.digest):
                return suite.benchmarks[self.benchmark]
        raise InputError(f"The scores of {self.benchmark} are of a benchmark that is not built in. Give its file.")

    @property
    def benchmark_digest(self) -> str:
        """The digest of the benchmark that the scores are on, also where `digest` is None."""
        return self.digest or self.definition.digest

    @property
    def deviations(self) -> list[str]:
        """The ways in which the run differs from the standard protocol, in words."""
        facts, departures = self.definition, self.departures
        is_endpoint = "chat_endpoint" in departures
        checks = {
            f"{self.shots} shots instead of {facts.shots}": None not in (self.shots, facts.shots)
            and self.shots != facts.shots,
            "a chat template": self.chat_template and facts.chat is False and not is_endpoint,
            "no chat template": self.chat_template is False and facts.chat,
            "a changed prompt": self.other_prompt and not any(name in departures for name in PROMPT_CHANGES),
        }
        named = [name for name in departures if name != "chat_endpoint" or facts.chat is False]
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

    def _metric_warnings(self) -> list[Notice]:
        facts = self.definition
        if not facts.rescored or self.metric == facts.full_metric:
            return []
        if self.metric is None:
            message = (
                f"The scores are taken to be {facts.full_metric}: right if the true option has the higher "
                f"log-likelihood. The task {facts.task} logs {facts.metric}, which is another metric; from its logs "
                f"tinyboard derives {facts.full_metric} itself."
            )
            return [Notice("expected_metric", message)]
        message = (
            f"The scores are {self.metric}, but the full benchmark is scored by {facts.full_metric}, so the estimate "
            "may be several points off. They cannot be corrected without the log-likelihoods: score the whole log, "
            "and withdraw any row that has this note before submitting again."
        )
        return [Notice("metric", message)]

    @property
    def warnings(self) -> list[Notice]:
        warnings = [diagnosis.notice for diagnosis in self.diagnoses]
        if deviations := self.deviations:
            message = f"Run with {' and '.join(deviations)}, so it is not comparable with standard runs."
            warnings.append(Notice("protocol", message))
        if self.looks_like_mc1:
            message = (
                "Every score is 0 or 1, as under mc1, so this estimates mc1. The board's metric is mc2, which is "
                f"higher: use the task {self.definition.task}."
            )
            warnings.append(Notice("mc1", message))
        if self.evidence == "logs-without-text" and self.definition.items:
            message = "The items were not found by their text, so their order rests on doc_id, which cannot be checked."
            warnings.append(Notice("doc_id", message))
        return warnings + self._metric_warnings()

    def scores_under(self, calibration: AnyCalibration | None) -> Array:
        """Return the scores that the calibration expects. The authors' expects the metric that the tiny task logs."""
        if not isinstance(calibration, OfficialCalibration) or self.logged is None:
            return self.scores
        return self.logged + 0 * self.scores  # unanswered items stay so

    def estimate(self, calibration: AnyCalibration | None = None) -> Estimate:
        """Estimate the full score, with the warnings about how these answers were made.

        A task without tiny items has only its deeper estimate, which then stands for the tiny one too.
        """
        if self.deeper and not self.definition.items:
            return _without_tiny_items(self, self.deeper)
        result = estimate_of(self, self.scores_under(calibration), calibration, self.evidence == "logs")
        warnings = _with_format_advice(self, result)
        if isinstance(calibration, OfficialCalibration):
            warnings = [warning for warning in warnings if not warning.code.endswith("metric")]
        warnings += [warning for warning in result.warnings if not is_explained(warning.code, self)]
        return with_deep(replace(result, warnings=tuple(warnings)), self)

    def to_dict(self) -> dict[str, Any]:
        """Return as JSON values all of it that may leave an upload."""
        return {
            "benchmark": self.benchmark,
            "digest": self.benchmark_digest,
            "metric": self.metric,
            "evidence": self.evidence,
            "shots": self.shots,
            "chat_template": self.chat_template,
            "other_prompt": self.other_prompt,
            "departures": list(self.departures),
            "diagnoses": [diagnosis.to_dict() for diagnosis in self.diagnoses],
            "full": self.full,
            "full_source": self.full_source,
            "harness_score": self.harness_score,
            "scores": _short(self.scores),
            "logged": _short(self.logged),
            "flexible": _short(self.flexible),
            "zero_shot_items": None if self.zero_shot_items is None else list(self.zero_shot_items),
        }


def copy_with(answers: Answers, changes: Mapping[str, Any]) -> Answers:
    """Return a copy with other values in some fields. `replace` is too slow to do this for every row of a board."""
    changed = object.__new__(Answers)
    object.__setattr__(changed, "__dict__", {**vars(answers), **changes})
    return changed


def is_on_benchmark(answers: Answers, benchmark: Benchmark) -> bool:
    """Return whether the answers are to this benchmark's items, under its metric."""
    return answers.benchmark_digest == benchmark.digest and len(answers.scores) == benchmark.count


def conditions_of(answers: Answers) -> Hashable:
    """Return all that decides the protocol and the codes of `warnings`, apart from the benchmark and the scores."""
    codes = tuple(diagnosis.code for diagnosis in answers.diagnoses) if answers.diagnoses else ()
    prompting = answers.shots, answers.chat_template, answers.other_prompt, answers.departures
    return answers.evidence, answers.metric, prompting, codes


def checked_for(answers: Answers, scores: Array, where: str) -> Array:
    """Check item scores that belong to these answers. Failed requests may have left many of them unanswered."""
    requests_failed = any(diagnosis.code == "failed" for diagnosis in answers.diagnoses)
    return checked_scores(scores, where, answers.definition.count, requests_failed)


def estimate_of(answers: Answers, scores: Array, calibration: AnyCalibration | None, order_known: bool) -> Estimate:
    """Estimate from item scores that belong to these answers, without the warnings about how they were made."""
    benchmark = calibrated(answers.definition, calibration)
    return estimate_checked(checked_for(answers, scores, benchmark.title), benchmark, order_known)


def is_explained(code: str, answers: Answers) -> bool:
    """Return whether a warning is the vague `unusual`, in a run for which a cause is named."""
    return code == "unusual" and bool(answers.diagnoses or "window_spent" in answers.departures)


def _with_format_advice(answers: Answers, tiny: Estimate | None) -> list[Notice]:
    """Return the warnings, adding to `format` what the missed answers are worth and what the filter wants."""
    missed = next((diagnosis for diagnosis in answers.diagnoses if diagnosis.code == "format"), None)
    if not missed:
        return answers.warnings
    sentences = [missed.notice.message]
    if tiny and missed.positions:
        credited = np.where(np.isin(np.arange(len(tiny.scores)), missed.positions), 1.0, tiny.scores)
        value = tiny.definition.score(credited[None]).values["value"][0]
        sentences.append(f"With them the estimate would be {100 * value:.1f} instead of {100 * tiny.value:.1f}.")
    sentences.append(FORMAT_ADVICE.get(next(iter(answers.definition.filters), ""), OTHER_FORMAT_ADVICE))
    advised = Notice("format", " ".join(sentences))
    return [advised if warning.code == "format" else warning for warning in answers.warnings]


def deep_beside(tiny: Interval, answers: Answers) -> tuple[DeepEstimate | None, list[Notice]]:
    """Return the deeper estimate of answers that have a tiny one, and its warnings. It is None without random items."""
    benchmark, deeper = answers.definition, answers.deeper
    if deeper and has_order(benchmark):
        order = order_of(benchmark, deeper.seed)
        if len(deeper.scores) <= len(order) and is_sample(deeper, order):
            deep = deep_estimate(deeper, order, tiny)
            return deep, list(deep.warnings)
    if answers.full_source == "logs" and answers.full is not None:  # formats 1 and 2 kept only a whole log's score
        return DeepEstimate(answers.full, 0.0, items=benchmark.size, size=benchmark.size, seed=0, warnings=()), []
    return None, not_random(deeper) if deeper else []


def with_deep(tiny: Estimate, answers: Answers) -> Estimate:
    """Return the tiny estimate with the deeper one beside it, and with the warnings of both."""
    deep, warnings = deep_beside(tiny, answers)
    return replace(tiny, deep=deep, warnings=(*tiny.warnings, *warnings))


def _without_tiny_items(answers: Answers, deeper: DeeperAnswers) -> Estimate:
    task = answers.definition
    deep = deep_estimate(deeper, order_of(task, deeper.seed), None)
    return Estimate(
        deep.value,
        deep.margin,
        shift=deep.shift,
        benchmark=task.key,
        raw=float(np.nanmean(deeper.scores)),
        irt=np.nan,
        pirt=np.nan,
        gpirt=np.nan,
        calibration=task.calibration_name,
        warnings=(*_with_format_advice(answers, None), *deep.warnings),
        interleave=None,
        scores=answers.scores,
        source=task,
        deep=deep,
    )


def deeper_to_dict(answers: Answers) -> dict[str, Any] | None:
    """Return the deeper answers as JSON values. A task without tiny items also gets what identifies its questions."""
    if answers.deeper is None:
        return None
    packed = {"benchmark": answers.benchmark, **pack(answers.deeper)}
    if len(answers.scores):
        return packed
    task = answers.definition
    facts = {"task": task.full_task, "size": task.size, "metric": task.metric, "filter": next(iter(task.filters), None)}
    return packed | facts | {"question_marks": pack_marks(answers.deeper)}
