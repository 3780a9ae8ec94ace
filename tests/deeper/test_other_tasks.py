"""Logs of tasks that have no tiny items."""

import csv
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import estimator
from estimator import InputError, Scorecard, estimate_deep, item_order
from tests.support.deeper import flipped, start_of, write_task_log
from tests.support.logs import STAMP, log_path, rows_of, with_likelihoods, write_rows

TASK = {"my_task": 800}
SCORES = {f"my_task:{at}": float(draw < 0.6) for at, draw in enumerate(np.random.default_rng(0).random(800))}
SAMPLE = start_of(SCORES, TASK, 300)


def with_metric(**facts):
    return {"configs": {"my_task": {"metric_list": [{"metric": "acc", **facts}]}}}


def test_real_agents_get_a_score_a_comparison_a_table_and_a_report(run, shared, tmp_path):
    agents = pd.read_csv(shared / "data" / "full" / "swebench_verified.csv.gz", index_col=0)
    agents, task = agents.loc[agents.mean(axis=1).sort_values().index[[-1, 60]]], {"swebench_verified": 500}
    for name, (_, scores) in zip("ab", agents.iterrows(), strict=True):
        write_task_log(tmp_path / "out" / name, start_of(scores, task, 200), 500, f"lab/{name}", ["resolved"])
    one, other = tmp_path / "out" / "a", tmp_path / "out" / "b"
    figures = json.loads(run("score", one, "--json").out)["runs"][0]["benchmarks"]["swebench_verified"]
    assert figures["deep"] == pytest.approx(
        estimate_deep(start_of(agents.iloc[0], task, 200), task, sampled=False).to_dict()
    )
    assert (figures["value"], figures["gpirt"], figures["metric"]) == (figures["deep"]["value"], None, "resolved")
    assert "200 of 500" in run("score", one).out and "nan" not in run("score", one).out
    assert "Worse than" in run("compare", one, other, "--tolerance", 2, status=1).out
    assert [row["best"] for row in json.loads(run("table", tmp_path / "out", "--format", "json").out)] == [True, False]
    for ending in ("md", "html"):
        assert "Worse than" in run("report", one, other, "--tolerance", 2, "--out", tmp_path / f"report.{ending}").out
    assert "200 of 500" in (tmp_path / "report.md").read_text()
    run("report", one, "--out", tmp_path / "card.yaml")
    assert "Submitted" in run("submit", one).out


def test_a_whole_log_is_exact_and_undecided_gives_the_command(run, tmp_path):
    whole, short = (
        write_task_log(tmp_path / "a", SCORES, 800),
        write_task_log(tmp_path / "b", start_of(SCORES, TASK, 50), 800),
    )
    card = Scorecard(estimator.read(whole)[0])
    assert card.deep["my_task"].exact and card.run.benchmarks["my_task"].full == pytest.approx(
        np.mean([*SCORES.values()])
    )
    assert (
        "tinyboard items --task my_task --size 800 --count"
        in run("compare", whole, short, "--tolerance", 2, status=4).out
    )


def test_the_first_usable_metric_counts_unless_another_is_named(run, tmp_path):
    def edit(row):
        return row | {"acc_norm": 1.0, "perplexity": -3.5}

    folder = write_task_log(tmp_path / "a", SAMPLE, 800, metrics=["acc", "acc_norm", "perplexity"], edit=edit)
    assert "is scored by acc. Its rows average 58.3 by acc; 100.0 by acc_norm." in run("score", folder).out
    assert "has no metric 'f1'" in run("score", folder, "--metric", "f1", status=2).err
    assert "line 1 has '-3.5', which is no score" in run("score", folder, "--metric", "perplexity", status=2).err
    assert estimator.read(folder, metric="acc_norm")[0].estimates()["my_task"].raw == 1
    folder = write_task_log(tmp_path / "b", SAMPLE, 800, metrics=["perplexity", "acc"], edit=edit)
    assert estimator.read(folder)[0].benchmarks["my_task"].metric == "acc"


