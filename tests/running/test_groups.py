"""`tinyboard run` on a group of tasks."""

import shutil

import pytest

import estimator
from tests.released.test_stored import STORED
from tests.running.conftest import add


def fails_the_small_subtask(question):
    return add(question) if int(add(question)) < 1600 else "0"


@pytest.mark.parametrize(("group", "score"), [("all_sums", 600 / 620), ("mean_sums", 0.5)])
def test_a_group_is_one_task_with_the_harnesss_weights(ask, serve, tmp_path, group, score):
    ask(serve(fails_the_small_subtask), tmp_path, "--tasks", group, "--items", 20)
    assert estimator.read(tmp_path)[0].estimates()[group].codes == []
    content, _ = ask(serve(fails_the_small_subtask), tmp_path, "--tasks", group, "--items", 620, "--same-model")
    (figures,) = content["runs"][0]["benchmarks"].values()
    assert (figures["low"], figures["high"]) == pytest.approx((score, score))
    assert {name: part["value"] for name, part in figures["subtasks"].items()} == pytest.approx(
        {"bare_sums": 1, "few_sums": 0}
    )


def test_the_gate_judges_the_group(ask, serve, tmp_path):
    ask(serve(add), tmp_path / "base", "--tasks", "all_sums", "--items", 620)
    gate = ("--baseline", tmp_path / "base", "--tolerance", 10)
    content, _ = ask(serve(fails_the_small_subtask, names=["lab/q4"]), tmp_path / "q4", *gate)
    assert content["gate"]["benchmarks"] == {"all_sums": "within"}


@pytest.mark.parametrize("baseline", ["folder", "baseline.json"])
def test_a_released_run_that_has_the_subtasks_apart_stays_so(ask, serve, tmp_path, baseline):
    folder = shutil.copytree(STORED / "folder", tmp_path / "folder")
    content, _ = ask(serve(), folder, "--tasks", "all_sums", "--items", 12, "--same-model")
    assert content["run"]["items"] == {"bare_sums": 12, "few_sums": 12}
    assert content["run"]["folders"][0]["items_asked"] == 12
    gate = ("--baseline", STORED / baseline, "--tolerance", 1)
    content, _ = ask(serve(), tmp_path / "new", "--tasks", "all_sums", *gate, status=4)
    assert list(content["gate"]["benchmarks"])[:2] == ["bare_sums", "few_sums"]
