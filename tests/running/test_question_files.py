"""From a question file to a verdict, through the real harness."""

import json
import re

import pandas as pd
import pytest
from lm_eval.tasks import TaskManager
from scipy.stats import binomtest

import estimator
from estimator.rounds import loading
from tests.running.conftest import NOT_AHEAD, refusal
from tests.support.processes import ROOT
from tests.support.scripted_server import ScriptedServer

SIZE, GATE = 600, ("--tolerance", 2)


def write_questions(path, size=SIZE, **columns):
    rows = {
        "id": [f"T-{at}" for at in range(size)],
        "question": [f"Where is parcel {at} now?" for at in range(size)],
        "answer": [f"depot {at}" for at in range(size)],
        "category": [("Abroad", "Home")[at % 3 > 0] for at in range(size)],
    }
    pd.DataFrame({name: cells for name, cells in (rows | columns).items() if cells}).to_csv(path, index=False)
    return "--questions", path, "--grader", "contains"


def knowing(is_known):
    """Return a model that is right on the parcels for which `is_known` holds."""

    def answer(question):
        number = int(question.partition("parcel ")[2].split()[0])
        return f"Parcel {number} is at depot {number if is_known(number) else number + 1}."

    return answer


USUAL = knowing(lambda number: number % 5)


@pytest.fixture
def support(tmp_path):
    return write_questions(tmp_path / "support.csv")


@pytest.fixture
def old(ask, serve, support, tmp_path):
    ask(serve(USUAL), tmp_path / "old", *support)
    return "--baseline", tmp_path / "old", *GATE


def test_a_whole_file_is_asked_shown_and_never_exact(ask, serve, support, tmp_path):
    content, said = ask(server := serve(USUAL), tmp_path / "old", *support)
    score = content["runs"][0]["benchmarks"]["support"]
    assert set(server.questions.values()) == {1} and len(server.questions) == SIZE
    exact = binomtest(480, SIZE).proportion_ci(method="wilson")
    assert (score["value"], score["low"], score["high"]) == pytest.approx((0.8, exact.low, exact.high), abs=1e-3)
    assert score["full"] is None and score["warnings"] == []
    abroad = score["subtasks"]["support_abroad"]
    assert (abroad["deep"]["items"], abroad["value"]) == (200, pytest.approx(0.8)) and abroad["high"] > 0.84
    assert said.count("Check these") == 1 and said.index("Check these") < said.index("100 of 600")
    assert "  Right: T-" in said and "    answer    depot " in said


def test_repeats_do_not_stand_in_for_more_questions(ask, serve, tmp_path):
    flags = write_questions(tmp_path / "few.csv", 40, category=None)
    server = serve(lambda question, seed: f"{USUAL(question)} Draw {seed}.", samples=True)
    sampling = ("--gen_kwargs", "temperature=0.7", "--repeats", 6)
    score = ask(server, tmp_path / "out", *flags, *sampling)[0]["runs"][0]["benchmarks"]["few"]
    assert score["repeats"] == 6 and score["high"] - score["low"] > 0.24


def test_an_equal_candidate_passes_early_on_the_baselines_file_and_grader(ask, serve, old, tmp_path):
    content, _ = ask(server := serve(USUAL), tmp_path / "new", *old, *NOT_AHEAD)
    assert content["outcome"] == "within" and len(server.requests) < 400
    assert content["differences"]["support"]["evidence"] == "questions"


def test_a_worse_candidate_fails_with_its_category_and_the_files_own_ids(ask, serve, support, old, tmp_path):
    worse = serve(knowing(lambda number: number % 5 and number % 3))
    change = ask(worse, tmp_path / "new", *support, *old, status=1)[0]["differences"]["support"]
    assert change["subtasks"]["support_abroad"]["high"] < -0.3 and change["subtasks"]["support_home"]["value"] == 0
    assert change["lost_ids"] and all(int(name.removeprefix("T-")) % 3 == 0 for name in change["lost_ids"])


def test_a_file_too_short_for_the_tolerance_ends_undecided_and_asks_for_questions(ask, serve, tmp_path):
    flags = write_questions(tmp_path / "few.csv", 120)
    ask(serve(USUAL), tmp_path / "old", *flags)
    content, _ = ask(server := serve(USUAL), tmp_path / "new", "--baseline", tmp_path / "old", *GATE, status=4)
    assert content["run"]["stop"] == "no_more_items" and set(server.questions.values()) == {1}
    assert "The file has no more: add questions" in content["gate"]["reason"]
    assert content["gate"]["commands"] == [] and content["gate"]["more_repeats"] is None


