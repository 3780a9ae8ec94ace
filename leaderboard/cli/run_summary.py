"""What `tinyboard run` prints when its rounds have ended, and its exit status."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, Literal, get_args

from estimator import Scorecard
from estimator.deeper.settling import MAX_REPEATS
from estimator.deeper.verdict import Extent
from estimator.notices import first_few
from estimator.readers.logs.run_note import record_in
from estimator.rounds.inheriting import asking_flags
from estimator.rounds.loop import Ending
from estimator.rounds.model_run import ModelRun
from estimator.rounds.outcome import Outcome
from estimator.rounds.questions import Questions
from estimator.rounds.request import PRIVATE_URL, Request
from estimator.rounds.start import PreparedRun
from estimator.runs.report import score_report
from leaderboard.cli.advice import gate_flags
from leaderboard.cli.deciding import STATUSES, print_decision, warn_of
from leaderboard.cli.scoring import print_scores, warning_line, warning_lines
from leaderboard.cli.terminal import UNAVAILABLE, command, complain, flag_words, paragraph, say, write_json
from leaderboard.common.display import IN_TERMINAL, counted, duration
from leaderboard.reports.scores import warnings_of

Stop = Literal["done", "broken", "short_baseline", "max_items", "max_repeats", "no_more_items"]
"""Why a run stopped. Where its tasks differ, the earliest of these is told."""


def _is_cap_too_low(request: Request, needs: Iterable[Extent]) -> bool:
    return any(need.items > (request.max_items or need.items) for need in needs)


def _asking_words(request: Request, questions: Questions, may_need_template: bool) -> list[str]:
    """Return the flags that ask as these questions do."""
    asking: dict[str, Any] = {
        "suite": request.suite,
        "tasks": () if request.suite or questions.own else questions.names,
    }
    asking |= asking_flags(request, questions.prompting, questions.chosen_shots)
    asking |= {"confirm_run_unsafe_code": request.prompting.confirm_run_unsafe_code}
    asking |= {"apply_chat_template": questions.is_chat and may_need_template}
    plain = (task for task in questions.benchmarks if not (task.count or task.is_question_file))
    metrics = request.metrics or dict.fromkeys(
        filter(None, (request.prompting.metrics.get(task.key) for task in plain))
    )
    return [*flag_words(asking), *(word for metric in metrics for word in ("--metric", metric))]


def _extending_commands(
    request: Request, arguments: Namespace, ready: PreparedRun, needs: Sequence[Extent]
) -> list[str]:
    """Return the command that extends the baseline in step and, where it can be, one that extends it alone."""
    assert request.baseline
    record, questions = record_in(request.baseline), ready.model_runs[-1].questions
    baseline_model, candidate_model = record["flags"] if record else {}, request.model.public
    baselines = ready.baselines_questions or questions
    may_need_template = not ("url" in baseline_model and request.model.url)
    items = max(need.items for need in needs)
    gate = {"baseline": request.baseline} | gate_flags(arguments)
    gate |= {
        "max-items": None if _is_cap_too_low(request, needs) else request.max_items,
        "repeats": request.repeats,
    }
    in_step = [
        *flag_words(candidate_model | {"out": request.out}),
        *_asking_words(request, questions, may_need_template),
    ]
    if baselines.prompting.system_instruction and not questions.prompting.system_instruction:
        in_step += ["--system_instruction", ""]
    in_step += flag_words(gate)
    is_unknown = not baseline_model or (baseline_model == candidate_model and baselines.asks_as(questions))
    in_step += flag_words({"url": PRIVATE_URL} if is_unknown else baseline_model, "--baseline-")
    repeats = min(max(need.repeats for need in needs), request.repeats or MAX_REPEATS)
    extent = {"items": items, "repeats": repeats if repeats > 1 else None}
    alone = [
        *flag_words(baseline_model | {"out": request.baseline}),
        *_asking_words(request, baselines, may_need_template),
        *flag_words(extent),
    ]
    return [command("run", words) for words in ([in_step, alone] if record else [in_step])]


def _further_command(stop: Stop, arguments: Namespace, ready: PreparedRun, ending: Ending) -> str:
    """Return the same command without the limit that stopped it: with no --max-items, or with twice the repeats."""
    request, precision = ready.request, arguments.precision
    limits = {"max-items": request.max_items, "repeats": request.repeats}
    if stop == "max_items":
        del limits["max-items"]
    else:
        limits["repeats"] = 2 * max(ending.reached[key].repeats for key in ending.short)
    target = {"items": arguments.items, "precision": precision and f"{precision:g}", "baseline": request.baseline}
    notes = {"label": request.label, "step": request.step, "keep-going": request.keeps_going}
    words = flag_words(request.model.public | {"out": request.out} | notes)
    words += _asking_words(request, ready.model_runs[-1].questions, may_need_template=not request.model.url)
    words += flag_words(target | gate_flags(arguments) | limits)
    words += flag_words(request.baseline_model.public if request.baseline_model else {}, "--baseline-")
    return command("run", words)


def _stop_of(key: str, request: Request, ready: PreparedRun, ending: Ending) -> Stop:
    """Return the limit that kept one task short of its target."""
    needed, reached = ending.status.open[key], ending.reached[key]
    size = next(task.size for task in ready.model_runs[-1].questions.benchmarks if task.key == key)
    is_capped = (request.max_items or size) <= reached.items < size
    # Part of a task does not go round unasked, so the cap also holds back repeats.
    if is_capped and (needed.items > reached.items or not request.repeats):
        return "max_items"
    if reached.items >= size and needed.items > size:
        return "no_more_items"
    if needed.items <= reached.items and reached.repeats >= (request.repeats or MAX_REPEATS):
        return "max_repeats"
    return "short_baseline" if ready.stored_baseline else "no_more_items"


def _stop(request: Request, ready: PreparedRun, ending: Ending) -> Stop:
    if ending.reason != "limit":
        return ending.reason
    stops = {_stop_of(key, request, ready, ending) for key in ending.short}
    return next(stop for stop in get_args(Stop) if stop in stops)


def _stop_lines(stop: Stop, outcome: Outcome, commands: list[str]) -> list[str]:
    """Say why the run stopped short of its target, and what to do next."""
    ready, ending = outcome.prepared, outcome.ending
    titles = {benchmark.key: benchmark.title for benchmark in ready.model_runs[-1].questions.benchmarks}
    short = ", ".join(titles[key] for key in ending.short)
    match stop:
        case "broken":
            return [outcome.breakage]
        case "short_baseline":
            ways = ["This extends it in step with the candidate:", "Or extend it alone, and then run this again:"]
            offers = [line for way, words in zip(ways, commands, strict=False) for line in (way, f"  {words}")]
            cap = ", and --max-items too low" * _is_cap_too_low(ready.request, ending.status.open.values())
            return [f"The baseline is too short to decide on {short}{cap}.", *offers]
        case "max_items":
            return [
                f"Stopped at --max-items, before the target was reached on {short}. This carries on:",
                f"  {commands[0]}",
            ]
        case "max_repeats":
            repeats = counted(max(ending.reached[key].repeats for key in ending.short), "repeat")
            return [
                f"Stopped after {repeats}, before the target was reached on {short}. This carries on:",
                f"  {commands[0]}",
            ]
        case "no_more_items":
            return [f"The target was not reached on {short}, which has no more items to ask."]
    return []


def _cost_line(model_run: ModelRun) -> str:
    cost, size = model_run.cost(), sum(benchmark.size for benchmark in model_run.questions.benchmarks)
    answers = f" in {cost.answers:,} answers" * (cost.answers > cost.items)
    parts = [f"{cost.items:,} of {size:,} items{answers}, {model_run.items_asked:,} of them asked now"]
    if cost.prompt_tokens is not None and cost.completion_tokens is not None:
        parts.append(f"{cost.prompt_tokens:,} tokens in and {cost.completion_tokens:,} out")
    if cost.replies_at_limit:
        parts.append(f"{cost.replies_at_limit:,} ended at the token limit")
    ahead, beyond = model_run.cost(is_ahead=True), []
    if ahead.answers:
        tokens = f" with {ahead.completion_tokens:,} tokens out" if ahead.completion_tokens else ""
        beyond.append(f"{counted(ahead.answers, 'answer')}{tokens}, kept for a later run")
    if model_run.items_cancelled:
        beyond.append(f"{counted(model_run.items_cancelled, 'item')} cancelled in flight")
    return f"{model_run.folder.path}: {'; '.join(parts)}." + f" Beyond need: {'; '.join(beyond)}." * bool(beyond)


def _unanswered(model_run: ModelRun) -> dict[str, str]:
    return {
        str(ask): error
        for benchmark in model_run.questions.benchmarks
        for ask, error in model_run.failed(benchmark).items()
    }


def _folder_facts(model_run: ModelRun) -> dict[str, Any]:
    now = {"items_asked": model_run.items_asked, "items_rechecked": model_run.items_rechecked}
    return {
        "folder": str(model_run.folder.path),
        **asdict(model_run.cost()),
        **now,
        "beyond_need": asdict(model_run.cost(is_ahead=True)) | {"cancelled": model_run.items_cancelled},
        "unanswered": [*_unanswered(model_run)],
    }


def _warn(ready: PreparedRun, ending: Ending) -> None:
    for place, notice in ending.faults:
        complain(warning_line(notice, place))
    for model_run in ready.model_runs:
        if errors := _unanswered(model_run):
            ids, first_error = first_few(list(errors), 5), next(iter(errors.values()))
            complain(
                f"{model_run.folder.path}: no answer came for {counted(len(errors), 'item')} ({ids}). The first failed "
                f"with: {first_error}. The same command asks again."
            )


def conclude(arguments: Namespace, outcome: Outcome, seconds: dict[str, float]) -> int:
    """Print the result, and return the exit status."""
    ready, ending, request = outcome.prepared, outcome.ending, outcome.prepared.request
    status, stop, commands = ending.status, _stop(request, ready, ending), []
    if stop == "short_baseline":
        commands = _extending_commands(request, arguments, ready, list(status.open.values()))
    elif stop in ("max_items", "max_repeats"):
        commands = [_further_command(stop, arguments, ready, ending)]
    runs = [ready.model_runs[-1].run()] if not status.decision and (status.figures or status.broken) else []
    lines = _stop_lines(stop, outcome, commands)
    if file := outcome.extended_baseline:
        lines.append(f"{file} holds the baseline with its new items. Use it in place of {request.baseline}.")
    if arguments.json:
        content = status.decision.to_dict(IN_TERMINAL) if status.decision else score_report(runs, None, IN_TERMINAL)
        if request.baseline:
            content.setdefault("outcome", "undecided")
        content["run"] = {
            "stop": stop,
            "items": {key: reached.items for key, reached in ending.reached.items()},
            "repeats": {key: reached.repeats for key, reached in ending.reached.items()},
            "folders": [_folder_facts(model_run) for model_run in ready.model_runs[::-1]],
            "seconds": seconds,
            "faults": [notice.to_dict(IN_TERMINAL) for _, notice in ending.faults],
            "commands": commands,
        }
        write_json(content)
        for line in [*warning_lines(warnings_of(list(map(Scorecard, runs)))), *lines]:
            complain(line)
    else:
        if decision := outcome.decision():
            # The lines on why it stopped have the command that carries on.
            reasons = [each._replace(lead_in="", commands=()) for each in decision.reasons]
            print_decision(decision, reasons, [request.baseline, request.out], arguments)
        elif runs:
            print_scores(runs, None, arguments.details)
        costs = [*map(_cost_line, ready.model_runs), f"It took {duration(sum(seconds.values()))}."]
        say("\n".join(["", *(line if line.startswith("  ") else paragraph(line) for line in (*costs, *lines))]))
    _warn(ready, ending)
    if status.decision:
        warn_of(status.decision)
    if status.decision and status.decision.outcome:
        return STATUSES[status.decision.outcome]
    if stop == "broken":
        return STATUSES["undecided"]
    return UNAVAILABLE if any(map(_unanswered, ready.model_runs)) else 0