def test_a_filter_is_part_of_the_metric(tmp_path):
    (path,) = write_task_log(tmp_path, SAMPLE, 800).glob("samples*")
    rows = rows_of(path)
    write_rows(path, [row | {"filter": "strict"} for row in rows] + [row | {"filter": "lax", "acc": 1} for row in rows])
    (run,) = estimator.read(tmp_path, metric="acc")
    assert "is scored by acc,strict. Its rows average 58.3 by acc,strict; 100.0 by acc,lax." in run.warnings[0].message
    assert run.estimates()["my_task"].raw < 1
    assert estimator.read(tmp_path, metric="acc,lax")[0].estimates()["my_task"].raw == 1


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"edit": lambda row: row | {"acc": [1, 0]}}, r"line 1 has '\[1, 0\]'"),
        ({"edit": lambda row: row | {"acc": 100 * row["acc"]}}, "has '100.0'"),
        (with_metric(aggregation="median"), "aggregated by 'median'"),
        (with_metric(aggregation="mean", higher_is_better=False), "lower is better"),
        ({"metrics": ["mcc"], "results": {"my_task": {"mcc,none": 0.9}}}, "not the mean of its rows"),
    ],
)
def test_a_metric_that_is_no_mean_of_scores_is_refused_with_the_reason(tmp_path, options, reason):
    with pytest.raises(InputError, match=f"samples_my_task.*{reason}.*mean of per-item scores"):
        estimator.read(write_task_log(tmp_path, SAMPLE, 800, **options))


def test_a_function_that_takes_the_mean_will_do(tmp_path):
    figure = {"my_task": {"acc,none": np.mean(list(SAMPLE.values()))}}
    folder = write_task_log(tmp_path, SAMPLE, 800, results=figure, **with_metric(aggregation="def agg(items): …"))
    assert Scorecard(estimator.read(folder)[0]).deep["my_task"].items == 300


def test_the_size_must_come_from_the_results_file(tmp_path):
    with pytest.raises(InputError, match="gives the task 400 items"):
        estimator.read(write_task_log(tmp_path, SAMPLE, 400))
    next(tmp_path.glob("results*")).unlink()
    with pytest.raises(InputError, match="needs its size"):
        estimator.read(tmp_path)


def test_a_file_that_is_cut_off_says_so(tmp_path):
    (path,) = write_task_log(tmp_path, SAMPLE, 800).glob("samples*")
    rows = sorted(rows_of(path), key=lambda row: list(SAMPLE).index(f"my_task:{row['doc_id']}"))
    path.write_bytes(write_rows(path, rows).read_bytes()[:-20])
    (run,) = estimator.read(tmp_path)
    assert ([warning.code for warning in run.warnings], Scorecard(run).deep["my_task"].items) == (["truncated"], 299)


def test_runs_whose_questions_differ_are_refused_and_so_is_a_saved_one(run, tmp_path):
    def edit(row):
        return row | {"doc": {"problem": "Another."}} if f"my_task:{row['doc_id']}" == list(SAMPLE)[7] else row

    one, other = (
        write_task_log(tmp_path / "a", SAMPLE, 800),
        write_task_log(tmp_path / "b", SAMPLE, 800, "lab/b", edit=edit),
    )
    (tmp_path / "saved.json").write_text(run("score", one, "--json").out)
    (tmp_path / "saved.csv").write_text(run("table", one, "--format", "csv").out)
    for baseline in (one, tmp_path / "saved.json", tmp_path / "saved.csv"):
        run("compare", baseline, one, "--tolerance", 2)
        assert f"different questions: {list(SAMPLE)[7]}" in run("compare", baseline, other, status=2).err
    assert "different questions" in run("table", one, other, status=2).err
    larger = write_task_log(tmp_path / "c", start_of(SCORES | {"my_task:800": 1}, {"my_task": 801}, 300), 801, "lab/c")
    assert "size" in run("compare", one, larger, "--tolerance", 2, status=2).err
    assert "size" in run("table", one, larger, status=2).err


