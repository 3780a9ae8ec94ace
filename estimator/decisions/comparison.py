"""One run against a baseline, with all that bears on the difference."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, Literal

from estimator.benchmarks import Task, get_benchmark
from estimator.benchmarks.task import FLEXIBLE
from estimator.decisions.changed_items import ChangedItem, changed_items
from estimator.decisions.conditions import setup_changes, with_own_long_replies
from estimator.decisions.floor import Lead
from estimator.decisions.likelihood import LikelihoodChange, likelihood_change, prompts_differ
from estimator.decisions.pairing import Pairing
from estimator.decisions.shared_items import count_apart, on_shared_items
from estimator.errors import InputError
from estimator.messages import IN_LIBRARY, Message, Option, OptionNames
from estimator.notices import Notice, excerpt, first_few, one_line
from estimator.runs import Run
from estimator.runs.concealing import has_text_ids
from estimator.runs.identical import have_same_weights
from estimator.runs.scorecard import Scorecard
from estimator.scoring.differences import TINY_PASS_TESTS, Difference
from estimator.scoring.estimates import AVERAGE, Estimate

# A baseline below this is shown as 0.0.
MIN_SCORE_FOR_RECOVERY = 0.0005
# Between whole logs, even one answer is a clear change.
MIN_NOTABLE_CHANGE = 0.01
# How often an equal model may be called a regression on one task. Over all tasks, it is at most twice that.
REGRESSION_RISK = 0.025


@dataclass(frozen=True, eq=False)
class Comparison:
    """A candidate minus its baseline: paired differences in accuracy and, where both runs have them, in log-likelihood.

    Attributes:
        baseline, candidate: The two runs' scorecards.
        only: The tasks to compare; by default all of the baseline's.
        flexible: Whether a task that has a flexible score is compared by that.
        on: What a gate judges: "each" task, or their "average".
        not_averaged: Tasks that a gate has set aside, and so left out of the average that it judges.
        unshared: By task, the notes on ids that only one of the runs had. Both scorecards are then of the shared list.
        whole_candidate: In that case, the candidate's scorecard on its own ids.
    """

    baseline: Scorecard
    candidate: Scorecard
    only: Iterable[str] | None = None
    flexible: bool = False
    on: Literal["each", "average"] = "each"
    not_averaged: tuple[str, ...] = ()
    unshared: Mapping[str, Sequence[Notice]] = field(default_factory=dict)
    whole_candidate: Scorecard | None = None

    def __post_init__(self) -> None:
        if self.on not in ("each", AVERAGE):
            raise InputError(f"A gate cannot judge on {excerpt(self.on)}. Choose each or average.")
        one, other = self.baseline.run, with_own_long_replies(self.baseline.run, self.candidate.run)
        whole = Scorecard(other, self.candidate.calibration)
        for key in [key for key in one.benchmarks if key in other.benchmarks]:
            (one, notes), (other, other_notes) = on_shared_items([one, other], key, has_baseline=True)
            if notes or other_notes:
                object.__setattr__(self, "unshared", {**self.unshared, key: [*other_notes, *notes]})
                object.__setattr__(self, "whole_candidate", whole)
        for side, card, run in (("baseline", self.baseline, one), ("candidate", self.candidate, other)):
            if run is not card.run:
                object.__setattr__(self, side, Scorecard(run, card.calibration))

    @cached_property
    def wanted(self) -> list[str]:
        """The tasks to judge: those of `only`, or all that the baseline has."""
        card = self.baseline
        known = [key for key in card.titles if key != AVERAGE]
        named = {task.full_task: key for key, task in card.run.tasks.items()} | dict(zip(known, known, strict=True))
        parts = [part for task in card.run.tasks.values() if task.is_question_file for part in task.parts]
        chosen = {named.get(name) or get_benchmark(name, [card.suite], known + parts).key for name in self.only or ()}
        return [key for key in known if key in (chosen or card.estimates)]

    @property
    def suites_differ(self) -> bool:
        one, other = self.baseline.suite, self.candidate.suite
        return bool(one.benchmarks and other.benchmarks) and one.key != other.key

    @cached_property
    def titles(self) -> dict[str, str]:
        """Each benchmark's title, which says so if the flexible score is judged."""
        titles = self.candidate.titles | self.baseline.titles
        return titles | {key: f"{titles[key]} (flexible)" for key in self.baseline.flexible if self.flexible}

    def _estimates(self, card: Scorecard) -> dict[str, Estimate]:
        estimates = {key: card.estimates[key] for key in self.shared}
        cards = (self.baseline, self.candidate) if self.flexible else ()
        aside = [key for key in estimates if any(each.estimates[key].definition.aside_filter for each in cards)]
        if lacking := [card.titles[key] for key in aside if key not in card.flexible]:
            raise InputError(f"{card.run.name} has no flexible score for {', '.join(lacking)}. Give its whole log.")
        return estimates | {key: card.flexible[key] for key in aside}

    @cached_property
    def shared(self) -> list[str]:
        """The wanted benchmarks that both runs have, under the same metric and calibration."""
        one, other = self.baseline.estimates, self.candidate.estimates
        return [
            key for key in self.wanted if key in one and key in other and one[key].definition == other[key].definition
        ]

    @cached_property
    def pairing(self) -> Pairing:
        """Both runs' estimates on the shared tasks."""
        one, other = self.baseline, self.candidate
        return Pairing(self._estimates(one), self._estimates(other), one.suite, f"{one.run.name} and {other.run.name}")

    @cached_property
    def averaged(self) -> list[str]:
        """The tasks that "average" is the mean of: all if that is judged, and otherwise a whole suite or none."""
        keys = [key for key in self.shared if key not in self.not_averaged]
        if self.on != AVERAGE:
            keys = list(self.baseline.suite.tasks) * self.baseline.run.has_whole_suite
        return keys if len(keys) > 1 and set(keys) <= set(self.shared) else []

    def tasks_of(self, key: str) -> list[str]:
        """Return the tasks that one of `differences` is about."""
        return self.averaged if key == AVERAGE else [key]

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """The paired difference on each shared task, and last that of "average" if there is one."""
        differences = {key: self.pairing.difference(key) for key in self.shared}
        return differences | ({AVERAGE: self.pairing.mean_difference(self.averaged)} if self.averaged else {})

    @cached_property
    def leads(self) -> dict[str, Lead]:
        """For each shared task, the baseline's score beside what guessing gets."""
        return {key: Lead.of(self.pairing.baseline[key], self.pairing.candidate[key]) for key in self.shared}

    @cached_property
    def obstacles(self) -> dict[str, tuple[str, ...]]:
        """By task, the warning codes that keep it from passing. Only `only` can set a broken task aside."""
        obstacles = {}
        for key in self.wanted if self.only else self.baseline.titles:
            if key in self.shared:
                one, other = self.pairing.baseline[key], self.pairing.candidate[key]
                codes = [*one.broken, *other.broken]
                # Under different metrics, the difference is not the models'.
                codes += [code for code in ("mc1", "metric") if (code in one.codes) != (code in other.codes)]
                codes += ["overfit"] * (
                    "overfit" in one.codes + other.codes and self.differences[key].evidence == "tiny"
                )
            else:
                codes = [code for card in (self.baseline, self.candidate) for code in card.broken.get(key, ())]
            if codes:
                obstacles[key] = tuple(dict.fromkeys(codes))
        return obstacles

    @cached_property
    def lows_at_pass_risk(self) -> dict[str, float]:
        """Each difference's lower bound at the risk that a pass may take, which is smaller on the tiny items."""
        lows = {key: change.low for key, change in self.differences.items()}
        for key, change in self.differences.items():
            if change.evidence in ("tiny", "mixed"):
                lows[key] = self.pairing.mean_difference(self.tasks_of(key), TINY_PASS_TESTS).low
        return lows

    def passing_low(self, key: str) -> float:
        """Return the bound that a pass rests on, less the gain that a small outage may have given."""
        return self.lows_at_pass_risk[key] - self.pairing.odd_gain(self.tasks_of(key))

    @cached_property
    def regressions(self) -> list[str]:
        """The keys of the clear drops. On deeper items, more answers must be lost than gained beyond chance too."""
        risk = min(REGRESSION_RISK, 2 * REGRESSION_RISK / max(len(self.differences), 1))
        drops = (key for key, change in self.differences.items() if change.verdict == "worse")
        return [key for key in drops if self.pairing.is_loss_beyond_chance(self.tasks_of(key), risk)]

    @cached_property
    def subtasks(self) -> dict[str, "Comparison"]:
        """For each shared group, the comparison of its subtasks. They are shown, and not judged."""
        cards, comparisons = (self.baseline, self.candidate), {}
        for key in (key for key in self.shared if key in self.baseline.subtasks):
            runs = (Run(card.run.model, card.run.benchmarks[key].subtasks, label=card.run.label) for card in cards)
            comparisons[key] = Comparison(*map(Scorecard, runs))  # type: ignore[arg-type]
        return comparisons

    def lacks_ids(self, key: str) -> bool:
        """Return whether the candidate lacks some of the baseline's ids of a task."""
        return any(note.code == "missing_ids" for note in self.unshared.get(key, ()))

    def scores(self, key: str) -> tuple[float, float]:
        """Return the baseline's and the candidate's score on a task or their "average", by the shared items."""
        before, after = zip(*map(self.pairing.scores, self.tasks_of(key)), strict=True)
        return fmean(before), fmean(after)

    def recovery(self, key: str) -> float | None:
        """Return the candidate's score as a percentage of the baseline's, or None if the baseline's is 0."""
        before, after = self.scores(key)
        return 100 * after / before if before > MIN_SCORE_FOR_RECOVERY else None

    def lost(self, key: str) -> list[ChangedItem]:
        """Return the items of a task on which the candidate scores lower. They have texts if replies were kept."""
        return list(changed_items(self.pairing, key, True, self.flexible))

    def gained(self, key: str) -> list[ChangedItem]:
        """Return the items of a task on which the candidate scores higher, as `lost` does."""
        return list(changed_items(self.pairing, key, False, self.flexible))

    @cached_property
    def likelihoods(self) -> dict[str, LikelihoodChange]:
        """The change in log-likelihood, for the benchmarks where both runs have them for the same prompts."""
        one, other = self.baseline.run.benchmarks, self.candidate.run.benchmarks
        return {key: change for key in self.shared if (change := likelihood_change(one[key], other[key]))}

    @cached_property
    def identical_replies(self) -> dict[str, tuple[int, int]]:
        """For each generated benchmark, how many replies equal the baseline's to the letter, and out of how many.

        It needs both runs' logs.
        """
        counts = {}
        for key in self.shared:
            one, other = (card.run.benchmarks[key].reply_marks for card in (self.baseline, self.candidate))
            if both := one.keys() & other.keys():
                counts[key] = sum(one[at] == other[at] for at in both), len(both)
        return counts

    @cached_property
    def caveats(self) -> list[Notice]:
        """The notes that change what a verdict means, and so are a part of it."""
        one, other, tasks_by_change = self.baseline.run, self.candidate.run, dict[str, list[str]]()
        for key in self.shared:
            if changes := setup_changes(one, other, key):
                tasks_by_change.setdefault(" and the ".join(changes), []).append(self.baseline.titles[key])
        caveats = [note for key in self.shared for note in self.unshared.get(key, ())]
        if listed := "; ".join(f"the {change}, on {', '.join(titles)}" for change, titles in tasks_by_change.items()):
            caveats.append(
                Notice("prompts", f"The difference is not the models' alone. The runs also differ in {listed}.")
            )
        is_marked = any("identical" in entry.codes for entry in self.candidate.estimates.values())
        if one.identity != other.identity and not is_marked and have_same_weights(one, other):
            message = (
                f"{one.name} and {other.name} have the very same log-likelihoods, so they are one model. If they "
                "should differ, a cache or a server kept the old one."
            )
            caveats.append(Notice("same_weights", message))
        return caveats

    @cached_property
    def notes(self) -> list[Notice]:
        """Warnings about the comparison itself."""
        one, other, titles = self.baseline, self.candidate, self.baseline.titles
        notes = []
        judged = self.wanted if self.only else dict.fromkeys([*one.estimates, *other.estimates])
        if lone := [key for key in judged if key not in self.shared]:
            start = "Not compared." if self.shared or self.only else "These runs have no benchmark in common."
            notes.append(Notice("not_compared", f"{start} {not_compared(self, lone)}"))
        if differing := [
            titles[key] for key in self.shared if prompts_differ(one.run.benchmarks[key], other.run.benchmarks[key])
        ]:
            message = f"The prompts differ on {', '.join(differing)}, so the log-likelihoods are not compared there."
            notes.append(Notice("prompts", message))
        notes += self.caveats
        tasks = (one.estimates[key].definition for key in self.shared)
        if self.flexible and not any(FLEXIBLE in (task.aside_filter, *task.filters) for task in tasks):
            message = Message(
                f"No task has the filter {FLEXIBLE}, so each keeps its own. Name another with ", Option("metric"), "."
            )
            notes.append(Notice("flexible", message))
        paired = [key for key, pair in self.pairing.pairs.items() if pair.random_count]
        with_deeper = [
            key for key in self.shared if key in one.deep | other.deep and self.differences[key].evidence == "tiny"
        ]
        if unpaired := [titles[key] for key in with_deeper if key not in paired]:
            message = (
                f"On {', '.join(unpaired)}, the runs share no random questions, so only the tiny set counts. Run both "
                "on the same list from `tinyboard items`."
            )
            notes.append(Notice("unpaired", message))
        for key in self.shared:
            if not self.flexible and key in one.flexible and key in other.flexible:
                aside = Comparison(one, other, [key], flexible=True).differences[key]
                is_notable = abs(aside.value) >= MIN_NOTABLE_CHANGE
                if is_notable and aside.verdict not in ("unclear", self.differences[key].verdict):
                    message = (
                        f"{titles[key]}'s flexible score is clearly {aside.verdict}, by {abs(100 * aside.value):.1f} "
                        "points, which the strict one does not show. To judge by it, use "
                    )
                    notes.append(Notice("flexible", Message(message, Option("flexible"), ".")))
        return notes

    def to_dict(self, option_names: OptionNames = IN_LIBRARY) -> dict[str, Any]:
        changes = {key: change.to_dict() for key, change in self.likelihoods.items()}
        replies = {
            key: {"identical": identical, "items": items, "share": identical / items}
            for key, (identical, items) in self.identical_replies.items()
        }
        subtasks = {
            key: {name: each.differences[name].to_dict() for name in each.shared} for key, each in self.subtasks.items()
        }
        return {
            "b": self.candidate.run.model,
            "label": self.candidate.run.name,
            "file_size": self.candidate.run.file_size,
            "differences": {
                key: entry.to_dict()
                | {"recovery": self.recovery(key), "likelihood": changes.get(key), "replies": replies.get(key)}
                | {"subtasks": subtasks.get(key, {})}
                | dict(zip(("baseline", "candidate"), self.scores(key), strict=True))
                for key, entry in self.differences.items()
            },
            "regressions": self.regressions,
            "warnings": [note.to_dict(option_names) for note in self.notes],
        }


