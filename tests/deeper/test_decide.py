"""`decide`, and the gate on runs with deeper items. benchmarks/deep_decisions.py measures them at length."""

import json
import shlex
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import estimator
from estimator import BENCHMARKS, item_order, judge
from estimator.deeper.order import order_of
from estimator.deeper.sequence import draws_of, lower_bound
from estimator.deeper.verdict import LOW_RISK, Paired, paired_interval
from tests.support.deeper import deeper_run, drawn_scores, flipped, start_of
from tests.support.runs import codes

LOOKS = (100, 150, 225, 337, 505, 757, 1135)
decide = partial(estimator.decide, sampled=False)


def first_verdict(baseline, candidate, size, tolerance=0.02):
    """Look after each half again as many items. The scores are in the order's sequence."""
    ids = item_order({"task": size})
    for count in LOOKS:
        sides = (dict(zip(ids[:count], side, strict=False)) for side in (baseline, candidate))
        if (outcome := decide(*sides, {"task": size}, tolerance).outcome) != "undecided":
            return outcome, count
    return "undecided", size


@pytest.mark.parametrize("changes", [[-1] * 21, [-1] * 71 + [1] * 50, [-0.21] * 100, [-0.0201] * 1000])
def test_a_drop_just_past_the_tolerance_rarely_passes_at_any_look(changes):
    """The bounds only ever close, so a pass at any of the first 990 items is a pass at the last of them."""
    rng, order, changes = (
        np.random.default_rng(0),
        order_of({"task": 1000}, 0),
        np.pad(changes, (0, 1000 - len(changes))),
    )
    passes = []
    for _ in range(300):
        shuffled = rng.permutation(changes)[:990].astype(float)
        pair = Paired(np.maximum(-shuffled, 0), np.maximum(shuffled, 0), order)
        passes.append(lower_bound([pair.changes], [order], LOW_RISK) >= -0.02)
    assert np.mean(passes) <= 0.05


def test_a_near_copy_passes_and_a_large_drop_fails_quickly():
    rng, passing, failing = np.random.default_rng(0), [], []
    for _ in range(60):
        baseline = (rng.random(1135) < 0.5).astype(float)
        passing.append(first_verdict(baseline, np.where(rng.random(1135) < 0.02, 1 - baseline, baseline), 12032))
        failing.append(first_verdict(baseline, baseline * (rng.random(1135) > 0.4), 12032))
    assert np.median([count for _, count in passing]) <= 510 and "worse" not in dict(passing)
    assert np.median([count for _, count in failing]) <= 230 and set(dict(failing)) == {"worse"}


def test_each_rounds_estimate_is_unbiased_under_mmlus_weights():
    rng, order = np.random.default_rng(0), order_of("mmlu", 0)
    changes, estimates = np.where(order.weights > np.median(order.weights), -1.0, 0.2), []
    for _ in range(400):
        positions = np.concatenate([np.arange(100), 100 + rng.permutation(len(order) - 100)])
        draws = draws_of(changes[positions][:600], replace(order, weights=order.weights[positions]), 500)
        estimates.append(draws.estimates.mean())
        assert (draws.estimates >= draws.floors - 1e-12).all()
    assert np.mean(estimates) == pytest.approx(order.weights @ changes, abs=0.01)


@pytest.mark.parametrize(("lost", "outcome"), [(0, "within"), (10, "within"), (11, "worse")])
def test_whole_logs_give_the_exact_verdict(lost, outcome):
    baseline = {f"task:{at}": 1 for at in range(500)}
    result = decide(baseline, baseline | {f"task:{at}": 0 for at in range(lost)}, {"task": 500}, 0.02)
    assert (result.outcome, result.items, result.more_items) == (outcome, 500, 0)
    assert result.value == result.low == result.high == -lost / 500


def test_runs_are_paired_as_far_as_both_follow_the_order():
    scores = drawn_scores("gsm8k")
    gapped = start_of(scores, "gsm8k", 900)
    del gapped[item_order("gsm8k")[400]]
    result = decide(scores, gapped, "gsm8k", 0.02)
    assert (result.outcome, result.items, codes(result.warnings)) == ("within", 400, ["not_random"])
    assert decide(scores, start_of(scores, "gsm8k", 100), "gsm8k", 0.2).outcome == "undecided"


