"""A pass must mean something: the baseline had something to lose, and the verdict names what else changed."""

import json

import numpy as np
import pytest

import estimator
from leaderboard.records import Submission, decode, encode
from tests.support.faults import write_run
from tests.support.logs import rows_of, write_rows
from tests.support.pairs import as_run
from tests.support.processes import unwrapped
from tests.support.runs import make_run
from tests.support.tasks import choice_rows, gate_of, reply_rows, right_on, with_flips, write_tasks

SOUND = right_on(0.8, 400)


def pair(folder, baseline, candidate, **candidates_facts):
    return write_tasks(folder / "base", baseline), write_tasks(folder / "cand", candidate, **candidates_facts)


@pytest.mark.parametrize(
    ("name", "cause"), [("zero_baseline", "target or filter"), ("chance_baseline", "guessing gets 50.0")]
)
def test_a_baseline_with_nothing_to_lose_is_undecided(run, verdicts, name, cause):
    folder = verdicts(name)
    gate = json.loads(run("compare", folder / "base", folder / "cand", "--tolerance", 2, "--json", status=4).out)[
        "gate"
    ]
    assert len(gate["set_aside"]) == 1 and cause in gate["reason"]
    assert (gate["supported"], gate["more_items"], gate["broken"]) == (None, None, {})


@pytest.mark.parametrize(
    ("rows", "floor"),
    [
        (lambda scores, _: reply_rows(scores), 0.015),
        (lambda scores, weights: choice_rows(scores, 2, weights), 0.515),
        (lambda scores, weights: choice_rows(scores, 2, weights), 0.535),  # a guesser's luck on 400 items
        (lambda scores, weights: choice_rows(scores, 4, weights), 0.21),
        (lambda scores, weights: choice_rows(scores, 10, weights), 0.11),
        (lambda scores, _: reply_rows(scores, "ABCD"), 0.26),
        (
            lambda scores, _: [
                row | {"target": f"{row['target']}. As {at} shows"} for at, row in enumerate(reply_rows(scores, "ABCD"))
            ],
            0.26,
        ),
        (lambda scores, _: reply_rows(scores, ("yes", "no")), 0.5),
    ],
)
def test_zero_and_chance_are_known_for_any_task(run, tmp_path, rows, floor):
    for share, outcome in ((floor, "undecided"), (floor + 0.12, "within")):
        scores = right_on(share, 400)
        base, cand = pair(tmp_path / outcome, {"quiz": rows(scores, 0)}, {"quiz": rows(with_flips(scores, 5, 5), 1)})
        (committed := tmp_path / "baseline.json").write_text(run("score", base, "--json").out)
        row = estimator.read(base)[0].with_answers(*make_run(benchmarks=["arc"]).benchmarks.values())
        stored = decode(encode(Submission.of(row, "lab/base")), "row").run
        assert [gate_of(baseline, cand, only="quiz").outcome for baseline in (base, committed, stored)] == [outcome] * 3


@pytest.mark.parametrize("on", ["each", "average"])
def test_a_task_at_chance_neither_fails_a_candidate_nor_hides_a_drop(tmp_path, on):
    def judged(name, lost, coin):
        def tasks(scores, guesses, weights):
            return {"a": reply_rows(scores), "b": reply_rows(scores), "coin": choice_rows(guesses, 2, weights)}

        paths = pair(tmp_path / name, tasks(SOUND, right_on(0.51, 400), 0), tasks(with_flips(SOUND, lost), coin, 1))
        return gate_of(*paths, on=on)

    unlucky = judged("unlucky", 0, right_on(0.44, 400, 1))
    assert (unlucky.outcome, list(unlucky.set_aside)) == ("within", ["coin"]) and "Set aside: coin" in unlucky.reason
    assert judged("diluted", 10, right_on(0.53, 400, 1)).outcome == "worse"
    assert judged("inverted", 0, right_on(0.2, 400, 1)).outcome == "worse"


def test_a_baseline_that_a_release_committed_gets_its_chance_from_the_candidate(run, tmp_path):
    scores = right_on(0.51, 400)
    base, cand = pair(tmp_path, {"quiz": choice_rows(scores, 2)}, {"quiz": choice_rows(right_on(0.5, 400, 1), 2, 1)})
    content = json.loads(run("score", base, "--json").out)
    del content["runs"][0]["deeper"][0]["chance"]
    (committed := tmp_path / "baseline.json").write_text(json.dumps(content))
    gate = gate_of(committed, cand)
    assert (gate.outcome, list(gate.set_aside)) == ("undecided", ["quiz"])


def test_a_drop_beyond_chance_counts_on_a_task_at_chance(tmp_path):
    weak = right_on(0.29, 198)
    tasks = [
        {"a": reply_rows(SOUND), "hard": choice_rows(scores, 4, at)}
        for at, scores in enumerate((weak, with_flips(weak, 20)))
    ]
    assert gate_of(*pair(tmp_path, *tasks)).benchmarks["hard"] == "worse"


def test_a_baseline_that_only_seems_at_chance_hides_no_drop(tmp_path):
    ids = [int(name.partition(":")[2]) for name in estimator.item_order({"hard": 2000})[:100]]
    sizes, weak = {"n-samples": {"a": {"original": 400}, "hard": {"original": 2000}}}, right_on(0.26, 100)

    def folder(name, scores):
        rows = [row | {"doc_id": at} for at, row in zip(ids, choice_rows(scores, 4, len(name)), strict=True)]
        return write_tasks(tmp_path / name, {"a": reply_rows(SOUND), "hard": rows}, **sizes)

    gate = gate_of(folder("base", weak), folder("candidate", with_flips(weak, 7)))
    assert (gate.outcome, gate.set_aside) == ("undecided", {}) and gate.more_items and "may yet show" in gate.reason


