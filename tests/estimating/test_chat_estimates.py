"""Estimates for today's models, and beyond the range of a calibration."""

import numpy as np
import pandas as pd
import pytest

import estimator
from estimator.fitting.build import read_matrices
from estimator.fitting.shrinking.choosing import Training
from tests.support.runs import codes

CHAT = estimator.load_suite("chat").benchmarks
DIGESTS = {"gsm8k": "900b720ca55bf310", "ifeval": "242347545ff7a297", "mmlu_pro": "abe003f82e924e0b"}


def matrix(shared, name):
    return pd.read_csv(shared / "data" / "full" / f"{name}.csv.gz", index_col=0)


def ends_of(benchmark):
    return [estimator.estimate([score] * benchmark.count, benchmark).value for score in (0, 1)]


def test_the_released_items_are_kept():
    assert {key: benchmark.digest for key, benchmark in CHAT.items()} == DIGESTS


@pytest.mark.parametrize("key", CHAT)
def test_no_right_answer_gives_0_and_all_give_100(key):
    assert ends_of(CHAT[key]) == pytest.approx([0, 1], abs=0.005)


@pytest.mark.parametrize("key", CHAT)
def test_one_more_right_answer_never_lowers_the_estimate(key):
    count = CHAT[key].count
    growing = np.tri(count + 1, count, -1)[:, np.random.default_rng(0).permutation(count)]
    assert np.diff(estimator.estimate_many(growing, CHAT[key]).values["value"]).min() > -1e-12


def test_a_guesser_on_mmlu_pro_is_not_pulled_up_to_the_calibrations_models():
    guessers = np.random.default_rng(0).random((200, 200)) < 0.077
    assert estimator.estimate_many(guessers, "mmlu_pro").values["value"].mean() == pytest.approx(0.077, abs=0.01)


def errors_by_organisation(shared, name, benchmark, models):
    """Of these models, on the shipped items, each under a fit without its organisation."""
    responses = read_matrices(name, shared / "data", 0)
    columns, errors = responses.columns_of(benchmark.item_ids), []
    is_tested = np.isin(responses.models, models)
    for organisation in set(responses.organisations[is_tested]):
        is_theirs = responses.organisations == organisation
        training, tested = Training(responses.select(~is_theirs), 0), responses.select(is_theirs & is_tested)
        errors += list(training.lines(columns)(training.filled(tested.scores, columns)) - tested.full)
    return np.abs(errors)


@pytest.mark.parametrize(
    ("name", "key", "source", "target"),
    [("gsm8k_flexible", "gsm8k", "gsm8k_zeroeval", 0.02), ("mmlu_pro", "mmlu_pro", "mmlu_pro_more", 0.022)],
)
def test_strong_models_that_did_not_shape_the_items_are_estimated_well(shared, name, key, source, target):
    models = matrix(shared, source).index
    errors = errors_by_organisation(shared, name, CHAT[key], models)
    assert len(errors) == len(models) and errors.mean() < target


@pytest.mark.parametrize("sign", [1, -1], ids=["stronger", "weaker"])
def test_beyond_its_calibration_a_shrunk_benchmark_beats_random_items_and_reaches_both_ends(shared, tmp_path, sign):
    table = matrix(shared, "ifeval" if sign == 1 else "swebench_verified")
    level = sign * table.mean(axis=1)
    table[level <= level.median()].to_csv(tmp_path / "half.csv")
    benchmark, beyond = estimator.shrink(tmp_path / "half.csv", 100, "half"), table[level >= level.quantile(0.7)]
    truths, rng = beyond.mean(axis=1).to_numpy(), np.random.default_rng(0)
    error = np.abs(estimator.estimate_many(beyond[benchmark.item_ids], benchmark).values["value"] - truths).mean()
    random_means = [beyond.sample(100, axis=1, random_state=rng).mean(axis=1) for _ in range(200)]
    assert error < 0.9 * np.abs(np.array(random_means) - truths).mean()
    assert ends_of(benchmark) == pytest.approx([0, 1], abs=0.01)
    assert {"leaderboard_ifeval:19", "leaderboard_ifeval:22"}.isdisjoint(benchmark.item_ids)


@pytest.mark.parametrize("suite", ["classic", "chat"])
def test_real_chat_models_vectors_are_not_called_out_of_order(shared, suite):
    benchmark = estimator.load_suite(suite).benchmarks["gsm8k"]
    table = pd.concat([matrix(shared, "gsm8k_zeroeval"), *[matrix(shared, "gsm8k_chat")] * 5])
    chances = table.iloc[:, [item.full_id for item in benchmark.items]].to_numpy()
    vectors = np.random.default_rng(0).random(chances.shape) < chances
    assert np.mean(["order" in codes(estimator.estimate(vector, benchmark).warnings) for vector in vectors]) < 0.01


def test_no_real_mmlu_vector_is_called_out_of_order(shared):
    vectors = pd.read_csv(shared / "data" / "responses" / "mmlu.csv").filter(regex=r"^q\d").to_numpy()
    assert ["order" in codes(estimator.estimate(vector, "mmlu").warnings) for vector in vectors] == [False] * 23
