"""Runs that went wrong are named, and runs that did not are left in peace."""

import gzip
import json
import math

import numpy as np
import pytest

import estimator
from estimator import BENCHMARKS, InputError
from estimator.answers.diagnosis import BROKEN
from leaderboard.records import Submission, decode, encode
from tests.support.logs import copy_with, likelihoods_of, log_path, rows_of, with_likelihoods
from tests.support.runs import as_lists


@pytest.fixture
def fault(shared):
    return lambda name: estimator.read(shared / "faults" / f"{name}.tar.gz")


def warnings_of(run):
    every = [*run.warnings, *(warning for estimate in run.estimates().values() for warning in estimate.warnings)]
    return {warning.code: warning.message for warning in every if warning.code in (*BROKEN, "protocol")}


def test_healthy_and_weak_runs_raise_no_alarm(fault, smollm, gpt2):
    for run in [*fault("healthy"), *estimator.read([smollm, gpt2])]:
        assert warnings_of(run) == {}


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("nan_some", "nan", ["6 items", "dtype"]),
        ("nan_all", "nan", ["TruthfulQA is left out"]),
        ("ties", "ties", ["Winogrande is left out"]),
        ("one_option", "one_option", ["100 items"]),
        ("empty", "empty", ["70 replies"]),
        ("cut_off", "cut_off", ["60 replies", "max_gen_toks"]),
        ("wrong_format", "format", ["strict", "flexible"]),
        ("chat_endpoint", "protocol", ["chat"]),
        ("changed_prompt", "protocol", ["prompt"]),
        ("sampled", "protocol", ["sampl"]),
        ("short_window", "protocol", ["window"]),
    ],
)
def test_each_fault_gets_its_own_warning_and_keeps_it_when_stored(fault, name, code, words):
    (run,) = fault(name)
    texts = warnings_of(run)
    assert list(texts) == [code]
    assert [word for word in words if word not in texts[code]] == []
    stored = decode(encode(Submission.of(run, "name")), "record").run
    assert warnings_of(stored) == texts


def test_unanswered_items_are_not_answers(fault):
    assert sum(np.isnan(result.scores).sum() for result in fault("nan_some")[0].benchmarks.values()) == 6
    assert [list(fault(name)[0].benchmarks) for name in ("nan_all", "ties")] == [["winogrande"], ["gsm8k"]]


@pytest.mark.parametrize("benchmark", ["arc", "hellaswag", "mmlu", "winogrande"])
@pytest.mark.parametrize(("code", "value"), [("nan", math.nan), ("ties", 0.0), ("ties", -math.inf)])
def test_the_same_faults_are_found_on_any_benchmark(gpt2, tmp_path, benchmark, code, value):
    def edit(row):
        return with_likelihoods(row, [value] * len(likelihoods_of(row))) if 30 <= row["doc_id"] < 37 else row

    (run,) = estimator.read(copy_with(gpt2, tmp_path, benchmark, edit))
    assert list(warnings_of(run)) == [code]
    assert np.flatnonzero(np.isnan(run.benchmarks[benchmark].scores)).tolist() == list(range(30, 37))


def test_answers_without_scores_are_refused_for_that_reason(fault, smollm, tmp_path):
    def unscored(row):
        return {name: value for name, value in row.items() if name != "acc_norm"} | {"metrics": []}

    for read in (lambda: fault("predict_only"), lambda: estimator.read(copy_with(smollm, tmp_path, "arc", unscored))):
        with pytest.raises(InputError, match="--predict_only"):
            read()


def test_rows_that_processes_repeated_are_one_row(fault, smollm):
    padded = as_lists(fault("padded_ranks")[0])
    assert padded and padded.items() <= as_lists(estimator.read(smollm)[0]).items()


def test_two_models_with_the_same_log_likelihoods_are_flagged(smollm, tmp_path):
    for name in ("one", "other"):
        results = next(copy_with(smollm, tmp_path / name, "winogrande", dict).glob("results*"))
        results.write_text(results.read_text().replace("SmolLM2-360M", name))
    assert [list(warnings_of(run)) for run in estimator.read(tmp_path)] == [["identical"]] * 2


def test_winogrande_is_estimated_from_acc_but_for_the_authors_estimator(smollm):
    path = log_path(smollm, "winogrande")
    answers = estimator.read(path)[0].benchmarks["winogrande"]
    assert (answers.metric, answers.scores.mean()) == ("acc", 0.58)
    assert answers.logged.tolist() == [row["acc_norm"] for row in rows_of(path)]
    vector = estimator.read_data([1, 0] * 50, "winogrande")[0].estimates()["winogrande"]
    assert any("taken to be acc" in warning.message for warning in vector.warnings)


def test_logs_of_harness_0_3_are_found_by_their_prompts(shared):
    (run,) = estimator.read(shared / "logs" / "harness-0.3" / "llama-7b")
    assert run.benchmarks["winogrande"].full == pytest.approx(0.738, abs=0.001)
    assert run.estimates()["winogrande"].value == pytest.approx(0.738, abs=0.02)


def test_a_full_task_cut_by_limit_is_refused_for_that_reason(shared, tmp_path):
    source = next((shared / "logs" / "full-arc").iterdir())
    lines = gzip.decompress(source.read_bytes()).splitlines(keepends=True)
    assert len(lines) == BENCHMARKS["arc"].size
    (tmp_path / source.stem).write_bytes(b"".join(line for line in lines if json.loads(line)["doc_id"] < 100))
    with pytest.raises(InputError, match="--limit"):
        estimator.read(tmp_path)
