"""A comparison's outcome in words: the verdict, what it rests on, and what to do next."""

import math
import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from estimator.benchmarks.task import task_key
from estimator.decisions.comparison import Comparison
from estimator.deeper.settling import MAX_REPEATS
from estimator.deeper.verdict import outcome_of
from estimator.notices import counted, in_a_list, questions_asked
from estimator.scoring.estimates import AVERAGE

if TYPE_CHECKING:
    from estimator.decisions.gate import Gate


class Reason(NamedTuple):
    """An outcome in its parts, which a surface may set apart. As a text, it has them all."""

    verdict: str = ""
    basis: str = ""
    remarks: tuple[str, ...] = ()
    advice: str = ""
    lead_in: str = ""
    """The sentence that introduces the commands, after the advice."""
    commands: tuple[str, ...] = ()
    is_for_run: bool = False
    """Whether the command is `tinyboard run`, with placeholders for what is private."""

    def __str__(self) -> str:
        sentences = [self.verdict, self.basis, *self.remarks, self.advice, self.lead_in]
        return " ".join(filter(None, [*sentences, "; ".join(self.commands)]))


def in_points(fraction: float) -> str:
    return f"{100 * fraction:g} point{'s' * (fraction != 0.01)}"


def _titles(comparison: Comparison, keys: Iterable[str]) -> str:
    return in_a_list(["the average" if key == AVERAGE else comparison.titles[key] for key in keys])


def _repeats_text(comparison: Comparison, tasks: Sequence[str]) -> str:
    """Say how often each run answered an item of the sampled ones among these tasks."""
    sides, texts = (comparison.pairing.baseline, comparison.pairing.candidate), []
    tasks = [task for task in tasks if any(side[task].answers.sampled for side in sides)]
    for side in sides:
        least, most = (extreme(side[task].answers.repeats for task in tasks) for extreme in (min, max))
        texts.append("once" if most == 1 else f"{most:g} times" if least == most else f"{least:g} to {most:g} times")
    return texts[0] if texts[0] == texts[1] else f"{texts[0]} by the baseline and {texts[1]} by the candidate"


def _basis(comparison: Comparison, keys: Sequence[str]) -> str:
    """Say which questions the differences behind an outcome rest on."""
    pairing, tasks = comparison.pairing, list(dict.fromkeys(task for key in keys for task in comparison.tasks_of(key)))
    kinds = {comparison.differences[key].evidence for key in tasks}
    items = sum(comparison.differences[key].items for key in tasks)
    size = sum(pairing.baseline[key].definition.whole_size for key in tasks)
    if kinds == {"exact"}:
        return f"The verdict is exact: both runs answered {questions_asked(items, items)}."
    if "part" in kinds:
        return (
            f"The verdict rests on {items:,} of {size:,} questions. It holds for those, and not for the rest of a task."
        )
    at_random = sum(pairing.pairs[key].random_count for key in tasks if key in pairing.deeper)
    is_listed = any(pairing.baseline[key].definition.listed_ids for key in tasks)
    start = f"The verdict rests on {questions_asked(items, size, None if is_listed else at_random)}"
    if "questions" in kinds:
        return f"{start}, as a sample of more like them."
    if "sampled" in kinds:
        return f"{start}. It allows for sampling, with each answered {_repeats_text(comparison, tasks)}."
    return f"{start}."


def chosen_tasks(comparison: Comparison) -> list[str]:
    """Return the judged tasks as `run --tasks` names them, unless they are all that the baseline has."""
    tasks = [comparison.pairing.baseline[key].definition for key in comparison.shared]
    is_all = len(tasks) == len(comparison.baseline.estimates)
    return [] if is_all else [task.key if task.count else task.full_task for task in tasks]


def _times_as_many(comparison: Comparison, more_repeats: int) -> int:
    """Return by what factor so many more repeats multiply the answers."""
    return math.ceil(1 + more_repeats / min(pair.extent.repeats for pair in comparison.pairing.pairs.values()))


