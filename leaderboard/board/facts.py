"""The columns of the board that no estimator changes: who submitted what, how it was run, and its warnings."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
import orjson
import pandas as pd

from estimator import Answers, DeepEstimate, Suite
from estimator.answers.protocol import Evidence
from estimator.benchmarks import builtin_suites
from estimator.parameters.curves import Array
from estimator.scoring.assessment import Assessment
from leaderboard.board.plausibility import is_plausible
from leaderboard.board.published import full_scores, original_scores, published_under, score_limits
from leaderboard.common.display import DOUBTS, outweighed_codes
from leaderboard.records import Submission
from leaderboard.records.tags import shows_questions

# From best to worst. A row shows the worst among its benchmarks.
EVIDENCE_LEVELS = get_args(Evidence)
PROTOCOL_LEVELS = ("standard", "unknown", "non-standard")
# Warnings that cost a run its rank: it is incomplete, or its replies are no answers to its questions.
UNRANKED = frozenset({"missing", "garbage", "swapped"})
# No benchmark's key has a space, so no other column has one of these names.
DEEP_FIGURES = "deep figures"
"""A row's deeper estimates by benchmark, as JSON."""
PLAUSIBLE_SIZE = "plausible size"
"""The number of parameters, or NaN where it cannot be right."""
IS_FLAGGED = "is flagged"
"""Whether a warning or its protocol casts doubt on the row."""
OUTWEIGHED = "outweighed warnings"
"""Those of a row's warnings that doubt only its estimates from the tiny items, and not its scores on all items."""
UNCHECKED = "unchecked"
"""The warning of a row that does not show its questions, which may then be others than its board's."""
OUTLYING = "outlying"
"""The warning of a score far above every well-known model's."""
PROMPT_HASHES = "prompt hashes"
"""Of a template and a system instruction, by which one model's rows differ."""
ORIGINAL = "original"
"""The source of a full score that is not the row's own, but that of the model which it was made from."""
_TEXTS = (
    *("id", "model", "label", "note", "source", "account", "author", "created", "evidence", "protocol"),
    *("revision", "precision", "harness_version", "warnings", "words", DEEP_FIGURES, PROMPT_HASHES, OUTWEIGHED),
)
_NUMBERS = ("parameters", PLAUSIBLE_SIZE, "step", "time", "repeats")


def fact_types(suite: Suite) -> dict[str, Any]:
    texts, numbers = (f"{key}_source" for key in suite.benchmarks), (f"{key}_full" for key in suite.benchmarks)
    text = pd.StringDtype(na_value=np.nan)  # before pandas 3, "str" turns None into a word
    types = dict.fromkeys((*_TEXTS, *texts), text) | dict.fromkeys((*_NUMBERS, *numbers), float)
    return types | {"ranked": bool, IS_FLAGGED: bool}


def own_task_codes(answers: Answers) -> list[str]:
    """Return what a board adds to the warnings of a task without tiny items."""
    return ["missing"] * (not answers.is_mostly_answered) + [UNCHECKED] * (not shows_questions(answers))


class Findings:
    """What scoring finds in many runs, besides their figures. Each list and array has an entry for each run."""

    def __init__(self, runs: int) -> None:
        self.benchmark_counts, self.evidence, self.protocol = np.zeros((3, runs), dtype=int)
        self.has_full_score = np.zeros(runs, dtype=bool)
        self.repeats = np.full(runs, np.nan)
        """Each run's most repeats on a sampled benchmark; NaN if those have just one answer to each tiny item."""
        self.warnings: list[list[str]] = [[] for _ in range(runs)]
        """Each as `benchmark:code`."""
        self.outweighed: dict[int, list[str]] = {}
        """By run, those of its warnings that its further items outweigh."""
        self.deep: list[dict[str, DeepEstimate]] = [{} for _ in range(runs)]

    def add(self, key: str, answers: Mapping[int, Answers], assessed: Assessment) -> None:
        """Note the findings on one benchmark, for the runs that have these answers."""
        rows = list(answers)
        self.benchmark_counts[rows] += 1
        self.has_full_score[rows] |= np.array([each.full is not None for each in answers.values()])
        np.maximum.at(self.evidence, rows, [EVIDENCE_LEVELS.index(each.evidence) for each in answers.values()])
        np.maximum.at(self.protocol, rows, list(map(PROTOCOL_LEVELS.index, assessed.protocols)))
        for at, (row, each) in enumerate(answers.items()):
            if each.sampled and (at in assessed.deep or len(each.extra_places)):
                self.repeats[row] = np.fmax(self.repeats[row], each.repeats)
        for row, codes in zip(rows, assessed.codes, strict=True):
            if codes:
                self.warnings[row] += [f"{key}:{code}" for code in codes]
        for row, each in answers.items():
            if not each.tiny_count:
                self.warnings[row] += [f"{key}:{code}" for code in own_task_codes(each)]
        for at, deep in assessed.deep.items():
            row = rows[at]
            self.deep[row][key] = deep
            for code in sorted(
                outweighed_codes(deep, answers[row].tiny_count).intersection(assessed.codes[at], DOUBTS)
            ):
                self.outweighed.setdefault(row, []).append(f"{key}:{code}")

    def add_outlying(self, scores: Array, suite: Suite) -> None:
        """Note the outlying ones among the scores, which have a run to a row and a task to a column."""
        keys, limits = list(suite.tasks), score_limits(suite)
        for row, column in np.argwhere(scores > [limits.get(key, np.inf) for key in keys]).tolist():
            self.warnings[row].append(f"{keys[column]}:{OUTLYING}")


