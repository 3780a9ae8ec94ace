"""Runs drawn from the embedded item curves."""

from dataclasses import replace

import numpy as np

from estimator import BENCHMARKS, Answers, Details, Run
from estimator.benchmarks.calibration import embedded
from estimator.benchmarks.task import plain_task
from leaderboard.board.csv_file import csv_parts
from leaderboard.board.export import json_parts
from leaderboard.records import Submission
from leaderboard.records.drafts import with_full_score, with_size


def plausible_scores(benchmark, seed=0, ability=0.0):
    rng = np.random.default_rng([seed, list(BENCHMARKS).index(benchmark)])
    chances = embedded().benchmarks[benchmark].predictor.items.probabilities(np.array([ability]))[0]
    scores = (rng.random(100) < chances).astype(float)
    return 0.9 * scores + 0.1 * rng.random(100) if BENCHMARKS[benchmark].fractional else scores


def make_run(seed=0, ability=0.0, benchmarks=BENCHMARKS, parameters=None, **facts):
    answers = {key: Answers.of(BENCHMARKS[key], plausible_scores(key, seed, ability), **facts) for key in benchmarks}
    return Run(f"lab/model-{seed}", answers, Details(parameters=parameters))


def make_submission(seed=0, model=None, account=None, **options):
    run = make_run(seed, **options)
    return Submission.of(run, model or run.model, account)


def own_run(model, scores, name="support", size=None, questions="0123456789abcdef", **facts):
    """A run of a question file, with these scores on the start of its order."""
    task = replace(plain_task(name, {name: size or len(scores)}, "contains"), questions_digest=questions)
    answers = Answers.of(task, np.array(scores, float), evidence="logs", metric="contains")
    return Run(model, {task.key: answers}, **facts)


def with_typed_facts(run, billions, full_percents):
    run = with_size(run, billions) if billions else run
    for key, text in full_percents.items():
        run = with_full_score(run, key, text)
    return run


def as_file(board, view, file_format, with_scores=True):
    return b"".join(
        {"csv": csv_parts, "json": json_parts}[file_format](board, view, board.positions(view), with_scores)
    )


def as_lists(run):
    return {key: answers.scores.tolist() for key, answers in run.benchmarks.items()}


def codes(warnings):
    return [warning.code for warning in warnings]
