import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import estimator
from estimator import BENCHMARKS, CalibrationError, InputError
from estimator.benchmarks.calibration import embedded
from estimator.benchmarks.files import read_benchmark
from estimator.fitting import catalogue, headline
from estimator.fitting.build import build
from estimator.fitting.predictor import fit_predictor
from estimator.fitting.responses import read_responses
from estimator.fitting.shrinking import read_matrix
from estimator.fitting.simulation import TrainingRuns
from estimator.resources import DATA
from leaderboard.reports import accuracy
from leaderboard.reports.readme import with_figures
from tests.support.processes import ROOT, tinyboard
from tests.support.runs import plausible_scores

COLUMNS = BENCHMARKS["mmlu"].item_ids


def real_responses(shared, benchmark):
    return read_responses(BENCHMARKS[benchmark], [shared / "data" / "responses" / f"{benchmark}.csv"])


def write_responses(path, runs=100, organisations=5):
    rows = []
    for seed, ability in enumerate(np.linspace(-2, 2, runs)):
        scores = plausible_scores("mmlu", seed, ability)
        rows.append([f"org{seed % organisations}/model-{seed}", 0.5 * scores.mean(), *scores])
    pd.DataFrame(rows, columns=["model", "full", *COLUMNS]).to_csv(path, index=False)
    return path


def test_the_gradient_of_the_headline_fit_is_exact():
    rng = np.random.default_rng(0)
    sample = TrainingRuns(rng.random((30, 6)), rng.random(30), rng.random(30))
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
    for key, benchmark in BENCHMARKS.items():
        items = shared / "data" / catalogue.table_of(key, "sources")["items"]
        assert catalogue.with_tiny_items(catalogue.facts_of(key), items).items == benchmark.items


@pytest.mark.parametrize("path", sorted((DATA / "benchmarks").glob("*.json")), ids=lambda path: path.stem)
def test_a_shipped_benchmark_passes_the_checks_on_a_users_file(path):
    assert read_benchmark(path).digest == read_benchmark(path, trusted=True).digest


def test_the_models_that_check_the_calibration_are_not_in_it(shared):
    responses = real_responses(shared, "truthfulqa")
    checks = pd.Series(responses.models).str.contains(r"^(?:openai-community/)?gpt2$|^EleutherAI/pythia-160m$")
    assert checks.any() and BENCHMARKS["truthfulqa"].model.runs <= len(responses) - checks.sum()


def test_the_scatter_shows_estimates_of_left_out_runs(shared):
    responses = real_responses(shared, "winogrande")
    left_out = responses.select(responses.folds == 3)
    values = fit_predictor(responses.select(responses.folds != 3)).predict(left_out.scores, left_out.benchmark)["value"]
    shown = pd.DataFrame(BENCHMARKS["winogrande"].reference).set_index("model").estimate
    both = pd.concat([shown, pd.Series(values, left_out.models, name="refitted")], axis=1).dropna()
    in_sample = pd.Series(embedded().score("winogrande", left_out.scores).values["value"], left_out.models)[both.index]
    assert len(both) > 20
    assert (both.estimate - both.refitted).abs().mean() < (both.estimate - in_sample).abs().mean() / 3


