"""A gate's outcome in words."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from estimator.decisions.comparison import Comparison
from estimator.deeper.settling import MAX_REPEATS
from estimator.deeper.verdict import outcome_of
from estimator.scoring.estimates import AVERAGE

if TYPE_CHECKING:
    from estimator.decisions.gate import Gate


def _repeats_text(comparison: Comparison, keys: Sequence[str]) -> str:
    """Say how often each run answered an item of the sampled ones among these tasks."""
    sides, texts = (comparison.pairing.baseline, comparison.pairing.candidate), []
    tasks = [
        task for key in keys for task in comparison.tasks_of(key) if any(side[task].answers.sampled for side in sides)
    ]
    for side in sides:
        least, most = (extreme(side[task].answers.repeats for task in tasks) for extreme in (min, max))
        texts.append("once" if most == 1 else f"{most:g} times" if least == most else f"{least:g} to {most:g} times")
    return texts[0] if texts[0] == texts[1] else f"{texts[0]} by the baseline and {texts[1]} by the candidate"


def _evidence_sentence(comparison: Comparison, keys: Sequence[str]) -> str:
    """Say which evidence the differences behind an outcome rest on."""
    differences = [comparison.differences[key] for key in keys]
    kinds, items = {entry.evidence for entry in differences}, sum(entry.items for entry in differences)
    if kinds == {"exact"}:
        return f"This is exact: both runs answered all {items:,} items."
    if kinds == {"tiny"}:
        return "This rests on the tiny items alone."
    partly = ", and on the tiny items alone where there are too few others" if kinds & {"tiny", "mixed"} else ""
    if "part" in kinds:
        return f"This rests on {items:,} paired items{partly}. It holds for those, and not for the rest of a task."
    if "questions" in kinds:
        return f"This rests on {items:,} paired questions{partly}, taken as a sample of more like them."
    if "sampled" in kinds:
        sampled = f"{items:,} paired items, with the sampled ones answered {_repeats_text(comparison, keys)}"
        return f"This allows for sampling, and rests on {sampled}{partly}."
    return f"This rests on the deeper items{partly}: {items:,} paired items in all."


def _what_to_ask(gate: "Gate", comparison: Comparison) -> list[str]:
    """Say about how much more would settle an outcome, and how to ask for it."""
    # The harness alone would draw other examples than `tinyboard run` did.
    is_by_run = any(answers.prompt_checksum for answers in comparison.candidate.run.benchmarks.values())
    items, repeats = gate.more_items or 0, gate.more_repeats or 0
    if repeats > MAX_REPEATS:
        count = f"about {repeats:,}" if repeats < 100 * MAX_REPEATS else "many thousand"
        return [
            f"It would take {count} more repeats to settle it, which is beyond reason: accept a larger tolerance, or "
            "judge more questions."
        ]
    amounts = [
        f"{count:,} more {noun}{'s' * (count > 1)}" for count, noun in ((items, "item"), (repeats, "repeat")) if count
    ]
    sentences = [f"About {' and '.join(amounts)} would settle it."] if amounts else []
    if items and (files := [pair for pair in comparison.pairing.pairs.values() if pair.is_question_file]):
        unasked = sum(len(pair.order) - pair.extent.items for pair in files)
        if items > unasked:
            left = f"only {unasked:,} more" if unasked else "no more"
            return [
                *sentences,
                f"The file has {left}: add questions and make both runs anew, or accept a larger tolerance.",
            ]
        is_by_run = True
    if is_by_run:
        return sentences + ["Ask them with `tinyboard run`."] * bool(amounts)
    if repeats and any(comparison.pairing.baseline[key].definition.listed_ids for key in comparison.shared):
        sentences.append(
            "Add them as rows with a column `repeat`, or with Inspect's --epochs. More questions help as much."
        )
    elif repeats:
        sentences.append(
            "For a repeat, run both again with a new seed (for a server, --gen_kwargs seed=N), and give each model's "
            "folders as one."
        )
    return sentences + [f"Run both models on the items of: {'; '.join(gate.commands)}"] * bool(gate.commands)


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
    return " ".join(dict.fromkeys(sentences + _what_to_ask(gate, comparison)))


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
        _evidence_sentence(comparison, benchmarks or keys),
        *([f"Set aside: {listed(gate.set_aside)}.", *gate.set_aside.values()] if gate.set_aside else []),
        *caveats,
        _undecided_reason(gate, comparison, keys) if gate.outcome == "undecided" else "",
    ]
    return " ".join(filter(None, sentences))
