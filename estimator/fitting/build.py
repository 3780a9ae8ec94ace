"""Rebuild the built-in suites from their recipes, or refit the default one on a user's runs."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from estimator.benchmarks import Benchmark, Suite, builtin_suites
from estimator.benchmarks.builtin import suite_file
from estimator.benchmarks.calibration import dump_calibration
from estimator.benchmarks.files import save_benchmark, write_json
from estimator.fitting import accuracy, catalogue, intervals, pooling
from estimator.fitting.difficulty import places_in, read_shares, with_difficulty
from estimator.fitting.pipeline import Recipe, count_steps, make_benchmark
from estimator.fitting.population import usable_scores
from estimator.fitting.responses import Responses, joined, read_counts, read_responses, read_table, with_draws
from estimator.fitting.shrinking import read_matrix
from estimator.fitting.validation import Validation
from estimator.parameters.curves import Array, has_fractions
from estimator.parameters.model import ESTIMATORS
from estimator.plain import from_plain, to_plain
from estimator.resources import write_atomically

Validations = dict[str, Validation]


def _members(suite: Suite) -> dict[str, Benchmark]:
    """Return a built-in suite's benchmarks by the names of their files, which are also their names in facts.toml."""
    return dict(zip(suite_file(suite.key)["benchmarks"], suite, strict=True))


def recipe_of(name: str) -> Recipe:
    return from_plain(Recipe, catalogue.table_of(name, "recipe"))


def read_matrices(name: str, data: Path, seed: int) -> Responses:
    """Read a built-in benchmark's matrices of all items. If its items are given, they stand at their columns."""
    facts, sources = catalogue.facts_of(name), catalogue.table_of(name, "sources")
    questions = data / sources["questions"] if "questions" in sources else None
    whole = with_draws(joined([read_matrix(data / path, questions, facts=facts) for path in sources["matrices"]]), seed)
    if "items" not in sources:
        return whole
    given = {item.full_id: item for item in catalogue.with_tiny_items(facts, data / sources["items"]).items}
    items = tuple(given.get(item.full_id, item) for item in whole.benchmark.items)
    return replace(whole, benchmark=replace(whole.benchmark, items=items))


def _read(name: str, shipped: Benchmark, data: Path | None, user_files: Sequence[Path]) -> Responses:
    """Read a built-in benchmark's response matrix: the files that its sources name under `data`, and the user's."""
    if not data:
        return read_responses(shipped, user_files)
    facts, sources = catalogue.facts_of(name), catalogue.table_of(name, "sources")
    if "matrices" in sources:
        return read_matrices(name, data, recipe_of(name).seed)
    files = {kind: data / path for kind, path in sources.items() if kind != "difficulty"}
    benchmark = catalogue.with_tiny_items(facts, files["items"])
    more, counts, counted_models = (Path(f"{files['more']}{end}.csv") for end in ("", ".counts", ".models"))
    responses = read_responses(benchmark, [files["responses"], *user_files], [more] if more.is_file() else [])
    return replace(responses, counts=read_counts(benchmark, counts, counted_models)) if counts.is_file() else responses


def _with_difficulty(name: str, benchmark: Benchmark, responses: Responses, data: Path | None) -> Benchmark:
    """Return the benchmark with item difficulties from those of its sources that are there."""
    paths = [data / path for path in catalogue.table_of(name, "sources").get("difficulty", []) if data]
    if not (present := [path for path in paths if path.is_file()]):
        return benchmark
    return with_difficulty(benchmark, places_in(responses), read_shares(present, benchmark.size))


def _fit_members(
    suite: Suite, data: Path | None, user_files: Mapping[str, Sequence[Path]], published: pd.DataFrame | None
) -> tuple[Suite, Validations]:
    """Return the suite with each benchmark refitted for which there are files, and those benchmarks' validations."""
    # All files are read first, so that a bad one is refused before the long fits.
    jobs = {
        name: (_read(name, shipped, data, user_files.get(name, [])), recipe_of(name))
        for name, shipped in _members(suite).items()
        if data or name in user_files
    }
    mc2_margin = max(benchmark.model.uncertainty.fractional_margin for benchmark in suite)
    if published is not None:
        mc2_margin = intervals.mc2_margin(published)
    benchmarks, validations = dict(suite.benchmarks), {}
    with tqdm(total=sum(count_steps(*job) for job in jobs.values()), unit="fit") as bar:
        for name, (responses, recipe) in jobs.items():
            key = responses.benchmark.key
            bar.set_description(responses.benchmark.title)
            for note in responses.notes:
                bar.write(f"{responses.where}: {note}", sys.stderr)
            # Runs that are mc2 themselves already show its error.
            needs_mc2_margin = responses.benchmark.fractional and not has_fractions(responses.scores).all()
            fitted, validations[key] = make_benchmark(
                responses,
                recipe,
                item_ids=suite.benchmarks[key].item_ids,  # stored rows hold scores on these, so they stay
                published=published,
                fractional_margin=mc2_margin if needs_mc2_margin else 0.0,
                on_step=bar.update,
            )
            benchmarks[key] = _with_difficulty(name, fitted, responses, data)
    return replace(suite, members=list(benchmarks.values()), measured={}), validations