def _stated_columns(submissions: Sequence[Submission]) -> dict[str, Any]:
    runs = [submission.run for submission in submissions]
    columns: dict[str, Any] = {}
    for holders, names in (
        (submissions, ("id", "model", "account", "author")),
        (runs, ("label", "step", "note")),
        ([run.details for run in runs], ("revision", "precision", "parameters", "harness_version")),
    ):
        columns |= {name: [getattr(holder, name) for holder in holders] for name in names}
    times = np.array([submission.created.timestamp() for submission in submissions])
    searched = zip(*(columns[name] for name in ("model", "label", "account", "author")), strict=True)
    return columns | {
        "source": ["submitted"] * len(runs),
        "time": times,
        PROMPT_HASHES: [
            " ".join(filter(None, map(run.settings.get, ("prompt", "system_prompt")))) or None for run in runs
        ],
        "created": np.datetime_as_string(times.astype("datetime64[s]"), timezone="UTC").tolist(),
        "words": [" ".join(filter(None, names)).lower() for names in searched],
    }


def _full_score_columns(submissions: Sequence[Submission], findings: Findings, suite: Suite) -> dict[str, Any]:
    columns: dict[str, Any] = {
        f"{key}_{part}": [None] * len(submissions) for key in suite.benchmarks for part in ("full", "source")
    }
    for row, submission in enumerate(submissions):
        if suite.benchmarks and (findings.has_full_score[row] or published_under(submission.model, suite)):
            run = submission.run.within(suite)
            originals = {key: (score, ORIGINAL) for key, score in original_scores(run).items()}
            for key, (score, source) in (originals | full_scores(run)).items():
                if key in suite.benchmarks:  # a task of the user's own has no column
                    columns[f"{key}_full"][row], columns[f"{key}_source"][row] = score, source
    return columns


def _finding_columns(submissions: Sequence[Submission], findings: Findings, suite: Suite) -> dict[str, Any]:
    is_ranked = findings.benchmark_counts == len(suite)
    is_flagged = findings.protocol == PROTOCOL_LEVELS.index("non-standard")
    for row, warnings in enumerate(findings.warnings):
        if warnings:
            outweighed = findings.outweighed.get(row, ())
            codes = {warning.partition(":")[2] for warning in warnings if warning not in outweighed}
            is_ranked[row] &= codes.isdisjoint(UNRANKED)
            is_flagged[row] |= OUTLYING in codes or not codes.isdisjoint(DOUBTS)
        if (left_out := submissions[row].run.left_out) and suite.benchmarks:
            warnings += [f"{key}:{cause.code}" for key, cause in left_out.items()]
            is_flagged[row] = True
    return {
        "evidence": [EVIDENCE_LEVELS[level] for level in findings.evidence.tolist()],
        "protocol": [PROTOCOL_LEVELS[level] for level in findings.protocol.tolist()],
        "warnings": list(map(" ".join, findings.warnings)),
        OUTWEIGHED: [" ".join(findings.outweighed.get(row, ())) or None for row in range(len(submissions))],
        DEEP_FIGURES: [
            orjson.dumps({key: estimate.to_dict() for key, estimate in deep.items()}).decode() if deep else None
            for deep in findings.deep
        ],
        "repeats": findings.repeats,
        "ranked": is_ranked,
        IS_FLAGGED: is_flagged,
    }


def fact_table(submissions: Sequence[Submission], findings: Findings, averages: Array, suite: Suite) -> pd.DataFrame:
    """Return a row for each submission. `averages` are their figures over the suite."""
    columns = _stated_columns(submissions)
    columns |= _full_score_columns(submissions, findings, suite) | _finding_columns(submissions, findings, suite)
    if suite not in builtin_suites():  # a user's benchmarks may be easy enough for the smallest model
        averages = np.full(len(averages), np.nan)
    sizes = zip(columns["model"], columns["parameters"], averages.tolist(), strict=True)
    columns[PLAUSIBLE_SIZE] = [size if size and is_plausible(name, size, mean) else None for name, size, mean in sizes]
    return pd.DataFrame({name: pd.Series(columns[name], dtype=kind) for name, kind in fact_types(suite).items()})
