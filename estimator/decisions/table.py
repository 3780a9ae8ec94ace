"""Many runs at once: in order of training step, with the best and all that cannot be told from it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from estimator.benchmarks import AnyCalibration
from estimator.decisions.comparison import Comparison, not_compared
from estimator.decisions.shared_items import on_shared_items
from estimator.deeper.verdict import DIGITS
from estimator.errors import InputError
from estimator.intervals import Interval
from estimator.messages import IN_LIBRARY, Message, Option, OptionNames
from estimator.runs import Run
from estimator.runs.identical import have_same_weights
from estimator.runs.scorecard import Scorecard
from estimator.scoring.differences import Difference
from estimator.scoring.estimates import mean_of

_BEHIND = ("value", "low", "high", "verdict", "evidence", "items")
# Among many runs, each is compared with just this many: those that its answers lose to most surely.
MAX_RIVALS = 8


@dataclass(frozen=True)
class TableRow:
    """One run among many."""

    card: Scorecard
    mean: Interval | None
    """Over the benchmarks that the runs are ranked by; None for a run that lacks one, or has only part of it."""
    behind: Difference | None
    """That mean minus the `rival`'s. The interval is widened for the number of runs."""
    top: bool
    """Whether it has the highest mean of the best runs, or the same weights as the run that has."""
    broken: tuple[str, ...]
    rival: Scorecard | None = None
    """The top run or, if only another shows this one to be worse, that other."""

    @property
    def best(self) -> bool:
        """Whether it is not broken, and not clearly worse than any other run."""
        return not self.broken and (self.top or (self.behind is not None and self.behind.verdict != "worse"))

    def to_dict(self, option_names: OptionNames = IN_LIBRARY) -> dict[str, Any]:
        behind = None
        if self.behind and self.rival:
            behind = {name: getattr(self.behind, name) for name in _BEHIND} | {"rival": self.rival.run.name}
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
        rows = sorted(self.rows, key=lambda row: row.mean is not None)  # an unranked run may have only part of a task
        titles = {key: title for row in (*self.rows, *rows) for key, title in row.card.titles.items()}
        return {key: title for key, title in titles.items() if any(key in row.card.estimates for row in self.rows)}

    @property
    def has_steps(self) -> bool:
        """Whether several of the runs have a training step."""
        return sum(row.card.run.step is not None for row in self.rows) > 1


def _rankable_tasks(runs: Sequence[Run]) -> list[list[str]]:
    """Return each run's tasks, less those of which it has only part while another run has the task's own score."""
    whole = {key for run in runs for key, each in run.benchmarks.items() if not each.definition.portion}
    return [
        [key for key in run.tasks if key in run.benchmarks and not (key in whole and run.tasks[key].portion)]
        for run in runs
    ]


def _on_shared_items(runs: Sequence[Run], rankable: Sequence[list[str]]) -> list[Run]:
    """Return the runs with each task on one list of items, and with a warning where their own list was another."""
    runs = list(runs)
    for key in dict.fromkeys(key for keys in rankable for key in keys):
        having = [at for at, keys in enumerate(rankable) if key in keys]
        for at, (run, notes) in zip(having, on_shared_items([runs[at] for at in having], key, False), strict=True):
            runs[at] = replace(run, warnings=(*run.warnings, *notes)) if notes else run
    return runs


def _ranked_by(rankable: Mapping[Scorecard, list[str]]) -> list[str]:
    """Return the benchmarks that most runs have, so that one incomplete run takes none out of everyone's ranking."""
    cards = [card for card, keys in rankable.items() if keys]
    cards = [card for card in cards if not card.broken] or cards
    counts = Counter(key for card in cards for key in rankable[card])
    keys = [key for key in dict.fromkeys([*cards[0].titles, *counts]) if 2 * counts[key] > len(cards)]
    is_usable = keys and any(set(keys) <= set(rankable[card]) for card in cards)
    return keys if is_usable else [counts.most_common(1)[0][0]]


