"""Logs that the real Inspect AI wrote."""

import gzip
import json
import shutil
import subprocess
import sys
import tracemalloc
import zipfile

import pytest

import estimator
from estimator import InputError, Scorecard
from tests.support.processes import ROOT
from tests.support.runs import codes
from tests.support.tasks import gate_of


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    subprocess.run([sys.executable, "-m", "tests.support.inspect_logs", folder], cwd=ROOT, check=True)
    return folder


def read(path, **choices):
    (run,) = estimator.read(path, **choices)
    (estimate,) = run.estimates().values()
    return run, estimate


def content_of(logs, name):
    return json.loads(next((logs / f"{name}.json").iterdir()).read_text())


@pytest.mark.parametrize(
    ("name", "metric", "score", "repeats"),
    [
        ("plain.eval", None, 15 / 20, 1),
        ("plain.json", None, 15 / 20, 1),
        ("limited.eval", None, 3 / 8, 1),
        ("epochs.eval", None, 31 / 60, 3),
        ("errors.eval", None, 13 / 18, 1),
        ("message_limit.eval", None, 15 / 20, 1),
        ("cancelled.eval", None, 7 / 12, 1),
        *(
            (f"reducers.{form}", metric, score, 3 if metric == "match,mean" else 1)
            for form in ("eval", "json")
            for metric, score in (
                (None, 15 / 20),
                ("match,mean", 31 / 60),
                ("match,mode", 8 / 20),
                ("match,at_least_2", 8 / 20),
                ("match,pass_at_2", 38 / 60),
            )
        ),
        *(
            (f"scorers.{form}", metric, score, 1)
            for form in ("eval", "json")
            for metric, score in ((None, 0.375), ("includes", 0.75), ("aspects.tone", 0.475), ("unsure", 9 / 19))
        ),
    ],
)
def test_the_score_is_inspects_own(logs, name, metric, score, repeats):
    run, estimate = read(logs / name, metric=metric)
    assert (estimate.value, estimate.answers.harness_score) == pytest.approx((score, score))
    assert (run.model, estimate.benchmark, estimate.answers.repeats) == ("mockllm/model", "sums", repeats)
    assert not estimate.deep.exact
    (again,) = estimator.read_data(Scorecard(run).to_dict())
    assert again.estimates()["sums"].to_dict() == estimate.to_dict()


def test_real_logs_in_deflate_and_json(shared):
    folder = shared / "results" / "inspect"
    runs = estimator.read(folder / "popularity")
    scores = {run.place[-1].rpartition("_")[2][:4]: round(100 * run.estimates()["popularity"].value) for run in runs}
    assert scores == {"DN2w": 63, "A2Ld": 68, "CzDP": 70, "CuCF": 60, "J5Es": 70, "jKN6": 66}
    assert [row.card.estimates["popularity"].deep.items for row in estimator.tabulate(runs).rows if row.mean] == [
        100
    ] * 3
    run, estimate = read(folder / "arc" / "data_arc_qwen.json.gz", benchmark="arc")
    assert (run.model, estimate.definition.title) == ("ollama/qwen2.5:0.5b", "arc_easy (first 3 of 2,376)")
    assert estimate.value == pytest.approx(1 / 3)


def test_the_mocks_logs_are_in_zstandard(logs):
    with zipfile.ZipFile(next((logs / "plain.eval").iterdir())) as archive:
        assert {entry.compress_type for entry in archive.infolist()} == {93}


@pytest.mark.parametrize(
    ("name", "warnings", "broken"),
    [
        ("plain", set(), ()),
        ("errors", {"failed", "unanswered", "inspect"}, ()),
        ("own_metric", {"inspect"}, ()),
        ("message_limit", {"limit"}, ()),
        ("cut_off", {"cut_off", "inspect"}, ("cut_off",)),
        ("cancelled", {"unanswered", "truncated"}, ("unanswered",)),
        ("limited", {"not_random"}, ()),
    ],
)
def test_what_went_wrong_is_said(logs, name, warnings, broken):
    run, estimate = read(logs / f"{name}.eval")
    assert ({*estimate.codes, *codes(run.warnings)}, estimate.broken) == (warnings, broken)


