"""`tinyboard run` against a baseline."""

import json
import shlex
import time

import pytest
from lm_eval import simple_evaluate
from lm_eval.loggers import EvaluationTracker

import estimator
from estimator.rounds.parameters import NEUTRAL_PENALTIES
from tests.running.conftest import NOT_AHEAD, ONE_AT_A_TIME, RECHECKED, add, refusal
from tests.support.processes import unwrapped

GSM8K, SUMS = ("--tasks", "gsm8k"), ("--tasks", "sums")


def worse_by_every(nth):
    return lambda question: add(question) if int(add(question)) % nth else "0"


def test_an_equal_model_passes_early_and_compare_agrees(ask, serve, run, tmp_path):
    baseline, candidate, f16, q8 = serve(), serve(names=["lab/q8"]), tmp_path / "f16", tmp_path / "q8"
    ask(baseline, f16, *GSM8K)
    content, progress = ask(
        candidate, q8, "--baseline", f16, "--tolerance", 2, "--baseline-url", baseline.url, *NOT_AHEAD
    )
    assert (content["outcome"], content["run"]["stop"]) == ("within", "done") and "+0.0 (-" in progress
    assert baseline.prompts == candidate.prompts and len(baseline.requests) - RECHECKED == len(candidate.requests) < 330
    compared = json.loads(run("compare", f16, q8, "--tolerance", 2, "--json").out)
    assert compared == {name: value for name, value in content.items() if name != "run"}
    assert "Within the tolerance" in run("report", f16, q8, "--tolerance", 2, "--out", tmp_path / "report.md").out


def test_a_much_worse_model_fails_on_the_tiny_items(ask, serve, real_answers, tmp_path):
    ask(serve(), tmp_path / "f16", *GSM8K, "--items", 300)
    candidate = serve(lambda question: real_answers.solution(question, len(question) % 3 == 0))
    content, _ = ask(candidate, tmp_path / "q2", "--baseline", tmp_path / "f16", "--tolerance", 2, *NOT_AHEAD, status=1)
    assert (content["outcome"], len(candidate.requests)) == ("worse", 100)


def test_a_pass_rests_on_deeper_items_wherever_the_baseline_has_any(ask, serve, tmp_path):
    server, gate = serve(), ("--baseline", tmp_path / "f16", "--tolerance", 20)
    ask(server, tmp_path / "f16", *GSM8K)
    assert "seed 0, not 1" in refusal(ask(server, tmp_path / "q8", *gate, "--seed", 1, status=2))
    assert ask(server, tmp_path / "q8", *gate)[0]["differences"]["gsm8k"]["evidence"] == "tiny"
    ask(server, tmp_path / "f16", *GSM8K, "--items", 300)
    difference = ask(server, tmp_path / "q8", *gate)[0]["differences"]["gsm8k"]
    assert difference["evidence"] == "deeper" and 150 <= difference["items"] <= 175


@pytest.mark.parametrize("which", [0, 1])
def test_a_short_baseline_is_undecided_and_each_command_given_extends_it(ask, serve, run, tmp_path, which):
    baseline, candidate = serve(add), serve(add, names=["lab/q8"])
    flags = ("--num_fewshot", 1, "--gen_kwargs", "max_gen_toks=99", "--seed", 4)
    gate = ("--baseline", tmp_path / "f 16", "--tolerance", 2)
    ask(baseline, tmp_path / "f 16", *SUMS, *flags)
    content, lines = ask(candidate, tmp_path / "q8", *gate, status=4)
    assert (content["run"]["stop"], len(baseline.requests), len(candidate.requests)) == ("short_baseline", 100, 100)
    assert content["run"]["commands"][which] in lines and "tinyboard items" not in content["gate"]["reason"]
    run(*shlex.split(content["run"]["commands"][which])[1:])
    assert ask(candidate, tmp_path / "q8", *gate)[0]["outcome"] == "within"
    assert len(baseline.requests) - len(baseline.questions) == RECHECKED
    assert (
        len(candidate.requests) - len(candidate.questions) == [100 + 160, 100][which]
    )  # a gate of 2 asks 150 again, or all


