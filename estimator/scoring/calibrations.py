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
    """Compute the paper's IRT, p-IRT and gp-IRT (arXiv 2402.14992), in the form of `tinyBenchmarks.evaluate`.

    Args:
        y: The item scores, in canonical order.
        bench: A benchmark. Under the authors' calibration, also "lb", "alpaca" or "helm_lite".
        calibration: `load_official()` gives the authors' own numbers. By default, the parameters are tinyboard's.

    Returns:
        The three estimates by name, under the benchmark's key.

    Examples:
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
    """Open a calibration as `--calibration` names it.

    Args:
        choice: None or "embedded"; "official"; the authors' file; or the folder that `tinyboard calibrate` wrote.

    Returns:
        The calibration, for any function that takes one.

    Raises:
        CalibrationError: It cannot be found or read.

    Examples:
        >>> open_calibration("embedded").name == estimate([1, 0] * 50, "arc").calibration
        True
    """
    if choice is None or choice == "embedded":
        return embedded()
    if choice == "official":
        return load_official()
    path = Path(choice) / "calibration.json" if Path(choice).is_dir() else Path(choice)
    return load_calibration(path) if path.suffix == ".json" else load_official(path)
