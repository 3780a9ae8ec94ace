"""Part of a task, as `--limit` gives it."""

import json

import numpy as np
import pytest

import estimator
from estimator import InputError, Scorecard
from leaderboard.figures.comparison import grouped_bars
from leaderboard.records import Submission, decode, encode
from tests.support.deeper import drawn_scores, start_of, write_deeper_log, write_task_log
from tests.support.logs import LATER, STAMP, greedy, write_results
from tests.support.runs import codes
from tests.support.tasks import gate_of, right_on

SCORES = {f"my_task:{at}": score for at, score in enumerate(right_on(0.7, 800))}


def first(count, scores=SCORES):
    return {name: score for name, score in scores.items() if int(name.rpartition(":")[2]) < count}


def read_log(folder, scores, size=800, **results):
    (run,) = estimator.read(write_task_log(folder, scores, size, f"lab/{folder.name}", **results))
    return run


def gsm8k_log(shared, folder, scores, limit=None):
    write_deeper_log(shared, folder, "gsm8k", scores)
    facts = {"n-samples": {"gsm8k": {"original": 1319, "effective": len(scores)}}, "configs": greedy("gsm8k")}
    config = {"model_args": "pretrained=lab/deep", "limit": limit}
    write_results(folder, "", shots={"gsm8k": 5}, config=config, **facts)
    return folder


@pytest.mark.parametrize(
    ("name", "metric", "expected"),
    [
        ("gsm8k_100", None, {"gsm8k (first 100 of 1,319)": 5}),
        ("gsm8k_100", "exact_match,flexible-extract", {"gsm8k (first 100 of 1,319)": 88}),
        ("math500_100", "math_verify", {"minerva_math500 (first 100 of 500)": 94}),
        (
            "mmlu_4_subjects",
            None,
            {
                "mmlu_abstract_algebra": 26,
                "mmlu_college_computer_science": 50,
                "mmlu_high_school_statistics (first 100 of 216)": 43,
                "mmlu_machine_learning (first 100 of 112)": 47,
            },
        ),
    ],
)
def test_real_logs_get_the_harnesss_figure_and_only_whole_tasks_are_exact(shared, name, metric, expected):
    (run,) = estimator.read(shared / "results" / "lm-eval" / name, metric=metric)
    by_title = {each.definition.title: each for each in run.estimates().values()}
    assert {title: 100 * each.value for title, each in by_title.items()} == pytest.approx(expected)
    for title, each in by_title.items():
        is_part = "first" in title
        assert (each.deep.exact, each.answers.full is None, "not_random" in each.codes) == (not is_part, *[is_part] * 2)


@pytest.mark.parametrize("count", [1, 200, 799])
def test_it_is_scored_on_all_of_its_items_and_advises_a_sample(run, tmp_path, count):
    write_task_log(tmp_path, first(count), 800)
    figures = json.loads(run("score", tmp_path, "--json").out)["runs"][0]["benchmarks"]["my_task"]
    assert figures["value"] == pytest.approx(np.mean([*first(count).values()]))
    assert (figures["part"], figures["full"], figures["sampled"]) == (f"first {count} of 800", None, False)
    assert figures["low"] < figures["high"] and "tinyboard items" in figures["warnings"][0]["message"]


@pytest.mark.parametrize("limit", [200, 1250])
def test_a_limit_on_a_benchmark_is_never_its_score(shared, tmp_path, limit):
    scores = first(limit, drawn_scores("gsm8k"))
    (estimate,) = estimator.read(gsm8k_log(shared, tmp_path, scores, limit))[0].estimates().values()
    assert (estimate.tiny, estimate.value) == (None, pytest.approx(np.mean([*scores.values()])))


def test_two_limited_runs_are_compared_and_named(run, verdicts):
    folder = verdicts("limit200")
    printed = run("compare", folder / "run1", folder / "run2", "--tolerance", 2, status=4).out
    assert "sums_big (first 200 of 1,319)" in printed and "exact" not in printed.replace("exact_match", "")
    assert "tinyboard items --task sums_big --size 1319" in printed
    assert gate_of(folder / "run1", folder / "run2", 0.05).outcome == "within"


@pytest.mark.parametrize("counts", [(200, 300), (300, 200), (800, 200), (200, 800)])
def test_runs_of_different_lengths_are_compared_on_the_shorter(tmp_path, counts):
    damaged = SCORES | dict.fromkeys(list(SCORES)[150:], 0.0)
    runs = [
        read_log(tmp_path / f"r{count}", first(count, each))
        for count, each in zip(counts, (SCORES, damaged), strict=True)
    ]
    (comparison, gate), lost = estimator.judge(*runs, 0.02).candidates[0], sum(list(SCORES.values())[150:200])
    change = comparison.differences["my_task"]
    assert (change.value, change.items, change.evidence) == (pytest.approx(-lost / 200), 200, "part")
    assert gate.outcome == "worse" and "first 200 of 800" in gate.reason and "my_task:200" in gate.reason


