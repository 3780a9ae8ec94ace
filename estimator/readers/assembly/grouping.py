"""Decide which files make up which model's run."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from estimator.answers.answers import Answers
from estimator.benchmarks import Suite
from estimator.errors import InputError
from estimator.notices import Notice
from estimator.readers.assembly.parts import Part
from estimator.readers.assembly.seeds import with_seeds_pooled
from estimator.readers.files.limits import IncompleteError, UnansweredError
from estimator.readers.files.sources import Origin
from estimator.runs import Details, Run

Facts = dict[Any, Any]


def _facts(evaluation: list[Part]) -> Facts:
    """Return the facts that may not differ within a run. One that is absent is unknown, and agrees with any value."""
    results = evaluation[0].results
    if not results or "name" not in results.identity:
        return {"name": evaluation[0].evaluation}
    facts: Facts = {**results.identity, "seeds": results.seeds}
    for part in evaluation:
        if part.reading and isinstance(answers := part.outcome, Answers):
            if part.reading.generates:
                facts["generation"] = results.generation
            if "renamed_task" not in answers.departures:
                facts[part.task.key] = answers.shots, "edited_prompt" in answers.departures
            if "server" in results.settings:
                # A server can hold other weights under the same name, and another folder suggests that it does.
                facts[part.task.key, "folder"] = part.origin.folder
    return facts


def _depth(answers: Answers) -> int:
    return answers.reach - answers.tiny_count


def _is_undecidable(group: list[Part]) -> bool:
    """Return whether a benchmark repeats with other scores, while nothing says which is later or of which model."""
    seen: dict[tuple[Any, ...], bytes] = {}
    for part in group:
        if isinstance(answers := part.outcome, Answers):
            key = (part.task, part.time, answers.other_prompt, answers.full is None, _depth(answers))
            content = part.origin.path.name.encode() if part.is_from_table else answers.by_item().tobytes()
            if seen.setdefault(key, content) != content:
                return True
    return False


def _apart(group: list[Part]) -> list[list[Part]]:
    message = "Several files hold the same benchmark, so each is read as a run. Put each run in its own folder."
    by_file: dict[Origin, list[Part]] = {}
    for part in group:
        by_file.setdefault(part.origin, []).append(part)
    for apart in by_file.values():
        apart[0].warnings.append(Notice("separate", message))
        for part in apart:
            part.model, part.results = None if part.results else part.model, None
    return list(by_file.values())


def _asked(parts: list[Part]) -> dict[tuple[Any, ...], tuple[Part, Answers]]:
    """Return the latest answers to each set of questions. Deeper items, or another prompt, make another set."""
    usable = ((part, part.outcome) for part in parts if isinstance(part.outcome, Answers))
    return {(part.task, _depth(answers), answers.other_prompt): (part, answers) for part, answers in usable}


def _answers_differ(earlier: list[Part], later: list[Part]) -> bool:
    """Return whether the same questions got other replies or, where a server gave log-likelihoods, other scores."""
    before, after = _asked(earlier), _asked(later)
    for questions in before.keys() & after.keys():
        (part, one), (_, other) = before[questions], after[questions]
        if any(other.reply_marks.get(at, mark) != mark for at, mark in one.reply_marks.items()):
            return True
        is_served = part.results and "server" in part.results.settings
        if is_served and one.likelihoods and not np.array_equal(one.scores, other.scores, equal_nan=True):
            return True
    return False


def _repeats_apart(group: list[Part]) -> list[list[Part]]:
    """Split a group wherever all of it was run again with other answers: one name may stand for other weights."""
    by_time: dict[float, list[Part]] = {}
    for part in sorted(group, key=lambda part: part.time or 0):
        by_time.setdefault(part.time or 0, []).append(part)
    rounds: list[list[Part]] = []
    for evaluation in by_time.values():
        if not rounds or _answers_differ(rounds[-1], evaluation):
            rounds.append([])
        rounds[-1] += evaluation
    runs = rounds[:1]
    for later in rounds[1:]:
        if {part.task for part in later} == {part.task for part in runs[-1]}:
            runs.append(later)
        else:
            runs[-1] += later
    if len(runs) == 1:
        return [group]
    message = (
        "The same model name and settings were run again with other answers, so each run is kept, labelled by its time."
    )
    for run in runs:
        for part in run:
            part.warnings.append(Notice("separate", message))
    return runs


def _count_occurrences(parts: Sequence[Part]) -> None:
    """Keep a table or an Inspect log apart from an earlier one of the same model and task, unless it is its retry."""
    seen: dict[tuple[Any, ...], dict[object, int]] = {}
    for part in sorted(parts, key=lambda part: part.time or 0):
        if part.task.listed_ids and not part.results:
            earlier = seen.setdefault((part.evaluation, part.task.key), {})
            part.occurrence = earlier.setdefault(part.attempt_of or part, len(earlier))


def _groups(parts: Sequence[Part]) -> list[list[Part]]:
    _count_occurrences(parts)
    evaluations: dict[tuple[Any, ...], list[Part]] = {}
    for part in parts:
        evaluations.setdefault(part.evaluation, []).append(part)
    groups: list[list[Part]] = []
    by_name: dict[Any, list[tuple[Facts, list[Part]]]] = {}
    for evaluation in evaluations.values():
        facts = _facts(evaluation)
        namesakes = by_name.setdefault(facts["name"], [])
        for known, group in namesakes:
            if all(known.get(key, value) == value for key, value in facts.items()):
                known |= facts
                group += evaluation
                break
        else:
            namesakes.append((facts, evaluation))
            groups.append(evaluation)
    return [decided for group in groups for decided in (_apart if _is_undecidable(group) else _repeats_apart)(group)]


def _suites_of(group: list[Part], suites: Sequence[Suite]) -> list[Suite]:
    """Return the suites that some file fits alone, and for each other file the first that it fits."""
    fits: dict[tuple[Origin, str], list[tuple[bool, int]]] = {}
    for part in (part for part in group if part.task.count):
        holders = [at for at, suite in enumerate(suites) if suite.benchmarks.get(part.task.key) == part.task]
        file = (part.origin, part.task.key if part.is_from_table else "")
        fits.setdefault(file, []).extend((not part.was_asked_for, at) for at in holders)
    chosen: set[int] = set()
    for options in sorted(fits.values(), key=lambda options: (len({at for _, at in options}), min(options)[0])):
        if chosen.isdisjoint(at for _, at in options):
            chosen.add(min(options)[1])
    return [suites[at] for at in sorted(chosen)]


def _notes(usable: list[tuple[Part, Answers]], counted: dict[str, tuple[Part, Answers]]) -> list[Notice]:
    notes = list(dict.fromkeys(warning for part, _ in counted.values() for warning in part.warnings))
    for part, _ in usable:
        winner = counted[part.task.key][0]
        if winner is not part:
            reason = "the later run counts" if (winner.time or 0) > (part.time or 0) else "only one counts"
            message = f"{part.task.title} is there twice, and {reason}: {winner.origin}, not {part.origin}."
            notes.append(Notice("superseded", message))
    files = dict.fromkeys(str(part.origin) for part, _ in counted.values() if part.is_from_table and not part.model)
    if len(files) > 1:
        message = (
            f"Joined {', '.join(files)} into one run, since they lie together. If they are of different models, put "
            "each in its own folder."
        )
        notes.append(Notice("joined", message))
    return notes


def _precedence(part: Part, answers: Answers) -> tuple[Any, ...]:
    """Return a key by which, of several answers to one task, the greatest counts."""
    return not part.task.portion, part.time or 0, not answers.other_prompt, answers.full is not None, _depth(answers)


def _run(group: list[Part], suite: Suite | None, passed_over: list[InputError]) -> Run | None:
    usable = [(part, part.outcome) for part in group if isinstance(part.outcome, Answers)]
    usable.sort(key=lambda pair: _precedence(*pair))
    counted = {part.task.key: (part, answers) for part, answers in usable}
    left_out = {}
    for part in group:
        if isinstance(part.outcome, IncompleteError) and part.task.key not in counted:
            raise part.outcome
        if isinstance(part.outcome, UnansweredError) and counted and part.task.key not in counted:
            left_out[part.task.key] = part.outcome.cause
        elif isinstance(part.outcome, InputError):
            passed_over.append(part.outcome)
    if not counted:
        return None

    told = [part.results for part, _ in usable if part.results]
    known = {entry.name: [getattr(results.details, entry.name) for results in told[::-1]] for entry in fields(Details)}
    settings = {name: value for results in told for name, value in results.settings.items()}
    for part, _ in counted.values():
        settings |= part.results.generation if part.results and part.reading and part.reading.generates else {}
    titles = {part.task.key: part.task.title for part in group}
    reasons = [cause.leaving_out(titles[key]) for key, cause in left_out.items()]
    last = usable[-1][0]
    return Run(
        last.model,
        {key: counted[key][1] for key in (*(suite.tasks if suite else ()), *sorted(counted)) if key in counted},
        Details(**{name: next(filter(None, values), None) for name, values in known.items()}),
        (*reasons, *_notes(usable, counted)),
        last.results.label if last.results else last.label,
        step=last.step,
        settings=settings | last.settings,
        left_out=left_out,
        read_as=suite if suite and not suite.tasks.keys().isdisjoint([*counted, *left_out]) else None,
        place=(last.results or last).origin.path.parts,
        model_path=last.results.identity.get("name") if last.results else None,
        seeds=last.results.seeds if last.results else (),
        file_size=last.results.file_size if last.results else None,
        date=last.time,
    )


def runs_from(parts: Sequence[Part], suites: Sequence[Suite], passed_over: list[InputError]) -> list[Run]:
    """Group parts into runs. Parts that cannot be used are added to `passed_over`."""
    runs = []
    for group in _groups(parts):
        others = [part for part in group if not part.task.count]
        for suite in _suites_of(group, suites):
            members = [part for part in group if suite.benchmarks.get(part.task.key) == part.task]
            runs.append(_run(members + others, suite, passed_over))
            others = []
        runs += [_run(others, None, passed_over)] if others else []
    return with_seeds_pooled([run for run in runs if run])
