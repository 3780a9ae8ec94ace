"""`tinyboard run` on a model that samples."""

import json
import random
from collections import defaultdict

import pytest

import estimator
from tests.running.conftest import NOT_AHEAD, RECHECKED, add

TASK = ("--tasks", "sampled_sums")


def sampler(chance, name="lab/chat"):
    """A model whose reply depends on the question and the seed alone, as a real server's does."""
    return lambda question, seed: add(question) if random.Random(f"{name}{question}{seed}").random() < chance else "0"


@pytest.fixture
def model(serve):
    return lambda chance, name="lab/chat": serve(sampler(chance, name), names=[name], samples=True)


def seeds_by_question(served):
    seeds = defaultdict(list)
    for payload in served.requests:
        seeds[payload["messages"][-1]["content"]].append(payload["seed"])
    return seeds


def scored(content, key="sampled_sums"):
    return content["runs"][0]["benchmarks"][key]


def test_each_repeat_has_its_own_seed_and_the_log_has_it(ask, model, tmp_path):
    content, printed = ask(served := model(0.6), tmp_path, *TASK, "--repeats", 4)
    sent = [payload["seed"] for payload in served.requests]
    assert set(served.questions.values()) == {4} and len(set(sent)) == 120
    rows = map(json.loads, next(tmp_path.glob("samples_*")).read_text().splitlines())
    assert {row["arguments"]["gen_args_0"]["arg_1"]["seed"] for row in rows} == set(sent)
    score = scored(content)
    assert (score["sampled"], score["repeats"], score["full"], score["warnings"]) == (True, 4, None, [])
    assert score["low"] < 0.6 < score["high"] and content["runs"][0]["warnings"] == []
    assert content["run"]["repeats"] == {"sampled_sums": 4} and "repeat 4" in printed


def test_a_resumed_run_asks_only_the_rest_and_ends_as_an_unbroken_one(ask, model, tmp_path):
    whole, _ = ask(model(0.6), tmp_path / "whole", *TASK, "--repeats", 3)
    ask(served := model(0.6), out := tmp_path / "resumed", *TASK, "--repeats", 2)
    log = next(out.glob("samples_*"))
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:45]))
    served.requests.clear()
    resumed, _ = ask(served, out, *TASK, "--repeats", 3)
    assert len(served.requests) == 45 + RECHECKED and scored(resumed) == scored(whole)


def test_a_failed_repeat_is_asked_again(ask, model, serve, tmp_path):
    # Passes overlap, so a repeat is known by its seed and not by when it arrives.
    ask(once := model(0.6), tmp_path / "once", *TASK, "--repeats", 1)
    first_seeds, out = {payload["seed"] for payload in once.requests}, tmp_path / "twice"

    def answer(question, seed):
        if question.startswith("7 ") and seed not in first_seeds and not served.is_mended:
            return 400, {"error": "no"}
        return sampler(0.6)(question, seed)

    served = serve(answer, samples=True)
    served.is_mended = False
    content, _ = ask(served, out, *TASK, "--repeats", 2, status=3)
    assert content["run"]["folders"][0]["unanswered"] == ["sampled_sums:7 (repeat 2)"]
    served.is_mended = True
    content, _ = ask(served, out, *TASK, "--repeats", 2)
    assert (content["run"]["folders"][0]["items_asked"], scored(content)["warnings"]) == (1, [])


def test_precision_goes_round_until_it_is_met_or_the_repeats_end(ask, model, tmp_path):
    content, printed = ask(served := model(0.6), tmp_path, *TASK, "--precision", 15, "--repeats", 2)
    assert content["run"]["stop"] == "max_repeats" and printed.endswith(" --precision 15 --repeats 4\n")
    content, _ = ask(served, tmp_path, *TASK, "--precision", 15)
    score = scored(content)
    assert content["run"]["stop"] == "done" and 0.13 < score["high"] - score["low"] <= 0.15 and score["repeats"] > 3


