"""Servers that are wrong from the start, that fail on the way, or that answer badly."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

import estimator
from estimator.rounds.server import Server
from tests.running.conftest import NOT_AHEAD, ONE_AT_A_TIME, RECHECKED, add, kept_in, refusal, slowly
from tests.support.logs import rows_of
from tests.support.processes import ROOT, eventually

GSM8K, SUMS = ("--tasks", "gsm8k"), ("--tasks", "sums")
ALL_REASONING = {"content": None, "finish_reason": "length"}
KEY = "sk-test-0123456789"


def recorded(folder):
    return json.loads(next(folder.glob("results_*")).read_bytes())["config"]


@pytest.mark.parametrize(
    "form", ["{}", "http://{}/", "http://{}/v1/", "http://{}/v1/chat/completions", " {}/v1/models"]
)
def test_an_address_may_have_any_usual_form(serve, form):
    server = serve()
    assert Server(form.format(f"127.0.0.1:{server.server_port}"), None).root == server.url


def test_the_first_request_says_what_is_wrong(ask, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("WRONG_KEY", KEY)
    wrong_key = serve(respond=lambda *_: (400, [{"error": {"message": "API key not valid."}}]))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        cases = {
            "Nothing is listening": (f"127.0.0.1:{unused.getsockname()[1]}",),
            "wants a key": (serve(key="right"),),
            "refused the key": (serve(key="right"), "--key-env", "WRONG_KEY"),
            "refused the key (HTTP 400": (wrong_key, "--key-env", "WRONG_KEY"),
            "holds no key": (serve(), "--key-env", KEY),
            "The address holds a key": (f"http://me:{KEY}@127.0.0.1:{unused.getsockname()[1]}",),
            "Leave out the argument api_key": (serve(), "--model_args", f"api_key={KEY}"),
            "several models ('a', 'b')": (serve(names="ab"),),
            "has no model 'c'": (serve(names="ab"), "--model", "c"),
            "no log-likelihoods": (serve(), "--suite", "classic"),
            "window of 512 tokens is too short": (serve(listing={"max_model_len": 512}), *GSM8K),
            "window of 600 tokens is too short": (serve(window=600), *GSM8K),
        }
        for message, (server, *flags) in cases.items():
            content, lines = ask(server, tmp_path / "out", *flags, status=2)
            assert message in refusal((content, lines)) and lines.count("\n") == 1 and KEY not in lines
            assert not getattr(server, "requests", None) and not (tmp_path / "out").exists()


def test_one_of_several_models_is_chosen_by_name(ask, serve, tmp_path):
    server = serve(add, names=["a:latest", "b"])
    ask(server, tmp_path, *SUMS, "--model", "a", "--items", 5)
    assert {payload["model"] for payload in server.requests} == {"a"}


@pytest.mark.parametrize("listing", [{"max_model_len": 4096}, {"meta": {"n_ctx": 4096}}, {}])
def test_the_token_limit_is_fitted_to_the_window_and_recorded(ask, serve, tmp_path, listing):
    server = serve(window=4096, listing=listing)
    content, lines = ask(server, tmp_path, *GSM8K)
    (limit,) = {payload["max_tokens"] for payload in server.requests}
    assert 2048 < limit == recorded(tmp_path)["gen_kwargs"]["max_gen_toks"] and f"may have {limit:,} tokens" in lines
    assert len(server.requests) == 100 and content["runs"][0]["benchmarks"]["gsm8k"]["departures"][-1] == "token_limit"


def test_a_window_that_cannot_hold_the_baselines_limit_is_refused(ask, serve, tmp_path):
    ask(serve(), tmp_path / "a", *GSM8K)
    gate = ("--baseline", tmp_path / "a", "--tolerance", 2)
    assert "a reply may take 8,192" in refusal(ask(serve(window=4096), tmp_path / "b", *gate, status=2))


@pytest.mark.parametrize(
    ("form", "marker"),
    [("<think>7, 8</think>\n\n{}", "</think>"), ("7, 8</think>{}", "</think>"), ("[THINK]7[/THINK]{}", "[/THINK]")],
)
def test_reasoning_inside_the_reply_is_cut_off_before_grading(ask, serve, tmp_path, form, marker):
    content, lines = ask(serve(lambda question: form.format(add(question))), tmp_path, *SUMS, "--items", 20)
    assert content["runs"][0]["benchmarks"]["sums"]["raw"] == 1 and "reasoning inside the reply" in lines
    assert recorded(tmp_path)["model_args"]["think_end_token"] == marker


def test_a_tag_in_an_ordinary_answer_is_left_alone(ask, serve, tmp_path):
    server = serve(lambda question: "In XML: </analysis> 2" if len(server.requests) == 1 else add(question))
    ask(server, tmp_path, *SUMS, "--items", 3, "--model_args", "num_concurrent=1")
    assert "think_end_token" not in recorded(tmp_path)["model_args"]


def test_a_key_goes_only_where_it_was_meant_to_and_is_never_kept(ask, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai-secret")
    monkeypatch.setenv("MY_KEY", KEY)
    baseline, candidate = (
        serve(add),
        serve(lambda question: add(question) if question != "7 + 1000" else (400, {"error": KEY}), key=KEY),
    )
    gate = ("--baseline", tmp_path / "a", "--baseline-url", baseline.url, "--tolerance", 0.5)
    content, lines = ask(candidate, tmp_path / "b", *SUMS, "--key-env", "MY_KEY", *gate)
    assert (baseline.keys_seen, candidate.keys_seen) == ({None}, {f"Bearer {KEY}"})
    everything = "".join([json.dumps(content), lines, *(file.read_text() for file in tmp_path.rglob("*.json*"))])
    assert "sk-" not in everything and "HTTP 400: [key]" in lines

    monkeypatch.setenv("OPENAI_BASE_URL", baseline.url)
    ask(baseline, tmp_path / "c", *SUMS, "--items", 3)
    assert "Bearer sk-openai-secret" in baseline.keys_seen


@pytest.mark.parametrize("backend", ["local-chat-completions", "openai-chat-completions"])
def test_the_harnesss_own_clients_do_not_get_openais_key_for_another_address(
    ask, serve, tmp_path, monkeypatch, backend
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server = serve(add)
    model = ("--model", backend, "--model_args", f"model=lab/chat,base_url={server.url}/chat/completions")
    ask(None, tmp_path, *model, *SUMS, "--items", 3)
    assert len(server.requests) == 3 and f"Bearer {KEY}" not in server.keys_seen and os.environ["OPENAI_API_KEY"] == KEY


def test_a_redirect_is_not_followed(ask, serve, tmp_path):
    server, elsewhere = serve(), serve()
    server.probe_reply = (307, {}, ("Location", f"{elsewhere.url}/chat/completions"))
    assert "HTTP 307" in refusal(ask(server, tmp_path, *SUMS, status=2)) and not elsewhere.keys_seen


FAILURES = [
    None,
    (500, {"error": {"message": "out of memory"}}),
    (429, {}, ("Retry-After", "0")),
    (400, {"error": "no"}),
    (200, {"error": {"message": "upstream failed"}}),
    (200, {"choices": []}),
    {"content": "10", "finish_reason": "error"},
    "Internal Server Error",
]


@pytest.mark.parametrize("failure", FAILURES, ids=str)
def test_a_failed_request_is_asked_again_and_never_scored(ask, serve, tmp_path, failure):
    # The client's three tries fail in a row, so only a later round gets the answer. It tries the others once.
    tries = 3 if failure in FAILURES[:3] else 1
    server = serve(lambda item: failure if item.endswith("7 + 1000") and server.questions[item] <= tries else add(item))
    content, _ = ask(server, tmp_path, *SUMS, "--items", 60)
    figures, rows = content["runs"][0]["benchmarks"]["sums"], rows_of(next(tmp_path.glob("samples_*")))
    assert (figures["raw"], figures["deep"]["items"], figures["warnings"], len(rows)) == (1, 60, [], 60)
    assert set(server.questions.values()) == {1, tries + 1}


@pytest.mark.parametrize("position", [3, 120])
def test_an_item_that_always_fails_is_unanswered_and_named(ask, serve, real_answers, tmp_path, position):
    name = estimator.item_order("gsm8k")[position]
    server = serve(
        lambda item: (500, {"error": "oops"}) if f"gsm8k:{real_answers.doc_id(item)}" == name else real_answers(item)
    )
    content, lines = ask(server, tmp_path, *GSM8K, "--items", 150, status=3)
    assert content["runs"][0]["benchmarks"]["gsm8k"]["deep"]["items"] == 149
    assert content["run"]["folders"][0]["unanswered"] == [name] and f"({name})" in lines and "HTTP 500: oops" in lines
    server.answer, server.requests = real_answers, []
    content, _ = ask(server, tmp_path, *GSM8K, "--items", 150)
    assert len(server.requests) == 1 + RECHECKED and content["runs"][0]["benchmarks"]["gsm8k"]["warnings"] == []


def test_items_that_always_fail_do_not_keep_others_from_being_sent(ask, serve, tmp_path):
    failing = [f"{name.split(':')[1]} + 1000" for name in estimator.item_order({"sums": 600})[:7]]
    server = serve(lambda question: (500, {}) if question in failing else add(question))
    content, _ = ask(server, tmp_path, *SUMS, "--items", 100, "--model_args", "num_concurrent=1", status=3)
    assert content["runs"][0]["benchmarks"]["sums"]["deep"]["items"] == 93


def test_many_items_that_always_fail_end_the_run(ask, serve, tmp_path):
    server = serve(lambda _: (400, {"error": "prompt too long"}))
    assert "prompt too long" in refusal(ask(server, tmp_path, *SUMS, "--items", 600, *NOT_AHEAD, status=3))
    assert len(server.questions) <= 100


def test_a_dead_server_loses_no_answer_and_the_same_command_carries_on(ask, serve, tmp_path):
    answered = []

    def answer(question):
        server.is_down |= len(answered) == 40
        if not server.is_down:
            answered.append(question)
            return add(question)

    server, flags = serve(answer), (*SUMS, "--model_args", "num_concurrent=1")
    assert "stopped answering" in refusal(ask(server, tmp_path, *flags, status=3))
    assert [row["exact_match"] for row in rows_of(next(tmp_path.glob("samples_*")))] == [1] * 40
    server.is_down, server.answer, server.requests = False, add, []
    ask(server, tmp_path, *flags)
    assert len(server.requests) == 60 + RECHECKED and len(server.questions.keys() & set(answered)) == RECHECKED


def test_an_overloaded_server_gets_fewer_requests_at_a_time(ask, serve, tmp_path):
    server = serve(lambda question: (503, {}) if len(server.requests) <= 24 else add(question))
    content, lines = ask(server, tmp_path, *SUMS, "--items", 30, "--model_args", "num_concurrent=4")
    assert "now go 2 at a time" in lines and recorded(tmp_path)["model_args"]["num_concurrent"] == 2
    assert content["runs"][0]["benchmarks"]["sums"]["deep"]["items"] == 30


def test_another_models_answers_never_join_a_folder(ask, serve, tmp_path):
    server, flags = serve(add, listing={"meta": {"size": 1}}), (*SUMS, "--items", 200)
    ask(server, tmp_path, *SUMS, "--items", 10)
    before, moved = {file: file.read_bytes() for file in tmp_path.iterdir()}, serve(add, listing=server.listing)
    assert "its server was" in refusal(ask(moved, tmp_path, *flags, status=2))
    assert "another --seed" in refusal(ask(server, tmp_path, *flags, "--seed", 1, status=2))
    assert "--num_fewshot 2, not 0" in refusal(ask(server, tmp_path, *flags, "--num_fewshot", 0, status=2))

    def replace_weights(question):
        server.listing = {"meta": {"size": 1 + (len(server.requests) > 20)}}  # after the ten are asked again
        return add(question)

    server.answer = replace_weights
    assert "now serves another model" in refusal(ask(server, tmp_path, *flags, status=3))
    assert "its file size was '1', and is now '2'" in refusal(ask(server, tmp_path, *flags, status=2))
    server.names = ["lab/other"]
    assert "its model was 'lab/chat'" in refusal(ask(server, tmp_path, *flags, status=2))
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    ask(moved, tmp_path, *flags, "--same-model")
    assert len(moved.requests) == 190 + 10


def test_a_folder_with_other_logs_is_left_alone(ask, serve, real_answers, tmp_path):
    shutil.copytree(real_answers.healthy, tmp_path / "lab__model")
    assert "logs of another run" in refusal(ask(serve(), tmp_path, status=2))


@pytest.mark.parametrize(
    ("code", "reply"), [("garbage", "!" * 200), ("empty", ""), ("cut_off", ALL_REASONING)], ids=range(3)
)
def test_a_run_that_is_plainly_broken_stops_after_its_first_answers(ask, serve, tmp_path, code, reply):
    server = serve(slowly(lambda _: reply, 0.1))
    content, lines = ask(server, tmp_path, *GSM8K, "--precision", 2, *ONE_AT_A_TIME, status=4)
    assert len(server.requests) < 50 and content["run"]["stop"] == "broken" and f"[{code}]" in lines


def test_the_finish_reason_shows_cut_off_replies_whatever_they_look_like(ask, serve, real_answers, tmp_path):
    def answer(question):
        is_cut = real_answers.doc_id(question) % 8 == 0
        return {"content": real_answers(question), "finish_reason": "length"} if is_cut else real_answers(question)

    server = serve(answer)
    content, _ = ask(server, tmp_path, *GSM8K, "--items", 500, *NOT_AHEAD, status=4)
    cut = sum(real_answers.doc_id(question) % 8 == 0 for question in server.questions)
    (diagnosis,) = content["runs"][0]["benchmarks"]["gsm8k"]["diagnoses"]
    assert (diagnosis["code"], diagnosis["count"], len(server.requests)) == ("cut_off", cut, 100)
    assert content["run"]["folders"][0]["replies_at_limit"] == cut


def test_replies_that_the_server_calls_finished_are_not_cut_off(ask, serve, real_answers, tmp_path, run):
    ask(serve(lambda question: real_answers(question)[:200].rstrip(" .\n")), tmp_path, *GSM8K, "--keep-going")
    assert "[cut_off]" not in run("score", tmp_path).out
    log = next(tmp_path.glob("samples_*"))
    log.write_text(log.read_text().replace('"finish_reason": "stop", ', ""))
    assert "[cut_off]" in run("score", tmp_path).out


def is_saved(folder, count):
    with suppress(OSError, ValueError):  # a file is being written
        return len(kept_in(folder)) == count


def test_ctrl_c_and_kill_lose_only_requests_in_flight_and_two_runs_never_share_a_folder(
    ask, serve, workplace, tmp_path
):
    stuck, order = threading.Event(), [f"{name[5:]} + 1000" for name in estimator.item_order({"sums": 600})[:100]]
    server = serve(lambda question: add(question) if question not in held or stuck.wait() else None)
    flags = ["--tasks", str(workplace / "tasks" / "sums.yaml"), "--items", "100"]
    # A test run in the background ignores Ctrl-C, and its children would inherit that.
    start = "import signal, leaderboard.cli as cli; signal.signal(2, signal.default_int_handler); exit(cli.main())"
    command = [sys.executable, "-c", start, "run", "--url", server.url, "--out", str(tmp_path), "--json", *flags]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1"}
    for interruption, status, places in ((signal.SIGINT, 130, (24, 48, 90)), (signal.SIGKILL, -9, (48, 90))):
        held = [order[at] for at in places]
        process = subprocess.Popen(
            command, cwd=workplace, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        eventually(lambda: is_saved(tmp_path, 100 - len(held)) or process.poll() is not None, 180)  # noqa: B023
        assert "another `tinyboard run` is writing" in refusal(ask(server, tmp_path, *flags, status=2))
        process.send_signal(interruption)
        output, lines = process.communicate(timeout=60)
        assert (process.returncode, output) == (status, b"") and b"Traceback" not in lines
        assert estimator.read(tmp_path)[0].estimates()["sums"].deep.items == places[0]
    stuck.set()
    server.requests = []
    content, _ = ask(server, tmp_path, *flags)
    assert len(server.requests) == 2 + RECHECKED and content["runs"][0]["benchmarks"]["sums"]["deep"]["items"] == 100
    assert sorted(file.name[:7] for file in tmp_path.iterdir()) == ["results", "samples"]
