import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from estimator import BENCHMARKS, Answers, Details, Diagnosis, InputError, Run
from leaderboard.common.errors import StoreError
from leaderboard.records import Submission, Withdrawal, decode, encode
from leaderboard.stores import LocalStore
from tests.support.runs import make_run, make_submission

FORMAT_1 = Path(__file__).with_name("format-1.jsonl")


def test_records_of_format_1_open_whole():
    """The file is frozen: it stands for what users have stored."""
    lines = FORMAT_1.read_bytes().splitlines(keepends=True)
    submission, withdrawal = (decode(line, FORMAT_1.name) for line in lines)
    assert [encode(submission), encode(withdrawal)] == lines
    assert (submission.model, submission.account, withdrawal.submission) == ("lab/modèle", "alice", submission.id)
    assert submission.run.details == Details("main", "4-bit", 7_000_000_000, "0.4.13")
    assert np.isnan(submission.run.benchmarks["gsm8k"].scores[3])
    assert submission.run.benchmarks["truthfulqa"].scores[0] == 1e-7


@pytest.mark.parametrize(
    "change",
    [
        {"scores": np.zeros(100)},
        {"evidence": "logs"},
        {"full": 0.5, "full_source": "typed"},
        {"flexible": np.zeros(100)},
        {"shots": 0},
        {"chat_template": True},
        {"other_prompt": True},
        {"harness_score": 0.5},
        {"zero_shot_items": ()},
        {"metric": "acc"},
        {"logged": np.zeros(100)},
        {"departures": ("sampling",)},
        {"diagnoses": (Diagnosis("empty", (1, 2)),)},
    ],
)
def test_every_measured_fact_is_stored_and_part_of_the_id(change):
    every = (Answers.of(BENCHMARKS["arc"], **{"scores": np.ones(100)} | facts) for facts in ({}, change))
    plain, changed = (Submission.of(Run(None, {"arc": answers}), "m") for answers in every)
    assert plain.id != changed.id
    for name, value in change.items():
        assert np.array_equal(getattr(decode(encode(changed), "record").run.benchmarks["arc"], name), value)


@pytest.mark.parametrize(
    "change",
    [
        {"label": "Q4"},
        {"step": 0},
        {"note": "A note."},
        {"settings": {"window": "512"}},
        {"left_out": {"mmlu": Diagnosis("nan", (0, 1))}},
        {"details": Details("abc", "int4", 5, "0.4.13")},
    ],
)
def test_every_fact_of_a_run_is_stored_and_part_of_the_id(change):
    run = make_run(benchmarks=["arc"])
    changed = Submission.of(replace(run, **change), "m")
    assert changed.id != Submission.of(run, "m").id
    stored = decode(encode(changed), "record").run
    assert {name: getattr(stored, name) for name in change} == change


def test_a_withdrawal_and_an_amendment_name_their_submission():
    old = make_submission()
    assert decode(encode(Withdrawal.of(old.id, "alice")), "record").submission == old.id
    new = decode(encode(Submission.of(old.run, old.model, author="Lab", replaces=old.id)), "record")
    assert (new.replaces, new.author, new.id == old.id) == (old.id, "Lab", False)


def test_an_edited_record_is_refused():
    content = encode(make_submission(model="honest"))
    with pytest.raises(InputError, match="no longer matches the id"):
        decode(content.replace(b"honest", b"edited"), "record")


def test_what_a_killed_write_left_goes_once_it_is_old(tmp_path):
    old, recent = (tmp_path / "submissions" / "ab" / f".{name}.tmp" for name in ("old", "recent"))
    old.parent.mkdir(parents=True)
    for draft in (old, recent):
        draft.write_bytes(b"{")
    os.utime(old, (0, 0))
    LocalStore(tmp_path).refresh()
    assert (old.exists(), recent.exists()) == (False, True)


@pytest.mark.parametrize(
    "name", ["", "  ", None, 5, "x" * 121, "a\x1b[2Jb", "/home/me/model", "C:\\model", "hf_" + "a" * 34]
)
def test_a_name_that_is_unusable_or_private_is_refused(name):
    with pytest.raises(InputError, match="name"):
        Submission.of(make_run(), name)


def test_a_half_written_file_is_not_a_record(tmp_path):
    (tmp_path / "submissions" / "ab").mkdir(parents=True)
    (tmp_path / "submissions" / "ab" / ".draft.tmp").write_bytes(b'{"format"')
    assert LocalStore(tmp_path).refresh().skipped == ()


def test_a_folder_that_cannot_be_used_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="TINYBOARD_HOME"):
        LocalStore(tmp_path / "file").add([make_submission()])
