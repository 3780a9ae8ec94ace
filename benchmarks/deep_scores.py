"""The deeper score's error, width and coverage, and how often `overfit` is right, on whole response matrices."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

import estimator
from benchmarks.measuring import LOGS
from estimator.benchmarks.items import item_id
from estimator.deeper.order import order_of
from estimator.deeper.score import deep_estimate
from estimator.fitting.build import read_matrices, recipe_of
from estimator.fitting.difficulty import places_in, read_shares, with_difficulty
from estimator.fitting.organisations import maker_of, organisations_of
from estimator.fitting.shrinking.choosing import Training
from leaderboard.reports import markdown
from tests.support.deeper import on_start

DATA = LOGS.parents[1] / "data"
CHAT = estimator.load_suite("chat").benchmarks
SEEDS = 40
BANDS = (0, 0.3, 0.6, 0.8, 0.9, 1)
rng = np.random.default_rng(0)


def matrix(*names):
    return pd.concat(pd.read_csv(DATA / "full" / f"{name}.csv.gz", index_col=0) for name in names)


def makers(models):
    return np.array([maker_of(name) for name in organisations_of(models)])


def with_difficulty_left_out(benchmark, table, others=()):
    """Yield each organisation's runs, and the benchmark with difficulties from the other organisations and `others`."""
    places = [(benchmark.full_task, doc_id) for doc_id in range(benchmark.size)]
    shares = [read_shares([DATA / path], benchmark.size) for path in others]
    for maker in np.unique(organisations := makers(table.index)):
        share_right = np.nanmean([table[organisations != maker].mean().to_numpy(), *shares], axis=0)
        yield with_difficulty(benchmark, places, share_right), table[organisations == maker]


def gsm8k(table):
    """The fit is made anew without the organisation too."""
    responses = read_matrices("gsm8k_flexible", DATA, recipe_of("gsm8k_flexible").seed)
    for benchmark, runs in with_difficulty_left_out(CHAT["gsm8k"], table, ["banks/gsm8k.csv"]):
        training = Training(responses.select(~np.isin(responses.models, runs.index)), 0)
        predictor = training.fit(responses.columns_of(benchmark.item_ids))
        yield replace(benchmark, fitted=replace(benchmark.model, predictor=predictor)), runs


def mmlu_pro():
    """Items, fit and difficulties are all made anew without the organisation."""
    responses = read_matrices("mmlu_pro", DATA, 0)
    table, shipped = matrix("mmlu_pro", "mmlu_pro_more"), CHAT["mmlu_pro"]
    table.columns = [item_id(*place) for place in places_in(responses)]
    organisations = pd.Series(makers(table.index), table.index)
    for maker in organisations.unique():
        training = Training(responses.select(organisations[responses.models].to_numpy() != maker), 0)
        columns = training.choose("tracking", shipped.count)
        fitted = replace(shipped.model, predictor=training.fit(columns))
        benchmark = replace(shipped, items=responses.with_items(columns).benchmark.items, fitted=fitted)
        share_right = table[organisations != maker].mean().to_numpy()
        yield with_difficulty(benchmark, places_in(responses), share_right), table[organisations == maker]


def trials(groups, counts):
    """A row for each model, seed and number of items. An unknown score counts as wrong, and a fraction is a chance."""
    rows = []
    for benchmark, table in groups:
        for seed in range(SEEDS):
            order = order_of(benchmark, seed)
            plain_order = order_of(benchmark.full_tasks, seed)
            to_plain = [order.positions[name] for name in plain_order.ids]
            for model, chances in zip(table.index, table[list(order.ids)].fillna(0).to_numpy(), strict=True):
                scores = (rng.random(len(order)) < chances).astype(float)
                rows += [{"model": model, **trial(benchmark, order, scores, n, plain_order, to_plain)} for n in counts]
    return pd.DataFrame(rows)


