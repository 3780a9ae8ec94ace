"""One run against a baseline, with all that bears on the difference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from estimator.benchmarks import get_benchmark
from estimator.decisions.likelihood import LikelihoodChange, likelihood_change, prompts_differ
from estimator.decisions.pairing import deeper_pair, exact_pair, is_overfit, paired_difference, takes_over, with_flips
from estimator.deeper.verdict import Paired
from estimator.errors import InputError
from estimator.messages import IN_LIBRARY, Message, Option, OptionNames
from estimator.notices import Notice, excerpt
from estimator.runs.scorecard import Scorecard
from estimator.scoring.differences import Difference
from estimator.scoring.estimates import AVERAGE, Estimate, Interval, mean_of

# A baseline below this is shown as 0.0.
MIN_SCORE_FOR_RECOVERY = 0.0005
# Between whole logs, even one answer is a clear change.
MIN_NOTABLE_CHANGE = 0.01


@dataclass(frozen=True, eq=False)
class Comparison:
    """A candidate minus its baseline: paired differences in accuracy and, where both runs have them, in log-likelihood.

    Attributes:
        baseline, candidate: The two runs' scorecards.
        only: The benchmarks to compare; by default all of the baseline's.
        flexible: Whether GSM8K is compared by its flexible score.
        on: What a gate judges: "each" benchmark, or their "average".
    """

    baseline: Scorecard
    candidate: Scorecard
    only: Iterable[str] | None = None
    flexible: bool = False
    on: Literal["each", "average"] = "each"

    def __post_init__(self) -> None:
        if self.on not in ("each", AVERAGE):
            raise InputError(f"A gate cannot judge on {excerpt(self.on)}. Choose each or average.")

    @cached_property
    def wanted(self) -> list[str]:
        """The benchmarks to judge: those of `only`, or all that the baseline has."""
        suite = self.baseline.suite
        chosen = {get_benchmark(name, [suite]).key for name in self.only} if self.only else self.baseline.estimates
        return [key for key in suite.benchmarks if key in chosen]

    @cached_property
    def titles(self) -> dict[str, str]:
        """Each benchmark's title, which says so if the flexible score is judged."""
        titles = self.candidate.titles | self.baseline.titles
        return titles | {key: f"{titles[key]} (flexible)" for key in self.baseline.flexible if self.flexible}

    def _estimates(self, card: Scorecard) -> dict[str, Estimate]:
        estimates = {key: card.estimates[key] for key in self.shared}
        aside = [key for key in estimates if self.flexible and estimates[key].definition.aside_filter]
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
    def sides(self) -> tuple[dict[str, Estimate], dict[str, Estimate]]:
        """The baseline's and the candidate's estimates on the shared benchmarks."""
        return self._estimates(self.baseline), self._estimates(self.candidate)

    @cached_property
    def _pairs(self) -> dict[str, Paired]:
        """Both runs' deeper answers, on the benchmarks where they share random items."""
        one, other, pairs = self.baseline.run, self.candidate.run, {}
        for key in self.shared:
            where = f"{self.baseline.titles[key]}: {one.name} and {other.name}"
            if pair := deeper_pair(one.benchmarks[key], other.benchmarks[key], self.flexible, where):
                pairs[key] = pair
            elif not self.baseline.suite.benchmarks[key].items:
                raise InputError(f"{where} follow the orders of different seeds. Run both with the same seed.")
        return pairs

    @cached_property
    def _deciding_pairs(self) -> dict[str, Paired]:
        """The pairs that a difference rests on, in place of the tiny items."""
        first, second = self.sides
        pairs = {key: self._pairs.get(key) or exact_pair(first[key], second[key]) for key in self.shared}
        return {key: pair for key, pair in pairs.items() if pair and takes_over(pair, first[key], second[key])}

    def _difference(self, key: str, tests: int = 1) -> Difference:
        """Return the difference on a benchmark or in the mean of the shared ones, widened for the number of tests."""
        first, second = (side if key == AVERAGE else {key: side[key]} for side in self.sides)
        change = paired_difference(first, second, self._deciding_pairs, self.baseline.suite, tests)
        if key == AVERAGE:
            return change
        return with_flips(change, first[key], second[key], None if change.evidence == "tiny" else self._pairs.get(key))

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """The paired difference on each shared benchmark, from its deeper items if both runs have any.

        "average" comes last, if the benchmarks are a whole suite or their average is judged.
        """
        has_average = len(self.shared) > 1 and (self.on == AVERAGE or len(self.shared) == len(self.baseline.suite))
        return {key: self._difference(key) for key in [*self.shared, *[AVERAGE] * has_average]}

    def intervals(self, key: str) -> tuple[Interval, Interval]:
        """Return the baseline's and the candidate's estimate on a benchmark, or their "average".

        They rest on the same kind of evidence as their difference.
        """
        keys = self.shared if key == AVERAGE else [key]
        deeper_keys = {*self._deciding_pairs, *(name for name in keys if is_overfit(self.sides[1][name]))}
        sides = ({k: (k in deeper_keys and side[k].deep) or side[k] for k in keys} for side in self.sides)
        first, second = (mean_of(side, self.baseline.suite) if key == AVERAGE else side[key] for side in sides)
        return first, second

    def recovery(self, key: str) -> float | None:
        """Return the candidate's score as a percentage of the baseline's, or None if the baseline's is 0."""
        baseline = self.intervals(key)[0].value
        return 100 * max(1 + self.differences[key].value / baseline, 0) if baseline > MIN_SCORE_FOR_RECOVERY else None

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
        checksums = {key: {card.run.benchmarks[key].prompt_checksum for card in (one, other)} for key in self.shared}
        if asked_otherwise := [titles[key] for key in self.shared if len(checksums[key] - {None}) > 1]:
            message = (
                f"{', '.join(asked_otherwise)}: the runs were asked with other prompts or generation settings, so the "
                "difference is not the models' alone."
            )
            notes.append(Notice("prompts", message))
        with_deeper = [key for key in self.shared if any(side[key].deep for side in self.sides)]
        if unpaired := [titles[key] for key in with_deeper if key not in self._pairs | self._deciding_pairs]:
            message = (
                f"On {', '.join(unpaired)}, the runs share no deeper items, so those of one cannot be paired. Run both "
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
        return {
            "b": self.candidate.run.model,
            "label": self.candidate.run.name,
            "differences": {
                key: entry.to_dict()
                | {"recovery": self.recovery(key), "likelihood": changes.get(key), "replies": replies.get(key)}
                for key, entry in self.differences.items()
            },
            "warnings": [note.to_dict(option_names) for note in self.notes],
        }


def not_compared(comparison: Comparison, keys: Sequence[str]) -> str:
    """Return sentences that say why these benchmarks cannot be compared."""
    cards = baseline, candidate = comparison.baseline, comparison.candidate
    titles, sentences = candidate.titles | baseline.titles, []
    if baseline.suite.key != candidate.suite.key:
        sentences.append(
            f"{baseline.run.name} is a run of the {baseline.suite.key} suite, and {candidate.run.name} of the "
            f"{candidate.suite.key} suite."
        )
    if in_both := [titles[key] for key in keys if all(key in card.estimates for card in cards)]:
        sentences.append(f"Both have {', '.join(in_both)}, but not under the same metric, size and calibration.")
    for card in cards:
        causes = {key: f" (left out: {cause.code})" for key, cause in card.run.left_out.items()}
        lacking = [key for key in keys if key in card.suite.benchmarks and key not in card.estimates]
        if lacking:
            sentences.append(
                f"{card.run.name} lacks {', '.join(titles[key] + causes.get(key, '') for key in lacking)}."
            )
    return " ".join(sentences)