def test_a_new_baseline_is_filled_in_step_and_max_items_leaves_it_undecided(ask, serve, tmp_path):
    baseline, candidate = serve(add), serve(worse_by_every(40))
    gate = ("--baseline", tmp_path / "a", "--tolerance", 2, "--baseline-url", baseline.url, *SUMS)
    content, _ = ask(candidate, tmp_path / "b", *gate, "--max-items", 160, status=4)
    assert (content["run"]["stop"], len(baseline.requests), len(candidate.requests)) == ("max_items", 160, 160)
    assert ask(candidate, tmp_path / "b", *gate, status=1)[0]["run"]["stop"] == "done"


def test_only_open_benchmarks_get_more_items(ask, serve, tmp_path):
    def answer(question):
        is_bare = len(candidate.requests[-1]["messages"]) == 1
        return "0" if is_bare and int(add(question)) % 25 == 0 else add(question)

    candidate = serve(answer)
    flags = ("--tasks", "sums", "bare_sums", "--model_args", "num_concurrent=1", "--baseline-url", serve(add).url)
    content, _ = ask(candidate, tmp_path / "b", *flags, "--baseline", tmp_path / "a", "--tolerance", 6)
    assert content["run"]["items"]["sums"] == 100 < content["run"]["items"]["bare_sums"] < 600


@pytest.mark.parametrize("tasks", [GSM8K, SUMS])
def test_committed_json_is_a_baseline_and_is_extended_beside_itself(ask, serve, real_answers, run, tmp_path, tasks):
    answer = real_answers if tasks == GSM8K else add
    baseline, file = serve(answer), tmp_path / "f16.json"
    ask(baseline, tmp_path / "f16", *tasks)
    file.write_text(committed := run("score", tmp_path / "f16", "--json").out)
    candidate, gate = serve(answer, names=["lab/q8"]), ("--baseline", file, "--tolerance", 2, *NOT_AHEAD)
    assert "--baseline-url URL" in ask(candidate, tmp_path / "q8", *gate, status=4)[1]
    wrong_model = ask(candidate, tmp_path / "q8", *gate, "--baseline-url", candidate.url, status=2)
    assert "answers of lab/chat, not of lab/q8" in refusal(wrong_model)
    content, _ = ask(candidate, tmp_path / "q8", *gate, "--baseline-url", baseline.url)
    assert baseline.prompts == candidate.prompts
    assert len(baseline.requests) - RECHECKED == len(candidate.requests) - 100 == len(baseline.prompts)
    compared = run("compare", tmp_path / "f16-extended.json", tmp_path / "q8", "--tolerance", 2, "--json")
    assert json.loads(compared.out)["differences"] == content["differences"] and file.read_text() == committed


@pytest.mark.parametrize("as_json", [False, True])
def test_a_candidate_may_be_asked_otherwise_but_not_other_items(ask, serve, run, tmp_path, as_json):
    baseline = tmp_path / "f16"
    ask(serve(add), baseline, *SUMS, "--gen_kwargs", "max_gen_toks=280")
    if as_json:
        (tmp_path / "f16.json").write_text(run("score", baseline, "--json").out)
    candidate, gate = serve(add), ("--baseline", f"{baseline}{'.json' * as_json}", "--tolerance", 10)
    causes = {("--seed", 1): "seed 0, not 1", ("--tasks", "bare_sums"): "no score on bare_sums"}
    for flags, cause in causes.items():
        assert cause in refusal(ask(candidate, tmp_path / "q4", *gate, *flags, status=2))
    assert not candidate.requests and not (tmp_path / "q4").exists()
    ask(candidate, tmp_path / "q4", *gate)
    assert {payload["max_tokens"] for payload in candidate.requests} == {280}
    changes = {
        ("--num_fewshot", 1): "number of examples (2, then 1)",
        ("--system_instruction", "Be brief."): "system prompt",
        ("--gen_kwargs", "temperature=0.7"): "decoding",
        ("--gen_kwargs", "max_gen_toks=200"): "token limit (280, then 200)",
    }
    for number, (flags, change) in enumerate(changes.items()):
        content, _ = ask(candidate, tmp_path / str(number), *gate, *flags)
        assert f"also differ in the {change}, on sums" in content["gate"]["reason"]