def _how_tasks_differ(one: Task, other: Task) -> str:
    """Say what keeps two tasks of one name apart."""
    facts = {
        "metric": [task.full_metric for task in (one, other)],
        "filter": [next(iter(task.filters), "none") for task in (one, other)],
        "size": [f"{task.whole_size:,}" for task in (one, other)],
    }
    if one.questions_digest != other.questions_digest and len({*facts["metric"]}) == 1:
        return "with the same questions, answers and categories"
    if count_apart(one, other):
        return "under the same ids: one counts from 0, and the other from 1"
    if one.listed_ids and other.listed_ids and set(one.listed_ids).isdisjoint(other.listed_ids):
        firsts = [task.listed_ids[0] for task in (one, other)]
        examples = "" if has_text_ids(firsts) else f": they start with {' and '.join(map(excerpt, firsts))}"
        return f"with any id in common{examples}"
    if bool(one.listed_ids) != bool(other.listed_ids) and len({*facts["metric"]}) == 1:
        return "on the same items: one has a list of its own, and the other not all of those"
    changes = [
        f"{name} ({one_line(first)}, then {one_line(second)})"
        for name, (first, second) in facts.items()
        if first != second
    ]
    detail = f": they differ in the {' and the '.join(changes)}" if changes else ""
    return f"under the same metric, size and calibration{detail}"


