"""Ask a model from Python, as `tinyboard run` does. The harness is imported only once it is called."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from estimator.decisions.decision import Decision
from estimator.errors import InputError, ModelError
from estimator.readers import PathLike
from estimator.runs import Run
from estimator.runs.report import write_score_report


def check_extra() -> None:
    if not all(map(find_spec, ("lm_eval", "openai"))):
        raise InputError('Asking a model needs lm-eval and openai. In tinyboard\'s folder, run: pip install ".[run]"')


def run_model(
    model: Any,
    tasks: str | Sequence[str] = (),
    *,
    out: PathLike | None = None,
    items: int | None = None,
    precision: float | None = None,
    baseline: PathLike | Run | None = None,
    tolerance: float | None = None,
    step: int | None = None,
    label: str | None = None,
    name: str | None = None,
    tokenizer: Any = None,
    model_args: str | Mapping[str, Any] = "",
    key_env: str | None = None,
    baseline_model: Any = None,
    baseline_model_args: str | Mapping[str, Any] = "",
    baseline_key_env: str | None = None,
    progress: Callable[[str], object] | None = None,
    **options: Any,
) -> Run | Decision:
    """Ask a model until it has a score or a verdict. It needs the extra `run`.

    A loaded model's training mode, and the random states of Python, NumPy and PyTorch, are left as they were.

    Args:
        model: An OpenAI-compatible address, the name of a harness backend such as "hf", a harness model object, or a
            loaded transformers model.
        tasks: Benchmarks or any harness tasks. By default the baseline's, or else the suite that fits the model.
        out: The folder for the logs. A run there is carried on. Without it, nothing is kept.
        items: Stop after this many items of each task. Without any target, it stops after the tiny items.
        precision: Stop once each 95% interval is at most this wide, as a fraction.
        baseline: A run, its folder or its JSON. Stop once the gate decides.
        tolerance: The drop from the baseline that is accepted, as a fraction.
        step: The training step, by which `tabulate` orders runs.
        label: What tables and reports call the run.
        name: At an address, the model to ask. For a loaded model, the name to record.
        tokenizer: That of a loaded transformers model.
        model_args: As for lm-eval, as a mapping or as NAME=VALUE pairs.
        key_env: The environment variable that holds the address's key.
        baseline_model: As `model`, to extend a baseline that is too short.
        baseline_model_args: As `model_args`, for that model.
        baseline_key_env: As `key_env`, for that model.
        progress: Called with a line on each note and each look, such as `print`.
        options: Any other flag of `tinyboard run`, such as `max_items=500`, or `questions` and `grader`.

    Returns:
        With a baseline the decision, and otherwise the run.

    Raises:
        InputError: The arguments, the model or the folder were refused. The message names an argument by its flag.
        ModelError: The model failed on the way, or its answers are so broken that it stopped without a result.

    Examples:
        >>> run_model("http://127.0.0.1:8080/v1", "gsm8k", tolerance=0.02)
        Traceback (most recent call last):
        estimator.errors.InputError: --baseline and --tolerance go together. Give both.
    """
    check_extra()
    from estimator.rounds.given_models import flags_for, kept_random_states
    from estimator.rounds.outcome import carry_out
    from estimator.rounds.request import request_of

    say = progress or (lambda _: None)
    with ExitStack() as stack:
        stack.enter_context(kept_random_states())
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if isinstance(baseline, Run):
            write_score_report(scratch / "baseline.json", [baseline])
            baseline = scratch / "baseline.json"
        flags = stack.enter_context(flags_for(model, model_args, key_env, name, tokenizer))
        if baseline_model is not None:
            given = flags_for(baseline_model, baseline_model_args, baseline_key_env, None, tokenizer, "--baseline-")
            options["baseline_model"] = stack.enter_context(given)
        targets: dict[str, Any] = {"items": items, "precision": precision, "baseline": baseline, "tolerance": tolerance}
        request = request_of(flags, out or scratch / "run", tasks=tasks, step=step, label=label, **targets, **options)
        outcome = carry_out(request, say, lambda now: now.is_look and say(now.position))
        if decision := outcome.decision():
            return decision
        if outcome.ending.reason == "broken":
            notices = " ".join(f"{place}: {notice.message}" for place, notice in outcome.ending.faults)
            raise ModelError(f"{outcome.breakage} {notices}".strip())
        return outcome.prepared.model_runs[-1].run()
