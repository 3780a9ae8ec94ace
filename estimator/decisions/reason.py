"""A gate's outcome in words."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from estimator.decisions.comparison import Comparison
from estimator.deeper.verdict import outcome_of
from estimator.scoring.differences import Difference
from estimator.scoring.estimates import AVERAGE

if TYPE_CHECKING:
    from estimator.decisions.gate import Gate


def _evidence_sentence(differences: Sequence[Difference]) -> str:
    """Say which evidence the differences behind an outcome rest on."""
    kinds, items = {entry.evidence for entry in differences}, sum(entry.items for entry in differences)
    if kinds == {"exact"}:
        return f"This is exact: both runs answered all {items:,} items."
    if kinds == {"tiny"}:
        return "This rests on the tiny items alone."
    partly = ", and on the tiny items alone where there are too few others" if kinds & {"tiny", "mixed"} else ""
    return f"This rests on the deeper items{partly}: {items:,} paired items in all."


def _undecided_reason(gate: "Gate", comparison: Comparison, keys: Sequence[str]) -> str:
    """Say what keeps these differences from passing, and what to do."""
    sentences = []
    if gate.supported is not None and gate.supported > gate.tolerance:
        sentences.append(f"These data support a tolerance of {math.ceil(1000 * gate.supported) / 10:g} points or more.")
    for key in keys:
        change, title = comparison.differences[key], comparison.titles[key]
        if key != AVERAGE and comparison.leads[key].is_nothing_to_lose(gate.tolerance):
            sentences.append(comparison.leads[key].explanation(gate.tolerance))
        elif outcome_of(comparison.passing_low(key), change.high, gate.tolerance) == "within":
            sentences.append(f"On {title}, the baseline cannot yet be told from guessing.")
        elif outcome_of(comparison.lows_at_pass_risk[key], change.high, gate.tolerance) == "within":
            sentences.append(
                f"On {title}, the candidate passes only by its gains where the baseline's reply is empty, cut off or "
                "garbled. Check the baseline's server and token limit, and run it again."
            )
        elif outcome_of(change.low, change.high, gate.tolerance) == "within":
            sentences.append(
                "A pass on the tiny items takes their 97.5% interval, since deeper items may get a look too."
            )
    if gate.more_items:
        sentences.append(f"About {gate.more_items:,} more items would settle it.")
        # The harness alone would draw other examples than `tinyboard run` did.
        is_by_run = any(answers.prompt_checksum for answers in comparison.candidate.run.benchmarks.values())
        by_harness = f"Run both models on the items of: {'; '.join(gate.commands)}"
        sentences.append("Ask them with `tinyboard run`." if is_by_run else by_harness)
    return " ".join(dict.fromkeys(sentences))


def reason_for(gate: "Gate", comparison: Comparison) -> str:
    def listed(keys: Iterable[str]) -> str:
        return ", ".join(comparison.titles[key] for key in keys)

    caveats = [note.message for note in comparison.caveats]
    if gate.outcome == "undecided" and gate.broken:
        faults = "; ".join(f"{comparison.titles[key]}: {', '.join(codes)}" for key, codes in gate.broken.items())
        verdict = f"Undecided: a broken run never passes ({faults}). Fix it as the warnings say, and run it again."
        return " ".join([verdict, *caveats])
    keys = [key for key in gate.counted if gate.benchmarks[key] == gate.outcome]
    if not keys:
        return " ".join(["Undecided: no task is left to judge.", *gate.set_aside.values(), *caveats])
    benchmarks = [key for key in keys if key != AVERAGE]
    concerned = f"on: {listed(benchmarks if gate.outcome == 'within' else keys)}"
    if keys == [AVERAGE] and comparison.on == AVERAGE:
        concerned = f"on the average of: {listed(comparison.averaged)}"
    verdict = {"within": "Within", "worse": "Worse than", "undecided": "Undecided at"}[gate.outcome]
    sentences = [
        f"{verdict} the tolerance of {100 * gate.tolerance:g} point{'s' * (gate.tolerance != 0.01)} {concerned}.",
        _evidence_sentence([comparison.differences[key] for key in benchmarks or keys]),
        *([f"Set aside: {listed(gate.set_aside)}.", *gate.set_aside.values()] if gate.set_aside else []),
        *caveats,
        _undecided_reason(gate, comparison, keys) if gate.outcome == "undecided" else "",
    ]
    return " ".join(filter(None, sentences))
