"""The gate on a question file that is drawn from endless traffic: its errors, and how many questions it takes."""

import numpy as np

from estimator import Scorecard
from estimator.rounds.goals import FIRST_RANDOM_ITEMS, Tolerance, next_look
from tests.support.runs import own_run

SIZE, FILES, TOLERANCE, ACCURACY = 1_000, 400, 0.02, 0.8
# The shares of the traffic on which the candidate loses and gains an answer.
CANDIDATES = [(0, 0), (0.01, 0.01), (0.025, 0.025), (0.02, 0.06), (0.02, 0), (0.045, 0.025), (0.125, 0.025)]


def gated(before: np.ndarray, after: np.ndarray) -> tuple[str, int]:
    """Look as `tinyboard run` does, and return the outcome and the number of questions."""
    baseline, count = own_run("old", before), FIRST_RANDOM_ITEMS
    while True:
        decision = Tolerance(TOLERANCE).look(own_run("new", after[:count], size=SIZE), baseline, ["support"]).decision
        if decision.outcome != "undecided" or count == SIZE:
            return decision.outcome, count
        count = min(next_look(count), SIZE)


def main() -> None:
    rng, covered = np.random.default_rng(0), []
    print("| Lost, gained | Within | Worse | Undecided | Median questions |\n|---|--:|--:|--:|--:|")
    for lost, gained in CANDIDATES:
        results = []
        for draws in rng.random((FILES, SIZE)):
            before = draws < ACCURACY
            results.append(gated(before, (before & (draws >= lost)) | (draws >= 1 - gained)))
            score = Scorecard(own_run("old", before)).estimates["support"]
            covered.append(score.low <= ACCURACY <= score.high)
        outcomes, counts = zip(*results, strict=True)
        shares = " | ".join(f"{outcomes.count(each) / FILES:.1%}" for each in ("within", "worse", "undecided"))
        print(f"| {100 * lost:g}%, {100 * gained:g}% | {shares} | {np.median(counts):,.0f} |", flush=True)
    print(f"The baseline's interval holds its true score in {np.mean(covered):.1%} of {len(covered):,} files.")


if __name__ == "__main__":
    main()
