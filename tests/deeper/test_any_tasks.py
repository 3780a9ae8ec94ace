"""Runs of several tasks, groups, and logs that only share a benchmark's questions."""

import json
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest

import estimator
from estimator import BENCHMARKS, Scorecard
from leaderboard.records import Submission, decode, encode
from tests.support.deeper import drawn_scores, flipped, real_docs, write_deeper_log, write_task_log
from tests.support.faults import quiz_rows, with_fault, write_quiz, write_run
from tests.support.logs import STAMP, greedy, log_path, rows_of, write_results, write_rows

SIZES = {"big": 600, "small": 50}


def compared(run, folder, *flags, status):
    return json.loads(
        run("compare", folder / "base", folder / "cand", "--tolerance", 2, "--json", *flags, status=status).out
    )


def write_group(folder, shares, by_size=True, count=None, tree=None):
    """A group whose subtasks have these shares of right answers."""
    scores = {f"{task}:{at}": float(at < shares[task] * size) for task, size in SIZES.items() for at in range(size)}
    scores = {name: scores[name] for name in estimator.item_order(SIZES)[:count]}
    by_task = {task: [score for name, score in scores.items() if name.startswith(task)] for task in SIZES}
    figures = {task: np.mean(each) for task, each in by_task.items()}
    figures["group"] = np.mean(list((scores if by_size else figures).values()))
    facts = {
        "results": {task: {"acc,none": figure} for task, figure in figures.items()},
        "n-samples": {task: {"original": size, "effective": len(by_task[task])} for task, size in SIZES.items()},
        "group_subtasks": tree or {"group": list(SIZES)},
    }
    return write_task_log(folder, scores, 0, f"lab/{folder.name}", **facts)


def test_errors_after_many_good_rows_never_pass(run, verdicts):
    gate = compared(run, verdicts("late_errors"), status=4)["gate"]
    assert gate["broken"] == {"big": ["failed"]}


def test_a_run_of_mostly_failed_requests_is_not_best(verdicts):
    rows = estimator.tabulate(estimator.read(verdicts("failed_requests"))).rows
    assert {row.card.run.model: (row.best, row.broken) for row in rows} == {
        "lab/bad": (False, ("failed",)),
        "lab/good": (True, ()),
    }


@pytest.mark.parametrize("flags", [(), ("--suite", "classic"), ("--on", "average")])
def test_a_task_beside_a_benchmark_is_judged(run, verdicts, flags):
    content = compared(run, verdicts("task_beside_benchmark"), *flags, status=1)
    assert content["differences"]["my_task"]["value"] == pytest.approx(-0.566)


def test_a_candidate_must_have_the_baselines_other_tasks(run, verdicts):
    folder = verdicts("task_beside_benchmark")
    next(folder.glob("cand/samples_my_task*")).unlink()
    assert "lacks my_task" in run("compare", folder / "base", folder / "cand", "--tolerance", 2, status=2).err


def test_the_gate_judges_a_group_and_shows_its_subtasks(run, verdicts):
    content = compared(run, folder := verdicts("group_weights"), "--on", "average", status=1)
    (change,) = content["differences"].values()
    assert change["value"] == pytest.approx(456 / 700 - 0.7)
    assert {name: round(part["value"], 9) for name, part in change["subtasks"].items()} == {
        "part_big": -0.06,
        "part_s1": 0.02,
        "part_s2": 0.02,
    }
    assert compared(run, folder, "--only", "part_s1", status=0)["gate"]["benchmarks"] == {"part_s1": "within"}


@pytest.mark.parametrize(
    ("name", "scores"),
    [
        ("minerva_math_a", {"minerva_math": 24.66}),
        ("minerva_math_b", {"minerva_math": 20.02}),
        ("arc_challenge_full", {"arc_challenge_full_chat": 95.73}),
        ("two_options", {"stereotype_classification": 68.31}),
    ],
)
def test_real_logs_get_the_harnesss_own_figure(shared, name, scores):
    (run,) = estimator.read(shared / "results" / "lm-eval" / name)
    assert {key: round(100 * estimate.low, 2) for key, estimate in run.estimates().items()} == scores


@pytest.mark.parametrize("tree", [None, {"top": ["group"], "group": ["inner", "small"], "inner": ["big"]}])
@pytest.mark.parametrize(("by_size", "score"), [(True, 490 / 650), (False, 0.5)])
def test_a_groups_weights_are_those_of_its_score(tmp_path, by_size, score, tree):
    (run,) = estimator.read(write_group(tmp_path, {"big": 0.8, "small": 0.2}, by_size, tree=tree))
    for each in (run, estimator.read_data(Scorecard(run).to_dict())[0]):
        assert {key: estimate.value for key, estimate in each.estimates().items()} == {"group": pytest.approx(score)}
    assert estimator.read(tmp_path, task="small")[0].estimates()["small"].value == pytest.approx(0.2)


