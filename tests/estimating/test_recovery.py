"""Each fit recovers the values that simulated data were made from."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import estimator
from estimator.fitting import pairs, pooling, priors
from estimator.fitting.pipeline import Recipe, make_benchmark
from estimator.fitting.shrinking import read_matrix

CHANCE = 0.25
# The first two skills go together, and the third is independent.
SKILL_CORRELATION = np.array([[1, 0.95, 0], [0.95, 1, 0], [0, 0, 1]])
KEYS = ["one", "twin", "loner"]
DIFFICULTIES = np.random.default_rng(0).normal(size=400)


def weak_population(rng, count):
    """True scores that crowd just above chance, and a biased, noisy curve's results for them."""
    full = np.where(rng.random(count) < 0.5, rng.normal(0.29, 0.025, count), rng.uniform(CHANCE, 0.9, count))
    return full, curve_results(rng, full)


def curve_results(rng, full):
    return 0.1 + 0.8 * full + rng.normal(0, 0.04, len(full))


def test_the_prior_gives_the_posterior_mean_and_its_interval():
    rng = np.random.default_rng(0)
    real, derived = (rng.uniform(0, 1, count) for count in (5_000, 5_000))
    response = priors.fit_response((real, curve_results(rng, real)), (derived, curve_results(rng, derived)))
    prior = priors.fit_prior(response, weak_population(rng, 5_000)[0], CHANCE, known_from=0.6)

    full, results = weak_population(rng, 400_000)
    for result in (0.26, 0.3, 0.35, 0.4, 0.45, 0.55):
        alike, value = full[np.abs(results - result) < 0.003], prior.value(result)
        assert value == pytest.approx(alike.mean(), abs=0.006), result
        bounds = value - prior.below(result), value + prior.above(result)
        assert bounds == pytest.approx(np.quantile(alike, [0.025, 0.975]), abs=0.02), result
    assert prior.below_chance == pytest.approx(np.quantile(curve_results(rng, np.full(50_000, CHANCE)), 0.02), abs=0.01)
    assert prior.value(np.array([0.7, 0.9])) == pytest.approx([0.7, 0.9])  # real runs decide there


def skills_of(rng, count):
    return rng.multivariate_normal(np.zeros(3), SKILL_CORRELATION, count)


def answers_for(rng, skills):
    """Return the answers to every item, a model to a row."""
    return (rng.normal(size=(len(skills), len(DIFFICULTIES))) < 0.5 * skills[:, None] - DIFFICULTIES).astype(int)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """Three benchmarks of 30 items, fitted on 500 models; their validations; 1,500 other models' full scores."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("simulated")
    published = pd.DataFrame(
        {key: answers_for(rng, s).mean(axis=1) for key, s in zip(KEYS, skills_of(rng, 1_500).T, strict=True)}
    )
    models = pd.Index([f"lab{at % 10}/model-{at}" for at in range(500)], name="model")
    published = published.assign(
        model=[f"other{at}/model" for at in range(1_500)],
        organisation=[f"other{at}" for at in range(1_500)],
        truthfulqa_mc1=rng.uniform(0.2, 0.6, 1_500),
    )
    benchmarks, validations = {}, {}
    for key, skills in zip(KEYS, skills_of(rng, 500).T, strict=True):
        pd.DataFrame(answers_for(rng, skills), models).to_csv(folder / f"{key}.csv")
        responses, recipe = read_matrix(folder / f"{key}.csv", name=key), Recipe(count=30, method="tracking")
        benchmarks[key], validations[key] = make_benchmark(responses, recipe, published=published)
    return benchmarks, validations, published


def test_the_joint_fit_recovers_the_population_and_gains_only_where_scores_go_together(simulated):
    _, validations, published = simulated
    population, figures = pooling.fit_joint(validations, published)
    assert population.weights @ population.means[:, :3] == pytest.approx(
        [ndtr(-DIFFICULTIES / 1.25**0.5).mean()] * 3, abs=0.01
    )

    # Told one score exactly, it must give the regression of the others on it.
    told = np.array([[0.35, np.nan, np.nan, np.nan], [0.65, np.nan, np.nan, np.nan]])
    means, _ = population.given(told, told * 0 + 1e-3)
    slopes = (means[1] - means[0])[1:3] / 0.3
    assert slopes == pytest.approx([0.93, 0], abs=0.07)  # 0.95, less the noise of 400 items

    overall = {key: figures[key]["groups"][0] for key in KEYS}
    gains = [1 - overall[key]["joint"]["error"] / overall[key]["value"]["error"] for key in KEYS]
    assert min(gains[:2]) > 0.1 and abs(gains[2]) < 0.04
    assert [overall[key]["joint"]["coverage"] for key in KEYS] == pytest.approx([0.95] * 3, abs=0.025)
    assert population.trust[:2].min() >= 0.7


def test_the_learned_share_of_a_difference_is_the_quantile_of_its_errors():
    rng, count = np.random.default_rng(0), 60_000
    disagreement = rng.uniform(0, 0.4, count)
    columns = {field.name: np.zeros(count) for field in fields(pairs.Pairs)}
    columns |= {"disagreement": disagreement, "ratio": np.abs(rng.normal(0, 0.1 + disagreement))}
    shares = pairs.fit_pairing(pairs.Pairs(**columns))(at := np.array([0.04, 0.1, 0.2, 0.3]))
    assert shares == pytest.approx(1.96 * (0.1 + at), rel=0.05)


@pytest.mark.parametrize(("kept_answers", "max_excess"), [(0, 1.35), (0.8, 2.5)], ids=["strangers", "near-copies"])
def test_the_interval_of_a_difference_holds_the_true_one(simulated, kept_answers, max_excess):
    rng, benchmark = np.random.default_rng(1), simulated[0]["one"]
    first, fresh = (answers_for(rng, rng.normal(size=600)) for _ in range(2))
    second = np.where(rng.random(first.shape) < kept_answers, first, fresh)
    columns = [item.full_id for item in benchmark.items]
    differences = [
        estimator.difference(*(estimator.estimate(run[columns], benchmark) for run in pair))
        for pair in zip(first, second, strict=True)
    ]
    low, value, high = np.array([(change.low, change.value, change.high) for change in differences]).T
    true = (second - first).mean(axis=1)
    assert np.mean((low <= true) & (true <= high)) >= 0.95
    # It is wider than these pairs need, most so for near-copies: 30 items leave 11 points open even with no flip.
    assert np.mean(high - low) < max_excess * 2 * np.quantile(np.abs(true - value), 0.95)
    assert np.mean(true - value) == pytest.approx(0, abs=0.01)
