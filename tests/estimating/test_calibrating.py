import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import estimator
from estimator import BENCHMARKS, CalibrationError, InputError
from estimator.benchmarks.calibration import embedded
from estimator.fitting import catalogue, headline
from estimator.fitting.predictor import fit_predictor
from estimator.fitting.responses import COLUMNS, read_responses
from estimator.fitting.simulation import Sample
from estimator.resources import DATA
from leaderboard.reports import accuracy
from tests.support.processes import ROOT, tinyboard
from tests.support.runs import plausible_scores


def real_responses(shared, benchmark):
    return read_responses(BENCHMARKS[benchmark], [shared / "data" / "responses" / f"{benchmark}.csv"])


def write_responses(path, runs=100, organisations=10):
    rows = []
    for seed, ability in enumerate(np.linspace(-2, 2, runs)):
        scores = plausible_scores("mmlu", seed, ability)
        rows.append([f"org{seed % organisations}/model-{seed}", 0.5 * scores.mean(), *scores])
    pd.DataFrame(rows, columns=["model", "full", *COLUMNS]).to_csv(path, index=False)
    return path


def test_the_gradient_of_the_headline_fit_is_exact():
    rng = np.random.default_rng(0)
    sample = Sample(rng.random((30, 6)), rng.random(30), rng.random(30))
    start = headline.plain_mean_start(6)
    start += rng.normal(0, 0.2, len(start))
    numeric = approx_fprime(start, lambda point: headline.loss_and_gradient(point, sample)[0], 1e-7)
    assert headline.loss_and_gradient(start, sample)[1] == pytest.approx(numeric, abs=1e-4)


def test_an_organisation_stays_in_one_fold(shared):
    responses = real_responses(shared, "arc")
    assert pd.Series(responses.folds).groupby(responses.organisations).nunique().max() == 1
    assert len(set(responses.folds)) == 10


def test_the_committed_calibration_is_what_the_data_give(shared):
    responses = real_responses(shared, "winogrande")
    refitted = fit_predictor(responses).predict(responses.scores, responses.benchmark)
    committed = embedded().score("winogrande", responses.scores).values
    for name in ("value", "gpirt"):
        assert np.abs(refitted[name] - committed[name]).mean() < 0.001  # processors round differently
    assert catalogue.fingerprint_items(shared / "data" / "items") == json.loads((DATA / "items.json").read_text())


def test_the_models_that_check_the_calibration_are_not_in_it(shared):
    responses = real_responses(shared, "arc")
    others = responses.select(~np.isin(responses.models, ["gpt2", "openai-community/gpt2"]))
    assert embedded().benchmarks["arc"].runs == len(others) < len(responses)


def test_the_scatter_shows_estimates_of_left_out_runs(shared):
    responses = real_responses(shared, "winogrande")
    left_out = responses.select(responses.folds == 3)
    values = fit_predictor(responses.select(responses.folds != 3)).predict(left_out.scores, left_out.benchmark)["value"]
    shown = pd.read_csv(DATA / "reference.csv").query("benchmark == 'winogrande'").set_index("model").estimate
    both = pd.concat([shown, pd.Series(values, left_out.models, name="refitted")], axis=1).dropna()
    in_sample = pd.Series(embedded().score("winogrande", left_out.scores).values["value"], left_out.models)[both.index]
    assert len(both) > 20
    assert (both.estimate - both.refitted).abs().mean() < (both.estimate - in_sample).abs().mean() / 3


def test_measured_coverage_is_honest_and_the_docs_show_the_same_figures():
    figures = accuracy.measured()
    assert figures["calibration"] == embedded().name
    for key in set(BENCHMARKS) - {"mmlu"}:
        assert 0.92 <= accuracy.main_rows(key)["value"]["coverage"] <= 0.98
    assert (ROOT / "docs" / "accuracy.md").read_text(encoding="utf-8") == tinyboard("accuracy").stdout


def test_own_responses_give_a_deterministic_calibration_that_can_be_used(tmp_path):
    responses = write_responses(tmp_path / "runs.csv")
    results = [tinyboard("calibrate", "--responses", f"mmlu={responses}", "--out", tmp_path / out) for out in "ab"]
    assert [result.returncode for result in results] == [0, 0]
    assert "100%" in results[0].stderr
    assert (tmp_path / "a/calibration.json").read_bytes() == (tmp_path / "b/calibration.json").read_bytes()
    own, scores = estimator.open_calibration(tmp_path / "a"), plausible_scores("mmlu", 999)
    assert estimator.estimate(scores, "mmlu", own).value == pytest.approx(0.5 * scores.mean(), abs=0.04)
    assert estimator.estimate(scores, "arc", own).value == estimator.estimate(scores, "arc").value
    assert own.name in tinyboard("accuracy", tmp_path / "a").stdout


def test_bad_response_files_are_refused_with_the_place(tmp_path):
    path = write_responses(tmp_path / "runs.csv", runs=5)
    with pytest.raises(InputError, match="too few"):
        read_responses(BENCHMARKS["mmlu"], [path])
    pd.read_csv(path).assign(full=55).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"runs.csv, line 2: .* fraction"):
        read_responses(BENCHMARKS["mmlu"], [path])


@pytest.mark.parametrize("content", ["", "[]", '{"format": 2}', '{"format": 1, "name": "x"}'])
def test_a_broken_calibration_is_refused(tmp_path, content):
    (tmp_path / "calibration.json").write_text(content)
    with pytest.raises(CalibrationError, match="not a tinyboard calibration"):
        estimator.open_calibration(tmp_path)
