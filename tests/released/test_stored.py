"""What the release cd27d50 stored opens whole. tests/running/test_groups.py carries its run folder on."""

from pathlib import Path

import pytest

import estimator
from leaderboard.records import decode, encode
from tests.released.test_pins import corrected

STORED = Path(__file__).parent / "cd27d50"
LINES = (STORED / "records.jsonl").read_bytes().splitlines(keepends=True)


@pytest.mark.parametrize("line", LINES, ids=["format 2", "format 3", "format 3, whole"])
def test_a_record_keeps_its_bytes_and_its_figures(line):
    record = decode(line, "record")
    card = estimator.Scorecard(record.run)
    estimates = card.estimates | {f"{key} flexible": estimate for key, estimate in card.flexible.items()}
    expected = corrected("cd27d50/figures.json")[record.model]
    assert encode(record) == line and estimates.keys() == expected.keys()
    for key, estimate in estimates.items():
        for name, interval in (("tiny", estimate.tiny), ("shown", estimate)):
            assert list(interval.to_dict().values()) == pytest.approx(expected[key][name], abs=1e-9)


@pytest.mark.parametrize("name", ["folder", "baseline.json"])
def test_a_run_folder_and_its_committed_baseline_keep_their_figures(name):
    (run,), (released,) = estimator.read(STORED / name), corrected("cd27d50/baseline.json")["runs"]
    today = estimator.Scorecard(run).to_dict()
    assert [entry["question_marks"] for entry in today["deeper"]] == [
        entry["question_marks"] for entry in released["deeper"]
    ]
    for key, figures in released["benchmarks"].items():
        assert today["benchmarks"][key]["deep"] == pytest.approx(figures["deep"])
        assert today["benchmarks"][key]["prompt_checksum"] == figures["prompt_checksum"]
