"""A chat run that went wrong is named by its cause, whatever the model, marker or wording. A healthy one is not."""

import json
import random
import re
import string
from dataclasses import replace

import numpy as np
import pytest

import estimator
from estimator import InputError, Scorecard
from leaderboard.board.entry import Entry
from leaderboard.board.live import measures_for
from leaderboard.board.scoring import FACTS, score_rows
from leaderboard.records import Submission, decode, encode
from tests.support.chat import copy_run, reply_of, truth_of, unpack_healthy, with_reply
from tests.support.logs import STAMP, rows_of, write_results, write_rows
from tests.support.processes import tinyboard


@pytest.fixture(scope="module")
def healthy(shared, tmp_path_factory):
    return unpack_healthy(shared, tmp_path_factory.mktemp("chat"))


@pytest.fixture
def edited(healthy, tmp_path):
    return lambda task, reply, **edits: estimator.read(copy_run(healthy, tmp_path, task, reply, **edits))[0]


def messages(run):
    every = [*run.warnings, *(warning for estimate in run.estimates().values() for warning in estimate.warnings)]
    return {warning.code: warning.message for warning in every if warning.code not in ("missing", "extrapolated")}


def counts(run):
    return {fault.code: fault.count for answers in run.benchmarks.values() for fault in answers.diagnoses}


def every(nth, text):
    return lambda row: (text(row) if callable(text) else text) if row["doc_id"] % nth == 0 else None


def test_a_healthy_run_has_no_warning_and_is_ranked(healthy):
    (run,) = estimator.read(healthy)
    assert (run.warnings, [estimate.warnings for estimate in run.estimates().values()]) == ((), [(), (), ()])
    assert score_rows([Submission.of(run, "name")], measures_for(run.suite), run.suite)[FACTS].ranked.tolist() == [True]


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("reasoning_graded", "reasoning_graded", ["99 replies", "think_end_token"]),
        ("cents", "format", ["27 replies", "18.00"]),
        ("later_number", "format", ["33 replies"]),
        ("bold_letter", "format", ["62 replies", "the answer is (X)"]),
        ("garbage", "garbage", ["51 replies", "quantisation"]),
        ("failed_requests", "failed", ["26 replies", "unanswered"]),
        ("swapped", "swapped", ["other questions"]),
    ],
)
def test_each_fault_gets_one_cause_which_survives_storing_and_exporting(shared, tmp_path, name, code, words):
    (run,) = estimator.read(shared / "faults" / "chat" / f"{name}.tar.gz")
    texts = messages(run)
    assert list(texts) == [code]
    assert [word for word in words if word not in texts[code]] == []
    assert set(Scorecard(run).broken.values()) == {(code,)}
    stored = decode(encode(Submission.of(run, "name")), "record")
    assert messages(stored.run) == texts
    (tmp_path / "run.json").write_text(json.dumps({"runs": [Scorecard(run).to_dict()]}))
    assert messages(estimator.read(tmp_path / "run.json")[0]) == texts


@pytest.mark.parametrize("name", ["cents", "later_number", "bold_letter"])
def test_with_the_missed_answers_the_estimate_would_be_the_healthy_runs(shared, healthy, name):
    (run,), (unspoilt,) = map(estimator.read, (shared / "faults" / "chat" / f"{name}.tar.gz", healthy))
    (key,) = run.benchmarks
    assert f"would be {100 * unspoilt.estimates()[key].value:.1f} instead" in messages(run)["format"]


def test_the_board_drops_unusual_where_a_cause_is_named(shared):
    archive = shared / "faults" / "chat" / "garbage.tar.gz"
    answers = estimator.read(archive)[0].benchmarks["ifeval"]
    assert "unusual" in {
        warning.code for warning in estimator.estimate(answers.scores, "ifeval", order_known=True).warnings
    }
    tinyboard("submit", archive)
    (row,) = json.loads(tinyboard("export", "--suite", "chat").stdout)
    assert row["benchmarks"]["ifeval"]["warnings"] == ["garbage"]


