"""When two benchmarks are equal, and how a calibration stands for a suite."""

from dataclasses import replace

import pytest

import estimator
from estimator import BENCHMARKS, Calibration, CalibrationError, InputError
from tests.support.runs import plausible_scores

ARC = BENCHMARKS["arc"]


def test_a_benchmark_equals_its_copy_and_its_saved_file(tmp_path):
    renamed = replace(ARC, title="Science")
    estimator.save_benchmark(renamed, tmp_path / "science.json")
    assert replace(ARC) == ARC and hash(replace(ARC)) == hash(ARC)
    assert estimator.load_benchmark(tmp_path / "science.json") == renamed != ARC


@pytest.mark.parametrize("original", [ARC, replace(ARC)], ids=["from a file", "in memory"])
@pytest.mark.parametrize(
    "change",
    [{"fitted": BENCHMARKS["mmlu"].fitted}, {"items": ARC.items[::-1]}, {"size": 500}],
    ids=["fit", "items", "size"],
)
def test_a_changed_benchmark_is_another_one(original, change):
    changed = replace(original, **change)
    assert (changed == original, changed.checksum) == (False, "")
    estimates = (estimator.estimate(plausible_scores("arc"), benchmark) for benchmark in (original, changed))
    with pytest.raises(InputError, match="same benchmark"):
        estimator.difference(*estimates)


def test_a_calibration_scores_as_the_benchmark_with_its_parameters_does():
    calibration, scores = Calibration("mine", {"arc": BENCHMARKS["mmlu"].model}, {}), plausible_scores("arc")
    result = estimator.estimate(scores, "arc", calibration)
    expected = estimator.estimate(scores, replace(ARC, fitted=BENCHMARKS["mmlu"].model))
    assert (result.calibration, result.to_dict()) == ("mine", expected.to_dict())
    with pytest.raises(CalibrationError, match="no fitted parameters"):
        estimator.estimate(scores, "gsm8k", calibration)