def _advice(gate: "Gate", comparison: Comparison) -> Reason:
    """Say about how much more would settle an outcome, and how to ask for it."""
    # The harness alone would draw other examples than `tinyboard run` did.
    is_by_run = any(answers.prompt_checksum for answers in comparison.candidate.run.benchmarks.values())
    items, repeats = gate.more_items or 0, gate.more_repeats or 0
    if repeats > MAX_REPEATS:
        count = f"about {repeats:,}" if repeats < 100 * MAX_REPEATS else "many thousand"
        return Reason(
            advice=f"It would take {count} more repeats to settle it, which is beyond reason: accept a larger "
            "tolerance, or judge more questions."
        )
    amounts = [counted(count, noun) for count, noun in ((items, "more question"), (repeats, "more repeat")) if count]
    if not amounts:
        return Reason()
    advice = f"About {' and '.join(amounts)} would settle it."
    if items and (files := [pair for pair in comparison.pairing.pairs.values() if pair.is_question_file]):
        unasked, is_by_run = sum(len(pair.order) - pair.extent.items for pair in files), True
        if items > unasked:
            left = f"only {unasked:,} more" if unasked else "no more"
            remedy = "add questions and make both runs anew, or accept a larger tolerance"
            return Reason(advice=f"{advice} The file has {left}: {remedy}.")
    parts = {task_key(name) for task in comparison.candidate.run.tasks.values() for name in task.parts}
    if is_by_run and not parts.isdisjoint(comparison.wanted):
        remedy = "A run's own gate judges whole tasks, so run both again with a higher --items, and compare again."
        return Reason(advice=f"{advice} {remedy}")
    if is_by_run:
        flags = f"--tolerance {100 * gate.tolerance:g}" + " --on average" * (comparison.on == AVERAGE)
        flags += f" --tasks {shlex.join(tasks)}" if (tasks := chosen_tasks(comparison)) else ""
        command = f"tinyboard run --url URL --out CANDIDATE --baseline BASELINE --baseline-url BASELINE_URL {flags}"
        commands = (command + " --flexible" * comparison.flexible,)
        lead_in = "This asks both models until it is settled:"
        return Reason(advice=advice, lead_in=lead_in, commands=commands, is_for_run=True)
    if repeats and any(comparison.pairing.baseline[key].definition.listed_ids for key in comparison.shared):
        advice += (
            " Add them as rows with a column `repeat`, or with Inspect's --epochs. If the model always answers alike, "
            f"it takes about {_times_as_many(comparison, repeats)} times as many questions instead."
        )
    elif repeats:
        advice += (
            " For a repeat, run both again with a new seed (for a server, --gen_kwargs seed=N), and give each model's "
            "folders as one."
        )
    lead_in = "Run both models on the questions that this lists, and compare again:" * bool(gate.commands)
    return Reason(advice=advice, lead_in=lead_in, commands=gate.commands)


def _why_no_pass(gate: "Gate", comparison: Comparison, keys: Sequence[str]) -> list[str]:
    """Say what keeps these differences from passing."""
    sentences = []
    if gate.supported is not None and gate.supported > gate.tolerance:
        sentences.append(f"So far it would pass only at {math.ceil(1000 * gate.supported) / 10:g} points or more.")
    for key in keys:
        change, title = comparison.differences[key], comparison.titles[key]
        if key != AVERAGE and comparison.leads[key].is_nothing_to_lose(gate.tolerance):
            sentences.append(comparison.leads[key].explanation(gate.tolerance))
        elif outcome_of(comparison.passing_low(key), change.high, gate.tolerance) == "within":
            sentences.append(f"On {title}, the baseline cannot yet be told from guessing.")
        elif outcome_of(comparison.lows_at_pass_risk[key], change.high, gate.tolerance) == "within":
            sentences.append(
                f"On {title}, the interval clears the tolerance only through gains where the baseline's reply is "
                "empty, cut off or garbled, and those do not count. Check the baseline's server and token limit, and "
                "run it again."
            )
        elif outcome_of(change.low, change.high, gate.tolerance) == "within":
            sentences.append(
                "A pass on the tiny set takes its 97.5% interval, since random questions may get a look too."
            )
    return list(dict.fromkeys(sentences))


