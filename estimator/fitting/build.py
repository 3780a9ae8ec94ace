"""Build a calibration and everything that is derived with it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from estimator.benchmarks import BENCHMARKS, DEFAULT_SUITE, Benchmark
from estimator.benchmarks.calibration import dump_calibration, embedded
from estimator.benchmarks.files import save_benchmark
from estimator.benchmarks.files import write_json as write_json
from estimator.fitting import accuracy, catalogue, chat, intervals, pooling
from estimator.fitting.population import CHECK_MODELS, usable_scores
from estimator.fitting.predictor import fit_predictor, hold_out
from estimator.fitting.responses import Responses, read_counts, read_responses, read_table
from estimator.fitting.validation import Validation
from estimator.parameters.curves import Array, has_fractions
from estimator.parameters.model import ESTIMATORS, BenchmarkModel
from estimator.resources import write_atomically

# ARC alone has real runs on both sides of this score, so it is where extrapolation can be tested.
EXTRAPOLATION_TEST = ("arc", 0.5)
WITHHELD = "withheld.txt"


def _fit_benchmark(
    responses: Responses, mc2_margin: float, published: pd.DataFrame | None, bar: "tqdm[Any]"
) -> tuple[BenchmarkModel, Validation]:
    bar.set_description(responses.benchmark.title)
    # Runs that are mc2 themselves count its error already.
    fractional_margin = (
        mc2_margin if responses.benchmark.fractional and not has_fractions(responses.scores).all() else 0.0
    )
    held = hold_out(responses, bar.update)
    validation = Validation(held, intervals.by_fold(held, fractional_margin, published))
    fitted = ~pd.Series(responses.models).str.fullmatch(CHECK_MODELS).to_numpy(bool)
    predictor = fit_predictor(responses.select(fitted))
    uncertainty = intervals.fit_uncertainty(held, fitted, fractional_margin)
    if published is not None:
        uncertainty = intervals.with_published(uncertainty, held, fitted, predictor, published)
    bar.update()
    return validation.model(predictor, uncertainty, int(fitted.sum())), validation


def _correlations(validations: Mapping[str, Validation]) -> dict[str, Array]:
    held = {key: own.held for key, own in validations.items()}

    def standardised(name: str) -> dict[str, Any]:
        return {key: held[key].errors(name) / own.scored.margins[name] for key, own in validations.items()}

    return {name: intervals.fit_correlation(intervals.by_model(held, standardised(name))) for name in ESTIMATORS}


def _responses(benchmark: Benchmark, data: Path | None, own: Sequence[Path]) -> Responses:
    if not data:
        return read_responses(benchmark, own)
    more = [path for path in [data / "more" / f"{benchmark.key}.csv"] if path.is_file()]
    responses = read_responses(benchmark, [data / "responses" / f"{benchmark.key}.csv", *own], more)
    return replace(responses, counts=read_counts(benchmark, data / "more"))


def _write_suites(
    out: Path, data: Path, benchmarks: list[Benchmark], calibration: dict[str, Any], figures: Any
) -> None:
    """In the layout of data/."""
    for benchmark in benchmarks:
        save_benchmark(benchmark, out / "benchmarks" / f"{benchmark.key}.json")
    suite = {"title": DEFAULT_SUITE.title, "benchmarks": list(BENCHMARKS), "published": DEFAULT_SUITE.published}
    suite |= {name: calibration[name] for name in ("correlations", "population")}
    measured = {name: figures[name] for name in ("average", "extrapolation")}
    write_json(out / "suites" / f"{DEFAULT_SUITE.key}.json", suite | {"measured": measured})
    if (data / "full").is_dir():
        chat.write_suite(out, data / "full", {benchmark.key: benchmark for benchmark in benchmarks})


def build(out: Path, data: Path | None, own: Mapping[str, Sequence[Path]]) -> str:
    """Fit on the folder `data` and on the user's `own` files, write the results to `out`, and return their name.

    A benchmark for which there is no file keeps the embedded parameters. Without `data` there is no prior.
    """
    described, published, models = dict(BENCHMARKS), None, dict(embedded().benchmarks)
    mc2_margin = max(model.uncertainty.fractional_margin for model in models.values())
    if data:
        described = {key: catalogue.with_tiny_items(catalogue.facts_of(key), data / "items") for key in BENCHMARKS}
        full_scores = read_table(data / "full_scores.csv", ["model", *BENCHMARKS, "truthfulqa_mc1", "parameters_b"])
        published = usable_scores(full_scores, data / WITHHELD)
        mc2_margin, table = intervals.mc2_margin(published), catalogue.published_table(full_scores, list(BENCHMARKS))
        write_atomically(out / str(DEFAULT_SUITE.published), table.to_csv(index=False).encode())
    responses = [_responses(described[key], data, own.get(key, [])) for key in BENCHMARKS if data or key in own]

    validations, correlations, population = {}, embedded().correlations, embedded().population
    joint: dict[str, Any] = {}
    fits = sum(len(set(entry.folds)) + 1 for entry in responses)
    # One thread: sums then add up in the same order on every run, and these small products are faster for it.
    with threadpool_limits(1), tqdm(total=fits + 1, unit="fit") as bar:
        for entry in responses:
            models[entry.benchmark.key], validations[entry.benchmark.key] = _fit_benchmark(
                entry, mc2_margin, published, bar
            )
        bar.set_description("Measuring")
        extrapolation = None
        if published is not None:
            correlations, (population, joint) = _correlations(validations), pooling.fit_joint(validations, published)
            key, cut = EXTRAPOLATION_TEST
            extrapolation = accuracy.measure_extrapolation(validations[key], cut, published)
        measured = {key: accuracy.measure(found) | {"joint": joint.get(key)} for key, found in validations.items()}
        average = accuracy.measure_average(validations, replace(DEFAULT_SUITE, correlations=correlations))
        figures = accuracy.rounded({"benchmarks": measured, "average": average, "extrapolation": extrapolation})
        bar.update()

    content = dump_calibration(models, correlations, population)
    references = {key: found.reference() for key, found in validations.items()}
    write_json(out / "calibration.json", content)
    write_json(out / "accuracy.json", {"calibration": content["name"], **figures})
    reference = pd.concat(pd.DataFrame({"benchmark": key} | columns) for key, columns in references.items())
    write_atomically(out / "reference.csv", reference.to_csv(index=False).encode())
    if data:
        fitted = [
            replace(
                benchmark,
                fitted=models[key],
                fit_name=content["name"],
                measured=figures["benchmarks"][key],
                reference=references[key],
            )
            for key, benchmark in described.items()
        ]
        _write_suites(out, data, fitted, content, figures)
    return content["name"]
