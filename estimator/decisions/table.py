"""Many runs at once: in order of training step, with the best and all that cannot be told from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from estimator.benchmarks import AnyCalibration
from estimator.decisions.comparison import Comparison, not_compared
from estimator.errors import InputError
from estimator.intervals import Interval
from estimator.messages import IN_LIBRARY, Message, Option, OptionNames
from estimator.runs import Run
from estimator.runs.scorecard import Scorecard
from estimator.scoring.differences import Difference
from estimator.scoring.estimates import mean_of

_BEHIND = ("value", "low", "high", "verdict", "evidence", "items")


@dataclass(frozen=True)
class TableRow:
    """One run among many."""

    card: Scorecard
    mean: Interval | None
    """Over the benchmarks that the runs are ranked by; None for a run that lacks one."""
    behind: Difference | None
    """That mean minus the top run's. The interval is widened for the number of runs that the top was picked from."""
    top: bool
    """Whether it has the highest mean of the runs that are not broken."""
    broken: tuple[str, ...]

    @property
    def best(self) -> bool:
        """Whether it is the top run, or cannot be told from it."""
        return not self.broken and (self.top or (self.behind is not None and self.behind.verdict != "worse"))

    def to_dict(self, option_names: OptionNames = IN_LIBRARY) -> dict[str, Any]:
        behind = self.behind and {name: getattr(self.behind, name) for name in _BEHIND}
        ranking = {
            "label": self.card.run.name,
            "best": self.best,
            "top": self.top,
            "broken": list(self.broken),
            "mean": self.mean and self.mean.to_dict(),
        }
        return (
            self.card.to_dict(option_names)
            | ranking
            | {"behind": behind, "calibration": self.card.suite.calibration_name}
        )


@dataclass(frozen=True)
class Table:
    """Runs in order of training step, with the best marked, as `tabulate` returns them."""

    rows: list[TableRow]
    ranked_by: list[str]
    """The benchmarks that most of the runs have, leaving broken runs aside."""

    @property
    def titles(self) -> dict[str, str]:
        """The titles of the benchmarks that any run has."""
        titles = {key: title for row in self.rows for key, title in row.card.titles.items()}
        return {key: title for key, title in titles.items() if any(key in row.card.estimates for row in self.rows)}

    @property
    def has_steps(self) -> bool:
        """Whether several of the runs have a training step."""
        return sum(row.card.run.step is not None for row in self.rows) > 1


def _ranked_by(cards: Sequence[Scorecard]) -> list[str]:
    """Return the benchmarks that most runs have, so that one incomplete run takes none out of everyone's ranking."""
    counts = Counter(key for card in cards for key in card.estimates)
    keys = [key for key in dict.fromkeys([*cards[0].titles, *counts]) if 2 * counts[key] > len(cards)]
    is_usable = keys and any(set(keys) <= set(card.estimates) for card in cards)
    return keys if is_usable else [counts.most_common(1)[0][0]]


def tabulate(runs: Sequence[Run], calibration: AnyCalibration | None = None) -> Table:
    """Order runs by training step, and mark a set of them that holds the truly best one 95% of the time.

    A run is marked unless its paired difference from the top run is clearly negative, after Bonferroni's correction for
    the number of runs. A broken run is never marked. Deeper items count wherever the runs have them.

    Args:
        runs: Runs of one suite.
        calibration: Parameters to use in place of the embedded ones.

    Returns:
        The table, with a row for each run.

    Examples:
        >>> runs = [read_data(scores, "gsm8k")[0] for scores in ([0] * 100, [1] * 99 + [0], [1] * 100)]
        >>> [row.best for row in tabulate(runs).rows]
        [False, True, True]
    """
    if len({run.suite.key for run in runs if run.suite.benchmarks}) > 1 or not runs:
        cause = "A table shows runs of one suite, and these are of several."
        raise InputError(Message(cause, " Choose one with ", Option("suite"), "."))
    cards = [Scorecard(run, calibration) for run in sorted(runs, key=lambda run: run.order)]
    keys, suite = _ranked_by([card for card in cards if not card.broken] or cards), cards[0].suite
    ranked = [card for card in cards if set(keys) <= set(card.estimates)]
    means = {card: mean_of({key: card.estimates[key] for key in keys}, suite) for card in ranked}
    contenders = [card for card in ranked if not card.broken]
    top = max(contenders, key=lambda card: means[card].value, default=None)
    # Any rival of the truly best run may come out on top by luck, so each counts as a test.
    tests = max(len(contenders) - 1, 1)

    def row(card: Scorecard) -> TableRow:
        behind = None
        if top and card is not top and card in means:
            comparison = Comparison(top, card, keys)
            if lacking := [key for key in keys if key not in comparison.shared]:
                raise InputError(f"{not_compared(comparison, lacking)} Give runs of the same tasks.")
            behind = comparison.pairing.mean_difference(keys, tests)
        fatal_codes = dict.fromkeys(code for codes in card.broken.values() for code in codes)
        return TableRow(card, means.get(card), behind, card is top, tuple(fatal_codes))

    return Table([row(card) for card in cards], keys)