def _error_correlations(validations: Validations) -> dict[str, Array]:
    held = {key: validation.held for key, validation in validations.items()}

    def correlation(estimator: str) -> Array:
        standardised = {key: held[key].errors(estimator) / validations[key].scored.margins[estimator] for key in held}
        return intervals.fit_correlation(intervals.by_model(held, standardised))

    return {estimator: correlation(estimator) for estimator in ESTIMATORS}


def _fit_across_members(suite: Suite, validations: Validations, published: pd.DataFrame | None) -> Suite:
    """Return the suite with what concerns its benchmarks together: the average and the joint estimate."""
    joint: dict[str, Any] = {}
    extrapolation = None
    with threadpool_limits(1):
        if published is not None:
            population, joint = pooling.fit_joint(validations, published)
            suite = replace(suite, correlations=_error_correlations(validations), population=population)
            test = catalogue.table_of(suite.key, "extrapolation_test")
            extrapolation = accuracy.measure_extrapolation(validations[test["benchmark"]], test["cut"], published)
        measured = {"average": accuracy.measure_average(validations, suite), "extrapolation": extrapolation}
    members = [replace(b, measured=b.measured | accuracy.rounded({"joint": joint.get(b.key)})) for b in suite]
    return replace(suite, members=members, measured=accuracy.rounded(measured))


def _write_calibration(out: Path, suite: Suite, refitted: list[str]) -> Suite:
    """Write the files that `--calibration` and `accuracy` read. Return the suite under the calibration's name."""
    content = dump_calibration(suite)
    write_json(out / "calibration.json", content)
    figures = {key: suite.benchmarks[key].measured for key in refitted}
    write_json(out / "accuracy.json", {"calibration": content["name"], "benchmarks": figures, **suite.measured})
    reference = pd.concat(pd.DataFrame({"benchmark": key} | suite.benchmarks[key].reference) for key in refitted)
    write_atomically(out / "reference.csv", reference.to_csv(index=False).encode())
    return replace(suite, members=[replace(benchmark, fit_name=content["name"]) for benchmark in suite])


def _write_suite(out: Path, suite: Suite) -> None:
    """Write the suite and its benchmarks in the layout of data/."""
    members = _members(suite)
    for name, benchmark in members.items():
        save_benchmark(benchmark, out / "benchmarks" / f"{name}.json")
    content = {"title": suite.title, "benchmarks": list(members)}
    content |= {name: getattr(suite, name) for name in ("published", "correlations", "population", "measured")}
    write_json(
        out / "suites" / f"{suite.key}.json", to_plain({name: value for name, value in content.items() if value})
    )


def build(out: Path, data: Path | None, user_files: Mapping[str, Sequence[Path]]) -> str:
    """Fit on the folder `data` and on `user_files`, write the results to `out`, and return their name.

    A benchmark for which there is no file keeps the embedded parameters. Without `data` there is no prior.
    """
    suite, *other_suites = builtin_suites()
    published = None
    if data:
        keys = list(suite.benchmarks)
        full_scores = read_table(data / "full_scores.csv", ["model", *keys, "truthfulqa_mc1", "parameters_b"])
        published = usable_scores(full_scores, data / "withheld.txt")
        table = catalogue.published_table(full_scores, keys)
        write_atomically(out / str(suite.published), table.to_csv(index=False).encode())
    suite, validations = _fit_members(suite, data, user_files, published)
    suite = _write_calibration(out, _fit_across_members(suite, validations, published), list(validations))
    if data:
        _write_suite(out, suite)
    if data and (data / "full").is_dir():
        for other in other_suites:
            _write_suite(out, _fit_members(other, data, {}, None)[0])
    return suite.calibration_name
