"""The prior and the joint estimate."""

import numpy as np
import pytest

import estimator
from estimator import BENCHMARKS
from leaderboard.board.published import full_scores
from tests.support.runs import codes, make_run, plausible_scores

NEAR_CHANCE = ("arc", "hellaswag", "mmlu", "winogrande")


def mean_width(intervals):
    return np.mean([intervals[key].high - intervals[key].low for key in NEAR_CHANCE])


def test_a_model_near_chance_gets_narrow_intervals_that_hold_its_published_scores(gpt2, smollm):
    (run,) = estimator.read(gpt2)
    estimates = run.estimates()
    joint = estimator.joint(estimates)
    assert mean_width(joint) <= 0.10 < mean_width(estimates) <= 0.15
    for key, (full, _) in full_scores(run).items():
        assert estimates[key].low <= full <= estimates[key].high and joint[key].low <= full <= joint[key].high
    assert estimator.compare(estimates, estimator.read(smollm)[0].estimates())["average"].verdict == "better"


@pytest.mark.parametrize("key", NEAR_CHANCE)
def test_a_run_below_chance_is_not_pulled_up_without_a_warning(key):
    assert "below_chance" in codes(estimator.estimate([1] * 5 + [0] * 95, key).warnings)


@pytest.mark.parametrize("key", BENCHMARKS)
def test_a_right_answer_never_lowers_a_weak_models_score(key):
    order = np.random.default_rng(0).permutation(100)
    values = estimator.estimate_many(np.tri(101, 100, -1)[:, order], key).values["value"]
    assert np.diff(values).min() >= 0 and values[-1] - values[0] > 0.5


def test_missing_items_cost_little_more_than_their_share():
    whole = plausible_scores("mmlu")
    short = np.where(np.arange(100) % 13 == 0, np.nan, whole)
    assert 1 < estimator.estimate(short, "mmlu").margin / estimator.estimate(whole, "mmlu").margin < 1.3


def test_any_two_benchmarks_pool_and_one_stands_alone():
    run = make_run(benchmarks=["arc", "hellaswag"])
    estimates = run.estimates()
    assert estimator.joint(estimates)["arc"].margin < estimates["arc"].margin
    assert estimator.Scorecard(make_run(benchmarks=["arc"])).to_dict()["benchmarks"]["arc"]["joint"] is None


def test_a_specialists_own_answers_win(gpt2):
    estimates = estimator.read(gpt2)[0].estimates()
    estimates["gsm8k"] = alone = estimator.estimate(np.arange(100) % 5 > 0, "gsm8k")
    assert alone.low < estimator.joint(estimates)["gsm8k"].value < alone.high