@pytest.mark.parametrize(
    "form",
    [
        "<think>\n\n</think>\n\n{}",
        "Let me plan.\n</think>\n{}",
        "<thought>Plan.</thought>{}",
        "[THINK]Plan.[/THINK]{}",
        "◁think▷Plan.◁/think▷{}",
        "<seed:think>Plan.</seed:think>{}",
        "<|START_THINKING|>Plan.<|END_THINKING|>{}",
        "<|channel|>analysis<|message|>Plan.<|end|><|start|>assistant<|channel|>final<|message|>{}",
        "analysisWe plan.assistantfinal{}",
        "<|channel>thought\nPlan.<channel|>{}",
        "Here is my thought process:\nPlan.\n\nHere is my response:\n{}",
    ],
)
def test_reasoning_is_a_fault_only_where_it_is_graded(healthy, tmp_path, form):
    (run,) = estimator.read(copy_run(healthy, tmp_path, reply=lambda row: form.format(reply_of(row))))
    assert Scorecard(run).broken == {"ifeval": ("reasoning_graded",)}


def test_a_letter_taken_from_the_reasoning_is_blamed_on_the_reasoning(edited):
    run = edited("mmlu", lambda row: f"<think>Perhaps the answer is (A).</think>{reply_of(row)}")
    assert list(counts(run)) == ["reasoning_graded"]


@pytest.mark.parametrize(
    ("task", "form"),
    [
        ("gsm8k", "She has ${}.0 in all."),
        ("gsm8k", r"So $\boxed{{{}}}$, over 777 days."),
        ("gsm8k", "That makes **{} dollars** in 777 days."),
        ("gsm8k", "Final answer:\n\n{} (checked 777 times)."),
        ("gsm8k", "#### {}\n\nAsk me 777 more!"),
        ("mmlu", r"The final answer is $\boxed{{\text{{{}}}}}$."),
        ("mmlu", "**Answer: {}**"),
        ("mmlu", "The correct option is ({})."),
        ("mmlu", "{}"),
    ],
)
def test_right_answers_that_the_filter_missed_are_counted(edited, task, form):
    run = edited(task, lambda row: form.format(truth_of(row)))
    (estimate,) = run.estimates().values()
    assert (counts(run), estimate.raw) == ({"format": len(estimate.scores)}, 0)
    assert "would be 100.0 instead of 0.0" in messages(run)["format"]


def test_wrong_answers_in_another_form_are_just_wrong(edited):
    assert counts(edited("gsm8k", lambda row: f"{reply_of(row)} No: the answer is **$777.00**.")) == {}


def _random_words(row):
    rng = random.Random(row["doc_id"])
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(80))


@pytest.mark.parametrize("task", ["gsm8k", "ifeval"])
@pytest.mark.parametrize(
    "text",
    ["<" * 32, "G" * 500, "the " * 90, "I am a bot and so on. " * 30, "\ufffda" * 9, "aж中עกλ", _random_words,
     lambda row: reply_of(row)[:80] + "0 " * 60],
    ids=range(8),
)  # fmt: skip
def test_degenerate_output_is_garbage(edited, task, text):
    assert list(counts(edited(task, every(2, text)))) == ["garbage"]


@pytest.mark.parametrize("task", ["gsm8k", "ifeval", "mmlu"])
@pytest.mark.parametrize(
    "text",
    ["Internal Server Error", "Der Dienst ist gerade nicht erreichbar.", "[no response]",
     lambda row: json.dumps({"error": {"message": "busy", "id": row["doc_id"]}})],
    ids=range(4),
)  # fmt: skip
def test_error_messages_are_unanswered_items(healthy, edited, task, text):
    run = edited(task, every(4, text))
    ((key, estimate),) = run.estimates().items()
    whole = estimator.read(healthy)[0].estimates()[key]
    assert counts(run) == {"failed": np.isnan(estimate.scores).sum() - np.isnan(whole.scores).sum()}
    assert estimate.low < whole.value < estimate.high and estimate.margin > whole.margin


