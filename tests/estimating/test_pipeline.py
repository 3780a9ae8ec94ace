"""From a response matrix to a benchmark: the figures are honest, and accidents of the file change nothing."""

import json

import numpy as np
import pandas as pd
import pytest

import estimator
from estimator.fitting.build import read_matrices, recipe_of
from estimator.fitting.organisations import organisations_of
from estimator.fitting.pipeline import make_benchmark
from estimator.fitting.shrinking import comparing
from leaderboard.reports.accuracy import method_rows
from tests.support.logs import STAMP, write_results, write_rows
from tests.support.runs import codes
from tests.support.suites import answers_of, write_matrix


@pytest.fixture
def table(tmp_path):
    """Forty models of five organisations, with items named task:0 to task:119."""
    matrix = pd.read_csv(write_matrix(tmp_path, "short", 40, 5), index_col=0)
    return matrix.rename(columns=lambda name: name.replace("short/", "task:"))


@pytest.fixture
def shrunk(tmp_path):
    def shrink(matrix, **options):
        matrix.to_csv(tmp_path / "task.csv")
        return estimator.shrink(tmp_path / "task.csv", 20, "task", **options)

    return shrink


@pytest.mark.parametrize("method", [None, "clustering"])
@pytest.mark.parametrize("prefix", ["task:", "", "q"])
def test_the_order_of_columns_and_rows_changes_nothing(table, shrunk, method, prefix):
    table.columns = [name.replace("task:", prefix) for name in table.columns]
    shuffled = table.sample(frac=1, axis=1, random_state=0).sample(frac=1, random_state=1)
    benchmark = shrunk(shuffled, method=method)
    assert benchmark == shrunk(table, method=method)
    assert [f"{prefix}{item.full_id}" for item in benchmark.items] == benchmark.item_ids


def test_names_without_numbers_take_their_doc_id_from_their_column(table, shrunk):
    table.columns = [f"{at * 7919 % 1000:03x}z" for at in range(table.shape[1])]
    table[table.columns[0]] = np.nan  # an item that is left out still counts
    benchmark = shrunk(table, method="tracking")
    assert [table.columns[item.full_id] for item in benchmark.items] == benchmark.item_ids
    assert shrunk(table.iloc[:, ::-1], method="tracking").digest == benchmark.digest


def test_where_all_items_are_alike_the_gain_is_credited_to_the_fit(shrunk):
    chances = np.linspace(0.45, 0.55, 100)[:, None]
    models = pd.Index([f"lab{at % 10}/model-{at}" for at in range(100)], name="model")
    right = pd.DataFrame((np.random.default_rng(0).random((100, 400)) < chances).astype(int), models)
    measured = shrunk(right, method="tracking").measured
    errors = {method: figures["error"] for method, figures in measured["methods"].items()}
    # The plain mean has the sampling error of 20 coin flips. A fit errs about as much as guessing the average.
    assert errors["random_mean"] == pytest.approx(np.sqrt(2 / np.pi * 0.25 / 20 * (1 - 20 / 400)), rel=0.1)
    assert errors["random"] == pytest.approx(np.abs(right.mean(axis=1) - 0.5).mean(), rel=0.1)
    assert errors["random"] < errors["tracking"] < errors["random_mean"] / 1.5
    assert "random items with the same fit do about as well" in measured["notes"][-1]


def test_each_fold_is_scored_by_a_method_that_was_picked_without_it(table, shrunk, monkeypatch):
    organisations_seen = []

    def pick(responses, count, seed):
        organisations_seen.append(len(set(responses.organisations)))
        return "predictive" if organisations_seen[-1] == 5 else "clustering"

    fixed = shrunk(table, method="clustering").measured["methods"]
    monkeypatch.setattr(comparing, "best_method", pick)
    measured = shrunk(table).measured
    assert (organisations_seen, measured["method"]) == ([4, 4, 4, 4, 4, 5], "predictive")
    assert measured["methods"]["predictive"]["error"] == fixed["clustering"]["error"] != fixed["predictive"]["error"]


@pytest.mark.parametrize(("method", "label"), [(None, "automatic (predictive) *"), ("predictive", "predictive *")])
def test_the_figures_of_an_automatic_pick_are_labelled_so(table, shrunk, monkeypatch, tmp_path, method, label):
    monkeypatch.setattr(comparing, "best_method", lambda *_: "predictive")
    estimator.save_benchmark(shrunk(table, method=method), tmp_path / "task.json")
    rows = method_rows([(20, estimator.load_benchmark(tmp_path / "task.json").measured)])
    assert [row[1] for row in rows[1:]] == [
        "stratified",
        "tracking",
        label,
        "clustering",
        "random",
        "random, plain mean",
    ]


