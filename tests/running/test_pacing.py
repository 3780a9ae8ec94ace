"""A server is kept busy, and no result depends on when its replies come."""

import json
import random
import time

import pytest

import estimator
from estimator.rounds.model import PROBE_QUESTION
from tests.running.conftest import NOT_AHEAD, RECHECKED, add, kept_in, refusal
from tests.support.logs import rows_of
from tests.support.processes import eventually, unwrapped
from tests.support.scripted_server import error, question_of
from tests.support.server_profiles import LlamaCpp
from tests.support.slot_server import SlotServer

SUMS = ("--tasks", "bare_sums")
ORDER = [f"{name.split(':')[1]} + 1000" for name in estimator.item_order({"bare_sums": 600})]


def uneven(question):
    return round(random.Random(question).lognormvariate(5, 0.7))


def holding(questions, until):
    """Return a model that answers these questions only once `until()` holds."""
    return lambda question: (question in questions and eventually(until, 60), add(question))[1]


def test_a_slow_reply_holds_up_no_other_look_task_or_server(ask, serve, tmp_path):
    def are_all_asked():
        return all(len(server.requests) >= 300 for server in servers)

    servers = [serve(holding(ORDER[:1], are_all_asked), names=[name]) for name in ("lab/a", "lab/b")]
    gate = ("--baseline", tmp_path / "a", "--baseline-url", servers[0].url, "--tolerance", 10, "--max-ahead", 100)
    content, _ = ask(servers[1], tmp_path / "b", "--tasks", "bare_sums", "sums", *gate)
    assert content["run"]["items"] == {"bare_sums": 100, "sums": 100} and content["outcome"] == "within"


@pytest.mark.parametrize("clash_seconds", [0, 1])
def test_two_servers_take_turns_only_if_they_slow_each_other(ask, serve, tmp_path, clash_seconds):
    working, clashes = [], []

    class OnOneProcessor(LlamaCpp):
        def generate(self, payload):
            working.append(self)
            time.sleep(0.1 if question_of(payload) == PROBE_QUESTION else 0.01)
            if any(other is not self for other in working):
                clashes.append(question_of(payload))
                time.sleep(clash_seconds)
            working.remove(self)
            return super().generate(payload)

    servers = [serve(add, OnOneProcessor, is_shared=False, names=[name]) for name in ("lab/a", "lab/b")]
    gate = ("--baseline", tmp_path / "a", "--baseline-url", servers[0].url, "--tolerance", 2)
    content, lines = ask(servers[1], tmp_path / "b", *SUMS, *gate)
    assert content["outcome"] == "within" and content["run"]["items"]["bare_sums"] > 125
    assert ("they take turns" in lines) == set(clashes).isdisjoint(ORDER) == bool(clash_seconds)


@pytest.mark.parametrize("tasks", [SUMS, (*SUMS, "sums")], ids=["one task", "two"])
def test_slow_wrong_replies_change_neither_the_verdict_nor_its_figures(ask, serve, run, tmp_path, tasks):
    def answer(question):
        return "0" if random.Random(question).random() < 0.06 else add(question)

    ask(serve(add), tmp_path / "a", *tasks, "--items", 600)
    gate = ("--baseline", tmp_path / "a", "--tolerance", 2)
    server = serve(answer, SlotServer, tokens=lambda question: 1000 if answer(question) == "0" else 1, slots=64)
    even, _ = ask(serve(answer), tmp_path / "even", *gate, *NOT_AHEAD, status=1)
    slow, _ = ask(server, tmp_path / "slow", *gate, "--max-ahead", 200, status=1)
    counts = slow.pop("run")["items"]
    assert (slow["differences"], counts) == (even["differences"], even["run"]["items"])
    assert len(server.requests) > sum(counts.values()) > 100 * len(counts)
    assert slow == json.loads(run("compare", tmp_path / "a", tmp_path / "slow", *gate[2:], "--json", status=1).out)


def test_a_slow_reply_in_one_task_buys_no_items_of_another(ask, serve, tmp_path):
    def generate(payload):
        status, content = usual(payload)
        if len(payload["messages"]) == 1 and (question := question_of(payload))[0].isdigit():
            time.sleep(3 * (question == ORDER[0]))
            content["choices"][0]["message"]["content"] += "1" * (int(add(question)) % 2)
        return status, content

    ask(serve(add), tmp_path / "a", *SUMS, "sums", "--items", 600)
    server = serve(add)
    usual, server.generate = server.generate, generate
    content, _ = ask(server, tmp_path / "b", "--baseline", tmp_path / "a", "--tolerance", 1, *NOT_AHEAD, status=1)
    assert content["run"]["items"] == {"bare_sums": 100, "sums": 100} and len(server.requests) <= 225


