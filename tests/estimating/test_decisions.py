"""The gate, the likelihood, the table and the report, mostly through the command line."""

import csv
import io
import json
import re

import numpy as np
import pytest
import yaml
from scipy.stats import norm

import estimator
from estimator import BENCHMARKS, Comparison, Scorecard
from tests.support.logs import copy_with, likelihoods_of, log_path, rows_of, with_likelihoods
from tests.support.pairs import as_run
from tests.support.processes import unwrapped
from tests.support.runs import as_lists, make_run, plausible_scores


@pytest.fixture
def saved(tmp_path):
    def save(name, **options):
        (tmp_path / f"{name}.json").write_text(json.dumps(as_lists(make_run(**options))))
        return tmp_path / f"{name}.json"

    return save


def test_the_gate_has_three_outcomes_and_undecided_names_a_tolerance_that_passes(run, saved):
    base, weak = saved("base", ability=1), saved("weak", ability=-2)
    run("compare", base, weak, "--tolerance", 1, status=1)
    undecided = json.loads(run("compare", base, base, "--tolerance", 0.1, "--json", status=4).out)
    supported = 100 * undecided["gate"]["supported"]
    run("compare", base, base, "--tolerance", supported + 0.01)
    run("compare", base, base, "--tolerance", supported - 0.01, status=4)
    several = json.loads(run("compare", base, base, weak, "--tolerance", 5, "--json", status=1).out)
    assert [candidate["gate"]["outcome"] for candidate in several["candidates"]] == ["within", "worse"]


def test_a_missing_benchmark_is_refused_unless_it_is_left_out(run, saved):
    base, part = saved("base"), saved("part", benchmarks=["arc"])
    assert "--only" in run("compare", base, part, "--tolerance", 5, status=2).err
    run("compare", base, part, "--tolerance", 5, "--only", "ARC")
    run("compare", base, part, "--fail-on-regression")


def test_a_broken_run_never_passes(run, shared):
    broken = shared / "faults" / "nan_some.tar.gz"
    assert "nan" in run("compare", broken, broken, "--tolerance", 100, status=4).out


def test_the_flexible_score_can_be_chosen(run, smollm, tmp_path):
    def raised(row):
        return row | {"exact_match": float(row["doc_id"] < 8)} if row["filter"] == "flexible-extract" else row

    def far_raised(row):
        return row | {"exact_match": 1.0} if row["filter"] == "flexible-extract" else row

    base, fallen = (copy_with(smollm, tmp_path / edit.__name__, "gsm8k", edit) for edit in (far_raised, raised))
    assert "--flexible" in run("compare", base, fallen).err
    run("compare", base, fallen, "--tolerance", 5, "--flexible", status=1)


def test_many_tests_make_failing_harder_and_passing_no_easier():
    baseline, candidate = (make_run(ability=ability, benchmarks=["gsm8k"], evidence="logs") for ability in (1, -1))
    change = estimator.difference(baseline.estimates()["gsm8k"], candidate.estimates()["gsm8k"])
    supported = estimator.judge(baseline, candidate, 0).candidates[0][1].supported
    for tolerance, outcomes in ((-change.high - 0.002, ["worse", "undecided"]), (supported, ["within", "within"])):
        assert [estimator.judge(baseline, [candidate] * count, tolerance).outcome for count in (1, 7)] == outcomes


@pytest.mark.parametrize("key", BENCHMARKS)
@pytest.mark.parametrize("ability", [-4, 0, 3])
def test_no_single_flip_is_clear_and_the_same_answers_leave_a_margin(key, ability):
    scores = plausible_scores(key, ability=ability).round()
    base, *flipped = (estimator.estimate(vector, key) for vector in [scores, *np.abs(np.eye(100) - scores)])
    assert {estimator.difference(base, other).verdict for other in flipped} == {"unclear"}
    assert estimator.difference(base, base).margin > 0


def test_compare_takes_rows_and_obeys_benchmark_on_logs(run, gpt2, smollm):
    row = re.search(r"id (\w+)", run("submit", gpt2).out)[1]
    assert list(json.loads(run("compare", row, smollm, "--benchmark", "arc", "--json").out)["differences"]) == ["arc"]


