"""What release 597a8cb printed and stored. The files beside this one are frozen, its calibration among them."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

import estimator
from leaderboard.records import decode, encode
from tests.support.processes import tinyboard

HERE = Path(__file__).parent
CALIBRATION = HERE / "calibration"
ESTIMATES = ("value", "low", "high", "raw", "irt", "pirt", "gpirt")


def pinned(name):
    return json.loads((HERE / name).read_bytes())


def assert_holds(old, new, corrected=(), at=()):
    """Every key is still there, and has its value unless its path ends in one of `corrected`."""
    if isinstance(old, dict):
        assert set(old) <= set(new), at
        for key in old:
            assert_holds(old[key], new[key], corrected, (*at, key))
    elif any(at[-len(path) :] == path for path in corrected):
        assert (old is None) <= (new is None) or at[-1] == "average", at
    elif isinstance(old, list) and old and isinstance(old[0], dict):
        assert len(old) == len(new), at
        for entry, other in zip(old, new, strict=True):
            assert_holds(entry, other, corrected, at)
    else:
        assert new == pytest.approx(old, abs=1e-12), at


@pytest.mark.parametrize("folder", ["smollm2-360m", "gpt2", "harness-0.4.2", "harness-0.4.4", "full-arc"])
def test_score_prints_the_releases_figures_under_its_calibration(shared, folder):
    old = pinned(f"score-{folder}.json")
    new = json.loads(tinyboard("score", shared / "logs" / folder, "--json", "--calibration", CALIBRATION).stdout)
    # Winogrande was read under the wrong metric. The next test holds its figures to the scores as logged.
    winogrande = [("winogrande", name) for name in (*ESTIMATES, "scores", "warnings")]
    assert_holds(old, new, [*winogrande, *(("average", name) for name in ESTIMATES), ("message",)])


@pytest.mark.parametrize("folder", ["smollm2-360m", "gpt2"])
def test_the_scores_as_logged_still_give_all_six_figures_and_the_average(shared, folder):
    (old,), (run,) = pinned(f"score-{folder}.json")["runs"], estimator.read(shared / "logs" / folder)
    own = estimator.open_calibration(CALIBRATION)
    logged = {key: a.scores if a.logged is None else a.logged for key, a in run.benchmarks.items()}
    estimates = {key: estimator.estimate(scores, key, own) for key, scores in logged.items()}
    for key, figures in old["benchmarks"].items():
        assert [getattr(estimates[key], name) for name in ESTIMATES] == pytest.approx([figures[n] for n in ESTIMATES])
    assert estimator.average(estimates).to_dict() == pytest.approx(old["average"])


def test_compare_keeps_its_keys_and_differences(gpt2, smollm):
    new = json.loads(tinyboard("compare", gpt2, smollm, "--json", "--calibration", CALIBRATION).stdout)
    wrong_metric = [(key, name) for key in ("winogrande", "average") for name in ("value", "gained", "lost")]
    assert_holds(pinned("compare.json"), new, [*wrong_metric, ("low",), ("high",), ("verdict",)])


@pytest.fixture
def old_board(home):
    return shutil.copytree(HERE / "board", home / "board")


def test_a_stored_board_opens_whole(old_board):
    derived = [(name,) for name in ("value", "low", "high", "calibration", "warnings")]
    assert_holds({"rows": pinned("export.json")}, {"rows": json.loads(tinyboard("export").stdout)}, derived)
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