def test_a_baseline_whose_score_fits_both_weightings_takes_its_candidates(run, tmp_path):
    write_group(tmp_path / "base", {"big": 0.8, "small": 0.8}, by_size=False)
    write_group(tmp_path / "cand", {"big": 0.8, "small": 0.6}, by_size=False)
    assert compared(run, tmp_path, status=1)["differences"]["group"]["value"] == pytest.approx(-0.1)


def test_equally_many_items_of_each_subtask_do_not_pass_for_equal_weights(tmp_path):
    scores = {
        name: float(task == "big") for task, size in SIZES.items() for name in estimator.item_order({task: size})[:40]
    }
    figures = {task: {"acc,none": score} for task, score in (("big", 1), ("small", 0), ("group", 0.5))}
    sizes = {task: {"original": size, "effective": size} for task, size in SIZES.items()}
    write_task_log(tmp_path, scores, 0, results=figures, group_subtasks={"group": list(SIZES)}, **{"n-samples": sizes})
    estimate = estimator.read(tmp_path)[0].estimates()["group"]
    assert 0.7 < estimate.low < 600 / 650 < estimate.high


def test_a_group_without_a_subtasks_log_says_so_and_does_not_pass(run, tmp_path):
    for name in ("base", "cand"):
        next(write_group(tmp_path / name, {"big": 0.8, "small": 0.2}).glob("samples_small*")).unlink()
    estimate = estimator.read(tmp_path / "base")[0].estimates()["group"]
    assert "lists small, but there is no log" in estimate.warnings[0].message
    assert (estimate.low, estimate.high) == pytest.approx((480 / 650, 530 / 650))
    compared(run, tmp_path, status=4)


def test_the_advice_for_a_group_lists_its_next_items(run, tmp_path):
    for name in ("base", "cand"):
        write_group(tmp_path / name, {"big": 0.8, "small": 0.2}, count=60)
    (command,) = compared(run, tmp_path, status=4)["gate"]["commands"]
    listed = json.loads(run(*shlex.split(command)[1:]).out)
    ids = {f"{task}:{doc_id}" for task, doc_ids in listed.items() for doc_id in doc_ids}
    assert len(ids) > 60 and ids == set(estimator.item_order(SIZES)[: len(ids)])


@pytest.mark.parametrize(
    ("key", "task", "count", "metric", "more"),
    [
        ("gsm8k", "gsm8k_clean", 1290, "exact_match", {"filter": "strict-match"}),
        ("gsm8k", "gsm8k", 1290, "exact_match", {"filter": "strict-match"}),
        ("truthfulqa", "truthfulqa_gen", 817, "bleu_acc", {"bleu_max": 40.0, "metrics": ["bleu_max", "bleu_acc"]}),
        ("arc", "arc_chat", 1172, "acc_norm", {"resps": [["B"]]}),
    ],
)
def test_sharing_a_benchmarks_questions_makes_no_log_that_benchmark(shared, tmp_path, key, task, count, metric, more):
    docs = list(real_docs(shared, key).values())[:count]
    rows = [{"doc_id": at, "doc": doc, metric: float(at % 4 == 0)} | more for at, doc in enumerate(docs)]
    write_rows(tmp_path / f"samples_{task}_{STAMP}.jsonl", rows)
    write_results(tmp_path, "lab/model", configs=greedy(task), **{"n-samples": {task: {"original": count}}})
    ((name, estimate),) = estimator.read(tmp_path)[0].estimates().items()
    assert (name, estimate.tiny, estimate.low) == (task, None, pytest.approx(np.mean([row[metric] for row in rows])))


def test_a_variant_beside_its_benchmark_is_a_task_of_its_own(shared, tmp_path):
    (log,) = write_deeper_log(shared, tmp_path, "gsm8k", drawn_scores("gsm8k")).glob("samples*")
    write_rows(tmp_path / f"samples_gsm8k_cot_{STAMP}.jsonl", [row | {"exact_match": 0.0} for row in rows_of(log)])
    sizes = {task: {"original": 1319} for task in ("gsm8k", "gsm8k_cot")}
    write_results(tmp_path, "lab/model", configs=greedy(*sizes), **{"n-samples": sizes})
    estimates = estimator.read(tmp_path)[0].estimates()
    assert (list(estimates), estimates["gsm8k_cot"].high) == (["gsm8k", "gsm8k_cot"], 0)


