"""Every fault gets the same diagnosis and the same verdict in every kind of run."""

import numpy as np
import pytest

import estimator
from tests.support.faults import FAULTS, KINDS, quiz_rows, with_fault, write_quiz, write_run


@pytest.fixture(scope="module")
def sound_run(shared, tmp_path_factory):
    runs = {}

    def read(kind, key):
        if (kind, key) not in runs:
            (runs[kind, key],) = estimator.read(write_run(shared, tmp_path_factory.mktemp("runs") / "ok", kind, key))
        return runs[kind, key]

    return read


def codes_of(run):
    warnings = [warning for estimate in run.estimates().values() for warning in estimate.warnings]
    return {warning.code for warning in warnings} - {"extrapolated", "missing", "unanswered"}


@pytest.mark.parametrize("key", ["gsm8k", "arc"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_sound_run_gets_no_warning_and_passes_against_itself(sound_run, kind, key):
    run = sound_run(kind, key)
    assert (len(run.benchmarks), codes_of(run), estimator.Scorecard(run).broken) == (1, set(), {})
    assert estimator.judge(run, run, 0.1).outcome == "within"


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_is_named_alone_and_the_run_neither_passes_nor_is_best(shared, tmp_path, sound_run, kind, fault):
    key, code, _ = FAULTS[fault]
    faulty = range(70, 100) if kind == "tiny" and key == "gsm8k" else None
    (run,), sound = estimator.read(write_run(shared, tmp_path / "bad", kind, key, fault, faulty)), sound_run(kind, key)
    assert codes_of(run) == {code}
    assert list(estimator.Scorecard(run).broken.values()) == [(code,)]
    assert estimator.judge(run, sound, 0.5).outcome == "undecided"
    if fault == "token limit":  # the sound run had room under the same one, so this is the model's own loss
        assert estimator.judge(sound, run, 0.02).outcome == "worse"
    else:
        assert estimator.judge(sound, run, 0.5).outcome != "within"
    assert [row.best for row in estimator.tabulate([run, sound]).rows] == [False, True]
    assert estimator.Scorecard(estimator.read_data(estimator.Scorecard(run).to_dict())[0]).broken


@pytest.mark.parametrize("fault", ["garbage", "swapped", "token limit"])
@pytest.mark.parametrize("kind", ["whole", "uncalibrated"])
def test_a_short_outage_is_found_in_a_long_run(shared, tmp_path, kind, fault):
    (run,) = estimator.read(write_run(shared, tmp_path / "bad", kind, "gsm8k", fault, range(1100, 1160)))
    assert codes_of(run) == {FAULTS[fault][1]}


@pytest.mark.parametrize("fault", ["null content", "garbage", "swapped", "token limit", "other format", "ties"])
@pytest.mark.parametrize("kind", ["whole", "uncalibrated"])
def test_a_few_odd_rows_in_a_long_run_are_no_fault(shared, tmp_path, kind, fault):
    (run,) = estimator.read(write_run(shared, tmp_path / "odd", kind, FAULTS[fault][0], fault, [200, 600, 1000]))
    assert codes_of(run) == set()
    assert all(estimate.deep.exact for estimate in run.estimates().values())


@pytest.mark.parametrize("by_size", [True, False])
@pytest.mark.parametrize("fault", ["null content", "garbage", "token limit", "error message"])
def test_an_outage_in_a_small_subtask_is_found(shared, tmp_path, fault, by_size):
    rows = quiz_rows(shared, 1130)
    tasks = {"big": rows[:1100], "small": with_fault(rows[1100:], fault, range(30))}
    (run,) = estimator.read(write_quiz(tmp_path, tasks, by_size))
    assert codes_of(run) == {FAULTS[fault][1]}
    # Failed requests break a run only past a tenth of its score. With equal subtasks, these are half of it.
    assert bool(estimator.Scorecard(run).broken) == (fault != "error message" or not by_size)


@pytest.mark.parametrize(("count", "by_size", "codes"), [(10, False, {"empty"}), (10, True, set()), (2, False, set())])
def test_a_fault_counts_by_its_weight_in_the_score(shared, tmp_path, count, by_size, codes):
    rows = quiz_rows(shared, 1130)
    tasks = {"big": rows[:1100], "small": with_fault(rows[1100:], "null content", range(count))}
    assert codes_of(estimator.read(write_quiz(tmp_path, tasks, by_size))[0]) == codes


@pytest.mark.parametrize("fault", ["null content", "garbage", "token limit", "swapped"])
def test_a_candidate_does_not_pass_by_an_outage_too_small_for_a_warning(shared, tmp_path, fault):
    sound = quiz_rows(shared, 1000)
    logs = {
        "base": with_fault(sound, fault, range(500, 1000, 20)),
        "same": sound,
        "worse": quiz_rows(shared, 1000, more_wrong=range(1, 141, 4)),
    }
    base, same, worse = (estimator.read(write_quiz(tmp_path / name, {"quiz": logs[name]}))[0] for name in logs)
    assert codes_of(base) == set()
    for baseline in (base, estimator.read_data(estimator.Scorecard(base).to_dict())[0]):
        ((comparison, gate),) = estimator.judge(baseline, worse, 0.02).candidates
        assert comparison.differences["quiz"].value > -0.02
        assert gate.outcome == "undecided" and 0.025 < gate.supported < 0.0351
        assert "Check the baseline's server" in gate.reason
        assert [estimator.judge(baseline, run, 0.005).outcome for run in (base, same)] == ["within"] * 2


@pytest.mark.parametrize(("fault", "outcome"), [("null content", "within"), ("garbage", "undecided")])
def test_only_the_same_small_outage_in_the_candidate_offsets_the_baselines(shared, tmp_path, fault, outcome):
    rows = quiz_rows(shared, 1000)
    logs = {
        "base": with_fault(rows, "null content", range(0, 1000, 40)),
        "cand": with_fault(rows, fault, range(1, 1000, 40)),
    }
    runs = (estimator.read(write_quiz(tmp_path / name, {"quiz": logs[name]}))[0] for name in logs)
    assert estimator.judge(*runs, 0.02).outcome == outcome


def test_a_whole_broken_run_is_stored_with_its_count_and_only_some_positions(shared, tmp_path):
    (run,) = estimator.read(write_run(shared, tmp_path / "bad", "whole", "gsm8k", "garbage"))
    (fault,) = estimator.read_data(estimator.Scorecard(run).to_dict())[0].benchmarks["gsm8k"].diagnoses
    assert (fault.count, len(fault.positions)) == (1219, 100)


def test_a_small_outage_in_a_tiny_baseline_does_not_help_a_candidate(shared, tmp_path, sound_run):
    sound = sound_run("tiny", "gsm8k")
    right = np.flatnonzero(sound.benchmarks["gsm8k"].scores == 1).tolist()
    (base,) = estimator.read(write_run(shared, tmp_path / "ok", "tiny", "gsm8k", "garbage", right[:7]))
    assert codes_of(base) == set()
    for baseline in (base, estimator.read_data(estimator.Scorecard(base).to_dict())[0]):
        ((comparison, gate),) = estimator.judge(baseline, sound, 0.02).candidates
        assert comparison.differences["gsm8k"].low > -0.02
        assert gate.outcome == "undecided" and "Check the baseline's server" in gate.reason