def test_at_the_verdict_it_cancels_reports_and_keeps_what_has_arrived(ask, serve, run, tmp_path):
    ask(serve(add), tmp_path / "a", *SUMS, "--items", 600)
    lengths = {ORDER[0]: 2000} | dict.fromkeys(ORDER[130:], 600_000)
    server = serve(add, SlotServer, tokens=lambda question: lengths.get(question, 5), slots=64)
    flags = ("--baseline", tmp_path / "a", "--tolerance", 10, "--model_args", "num_concurrent=8")
    lines = unwrapped(run("run", "--url", server.url, "--out", tmp_path / "b", *flags).out)
    assert (
        "100 of 600 items" in lines and "Beyond need: 30 answers with 150 tokens out, kept for a later run; " in lines
    )
    eventually(lambda: server.dropped >= 7 and not server.in_flight)
    assert (
        f"{server.dropped} items cancelled" in lines and len(rows_of(next((tmp_path / "b").glob("samples_*")))) == 100
    )
    lengths.clear()
    server.requests = []
    content, _ = ask(server, tmp_path / "b", *SUMS, "--items", 140)
    assert len(server.requests) == 10 + RECHECKED and content["run"]["folders"][0]["beyond_need"]["answers"] == 0
    assert sorted(file.name[:7] for file in (tmp_path / "b").iterdir()) == ["results", "samples"]


@pytest.mark.parametrize(
    ("flags", "ahead"),
    [
        (("num_concurrent=4",), 20),
        (("num_concurrent=4", "--max-ahead", 7), 7),
        (("num_concurrent=50", "--key-env", "KEY"), 100),
    ],
)
def test_it_asks_only_so_far_ahead_of_a_slow_reply(ask, serve, tmp_path, monkeypatch, flags, ahead):
    monkeypatch.setenv("KEY", "a-key-of-mine")
    server = serve(add, SlotServer, tokens=lambda question: 3000 if question == ORDER[0] else 1, slots=64)
    content, _ = ask(server, tmp_path, *SUMS, "--precision", 50, "--model_args", *flags)
    assert len(server.requests) == 100 + ahead == 100 + content["run"]["folders"][0]["beyond_need"]["answers"]


@pytest.mark.parametrize(("slots", "items"), [(1, 15), (24, 300), (100, 600)])
def test_it_finds_what_a_server_bears(ask, serve, tmp_path, slots, items):
    server = serve(add, SlotServer, tokens=uneven, slots=slots, token_seconds=0.005 if slots > 1 else 0.001)
    ask(server, tmp_path, *SUMS, "--items", items)
    assert slots <= server.most_in_flight <= max(6 * slots, 8)


def test_one_slot_is_not_taken_for_more_whichever_request_reaches_it_first(ask, serve, tmp_path):
    server = serve(add, SlotServer, tokens=lambda _: 200, slots=1)
    server.refuse = lambda payload: time.sleep(0.05 * (question_of(payload) in ORDER[:7]))
    ask(server, tmp_path, *SUMS, "--items", 40)
    assert server.most_in_flight == 8


def test_a_server_that_turns_away_what_it_cannot_bear_loses_no_item(ask, serve, tmp_path):
    server = serve(add, SlotServer, tokens=lambda _: 100, slots=6)
    server.refuse = lambda _: error(503, "Overloaded.") if server.in_flight >= 6 else None
    content, _ = ask(server, tmp_path, *SUMS, "--items", 150)
    assert content["runs"][0]["benchmarks"]["bare_sums"]["deep"]["items"] == 150 and server.refused


def test_answers_that_wait_for_their_turn_are_checked_like_any_other(ask, serve, tmp_path):
    def answer(question):
        if question == ORDER[0]:
            eventually(lambda: len(server.requests) >= 100)
            time.sleep(0.5)
            server.is_down = True
            return None
        return add(question)

    server = serve(answer)
    assert "stopped answering" in refusal(ask(server, tmp_path, *SUMS, status=3))
    assert len(kept_in(tmp_path)) == 99 and not list(tmp_path.glob("samples_*"))
    server.is_down, server.answer = False, lambda _: "0"
    assert "another model's answers" in refusal(ask(server, tmp_path, *SUMS, status=2))
    server.answer, server.requests = add, []
    assert ask(server, tmp_path, *SUMS)[0]["runs"][0]["benchmarks"]["bare_sums"]["raw"] == 1
    assert len(server.requests) == 1 + RECHECKED


@pytest.mark.parametrize(("cut", "lost"), [(1, 0), (40, 2)])
def test_a_log_that_a_crash_cut_short_carries_on(ask, serve, tmp_path, cut, lost):
    ask(server := serve(add), tmp_path, *SUMS, "--items", 30)
    log = next(tmp_path.glob("samples_*"))
    log.write_bytes(log.read_bytes()[:-cut])
    content, _ = ask(server, tmp_path, *SUMS, "--items", 40)
    assert content["run"]["folders"][0]["items_asked"] == 10 + lost and len(rows_of(log)) == 40


def test_the_time_left_is_to_the_expected_verdict(ask, serve, tmp_path):
    server = serve(
        lambda question: add(question) * (len(question) % 2) or "0", SlotServer, tokens=lambda _: 40, slots=1
    )
    shown = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("leaderboard.cli.progress.ProgressLines.show", lambda _, progress: shown.append(progress))
        content, _ = ask(server, tmp_path, *SUMS, "--precision", 8, "--model_args", "num_concurrent=1")
    first_look, items = next(each for each in shown if each.is_look), content["run"]["items"]["bare_sums"]
    assert shown[0].is_least and not first_look.is_least and items > 200
    assert first_look.seconds_left > 0.5 * 0.04 * (items - 100)  # the next look is 25 items away