@pytest.mark.parametrize(
    "names",
    [
        ["meta-llama/Llama-2-7b", "meta_llama-3-70b", "Meta-Llama-3-8B", "llama_07B", "Meta_Llama/x", "meta-llama__y"],
        ["Qwen/Qwen2-7B", "qwen/qwen-7b", "Qwen1.5-110B", "qwen_qwen1.5-14b"],
        ["my-lab/a", "My_Lab/b", "my-lab_c", "my_lab__d"],
        ["01-ai/Yi-6B", "01-ai_yi-34b", "Yi-34B"],
        ["openai_gpt-4o", "gpt-3.5-turbo", "openai-community/gpt2"],
    ],
)
def test_an_organisation_is_one_however_it_is_spelled(names):
    others = ["meta-math/MetaMath-7B", "my/model", "lab1/model", "lab2/model"]
    organisations = organisations_of([*names, *others]).tolist()
    assert len(set(organisations[: len(names)])) == 1
    assert len(set(organisations)) == 1 + len(others)


def write_log_of_both_metrics(folder, ability=1, seed=500):
    acc = answers_of("short", ability, seed)
    rows = [{"doc_id": at, "doc": {}, "acc": int(right), "acc_norm": int(1 - right)} for at, right in enumerate(acc)]
    write_rows(folder / f"samples_task_{STAMP}.jsonl", rows)
    return folder


@pytest.mark.parametrize("told_by", ["flag", "row", None])
def test_the_metric_is_settled_when_shrinking(table, run, tmp_path, told_by):
    heading, *rows = table.to_csv().splitlines()
    (tmp_path / "task.csv").write_text("\n".join([heading, *[",acc" * table.shape[1]] * (told_by == "row"), *rows]))
    flags = ["--method", "tracking", *["--metric", "acc"] * (told_by == "flag")]
    said = run("shrink", tmp_path / "task.csv", "--items", 20, "--out", tmp_path / "task.json", *flags).err
    (scored,) = estimator.read(write_log_of_both_metrics(tmp_path / "logs"), suite=tmp_path / "task.json")
    is_guess = told_by is None
    assert scored.benchmarks["task"].metric == ("acc_norm" if is_guess else "acc")
    assert ("acc_norm, acc. If" in said, "--metric" in said) == (is_guess, is_guess)
    assert codes(scored.warnings) == ["metric"] * is_guess


def test_a_benchmarks_file_can_be_loaded_twice(table, shrunk, tmp_path):
    estimator.save_benchmark(shrunk(table, metric="acc", method="tracking"), tmp_path / "task.json")
    logs = write_log_of_both_metrics(tmp_path / "logs")
    first, second = (estimator.read(logs, suite=tmp_path / "task.json")[0] for _ in range(2))
    assert first.estimates() == second.estimates()


def test_shrinking_logs_of_two_metrics_says_which_it_took(run, tmp_path):
    for seed, ability in enumerate(np.linspace(-2, 2, 20)):
        write_results(write_log_of_both_metrics(tmp_path / str(seed), ability, seed), f"org{seed % 5}/model-{seed}")
    for flags, note in {
        (): "Read acc_norm of task. The logs also have acc:",
        ("--metric", "acc"): "Read acc of",
    }.items():
        sizes = json.loads(run("shrink", tmp_path, "--items", "10,11", "--name", "task", "--json", *flags).out)
        assert sizes[0]["notes"][0].startswith(note)


def test_a_recipe_rebuilds_its_built_in_benchmark_and_keeps_given_items(shared):
    shipped, recipe = estimator.load_benchmark("ifeval"), recipe_of("ifeval")
    responses = read_matrices("ifeval", shared / "data", recipe.seed)
    rebuilt, _ = make_benchmark(responses, recipe, item_ids=shipped.item_ids)
    scores = responses.scores[:, responses.columns_of(shipped.item_ids)]
    assert rebuilt.items == shipped.items
    assert rebuilt.score(scores).values["value"] == pytest.approx(shipped.score(scores).values["value"], abs=1e-4)
    # The items were chosen on these very models, so the stated error must come from choosing anew.
    in_sample_error = np.abs(shipped.score(scores).values["value"] - responses.full).mean()
    assert rebuilt.measured["sources"][0]["value"]["error"] > 1.5 * in_sample_error
