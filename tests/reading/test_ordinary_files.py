"""Score files as users really have them, and as tinyboard itself writes them."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import estimator
from estimator import InputError
from tests.support.processes import ROOT, tinyboard
from tests.support.runs import as_lists, codes


@pytest.fixture
def scores(shared):
    return shared / "faults" / "scores"


def test_a_long_table_with_an_empty_cell(scores):
    (run,) = estimator.read(scores / "long-empty-cell.csv")
    assert sum(np.isnan(result.scores).sum() for result in run.benchmarks.values()) == 1


@pytest.mark.parametrize(
    ("name", "chosen", "words"),
    [("notes.xlsx", None, "passed over"), ("flat-disjoint.zip", None, "joined"), ("smol_mmlu.txt", "arc", "says MMLU")],
)
def test_what_was_assumed_is_said(scores, name, chosen, words):
    (run,) = estimator.read(scores / name, chosen)
    assert words in " ".join(warning.message for warning in run.warnings).replace("Joined", "joined")


@pytest.mark.parametrize("name", ["twosheets.xlsx", "two-csv.zip"])
def test_sheets_and_folders_are_runs(scores, name):
    assert len({run.name for run in estimator.read(scores / name)}) == 2


@pytest.mark.parametrize("name", ["mmlu_pro.json", "arc_easy.json"])
def test_another_benchmarks_name_does_not_name_one_of_ours(tmp_path, name):
    (tmp_path / name).write_text(json.dumps([1, 0] * 50))
    with pytest.raises(InputError):
        estimator.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "cause"), [("runs501.csv", "500 runs"), ("spaces.txt", ""), ("quotes.txt", ""), ("distinct-keys.json", "")]
)
def test_what_is_beyond_the_limits_is_refused(scores, name, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        estimator.read(scores / name, "arc")


def test_a_long_line_is_not_held_whole(scores):
    tracemalloc.start()
    with pytest.raises(InputError, match="long-line"):
        estimator.read(scores / "long-line.jsonl.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


@pytest.mark.parametrize("name", ["newlines", "c1", "surrogate"])
def test_a_name_stays_one_harmless_line(scores, name):
    path = scores / f"name-{name}.json"
    model = json.loads(tinyboard("score", path, "--json").stdout)["runs"][0]["model"]
    assert model.isprintable() and model in tinyboard("score", path).stdout


def test_whatever_is_written_is_read_back(smollm, shared, tmp_path):
    for source in (smollm, shared / "faults" / "nan_some.tar.gz"):
        (run,), home = estimator.read(source), str(tmp_path / source.name)
        tinyboard("submit", source, TINYBOARD_HOME=home)
        commands = [("score", source, "--json"), ("submit", source, "--dry-run"), ("export",)]
        for command in [*commands, ("export", "--format", "csv"), ("table", source, "--format", "json")]:
            (tmp_path / "out").write_text(tinyboard(*command, TINYBOARD_HOME=home).stdout, encoding="utf-8")
            (again,) = estimator.read(tmp_path / "out")
            np.testing.assert_equal((again.model, as_lists(again)), (run.model, as_lists(run)), str(command))
            if "csv" not in command:
                assert [codes(estimate.warnings) for estimate in again.estimates().values()] == [
                    codes(estimate.warnings) for estimate in run.estimates().values()
                ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_standard_input_is_decoded_like_a_file(encoding):
    command = [sys.executable, "-m", "leaderboard", "score", "-", "--benchmark", "arc", "--json"]
    output = subprocess.check_output(command, input=("1\r\n0\r\n" * 50).encode(encoding), cwd=ROOT)
    assert json.loads(output)["runs"][0]["benchmarks"]["arc"]["raw"] == 0.5


def test_undo_interleave_drops_nothing():
    with pytest.raises(InputError, match="600"):
        estimator.undo_interleave([1, 0] * 300, 4)
