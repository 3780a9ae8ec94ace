"""The warnings about how a task's answers were made, whatever their scores estimate."""

from estimator.answers.answers import Answers
from estimator.benchmarks import Benchmark, Task
from estimator.messages import Message, Option
from estimator.notices import Notice


def _of_benchmark(answers: Answers, benchmark: Benchmark) -> list[Notice]:
    warnings = []
    if answers.looks_like_mc1:
        message = (
            "Every score is 0 or 1, as under mc1, so this estimates mc1. The board's metric is mc2, which is "
            f"higher: use the task {benchmark.task}."
        )
        warnings.append(Notice("mc1", message))
    if answers.evidence == "logs-without-text":
        message = "The items were not found by their text, so their order rests on doc_id, which cannot be checked."
        warnings.append(Notice("doc_id", message))
    if benchmark.rescored and answers.metric is None:
        message = (
            f"The scores are taken to be {benchmark.full_metric}: right if the true option has the higher "
            f"log-likelihood. The task {benchmark.task} logs {benchmark.metric}, which is another metric; from its "
            f"logs tinyboard derives {benchmark.full_metric} itself."
        )
        warnings.append(Notice("expected_metric", message))
    elif benchmark.rescored and answers.metric != benchmark.full_metric:
        message = (
            f"The scores are {answers.metric}, but the full benchmark is scored by {benchmark.full_metric}, so the "
            "estimate may be several points off. They cannot be corrected without the log-likelihoods: score the whole "
            "log, and withdraw any row that has this note before submitting again."
        )
        warnings.append(Notice("metric", message))
    return warnings


def warnings_of(answers: Answers) -> list[Notice]:
    task = answers.definition
    warnings = [diagnosis.notice_on(task) for diagnosis in answers.diagnoses]
    if deviations := answers.deviations:
        message = f"Run with {' and '.join(deviations)}, so it is not comparable with standard runs."
        warnings.append(Notice("protocol", message))
    return warnings + (_of_benchmark(answers, task) if isinstance(task, Benchmark) else [])


def _of_part(task: Task) -> Notice:
    cause = (
        f"This is the score on just these {task.size:,} items, which need not be like the task's other "
        f"{task.whole_size - task.size:,}. For the task's score, run all of it"
    )
    if not task.has_harness_ids:
        shuffle = " A random sample is more like it: add --sample-shuffle SEED to Inspect's --limit."
        return Notice("not_random", f"{cause}.{shuffle * task.is_first_items}")
    remedy = ", or a random sample: pass what `tinyboard items … --count N` prints to --samples."
    if task.is_first_items:
        return Notice("not_random", cause + remedy)
    others = " If that was done with a seed, give it with ", Option("seed"), ". For a benchmark that `shrink` made, "
    return Notice("not_random", Message(cause, remedy, *others, "give its file with ", Option("suite"), "."))


def not_random(answers: Answers) -> list[Notice]:
    """Return the warning about part of a task, or about items after the first gap, if there are any."""
    if answers.source and answers.source.portion:
        return [_of_part(answers.source)]
    if not answers.ignored:
        return []
    message = Message(
        f"{answers.ignored:,} of the items asked are no random sample, and do not count: they come after a gap in the "
        f"order of seed {answers.seed}, as with --limit or a hand-picked list. Run the whole task, or pass what "
        "`tinyboard items … --count N` prints to --samples. If that was done with another seed, give it with ",
        Option("seed"),
        ".",
    )
    return [Notice("not_random", message)]
