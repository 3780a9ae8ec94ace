"""How often `decide` passes a drop that it must not, and how many items it takes, by simulation and on real pairs."""

from itertools import permutations

import numpy as np

from benchmarks.deep_scores import matrix
from estimator.deeper.order import Order, order_of
from estimator.deeper.sequence import lower_bound
from estimator.deeper.verdict import Paired, counts_to_settle, low_risk, outcome_of, paired_interval
from leaderboard.reports import markdown

TRIALS = 1000
SIZE = 12_032
JUST_PAST = 0.005
rng = np.random.default_rng(0)


def looks(order):
    """The numbers of items at which a verdict is asked for: 100 random ones, then each half again as many."""
    counts = [order.tiny_count + 100]
    while counts[-1] < len(order):
        counts.append(min(int(1.5 * counts[-1]), len(order)))
    return counts


def shuffled(order, *runs):
    """The same runs under another seed. A permutation stands in for it, since hashing every id takes far longer."""
    positions = np.append(np.arange(order.tiny_count), rng.permutation(np.arange(order.tiny_count, len(order))))
    return Order(order.ids, order.tiny_ids, order.weights[positions], None, 0), *(run[positions] for run in runs)


def plain_order(size):
    return order_of({"task": size}, 0)


def ever_passes(changes, orders, tolerance):
    """The bound only ever rises, so this is a look after every single item, up to the last but one."""
    orders, changes = zip(*(shuffled(order, each) for order, each in zip(orders, changes, strict=True)), strict=True)
    return lower_bound([each[:-1] for each in changes], orders, low_risk(orders)) >= -tolerance


def just_past(order, tolerance, flipped, step=1.0):
    """Changes of `step` on this share of the items, half of them gains, and then losses until the drop is too large."""
    changes = rng.choice([-step, 0, step], len(order), p=[flipped / 2, 1 - flipped, flipped / 2])
    for position in rng.permutation(np.flatnonzero(changes == 0)):
        if order.weights @ changes < -tolerance - 1e-9:
            return changes
        changes[position] = -step
    raise AssertionError("the drop is out of reach")


def simulated_false_passes():
    small, mmlu, six = plain_order(1319), order_of("mmlu", 0), [plain_order(1000)] * 6
    cases = {
        "Only losses": ([small], 0, 1.0),
        "5% of answers flipped": ([small], 0.05, 1.0),
        "30% flipped": ([small], 0.3, 1.0),
        "Fractions: half change by 0.2": ([small], 0.5, 0.2),
        "MMLU's weights, 5% flipped": ([mmlu], 0.05, 1.0),
        "The mean of six, 5% flipped": (six, 0.05, 1.0),
    }
    for name, (orders, flipped, step) in cases.items():
        rates = []
        for tolerance in (0.01, 0.02):
            changes = [just_past(order, tolerance, flipped, step) for order in orders]
            rates.append(np.mean([ever_passes(changes, orders, tolerance) for _ in range(TRIALS)]))
        yield [name, *(f"{100 * rate:.1f}" for rate in rates)]


def real_false_passes():
    for name in ("arc_v1_mixtral", "swebench_verified", "gsm8k_chat", "mmlu_pro"):
        runs = matrix(name).fillna(0).to_numpy(float)
        means, order, cells = runs.mean(axis=1), plain_order(runs.shape[1]), []
        for tolerance in (0.01, 0.02):
            drops = ((means[a] - means[b] - tolerance, a, b) for a, b in permutations(range(len(runs)), 2))
            pairs = [(a, b) for excess, a, b in drops if 1e-9 < excess <= JUST_PAST]
            drawn = (pairs[at] for at in rng.integers(len(pairs), size=TRIALS))
            rate = np.mean([ever_passes([runs[b] - runs[a]], [order], tolerance) for a, b in drawn])
            cells.append(f"{100 * rate:.1f} ({len(pairs):,})")
        yield [f"Real pairs of `{name}`", *cells]


def verdict(baseline, candidate, order, tolerance):
    """Return the outcome, the items that it took, and how many were advised at the first look."""
    order, baseline, candidate = shuffled(order, baseline, candidate)
    advised = None
    for count in looks(order):
        pair = Paired(baseline[:count], candidate[:count], order)
        value, low, high = paired_interval([pair])
        if (outcome := outcome_of(low, high, tolerance)) != "undecided":
            return outcome, count, advised or count
        advised = advised or counts_to_settle([pair], value, tolerance)[0]
    raise AssertionError("whole runs are always decided")


def speeds():
    order = plain_order(SIZE)
    copies = {f"{share:.0%} of answers flipped": (share, share) for share in (0, 0.02, 0.05, 0.1)}
    for name, (lost, gained) in (copies | {"5 points worse": (0.125, 0.025), "20 points worse": (0.4, 0)}).items():
        cells = []
        for tolerance in (0.01, 0.02):
            results = []
            for _ in range(TRIALS // 5):
                baseline = (rng.random(SIZE) < 0.5).astype(float)
                is_flipped = rng.random(SIZE) < np.where(baseline, lost, gained)
                results.append(verdict(baseline, np.where(is_flipped, 1 - baseline, baseline), order, tolerance))
            _, counts, advised = zip(*results, strict=True)
            cells += [f"{np.quantile(each, 0.5, method='higher'):,}" for each in (counts, advised)]
        yield [name, *cells]


def main():
    print(
        markdown.table(["Pairs", "1 point", "2 points"], [*simulated_false_passes(), *real_false_passes()]), flush=True
    )
    print(markdown.table(["Candidate", "1 point", "Advised", "2 points", "Advised"], speeds()))


if __name__ == "__main__":
    main()