def test_unanswered_items_cannot_hide_a_drop():
    baseline = {f"task:{at}": 1 for at in range(500)}
    result = decide(baseline, baseline | {f"task:{at}": None for at in range(50)}, {"task": 500}, 0.02)
    assert (result.outcome, result.low, result.high, result.more_items) == ("undecided", -0.1, 0.0, 0)


def test_the_gate_gives_the_figures_of_decide():
    scores = drawn_scores("gsm8k")
    copy = flipped(scores, 0.03, 0.03)
    ((comparison, gate),) = judge(deeper_run({"gsm8k": scores}), deeper_run({"gsm8k": copy}, 500), 0.02).candidates
    change, alone = comparison.differences["gsm8k"], decide(scores, start_of(copy, "gsm8k", 500), "gsm8k", 0.02)
    assert [change.value, change.low, change.high] == pytest.approx([alone.value, alone.low, alone.high])
    assert (gate.outcome, change.evidence, change.items) == (alone.outcome, "deeper", 500)
    assert set(change.lost_ids) == {name for name in item_order("gsm8k")[:500] if copy[name] < scores[name]}
    assert "500 of 1,319 questions, 400 at random" in gate.reason


@pytest.mark.parametrize("count", [100, 130])
def test_undecided_gives_a_command_whose_items_settle_it(run, count):
    scores = {"gsm8k": drawn_scores("gsm8k")}
    baseline = deeper_run(scores, count, seed=4)
    ((_, gate),) = judge(baseline, baseline, 0.02).candidates
    (command,) = gate.commands
    assert gate.outcome == "undecided" and command in gate.reason and f"{gate.more_items} more questions" in gate.reason
    doc_ids = json.loads(run(*shlex.split(command)[1:]).out)["gsm8k"]
    assert len(doc_ids) == count + gate.more_items < 500
    asked = {f"gsm8k:{doc_id}": scores["gsm8k"][f"gsm8k:{doc_id}"] for doc_id in doc_ids}
    assert decide(asked, asked, "gsm8k", 0.02, seed=4).outcome == "within"


@pytest.mark.parametrize("lost", [1, 2, 3])
@pytest.mark.parametrize("what", [{"task": 12032}, "mmlu_pro"])
def test_a_difference_that_lands_near_the_tolerance_by_chance_does_not_advise_every_item(what, lost):
    ids = item_order(what)[: order_of(what, 0).tiny_count + 100]
    baseline = dict.fromkeys(ids, 1)
    result = decide(baseline, baseline | dict.fromkeys(ids[-lost:], 0), what, 0.02)
    assert result.outcome == "undecided" and 300 < result.more_items < 2000


def test_many_changed_answers_advise_about_as_many_items_as_an_equal_candidate_needs():
    """benchmarks/deep_decisions.py measures a median of 5,743 for this case."""
    ids = item_order({"task": 12032})[:100]
    baseline = dict.fromkeys(ids, 1) | dict.fromkeys(ids[10::20], 0)
    candidate = dict.fromkeys(ids, 1) | dict.fromkeys(ids[::20], 0)
    result = decide(baseline, candidate, {"task": 12032}, 0.01)
    assert result.outcome == "undecided" and 4000 < result.more_items < 8000


def test_a_handful_of_random_items_takes_over_only_if_it_contradicts_the_tiny_ones():
    scores = drawn_scores("gsm8k")
    baseline, ruined = deeper_run({"gsm8k": scores}, 120), flipped(scores, 0.5, keep=item_order("gsm8k")[:100])
    decisions = [judge(baseline, run, 0.08) for run in (baseline, deeper_run({"gsm8k": ruined}, 120))]
    evidence = [decision.candidates[0][0].differences["gsm8k"].evidence for decision in decisions]
    assert evidence == ["tiny", "deeper"] and decisions[0].outcome == "within" != decisions[1].outcome