def test_only_a_whole_run_at_temperature_0_is_exact(logs):
    assert read(logs / "greedy.eval")[1].deep.exact
    assert read(logs / "shuffled.eval")[1].definition.title == "sums (8 of 20)"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("stars", "no score from 0 to 1"), ("unscored", "inspect score"), ("converted", "Inspect reports 25.0")],
)
def test_what_cannot_be_scored_is_refused_with_the_cause(logs, name, cause):
    with pytest.raises(InputError, match=cause):
        estimator.read(logs / f"{name}.eval")


def test_runs_are_paired_by_id(logs):
    runs = [read(logs / name)[0] for name in ("plain.json", "worse.eval", "limited.eval", "cancelled.eval")]
    (worse, _), (limited, _), (_, cancelled) = estimator.judge(runs[0], runs[1:], 0.3).candidates
    assert worse.differences["sums"].lost_ids == tuple(f"s{at}" for at in (0, 3, 6, *range(8, 15)))
    assert (limited.differences["sums"].value, limited.titles["sums"]) == (0, "sums (first 8 of 20)")
    assert (cancelled.outcome, cancelled.broken) == ("undecided", {"sums": ("unanswered",)})
    assert "token limit" in gate_of(logs / "plain.eval", logs / "cut_off.eval").reason


def test_the_best_of_more_tries_is_another_metric(logs):
    with pytest.raises(InputError, match=r"filter \(max_of_3, then max_of_2\)"):
        gate_of(logs / "reducers.eval", logs / "best_of_two.eval")


def test_an_eval_sets_folder_gives_a_run_for_each_argument(logs):
    assert sorted(run.name for run in estimator.read(logs / "set")) == ["hard=false", "hard=true"]
    assert len(estimator.read(list((logs / "set").iterdir()))) == 2


def test_other_questions_under_the_same_ids_are_refused(logs, tmp_path):
    content = content_of(logs, "plain")
    content["samples"][3]["input"] = "What is the capital of Peru?"
    (tmp_path / "edited.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="different questions"):
        gate_of(logs / "plain.json", tmp_path / "edited.json")


def test_a_models_tasks_come_together_and_its_retry_counts(logs, tmp_path):
    for name, task, task_id in (("a", "sums", "1"), ("b", "more_sums", "2"), ("c", "sums", "1"), ("d", "sums", "3")):
        content = content_of(logs, "plain")
        content["eval"] |= {"task": task, "task_id": task_id, "created": f"2026-01-0{'abcd'.index(name) + 1}T10:00:00Z"}
        (tmp_path / f"{name}.json").write_text(json.dumps(content, sort_keys=True))
    first, second = estimator.read(tmp_path)
    assert (list(first.benchmarks), list(second.benchmarks)) == (["more_sums", "sums"], ["sums"])
    assert "c.json, not" in first.warnings[0].message


def test_packed_and_damaged_logs(logs, tmp_path):
    path = next((logs / "plain.eval").iterdir())
    (tmp_path / "log.gz").write_bytes(gzip.compress(path.read_bytes()))
    packed = shutil.make_archive(tmp_path / "logs", "zip", path.parent)
    assert read(packed)[1].value == read(tmp_path / "log.gz")[1].value == pytest.approx(0.75)
    content = bytearray(path.read_bytes())
    content[5000:5100] = bytes(100)
    (tmp_path / "damaged.eval").write_bytes(content)
    with pytest.raises(InputError, match=r"damaged\.eval: cannot read the Inspect log"):
        estimator.read(tmp_path / "damaged.eval")
    text = json.dumps(content_of(logs, "plain"))
    (tmp_path / "cut.json").write_text(text[: len(text) // 2])
    run, estimate = read(tmp_path / "cut.json")
    assert "truncated" in codes(run.warnings) and estimate.broken


def test_a_large_log_is_read_a_sample_at_a_time(logs, tmp_path):
    content = content_of(logs, "plain")
    content["samples"] = [sample | {"store": {"notes": "x" * 3_000_000}} for sample in content["samples"]]
    (tmp_path / "large.json").write_text(json.dumps(content))
    del content
    tracemalloc.start()
    value = read(tmp_path / "large.json")[1].value
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert value == pytest.approx(0.75) and peak < 30e6