def plain_harness_run(server, folder, task, task_manager, **options):
    tracker = EvaluationTracker(output_path=str(folder))
    results = simple_evaluate(
        model="local-chat-completions",
        model_args={"model": "lab/chat", "base_url": f"{server.url}/chat/completions"},
        tasks=[task],
        samples={task: sorted(int(name.split(":")[1]) for name in estimator.item_order({task: 600})[:100])},
        apply_chat_template=True,
        task_manager=task_manager,
        evaluation_tracker=tracker,
        bootstrap_iters=0,
        **options,
    )
    samples = results.pop("samples")
    tracker.save_results_aggregated(results, samples)
    tracker.save_results_samples(task, samples[task])
    return folder


def test_plain_logs_are_a_baseline_only_if_their_prompts_can_be_made_again(ask, serve, task_manager, tmp_path):
    plain, candidate = serve(add), serve(add)
    same = plain_harness_run(plain, tmp_path / "same", "bare_sums", task_manager)
    ask(candidate, tmp_path / "out", "--baseline", same, "--tolerance", 10)
    asked = {payload["messages"][-1]["content"]: payload | {"stop": []} for payload in candidate.requests}
    assert asked == {payload["messages"][-1]["content"]: payload | NEUTRAL_PENALTIES for payload in plain.requests}
    log, logged = next(same.rglob("samples_*")), next((tmp_path / "out").glob("samples_*"))
    rows = [{(row := json.loads(line))["doc_id"]: row for line in file.open()} for file in (log, logged)]
    assert all(rows[1][doc_id].items() >= row.items() for doc_id, row in rows[0].items())

    log.write_text(log.read_text().replace('\\"content\\": \\"', '\\"content\\": \\"Add: '))
    assert "other prompts" in refusal(ask(candidate, tmp_path / "new", "--baseline", same, "--tolerance", 10, status=2))
    drawn = plain_harness_run(plain, tmp_path / "drawn", "sums", task_manager)
    assert "cannot be drawn again" in refusal(
        ask(candidate, tmp_path / "new", "--baseline", drawn, "--tolerance", 10, status=2)
    )


def test_a_broken_baseline_is_refused_before_any_work(ask, serve, tmp_path):
    ask(
        serve(lambda question: add(question) * (len(question) % 2)),
        tmp_path / "a",
        *SUMS,
        "--keep-going",
        "--items",
        300,
    )
    candidate = serve(add)
    printed = ask(candidate, tmp_path / "b", "--baseline", tmp_path / "a", "--tolerance", 2, status=2)
    assert "is broken (empty)" in refusal(printed) and not candidate.requests


def test_the_candidate_does_not_extend_a_baseline_that_its_address_served_before(ask, serve, tmp_path):
    server, gate = serve(add), ("--baseline", tmp_path / "a", "--tolerance", 2)
    ask(server, tmp_path / "a", *SUMS)
    assert "--baseline-url URL" in ask(server, tmp_path / "b", *gate, status=4)[1]
    assert "the candidate itself" in refusal(ask(server, tmp_path / "b", *gate, "--baseline-url", server.url, status=2))


def test_a_pass_on_one_task_is_not_shown_as_the_verdict_when_the_next_is_broken(ask, serve, tmp_path):
    ask(serve(add), tmp_path / "a", "--tasks", "sums", "bare_sums")
    candidate = serve(
        lambda question: add(question) if len(candidate.requests) <= 100 else time.sleep(0.1) or "!" * 200
    )
    gate = ("--baseline", tmp_path / "a", "--tolerance", 20, *ONE_AT_A_TIME)
    content, lines = ask(candidate, tmp_path / "b", *gate, status=4)
    assert (content["outcome"], content["run"]["stop"]) == ("undecided", "broken") and "[garbage]" in lines