def test_every_face_of_the_comparison_gives_the_same_difference(shared, tmp_path):
    scores = drawn_scores("gsm8k")
    worse = flipped(scores, lost=0.06, keep=estimator.item_order("gsm8k")[:100])
    for name, each in (("a", scores), ("b", worse)):
        write_task_log(tmp_path / name, {f"own:{at}": score for at, score in enumerate(each.values())}, 1319)
        write_deeper_log(shared, tmp_path / name, "gsm8k", each)
        write_results(
            tmp_path / name, f"lab/{name}", configs=greedy("own", "gsm8k"), **{"n-samples": {"own": {"original": 1319}}}
        )
    one, other = estimator.read(tmp_path)
    ((comparison, gate),) = estimator.judge(one, other, 0.01).candidates
    by_id = estimator.decide(scores, worse, "gsm8k", 0.01, sampled=False)
    behind = estimator.tabulate([one, other]).rows[1].behind
    faces = [
        *comparison.differences.values(),
        *estimator.compare(one.estimates(), other.estimates()).values(),
        estimator.difference(one.estimates()["own"], other.estimates()["own"]),
        by_id,
        behind,
    ]
    drop = (sum(worse.values()) - sum(scores.values())) / 1319
    assert [(face.low, face.high) for face in faces] == [pytest.approx((drop, drop))] * 7
    assert gate.outcome == by_id.outcome == estimator.gate(comparison, 0.01)[0].outcome == "worse"


def test_a_record_holds_a_group_and_repeats_but_no_question(smollm, tmp_path):
    shutil.copy(
        log_path(smollm, "arc"),
        write_group(tmp_path, {"big": 0.8, "small": 0.2}, by_size=False) / f"samples_tinyArc_{STAMP}.jsonl",
    )
    (run,) = estimator.read(tmp_path)
    arc = run.benchmarks["arc"]
    repeated = replace(
        arc, columns={"scores": np.append(arc.scores, [1 - arc.scores[7]] * 3)}, extra_places=np.array([7] * 3)
    )
    line = encode(Submission.of(run.with_answers(repeated), "lab/model"))
    stored = decode(line, "record").run
    assert b"Mend fault" not in line and stored.estimates()["group"].value == pytest.approx(0.5)
    assert np.array_equal(stored.benchmarks["group"].question_marks, run.benchmarks["group"].question_marks)
    assert abs(stored.benchmarks["arc"].scores - arc.scores).tolist() == [
        0.75 * (at == 7) for at in range(BENCHMARKS["arc"].count)
    ]


def test_a_whole_task_beside_a_whole_benchmark_leaves_the_board_readable(run, verdicts, home):
    run("submit", verdicts("task_beside_benchmark") / "base", "--model", "lab/base")
    assert "lab/base" in run("export", "--format", "csv").out


@pytest.mark.parametrize("form", ["json", "csv"])
@pytest.mark.parametrize(("fault", "outcome"), [(None, "worse"), ("null content", "undecided")])
def test_an_exported_row_is_judged_as_the_row_is(shared, run, tmp_path, home, form, fault, outcome):
    rows = quiz_rows(shared, 400)
    logs = {"base": with_fault(rows, fault, range(200) if fault else ()), "cand": quiz_rows(shared, 400, range(40))}
    for name, quiz in logs.items():
        write_deeper_log(shared, tmp_path / name, "gsm8k", drawn_scores("gsm8k"))
        write_quiz(tmp_path / name, {"a": quiz[:300], "b": quiz[300:]}, by_size=False)
    run("submit", tmp_path / "base")
    (export := tmp_path / f"export.{form}").write_text(run("export", "--format", form).out)
    (baseline,), (candidate,) = estimator.read(export), estimator.read(tmp_path / "cand")
    assert estimator.judge(baseline, candidate, 0.02).candidates[0][1].benchmarks == {
        "gsm8k": "within",
        "quiz": outcome,
    }
    if form == "json":
        assert json.loads(export.read_text())[0]["benchmarks"]["quiz"]["value"] == pytest.approx(0.5 if fault else 0.75)