def _deep(benchmark, order, scores):
    tiny = estimator.estimate(on_start(benchmark, scores, order.seed).scores, benchmark, order_known=True)
    return deep_estimate(scores, order, tiny)


def trial(benchmark, order, scores, count, plain_order, to_plain):
    truth, deep = scores.mean(), _deep(benchmark, order, scores[:count])
    plain = deep_estimate(scores[to_plain][:count], plain_order, None)
    learned = _deep(benchmark, order, np.where(np.arange(count) < order.tiny_count, 1.0, scores[:count]))
    return {
        "items": count,
        "is_deeper": count > order.tiny_count,
        "truth": truth,
        "error": abs(deep.value - truth),
        "width": deep.high - deep.low,
        "covered": deep.low - 1e-9 <= truth <= deep.high + 1e-9,
        "plain error": abs(plain.value - truth),
        "plain width": plain.high - plain.low,
        "accused": any(warning.code == "overfit" for warning in deep.warnings),
        "caught": float(any(warning.code == "overfit" for warning in learned.warnings)) if truth < 0.8 else np.nan,
    }


def rows_of(title, results):
    for count, of_count in results.groupby("items"):
        means = 100 * of_count.mean(numeric_only=True)
        bands = of_count.groupby(pd.cut(of_count.truth, BANDS, include_lowest=True), observed=True).covered
        worst = 100 * bands.mean()[bands.size() >= 3 * SEEDS].min()
        yield [
            title,
            f"{count:,}",
            *(f"{means[name]:.2f}" for name in ("error", "plain error")),
            *(f"{figure:.1f}" for figure in (means["width"], means["plain width"], means["covered"], worst)),
            *(f"{means[name]:.1f}" if of_count.is_deeper.all() else "–" for name in ("accused", "caught")),
        ]


def exact_coverage(size, count):
    """The mean and the lowest coverage over every true score of a task without tiny items, counted exactly."""
    order, seen, right = order_of({"task": size}, 0), np.arange(count + 1), np.arange(size + 1)[:, None]
    results = (deep_estimate((np.arange(count) < each).astype(float), order, None) for each in seen)
    lows, highs = np.array([(result.low, result.high) for result in results]).T
    is_inside = (lows - 1e-9 <= right / size) & (right / size <= highs + 1e-9)
    coverage = 100 * (np.exp(hypergeom.logpmf(seen, size, right, count)) * is_inside).sum(axis=1)
    return f"{coverage.mean():.1f}", f"{coverage.min():.1f}"


def main():
    arc = matrix("arc_challenge")
    of_gsm8k = trials(gsm8k(matrix("gsm8k_chat", "gsm8k_zeroeval")), (100, 150, 300, 500, 900))
    is_greedy = of_gsm8k.model.isin(matrix("gsm8k_zeroeval").index)
    studies = {
        "GSM8K": of_gsm8k,
        "GSM8K, greedy": of_gsm8k[is_greedy & (of_gsm8k["items"] == 500)],
        "GSM8K, sampled": of_gsm8k[~is_greedy & (of_gsm8k["items"] == 500)],
        "MMLU-Pro": trials(mmlu_pro(), (200, 300, 600, 1200, 4000)),
        "ARC": trials(with_difficulty_left_out(estimator.BENCHMARKS["arc"], arc.iloc[::2]), (150, 300, 600)),
    }
    heading = ["Benchmark", "Items", "Error", "Plain", "Width", "Plain", "Coverage", "Worst band", "Accused", "Caught"]
    rows = [row for title, results in studies.items() for row in rows_of(title, results)]
    print(markdown.table(heading, rows))
    cases = ((2000, 10), (2000, 30), (2000, 100), (200, 180), (12_000, 1000))
    rows = [[f"{count:,} of {size:,}", *exact_coverage(size, count)] for size, count in cases]
    print(markdown.table(["Items", "Mean coverage", "Lowest"], rows))


if __name__ == "__main__":
    main()
