import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import estimator
from estimator import BENCHMARKS, InputError
from estimator.benchmarks.calibration import embedded
from tests.support.runs import codes, make_run, plausible_scores

each_benchmark = pytest.mark.parametrize("benchmark", BENCHMARKS)


@each_benchmark
@given(seed=st.integers(0, 10**6), share=st.floats(0, 1), missing=st.integers(0, 10))
def test_one_more_right_answer_never_lowers_the_estimate(benchmark, seed, share, missing):
    rng = np.random.default_rng(seed)
    scores = (rng.random(100) < share) * (rng.random(100) if BENCHMARKS[benchmark].fractional else 1.0)
    scores[rng.choice(100, missing, replace=False)] = np.nan
    improved = np.where(np.eye(100, dtype=bool) & ~np.isnan(scores), 1.0, scores)
    values = estimator.estimate_many([scores, *improved], benchmark).values["value"]
    assert (values[1:] >= values[0] - 1e-12).all()


def test_an_estimate_depends_on_its_own_benchmark_only():
    run = make_run()
    changed = run.with_answers(make_run(1, ability=3).benchmarks["gsm8k"])
    assert changed.estimates()["gsm8k"] != run.estimates()["gsm8k"]
    assert changed.estimates()["arc"] == run.estimates()["arc"] == estimator.estimate(plausible_scores("arc"), "arc")


@each_benchmark
def test_extremes_and_guessing_are_sane(benchmark):
    chance = BENCHMARKS[benchmark].chance
    assert estimator.estimate(np.zeros(100), benchmark).value <= max(chance, 0.02)
    assert estimator.estimate(np.ones(100), benchmark).value >= 0.9
    guesses = np.random.default_rng(0).random((500, 100)) < chance
    assert estimator.estimate_many(guesses, benchmark).values["value"].mean() == pytest.approx(chance, abs=0.04)


@each_benchmark
@given(scores=st.lists(st.floats(0, 1), min_size=100, max_size=100))
def test_every_figure_is_a_fraction_and_the_interval_holds_the_estimate(benchmark, scores):
    result = estimator.estimate(scores, benchmark)
    assert 0 <= result.low <= result.value <= result.high <= 1
    assert result.low < result.high
    assert all(0 <= figure <= 1 for figure in (result.raw, result.irt, result.pirt, result.gpirt))


def test_gpt2_lands_near_its_published_scores(shared, gpt2):
    published = pd.read_csv(shared / "data" / "full_scores.csv", index_col="model").loc["openai-community/gpt2"]
    estimates = estimator.read(gpt2)[0].estimates()
    assert len(estimates) == 6
    for key, result in estimates.items():
        assert result.value == pytest.approx(published[key], abs=0.07)
        assert result.low <= published[key] <= result.high


@pytest.mark.parametrize("level", [0.3, 0.45, 0.6, 0.75])
def test_even_mc2_scores_estimate_their_own_level(level):
    assert estimator.estimate(np.full(100, level), "truthfulqa").value == pytest.approx(level, abs=0.03)


def test_intervals_widen_where_evidence_is_thin():
    typical = estimator.estimate(plausible_scores("hellaswag"), "hellaswag")
    weak = estimator.estimate(plausible_scores("hellaswag", ability=-12), "hellaswag")
    assert not typical.extrapolated
    assert "extrapolated" in codes(weak.warnings)
    assert weak.margin > 2 * typical.margin
    assert estimator.estimate(plausible_scores("mmlu"), "mmlu").margin > 2 * typical.margin
    mc2 = plausible_scores("truthfulqa")
    assert estimator.estimate(mc2, "truthfulqa").margin > 1.3 * estimator.estimate(mc2.round(), "truthfulqa").margin


@each_benchmark
def test_up_to_ten_unanswered_items_widen_the_interval_and_more_are_refused(benchmark):
    scores = plausible_scores(benchmark)
    whole = estimator.estimate(scores, benchmark)
    scores[:10] = np.nan
    partial = estimator.estimate(scores, benchmark)
    assert partial.margin > whole.margin
    assert "positions 0-9" in next(warning.message for warning in partial.warnings if warning.code == "missing")
    scores[50] = np.nan
    with pytest.raises(InputError, match="11 of the 100 items are missing"):
        estimator.estimate(scores, benchmark)


def test_the_average_allows_for_correlated_errors():
    estimates = make_run().estimates()
    margins = np.array([result.margin for result in estimates.values()])
    average = estimator.average(estimates)
    assert average.value == pytest.approx(np.mean([result.value for result in estimates.values()]))
    assert np.linalg.norm(margins) / 6 < average.margin < margins.mean()
    del estimates["mmlu"]
    with pytest.raises(InputError, match="Add mmlu"):
        estimator.average(estimates)


@each_benchmark
def test_gpirt_blends_irt_and_pirt(benchmark):
    scores, blend = plausible_scores(benchmark), embedded().benchmarks[benchmark].predictor.blend
    figures = estimator.evaluate(scores, benchmark)[benchmark]
    assert figures["gpirt"] == pytest.approx(blend * figures["irt"] + (1 - blend) * figures["pirt"])
    assert figures["pirt"] == estimator.estimate(scores, benchmark).pirt != figures["irt"]


@pytest.mark.parametrize(
    ("scores", "benchmark", "cause"),
    [
        ([1] * 99, "arc", "found 99 scores"),
        ([7] + [1] * 99, "arc", "position 0 is 7"),
        ([np.inf] * 100, "arc", "position 0 is inf"),
        (["x"] * 100, "arc", "list of numbers"),
        (np.ones((10, 10)), "arc", "in one list"),
        ([1] * 100, "squad", "Unknown benchmark 'squad'"),
    ],
)
def test_bad_scores_are_refused_with_the_cause(scores, benchmark, cause):
    with pytest.raises(InputError, match=cause):
        estimator.estimate(scores, benchmark)