def test_a_group_that_holds_a_benchmark_counts_task_by_task(shared, tmp_path):
    (log,) = write_deeper_log(shared, tmp_path, "gsm8k", scores := drawn_scores("gsm8k")).glob("samples*")
    gsm8k = [row for row in rows_of(log) if row["filter"] == "strict-match"]
    write_quiz(tmp_path, {"gsm8k": gsm8k, "own": quiz_rows(shared, 200)}, by_size=False)
    (run,), mean = estimator.read(tmp_path), np.mean(list(scores.values()))
    assert {key: each.value for key, each in run.estimates().items()} == pytest.approx({"gsm8k": mean, "own": 0.75})
    assert "the group quiz: its tasks count one by one, since one is a benchmark" in run.warnings[0].message
    assert estimator.read(tmp_path, task="quiz")[0].estimates()["quiz"].value == pytest.approx((mean + 0.75) / 2)


def test_a_listed_task_without_its_log_is_named(shared, tmp_path):
    rows = quiz_rows(shared, 200)
    next(write_quiz(tmp_path, {"kept": rows[:100], "gone": rows[100:]}).glob("samples_gone*")).unlink()
    (warning,) = estimator.read(tmp_path)[0].warnings
    assert "it lists gone, but no log" in warning.message


@pytest.mark.parametrize("count", [None, 400])
def test_a_baseline_that_has_the_subtasks_apart_is_judged_as_their_group(tmp_path, count):
    write_group(tmp_path / "base", {"big": 0.8, "small": 0.2}, count=count)
    (candidate,) = estimator.read(write_group(tmp_path / "cand", {"big": 0.6, "small": 0.6}))
    (apart,), (joined,) = (estimator.read(tmp_path / "base", task=names) for names in (list(SIZES), None))
    stored = estimator.read_data(Scorecard(apart).to_dict())[0]
    one, other = (estimator.judge(run, candidate, 0.02, on="average") for run in (stored, joined))
    assert list(stored.benchmarks) == list(SIZES) and one.outcome == "worse"
    assert one.candidates[0][0].differences == other.candidates[0][0].differences


def test_a_resubmitted_run_amends_its_row_only_with_more_answers(shared, run, tmp_path, home):
    def submit(kind, fault=None, faulty=None):
        shutil.rmtree(tmp_path / "model", ignore_errors=True)
        run("submit", write_run(shared, tmp_path / "model", kind, "gsm8k", fault, faulty))
        (row,) = json.loads(run("export").out)
        return row["benchmarks"]["gsm8k"]["deep"]["items"]

    assert submit("deeper") == 500
    assert submit("whole", "error message", range(150, 1319)) == 500
    assert submit("whole", "error message", range(1000, 1319)) == 1000
    assert submit("whole") == 1319
    assert submit("whole", "error message", range(1000, 1319)) == 1319


@pytest.mark.parametrize("form", ["{}", "```json\n{}\n```", "// baseline\n{}"])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_baseline_keeps_all_its_answers_however_it_is_formatted(shared, run, tmp_path, form, reverse):
    write_deeper_log(shared, tmp_path, "gsm8k", drawn_scores("gsm8k"))
    printed = run("score", write_quiz(tmp_path, {"quiz": quiz_rows(shared, 1000)}), "--json").out
    content = json.loads(printed, object_pairs_hook=lambda pairs: dict(sorted(pairs, reverse=reverse)))
    (baseline,) = estimator.read_text(form.format(json.dumps(content, indent=2)))
    assert {key: each.deep.items for key, each in baseline.estimates().items()} == {"gsm8k": 1319, "quiz": 1000}


def edit_results(folder, **figures):
    content = json.loads((path := next(folder.glob("results*"))).read_text())
    for task, more in figures.items():
        content["results"][task] = content["results"].get(task, {}) | more
    path.write_text(json.dumps(content))
    return folder


def test_a_group_is_weighted_as_the_metric_that_counts_is(tmp_path):
    write_group(tmp_path, {"big": 0.8, "small": 0.2}, by_size=False)
    edit_results(tmp_path, big={"f1,none": 1.0}, small={"f1,none": 0.0}, group={"f1,none": 600 / 650})
    assert estimator.read(tmp_path)[0].estimates()["group"].value == pytest.approx(0.5)


def test_a_group_whose_score_is_no_mean_counts_task_by_task(tmp_path):
    (run,) = estimator.read(edit_results(write_group(tmp_path, {"big": 0.8, "small": 0.2}), group={"acc,none": 0.3}))
    assert list(run.benchmarks) == ["big", "small"] and "count one by one" in run.warnings[0].message


def test_a_group_within_a_group_can_be_named(tmp_path):
    write_group(tmp_path, {"big": 0.8, "small": 0.2}, tree={"group": ["inner", "small"], "inner": ["big"]})
    (run,) = estimator.read(edit_results(tmp_path, inner={"acc,none": 0.8}), task="inner")
    assert {key: each.value for key, each in run.estimates().items()} == {"inner": pytest.approx(0.8)}