def test_one_reply_to_every_item_never_passes(tmp_path):
    rows = [
        row | {"resps": [["yes"]], "exact_match": float(row["target"] == "yes")}
        for row in reply_rows(SOUND, ("yes", "yes", "no"))
    ]
    assert gate_of(*pair(tmp_path, {"quiz": rows}, {"quiz": rows})).broken == {"quiz": ("one_option",)}


def test_a_lead_that_may_be_luck_needs_more_items():
    ids, task = estimator.item_order("winogrande"), "winogrande"
    lucky = dict(zip(ids, np.resize(right_on(0.54, 50), len(ids)), strict=True))
    start = {name: lucky[name] for name in ids[:400]}
    assert estimator.decide(start, start, task, 0.02).more_items > 0
    assert estimator.decide(lucky, lucky, task, 0.02).outcome == "within"
    nothing = estimator.decide(*[dict.fromkeys(ids, 0)] * 2, task, 0.02)
    assert (nothing.outcome, [warning.code for warning in nothing.warnings]) == ("undecided", ["nothing_to_lose"])


def test_a_pass_on_the_tiny_items_leaves_risk_for_a_deeper_look():
    run = as_run("a", "gsm8k", right_on(0.7, 100))
    ((comparison, gate),) = estimator.judge(run, run, 0.04).candidates
    assert comparison.differences["gsm8k"].low > -0.04 and gate.outcome == "undecided" and "97.5%" in gate.reason
    # A model that lost just this much of all items shows no loss on 100 this often.
    assert (1 - gate.supported) ** 100 < 0.0135


def test_the_shared_task_version_is_named(verdicts):
    folder = verdicts("task_version")
    assert "the task version (1, then 2) and the prompt and the filter" in gate_of(folder / "v1", folder / "v2").reason


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"metadata": {"version": 2.1}}, "task version (1, then 2.1),"),
        ({"description": "Be brief."}, "prompt,"),
        ({"doc_to_target": "{{other}}"}, "target,"),
        ({"filter_list": [{"name": "none", "filter": [{"function": "lowercase"}]}]}, "filter,"),
        ({"metric_list": [{"metric": "exact_match", "ignore_case": True}]}, "grader,"),
        ({"generation_kwargs": {"until": ["."]}}, "stop strings,"),
        ({"generation_kwargs": {"temperature": 0.7}}, "decoding,"),
        ({"generation_kwargs": {"repetition_penalty": 1.3}}, "decoding,"),
        ({"repeats": 5}, "repeats,"),
        ({"fewshot_split": "dev"}, "examples,"),
    ],
)
def test_each_change_of_a_task_is_named_also_against_a_committed_baseline(run, tmp_path, config, named):
    base, cand = pair(tmp_path, *[{"quiz": reply_rows(SOUND)}] * 2, config=config)
    (committed := tmp_path / "baseline.json").write_text(run("score", base, "--json").out)
    for baseline in (base, committed):
        assert f"also differ in the {named} on quiz." in gate_of(baseline, cand).reason
    assert "also differ" in unwrapped(run("compare", base, cand).out)


def test_defaults_that_a_newer_harness_writes_are_no_change(tmp_path):
    defaults = {
        "description": "",
        "target_delimiter": " ",
        "generation_kwargs": {"do_sample": False, "temperature": 0.0},
    }
    defaults["filter_list"] = [{"name": "none", "filter": [{"function": "take_first"}]}]
    assert "differ" not in gate_of(*pair(tmp_path, *[{"quiz": reply_rows(SOUND)}] * 2, config=defaults)).reason


def test_rows_without_the_metric_are_unanswered(verdicts):
    folder = verdicts("unscorable")
    assert gate_of(folder / "base", folder / "refuses").broken == {"sums_skip": ("unanswered",)}


@pytest.mark.parametrize("kind", ["deeper", "whole", "group"])
def test_a_candidate_that_has_no_score_where_it_would_lose_never_passes(shared, tmp_path, kind):
    base, cand = (write_run(shared, tmp_path / name, kind, "gsm8k") for name in ("base", "cand"))
    for path in cand.glob("samples*"):
        rows = rows_of(path)
        unscored = [{name: x for name, x in row.items() if name != "exact_match"} | {"metrics": []} for row in rows]
        write_rows(path, [unscored[at] if at % 16 == 0 else row for at, row in enumerate(rows)])
    assert gate_of(base, cand).outcome == "undecided"


def test_a_results_file_that_disagrees_with_its_rows_gets_a_note(shared, tmp_path):
    assert estimator.read(write_tasks(tmp_path / "same", {"quiz": reply_rows(SOUND)}))[0].warnings == ()
    other = write_tasks(tmp_path / "other", {"quiz": reply_rows(SOUND)}, results={"quiz": {"exact_match,none": 0.9}})
    whole = write_run(shared, tmp_path / "whole", "whole", "arc")
    results = next(whole.glob("results*"))
    results.write_text(
        json.dumps(json.loads(results.read_text()) | {"results": {"arc_challenge": {"acc_norm,none": 0.9}}})
    )
    for folder in (other, whole):
        (run,) = estimator.read(folder)
        (note,), (estimate,) = run.warnings, run.estimates().values()
        assert (
            note.code == "totals" and "has 90.0 for" in note.message and f"{100 * estimate.value:.1f}" in note.message
        )