def test_questions_under_other_ids_are_paired_by_content(tmp_path):
    doc_ids = iter(sorted(int(name.partition(":")[2]) for name in SAMPLE))
    one = write_task_log(tmp_path / "a", SAMPLE, 800)
    other = write_task_log(tmp_path / "b", SAMPLE, 800, edit=lambda row: row | {"doc_id": next(doc_ids)})
    ((comparison, gate),) = estimator.judge(*(estimator.read(folder)[0] for folder in (one, other)), 0.02).candidates
    assert (gate.outcome, comparison.differences["my_task"].lost_ids) == ("within", ())


def test_a_whole_log_under_other_ids_is_paired_with_part_of_one(tmp_path):
    whole = write_task_log(tmp_path / "a", SCORES, 800, edit=lambda row: row | {"doc_id": 799 - row["doc_id"]})
    runs = [estimator.read(folder)[0] for folder in (whole, write_task_log(tmp_path / "b", SAMPLE, 800))]
    assert [estimator.judge(*pair, 0.02).outcome for pair in (runs, runs[::-1])] == ["within"] * 2


def test_a_broken_run_never_passes(tmp_path):
    def edit(row):
        return with_likelihoods(row, [np.nan] * 2 if row["doc_id"] % 100 == 0 else [-1 - row["doc_id"] % 2, -1.5])

    (run,) = estimator.read(write_task_log(tmp_path, SCORES, 800, edit=edit))
    ((_, gate),) = estimator.judge(run, run, 0.1).candidates
    assert (gate.outcome, gate.broken) == ("undecided", {"my_task": ("nan",)})
    assert Scorecard(run).deep["my_task"].items == 792


def test_several_tasks_are_each_scored_and_averaged(run, tmp_path):
    scores = SAMPLE | dict.fromkeys(item_order({"average": 800})[:300], 1.0)
    one = write_task_log(tmp_path / "a", scores, 800)
    other = write_task_log(tmp_path / "b", flipped(scores, 0.4, keep=SAMPLE), 800)
    assert list(Scorecard(estimator.read(one)[0]).scores) == ["average_task", "my_task", "average"]
    run("compare", one, other, "--tolerance", 28, status=1)
    run("compare", one, other, "--tolerance", 28, "--on", "average")
    run("compare", one, other, "--tolerance", 2, "--only", "my_task")


@pytest.mark.parametrize("task", ["=cmd|<b>x", "-1+2"])
def test_a_tasks_name_stays_text(run, tmp_path, task):
    folder = write_task_log(tmp_path / "out", dict.fromkeys(item_order({task: 800})[:50], 1), 800)
    heading = next(csv.reader(run("table", folder, "--format", "csv").out.splitlines()))
    assert [name for name in heading if name[0] in "=+-@"] == []
    for ending in ("md", "html"):
        run("report", folder, folder, "--tolerance", 1, "--out", tmp_path / f"report.{ending}")
        lines = (tmp_path / f"report.{ending}").read_text().splitlines()
        assert all(ending == "md" and line.startswith("    ") for line in lines if "cmd|<b>" in line)  # code blocks


def test_beside_a_benchmark_it_is_scored_too_or_alone_if_named(run, smollm, tmp_path):
    shutil.copy(log_path(smollm, "arc"), write_task_log(tmp_path, SAMPLE, 800) / f"samples_tinyArc_{STAMP}.jsonl")
    assert [list(read.benchmarks) for read in estimator.read(tmp_path)] == [["arc", "my_task"]]
    assert [list(read.benchmarks) for read in estimator.read(tmp_path, task="my_task")] == [["my_task"]]
    assert "it has: my_task" in run("score", tmp_path, "--task", "other", status=2).err


def test_a_cut_task_of_the_plug_in_is_not_taken_for_a_whole_one(tmp_path):
    scores = {f"tiny_mine:{at}": 1.0 for at in range(50)}
    write_task_log(
        tmp_path, scores, 50, edit=lambda row: row | {"doc": row["doc"] | {"tinyboard_doc_id": row["doc_id"]}}
    )
    with pytest.raises(InputError, match="name another suite"):
        estimator.read(tmp_path)