@pytest.mark.parametrize("key", [key for key in BENCHMARKS if key != "mmlu"])
def test_intervals_cover_real_runs_as_the_accuracy_page_says(shared, key):
    responses, stated = real_responses(shared, key), accuracy.main_rows(key)["value"]
    responses = responses.select(responses.sources == "leaderboard-v1")
    scored = estimator.estimate_many(responses.scores, key)
    value, margin = scored.values["value"], scored.margins["value"]
    misses = np.abs(value + scored.shift("value") - responses.full) / margin
    width = np.minimum(value + scored.shift("value") + margin, 1) - np.maximum(
        value + scored.shift("value") - margin, 0
    )

    assert 0.95 <= stated["coverage"] < 0.985
    assert width.mean() == pytest.approx(stated["width"], rel=0.03)
    # The final fit has seen these runs, so it covers a few more. A third narrower, the intervals would be too narrow.
    assert np.mean(misses <= 0.67) < 0.95 <= np.mean(misses <= 1) <= stated["coverage"] + 0.025
    assert min(np.mean(third <= 1) for third in np.array_split(misses[np.argsort(value)], 3)) > 0.93
    assert np.mean(value - responses.full) == pytest.approx(0, abs=0.002)

    # The stated error is that of the held-out estimates, a sample of which the file keeps.
    held_out = pd.DataFrame(BENCHMARKS[key].reference).loc[lambda runs: runs.model.isin(responses.models)]
    assert (held_out.estimate - held_out.full).abs().mean() == pytest.approx(stated["error"], rel=0.1)


def test_the_docs_show_the_figures_of_the_shipped_calibration():
    for name, flags in {"accuracy.md": (), "accuracy-chat.md": ("--suite", "chat")}.items():
        page = ROOT / "docs" / "measurements" / name
        assert page.read_text(encoding="utf-8") == tinyboard("accuracy", *flags).stdout
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert with_figures(readme) == readme and readme.count("<!-- figures of") == 2


def test_own_responses_give_a_deterministic_calibration_that_can_be_used(tmp_path):
    responses = write_responses(tmp_path / "runs.csv")
    results = [tinyboard("calibrate", "--responses", f"mmlu={responses}", "--out", tmp_path / out) for out in "ab"]
    assert [result.returncode for result in results] == [0, 0]
    assert "100%" in results[0].stderr
    assert (tmp_path / "a/calibration.json").read_bytes() == (tmp_path / "b/calibration.json").read_bytes()
    refitted, scores = estimator.open_calibration(tmp_path / "a"), plausible_scores("mmlu", 999)
    assert estimator.estimate(scores, "mmlu", refitted).value == pytest.approx(0.5 * scores.mean(), abs=0.04)
    assert estimator.estimate(scores, "arc", refitted).value == estimator.estimate(scores, "arc").value
    assert refitted.name in tinyboard("accuracy", tmp_path / "a").stdout


def test_bad_response_files_are_refused_with_the_place(tmp_path):
    path = write_responses(tmp_path / "runs.csv", runs=5)
    with pytest.raises(InputError, match=r"runs.csv: 5 models .* too few"):
        build(tmp_path / "out", None, {"mmlu": [path]})
    pd.read_csv(path).assign(full=55).to_csv(path, index=False)
    with pytest.raises(InputError, match=r"runs.csv, line 2: .* fraction"):
        read_responses(BENCHMARKS["mmlu"], [path])


def test_checkpoints_of_one_organisation_are_too_few(tmp_path):
    path = write_responses(tmp_path / "runs.csv", runs=99, organisations=1)
    result = tinyboard("calibrate", "--responses", f"mmlu={path}", "--out", tmp_path / "out")
    assert result.returncode == 2 and "1 organisation(s) are too few" in result.stderr and "at least" in result.stderr


def test_responses_as_users_save_them_read_alike(shared):
    paths = [shared / "faults" / "scores" / f"responses-{name}.csv" for name in ("semicolons", "blank-row")]
    one, other = (read_responses(BENCHMARKS["mmlu"], [path]) for path in paths)
    clean = pd.read_csv(paths[1]).dropna(how="all")
    for responses in (one, other):
        np.testing.assert_array_equal(responses.scores, clean[COLUMNS].to_numpy())
    np.testing.assert_array_equal(*(read_matrix(path).scores for path in paths))


@pytest.mark.parametrize("content", ["", "[]", '{"format": 2}', '{"format": 1, "name": "x"}'])
def test_a_broken_calibration_is_refused(tmp_path, content):
    (tmp_path / "calibration.json").write_text(content)
    with pytest.raises(CalibrationError, match="not a tinyboard calibration"):
        estimator.open_calibration(tmp_path)