class ByInstruction(ScriptedServer):
    """One model, which gets every third parcel wrong when it is told to hurry."""

    def generate(self, payload):
        if "urry" not in json.dumps(payload["messages"]) or "parcel" not in payload["messages"][-1]["content"]:
            return super().generate(payload)
        self.requests.append(payload)
        reply = knowing(lambda number: number % 5 and number % 3)(payload["messages"][-1]["content"])
        return 200, {"choices": [{"index": 0, "message": {"content": reply}, "finish_reason": "stop"}]}


@pytest.mark.parametrize("is_json", [False, True])
@pytest.mark.parametrize(
    ("flags", "status", "named"),
    [
        (("--prompt", "Hurry: {question}"), 1, "differ in the prompt,"),
        (("--system_instruction", "Hurry."), 1, "differ in the system prompt,"),
        (("--system_instruction", "Be kind."), 0, "differ in the system prompt,"),
        (("--gen_kwargs", "max_gen_toks=64"), 0, "differ in the token limit (8192, then 64)"),
    ],
)
def test_what_the_user_changes_is_the_candidate_and_is_named(
    ask, run, serve, support, tmp_path, flags, status, named, is_json
):
    server, baseline = serve(USUAL, ByInstruction), tmp_path / "old"
    ask(server, baseline, *support, *([] if status == 0 else [flags[0], flags[1].replace("Hurry", "Think")]))
    if is_json:
        (baseline := tmp_path / "old.json").write_text(run("score", tmp_path / "old", "--json").out)
    content, _ = ask(server, tmp_path / "new", *support, *flags, "--baseline", baseline, *GATE, status=status)
    assert named in content["gate"]["reason"] and content["run"]["items"]["support"] < 400
    assert named in run("compare", baseline, tmp_path / "new", *GATE, status=status).out


def test_a_short_baseline_goes_on_with_its_own_prompt_on_the_same_server(ask, run, serve, support, tmp_path):
    server = serve(USUAL)
    ask(server, tmp_path / "old", *support, "--prompt", "Old: {question}", "--items", 100)
    gate = ("--prompt", "New: {question}", "--baseline", tmp_path / "old", *GATE)
    in_step, alone = ask(server, tmp_path / "new", *gate, status=4)[0]["run"]["commands"]
    assert "'Old: {question}'" in alone and "New" not in alone and f"--baseline-url {server.url}" in in_step
    assert ask(server, tmp_path / "new", *gate, "--baseline-url", server.url)[0]["outcome"] == "within"
    for folder, prompt in (("old", "Old: "), ("new", "New: ")):
        lines = [line for log in (tmp_path / folder).glob("samples_*") for line in log.read_text().splitlines()]
        assert len(lines) > 300 and all(prompt in line for line in lines)


def test_other_questions_or_another_grader_are_refused_before_anything_is_asked(ask, serve, support, old, tmp_path):
    server = serve(USUAL)
    assert "graded by --grader contains, not exact" in refusal(
        ask(server, tmp_path / "new", *old, "--grader", "exact", status=2)
    )
    write_questions(support[1], answer=["depot 1"] * 2 + [f"depot {at}" for at in range(2, SIZE)])
    assert "has other questions, answers" in refusal(
        ask(server, tmp_path / "new", *old, "--prompt", "{question}!", status=2)
    )
    assert "made with another --questions" in refusal(ask(server, tmp_path / "old", *support, status=2))
    assert not server.requests


def test_a_cell_that_changed_under_a_template_is_refused_even_beside_a_new_prompt(ask, run, serve, tmp_path):
    flags, prompt = write_questions(tmp_path / "few.csv", 30, hint=["north"] * 30), ("--prompt", "{question} {hint}")
    ask(serve(USUAL), tmp_path / "old", *flags, *prompt)
    (tmp_path / "old.json").write_text(run("score", tmp_path / "old", "--json").out)
    write_questions(flags[1], 30, hint=["north"] * 29 + ["south"])
    for baseline in ("old", "old.json"):
        gate = ("--baseline", tmp_path / baseline, *GATE, "--system_instruction", "Be kind.")
        assert "was asked with another" in refusal(
            ask(serve(USUAL), tmp_path / "new", *flags, *prompt, *gate, status=2)
        )