def not_compared(comparison: Comparison, keys: Sequence[str]) -> str:
    """Return sentences that say why these benchmarks cannot be compared."""
    cards = baseline, candidate = comparison.baseline, comparison.candidate
    titles, sentences = candidate.titles | baseline.titles, []
    if comparison.suites_differ:
        sentences.append(
            f"{baseline.run.name} is a run of the {baseline.suite.key} suite, and {candidate.run.name} of the "
            f"{candidate.suite.key} suite."
        )
    for key in (key for key in keys if all(key in card.estimates for card in cards)):
        how = _how_tasks_differ(*(card.estimates[key].definition for card in cards))
        sentences.append(f"Both have {titles[key]}, but not {how}.")
    for card in cards:
        causes = {key: f" (left out: {cause.code})" for key, cause in card.run.left_out.items()}
        lacking = [
            key
            for key in keys
            if key not in card.estimates and (key in card.titles or key not in baseline.suite.benchmarks)
        ]
        own = [card.titles[key] for key, each in card.estimates.items() if each.answers.evidence == "table"]
        named = f" Its table's tasks are {first_few(own, 5)}, by a column `task` or by its name." * bool(own)
        if lacking:
            sentences.append(
                f"{card.run.name} lacks {', '.join(titles[key] + causes.get(key, '') for key in lacking)}.{named}"
            )
    return " ".join(sentences)
