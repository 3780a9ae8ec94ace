import csv
import io
import json
import random
import subprocess
import sys

import pytest

from estimator import BENCHMARKS
from estimator.resources import DATA
from estimator.scoring.personfit import written_order
from leaderboard.cli import main
from leaderboard.cli.arguments import parser
from tests.support.processes import ROOT, unwrapped
from tests.support.runs import as_lists, make_run, plausible_scores
from tests.support.standin_hub import error

COMMANDS = list(parser()._subparsers._group_actions[0].choices)


def saved(path, content):
    path.write_text(json.dumps(content))
    return path


def test_score_prints_the_promised_json(run, smollm):
    report = json.loads(run("score", smollm, "--json").out)
    (scored,) = report["runs"]
    assert report["calibration"].startswith("tinyboard-")
    assert scored["average"]["low"] < scored["average"]["value"] < scored["average"]["high"]
    assert list(scored["benchmarks"]) == list(BENCHMARKS)
    for figures in scored["benchmarks"].values():
        assert set(figures) >= {"value", "low", "high", "raw", "irt", "pirt", "gpirt", "full", "scores", "warnings"}
        assert (len(figures["scores"]), figures["full"]) == (100, None)


def test_shuffled_logs_give_identical_numbers(run, smollm, tmp_path):
    for path in smollm.iterdir():
        lines = path.read_bytes().splitlines(keepends=True)
        if path.suffix == ".jsonl":
            random.Random(0).shuffle(lines)
        (tmp_path / path.name).write_bytes(b"".join(lines))
    clean, shuffled = (json.loads(run("score", folder, "--json").out)["runs"][0] for folder in (smollm, tmp_path))
    assert clean | {"warnings": []} == shuffled | {"warnings": []}


def test_score_prints_a_table_and_stores_nothing(run, smollm, home):
    plain, detailed = (unwrapped(run("score", smollm, *flags).out) for flags in ([], ["--details"]))
    assert "ARC 42.1 33.1 to 48.8 100 of 1,172 questions, the tiny set GSM8K" in plain
    assert not any(words in plain for words in ("gp-IRT", "Joint", "Plain mean", "Calibration"))
    assert "Plain mean" in detailed and " 41.0 " in detailed and "Calibration: tinyboard-" in detailed
    assert not home.exists()


def test_score_and_the_library_import_nothing_heavy(tmp_path):
    program = "import sys; from leaderboard.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", program, "score", saved(tmp_path / "arc.json", [1] * 100)]
    loaded = set(subprocess.check_output(command, cwd=ROOT, text=True).split())
    assert "estimator.readers" in loaded
    assert not loaded & {"gradio", "plotly", "huggingface_hub", "pandas", "scipy", "datasets"}


@pytest.mark.parametrize("command", [["score"], ["submit", "--model", "m"]])
@pytest.mark.parametrize(
    "content", ["", "1\n" * 99, "7\n" * 100, "[1, 0", '{"doc_id": 0, "doc": {"goal": "a b"}, "acc": 1}', None]
)
def test_bad_input_exits_2_names_the_file_and_stores_nothing(run, tmp_path, home, command, content):
    if content is not None:
        (tmp_path / "input.txt").write_text(content)
    result = run(*command, tmp_path / "input.txt", "--benchmark", "arc", status=2)
    assert (result.out, "input.txt" in result.err, home.exists()) == ("", True, False)


def test_an_interleave_is_undone_only_on_request(run, tmp_path):
    scores = plausible_scores("hellaswag")
    path = saved(tmp_path / "hellaswag.json", scores[written_order(8)].tolist())
    assert "--undo-interleave 8" in run("score", path).out
    report = json.loads(run("score", path, "--undo-interleave", 8, "--json").out)
    assert report["runs"][0]["benchmarks"]["hellaswag"]["scores"] == scores.tolist()


def test_submit_export_and_withdraw(run, smollm):
    assert json.loads(run("export", "--format", "json").out) == []
    assert "Submitted =1+1" in run("submit", smollm, "--model", "=1+1").out
    assert "Already on the board" in run("submit", smollm, "--model", "=1+1").out
    (row,), (scored,) = json.loads(run("export").out), json.loads(run("score", smollm, "--json").out)["runs"]
    assert (row["model"], row["average"]) == ("=1+1", pytest.approx(scored["average"]))
    assert row["benchmarks"]["truthfulqa"]["scores"] == scored["benchmarks"]["truthfulqa"]["scores"]
    (line,) = csv.DictReader(io.StringIO(run("export", "--format", "csv", "--estimator", "raw").out))
    assert (line["model"], line["arc"], line["estimator"]) == ("'=1+1", "0.41", "raw")
    assert [len(json.loads(run("export", "--size", size).out)) for size in ("0-0.5b", "1-4b")] == [1, 0]
    assert "Choose one of: any, 0-0.5b" in run("export", "--size", "3B", status=2).err
    run("withdraw", row["id"])
    assert json.loads(run("export").out) == []


def test_submit_needs_one_run_and_a_name(run, smollm, gpt2, tmp_path):
    assert "holds 2 runs" in run("submit", smollm, gpt2, "--model", "other", status=2).err
    assert "--model" in run("submit", saved(tmp_path / "arc.json", [1] * 100), status=2).err
    assert "Submitted openai-community/gpt2" in run("submit", smollm, gpt2, "--model", "openai-community/gpt2").out


def test_submit_does_not_claim_what_the_hub_refused(run, hub, tmp_path, monkeypatch):
    monkeypatch.setenv("TINYBOARD_REPO", "owner/board")
    hub.fault = lambda route: error(403)
    result = run("submit", saved(tmp_path / "arc.json", [1] * 100), "--model", "m", status=3)
    assert ("Submitted" in result.out, "ARC" in result.out, "Not saved" in result.err) == (False, True, True)


def test_the_example_is_a_dry_run_of_the_real_logs(run, smollm, home):
    assert run("submit", smollm, "--dry-run").out == (DATA / "example.json").read_text()
    assert not home.exists()


def test_compare_fails_on_a_real_regression_only_on_request(run, tmp_path):
    strong, weak = (saved(tmp_path / f"{n}.json", as_lists(make_run(ability=n))) for n in (2, -2))
    assert "clearly worse" in run("compare", strong, weak).out
    run("compare", strong, weak, "--fail-on-regression", status=1)
    assert "clearly better" in run("compare", weak, strong, "--fail-on-regression").out
    same = json.loads(run("compare", weak, weak, "--fail-on-regression", "--json").out)["differences"]
    assert {difference["verdict"] for difference in same.values()} == {"unclear"}
    arc, mmlu = (saved(tmp_path / f"{name}.json", [1] * 100) for name in ("arc", "mmlu"))
    assert "no benchmark in common" in run("compare", arc, mmlu, status=2).err


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example_and_each_command_is_documented(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"tinyboard {command}" in capsys.readouterr().out.partition("example:")[2]
    assert f"`{command}" in (ROOT / "docs" / "reference" / "commands.md").read_text(encoding="utf-8")
