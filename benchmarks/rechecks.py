"""How often asking stored items again refuses an unchanged model, and how often a changed one. All are simulated."""

import numpy as np

from estimator.rounds.model_run import Ask
from estimator.rounds.recheck import recheck
from estimator.rounds.stored_answers import StoredAnswer
from leaderboard.reports import markdown

TRIALS, GATE_TRIALS, ITEMS = 2000, 300, 100
# The share of replies that are drawn anew at each request, and the share of items that the new weights get wrong.
CASES = [(noise, 0) for noise in (0, 0.05, 0.2, 1)] + [(0, 0.05), (0, 0.1), (0, 0.2), (0.2, 0.2), (1, 0.3), (1, 0.9)]


def trial(noise, damage, rng, items=ITEMS, tolerance=None):
    """Return whether the model is refused, and how many items were asked again. Replies are one word long."""
    chances = rng.beta(1.6, 0.4, items)
    usual, is_damaged = rng.random(items) < chances, rng.random(items) < damage

    def answer(at, is_new):
        is_drawn, is_spoilt = rng.random() < noise, is_new and is_damaged[at]
        is_right = (rng.random() < chances[at] if is_drawn else usual[at]) and not is_spoilt
        wrong = "abcd"[rng.integers(4)] if is_drawn else "ab"[int(is_spoilt)]
        return StoredAnswer(Ask(f"task:{at}"), None, float(is_right), reply="right" if is_right else wrong, tokens=3)

    stored = [answer(at, False) for at in range(items)]
    tally = recheck(stored, lambda some: [answer(each.ask.doc_id, True) for each in some], True, tolerance)
    return bool(tally.change(is_final=True)), tally.asked


def main():
    rng, rows = np.random.default_rng(0), []
    for noise, damage in CASES:
        refused, asked = np.mean([trial(noise, damage, rng) for _ in range(TRIALS)], axis=0)
        rows.append([f"{100 * noise:g}", f"{100 * damage:g}", f"{100 * refused:.1f}", f"{asked:.0f}"])
    print(markdown.table(["Replies sampled, %", "Items spoilt, %", "Refused, %", "Items asked"], rows))
    for noise, damage in ((0, 0), (0.05, 0), (0, 0.025), (0, 0.05), (0.05, 0.05)):
        refused, asked = np.mean([trial(noise, damage, rng, 600, 0.02) for _ in range(GATE_TRIALS)], axis=0)
        print(f"A gate of 2 points, {noise:.0%} sampled, {damage:.1%} spoilt: {refused:.0%} refused, {asked:.0f} asked")


if __name__ == "__main__":
    main()
