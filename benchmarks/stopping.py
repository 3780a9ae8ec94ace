"""`tinyboard run`'s own rounds on replayed whole matrices: the items that it takes, false passes, and coverage."""

import heapq
import sys
from functools import cache
from itertools import product
from multiprocessing import get_context
from types import SimpleNamespace

import numpy as np
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from benchmarks.deep_scores import BANDS, gsm8k, matrix, mmlu_pro, with_difficulty_left_out
from estimator import BENCHMARKS, Run, judge
from estimator.deeper.order import order_of
from estimator.deeper.sequence import lower_bound
from estimator.deeper.verdict import HIGH_RISK, LOW_RISK_AFTER_TINY, Extent
from estimator.rounds.goals import Items, Precision, Tolerance
from estimator.rounds.loop import Rounds
from estimator.rounds.served import AHEAD_PER_SLOT
from leaderboard.reports import markdown
from tests.support.deeper import on_start

TOLERANCE, SLOTS = 0.02, 256
TRIALS, MIN_IN_BAND = 1000, 100


@cache
def models(key):
    """Return real models' whole runs, each with the benchmark as it is fitted without that model's organisation."""
    groups = {
        "gsm8k": lambda: gsm8k(matrix("gsm8k_chat", "gsm8k_zeroeval")),
        "mmlu_pro": mmlu_pro,
        "arc": lambda: with_difficulty_left_out(BENCHMARKS["arc"], matrix("arc_challenge").iloc[::2]),
    }[key]()
    return [(benchmark, run) for benchmark, table in groups for _, run in table.fillna(0).iterrows()]


def drawn_model(key, rng, least=0.0):
    """Return a benchmark, its ids and a model's scores. A fraction is the chance of a right answer."""
    choices = [(benchmark, run) for benchmark, run in models(key) if run.to_numpy().mean() >= least]
    benchmark, run = choices[rng.integers(len(choices))]
    return benchmark, run.index, (rng.random(len(run)) < run.to_numpy()).astype(float)


class Replay:
    """Stands in for a model with its folder. It answers from a whole run, with `SLOTS` items at a time.

    Its clock is its own. Without `seconds`, each reply takes as long as any other.
    """

    def __init__(self, benchmark, scores, seed):
        self.benchmark, self.seed, self.order = benchmark, seed, order_of(benchmark, seed)
        self.in_order = np.array([scores[name] for name in self.order.ids])
        self.questions, self.seconds = SimpleNamespace(benchmarks=[benchmark]), np.ones(benchmark.size)
        self.model = SimpleNamespace(works_in_rounds=False, is_due=True, most_ahead=lambda _: AHEAD_PER_SLOT * SLOTS)
        self.count = self.submitted = self.now = 0
        self.ends, self.free_at = np.full(benchmark.size, np.inf), [0.0] * SLOTS

    def reach(self, _, repeat):
        return 0 if repeat else self.count

    def arrived_reach(self, *_):
        return int(np.argmin(np.append(self.ends <= self.now, False)))

    def arrived_count(self, *_):
        return int((self.ends <= self.now).sum())

    def to_ask(self, _, positions, repeat):
        return range(max(positions.start, self.submitted), positions.stop)

    def submit(self, wanted):
        for _, at in list(wanted):
            self.ends[at] = max(self.free_at[0], self.now) + self.seconds[at]
            heapq.heapreplace(self.free_at, self.ends[at])
            self.submitted = at + 1

    def take(self):
        self.now += 1
        return [self.benchmark]

    def log(self, _, count, repeat):
        self.count = count

    def seconds_per_item(self, _):
        return self.seconds.mean() / SLOTS

    def run(self):
        answers = on_start(self.benchmark, self.in_order[: self.count], self.seed)
        return Run("replay", {self.benchmark.key: answers})

    def has_retries(self, *_):
        return []

    is_sampled = early_faults = withdraw = save = finish = has_retries


def sides_of(benchmark, ids, seed, *runs):
    return [Replay(benchmark, dict(zip(ids, run, strict=True)), seed) for run in runs]


def replayed(sides, goal, show=lambda _: None):
    """Return how the rounds end, and the number of items then. The candidate is the last of the sides."""
    benchmark, baseline = sides[0].benchmark, sides[0].run if len(sides) > 1 else None
    ending = Rounds(sides, baseline, goal, {benchmark.key: Extent(benchmark.size)}, lambda _: None, show).run()
    return ending.status, ending.reached[benchmark.key].items