def _rank_key(card: Scorecard, keys: Sequence[str]) -> tuple[float, float]:
    """Return a key by which the best run is greatest. A listed item without a score is wrong, and loses a tie."""
    estimates = [card.estimates[key] for key in keys]
    shares = [each.deep.items / each.deep.size if each.deep and each.definition.listed_ids else 1 for each in estimates]
    return round(float(np.dot([each.value for each in estimates], shares)), DIGITS), sum(shares)


def _likeliest_rivals(cards: Sequence[Scorecard], keys: Sequence[str]) -> dict[Scorecard, list[Scorecard]]:
    """Return for each run the others, by how many standard errors they lead it on the answers that both have."""
    leads, variances = np.zeros((2, len(cards), len(cards)))
    for key in keys:
        columns = [card.estimates[key].answers.by_item() for card in cards]
        scores = np.full((len(cards), max(map(len, columns))), np.nan)
        for row, column in zip(scores, columns, strict=True):
            row[: len(column)] = column
        is_answered, scores = (~np.isnan(scores)).astype(float), np.nan_to_num(scores)
        counts, sums, squares = (
            np.maximum(is_answered @ is_answered.T, 1),
            scores @ is_answered.T,
            scores**2 @ is_answered.T,
        )
        leads += (sums.T - sums) / counts
        variances += (squares + squares.T - 2 * scores @ scores.T + 1) / counts**2
    ranks = np.argsort(-leads / np.sqrt(variances), axis=1, kind="stable").tolist()
    return {card: [cards[at] for at in row if cards[at] is not card] for card, row in zip(cards, ranks, strict=True)}


def tabulate(runs: Sequence[Run], calibration: AnyCalibration | None = None) -> Table:
    """Order runs by training step, and mark a set of them that holds the truly best one 95% of the time.

    A run is marked unless its paired difference from some other run is clearly negative, after Bonferroni's correction
    for the number of runs. A broken run is never marked. Deeper items count wherever the runs have them. Part
    of a task is not ranked beside the task's own score.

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
    runs = sorted(runs, key=lambda run: run.order)
    tasks = _rankable_tasks(runs)
    cards = [Scorecard(run, calibration) for run in _on_shared_items(runs, tasks)]
    rankable = dict(zip(cards, tasks, strict=True))
    keys, suite = _ranked_by(rankable), cards[0].suite
    ranked = [card for card in cards if set(keys) <= set(rankable[card])]
    means = {card: mean_of({key: card.estimates[key] for key in keys}, suite) for card in ranked}
    contenders = [card for card in ranked if not card.broken]
    # Any rival of the truly best run may beat it by luck, so each counts as a test.
    tests = max(len(contenders) - 1, 1)
    rivals = _likeliest_rivals(contenders, keys) if contenders else {}

    @cache
    def behind(card: Scorecard, rival: Scorecard) -> Difference:
        comparison = Comparison(rival, card, keys)
        if lacking := [key for key in keys if key not in comparison.shared]:
            raise InputError(f"{not_compared(comparison, lacking)} Give runs of the same tasks.")
        return comparison.pairing.mean_difference(keys, tests)

    def beaten_by(card: Scorecard, first: Scorecard | None = None) -> Scorecard | None:
        others = [*filter(None, [first]), *rivals.get(card, [])[:MAX_RIVALS]]
        return next((rival for rival in others if behind(card, rival).verdict == "worse"), None)

    by_mean = sorted(contenders, key=lambda card: _rank_key(card, keys), reverse=True)
    top = next((card for card in by_mean if not beaten_by(card)), next(iter(by_mean), None))

    def row(card: Scorecard) -> TableRow:
        fatal_codes = tuple(dict.fromkeys(code for codes in card.broken.values() for code in codes))
        if not top or card not in means:
            return TableRow(card, means.get(card), None, False, fatal_codes)
        if card is top or (not fatal_codes and means[card] == means[top] and have_same_weights(card.run, top.run)):
            return TableRow(card, means[card], None, True, fatal_codes)
        rival = beaten_by(card, top) or top
        return TableRow(card, means[card], behind(card, rival), False, fatal_codes, rival)

    return Table([row(card) for card in cards], keys)
