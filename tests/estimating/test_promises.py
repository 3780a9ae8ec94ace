"""The gate passes an intolerable drop at most one time in twenty, and a table's marked runs hold the best one."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest, multinomial

import estimator
from estimator import BENCHMARKS, Diagnosis
from estimator.fitting.responses import read_responses
from estimator.scoring.sampling import sampled_change
from tests.support.pairs import as_run, damaged, guessers, lower_bounds
from tests.support.runs import make_run, plausible_scores

PAIRS = 3000
JUST_PAST = 0.002


@pytest.mark.parametrize("key", BENCHMARKS)
def test_the_bounds_that_these_tests_count_are_the_gates(key):
    firsts, seconds = guessers(np.random.default_rng(0), BENCHMARKS[key], 0.85, 0.05, 5)
    for first, second, low in zip(firsts, seconds, lower_bounds(BENCHMARKS[key], firsts, seconds), strict=True):
        ((_, judged),) = estimator.judge(as_run("a", key, first), as_run("b", key, second), 0.05).candidates
        assert judged.supported == pytest.approx(max(-low, 0))


def test_a_copy_that_lost_all_it_knew_of_winogrande_rarely_passes():
    benchmark = BENCHMARKS["winogrande"]
    pairs = guessers(np.random.default_rng(0), benchmark, 0.57, 0.07, PAIRS)
    assert [scores.mean() for scores in pairs] == pytest.approx([0.57, 0.5], abs=0.005)
    assert np.mean(lower_bounds(benchmark, *pairs) >= -0.05) < 0.02


@pytest.mark.parametrize("key", BENCHMARKS)
def test_near_chance_a_drop_just_past_the_tolerance_rarely_passes(key):
    benchmark, rng = BENCHMARKS[key], np.random.default_rng(0)
    for tolerance, kept_guesses in product((0.02, 0.05, 0.1), (1, 0.8, 0)):
        pairs = guessers(rng, benchmark, benchmark.chance + 0.11, tolerance + JUST_PAST, PAIRS, kept_guesses)
        assert np.mean(lower_bounds(benchmark, *pairs) >= -tolerance) <= 0.05, (tolerance, kept_guesses)


@pytest.mark.parametrize("key", BENCHMARKS)
@pytest.mark.parametrize("quantiles", [(0, 0.2), (0.2, 1)], ids=["weakest", "others"])
def test_a_damaged_copy_of_a_real_run_rarely_passes(shared, key, quantiles):
    benchmark, rng = BENCHMARKS[key], np.random.default_rng(0)
    runs = read_responses(benchmark, [shared / "data" / "responses" / f"{key}.csv"])
    low, high = np.quantile(runs.full, quantiles)
    rows = rng.choice(np.flatnonzero((runs.full >= max(low, 0.2)) & (runs.full <= min(high, 0.9))), PAIRS)
    scores = benchmark.model.predictor.fill(runs.scores[rows])[1].round()
    for tolerance, gained in product((0.02, 0.04, 0.05, 0.1), (0, 0.02, 0.08)):
        copies = damaged(rng, scores, runs.full[rows], tolerance + JUST_PAST, gained)
        assert np.mean(lower_bounds(benchmark, scores, copies) >= -tolerance) <= 0.05, (tolerance, gained)


def _flipped(lost, gained):
    """Pairs of 100 items with these numbers of flips, and equal weights."""
    positions = np.arange(100)
    first, second = positions < lost[:, None], (positions >= lost[:, None]) & (positions < (lost + gained)[:, None])
    predictor = replace(BENCHMARKS["arc"].model.predictor, share_right=np.full(100, 0.5))
    return sampled_change(1.0 * first, 1.0 * second, np.column_stack([lost, gained]) / 100, predictor)


def test_with_losses_alone_the_bound_is_wilsons():
    lost = np.array([0, 1, 5, 40])
    change = _flipped(lost, 0 * lost)
    expected = [binomtest(count, 100).proportion_ci(method="wilson").high for count in lost]
    assert change.below - change.value == pytest.approx(expected, abs=1e-4)


def test_counted_exactly_the_lower_bound_lies_above_the_truth_under_one_time_in_thirty():
    lost, gained = np.array([pair for pair in product(range(101), repeat=2) if sum(pair) <= 100]).T
    change, counts = _flipped(lost, gained), np.column_stack([lost, gained, 100 - lost - gained])
    for drop, gain in product(np.arange(0, 0.15, 0.004), (0, 0.01, 0.03, 0.1, 0.25)):
        chances = multinomial.pmf(counts, 100, [gain + drop, gain, 1 - 2 * gain - drop])
        assert chances[change.value - change.below > -drop].sum() < 1 / 30, (drop, gain)


@pytest.mark.parametrize("key", BENCHMARKS)
@pytest.mark.parametrize("ability", [0, 3])
def test_the_same_answers_pass_at_six_points_and_never_at_three(key, ability):
    run = as_run("a", key, plausible_scores(key, ability=ability))
    assert [estimator.judge(run, run, points / 100).outcome for points in (3, 6)] == ["undecided", "within"]


def test_swapping_the_runs_mirrors_each_interval():
    one, other = make_run(1, 0.5).estimates(), make_run(2, -1).estimates()
    forth, back = estimator.compare(one, other), estimator.compare(other, one)
    for key, change in forth.items():
        assert change.low < change.value < change.high
        assert (change.low, change.high) == pytest.approx((-back[key].high, -back[key].low))


@pytest.mark.parametrize(("count", "trials"), [(5, 200), (200, 6)])
def test_of_equal_runs_each_stays_marked(count, trials):
    """Any of them could be the truly best, by a hair."""
    rng, marked = np.random.default_rng(0), []
    for _ in range(trials):
        runs = [as_run(f"run {at}", "gsm8k", rng.random(100) < 0.6) for at in range(count)]
        marked += [row.best for row in estimator.tabulate(runs).rows]
    assert np.mean(marked) >= 0.97


def _broken(run):
    return replace(run, left_out={"winogrande": Diagnosis("ties", tuple(range(100)))})


def test_a_broken_run_is_never_marked():
    strong, weak = (make_run(1, ability, ["arc", "gsm8k"]) for ability in (2, -2))
    assert [(row.top, row.best) for row in estimator.tabulate([_broken(strong), weak]).rows] == [
        (False, False),
        (True, True),
    ]
    assert not any(row.top or row.best for row in estimator.tabulate([_broken(strong), _broken(weak)]).rows)
    table = estimator.tabulate([_broken(strong), _broken(weak), make_run(2, 0, ["arc"])])
    assert (table.ranked_by, [row.top for row in table.rows]) == (["arc"], [False, False, True])


def test_each_band_of_true_scores_with_twelve_runs_is_covered():
    for benchmark in (*BENCHMARKS.values(), *estimator.load_suite("chat")):
        bands = [band for band in benchmark.measured["bands"] if band["runs"] >= 12]
        assert [band["rows"] for band in bands if band["value"]["coverage"] < 0.92] == [], benchmark.key


def test_arc_covers_the_second_leaderboards_models_in_each_band(shared):
    runs = read_responses(BENCHMARKS["arc"], [shared / "data" / "responses" / "arc.csv"])
    runs = runs.select(runs.sources == "leaderboard-v2")
    scored, bands = estimator.estimate_many(runs.scores, "arc"), np.digitize(runs.full, (0.3, 0.5, 0.6))
    is_covered = np.abs(scored.values["value"] + scored.shift("value") - runs.full) <= scored.margins["value"]
    assert (np.bincount(bands, is_covered) / np.bincount(bands)).min() >= 0.92