@pytest.fixture(scope="module")
def six():
    return {key: drawn_scores(key) for key in BENCHMARKS}


def test_on_average_judges_the_mean_and_each_is_the_default(six):
    baseline, candidate = deeper_run(six), deeper_run(six | {"arc": flipped(six["arc"], 0.1)})
    each, average = judge(baseline, candidate, 0.02), judge(baseline, candidate, 0.02, on="average")
    assert (each.outcome, average.outcome, average.tests) == ("worse", "within", 1)
    ((comparison, gate),) = average.candidates
    assert (
        gate.benchmarks == {"average": "within"} and "on the average of ARC" in gate.reason and "exact" in gate.reason
    )
    one, other = (np.mean([answers.full for answers in run.benchmarks.values()]) for run in (baseline, candidate))
    assert comparison.differences["average"].value == pytest.approx(other - one)
    assert comparison.recovery("average") == pytest.approx(100 * other / one)
    assert judge(baseline, candidate, 0.02, on="average", only=["arc", "gsm8k"]).outcome == "worse"


def test_the_mean_of_six_is_surer_than_one_of_them(six):
    orders = {key: order_of(key, 0) for key in six}
    pairs = [
        Paired(*(np.array([side[name] for name in order.ids[:600]]) for side in (six[key], copy)), order)
        for key, order in orders.items()
        for copy in [flipped(six[key], 0.1, 0.1)]
    ]
    widths = [high - low for _, low, high in [*(paired_interval([pair]) for pair in pairs), paired_interval(pairs)]]
    assert widths[-1] < 0.7 * np.mean(widths[:-1])


def test_a_mean_uses_deeper_items_where_only_some_benchmarks_have_them(six):
    ruined = flipped(six["arc"], 0.9, keep=item_order("arc")[:99])
    baseline, candidate = (
        deeper_run(six, 100).with_answers(*deeper_run({"arc": arc}).benchmarks.values()) for arc in (six["arc"], ruined)
    )
    decision = judge(baseline, candidate, 0.02, on="average")
    assert decision.outcome == "worse" and decision.candidates[0][0].differences["average"].evidence == "mixed"


def test_a_run_that_is_overfit_never_passes_or_ties_on_its_tiny_items():
    honest = drawn_scores("gsm8k", ability=1)
    learned = deeper_run({"gsm8k": flipped(honest, 0.6, keep=item_order("gsm8k")[:100])}, 500, "lab/learned")
    tiny = deeper_run({"gsm8k": honest}, 100)
    assert judge(tiny, learned, 0.1).outcome == "worse"
    ((comparison, gate),) = judge(learned, tiny, 0.1).candidates
    assert (gate.outcome, gate.broken, codes(comparison.notes)) == ("undecided", {"gsm8k": ("overfit",)}, ["unpaired"])
    assert [row.best for row in estimator.tabulate([tiny, learned]).rows] == [True, False]


def test_a_whole_run_is_paired_with_any_seed_and_two_seeds_are_not():
    scores = {"gsm8k": drawn_scores("gsm8k")}
    whole, one, other = deeper_run(scores), deeper_run(scores, 400, seed=1), deeper_run(scores, 500, seed=2)
    assert [judge(*pair, 0.02).outcome for pair in ((whole, one), (one, whole))] == ["within"] * 2
    ((comparison, gate),) = judge(one, other, 0.02).candidates
    assert (gate.outcome, codes(comparison.notes)) == ("undecided", ["unpaired"])


def test_a_table_tells_apart_runs_that_agree_on_the_tiny_items():
    scores = drawn_scores("gsm8k")
    copies = [flipped(scores, lost, keep=item_order("gsm8k")[:100]) for lost in (0.12, 0, 0.001)]
    table = estimator.tabulate([deeper_run({"gsm8k": copy}, 800) for copy in copies])
    assert [row.best for row in table.rows] == [False, True, True]
    assert (
        table.rows[0].behind.evidence == "deeper" and table.rows[0].mean.value == table.rows[0].card.deep["gsm8k"].value
    )
