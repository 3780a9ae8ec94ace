"""What the tab Items says of an upload's own answers."""

import json

import pytest
from scipy.stats import binomtest

import estimator
from estimator.answers import transcripts
from leaderboard.board.export import plain_rows
from leaderboard.board.item_text import SHORT_QUESTION, marked_options, told_apart
from leaderboard.board.items import item_table, subject_tally
from leaderboard.records import Submission, encode
from leaderboard.ui.render import render
from tests.support.chat import unpack_healthy
from tests.support.logs import log_path, rows_of


@pytest.fixture(scope="module")
def upload(smollm):
    return estimator.read(smollm, keep_replies=True)[0]


def pasted(rows):
    return estimator.read_text("\n".join(map(json.dumps, rows)))[0]


@pytest.mark.parametrize("key", ["arc", "hellaswag", "mmlu", "winogrande"])
def test_the_choice_is_the_right_option_just_where_the_item_scored(upload, key):
    answers = upload.benchmarks[key]
    for position, score in enumerate(answers.scores):
        options = marked_options(answers, position)
        (chosen,), (right,) = (
            [option for option in options if option.is_chosen],
            [option for option in options if option.is_right],
        )
        assert (chosen == right) == (score == 1)


def test_the_right_option_is_the_datasets(upload, smollm):
    for row in rows_of(log_path(smollm, "mmlu")):
        (right,) = (
            option.text for option in marked_options(upload.benchmarks["mmlu"], row["doc_id"]) if option.is_right
        )
        assert right == row["doc"]["choices"][row["doc"]["answer"]]


def test_the_true_options_probabilities_add_up_to_the_mc2_score(upload):
    answers = upload.benchmarks["truthfulqa"]
    for position, score in enumerate(answers.scores):
        true = [option.probability for option in marked_options(answers, position) if option.is_right]
        assert sum(true) == pytest.approx(score, abs=1e-4)


def test_a_choice_that_contradicts_the_score_is_not_shown(smollm):
    rows = rows_of(log_path(smollm, "arc"))
    rows[0]["acc_norm"] = 1 - rows[0]["acc_norm"]
    options = marked_options(pasted(rows).benchmarks["arc"], rows[0]["doc_id"])
    assert [sum(option.is_right for option in options), sum(option.is_chosen for option in options)] == [1, 0]


def test_a_row_without_log_likelihoods_marks_nothing(smollm):
    rows = rows_of(log_path(smollm, "truthfulqa"))
    rows[0] = {name: value for name, value in rows[0].items() if "resps" not in name}
    assert marked_options(pasted(rows).benchmarks["truthfulqa"], rows[0]["doc_id"]) == []


def test_a_reply_comes_with_what_each_filter_took_and_is_never_stored(upload, smollm):
    replies = upload.benchmarks["gsm8k"].replies
    for row in rows_of(log_path(smollm, "gsm8k")):
        reply, took = replies[row["doc_id"]], row["filtered_resps"][0]
        assert (reply.text, f"#### {reply.target}") == (row["resps"][0][0], row["target"].splitlines()[-1])
        assert (reply.extracted if row["filter"] == "strict-match" else reply.flexible) == (
            took if took != "[invalid]" else None
        )
    assert replies[1].text[1:30].encode() not in encode(Submission.of(upload, "m"))
    assert estimator.read(log_path(smollm, "gsm8k"))[0].benchmarks["gsm8k"].replies == {}


def test_a_long_reply_keeps_its_start_and_its_end(smollm):
    rows = rows_of(log_path(smollm, "gsm8k"))
    for row in rows:
        row["resps"] = [["Start " + "and so on " * 1000 + "end."]]
    text = pasted(rows).benchmarks["gsm8k"].replies[0].text
    assert text.startswith("Start") and text.endswith("end.") and "6,010 characters left out" in text
    assert len(text) < transcripts.TINY_REPLY_CHARACTERS + 50


def test_a_reply_stays_text_on_the_page_whatever_it_holds(smollm):
    rows = rows_of(log_path(smollm, "gsm8k"))
    for row in rows:
        row["resps"], row["filtered_resps"] = [["<b>half \ud83d"]], ["<i>\ud83d"]
    answers = pasted(rows).benchmarks["gsm8k"]
    item = plain_rows(item_table(answers.definition))[0]
    page = render("item", item=item, answers=answers, questions={}, options=[]).encode()
    assert b"&lt;b&gt;half ?" in page and b"&lt;i&gt;?" in page


def test_a_generated_letter_marks_its_option_and_a_reply_graded_whole_has_no_answer(shared, tmp_path):
    unpack_healthy(shared, tmp_path)
    run = estimator.read(tmp_path, keep_replies=True)[0]
    answers = run.benchmarks["mmlu_pro"]
    hits = [
        any(option.is_right and option.is_chosen for option in marked_options(answers, at))
        for at in range(answers.definition.count)
    ]
    assert hits == (answers.scores == 1).tolist() and 0 < sum(hits) < len(hits)
    assert {reply[1:] for reply in run.benchmarks["ifeval"].replies.values()} == {(None, None, None)}


def test_shortened_questions_can_be_told_apart(upload):
    for answers in upload.benchmarks.values():
        short = told_apart(answers.questions)
        assert len(set(short.values())) == len(set(answers.questions.values()))
        assert max(map(len, short.values())) <= SHORT_QUESTION + 1
    mmlu = upload.benchmarks["mmlu"]
    short = told_apart(mmlu.questions)
    scenarios = [short[item.position] for item in mmlu.definition.items if item.topic == "moral_scenarios"]
    assert len({text[:80] for text in scenarios}) == len(scenarios) > 5


def test_mmlu_is_tallied_by_subject(upload, smollm):
    tally = subject_tally(upload.benchmarks["mmlu"], estimator.BENCHMARKS["mmlu"])
    law = [row["acc_norm"] for row in rows_of(log_path(smollm, "mmlu")) if row["doc"]["subject"] == "professional_law"]
    assert (len(tally), sum(part.count for part in tally), tally[0].name) == (46, 100, "professional_law")
    assert (tally[0].low, tally[0].high) == pytest.approx(tuple(binomtest(int(sum(law)), len(law)).proportion_ci()))
    assert subject_tally(upload.benchmarks["hellaswag"], estimator.BENCHMARKS["hellaswag"]) == []
