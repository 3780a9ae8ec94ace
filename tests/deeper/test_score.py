"""`estimate_deep`. benchmarks/deep_scores.py measures it at length."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom

import estimator
from estimator import BENCHMARKS, InputError, item_order
from tests.support.deeper import drawn_scores, start_of
from tests.support.runs import codes

TASK = {"my_task": 1000}
estimate_deep = partial(estimator.estimate_deep, sampled=False)


def task_scores(chance, seed=0):
    return {f"my_task:{at}": float(draw < chance) for at, draw in enumerate(np.random.default_rng(seed).random(1000))}


def real_runs(shared, name):
    return pd.read_csv(shared / "data" / "full" / f"{name}.csv.gz", index_col=0).fillna(0)


@pytest.mark.parametrize("key", ["arc", "gsm8k", "truthfulqa"])
def test_the_interval_starts_as_the_tiny_one_and_closes_on_the_exact_score(key):
    scores, benchmark = drawn_scores(key), BENCHMARKS[key]
    tiny_count = len({item.full_id for item in benchmark.items})
    counts = (tiny_count, 110, 150, 250, 400, 600, benchmark.size - 1, benchmark.size)
    results = [estimate_deep(start_of(scores, key, count), benchmark) for count in counts]
    tiny = estimator.estimate([scores[f"{item.task}:{item.full_id}"] for item in benchmark.items], key)
    assert [results[0].value, results[0].low, results[0].high] == pytest.approx([tiny.value, tiny.low, tiny.high])
    assert (np.diff([result.high - result.low for result in results]) < 0).all()
    assert [result.items for result in results] == list(counts)
    whole, truth = results[-1], np.mean(list(scores.values()))
    assert whole.exact and [whole.value, whole.low, whole.high] == pytest.approx([truth] * 3, abs=1e-12)
    assert results[-2].low <= truth + 1e-12 and truth - 1e-12 <= results[-2].high


def test_mmlu_is_a_mean_over_subjects():
    sizes = BENCHMARKS["mmlu"].parts
    scores = {name: float(sizes[name.partition(":")[0]] < 200) for name in item_order("mmlu")}
    by_subject = np.mean([size < 200 for size in sizes.values()])
    assert by_subject - np.mean(list(scores.values())) > 0.2
    assert estimate_deep(scores, "mmlu").value == pytest.approx(by_subject)
    partial = estimate_deep(start_of(scores, "mmlu", 1500), "mmlu")
    assert partial.low < by_subject < partial.high < partial.low + 0.1


@pytest.mark.parametrize(("chance", "count"), [(0.01, 100), (0.5, 30), (0.5, 990), (0.97, 300)])
def test_any_task_is_covered_near_its_ends_too(chance, count):
    ids, covered = item_order(TASK)[:count], []
    for seed in range(300):
        scores = task_scores(chance, seed)
        result = estimate_deep({name: scores[name] for name in ids}, TASK)
        covered.append(result.low - 1e-9 <= np.mean(list(scores.values())) <= result.high + 1e-9)
    assert np.mean(covered) >= 0.92


def test_real_chat_models_are_covered_and_not_accused_and_difficulty_narrows_the_interval(shared):
    runs, rows = real_runs(shared, "gsm8k_zeroeval"), []
    without_difficulty = replace(BENCHMARKS["gsm8k"], percent_right={})
    for seed in range(10):
        ids = item_order("gsm8k", seed)[:500]
        for _, scores in runs.iterrows():
            result, plain = (estimate_deep(scores[ids], what, seed) for what in ("gsm8k", without_difficulty))
            truth = scores.mean()
            rows.append([abs(result.value - truth), result.low <= truth <= result.high, bool(result.warnings)])
            rows[-1].append(result.margin / plain.margin)
    error, coverage, accused, width_ratio = np.mean(rows, axis=0)
    assert error < 0.008 and coverage >= 0.92 and accused <= 0.05 and width_ratio < 0.9


@pytest.mark.parametrize("has_difficulty", [True, False])
def test_training_on_the_tiny_items_is_caught_and_the_score_rests_on_the_others(shared, has_difficulty):
    benchmark = BENCHMARKS["arc"] if has_difficulty else replace(BENCHMARKS["arc"], percent_right={})
    ids, caught, covered = item_order("arc"), [], []
    for _, honest in real_runs(shared, "arc_challenge").iloc[::3].iterrows():
        scores = dict(honest) | dict.fromkeys(ids[:99], 1.0)
        result = estimate_deep(start_of(scores, "arc", 400), benchmark)
        caught.append(codes(result.warnings) == ["overfit"])
        covered.append(result.low <= np.mean(list(scores.values())) <= result.high)
    assert np.mean(caught) >= 0.9 and np.mean(covered) >= 0.9


def test_a_run_counts_up_to_its_first_gap():
    scores, ids = drawn_scores("gsm8k"), item_order("gsm8k")
    result = estimate_deep({name: scores[name] for name in ids[:300] + ids[301:700]}, "gsm8k")
    assert (result.items, codes(result.warnings)) == (300, ["not_random"])
    assert result.value == estimate_deep(start_of(scores, "gsm8k", 300), "gsm8k").value
    assert "399 of the items" in result.warnings[0].message and "tinyboard items" in result.warnings[0].message


def test_a_limit_or_another_seed_is_no_sample_but_a_whole_log_needs_no_order():
    scores = drawn_scores("gsm8k")
    limited = estimate_deep({f"gsm8k:{at}": scores[f"gsm8k:{at}"] for at in range(500)}, "gsm8k")
    assert (
        np.isnan(limited.value) and (limited.low, limited.high) == (0, 1) and codes(limited.warnings) == ["not_random"]
    )
    other_seed = start_of(scores, "gsm8k", 400, seed=5)
    assert estimate_deep(other_seed, "gsm8k").items < 105 and estimate_deep(other_seed, "gsm8k", 5).items == 400
    assert estimate_deep(scores, "gsm8k", 5).value == pytest.approx(estimate_deep(scores, "gsm8k").value)


def test_an_unanswered_item_is_no_gap_and_may_have_any_score():
    scores = task_scores(0.5)
    unanswered = [name for name in scores if scores[name] == 0][:100]
    result = estimate_deep(scores | dict.fromkeys(unanswered), TASK)
    assert (result.items, result.exact, codes(result.warnings)) == (900, False, ["unanswered"])
    assert [result.low, result.high] == pytest.approx(np.mean(list(scores.values())) + np.array([0, 0.1]))


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({"my_task:1000": 1}, "'my_task:1000' is none of the 1,000 items"),
        ({"my_task:1": 57}, "the score of 'my_task:1' is 57"),
        ({"my_task:1": "right"}, "must be one number"),
        ({"my_task:1": 1, "my_task:2": [0, 57]}, "the score of 'my_task:2' is 57"),
        ({"my_task:1": []}, "must be one number.*my_task:1"),
        ({"my_task:1": [[1]]}, "must be one number.*my_task:1"),
        ({}, "too few"),
    ],
)
def test_bad_scores_are_refused(scores, expected):
    with pytest.raises(InputError, match=expected):
        estimate_deep(scores, TASK)


def test_a_shrunk_benchmark_knows_every_items_difficulty(own_suite):
    benchmark = estimator.load_benchmark(own_suite[0])
    matrix = pd.read_csv(own_suite[0].with_suffix(".csv"), index_col=0)
    digits = benchmark.percent_right["short"]
    assert [int(digits[at : at + 2]) for at in range(0, 240, 2)] == pytest.approx(100 * matrix.mean(), abs=1.01)


@pytest.mark.parametrize(("size", "count"), [(2000, 100), (2000, 30), (200, 180), (30, 20)])
def test_counted_exactly_every_true_score_is_covered(size, count):
    ids = estimator.item_order({"task": size})[:count]
    results = (
        estimate_deep({name: at < right for at, name in enumerate(ids)}, {"task": size}) for right in range(count + 1)
    )
    lows, highs = np.array([(result.low, result.high) for result in results]).T
    right = np.arange(size + 1)[:, None]
    is_inside = (lows - 1e-9 <= right / size) & (right / size <= highs + 1e-9)
    assert (hypergeom.pmf(np.arange(count + 1), size, right, count) * is_inside).sum(axis=1).min() >= 0.92
