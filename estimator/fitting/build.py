"""Build a calibration and everything that is derived with it."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from estimator.scoring import personfit
from estimator.benchmarks import BENCHMARKS
from estimator.benchmarks.calibration import dump_calibration, embedded
from estimator.parameters.curves import Array
from estimator.fitting import accuracy, catalogue, intervals
from estimator.fitting.predictor import HeldOut, fit_predictor, hold_out
from estimator.fitting.responses import Responses, read_responses, read_table
from estimator.parameters.model import ESTIMATORS, BenchmarkModel, Scored
from estimator.resources import write_atomically
from estimator.benchmarks.scores import has_fractions

# ARC alone has real runs on both sides of this score, so it is where extrapolation can be tested.
EXTRAPOLATION_TEST = ("arc", 0.5)
# These models' real logs check the finished calibration, so the final fit sees none of their runs.
CHECK_MODELS = ("gpt2", "openai-community/gpt2", "distilgpt2", "distilbert/distilgpt2")


def write_json(path: Path, content: Any) -> None:
    """Indented, but with each innermost list or object on one line, so that a diff stays readable."""
    text = json.dumps(content, indent=1, allow_nan=False)
    text = re.sub(r"[\[{][^\[\]{}]*[\]}]", lambda match: re.sub(r"\n *", "", match[0].replace(",\n", ", \n")), text)
    write_atomically(path, text.encode() + b"\n")


def _fit_benchmark(responses: Responses, mc2_margin: float, bar: "tqdm[Any]") -> tuple[BenchmarkModel, HeldOut, Scored]:
    bar.set_description(responses.benchmark.title)
    fractional_margin = mc2_margin if responses.benchmark.fractional else 0.0
    if has_fractions(responses.scores).all():
        fractional_margin = 0.0  # these runs are mc2 themselves, so their errors already count it
    fitted = ~np.isin(responses.models, CHECK_MODELS)
    held = hold_out(responses, bar.update)
    scored = intervals.held_out_intervals(held, fractional_margin)
    misfits = [
        personfit.assess(responses.scores[responses.folds == fold], predictor, responses.benchmark).misfit
        for fold, predictor in held.predictors.items()
    ]
    model = BenchmarkModel(
        predictor=fit_predictor(responses.select(fitted)),
        uncertainty=intervals.fit_uncertainty(held, fitted, fractional_margin),
        pairing=intervals.fit_pairing(intervals.draw_pairs(held, scored)),
        misfit_limit=min(float(np.quantile(np.concatenate(misfits), 0.01)), -personfit.SHUFFLED_BELOW),
        runs=int(fitted.sum()),
    )
    bar.update()
    return model, held, scored


def _correlations(held: Mapping[str, HeldOut], scored: Mapping[str, Scored]) -> dict[str, Array]:
    return {
        name: intervals.fit_correlation(
            intervals.by_model(held, {key: held[key].errors(name) / scored[key].margins[name] for key in held})
        )
        for name in ESTIMATORS
    }


def _rounded(figures: Any) -> Any:
    return json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 5))


def build(out: Path, data: Path | None, own: Mapping[str, Sequence[Path]]) -> str:
    """Fit on the folder `data` and on the user's `own` files, write the results to `out`, and return their name.

    A benchmark for which there is no file keeps the embedded parameters.
    """
    files = {key: [*([data / "responses" / f"{key}.csv"] if data else []), *own.get(key, [])] for key in BENCHMARKS}
    responses = [read_responses(BENCHMARKS[key], paths) for key, paths in files.items() if paths]
    if data:
        full_scores = read_table(data / "full_scores.csv", ["model", *BENCHMARKS, "truthfulqa_mc1", "parameters_b"])
        mc2_margin, models = intervals.mc2_margin(full_scores), {}
        write_json(out / "items.json", catalogue.fingerprint_items(data / "items"))
        write_atomically(out / "published.csv", catalogue.published_table(full_scores).to_csv(index=False).encode())
    else:
        models = dict(embedded().benchmarks)
        mc2_margin = models["truthfulqa"].uncertainty.fractional_margin

    held, scored = {}, {}
    fits = sum(len(set(entry.folds)) + 1 for entry in responses)
    # One thread: sums then add up in the same order on every run, and these small products are faster for it.
    with threadpool_limits(1), tqdm(total=fits + 1, unit="fit") as bar:
        for entry in responses:
            key = entry.benchmark.key
            models[key], held[key], scored[key] = _fit_benchmark(entry, mc2_margin, bar)
        bar.set_description("Measuring")
        correlations = _correlations(held, scored) if data else embedded().correlations
        key, cut = EXTRAPOLATION_TEST
        figures = {
            "benchmarks": {key: accuracy.measure(held[key], scored[key], models[key].misfit_limit) for key in held},
            "average": accuracy.measure_average(held, scored, correlations["value"]),
            "extrapolation": accuracy.measure_extrapolation(held[key], cut) if key in held else None,
        }
        bar.update()

    content = dump_calibration(models, correlations)
    write_json(out / "calibration.json", content)
    write_json(out / "accuracy.json", {"calibration": content["name"], **_rounded(figures)})
    write_atomically(out / "reference.csv", catalogue.reference_table(held).to_csv(index=False).encode())
    return content["name"]
