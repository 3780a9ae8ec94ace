"""A decision in words and tables, for the terminal, the page and reports alike."""

from collections.abc import Iterator, Sequence

from estimator import Comparison, Decision, Gate, Notice
from estimator.decisions.changed_items import ChangedItem
from estimator.decisions.reason import Reason
from estimator.notices import in_a_list, in_bytes
from estimator.scoring.estimates import AVERAGE
from leaderboard.common.display import SUBTASK, counted, interval_text, percent, signed, verdict
from leaderboard.reports.blocks import Block, Rows

FIGURES_NOTE = "Scores are in percent, on the questions that both runs answered."
_LIKELIHOOD_NOTE = (
    "This is not accuracy. It is the change in the right answer's log-likelihood, in nats per byte; its size is that "
    "change as a share of the baseline's loss. Under 1% is negligible, and typical of rounding weights to 8 bits."
)
_METHOD_NOTE = (
    "A change is paired, so part of the two runs' error cancels. It is clear when its interval leaves out zero. On "
    "random questions, the interval holds however often you look. Recovery is the candidate's score as a share of "
    "the baseline's."
)
_FIGURES = ["Baseline", "Candidate", "Change", "95% interval"]
# A longer title would push the verdict out of a terminal's table, so it follows the run's name.
_MAX_TASK_WIDTH = 10
_WORST_FIRST = ("worse", "undecided", "unclear", "within", "better")


def _figures(comparison: Comparison, key: str) -> list[str]:
    """Return both scores, the change and its interval. The change is that of the rounded scores, so the row adds up."""
    before, after = map(percent, comparison.scores(key))
    return [before, after, signed((float(after) - float(before)) / 100), interval_text(comparison.differences[key])]


def _flips(comparison: Comparison, key: str) -> list[str]:
    """Count the items lost and gained. An average has none, nor has a whole run of which only the score was kept."""
    change = comparison.differences[key]
    if key == AVERAGE or (change.evidence != "tiny" and key not in comparison.pairing.deeper):
        return ["", ""]
    sides = (change.lost, change.gained) if change.evidence == "tiny" else (change.lost_ids, change.gained_ids)
    return [f"{len(side):,}" for side in sides]


def _task_row(title: str, comparison: Comparison, key: str, outcome: str) -> list[str]:
    items = comparison.differences[key].items
    return [title, *_figures(comparison, key), f"{items:,}", *_flips(comparison, key), outcome]


def _outcome_on(comparison: Comparison, gate: Gate | None, key: str) -> str:
    if not gate:
        return verdict(comparison.differences[key])
    return "set aside" if key in gate.set_aside else gate.benchmarks[key] if key in gate.counted else ""


def task_rows(comparison: Comparison, gate: Gate | None) -> dict[str, list[str]]:
    """Return by key a row for each task and subtask, after the heading. With a tolerance, only the gate's verdict."""
    rows = {"": ["Task", *_FIGURES, "Questions", "Lost", "Gained", "Verdict"]}
    for key in comparison.differences:
        rows[key] = _task_row(comparison.titles[key], comparison, key, _outcome_on(comparison, gate, key))
        if parts := comparison.subtasks.get(key):
            for name in parts.shared:
                outcome = "" if gate else verdict(parts.differences[name])
                rows[f"{key}/{name}"] = _task_row(SUBTASK + parts.titles[name], parts, name, outcome)
    return rows


def _weakest_first(comparison: Comparison, gate: Gate | None) -> list[str]:
    """Return the keys of the differences, from the one that tells most against the candidate."""

    def rank(key: str) -> tuple[bool, int, bool, float]:
        change = comparison.differences[key]
        outcome = gate.benchmarks.get(key, "within") if gate else change.verdict
        figure = change.low if gate and outcome != "worse" else change.value
        return bool(gate and key not in gate.counted), _WORST_FIRST.index(outcome), key == AVERAGE, figure

    return sorted(comparison.differences, key=rank)


def candidate_rows(decision: Decision) -> Rows:
    """Return a row for each candidate, with its figures on the task where it is weakest."""
    titles = {each.titles[key] for each, _ in decision.candidates for key in each.differences}
    rows = [["Run", "Size", "Task", *_FIGURES, "Questions", "Verdict"]]
    for comparison, gate in decision.candidates:
        run, title, figures, outcome = comparison.candidate.run, "", [""] * (len(_FIGURES) + 1), "not compared"
        if comparison.differences:
            key = _weakest_first(comparison, gate)[0]
            title, change = comparison.titles[key] * (len(titles) > 1), comparison.differences[key]
            figures = [*_figures(comparison, key), f"{change.items:,}"]
            outcome = "broken" if comparison.obstacles else verdict(change)
        name, size = run.name, in_bytes(run.file_size) if run.file_size else ""
        if title and max(map(len, titles)) > _MAX_TASK_WIDTH:
            name, title = f"{name}, on {title}", ""
        rows.append([name, size, title, *figures, gate.outcome if gate else outcome])
    return rows


