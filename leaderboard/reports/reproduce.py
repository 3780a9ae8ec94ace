"""The commands that would make a run again, and what they cannot tell."""

import math
import shlex
from dataclasses import replace

from estimator import Run
from estimator.answers.invocation import Invocation
from estimator.benchmarks.builtin import DEFAULT, DEFAULT_SUITE, SUITES

_OWN_SUITE = "BENCHMARK_FILES"


def _tasks_by_invocation(run: Run) -> dict[Invocation, list[str]]:
    """Group the tasks by the arguments that they were run with. Each group shares a command."""
    tasks: dict[Invocation, list[str]] = {}
    for key, answers in run.benchmarks.items():
        if answers.invocation and not run.tasks[key].is_question_file:
            tasks.setdefault(replace(answers.invocation, tasks=()), []).extend(answers.invocation.tasks)
    return tasks


def commands(run: Run) -> str:
    """Return shell commands for the benchmarks that were read from logs; an empty text if none was."""
    key = run.suite.key
    suite = "" if key == DEFAULT or not run.suite.benchmarks else f" --suite {key if key in SUITES else _OWN_SUITE}"
    seed = max((answers.seed for answers in run.benchmarks.values()), default=0)
    metrics = dict.fromkeys(
        ",".join([task.full_metric, *task.filters])
        for task in run.tasks.values()
        if not (task.count or task.is_question_file)
    )
    flags = "".join(f" --metric {shlex.quote(metric)}" for metric in metrics) + suite
    flags += f" --seed {seed}" * bool(seed)
    lines = []
    for invocation, tasks in _tasks_by_invocation(run).items():
        # The chat suite also reads tinyGSM8k, which only the default suite's folder defines.
        folder = "" if set(tasks) <= {benchmark.task for benchmark in DEFAULT_SUITE} else suite
        plugin = f' --include_path "$(tinyboard tasks{folder})"' if invocation.uses_plugin else ""
        lines.append(f"lm_eval {shlex.join(invocation.arguments)} \\")
        lines.append(f"       {plugin} --tasks {shlex.quote(','.join(tasks))} --log_samples --output_path out")
    return "\n".join([*lines, f"tinyboard score out{flags}"]) if lines else ""


def caveats(run: Run) -> str:
    """Return what `commands` leaves for the reader to fill in, and the benchmarks that it does not cover."""
    invocations = _tasks_by_invocation(run)
    placeholders = dict.fromkeys(word for invocation in invocations for word in invocation.placeholders)
    if invocations and run.suite.key not in SUITES and run.suite.benchmarks:
        placeholders[_OWN_SUITE] = None
    sentences = []
    if placeholders:
        sentences.append(f"Fill in what is private, or unknown from the logs: {', '.join(placeholders)}.")
    if invocations and any(answers.prompt_checksum and answers.shots for answers in run.benchmarks.values()):
        sentences.append("It was made by `tinyboard run`, so lm_eval by itself may draw other few-shot examples.")
    if invocations and (repeats := max(answers.repeats for answers in run.benchmarks.values())) > 1:
        sentences.append(
            f"For its repeats, run that {math.ceil(repeats)} times, each with a new seed (for a server, --gen_kwargs "
            "seed=N)."
        )
    sentences += [
        f"{task.title} is a question file, which `tinyboard run --questions FILE --grader {task.full_metric}` asks."
        for task in run.tasks.values()
        if task.is_question_file
    ]
    keys = [key for key, answers in run.benchmarks.items() if not answers.invocation] + list(run.left_out)
    if titles := [task.title for key, task in run.tasks.items() if key in keys and not task.is_question_file]:
        sentences.append(f"The command is unknown for {', '.join(titles)}: only a usable lm-eval log tells it.")
    return " ".join(sentences)