def test_the_likelihood_sees_what_accuracy_cannot(run, smollm, tmp_path):
    def lowered(row):
        return with_likelihoods(row, [value - 1 for value in likelihoods_of(row)])

    worse = copy_with(smollm, tmp_path, "arc", lowered)
    difference = json.loads(run("compare", smollm, worse, "--json").out)["differences"]["arc"]
    rows = rows_of(log_path(smollm, "arc"))
    right = [row["doc"]["choices"]["label"].index(row["doc"]["answerKey"]) for row in rows]
    sizes = [len(row["arguments"][f"gen_args_{at}"]["arg_1"].encode()) for row, at in zip(rows, right, strict=True)]
    assert (difference["value"], difference["verdict"], difference["likelihood"]["verdict"]) == (0, "unclear", "worse")
    assert difference["likelihood"]["value"] == pytest.approx(-np.mean(1 / np.array(sizes)))
    assert "changed for the worse; accuracy cannot tell" in unwrapped(run("compare", smollm, worse, "--details").out)


def test_the_likelihood_is_left_out_when_prompts_differ(smollm, tmp_path):
    def reworded(row):
        arguments = {
            name: request | {"arg_0": f"Think. {request['arg_0']}"} for name, request in row["arguments"].items()
        }
        return row | {"arguments": arguments, "prompt_hash": "other"}

    cards = (Scorecard(estimator.read(path)[0]) for path in (smollm, copy_with(smollm, tmp_path, "arc", reworded)))
    comparison = Comparison(*cards, only=["arc"])
    assert (comparison.likelihoods, [note.code for note in comparison.notes]) == ({}, ["prompts"])


def test_a_table_is_in_step_order_in_every_format(run, shared):
    path = shared / "faults" / "checkpoints.tar.gz"
    rows = json.loads(run("table", path, "--format", "json").out)
    assert [row["step"] for row in rows] == [500, 1000, 2000]
    assert [row["top"] for row in rows] == [False, False, True]
    assert [row["best"] for row in rows] == [True, True, True]  # the first differs by 22 answers gained and 25 lost
    assert all({"label", "benchmarks", "average", "best"} <= set(row) for row in rows)
    as_csv = csv.DictReader(io.StringIO(run("table", path, "--format", "csv").out))
    assert [row["step"] for row in as_csv] == ["500", "1000", "2000"]
    for form in ("text", "markdown"):
        assert re.search(r"500.*\n.*1,?000.*\n.*2,?000", run("table", path, "--format", form).out)


def test_the_best_are_all_that_cannot_be_told_from_the_top():
    # Each run is the top one with so many right answers lost.
    runs = [as_run(f"lost {lost}", "gsm8k", np.arange(100) < 80 - lost) for lost in (20, 0, 2, 6, 1, 1, 1, 1, 1, 1)]
    rows = estimator.tabulate(runs).rows[:4]
    pairwise = [estimator.difference(runs[1].estimates()["gsm8k"], run.estimates()["gsm8k"]) for run in runs[:4]]
    assert [row.top for row in rows] == [False, True, False, False]
    assert [change.verdict for change in pairwise] == ["worse", "unclear", "unclear", "worse"]
    # Beside the top run alone, six lost answers are clear. As one of nine rivals they are not.
    assert [row.best for row in rows] == [False, True, True, True]
    assert [row.best for row in estimator.tabulate([runs[1], runs[3]]).rows] == [True, False]
    widening = norm.ppf(1 - 0.025 / 9) / 1.96
    assert (rows[3].behind.value, rows[3].behind.margin) == pytest.approx(
        (pairwise[3].value, widening * pairwise[3].margin)
    )


def test_a_report_is_one_file_with_no_question_or_path_and_text_stays_text(run, gpt2, smollm, tmp_path):
    question = rows_of(log_path(smollm, "arc"))[0]["doc"]["question"][:30]
    for name in ("report.html", "report.md"):
        labels = ["--label", "<script>alert(1)</script>", "--label", "[a](b)|c"]
        run("report", gpt2, smollm, "--out", tmp_path / name, "--tolerance", 3, *labels)
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert "SmolLM2-360M" in text and "bfloat16" in text
        assert [bad for bad in (question, str(smollm.parent), "<script>alert", "<script src=") if bad in text] == []
    assert [line for line in text.splitlines() if "[a](b)|c" in line and not line.startswith("    ")] == []


def test_the_model_index_names_every_figure_an_estimate(run, smollm, tmp_path):
    run("report", smollm, "--out", tmp_path / "card.yaml")
    (model,) = yaml.safe_load((tmp_path / "card.yaml").read_text(encoding="utf-8"))["model-index"]
    metrics = [metric for result in model["results"] for metric in result["metrics"]]
    assert len(metrics) >= 6 and all("estimate" in metric["name"].lower() for metric in metrics)
