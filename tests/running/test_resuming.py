"""A folder or a baseline never vouches for other weights, other items or other flags."""

import json
import random
import shlex
import shutil
from pathlib import Path

import pytest

import estimator
from estimator.rounds import loading
from tests.released.test_stored import STORED
from tests.running.conftest import RECHECKED, add, refusal
from tests.support.datasets import write_task
from tests.support.scripted_server import question_of
from tests.support.server_profiles import LiteLLM, Vllm

SUMS, ANOTHER_MODEL = ("--tasks", "sums"), "it holds another model's answers"
DOCS = [{"question": f"{number} + 1000", "answer": str(number + 1000)} for number in range(340)]


def right_on(share):
    return lambda question: add(question) if random.Random(question).random() < share else "0"


def files_in(folder):
    return {file: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("flags", [(), ("--same-model",)])
@pytest.mark.parametrize("share", [0.1, 0.8])
def test_new_weights_at_the_same_address_do_not_inherit_the_verdict(ask, serve, tmp_path, flags, share):
    ask(serve(add), tmp_path / "a", *SUMS)
    server, gate = serve(add), ("--baseline", tmp_path / "a", "--tolerance", 10, *flags)
    ask(server, tmp_path / "b", *gate)
    (folder,) = ask(server, tmp_path / "b", *gate)[0]["run"]["folders"]
    assert (folder["items_asked"], folder["items_rechecked"]) == (0, 2 * RECHECKED)  # at least 3 / tolerance
    before, server.answer = files_in(tmp_path / "b"), right_on(share)
    assert ANOTHER_MODEL in refusal(ask(server, tmp_path / "b", *gate, status=2)) and files_in(tmp_path / "b") == before


def test_a_drop_just_past_the_tolerance_does_not_inherit_the_pass(ask, serve, tmp_path):
    ask(serve(add), tmp_path / "a", *SUMS, "--items", 600)
    server, gate = serve(add), ("--baseline", tmp_path / "a", "--tolerance", 2)
    ask(server, tmp_path / "b", *gate)
    server.requests = []
    ask(server, tmp_path / "b", *gate)
    lost = list(server.questions)[RECHECKED::28]  # 5 of the 200 stored items, and none of the first asked again
    server.answer = lambda question: "0" if question in lost else add(question)
    assert ANOTHER_MODEL in refusal(ask(server, tmp_path / "b", *gate, status=2))


@pytest.mark.parametrize("items", [8, 100])
def test_other_replies_with_the_same_scores_need_same_model(ask, serve, tmp_path, items):
    ask(server := serve(lambda question: f"{question} is a lot."), tmp_path, *SUMS, "--items", items)
    server.answer = lambda question: f"{question} is very much."
    assert "now get another reply" in refusal(ask(server, tmp_path, *SUMS, status=2))
    ask(server, tmp_path, *SUMS, "--same-model")


@pytest.mark.parametrize("form", ["long", "reasoning"])
def test_replies_that_a_prompt_cache_rounds_otherwise_carry_on(ask, serve, run, tmp_path, form):
    def generate(payload):
        question = question_of(payload)
        is_cached, seen[question] = question in seen, True
        draw = random.Random(f"{question}{is_cached}").random()
        answer = add(question) if question[0].isdigit() and draw < 0.9 else "0"
        text = f"For {question}, {'one step and then another. ' * 40}So {draw:.2f}.\n" * (form == "long") + answer
        return 200, {"choices": [{"message": {"content": text}}], "usage": {"completion_tokens": 400}}

    seen, server = {}, serve()
    server.generate = generate
    last_line = [
        {"name": "last", "filter": [{"function": "regex", "regex_pattern": r"(\d+)$"}, {"function": "take_first"}]}
    ]
    task = own_task(tmp_path / "tasks", filter_list=last_line)
    ask(server, tmp_path / "a", *task)
    ask(server, tmp_path / "a", *task)
    (tmp_path / "a.json").write_text(run("score", tmp_path / "a", "--json").out)
    gate = ("--baseline", tmp_path / "a.json", "--baseline-url", server.url, "--tolerance", 20)
    ask(serve(add, names=["lab/q4"]), tmp_path / "b", *task, *gate)


def test_other_log_likelihoods_are_refused(ask, serve, tmp_path):
    ask(server := serve(profile=Vllm), tmp_path, "--tasks", "choices", "--items", 30)
    ask(server, tmp_path, "--tasks", "choices", "--items", 40)
    server.weights = 1
    assert ANOTHER_MODEL in refusal(ask(server, tmp_path, "--tasks", "choices", status=2))


def test_a_server_that_samples_carries_on_until_its_score_falls(ask, serve, tmp_path):
    rng, chance = random.Random(0), 0.8

    def answer(question):
        return add(question) if rng.random() < chance else str(rng.randrange(1000))

    server, flags = serve(answer, LiteLLM), (*SUMS, "--gen_kwargs", "temperature=1", "--model_args", "num_concurrent=1")
    for items in (100, 110, 120):
        ask(server, tmp_path, *flags, "--items", items)
    chance = 0.3
    assert "now score lower" in refusal(ask(server, tmp_path, *flags, status=2))


@pytest.mark.parametrize(("profile", "first"), [(LiteLLM, "few_sums"), (Vllm, "choices")])
def test_adding_a_task_checks_the_earlier_one_and_counts_only_its_own_items(ask, serve, run, tmp_path, profile, first):
    server = serve(add, profile)
    ask(server, tmp_path, "--tasks", first, "--items", 20)
    second = ("--tasks", "stopped_sums" if profile is LiteLLM else "bare_choices")
    server.answer, server.weights = right_on(0.1), 1
    assert ANOTHER_MODEL in refusal(ask(server, tmp_path, *second, status=2))
    server.answer, server.weights = add, 0
    assert ": 30 of 30 items, 30 of them" in run("run", "--url", server.url, "--out", tmp_path, *second).out


@pytest.mark.parametrize(("items", "share"), [(100, 0.3), (100, 0.8), (40, 0.75)])
def test_a_committed_baseline_is_not_extended_by_another_model(ask, serve, run, tmp_path, items, share):
    ask(baseline := serve(add), tmp_path / "a", *SUMS, "--items", items)
    (tmp_path / "a.json").write_text(run("score", tmp_path / "a", "--json").out)
    baseline.answer = right_on(share)
    gate = ("--baseline", tmp_path / "a.json", "--baseline-url", baseline.url, "--tolerance", 2)
    assert f"a.json: {ANOTHER_MODEL}" in refusal(ask(serve(add, names=["lab/q4"]), tmp_path / "b", *gate, status=2))


@pytest.mark.parametrize("flags", [(), ("--same-model",)])
def test_a_folder_whose_items_now_get_no_answer_vouches_for_nothing(ask, serve, tmp_path, flags):
    ask(server := serve(add), tmp_path, *SUMS)
    for share in (0, 0.5):
        server.answer = lambda question, share=share: right_on(share)(question).lstrip("0") or (400, {"error": "no"})
        assert "that it has answers to now get none" in refusal(ask(server, tmp_path, *SUMS, *flags, status=2))


def own_task(folder, docs=DOCS, **settings):
    tasks = write_task(folder, "own", docs[:300], docs[300:], **settings)
    return "--tasks", tasks / "own.yaml"


def edited(at, **fields):
    return {"docs": [doc | fields if number == at else doc for number, doc in enumerate(DOCS)]}


LAST_ASKED = int(estimator.item_order({"own": 300})[99].split(":")[1])
EDITS = {
    "question": (edited(LAST_ASKED, question="1 + 1001"), f"for own:{LAST_ASKED}."),
    "answer": (edited(LAST_ASKED, answer="7"), f"for own:{LAST_ASKED}."),
    "example": (edited(331, answer="7"), "answer key or grading code for own:"),
    "target": ({"doc_to_target": f"{{{{'7' if answer == '{LAST_ASKED + 1000}' else answer}}}}"}, f"own:{LAST_ASKED}."),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_to_any_item_that_was_asked_is_refused(ask, serve, run, tmp_path, edit):
    ask(server := serve(add), tmp_path / "a", *own_task(tmp_path / "tasks"))
    (tmp_path / "a.json").write_text(run("score", tmp_path / "a", "--json").out)
    server.requests, task = [], own_task(tmp_path / "tasks", **EDITS[edit][0])
    gates = [("--baseline", tmp_path / name, "--tolerance", 9) for name in ("a", "a.json")]
    for out, flags in (("a", ()), ("b", gates[0]), ("b", gates[1])):
        assert EDITS[edit][1] in refusal(ask(server, tmp_path / out, *task, *flags, status=2))
    assert not server.requests


def test_another_grader_or_size_is_refused_and_an_item_not_yet_asked_may_change(ask, serve, tmp_path):
    ask(server := serve(add), out := tmp_path / "a", *own_task(tmp_path / "tasks"))
    grader = [{"metric": "exact_match", "aggregation": "mean", "ignore_numbers": True}]
    assert "another filter or grader" in refusal(
        ask(server, out, *own_task(tmp_path / "tasks", metric_list=grader), status=2)
    )
    gate = ("--baseline", out, "--tolerance", 5, *own_task(tmp_path / "tasks", metric_list=grader))
    assert "another filter or grader" in refusal(ask(server, tmp_path / "b", *gate, status=2))
    shorter = write_task(tmp_path / "tasks", "own", DOCS[:299], DOCS[300:]) / "own.yaml"
    assert "had 300 items, not 299" in refusal(ask(server, out, "--tasks", shorter, status=2))
    later = int(estimator.item_order({"own": 300})[150].split(":")[1])
    ask(server, out, *own_task(tmp_path / "tasks", **edited(later, answer="7")), "--items", 110)


def test_a_released_folder_is_checked_by_its_rows(ask, serve, tmp_path):
    folder = shutil.copytree(STORED / "folder", tmp_path / "folder")
    log = next(folder.glob("samples_bare_sums_*"))
    first, *others = log.read_text().splitlines(keepends=True)
    log.write_text(json.dumps(json.loads(first) | {"target": "7"}) + "\n" + "".join(others))
    printed = ask(serve(), folder, "--tasks", "all_sums", "--same-model", status=2)
    assert f"answer key or grading code for bare_sums:{json.loads(first)['doc_id']}." in refusal(printed)


@pytest.mark.parametrize("name", ["a", "a.json"])
def test_a_candidate_is_asked_as_its_baseline_was(ask, serve, run, tmp_path, name):
    flags = ["--num_fewshot", "1", "--seed", "3", "--gen_kwargs", "top_p=0.9,reasoning_effort=low,max_gen_toks=50"]
    instruction = ["--system_instruction", "Be brief."]
    ask(baseline := serve(add), tmp_path / "a", *SUMS, *flags, *instruction)
    (tmp_path / "a.json").write_text(run("score", tmp_path / "a", "--json").out)
    candidate, gate = serve(add), ["--baseline", tmp_path / name, "--tolerance", 10]
    if name == "a.json":  # which holds no text
        assert "another --system_instruction" in refusal(ask(candidate, tmp_path / "b", *gate, status=2))
        gate += instruction
    content, lines = ask(candidate, tmp_path / "b", *gate)
    assert sorted(map(json.dumps, candidate.requests)) == sorted(map(json.dumps, baseline.requests))
    assert "--seed 3 --num_fewshot 1 --gen_kwargs reasoning_effort=low,top_p=0.9" in lines
    assert "models' alone" not in content["gate"]["reason"]


def test_a_candidate_takes_its_baselines_metric(ask, serve, tmp_path):
    flags = ("--tasks", "gsm8k", "sums", "--metric", "exact_match,flexible-extract", "--metric", "exact_match")
    ask(serve(), tmp_path / "a", *flags, "--items", 20, "--keep-going")
    ask(serve(), tmp_path / "b", "--baseline", tmp_path / "a", "--tolerance", 2, status=4)
    assert estimator.read(tmp_path / "b")[0].tasks["gsm8k"].filters == ("flexible-extract",)


def test_a_low_max_items_is_named_and_not_repeated(ask, serve, run, tmp_path):
    ask(baseline := serve(add), tmp_path / "a", *SUMS)
    candidate, gate = serve(add, names=["lab/q8"]), ("--baseline", tmp_path / "a", "--tolerance", 2, "--max-items")
    assert ask(candidate, tmp_path / "b", *gate, 50, status=4)[0]["run"]["stop"] == "max_items"
    content, lines = ask(candidate, tmp_path / "b", *gate, 110, status=4)
    assert "too short to decide on sums, and --max-items too low" in lines
    run(*shlex.split(content["run"]["commands"][0])[1:])
    assert len(baseline.questions) > 110


def test_a_cap_that_holds_back_repeats_is_not_blamed_on_the_baseline(ask, serve, tmp_path):
    server = serve(lambda question, seed: add(question) if seed % 4 else "0", samples=True)
    ask(server, tmp_path / "a", "--tasks", "sampled_sums", "--repeats", 9)
    gate = ("--baseline", tmp_path / "a", "--tolerance", 10, "--max-items", 25)
    assert ask(server, tmp_path / "b", *gate, status=4)[0]["run"]["stop"] == "max_items"


@pytest.mark.parametrize("tasks", [["sums"], ["gsm8k", "sums"], ["all_sums"]])
def test_a_reports_command_asks_for_no_benchmark_file(ask, serve, run, tmp_path, tasks):
    ask(serve(), tmp_path / "a", "--tasks", *tasks, "--items", 20, "--keep-going")
    run("report", tmp_path / "a", "--out", tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text()
    assert "tinyboard score out" in report and "BENCHMARK_FILES" not in report


def test_a_candidate_finds_its_baselines_own_tasks(ask, serve, tmp_path, monkeypatch):
    folders, manager = [], loading.task_manager(None, {})
    monkeypatch.setattr(loading, "task_manager", lambda folder, _: folders.append(folder) or manager)
    ask(serve(add), tmp_path / "a", *SUMS, "--include_path", "tasks")
    ask(serve(add), tmp_path / "b", "--baseline", tmp_path / "a", "--tolerance", 10)
    assert folders == [Path("tasks"), Path("tasks").resolve()]
