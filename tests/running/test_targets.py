"""The real harness against a scripted server: what is asked for each target, and what the folder then holds."""

import json
import shutil

import pytest

import estimator
from tests.running.conftest import RECHECKED, add, refusal
from tests.support.logs import rows_of
from tests.support.server_profiles import Vllm
from tests.support.suites import answers_of, doc_of

GSM8K = ("--tasks", "gsm8k")


def test_without_a_target_it_asks_the_chat_suites_tiny_items(ask, serve, real_answers, run, tmp_path):
    server = serve()
    content, progress = ask(server, tmp_path / "out")
    (asked,), (healthy,) = content["runs"], estimator.read(real_answers.healthy)
    assert (asked["model"], asked["suite"], asked["warnings"]) == ("lab/chat", "chat", [])
    assert len(server.requests) == 400 and content["run"]["stop"] == "done"
    for key, figures in asked["benchmarks"].items():
        assert (figures["protocol"], figures["warnings"], figures["deep"]) == ("standard", [], None)
        # IFEval's grader lacks its trained sentence splitter here.
        assert figures["value"] == pytest.approx(healthy.estimates()[key].value, abs=0.02 * (key == "ifeval") + 1e-9)
    assert "\r" not in progress and "GSM8K: 100 of 1,319 items, " in progress and " left\n" in progress
    (cost,) = content["run"]["folders"]
    assert (cost["items"], cost["completion_tokens"]) == (400, 2800)
    assert cost["prompt_tokens"] == sum(len(json.dumps(payload["messages"])) // 4 for payload in server.requests)

    archive = shutil.make_archive(tmp_path / "out", "zip", tmp_path / "out")
    for path in (tmp_path / "out", archive):
        (read,) = json.loads(run("score", path, "--json").out)["runs"]
        assert read == asked
    assert "lab/chat" in run("submit", tmp_path / "out").out


def test_items_are_asked_once_and_read_as_one_run(ask, serve, real_answers, run, tmp_path):
    server = serve()
    _, progress = ask(server, tmp_path, *GSM8K, "--items", 130, "--seed", 5)
    assert progress.splitlines()[-1].startswith("GSM8K: 130 of 1,319 items, ")
    ask(server, tmp_path, *GSM8K, "--items", 260, "--seed", 5)
    ask(server, tmp_path, *GSM8K, "--items", 200, "--seed", 5)
    asked = sorted(f"gsm8k:{real_answers.doc_id(question)}" for question in server.questions)
    assert asked == sorted(estimator.item_order("gsm8k", 5)[:260]) and len(server.requests) == 260 + 2 * RECHECKED
    (read,) = json.loads(run("score", tmp_path, "--json").out)["runs"]
    figures = read["benchmarks"]["gsm8k"]
    assert (figures["deep"]["items"], figures["deep"]["seed"], figures["warnings"], read["warnings"]) == (
        260,
        5,
        [],
        [],
    )
    rows = [row for row in rows_of(next(tmp_path.glob("samples_*"))) if row["filter"] == "flexible-extract"]
    assert figures["harness_score"] == pytest.approx(sum(row["exact_match"] for row in rows) / 260)


def test_an_item_has_one_prompt_whatever_the_rounds_and_the_seed(ask, serve, tmp_path):
    one, other = serve(add), serve(add)
    ask(one, tmp_path / "one", "--tasks", "sums", "--items", 600)
    ask(other, tmp_path / "other", "--tasks", "sums", "--items", 150, "--seed", 3)
    assert len(other.prompts) == 150 and all(one.prompts[item] == prompt for item, prompt in other.prompts.items())
    assert len({prompt[0]["content"] for prompt in other.prompts.values()}) > 50


def test_the_checksum_of_prompts_stays_the_one_that_stored_baselines_hold(ask, serve, tmp_path):
    content, _ = ask(serve(add), tmp_path, "--tasks", "sums", "--items", 1)
    assert content["runs"][0]["benchmarks"]["sums"]["prompt_checksum"] == "17fbce9a80a8e601"


def test_precision_stops_at_the_first_look_that_is_narrow_enough(ask, serve, tmp_path):
    content, progress = ask(serve(), tmp_path, *GSM8K, "--precision", 8)
    bounds = [line.split("(")[1].split(")")[0].split(" to ") for line in progress.splitlines() if "(" in line]
    widths = [float(high) - float(low) for low, high in bounds]
    deep = content["runs"][0]["benchmarks"]["gsm8k"]["deep"]
    assert deep["high"] - deep["low"] <= 0.08 and min(widths[:-1]) >= 7.9 and 150 < deep["items"] < 500


def test_max_items_caps_a_target(ask, serve, tmp_path):
    server = serve()
    content, lines = ask(server, tmp_path, *GSM8K, "--precision", 1, "--max-items", 140)
    assert (len(server.requests), content["run"]["stop"]) == (140, "max_items") and "before the target" in lines
    assert "Give --max-items at least that" in refusal(ask(server, tmp_path, *GSM8K, "--max-items", 50, status=2))


def test_items_go_only_to_benchmarks_that_are_open(ask, serve, tmp_path):
    def answer(question):
        return add(question) if len(server.requests[-1]["messages"]) > 1 or int(add(question)) % 2 else "0"

    server = serve(answer)
    content, _ = ask(
        server, tmp_path, "--tasks", "sums,bare_sums", "--precision", 10, "--model_args", "num_concurrent=1"
    )
    assert content["run"]["items"]["sums"] == 100 and content["run"]["items"]["bare_sums"] > 200


def test_a_part_of_a_benchmark_is_a_task_of_its_own(ask, serve, run, tmp_path):
    content, _ = ask(serve(), tmp_path, "--tasks", "mmlu_pro_law", "gsm8k", "--items", 30, "--keep-going")
    assert content["run"]["items"] == {"gsm8k": 30, "mmlu_pro_law": 30}
    (read,) = json.loads(run("score", tmp_path, "--json").out)["runs"]
    assert read["benchmarks"] == content["runs"][0]["benchmarks"]
    assert [warning["message"][:44] for warning in read["warnings"]] == ["gsm8k is scored by exact_match,strict-match."]


def test_a_users_own_benchmark_runs_by_its_file(ask, serve, own_suite, tmp_path):
    scores = {doc_of("short", at)["question"]: score for at, score in enumerate(answers_of("short", 0.5, 1))}
    server = serve(lambda question: "yes" if scores[question] else "no")
    content, _ = ask(server, tmp_path / "out", "--suite", own_suite[0], "--items", 500)
    assert content["runs"][0]["benchmarks"]["short"]["full"] == pytest.approx(answers_of("short", 0.5, 1).mean())


def test_log_likelihoods_come_from_a_server_that_has_them(ask, serve, tmp_path):
    content, _ = ask(serve(profile=Vllm), tmp_path, "--tasks", "winogrande", "--items", 110)
    figures = content["runs"][0]["benchmarks"]["winogrande"]
    assert (figures["deep"]["items"], figures["shots"], figures["protocol"]) == (110, 5, "standard")


def test_any_backend_of_the_harness_runs(ask, serve, tmp_path):
    server = serve(profile=Vllm, names=["davinci-002"], has_tokenizer_info=True, bos="")
    arguments = f"model=davinci-002,tokenizer_backend=remote,base_url={server.url}/completions"
    model = ("--model", "openai-completions", "--model_args", arguments)
    flags = ("--tasks", "winogrande", "--num_fewshot", 0)
    by_backend, by_url = ask(None, tmp_path / "a", *model, *flags)[0], ask(server, tmp_path / "b", *flags)[0]
    scores = [content["runs"][0]["benchmarks"]["winogrande"]["scores"] for content in (by_backend, by_url)]
    assert scores[0] == scores[1] and 0 < sum(scores[0]) < 100


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--tasks", "gsm8kk"), "Similar names: gsm8k"),
        (("--tasks", "bleu_sums"), "not a mean of per-item scores"),
        (("--tasks", "sums", "--metric", "acc"), "--metric: 'exact_match'"),
        (("--tasks", "gsm8k", "--items", 20), "Give --items at least that"),
        (("--tasks", ""), "--tasks is empty"),
        (("--tolerance", 2), "go together"),
        (("--gen_kwargs", "greedy"), "Write --gen_kwargs as NAME=VALUE"),
    ],
)
def test_what_cannot_work_is_refused_before_any_item(ask, serve, tmp_path, flags, message):
    server = serve()
    assert message in refusal(ask(server, tmp_path / "out", *flags, status=2))
    assert not server.requests and not (tmp_path / "out").exists()


def test_without_the_extra_one_line_says_what_to_install(run, monkeypatch, tmp_path):
    monkeypatch.setattr("estimator.running.find_spec", lambda name: name != "lm_eval")
    printed = run("run", "--url", "127.0.0.1:9", "--out", tmp_path, status=2)
    assert printed.err.count("\n") == 1 and 'pip install ".[run]"' in printed.err