def test_a_few_failed_requests_do_not_break_a_run_and_most_leave_no_score(edited):
    run = edited("gsm8k", every(25, "$ERROR$"))
    assert (counts(run), Scorecard(run).broken) == ({"failed": 4}, {})
    with pytest.raises(InputError, match=r"\[failed\].*100 replies"):
        edited("gsm8k", every(1, "$ERROR$"))


def test_a_refusal_is_the_models_own_reply(edited):
    assert counts(edited("ifeval", every(5, "I'm sorry, but I can't help with that."))) == {}


def test_repeated_labels_are_answers(healthy, tmp_path):
    template = rows_of(next(healthy.glob("*ifeval*")))[0]
    rows = [
        with_reply(template, "Positive." if at % 3 else "Negative.")
        | {"doc_id": at, "doc": {"text": f"Review {at}"}, "target": "1", "metrics": ["acc"], "acc": at % 2}
        for at in range(60)
    ]
    write_rows(tmp_path / f"samples_reviews_{STAMP}.jsonl", rows)
    write_results(tmp_path, "lab/model", **{"n-samples": {"reviews": {"original": 60}}})
    assert counts(estimator.read(tmp_path)[0]) == {}


@pytest.mark.parametrize("task", ["gsm8k", "ifeval"])
@pytest.mark.parametrize("nth", [1, 4])
def test_replies_to_other_questions_are_found(healthy, edited, task, nth):
    replies = {row["doc_id"]: reply_of(row) for row in rows_of(next(healthy.glob(f"*{task}*")))}
    assert list(counts(edited(task, every(nth, lambda row: replies[(row["doc_id"] + 8) % len(replies)])))) == [
        "swapped"
    ]


@pytest.mark.parametrize(("task", "words"), [("gsm8k", 20), ("gsm8k", 70), ("ifeval", 25), ("ifeval", 150)])
def test_replies_cut_without_any_tag_or_setting_are_found(healthy, edited, task, words):
    def cut(row):
        return re.match(rf"(\s*\S+){{1,{words}}}", reply_of(row))[0]

    rows = {row["doc_id"]: row for row in rows_of(next(healthy.glob(f"*{task}*")))}
    truly_cut = sum(cut(row) != reply_of(row).rstrip() for row in rows.values())
    assert counts(edited(task, cut)) == {"cut_off": pytest.approx(truly_cut, rel=0.25)}


def test_reasoning_that_the_harness_removed_is_not_cut_off(shared):
    assert counts(estimator.read(shared / "faults" / "reasoning_removed.tar.gz")[0]) == {}


def test_a_broken_chat_run_neither_passes_nor_tops_a_table(healthy, tmp_path):
    # Only replies that were wrong anyway are spoilt, so the score is the same.
    baseline = copy_run(healthy, tmp_path / "a", "ifeval")
    spoilt = copy_run(
        healthy, tmp_path / "b", "ifeval", lambda row: None if row["prompt_level_strict_acc"] else "!" * 99
    )
    runs = [estimator.read(folder)[0] for folder in (baseline, spoilt)]
    (gate,) = estimator.gate(estimator.Comparison(*map(Scorecard, runs)), 0.2)
    assert (gate.outcome, gate.broken) == ("undecided", {"ifeval": ("garbage",)})
    assert [row.best for row in estimator.tabulate(runs).rows] == [True, False]


@pytest.mark.parametrize(
    ("fault", "code", "is_ranked"),
    [("garbage", "garbage", False), ("swapped", "swapped", False), ("cents", "format", True)],
)
def test_garbage_and_swapped_replies_cost_a_run_its_rank(shared, healthy, fault, code, is_ranked):
    (run,), (spoilt,) = map(estimator.read, (healthy, shared / "faults" / "chat" / f"{fault}.tar.gz"))
    run = replace(run, benchmarks={**run.benchmarks, "gsm8k": spoilt.benchmarks["gsm8k"]})
    assert list(counts(run)) == [code]
    assert score_rows([Submission.of(run, "name")], measures_for(run.suite), run.suite)[FACTS].ranked.tolist() == [
        is_ranked
    ]
    assert (Entry(run).ranked_score(run.suite) is not None) == is_ranked