def drawn_pair(key, flipped, lost_items, seed):
    """Return a model and a copy with this share of its answers flipped, half each way, which then loses so many more.

    Without `lost_items`, each answer flips by itself, so a model above 50% loses more than it gains.
    """
    rng = np.random.default_rng(seed)
    benchmark, ids, baseline = drawn_model(key, rng, least=0.3)
    if lost_items is None:
        copy = np.where(rng.random(len(baseline)) < flipped, 1 - baseline, baseline)
    else:
        copy, each_way = baseline.copy(), min(round(flipped * len(baseline) / 2), int((baseline == 0).sum()))
        copy[rng.permutation(np.flatnonzero(baseline == 0))[:each_way]] = 1
        copy[rng.permutation(np.flatnonzero(baseline == 1))[: each_way + lost_items]] = 0
    return sides_of(benchmark, ids, seed, baseline, copy)


def gate_trial(key, flipped, lost_items, seed):
    baseline, candidate = sides = drawn_pair(key, flipped, lost_items, seed)
    look, count = replayed(sides, Tolerance(TOLERANCE))
    changes = candidate.in_order - baseline.in_order
    return look.decision.outcome, count, changes.mean(), changes.var()


def fixed_sample(size, change, variance, power):
    """Return the items that a one-sided paired z-test at the gate's risk needs, if it is told the truth beforehand."""
    unlimited = variance * (norm.ppf(1 - LOW_RISK_AFTER_TINY) + norm.ppf(power)) ** 2
    return unlimited / ((change + TOLERANCE) ** 2 + unlimited / size)