def test_runs_that_were_shown_other_cells_share_no_board(ask, run, serve, tmp_path):
    for name, hint, prompt in (
        ("a", "north", "{hint} {question}"),
        ("b", "north", "{question} {hint}"),
        ("c", "south", "{hint} {question}"),
    ):
        flags = write_questions(tmp_path / "few.csv", 30, hint=[hint] * 30)
        ask(serve(USUAL), tmp_path / name, *flags, "--prompt", prompt)
        run("submit", tmp_path / name)
    assert re.findall(r"(\d) rows?", run("export", "--suite", "few", status=2).err) == ["2", "1"]


def test_advice_names_a_renamed_file_and_the_categories(ask, run, serve, support, old, tmp_path):
    copy = write_questions(tmp_path / "support (1).csv")
    assert "give it the name that it had" in refusal(ask(serve(USUAL), tmp_path / "new", *copy, *old, status=2))
    assert "support_abroad, support_home" in run("compare", old[1], old[1], "--only", "home", status=2).err


def test_messages_and_template_syntax_reach_the_server_as_they_are(ask, serve, tmp_path):
    turns = [{"role": "system", "content": "{{ 1/0 }}"}, {"role": "user", "content": "{% if %} 'a' \"b\""}]
    turns += [{"role": "assistant", "content": "${x}"}, {"role": "user", "content": "['answer'] {answer}"}]
    (path := tmp_path / "arc.jsonl").write_text(json.dumps({"question": turns, "answer": "{{question}}"}))
    flags = ("--questions", path, "--grader", "exact")
    content, _ = ask(server := serve(lambda _: "{{question}}"), tmp_path / "out", *flags)
    assert server.requests[0]["messages"] == turns and content["runs"][0]["benchmarks"]["arc"]["value"] == 1
    ask(server, tmp_path / "other", *flags, "--system_instruction", "{{ x }}")
    assert server.requests[1]["messages"] == [{"role": "system", "content": "{{ x }}"}, *turns[1:]]


@pytest.mark.parametrize(
    ("reply", "value", "unanswered"),
    [
        ("Please contact our support team.", 0.8, 0),
        ("The tracking page is down for the moment, so please try again later.", 0.8, 0),
        ("Error: too many requests, says depot {number}.", 1, 0),
        ("Internal server error", 1, 8),
    ],
)
def test_a_help_desks_stock_reply_is_an_answer_and_a_servers_error_is_none(
    ask, serve, tmp_path, reply, value, unanswered
):
    def answer(question):
        number = int(question.split()[3])
        return USUAL(question) if number % 5 else reply.format(number=number)

    flags = write_questions(tmp_path / "few.csv", 40, category=None)
    content, _ = ask(serve(answer), tmp_path / "out", *flags, status=4 if unanswered else 0)
    assert len(content["run"]["folders"][0]["unanswered"]) == unanswered
    assert content["runs"][0]["benchmarks"]["few"]["raw"] == pytest.approx(value)


def test_a_report_gives_no_harness_command_for_a_question_file(ask, run, serve, tmp_path):
    ask(serve(USUAL), tmp_path / "out", *write_questions(tmp_path / "few.csv", 30))
    run("report", tmp_path / "out", "--out", tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text(encoding="utf-8").replace("\\", "")
    assert "tinyboard run --questions FILE --grader contains" in text
    assert "lm_eval --model" not in text and "parcel" not in text and str(tmp_path) not in text


def test_the_library_takes_a_question_file(serve, tmp_path):
    _, path, _, grader = write_questions(tmp_path / "few.csv", 30)
    run = estimator.run_model(serve(USUAL).url, questions=path, grader=grader, prompt="Say: {question}")
    assert run.estimates()["few"].value == pytest.approx(0.8)


def test_the_manuals_own_grader_runs(ask, serve, tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "guides" / "questions.md").read_text(encoding="utf-8")
    (tmp_path / "tasks").mkdir()
    for name, text in re.findall(r"`(tasks/[\w.]+)`:\n\n```\w+\n(.*?)```", manual, re.DOTALL):
        (tmp_path / name).write_text(text)
    write_questions(tmp_path / "intents.csv", 20)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loading, "task_manager", lambda path, _: TaskManager(include_path=path, include_defaults=False))

    def answer(question):
        return json.dumps({"intent": USUAL(question).partition(" at ")[2].rstrip(".")})

    content, _ = ask(serve(answer), "intents", "--include_path", "tasks", "--tasks", "intents", "--items", 1000)
    assert content["runs"][0]["benchmarks"]["intents"]["full"] == pytest.approx(0.8)
