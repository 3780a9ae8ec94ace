"""How often the gate passes a drop that it must not, and how often a table keeps the best run among the marked."""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy.special import logit

import estimator
from benchmarks.measuring import LOGS
from estimator.fitting.bands import JUST_PAST
from estimator.fitting.responses import read_counts, read_responses
from estimator.parameters.curves import sigmoid
from leaderboard.reports import markdown
from tests.support.pairs import as_run, damaged, guessers, lower_bounds

DATA = LOGS.parents[1] / "data"
TOLERANCES = (0.02, 0.03, 0.04, 0.05, 0.075, 0.1)
PAIRS = 4000
SCORE_BANDS = ((0.15, 0.3), (0.3, 0.5), (0.5, 0.6), (0.6, 0.7), (0.7, 0.8), (0.8, 0.95))
FLIP_BANDS = ((0.0, 0.05), (0.05, 0.1), (0.1, 0.2), (0.2, 0.3))
BENCHMARKS = [*estimator.BENCHMARKS.values(), *estimator.load_suite("chat").members[1:]]
rng = np.random.default_rng(0)


def _responses(benchmark):
    return read_responses(benchmark, [DATA / "responses" / f"{benchmark.key}.csv"])


def _matrix(name):
    return pd.read_csv(DATA / "full" / f"{name}.csv.gz", index_col=0)


def _real_runs(benchmark):
    """Item scores and true scores."""
    if benchmark.key in estimator.BENCHMARKS:
        responses = _responses(benchmark)
        return benchmark.model.predictor.fill(responses.scores)[1].round(), responses.full
    matrix = _matrix(benchmark.key)
    return matrix[benchmark.item_ids].fillna(0).to_numpy(float), matrix.mean(axis=1).to_numpy()


def _highest_rate(benchmark, draw):
    """Over the tolerances. `draw` makes pairs with the given true drops, and may leave some out."""
    rates = []
    for tolerance in TOLERANCES:
        first, second = draw(tolerance + JUST_PAST * rng.random(PAIRS))
        if len(first) >= PAIRS / 4:
            rates.append(np.mean(lower_bounds(benchmark, first, second) >= -tolerance))
    return f"{100 * max(rates):.1f}" if rates else "–"


def _of_guessers(benchmark, low, high):
    def draw(drops):
        scores = rng.uniform(low, high, PAIRS)
        usable = scores - drops >= benchmark.chance
        return guessers(rng, benchmark, scores[usable], drops[usable], usable.sum())

    return _highest_rate(benchmark, draw)


def _of_damaged(benchmark, runs, low, high):
    def draw(drops):
        rows = rng.integers(len(runs[1]), size=PAIRS)
        scores, full = runs[0][rows], runs[1][rows]
        gained = (rng.uniform(np.maximum(low, drops), np.maximum(high, drops)) - drops) / 2
        usable = (drops < high) & (drops + gained < full) & (gained < 1 - full)
        return scores[usable], damaged(rng, scores[usable], full[usable], drops[usable], gained[usable])

    return _highest_rate(benchmark, draw)


def _of_checkpoints(benchmark, low, high):
    """A Rasch model on the counts of all the benchmark's items. The weaker run loses hard items first."""
    counts_path, models_path = (DATA / "more" / f"{benchmark.key}.{kind}.csv" for kind in ("counts", "models"))
    if not counts_path.is_file():
        return "–"
    counts = read_counts(benchmark, counts_path, models_path)
    every, tiny = (logit(shares) for shares in (counts.of_all_items, np.nan_to_num(counts.of_items, nan=0.5)))
    abilities = np.linspace(-8, 8, 161)
    true_scores = sigmoid(abilities[:, None] + every).mean(axis=1)

    def draw(drops):
        scores, draws = rng.uniform(low, high, PAIRS), rng.random((PAIRS, benchmark.count))
        usable = scores - drops >= benchmark.chance
        levels = (np.interp(score[usable], true_scores, abilities) for score in (scores, scores - drops))
        return [(draws[usable] < sigmoid(level[:, None] + tiny)).astype(float) for level in levels]

    return _highest_rate(benchmark, draw)


def _span(band):
    return "-".join(f"{100 * edge:g}" for edge in band)