@pytest.mark.parametrize(("chance", "status"), [(0.8, 0), (0.4, 1)])
def test_the_gate_goes_round_with_both_models(ask, model, tmp_path, chance, status):
    baseline, candidate = model(0.8, "lab/old"), model(chance, "lab/new")
    gate = ("--baseline", tmp_path / "old", "--baseline-url", baseline.url, "--tolerance", 15, *NOT_AHEAD)
    content, _ = ask(candidate, tmp_path / "new", *TASK, *gate, status=status)
    (passes,) = set(candidate.questions.values()) | set(baseline.questions.values())
    assert 1 < passes < 20 and content["differences"]["sampled_sums"]["evidence"] == "sampled"


def test_a_committed_baseline_with_too_few_repeats_says_so_and_can_be_extended(ask, run, model, tmp_path):
    baseline, candidate = model(0.8, "lab/old"), model(0.8, "lab/new")
    ask(baseline, tmp_path / "old", *TASK, "--repeats", 2)
    (stored := tmp_path / "old.json").write_text(run("score", tmp_path / "old", "--json").out)
    content, _ = ask(candidate, tmp_path / "new", *TASK, "--baseline", tmp_path / "old", "--tolerance", 10, status=4)
    assert content["run"]["stop"] == "short_baseline" and "--items 30 --repeats" in content["run"]["commands"][1]
    gate = ("--baseline", stored, "--baseline-url", baseline.url, "--tolerance", 10, *NOT_AHEAD)
    content, _ = ask(candidate, tmp_path / "new", *TASK, *gate)
    passes = content["run"]["repeats"]["sampled_sums"]
    assert {len(set(seeds)) for seeds in seeds_by_question(baseline).values()} == {passes}
    assert len(baseline.requests) == 30 * passes + RECHECKED and passes > 2
    again = json.loads(run("compare", tmp_path / "old-extended.json", tmp_path / "new", "--json").out)
    assert again["differences"] == content["differences"]


def test_a_greedy_task_does_not_go_round_unasked_and_stays_exact(ask, serve, tmp_path):
    content, _ = ask(served := serve(add), tmp_path, "--tasks", "few_sums", "--precision", 1)
    assert set(served.questions.values()) == {1} and {payload["seed"] for payload in served.requests} == {1234}
    content, _ = ask(served, tmp_path, "--tasks", "few_sums", "--repeats", 2)
    assert set(served.questions.values()) == {2 + 1} and (
        scored(content, "few_sums")["low"],
        scored(content, "few_sums")["repeats"],
    ) == (pytest.approx(1), 2)


def test_repeats_show_a_server_that_samples_at_temperature_zero(ask, model, tmp_path):
    content, _ = ask(model(0.6), tmp_path, "--tasks", "few_sums", "--repeats", 3)
    assert scored(content, "few_sums")["sampled"]


def test_a_tasks_own_repeats_get_their_own_seeds_and_a_note(ask, model, tmp_path):
    _, printed = ask(served := model(0.6), tmp_path, "--tasks", "thrice_sums")
    assert {len(set(seeds)) for seeds in seeds_by_question(served).values()} == {3}
    assert "[first_reply] thrice_sums generates 3 replies" in printed


def test_a_benchmarks_tiny_items_take_repeats_under_both_filters(ask, serve, real_answers, tmp_path):
    def answer(question, seed):
        return real_answers.solution(question, random.Random(seed).random() < 0.7)

    flags = ("--tasks", "gsm8k", "--gen_kwargs", "temperature=0.7", "--repeats", 6)
    content, _ = ask(serve(answer, samples=True), tmp_path, *flags)
    score = scored(content, "gsm8k")
    assert score["repeats"] == 6 and score["raw"] == pytest.approx(0.7, abs=0.05)
    assert {warning["code"] for warning in score["warnings"]} <= {"protocol", "unusual"}
    assert estimator.read_data(content)[0].estimates()["gsm8k"].value == score["value"]