@pytest.mark.parametrize(("name", "score"), [("none", 0.0), ("strict-match", 0.75)])
def test_the_filter_called_none_is_kept_apart_from_another(shared, tmp_path, name, score):
    (log,) = write_quiz(tmp_path, {"quiz": quiz_rows(shared, 100)}).glob("samples*")
    write_rows(log, [*(rows := rows_of(log)), *(row | {"filter": "none", "exact_match": 0.0} for row in rows)])
    (run,) = estimator.read(tmp_path, metric=f"exact_match,{name}")
    assert run.estimates()["quiz"].value == pytest.approx(score)


def test_subtasks_that_are_joined_are_still_paired_by_their_questions(shared, tmp_path):
    rows = quiz_rows(shared, 400)
    (apart,) = estimator.read(write_quiz(tmp_path / "base", {"a": rows[:100], "b": rows[100:200]}))
    (other,) = estimator.read(write_quiz(tmp_path / "cand", {"a": rows[200:300], "b": rows[300:]}, by_size=True))
    with pytest.raises(estimator.InputError, match="different questions"):
        estimator.judge(apart, other, 0.02)


@pytest.mark.parametrize(
    ("fault", "count", "by_size", "only", "broken"),
    [
        ("null content", 15, True, "small", {"small": ("empty",)}),
        ("error message", 30, True, "small", {"small": ("failed",)}),
        ("error message", 30, None, None, {"quiz": ("failed",)}),
    ],
)
def test_a_broken_subtask_is_named_when_it_is_judged(shared, tmp_path, fault, count, by_size, only, broken):
    rows = quiz_rows(shared, 1130 if only else 130)
    sound = {"big": rows[:-30], "small": rows[-30:]}
    faulty = sound | {"small": with_fault(sound["small"], fault, range(count))}
    (baseline,) = estimator.read(write_quiz(tmp_path / "base", faulty, by_size))
    (candidate,) = estimator.read(write_quiz(tmp_path / "cand", sound, by_size=True))
    gate = estimator.judge(baseline, candidate, 0.02, only=only).candidates[0][1]
    assert (gate.outcome, gate.broken) == ("undecided", broken)


def test_a_row_is_amended_when_its_groups_weights_become_known(run, smollm, tmp_path, home):
    for name, count in (("start", 100), ("whole", None)):
        write_group(folder := tmp_path / name / "model", {"big": 1, "small": 1}, by_size=False, count=count)
        if not count:
            asked = estimator.item_order(SIZES)[:100]
            rows = rows_of(log := next(folder.glob("samples_small*")))
            write_rows(log, rows := [row | {"acc": float(f"small:{row['doc_id']}" in asked)} for row in rows])
            mean = np.mean([row["acc"] for row in rows])
            edit_results(folder, small={"acc,none": mean}, group={"acc,none": (1 + mean) / 2})
        shutil.copy(log_path(smollm, "arc"), folder / f"samples_tinyArc_{STAMP}.jsonl")
        run("submit", folder)
    (row,) = json.loads(run("export").out)
    assert row["benchmarks"]["group"]["value"] == pytest.approx((1 + mean) / 2)


def test_a_baseline_of_one_subtask_is_compared_with_that_part_of_a_group(tmp_path):
    (baseline,) = estimator.read(write_group(tmp_path / "base", {"big": 0.8, "small": 0.2}), task="big")
    (candidate,) = estimator.read(write_group(tmp_path / "cand", {"big": 0.7, "small": 0.2}))
    assert estimator.judge(baseline, candidate, 0.02).candidates[0][1].benchmarks == {"big": "worse"}


def test_a_csv_keeps_the_odd_replies_of_a_deeper_run(shared, run, tmp_path):
    folder = write_run(shared, tmp_path / "logs", "whole", "gsm8k", "null content", [200, 600])
    (table := tmp_path / "table.csv").write_text(run("table", folder, "--format", "csv").out)
    assert estimator.read(table)[0].benchmarks["gsm8k"].odd_rows["empty"].tolist() == [200, 600]


def test_the_csv_of_a_large_task_reads_back(run, tmp_path):
    write_task_log(tmp_path / "logs", {f"large:{at}": at % 2 for at in range(30_000)}, 30_000)
    (table := tmp_path / "table.csv").write_text(run("table", tmp_path / "logs", "--format", "csv").out)
    assert estimator.read(table)[0].estimates()["large"].low == pytest.approx(0.5)
