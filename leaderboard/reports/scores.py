"""A run's scores as a table, and the warnings of several runs."""

from collections.abc import Callable, Mapping, Sequence

from estimator import Estimate, Notice, Scorecard
from estimator.notices import first_few
from leaderboard.common.display import SUBTASK, bounds, interval_text, is_exact, percent, rests_on, titles_by_warning
from leaderboard.reports.blocks import Rows

MAX_NAMED_RUNS = 6


def _optional(score: float | None) -> str:
    return "" if score is None else percent(score)


def _row(title: str, result: Estimate) -> dict[str, str]:
    return {
        "Task": title,
        "Score": percent(result.value),
        "95% interval": interval_text(result),
        "Rests on": rests_on(result),
        "Tiny set alone": f"{percent(result.tiny.value)} ({bounds(result.tiny)})"
        if result.deep and result.tiny
        else "",
        "Plain mean": _optional(result.raw if result.tiny else None),
        "gp-IRT": _optional(result.gpirt),
    }


def score_rows(card: Scorecard, details: bool = False) -> Rows:
    """Return a row for each task. `details` adds the other estimators."""
    rows = []
    for key, score in card.scores.items():
        if not isinstance(score, Estimate):
            average = {"Task": card.titles[key], "Score": percent(score.value), "95% interval": interval_text(score)}
            rows += [average] * (len(card.suite) > 1)
            continue
        joint, answers = card.joint.get(key), score.answers
        known = {
            "Full score": "" if is_exact(score) else _optional(answers.true_score),
            "Harness": _optional(answers.harness_score),
            "Joint": f"{percent(joint.value)} ({bounds(joint)})" if joint else "",
        }
        rows.append(_row(card.titles[key], score) | known)
        if flexible := card.flexible.get(key):
            rows.append(_row(f"{SUBTASK}flexible, not ranked", flexible) | {"Rests on": ""})
        rows += [_row(SUBTASK + part.definition.title, part) for part in card.subtasks.get(key, {}).values()]
    heading = ["Task", "Score", "95% interval", "Full score", "Rests on"]
    heading += ["Tiny set alone", "Plain mean", "gp-IRT", "Harness", "Joint"] * details
    return [heading, *([row.get(name, "") for name in heading] for row in rows)]


def _concerned(titles_by_run: Mapping[int, str], cards: Sequence[Scorecard]) -> str:
    """Say which tasks of which runs a warning is about. Of a single run, just the tasks are named."""
    names: dict[str, list[str]] = {}
    for at, titles in titles_by_run.items():
        names.setdefault(titles, []).append(cards[at].run.name)
    places = []
    for titles, runs in names.items():
        every = "" if len(cards) == 1 or not titles else "both runs" if len(cards) == 2 else "all runs"
        who = every if len(runs) == len(cards) else first_few(runs, MAX_NAMED_RUNS, " and ")
        places.append(f"{titles} ({who})" if titles and who else titles or who)
    return first_few(places, MAX_NAMED_RUNS, "; ")


def warnings_of(
    cards: Sequence[Scorecard],
    estimates_of: Callable[[Scorecard], Mapping[str, Estimate]] = lambda card: card.estimates,
    names_files: bool = True,
) -> dict[Notice, str]:
    """Return each warning once, with the tasks and the runs that it concerns.

    Notes on the upload name its files, so what is made to be shared goes without them.
    """
    found: dict[Notice, dict[int, str]] = {}
    for at, card in enumerate(cards):
        left_out = [cause.leaving_out(card.titles[key]) for key, cause in card.run.left_out.items()]
        notes = dict.fromkeys(card.run.warnings if names_files else left_out, "")
        for warning, titles in (titles_by_warning(estimates_of(card)) | notes).items():
            found.setdefault(warning, {})[at] = titles
    return {warning: _concerned(titles_by_run, cards) for warning, titles_by_run in found.items()}