def test_compare_warns_of_folders_that_were_asked_otherwise(ask, serve, run, tmp_path):
    for shots in (1, 2):
        ask(serve(add), tmp_path / str(shots), *SUMS, "--num_fewshot", shots, "--items", 10)
    assert "not the models' alone" in unwrapped(run("compare", tmp_path / "1", tmp_path / "2").out)
    assert "not the models' alone" not in run("compare", tmp_path / "1", tmp_path / "1").err


def test_the_baseline_and_the_candidate_need_folders_of_their_own(ask, serve, tmp_path):
    server = serve(add)
    assert "Choose another --out" in refusal(ask(server, tmp_path, "--baseline", tmp_path, "--tolerance", 2, status=2))
    missing = ask(server, tmp_path / "b", "--baseline", tmp_path / "a", "--tolerance", 2, status=2)
    assert "there is no baseline" in refusal(missing)


def test_the_later_items_of_a_committed_baseline_are_diagnosed_too(ask, serve, run, tmp_path):
    ask(serve(add), tmp_path / "f16", *SUMS, "--items", 100)
    (tmp_path / "baseline.json").write_text(run("score", tmp_path / "f16", "--json").out)
    baseline = serve(lambda question: add(question) * (len(baseline.requests) <= RECHECKED))
    gate = ("--baseline", tmp_path / "baseline.json", "--tolerance", 1, "--baseline-url", baseline.url)
    content, _ = ask(serve(add, names=["lab/q4"]), tmp_path / "q4", *gate, status=4)
    assert content["gate"]["broken"] == {"sums": ["empty"]}


def test_a_baseline_with_nothing_to_lose_stops_the_run_after_its_first_items(ask, serve, tmp_path):
    baseline, candidate = (serve(lambda question: f"{add(question)}1", names=[name]) for name in ("lab/a", "lab/b"))
    gate = ("--baseline", tmp_path / "a", "--tolerance", 2, "--baseline-url", baseline.url)
    content, _ = ask(candidate, tmp_path / "b", *SUMS, *gate, status=4)
    assert (content["run"]["items"], list(content["gate"]["set_aside"])) == ({"sums": 100}, ["sums"])
    _, lines = ask(baseline, tmp_path / "c", *SUMS, "--precision", 2)
    assert lines.count("No answer on sums is right so far") == 1


def test_a_task_that_is_set_aside_is_named_at_once_and_gets_no_more_items(ask, serve, tmp_path):
    def answer(question):
        return add(question) if " + " in question else f"No, not {question}."

    gate = ("--baseline", tmp_path / "a", "--tolerance", 2, "--baseline-url", serve(answer).url)
    content, lines = ask(serve(answer, names=["lab/b"]), tmp_path / "b", "--tasks", "short", "sums", *gate)
    assert (list(content["gate"]["set_aside"]), content["run"]["items"]["short"]) == (["short"], 100)
    assert lines.index("The baseline scores 0.0 on short") < lines.rindex("sums: ")


@pytest.mark.parametrize(
    "reply",
    ["I am sorry for the confusion, but as a model I", "the " * 60, "0" * 300],
    ids=["rambles", "loops", "zeros"],
)
@pytest.mark.parametrize("nth", [2, 12])
def test_a_candidate_that_runs_on_to_the_limit_is_worse_and_not_broken(ask, serve, tmp_path, reply, nth):
    def runs_on(question):
        return (
            add(question) if int(add(question)) % nth else {"content": f"{question} {reply}", "finish_reason": "length"}
        )

    ask(serve(add), tmp_path / "f16", *SUMS, "--items", 600)
    content, lines = ask(
        serve(runs_on, names=["lab/q2"]), tmp_path / "q2", "--baseline", tmp_path / "f16", "--tolerance", 2, status=1
    )
    assert (content["run"]["stop"], content["gate"]["broken"]) == ("done", {}) and "max_gen_toks" not in lines