def simulated():
    runs = {benchmark.key: _real_runs(benchmark) for benchmark in BENCHMARKS}
    rows = [["Pairs", *(benchmark.title for benchmark in BENCHMARKS)]]
    for band in SCORE_BANDS:
        rows.append([f"Guessers that score {_span(band)}", *(_of_guessers(b, *band) for b in BENCHMARKS)])
    for band in ((0.3, 0.4), (0.4, 0.6), (0.6, 0.85)):
        rows.append([f"Checkpoints that score {_span(band)}", *(_of_checkpoints(b, *band) for b in BENCHMARKS)])
    for band in FLIP_BANDS:
        rows.append([f"Copies, {_span(band)}% flipped", *(_of_damaged(b, runs[b.key], *band) for b in BENCHMARKS)])
    weakest = {
        key: [column[full <= np.quantile(full, 0.2)] for column in (scores, full)]
        for key, (scores, full) in runs.items()
    }
    rows.append(
        ["Weakest fifth's copies, 10-30% flipped", *(_of_damaged(b, weakest[b.key], 0.1, 0.3) for b in BENCHMARKS)]
    )
    return rows


def mixtral(draws=40):
    """Real near-copies, by the share of the matrix's 735 answers that differ."""
    arc, matrix = estimator.BENCHMARKS["arc"], _matrix("arc_v1_mixtral")
    responses, answers = _responses(arc), matrix.to_numpy(float)
    first, second = np.array(list(permutations(range(len(matrix)), 2))).T
    flipped = np.array([np.abs(answers - row).mean(axis=1) for row in answers])[first, second]
    places = {model: at for at, model in enumerate(responses.models)}
    place = np.array([places.get(model, -1) for model in matrix.index])

    def with_tiny_items(pairs, tolerance):
        one, other = place[first[pairs]], place[second[pairs]]
        drops = np.where((one >= 0) & (other >= 0), responses.full[one] - responses.full[other], 0)
        past = (drops > tolerance) & (drops <= tolerance + JUST_PAST)
        return past.sum(), [(responses.scores[one[past]], responses.scores[other[past]])]

    def with_random_items(pairs, tolerance):
        means = answers.mean(axis=1)
        drops = means[first] - means[second]
        past = pairs & (drops > tolerance) & (drops <= tolerance + JUST_PAST)
        samples = (answers[:, rng.choice(answers.shape[1], arc.count, replace=False)] for _ in range(draws))
        return past.sum(), [(sample[first[past]], sample[second[past]]) for sample in samples]

    rows = [["Items", "Flipped, %", *(f"{100 * tolerance:g}" for tolerance in TOLERANCES)]]
    for name, choose in (("The tiny ones", with_tiny_items), ("100 at random", with_random_items)):
        for low, high in ((0.0, 0.1), (0.1, 0.2), (0.2, 1.0)):
            cells = []
            for tolerance in TOLERANCES:
                count, samples = choose((flipped > low) & (flipped <= high), tolerance)
                passed = [lower_bounds(arc, *pair) >= -tolerance for pair in samples if count]
                cells.append(f"{100 * np.mean(passed):.1f} ({count:,})" if count else "–")
            rows.append([name, _span((low, high)), *cells])
    return rows


def _kept(key, draw, count, trials):
    """`draw` gives runs' item scores and their true scores."""
    kept, marked = [], []
    for _ in range(trials):
        scores, full = draw(count)
        table = estimator.tabulate([as_run(f"run {at}", key, row) for at, row in enumerate(scores)])
        kept.append(table.rows[int(np.argmax(full))].best)
        marked.append(sum(row.best for row in table.rows))
    return f"{100 * np.mean(kept):.1f} ({np.mean(marked):.0f})"


def best_kept():
    rows = [["Runs", "Benchmark", "Among 5", "Among 200"]]
    for key in ("arc", "gsm8k", "winogrande"):
        benchmark = estimator.BENCHMARKS[key]
        scores, full = _real_runs(benchmark)

        def equals(count, benchmark=benchmark):
            true_scores = 0.65 + 0.002 * rng.random(count)
            return (rng.random((count, benchmark.count)) < true_scores[:, None]).astype(float), true_scores

        def copies(count, scores=scores, full=full):
            parent = np.repeat(rng.choice(np.flatnonzero(full > 0.3)), count)
            drops = 0.002 * rng.random(count)
            return damaged(rng, scores[parent], full[parent], drops, np.full(count, 0.03)), -drops

        def real(count, scores=scores, full=full):
            chosen = rng.choice(len(full), count, replace=False)
            return scores[chosen], full[chosen]

        for name, draw in (("Equals, with answers of their own", equals), ("Near-copies", copies), ("Real", real)):
            rows.append([name, benchmark.title, _kept(key, draw, 5, 1000), _kept(key, draw, 200, 200)])
    return rows


if __name__ == "__main__":
    print("False passes in percent, at the worst tolerance", markdown.text_table(simulated()), sep="\n\n", flush=True)
    print("\nFalse passes on arc_v1_mixtral (pairs), by tolerance", markdown.text_table(mixtral()), sep="\n\n")
    print("\nTrials in which the best run is marked (runs marked)", markdown.text_table(best_kept()), sep="\n\n")