def _why_no_fail(gate: "Gate", comparison: Comparison) -> list[str]:
    """Explain a task that is undecided, though the interval beside it lies wholly past the tolerance."""
    changes = ((key, comparison.differences[key]) for key in gate.counted if key in comparison.differences)
    keys = [
        key
        for key, change in changes
        if gate.benchmarks[key] == "undecided" and outcome_of(change.low, change.high, gate.tolerance) == "worse"
    ]
    remark = (
        f"It stays undecided on {_titles(comparison, keys)}: among several intervals, a wider one is needed to fail."
    )
    return [remark] * bool(keys)


def _hidden_drops(gate: "Gate", comparison: Comparison) -> list[str]:
    """Name the tasks that are past the tolerance, where only their average is judged."""
    changes = ((key, comparison.differences[key]) for key in comparison.averaged if comparison.on == AVERAGE)
    keys = [key for key, change in changes if outcome_of(change.low, change.high, gate.tolerance) == "worse"]
    remark = f"It loses more than the tolerance on {_titles(comparison, keys)}, but only the average is judged."
    return [remark] * bool(keys and gate.outcome != "worse")


def reason_for(gate: "Gate", comparison: Comparison) -> Reason:
    baseline, candidate = comparison.baseline.run.title, comparison.candidate.run.title
    caveats = tuple(note.message for note in comparison.caveats)
    if gate.outcome == "undecided" and gate.broken:
        faults = "; ".join(f"{comparison.titles[key]}: {', '.join(codes)}" for key, codes in gate.broken.items())
        verdict = f"Undecided: {candidate} cannot be judged against {baseline}, since a run is broken ({faults})."
        return Reason(verdict, remarks=caveats, advice="Fix it as the warnings say, and run it again.")
    keys = [key for key in gate.counted if gate.benchmarks[key] == gate.outcome]
    if not keys:
        verdict = f"Undecided: no task is left to judge {candidate} against {baseline}."
        return Reason(verdict, remarks=(*gate.set_aside.values(), *caveats))
    tasks = [key for key in keys if key != AVERAGE]
    concerned = _titles(comparison, tasks if gate.outcome == "within" else keys)
    if keys == [AVERAGE] and comparison.on == AVERAGE:
        concerned = f"the average of {_titles(comparison, comparison.averaged)}"
    start = {
        "within": f"Within the tolerance: {candidate} loses at most",
        "worse": f"Worse than the tolerance: {candidate} loses more than",
        "undecided": f"Undecided: {candidate} may or may not lose more than",
    }[gate.outcome]
    is_undecided = gate.outcome == "undecided"
    return (_advice(gate, comparison) if is_undecided else Reason())._replace(
        verdict=f"{start} {in_points(gate.tolerance)} against {baseline} on {concerned}.",
        basis=_basis(comparison, tasks or keys),
        remarks=(
            *([f"Set aside: {_titles(comparison, gate.set_aside)}.", *gate.set_aside.values()] * bool(gate.set_aside)),
            *caveats,
            *(_why_no_pass(gate, comparison, keys) if is_undecided else ()),
            *_why_no_fail(gate, comparison),
            *_hidden_drops(gate, comparison),
        ),
    )


def finding_of(comparison: Comparison) -> Reason:
    """Say where a candidate differs from its baseline, when there is no tolerance to judge by."""
    baseline, candidate, changes = comparison.baseline.run.title, comparison.candidate.run.title, comparison.differences
    caveats = tuple(note.message for note in comparison.caveats)
    if not changes:
        return Reason(f"{candidate} and {baseline} have no task in common.")
    lower, higher = ([key for key in changes if changes[key].verdict == kind] for kind in ("worse", "better"))
    if lower or higher:
        first, keys = ("lower", lower) if lower else ("higher", higher)
        others = f", and higher on {_titles(comparison, higher)}" * bool(lower and higher)
        verdict = f"{candidate} scores {first} than {baseline} on {_titles(comparison, keys)}{others}."
    elif all(change.evidence == "exact" for change in changes.values()):
        verdict = f"{candidate} scores the same as {baseline}."
    else:
        verdict = f"There is no clear difference between {candidate} and {baseline}."
    if broken := comparison.obstacles:
        verdict += f" A run is broken on {_titles(comparison, broken)}, so the figures there are not the models'."
    return Reason(verdict, _basis(comparison, list(changes)), caveats)
