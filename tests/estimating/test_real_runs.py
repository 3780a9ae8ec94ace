"""Warnings and differences on the real response data."""

import numpy as np
import pytest

import estimator
from estimator import BENCHMARKS, InputError
from estimator.fitting.responses import read_responses
from estimator.scoring.personfit import written_order
from tests.support.runs import codes, make_run, plausible_scores


def sample(shared, benchmark, count):
    responses = read_responses(BENCHMARKS[benchmark], [shared / "data" / "responses" / f"{benchmark}.csv"])
    return responses.select(np.random.default_rng(0).permutation(len(responses))[:count])


def share_warned(rows, benchmark, code):
    return np.mean([code in codes(estimator.estimate(row, benchmark).warnings) for row in rows])


@pytest.mark.parametrize("benchmark", ["arc", "hellaswag", "winogrande"])
def test_order_warns_of_shuffled_vectors_and_spares_real_ones(shared, benchmark):
    real = sample(shared, benchmark, 600).scores
    assert share_warned(np.random.default_rng(0).permuted(real, axis=1), benchmark, "order") >= 0.95
    assert share_warned(real, benchmark, "order") <= 0.02
    assert share_warned(real, benchmark, "unusual") <= 0.03


@pytest.mark.parametrize("processes", [2, 4, 8])
def test_an_interleave_is_offered_but_not_applied(processes):
    scores = plausible_scores("hellaswag")
    written = scores[written_order(processes)]
    result = estimator.estimate(written, "hellaswag")
    assert result.interleave == processes
    assert f"--undo-interleave {processes}" in result.warnings[0].message
    assert (result.scores == written).all()
    assert (estimator.undo_interleave(written, processes) == scores).all()


def test_hard_items_right_and_easy_ones_wrong_is_unusual():
    result = estimator.estimate(1 - plausible_scores("arc"), "arc", order_known=True)
    assert "order" not in codes(result.warnings)
    assert "not proof" in next(warning.message for warning in result.warnings if warning.code == "unusual")


@pytest.mark.parametrize("benchmark", [key for key in BENCHMARKS if key != "mmlu"])
def test_the_interval_of_a_difference_covers_real_pairs(shared, benchmark):
    runs = sample(shared, benchmark, 2000)
    estimates = [estimator.estimate(scores, benchmark) for scores in runs.scores]
    differences = map(estimator.difference, estimates[::2], estimates[1::2])
    truths = runs.full[1::2] - runs.full[::2]
    # It must hold for random damage too, which the items predict less well than they do real pairs.
    assert 0.97 <= np.mean([d.low <= truth <= d.high for d, truth in zip(differences, truths, strict=True)]) < 1


def test_a_difference_names_the_flipped_items_and_gives_a_verdict():
    before = plausible_scores("arc")
    after = before.copy()
    gained, lost = np.flatnonzero(before == 0)[0], np.flatnonzero(before == 1)[0]
    after[[gained, lost]] = 1, 0
    first, second = estimator.estimate(before, "arc"), estimator.estimate(after, "arc")
    close = estimator.difference(first, second)
    assert (close.gained, close.lost, close.verdict) == ((gained,), (lost,), "unclear")
    unrelated = estimator.difference(first, estimator.estimate(plausible_scores("arc", seed=1), "arc"))
    assert estimator.difference(first, first).margin < close.margin < unrelated.margin

    weak, strong = make_run(ability=-2).estimates(), make_run(ability=2).estimates()
    assert estimator.compare(weak, strong)["average"].verdict == "better"
    assert estimator.compare(strong, weak)["average"].verdict == "worse"
    with pytest.raises(InputError, match="same benchmark"):
        estimator.difference(weak["arc"], weak["mmlu"])