def candidates_note(decision: Decision) -> str:
    run, is_by_task = decision.baseline.run, len(decision.metrics) > 1 and decision.on != AVERAGE
    size = f" The baseline's size is {in_bytes(run.file_size)}." if run.file_size else ""
    return "Each row shows the task on which its run is weakest. " * is_by_task + FIGURES_NOTE + size


def notes_beside(comparison: Comparison) -> list[Notice]:
    """Return the comparison's notes, apart from those that its reason has."""
    return [note for note in comparison.notes if note not in comparison.caveats]


def distinct_notes(decision: Decision) -> list[Notice]:
    """Return the notes beside all candidates' comparisons, each once."""
    return list(dict.fromkeys(note for comparison, _ in decision.candidates for note in notes_beside(comparison)))


def _identical_replies(comparison: Comparison, key: str) -> str:
    if key not in comparison.identical_replies:
        return ""
    identical, items = comparison.identical_replies[key]
    return f"{identical} of {items} ({identical / items:.0%})"


def _further_rows(comparison: Comparison) -> Rows:
    rows = [["Task", "Recovery", "Identical replies", "The change is", "On all of each run's questions"]]
    for key, change in comparison.differences.items():
        recovery, pairing = comparison.recovery(key), comparison.pairing
        own = [percent(side[key].value) for side in (pairing.baseline, pairing.candidate) if key in side]
        rows.append(
            [
                comparison.titles[key],
                "-" if recovery is None else f"{recovery:.1f}%",
                _identical_replies(comparison, key),
                "exact" if change.evidence == "exact" else "unclear" if change.verdict == "unclear" else "clear",
                " and ".join(own) if own != _figures(comparison, key)[:2] else "",
            ]
        )
    return rows


def _likelihood_rows(comparison: Comparison) -> Rows:
    rows = [["Task", "Likelihood", "95% interval", "Size", "Probability moved", "Changed", "Verdict"]]
    for key, change in comparison.likelihoods.items():
        rows.append(
            [
                comparison.baseline.titles[key],
                f"{change.value:+z.4f}",
                f"{change.low:+z.4f} to {change.high:+z.4f}",
                f"{abs(change.relative):.1%}, {change.size}",
                f"{change.moved:.1%}",
                f"{change.changed} of {change.items}",
                change.verdict,
            ]
        )
    return rows


def detail_blocks(comparison: Comparison) -> list[Block]:
    """Return the figures that a verdict does not rest on: recovery, each run's own score, and the likelihood."""
    blocks = [Block("table", _further_rows(comparison))] * bool(comparison.differences)
    if comparison.likelihoods:
        blocks.append(Block("table", _likelihood_rows(comparison)))
    for kind in ("worse", "better"):
        changes = comparison.likelihoods.items()
        keys = [key for key, x in changes if x.verdict == kind and x.size != "negligible"]
        if titles := [comparison.titles[key] for key in keys if comparison.differences[key].verdict == "unclear"]:
            words = f"On {in_a_list(titles)}, the answers changed for the {kind}; accuracy cannot tell at this size."
            blocks.append(Block("text", words))
    return blocks


def method_notes(decision: Decision) -> list[str]:
    """Say what was judged, and how."""
    # Candidates may share only part of a task with the baseline.
    each = [comparison.baseline.titles for comparison, _ in decision.candidates]
    titles = {key: " or ".join(dict.fromkeys(of_one[key] for of_one in each)) for key in decision.metrics}
    gates = [gate for _, gate in decision.candidates]
    judged = [
        f"{titles[key]} ({metric})"
        for key, metric in decision.metrics.items()
        if any(not gate or key not in gate.set_aside for gate in gates)
    ]
    terms = (
        f"Judged: {'the average of ' * (decision.on == AVERAGE and len(judged) > 1)}{', '.join(judged) or 'nothing'}."
    )
    if decision.outcome and decision.tests > 1:
        terms += (
            f" To fail a candidate, an interval is widened for {decision.tests} tests over "
            f"{counted(len(decision.candidates), 'candidate')} (Bonferroni)."
        )
    if decision.baseline.suite.benchmarks:
        terms += f" Calibration: {decision.baseline.suite.calibration_name}."
    has_likelihoods = any(comparison.likelihoods for comparison, _ in decision.candidates)
    return [*[_LIKELIHOOD_NOTE] * has_likelihoods, _METHOD_NOTE, terms]