def items_needed(pool):
    cases = {
        "2% flipped": ("mmlu_pro", 0.02, 0),
        "5% flipped": ("mmlu_pro", 0.05, 0),
        "5% flipped, each answer by itself": ("mmlu_pro", 0.05, None),
        "10% flipped": ("mmlu_pro", 0.1, 0),
        "5% flipped, and 1 point worse": ("mmlu_pro", 0.05, 120),
        "5% flipped, and 10 points worse": ("mmlu_pro", 0.05, 1203),
        "5% flipped, on GSM8K": ("gsm8k", 0.05, 0),
    }
    for name, case in cases.items():
        trials = pool.starmap(gate_trial, [(*case, seed) for seed in range(TRIALS // 4)])
        outcomes, counts, changes, variances = map(np.array, zip(*trials, strict=True))
        size = models(case[0])[0][0].size
        is_right = outcomes == np.where(changes >= -TOLERANCE, "within", "worse")
        power = min(is_right.mean(), 1 - 1 / len(trials))
        fixed = [np.mean(fixed_sample(size, changes, variances, each)) for each in (power, 0.8)]
        figures = (np.median(counts), counts.mean(), np.quantile(counts, 0.9), *fixed, size)
        yield [name, f"{100 * is_right.mean():.1f}", *(f"{figure:,.0f}" for figure in figures)]


def boundary_trial(key, flipped, tolerance, wrong, seed):
    """Return whether any look gives the `wrong` outcome: that at the tiny items, or one after any later item."""
    lost_items = int(tolerance * models(key)[0][0].size) + (wrong == "within")
    baseline, candidate = drawn_pair(key, flipped, lost_items, seed)
    changes, order = (candidate.in_order - baseline.in_order)[:-1], baseline.order
    baseline.count = candidate.count = order.tiny_count
    if judge(baseline.run(), candidate.run(), tolerance).outcome == wrong:
        return True
    # A bound only ever tightens, so the last one stands for a look after every item.
    if wrong == "within":
        return lower_bound([changes], [order], LOW_RISK_AFTER_TINY) >= -tolerance
    return -lower_bound([-changes], [order], HIGH_RISK) < -tolerance


def wrong_verdicts(pool):
    for key, flipped in product(("gsm8k", "mmlu_pro", "arc"), (0.0, 0.1)):
        cells = []
        for case in ((0.02, "within"), (0.05, "within"), (0.1, "within"), (0.05, "worse")):
            trials = pool.starmap(boundary_trial, [(key, flipped, *case, seed) for seed in range(4 * TRIALS)])
            cells.append(f"{100 * np.mean(trials):.1f}")
        yield [f"{models(key)[0][0].title}, {flipped:.0%} flipped", *cells]


def slow_trial(key, seed):
    """Return whether a drop just past the tolerance passes, where the candidate's wrong replies take ten times as long.

    The second value is for a gate that would judge whatever has arrived, as if it were the start of the order.
    """
    baseline, candidate = sides = drawn_pair(key, 0.05, int(TOLERANCE * models(key)[0][0].size) + 1, seed)
    candidate.seconds = np.where(candidate.in_order, 1, 10) * np.random.default_rng(seed).lognormal(
        -1, 0.8, len(baseline.ends)
    )
    status, _ = replayed(sides, Tolerance(TOLERANCE))
    ends, free_at = [], [0.0] * SLOTS
    for seconds in candidate.seconds:
        ends.append(free_at[0] + seconds)
        heapq.heapreplace(free_at, ends[-1])
    changes = (candidate.in_order - baseline.in_order)[np.argsort(ends)][:-1]
    return status.decision.outcome == "within", lower_bound(
        [changes], [baseline.order], LOW_RISK_AFTER_TINY
    ) >= -TOLERANCE


def slow_replies(pool):
    for key, count in (("gsm8k", TRIALS), ("mmlu_pro", TRIALS // 2)):
        trials = np.array(pool.starmap(slow_trial, [(key, seed) for seed in range(count)]))
        yield [models(key)[0][0].title, f"{count:,}", *(f"{100 * share:.1f}" for share in trials.mean(axis=0))]


def time_left_trial(flipped, seed):
    """Return the time left that each look showed, over what was then really left."""
    sides, shown = drawn_pair("mmlu_pro", flipped, 0, seed), []
    replayed(sides, Tolerance(TOLERANCE), lambda progress: shown.append((sides[1].now, progress)))
    end = sides[1].now
    return [each.seconds_left / (end - now) for now, each in shown if each.is_look and now < end]


def time_left(pool):
    for flipped in (0.02, 0.05, 0.1):
        ratios = np.concatenate(pool.starmap(time_left_trial, [(flipped, seed) for seed in range(TRIALS // 20)]))
        yield [f"{flipped:.0%} flipped", *(f"{ratio:.1f}" for ratio in np.quantile(ratios, [0.1, 0.5, 0.9]))]


def coverage_trial(key, goal, seed):
    benchmark, ids, run = drawn_model(key, np.random.default_rng(seed))
    look, count = replayed(sides_of(benchmark, ids, seed, run), goal)
    score = look.figures[key]
    return count, score.low - 1e-9 <= run.mean() <= score.high + 1e-9, run.mean()


def coverage(pool):
    for key, widths in (("gsm8k", (0.1, 0.06, 0.03)), ("mmlu_pro", (0.1, 0.06, 0.04)), ("arc", (0.1, 0.06, 0.03))):
        for width in widths:
            stopped = np.array(pool.starmap(coverage_trial, [(key, Precision(width), seed) for seed in range(TRIALS)]))
            count = int(np.median(stopped[:, 0]))
            fixed = np.array(pool.starmap(coverage_trial, [(key, Items(count), seed) for seed in range(TRIALS)]))
            shares = (f"{100 * trials[:, 1].mean():.1f}" for trials in (stopped, fixed))
            bands = np.digitize(stopped[:, 2], BANDS[1:-1])
            worst = min(stopped[bands == band, 1].mean() for band in set(bands) if (bands == band).sum() >= MIN_IN_BAND)
            yield [f"{models(key)[0][0].title}, {100 * width:g} points", f"{count:,}", *shares, f"{100 * worst:.1f}"]


TABLES = {
    "items": (items_needed, ["Candidate", "Right, %", "Median", "Mean", "90%", "Fixed", "At 80% power", "Whole"]),
    "verdicts": (wrong_verdicts, ["Pairs", "False passes at 2", "At 5", "At 10", "False failures at 5"]),
    "slow": (slow_replies, ["Task", "Trials", "False passes", "Judging whatever has arrived"]),
    "left": (time_left, ["Candidate", "A tenth are under", "Median", "A tenth are over"]),
    "coverage": (coverage, ["Target", "Median items", "Coverage", "At that fixed count", "Worst band"]),
}


def main():
    for key in ("gsm8k", "mmlu_pro", "arc"):
        models(key)  # before the processes fork
    with threadpool_limits(1), get_context("fork").Pool() as pool:
        for rows, heading in (TABLES[name] for name in sys.argv[1:] or TABLES):
            print(markdown.table(heading, rows(pool)), flush=True)


if __name__ == "__main__":
    main()