def test_a_whole_benchmark_is_paired_with_its_first_items(shared, tmp_path):
    scores = drawn_scores("gsm8k")
    whole = estimator.read(gsm8k_log(shared, tmp_path / "whole", scores))[0]
    part = estimator.read(gsm8k_log(shared, tmp_path / "part", first(200, scores), 200))[0]
    comparison, gate = estimator.judge(whole, part, 0.01).candidates[0]
    assert (comparison.differences["gsm8k"].lost_ids, comparison.differences["gsm8k"].items) == ((), 200)
    assert gate.commands[0].startswith("tinyboard items gsm8k --count")
    sample = estimator.read(gsm8k_log(shared, tmp_path / "sample", start_of(scores, "gsm8k", 400)))[0]
    with pytest.raises(InputError, match="not on the same items"):
        estimator.judge(sample, part, 0.02)


def test_a_log_without_its_failures_does_not_pass(tmp_path):
    damaged = SCORES | dict.fromkeys(list(SCORES)[::12], 0.0)
    kept = {name: score for name, score in damaged.items() if score == SCORES[name]}
    base = read_log(tmp_path / "base", first(400))
    gate = gate_of(base, read_log(tmp_path / "pruned", first(400, kept)), 0.04)
    assert gate.outcome == "undecided" and "lacks" in gate.reason
    assert gate_of(base, base, 0.04).outcome == "within"


def test_a_part_is_not_ranked_beside_the_tasks_score(run, tmp_path):
    read_log(tmp_path / "whole", SCORES)
    for name, count in (("short", 200), ("shorter", 100)):
        read_log(tmp_path / name, dict.fromkeys(first(count), 1.0))
    rows = {row["label"]: row for row in json.loads(run("table", tmp_path, "--format", "json").out)}
    assert {label: (row["best"], bool(row["mean"])) for label, row in rows.items()} == {
        "lab/short": (False, False),
        "lab/shorter": (False, False),
        "lab/whole": (True, True),
    }
    assert "100.0 (first 200 of 800)" in run("table", tmp_path).out
    assert "my_task (first 100 of 800)" in run("table", tmp_path / "short", tmp_path / "shorter").out


def test_a_part_has_a_row_of_its_own_in_the_plot(tmp_path):
    cards = {name: Scorecard(read_log(tmp_path / name, first(count))) for name, count in (("A", 800), ("B", 200))}
    assert [bar["y"] for bar in grouped_bars(cards)["data"]] == [["my_task "], ["my_task (first 200 of 800) "]]


def test_a_limited_group_keeps_its_subtasks(tmp_path):
    scores = {f"{name}:{at}": float(at < right) for name, right in (("big", 15), ("small", 5)) for at in range(20)}
    figures = {name: {"acc,none": score} for name, score in (("group", 0.5), ("big", 0.75), ("small", 0.25))}
    run = read_log(tmp_path, scores, 50, results=figures, group_subtasks={"group": ["big", "small"]})
    for card in map(Scorecard, (run, *estimator.read_data(Scorecard(run).to_dict()))):
        assert (card.titles["group"], card.estimates["group"].value) == ("group (40 of 100)", pytest.approx(0.5))
        parts = {each.definition.title: each.value for each in card.subtasks["group"].values()}
        assert parts == pytest.approx({"big (first 20 of 50)": 0.75, "small (first 20 of 50)": 0.25})


def test_a_later_limit_does_not_replace_the_benchmark(shared, tmp_path):
    scores = drawn_scores("gsm8k")
    for path in list(gsm8k_log(shared, tmp_path, first(200, scores), 200).iterdir()):
        path.rename(path.with_name(path.name.replace(STAMP, LATER)))
    (run,) = estimator.read(gsm8k_log(shared, tmp_path, scores))
    assert run.estimates()["gsm8k"].deep.exact and "superseded" in codes(run.warnings)


def test_a_part_is_stored_as_a_part(smollm, tmp_path):
    part = read_log(tmp_path, first(200))
    run = estimator.read(smollm)[0].with_answers(*part.benchmarks.values())
    stored = decode(encode(Submission.of(run, "lab/model")), "").run.benchmarks["my_task"]
    assert stored.definition == part.tasks["my_task"] and stored.definition.portion.startswith("first 200 of")


def test_limits_are_named(tmp_path):
    assert read_log(tmp_path / "huge", first(200), 600_000).benchmarks["my_task"].definition.whole_size == 600_000
    write_task_log(tmp_path / "many", SCORES, 800, metrics=[f"m{at}" for at in range(33)])
    with pytest.raises(InputError, match=r"'m32': it is past the limit of 32 metrics"):
        estimator.read(tmp_path / "many", metric="m32")