def advice_blocks(reason: Reason, opening: str = "") -> list[Block]:
    text = " ".join(filter(None, [opening, reason.advice, reason.lead_in]))
    return [Block("text", text)] * bool(text) + [Block("code", "\n".join(reason.commands))] * bool(reason.commands)


def _several(decision: Decision, reasons: Sequence[Reason]) -> Iterator[Block]:
    yield Block("table", candidate_rows(decision))
    yield Block("text", candidates_note(decision))
    shared = [remark for remark in reasons[0].remarks if all(remark in reason.remarks for reason in reasons)]
    yield Block("text", " ".join(shared))
    for (comparison, _), reason in zip(decision.candidates, reasons, strict=True):
        has_figures = reason.basis and not comparison.obstacles
        opening = f"{comparison.candidate.run.name}:" if has_figures else reason.verdict
        remarks = [remark for remark in reason.remarks if remark not in shared]
        if remarks or reason.advice or not has_figures:
            yield from advice_blocks(reason, " ".join([opening, *remarks]))


def verdict_blocks(decision: Decision, details: bool, reasons: Sequence[Reason] | None = None) -> Iterator[Block]:
    """Yield the verdict, its one table and the advice. `reasons` replace the decision's, to fill in their commands."""
    reasons, is_alone = decision.reasons if reasons is None else reasons, len(decision.candidates) == 1
    yield Block("verdict", decision.verdict)
    if is_alone:
        (comparison, gate), (reason,) = decision.candidates[0], reasons
        if comparison.differences:
            yield Block("table", list(task_rows(comparison, gate).values()))
        notes = (FIGURES_NOTE * bool(comparison.differences), reason.basis, *reason.remarks)
        yield Block("text", " ".join(filter(None, notes)))
        yield from advice_blocks(reason)
    else:
        yield from _several(decision, reasons)
    for (comparison, gate), reason in zip(decision.candidates, reasons, strict=True) if details else ():
        if not is_alone:
            yield Block("subheading", comparison.candidate.run.title)
            yield Block("text", f"{reason.verdict} {reason.basis}".strip())
            yield from [Block("table", list(task_rows(comparison, gate).values()))] * bool(comparison.differences)
        yield from detail_blocks(comparison)
    yield from (Block("text", note) for note in method_notes(decision) if details)


def lost_or_gained(comparison: Comparison, gate: Gate | None, lost: bool = True) -> list[ChangedItem]:
    """Return the items that a candidate lost, or gained, beginning with the task where it is weakest."""
    keys = (key for key in _weakest_first(comparison, gate) if key != AVERAGE)
    return [item for key in keys for item in (comparison.lost(key) if lost else comparison.gained(key))]


def item_rows(item: ChangedItem, comparison: Comparison) -> Rows:
    """Return an item's texts, each with its label. The first names the item."""
    name = item.id if item.id.startswith(item.task) else f"{comparison.titles[item.task]}, {item.id}"
    rows = [["Id", name], ["Question", item.question], ["Answer", item.answer]]
    is_partial = not {item.baseline.score, item.candidate.score} <= {0, 1}
    for label, reply in (("Baseline", item.baseline), ("Candidate", item.candidate)):
        text = "(not kept)" if reply.text is None else reply.text.strip() or "(empty)"
        taken = f" [taken as: {reply.extracted}]" if reply.extracted else ""
        rows.append([label, f"[scores {percent(reply.score)}] " * is_partial + text + taken])
    return [row for row in rows if row[1]]


def lost_blocks(comparison: Comparison, gate: Gate | None, limit: int | None = None) -> list[Block]:
    """Return the questions that a candidate lost, with both replies, as far as the runs hold any text."""
    lost = lost_or_gained(comparison, gate)
    if not (shown := [item for item in lost if item.has_text][:limit]):
        return []
    count = counted(len(lost), "question")
    share = f"{len(shown):,} of the {count}" if len(shown) < len(lost) else f"The {count}"
    heading = Block("subheading", f"{share} that {comparison.candidate.run.name} lost")
    return [heading, *(Block("item", item_rows(item, comparison)) for item in shown)]
