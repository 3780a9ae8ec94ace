"""`evaluate`, as in the authors' package, and choosing a calibration by name."""

from pathlib import Path

from numpy.typing import ArrayLike

from estimator.benchmarks import AnyCalibration, Benchmark, get_benchmark
from estimator.benchmarks.calibration import calibrated, embedded, load_calibration
from estimator.benchmarks.scores import as_vector, checked_scores
from estimator.errors import CalibrationError
from estimator.official import OfficialCalibration, load_official
from estimator.official.scoring import ITEMS

AUTHORS_ONLY = ("lb", "alpaca", "helm_lite")


def evaluate(
    y: ArrayLike, bench: str | Benchmark, calibration: AnyCalibration | None = None
) -> dict[str, dict[str, float]]:
    """The paper's three estimates, as `tinyBenchmarks.evaluate` returns them.

    With `calibration=load_official()` the numbers are the authors' too, and `bench` may also be "lb", "alpaca" or
    "helm_lite".

    >>> sorted(evaluate([1, 0] * 50, "arc")["arc"])
    ['gpirt', 'irt', 'pirt']
    """
    key = bench if isinstance(bench, str) and bench in AUTHORS_ONLY else get_benchmark(bench).key
    if isinstance(calibration, OfficialCalibration):
        group, names = calibration.layout(key)
        scores = as_vector(y, key, ITEMS * len(names))
        for name, row in zip(names, scores.reshape(-1, ITEMS), strict=True):
            checked_scores(row, name, ITEMS)
        return group.evaluate(scores, names)
    if key in AUTHORS_ONLY:
        raise CalibrationError(f"{key!r} needs the authors' parameters. Pass calibration=estimator.load_official().")
    benchmark = calibrated(get_benchmark(bench), calibration)
    values = benchmark.score(benchmark.check(y, key)[None]).values
    return {key: {name: float(values[name][0]) for name in ("irt", "pirt", "gpirt")}}


def open_calibration(choice: str | Path | None) -> AnyCalibration:
    """None or "embedded", "official", or the path of the authors' file or of what `tinyboard calibrate` wrote."""
    if choice is None or choice == "embedded":
        return embedded()
    if choice == "official":
        return load_official()
    path = Path(choice) / "calibration.json" if Path(choice).is_dir() else Path(choice)
    return load_calibration(path) if path.suffix == ".json" else load_official(path)
