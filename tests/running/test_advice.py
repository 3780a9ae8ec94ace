"""The advice of "Undecided", followed as it is printed, leads to a verdict."""

import json
import shlex
import sys

import pytest
from lm_eval.__main__ import cli_evaluate

from tests.running.conftest import add
from tests.support.processes import unwrapped


def commands_in(printed, start):
    return [shlex.split(line) for line in printed.splitlines() if line.startswith(f"  {start} ")]


def test_undecided_logs_reach_a_verdict_through_the_harness(
    ask, serve, run, task_manager, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("lm_eval.tasks.TaskManager", lambda *_, **__: task_manager)
    servers = {tmp_path / "f16": serve(), tmp_path / "q8": serve(names=["lab/q8"])}

    def run_both_models_on(listing):
        listed = run(*listing[1:])
        (tmp_path / "items.json").write_text(listed.out)
        (command,) = commands_in(listed.err, "lm_eval")
        for folder, server in servers.items():
            model = f"model={server.names[0]},base_url={server.url}/chat/completions,num_concurrent=8"
            filled = {
                "BACKEND": "local-chat-completions",
                "ARGS": model,
                "out": folder,
                "items.json": tmp_path / "items.json",
            }
            monkeypatch.setattr(
                sys, "argv", [*(str(filled.get(word, word)) for word in command), "--apply_chat_template"]
            )
            cli_evaluate()
        capsys.readouterr()

    run_both_models_on(["tinyboard", "items", "gsm8k"])
    printed = run("compare", *servers, "--tolerance", 2, status=4).out
    assert unwrapped(printed).startswith("Undecided: lab/q8 may or may not lose more than 2 points against lab/chat")
    (advised,) = commands_in(printed, "tinyboard")
    run_both_models_on(advised)
    count = int(advised[advised.index("--count") + 1])
    printed = unwrapped(run("compare", *servers, "--tolerance", 2).out)
    assert (
        printed.startswith("Within the tolerance") and f"{count} of 1,319 questions, {count - 100} at random" in printed
    )


@pytest.mark.parametrize("flags", [(), ("--system_instruction", "Be brief; it's $HOME.", "--num_fewshot", 2)])
def test_undecided_folders_get_the_command_that_carries_both_on(ask, serve, run, tmp_path, flags):
    folders = tmp_path / "f 16", tmp_path / "q8"
    ask(serve(add), folders[0], "--tasks", "sums", "--num_fewshot", 1, "--seed", 4)
    ask(serve(add, names=["lab/q8"]), folders[1], "--baseline", folders[0], "--tolerance", 2, *flags, status=4)
    (advised,) = commands_in(run("compare", *folders, "--tolerance", 2, status=4).out, "tinyboard")
    assert run(*advised[1:]).out.startswith("Within the tolerance")
    run("report", *folders, "--tolerance", 0.1, "--out", tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text()
    assert "\n    tinyboard run --url URL --out CANDIDATE" in report and "127.0.0.1" not in report


def test_a_run_that_stops_at_its_cap_prints_the_command_that_carries_on(ask, serve, run, tmp_path):
    gate = ("--baseline", tmp_path / "a", "--baseline-url", serve(add).url, "--tolerance", 2, "--tasks", "sums")
    printed = run(
        "run", "--url", serve(add, names=["lab/q8"]).url, "--out", tmp_path / "b", *gate, "--max-items", 120, status=4
    )
    (advised,) = commands_in(printed.out, "tinyboard")
    assert json.loads(run(*advised[1:], "--json").out)["outcome"] == "within"


def test_a_gate_shows_what_was_lost_and_a_servers_file_size(ask, serve, run, tmp_path):
    ask(serve(add), tmp_path / "a", "--tasks", "sums")
    candidate = serve(
        lambda q: add(q) if int(add(q)) % 2 else q.partition(" ")[0], listing={"meta": {"size": 86_000_000}}
    )
    printed = unwrapped(
        run(
            "run",
            "--url",
            candidate.url,
            "--out",
            tmp_path / "b",
            "--baseline",
            tmp_path / "a",
            "--tolerance",
            2,
            status=1,
        ).out
    )
    number = int(printed.partition("Question ")[2].split()[0])
    assert f"Question {number} + 1000 Answer {number + 1000} Baseline {number + 1000} Candidate {number} " in printed
    assert json.loads(run("score", tmp_path / "b", "--json").out)["runs"][0]["file_size"] == 86_000_000


def test_the_advice_for_some_tasks_carries_on_just_those(ask, serve, run, tmp_path):
    folders, only = (tmp_path / "a", tmp_path / "b"), ("--tolerance", 2, "--only")
    for folder, name in zip(folders, ("lab/chat", "lab/q8"), strict=True):
        ask(serve(add, names=[name]), folder, "--tasks", "sums", "all_sums", "--items", 60)
    printed = run("compare", *folders, *only, "bare_sums", status=4).out
    assert "a higher --items" in unwrapped(printed) and not commands_in(printed, "tinyboard")
    (advised,) = commands_in(run("compare", *folders, *only, "sums", status=4).out, "tinyboard")
    assert list(json.loads(run(*advised[1:], "--json").out)["differences"]) == ["sums"]
    run("compare", *folders, *only, "sums")
