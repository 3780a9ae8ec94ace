"""What releases printed and stored. The files beside this one are frozen, and `corrections.json` lists each change.

`gate.json`, `estimates.json` and `benchmark.json` are from 9b8c36d, and the others from 597a8cb.
"""

import csv
import io
import json
import re
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

import estimator
from leaderboard.records import decode, encode
from tests.released.examples import estimates_and_differences
from tests.support.processes import tinyboard

HERE = Path(__file__).parent
CALIBRATION = HERE / "calibration"
ESTIMATES = ("value", "low", "high", "raw", "irt", "pirt", "gpirt")
# Wording may improve, and a calibration's name is a hash of its parameters.
UNPINNED = ("message", "calibration")


def pinned(name):
    return json.loads((HERE / name).read_bytes())


def corrected(name):
    """Return what the release printed, with each stated correction in place of its value."""
    content = pinned(name)
    for reason, values_by_file in pinned("corrections.json").items():
        for path, value in values_by_file.get(name, {}).items():
            *parents, last = (int(step) if step.isdecimal() else step for step in re.split("(?<!lab)/", path))
            holder = reduce(getitem, parents, content)
            assert holder[last] != value, f"{path} needs no correction: {reason}"
            holder[last] = value
    return content


def assert_holds(old, new, at=()):
    """Every key is still there, with its value."""
    if isinstance(old, dict):
        assert set(old) <= set(new), at
        for key in old.keys() - UNPINNED:
            assert_holds(old[key], new[key], (*at, key))
    elif isinstance(old, list) and old and isinstance(old[0], dict):
        assert len(old) == len(new), at
        for number, (entry, other) in enumerate(zip(old, new, strict=True)):
            assert_holds(entry, other, (*at, number))
    else:
        assert new == pytest.approx(old, abs=1e-9), at


@pytest.mark.parametrize("folder", ["smollm2-360m", "gpt2", "harness-0.4.2", "harness-0.4.4", "full-arc"])
def test_score_prints_the_releases_figures_under_its_calibration(run, shared, folder):
    printed = run("score", shared / "logs" / folder, "--json", "--calibration", CALIBRATION).out
    assert_holds(corrected(f"score-{folder}.json"), json.loads(printed))


def test_each_benchmark_keeps_its_estimates_intervals_and_verdicts():
    assert_holds(corrected("estimates.json"), estimates_and_differences())


def test_the_gate_keeps_its_intervals_and_outcomes(run, gpt2, smollm):
    assert_holds(
        corrected("gate.json"), json.loads(run("compare", smollm, gpt2, "--tolerance", 5, "--json", status=1).out)
    )


@pytest.mark.parametrize("folder", ["smollm2-360m", "gpt2"])
def test_the_scores_as_logged_still_give_all_six_figures_and_the_average(shared, folder):
    (old,), (run,) = pinned(f"score-{folder}.json")["runs"], estimator.read(shared / "logs" / folder)
    calibration = estimator.open_calibration(CALIBRATION)
    logged = {key: a.scores if a.logged is None else a.logged for key, a in run.benchmarks.items()}
    estimates = {key: estimator.estimate(scores, key, calibration) for key, scores in logged.items()}
    for key, figures in old["benchmarks"].items():
        assert [getattr(estimates[key], name) for name in ESTIMATES] == pytest.approx([figures[n] for n in ESTIMATES])
    assert estimator.average(estimates).to_dict() == pytest.approx(old["average"])


def test_compare_keeps_its_differences_intervals_and_verdicts(run, gpt2, smollm):
    printed = run("compare", gpt2, smollm, "--json", "--calibration", CALIBRATION).out
    assert_holds(corrected("compare.json"), json.loads(printed))


@pytest.fixture
def old_board(home):
    return shutil.copytree(HERE / "board", home / "board")


def test_a_stored_board_opens_whole(old_board):
    assert_holds(corrected("export.json"), json.loads(tinyboard("export").stdout))
    old, new = (
        list(csv.reader(io.StringIO(text)))
        for text in ((HERE / "export.csv").read_text(), tinyboard("export", "--format", "csv").stdout)
    )
    assert new[0][: len(old[0])] == old[0]
    assert [row[:9] for row in new] == [row[:9] for row in old]
    for path in old_board.rglob("*.json"):
        assert encode(decode(path.read_bytes(), path.name)) == path.read_bytes()


def test_a_run_stored_in_format_1_is_not_added_again(old_board, smollm):
    (row,) = (row for row in pinned("export.json") if "SmolLM2" in row["model"])
    assert f"Already on the board: {row['model']}, id {row['id']}" in tinyboard("submit", smollm).stdout
    assert len(list(old_board.rglob("*.json"))) == len(list((HERE / "board").rglob("*.json")))
    assert tinyboard("withdraw", row["id"]).returncode == 0
    assert "Submitted" in tinyboard("submit", smollm).stdout
    (again,) = (row for row in json.loads(tinyboard("export").stdout) if "SmolLM2" in row["model"])
    assert again["benchmarks"]["winogrande"]["metric"] == "acc"


def test_a_row_of_format_1_says_that_its_winogrande_is_another_metric(old_board):
    rows = {row["model"]: row["benchmarks"] for row in json.loads(tinyboard("export").stdout)}
    assert {key for key, own in rows["lab/gpt2"].items() if "metric" in own["warnings"]} == {"winogrande"}


def test_a_stored_calibration_still_describes_itself():
    assert "| ARC | leaderboard-v1 | 2,976 | 1.15 |" in tinyboard("accuracy", CALIBRATION).stdout
