"""Write logs with the real Inspect AI and its mock model: `python -m tests.support.inspect_logs FOLDER`.

It runs as a process of its own, since importing Inspect teaches `zipfile` to read Zstandard.
"""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from inspect_ai import Epochs, Task, eval, eval_set, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import Score, accuracy, includes, match, mean, scorer, std, value_to_float
from inspect_ai.solver import generate, solver

COUNT = 20


def mock(wrong=(), **options):
    """A model that adds rightly, except on the sums in `wrong`, and on every third one in later epochs."""
    asked = []

    def reply(messages, tools, tool_choice, config):
        number = int(messages[-1].text.split()[2])
        is_right = number not in wrong and (number % 3 or number not in asked)
        asked.append(number)
        return ModelOutput.from_content("mockllm", f"That makes {number + 7 + (not is_right)}", **options)

    return get_model("mockllm/model", custom_outputs=reply)


@solver
def failing(ids):
    async def solve(state, generate):
        if state.sample_id in ids:
            raise RuntimeError("the server is down")
        return state

    return solve


@solver
def talkative(ids):
    async def solve(state, generate):
        while state.sample_id in ids:
            state.messages.append(state.messages[0].model_copy())
            state = await generate(state)
        return state

    return solve


@solver
def interrupting(at):
    async def solve(state, generate):
        if state.sample_id == at:
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(60)
        return state

    return solve


def grading(name, value_of, metrics):
    @scorer(metrics=metrics, name=name)
    def made():
        async def score(state, target):
            return Score(value=value_of(int(state.sample_id[1:])))

        return score

    return made()


def sums(first=(), scorers=None, **options):
    samples = [Sample(f"What is {at} plus 7?", target=str(at + 7), id=f"s{at}") for at in range(COUNT)]
    return Task(samples, solver=[*first, generate()], scorer=scorers or match(numeric=True), name="sums", **options)


@task
def some_sums(hard=False):
    return sums()


def main(folder):
    eval_set([some_sums(hard) for hard in (False, True)], str(Path(folder, "set")), model=mock(), display="none")
    wrong = (1, 2, 4, 5, 7)
    letters = grading("letters", lambda at: "CPIN"[at % 4], [accuracy()])
    aspects = grading("aspects", lambda at: {"form": at % 2 == 0, "tone": at / 20}, {"*": [mean()]})
    unsure = grading("unsure", lambda at: float("nan") if at == 3 else at % 2, [mean()])
    upside_down = [accuracy(value_to_float(correct="I", incorrect="C"))]
    cases = {
        "plain": (sums(), {}),
        "greedy": (sums(), {"temperature": 0}),
        "worse": (sums(), {"model": mock(range(15))}),
        "limited": (sums(), {"limit": 8}),
        "shuffled": (sums(), {"limit": 8, "sample_shuffle": 1}),
        "epochs": (sums(epochs=3), {}),
        "reducers": (sums(epochs=Epochs(3, ["max", "mean", "mode", "at_least_2", "pass_at_2"])), {}),
        "best_of_two": (sums(epochs=Epochs(2, "max")), {}),
        "own_metric": (sums(metrics=[std()]), {}),
        "scorers": (sums(scorers=[letters, includes(), aspects, unsure]), {}),
        "converted": (sums(scorers=grading("turned", lambda at: "CI"[at < 5], upside_down), epochs=Epochs(1, [])), {}),
        "stars": (sums(scorers=grading("stars", lambda at: at % 5 + 1, [mean()])), {}),
        "errors": (sums([failing({"s0", "s3"})]), {"fail_on_error": False}),
        "message_limit": (sums([talkative({"s1", "s8"})]), {"message_limit": 6}),
        "cut_off": (sums(), {"model": mock(wrong, stop_reason="max_tokens"), "max_tokens": 300}),
        "unscored": (sums(), {"score": False}),
        "cancelled": (sums([interrupting("s12")]), {"max_samples": 1}),
    }
    for name, (made, options) in cases.items():
        for form in ("eval", "json") if name in ("plain", "reducers", "scorers") else ("eval",):
            place = {"log_dir": str(Path(folder, f"{name}.{form}")), "log_format": form}
            with suppress(KeyboardInterrupt):
                eval(made, **{"model": mock(wrong), "display": "none"} | place | options)


if __name__ == "__main__":
    main(sys.argv[1])
